"""Checking a Q-matrix by the proportion of variance accounted for (de la Torre and Chiu 2016)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._util.labels import locate
from ..diagnostics.mixture import check_size
from ..models.patterns import to_alpha, to_codes, to_strings
from ..models.responses import unknown_items
from .views import DiagnosticView


@dataclass(frozen=True)
class QValidation:
    """How well every q-vector would do for each item.

    Attributes
    ----------
    q, suggested : pandas.DataFrame
        The Q-matrix that was fitted, and the one with, for each item, the fewest attributes whose
        PVAF passes `threshold`.
    variance : pandas.DataFrame
        Items x q-vectors: the variance of the share of right answers between the vector's groups.
    pvaf : pandas.DataFrame
        That variance as a proportion of the one with all attributes.
    threshold : float
    """

    q: pd.DataFrame
    suggested: pd.DataFrame
    variance: pd.DataFrame
    pvaf: pd.DataFrame
    threshold: float

    @property
    def changes(self) -> pd.DataFrame:
        """The items whose q-vector would change, with the PVAF before and after."""
        rows = np.flatnonzero((self.q != self.suggested).any(axis=1).loc[self.pvaf.index])
        items, columns = self.pvaf.index[rows], {}
        for name, q in (("fitted", self.q), ("suggested", self.suggested)):
            places = to_codes(q.loc[items].to_numpy()) - 1
            columns[name] = self.pvaf.columns[places]
            columns[f"{name}_pvaf"] = self.pvaf.to_numpy()[rows, places]
        return pd.DataFrame(columns, items)

    def mesa(self, item: Any) -> pd.DataFrame:
        """Return the item's best q-vector of each size, and its fitted one, in rising PVAF."""
        (row,) = locate([item], self.pvaf.index)
        if row < 0:
            raise unknown_items([item], self.pvaf.index)
        pvaf, label = self.pvaf.iloc[row], self.pvaf.index[row]
        fitted, suggested = ("".join(map(str, q.loc[label])) for q in (self.q, self.suggested))
        best = pvaf.groupby(pvaf.index.str.count("1")).idxmax()
        shown = pvaf[list(dict.fromkeys([*best, fitted, suggested]))].sort_values(kind="stable")
        flags = {"fitted": shown.index == fitted, "suggested": shown.index == suggested}
        return pd.DataFrame({"pvaf": shown, **flags})

    def __repr__(self) -> str:
        changes = self.changes
        head = f"PVAF above {self.threshold:g}: {len(changes)} of {len(self.pvaf)} q-vectors change"
        return (
            f"{head}\n{changes.to_string(float_format='{:.3f}'.format)}" if len(changes) else head
        )


def validate(
    view: DiagnosticView, q: pd.DataFrame, used: np.ndarray, threshold: float
) -> QValidation:
    """Return the validation of the rows of `q` that were `used` in the fit."""
    n_items, n_attributes = view.items.q.shape
    check_size(n_items << n_attributes + 3, "validating this Q-matrix")
    kept, mixture = view.by_pattern(0)
    wrong, right = mixture.counts.transpose(1, 0, 2)
    counts = np.zeros((2, 1 << n_attributes, n_items))
    counts[:, view.items.patterns.codes[kept]] = right.T, (right + wrong).T
    counts /= mixture.sample.counts[1]
    squares = np.empty((1 << n_attributes, n_items))
    _sum_squares(counts, len(squares) - 1, 0, squares)
    variance = np.maximum(squares[1:] - squares[0], 0).T
    pvaf = np.minimum((variance + 1e-15) / (variance[:, -1:] + 1e-15), 1)

    codes = np.arange(1, len(squares))
    vectors = to_alpha(codes, n_attributes)
    is_fitted = codes == to_codes(view.items.q)[:, None]  # wins a tie, as under a hierarchy
    merit = pvaf + 1e-9 * is_fitted - 2 * vectors.sum(axis=1)
    suggested = q.copy()
    suggested.iloc[used] = vectors[np.where(pvaf > threshold, merit, -np.inf).argmax(axis=1)]
    labels = q.index[used], pd.Index(to_strings(codes, n_attributes), name="q_vector")
    tables = pd.DataFrame(variance, *labels), pd.DataFrame(pvaf, *labels)
    return QValidation(q, suggested, *tables, threshold)


def _sum_squares(counts: np.ndarray, code: int, lowest: int, squares: np.ndarray) -> None:
    """Fill in the mean squared probability for q-vector `code`, and for those within it.

    `counts` is (right, all) x groups x items. Only bits from `lowest` up are taken away, so that
    each vector is reached once; the work is 3^K in all.
    """
    squares[code] = (counts[0] ** 2 / (counts[1] + 1e-300)).sum(axis=0)
    for bit in range(lowest, code.bit_length()):
        below = (code & (1 << bit) - 1).bit_count()
        halves = counts.reshape(2, -1, 2, counts.shape[2] << below)
        pooled = (halves[:, :, 0] + halves[:, :, 1]).reshape(2, -1, counts.shape[2])
        _sum_squares(pooled, code ^ 1 << bit, bit + 1, squares)
