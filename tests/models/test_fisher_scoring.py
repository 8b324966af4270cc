import numpy as np
import pytest

import psycat
from psycat.models import fisher_scoring
from psycat.models.slope_intercept import AsymptotePriors, form_of


@pytest.mark.parametrize("size", [1, 2, 3, 9])
def test_steps_solve_the_equations_of_the_free_parameters(size):
    rng = np.random.default_rng(size)
    roots, gradient = rng.normal(size=(40, size, size + 3)), rng.normal(size=(40, size))
    information, free = roots @ roots.transpose(0, 2, 1), rng.random((40, size)) < 0.8
    expected = np.zeros(gradient.shape)
    for item, own in enumerate(free):
        expected[item, own] = np.linalg.solve(information[item][own][:, own], gradient[item, own])
    found = fisher_scoring._solve(information, gradient, free)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_singular_information_gives_a_finite_step():
    found = fisher_scoring._solve(np.full((1, 2, 2), 1e12), np.ones((1, 2)), np.ones((1, 2), bool))
    assert np.isfinite(found).all()


def test_blocks_of_items_give_the_step_of_all_together(monkeypatch):
    ability = psycat.random_bank(n_items=30, model="3pl", rng=0).ability
    form = form_of(ability.batches[0], (0.0, 1.0), AsymptotePriors())
    nodes, parameters = np.linspace(-3, 3, 16), form.from_bank(ability.parameters)
    counts = form.probabilities(parameters, nodes) * np.random.default_rng(0).uniform(
        5, 9, (30, 2, 16)
    )
    together = form.maximise(parameters, counts, nodes)
    monkeypatch.setattr(fisher_scoring, "_BLOCK", 200)
    np.testing.assert_allclose(form.maximise(parameters, counts, nodes), together, rtol=1e-10)
