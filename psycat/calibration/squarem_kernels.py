"""The arithmetic between E-steps, which on a small test would cost more in NumPy than they do."""

import math

import numpy as np

from .._compiled.jit import kernel

# An extrapolation stops this share of the way short of a bound, which EM is slow to leave.
_MARGIN = 0.02


@kernel
def extrapolate(
    point: np.ndarray,
    once: np.ndarray,
    twice: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    longest: float,
) -> tuple[float, np.ndarray]:
    """Return SQUAREM's step length, at most `longest`, and its extrapolation from three points.

    Lengths are measured as for proportions, so that a move near a bound counts for more.
    """
    change = curvature = 1e-300
    for i in range(len(point)):
        weight = 1 / ((once[i] - lower[i]) * (upper[i] - once[i]) + 1e-3)
        change += weight * (once[i] - point[i]) ** 2
        curvature += weight * (twice[i] - 2 * once[i] + point[i]) ** 2
    length = min(math.sqrt(change / curvature), longest)
    extrapolated = np.empty(len(point))
    for i in range(len(point)):
        value = point[i] + 2 * length * (once[i] - point[i])
        value += length * length * (twice[i] - 2 * once[i] + point[i])
        value = max(value, lower[i] + _MARGIN * (twice[i] - lower[i]))
        extrapolated[i] = min(value, upper[i] + _MARGIN * (twice[i] - upper[i]))
    return length, extrapolated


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
