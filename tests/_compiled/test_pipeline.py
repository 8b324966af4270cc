import gc

import numba
import numpy as np
import pytest

from psycat._compiled.jit import helper
from psycat._compiled.pipeline import Pipeline

pytestmark = pytest.mark.compiled


@helper()
def checked_half(x):
    if x < 0:
        raise ValueError("negative")
    return x / 2


def test_a_helper_runs_and_raises_within_any_caller():
    caller = numba.njit(lambda values: checked_half(values[0]))
    assert caller(np.array([3.0])) == 1.5
    with pytest.raises(ValueError, match="negative"):
        caller(np.array([-3.0]))


@pytest.mark.parametrize("collecting", [True, False])
def test_the_garbage_collector_is_left_as_found_even_after_an_error(collecting):
    broken = numba.njit(pipeline_class=Pipeline)(lambda x: x.missing)
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(numba.TypingError):
            broken(1)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
