import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import psycat
from psycat import peer
from psycat.peer.estimates import _expected_grades, clipped_mean

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MASTERY = pd.Series(np.linspace(0, 1, 10))


def table(*rows):
    return pd.DataFrame(rows, columns=["grader", "gradee", "score", "assignment"][: len(rows[0])])


@pytest.mark.parametrize("model", peer.MODELS)
def test_every_model_keeps_to_the_scale_in_any_unit(grade, reviews, model):
    tens = grade(reviews, {0: 6}, model=model, mastery=MASTERY)
    moved = reviews.assign(score=10 * reviews["score"] + 5)
    hundreds = grade(moved, {0: 65}, model=model, mastery=MASTERY)
    for name in ("score", "lower", "upper"):
        np.testing.assert_allclose(hundreds[name], 10 * tens[name] + 5, atol=1e-3)
    np.testing.assert_allclose(hundreds["bias"], 10 * tens["bias"], atol=1e-3)
    np.testing.assert_allclose(hundreds["reliability"], tens["reliability"] / 100, rtol=1e-4)
    ends = "class_" if model in ("mean", "median") else ""
    ordered = [tens[name] for name in ("low", f"{ends}lower", "score", f"{ends}upper", "high")]
    assert (np.diff(np.broadcast_arrays(*ordered), axis=0)[:, 1:] >= 0).all()
    assert [tens[name].sel(gradee=0) for name in ("lower", "score", "upper")] == [6, 6, 6]
    assert tens["score"].dims == ("gradee",)
    assert tens["bias"].dims == ("grader",)


def test_row_order_id_type_and_threads_change_nothing(grade, reviews):
    before, state = reviews.copy(), np.random.get_state()[1].copy()  # noqa: NPY002
    first = grade(reviews, n_jobs=1)
    xr.testing.assert_identical(grade(reviews.sample(frac=1, random_state=0), n_jobs=2), first)
    xr.testing.assert_identical(grade(reviews, {}), first)
    np.testing.assert_array_equal(grade(reviews.astype({"grader": str}))["score"], first["score"])
    assert (grade(reviews, rng=1)["score"] != first["score"]).all()
    pd.testing.assert_frame_equal(reviews, before)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_a_run_in_pieces_equals_one_run(grade, reviews, monkeypatch, capsys):
    whole = grade(reviews, {1: 7})
    monkeypatch.setattr("psycat.peer.chains._GRADES_A_CALL", 200)
    xr.testing.assert_identical(grade(reviews, {1: 7}, progress=True), whole)
    assert "sampling" in capsys.readouterr().err


def test_mean_and_median(grade):
    reviews = table(("a", "x", 2), ("b", "x", 3), ("c", "x", 7), ("a", "y", 5), ("b", "z", 9))
    mean = grade(reviews, model="mean", scale=(-50, 50))
    assert mean["score"].values.tolist() == [4, 5, 9]
    assert grade(reviews, model="Median")["score"].values.tolist() == [3, 5, 9]
    assert mean["bias"].values.tolist() == [-3, -1.5, 4.5]
    interval = stats.t.interval(0.9, 2, 4, stats.sem([2, 3, 7]))
    assert (mean["class_lower"][0], mean["class_upper"][0]) == pytest.approx(interval)


@pytest.mark.parametrize("model", ["bounded", "mean", "pg3", "pg7"])
def test_odd_submissions(grade, model):
    reviews = table(
        *[("a", "b", 7), ("a", "c", 9), ("b", "a", 6), ("b", "c", 8), ("visitor", "a", 5)],
        *[("c", "late", None), ("vain", "vain", 10), ("a", "b", 7), (None, "lost", None)],
    )
    with pytest.warns(UserWarning, match="row|nobody") as caught:
        result = grade(reviews, {"lost": 4}, model=model)
    own, repeat, ungraded = (str(warning.message) for warning in caught)
    assert "row 6: a student's grade of their own" in own
    assert "row 7: a repeat" in repeat
    assert ungraded.endswith("'late', 'vain'")
    counts = {"a": 2, "b": 1, "c": 2, "late": 0, "lost": 0, "vain": 0}
    assert result["n_reviews"].to_series().to_dict() == counts
    assert result["score"].notnull().values.tolist() == [1, 1, 1, 0, 1, 0]
    assert result["grader"].values.tolist() == ["a", "b", "visitor"]
    assert peer.suggest(result, 2).index.tolist() == ["late", "vain"]


@pytest.mark.parametrize("model", peer.MODELS)
@pytest.mark.parametrize("scale", [None, (0, 10)])
def test_all_grades_equal(grade, reviews, model, scale):
    with pytest.warns(UserWarning, match="all peer grades are equal"):
        result = grade(reviews.assign(score=10), model=model, scale=scale, mastery=MASTERY)
    assert (result[["score", "class_lower", "class_upper"]].to_array() == 10).all()
    assert (result["bias"] == 0).all()
    assert len(peer.suggest(result)) == 5


def test_the_teacher_says_all_when_the_peers_say_nothing(grade, reviews):
    with pytest.warns(UserWarning, match="are equal"):
        result = grade(reviews.assign(score=10), {0: 6, 1: 8}, scale=(0, 10))
    assert result["score"].values.tolist() == [6, 8] + [7] * 8
    assert (result["lower"][2], result["upper"][2]) == (0, 10)


@pytest.mark.parametrize("model", ["bounded", "pg1", "pg4", "pg9"])
@pytest.mark.parametrize(
    "marks", [[1] * 29 + [0], [0, 1, 1] * 10, [0.3, 0.1 + 0.2, 1] * 10, 1e9 + np.arange(30)]
)
def test_extreme_marks_give_finite_scores(grade, reviews, model, marks):
    result = grade(reviews.assign(score=marks), model=model, mastery=MASTERY)
    assert np.isfinite(result[["score", "class_lower", "class_upper", "sd"]].to_array()).all()
    assert np.isfinite(result[["bias", "reliability"]].to_array()).all()


def test_graders_who_agree_exactly_are_believed(grade, reviews):
    result = grade(reviews.assign(score=reviews["gradee"] * 10.0 + 3), scale=(0, 100))
    np.testing.assert_allclose(result["score"], np.arange(10) * 10 + 3, atol=1.5)


@pytest.mark.parametrize("model", ["bounded", "pg2", "pg8"])
def test_several_assignments(grade, model):
    reviews = peer.simulate_class(6, n_assignments=3, rng=0)[0]
    reviews["assignment"] = reviews["assignment"].map({0: "hw10", 1: "hw2", 2: "hw1"})
    reviews.loc[reviews["assignment"] == "hw10", "score"] *= 10
    reviews = reviews.query("not (assignment == 'hw1' and gradee == 5)")
    teacher = pd.Series({("hw2", 1): 5.0}).rename_axis(["assignment", "gradee"])
    mastery = pd.Series({(g, a): g / 6 for g in range(6) for a in ("hw1", "hw2", "hw10", "hw11")})
    scale = {"hw1": (0, 10), "hw2": (0, 10), "hw10": (0, 100)}
    result = grade(reviews, teacher, model=model, scale=scale, mastery=mastery, keep_draws=True)
    assert result["assignment"].values.tolist() == ["hw1", "hw2", "hw10"]
    assert result["score"].sel(gradee=1, assignment="hw2") == 5
    assert result["score"].sel(assignment="hw10").mean() > 30
    assert result["score"].sel(gradee=5, assignment="hw1").isnull()
    assert result["shift"].dims == ("assignment",)
    np.testing.assert_allclose(result["bias"], result["assignment_bias"].mean("assignment"))
    np.testing.assert_allclose(result["mastery"], np.arange(6) / 6)
    assert len(peer.tables(result)["grades"]) == peer.posterior(result).sizes["submission"] == 17
    assert (1, "hw2") not in peer.suggest(result, 99).index


def test_an_assignment_of_equal_grades_or_none_leaves_the_others_alone(grade, reviews):
    parts = [reviews, reviews.assign(score=9), reviews.assign(score=np.nan)]
    both = pd.concat([part.assign(assignment=a) for a, part in enumerate(parts)])
    with pytest.warns(UserWarning, match="in 1 are equal|nobody graded"):
        score = grade(both)["score"]
    assert (score.sel(assignment=1) == 9).all()
    assert score.sel(assignment=2).isnull().all()
    assert (
        np.corrcoef(score.sel(assignment=0), reviews.groupby("gradee")["score"].mean())[0, 1] > 0.8
    )


def test_one_named_assignment_adds_no_dimension(grade, reviews):
    result = grade(reviews.assign(assignment="essay"), {0: 7})
    xr.testing.assert_identical(result.drop_vars("assignment"), grade(reviews, {"0": 7}))


def test_draws(grade, reviews):
    result = grade(reviews, {0: 7}, keep_draws=True, n_draws=24, thin=2, level=0.8)
    draws = peer.posterior(result)
    assert draws["score"].sizes == {"chain": 2, "draw": 12, "gradee": 10}
    assert all(variable.dims[:2] == ("chain", "draw") for variable in draws.values())
    means = draws.mean(("chain", "draw"))
    xr.testing.assert_allclose(means, result[list(draws)], atol=1e-5)
    np.testing.assert_allclose(
        draws["score"].quantile(0.1, ("chain", "draw")), result["lower"], 1e-5
    )
    with pytest.raises(ValueError, match="keep_draws=True"):
        peer.posterior(grade(reviews, model="mean", keep_draws=True))


def test_a_large_class_keeps_fewer_draws(grade, reviews, monkeypatch):
    monkeypatch.setattr("psycat.peer.chains._BYTES_KEPT", 2500)
    monkeypatch.setattr("psycat.peer.chains._FEWEST_KEPT", 4)
    assert grade(reviews, n_draws=20, keep_draws=True).sizes["draw"] == 5


def test_chains_that_disagree_are_reported(reviews):
    with pytest.warns(UserWarning, match="chains disagree"):
        peer.grade(reviews, n_draws=4, warmup=0, rng=0)


def test_hyperparameters_are_the_users_or_estimated(grade, reviews):
    result = grade(
        reviews, model="PG-9", mastery=MASTERY, hyperparameters={"Lambda": 1.2, "mu0": 60}
    )
    assert (result.attrs["lambda"], result.attrs["mu0"]) == (1.2, 60)
    assert min(result.attrs[name] for name in ("beta0", "eta0", "theta2")) > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "pg10"}, "Choose from: bounded, mean"),
        ({"model": "pg8"}, "needs the graders' mastery"),
        ({"hyperparameters": {"beta0": 1}}, "only pg1 to pg9"),
        ({"model": "pg4", "hyperparameters": {"lambda": 1}}, "hyperparameter of pg4"),
        ({"model": "pg4", "hyperparameters": {"beta0": 0}}, "beta0 must be"),
        ({"model": "pg3", "hyperparameters": {"theta0": 0, "theta1": 0}}, "both be 0"),
        ({"scale": (0, 9)}, r"row \d+, column 'score': 10.0 is outside the scale, 0 to 9"),
        ({"scale": (10, 0)}, "high end"),
        ({"scale": 10}, "a pair"),
        ({"scale": (0, 10), "teacher": {3: 85}}, "grade of 3, 85, is outside"),
        ({"teacher": {"ann": 5}}, "'ann', whom no review names"),
        ({"teacher": {1: "good"}}, "'good'"),
        ({"teacher": [5, 6]}, "must be a path or a DataFrame"),
        ({"teacher": {(1, "a", 2): 5}}, "indexed by gradee"),
        ({"teacher": {(1, "a"): 5, (1, "b"): 5}}, "several assignments, but no review"),
        ({"mastery": {(1, "a"): 1, (1, "b"): 1}}, "several assignments, but no review"),
        ({"mastery": {1: 80}}, "not a probability"),
        ({"mastery": {"ann": 0.5}}, "none of the graders"),
        ({"task": ["A1"]}, "all three"),
        ({"level": 90}, "level"),
        ({"thin": 1000}, "thin"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_options(grade, reviews, options, message):
    with pytest.raises(ValueError, match=message):
        grade(reviews, **options)


def test_options_that_must_name_assignments(grade):
    reviews = peer.simulate_class(4, n_assignments=2, rng=0)[0]
    with pytest.raises(ValueError, match="needs its own"):
        grade(reviews, {1: 5})
    with pytest.raises(ValueError, match="assignment 7, which no review names"):
        grade(reviews, {(1, 7): 5})
    with pytest.warns(UserWarning, match="those grades are left out"):
        assert grade(reviews, {(1, 7): 5, (1, 0): 5})["teacher"].count() == 1
    with pytest.raises(ValueError, match="no entry for the assignment '1'"):
        grade(reviews, scale={0: (0, 10)})


def test_partial_matches_are_reported(grade, reviews):
    with pytest.warns(UserWarning, match="graded 77, whom no review names as a gradee"):
        assert grade(reviews, {0: 5, 77: 6, 1: np.nan})["score"].sel(gradee=77) == 6
    with pytest.warns(UserWarning, match="mean mastery is used for 0"):
        assert grade(reviews, mastery=MASTERY[1:])["mastery"][0] == pytest.approx(5 / 9)
    with pytest.warns(UserWarning, match="differ only in case"):
        grade(table(("Ann", "bo", 5), ("bo", "ann", 6)), model="mean")


@pytest.mark.parametrize("model", ["bounded", "mean", "pg6"])
def test_bounds_in_marks_wait_for_the_teacher(grade, reviews, model):
    alone = grade(reviews, model=model)
    assert peer.tables(alone)["grades"][["lower", "upper"]].isna().all(axis=None)
    assert (alone["class_lower"] < alone["class_upper"]).all()
    checked = grade(reviews, {0: 7}, model=model)
    assert checked["lower"].count() == (1 if model == "mean" else 10)


@pytest.mark.parametrize("typo", [999, 77, -99])
def test_a_wild_grade_needs_a_scale(grade, reviews, typo):
    with pytest.raises(ValueError, match=f"teacher's grade of 3, {typo}, is far from the other"):
        grade(reviews, {3: typo})
    reviews.loc[4, "score"] = typo
    with pytest.raises(ValueError, match=f"row 4, column 'score': {typo}.0 is far from the other"):
        grade(reviews)
    assert grade(reviews, scale=(-99, 999), model="mean")["n_reviews"].sum() == 30


@pytest.mark.parametrize("marks", [[0] + [98, 100] * 14 + [95], [0] * 29 + [10], range(-15, 15)])
def test_rare_but_possible_grades_need_no_scale(reviews, marks):
    result = peer.grade(reviews.assign(score=list(marks)), model="mean")
    assert (result["low"], result["high"]) == (min(marks), max(marks))


def test_thousands_of_separate_classes_are_refused():
    person = np.arange(8000)
    columns = {"grader": person, "gradee": person ^ 1, "score": person % 7, "task": person // 2}
    with pytest.raises(ValueError, match="8,000 students and 4,000 assignments"):
        peer.grade(pd.DataFrame(columns))


def test_clipped_mean():
    draws = np.random.default_rng(0).normal(9, 3, 400_000).clip(4, 10)
    assert clipped_mean(np.array(9.0), 3.0, 4, 10) == pytest.approx(draws.mean(), abs=0.01)
    scores = np.linspace(-40, 40, 99, dtype=np.float32)
    looked_up = _expected_grades(scores, 1.0, -2, 1)
    np.testing.assert_allclose(looked_up, clipped_mean(scores, 1.0, -2, 1), atol=0.01)


def test_the_route_from_objective_answers(grade):
    rng = np.random.default_rng(0)
    q = pd.DataFrame([[1, 0], [0, 1]] * 4, columns=["keys", "joins"])
    alpha = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 5)
    answers = pd.DataFrame(1.0 * (rng.random((20, 8)) < 0.05 + 0.9 * alpha @ q.to_numpy().T))
    fit = psycat.calibrate(answers, q, model="dina")
    by_attribute = psycat.score(fit.bank, answers)["mastery"]

    mastery = peer.task_mastery(answers, q, ["keys", "joins"])
    np.testing.assert_allclose(mastery, by_attribute.prod("attribute"))
    assert ((mastery > 0.5) == alpha.all(axis=1)).mean() >= 0.9
    tasks = pd.DataFrame({"joins": [1, 1], "keys": [0, 1]}, index=["hw1", "hw2"])
    both = peer.task_mastery(answers, q, tasks)
    np.testing.assert_allclose(
        both.xs("hw1", level="assignment"), by_attribute.sel(attribute="joins")
    )
    np.testing.assert_allclose(both.xs("hw2", level="assignment"), mastery)

    reviews = peer.simulate_class(20, rng=0)[0]
    whole = grade(reviews, model="pg8", responses=answers, q=q, task=["keys", "joins"])
    xr.testing.assert_identical(whole, grade(reviews, model="pg8", mastery=mastery))
    for task, message in [("views", "not 'views'"), ([], "not none"), (2 * tasks, "only 0 and 1")]:
        with pytest.raises(ValueError, match=message):
            peer.task_mastery(answers, q, task)


@pytest.mark.compiled
class TestAccuracy:
    @staticmethod
    def figures(n_classes, simulated, **options):
        rows = []
        for seed in range(n_classes):
            reviews, truth = peer.simulate_class(**simulated, rng=seed)
            result = peer.grade(reviews, mastery=truth["mastery"], n_draws=300, rng=0, **options)
            result = result.assign(lower=result["class_lower"], upper=result["class_upper"])
            rows.append(peer.evaluate(result, truth["score"]))
        return pd.DataFrame(rows).mean()

    @pytest.mark.parametrize("simulated", [{}, {"step": 1, "mean": 8.6}])
    def test_default_intervals_cover(self, simulated):
        assert 0.86 < self.figures(25, simulated, scale=(0, 10))["coverage"] < 0.94

    def test_mastery_helps_when_reliability_follows_it(self):
        simulated = {"n": 284, "mastery_ratio": 6}
        rmse = {m: self.figures(2, simulated, model=m)["rmse"] for m in peer.MODELS}
        assert rmse["pg8"] < 0.9 * rmse["pg6"]
        assert rmse["pg9"] < 0.9 * rmse["pg7"]
        assert rmse["bounded"] < 0.75 * rmse["mean"]

    def test_rubber_stamps_are_found_and_lift_nobody(self):
        reviews, truth = peer.simulate_class(200, step=1, rubber_stamps=0.2, rng=0)
        result, stamp = peer.grade(reviews, thin=3, rng=0), truth["rubber_stamp"]
        assert result["rubber_stamp"][stamp].mean() > 0.9
        assert result["rubber_stamp"][~stamp].mean() < 0.02
        assert result["rubber_stamp_share"] == pytest.approx(float(stamp.mean()), abs=0.02)
        lucky = np.isin(result["gradee"], reviews["gradee"][stamp.values[reviews["grader"]]])
        assert (result["peer_mean"] - truth["score"])[lucky].mean() > 0.9
        assert abs((result["score"] - truth["score"])[lucky].mean()) < 0.2

    def test_full_marks_do_not_inflate_the_class(self):
        reviews = peer.simulate_class(200, step=1, mean=10, spread=2, noise=2, rng=0)[0]
        result = peer.grade(reviews, rng=0)
        assert float(result["score"].mean()) == pytest.approx(reviews["score"].mean(), abs=0.08)
        assert result["class_upper"].max() == 10

    @pytest.mark.parametrize("model", ["bounded", "pg1", "pg6"])
    def test_a_few_teacher_grades_anchor_the_class(self, model):
        reviews, truth = peer.simulate_class(100, mean=6, shift=1.5, rng=0)
        teacher = truth["score"].to_series()
        result = peer.grade(reviews, teacher.head(12), model=model, scale=(0, 10), rng=0)
        assert abs(peer.evaluate(result, teacher)["mean_error"]) < 0.4
        seen = float((result["peer_mean"] - result["teacher"]).mean())
        assert float(result["shift"]) == pytest.approx(seen, abs=0.25)

    def test_bias_and_reliability_are_recovered(self):
        reviews, truth = peer.simulate_class(60, 5, n_assignments=4, rng=0)
        result = peer.grade(reviews, n_draws=300, rng=0)
        assert xr.corr(result["bias"], truth["bias"]) > 0.85
        assert xr.corr(result["reliability"], truth["reliability"]) > 0.5

    def test_suggested_checks_do_not_bias_a_real_class(self, shared):
        data = pd.read_csv(shared / "data" / "peer" / "guangxi_scpa.csv").query(
            "assignment == 'C2'"
        )
        teacher, options = peer.read_teacher(data).droplevel(1), {"n_draws": 600, "rng": 0}
        reviews, figures = data.drop(columns="assignment"), []
        first = peer.grade(reviews, **options)
        for seed in range(20):
            checked = teacher.loc[peer.suggest(first, rng=seed).index]
            figures.append(peer.evaluate(peer.grade(reviews, checked, **options), teacher))
        found = pd.DataFrame(figures).mean()
        assert abs(found["mean_error"]) < 0.4
        assert found["rmse"] < 1.8
        assert found["coverage"] > 0.86

    @pytest.mark.filterwarnings("error")
    def test_real_classes_converge_and_the_baselines_match_their_source(self, shared):
        data = pd.read_csv(shared / "data" / "peer" / "guangxi_scpa.csv")
        teacher = peer.read_teacher(data)
        for model, rmse in [("mean", 1.835), ("median", 2.100)]:
            figures = peer.evaluate(peer.grade(data, model=model), teacher)
            assert (figures["rmse"], figures["n"]) == pytest.approx((rmse, 1047), abs=5e-4)
        assert peer.grade(data.query("assignment == 'A3'"), rng=0)["r_hat"].max() < 1.05
