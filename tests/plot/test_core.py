import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import psycat
from psycat import plot

# Mathtext would fail on the first name, and a legend would leave out the second.
NAMES = [r"$\oops$", "_carry"]
Q = pd.DataFrame([[1, 0], [0, 1], [1, 1]] * 12, [f"$\\item{i}$" for i in range(36)], NAMES)
DINA = psycat.ItemBank.dina(Q, guess=np.linspace(0.1, 0.3, 36), slip=0.2)
BANK = DINA.with_irt(a=1.5, b=np.linspace(-1, 1, 36), c=0.1)


@pytest.fixture(autouse=True)
def _draw_and_close():
    yield
    try:
        for number in plt.get_fignums():
            plt.figure(number).draw_without_rendering()
    finally:
        plt.close("all")


@pytest.fixture(scope="module")
def run():
    stop = psycat.PosteriorThreshold(0.9)
    return psycat.simulate(BANK, 12, length=14, stop=stop, steps=True, rng=0)


def legend(ax):
    return [text.get_text().strip("\u200b") for text in ax.get_legend().get_texts()]


def test_profile_shows_the_named_examinee():
    answers = pd.DataFrame([[0, 0], [1, 0]], ["007", 34], Q.index[:2])
    result = psycat.score(DINA, answers)
    _, own = plt.subplots()
    assert plot.mastery_profile(result, "34", ax=own) is own
    widths = [bars[0].get_width() for bars in own.containers[:2]]
    np.testing.assert_allclose(widths, result["mastery"][1])
    assert legend(own) == ["mastered", "not mastered"]
    assert [text.get_text() for text in own.texts] == ["89%", "18%"]


def test_profile_never_claims_certainty():
    ax = plot.mastery_profile(psycat.score(DINA, pd.Series(1, Q.index)))
    assert [text.get_text() for text in ax.texts] == [">99%", ">99%"]


def test_traces_end_with_the_test(run):
    one = run.isel(examinee=int(run["n_answered"].to_numpy().argmin()))
    length = int(one["n_answered"])
    assert length < run.sizes["step"]
    ax = plot.mastery_trace(one)
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), one["step_mastery"][:length, 1])
    assert legend(ax)[1] == f"_carry (truly {int(one['true_alpha'][1])})"
    signs = [label.get_text()[-1] == "+" for label in ax.get_xticklabels()]
    assert signs == one["correct"][:length].values.tolist()
    ax = plot.ability_trace(one)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), one["step_theta"][:length])
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(float((one["step_theta"] + 2 * one["step_theta_se"]).max()))


def test_a_live_test_is_drawn_like_its_simulation(run):
    one, live = run.isel(examinee=0), psycat.AdaptiveTest(BANK, length=14)
    with pytest.raises(ValueError, match="no answers yet"):
        plot.mastery_trace(live)
    for correct in one["correct"].values[: int(one["n_answered"])]:
        live.answer(live.next_item(), correct)
    for draw in (plot.mastery_trace, plot.ability_trace):
        np.testing.assert_allclose(*(draw(x).lines[0].get_xydata() for x in (live, one)), atol=1e-5)
    shown = [
        [t.get_text() for t in plot.mastery_profile(x).texts] for x in (live, live.report(), one)
    ]
    assert shown[0] == shown[1] == shown[2]


def test_long_replays_have_no_truth_and_no_signs():
    replay = psycat.simulate(BANK, responses=np.ones((1, 36)), length=33, steps=True)
    assert legend(plot.ability_trace(replay)) == ["estimate", "± 2 SE"]
    assert plot.mastery_trace(replay).get_xlabel() == "Items answered"


def test_a_wrong_result_or_examinee_is_named(run):
    scores = psycat.score(DINA, {})
    for draw, arguments, message in [
        (plot.mastery_profile, [run], "name one examinee among 0, 1"),
        (plot.mastery_profile, [run, "x"], "there is no examinee 'x'"),
        (plot.mastery_profile, [Q], "not a DataFrame"),
        (plot.mastery_trace, [scores], "steps=True"),
        (plot.ability_trace, [scores], "no IRT parameters"),
        (plot.exposure, [scores], "a result of psycat.simulate"),
        (plot.indices, [psycat.information(DINA, np.ones((2, 36)))], "one examinee"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw(*arguments)
    assert not plt.get_fignums()


def test_item_probabilities():
    bank = psycat.ItemBank.gdina(Q[2:3], [[0.1, 0.3, 0.6, 0.9]])
    ax = plot.item_probabilities(bank, Q.index[2])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["00", "10", "01", "11"]
    assert [bar.get_height() for bar in ax.patches] == [0.1, 0.6, 0.3, 0.9]
    wide = psycat.ItemBank.dina(np.vstack([np.ones(6), np.eye(6)]), 0.1, 0.1)
    assert len(plot.item_probabilities(wide, 0).get_xticks()) == 32


def test_item_curves():
    (line,) = plot.item_curves(BANK, Q.index[0]).lines
    assert np.interp(-1, *line.get_data()) == pytest.approx(0.55)
    assert len(plot.item_curves(BANK).lines) == 36


def test_exposure(run):
    ax = plot.exposure({"a": run, "b": run}, max_rate=0.5)
    assert ax.lines[0].get_ydata().tolist() == sorted(psycat.exposure_rates(run), reverse=True)
    assert legend(ax) == ["a", "b", "Cap, 0.5"]
    assert legend(plot.exposure(run)) == ["Gini"]


def test_indices_show_the_best_items_of_each():
    table = pd.DataFrame({"x": [4, 3, 0, -np.inf], "y": [-9, -8, -7, -5], "z": 2}, list("abcd"))
    ax = plot.indices(table, n=2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "d"]
    assert [list(line.get_xdata()) for line in ax.lines] == [[1, 0], [0, 1], [1, 1]]
    assert legend(plot.indices(psycat.information(DINA, method="pwkl"))) == ["PWKL"]


def test_comparison():
    table = psycat.compare(DINA, {NAMES[0]: "gini", "random": "random"}, n=20, length=2, rng=0)
    points, _, (bars,) = plot.comparison(table).containers[0]
    assert list(points.get_xdata()) == table["pmr"].tolist()
    assert np.ptp(bars.get_segments()[0][:, 0]) == pytest.approx(4 * table["pmr_se"].iloc[0])
    assert plot.comparison(table, "unused").get_xlabel() == "Share of items never given"
    with pytest.raises(ValueError, match="unknown metric 'rmse'"):
        plot.comparison(table, "rmse")


def test_series_differ_without_colour():
    looks = {(s["marker"], s["linestyle"]) for s in map(plot.series_style, range(40))}
    assert len(looks) == 40


def test_polytomous_items():
    bank = psycat.random_bank(2, 3, "dina", n_categories=3, levels=3, rng=0)
    ax = plot.item_probabilities(bank, "I3")
    heights = np.array([[bar.get_height() for bar in bars] for bars in ax.containers])
    assert heights[:, -1] == pytest.approx(bank.table("I3").iloc[:, -1].to_numpy())
    assert (legend(ax), heights.sum(axis=0)) == (["0", "1", "2"], pytest.approx(1))

    graded = psycat.ItemBank.grm(1.0, [[-1, 1], [0, 2]]).with_categories(["no", "maybe", "yes"])
    ax = plot.item_curves(graded, 0)
    assert legend(ax) == ["no", "maybe", "yes"]
    assert sum(line.get_ydata() for line in ax.lines) == pytest.approx(1)
    assert plot.item_curves(graded).lines[0].get_ydata()[80] == pytest.approx(1)
    with pytest.raises(ValueError, match="is nominal"):
        plot.item_curves(psycat.random_bank(n_items=2, model="nominal", rng=0))


def test_an_examinee_with_levels_and_scores():
    bank = psycat.random_bank(2, 9, n_categories=3, levels=3, rng=0)
    run = psycat.simulate(bank, 1, length=3, steps=True, rng=0)
    widths = [[bar.get_width() for bar in bars] for bars in plot.mastery_profile(run).containers]
    assert np.transpose(widths) == pytest.approx(run["level_probability"][0].values)
    ticks = [tick.get_text()[-3:] for tick in plot.mastery_trace(run).get_xticklabels()]
    assert ticks == [f"({score})" for score in run["correct"][0].values]


def test_a_profile_calls_mastered_what_is_more_likely_than_not():
    bank = psycat.ItemBank.dina([[1, 0], [0, 1]], 0.5, 0.5).with_prior([0.3, 0.3, 0, 0.4])
    mastered, not_mastered, _ = plot.mastery_profile(psycat.score(bank, [[1, 1]])).containers
    assert [mastered[0].get_width(), not_mastered[0].get_width()] == pytest.approx([0.7, 0.4])
    with pytest.raises(ValueError, match="no scored answer"):
        plot.mastery_profile(psycat.score(bank, [[np.nan, np.nan]]))


def test_a_live_test_with_labelled_answers_is_traced():
    graded = psycat.ItemBank.grm(1.0, [[-1, 1]] * 3).with_categories(["no", "maybe", "yes"])
    test = psycat.AdaptiveTest(graded, length=2)
    for answer in ("yes", "no"):
        test.answer(test.next_item(), answer)
    assert [t.get_text() for t in plot.ability_trace(test).get_xticklabels()] == [
        "1\n(2)",
        "2\n(0)",
    ]


def test_a_live_trace_follows_the_test_s_estimator():
    bank, settings = psycat.ItemBank.irt(b=[-1, 0, 1]), {"length": 3, "estimator": "ml"}
    run = psycat.simulate(bank, responses=[[1, 1, 0]], steps=True, **settings)
    test = psycat.AdaptiveTest(bank, **settings)
    for answer in run["correct"][0].values:
        test.answer(test.next_item(), answer)
    assert plot.ability_trace(test).lines[0].get_ydata() == pytest.approx(
        run["step_theta"][0].values
    )
