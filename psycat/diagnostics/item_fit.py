"""The fit of single items: across the classes, and across total scores."""

import itertools
import operator
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import scipy

from ..models.sample import Sample
from .mixture import Mixture

_SMALLEST_BOOKLET = 100
_LEAST_KEPT = 0.8


def rmsd(mixtures: Sequence[Mixture]) -> np.ndarray:
    """Return each item's root mean square gap between observed and fitted probabilities.

    The squares are summed over the scores and halved, which for two scores is the gap in either.
    """
    squares, n = np.zeros((2, len(mixtures[0].p)))
    for mixture in mixtures:
        seen = mixture.counts.sum(axis=1) + 1e-300
        gaps = mixture.counts / seen[:, None] - mixture.p
        squares += (seen * (gaps**2).sum(axis=1)).sum(axis=1) / 2
        n += seen.sum(axis=1)
    return np.sqrt(squares / np.where(n > 1e-200, n, np.nan))


def split_into_booklets(mixtures: Sequence[Mixture]) -> list[Mixture]:
    """Return the sets of examinees who answered the same items, and so have total scores.

    Small sets, as of those who omitted an item, are left out. There are none if that loses many.
    """
    booklets = []
    for mixture in mixtures:
        sample = mixture.sample
        if sample.complete:
            booklets.append(mixture)
            continue
        if not isinstance(sample, Sample):
            return []
        forms = pd.factorize(
            np.array(list(map(bytes, np.packbits(sample.answers >= 0, axis=1))), object)
        )[0]
        sizes = np.bincount(forms, sample.weights)
        for form in np.flatnonzero(sizes >= min(_SMALLEST_BOOKLET, sample.size / 2)):
            rows = forms == form
            own = Sample(sample.answers[rows], sample.weights[rows], sample.variances[rows])
            booklets.append(Mixture(own, mixture.p, mixture.prior))
    kept, whole = (sum(each.sample.size for each in some) for some in (booklets, mixtures))
    return booklets if kept >= _LEAST_KEPT * whole else []


def s_x2(mixtures: Sequence[Mixture], n_parameters: np.ndarray) -> dict[str, np.ndarray]:
    """Return S-X2 (Orlando and Thissen 2000; Kang and Chen 2007), summed over some booklets."""
    statistic, df = np.zeros(len(n_parameters)), -n_parameters.astype(float)
    for mixture in mixtures:
        sample, answers = mixture.sample, mixture.answers
        items = np.flatnonzero(answers[0] >= 0)
        totals = answers[:, items].sum(axis=1)
        weights = sample.weights * sample.size / sample.variances.sum()
        tables = [mixture.p[item, : mixture.max_scores[item] + 1] for item in items]
        each = _leave_each_out(mixture.prior[None], tables)
        for item, p, others in zip(items, tables, each, strict=True):
            joint = np.zeros((len(others) + len(p) - 1, len(p)))
            for score, column in enumerate(p @ others.T):
                joint[score : score + len(others), score] = column
            cells = totals * len(p) + answers[:, item]
            observed = np.bincount(cells, weights, joint.size).reshape(joint.shape)
            expected = joint * (observed.sum(axis=1) / (joint.sum(axis=1) + 1e-300))[:, None]
            # The lowest and the highest total say nothing.
            pooled, n_rows = _pool((expected + 1j * observed)[1:-1])
            statistic[item] += ((pooled.imag - pooled.real) ** 2 / pooled.real).sum()
            df[item] += len(pooled) - n_rows
    statistic[df <= 0] = df[df <= 0] = np.nan
    return {"s_x2": statistic, "df": df, "p": scipy.special.chdtrc(df, statistic)}


def _leave_each_out(joint: np.ndarray, tables: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield for each item the probabilities of (the others' total, class), halving the items."""
    if len(tables) == 1:
        yield joint
        return
    first, second = tables[: len(tables) // 2], tables[len(tables) // 2 :]
    for left_out, added in ((first, second), (second, first)):
        yield from _leave_each_out(add_scores(joint, added), left_out)


def add_scores(joint: np.ndarray, tables: Sequence[np.ndarray]) -> np.ndarray:
    """Return totals x classes after these items too (Lord and Wingersky's recursion)."""
    top = len(joint)
    grown = np.zeros((top + sum(map(len, tables)) - len(tables), joint.shape[1]))
    grown[:top] = joint
    for p in tables:
        moved = grown[:top] * p[1:, None]
        grown[:top] *= p[0]
        for score, part in enumerate(moved, 1):
            grown[score : top + score] += part
        top += len(moved)
    return grown


def _pool(table: np.ndarray) -> tuple[np.ndarray, int]:
    """Join the cells of totals x scores until each expects an examinee; count the rows left.

    A cell holds the expected count as its real part, and the observed one as its imaginary part.
    Neighbouring scores are joined first, and totals where that would leave a single cell.
    """
    rows: list[list[complex]] = []
    pending: list[complex] = []
    is_full = (table.real.min(axis=1) >= 1).tolist()
    for row, full in zip(table.tolist(), is_full, strict=True):
        pending = list(map(operator.add, pending, row)) if pending else row
        if full or len(_pool_scores(pending)) > 1:
            rows.append(pending)
            pending = []
    if rows and pending:
        rows[-1] = list(map(operator.add, pending, rows[-1]))
    if table.shape[1] > 2:
        rows = list(map(_pool_scores, rows))
    return np.array(list(itertools.chain(*rows)), complex), len(rows)


def _pool_scores(row: list[complex]) -> list[complex]:
    cells, pending = [], 0j
    for cell in row:
        pending += cell
        if pending.real >= 1:
            cells.append(pending)
            pending = 0j
    if cells:
        cells[-1] += pending
    return cells
