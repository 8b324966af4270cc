"""The ways in which a user says how numbers are drawn."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._util.checks import check_number


class Frozen(Protocol):
    """A distribution of :mod:`scipy.stats` with its parameters, such as ``norm(0, 1)``."""

    def rvs(self, *args: Any, **options: Any) -> Any:
        """Return draws."""


#: One number, the (low, high) of a uniform, SciPy's distribution, or a function of (n, rng).
Distribution: TypeAlias = (
    float | tuple[float, float] | Frozen | Callable[[int, np.random.Generator], ArrayLike]
)


def is_scipy(value: Any) -> bool:
    """Return whether `value` is one of SciPy's distributions, of the old kind or the new."""
    return hasattr(value, "rvs") or (hasattr(value, "sample") and hasattr(value, "icdf"))


def check_span(span: Any, name: str, low: float, high: float) -> tuple[float, float]:
    """Return a number, or two, as the ends of a range within `low` to `high`."""
    if np.shape(span) not in ((), (2,)):
        raise ValueError(f"{name} must be a number, [low, high] or a distribution, not {span!r}")
    first, last = span if np.ndim(span) else (span, span)
    return check_number(first, name, low, high), check_number(last, name, first, high)


def draw(
    distribution: Any,
    name: str,
    n: int,
    rng: np.random.Generator,
    low: float = -np.inf,
    high: float = np.inf,
) -> np.ndarray:
    """Return `n` draws of the quantity `name`, which must lie from `low` to `high`."""
    if hasattr(distribution, "rvs"):
        drawn = distribution.rvs(size=n, random_state=rng)
    elif is_scipy(distribution):
        drawn = distribution.sample(n, rng=rng)
    elif callable(distribution):
        drawn = distribution(n, rng)
    else:
        return rng.uniform(*check_span(distribution, name, low, high), n)
    values = np.array(drawn, float)
    if values.shape != (n,):
        raise ValueError(f"the distribution of {name} gave shape {values.shape} for {n:,} draws")
    if (bad := ~(np.isfinite(values) & (values >= low) & (values <= high))).any():
        raise ValueError(
            f"the distribution of {name} gave {values[bad][0]:g}, outside [{low:g}, {high:g}]"
        )
    return values
