"""Quadrature over a normal ability: evenly spaced nodes, as close as the items call for.

On such nodes the trapezoid rule errs by about ``2 exp(-2 (pi sd / h)^2)`` for a posterior of width
sd, and by ``exp(-2 pi^2 / (a h))`` for an item of slope a, where h is the spacing.
"""

import math

import numpy as np

from .._compiled.lanes import LANES

# Standard deviations on either side of the mean.
REACH = 6.0


def count_nodes(length: float, spacing: float) -> int:
    """Return how many nodes cover `length` at no more than `spacing`, in whole vectors."""
    return LANES * math.ceil((length / spacing + 1) / LANES)


def normal_weights(z: np.ndarray) -> np.ndarray:
    """Return the standard normal's weights on even nodes, along the last axis."""
    weights = np.exp(np.maximum(-0.5 * z * z, -600))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def normal_quadrature(n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and the weights for a standard normal ability."""
    nodes = np.linspace(-REACH, REACH, n_nodes)
    return nodes, normal_weights(nodes)


def widest_spacing(information: float, slope: float, sd: float) -> float:
    """Return the spacing that keeps both errors to about 1e-5 under a prior of this `sd`.

    `information` is the most that the test gives, and `slope` that of its steepest item.
    """
    return min(1.2 / math.sqrt(sd**-2 + information), 1.5 / max(slope, 1e-9), 0.45 * sd)


def count_supports(length: float, slope: float) -> int:
    """Return how many Chebyshev points interpolate an item's log-likelihood to about 1e-5.

    A logistic curve of this `slope` has its poles ``pi / slope`` off the real axis, which sets
    the rate at which the error falls over an interval of this `length`.
    """
    return LANES * math.ceil(8 / math.asinh(2 * math.pi / (length * slope + 1e-9)) / LANES)


def chebyshev_interpolation(n_supports: int, n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return Chebyshev points in (0, 1), and the matrix from values there to even nodes'."""
    points = np.polynomial.chebyshev.chebpts1(n_supports)
    at_points, at_nodes = (
        np.polynomial.chebyshev.chebvander(x, n_supports - 1)
        for x in (points, np.linspace(-1, 1, n_nodes))
    )
    # The polynomials are orthogonal over the points.
    return (points + 1) / 2, at_points / (at_points**2).sum(axis=0) @ at_nodes.T
