"""Every check of a calibration at once, and the items that they single out."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pandas as pd

from .._util.alignment import item_order
from .._util.checks import name_some
from .._util.labels import locate
from .._util.types import ByLabel, Label
from ..diagnostics import classical, mantel
from ..diagnostics.by_examinee import examinee_rows
from ..diagnostics.persons import person_fit
from ..diagnostics.scales import CutScoreAccuracy, cut_score_accuracy
from ..diagnostics.significance import adjusted
from ..models.bank import ItemBank
from ..models.responses import Responses
from ..models.score_scale import ScoreScale
from .ability_view import AbilityView
from .result import Calibration

Result = TypeVar("Result")

# A finding must be significant and also large enough to matter, since in a big sample all are.
ALPHA = 0.05
LEAST_DIF = 0.05
LEAST_ITEM_RMSEA = 0.02
LEAST_RMSD, FEWEST_FOR_RMSD = 0.1, 200
LEAST_RESIDUAL_CORRELATION = 0.1
LOW_PVAF = 0.8


@dataclass
class ModelFindings:
    """The checks of one model. A table is None where it cannot be had, and a note says why."""

    fit: Calibration
    latent: str
    model_fit: pd.Series | None = None
    parameters: pd.DataFrame | None = None
    population: pd.DataFrame | None = None
    item_fit: pd.DataFrame | None = None
    pairs: pd.DataFrame | None = None
    dif: pd.DataFrame | None = None
    persons: pd.DataFrame | None = None
    q_changes: pd.DataFrame | None = None
    reliability: float | None = None


@dataclass
class Findings:
    """What a technical report shows.

    Attributes
    ----------
    flags : dict
        What needs a look in each item that has anything, the gravest items first.
    """

    fit: Calibration
    models: list[ModelFindings] = field(default_factory=list)
    analysis: classical.ItemAnalysis | None = None
    mantel_haenszel: pd.DataFrame | None = None
    cuts: CutScoreAccuracy | None = None
    flags: dict[Label, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def attempt(self, what: str, check: Callable[[], Result]) -> Result | None:
        """Return the result of a check, keeping its warnings or its refusal as a note."""
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                result = check()
        except ValueError as error:
            self.notes.append(f"{what} left out: {error}")
            return None
        self.notes += [
            str(each.message) for each in caught if issubclass(each.category, UserWarning)
        ]
        return result


def examine(
    fit: Calibration,
    choices: pd.DataFrame | None = None,
    scale: ScoreScale | None = None,
    clusters: ByLabel | None = None,
    strata: ByLabel | None = None,
) -> Findings:
    """Run the checks; the arguments are those of :func:`psycat.technical_report`."""
    bank, people, found = fit.bank, fit._examinees, Findings(fit, notes=list(fit.notes))
    if scale is not None and not bank.has_irt:
        raise ValueError("a scale needs a model of ability: calibrate with irt=")
    if clusters is not None or strata is not None:
        fit._clusters(clusters, strata)  # a fault in these is the caller's, and no note
    if choices is not None:
        if not isinstance(choices, pd.DataFrame):
            raise ValueError("choices must be a DataFrame of examinees x items")
        # Ratings and open items beside the multiple-choice ones need no column.
        given = locate(bank.items, choices.columns) >= 0
        answered = bank.items[given | (fit._used & ((bank.n_categories == 2) | ~given.any()))]
        choices = choices.iloc[
            examinee_rows(choices.index, people.labels, "choices"),
            item_order(choices.columns, answered, "choices"),
        ].set_axis(answered, axis=1)
    codes = found.attempt("The analysis of items and persons is", people.matrix)
    plain = bank.with_categories(None)
    answers = None if codes is None else np.where(codes < 0, np.float32("nan"), codes)

    parts = {"attributes": fit} if bank.has_diagnosis else {}
    parts |= {"ability": fit.irt if parts else fit} if bank.has_irt else {}
    for latent, part in parts.items():
        found.models.append(_examine_model(found, part, latent, clusters, strata))
        if answers is not None:
            found.models[-1].persons = _person_fit(found, plain, answers, latent)
    if codes is not None:
        _examine_scores(found, codes, choices)
    if scale is not None and scale.cuts and answers is not None:
        found.cuts = found.attempt(
            "The cut scores are",
            lambda: cut_score_accuracy(plain, answers, scale, weights=people.weights),
        )
    found.flags, found.notes = _flags(found), list(dict.fromkeys(found.notes))
    return found


def _person_fit(
    found: Findings, bank: ItemBank, answers: np.ndarray, latent: str
) -> pd.DataFrame | None:
    return found.attempt("Person fit is", lambda: person_fit(bank, answers, latent=latent))  # type: ignore[arg-type]


def _examine_model(
    found: Findings, fit: Calibration, latent: str, clusters: ByLabel | None, strata: ByLabel | None
) -> ModelFindings:
    own, attempt = ModelFindings(fit, latent), found.attempt
    own.model_fit = attempt("The fit of the model is", fit.model_fit)
    own.parameters = attempt(
        "Standard errors are", lambda: fit.standard_errors(clusters=clusters, strata=strata)
    )
    own.population = attempt(
        "Standard errors are", lambda: fit.population(clusters=clusters, strata=strata)
    )
    own.item_fit = attempt("Item fit is", fit.item_fit)
    if own.item_fit is not None and "max_z_r" in own.item_fit:
        pairs = fit.pair_fit().eval("residual = r - expected_r")
        odd = (pairs["p_r"] < ALPHA) & (pairs["residual"].abs() > LEAST_RESIDUAL_CORRELATION)
        own.pairs = pairs[odd].sort_values("residual", key=abs, ascending=False)
    if fit._groups is not None:
        own.dif = attempt(
            "DIF is", lambda: fit.dif(min_effect=LEAST_DIF, clusters=clusters, strata=strata)
        )
    if isinstance(view := fit._of_bank._view, AbilityView):
        own.reliability = attempt("The reliability is", view.reliability)
    else:
        found.notes += attempt("Completeness is", lambda: fit.completeness().notes) or []
        own.q_changes = attempt("The check of the Q-matrix is", lambda: fit.validate_q().changes)
    return own


def _examine_scores(found: Findings, codes: np.ndarray, choices: pd.DataFrame | None) -> None:
    """Add the analyses that need no model."""
    fit, bank, people = found.fit, found.fit.bank, found.fit._examinees
    if any(own.item_fit is not None and "z" not in own.item_fit for own in found.models):
        found.notes.append(
            "the classical statistics describe those who answered each item, who differ from item "
            "to item, so they do not compare the items"
        )
    if choices is not None or bank.contents.categories:
        raw = {} if choices is None else {item: own.to_numpy() for item, own in choices.items()}
        choices = pd.DataFrame(
            {
                j: raw[item] if item in raw else np.array([*own, None], object)[codes[:, j]]
                for j, (item, own) in enumerate(bank.categories.items())
            }
        ).set_axis(bank.items, axis=1)
    if not fit._ordered.all():
        ranks = np.pad(fit._ranks, [(0, 0), (0, 1)], constant_values=-1)
        codes = codes.copy()
        codes[:, fit._used] = ranks[np.arange(len(ranks)), codes[:, fit._used]]
        found.notes.append(
            f"item {name_some(fit._items[~fit._ordered], 3)} is nominal: in means and totals, an "
            "option counts as its rank by the ability of those who chose it"
        )
    data, highest = Responses(codes, people.labels, bank.items), bank.n_categories - 1
    weights = (codes.max(axis=1) >= 0) * (1.0 if people.weights is None else people.weights)
    found.analysis = found.attempt(
        "Item analysis is", lambda: classical.analyse(data, highest, weights, choices)
    )
    if people.group is not None and people.groups is not None:
        given = codes, bank.items, highest, people.group, people.groups, 0, weights
        found.mantel_haenszel = found.attempt(
            "Mantel-Haenszel is", lambda: mantel.compare_groups(*given, sampling=people.sampling)
        )


def _flags(found: Findings) -> dict[Label, list[str]]:
    """Return the findings by item. Each has a weight, by which the items are ordered."""
    flags: list[tuple[Label, float, str]] = [
        (item, 100, f"{standing}: {reason}".removesuffix(": "))
        for item, standing, reason in found.fit.bank.standing.query(
            "standing != 'in use'"
        ).itertuples()
    ]
    if found.analysis is not None:
        for item, text in found.analysis.items["flag"].items():
            flags += [
                (item, 10 if "key" in part or "weaker" in part else 1, part)
                for part in text.split("; ")
                if part
            ]
    for own in found.models:
        which = "" if len(found.models) == 1 else f" under the model of {own.latent}"
        flags += [(item, weight, text + which) for item, weight, text in _model_flags(own)]
    if found.mantel_haenszel is not None:
        large = found.mantel_haenszel.query("ets_class == 'C'").reset_index()
        for (item, harder), rows in large.groupby(["item", large["smd"] < 0], sort=False):
            side, groups = "harder" if harder else "easier", ", ".join(map(str, rows["group"]))
            flags.append((item, 3, f"large DIF by Mantel-Haenszel (class C): {side} for {groups}"))
    table = pd.DataFrame(flags, columns=["item", "weight", "text"]).sort_values(
        "weight", ascending=False, kind="stable"
    )
    by_item = table.groupby("item", sort=False)
    order = by_item["weight"].sum().sort_values(ascending=False, kind="stable").index
    return {item: by_item.get_group(item)["text"].tolist() for item in order}


def _model_flags(own: ModelFindings) -> list[tuple[Label, float, str]]:
    flags: list[tuple[Label, float, str]] = []
    if own.dif is not None:
        for row in own.dif.query("flagged").itertuples():
            text = f"DIF: harder for {row.harder_for} than for {row.easier_for}"
            flags.append(
                (row.Index, 3 + row.effect, f"{text}, by {row.effect:.0%} of its highest score")
            )
    if (table := own.item_fit) is not None:
        for item, rmsd in table["rmsd"][
            (table["rmsd"] > LEAST_RMSD) & (table["n"] >= FEWEST_FOR_RMSD)
        ].items():
            flags.append((item, 2, f"misfit: RMSD {rmsd:.2f}"))
        if "s_x2" in table:
            large = table["s_x2"] > table["df"] * (1 + table["n"] * LEAST_ITEM_RMSEA**2)
            for row in table[large & (adjusted(table["p"].to_numpy(), "bh") < ALPHA)].itertuples():
                flags.append((row.Index, 2, f"misfit: S-X2 {row.s_x2:.1f} on {row.df:.0f} df"))
    if own.pairs is not None:
        partners: dict[Label, list[Label]] = {}
        for first, second in own.pairs.index[own.pairs["residual"] > 0]:
            partners.setdefault(first, []).append(second)
            partners.setdefault(second, []).append(first)
        for item, others in partners.items():
            flags.append((item, 1, f"correlates more than expected with {name_some(others, 4)}"))
    if own.q_changes is not None:
        for row in own.q_changes[own.q_changes["fitted_pvaf"] < LOW_PVAF].itertuples():
            item = row.Index[0] if own.q_changes.index.nlevels > 1 else row.Index
            flags.append(
                (item, 2, f"the answers suggest the q-vector {row.suggested} for {row.fitted}")
            )
    return flags


def observed_curves(fit: Calibration, n_bins: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean ability, and each score's share, in equal parts of each item's examinees.

    These are items x bins and items x categories x bins, from the posteriors.
    """
    view = fit._view
    assert isinstance(view, AbilityView)
    counts = np.sum([mixture.counts for mixture in view.mixtures], axis=0)
    sizes = counts.sum(axis=1) + 1e-300
    edges = np.pad(sizes.cumsum(axis=1), [(0, 0), (1, 0)]) / sizes.sum(axis=1, keepdims=True)
    # How much of each node's examinees falls in each bin.
    parts = np.diff(np.clip(n_bins * edges[:, :, None] - np.arange(n_bins), 0, 1), axis=1)
    return view.nodes() @ parts, counts / sizes[:, None] @ parts
