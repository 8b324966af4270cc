"""Scores drawn from a bank's item models.

An answer depends on the examinee's key and state and on the item's place in the bank, and on
nothing else. So every rule, block and thread meets the same answers.
"""

import numpy as np

from ..models.ability import Ability
from ..models.ability_models import GradedResponse, Logistic, Nominal, PartialCredit
from ..models.bank import ItemBank
from ..models.diagnosis import Diagnosis
from ..models.patterns import to_codes
from . import answer_kernels as kernels


def uniforms(keys: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the uniform number of each key and offset, which broadcast."""
    keys, offsets = np.broadcast_arrays(keys, offsets)
    out = np.empty(keys.shape)
    kernels.uniforms(keys.flatten(), offsets.flatten(), out.ravel())
    return out


class ByPattern:
    """Answers to the diagnostic `items` of a bank, by position; by default to all."""

    def __init__(self, bank: ItemBank, items: np.ndarray | None = None) -> None:
        whole = bank.diagnosis
        self._part: Diagnosis = whole if items is None else whole.take(items)
        owners = self._part.item_of_step
        depth = np.arange(len(owners)) - self._part.first_step[owners]
        self._offsets = kernels.to_offsets(
            (owners if items is None else items[owners]) + (depth << 32)
        )
        q_codes, q_of_step = np.unique(to_codes(self._part.q), return_inverse=True)
        self._lookup = q_codes, q_of_step.astype(np.uint64), self._part.starts.astype(np.uint64)

    def __call__(
        self, keys: np.ndarray, codes: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the scores, examinees x items, of those with the patterns `codes`."""
        part = self._part
        out = np.empty((len(keys), len(part.n_categories)), np.int8) if out is None else out
        passed = out if part.is_dichotomous else np.empty((len(keys), len(part.q)), np.int8)
        room = np.empty(len(self._lookup[0]), np.uint64), np.empty(len(part.q))
        kernels.answer_by_pattern(
            keys, self._offsets, codes, *self._lookup, part.tables, *room, passed
        )
        if part.is_dichotomous:
            return passed
        by_step, first, n_steps = passed.T.copy(), part.first_step[:-1], part.n_categories - 1
        scores = by_step[first]
        for step in range(1, n_steps.max()):
            longer = np.flatnonzero(n_steps > step)
            scores[longer] += (scores[longer] == step) & by_step[first[longer] + step]
        out[:] = scores.T
        return out


class ByAbility:
    """Answers to the IRT `items` of a bank, by position; by default to all."""

    def __init__(self, bank: ItemBank, items: np.ndarray | None = None) -> None:
        part: Ability = bank.ability if items is None else bank.ability.take(items)
        self._offsets = kernels.to_offsets(np.arange(len(bank)) if items is None else items)
        n_steps, others = part.n_categories.max() - 1, []
        self._curves = np.zeros((n_steps, 4, len(part.models)))
        self._lines = np.zeros((n_steps, 3, len(part.models)))
        for model, rows, n_categories, _ in part.batches:
            steps = np.arange(n_categories - 1)[:, None]
            a, b = part.a[rows], part.thresholds[rows, : len(steps)].T
            if type(model) in (Logistic, GradedResponse):
                for place, values in enumerate((a, b, part.c[rows], part.d[rows])):
                    self._curves[steps, place, rows] = values
            elif type(model) in (PartialCredit, Nominal):
                lines = (a * (steps + 1), -a * b.cumsum(axis=0))
                if type(model) is Nominal:
                    lines = np.split(part.parameters[rows, : 2 * len(steps)].T, 2)  # type: ignore[assignment]
                for place, values in enumerate((*lines, 1.0)):
                    self._lines[steps, place, rows] = values
            else:
                others.extend(rows.tolist())
        self._others = np.array(others, np.int64)
        self._own = part.take(self._others) if others else None
        self._curves, self._lines = (
            x[: x.any(axis=(1, 2)).sum()] for x in (self._curves, self._lines)
        )

    def __call__(
        self, keys: np.ndarray, theta: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the scores, examinees x items, of those with the abilities `theta`."""
        out = np.empty((len(keys), len(self._offsets)), np.int8) if out is None else out
        out.fill(0)
        if len(self._curves):
            kernels.answer_cumulative(keys, self._offsets, theta, self._curves, out)
        if len(self._lines):
            kernels.answer_divide_by_total(keys, self._offsets, theta, self._lines, out)
        for rows, p in self._own.curves(theta) if self._own else ():
            items = self._others[rows]
            reached = p[:, :0:-1].cumsum(axis=1)
            out[:, items] = (
                (uniforms(keys, self._offsets[items, None, None]) < reached).sum(axis=1).T
            )
        return out
