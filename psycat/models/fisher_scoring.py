"""The M-step that every item model has: Fisher scoring on the expected counts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._compiled.jit import filler
from .ability import improper
from .item_model import Batch

# A Newton step moves no parameter further than this, in units of `Form.unit`.
_LONGEST_STEP = 2.0
_BLOCK = 1 << 15  # expected counts at a time
_MOST_HALVINGS = 20
_RIDGE = 1e-8  # on the information, which may be singular
# The probability of every score of an item whose parameters are outside its model.
_IMPROPER = 1e-12


def _solve(information: np.ndarray, gradient: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Return each item's Newton step in its `free` parameters.

    The matrices are small and positive definite, so elimination needs no pivoting, and takes less
    time than a call of LAPACK.
    """
    steps = np.ascontiguousarray(np.where(free, gradient, 0.0))
    _eliminate(information.copy(), np.ascontiguousarray(free), steps)
    return steps


@filler
def _eliminate(matrices: np.ndarray, free: np.ndarray, steps: np.ndarray) -> None:
    """Solve for `steps` in place by Gauss-Jordan elimination, which overwrites the `matrices`."""
    size = steps.shape[1]
    for item in range(len(steps)):
        for i in range(size):
            if free[item, i]:
                pivot = matrices[item, i, i]  # which only rounding makes negative
                scale = 1 / (_RIDGE + (pivot if pivot > 0 else 0.0))
                for row in range(size):
                    if free[item, row] and row != i:
                        factor = matrices[item, row, i] * scale
                        steps[item, row] -= factor * steps[item, i]
                        for j in range(i + 1, size):
                            matrices[item, row, j] -= factor * matrices[item, i, j]
                steps[item, i] *= scale
                for j in range(i + 1, size):
                    matrices[item, i, j] *= scale


class Penalty(NamedTuple):
    """A normal prior on a batch's parameters: its centre and its precision matrix, by item."""

    centre: np.ndarray
    precision: np.ndarray

    def log_density(
        self, parameters: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Return the log density, up to a constant, of the `parameters` of some `rows`."""
        gaps = parameters - self.centre[rows]
        return np.asarray(-0.5 * np.einsum("ip,ipq,iq->i", gaps, self.precision[rows], gaps))


class Plan(NamedTuple):
    """A batch's part in a scoring step that also moves the scale: its shift and its log unit.

    Attributes
    ----------
    step : items x parameters
        The items' step if the scale stays.
    follow : items x parameters x 2
        How the items best follow a move of the scale.
    gradient, information : ndarray
        What the items, so following, add to the scale's own.
    """

    step: np.ndarray
    follow: np.ndarray
    gradient: np.ndarray
    information: np.ndarray


def _in_blocks(
    derivatives: Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    parameters: np.ndarray,
    counts: np.ndarray,
    states: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `derivatives`, taking as many items at a time as stay in the cache."""
    if counts.size <= 2 * _BLOCK:
        return derivatives(parameters, counts, states)
    size = 1 + _BLOCK // counts[0].size
    blocks = (slice(start, start + size) for start in range(0, len(counts), size))
    found = [derivatives(parameters[rows], counts[rows], states) for rows in blocks]
    gradients, informations = zip(*found, strict=True)
    return np.concatenate(gradients), np.concatenate(informations)


class Form:
    """An item model in the parameters that it is estimated in, for a batch of like items.

    `parameters` is items x parameters throughout. `states` are abilities or reduced patterns, and
    `counts` the expected number of each score in each state, as :meth:`summarise` returns them.

    Attributes
    ----------
    lower, upper : ndarray
        Each parameter's bounds.
    free : ndarray
        Which parameters are estimated.
    caution : ndarray
        A step is checked against the objective if its sizes, times these, add up to more than 1.
    ordered : bool
        Whether a higher score should go with a higher state.
    """

    n_categories: int
    lower: np.ndarray
    upper: np.ndarray
    free: np.ndarray
    caution: np.ndarray
    unit: np.ndarray | float = 1.0
    ordered = True

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return items x categories x states, none of them zero."""
        raise NotImplementedError

    def derivatives(
        self, parameters: np.ndarray, counts: np.ndarray, states: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient of :meth:`objective` and its information matrix, for each item."""
        raise NotImplementedError

    def derivatives_with_scale(
        self, parameters: np.ndarray, counts: np.ndarray, nodes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Do as :meth:`derivatives`, with two more parameters: the nodes' shift and log unit."""
        raise NotImplementedError

    def from_bank(self, parameters: np.ndarray) -> np.ndarray:
        """Return the parameters that stand for those of the item model."""
        return parameters

    def to_bank(self, parameters: np.ndarray) -> np.ndarray:
        """Undo :meth:`from_bank`."""
        return parameters

    def summarise(self, counts: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return what the M-step needs of items x categories x states; by default, all."""
        return counts

    def move_counts(self, counts: np.ndarray, shift: float, unit: float) -> np.ndarray:
        """Return the summary of the same counts at the nodes ``shift + unit * theta``."""
        return counts

    def log_prior(self, parameters: np.ndarray) -> np.ndarray | float:
        """Return the log density of any prior that is part of the model, for each item."""
        return 0.0

    def prior_information(self, parameters: np.ndarray) -> np.ndarray:
        """Return minus the second derivative of :meth:`log_prior` in each parameter."""
        return np.zeros(parameters.shape)

    def objective(
        self, parameters: np.ndarray, counts: np.ndarray, states: np.ndarray
    ) -> np.ndarray:
        """Return each item's expected log-likelihood, plus :meth:`log_prior`."""
        log_p = np.log(self.probabilities(parameters, states))
        return np.asarray(np.einsum("ijk,ijk->i", counts, log_p) + self.log_prior(parameters))

    def maximise(
        self,
        parameters: np.ndarray,
        counts: np.ndarray,
        states: np.ndarray,
        penalty: Penalty | None = None,
    ) -> np.ndarray:
        """Take one scoring step."""
        gradient, information = _in_blocks(self.derivatives, parameters, counts, states)
        step = _solve(*self._system(parameters, gradient, information, penalty))
        return self.take_step(parameters, step, counts, states, penalty)

    def take_step(
        self,
        parameters: np.ndarray,
        step: np.ndarray,
        counts: np.ndarray,
        states: np.ndarray,
        penalty: Penalty | None,
    ) -> np.ndarray:
        """Return the parameters after as much of `step` as stays within the bounds and gains."""
        rows = (np.abs(step) @ self.caution > 1).nonzero()[0]
        if len(rows):
            longest = np.abs(step / self.unit).max(axis=1, keepdims=True)
            step = step / np.maximum(longest / _LONGEST_STEP, 1)
        moved = parameters + step
        if np.count_nonzero((moved < self.lower) | (moved > self.upper)):
            moved = self._to_bounds(parameters, step)
        if not len(rows):
            return moved

        def objective(trial: np.ndarray) -> np.ndarray:
            value = self.objective(trial[rows], counts[rows], states)
            return value if penalty is None else value + penalty.log_density(trial[rows], rows)

        before = objective(parameters)
        for _ in range(_MOST_HALVINGS):
            lost = objective(moved) < before - 1e-9
            rows, before = rows[lost], before[lost]
            if not len(rows):
                break
            moved[rows] = (moved[rows] + parameters[rows]) / 2
        moved[rows] = parameters[rows]
        return moved

    def plan_with_scale(
        self, parameters: np.ndarray, counts: np.ndarray, nodes: np.ndarray, penalty: Penalty | None
    ) -> Plan:
        """Return a scoring step in which the nodes' shift and log unit take part."""
        gradient, information = _in_blocks(self.derivatives_with_scale, parameters, counts, nodes)
        own, gradient, free = self._system(
            parameters, gradient[:, :-2], information[:, :-2, :-2], penalty
        )
        between = information[:, -2:, :-2]
        follow = np.stack([-_solve(own, between[:, v], free) for v in range(2)], axis=2)
        left = information[:, -2:, -2:].sum(axis=0) + np.einsum("iwp,ipv->wv", between, follow)
        return Plan(_solve(own, gradient, free), follow, np.tensordot(gradient, follow, 2), left)

    def _system(
        self,
        parameters: np.ndarray,
        gradient: np.ndarray,
        information: np.ndarray,
        penalty: Penalty | None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the information and the gradient under `penalty`, and what no bound holds."""
        if penalty is not None:
            pull = penalty.precision @ (parameters - penalty.centre)[:, :, None]
            gradient, information = gradient - pull[:, :, 0], information + penalty.precision
        free = self.free & np.where(gradient > 0, parameters < self.upper, parameters > self.lower)
        return information, gradient, free

    def _to_bounds(self, parameters: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Return the end of `step`, or where it first reaches a bound that it does not start on.

        The other parameters' steps make up for that one's, so they must be cut short with it.
        """
        room = np.where(step > 0, self.upper, self.lower) - parameters
        crossing = (np.abs(step) > np.abs(room)) & (room != 0)
        shares = np.divide(room, step, out=np.ones(step.shape), where=crossing)
        moved = parameters + step * np.minimum(shares.min(axis=1, keepdims=True) * (1 + 1e-9), 1)
        return np.asarray(np.clip(moved, self.lower, self.upper))


class NumericalForm(Form):
    """Any item model, in its own parameters.

    Parameters
    ----------
    batch : Batch
    origin : (float, float), optional
        The ability that a state of 0 stands for, and the length of the states' unit.
    """

    def __init__(self, batch: Batch, origin: tuple[float, float] | None = None) -> None:
        self.batch, self.origin, self.n_categories = batch, origin, batch.n_categories
        start = batch.model.start(batch.n_categories, batch.n_attributes)
        bounds = batch.model.bounds(batch.n_categories, batch.n_attributes)
        self.start = np.array(list(start.values()), float)
        self.unit = np.maximum(np.abs(self.start), 1)
        given = np.array([bounds.get(name, (-np.inf, np.inf)) for name in start], float)
        lower, upper = given.reshape(-1, 2).T
        if set(bounds) - set(start) or not ((lower <= self.start) & (self.start <= upper)).all():
            raise ValueError(
                f"the bounds of the item model {batch.model}, {dict(bounds)}, must name its "
                f"parameters and hold their starting values, {dict(start)}"
            )
        self.lower = np.maximum(lower, -100 * self.unit)
        self.upper = np.minimum(upper, 100 * self.unit)
        self.free = self.lower < self.upper
        self.caution = np.full(len(start), 1e9)  # nothing is known of the objective's shape

    def _own_states(self, states: np.ndarray) -> np.ndarray:
        return states if self.origin is None else self.origin[0] + self.origin[1] * states

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the model's probabilities; tiny ones, which repel, where they are improper."""
        with np.errstate(all="ignore"):
            p = self.batch.probabilities(parameters, self._own_states(states))
            totals, floored = p.sum(axis=1), np.maximum(p, 1e-100)
        if not (p.min() >= -1e-9 and 1 - 1e-6 < totals.min() <= totals.max() < 1 + 1e-6):
            with np.errstate(all="ignore"):
                floored[improper(p)] = _IMPROPER
        return floored

    def derivatives(
        self, parameters: np.ndarray, counts: np.ndarray, states: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the Fisher information, from the model's Jacobian."""
        p = self.probabilities(parameters, states)
        return _scoring_terms(p, self._jacobian(parameters, states), counts)

    def derivatives_with_scale(
        self, parameters: np.ndarray, counts: np.ndarray, nodes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return those in the nodes' shift and log unit too, by a forward difference."""
        p, further = (self.probabilities(parameters, nodes + h) for h in (0.0, 1e-6))
        rises = (further - p)[:, None] * 1e6
        jacobian = np.concatenate([self._jacobian(parameters, nodes), rises, rises * nodes], axis=1)
        return _scoring_terms(p, jacobian, counts)

    def _jacobian(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            jacobian = np.asarray(self.batch.model.jacobian(parameters, self._own_states(states)))
        if not np.isfinite(jacobian).all():
            jacobian = np.nan_to_num(jacobian, posinf=0, neginf=0)
        return jacobian.reshape(*parameters.shape, self.n_categories, len(states))


def _scoring_terms(
    p: np.ndarray, jacobian: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient and the Fisher information, given the probabilities' derivatives."""
    p, jacobian = np.maximum(p, 1e-9), jacobian.reshape(*jacobian.shape[:2], -1)
    gradient = jacobian @ (counts / p).reshape(len(p), -1, 1)
    weights = (counts.sum(axis=1, keepdims=True) / p).reshape(len(p), 1, -1)
    return gradient[:, :, 0], (jacobian * weights) @ jacobian.transpose(0, 2, 1)
