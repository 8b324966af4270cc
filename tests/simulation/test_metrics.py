import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import psycat

from ..cat.twins import mixed_bank

BANK = mixed_bank()
STOP = psycat.PosteriorThreshold(0.7)


@pytest.fixture(scope="module")
def run():
    return psycat.simulate(BANK, 80, length=6, stop=STOP, rng=0)


@pytest.mark.parametrize("by", ["pattern", "ability", "test_length"])
def test_a_row_is_the_evaluation_of_its_examinees(run, by):
    groups = {
        "pattern": ["".join(map(str, row)) for row in run["true_alpha"].values],
        "ability": np.where(run["true_theta"] > 0.25, 1.0, -0.5),
        "test_length": run["n_answered"].values,
    }[by]
    table = psycat.evaluate(run, by=by, se=True, **{"points": [1, -0.5]} if by == "ability" else {})
    assert table.index.tolist() == sorted(set(groups))
    for label, row in table.iterrows():
        own = np.asarray(groups) == label
        expected = psycat.evaluate(run.isel(examinee=own), se=True)
        expected["share"] = own.mean()
        assert_allclose(row.drop("share_se"), expected[row.index.drop("share_se")])


def test_accuracy_by_attribute(run):
    table, alpha, true = psycat.evaluate(run, by="attribute"), run["alpha"], run["true_alpha"]
    assert_allclose(table["amr"], (alpha == true).mean("examinee"))
    assert_allclose(table["sensitivity"], (alpha * true).sum("examinee") / true.sum("examinee"))
    assert_allclose(table["specificity"], 1 - alpha.where(true == 0).mean("examinee"))


def test_item_use_by_number_of_attributes(run):
    rates, sizes = psycat.exposure_rates(run), BANK.q.sum(axis=1)
    table = psycat.evaluate(run, by="n_required")
    assert_allclose(table["share"], rates.groupby(sizes).sum() / rates.sum())
    assert_allclose(table["bank_share"], sizes.value_counts(normalize=True).sort_index())
    limits = psycat.evaluate(run, exposure_limits=(0.3, 0.6))[["underexposed", "overexposed"]]
    assert limits.tolist() == [(rates < 0.3).sum(), (rates > 0.6).sum()]


def test_absent_examinees_change_no_metric():
    y, _ = psycat.generate_responses(BANK, 12, rng=0)
    padded = y.reindex(range(16))
    alone, together = (
        psycat.compare(BANK, ["gini", "gdi"], responses=r, length=4) for r in (y, padded)
    )
    assert together["unscored"].tolist() == [0.25, 0.25]
    pd.testing.assert_frame_equal(alone.drop(columns="unscored"), together.drop(columns="unscored"))
    nobody = psycat.simulate(BANK, responses=padded[12:], alpha="010", length=2)
    assert psycat.evaluate(nobody, se=True)[["pmr", "chi2"]].isna().all()
    assert psycat.exposure_rates(nobody).sum() == 0


def test_items_out_of_use_change_no_metric():
    _, alpha = psycat.generate_responses(BANK, 20, rng=0)
    retired, smaller = BANK.with_standing(["I11", "I12"], "retired"), BANK.drop(["I11", "I12"])
    first, second = (psycat.simulate(b, alpha=alpha, length=4, rng=0) for b in (retired, smaller))
    pd.testing.assert_series_equal(
        psycat.evaluate(first, se=True), psycat.evaluate(second, se=True)
    )
    assert psycat.evaluate(first, by="n_required").equals(psycat.evaluate(second, by="n_required"))


@pytest.mark.parametrize("seed", range(3))
def test_metrics_do_not_depend_on_the_order_of_examinees_or_attributes(run, seed):
    rng = np.random.default_rng(seed)
    shuffled = run.isel(examinee=rng.permutation(80), attribute=rng.permutation(3))
    assert_allclose(psycat.evaluate(shuffled, se=True), psycat.evaluate(run, se=True), atol=1e-12)


@pytest.mark.compiled
@pytest.mark.parametrize("population", [None, "ho"])
def test_expected_accuracy_is_unbiased_under_the_generating_model(population):
    true = psycat.random_bank(4, 40, rng=0)
    hopeful = psycat.ItemBank.dina(true.q, guess=0.05, slip=0.05)
    for bank in (true, hopeful):
        run = psycat.simulate(bank, 40_000, true_bank=true, population=population, length=8, rng=1)
        figures = psycat.evaluate(run, se=True)
        assert abs(figures["expected_pmr"] - figures["pmr"]) < 3 * figures["pmr_se"]
        assert figures["expected_pmr_se"] < 0.75 * figures["pmr_se"]
    assert run["map_probability"].mean() > figures["expected_pmr"] + 0.2


def test_compare_takes_breakdowns_and_functions():
    def sure(run, bank):
        return run["map_probability"] > 0.8

    metrics = {"sure": sure, "several": lambda run, bank: {"size": len(bank)}, "": "by_attribute"}
    table = psycat.compare(BANK, ["gini", "random"], 20, length=4, metrics=metrics, rng=0)
    run = psycat.simulate(BANK, 20, "random", length=4, rng=0)
    found = table.loc["random", ["sure", "sure_se", "size", 'amr_by_attribute["A2"]']]
    each = sure(run, BANK).to_series()
    expected = [each.mean(), each.sem(), 12, psycat.evaluate(run, by="attribute").loc["A2", "amr"]]
    assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (["by_atribute"], "Did you mean 'by_attribute'"),
        ([lambda run, bank: 1], "cannot name a metric"),
        ({"pmr": lambda run, bank: 1}, "a name in the result"),
        ({"own": lambda run, bank: [1, 2]}, "own must return a number"),
        ({"own": lambda run, bank: pd.Series([1, 2])}, "index needs distinct labels and a name"),
    ],
)
def test_a_faulty_metric_is_named(metrics, message):
    with pytest.raises(ValueError, match=message):
        psycat.compare(BANK, "gini", 5, length=1, metrics=metrics)


def test_options_without_effect_are_refused(run):
    for options in ({"points": [0]}, {"by": "pattern", "exposure_limits": (0, 1)}):
        with pytest.raises(ValueError, match="no effect"):
            psycat.evaluate(run, **options)
    for dim in ("step", "item"):
        with pytest.raises(ValueError, match=f"lacks some of its {dim}s"):
            psycat.evaluate(run.isel({dim: slice(2)}))
    with pytest.raises(ValueError, match="need true abilities"):
        psycat.evaluate(run.drop_vars("true_theta"), by="ability")
    with pytest.raises(ValueError, match=r"truth must be a result of psycat\.score"):
        psycat.evaluate(run, pd.DataFrame())


def test_expected_accuracy_is_that_of_the_user_s_own_estimator():
    def nobody(answers):
        return {"alpha": np.zeros((9, 3), int)}

    run = psycat.simulate(BANK, 9, length=3, final_estimator=nobody, rng=0)
    assert_allclose(run["chosen_probability"], run["posterior"].sel(pattern="000"))
