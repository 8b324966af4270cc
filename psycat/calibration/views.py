"""Each kind of estimate as a mixture, with its derivatives and the parameters that users see."""

import functools

import numpy as np
import pandas as pd

from ..diagnostics.mixture import Derivatives, Mixture, Quantities, check_size
from ..models.patterns import to_strings
from . import m_step_kernels as em_items
from .ability import AbilityEstimate
from .curves import (
    LOWER,
    UPPER,
    beta_information,
    logistic,
    logits,
    normal_grid,
    three_parameter,
    three_parameter_slopes,
)
from .items import ADDITIVE, FLOOR, TWO_GROUPS, Shape
from .populations import LEAST_MASS, POPULATIONS
from .search import DiagnosticEstimate

# Up to this many classes, the empty ones stay in a saturated model's checks.
_FEW_CLASSES = 512


def link_derivatives(model: str, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first two derivatives of the probability on the scale of `model`'s link."""
    if ADDITIVE.get(model) == em_items.LOGIT:
        return p * (1 - p), p * (1 - p) * (1 - 2 * p)
    if ADDITIVE.get(model) == em_items.LOG:
        return p, p
    return np.ones(len(p)), np.zeros(len(p))


class DiagnosticView:
    """A diagnostic estimate, arranged for checking."""

    def __init__(self, estimate: DiagnosticEstimate) -> None:
        self.estimate, self.model = estimate, estimate.model
        self.items, self.sample = estimate.model.items, estimate.model.sample
        self.free, self.samples = self.items.free, [self.sample]

    def pattern_prior(self, group: int = 0) -> np.ndarray:
        """Return the unsmoothed probability of each permitted pattern."""
        return self.model.population.pattern_prior(self.estimate.population)

    @functools.cached_property
    def _classes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The classes that are kept, their prior, and each item's group in them."""
        prior = self.model.population.prior(self.estimate.population)
        kept = np.flatnonzero((prior > 1e-12) | (len(prior) <= _FEW_CLASSES))
        check_size(len(self.free) * len(kept), "checking this fit")
        groups = self.items.groups_at(self.items.patterns.alpha[self.model.classes[kept]])
        return kept, np.maximum(prior[kept], LEAST_MASS), groups

    @functools.cached_property
    def mixtures(self) -> list[Mixture]:
        """The mixture over classes."""
        _, prior, groups = self._classes
        return [Mixture.dichotomous(self.sample, self.estimate.p[groups], prior)]

    def by_pattern(self, group: int = 0) -> tuple[np.ndarray, Mixture]:
        """Return the positions of the patterns with any mass, and the mixture over those."""
        kept = np.flatnonzero(self.pattern_prior() > 1e-14)
        check_size(len(self.free) * len(kept), "checking this fit")
        groups = self.items.groups_at(self.items.patterns.alpha[kept])
        return kept, Mixture.dichotomous(
            self.sample, self.estimate.p[groups], self.pattern_prior()[kept]
        )

    @functools.cached_property
    def derivatives(self) -> list[Derivatives]:
        """The derivatives in each free item's effects, and in the population's parameters."""
        kept, prior, groups = self._classes
        check_size(self.items.n_parameters * len(kept), "the derivatives of this fit")
        owners: list[int] = []
        slopes, bends = [np.empty((0, len(kept)))], [np.empty((0, len(kept)))]
        pairs, at_bound = [np.empty((0, 2), int)], []
        for item in np.flatnonzero(self.free).tolist():
            shape, p = self.item(item)
            own = groups[item] - self.items.starts[item]
            rise, bend = link_derivatives(shape.model if shape.additive else "gdina", p)
            design = shape.design[own].T
            slopes.append(design * rise[own])
            if bend.any():
                first, second = np.indices((len(design), len(design))).reshape(2, -1)
                pairs.append(len(owners) + np.column_stack([first, second]))
                bends.append(design[first] * design[second] * bend[own])
            bounded = np.minimum(p, 1 - p) < 2 * FLOOR
            if self.items.monotone:
                lower, upper, _ = shape.steps.T
                bounded[shape.steps[p[upper] - p[lower] < 1e-7, :2]] = True
            at_bound.append(np.full(len(design), bounded.any()) if shape.additive else bounded)
            owners += [item] * len(design)
        population, point = self.model.population, self.estimate.population
        if self.model.saturated:
            at_bound.append(np.delete(prior, prior.argmax()) * self.sample.size < 0.05)
        else:
            limits = np.abs(point) > 0.99 * population.upper
            at_bound.append(limits[:: 2 if population.name == "independent" else 1])
        return [Derivatives(
            np.array(owners, int), np.vstack(slopes)[:, None], np.vstack(pairs),
            np.vstack(bends)[:, None],
            population.scores(point, kept), np.concatenate(at_bound), np.zeros(len(owners)),
        )]  # fmt: skip

    def item(self, item: int, group: int = 0) -> tuple[Shape, np.ndarray]:
        """Return an item's shape, and its groups' probabilities."""
        start, end = self.items.starts[item : item + 2]
        return self.items.shapes[item], self.estimate.p[start:end]

    def item_quantities(self, item: int, group: int = 0) -> Quantities:
        """Return a free item's parameters: guess and slip, or any effects and each probability."""
        shape, p = self.item(item)
        if shape.model in TWO_GROUPS:
            values = np.array([p[0], 1 - p[1]])
            return Quantities(["guess", "slip"], values, np.diag([1, -1]), np.ones(2, bool))
        names = [f"P({cell})" for cell in to_strings(shape.cells, shape.k)]
        if not shape.additive:
            return Quantities(names, p, shape.design, np.ones(len(p), bool))
        attributes = self.items.patterns.attributes[self.items.q[item] == 1]
        effects = np.linalg.lstsq(shape.design, shape.link.to_scale(p))[0]
        rise, _ = link_derivatives(shape.model, p)
        return Quantities(
            ["intercept", *(f"effect of {name}" for name in attributes), *names],
            np.concatenate([effects, p]),
            np.vstack([np.eye(len(effects)), shape.design * rise[:, None]]),
            np.arange(len(effects) + len(p)) >= len(effects),
        )

    def population_quantities(self, group: int = 0) -> Quantities:
        """Return each attribute's share of masters, and the distribution's own parameters."""
        population, patterns = self.model.population, self.items.patterns
        kept, prior, _ = self._classes
        class_slopes = (self.derivatives[0].population * prior).T
        names = [f"masters of {name}" for name in patterns.attributes]
        values = [self.pattern_prior() @ patterns.alpha]
        if self.model.saturated:
            shares = np.array([np.bincount(population.class_of, held) for held in patterns.alpha.T])
            gradients = [(shares / population.sizes)[:, kept] @ class_slopes, class_slopes]
            names += [f"class {label}" for label in patterns.labels[self.model.classes[kept]]]
            values.append(prior)
        else:  # patterns that share a class still move apart with the parameters
            each = np.arange(len(patterns))
            scores = POPULATIONS[population.name](patterns, each).scores(
                self.estimate.population, each
            )
            gradients = [patterns.alpha.T @ (scores * self.pattern_prior()).T]
            if population.name == "higher_order":
                terms = "intercept", "slope"
                names += [f"{term} of {name}" for name in patterns.attributes for term in terms]
                values.append(self.estimate.population)
                gradients.append(np.eye(len(scores)))
        are_shares = self.model.saturated | (np.arange(len(names)) < patterns.n_attributes)
        return Quantities(names, np.concatenate(values), np.vstack(gradients), are_shares)

    def attributes(self) -> pd.Series:
        """Return each attribute's share of masters."""
        patterns = self.items.patterns
        return pd.Series(self.pattern_prior() @ patterns.alpha, patterns.attributes, name="masters")


class AbilityView:
    """An estimate of a logistic model, arranged for checking."""

    def __init__(self, estimate: AbilityEstimate) -> None:
        self.estimate, self.sample, self.free = estimate, estimate.sample, estimate.free[:, 0]
        self.samples = [self.sample]
        self.grid, self.weights = normal_grid(estimate.spacing)
        self.nodes = estimate.mean + estimate.sd * self.grid

    @functools.cached_property
    def mixtures(self) -> list[Mixture]:
        """The mixture over the nodes of ability."""
        p, _ = three_parameter(self.estimate.curves, self.nodes)
        return [Mixture.dichotomous(self.sample, np.clip(p, 1e-12, 1 - 1e-12), self.weights)]

    @functools.cached_property
    def derivatives(self) -> list[Derivatives]:
        """The derivatives in the free intercepts, slopes, guesses, mean and spread."""
        curves, free = self.estimate.curves, self.estimate.free
        slopes = three_parameter_slopes(curves, self.nodes)
        turn = 1 - 2 * logistic(logits(curves, self.nodes))
        # A second derivative is a first one, in the intercept or the slope, times one of these.
        per_guess = np.broadcast_to(-1 / (1 - curves[:, 2:]), turn.shape)
        factors = np.stack([turn, turn * self.nodes, per_guess], axis=1)
        item, first, second = np.nonzero(free[:, :, None] & free[:, None])
        low, high = np.minimum(first, second), np.maximum(first, second)
        bends = slopes[item, low] * factors[item, high] * (low < 2)[:, None]
        places = free.cumsum().reshape(free.shape) - 1
        pairs = np.column_stack([places[item, first], places[item, second]])

        scores = np.array([self.grid, self.grid**2 - 1])[list(self.estimate.free_moments)]
        bounded = (curves < LOWER + 1e-4) | (curves > 0.99 * UPPER)
        at_bound = np.concatenate([bounded[free], np.zeros(len(scores), bool)])
        penalty = np.zeros(free.shape)
        penalty[free[:, 2], 2] = beta_information(curves[free[:, 2], 2], self.estimate.guess_prior)
        return [Derivatives(
            np.nonzero(free)[0], slopes[free][:, None], pairs, bends[:, None],
            scores / self.estimate.sd, at_bound,
            penalty[free],
        )]  # fmt: skip

    def item_quantities(self, item: int, group: int = 0) -> Quantities:
        """Return those of a free item's a, b and c that were estimated."""
        (intercept, a, c), free = self.estimate.curves[item], self.estimate.free[item]
        gradients = np.array([[0, 1, 0], [-1 / a, intercept / a**2, 0], [0, 0, 1]])
        shown = np.flatnonzero(free[[1, 0, 2]])
        values = np.array([a, -intercept / a, c])[shown]
        return Quantities(["abc"[i] for i in shown], values, gradients[shown][:, free], shown == 2)

    def population_quantities(self, group: int = 0) -> Quantities:
        """Return the mean and the standard deviation of ability, as far as they are estimated."""
        shown = np.flatnonzero(self.estimate.free_moments)
        names = [("theta_mean", "theta_sd")[i] for i in shown]
        values = np.array([self.estimate.mean, self.estimate.sd])[shown]
        return Quantities(names, values, np.eye(len(shown)), np.zeros(len(shown), bool))

    def reliability(self) -> float:
        """Return the share of the variance of ability that the posterior means explain."""
        blocks = self.mixtures[0].blocks()
        squares = sum(rows.weights @ (posterior @ self.grid) ** 2 for rows, *_, posterior in blocks)
        return float(squares / self.sample.size)


View = DiagnosticView | AbilityView
