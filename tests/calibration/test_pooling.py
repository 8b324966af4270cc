import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import betaln, ndtr

import psycat
from psycat.calibration import CalibrationWarning, fitting, item_prior
from psycat.calibration.diagnostic_items import DiagnosticItems
from psycat.calibration.leave_one_out import LeaveOneOut, Membership
from psycat.calibration.ordered_items import OrderedItems
from psycat.models.sample import Sample

from .helpers import Q, calibrate_ml, draw, make_bank

MODELS = ["gdina", "dina", "dino", "acdm", "llm", "rrum"]
SCORES = [0, 1, 2, 3]


def sample(bank, n, seed=0):
    population = "mv-0.5" if bank.has_diagnosis else None
    return psycat.generate_responses(bank, n, population=population, rng=seed)[0]


def is_monotone(bank):
    part = bank.diagnosis
    tables = np.split(part.tables, part.starts[1:-1])
    cubes = [table.reshape([2] * k) for table, k in zip(tables, part.q.sum(axis=1), strict=True)]
    return all((np.diff(c, axis=k) >= -1e-9).all() for c in cubes for k in range(c.ndim))


def error(fit, bank):
    if bank.has_diagnosis:
        return np.abs(fit.bank.diagnosis.tables - bank.diagnosis.tables).mean()
    theta = np.linspace(-2, 2, 9)
    return np.abs(fit.bank.ability.probabilities(theta) - bank.ability.probabilities(theta)).mean()


def quietly(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CalibrationWarning)
        return function(*args, **options)


@pytest.fixture(scope="module")
def true():
    return psycat.random_bank(3, 35, rng=0)


@pytest.fixture(scope="module")
def small(true):
    return sample(true, 30)


def test_the_posterior_is_the_sum_over_every_shape_and_rise():
    items = DiagnosticItems(psycat.ItemBank.gdina([[1, 1]], guess=0.2, slip=0.2).diagnosis)
    counts, prior = np.array([[6.0, 1], [2, 1.5], [0.5, 3], [1, 7]]), item_prior.ItemPrior(items)
    ends, shares, rises = np.exp(prior.ends.log_prior()[0]), prior.shares, prior.rises
    added = prior.learn(counts) + counts

    wrong, right = item_prior._BETAS[:, None] + counts.T[:, :, None]
    marginal = np.exp(betaln(wrong, right) - betaln(*item_prior._BETAS))
    moment = marginal * right / (wrong + right)
    role = list(item_prior._ROLES).index
    shapes = [("none",) * 2, ("all",) * 2, ("half",) * 2]
    shapes += [("all others", "lead"), ("lead", "all others")]
    chances = [*shares[:3], shares[3] / 2, shares[3] / 2]

    def total(values):
        structured = 0.0
        for (first, second), chance in zip(shapes, chances, strict=True):
            for pair, (low, high) in enumerate(zip(*np.triu_indices(16), strict=True)):
                on_grid = item_prior._rises_on_grid()[:, :, pair]
                inner = rises[role(first)] @ on_grid @ values[1]
                inner *= rises[role(second)] @ on_grid @ values[2]
                structured += chance * ends[pair] * values[0, low] * values[3, high] * inner
        return structured

    odd = item_prior._ODD_TABLE * np.exp(betaln(*(counts.T + 1))).prod()
    for group in range(4):
        values = np.where(np.arange(4)[:, None] == group, moment, marginal)
        alone = (counts[group, 1] + 1) / (counts[group].sum() + 2)
        mean = (total(values) + odd * alone) / (total(marginal) + odd)
        assert added[group, 1] / added[group].sum() == pytest.approx(mean, abs=1e-4)


def test_each_examinee_is_classified_without_their_own_counts():
    bank = make_bank()
    answers = draw(bank, 12, missing=0.2).fillna(-1).to_numpy(np.int8)
    rows, items = Sample.merge(np.vstack([answers, answers[:3]])), DiagnosticItems(bank.diagnosis)
    step, p = LeaveOneOut(rows, Membership(items, np.arange(4))), bank.diagnosis.tables
    strengths, sizes = np.full(len(p), 20.0), np.array([5.0, 3, 4, 8])
    step.expect(p, strengths, sizes, 0.0)
    before, groups = step.posterior.copy(), items.groups_at(items.patterns.alpha)
    counts, mass = step.expect(p, strengths, sizes, 0.0)

    expected = np.zeros((len(p), 2))
    for row, own, weight, found in zip(
        rows.answers, before, rows.weights, step.posterior, strict=True
    ):
        joint = sizes - own
        for item in np.flatnonzero(row >= 0):
            share = np.bincount(groups[item], own, len(p))[groups[item]]
            alike = 20 * np.where(row[item], p, 1 - p)[groups[item]]
            joint = joint * (alike - share) / (20 - share)
        assert found == pytest.approx(joint / joint.sum(), abs=1e-5)
        for item in np.flatnonzero(row >= 0):
            expected[:, row[item]] += weight * np.bincount(groups[item], found, len(p))
    assert counts == pytest.approx(expected, abs=1e-5)
    assert mass.sum() == pytest.approx(rows.size)


@pytest.mark.parametrize("model", MODELS)
def test_diagnostic_banks_are_monotone_better_and_meet_maximum_likelihood(model):
    bank = psycat.random_bank(3, 21, model, rng=1)
    answers = sample(bank, 30)
    fit = psycat.calibrate(answers, bank.q, model=model)
    assert is_monotone(fit.bank)
    assert fit.converged
    fit.bank.diagnosis.check_models(bank.items)
    ml = quietly(calibrate_ml, answers, bank.q, model=model, n_starts=1)
    assert error(fit, bank) < 0.95 * error(ml, bank)
    answers = sample(bank, 30_000)
    pooled, ml = (f(answers, bank.q, model=model) for f in (psycat.calibrate, calibrate_ml))
    assert error(pooled, ml.bank) < 0.001
    assert pooled.bank.prior.to_numpy() == pytest.approx(ml.bank.prior, abs=0.002)


@pytest.mark.parametrize(
    "options", [{}, {"distribution": "higher_order"}, {"groups": [0, 1] * 1500}]
)
def test_standard_errors_meet_those_of_maximum_likelihood(true, options):
    answers = sample(true, 3000)
    pooled, ml = (
        f(answers, true.q, irt="2pl", **options) for f in (psycat.calibrate, calibrate_ml)
    )
    masters = [fit.population()["se"].filter(like="masters") for fit in (pooled, ml)]
    assert (masters[0] / masters[1]).between(0.93, 1.03).all()
    for first, second in ((pooled, ml), (pooled.irt, ml.irt)):
        ratios = first.standard_errors()["se"] / second.standard_errors()["se"]
        assert 0.93 < ratios.median() < 1.01


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl", "4pl", "grm", "gpcm", "pcm", "nominal"])
def test_banks_of_ability_are_better_and_meet_maximum_likelihood(model):
    polytomous = model[0] in "gpn"
    sizes, options = ({"n_categories": 4}, {"categories": SCORES}) if polytomous else ({}, {})
    bank = psycat.random_bank(n_items=20, model=model, rng=1, **sizes)
    answers = sample(bank, 25)
    fit, ml = (quietly(f, answers, irt=model, **options) for f in (psycat.calibrate, calibrate_ml))
    assert fit.converged
    assert error(fit, bank) < error(ml, bank)
    assert fit.bank.ability.probabilities(np.zeros(1)).min() > 1e-3  # of scores that nobody had too
    assert model == "nominal" or (fit.bank.ability.a > 0).all()
    assert np.isfinite(fit.standard_errors()["se"]).all()
    answers = sample(bank, 10_000)
    pooled, ml = (f(answers, irt=model) for f in (psycat.calibrate, calibrate_ml))
    assert error(pooled, ml.bank) < (0.008 if model in ("3pl", "4pl") else 0.001)


def test_stated_certainty_comes_true_from_thirty_students():
    sure, gaps, covered = [], [], []
    for seed in range(6):
        bank = psycat.random_bank(4, 42, rng=seed)
        fit = psycat.calibrate(sample(bank, 30, seed), bank.q)
        new, alpha = psycat.generate_responses(bank, 1000, population="mv-0.5", rng=100 + seed)
        scores = psycat.score(fit.bank, new)
        right = (scores["alpha"].to_numpy() == alpha.to_numpy()).all(axis=1)
        sure.append(scores["map_probability"].mean() - right.mean())
        gaps.append(fit.accuracy().pattern - right.mean())
        table, truth = fit.standard_errors(), bank.diagnosis.tables
        covered.append(((table["lower"] < truth) & (truth < table["upper"])).mean())
    assert abs(np.mean(sure)) < 0.03
    assert abs(np.mean(gaps)) < 0.04
    assert 0.91 < np.mean(covered) < 0.98


def test_intervals_of_ability_allow_for_the_error_of_the_scale():
    covered = []
    for seed in range(12):
        bank = psycat.random_bank(n_items=80, model="2pl", rng=seed)
        fitted = quietly(psycat.calibrate, sample(bank, 30, seed), irt="2pl").bank
        new, theta = psycat.generate_responses(bank, 300, rng=100 + seed)
        scores = psycat.score(fitted, new)
        covered.append(np.mean(abs(scores["theta"].data - theta) < 1.96 * scores["theta_se"].data))
    assert 0.92 < np.mean(covered) < 0.99
    assert fitted.ability.scale_error.origin_se == pytest.approx(30**-0.5, rel=0.1)


def test_an_odd_item_keeps_its_own_values():
    q = np.tile(Q, (6, 1))
    guess = np.where(np.arange(36) == 0, 0.7, 0.1)
    fit = psycat.calibrate(draw(psycat.ItemBank.dina(q, guess, 0.1), 200), q)
    assert fit.bank.guess.iloc[0] == pytest.approx(0.7, abs=0.08)
    assert fit.bank.table(4)["01"] < 0.16  # and the others' shape is learnt

    bank = psycat.ItemBank.irt(np.where(np.arange(40) == 0, 0.2, 1.6), np.linspace(0, 1, 40))
    assert psycat.calibrate(draw(bank, 300), irt="2pl").bank.ability.a[0] < 0.45


def test_the_likelihood_is_the_maximum_and_is_found_when_asked_for(true, small, monkeypatch):
    calls, search = [], fitting.fit_diagnostic
    monkeypatch.setattr(fitting, "fit_diagnostic", lambda *a: calls.append(1) or search(*a))
    answers = small.astype(float).assign(I1=1.0)  # which maximum likelihood leaves out
    fit = quietly(psycat.calibrate, answers, true.q, irt="2pl", n_starts=1)
    fit.accuracy(), fit.standard_errors(), fit.irt.standard_errors()
    assert (calls, fit.converged, fit.n, fit.estimation) == ([], True, 30, "pooled")
    assert fit.unestimated.tolist() == ["I1"]
    fit, ml = (
        pickle.loads(pickle.dumps(fit)),
        quietly(calibrate_ml, answers, true.q, irt="2pl", n_starts=1),
    )
    assert (fit.loglik, fit.bic, fit.irt.loglik) == (ml.loglik, ml.bic, ml.irt.loglik)
    pd.testing.assert_frame_equal(fit.item_fit(), ml.item_fit())
    assert "maximum likelihood: the log-likelihood" in str(fit.summary())
    assert "pooled:" not in str(ml.summary())
    with pytest.raises(ValueError, match="pooled"):
        psycat.calibrate(small, true.q, estimation="bayes")


def test_a_few_answers_to_every_item_give_a_bank(true):
    answers = sample(true, 20).mask(np.random.default_rng(0).random((20, 35)) < 0.85)
    fit = quietly(psycat.calibrate, answers, true.q)
    assert fit.bank.in_use.mean() > 0.7
    assert is_monotone(fit.bank)
    with pytest.raises(ValueError, match="needs maximum likelihood"):
        _ = fit.loglik
    assert "needs maximum likelihood" in str(fit.summary())
    assert repr(fit).endswith("20 examinees: converged")


@pytest.mark.parametrize("n", [30, 600])
def test_symmetries(true, n):
    answers, rng = sample(true, n), np.random.default_rng(0)
    weights = rng.uniform(0.5, 2, n)
    fit = psycat.calibrate(answers, true.q, irt="2pl", weights=weights)
    rows, items = rng.permutation(n), rng.permutation(true.items)
    other = psycat.calibrate(
        answers.iloc[rows][items], true.q.loc[items, ::-1], irt="2pl", weights=9 * weights[rows]
    ).bank.subset(true.items)
    turned = other.probabilities().rename(columns=lambda pattern: pattern[::-1]).sort_index(axis=1)
    assert turned.to_numpy() == pytest.approx(fit.bank.probabilities().to_numpy(), abs=2e-4)
    assert other.ability.parameters == pytest.approx(fit.bank.ability.parameters, abs=1e-6)


def test_frequencies_count_examinees_and_unequal_sampling_weights_count_less(true, small):
    twice = psycat.calibrate(pd.concat([small, small], ignore_index=True), true.q, irt="2pl")
    counted = psycat.calibrate(small, true.q, irt="2pl", weights=[2] * 30, weighting="frequency")
    assert counted.bank == twice.bank
    uneven = psycat.calibrate(small, true.q, irt="2pl", weights=[1, 5] * 15)
    worth = 90**2 / (15 * 26)
    assert uneven.bank.diagnosis.tally.examinees.sum() == pytest.approx(worth, abs=0.01)
    assert uneven.bank.ability.scale_error.origin_se > worth**-0.5
    assert np.isfinite(uneven.standard_errors()["se"]).all()


@pytest.mark.parametrize(
    "options",
    [
        {"n_categories": 3},
        {"levels": 3},
        {"hierarchy": [("A1", "A2"), ("A2", "A3")]},
    ],
)
def test_steps_levels_and_hierarchies(options):
    bank = psycat.random_bank(3, 35, rng=2, **options)
    steps = {"sequential": True, "categories": [0, 1, 2]}
    given = steps if "n_categories" in options else options
    answers = psycat.generate_responses(bank, 40, rng=0)[0]
    fit = quietly(psycat.calibrate, answers, bank.q, **given)
    assert is_monotone(fit.bank)
    new = psycat.generate_responses(bank, 500, rng=1)
    right = [
        (psycat.score(b, new[0])["alpha"].data == new[1]).all(axis=1).mean()
        for b in (bank, fit.bank, psycat.update_bank(fit.bank, new[0]))
    ]
    assert right[1] > right[0] - 0.15
    assert right[2] > right[0] - 0.05
    assert fit.accuracy().pattern == pytest.approx(right[1], abs=0.1)
    assert np.isfinite(fit.standard_errors()["se"]).all()


@pytest.mark.parametrize("distribution", ["independent", "higher_order"])
def test_other_distributions(true, small, distribution):
    fit = psycat.calibrate(small, true.q, distribution=distribution)
    assert fit.bank.prior.min() > 0.01
    assert np.isfinite(fit.population()["se"]).all()


def test_items_of_many_attributes_are_monotone_too():
    q = np.vstack([np.eye(9, dtype=int)] * 2 + [np.ones(9, int)])
    bank = psycat.ItemBank.acdm(q, guess=0.1, slip=0.1)
    assert is_monotone(psycat.calibrate(draw(bank, 200), q).bank)


@pytest.mark.parametrize("hierarchy", [None, [("A1", "A2"), ("A4", "A3")]])
def test_pooling_pairs_solves_the_quadratic_programme(hierarchy):
    q, rng = [[1, 1, 1, 1], [1, 0, 1, 1], [0, 1, 0, 0]], np.random.default_rng(0)
    part = psycat.ItemBank.gdina(q, guess=0.2, slip=0.2, hierarchy=hierarchy).diagnosis
    exact, ordered = (kind(part, monotone=True) for kind in (DiagnosticItems, OrderedItems))
    effects = ordered.first_effects()
    for counts in rng.uniform(1, 9, (5, len(exact.held), 2)):
        best = exact.maximise(counts, exact.held, exact.first_effects())
        assert ordered.maximise(counts, exact.held, effects) == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("free", [False, ["I1", "I9"]])
def test_groups_have_their_own_priors(true, free):
    weak = psycat.MultivariateNormal(0.5, 0.8)
    parts = sample(true, 40), psycat.generate_responses(true, 25, population=weak, rng=1)[0]
    answers, groups = pd.concat(parts, ignore_index=True), ["a"] * 40 + ["b"] * 25
    fit = psycat.calibrate(answers, true.q, irt="2pl", groups=groups, free=free)
    first, second = fit.bank_for("a"), fit.bank_for("b")
    assert second.prior["000"] > first.prior["000"] + 0.1
    assert second.theta_mean < first.theta_mean - 0.3
    assert (first.table("I9") != second.table("I9")).any() == bool(free)
    assert error(fit, true) < 0.09
    assert 0.8 < fit.accuracy().pattern < 1
    assert np.isfinite([*fit.standard_errors()["se"], *fit.irt.population()["se"]]).all()


def test_new_items_learn_from_the_fixed_ones():
    q = pd.DataFrame(np.tile(Q, (5, 1)), columns=Q.columns)
    bank = psycat.ItemBank.dina(q, 0.45, 0.05)
    fixed = psycat.ItemBank.gdina(q[:24], bank.subset(range(24)).diagnosis.tables)
    fit = psycat.calibrate(draw(bank, 15), q[24:], fixed=fixed)
    assert (fit.bank.probabilities()[:24] == fixed.probabilities()).all(axis=None)
    assert error(fit, bank) < 0.015

    bank = psycat.ItemBank.irt(2.4, np.linspace(-1, 1, 30))
    fit = psycat.calibrate(draw(bank, 25), fixed=bank.subset(range(24)))
    assert fit.bank.ability.a[24:] == pytest.approx(2.4, abs=0.25)


class Ogive(psycat.ItemModel):
    def start(self, n_categories, n_attributes):
        return {"a": 1.0, "d": 0.0}

    def probabilities(self, parameters, states):
        z = parameters[:, :1] * states + parameters[:, 1:]
        return np.stack([ndtr(-z), ndtr(z)], axis=1)


class Binomial(psycat.ItemModel):
    latent = "attributes"

    def start(self, n_categories, n_attributes):
        return {"low": 0.3, "high": 0.7}

    def bounds(self, n_categories, n_attributes):
        return {"low": (0.001, 0.999), "high": (0.001, 0.999)}

    def probabilities(self, parameters, states):
        p = parameters[:, :1] + np.diff(parameters) * states.mean(axis=1)
        return stats.binom.pmf(np.arange(3)[:, None], 2, p[:, None])


def test_own_item_models():
    values = {"a": np.linspace(0.6, 1.2, 20), "d": np.tile([-0.8, -0.2, 0.3, 0.9], 5)}
    bank = psycat.ItemBank.from_parameters(Ogive(), values)
    answers = sample(bank, 30)
    fit, ml = (quietly(f, answers, irt=Ogive()) for f in (psycat.calibrate, calibrate_ml))
    assert error(fit, bank) < error(ml, bank)

    # A user's model need not be monotone: the last item is reversed.
    q = np.tile(Q, (3, 1))
    values = {"low": [0.15] * 17 + [0.8], "high": [0.85] * 17 + [0.2]}
    bank = psycat.ItemBank.from_parameters(Binomial(), values, q, n_categories=3)
    options = {"model": Binomial(), "sequential": True, "categories": [0, 1, 2]}
    for n, limit in ((30, 0.08), (3000, 0.01)):
        fit = quietly(psycat.calibrate, sample(bank, n), q, **options)
        assert error(fit, bank) < limit
        assert np.diff(fit.bank.diagnosis.own_parameters[-1]) < -0.3


def test_a_miskeyed_item_is_retired_although_the_bank_is_monotone(true):
    answers = sample(true, 100)
    for options in ({"q": true.q}, {"irt": "2pl"}):
        with pytest.warns(CalibrationWarning, match="'I2' is answered better by weaker"):
            fit = psycat.calibrate(answers.assign(I2=1 - answers["I2"]), **options)
        assert fit.bank.items[~fit.bank.in_use].tolist() == ["I2"]


def test_the_iteration_limit(true, small):
    for options, limit in itertools.product(({"q": true.q}, {"irt": "2pl"}), (2, 3)):
        with pytest.warns(CalibrationWarning, match="did not converge"):
            assert not psycat.calibrate(small, max_iter=limit, **options).converged


def test_a_very_easy_item_of_a_users_model_keeps_an_ordinary_slope():
    class Ogive(psycat.ItemModel):
        def start(self, n_categories, n_attributes):
            return {"a": 1.0, "b": 0.0}

        def probabilities(self, parameters, states):
            p = ndtr(parameters[:, :1] * (states - parameters[:, 1:]))
            return np.stack([1 - p, p], axis=1)

    answers, _ = psycat.generate_responses(
        psycat.random_bank(n_items=300, model=Ogive(), rng=78), 1000, rng=72
    )
    fit = quietly(psycat.calibrate, answers, irt=Ogive(), max_iter=62)
    assert fit.bank.parameters()["a"].max() < 4
