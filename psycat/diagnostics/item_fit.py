"""The fit of single items: across the classes, and across total scores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy

from .mixture import Mixture


def rmsd(mixture: Mixture) -> np.ndarray:
    """Return each item's root mean square gap between observed and fitted probabilities."""
    right, wrong = mixture.counts
    seen = right + wrong + 1e-300
    return np.sqrt((seen * (right / seen - mixture.p) ** 2).sum(axis=1) / seen.sum(axis=1))


def score_test(mixture: Mixture, n_parameters: np.ndarray) -> pd.DataFrame:
    """Return S-X2 (Orlando and Thissen 2000) for each item, from complete answers."""
    sample, n_items = mixture.sample, len(mixture.p)
    totals = sample.answers.sum(axis=1)
    weights = sample.weights * sample.size / sample.variances.sum()
    sizes = np.bincount(totals, weights, n_items + 1)[1:-1]  # the two ends say nothing
    rows = []
    for item, others in enumerate(_leave_each_out(mixture.prior[None], mixture.p)):
        right, wrong = others[:-1] @ mixture.p[item], others[1:] @ (1 - mixture.p[item])
        expected = sizes * right / (right + wrong + 1e-300)
        observed = np.bincount(totals, weights * sample.answers[:, item], n_items + 1)[1:-1]
        n, expected, observed = _pool(np.column_stack([sizes, expected, observed])).T
        statistic = np.sum((observed - expected) ** 2 / (expected * (1 - expected / n)))
        df = len(n) - n_parameters[item]
        rows.append(
            (statistic, df, scipy.special.chdtrc(df, statistic)) if df > 0 else (np.nan,) * 3
        )
    return pd.DataFrame(rows, columns=["s_x2", "df", "p"])


def _leave_each_out(joint: np.ndarray, p: np.ndarray) -> Iterator[np.ndarray]:
    """Yield for each item the probabilities of (the others' total, class), halving the items."""
    if len(p) == 1:
        yield joint
        return
    first, second = p[: len(p) // 2], p[len(p) // 2 :]
    for left_out, added in ((first, second), (second, first)):
        grown = np.vstack([joint, np.zeros((len(added), joint.shape[1]))])
        for top, row in enumerate(added, len(joint)):
            moved = grown[:top] * row
            grown[:top] -= moved
            grown[1 : top + 1] += moved
        yield from _leave_each_out(grown, left_out)


def _pool(cells: np.ndarray) -> np.ndarray:
    """Join neighbouring scores until each expects at least one right and one wrong answer."""
    pooled, pending = [], np.zeros(3)
    for cell in cells:
        pending = pending + cell
        if min(pending[1], pending[0] - pending[1]) >= 1:
            pooled.append(pending)
            pending = np.zeros(3)
    if pooled:
        pooled[-1] += pending
    return np.reshape(pooled, (-1, 3))
