"""An estimate of ability as mixtures over quadrature nodes, and the parameters that users see."""

import functools

import numpy as np

from ..diagnostics.mixture import Mixture, Quantities, check_size
from ..models.quadrature import normal_weights
from ..models.slope_intercept import Asymptotes
from .em import Control, Run
from .irt import IRTModel
from .view import ItemTerms, View, join_terms, numerical_terms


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

    def _item_terms(self, group: int) -> ItemTerms:
        model, states, parts = self.model, self._states, []
        n_scores, n_numbers = model.items.n_categories - 1, (self._row_sizes() ** 2).sum()
        check_size(n_numbers * n_scores * len(states), "the derivatives of this fit")
        for batch in model.items.batches:
            own = np.isin(batch.rows, model.copies[group])
            if batch.free.any() and own.any():
                curves = functools.partial(batch.form.probabilities, states=states)
                columns, parameters = model.item_of[batch.rows[own]], batch.of(self.run.items)[own]
                parts.append(numerical_terms(batch, curves, parameters, columns, n_scores))
        return join_terms(parts, n_scores, len(states))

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
