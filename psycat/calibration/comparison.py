"""Tests of a simpler model: by likelihood ratio for a fit, and by Wald for an item."""

import functools

import numpy as np
import pandas as pd
import scipy

from .._util.labels import locate
from ..diagnostics.linking import reproduce
from ..diagnostics.mixture import Examinees
from ..diagnostics.significance import adjusted
from ..diagnostics.uncertainty import Covariance
from ..models.ability import Ability
from ..models.diagnosis import Diagnosis
from ..models.diagnostic_models import MODELS, Saturated
from ..models.patterns import to_codes
from ..models.reduced_patterns import expand
from .diagnostic_items import ItemDesign
from .diagnostic_view import DiagnosticView, link_derivatives
from .view import View

_DISTRIBUTIONS = ("independent", "higher_order", "saturated")


def wald_tests(view: DiagnosticView, covariance: Covariance, labels: pd.Index) -> pd.DataFrame:
    """Test each simpler model of each G-DINA item or step (de la Torre and Lee 2013).

    An item that was freed must follow the simpler model in every group.
    """
    columns, rows = [], []
    for column in np.flatnonzero(view.free & ~view.items.own).tolist():
        design = view.items.designs[column]
        if not isinstance(design.item_model, Saturated) or len(design.cells) < 3:
            continue
        places = [each.places[each.of_column(column)] for each in view.derivatives]
        groups = np.unique([own[0] for own in places], return_index=True)[1].tolist()
        p = np.concatenate([view.item(column, group)[1] for group in groups])
        own = np.concatenate([places[group] for group in groups])
        # A latent group that nobody falls in says nothing for or against a model.
        known = ~np.isnan(np.diag(covariance.of(np.eye(len(p)), own)))
        for name, restrictions in _restrictions(design, len(groups), known.tobytes()).items():
            link, statistic = MODELS[name].link, np.nan
            if len(restrictions):
                gap = restrictions @ link.to_scale(p[known])
                spread = covariance.of(
                    restrictions / link_derivatives(link, p[known])[0], own[known]
                )
                if not np.isnan(spread).any():
                    statistic = gap @ np.linalg.lstsq(spread, gap)[0]
            columns.append(column)
            rows.append((name, statistic, len(restrictions)))
    table = pd.DataFrame(rows, labels[columns], ["model", "statistic", "df"])
    table["p"] = scipy.special.chdtrc(*table[["df", "statistic"]].to_numpy(float).T)
    table["p_adjusted"] = adjusted(table["p"].to_numpy())
    return table.set_index("model", append=True)


@functools.lru_cache(256)
def _restrictions(design: ItemDesign, n_groups: int, known: bytes) -> dict[str, np.ndarray]:
    """Return the contrasts of the `known` latent groups that each simpler model sets to zero."""
    found, rows = {}, np.frombuffer(known, bool)
    for name, simpler in MODELS.items():
        matrix = np.kron(np.eye(n_groups), simpler.design(design.alpha))
        if np.linalg.matrix_rank(matrix) < len(matrix):
            found[name] = (
                scipy.linalg.null_space(matrix[rows].T).T if rows.any() else np.empty((0, 0))
            )
    return found


def match_items(
    first: View, first_items: pd.Index, second: View, second_items: pd.Index
) -> np.ndarray:
    """Return the place in `second` of each item of `first`, which must have the same answers."""
    places = locate(first_items, second_items)
    if len(first_items) == len(second_items) and (places >= 0).all():
        ours, theirs = _tallies(first), _tallies(second)[:, places]
        if np.allclose(ours, theirs, rtol=1e-9, atol=0):
            return places
    raise ValueError("the fits are not of the same answers, so their likelihoods do not compare")


def _tallies(view: View) -> np.ndarray:
    """Return each item's number of answers, total score and number of categories."""
    part = view.model.part
    right, seen = np.sum([sample.counts for sample in view.samples], axis=0)
    if isinstance(part, Diagnosis):
        firsts = part.first_step[:-1]
        return np.array([seen[firsts], np.add.reduceat(right, firsts), part.n_categories])
    size = int(part.n_categories.max())
    counts = np.sum([sample.category_counts(size) for sample in view.samples], axis=0)
    return np.array([seen, counts @ np.arange(size), part.n_categories])


def groups_are_nested(simple: Examinees, general: Examinees) -> bool:
    """Return whether each group of `general` lies within one of `simple`."""
    if simple.group is None or general.group is None:
        return simple.group is None
    theirs = general.group
    if not simple.labels.equals(general.labels):
        if (
            not general.labels.is_unique
            or (rows := locate(simple.labels, general.labels)).min() < 0
        ):
            return False
        theirs = theirs[rows]
    return len(np.unique(theirs * len(theirs) + simple.group)) == len(np.unique(theirs))


def is_nested(simple: View, general: View, places: np.ndarray) -> bool:
    """Return whether `simple` is a special case of `general`, whose items are at `places`.

    One item model is taken to contain another if it can give the other's fitted probabilities.
    """
    free = general.model.free[places]
    if (simple.model.free & ~free).any() or (simple.freed & ~general.freed[places]).any():
        return False
    small, large = (view.model.to_part(view.run) for view in (simple, general))
    if isinstance(small, Ability) and isinstance(large, Ability):
        return _contains_curves(large.take(places), free, small)
    if not (isinstance(simple, DiagnosticView) and isinstance(general, DiagnosticView)):
        return False
    if general.items.monotone > simple.items.monotone or not _contains_population(general, simple):
        return False
    return _contains_tables(large.take(places), free, small)


def _contains_curves(large: Ability, free: np.ndarray, small: Ability) -> bool:
    theta = small.mean + small.sd * np.linspace(-3, 3, 25)
    wanted = small.probabilities(theta)
    if not np.allclose(large.probabilities(theta)[~free], wanted[~free]):
        return False
    for batch in large.batches:
        items = batch.items[free[batch.items] & (small.models != large.models)[batch.items]]
        # One item stands for all of its model.
        for item in items[np.unique(small.models[items], return_index=True)[1]]:
            start, p = (
                large.parameters[item, : len(batch.names)],
                wanted[item, : batch.n_categories],
            )
            if reproduce(batch.model, p, theta, start) is None:
                return False
    return True


def _contains_population(general: DiagnosticView, simple: DiagnosticView) -> bool:
    small, large = simple.items.patterns, general.items.patterns
    if (locate(small.attributes, large.attributes) < 0).any():
        return False
    if not set(large.hierarchy) <= set(small.hierarchy):
        return False
    ours, theirs = simple.model.population, general.model.population
    if not theirs.n_parameters:
        same = small.attributes.equals(large.attributes) and len(small) == len(large)
        return same and not ours.n_parameters and np.allclose(simple.everyone, general.everyone)
    if not ours.n_parameters:  # every family holds the uniform distribution
        return general.model.saturated or bool(np.ptp(simple.everyone) < 1e-12 and not small.pairs)
    return _DISTRIBUTIONS.index(ours.name) <= _DISTRIBUTIONS.index(theirs.name)


def _contains_tables(large: Diagnosis, free: np.ndarray, small: Diagnosis) -> bool:
    columns = locate(small.patterns.attributes, large.patterns.attributes)
    if (small.q > large.q[:, columns]).any():
        return False
    codes = to_codes(large.patterns.alpha[:, columns])
    possible = small.patterns.positions(codes) >= 0
    alpha, codes = large.patterns.alpha[possible], codes[possible]
    # A step that is estimated under G-DINA can give any table, and any step its own model's.
    alike = (small.models == large.models) & (small.q == large.q[:, columns]).all(axis=1)
    alike &= np.isin(large.models, list(MODELS))
    plain = np.logical_and.reduceat(alike | (large.models == "gdina"), large.first_step[:-1])
    kinds = set()
    for item in np.flatnonzero(~(free & plain)).tolist():
        steps = slice(*large.first_step[item : item + 2])
        kind = (
            *small.models[steps],
            *large.models[steps],
            small.q[steps].tobytes(),
            large.q[steps].tobytes(),
        )
        if free[item] and kind in kinds:
            continue
        kinds |= {kind} if free[item] else set()
        ours, theirs = small.take(np.array([item])), large.take(np.array([item]))
        rows = np.unique(to_codes(alpha[:, theirs.item_q[0] == 1]), return_index=True)[1]
        wanted = expand(ours.q, ours.tables, codes[rows])
        if not free[item]:
            holds = np.allclose(wanted, expand(theirs.q, theirs.tables, to_codes(alpha[rows])))
        elif batch := next(theirs.own_batches(), None):
            p, states = (
                expand(*ours.score_tables, codes[rows]),
                alpha[rows][:, theirs.item_q[0] == 1],
            )
            start = theirs.own_parameters[0, : len(batch.names)]
            holds = reproduce(batch.model, p, states, start) is not None
        else:
            each = zip(theirs.models, theirs.q, wanted, strict=True)
            holds = all(_can_give(name, p, alpha[rows][:, q == 1]) for name, q, p in each)
        if not holds:
            return False
    return True


def _can_give(name: str, p: np.ndarray, alpha: np.ndarray) -> bool:
    """Return whether a built-in model can give these probabilities in these reduced patterns."""
    model = MODELS[name]
    nearest = model.probabilities(model.nearest_parameters(p[None], alpha), alpha)[0, 1]
    return bool(np.abs(nearest - p).max() < 1e-6)
