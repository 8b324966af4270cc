"""P-values, and their adjustment for the number of tests."""

import numpy as np
import scipy

ADJUSTMENTS = ("by", "bh", "holm", "none")


def two_sided(z: np.ndarray) -> np.ndarray:
    """Return the p-values of standard normal statistics."""
    return 2 * scipy.special.ndtr(-np.abs(z))


def adjusted(p_values: np.ndarray, method: str = "holm") -> np.ndarray:
    """Adjust by Holm, Benjamini and Hochberg, or Benjamini and Yekutieli; NaN is not a test."""
    order = np.argsort(p_values)[: (~np.isnan(p_values)).sum()]
    rising, ranks = p_values[order], np.arange(1, len(order) + 1)
    if method == "holm":
        rising = np.maximum.accumulate(rising * ranks[::-1])
    elif method != "none":
        rising = rising * len(ranks) / ranks * ((1 / ranks).sum() if method == "by" else 1)
        rising = np.minimum.accumulate(rising[::-1])[::-1]
    result = np.full(len(p_values), np.nan)
    result[order] = np.minimum(rising, 1)
    return result
