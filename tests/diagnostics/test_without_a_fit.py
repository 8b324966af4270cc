"""Item analysis, linking, person fit, plausible values and scales."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.special import expit

import psycat

from .test_polytomous import Ogive

BANK = psycat.ItemBank.irt(
    a=np.linspace(0.8, 2, 20), b=np.linspace(-1.5, 1.5, 20)[np.arange(20) * 7 % 20]
)


def alpha(table):
    k = table.shape[1]
    return k / (k - 1) * (1 - table.var().sum() / table.sum(axis=1).var())


def test_item_analysis_matches_the_textbook():
    answers, _ = psycat.generate_responses(
        psycat.random_bank(n_items=6, model="grm", n_categories=3, rng=0), 300, rng=0
    )
    found = psycat.item_analysis(answers, max_score=2)
    rests = {item: answers.drop(columns=item) for item in answers}
    np.testing.assert_allclose(
        found.items["item_rest"], [answers[j].corr(r.sum(axis=1)) for j, r in rests.items()]
    )
    np.testing.assert_allclose(
        found.items["alpha_without"], [alpha(rest) for rest in rests.values()]
    )
    np.testing.assert_allclose(found.items["difficulty"], answers.mean() / 2)
    assert found.test["alpha"] == pytest.approx(alpha(answers))
    assert found.test["sem"] == pytest.approx(
        answers.sum(axis=1).std() * (1 - alpha(answers)) ** 0.5
    )
    counts = np.arange(300) % 3
    weighted = psycat.item_analysis(answers, max_score=2, weights=counts * 1e-9).items
    repeated = psycat.item_analysis(answers.loc[answers.index.repeat(counts)], max_score=2).items
    pd.testing.assert_frame_equal(weighted.drop(columns="n"), repeated.drop(columns="n"))
    long = psycat.item_analysis(answers.stack(), max_score=2)
    pd.testing.assert_frame_equal(long.items, found.items)
    with pytest.raises(ValueError, match="item 'I1' is 2"):
        psycat.item_analysis(answers[answers["I1"] == 2])


def test_a_wrong_key_is_found_from_the_options():
    right, _ = psycat.generate_responses(BANK, 800, rng=0)
    wrong = np.random.default_rng(0).choice(list("BCD"), right.shape)
    choices = pd.DataFrame(np.where(right == 1, "A", wrong)).mask(
        right.index.to_numpy()[:, None] % 20 == np.arange(20)
    )
    found = psycat.item_analysis(choices, key=["a"] * 19 + ["C"])
    assert found.items["flag"].tolist()[:19] == [""] * 19
    assert "prefer option A: check the key" in found.items.at[19, "flag"]
    assert found.options.loc[19, "score"].to_dict() == {"A": 0, "B": 0, "C": 1, "D": 0}
    assert found.options.loc[0, "n"].to_dict() == choices[0].value_counts().to_dict()
    assert found.options.at[(0, "A"), "option_rest"] == pytest.approx(
        found.items.at[0, "item_rest"]
    )
    assert "20 items, 800 examinees" in repr(found)
    with pytest.raises(ValueError, match="no choice matches the key"):
        psycat.item_analysis(choices, key=[1] * 20)
    with pytest.raises(ValueError, match="leave max_score out"):
        psycat.item_analysis(choices, key=["A"] * 20, max_score=1)


def test_items_without_variance_or_answers_are_named():
    found = psycat.item_analysis([[1, 1, None, 1], [1, 0, None, 0], [1, 1, None, 1]])
    assert found.items["flag"].tolist() == ["nearly all get full marks", "", "nobody answered", ""]
    assert found.test["alpha"] == pytest.approx(0.75)


@pytest.mark.parametrize("model", ["rasch", "3pl", "4pl", "grm", "pcm", "nominal", Ogive()])
def test_linking_undoes_a_change_of_scale(model):
    from psycat.diagnostics.linking import rescale

    if isinstance(model, str):
        target = psycat.random_bank(n_items=5, model=model, rng=0)
    else:
        target = psycat.ItemBank.from_parameters(model, {"a": 1.2, "b": [-1.0, 0.0, 1.0]})
    moved = rescale(target, 1.4, -0.8)
    theta = np.linspace(-2, 2, 5)
    np.testing.assert_allclose(moved.curves(1.4 * theta - 0.8), target.curves(theta), atol=1e-6)
    for method in ["haebara", "stocking_lord"][: 1 + (model != "nominal")]:
        linking = psycat.link(moved.with_prior(theta_mean=0, theta_sd=1), target, method=method)
        assert (linking.slope, linking.intercept) == pytest.approx((1 / 1.4, 0.8 / 1.4), abs=1e-5)
        np.testing.assert_allclose(linking.bank.curves(theta), target.curves(theta), atol=1e-5)


def test_linking_minimises_its_criterion_and_moves_scores_by_the_line():
    rng = np.random.default_rng(0)
    new = psycat.ItemBank.irt(
        a=1.3 * BANK.a * rng.lognormal(0, 0.1, 20), b=BANK.b / 1.3 + rng.normal(0.4, 0.1, 20)
    )
    theta = np.linspace(-5, 5, 101)

    def gaps(line):
        moved = expit(new.a.to_numpy() * ((theta[:, None] - line[1]) / line[0] - new.b.to_numpy()))
        gap = moved - expit(BANK.a.to_numpy() * (theta[:, None] - BANK.b.to_numpy()))
        return gap * np.exp(-(theta[:, None] ** 2) / 4)

    criteria = {
        "stocking_lord": lambda x: (gaps(x).sum(1) ** 2).sum(),
        "haebara": lambda x: (gaps(x) ** 2).sum(),
    }
    for method, criterion in criteria.items():
        linking = psycat.link(new, BANK, method=method)
        np.testing.assert_allclose(
            [linking.slope, linking.intercept], optimize.minimize(criterion, [1, 0]).x, atol=1e-4
        )
    answers = rng.integers(2, size=(5, 20))
    before, after = (psycat.score(bank, answers)["theta"] for bank in (new, linking.bank))
    np.testing.assert_allclose(after, linking.slope * before + linking.intercept, atol=1e-3)


def test_linking_needs_common_items_and_names_one_that_drifted():
    old = psycat.ItemBank.irt(b={"a": 0.0, "b": 1.0, "c": -1.0, "d": 0.0})
    new = psycat.ItemBank.irt(b={"a": 1.0, "b": 2.0, "c": 0.0, "d": 3.0, "e": 0.0})
    assert "of item 'd'" in repr(psycat.link(new, old))
    linking = psycat.link(new.with_standing("d", "retired"), old)
    assert (linking.slope, linking.intercept) == pytest.approx((1, -1))
    assert linking.bank.models["e"] == "rasch"
    with pytest.raises(ValueError, match="nothing links"):
        psycat.link(new.subset(["e"]), old)
    with pytest.raises(ValueError, match="anchor 'e' is not in use in both"):
        psycat.link(new, old, anchors=["a", "e"])
    nominal = psycat.random_bank(n_items=3, model="nominal", rng=0)
    with pytest.raises(ValueError, match="use method='haebara'"):
        psycat.link(nominal, nominal)


def test_lz_star_matches_snijders():
    answers = psycat.generate_responses(BANK, 6, rng=1)[0].to_numpy()
    a, b = BANK.a.to_numpy(), BANK.b.to_numpy()
    for row, found in zip(answers, psycat.person_fit(BANK, answers).itertuples(), strict=True):
        theta = optimize.brentq(lambda t, x=row: a @ (x - expit(a * (t - b))) - t, -6, 6)
        w, p = a * (theta - b), expit(a * (theta - b))
        c = (p * (1 - p)) @ (a * w) / ((p * (1 - p)) @ a**2)
        star = (w @ (row - p) - c * theta) / np.sqrt((p * (1 - p)) @ (w - c * a) ** 2)
        assert found.lz_star == pytest.approx(star, abs=0.05)
        assert found.lz == pytest.approx(w @ (row - p) / np.sqrt((p * (1 - p)) @ w**2), abs=0.15)


@pytest.mark.parametrize(
    "options", [{"model": "2pl"}, {"model": "gpcm"}, {"model": "dina"}, {"n_categories": 3}]
)
def test_person_fit_keeps_its_level_and_finds_guessers(options):
    size = {} if options.get("model") in ("2pl", "gpcm") else {"n_attributes": 4}
    bank = psycat.random_bank(n_items=40, rng=0, **size, **options)
    answers, _ = psycat.generate_responses(bank, 4000, rng=0)
    answers = answers.mask(np.random.default_rng(0).random(answers.shape) < 0.1)
    table = psycat.person_fit(bank, answers)
    assert 0.035 < (table["p"] < 0.05).mean() < 0.06
    pd.testing.assert_frame_equal(psycat.person_fit(bank, answers[7:8]), table[7:8])
    guesses = np.random.default_rng(1).integers(bank.n_categories, size=(200, 40))
    assert (psycat.person_fit(bank, guesses)["p"] < 0.05).mean() > 0.75
    absent = psycat.person_fit(bank, answers[:2].mul([np.nan, 1], axis=0))
    assert absent["p"].isna().tolist() == [True, False]


def test_plausible_values_recover_groups_and_regressions():
    rng, bank = np.random.default_rng(0), BANK.subset(range(6))
    groups, income = np.repeat(["a", "b"], 3000), rng.normal(size=6000)
    theta = (
        np.where(groups == "a", rng.normal(-0.5, 0.6, 6000), rng.normal(0.7, 1.2, 6000))
        + 0.4 * income
    )
    answers, _ = psycat.generate_responses(bank, theta=theta, rng=0)
    answers.iloc[0] = np.nan
    draws = psycat.plausible_values(bank, answers, groups=groups, covariates=income, rng=0)[
        "theta"
    ].to_pandas()
    assert draws.iloc[0].isna().all()
    for statistic, tolerance in (("mean", 0.05), ("std", 0.06)):
        found = draws.groupby(groups).agg(statistic).mean(axis=1)
        np.testing.assert_allclose(
            found, pd.Series(theta).groupby(groups).agg(statistic), atol=tolerance
        )
    assert np.polyfit(income[1:], draws[1:].mean(axis=1), 1)[0] == pytest.approx(0.4, abs=0.04)

    one = psycat.plausible_values(bank, answers[1:2], 1000, population="bank", rng=0)["theta"]
    scored = psycat.score(bank, answers[1:2])
    assert (one.mean(), one.std()) == pytest.approx(
        (scored["theta"].item(), scored["theta_se"].item()), abs=0.05
    )
    with pytest.raises(ValueError, match="pass population='bank'"):
        psycat.plausible_values(bank, answers[:5])
    with pytest.raises(ValueError, match="covariate 0 of examinee 1 is 'a'"):
        psycat.plausible_values(bank, answers, covariates=groups)


def test_plausible_patterns_recover_each_groups_masters():
    bank = psycat.random_bank(2, 6, "dina", guess=0.2, slip=0.2, rng=0)
    groups = np.repeat([0, 1], 3000)
    truth = np.random.default_rng(0).random((6000, 2)) < np.array([0.15, 0.8])[groups, None]
    answers, _ = psycat.generate_responses(bank, alpha=truth.astype(int), rng=0)
    draws = (
        psycat.plausible_values(bank, answers, groups=groups, rng=0)["alpha"]
        .mean("draw")
        .to_pandas()
    )
    np.testing.assert_allclose(draws.groupby(groups).mean(), [[0.15] * 2, [0.8] * 2], atol=0.03)


def test_a_scale_states_accuracy_and_consistency_that_come_true():
    scale = psycat.ScoreScale.standardised(
        BANK, 50, 10, cuts={"high": 60, "middle": 45}, limits=(30, 70)
    )
    first, theta = psycat.generate_responses(BANK, 10_000, rng=0)
    second, _ = psycat.generate_responses(BANK, theta=theta, rng=1)
    once, again = (scale.report(psycat.score(BANK, each)) for each in (first, second))
    assert once.groupby("level", observed=True)["score"].min().tolist() == [30, 45, 60]
    true = scale.levels[np.searchsorted([45, 60], scale(theta), "right")]
    found = psycat.cut_score_accuracy(BANK, first, scale)
    assert found.accuracy == pytest.approx((once["level"] == true).mean(), abs=0.01)
    assert found.consistency == pytest.approx((once["level"] == again["level"]).mean(), abs=0.012)
    assert (
        psycat.cut_score_accuracy(BANK.with_scale(scale), first[:2000], estimator="wle").by_cut.at[
            "high", "pass"
        ]
        > found.by_cut.at["high", "pass"]
    )
    wrongly = (once["level"] == "high") & (true != "high")
    assert found.by_cut.at["high", "false_pass"] == pytest.approx(wrongly.mean(), abs=0.005)
    absent = scale.report(psycat.score(BANK, first[:2].mul([np.nan, 1], axis=0)))
    assert absent.isna().all(axis=1).tolist() == [True, False]
    for options, message in [
        ({"cuts": [500]}, "mapping by level"),
        ({"cuts": {"a": 1, "b": 1}}, "a cut of its own"),
        ({"cuts": {"a": 900}, "limits": (200, 800)}, "the cut of 'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            psycat.ScoreScale(100, 500, **options)
