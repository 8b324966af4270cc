"""How well Markov chains have mixed."""

import math

import numpy as np

from .._compiled.jit import jit


@jit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _autocovariance(centred: np.ndarray, lag: int) -> float:
    total, length = 0.0, centred.shape[1]
    for half in range(len(centred)):
        for t in range(length - lag):
            total += centred[half, t] * centred[half, np.uint64(t + lag)]
    return total / centred.size


@jit(_nrt=False, no_cfunc_wrapper=True)
def _diagnose(draws: np.ndarray, centred: np.ndarray, r_hat: np.ndarray, ess: np.ndarray) -> None:
    """Fill in `r_hat` and `ess`; `centred` is room for one variable's half chains."""
    halves, length = centred.shape
    for variable in range(len(draws)):
        total = squares = 0.0
        origin = np.float64(draws[variable, 0, 0])
        for half in range(halves):
            start = (half % 2) * (draws.shape[2] - length)
            values, row = draws[variable, half // 2], centred[half]
            mean = 0.0
            for t in range(length):
                row[t] = values[np.uint64(start + t)] - origin
                mean += row[t]
            mean /= length
            for t in range(length):
                row[t] -= mean
            total += mean
            squares += mean * mean
        spread = _autocovariance(centred, length - length)  # a literal 0 would compile it anew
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


def diagnose_chains(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the split R-hat and the effective size of the mean, of variables x chains x draws.

    The autocorrelations are summed over Geyer's initial monotone sequence. Both results are nan
    for a variable that never moves.
    """
    r_hat, ess = np.empty((2, len(draws)))
    _diagnose(draws, np.empty((2 * draws.shape[1], draws.shape[2] // 2)), r_hat, ess)
    return r_hat, ess
