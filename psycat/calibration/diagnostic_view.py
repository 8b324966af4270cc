"""A diagnostic estimate as mixtures over latent classes, and the parameters that users see."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from ..diagnostics.mixture import Mixture, Quantities, check_size
from ..models.diagnostic_models import Link
from ..models.patterns import to_strings
from ..models.population_fitting import LEAST_MASS
from ..models.reduced_patterns import ranges
from .diagnostic import DiagnosticModel
from .diagnostic_items import FLOOR, ItemDesign, OwnBatch
from .em import Control, Run
from .view import ItemTerms, View, join_terms, numerical_terms

# Up to this many classes, the empty ones stay in a saturated model's checks.
_FEW_CLASSES = 512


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

    def _item_terms(self, group: int) -> ItemTerms:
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
                parts.append(numerical_terms(batch, of_step, parameters, steps + step, 1))
        return join_terms(parts, 1, len(kept))

    def _linear_terms(self, column: int, group: int, places: np.ndarray) -> ItemTerms:
        """Return the terms of a built-in model, given its latent group in each class."""
        design, p = self.item(column, group)
        (first, second), size = link_derivatives(design.link, p), design.n_effects
        matrix = design.matrix[places].T[:, None]
        pairs = np.indices((size, size) if second.any() else (0, 0)).reshape(2, -1)
        bounded = np.minimum(p, 1 - p) < 2 * FLOOR
        if self.items.monotone:
            lower, upper, _ = design.edges.T
            bounded[design.edges[p[upper] - p[lower] < 1e-7, :2]] = True
        return ItemTerms(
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
