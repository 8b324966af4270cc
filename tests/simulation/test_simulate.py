import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import psycat
from psycat import HigherOrder, ItemBank, MultivariateNormal
from psycat.scoring import packing
from psycat.simulation import simulate as module

from ..cat.twins import Twin, mixed_bank

BANK = mixed_bank()


def test_results_depend_on_the_seed_alone(monkeypatch):
    def run(**settings):
        exposure = psycat.Randomesque(2)
        return psycat.simulate(BANK, 40, length=3, random_start=1, exposure=exposure, **settings)

    before = np.random.get_state()[1].copy()  # noqa: NPY002
    whole = run(rng=0, n_jobs=1)
    monkeypatch.setattr(packing, "BLOCK_NUMBERS", 1)
    assert whole.identical(run(rng=np.random.default_rng(0), n_jobs=2))
    assert not whole.identical(run(rng=1))
    assert len(np.unique(whole["administered"], axis=0)) > 20
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_without_a_length_the_result_is_as_wide_as_the_longest_test(monkeypatch):
    monkeypatch.setattr(packing, "BLOCK_NUMBERS", 1)
    settings = {"stop": psycat.PosteriorThreshold(0.6), "steps": True, "rng": 0}
    run, bounded = (psycat.simulate(BANK, 17, length=n, **settings) for n in (None, 12))
    assert run["n_answered"][16] < run["n_answered"].max()
    assert run.identical(bounded.isel(step=slice(run["n_answered"].max().item())))


def test_a_run_is_a_replay_of_the_generated_answers():
    run = psycat.simulate(BANK, 5, length=4, steps=True, rng=0)
    y, alpha = psycat.generate_responses(BANK, 5, rng=0)
    theta = psycat.score(BANK, y)["theta"]
    replay = psycat.simulate(BANK, responses=y, alpha=alpha, theta=theta, length=4, steps=True)
    assert replay.identical(run.drop_vars("chosen_probability"))
    seen = np.full(y.shape, np.nan)
    for step, given in enumerate(run["administered"].values.T):
        seen[np.arange(5), given] = y.to_numpy()[np.arange(5), given]
        scores = psycat.score(BANK, seen)
        for name in ("alpha", "mastery", "theta", "theta_se"):
            assert_array_equal(run[f"step_{name}"][:, step], scores[name])
    assert all(run[name].equals(scores[name]) for name in scores)


def test_a_replay_offers_only_what_was_answered():
    y = psycat.generate_responses(BANK, 20, rng=0)[0].astype(float).rename(index="s{}".format)
    y = y.where(np.random.default_rng(0).random(y.shape) < np.linspace(0, 1, 20)[:, None])
    run = psycat.simulate(BANK, responses=y, length=6, random_start=2, rng=0)
    assert run.indexes["examinee"].tolist() == y.index.tolist()
    assert_array_equal(run["n_answered"], y.count(axis=1).clip(upper=6))
    assert_array_equal(run["end_reason"] == "no items left", y.count(axis=1) < 6)
    for row, given, correct in zip(
        y.values, run.administered.values, run.correct.values, strict=True
    ):
        assert_array_equal(row[given[given >= 0]], correct[given >= 0])
    assert "pmr" not in psycat.evaluate(run)


@pytest.mark.parametrize("n", [100, pytest.param(20_000, marks=pytest.mark.compiled)])
def test_generated_answers_follow_the_model(n):
    bound = 2.2 / np.sqrt(n)
    y, _ = psycat.generate_responses(BANK, alpha=["011"] * n, rng=0)
    assert_allclose(y.mean(), BANK.probabilities()["011"], atol=bound)
    assert np.abs(y.corr() - np.eye(12)).max(axis=None) < 2 * bound
    bank = ItemBank.irt(BANK.a, BANK.b, 0.2, theta_mean=1, theta_sd=0.5)
    y, _ = psycat.generate_responses(bank, n, theta=0.4, rng=0)
    assert_allclose(y.mean(), Twin(bank, {}).curve(0.4)[:, 1, 0], atol=bound)
    theta = psycat.simulate(bank, n, length=1, rng=0)["true_theta"]
    assert_allclose([theta.mean(), theta.std()], [1, 0.5], atol=bound)


def draw(population, bank=BANK):
    rng = np.random.default_rng(0)
    codes = psycat.models.populations.as_population(population).draw(bank, 40_000, rng)
    return pd.DataFrame(psycat.models.patterns.to_alpha(codes, 3)), np.bincount(codes) / 40_000


def test_populations_have_their_stated_distributions():
    assert_allclose(draw("prior")[1], BANK.prior, atol=0.01)
    assert_allclose(draw("uniform")[1], 1 / 8, atol=0.01)
    assert_allclose(draw("mv-0.8")[0].corr()[0][1], 2 / np.pi * np.arcsin(0.8), atol=0.02)
    matrix = pd.DataFrame(np.eye(3), ["A3", "A1", "A2"], ["A3", "A1", "A2"])
    matrix.loc["A1", "A3"] = matrix.loc["A3", "A1"] = 1
    alpha = draw(MultivariateNormal(matrix, {"A2": 1, "A1": 0, "A3": 0}))[0]
    assert_allclose([alpha.corr()[0][2], alpha[1].mean()], [1, 0.159], atol=0.01)
    trait = np.random.default_rng(1).normal(size=(100_000, 1))
    expected = expit(2 * (trait - [-1, 0, 1])).mean(axis=0)
    assert_allclose(draw(HigherOrder(2, [-1, 0, 1]))[0].mean(), expected, atol=0.01)
    slopes = HigherOrder().fixed(500, np.random.default_rng(0)).slopes
    assert (min(slopes), max(slopes)) == (0.2, 2.5)


@pytest.mark.parametrize("population", ["prior", "uniform", "ho", "mv-0.2"])
def test_populations_respect_a_hierarchy(population):
    alpha = draw(population, BANK.with_hierarchy([("A2", "A1"), ("A3", "A2")]))[0]
    assert len(alpha.drop_duplicates()) == 4
    assert ((alpha[0] <= alpha[1]) & (alpha[1] <= alpha[2])).all()


def test_given_truth_is_matched_by_label():
    y = pd.DataFrame({"I1": [1, 0]}, ["ann", "bob"])
    alpha = pd.DataFrame({"A3": [1, 0], "A2": 0, "A1": [0, 1]}, ["bob", "ann"])
    run = psycat.simulate(BANK, responses=y, alpha=alpha, theta=alpha["A3"], length=1)
    assert run["true_alpha"].values.tolist() == [[1, 0, 0], [0, 0, 1]]
    assert run["true_theta"].values.tolist() == [0, 1]


def test_metrics_equal_their_definitions():
    run = psycat.simulate(BANK, 30, length=6, stop=psycat.PosteriorThreshold(0.7), rng=0)
    tests = [set(row[row >= 0]) for row in run["administered"].values]
    length, hits = np.mean([len(t) for t in tests]), run["alpha"] == run["true_alpha"]
    rates = np.array([np.mean([item in test for test in tests]) for item in range(12)])
    common = [len(a & b) for i, a in enumerate(tests) for b in tests[:i]]
    errors = (run["theta"] - run["true_theta"]).values
    expected = {
        "pmr": hits.all("attribute").values.mean(),
        "amr": hits.values.mean(),
        "bias": errors.mean(),
        "rmse": np.sqrt(np.mean(errors**2)),
        "chi2": ((rates - length / 12) ** 2).sum() / (length / 12),
        "overlap": np.mean(common) / length,
        "max_exposure": rates.max(),
        "unused": np.mean(rates == 0),
        "mean_length": length,
        "sd_length": np.std([len(t) for t in tests]),
        "coverage": np.mean(np.abs(errors) <= 1.96 * run["theta_se"].values),
        "overexposed": np.sum(rates > 0.2),
        "underexposed": np.sum(rates < 0.02),
        "unscored": 0,
        "expected_pmr": run["map_probability"].values.mean(),
    }
    figures = psycat.evaluate(run)
    assert figures.to_dict() == pytest.approx(expected)
    assert_allclose(psycat.exposure_rates(run), rates)


def test_truth_from_scores_is_matched_by_examinee():
    y, _ = psycat.generate_responses(BANK, 6, rng=0)
    run = psycat.simulate(BANK, responses=y, length=12)
    figures = psycat.evaluate(run, psycat.score(BANK, y[::-1]))
    assert (figures["pmr"], figures["rmse"]) == (1, 0)
    with pytest.raises(ValueError, match="lacks some examinee"):
        psycat.evaluate(run, psycat.score(BANK, y[1:]))
    with pytest.raises(ValueError, match=r"result of psycat\.simulate"):
        psycat.evaluate(psycat.score(BANK, y))


@pytest.mark.compiled
def test_standard_errors_match_the_spread_over_seeds():
    bank = mixed_bank(n_items=40)
    settings = {
        "length": 9,
        "stop": psycat.PosteriorThreshold(0.9),
        "rng": np.random.default_rng(0),
    }
    runs = [psycat.evaluate(psycat.simulate(bank, 300, **settings), se=True) for _ in range(150)]
    table = pd.DataFrame(runs)
    accuracy = ("pmr", "expected_pmr", "amr", "bias", "rmse", "coverage")
    for name in (*accuracy, "chi2", "overlap", "mean_length", "sd_length"):
        assert table[f"{name}_se"].mean() == pytest.approx(table[name].std(), rel=0.2)


def test_compare_gives_every_rule_the_same_examinees():
    def mine(state):
        return state.index("gini")

    table = psycat.compare(BANK, ["gini", mine, "random"], n=20, length=4, random_start=1, rng=0)
    assert table.loc["gini"].equals(table.loc["mine"])
    alone = psycat.simulate(BANK, 20, "random", length=4, random_start=1, rng=0)
    assert (
        psycat.evaluate(alone, se=True).to_dict().items() <= table.loc["random"].to_dict().items()
    )
    assert table["pmr_gain"].iloc[2] == pytest.approx(table["pmr"].diff().iloc[2])
    y, _ = psycat.generate_responses(ItemBank.irt(b=[0, 1]), 4, rng=0)
    assert psycat.compare(ItemBank.irt(b=[0, 1]), "fisher", responses=y, length=2).rmse.item() == 0


def test_simulate_tunes_sympson_hetter_itself(monkeypatch):
    monkeypatch.setattr(module, "TUNING_EXAMINEES", 32)
    monkeypatch.setattr(module, "TUNING_ROUNDS", 3)
    run = psycat.simulate(BANK, 64, length=1, exposure=psycat.SympsonHetter(0.4), rng=0)
    assert psycat.evaluate(run)["max_exposure"] < 0.7


def test_a_bar_shows_only_on_request_for_short_runs(capsys):
    psycat.simulate(BANK, 2, length=1, progress=False)
    assert not capsys.readouterr().err
    psycat.simulate(BANK, 2, length=1, progress=True)
    assert "examinees" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 5, "length": None}, "needs an end"),
        ({}, "give n"),
        ({"n": 0}, "n must be"),
        ({"n": 10**12}, "100,000,000"),
        ({"n": 3, "theta": [0, 1]}, "2 examinees are given"),
        ({"n": 2, "population": "normal"}, "unknown population.*uniform"),
        ({"theta": [0], "population": "ho"}, "neither responses, alpha nor theta"),
        ({"alpha": [[0, 1]]}, "examinees x attributes"),
        ({"alpha": [[0, 1, 1], [0, 2, 1]]}, r"examinee 1 is \[0, 2, 1\]"),
        ({"theta": [0, np.nan]}, "examinee 1 is not a finite"),
        ({"alpha": ["000"], "theta": [0, 1]}, "theta must have 1 values"),
        ({"n": 2, "population": MultivariateNormal(-0.9)}, "valid 3 x 3"),
        ({"n": 2, "population": HigherOrder([1, 2])}, "slopes must be"),
        ({"n": 2, "n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        psycat.simulate(BANK, **{"length": 2} | arguments)


def test_abilities_are_right_when_some_tests_stop_short_of_the_whole_bank():
    bank = psycat.random_bank(n_items=12, model="2pl", rng=0)
    run = psycat.simulate(bank, 20, length=12, stop=psycat.StandardError(0.5), rng=0)
    assert run["n_answered"].isin(range(7, 12)).any()
    answers = np.full((20, 13), np.nan)
    np.put_along_axis(answers, run["administered"].values, run["correct"].values, axis=1)
    assert psycat.score(bank, answers[:, :12])["theta"].equals(run["theta"])
