"""Elementary functions from arithmetic alone, so that they run in the vector units.

Numba's own ``exp`` and ``log`` are calls to the C library, one number at a time. These take a
scalar or a value of :mod:`psycat._compiled.lanes`, and are right to 1e-13 or better.
"""

import math

import numpy as np

from .lanes import Value, fma, from_bits, inline, maximum, minimum, to_bits

_LN2_HIGH, _LN2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves round(x) + the exponent's bias in the low bits
_MANTISSA = np.uint64(52)
_ONE = np.float64(1).view(np.uint64)
_TWO_TO_52 = np.float64(2.0**52).view(np.uint64)
_TO_ROOT_HALF = _ONE - np.float64(math.sqrt(0.5)).view(np.uint64)

_EXP_SERIES = np.array([1 / math.factorial(n) for n in range(11, -1, -1)])
# 2 atanh(s) / s in powers of s^2: the Taylor series cut to eight Chebyshev terms, for s^2 up to
# 0.0295 (right to 2e-16) and up to 1/9 (to 7e-14).
# fmt: off
_ATANH_NARROW = np.array([
    0.14813717174722826, 0.15312139702233643, 0.1818364641400475, 0.2222219678090645,
    0.28571428763277923, 0.3999999999929042, 0.6666666666666767, 2.0,
])
_ATANH_WIDE = np.array([
    0.20081885243974243, 0.1406543021058407, 0.1831085598299679, 0.22215338804042795,
    0.2857162640654736, 0.39999997220365213, 0.6666666668150246, 1.9999999999998703,
])
# fmt: on

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_FIRST, _MIX_SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@inline
def polynomial(x: Value, coefficients: np.ndarray, n_terms: int) -> Value:
    """Return the polynomial of the last `n_terms` (even) coefficients, highest power first."""
    first, square = len(coefficients) - n_terms, x * x
    odd, even = coefficients[first], coefficients[first + 1]
    for term in range(first + 2, len(coefficients), 2):  # two chains, each half as long to wait for
        odd, even = fma(odd, square, coefficients[term]), fma(even, square, coefficients[term + 1])
    return fma(odd, x, even)


@inline
def exp(x: Value) -> Value:
    """Return e to the `x`, with `x` held within -700 and 700."""
    x = minimum(maximum(x, -700.0), 700.0)
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    twos = rounded - _ROUNDER
    rest = fma(twos, -_LN2_LOW, fma(twos, -_LN2_HIGH, x))
    return polynomial(rest, _EXP_SERIES, 12) * from_bits(to_bits(rounded) << _MANTISSA)


@inline
def log(x: Value) -> Value:
    """Return the logarithm of a positive `x`; that of zero is about -709."""
    bits = to_bits(x)
    exponent = (bits + _TO_ROOT_HALF) >> _MANTISSA
    near_one = from_bits(bits + _ONE - (exponent << _MANTISSA))
    twos = from_bits(exponent | _TWO_TO_52) - (2.0**52 + 1023)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    return fma(twos, math.log(2), ratio * polynomial(ratio * ratio, _ATANH_NARROW, 8))


@inline
def log1p_of_ratio(top: Value, bottom: Value) -> Value:
    """Return ``log(1 + top / bottom)``, for a ratio from 0 to 1, with a single division."""
    s = top / fma(2.0, bottom, top)
    return s * polynomial(s * s, _ATANH_WIDE, 8)


@inline
def entropy(p: Value) -> Value:
    """Return the binary entropy of a probability."""
    return -fma(p, log(p), (1.0 - p) * log(1.0 - p))


@inline
def scramble(key: Value, counter: int) -> Value:
    """Return output number `counter` of the SplitMix64 generator whose seed is `key`."""
    bits = key + np.uint64(counter + 1) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_SECOND
    return bits ^ (bits >> np.uint64(31))


@inline
def uniform(key: Value, counter: int) -> Value:
    """Return a uniform number in [0, 1) that depends on `key` and `counter` alone.

    Draws that keep no state are the same in any block, on any thread and in a resumed test.
    """
    return from_bits((scramble(key, counter) >> np.uint64(12)) | _ONE) - 1.0
