"""EM, accelerated by squared extrapolation (Varadhan and Roland 2008, scheme S3)."""

from collections.abc import Callable

import numpy as np

from .squarem_kernels import extrapolate

# Maps parameters to their log-likelihood and to the parameters one EM step later.
Step = Callable[[np.ndarray], tuple[float, np.ndarray]]

# An extrapolation may lose this much log-likelihood: on a curved ridge, the next ones win it back.
_SLACK = 1.0


def accelerate(
    step: Step,
    start: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tol: float,
    max_steps: int,
    n_cycles: int,
) -> tuple[np.ndarray, float, int, bool]:
    """Take EM steps until `n_cycles` cycles in a row each gain less than `tol`.

    Returns the last point, its log-likelihood, the number of steps and whether they converged.
    `start` need not satisfy the model's constraints, but the point returned does. At least two
    steps are taken.
    """
    _, point = step(start)
    loglik, once = step(point)
    n_steps, n_converged, longest = 2, 0, 4.0
    while n_steps < max_steps:
        once_loglik, twice = step(once)
        n_steps += 1
        if once_loglik - loglik < 1e-3 * tol:
            return once, once_loglik, n_steps, True
        before, extrapolated = loglik, np.empty(len(point))
        length = extrapolate(point, once, twice, lower, upper, longest, extrapolated)
        if length > 1.1 and n_steps + 2 <= max_steps:
            _, stabilised = step(extrapolated)
            stabilised_loglik, beyond = step(stabilised)
            n_steps += 2
            if stabilised_loglik >= once_loglik - _SLACK:
                point, loglik, once = stabilised, stabilised_loglik, beyond
                longest *= 4 if length == longest else 1
            else:
                point, loglik, once = once, once_loglik, twice
                longest = max(length / 4, 2.0)
        else:
            point, loglik, once = once, once_loglik, twice
        n_converged = n_converged + 1 if abs(loglik - before) < tol else 0
        if n_converged == n_cycles:
            return point, loglik, n_steps, True
    return point, loglik, n_steps, False
