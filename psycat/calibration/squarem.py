"""EM, accelerated by squared extrapolation (Varadhan and Roland 2008, scheme S3)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .squarem_kernels import extrapolate

# Maps parameters to their log-likelihood and to the parameters one EM step later.
Step = Callable[[np.ndarray], tuple[float, np.ndarray]]

# A leap may lose this much log-likelihood: along a curved ridge, the next ones win it back.
_SLACK = 1.0
_CALM_CYCLES = 3


class Climb(NamedTuple):
    """Where a run of EM ended."""

    point: np.ndarray
    loglik: float
    n_steps: int
    converged: bool


def climb(
    step: Step, start: np.ndarray, lower: np.ndarray, upper: np.ndarray, tol: float, max_steps: int
) -> Climb:
    """Take EM steps until three extrapolations in a row each gain less than `tol`.

    `start` need not satisfy the model's constraints, but the point returned does. At least two
    steps are taken.
    """
    _, point = step(start)
    loglik, once = step(point)
    n_steps, n_calm, reach = 2, 0, 4.0
    while n_steps < max_steps:
        once_loglik, twice = step(once)
        n_steps += 1
        if once_loglik - loglik < 1e-3 * tol:
            return Climb(once, once_loglik, n_steps, True)
        before = loglik
        length, leap = extrapolate(point, once, twice, lower, upper, reach)
        if length > 1.1 and n_steps + 2 <= max_steps:
            _, landing = step(leap)
            landing_loglik, beyond = step(landing)
            n_steps += 2
            if landing_loglik >= once_loglik - _SLACK:
                point, loglik, once = landing, landing_loglik, beyond
                reach *= 4 if length == reach else 1
            else:
                point, loglik, once = once, once_loglik, twice
                reach = max(length / 4, 2.0)
        else:
            point, loglik, once = once, once_loglik, twice
        n_calm = n_calm + 1 if abs(loglik - before) < tol else 0
        if n_calm == _CALM_CYCLES:
            return Climb(point, loglik, n_steps, True)
    return Climb(point, loglik, n_steps, False)
