"""The item side of a model of ability: its batches, their starting values and their M-step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..models.ability import Ability
from ..models.fisher_scoring import Form, NumericalForm, Penalty
from ..models.quadrature import normal_quadrature
from ..models.slope_intercept import (
    AsymptotePriors,
    Asymptotes,
    DivideByTotal,
    SlopeIntercept,
    form_of,
)
from .em import Expectation

# The shares of the way from a user's starting curve to an item's rough one.
_APPROACH = (0.15, 0.3, 0.5, 0.75, 1.0, 1.0)


class ItemBatch(NamedTuple):
    """Items of one model and size, which are all estimated or all held.

    Attributes
    ----------
    form : Form
    names : list of str
        The parameters of the item model.
    rows : ndarray
        The items' positions.
    span : slice
        Where their parameters stand among those of all items.
    estimated : bool
    """

    form: Form
    names: list[str]
    rows: np.ndarray
    span: slice
    estimated: bool

    @property
    def free(self) -> np.ndarray:
        """Which of an item's parameters are estimated."""
        return self.form.free & self.estimated

    def of(self, point: np.ndarray) -> np.ndarray:
        """Return the batch's part of all items' parameters: a view, items x parameters."""
        return point[self.span].reshape(len(self.rows), -1)


class IRTItems:
    """The parameters of all items end to end, on the scale that the prior of `part` makes standard.

    Attributes
    ----------
    batches : list of ItemBatch
    lower, upper : ndarray
        The bounds of each parameter, which are equal for an item that is held.
    sufficient : bool
        Whether the answers enter only through each row's sum of slopes.
    """

    def __init__(self, part: Ability, free: np.ndarray, priors: AsymptotePriors) -> None:
        self.part, self.batches = part, list[ItemBatch]()
        self.n_rows, self.n_categories = len(free), int(part.n_categories.max())
        lower, upper, size = [], [], 0
        for batch in part.batches:
            form = form_of(batch, (part.mean, part.sd), priors)
            for estimated in (True, False):
                if len(rows := batch.items[free[batch.items] == estimated]):
                    span = slice(size, size := size + len(rows) * len(form.free))
                    self.batches.append(ItemBatch(form, batch.names, rows, span, estimated))
                    if estimated:
                        lower.append(form.lower[None].repeat(len(rows), axis=0).ravel())
                        upper.append(form.upper[None].repeat(len(rows), axis=0).ravel())
                    else:
                        held = form.from_bank(part.parameters[rows, : len(batch.names)]).ravel()
                        lower.append(held)
                        upper.append(held)
        self.lower, self.upper = np.concatenate(lower), np.concatenate(upper)
        self.sufficient = all(isinstance(batch.form, DivideByTotal) for batch in self.batches)

    @property
    def n_parameters(self) -> int:
        """The number of estimated parameters."""
        return sum(len(batch.rows) * int(batch.free.sum()) for batch in self.batches)

    def join(self, values: Sequence[np.ndarray], *shape: int) -> np.ndarray:
        """Return each batch's `values` as one array of rows x `shape`, padded with zeros."""
        if len(values) == 1 and values[0].shape[1:] == shape:
            return values[0]
        joined = np.zeros((self.n_rows, *shape))
        for batch, own in zip(self.batches, values, strict=True):
            joined[batch.rows, : own.shape[1]] = own
        return joined

    def to_table(self, point: np.ndarray) -> np.ndarray:
        """Return the parameters with a row for each item, padded with zeros."""
        width = max(len(batch.form.free) for batch in self.batches)
        return self.join([batch.of(point) for batch in self.batches], width)

    def from_table(self, table: np.ndarray) -> np.ndarray:
        """Undo :meth:`to_table`."""
        return np.concatenate([table[b.rows, : len(b.form.free)].ravel() for b in self.batches])

    def to_bank(self, point: np.ndarray) -> np.ndarray:
        """Return the parameters of the items' own models; those that were held keep their bits."""
        parameters = self.part.parameters.copy()
        for batch in self.batches:
            if batch.estimated:
                parameters[batch.rows, : len(batch.names)] = batch.form.to_bank(batch.of(point))
        return parameters

    def probabilities(self, point: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return items x categories x nodes, with zeros past an item's highest score."""
        values = [batch.form.probabilities(batch.of(point), nodes) for batch in self.batches]
        return self.join(values, self.n_categories, len(nodes))

    def start(self, counts: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        """Return starting values, from what :func:`rough_statistics` gives for each row."""
        point = self.lower.copy()
        for batch in self.batches:
            form, m = batch.form, batch.form.n_categories - 1
            own = counts[batch.rows, : m + 1], covariances[batch.rows, :m]
            if batch.estimated and isinstance(form, SlopeIntercept):
                batch.of(point)[:] = form.start(*own)
            elif batch.estimated and isinstance(form, NumericalForm):
                batch.of(point)[:] = _start_own(form, *own)
        return np.clip(point, self.lower, self.upper)

    def maximise(
        self,
        point: np.ndarray,
        expectation: Expectation,
        penalties: Sequence[Penalty | None],
    ) -> np.ndarray:
        """Return better parameters, under any normal `penalties`, one for each batch."""
        moved = point.copy()
        for batch, counts, penalty in zip(self.batches, expectation.counts, penalties, strict=True):
            if batch.estimated:
                better = batch.form.maximise(batch.of(point), counts, expectation.nodes, penalty)
                moved[batch.span] = better.ravel()
        return moved

    def log_prior(self, point: np.ndarray) -> float:
        """Return the log density of the priors on the estimated asymptotes."""
        return sum(
            float(batch.form.log_prior(batch.of(point)).sum())
            for batch in self.batches
            if batch.estimated and isinstance(batch.form, Asymptotes)
        )

    def rescale(self, point: np.ndarray, mean: float, sd: float) -> np.ndarray:
        """Return the same curves as functions of ``(theta - mean) / sd``."""
        moved = np.empty(len(point))
        for batch in self.batches:
            assert isinstance(batch.form, SlopeIntercept)
            moved[batch.span] = batch.form.rescale(batch.of(point), mean, sd).ravel()
        return np.minimum(np.maximum(moved, self.lower), self.upper)

    def information(self, point: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each item's information at the `nodes`, and its steepest slope."""
        values, steepest = [], np.zeros(self.n_rows)
        for batch in self.batches:
            form, parameters = batch.form, batch.of(point)
            if isinstance(form, SlopeIntercept):
                steepest[batch.rows] = np.abs(parameters[:, form.slopes]).max(axis=1)
            if isinstance(form, SlopeIntercept) and form.n_categories == 2:
                # Without the asymptotes, which bounds the information of the answer that is seen.
                odds = np.exp(-np.abs(parameters[:, :1] + parameters[:, 1:2] * nodes))
                values.append(parameters[:, 1:2] ** 2 * odds / (1 + odds) ** 2)
            else:
                low, high = (form.probabilities(parameters, nodes + h) for h in (-1e-3, 1e-3))
                values.append(((np.sqrt(high) - np.sqrt(low)) ** 2).sum(axis=1) * 1e6)
                steepest[batch.rows] = np.maximum(
                    steepest[batch.rows], 2 * np.sqrt(values[-1].max(axis=1))
                )
        return self.join(values, len(nodes)), steepest


def _start_own(form: NumericalForm, counts: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Return the parameters of a user's model whose curves are near the items' rough ones.

    One long step from the model's own start can take a hard item to a slope of zero and an endless
    difficulty, from which it never returns. So the curves are moved there by degrees. Where the
    model's scores, or an item's, do not rise with ability, the start stays as it is.
    """
    (nodes, weights), scores = normal_quadrature(16), np.arange(form.n_categories)
    parameters = np.tile(form.start, (len(counts), 1))
    first, rising = form.probabilities(parameters[:1], nodes), covariances @ scores[1:] > 0
    rises = np.diff(scores @ first[0])
    if rises.min() < -1e-9 or rises.max() < 1e-9 or not rising.any():
        return parameters
    # What the model gives a score at every ability, as by guessing, is kept.
    floors, sizes = first[0].min(axis=1), counts[rising].sum(axis=1, keepdims=True)
    earned = np.maximum(counts[rising] - sizes * floors, counts[rising] / 4)
    rough, rest = DivideByTotal(form.batch, (0.0, 1.0)), 1 - floors.sum()
    last = rough.probabilities(rough.start(earned, covariances[rising] / rest), nodes)
    last = floors[:, None] + rest * last
    ratios = np.log(last / np.maximum(first, 1e-9))
    for share in _APPROACH:
        curves = last * np.exp((share - 1) * ratios)
        curves *= sizes[:, None] * weights / curves.sum(axis=1, keepdims=True)
        parameters[rising] = form.maximise(parameters[rising], curves, nodes)
    return parameters
