import itertools
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax

import psycat
from psycat.calibration import CalibrationWarning, compare_fits, fit_checks
from psycat.diagnostics import information, mixture

from ..calibration.helpers import (
    Q,
    all_q_vectors,
    calibrate_ml,
    curves,
    draw,
    hessian,
    joint,
    make_bank,
)

ALPHA = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
ROWS = np.array(list(itertools.product([0, 1], repeat=6)))


def row_probabilities(p, prior):
    return np.exp(joint(ROWS, np.asarray(p), np.asarray(prior))).sum(axis=1)


def row_counts(answers):
    return np.bincount(answers.to_numpy(int) @ 2 ** np.arange(6)[::-1], minlength=64)


def diagnostic_twin(fit, inverse_link):
    """Return a fit's free parameters, and the probability of each row as a function of them."""
    table = fit.standard_errors()
    additive = table.index.get_level_values("item").isin(["e", "f"]) & (inverse_link is not None)
    table = table[~additive | ~table.index.get_level_values("parameter").str.startswith("P(")]

    def probabilities(x):
        p = [x[2 * item + ALPHA[:, item % 2]] for item in range(4)]
        for own in np.split(x[8:-3], 2):
            p.append(own if inverse_link is None else inverse_link(own[0] + ALPHA @ own[1:]))
        return row_probabilities(p, [*x[-3:], 1 - x[-3:].sum()])

    table = pd.concat([table, fit.population().filter(like="class", axis=0)[:3]])
    return table, probabilities


@pytest.mark.parametrize(
    ("model", "inverse_link"),
    [("gdina", None), ("acdm", np.asarray), ("llm", expit), ("rrum", np.exp)],
)
def test_standard_errors_match_a_numerical_hessian(answers, model, inverse_link):
    table, probabilities = diagnostic_twin(calibrate_ml(answers, Q, model=model), inverse_link)
    counts = row_counts(answers)
    curvature = hessian(lambda x: counts @ np.log(probabilities(x)), table["estimate"].to_numpy())
    np.testing.assert_allclose(table["se"], np.diag(np.linalg.inv(-curvature)) ** 0.5, rtol=1e-3)
    assert (table["lower"] < table["estimate"]).all()
    assert (table["estimate"] < table["upper"]).all()


@pytest.mark.parametrize("irt", ["2pl", "3pl"])
def test_logistic_standard_errors_match_a_numerical_hessian(irt):
    answers = draw(psycat.ItemBank.irt(a=1.5, b=np.linspace(-1, 1, 6), c=0.2), 3000)
    table = calibrate_ml(answers, irt=irt, tol=1e-7).standard_errors()
    theta, counts = np.linspace(-6, 6, 61), row_counts(answers)

    def objective(x):
        a, b, *guess = x.reshape(6, -1, 1).transpose(1, 0, 2)
        c = guess[0] if guess else 0
        p = row_probabilities(c + (1 - c) * expit(a * (theta - b)), softmax(-(theta**2) / 2))
        return counts @ np.log(p) + stats.beta.logpdf(guess, 5, 17).sum()

    curvature = hessian(objective, table["estimate"].to_numpy())
    np.testing.assert_allclose(table["se"], np.diag(np.linalg.inv(-curvature)) ** 0.5, rtol=5e-3)


def jacobian(function, point):
    steps = 1e-6 * np.eye(len(point))
    return np.array([function(point + step) - function(point - step) for step in steps]).T / 2e-6


def test_outer_products_match_numerical_gradients(answers, fit):
    table, probabilities = diagnostic_twin(fit, None)
    scores = jacobian(lambda x: np.log(probabilities(x)), table["estimate"].to_numpy())
    outer = (scores.T * row_counts(answers)) @ scores
    for method, size in (("opg", 19), ("opg_items", 16), ("opg_by_item", 2)):
        expected = np.diag(np.linalg.inv(outer[:size, :size]))[:16] ** 0.5
        np.testing.assert_allclose(fit.standard_errors(method)["se"][:size], expected, rtol=1e-4)
    assert fit.population("opg_items")["se"].isna().all()


def test_m2_and_srmsr_match_the_full_table(answers, fit):
    table, probabilities = diagnostic_twin(fit, None)
    point, pairs = table["estimate"].to_numpy(), list(itertools.combinations(range(6), 2))
    moments = np.array([*ROWS.T, *(ROWS[:, j] * ROWS[:, k] for j, k in pairs)])
    p = probabilities(point)
    residuals = moments @ (row_counts(answers) / len(answers) - p)
    weight = np.linalg.inv(moments @ (np.diag(p) - np.outer(p, p)) @ moments.T)
    slopes = weight @ moments @ jacobian(probabilities, point)
    weight -= slopes @ np.linalg.pinv(slopes.T @ np.linalg.inv(weight) @ slopes, 1e-12) @ slopes.T
    covariance = np.cov(ROWS.T, aweights=p, bias=True)
    gaps = answers.corr().to_numpy() - covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))

    figures = fit.model_fit()
    assert figures["m2"] == pytest.approx(len(answers) * residuals @ weight @ residuals, rel=1e-4)
    assert figures["df"] == 21 - np.linalg.matrix_rank(slopes, 1e-6)
    assert figures["srmsr"] == pytest.approx(np.mean(gaps[np.triu_indices(6, 1)] ** 2) ** 0.5)
    assert figures["bic"] == pytest.approx(19 * np.log(2000) - 2 * fit.loglik)
    np.testing.assert_allclose(fit.pair_fit().eval("r - expected_r"), gaps[np.triu_indices(6, 1)])


def test_m2_is_withheld_with_a_reason(answers, fit, monkeypatch):
    with pytest.warns(CalibrationWarning, match="no degrees of freedom"):
        figures = calibrate_ml(answers[list("abc")], irt="2pl").model_fit()
    assert figures[["m2", "p", "rmsea2"]].isna().all()
    monkeypatch.setattr(fit_checks, "MOST_MOMENTS", 20)
    with pytest.warns(CalibrationWarning, match="21 moments, and the limit is 20"):
        assert np.isfinite(fit.model_fit()["srmsr"])


def test_margins_are_not_trusted_when_answers_chose_the_items(answers):
    routed = answers.copy()
    routed.loc[answers["a"] == 1, "c"] = routed.loc[answers["a"] == 0, "e"] = np.nan
    fit = calibrate_ml(routed, Q, fixed=make_bank())
    assert fit.item_fit().columns.tolist() == ["n", "observed", "rmsd"]
    assert "no M2 or SRMSR" in repr(fit.summary())
    with pytest.raises(ValueError, match="adaptive test"):
        fit.pair_fit()


def test_item_fit_matches_the_full_table(answers, fit):
    theta = np.linspace(-6, 6, 61)
    p = row_probabilities(curves(fit.bank, theta), softmax(-(theta**2) / 2))
    totals, counts = ROWS.sum(axis=1), row_counts(answers)
    sizes = np.bincount(totals, counts)[1:-1]
    expected = (np.bincount(totals, p * ROWS[:, 4]) / np.bincount(totals, p))[1:-1]
    observed = np.bincount(totals, counts * ROWS[:, 4])[1:-1] / sizes
    row = fit.irt.item_fit().loc["e"]
    statistic = sizes @ ((observed - expected) ** 2 / (expected * (1 - expected)))
    assert (row["s_x2"], row["df"]) == pytest.approx((statistic, 3), rel=1e-3)

    fitted = fit.bank.probabilities()
    posterior = softmax(joint(answers, fitted.to_numpy(), fit.prior.to_numpy()), axis=1)
    gaps = answers.T.to_numpy() @ posterior / posterior.sum(axis=0) - fitted
    np.testing.assert_allclose(fit.item_fit()["rmsd"], (gaps**2 @ fit.prior) ** 0.5, atol=1e-5)


def test_a_wrong_model_is_found_out(answers, fit):
    dina = calibrate_ml(answers, Q, model="dina")
    astray = calibrate_ml(answers, Q.set_axis(list("adcefb")), model="dina")
    assert astray.model_fit()["p"] < 1e-6 < 0.01 < fit.model_fit()["p"]
    assert astray.pair_fit()["p_r"].min() < 0.01 < fit.pair_fit()["p_r"].min()
    test = fit.likelihood_ratio_test(dina)
    assert (test["statistic"], test["df"]) == pytest.approx((2 * (fit.loglik - dina.loglik), 4))
    assert test["p"] == pytest.approx(stats.chi2.sf(test["statistic"], 4))
    table = compare_fits({"dina": dina, "gdina": fit, "2pl": fit.irt})
    assert table["p"].notna().tolist() == [True, False, False]
    assert table["aic"].idxmin() == "gdina"


def test_likelihood_ratios_need_nested_fits_of_the_same_answers(answers, fit):
    def refit(y=answers, q=Q, **options):
        return calibrate_ml(y, q, **{"tol": 0.01, "n_starts": 1} | options)

    dina, hierarchy = refit(model="dina"), [("add", "carry")]
    assert fit.irt.likelihood_ratio_test(refit(q=None, irt="rasch"))["df"] == 5
    assert dina.likelihood_ratio_test(refit(model="dina", hierarchy=hierarchy))["df"] == 1
    assert fit.likelihood_ratio_test(refit(answers.iloc[:, ::-1], model="llm"))["df"] == 2
    for other in (
        refit(model="acdm"),
        refit(distribution="independent"),
        refit(hierarchy=hierarchy),
        refit(fixed=make_bank().subset("a")),
        dina,
    ):
        with pytest.raises(ValueError, match="special case"):
            dina.likelihood_ratio_test(other)
    with pytest.raises(ValueError, match="not of the same answers"):
        fit.likelihood_ratio_test(refit(answers[1:], model="dina"))
    with pytest.warns(CalibrationWarning):
        early = refit(max_iter=2)
    with pytest.raises(ValueError, match="not at its maximum"):
        early.likelihood_ratio_test(refit(model="acdm"))
    with pytest.raises(ValueError, match="mapping by name"):
        compare_fits([fit, dina])


def test_wald_tests_find_each_items_model():
    tables = [[0.1, 0.9]] * 4 + [[0.1, 0.1, 0.1, 0.9], [0.1, 0.9, 0.9, 0.9]]
    answers = draw(psycat.ItemBank.gdina(Q, tables), 5000)
    fit = calibrate_ml(answers, Q)
    tests = fit.wald_tests()
    assert tests.loc["e", "df"].tolist() == [2, 2, 1, 1, 1]
    assert tests.index[tests["p"] > 0.01].tolist() == [("e", "dina"), ("f", "dino")]
    models = fit.simpler_models()
    assert models[["e", "f"]].tolist() == ["dina", "dino"]
    simpler = calibrate_ml(answers, Q, model=models)
    ratio = fit.likelihood_ratio_test(simpler)["statistic"]
    assert ratio == pytest.approx(tests["statistic"][tests["p"] > 0.01].sum(), abs=0.5)


def test_pvaf_mends_a_q_matrix():
    q = pd.DataFrame(all_q_vectors(2, 8), [f"${item}$" for item in range(8)], ["x", "y"])
    answers = draw(make_bank("dina", q), 3000)
    wrong = q.copy()
    wrong.iloc[0], wrong.iloc[2] = [1, 1], [1, 0]
    fit = calibrate_ml(answers, wrong)
    check = fit.validate_q()
    assert check.changes["suggested"].to_dict() == {"$0$": "01", "$2$": "11"}
    assert (check.suggested.to_numpy() == q.to_numpy()).all()
    assert "2 of 8 q-vectors change" in repr(check)

    posterior = softmax(
        joint(answers, fit.bank.probabilities().to_numpy(), fit.prior.to_numpy()), 1
    )
    groups = posterior @ np.eye(2)[ALPHA[:, 0]]
    shares = answers.T.to_numpy() @ groups / groups.sum(axis=0)
    variance = shares**2 @ groups.mean(axis=0) - answers.mean() ** 2
    np.testing.assert_allclose(check.variance["10"], variance, atol=1e-10)

    ax = psycat.plot.mesa(check, "$0$")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["01", "11"]
    assert ax.get_title() == r"Item \$0\$"
    assert [points.get_offsets()[0, 0] for points in ax.collections] == [1, 0]
    plt.close(ax.figure)
    with pytest.raises(ValueError, match="unknown item 'nine'"):
        check.mesa("nine")


def test_accuracy_matches_the_posteriors(answers, fit):
    posterior = softmax(
        joint(answers, fit.bank.probabilities().to_numpy(), fit.prior.to_numpy()), 1
    )
    modes, accuracy = posterior.argmax(axis=1), fit.accuracy()
    assert accuracy.pattern == pytest.approx(posterior.max(axis=1).mean())
    right = np.where(ALPHA[modes], posterior @ ALPHA, 1 - posterior @ ALPHA)
    np.testing.assert_allclose(accuracy.attributes, right.mean(axis=0))
    confusion = posterior.T @ np.eye(4)[modes] / posterior.sum(axis=0)[:, None]
    np.testing.assert_allclose(accuracy.confusion, confusion)
    np.testing.assert_allclose(accuracy.by_pattern, np.diag(confusion))


def test_the_summary_keeps_labels_as_text(answers):
    names = {"a": "<script>"}
    fit = calibrate_ml(answers.rename(columns=names), Q.rename(index=names), irt="rasch")
    text, page = repr(fit.summary()), fit.summary()._repr_html_()
    assert f"log-likelihood {fit.loglik:.2f}" in text
    assert "Rasch model" in text
    assert max(map(len, text.splitlines())) <= 88
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_checks_say_what_they_need(answers, fit, monkeypatch):
    with pytest.raises(ValueError, match="needs a diagnostic model"):
        fit.irt.validate_q()
    with pytest.raises(ValueError, match="Choose from: observed"):
        fit.standard_errors("hessian")
    with pytest.raises(ValueError, match="level"):
        fit.standard_errors(level=95)
    alone = calibrate_ml(answers, Q, model="dina")
    with pytest.raises(ValueError, match="no model of ability"):
        _ = alone.irt
    monkeypatch.setattr(mixture, "MOST_NUMBERS", 100)
    assert "some figures are left out" in repr(alone.summary())
    with pytest.raises(ValueError, match="the limit is 100"):
        alone.standard_errors()


@pytest.mark.compiled
@pytest.mark.parametrize("missing", [0, 0.3])
def test_intervals_and_tests_keep_their_levels(missing):
    bank = make_bank("acdm", all_q_vectors(3, 14))
    truth = np.concatenate([bank.table(item) for item in bank.items])
    covered, m2, wald = [], [], []
    for seed in range(60):
        fit = calibrate_ml(draw(bank, 3000, seed, missing), bank.q)
        table = fit.standard_errors()
        covered.append((table["lower"] < truth) & (truth < table["upper"]))
        m2.append(fit.model_fit()["p"])
        wald.append(fit.wald_tests().xs("acdm", level="model")["p"])
    assert 0.93 < np.mean(covered) < 0.97
    assert stats.kstest(m2, "uniform").pvalue > 0.01
    assert 0.02 < np.mean(np.array(wald) < 0.05) < 0.08


def test_a_few_omissions_by_the_weakest_do_not_stop_the_checks(answers):
    skips = (answers["a"] + answers["b"] == 0) & (np.arange(len(answers)) % 8 == 0)
    fit = calibrate_ml(answers.assign(f=answers["f"].mask(skips)), Q)
    assert fit.model_fit()["srmsr"] < 0.03


def test_clustered_errors_match_the_sandwich(answers):
    weights = 1 + np.arange(len(answers)) % 3.0
    clusters, strata = np.arange(len(answers)) // 2 % 25, np.arange(len(answers)) % 2
    fit = psycat.calibrate(answers, Q, weights=weights, tol=1e-8, estimation="ml")
    table, probabilities = diagnostic_twin(fit, None)
    point, rows = table["estimate"].to_numpy(), answers.to_numpy(int) @ 2 ** np.arange(6)[::-1]
    bread = np.linalg.inv(
        hessian(lambda x: np.bincount(rows, weights, 64) @ np.log(probabilities(x)), point)
    )
    scores = jacobian(lambda x: np.log(probabilities(x)), point)[rows] * weights[:, None]
    totals = pd.DataFrame(scores).groupby([strata, clusters]).sum()
    middle = sum(25 * np.cov(own.T) for _, own in totals.groupby(level=0))
    found = fit.standard_errors(clusters=clusters, strata=strata)
    np.testing.assert_allclose(found["se"], np.diag(bread @ middle @ bread)[:16] ** 0.5, rtol=2e-3)
    with pytest.raises(ValueError, match="stratum 1 has one cluster"):
        fit.population(clusters=clusters * (1 - strata), strata=strata)


def test_an_outer_product_of_too_few_examinees_is_refused():
    bank = psycat.random_bank(5, 155, "dina", max_attributes=5, rng=0)
    answers, _ = psycat.generate_responses(bank, 500, rng=0)
    fit = psycat.calibrate(answers, bank.q, n_starts=1)
    with pytest.raises(ValueError, match="500 different rows of answers for 1,210 item parameters"):
        fit.simpler_models("opg_items")
    assert (fit.simpler_models("opg_by_item")[bank.q.sum(axis=1) > 1] == "dina").mean() > 0.8


def test_a_summary_of_many_attributes_leaves_the_derivatives_alone():
    bank = psycat.random_bank(12, 24, "dina", max_attributes=1, rng=0)
    answers, _ = psycat.generate_responses(bank, 200, rng=0)
    with pytest.warns(CalibrationWarning, match="did not converge"):
        fit = psycat.calibrate(answers, bank.q, max_iter=10, n_starts=1, estimation="ml")
    assert "is left to model_fit()" in repr(fit.summary())
    assert "derivatives" not in vars(fit._view)


@pytest.mark.parametrize(
    ("model", "missing"), [("gdina", 0), ("llm", 0.7), ("grm", 0), ("2pl", 0.87), ("3pl", 0.3)]
)
def test_the_ways_for_large_models_give_the_same_information(model, missing, monkeypatch):
    diagnostic = model in ("gdina", "llm")
    bank = psycat.random_bank(
        n_items=100, model=model, rng=0, **{"n_attributes": 3} if diagnostic else {}
    )
    answers, _ = psycat.generate_responses(bank, 400, rng=0)
    rng = np.random.default_rng(0)
    options = {"q": bank.q, "model": model, "n_starts": 1} if diagnostic else {"irt": model}
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        sparse = answers.mask(rng.random(answers.shape) < missing)
        view = psycat.calibrate(sparse, weights=rng.uniform(1, 2, 400), tol=1, **options)._view
    found = []
    for few in (10**6, 50):
        monkeypatch.setattr(information, "_FEW_PARAMETERS", few)
        scores = information.Scores(view.mixtures[0], view.derivatives[0])
        found.append(scores.information(True, True, np.arange(0, scores.size, 7)))
    for plain, quick in zip(*found, strict=True):
        scale = np.sqrt(np.outer(*[np.abs(np.diag(plain)) + 1] * 2))
        np.testing.assert_allclose(quick / scale, plain / scale, atol=1e-4)


def test_s_x2_is_summed_over_booklets_and_passes_over_a_few_omissions():
    bank = psycat.ItemBank.irt(a=1.2, b=np.linspace(-1, 1, 10))
    answers = draw(bank, 2000, missing=0.005)
    answers.iloc[:1000, :2] = answers.iloc[1000:, 8:] = np.nan
    whole = psycat.calibrate(answers, irt="2pl").item_fit()
    assert whole["df"].tolist() == [5, 5, *[12] * 6, 5, 5]
    assert whole["p"].min() > 0.005
    assert "s_x2" not in psycat.calibrate(draw(bank, 500, missing=0.2), irt="2pl").item_fit()


def test_unequal_booklets_are_named_as_the_cause_until_they_are_groups():
    bank, booklet = psycat.ItemBank.irt(a=1.5, b=np.zeros(10)), np.repeat([0, 1], 600)
    theta = np.random.default_rng(0).normal(booklet)
    answers = psycat.generate_responses(bank, theta=theta, rng=0)[0].astype(float)
    answers.iloc[:600, :2] = answers.iloc[600:, 8:] = np.nan
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        together = psycat.calibrate(answers, irt="2pl")
    with pytest.warns(
        CalibrationWarning, match="answered item [0189], .* booklets given to unequal"
    ):
        together.model_fit()
    assert psycat.calibrate(answers, irt="2pl", groups=booklet).model_fit()["p"] > 0.01


def test_fits_with_different_fixed_items_are_not_nested(answers):
    same, other = (psycat.ItemBank.dina(Q, guess, 0.1).subset("a") for guess in (0.15, 0.3))
    general = psycat.calibrate(answers, Q, fixed=same)
    simple = psycat.calibrate(answers, Q, model="dina", fixed=same)
    assert simple.likelihood_ratio_test(general)["df"] == 4
    with pytest.raises(ValueError, match="special case"):
        psycat.calibrate(answers, Q, model="dina", fixed=other).likelihood_ratio_test(general)
