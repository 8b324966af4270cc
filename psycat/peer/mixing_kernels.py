"""Summaries of the draws of Markov chains."""

import math

import numpy as np

from .._compiled.jit import kernel


@kernel
def _autocovariance(centred: np.ndarray, lag: int) -> float:
    total, length = 0.0, centred.shape[1]
    for half in range(len(centred)):
        early, late = centred[half, : length - lag], centred[half, lag:]
        for t in range(len(early)):
            total += early[t] * late[t]
    return total / centred.size


@kernel
def diagnose_chains(draws: np.ndarray, r_hat: np.ndarray, ess: np.ndarray) -> None:
    """Fill in the split R-hat and the effective size of the mean, of variables x chains x draws.

    The autocorrelations are summed over Geyer's initial monotone sequence. Both results are nan
    for a variable that never moves.
    """
    halves, length = 2 * draws.shape[1], draws.shape[2] // 2
    centred = np.empty((halves, length))
    for variable in range(len(draws)):
        total = squares = 0.0
        origin = np.float64(draws[variable, 0, 0])
        for half in range(halves):
            start = (half % 2) * (draws.shape[2] - length)
            values, row = draws[variable, half // 2, start : start + length], centred[half]
            mean = 0.0
            for t in range(length):
                row[t] = values[t] - origin
                mean += row[t]
            mean /= length
            for t in range(length):
                row[t] -= mean
            total += mean
            squares += mean * mean
        spread = _autocovariance(centred, 0)
        within = spread * length / (length - 1)
        if not within > 0.0:
            r_hat[variable] = ess[variable] = math.nan
            continue
        pooled = spread + (squares - total * total / halves) / (halves - 1)
        r_hat[variable] = math.sqrt(pooled / within)
        time, ceiling = -1.0, math.inf
        for lag in range(0, length - 1, 2):
            even = _autocovariance(centred, lag) if lag else within
            pair = 2.0 - (2.0 * within - even - _autocovariance(centred, lag + 1)) / pooled
            if pair <= 0.0:
                break
            ceiling = min(ceiling, pair)
            time += 2.0 * ceiling
        ess[variable] = centred.size / max(time, 1.0 / math.log10(centred.size))


@kernel
def interpolate(values: np.ndarray, start: float, stop: float, table: np.ndarray) -> np.ndarray:
    """Do as np.interp does on an even grid from `start` to `stop`, without its search."""
    out, last = np.empty(len(values), dtype=np.float32), len(table) - 1
    for k in range(len(values)):
        at = (values[k] - start) * (last / (stop - start))
        at = min(at, last - 1e-6) if at > 0.0 else 0.0
        below = int(at)
        out[k] = table[below] + (at - below) * (table[below + 1] - table[below])
    return out
