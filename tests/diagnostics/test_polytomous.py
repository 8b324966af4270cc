"""The checks on items with several scores, against the full table of all possible rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr, softmax

import psycat
from psycat.calibration import check_completeness, compare_fits

from ..calibration.helpers import hessian
from .test_checks import jacobian

SIZES = [3, 2, 4, 3, 2]
ROWS = np.array(list(itertools.product(*map(range, SIZES))))
THETA = np.linspace(-7, 7, 57)
STEPS = pd.MultiIndex.from_tuples(
    [(item, step) for item, size in zip("abcde", SIZES, strict=True) for step in range(1, size)]
)
Q = pd.DataFrame([[1, 0], [0, 1]] * 4 + [[1, 1]], STEPS, ["x", "y"])
ALPHA = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def row_probabilities(tables, prior):
    return np.prod([p[ROWS[:, item]] for item, p in enumerate(tables)], axis=0) @ prior


def draw(probabilities, n, seed=0):
    rows = ROWS[np.random.default_rng(seed).choice(len(ROWS), n, p=probabilities)]
    return pd.DataFrame(rows, columns=list("abcde"))


def count(answers):
    return np.bincount(np.ravel_multi_index(answers.to_numpy().T, SIZES), minlength=len(ROWS))


def graded(x, mean=0.0, sd=1.0):
    tables = []
    for a, *b in np.split(x, np.cumsum(SIZES)[:-1]):
        above = [np.ones(len(THETA)), *(expit(a * (THETA - each)) for each in b), 0 * THETA]
        tables.append(-np.diff(above, axis=0))
    return row_probabilities(tables, softmax(-(((THETA - mean) / sd) ** 2) / 2))


def from_steps(passed, masses):
    tables = []
    for own in np.split(np.array(passed), np.cumsum(SIZES)[:-1] - np.arange(1, 5)):
        tables.append(-np.diff([np.ones(4), *own.cumprod(axis=0), np.zeros(4)], axis=0))
    return row_probabilities(tables, [*masses, 1 - sum(masses)])


def sequential(x):
    passed = [x[2 * step + ALPHA[:, step % 2]] for step in range(8)]
    return from_steps([*passed, x[16:20]], x[20:])


GRADED = np.array([1.5, -1, 0.5, 1.2, 0, 2, -1, 0, 1, 1, -0.5, 1, 1.4, 0.3])
SEQUENTIAL = np.array([0.25, 0.85] * 8 + [0.1, 0.1, 0.1, 0.9, 0.3, 0.2, 0.2])


class Staircase(psycat.ItemModel):
    """Every step has the same logistic curve in the number of attributes held."""

    latent = "attributes"

    def start(self, n_categories, n_attributes):
        return (
            {"low": -1.0, "rise": 1.0, "harder": 0.0}
            if n_categories > 2
            else {"low": -1.0, "rise": 1.0}
        )

    def probabilities(self, parameters, states):
        low, rise, *harder = parameters.T[:, :, None]
        first = expit(low + rise * states.sum(axis=1))
        if not harder:
            return np.stack([1 - first, first], axis=1)
        second = expit(low - harder[0] + rise * states.sum(axis=1))
        return np.stack([1 - first, first * (1 - second), first * second], axis=1)


class Ogive(psycat.ItemModel):
    def start(self, n_categories, n_attributes):
        return {"a": 1.0, "b": 0.0}

    def probabilities(self, parameters, states):
        a, b = parameters.T[:, :, None]
        return np.stack([ndtr(a * (b - states)), ndtr(a * (states - b))], axis=1)


@pytest.fixture(scope="module", params=["graded", "sequential"])
def case(request):
    """A fit, its answers, its estimates, and each row's probability as a function of those."""
    if request.param == "graded":
        answers = draw(graded(GRADED), 4000)
        fit = psycat.calibrate(answers, irt="grm", tol=1e-8, estimation="ml")
        return fit, answers, fit.standard_errors(), graded
    answers = draw(sequential(SEQUENTIAL), 4000)
    fit = psycat.calibrate(answers, Q, sequential=True, tol=1e-8, estimation="ml")
    table = pd.concat([fit.standard_errors(), fit.population().filter(like="class", axis=0)[:3]])
    return fit, answers, table, sequential


def test_standard_errors_match_a_numerical_hessian(case):
    _, answers, table, probabilities = case
    counts = count(answers)
    curvature = hessian(lambda x: counts @ np.log(probabilities(x)), table["estimate"].to_numpy())
    np.testing.assert_allclose(table["se"], np.diag(np.linalg.inv(-curvature)) ** 0.5, rtol=2e-3)


def c2(parts):
    """Return C2 from each group's counts, row probabilities and their Jacobian."""
    shares = [ROWS[:, item] == x for item, size in enumerate(SIZES) for x in range(1, size)]
    moments = np.array([*shares, *(x * y for x, y in itertools.combinations(ROWS.T, 2))], float)
    residuals, slopes = [], []
    for counts, p, changes in parts:
        root = np.linalg.cholesky(
            moments @ (np.diag(p) - np.outer(p, p)) @ moments.T / counts.sum()
        )
        residuals.append(np.linalg.solve(root, moments @ (counts / counts.sum() - p)))
        slopes.append(np.linalg.solve(root, moments @ changes))
    residuals, slopes = np.concatenate(residuals), np.vstack(slopes)
    left = residuals - slopes @ np.linalg.lstsq(slopes, residuals, 1e-7)[0]
    return left @ left, len(left) - np.linalg.matrix_rank(slopes, rtol=1e-7)


def test_margins_match_the_full_table(case):
    fit, answers, table, probabilities = case
    point = table["estimate"].to_numpy()
    p = probabilities(point)
    covariance = np.cov(ROWS.T, aweights=p, bias=True)
    expected = covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))
    gaps = (answers.corr().to_numpy() - expected)[np.triu_indices(5, 1)]
    np.testing.assert_allclose(fit.pair_fit().eval("r - expected_r"), gaps, atol=1e-5)
    np.testing.assert_allclose(fit.item_fit()["expected"], p @ ROWS, atol=1e-5)
    cut = np.array(
        [
            min(range(1, m), key=lambda x: abs(p @ (c >= x) - 0.5))
            for m, c in zip(SIZES, ROWS.T, strict=True)
        ]
    )
    cells = pd.crosstab(answers["a"] >= cut[0], answers["c"] >= cut[2]).to_numpy().ravel()
    assert fit.pair_fit().at[("a", "c"), "log_odds"] == pytest.approx(
        np.log(cells) @ [1, -1, -1, 1]
    )


def test_c2_matches_the_full_table():
    answers = draw(graded(GRADED), 4000)
    fit = psycat.calibrate(answers, irt="grm", estimation="ml")
    point = fit.standard_errors()["estimate"].to_numpy()
    expected = c2([(count(answers), graded(point), jacobian(graded, point))])
    assert tuple(fit.model_fit()[["m2", "df"]]) == pytest.approx(expected, rel=1e-3)


def test_c2_of_sequential_items_matches_the_full_table():
    def dina(x):
        passed = [
            np.where(ALPHA @ q == q.sum(), 1 - x[2 * s + 1], x[2 * s])
            for s, q in enumerate(Q.to_numpy())
        ]
        return from_steps(passed, [0.25] * 3)

    answers = draw(dina(np.full(18, 0.2)), 4000)
    fit = psycat.calibrate(
        answers, Q, model="dina", sequential=True, distribution="uniform", estimation="ml"
    )
    point = fit.standard_errors()["estimate"].to_numpy()
    expected = c2([(count(answers), dina(point), jacobian(dina, point))])
    assert tuple(fit.model_fit()[["m2", "df"]]) == pytest.approx(expected, rel=1e-3)


def test_s_x2_matches_the_full_table(case):
    fit, answers, table, probabilities = case
    cells, shape = ROWS.sum(axis=1) * 3 + ROWS[:, 0], (-1, 3)
    observed = np.bincount(cells, count(answers)).reshape(shape)[1:-1]
    p = np.bincount(cells, probabilities(table["estimate"].to_numpy())).reshape(shape)[1:-1]
    expected = p / p.sum(axis=1, keepdims=True) * observed.sum(axis=1, keepdims=True)
    observed, expected = observed[expected > 0], expected[expected > 0]
    assert expected.min() > 1
    df = len(expected) - len(p) - len(fit.standard_errors().loc["a"])
    statistic = ((observed - expected) ** 2 / expected).sum()
    assert tuple(fit.item_fit().loc["a", ["s_x2", "df"]]) == pytest.approx(
        (statistic, df), rel=1e-3
    )


def test_two_groups_match_the_full_tables():
    def both(x):
        own = x[:14].copy()
        own[3:5] = x[14:16]
        return graded(x[:14]), graded(own, *x[16:])

    parts = [draw(p, 3000, seed) for seed, p in enumerate(both(np.r_[GRADED, 1, 0.6, 0.5, 1.2]))]
    answers, groups = pd.concat(parts, ignore_index=True), np.repeat(["A", "B"], 3000)
    fit = psycat.calibrate(answers, irt="grm", groups=groups, free="b", tol=1e-8, estimation="ml")
    table = fit.standard_errors()
    is_own = table.index.get_level_values("group") == "B"
    table = pd.concat([table[~is_own], table[is_own], fit.population()])
    point, counts = table["estimate"].to_numpy(), [count(part) for part in parts]
    curvature = hessian(lambda x: np.sum(counts * np.log(both(x))), point)
    np.testing.assert_allclose(table["se"], np.diag(np.linalg.inv(-curvature)) ** 0.5, rtol=5e-3)
    expected = c2(
        [(counts[g], both(point)[g], jacobian(lambda x, g=g: both(x)[g], point)) for g in (0, 1)]
    )
    assert tuple(fit.model_fit()[["m2", "df"]]) == pytest.approx(expected, rel=1e-3)
    np.testing.assert_allclose(fit.item_fit("B")["observed"], parts[1].mean())
    np.testing.assert_allclose(
        fit.item_fit()["expected"], np.mean(both(point), 0) @ ROWS, atol=1e-5
    )
    assert fit.groups.loc["B"].tolist() == pytest.approx([3000, *point[-2:]])
    assert "Groups" in fit.summary().sections

    shared, one = (psycat.calibrate(answers, irt="grm", groups=g) for g in (groups, None))
    assert compare_fits({0: one, 1: shared, 2: fit})["df"].tolist()[:2] == [4, 2]
    with pytest.raises(ValueError, match="special case"):
        fit.likelihood_ratio_test(psycat.calibrate(answers, irt="grm", groups=np.arange(6000) % 2))


def test_a_users_polytomous_diagnostic_model_has_every_check():
    q = pd.DataFrame([[1, 0], [0, 1], [1, 1]] * 2, list("abcdef"), ["x", "y"])
    given = {"low": -1.0, "rise": 2.0, "harder": [0.5, 0.5, 0.5, np.nan, np.nan, np.nan]}
    answers, _ = psycat.generate_responses(
        psycat.ItemBank.from_parameters(Staircase(), given, q), 3000, rng=0
    )
    options = {"sequential": True, "tol": 1e-8, "estimation": "ml"}
    fit = psycat.calibrate(answers, q, model=Staircase(), **options)
    table = pd.concat([fit.standard_errors(), fit.population().filter(like="class", axis=0)[:3]])
    rows, counts = np.unique(answers.to_numpy(int), axis=0, return_counts=True)

    def loglik(x):
        own, joint = np.split(x[:-3], [3, 6, 9, 11, 13]), np.array([*x[-3:], 1 - x[-3:].sum()])
        for item, parameters in enumerate(own):
            states = ALPHA[:, q.iloc[item] == 1]
            joint = joint * Staircase().probabilities(parameters[None], states)[0, rows[:, item]]
        return counts @ np.log(joint.sum(axis=1))

    curvature = hessian(loglik, table["estimate"].to_numpy())
    np.testing.assert_allclose(table["se"], np.diag(np.linalg.inv(-curvature)) ** 0.5, rtol=5e-3)
    assert fit.model_fit()["df"] == 9 + 15 - 18
    assert min(fit.model_fit()["p"], fit.item_fit()["p"].min()) > 0.001
    assert fit.validate_q().changes.empty
    assert fit.completeness().complete
    assert fit.likelihood_ratio_test(psycat.calibrate(answers, q, **options))["p"] > 0.001
    assert "Diagnostic model" in repr(fit.summary())
    assert check_completeness([[1, 1, 0], [0, 1, 1]], Staircase()).classes["101"] == "010"
    halves = psycat.calibrate(
        answers, q, model=Staircase(), sequential=True, groups=np.arange(3000) % 2, estimation="ml"
    )
    ratios, wald = halves.dif(), halves.dif("wald")
    assert ratios["df"].tolist() == [3, 3, 3, 2, 2, 2]
    np.testing.assert_allclose(wald["statistic"], ratios["statistic"], atol=0.3)


def test_steps_have_wald_tests_and_q_vectors_of_their_own():
    answers = draw(sequential(SEQUENTIAL), 6000)
    fit = psycat.calibrate(answers, Q, sequential=True)
    assert fit.wald_tests().query("p > 0.01").index.tolist() == [("e", 1, "dina")]
    simpler = psycat.calibrate(answers, Q, model=fit.simpler_models(), sequential=True)
    assert fit.likelihood_ratio_test(simpler)["df"] == 2
    wrong = Q.copy()
    wrong.loc[("c", 2)] = 1
    check = psycat.calibrate(answers, wrong, sequential=True).validate_q()
    assert check.changes["suggested"].to_dict() == {("c", 2): "10"}
    assert check.mesa(("c", 2)).index.tolist() == ["10", "11"]


def test_levels_are_validated_and_classified_as_levels():
    q = pd.DataFrame([[1, 0], [2, 0], [0, 1], [0, 2]] * 4 + [[2, 1]], columns=["x", "y"])
    bank = psycat.ItemBank.dina(q, 0.15, 0.15, levels=3)
    answers, truth = psycat.generate_responses(bank, 4000, rng=0)
    wrong = q.copy()
    wrong.iloc[1] = [1, 0]
    assert psycat.calibrate(answers, wrong, levels=3).validate_q().changes[
        "suggested"
    ].to_dict() == {1: "20"}
    fit = psycat.calibrate(answers, q, levels=3)
    right = psycat.score(fit.bank, answers)["alpha"].to_numpy() == truth.to_numpy()
    np.testing.assert_allclose(fit.accuracy().attributes, right.mean(axis=0), atol=0.015)
    assert fit.summary().sections["Attributes"].index.tolist() == ["x>=1", "x>=2", "y>=1", "y>=2"]
    assert check_completeness(q, levels=3).complete
    assert check_completeness(q.iloc[[0, 2, 3]], levels=3).classes["20"] == "10"


def test_nested_models_are_found_without_their_names():
    answers = draw(graded(GRADED), 1500)
    fits = {name: psycat.calibrate(answers, irt=name) for name in ("pcm", "gpcm", "grm", "nominal")}
    assert compare_fits(fits)["df"].fillna(0).tolist() == [8, 4, 0, 0]

    class Parallel(Ogive):
        def start(self, n_categories, n_attributes):
            return {"b": 0.0}

        def probabilities(self, parameters, states):
            return super().probabilities(np.insert(parameters, 0, 0.8, axis=1), states)

    right = (answers > 0).astype(int)
    models = {"parallel": Parallel(), "rasch": "rasch", "ogive": Ogive()}
    table = compare_fits({name: psycat.calibrate(right, irt=m) for name, m in models.items()})
    assert table["p"].notna().tolist() == [True, False, False]


def test_the_fit_of_nominal_items_does_not_depend_on_their_options_labels():
    answers = draw(graded(GRADED), 3000)
    shuffled = answers.assign(c=np.array([2, 0, 3, 1])[answers["c"]])
    first, second = (
        psycat.calibrate(y, irt="nominal", key={"a": 2}, tol=1e-8, estimation="ml")
        for y in (answers, shuffled)
    )
    pd.testing.assert_series_equal(first.model_fit(), second.model_fit(), rtol=1e-2)
    pd.testing.assert_frame_equal(first.item_fit(), second.item_fit(), atol=1e-2)
