"""Each kind of estimate as a mixture for each group, with its derivatives and its parameters."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..diagnostics.mixture import Derivatives, Mixture, Quantities, check_size, differentiate
from ..models.diagnostic_models import Link
from ..models.item_models import ranges
from ..models.patterns import to_strings
from ..models.population_fitting import LEAST_MASS
from ..models.quadrature import normal_weights
from ..models.slope_intercept import Asymptotes
from .diagnostic import DiagnosticModel
from .diagnostic_items import FLOOR, ItemDesign, OwnBatch
from .em import Control, LatentModel, Run, run_em
from .irt import IRTModel
from .irt_items import ItemBatch

# Up to this many classes, the empty ones stay in a saturated model's checks.
_FEW_CLASSES = 512


class Estimate(NamedTuple):
    """The figures of a fit."""

    loglik: float
    n_parameters: int
    n_steps: int
    converged: bool
    n_starts: int


class _ItemTerms(NamedTuple):
    """The derivatives of some columns, as in :class:`Derivatives`; `pairs` counts within them."""

    columns: np.ndarray
    jacobian: np.ndarray
    pairs: np.ndarray
    hessian: np.ndarray
    at_bound: np.ndarray
    penalty: np.ndarray


class View(ABC):
    """A maximum-likelihood estimate, arranged for checking.

    Parameters
    ----------
    model : LatentModel
    run : Run
    control : Control
        For refits.

    Attributes
    ----------
    free : ndarray
        Whether each column of the samples was estimated.
    freed : ndarray
        Whether each item has its own parameters in each group.
    """

    free: np.ndarray

    def __init__(self, model: Any, run: Run, control: Control) -> None:
        self.model: LatentModel[Any] = model
        self.run, self.control, self.freed = run, control, model.freed
        self.samples, self.size = model.samples, model.size
        self.estimate = Estimate(
            run.loglik, model.n_parameters, run.n_steps, run.converged, run.n_starts
        )

    def refit(self, freed: np.ndarray) -> Self:
        """Return the estimate with these items freed and the others shared, starting from this."""
        model = self.model.with_freed(freed)
        run = run_em(model, model.carry_over(self.model, self.run), self.control)
        return type(self)(model, run, self.control)

    @property
    def loglik(self) -> float:
        """The log-likelihood."""
        return self.estimate.loglik

    @functools.cached_property
    def mixtures(self) -> list[Mixture]:
        """Each group's mixture."""
        return [self._mixture(group) for group in range(len(self.samples))]

    @functools.cached_property
    def derivatives(self) -> list[Derivatives]:
        """Each group's derivatives, in the free items' parameters and then its population's."""
        found, starts = [], np.append(0, self._row_sizes().cumsum())
        size = starts[-1]
        for group, rows in enumerate(self.model.copies):
            items, (scores, at_bound) = self._item_terms(group), self._population_terms(group)
            own = self._term_places(ranges(starts, rows), items.columns)
            places = np.append(own, size + np.arange(len(scores)))
            size += len(scores)
            bounded = np.append(items.at_bound, at_bound)
            found.append(Derivatives(*items[:4], scores, bounded, items.penalty, places))
        return found

    def _term_places(self, places: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the place of each of a group's item terms, given those of its parameters."""
        return places

    @abstractmethod
    def item_parameters(self, column: int, group: int = 0) -> np.ndarray:
        """Return the estimated parameters of a free column, as its derivatives order them."""

    @abstractmethod
    def item_quantities(self, column: int, group: int = 0) -> Quantities:
        """Return the parameters of a free column that users see."""

    @abstractmethod
    def population_quantities(self, group: int = 0) -> Quantities:
        """Return the parameters of a group's population that users see."""

    @abstractmethod
    def _mixture(self, group: int) -> Mixture: ...

    @abstractmethod
    def _row_sizes(self) -> np.ndarray:
        """Return the number of estimated parameters of each row of the model's items."""

    @abstractmethod
    def _item_terms(self, group: int) -> _ItemTerms: ...

    @abstractmethod
    def _population_terms(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the derivatives of the log prior, and whether each parameter is at a bound."""


def _join_terms(parts: list[_ItemTerms], n_scores: int, n_classes: int) -> _ItemTerms:
    """Return the terms of all `parts`, in the order of their columns."""
    none, blank = np.empty(0, int), np.empty((0, n_scores, n_classes))
    parts = [_ItemTerms(none, blank, none.reshape(0, 2), blank, none > 0, none * 1.0), *parts]
    firsts = np.cumsum([0, *(len(part.columns) for part in parts)])
    parts = [p._replace(pairs=p.pairs + first) for p, first in zip(parts, firsts, strict=False)]
    columns, jacobian, pairs, hessian, at_bound, penalty = map(
        np.concatenate, zip(*parts, strict=True)
    )
    order = np.argsort(columns, kind="stable")
    pairs = np.argsort(order)[pairs]
    return _ItemTerms(
        columns[order], jacobian[order], pairs, hessian, at_bound[order], penalty[order]
    )


def _numerical_terms(
    batch: ItemBatch | OwnBatch,
    probabilities: Callable[[np.ndarray], np.ndarray],
    parameters: np.ndarray,
    columns: np.ndarray,
    n_scores: int,
) -> _ItemTerms:
    """Return the terms of a batch of `columns`, by central differences in the free parameters."""
    form, free = batch.form, np.flatnonzero(batch.form.free)
    # A step must not cross a bound, beyond which the model may have no probabilities.
    margin = np.minimum(2.5e-4, (form.upper - form.lower) / 2)
    inside = np.clip(parameters, form.lower + margin, form.upper - margin)

    def of_free(values: np.ndarray) -> np.ndarray:
        moved = inside.copy()
        moved[:, free] = values
        p = probabilities(moved)
        return np.pad(p, [(0, 0), (0, n_scores + 1 - p.shape[1]), (0, 0)])

    jacobian, hessian = differentiate(of_free, inside[:, free])
    item, first, second = np.indices(hessian.shape[:3]).reshape(3, -1)
    return _ItemTerms(
        columns.repeat(len(free)),
        jacobian.reshape(-1, *jacobian.shape[2:]),
        np.column_stack([item * len(free) + first, item * len(free) + second]),
        hessian.reshape(-1, *hessian.shape[3:]),
        (inside != parameters)[:, free].ravel(),
        form.prior_information(parameters)[:, free].ravel(),
    )


def link_derivatives(link: Link, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first two derivatives of the probability on the scale of `link`."""
    if link.name == "logit":
        return p * (1 - p), p * (1 - p) * (1 - 2 * p)
    return (p, p) if link.name == "log" else (np.ones(len(p)), np.zeros(len(p)))


class DiagnosticView(View):
    """A diagnostic estimate. A column is a step, and `items` has one entry for each."""

    model: DiagnosticModel

    def __init__(self, model: DiagnosticModel, run: Run, control: Control) -> None:
        super().__init__(model, run, control)
        self.items, self.free = model.shared, model.shared.free

    @functools.cached_property
    def _probabilities(self) -> list[np.ndarray]:
        """Each group's probabilities of the latent groups of `items`."""
        return [self.run.items[self.model.latent_groups(rows)] for rows in self.model.copies]

    def pattern_prior(self, group: int = 0) -> np.ndarray:
        """Return the unsmoothed probability of each permitted pattern."""
        return self.model.population.pattern_prior(self.run.populations[group])

    def _classes(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the classes that are kept, alike for all groups, and their prior in one."""
        priors = self.model.priors(self.run.populations)
        kept = np.flatnonzero((priors.max(axis=0) > 1e-12) | (priors.shape[1] <= _FEW_CLASSES))
        return kept, np.maximum(priors[group, kept], LEAST_MASS)

    def _over(self, group: int, patterns: np.ndarray, prior: np.ndarray) -> Mixture:
        check_size(len(self.free) * len(patterns), "checking this fit")
        p = self._probabilities[group][self.items.groups_at(self.items.patterns.alpha[patterns])]
        return Mixture.dichotomous(self.samples[group], p, prior, self.model.part.first_step)

    def _mixture(self, group: int) -> Mixture:
        kept, prior = self._classes(group)
        return self._over(group, self.model.classes[kept], prior)

    def by_pattern(self, group: int = 0) -> tuple[np.ndarray, Mixture]:
        """Return the positions of the patterns that anyone has, and a group's mixture on those."""
        kept = np.flatnonzero(self.everyone > 1e-14)
        return kept, self._over(
            group, kept, np.maximum(self.pattern_prior(group)[kept], LEAST_MASS)
        )

    def item(self, column: int, group: int = 0) -> tuple[ItemDesign, np.ndarray]:
        """Return a column's design, and its latent groups' probabilities."""
        start, end = self.items.starts[column : column + 2]
        return self.items.designs[column], self._probabilities[group][start:end]

    @functools.cached_property
    def _own(self) -> list[list[tuple[OwnBatch, np.ndarray]]]:
        """For each group, the batches of users' models with their parameters."""
        batches, find = self.items.own_batches, self.items.own_parameters
        return [list(zip(batches, find(p), strict=True)) for p in self._probabilities]

    def _row_sizes(self) -> np.ndarray:
        sizes = np.array([design.n_effects for design in self.items.designs]) * self.free
        for batch, _ in self._own[0]:
            sizes[ranges(self.model.part.first_step, batch.items)] = 0
            sizes[self.model.part.first_step[batch.items]] = batch.form.free.sum()
        return np.add.reduceat(sizes, self.model.part.first_step[:-1])[self.model.item_of]

    def _term_places(self, places: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Give the later steps of a user's model the places of the first."""
        part = self.model.part
        firsts = np.where(
            self.items.own[columns], part.first_step[part.item_of_step[columns]], columns
        )
        ranks = np.arange(len(columns)) - np.searchsorted(columns, columns)
        return places[np.searchsorted(columns[firsts == columns], firsts) + ranks]

    def _own_parameters(self, column: int, group: int) -> pd.Series:
        """Return the estimates of the user's model that a column belongs to."""
        item = self.model.part.item_of_step[column]
        batch, values = next(pair for pair in self._own[group] if item in pair[0].items)
        own = pd.Series(values[batch.items == item][0], batch.form.batch.names)
        return own[batch.form.free]

    @functools.cached_property
    def everyone(self) -> np.ndarray:
        """The unsmoothed probability of each permitted pattern in the whole sample."""
        priors = [self.pattern_prior(group) for group in range(len(self.samples))]
        return np.average(priors, 0, self.model.sizes) if len(priors) > 1 else priors[0]

    def _item_terms(self, group: int) -> _ItemTerms:
        items, (kept, _) = self.items, self._classes(group)
        check_size(items.n_parameters * len(kept), "the derivatives of this fit")
        places = items.groups_at(items.patterns.alpha[self.model.classes[kept]])
        places = places - items.starts[:-1, None]
        columns = np.flatnonzero(self.free & ~items.own).tolist()
        parts = [self._linear_terms(column, group, places[column]) for column in columns]
        for batch, parameters in self._own[group]:
            steps = self.model.part.first_step[batch.items]

            def in_classes(
                step: int, values: np.ndarray, own: OwnBatch = batch, at: Any = steps
            ) -> np.ndarray:
                p = np.take_along_axis(own.passing(values, own.alpha)[:, step], places[at], axis=1)
                return np.stack([1 - p, p], axis=1)

            for step in range(batch.form.n_categories - 1):
                of_step = functools.partial(in_classes, step)
                parts.append(_numerical_terms(batch, of_step, parameters, steps + step, 1))
        return _join_terms(parts, 1, len(kept))

    def _linear_terms(self, column: int, group: int, places: np.ndarray) -> _ItemTerms:
        """Return the terms of a built-in model, given its latent group in each class."""
        design, p = self.item(column, group)
        (first, second), size = link_derivatives(design.link, p), design.n_effects
        matrix = design.matrix[places].T[:, None]
        pairs = np.indices((size, size) if second.any() else (0, 0)).reshape(2, -1)
        bounded = np.minimum(p, 1 - p) < 2 * FLOOR
        if self.items.monotone:
            lower, upper, _ = design.edges.T
            bounded[design.edges[p[upper] - p[lower] < 1e-7, :2]] = True
        return _ItemTerms(
            np.full(size, column),
            matrix * first[places],
            pairs.T,
            matrix[pairs[0]] * matrix[pairs[1]] * second[places],
            np.full(size, bounded.any()) if design.additive else bounded,
            np.zeros(size),
        )

    def _population_terms(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        family, point = self.model.population, self.run.populations[group]
        kept, prior = self._classes(group)
        check_size(min(family.n_parameters, len(kept)) * len(kept), "the derivatives of this fit")
        if self.model.saturated:
            at_bound = np.delete(prior, prior.argmax()) * self.samples[group].size < 0.05
        else:
            at_bound = (np.abs(point) > 0.99 * family.upper)[family.estimated]
        return family.scores(point, kept), at_bound

    def item_parameters(self, column: int, group: int = 0) -> np.ndarray:
        """Return a free column's effects, or the parameters of its own model."""
        if self.items.own[column]:
            return np.asarray(self._own_parameters(column, group))
        design, p = self.item(column, group)
        return np.linalg.lstsq(design.matrix, design.link.to_scale(p))[0] if design.additive else p

    def item_quantities(self, column: int, group: int = 0) -> Quantities:
        """Return a free column's guess and slip, or any effects and each probability."""
        if self.items.own[column]:  # the first step shows the whole item's
            own = self._own_parameters(column, group)
            shown = len(own) * (column in self.model.part.first_step)
            gradients, bounded = np.eye(shown, len(own)), np.zeros(shown, bool)
            return Quantities(
                own.index[:shown].tolist(), own.to_numpy()[:shown], gradients, bounded
            )
        design, p = self.item(column, group)
        if design.gate:
            values = np.array([p[0], 1 - p[1]])
            return Quantities(["guess", "slip"], values, np.diag([1, -1]), np.ones(2, bool))
        names = [f"P({cell})" for cell in to_strings(design.cells, design.k)]
        if not design.additive:
            return Quantities(names, p, design.matrix, np.ones(len(p), bool))
        attributes = self.items.patterns.attributes[self.items.q[column] == 1]
        effects = self.item_parameters(column, group)
        first, _ = link_derivatives(design.link, p)
        return Quantities(
            ["intercept", *(f"effect of {name}" for name in attributes), *names],
            np.concatenate([effects, p]),
            np.vstack([np.eye(len(effects)), design.matrix * first[:, None]]),
            np.arange(len(effects) + len(p)) >= len(effects),
        )

    def population_quantities(self, group: int = 0) -> Quantities:
        """Return each attribute's share of masters, and the distribution's own parameters."""
        family, point, patterns = (
            self.model.population,
            self.run.populations[group],
            self.items.patterns,
        )
        names = [f"masters of {name}" for name in patterns.attributes]
        values = [self.pattern_prior(group) @ patterns.alpha]
        if self.model.saturated:
            kept, prior = self._classes(group)
            by_class = (self.derivatives[group].population * prior).T
            shares = np.array([np.bincount(family.class_of, held) for held in patterns.alpha.T])
            gradients = [(shares / family.sizes)[:, kept] @ by_class, by_class]
            names += [f"class {label}" for label in patterns.labels[self.model.classes[kept]]]
            values.append(prior)
        else:
            gradients = [(family.pattern_jacobian(point) @ patterns.alpha).T]
            if family.name == "higher_order":
                terms = [f"{t} of {k}" for k in patterns.attributes for t in ("intercept", "slope")]
                names += np.array(terms)[family.estimated].tolist()
                values.append(point[family.estimated])
                gradients.append(np.eye(family.n_parameters))
        are_shares = self.model.saturated | (np.arange(len(names)) < patterns.n_attributes)
        return Quantities(names, np.concatenate(values), np.vstack(gradients), are_shares)

    def attributes(self, group: int | None = None) -> pd.Series:
        """Return each attribute's share of masters in a group, or in all."""
        patterns = self.items.patterns
        shares = (self.everyone if group is None else self.pattern_prior(group)) @ patterns.alpha
        return pd.Series(shares, patterns.attributes, name="masters")


class AbilityView(View):
    """An estimate of a model of ability. All groups' mixtures are over the same nodes."""

    model: IRTModel

    def __init__(self, model: IRTModel, run: Run, control: Control) -> None:
        super().__init__(model, run, control)
        self.free = model.free

    @functools.cached_property
    def _states(self) -> np.ndarray:
        """The nodes, on the scale of EM."""
        low, high = self.model.population.span(self.run.populations)
        return np.linspace(low, high, self.model.resolution(self.run)[0])

    def _standardised(self, group: int) -> np.ndarray:
        mean, sd = self.run.populations[group]
        return np.asarray((self._states - mean) / sd)

    def nodes(self, group: int = 0) -> np.ndarray:
        """Return the ability of each class of a group's mixture."""
        return self.model.part.mean + self.model.part.sd * self._states

    def moments(self, group: int | None = None) -> tuple[float, float]:
        """Return the mean and the standard deviation of ability in a group, or in all."""
        return self.model.moments(self.run, group)

    def _mixture(self, group: int) -> Mixture:
        check_size(len(self.free) * len(self._states), "checking this fit")
        p = self.model.items.probabilities(self.run.items, self._states)
        p, prior = p[self.model.copies[group]], normal_weights(self._standardised(group))
        return Mixture(self.samples[group], np.maximum(p, 1e-12 * (p > 0)), prior)

    def _row_sizes(self) -> np.ndarray:
        sizes = np.empty(len(self.model.item_of), int)
        for batch in self.model.items.batches:
            sizes[batch.rows] = batch.free.sum()
        return sizes

    def _item_terms(self, group: int) -> _ItemTerms:
        model, states, parts = self.model, self._states, []
        n_scores, n_numbers = model.items.n_categories - 1, (self._row_sizes() ** 2).sum()
        check_size(n_numbers * n_scores * len(states), "the derivatives of this fit")
        for batch in model.items.batches:
            own = np.isin(batch.rows, model.copies[group])
            if batch.free.any() and own.any():
                curves = functools.partial(batch.form.probabilities, states=states)
                columns, parameters = model.item_of[batch.rows[own]], batch.of(self.run.items)[own]
                parts.append(_numerical_terms(batch, curves, parameters, columns, n_scores))
        return _join_terms(parts, n_scores, len(states))

    def _population_terms(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        z, sd = self._standardised(group), self.run.populations[group, 1]
        scores = np.array([z, z**2 - 1])[self.model.free_moments[group]] / sd
        return scores, np.zeros(len(scores), bool)

    @functools.cached_property
    def _quantities(self) -> dict[int, Quantities]:
        """The parameters of each estimated row's item model."""
        found = {}
        for batch in self.model.items.batches:
            if not batch.free.any():
                continue
            parameters, to_bank = batch.of(self.run.items), batch.form.to_bank
            steps = 1e-6 * np.eye(len(batch.free))[batch.free]
            changes = [to_bank(parameters + step) - to_bank(parameters - step) for step in steps]
            gradients, values = np.stack(changes, axis=2) / 2e-6, to_bank(parameters)
            bounded = np.isin(batch.names, ["c", "d"]) & isinstance(batch.form, Asymptotes)
            for row, *own in zip(batch.rows.tolist(), values, gradients, strict=True):
                found[row] = Quantities(batch.names, own[0], own[1], bounded)
        return found

    @functools.cached_property
    def _parameters(self) -> dict[int, np.ndarray]:
        return {
            row: values
            for batch in self.model.items.batches
            for row, values in zip(
                batch.rows.tolist(), batch.of(self.run.items)[:, batch.free], strict=True
            )
        }

    def item_parameters(self, column: int, group: int = 0) -> np.ndarray:
        """Return a free item's estimated parameters, in slope-intercept form if it has one."""
        return self._parameters[self.model.copies[group, column]]

    def item_quantities(self, column: int, group: int = 0) -> Quantities:
        """Return the parameters of a free item's model."""
        return self._quantities[self.model.copies[group, column]]

    def population_quantities(self, group: int = 0) -> Quantities:
        """Return the mean and the standard deviation of ability, as far as they are estimated."""
        shown = np.flatnonzero(self.model.free_moments[group])
        names, values = (
            [("theta_mean", "theta_sd")[i] for i in shown],
            np.array(self.moments(group)),
        )
        gradients = self.model.part.sd * np.eye(len(shown))
        return Quantities(names, values[shown], gradients, np.zeros(len(shown), bool))

    def reliability(self) -> float:
        """Return the share of the variance of ability that the posterior means explain."""
        (mean, sd), squares = self.moments(), 0.0
        for group, mixture in enumerate(self.mixtures):
            z = (self.nodes(group) - mean) / sd
            squares += sum(b.sample.weights @ (b.posterior @ z) ** 2 for b in mixture.blocks())
        return float(squares / self.size)
