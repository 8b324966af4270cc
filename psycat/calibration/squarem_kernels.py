"""The arithmetic between E-steps, which on a small test would cost more in NumPy than they do."""

import math

import numpy as np

from .._compiled.jit import filler, kernel

# An extrapolation stops this share of the way short of a bound, which EM is slow to leave.
_MARGIN = 0.02


@filler
def extrapolate(
    point: np.ndarray,
    once: np.ndarray,
    twice: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    longest: float,
    out: np.ndarray,
) -> float:
    """Write SQUAREM's extrapolation from three points to `out`, and return its step length.

    That is at most `longest`. Lengths are measured as for proportions, so that a move near a bound
    counts for more.
    """
    change = curvature = 1e-300
    for i in range(len(point)):
        first = once[i] - point[i]
        out[i] = second = twice[i] - once[i] - first
        weight = 1 / ((once[i] - lower[i]) * (upper[i] - once[i]) + 1e-3)
        change += weight * first * first
        curvature += weight * second * second
    length = math.sqrt(change / curvature)
    length = longest if length > longest else length
    for i in range(len(point)):
        value = point[i] + length * (2 * (once[i] - point[i]) + length * out[i])
        least = lower[i] + _MARGIN * (twice[i] - lower[i])
        most = upper[i] + _MARGIN * (twice[i] - upper[i])
        out[i] = least if value < least else most if value > most else value
    return length


@kernel
def proportions(
    counts: np.ndarray, old: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """Return each group's share of right answers within its bounds; `old` if it has no answers."""
    shares = np.empty(len(old))
    for group in range(len(old)):
        total = counts[group, 0] + counts[group, 1]
        share = counts[group, 1] / total if total > 1e-30 else old[group]
        shares[group] = min(max(share, lower[group]), upper[group])
    return shares
