"""Agreement with R's GDINA 2.9.12 and mirt 1.46.1 on real data."""

import functools
import json

import numpy as np
import pandas as pd
import pytest

import psycat

from .helpers import ability_loglik, calibrate_ml, loglik, read

pytestmark = pytest.mark.compiled

SAME_MAXIMUM = [
    *(f"ecpe_{model}" for model in ("DINA", "DINO", "ACDM", "LLM", "RRUM", "GDINA", "GDINA_mono")),
    "fraction_DINA",
    "timss11_aut_GDINA",
]
OTHERS = [
    *(f"fraction_{model}" for model in ("DINO", "ACDM", "LLM", "RRUM", "GDINA", "DINA_ho2pl")),
    "ecpe_GDINA_ho2pl",
]


def load(shared, name):
    return json.loads((shared / "reference" / f"{name}.json").read_text())


@functools.cache
def refit(shared, name):
    reference = load(shared, f"gdina/{name}")
    options = reference["options"]
    return reference, calibrate_ml(
        *read(shared, reference["data"]),
        model=options["model"],
        distribution=options["att.dist"].replace(".", "_"),
        monotone=options["mono.constraint"],
    )


@pytest.mark.parametrize("name", SAME_MAXIMUM + OTHERS)
def test_the_likelihood_is_as_high(shared, name):
    reference, fit = refit(shared, name)
    assert fit.converged
    assert fit.loglik > reference["loglik"] - 0.01
    assert fit.n_parameters == reference["npar"]
    answers, _ = read(shared, reference["data"])
    assert fit.loglik == pytest.approx(
        loglik(answers, fit.bank.probabilities(), fit.prior), abs=0.01
    )


@pytest.mark.parametrize("name", SAME_MAXIMUM)
def test_parameters_and_standard_errors(shared, name):
    reference, fit = refit(shared, name)
    assert (fit.aic, fit.bic) == pytest.approx((reference["AIC"], reference["BIC"]), abs=0.02)
    for item in reference["items"]:
        np.testing.assert_allclose(
            fit.bank.table(item["item"])[item["groups"]], item["prob"], atol=4e-3
        )
    if name != "fraction_DINA":  # where patterns share classes, and GDINA splits them at random
        np.testing.assert_allclose(
            fit.prior[reference["classes"]], reference["class_prob"], atol=1e-3
        )
    for number, method in enumerate(["opg_by_item", "opg_items", "opg"], 1):
        table = fit.standard_errors(method)["se"]
        for item in reference["items"]:
            names = [f"P({group})" for group in item["groups"]]
            if name.endswith(("_DINA", "_DINO")):
                names = np.where(np.equal(item["prob"], item["prob"][0]), "guess", "slip")
            found = table[item["item"]][names]
            np.testing.assert_allclose(found, item[f"se_type{number}"], rtol=0.03)


def test_checks(shared):
    _, fit = refit(shared, "ecpe_GDINA")
    reference = load(shared, "gdina/ecpe_GDINA_diagnostics")
    expected = reference["modelfit"]
    np.testing.assert_allclose(
        fit.model_fit()[["m2", "df", "rmsea2", "srmsr", "rmsea2_lower", "rmsea2_upper"]],
        [*(expected[key] for key in ("M2", "M2.df", "RMSEA2", "SRMSR")), *expected["RMSEA2.CI"]],
        rtol=1e-4,
    )

    expected, check = reference["Qval"], fit.validate_q()
    for key, table in (("PVAF", check.pvaf), ("varsigma", check.variance)):
        np.testing.assert_allclose(
            table[expected[key]["rows"]].T, expected[key]["values"], atol=1e-3
        )
    assert check.suggested.astype(str).sum(axis=1).tolist() == expected["suggested_q"]

    expected, tests = reference["modelcomp"], fit.wald_tests("opg_items")
    for key, column in (("stats", "statistic"), ("df", "df"), ("adj_p", "p_adjusted")):
        np.testing.assert_allclose(tests[column], np.ravel(expected[key]["values"]), 2e-3, 3e-3)
    assert fit.simpler_models("opg_items").str.upper().tolist() == expected["selected"]

    expected, accuracy = reference["CA"], fit.accuracy()
    assert accuracy.pattern == pytest.approx(expected["tau"], abs=1e-3)
    np.testing.assert_allclose(accuracy.attributes, expected["tau_k"], atol=1e-3)
    order = expected["matrix"]["rows"]
    np.testing.assert_allclose(
        accuracy.confusion.loc[order, order], expected["matrix"]["values"], atol=5e-3
    )

    pairs = fit.pair_fit()  # GDINA simulates its expected values
    for key, column in (("correlation", "z_r"), ("log_odds", "z_log_odds")):
        simulated = pd.DataFrame(reference["itemfit"][key])["zstat"]
        np.testing.assert_allclose(abs(pairs[column]), simulated, atol=0.6)


@pytest.mark.parametrize("name", ["ecpe_2PL", "ecpe_Rasch", "fraction_2PL"])
def test_logistic_models(shared, name):
    reference = load(shared, f"mirt/{name}")
    fit = calibrate_ml(read(shared, reference["data"])[0], irt=reference["itemtype"])
    assert (fit.loglik, fit.bic) == pytest.approx((reference["loglik"], reference["BIC"]), abs=0.01)
    np.testing.assert_allclose(
        [fit.bank.a, fit.bank.b], [reference["a"], reference["b"]], atol=1e-3
    )
    assert fit.bank.theta_sd**2 == pytest.approx(reference["latent_variance"], abs=1e-3)


def test_rasch_with_a_wide_ability_distribution(shared):
    """mirt's grid ends at 6, which here is 2.6 SDs: its likelihood is not that of a normal."""
    reference, (answers, _) = load(shared, "mirt/fraction_Rasch"), read(shared, "fraction")
    fit = calibrate_ml(answers, irt="rasch")
    theirs = fit.bank.with_irt(b=reference["b"], theta_sd=reference["latent_variance"] ** 0.5)
    assert fit.loglik == pytest.approx(ability_loglik(answers, fit.bank), abs=0.01)
    assert fit.loglik > ability_loglik(answers, theirs)
    np.testing.assert_allclose(fit.bank.b, reference["b"], atol=0.02)
    # mirt 1.46.1 with quadpts=201 and theta_lim=c(-20, 20)
    assert (fit.loglik, fit.bank.theta_sd**2) == pytest.approx((-4797.16503, 5.456794), abs=1e-3)


def test_logistic_checks(shared):
    """The figures are from mirt's M2, itemfit, and coef with IRTpars and printSE."""
    fit = calibrate_ml(read(shared, "ecpe")[0], irt="2pl")
    figures, items = fit.model_fit(), fit.item_fit().head(5)
    np.testing.assert_allclose(figures[["m2", "df", "srmsr"]], [648.4053, 350, 0.02291972], 1e-5)
    np.testing.assert_allclose(items["s_x2"], [13.712, 25.584, 16.287, 18.082, 23.6], atol=1e-3)
    assert items["df"].tolist() == [20, 20, 19, 19, 19]
    expected = [0.0619616, 0.1721329, 0.06203791, 0.2960674]
    np.testing.assert_allclose(fit.standard_errors()["se"].head(4), expected, 1e-4)


def test_the_manual_s_recipes_give_personparm(shared):
    reference, fit = refit(shared, "ecpe_GDINA")
    theirs = reference["persons"]
    answers = read(shared, "ecpe")[0][: len(theirs["eap"])]
    scores = psycat.score(fit.bank.with_prior(fit.prior), answers)
    assert ["".join(map(str, row)) for row in 1 * (scores["mastery"] > 0.5).values] == theirs["eap"]
    assert scores["map_pattern"].values.tolist() == theirs["map"]
