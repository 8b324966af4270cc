import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

import psycat
from psycat.calibration import CalibrationWarning, diagnostic
from psycat.calibration import shared_sums as tables

from .helpers import Q, ability_loglik, all_q_vectors, calibrate_ml, draw, loglik, make_bank

MODELS = ["dina", "dino", "acdm", "llm", "rrum", "gdina"]
LOGISTIC = psycat.ItemBank.irt(a=[0.8, 1.2, 1.6, 1.0, 1.4], b=[-1, -0.5, 0, 0.5, 1])


def own_loglik(answers, fit):
    return loglik(answers, fit.bank.probabilities(), fit.prior)


@pytest.mark.parametrize("model", MODELS)
def test_each_model_is_recovered(model):
    bank = make_bank(model, prior=[0.3, 0.1, 0.2, 0.4])
    answers = draw(bank, 20_000)
    fit = calibrate_ml(answers, Q, model=model)
    assert fit.converged is True
    assert fit.loglik == pytest.approx(own_loglik(answers, fit))
    assert fit.loglik > loglik(answers, bank.probabilities(), bank.prior)
    np.testing.assert_allclose(fit.bank.probabilities(), bank.probabilities(), atol=0.05)
    np.testing.assert_allclose(fit.prior, bank.prior, atol=0.02)
    assert fit.n_parameters == 3 + 8 + 2 * {"dina": 2, "dino": 2, "gdina": 4}.get(model, 3)
    assert (fit.bank.models == model).all()


def test_models_by_item_reach_the_maximum_of_a_general_optimiser(answers):
    models = dict.fromkeys("abcd", "dina") | {"f": "R-RUM", "e": "llm"}
    fit = calibrate_ml(answers, Q, model=models)
    rows = answers.value_counts()
    y, alpha = np.array(rows.index.tolist()), np.array([[0, 0], [0, 1], [1, 0], [1, 1]])

    def cost(x):
        p = [expit(x[2 * item + alpha[:, item % 2]]) for item in range(4)]
        p += [
            expit(x[8] + alpha @ x[9:11]),
            np.exp(-np.exp(x[11]) - (1 - alpha) @ np.exp(x[12:14])),
        ]
        likelihoods = np.exp(y @ np.log(p) + (1 - y) @ np.log1p(-np.array(p)))
        return -rows.to_numpy() @ np.log(likelihoods @ softmax(x[14:]))

    best = minimize(cost, np.r_[[-1, 1] * 4, -1, 1, 1, -2, 0, 0, np.zeros(4)])
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-3)
    assert fit.bank.models[["e", "f"]].tolist() == ["llm", "rrum"]


@pytest.mark.parametrize("model", ["gdina", "acdm", "llm", "rrum"])
def test_monotonicity_binds(model):
    tables = [[0.1, 0.9]] * 4 + [[0.4, 0.1, 0.9, 0.7], [0.1, 0.4, 0.5, 0.9]]
    answers = draw(psycat.ItemBank.gdina(Q, tables), 2000)
    free, bound = (calibrate_ml(answers, Q, model=model, monotone=on) for on in (False, True))
    assert free.bank.table("e")["01"] < free.bank.table("e")["00"] - 0.05
    table = bound.bank.table("e").to_numpy().reshape(2, 2)
    assert min(np.diff(table, axis=0).min(), np.diff(table, axis=1).min()) > -1e-9
    assert bound.loglik == pytest.approx(own_loglik(answers, bound))
    assert bound.loglik < free.loglik
    assert bound.standard_errors()["se"].between(0, 1).all()


def test_independent_attributes():
    answers = draw(make_bank(prior=np.outer([0.3, 0.7], [0.6, 0.4]).ravel()), 10_000)
    fit = calibrate_ml(answers, Q, distribution="independent")
    assert np.linalg.det(fit.prior.to_numpy().reshape(2, 2)) == pytest.approx(0, abs=1e-12)
    np.testing.assert_allclose(fit.population()["estimate"], [0.7, 0.4], atol=0.03)
    assert fit.n_parameters == 16 + 2
    assert fit.loglik == pytest.approx(own_loglik(answers, fit))


def test_a_higher_order_trait_reproduces_any_two_attributes(answers, fit):
    higher = calibrate_ml(answers, Q, distribution="higher-order")
    assert higher.loglik == pytest.approx(fit.loglik, abs=0.01)
    table = higher.population()
    assert table["se"].filter(like="slope").isna().all()  # four parameters for three masses
    assert table["se"].filter(like="masters").between(0.005, 0.05).all()


@pytest.mark.compiled
def test_higher_order_curves_are_recovered():
    slopes, intercepts = np.array([1, 1.5, 2, 1.2]), np.array([-0.5, 0, 0.5, 1])
    bank = make_bank("dina", all_q_vectors(4, 28))
    theta = np.random.default_rng(0).normal(size=(20_000, 1))
    mastery, alpha = expit(intercepts + slopes * theta), bank.diagnosis.patterns.alpha
    prior = np.where(alpha[:, None], mastery, 1 - mastery).prod(axis=2).mean(axis=1)
    answers = draw(bank.with_prior(prior), 10_000)
    table = calibrate_ml(answers, bank.q, model="dina", distribution="higher_order").population()
    for name, truth in (("slope", slopes), ("intercept", intercepts)):
        rows = table.filter(like=name, axis=0)
        assert (abs(rows["estimate"] - truth) < 3.5 * rows["se"]).all()
        assert (rows["se"] < 0.2).all()


@pytest.mark.parametrize("irt", ["rasch", "2pl", "3pl"])
def test_logistic_models_are_recovered(irt):
    a, c, sd = LOGISTIC.a, 0.2 * (irt == "3pl"), 1.0
    if irt == "rasch":
        a, sd = 1.0, 1.5
    bank = psycat.ItemBank.irt(a=a, b=LOGISTIC.b, c=c, theta_sd=sd)
    answers = draw(bank, 4000)
    fit = calibrate_ml(answers, irt=irt)
    assert fit.converged is True
    assert fit.loglik == pytest.approx(ability_loglik(answers, fit.bank), abs=0.02)
    assert fit.loglik > ability_loglik(answers, bank)
    assert fit.n_parameters == {"rasch": 6, "2pl": 10, "3pl": 15}[irt]
    table = fit.standard_errors()
    for name in table.index.unique("parameter"):
        rows = table.xs(name, level="parameter")
        assert (abs(rows["estimate"] - getattr(bank, name)) < 3.5 * rows["se"]).all()
    assert fit.bank.theta_sd == pytest.approx(sd, abs=0.1)


def test_the_prior_on_guessing_pulls():
    answers = draw(LOGISTIC, 300)
    fit = calibrate_ml(answers, irt="3pl", guess_prior=(1001, 9001))
    np.testing.assert_allclose(fit.bank.c, 0.1, atol=0.003)


def test_both_kinds_in_one_call_equal_each_alone(answers, fit):
    assert fit.loglik == calibrate_ml(answers, Q).loglik
    alone = calibrate_ml(answers, irt="2pl")
    assert fit.irt.loglik == alone.loglik == alone.irt.loglik
    pd.testing.assert_series_equal(fit.bank.a, alone.bank.a)


def test_frequency_weights_equal_repeated_rows(answers, fit):
    counts = answers.value_counts()
    weighted = calibrate_ml(
        counts.index.tolist(), Q, irt="2pl", weights=counts.tolist(), weighting="frequency"
    )
    assert (weighted.loglik, weighted.bic) == pytest.approx((fit.loglik, fit.bic))
    np.testing.assert_allclose(weighted.standard_errors(), fit.standard_errors(), atol=1e-6)
    np.testing.assert_allclose(weighted.bank.a, fit.bank.a, atol=1e-6)


def test_the_scale_of_sampling_weights_does_not_matter(answers, fit):
    weights = np.random.default_rng(0).gamma(2, size=len(answers))
    first, second = (calibrate_ml(answers, Q, weights=weights * scale) for scale in (1, 300))
    assert first.n == pytest.approx(len(answers))
    np.testing.assert_allclose(first.standard_errors(), second.standard_errors(), atol=1e-6)
    inflation = first.standard_errors()["se"] / fit.standard_errors()["se"]
    assert inflation.median() == pytest.approx(1.5**0.5, abs=0.08)  # Kish's design effect
    equal = calibrate_ml(answers, Q, weights=np.full(len(answers), 17), weighting="sampling")
    assert equal.loglik == pytest.approx(fit.loglik)


def test_new_items_join_a_fixed_bank():
    truth = make_bank("dina", prior=[0.1, 0.2, 0.2, 0.5])
    old = make_bank("dina").subset("ebcda").with_metadata(topic=list("vwxyz"))
    answers = draw(truth, 5000).drop(columns="e")
    fit = calibrate_ml(answers, Q.loc[["f", "a"], ::-1], model={"f": "gdina"}, fixed=old)
    assert fit.bank.items.tolist() == list("ebcdaf")
    assert fit.bank.subset(old.items) == old
    assert fit.n_parameters == 4 + 3
    np.testing.assert_allclose(fit.bank.table("f"), truth.table("f"), atol=0.06)
    np.testing.assert_allclose(fit.prior, truth.prior, atol=0.03)
    assert fit.standard_errors().index.unique("item").tolist() == ["f"]


def test_a_fixed_table_counts_whatever_its_label(answers):
    # Version 0.1 took any label, and stored it.
    old = make_bank()
    old = old.replace(diagnosis=dataclasses.replace(old.diagnosis, models=np.full(6, "dina")))
    fit = calibrate_ml(answers, Q, fixed=old)
    assert fit.loglik == pytest.approx(loglik(answers, old.probabilities(), fit.prior))
    assert fit.standard_errors().empty


@pytest.mark.parametrize("guess", [0, 0.2])
def test_fixed_items_set_the_scale_of_ability(guess):
    truth = psycat.ItemBank.irt(LOGISTIC.a, LOGISTIC.b, guess, theta_mean=0.7, theta_sd=1.3)
    old = truth.subset(range(4)).with_irt(LOGISTIC.a[:4], LOGISTIC.b[:4], guess)
    fit = calibrate_ml(draw(truth, 20_000), fixed=old)
    assert fit.bank.b[:4].tolist() == old.b.tolist()
    assert (fit.bank.a[4], fit.bank.b[4]) == pytest.approx((1.4, 1), abs=0.15)
    table = fit.population()
    assert (abs(table["estimate"] - [0.7, 1.3]) < 3.5 * table["se"]).all()


@pytest.mark.compiled
def test_new_items_are_calibrated_from_adaptive_tests():
    rng = np.random.default_rng(0)
    truth = psycat.ItemBank.irt(a=rng.uniform(1, 2, 80), b=rng.normal(size=80))
    full = draw(truth, 6000).to_numpy()
    given, estimate = np.zeros(full.shape, bool), np.zeros(len(full))
    for step in range(12):  # an up-and-down test on the 70 old items
        gaps = np.where(given[:, :70], np.inf, abs(truth.b.to_numpy()[:70] - estimate[:, None]))
        chosen = np.arange(len(full)), gaps.argmin(axis=1)
        given[chosen] = True
        estimate += (2 * full[chosen] - 1) / (1 + step / 2)
    given[:, 70:] = rng.random((len(full), 10)) < 0.2
    fit = calibrate_ml(np.where(given, full, np.nan), fixed=truth.subset(range(70)))
    errors = fit.standard_errors()
    expected = np.column_stack([truth.a[70:], truth.b[70:]]).ravel()
    assert (abs(errors["estimate"] - expected) < 3.5 * errors["se"]).all()
    with pytest.warns(CalibrationWarning, match="adaptive test"):
        assert np.isnan(fit.model_fit()["srmsr"])
    assert fit.item_fit()["rmsd"].iloc[70:].max() < 0.05


def test_an_attribute_is_turned_the_right_way_round(answers, fit, monkeypatch):
    orderly = diagnostic.DiagnosticModel.start

    def upside_down(model, generator=None):
        run = orderly(model, generator)
        return run._replace(items=1 - run.items)

    monkeypatch.setattr(diagnostic.DiagnosticModel, "start", upside_down)
    for distribution in ("saturated", "higher_order"):
        turned = calibrate_ml(answers, Q, distribution=distribution)
        np.testing.assert_allclose(turned.bank.probabilities(), fit.bank.probabilities(), atol=2e-3)
        np.testing.assert_allclose(turned.prior, fit.prior, atol=2e-3)


def test_starts_and_threads_give_one_result(monkeypatch):
    monkeypatch.setattr(tables, "cut_slabs", lambda n_rows, *_: [slice(0, 9), slice(9, n_rows)])
    answers, state = draw(make_bank(), 60, seed=3), np.random.get_state()[1].copy()  # noqa: NPY002
    fits = [calibrate_ml(answers, Q, n_starts=3, n_jobs=n_jobs, tol=0.01) for n_jobs in (1, 2)]
    assert fits[0].bank == fits[1].bank
    assert fits[0].loglik >= calibrate_ml(answers, Q, n_starts=1, tol=0.01).loglik
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_dropping_dead_classes_keeps_the_maximum(monkeypatch):
    q = all_q_vectors(3, 6)
    answers = draw(make_bank("dina", q, prior=[1, 0, 0, 0, 0, 0, 0, 1]), 200, seed=1)
    kept = calibrate_ml(answers, q, model="dina", n_starts=1)
    monkeypatch.setattr(diagnostic, "_FEW_CLASSES", 2)
    dropped = calibrate_ml(answers, q, model="dina", n_starts=1, tol=1e-9)
    assert dropped.loglik == pytest.approx(kept.loglik, abs=0.01)
    assert (dropped.prior == 0).any()
    assert dropped.loglik == pytest.approx(own_loglik(answers, dropped))


def test_one_attribute():
    answers = draw(make_bank(q=[[1]] * 4), 500)
    fit = calibrate_ml(answers, [[1]] * 4, model="llm")
    assert logit(fit.prior["1"]) == pytest.approx(0, abs=0.3)
    assert fit.validate_q().changes.empty
    assert fit.wald_tests().empty
    assert "A1" in repr(fit.summary())


def test_a_fit_can_come_back_from_another_process(answers):
    fit = calibrate_ml(answers, Q, model="llm")
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.standard_errors().equals(fit.standard_errors())


def test_a_progress_bar_on_request(answers, capsys):
    calibrate_ml(answers, Q, model="dina")
    assert not capsys.readouterr().err
    calibrate_ml(answers, Q, model="dina", progress=True)
    assert "calibrating" in capsys.readouterr().err


def test_a_fixed_bank_may_be_on_any_scale():
    answers = draw(LOGISTIC, 500)
    fits = []
    for mean, sd in ((0, 1), (500, 100)):
        a, b = LOGISTIC.a[:4] / sd, mean + sd * LOGISTIC.b[:4]
        old = psycat.ItemBank.irt(a, b, theta_mean=mean, theta_sd=sd)
        fits.append(calibrate_ml(answers, fixed=old))
    assert fits[1].loglik == pytest.approx(fits[0].loglik)
    assert fits[1].bank.b[4] == pytest.approx(500 + 100 * fits[0].bank.b[4])
    assert fits[1].population()["se"].tolist() == pytest.approx(100 * fits[0].population()["se"])


def test_a_rasch_bank_stays_one():
    old = psycat.ItemBank.irt(1.0, LOGISTIC.b[:4], theta_sd=1.3)
    assert calibrate_ml(draw(LOGISTIC, 500), fixed=old).bank.a.tolist() == [1] * 5


def test_an_empty_class_that_the_likelihood_wants_is_restored(answers, monkeypatch):
    orderly = diagnostic.DiagnosticModel.start
    monkeypatch.setattr(
        diagnostic.DiagnosticModel,
        "start",
        lambda model: orderly(model)._replace(populations=np.array([[0.4, 0, 0.2, 0.4]])),
    )
    assert calibrate_ml(answers, Q, model="dina").prior["01"] > 0.1


def test_more_starts_only_where_groups_are_thin(fit):
    assert fit.n_starts == 1
    few = draw(make_bank(prior=[0.45, 0.05, 0.05, 0.45]), 40, seed=1)
    assert calibrate_ml(few, Q, tol=1e-3).n_starts == 20
    assert "more parameters than examinees" in repr(calibrate_ml(few[:15], Q, n_starts=1).summary())
