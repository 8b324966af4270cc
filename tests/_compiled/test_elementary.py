import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from psycat._compiled import elementary
from psycat._compiled.lanes import LANES, load, store
from psycat._util.threads import count_workers, thread_map
from psycat.cat import choice_kernels as choice
from psycat.scoring import lattice


@numba.njit
def apply_all(x, out):
    for tile in range(len(x)):
        store(out, tile, 0, elementary.exp(load(x, tile, 0)))
        store(out, tile, 1, elementary.log(load(x, tile, 1)))
        store(out, tile, 2, elementary.log1p_of_ratio(load(x, tile, 2), 1.0))


def test_elementary_functions_agree_with_numpy_and_across_widths():
    rng, n = np.random.default_rng(0), 20 * LANES
    exponents = rng.uniform(-690, 690, n) * rng.random(n) ** 6
    x = np.column_stack([exponents, np.exp(exponents), rng.random(n) ** 4])
    narrow, packed = np.empty_like(x), x.reshape(-1, LANES, 3).transpose(0, 2, 1).copy()
    wide = np.empty_like(packed)
    apply_all(x, narrow)
    apply_all(packed, wide)
    expected = np.column_stack([np.exp(x[:, 0]), np.log(x[:, 1]), np.log1p(x[:, 2])])
    assert_allclose(narrow, expected, rtol=1e-13)
    assert_array_equal(wide.transpose(0, 2, 1).reshape(n, 3), narrow)


@pytest.mark.parametrize("n_attributes", range(1, 6))
def test_subset_and_superset_sums(n_attributes):
    codes = np.arange(1 << n_attributes)
    holds = codes[:, None] & codes == codes
    values, edges = np.random.default_rng(0).random((1, len(codes))), np.empty((0, 2), np.uint32)
    for transform, matrix in ((lattice.sum_supersets, holds), (lattice.sum_subsets, holds.T)):
        found = values.copy()
        transform(edges, found, 0)
        assert_allclose(found, values @ matrix)


def test_draws_are_uniform_and_unrelated():
    keys = np.empty(20 * LANES, np.uint64)
    choice.derive_keys(np.array([7], np.uint64), np.arange(len(keys)), keys)
    draws = np.empty((2, 20, 5, LANES))
    for stream in range(2):
        choice.draw(keys.reshape(20, 1, LANES), stream, draws[stream])
    columns = draws.transpose(0, 2, 1, 3).reshape(10, -1)
    assert stats.kstest(columns.ravel(), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(columns) - np.eye(10)).max() < 0.2


def test_threads_keep_the_order():
    assert list(thread_map(abs, range(-9, 0), 3)) == list(range(9, 0, -1))
    assert count_workers(-1) == count_workers(None) >= 1
    with pytest.raises(ValueError, match="n_jobs"):
        count_workers(0)
