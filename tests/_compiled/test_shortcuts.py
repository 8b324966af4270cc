"""The short ways through the compiler mean what Python and Numba's own ways mean."""

import itertools

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from psycat._compiled.pipeline import Pipeline

pytestmark = pytest.mark.compiled


def direct(function, **options):
    return numba.njit(pipeline_class=Pipeline, _nrt=False, **options)(function)


def move(cells, out, row, column):
    out[row, column] = cells[column, -1, row] + cells[-1, 0, 1] * len(cells) + cells.shape[-1]
    out[-1, 0] = cells[0][1, 0]


@pytest.mark.parametrize(
    ("dtype", "order", "index"),
    [(np.float64, "C", int), (np.int8, "C", np.int32), (bool, "C", int), (np.float32, "F", int)],
)
def test_cells_are_those_of_numpy(dtype, order, index):
    cells = np.random.default_rng(0).integers(4, size=(4, 2, 3)).astype(dtype, order)
    compiled = direct(move)
    for row, column in itertools.product(range(-3, 3), range(-4, 4)):
        found, expected = np.zeros((2, 3, 4), dtype)
        compiled(cells, found, index(row), index(column))
        move(cells, expected, row, column)
        assert_array_equal(found, expected)


def test_an_unsigned_index_does_not_count_from_the_end():
    values = np.arange(300.0)
    assert direct(lambda values, place: values[place])(values, np.uint8(200)) == 200


def test_bounds_are_checked_when_that_is_asked_for():
    with pytest.raises(IndexError):
        direct(lambda values: values[3], boundscheck=True)(np.zeros(3))


def loops(start, stop, step):
    total, last = 0, -99
    for last in range(start, stop, step):
        total = 3 * total + last
    for first in range(start, stop):
        for second in range(first):
            if second == 2:
                break
            total += first * second + last
    span = range(stop) if step > 0 else range(stop, start, -1)
    for each in span:
        total += each
    return total, last


def test_ranges_are_those_of_python():
    compiled = direct(loops)
    for bounds in itertools.product(range(-3, 6), range(-3, 6), (-2, -1, 1, 3)):
        assert compiled(*bounds) == loops(*bounds)
    with pytest.raises(ValueError, match="must not be zero"):
        compiled(0, 1, 0)


def arithmetic(x, y):
    return min(x, y), max(x, y), max(x, 0), min(y, 2, x), x**2, x // 2 - y % 3, x < y


def test_arithmetic_is_that_of_numba():
    compiled, usual = direct(arithmetic), numba.njit(arithmetic)
    for pair in [(3, -2), (-7, 5), (1, 2.5), (np.nan, 1.0), (1.0, np.nan), (np.uint32(4), -1)]:
        assert repr(compiled(*pair)) == repr(usual(*pair))
