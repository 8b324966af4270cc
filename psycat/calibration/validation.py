"""Checking a Q-matrix by the proportion of variance accounted for (de la Torre and Chiu 2016)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._util.labels import locate
from .._util.types import Label
from ..diagnostics.mixture import check_size
from ..models.patterns import to_codes
from ..models.responses import unknown_items
from .diagnostic_view import DiagnosticView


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
        A sequential item has a row for each step, which counts those who reached it.
    pvaf : pandas.DataFrame
        That variance as a proportion of the one with all attributes.
    threshold : float

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
    >>> fit = psycat.calibrate(psycat.generate_responses(bank, 1000, rng=0)[0], bank.q)
    >>> fit.validate_q().suggested.loc[6].tolist()
    [1, 1]
    >>> fit.validate_q().mesa(6)["pvaf"].round(1).to_dict()
    {'01': 0.4, '11': 1.0}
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
            places = self.pvaf.columns.get_indexer(_as_text(q.loc[items].to_numpy()))
            columns[name] = self.pvaf.columns[places]
            columns[f"{name}_pvaf"] = self.pvaf.to_numpy()[rows, places]
        return pd.DataFrame(columns, items)

    def mesa(self, item: Label) -> pd.DataFrame:
        """Return the best q-vector of each size, and the fitted one, in rising PVAF.

        `item` is an item, or (item, step) where the items are sequential.
        """
        (row,) = locate([item], self.pvaf.index)
        if row < 0:
            raise unknown_items([item], self.pvaf.index)
        pvaf, label = self.pvaf.iloc[row], self.pvaf.index[row]
        fitted, suggested = _as_text(np.array([q.loc[label] for q in (self.q, self.suggested)]))
        best = pvaf.groupby(pvaf.index.str.count("[^0]")).idxmax()
        shown = pvaf[list(dict.fromkeys([*best, fitted, suggested]))].sort_values(kind="stable")
        flags = {"fitted": shown.index == fitted, "suggested": shown.index == suggested}
        return pd.DataFrame({"pvaf": shown, **flags})

    def __repr__(self) -> str:
        changes = self.changes
        head = f"PVAF above {self.threshold:g}: {len(changes)} of {len(self.pvaf)} q-vectors change"
        return (
            f"{head}\n{changes.to_string(float_format='{:.3f}'.format)}" if len(changes) else head
        )


def _as_text(q: np.ndarray) -> list[str]:
    digits = np.ascontiguousarray(q + ord("0"), np.uint8)
    return list(digits.view(f"S{q.shape[1]}").ravel().astype(str).tolist())


def validate(
    view: DiagnosticView, q: pd.DataFrame, used: np.ndarray, threshold: float
) -> QValidation:
    """Return the validation of the rows of `q`, items or steps, that were `used` in the fit."""
    patterns, (n_rows, n_attributes) = view.items.patterns, view.items.q.shape
    check_size(n_rows << n_attributes + 3, "validating this Q-matrix")
    counts = np.zeros((2, 1 << n_attributes, n_rows))
    for group in range(len(view.samples)):
        kept, mixture = view.by_pattern(group)
        wrong, right = mixture.counts.transpose(1, 2, 0)
        counts[:, patterns.codes[kept]] += right, right + wrong
    counts /= counts[1].sum(axis=0) + 1e-300
    squares = np.empty((1 << n_attributes, n_rows))
    _sum_squares(counts, len(squares) - 1, 0, squares)
    variance = np.maximum(squares - squares[0], 0).T
    pvaf = np.minimum((variance + 1e-15) / (variance[:, -1:] + 1e-15), 1)

    # A q-vector asks for one level of each of its attributes.
    codes = np.arange(1, len(squares))
    if patterns.has_levels:
        codes = codes[to_codes(patterns.to_binary_q(patterns.levels_of(codes))) == codes]
    vectors, variance, pvaf = patterns.levels_of(codes), variance[:, codes], pvaf[:, codes]
    is_fitted = codes == to_codes(view.items.q)[:, None]  # wins a tie, as under a hierarchy
    cost = np.where(pvaf > threshold, (vectors > 0).sum(axis=1), n_attributes + 1)
    suggested = q.copy()
    suggested.iloc[used] = vectors[(pvaf + 1e-9 * is_fitted - 2 * cost).argmax(axis=1)]
    labels = q.index[used], pd.Index(_as_text(vectors), name="q_vector")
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
