"""A user's model of ability reaches the maximum of its built-in twin, and in about as few steps."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

import psycat

from .helpers import calibrate_ml


class Logistic(psycat.ItemModel):
    def __init__(self, start, **bounds):
        self._start, self._bounds = start, bounds

    def start(self, n_categories, n_attributes):
        return self._start

    def bounds(self, n_categories, n_attributes):
        return self._bounds

    def probabilities(self, parameters, states):
        own = {"a": 1.0, "c": 0.0} | dict(zip(self._start, parameters.T[:, :, None], strict=True))
        p = own["c"] + (1 - own["c"]) * expit(own["a"] * (states - own["b"]))
        return np.stack([1 - p, p], axis=1)


TWO = Logistic({"a": 1.0, "b": 0.0})


def answers_to(n_items, n=800, model="2pl", **given):
    bank = psycat.random_bank(n_items=n_items, model=model, rng=0, **given)
    return psycat.generate_responses(bank, n, rng=1)[0]


@pytest.mark.parametrize(
    ("own", "twin", "options"),
    [
        (TWO, "2pl", {}),
        (TWO, "2pl", {"groups": np.arange(800) % 3}),
        ([TWO, "2pl"] * 50, "2pl", {}),
        ([TWO, "rasch"] * 50, ["2pl", "rasch"] * 50, {}),
    ],
)
def test_a_long_test_with_extreme_items(own, twin, options):
    answers = answers_to(100, a=(1, 2.5), b=(-2.5, 2.5))
    fit, built_in = (calibrate_ml(answers, irt=model, **options) for model in (own, twin))
    assert fit.loglik == pytest.approx(built_in.loglik, abs=0.01)
    assert fit.bank.b.to_numpy() == pytest.approx(built_in.bank.b.to_numpy(), abs=0.01)
    assert fit.n_iter <= 25


def test_items_that_work_backwards():
    answers = answers_to(30, a=(1, 2.5), b=(-2, 2))
    answers.iloc[:, :4] = 1 - answers.iloc[:, :4]
    with pytest.warns(psycat.calibration.CalibrationWarning, match="I1.*check its key"):
        fit, built_in = (calibrate_ml(answers, irt=model) for model in (TWO, "2pl"))
    assert fit.loglik == pytest.approx(built_in.loglik, abs=0.01)


@pytest.mark.parametrize(
    "model", [Logistic({"b": 0.0}), Logistic({"a": 1.0, "b": 0.0}, a=(0.8, 1.4), b=(-1, 1))]
)
def test_items_that_cannot_follow_the_scale_hold_it(model):
    answers, nodes = answers_to(12, 300, a=(1, 2.5), b=(-2, 2)).to_numpy(), np.linspace(-6, 6, 61)
    start, bounds = model.start(2, 0), model.bounds(2, 0)

    def cost(point):
        wrong, right = np.log(model.probabilities(point.reshape(12, -1), nodes)).swapaxes(0, 1)
        prior = -(nodes**2) / 2 - logsumexp(-(nodes**2) / 2)
        return -logsumexp(answers @ right + (1 - answers) @ wrong + prior, axis=1).sum()

    limits = [bounds.get(name, (-5, 5)) for name in start] * 12
    best = minimize(cost, np.tile(list(start.values()), 12), bounds=limits)
    assert calibrate_ml(answers, irt=model).loglik == pytest.approx(-best.fun, abs=0.005)


def test_curves_stay_probabilities_where_no_bound_says_so():
    answers, start = answers_to(40, 3000, "3pl", guess=(0, 0.15)), {"a": 1.0, "b": 0.0, "c": 0.2}
    free, bounded = (
        calibrate_ml(answers, irt=Logistic(start, **bounds)) for bounds in ({}, {"c": (0, 0.5)})
    )
    assert free.loglik == pytest.approx(bounded.loglik, abs=1)
