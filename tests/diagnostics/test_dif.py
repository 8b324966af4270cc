import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import psycat
from psycat.calibration import CalibrationWarning
from psycat.diagnostics.significance import adjusted

SAMPLES = Path(__file__).parents[1] / "calibration" / "samples"


def booklet(seed=0, n=1000, n_items=12, shifts=(0, 0.7), biased=4):
    """Return 2PL answers in which the first items are harder, by `shifts`, for each group."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(1, 2, n_items), rng.uniform(-1.2, 1.2, n_items)
    group = np.repeat(np.arange(len(shifts)), n)
    theta = rng.normal(-0.5 * (group > 0))
    harder = np.outer(np.array(shifts)[group], np.arange(n_items) < biased)
    answers = rng.logistic(a * (theta[:, None] - b - harder)) > 0
    items = [f"i{item}" for item in range(n_items)]
    return pd.DataFrame(1.0 * answers, columns=items), np.array(list("ABCDE"))[group]


@pytest.fixture(scope="module")
def two():
    answers, groups = booklet(3)
    return answers, groups, psycat.calibrate(answers, irt="2pl", groups=groups)


def test_the_default_finds_its_own_anchors(two):
    *_, fit = two
    table = fit.dif()
    assert table.index[table["flagged"]].tolist() == ["i0", "i1", "i2", "i3"]
    assert (table["anchor"] == ~table["flagged"]).all()
    assert table.loc[table["flagged"], "harder_for"].unique().tolist() == ["B"]
    assert fit.dif(anchors="others")["flagged"].iloc[4:].sum() >= 3  # why that is not the default
    wald = fit.dif("wald")
    assert wald["flagged"].equals(table["flagged"])
    np.testing.assert_allclose(wald["statistic"], table["statistic"], rtol=0.15, atol=0.1)
    assert not fit.dif(min_effect=0.5)["flagged"].any()


def test_statistics_and_effects_are_those_of_separate_fits(two):
    answers, groups, fit = two
    table = fit.dif(anchors=answers.columns[5:])
    assert table["p"].notna().tolist() == [True] * 5 + [False] * 7
    free, tied = (
        psycat.calibrate(
            answers, irt="2pl", groups=groups, free=answers.columns[first:5], estimation="ml"
        )
        for first in (0, 1)
    )
    assert table.at["i0", "statistic"] == pytest.approx(2 * (free.loglik - tied.loglik), abs=0.01)
    theta = np.linspace(-7, 7, 701)
    density = sum(stats.norm.pdf(theta, *row) for row in free.groups.iloc[:, 1:].to_numpy())
    first, second = (free.bank_for(group).curves(theta).loc[("i0", 1)] for group in "AB")
    assert table.at["i0", "effect"] == pytest.approx(
        np.average(abs(first - second), weights=density), abs=1e-3
    )


def test_dif_does_not_depend_on_orders_labels_or_the_weights_unit(two):
    answers, groups, fit = two
    rows = np.random.default_rng(0).permutation(len(answers))
    renamed = np.where(groups == "A", "Z", "B")[rows]
    other = psycat.calibrate(
        answers.iloc[rows, ::-1], irt="2pl", groups=renamed, weights=np.full(len(rows), 7.0)
    )
    columns = ["statistic", "df", "effect", "flagged", "anchor"]
    pd.testing.assert_frame_equal(other.dif()[columns][::-1], fit.dif()[columns], atol=0.01)


def test_several_groups_and_an_item_that_one_never_met():
    answers, groups = booklet(1, 700, shifts=(0, 0, 0.9), biased=2)
    answers.loc[groups == "B", "i5"] = answers.loc[groups != "A", "i6"] = np.nan
    fit = psycat.calibrate(answers, irt="2pl", groups=groups)
    with pytest.warns(CalibrationWarning, match="group 'B' never met item 'i5', 'i6'; group 'C'"):
        table = fit.dif()
    assert table["df"].fillna(0).tolist()[4:8] == [4, 2, 0, 4]
    assert table.query("flagged")["harder_for"].to_dict() == {"i0": "C", "i1": "C"}
    ax = psycat.plot.dif(table, most=5)
    assert {label.get_text() for label in ax.get_yticklabels()[:2]} == {"i0", "i1"}
    assert ax.get_title() == "5 of 11 items"
    plt.close(ax.figure)
    classical = psycat.mantel_haenszel(answers, groups)
    assert classical.loc[("B", "i5"), ["n_focal", "ets_class"]].tolist() == [0, ""]
    assert classical.query("ets_class == 'C'").index.tolist() == [("C", "i0"), ("C", "i1")]


def test_the_plot_puts_an_item_on_the_side_that_finds_it_harder(two):
    ax = psycat.plot.dif(two[2].dif())
    assert "harder for B →" in ax.get_xlabel()
    assert (ax.collections[1].get_offsets()[:, 0] > 0.05).all()
    plt.close(ax.figure)


def test_dif_says_what_it_needs(two, fit):
    answers, groups, grouped = two
    with pytest.raises(ValueError, match="no groups"):
        fit.dif()
    for options, message in [
        ({"anchors": []}, "anchors must join"),
        ({"anchors": ["nine"]}, "unknown item 'nine'"),
        ({"anchors": answers.columns}, "no item can be tested"),
        ({"information": "opg"}, "no effect"),
        ({"clusters": groups}, "group 'A' lies in one cluster"),
    ]:
        with pytest.raises(ValueError, match=message):
            grouped.dif(**options)
    with pytest.raises(ValueError, match="group 'tiny' has fewer than 10"):
        psycat.mantel_haenszel(answers, np.where(np.arange(2000) < 3, "tiny", groups))
    with pytest.raises(ValueError, match="examinee 5 has no group"):
        psycat.mantel_haenszel(answers, pd.Series(groups).mask(np.arange(2000) == 5))


def test_an_item_that_alone_links_the_groups_is_not_tested():
    answers, groups = booklet(2, 500, 9, biased=0)
    answers.iloc[:500, 5:] = answers.iloc[500:, :4] = np.nan
    with pytest.raises(ValueError, match="no item can be tested"):
        psycat.calibrate(answers, irt="rasch", groups=groups).dif()


def test_diagnostic_dif_agrees_with_gdina():
    folder = SAMPLES / "groups"
    answers, q = (
        pd.read_csv(folder / "responses.csv.gz"),
        pd.read_csv(folder / "q.csv", index_col=0),
    )
    groups = answers.pop("group")
    fit = psycat.calibrate(answers, q, groups=groups)
    expected = pd.DataFrame(json.loads((folder / "GDINA.json").read_text())["wald"])
    table = fit.dif("wald", anchors=[], information="opg_items", adjust="holm")
    np.testing.assert_allclose(table["statistic"], expected["Wald stat."], rtol=0.01, atol=0.01)
    np.testing.assert_allclose(table["p_adjusted"], expected["adj.pvalue"], atol=0.01)
    assert fit.dif().query("flagged").index.tolist() == ["I3", "I15", "I20"]


def test_dif_agrees_with_mirt_and_r_on_fims(shared):
    folder = shared / "data" / "scores" / "fims"
    answers = pd.read_csv(folder / "responses.csv", index_col=0)
    groups = pd.read_csv(folder / "persons.csv", index_col=0)["country"]
    expected = pd.DataFrame(
        json.loads((shared / "reference/mirt/fims_groups.json").read_text())["dif"]
    )
    table = psycat.calibrate(answers, irt="2pl", groups=groups).dif(anchors="others")
    np.testing.assert_allclose(table["statistic"], expected["lr"], atol=1)  # mirt stopped early
    converged = [77.88546, 57.822756, 17.542461]  # mirt with TOL=1e-7 and 121 nodes within ±10
    np.testing.assert_allclose(table["statistic"].iloc[[0, 3, 10]], converged, atol=1e-3)
    classical = psycat.mantel_haenszel(answers, groups, anchors="all")
    np.testing.assert_allclose(classical["statistic"], expected["mh_chi2"], rtol=1e-7)
    np.testing.assert_allclose(classical["odds_ratio"], expected["mh_odds_ratio"], rtol=1e-7)


def test_mantel_haenszel_matches_its_definition(two):
    answers, groups, _ = two
    table = psycat.mantel_haenszel(answers, groups, anchors=answers.columns[4:]).loc["B"]
    totals = answers.iloc[:, 4:].sum(axis=1) + answers["i0"]
    counts = answers["i0"].groupby([totals, groups]).value_counts().unstack([1, 2]).fillna(0)
    a, b, c, d = (counts[cell] for cell in [("A", 1), ("A", 0), ("B", 1), ("B", 0)])
    n = a + b + c + d
    r, s, agree = a * d / n, b * c / n, (a + d) / n
    variance = ((a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1))).sum()
    statistic = (abs((a - (a + b) * (a + c) / n).sum()) - 0.5) ** 2 / variance
    mixed = (agree @ s + (1 - agree) @ r) / (r.sum() * s.sum())
    se = np.sqrt((agree @ r / r.sum() ** 2 + mixed + (1 - agree) @ s / s.sum() ** 2) / 2)
    found = table.loc["i0", ["statistic", "odds_ratio", "delta_se"]]
    assert found.tolist() == pytest.approx([statistic, r.sum() / s.sum(), 2.35 * se])
    purified = psycat.mantel_haenszel(answers, groups).loc["B"]
    assert "".join(purified["ets_class"]).replace("B", "C") == "CCCCAAAAAAAA"
    mirrored = psycat.mantel_haenszel(answers, groups, reference="B").loc["A"]
    np.testing.assert_allclose(mirrored["delta"], -purified["delta"])


def test_polytomous_items_are_tested_by_both_methods():
    rng = np.random.default_rng(0)
    groups = np.repeat([1, 2], 800)
    logits = 1.5 * rng.normal(0.3 * groups[:, None]) - np.outer(groups == 2, np.arange(6) == 2)
    answers = (rng.logistic(logits)[:, :, None] > [-1, 0.5, 2]).sum(axis=2)
    classical = psycat.mantel_haenszel(answers, groups, max_score=3).loc[2]
    assert "".join(classical["ets_class"]) == "AACAAA"
    assert classical.at[2, "smd"] < -0.25
    table = psycat.calibrate(answers, irt="grm", groups=groups).dif()
    assert table.query("flagged")[["df", "harder_for"]].to_dict("index") == {
        2: {"df": 4, "harder_for": 2}
    }


@pytest.mark.parametrize("method", ["bh", "by"])
def test_false_discovery_control_matches_scipy(method):
    p = np.random.default_rng(0).random(20) ** 4
    found = adjusted(np.append(p, np.nan), method)
    np.testing.assert_allclose(found[:-1], stats.false_discovery_control(p, method=method))


@pytest.mark.compiled
def test_weighted_and_clustered_tests_keep_their_level():
    p_values = []
    for seed in range(8):
        answers, groups = booklet(seed, 300, 8, biased=0)
        weights = np.random.default_rng(seed).uniform(0.2, 3, 600) * np.where(groups == "A", 1, 6)
        weighted = psycat.calibrate(
            answers, irt="rasch", groups=groups, weights=weights, estimation="ml"
        )
        tripled = psycat.calibrate(
            pd.concat([answers] * 3, ignore_index=True),
            irt="rasch",
            groups=np.tile(groups, 3),
            estimation="ml",
        )
        clusters = np.tile(np.arange(600), 3)
        p_values.append(
            [
                weighted.dif(anchors="others")["p"],
                tripled.dif(anchors="others", clusters=clusters)["p"],
            ]
        )
    for found in np.swapaxes(p_values, 0, 1):
        assert stats.kstest(found.ravel(), "uniform").pvalue > 0.01


def test_a_slope_at_its_bound_gets_no_wald_test():
    answers, groups = booklet(0, 40, 8, biased=0)
    answers.loc[groups == "B", "i0"] = 1.0 * (answers.iloc[40:, 1:].sum(axis=1) > 3)
    fit = psycat.calibrate(answers, irt="2pl", groups=groups)
    with pytest.warns(CalibrationWarning, match="'i0'.* has no Wald test"):
        assert np.isnan(fit.dif("wald").at["i0", "p"])
