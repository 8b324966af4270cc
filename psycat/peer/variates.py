"""Random variates for the Gibbs samplers.

Those of the default model rest on the generator's normal and uniform draws alone: each further
distribution of Numba's takes a third of a second to compile.
"""

import math

from numpy.random import Generator

from .._compiled.jit import subroutine


@subroutine
def draw_normal(rng: Generator, weighted: float, precision: float) -> float:
    """Draw from the normal distribution with this precision and the mean weighted / precision."""
    return (weighted + rng.standard_normal() * math.sqrt(precision)) / precision


@subroutine
def happens(rng: Generator, log_chance: float) -> bool:
    """Return True with the probability exp(log_chance), or if that is nan."""
    u = rng.random()
    return u < 1.0 + log_chance or not u > math.exp(log_chance)  # the first test spares most exps


@subroutine
def draw_gamma(rng: Generator, shape: float) -> float:
    """Draw from Gamma(shape, 1) for a shape of at least 1, by Marsaglia and Tsang's method."""
    d = shape - 1.0 / 3.0
    scale = 1.0 / math.sqrt(9.0 * d)
    while True:
        y, u = scale * rng.standard_normal(), rng.random()
        # Taylor's bound on the loss passes 99 tries in 100 without a logarithm.
        if (1.0 - u) * min(1.0 + y, 1.0) > 0.75 * d * (y * y) * (y * y) or not (
            y <= -1.0 or math.log(u) > 3.0 * d * (math.log(1.0 + y) - y * (1 - y / 2 + y * y / 3))
        ):
            return d * (1.0 + y) * (1.0 + y) * (1.0 + y)


@subroutine
def draw_any_gamma(rng: Generator, shape: float) -> float:
    """Draw from Gamma(shape, 1) for any positive shape."""
    factor = math.exp(math.log(rng.random()) / shape) if shape < 1.0 else 1.0
    return factor * draw_gamma(rng, shape + 1.0 if shape < 1.0 else shape)


@subroutine
def draw_censored(rng: Generator, mean: float, sd: float, edge: float, side: float) -> float:
    """Draw from N(mean, sd²), above `edge` if `side` is 1 and below it if -1."""
    bound = side * (edge - mean) / sd
    while bound < 0.0:
        x = rng.standard_normal()
        if x > bound:
            return mean + side * sd * x
    rate = 0.5 * (bound + math.sqrt(bound * bound + 4.0))
    while True:  # in the tail, from an exponential envelope
        x = bound - math.log(1.0 - rng.random()) / rate
        if happens(rng, -0.5 * (x - rate) * (x - rate)):
            return mean + side * sd * x


@subroutine
def draw_tilted_normal(rng: Generator, power: float, mean: float, precision: float) -> float:
    """Draw x > 0 with a density proportional to x^power * N(x; mean, 1 / precision).

    The envelope replaces the flatter factor by its tangent at the mode, so that most draws pass.
    """
    sd = 1.0 / math.sqrt(precision)
    if power == 0.0:
        return draw_censored(rng, mean, sd, 0.0, 1.0)
    root = math.sqrt(mean * mean + 4.0 * power / precision)
    mode = 0.5 * (mean + root) if mean > 0.0 else 2.0 * power / (precision * (root - mean))
    while True:
        if precision * mode * mode > power:
            x = mode + sd * rng.standard_normal()
            allowed = rng.standard_exponential()
            # A bound on the loss passes most tries without a logarithm.
            if not 2.0 * allowed * mode * min(x, mode) <= power * (x - mode) * (x - mode) or (
                x > 0.0 and not allowed < power * (x / mode - 1.0 - math.log(x / mode))
            ):
                return x
        else:
            x = draw_gamma(rng, power + 1.0) * mode / power
            if not rng.standard_exponential() < 0.5 * precision * (x - mode) * (x - mode):
                return x
