import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from psycat import peer
from psycat.peer import published_kernels
from psycat.peer.bounded_kernels import PERSON, _log_shape
from psycat.peer.gibbs import records
from psycat.peer.mixing import diagnose_chains
from psycat.peer.variates import draw_any_gamma, draw_censored, draw_tilted_normal

from . import brute_force

COLUMNS = ["grader", "gradee", "score", "assignment"]
# Student d submitted nothing, and gives three grades; b's grade of a is the only one b gives.
ROWS = [
    ("a", "b", 90),
    ("a", "c", 40),
    ("b", "a", 70),
    ("d", "a", 55),
    ("d", "b", 100),
    ("d", "c", 25),
]
ONE = pd.DataFrame([(*row, 0) for row in ROWS], columns=COLUMNS)
PAIR = [("a", "b", 85), ("d", "a", 55), ("d", "b", 100)]
LATER = [("a", "b", 55), ("b", "a", 70), ("d", "b", 85), ("d", "a", 100)]
TWO = pd.DataFrame([*((*row, 0) for row in PAIR), *((*row, 1) for row in LATER)], columns=COLUMNS)
MASTERY = pd.Series({"a": 0.9, "b": 0.5, "c": 0.3, "d": 0.05})
COMMON = {"mu0": 62.0, "gamma0": 1 / 28**2, "eta0": 1 / 12**2}
HYPERPARAMETERS = {
    "pg1": {"alpha0": 2.0, "beta0": 600.0},
    "pg2": {"alpha0": 2.0, "beta0": 600.0, "omega0": 1 / 6**2},
    "pg3": {"theta0": 2e-4, "theta1": 8e-5},
    "pg4": {"beta0": 15000.0},
    "pg5": {"beta0": 1 / 40**2, "lambda": 15000.0},
    "pg6": {"beta0": 20000.0},
    "pg7": {"beta0": 1 / 15**2, "lambda": 20000.0},
    "pg8": {"beta0": 1500.0, "theta1": 4.0, "theta2": 0.03},
    "pg9": {"beta0": 1 / 30**2, "lambda": 20000.0, "theta1": 70.0, "theta2": 0.4},
}
LONG = {"n_draws": 40_000, "keep_draws": True, "rng": 1, "n_jobs": 1}


def assert_same_posterior(result, log_weights, brute):
    """The chance of lying below each of the sampler's deciles and quartiles must agree."""
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    effective = 1 / (weights**2).sum()
    assert effective > 250
    draws, checked = peer.posterior(result), 0
    for name, by_seat in brute.items():
        array = draws[name]
        flat = array.dims[-1]
        if flat in ("gradee", "grader"):
            seats = [(student, 0) for student in array[flat].values]
        else:
            role = "gradee" if name == "score" else "grader"
            seats = zip(
                array[f"{flat}_{role}"].values, array[f"{flat}_assignment"].values, strict=True
            )
        for seat, values in zip(seats, array.values.reshape(-1, array.shape[-1]).T, strict=True):
            for cut in np.quantile(values, [0.1, 0.25, 0.5, 0.75, 0.9]):
                if values.min() < cut < values.max():
                    below = by_seat[seat] < cut
                    share = weights @ below
                    error = np.sqrt(max(weights**2 @ (below - share) ** 2, 0.09 / effective))
                    assert share == pytest.approx((values < cut).mean(), abs=4 * error + 0.008), (
                        name,
                        seat,
                    )
                    checked += 1
    assert checked >= 30


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("model", "teacher"),
    [
        *((model, {}) for model in HYPERPARAMETERS),
        ("pg1", {("a", 0): 35}),
        ("pg8", {("b", 0): 100}),
    ],
)
def test_published_model_matches_brute_force(model, teacher):
    reviews, values = TWO if model == "pg2" else ONE, COMMON | HYPERPARAMETERS[model]
    result = peer.grade(
        reviews,
        teacher,
        model=model,
        scale=(1, 100),
        mastery=MASTERY,
        hyperparameters=values,
        **LONG,
    )
    rng = np.random.default_rng(0)
    brute = brute_force.published(model, reviews, values, MASTERY, teacher, 10, rng, 400_000)
    assert_same_posterior(result, *brute)


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("reviews", "low", "mastery", "teacher"),
    [
        (ONE.replace({"score": {70: 100}}), 25, None, {}),  # all b gives is full marks
        (ONE.replace({"score": {90: 100}}), 25, None, {}),  # all b gets is full marks
        (ONE.replace({"score": {90: 100, 40: 100}}), 0, None, {("c", 0): 30}),  # a rubber stamp?
        (TWO.replace({"score": {70: 100}}), 0, None, {}),
        (ONE, 0, MASTERY, {("a", 0): 40, ("b", 0): 100}),
        (TWO, 0, None, {("a", 1): 70}),
    ],
)
def test_bounded_model_matches_brute_force(reviews, low, mastery, teacher):
    result = peer.grade(reviews, teacher, scale=(low, 100), mastery=mastery, **LONG)
    step, rng = np.diff(np.unique(reviews["score"])).min(), np.random.default_rng(0)
    size = 2_000_000 if reviews is TWO else 500_000
    log_weights, brute, stamp, shares = brute_force.bounded(
        reviews, (low, 100), step, mastery, teacher, rng, size
    )
    assert_same_posterior(result, log_weights, brute)
    weights = special.softmax(log_weights)
    chance = pd.Series({seat: weights @ value for seat, value in stamp.items()})
    np.testing.assert_allclose(result["rubber_stamp"], chance.groupby(level=0).mean(), atol=0.02)
    np.testing.assert_allclose(result["rubber_stamp_share"], shares @ weights, atol=0.01)


@pytest.mark.compiled
def test_pg1_with_known_reliability_matches_the_exact_normal_posterior():
    reviews = peer.simulate_class(8, scale=(1, 100), mean=50, spread=8, noise=5, rng=0)[0]
    values = {"mu0": 50, "gamma0": 0.01, "eta0": 0.04, "alpha0": 1e6, "beta0": 25e6}
    result = peer.grade(reviews, model="pg1", scale=(1, 100), hyperparameters=values, **LONG)
    design = np.hstack([np.eye(8)[reviews["gradee"]], np.eye(8)[reviews["grader"]]])
    covariance = np.linalg.inv(design.T @ design / 25 + np.diag(np.repeat([0.01, 0.04], 8)))
    mean = covariance @ (design.T @ reviews["score"] / 25 + np.repeat([0.5, 0], 8))
    sd = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(np.r_[result["score"], result["bias"]], mean, atol=0.08)
    np.testing.assert_allclose(result["sd"], sd[:8], rtol=0.015)
    np.testing.assert_allclose(result["class_upper"], mean[:8] + 1.6449 * sd[:8], atol=0.15)


@pytest.mark.parametrize("shape", [0.2, 1.0, 7.5])
def test_gamma_draws(shape):
    rng = np.random.default_rng(0)
    draws = [draw_any_gamma(rng, shape) for _ in range(40_000)]
    assert stats.kstest(draws, "gamma", (shape,)).pvalue > 0.001


@pytest.mark.parametrize(("edge", "side"), [(-1.0, 1.0), (2.5, 1.0), (80.0, 1.0), (0.0, -1.0)])
def test_censored_draws(edge, side):
    rng, bound = np.random.default_rng(0), (edge - 1) / 2
    twin = stats.truncnorm(*((bound, np.inf) if side > 0 else (-np.inf, bound)), loc=1, scale=2)
    draws = [draw_censored(rng, 1.0, 2.0, edge, side) for _ in range(4000)]
    assert stats.kstest(draws, twin.cdf).pvalue > 0.001


@pytest.mark.parametrize(("power", "mean"), [(0.0, -0.5), (0.5, 1.0), (3.0, 0.2), (1.5, -9.0)])
def test_tilted_normal_draws(power, mean):
    rng, grid = np.random.default_rng(0), np.linspace(0, 6, 60_001)
    cdf = np.cumsum(grid**power * np.exp(-2 * (grid - mean) ** 2))
    draws = [draw_tilted_normal(rng, power, mean, 4.0) for _ in range(4000)]
    assert stats.kstest(draws, lambda x: np.interp(x, grid, cdf / cdf[-1])).pvalue > 0.001


def test_shape_posterior_matches_a_product_of_student_densities():
    rng = np.random.default_rng(0)
    residuals = [
        30 * rng.normal(size=n) for n in [3] * 80 + [2, 2, 1]
    ]  # the product overflows a run
    given, errors = np.array([(len(r), r @ r) for r in residuals] + [(0, 0)]).T
    persons = records(PERSON, len(given), given=given, errors=errors)

    def twin(shape):
        densities = (
            stats.multivariate_t(np.zeros(len(r)), df=2 * shape).logpdf(r) for r in residuals
        )
        return sum(densities) + stats.norm.logpdf(np.log(shape - 5), np.log(4))

    difference = _log_shape(6.0, persons) - _log_shape(9.0, persons)
    assert difference == pytest.approx(twin(6.0) - twin(9.0))


def diagnose(draws):
    return diagnose_chains(np.array(draws, dtype=np.float32))


def test_diagnostics_of_known_chains():
    noise = np.random.default_rng(0).normal(size=(4, 2001))
    slow = noise.copy()
    for t in range(1, noise.shape[1]):
        slow[:, t] += 0.6 * slow[:, t - 1]
    apart = noise + np.arange(4)[:, None]
    r_hat, ess = diagnose([noise, slow, np.ones_like(noise)])
    np.testing.assert_allclose(ess[:2], [8000, 8000 * 0.4 / 1.6], rtol=0.15)
    np.testing.assert_allclose(r_hat[:2], 1, atol=0.01)
    assert np.isnan([r_hat[2], ess[2]]).all()

    halves = apart[:, :40].reshape(8, 20)
    within = halves.var(axis=1, ddof=1).mean()
    r_hat, ess = diagnose([apart[:, :40]])
    assert r_hat[0] == pytest.approx(np.sqrt(19 / 20 + halves.mean(axis=1).var(ddof=1) / within))
    assert ess[0] < 20


@pytest.mark.parametrize("family", [published_kernels.GAMMA, published_kernels.NORMAL])
@pytest.mark.parametrize("slope", [0.02, 1.0])
def test_the_bounds_on_a_score_s_step_decide_as_the_exact_ratio(family, slope):
    rng, n, beta0 = np.random.default_rng(0), 2000, 0.3
    score = rng.uniform(1, 100, n)
    proposal = np.clip(score + rng.normal(0, 12, n), 1, 100)
    old, new = slope * score, slope * proposal
    reliability, margin = rng.gamma(old + 1) / beta0, rng.exponential(0.3, n)
    model = records(published_kernels.MODEL, 1, family=family, link_slope=slope, beta0=beta0)[0]
    columns = {"score": score, "proposal": proposal, "reliability": reliability, "margin": margin}
    students = records(published_kernels.STUDENT, n, **columns)

    def log_ratio(link):
        """The reliability's prior, over the normal factor that the proposal has in its place."""
        if family == published_kernels.NORMAL:
            return -stats.norm.logcdf(link * np.sqrt(beta0))
        scaled = beta0 * reliability
        factor = -0.4 * (link - scaled - 0.5) ** 2 / (scaled + 1)
        return stats.gamma.logpdf(reliability, link, scale=1 / beta0) - factor

    gamma = family == published_kernels.GAMMA
    passes = published_kernels._passes_gamma if gamma else published_kernels._passes_normal
    expected = log_ratio(new) - log_ratio(old) > -margin
    assert [bool(passes(model, student)) for student in students] == expected.tolist()
    assert not expected.all()
