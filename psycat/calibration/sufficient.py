"""The posteriors of rows that differ only in a sufficient statistic for ability.

Under the Rasch model, the 2PL and the partial credit and nominal models, rows that answer the same
items have the log posterior ``t * theta + c(theta)``, where t is the row's sum of slopes. Each node
is the first of a run of nodes plus an offset, and on even nodes all runs have the same offsets.
So ``exp(t * theta)`` needs an exponential for each run and for each offset rather than for each
node, and the sums over nodes and over rows are products of matrices.
"""

import numpy as np

# An offset's factor stays within exp(+-130). The other two factors are held above exp(-300) of
# their peaks, which adds under exp(-40) of a row's total and keeps clear of subnormal numbers.
_LARGEST_TILT, _NEGLIGIBLE = 130.0, -300.0
_STEPS = np.arange(16.0)[:, None]  # within the longest run
_BLOCK = 16_000  # rows x runs, few enough to stay in the cache


def expect_by_statistic(
    statistics: np.ndarray, weights: np.ndarray, common: np.ndarray, nodes: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Take the E-step for rows whose log posteriors are ``statistics * nodes + common``.

    The nodes are even, and a multiple of 16 in number. Returns the weighted sum of the logs of
    the rows' totals, the expected weight at each node, and each row's weight times its mean.
    """
    low, high = float(statistics.min()), float(statistics.max())
    middle, spacing = (low + high) / 2, float(nodes[1] - nodes[0])
    tilts, size = statistics - middle, len(_STEPS) if len(nodes) > 80 else len(_STEPS) // 2
    while (high - middle) * spacing * (size - 1) > _LARGEST_TILT:
        size //= 2
    runs = nodes.reshape(-1, size)
    firsts, offsets = runs[:, :1], _STEPS[:size] * spacing
    within = (common + middle * nodes).reshape(runs.shape)
    tops = within.max(axis=1, keepdims=True)
    within = np.exp(np.maximum(within - tops, _NEGLIGIBLE))
    powers = np.concatenate([within, within * runs])

    loglik, mass, means = 0.0, np.zeros(runs.shape), np.empty(len(tilts))
    for start in range(0, len(tilts), n_rows := max(_BLOCK // len(runs), 256)):
        rows = slice(start, start + n_rows)
        own, own_weights = tilts[None, rows], weights[rows]
        by_offset, by_run = np.exp(offsets.dot(own)), firsts.dot(own)
        by_run += tops
        by_run -= (peaks := by_run.max(axis=0))
        np.exp(np.maximum(by_run, _NEGLIGIBLE, out=by_run), out=by_run)
        sums = np.einsum("pui,ui->pi", powers.dot(by_offset).reshape(2, *by_run.shape), by_run)
        shares = own_weights / sums[0]
        loglik += own_weights.dot(np.log(sums[0]) + peaks)
        means[rows] = sums[1] * shares
        by_offset *= shares
        mass += by_run.dot(by_offset.T)
    return loglik, (mass * within).ravel(), means
