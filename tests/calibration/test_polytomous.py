"""Polytomous items, their categories, and the user's own item models."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp, ndtr

import psycat
from psycat.calibration import CalibrationWarning, irt
from psycat.models.ability_models import ABILITY_MODELS
from psycat.models.fisher_scoring import NumericalForm
from psycat.models.item_model import Batch
from psycat.models.slope_intercept import AsymptotePriors, form_of

from .helpers import Q, calibrate_ml, draw, make_bank

STEPS = pd.DataFrame([[-1, 0, 1], [-0.5, 0.5, 1.5], [-1.5, -0.5, 0.5]] * 2, list("abcdef"))
GRADED = psycat.ItemBank.grm([1.2, 1.5, 2.0, 1.4, 1.1, 1.7], STEPS)
both_ways = pytest.mark.parametrize("estimation", ["pooled", "ml"])


@pytest.fixture(scope="module")
def scores():
    return psycat.generate_responses(GRADED, 600, rng=0)[0].astype(float)


def dense_loglik(answers, bank):
    z = np.linspace(-8, 8, 801)
    log_p = np.log(bank.ability.probabilities(bank.theta_mean + bank.theta_sd * z) + 1e-300)
    total = np.tile(-(z**2) / 2 - logsumexp(-(z**2) / 2), (len(answers), 1))
    for item, column in enumerate(np.asarray(answers, float).T):
        seen = ~np.isnan(column)
        total[seen] += log_p[item, column[seen].astype(int)]
    return logsumexp(total, axis=1).sum()


@pytest.mark.parametrize("name", ABILITY_MODELS)
def test_each_form_is_its_model_and_has_the_right_gradient(name):
    rng, model = np.random.default_rng(0), ABILITY_MODELS[name]
    batch = Batch(model, np.arange(3), 4 if model.polytomous else 2, 0)
    start = np.array(list(model.start(batch.n_categories, 0).values()))
    parameters, z = start * rng.uniform(0.8, 1, (3, len(start))), np.linspace(-3, 3, 16)
    form = form_of(batch, (0.5, 2.0), AsymptotePriors())
    working = form.from_bank(parameters)
    p = model.probabilities(parameters, 0.5 + 2 * z)
    np.testing.assert_allclose(form.probabilities(working, z), p, atol=1e-12)
    np.testing.assert_allclose(form.to_bank(working), parameters, atol=1e-12)
    for own, point in ((form, working), (NumericalForm(batch, (0.5, 2.0)), parameters)):
        counts = own.summarise(rng.gamma(2, size=p.shape) * p, z)
        steps = 1e-6 * np.eye(point.shape[1])
        gains = [
            own.objective(point + h, counts, z) - own.objective(point - h, counts, z) for h in steps
        ]
        gradient, _ = own.derivatives(point, counts, z)
        np.testing.assert_allclose(gradient, np.transpose(gains) / 2e-6, atol=1e-5)


def test_models_mix_freely(scores):
    mixed = scores.assign(e=scores["e"] // 2, f=scores["f"] // 2)
    mixed = mixed.mask(np.random.default_rng(0).random(mixed.shape) < 0.2)
    models = dict(zip("abcdef", ["grm", "gpcm", "nominal", "pcm", "3pl", "grm"], strict=True))
    fit = calibrate_ml(mixed, irt=models)
    assert fit.bank.models.tolist() == ["grm", "gpcm", "nominal", "pcm", "3pl", "2pl"]
    assert fit.n_parameters == 4 + 4 + 6 + 3 + 3 + 2 + 1  # the held slope frees the variance
    assert fit.loglik == pytest.approx(dense_loglik(mixed, fit.bank), abs=0.01)
    assert fit.standard_errors()["se"].between(0.01, 2).all()


@pytest.mark.compiled
def test_the_4pl_is_recovered():
    truth = psycat.ItemBank.irt(2.0, np.linspace(-0.8, 0.8, 20), c=0.2, d=0.9)
    answers = psycat.generate_responses(truth, 5000, rng=0)[0]
    fit = calibrate_ml(answers, irt="4pl")
    assert fit.loglik == pytest.approx(dense_loglik(answers, fit.bank), abs=0.05)
    assert (fit.bank.c.mean(), fit.bank.d.mean()) == pytest.approx((0.2, 0.9), abs=0.02)
    pulled = calibrate_ml(answers, irt="4pl", slip_prior=(30_001, 970_001))
    np.testing.assert_allclose(pulled.bank.d, 0.97, atol=0.005)


@pytest.mark.compiled
@pytest.mark.parametrize(("model", "n_categories"), [("3pl", None), ("grm", 3)])
def test_interpolation_on_a_long_test_changes_nothing(model, n_categories, monkeypatch):
    truth = psycat.random_bank(n_items=60, model=model, n_categories=n_categories, rng=0)
    answers = psycat.generate_responses(truth, 1100, rng=0)[0]
    answers = answers.mask(np.random.default_rng(0).random(answers.shape) < 0.1)
    fits = []
    for saving in (0, np.inf):
        monkeypatch.setattr(irt, "_SAVING", saving)
        fits.append(calibrate_ml(answers, irt=model, groups=np.arange(1100) % 2))
    assert fits[0].loglik == pytest.approx(fits[1].loglik, abs=0.005)
    np.testing.assert_allclose(*(fit.bank.ability.parameters for fit in fits), atol=2e-3)


@both_ways
def test_labels_and_reversed_items_are_remembered(scores, estimation, tmp_path):
    plain = psycat.calibrate(scores, irt="grm", estimation=estimation).bank
    words = dict(enumerate(["never", "seldom", "often", "always"]))
    rated = (scores + 1).assign(b=4 - scores["b"], c=scores["c"].map(words), d=scores["d"] / 4)
    options = {"reverse": ["b"], "categories": {"c": list(words.values())}}
    psycat.calibrate(rated, irt="grm", estimation=estimation, **options).bank.save(
        tmp_path / "b.json"
    )
    bank = psycat.ItemBank.load(tmp_path / "b.json")
    assert bank.with_categories(None) == plain
    assert psycat.score(bank, rated)["theta"].equals(psycat.score(plain, scores)["theta"])


@both_ways
def test_a_reversed_item_that_is_not_declared_is_retired(scores, estimation):
    with pytest.warns(CalibrationWarning, match="'b' is answered better by weaker.*reverse="):
        fit = psycat.calibrate(scores.assign(b=3 - scores["b"]), irt="gpcm", estimation=estimation)
    assert fit.bank.in_use.tolist() == [True, False, True, True, True, True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({3: 9}, "item 'c' has the answers 0, 1, 2, 9. If 9 is a code"),
        ({1: 2}, "item 'c' has the answers 0, 2, 3. If 2 is a code.*categories"),
        ({3: -1}, "item 'c' has the answers -1, 0, 1, 2. If -1 is a code"),
        ({3: np.inf}, "item 'c' has the answers 0, 1, 2, inf"),
        (dict.fromkeys(range(4), 99), "every answer to item 'c' is 99"),
        ({3: "."}, "item 'c' has the answers .* not all numbers"),
    ],
)
@pytest.mark.parametrize("options", [{"irt": "gpcm"}, {"q": Q, "sequential": True}])
def test_a_code_is_never_taken_for_a_score(scores, change, message, options):
    coded = scores.assign(c=scores["c"].map(lambda score: change.get(score, score)))
    for answers in (coded, coded.stack()):
        with pytest.raises(ValueError, match=message):
            psycat.calibrate(answers, **options)


def test_a_score_above_the_maximum_is_named(scores):
    with pytest.raises(ValueError, match=r"item 'a' is 3.0; answers must be a score from 0 to 2"):
        psycat.calibrate(scores, irt="grm", categories={"a": [0, 1, 2]})
    with pytest.raises(ValueError, match="Polytomous items need irt='gpcm'"):
        psycat.calibrate(scores, irt="2pl")
    with pytest.raises(ValueError, match="Polytomous items need sequential=True"):
        psycat.calibrate(scores, Q)


@pytest.mark.parametrize("model", ["grm", "gpcm", "nominal"])
@pytest.mark.parametrize("empty", [0, 1, 3])
def test_a_declared_category_that_nobody_chose(scores, model, empty):
    gapped = scores.assign(c=scores["c"].replace(empty, 2))
    kept = [score for score in range(4) if score != empty]
    without = calibrate_ml(gapped, irt=model, categories={"c": kept})
    with pytest.warns(CalibrationWarning, match=rf"nobody gave the .* \('c', {empty}\)"):
        fit = calibrate_ml(gapped, irt=model, categories=range(4))
    assert fit.converged
    assert fit.bank.curves([-1, 1]).loc["c", empty].max() < 1e-4
    if (model, empty) != ("gpcm", 1):  # where the scores' spacing is part of the model
        assert fit.loglik == pytest.approx(without.loglik, abs=0.01)
    pooled = psycat.calibrate(gapped, irt=model, categories=range(4)).bank
    assert np.isfinite(psycat.score(pooled, scores)["theta"]).all()


def test_an_item_without_the_lowest_score_is_named(scores):
    with pytest.warns(CalibrationWarning, match="nobody scored 0 on item 'c'"):
        bank = psycat.calibrate(scores.assign(c=scores["c"].clip(1)), irt="grm").bank
    assert bank.coding.categories(2) == (1, 2, 3)


@both_ways
def test_raw_choices_are_oriented_by_their_key(scores, estimation):
    rng = np.random.default_rng(0)
    letters = {item: rng.permutation(list("ABCD")) for item in scores}
    choices = scores.astype(int).apply(lambda column: letters[column.name][column])
    key = {item: own[3] for item, own in letters.items()}
    fit = psycat.calibrate(choices, irt="nominal", key=key, estimation=estimation)
    assert np.corrcoef(psycat.score(fit.bank, choices)["theta"], scores.sum(axis=1))[0, 1] > 0.95
    assert fit.loglik == pytest.approx(calibrate_ml(scores, irt="nominal").loglik, abs=1e-3)
    with pytest.warns(CalibrationWarning, match="pass key="):
        psycat.calibrate(choices, irt="nominal", estimation=estimation)


@both_ways
def test_new_polytomous_items_join_a_fixed_bank(scores, estimation):
    new = scores.assign(f=scores["f"] // 2)
    bank = psycat.calibrate(new, fixed=GRADED.subset("abcd"), estimation=estimation).bank
    assert bank.models[["e", "f"]].tolist() == ["grm", "2pl"]
    np.testing.assert_allclose(bank.ability.thresholds[4], STEPS.loc["e"], atol=0.35)


@pytest.mark.parametrize("model", ["gdina", "dino", "rrum"])
def test_sequential_items_are_right_or_wrong_steps(model):
    truth = psycat.random_bank(2, 8, model, n_categories=3, rng=0)
    answers = psycat.generate_responses(truth, 1000, rng=0)[0]
    fit = calibrate_ml(answers, truth.q[::-1], model=model, irt="gpcm", sequential=True)
    steps = {
        (j, k): (y >= k).where(y >= k - 1).astype(float) for j, y in answers.items() for k in (1, 2)
    }
    flat = calibrate_ml(pd.DataFrame(steps).to_numpy(), truth.q.to_numpy(), model=model)
    assert (fit.loglik, fit.n_parameters) == pytest.approx((flat.loglik, flat.n_parameters))
    assert fit.bank.q.equals(truth.q)


def test_one_row_of_q_serves_all_steps_and_a_step_may_go_unreached(scores):
    bank = calibrate_ml(scores, Q, sequential=True).bank
    assert bank.q.loc["e"].to_numpy().tolist() == [[1, 1]] * 3
    with pytest.warns(CalibrationWarning, match=r"\('a', 2\), \('a', 3\)"):
        fit = calibrate_ml(scores.assign(a=scores["a"].clip(0, 1)), bank.q)
    assert fit.bank.probabilities().loc["a"].loc[2:].max(axis=None) < 1e-3


class GuessingOgive(psycat.ItemModel):
    def start(self, n_categories, n_attributes):
        return {"a": 1.0, "b": 0.0}

    def bounds(self, n_categories, n_attributes):
        return {"a": (0.05, 5.0)}

    def probabilities(self, parameters, states):
        a, b = parameters.T[:, :, None]
        wrong = 0.75 * ndtr(a * (b - states))
        return np.stack([wrong, 1 - wrong], axis=1)


@both_ways
def test_an_own_model_of_ability_is_recovered_and_gives_a_test(estimation):
    table = pd.DataFrame({"a": [0.8, 1.2] * 5, "b": np.linspace(-1, 1, 10)})
    truth = psycat.ItemBank.from_parameters(GuessingOgive(), table)
    answers = psycat.generate_responses(truth, 3000, rng=0)[0]
    fit = psycat.calibrate(answers, irt=GuessingOgive(), estimation=estimation)
    errors = fit.standard_errors()
    assert (abs(errors["estimate"] - table.to_numpy().ravel()) < 3.5 * errors["se"]).all()
    assert errors["se"].max() < 0.2
    run = psycat.simulate(fit.bank, 200, method="fisher", length=6, rng=0)
    assert psycat.evaluate(run)["rmse"] < 0.7


class SameSteps(psycat.ItemModel):
    """A binomial score, whose chance is logistic in the share of the attributes that is held."""

    latent = "attributes"

    def start(self, n_categories, n_attributes):
        return {"low": -1.0, "rise": 2.0}

    def probabilities(self, parameters, states):
        p = expit(parameters[:, :1] + parameters[:, 1:] * states.mean(axis=1))
        return np.stack([(1 - p) ** 2, 2 * p * (1 - p), p**2], axis=1)


def test_an_own_diagnostic_model_is_recovered():
    table = pd.DataFrame({"low": np.linspace(-2, -1, 6), "rise": 3.0}, Q.index)
    truth = psycat.ItemBank.from_parameters(SameSteps(), table, Q, n_categories=3)
    answers = psycat.generate_responses(truth, 2000, rng=0)[0]
    fit = calibrate_ml(answers, Q, model=SameSteps(), sequential=True)
    assert fit.n_parameters == 12 + 3
    np.testing.assert_allclose(fit.bank.parameters()[["low", "rise"]].dropna(), table, atol=0.3)
    pooled = psycat.calibrate(answers, Q, model=SameSteps(), sequential=True).bank
    np.testing.assert_allclose(pooled.probabilities(), fit.bank.probabilities(), atol=0.02)


def test_an_own_model_without_bounds_stays_proper():
    class Line(psycat.ItemModel):
        latent = "attributes"

        def start(self, n_categories, n_attributes):
            return {"low": 0.3, "high": 0.7}

        def probabilities(self, parameters, states):
            p = np.where(states.all(axis=1), parameters[:, 1:], parameters[:, :1])
            return np.stack([1 - p, p], axis=1)

    answers = draw(make_bank("dina"), 500)
    own, built_in = (calibrate_ml(answers, Q, model=model) for model in (Line(), "dina"))
    assert own.loglik == pytest.approx(built_in.loglik, abs=1e-3)
    np.testing.assert_allclose(
        own.standard_errors()["se"], built_in.standard_errors()["se"], rtol=0.01
    )
