import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression, minimize, nnls
from scipy.special import logsumexp, softmax

from psycat.calibration import m_step_kernels as em_items
from psycat.calibration import shared_sums as tables
from psycat.calibration.diagnostic_items import FLOOR, DiagnosticItems
from psycat.calibration.expectation import Expectations
from psycat.calibration.sufficient import expect_by_statistic
from psycat.models import sample as samples
from psycat.models.diagnosis import Diagnosis
from psycat.models.patterns import Patterns, to_alpha
from psycat.models.reduced_patterns import expand, table_starts
from psycat.models.sample import Sample

from .helpers import joint

seeded = settings(max_examples=15, deadline=None, derandomize=True, database=None)
seeds = given(st.integers(0, 10**6))


def make_items(q, models, patterns, monotone=False):
    part = Diagnosis(q, np.full(table_starts(q)[-1], 0.5), np.array(models, object), patterns)
    return DiagnosticItems(part, monotone=monotone)


def random_answers(rng, n_rows, n_items):
    answers = (rng.random((n_rows, n_items)) < rng.random(n_items)).astype(np.int8)
    answers[:, 1:][rng.random((n_rows, n_items - 1)) < rng.choice([0, 0.3, 0.9])] = -1
    return answers


@seeded
@seeds
def test_equal_rows_are_merged(seed):
    answers = random_answers(np.random.default_rng(seed), 60, 1 + seed % 10)
    sample = Sample.merge(answers)
    rows, counts = np.unique(answers, axis=0, return_counts=True)
    assert sorted(np.c_[sample.answers, sample.weights].tolist()) == np.c_[rows, counts].tolist()
    assert sample.counts.tolist() == [(answers > least).sum(axis=0).tolist() for least in (0, -1)]


def test_rows_with_the_same_hash_are_not_merged(monkeypatch):
    usual = samples._multipliers
    monkeypatch.setattr(samples, "_multipliers", lambda n, seed: usual(n, seed) * np.uint64(seed))
    sample = Sample.merge(np.eye(5, dtype=np.int8)[[3, 0, 3, 4]])
    assert sample.answers.argmax(axis=1).tolist() == [3, 0, 4]
    assert sample.weights.tolist() == [2, 1, 1]


@pytest.mark.parametrize("n_items", [1, 20, 300, 20_000])
@pytest.mark.parametrize("n_nodes", [16, 48, 304])
def test_the_e_step_by_a_sufficient_statistic_matches_dense_sums(n_items, n_nodes):
    rng = np.random.default_rng(n_items)
    nodes, weights = np.linspace(-5, 8, n_nodes), rng.random(2000)
    statistics = rng.uniform(0, 2 * n_items, 2000)
    common = -n_items * np.logaddexp(0, 2 * nodes - 1) - nodes**2 / 2
    loglik, mass, means = expect_by_statistic(statistics, weights, common, nodes)
    logs = np.outer(statistics, nodes) + common
    weighted = softmax(logs, axis=1) * weights[:, None]
    assert loglik == pytest.approx(weights @ logsumexp(logs, axis=1), rel=1e-12)
    np.testing.assert_allclose(mass, weighted.sum(axis=0), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(means, weighted @ nodes, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("way", ["products", "logs", "subsets"])
@seeded
@seeds
def test_each_e_step_matches_dense_products(way, seed):
    rng = np.random.default_rng(seed)
    n_items, n_attributes = rng.integers(1, 12), rng.integers(2, 6)
    sample = Sample.merge(random_answers(rng, 50, n_items), rng.random(50))
    q = to_alpha(rng.integers(1, 1 << n_attributes, n_items), n_attributes)
    patterns = Patterns(pd.RangeIndex(n_attributes), [(1, 0)] * rng.integers(2))
    items = make_items(q, rng.choice(["dina", "dino", "gdina"], n_items).tolist(), patterns)
    classes = rng.permutation(len(patterns))[: rng.integers(1, len(patterns) + 1)]
    p, prior = rng.uniform(0.01, 0.99, len(items.owners)), rng.dirichlet(np.ones(len(classes)))
    expectations = Expectations(sample, items)
    expectations.costs = lambda _: (2, 1) if way == "subsets" else (1, 2)
    expectations._needs_logs = way == "logs"
    loglik, counts, mass = expectations.make(classes, 1)(p, prior)

    groups = expand(q, items.group_of, patterns.codes[classes]).astype(int)
    scale = joint(sample.answers, p[groups], prior)
    weighted = softmax(scale, axis=1) * sample.weights[:, None]
    by_class = [(sample.answers == answer).T @ weighted for answer in (0, 1)]
    expected = [np.bincount(groups.ravel(), each.ravel(), len(p)) for each in by_class]
    assert loglik == pytest.approx(sample.weights @ logsumexp(scale, axis=1))
    np.testing.assert_allclose(counts.T, expected, atol=1e-7)
    np.testing.assert_allclose(mass, weighted.sum(axis=0))


def test_slabs_cover_the_rows_once():
    slabs = tables.cut_slabs(1001, 1e12, 1e3)
    assert len(slabs) > 1
    assert np.concatenate([np.arange(1001)[slab] for slab in slabs]).tolist() == list(range(1001))


@seeded
@seeds
def test_projection_meets_the_conditions_for_a_minimum(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 6)
    factor = np.linalg.cholesky(np.cov(rng.normal(size=(size, size + 3))))
    normals = rng.integers(-1, 2, (20, size)).astype(float)  # many are dependent
    floors, start = -rng.integers(0, 3, 20).astype(float), 5 * rng.normal(size=size)
    point = start.copy()
    em_items.project(factor, normals, floors, point)
    slack = normals @ point - floors
    assert slack.min() > -1e-9
    binding = np.vstack([normals[slack < 1e-8], np.zeros(size)])
    assert nnls(binding.T, factor @ factor.T @ (point - start))[1] < 1e-7


def maximised(model, counts, monotone, hierarchy=None):
    items = make_items(
        np.ones((1, 3), np.int8), [model], Patterns(pd.RangeIndex(3), hierarchy), monotone
    )
    effects = items.first_effects()
    for _ in range(2):
        p = items.maximise(counts, np.full(len(counts), 0.5), effects)
    return items.designs[0], p


@pytest.mark.parametrize("monotone", [False, True])
@pytest.mark.parametrize("model", ["acdm", "llm", "rrum", "gdina"])
@pytest.mark.parametrize("seed", range(4))
def test_constrained_m_steps_match_a_general_optimiser(model, monotone, seed):
    rng = np.random.default_rng(seed)
    counts = rng.gamma(1, 10, (8, 2)) * (rng.random((8, 2)) < 0.3 + seed / 5)
    shape, p = maximised(model, counts, monotone)

    def cost(p):
        p = np.clip(p, 1e-9, 1 - 1e-9)
        return -counts[:, 1] @ np.log(p) - counts[:, 0] @ np.log1p(-p)

    normals, floors = shape.constraints(monotone)
    best = minimize(
        lambda effects: cost(shape.link.to_probability(shape.matrix @ effects)),
        np.linalg.lstsq(shape.matrix, shape.link.to_scale(np.full(8, 0.5)))[0],
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda effects: normals @ effects - floors},
    )
    assert cost(p) < best.fun + 1e-4
    effects = np.linalg.lstsq(shape.matrix, shape.link.to_scale(p))[0]
    np.testing.assert_allclose(shape.link.to_probability(shape.matrix @ effects), p, atol=1e-8)
    assert (normals @ effects - floors).min() > -1e-6


@seeded
@seeds
def test_monotone_groups_on_a_chain_are_an_isotonic_regression(seed):
    counts = np.random.default_rng(seed).gamma(1, 10, (4, 2))
    _, p = maximised("gdina", counts, True, [(0, 1), (1, 2)])
    expected = isotonic_regression(counts[:, 1] / counts.sum(axis=1), weights=counts.sum(axis=1)).x
    np.testing.assert_allclose(p, np.clip(expected, FLOOR, 1 - FLOOR), atol=1e-7)
