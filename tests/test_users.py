"""Whole journeys of users, on the data where features meet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import psycat
from psycat.cli import main

CHOICES, RATINGS = [f"M{j}" for j in range(1, 9)], ["R1", "R2", "R3"]
CATEGORIES = {"R1": (1, 2, 3, 4), "R2": (1, 2, 3, 4), "R3": (4, 3, 2, 1)}
KEYED = "--key key.csv --only items.csv"


def run(command):
    assert main(command.split()) == 0


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scores(folder):
    """Scores from 0; pilot.csv has them as raw choices and ratings from 1, one of them reversed."""
    choices = psycat.ItemBank.irt(1.5, pd.Series(np.linspace(-1, 1, 8), CHOICES))
    ratings = psycat.ItemBank.grm(1.5, pd.DataFrame([[-1.0, 0, 1]] * 3, RATINGS))
    y, _ = psycat.generate_responses(psycat.ItemBank.concat([choices, ratings]), 200, rng=0)
    y.index = pd.Index([f"S{i}" for i in y.index], name="id")
    raw = written(y).assign(**y[CHOICES].map("BA".__getitem__), SCHOOLSIZE=500)
    raw.to_csv("pilot.csv")
    pd.DataFrame({"item": CHOICES, "key": "A"}).to_csv("key.csv", index=False)
    pd.DataFrame({"item": y.columns}).to_csv("items.csv", index=False)
    return y


def written(scores):
    return scores.assign(**{r: np.take(own, scores[r]) for r, own in CATEGORIES.items()})


def test_ratings_from_one_beside_right_or_wrong_items_raise_no_doubt(scores):
    assert not psycat.calibrate(written(scores), irt="grm", reverse=["R3"]).notes


def test_the_commands_take_choices_and_ratings_from_one_file(scores):
    scale = "--min-score 1 --max-score 4 --reverse R3 --choices A,B"
    run(f"calibrate pilot.csv --irt grm {KEYED} {scale} --out bank.json --report report.html")
    bank = psycat.ItemBank.load("bank.json")
    expected = psycat.calibrate(scores, irt="grm").bank
    np.testing.assert_allclose(bank.a, expected.a)
    assert bank.categories["R3"] == CATEGORIES["R3"]
    run("score bank.json pilot.csv --key key.csv --only bank.json --out s.csv")
    np.testing.assert_allclose(
        pd.read_csv("s.csv")["theta"], psycat.score(expected, scores)["theta"]
    )


@pytest.mark.parametrize(("new", "scale"), [("M8", ""), ("R2", "--min-score 1 --max-score 4")])
def test_the_command_reads_a_fixed_banks_items_by_their_categories(scores, new, scale):
    answers = written(scores)
    old = psycat.calibrate(answers, irt="grm", reverse=["R3"]).bank.drop([new])
    old.save("old.json")
    answers.to_csv("y.csv")
    run(f"calibrate y.csv --fixed old.json --irt grm {scale} --out new.json")
    expected = psycat.calibrate(answers, irt="grm", fixed=old).bank
    np.testing.assert_allclose(psycat.ItemBank.load("new.json").a, expected.a)


def test_the_classical_analyses_take_a_banks_categories(scores):
    highest, groups = dict.fromkeys(RATINGS, 3), np.arange(200) % 2
    pd.testing.assert_frame_equal(
        psycat.item_analysis(written(scores), categories=CATEGORIES).items,
        psycat.item_analysis(scores, max_score=highest).items,
    )
    pd.testing.assert_frame_equal(
        psycat.mantel_haenszel(written(scores), groups, categories=CATEGORIES),
        psycat.mantel_haenszel(scores, groups, max_score=highest),
    )
    with pytest.raises(ValueError, match="not both"):
        psycat.item_analysis(scores, max_score=3, categories=range(4))


def test_a_retired_item_is_told_once_for_all_the_stored_tests():
    bank = psycat.random_bank(2, 10, rng=0)
    record = psycat.ExposureRecord.open("term.db", bank)
    for student in "abc":
        with psycat.AdaptiveTest.open(record, student, length=1) as test:
            test.answer(item := test.next_item(), 1)
    record = psycat.ExposureRecord.open("term.db", bank.with_standing(item, "retired"))
    with pytest.warns(UserWarning, match=r"not scored \(in 3 of the tests\)") as caught:
        psycat.response_table(record)
    assert len(caught) == 1


def test_a_teacher_goes_from_class_to_class_by_commands():
    truth = psycat.random_bank(2, 9, "dina", rng=0)
    skills = truth.q.apply(lambda row: ", ".join(row.index[row == 1]), axis=1)
    skills.rename("Skills").rename_axis("Question").to_csv("skills.csv")
    first, second = (psycat.generate_responses(truth, 30, rng=rng)[0] for rng in (1, 2))
    first.to_csv("first.csv")
    second.to_csv("second.csv")
    run("calibrate first.csv --q skills.csv --skill-separator , --out one.json")
    run("update one.json second.csv --out two.json")
    expected = psycat.update_bank(psycat.calibrate(first, truth.q).bank, second)
    np.testing.assert_allclose(psycat.ItemBank.load("two.json").guess, expected.guess, atol=1e-6)


def test_a_polytomous_bank_explains_what_newcomers_get_wrong():
    bank = psycat.random_bank(2, 6, n_categories=3, rng=0)
    with pytest.raises(ValueError, match="the last axis is the scores"):
        psycat.select(bank, {}, lambda state: state.mean())
    with pytest.raises(ValueError, match="starts at 1, give categories="):
        psycat.calibrate(psycat.generate_responses(bank, 50, rng=0)[0] + 1, bank.q, sequential=True)


def test_the_command_asks_for_its_own_options(scores, capsys):
    scores[RATINGS].replace(2, 3).to_csv("gap.csv")
    assert (
        main(["calibrate", "gap.csv", "--irt", "grm", "--max-score", "3", "--out", "bank.json"])
        == 1
    )
    assert "--min-score with --max-score" in capsys.readouterr().err


def test_pupils_get_scale_scores_and_levels():
    psycat.ItemBank.irt(a=1.5, b=np.linspace(-1, 1, 6), items=[*"ABCDEF"]).save("bank.json")
    Path("y.csv").write_text("id,A,B,C,D,E,F\nann,1,1,1,1,1,1\nbo,,,,,,\n")
    options = "bank.json y.csv --scale 500 100 --cut Basic=450 --cut High=600"
    run(f"score {options} --out s.csv")
    run(f"score {options}")
    table = pd.read_csv("s.csv", index_col=0)
    assert table.loc["ann", ["scale_score", "scale_se", "scale_level"]].tolist() == [
        647,
        65,
        "High",
    ]
    assert table.loc["bo", ["scale_score", "scale_level"]].isna().all()
    run(f"report {options} --out pages")
    page = Path("pages/examinees/ann.html").read_text(encoding="utf-8")
    assert "About 647" in page
    assert "Level High, but uncertain: the interval reaches from Basic to High" in page
    assert "<span>200</span><span>800</span>" in page
    without = psycat.AdaptiveTest(psycat.random_bank(2, 6, rng=0))
    with pytest.raises(ValueError, match="needs a model of ability"):
        psycat.report_page(without, scale=psycat.ScoreScale(100, 500))


def test_a_programme_declares_its_scale_once():
    truth = psycat.random_bank(n_items=12, model="2pl", rng=0)
    y, _ = psycat.generate_responses(truth, 500, rng=0)
    psycat.write_table(y.iloc[:, :9], "first.csv")
    psycat.write_table(y, "second.csv")
    run("calibrate first.csv --irt 2pl --scale 500 100 --cut pass=480 --out first.json")
    run("calibrate second.csv --fixed first.json --out second.json --report fit.html")
    first, second = map(psycat.ItemBank.load, ["first.json", "second.json"])
    assert second.scale == first.scale
    assert first.scale.cuts == {"pass": 480}
    assert "pass" in Path("fit.html").read_text(encoding="utf-8")

    run("score second.json second.csv --out s.csv")
    table = pd.read_csv("s.csv")
    assert table["scale_score"].tolist() == first.scale(table["theta"]).tolist()
    assert ((table["scale_level"] == "pass") == (table["scale_score"] >= 480)).all()
    run("score second.json second.csv --cut high=600 --out t.csv")  # on the bank's scale
    assert ((pd.read_csv("t.csv")["scale_level"] == "high") == (table["scale_score"] >= 600)).all()

    test = psycat.AdaptiveTest(second, length=3)
    while (item := test.next_item()) is not None:
        test.answer(item, 1)
    score = f"{first.scale(test.report().theta):g}"
    assert f"Scale score {score}," in str(test.report())
    assert f"About {score}" in psycat.report_page(test)
    assert f"{psycat.io.score_table({'ann': test}).at['ann', 'scale_score']:g}" == score
    other = psycat.AdaptiveTest(second.with_scale(None), length=3)
    with pytest.raises(ValueError, match="different scales"):
        psycat.write_reports({"ann": test, "bo": other}, "pages")


def test_a_scale_follows_its_abilities():
    scale = psycat.ScoreScale(np.int64(100), 500, {"b": 600, "a": 450}, limits=[200, 800])
    plain = psycat.random_bank(n_items=12, model="2pl", rng=0)
    bank, y = plain.with_scale(scale), psycat.generate_responses(plain, 50, rng=0)[0]
    bank.save("bank.json")
    assert psycat.ItemBank.load("bank.json").scale == scale
    assert bank != plain == bank.with_scale(None)
    assert psycat.ItemBank.concat([bank.drop("I1"), plain.subset(["I1"])]).scale == scale
    assert bank.with_irt(a=1, b=0).scale is None  # those are other abilities

    moved = psycat.ItemBank.irt(plain.a / 2, 2 * plain.b + 1, theta_mean=1, theta_sd=2)
    wanted = psycat.score(bank, y)["scale_score"].to_numpy()
    for linked in (psycat.link(moved, bank).bank, psycat.link(bank, moved).bank):
        assert psycat.score(linked, y)["scale_score"].to_numpy() == pytest.approx(wanted, abs=1)
    psycat.simulate(bank, 5, length=3, rng=0).to_netcdf("run.nc")
    with pytest.raises(ValueError, match="must be a ScoreScale"):
        plain.with_scale((100, 500))


def test_a_researcher_traces_every_level_of_an_attribute():
    bank = psycat.random_bank(2, 24, levels={"A1": 3}, rng=0)
    stop = psycat.PosteriorThreshold(0.9)
    run = psycat.simulate(bank, 40, stop=stop, steps=True, rng=0).isel(examinee=[3])
    given = run["administered"].values[0]
    answers = dict(zip(bank.items[given[given >= 0]], run["correct"].values[0], strict=False))
    by_step = run["step_level_probability"].values[0]
    two = psycat.score(bank, dict(list(answers.items())[:2]))
    assert by_step[1] == pytest.approx(two["level_probability"].values[0])
    assert by_step[-1] == pytest.approx(run["level_probability"].values[0])

    test = psycat.AdaptiveTest(bank, stop=stop)
    while (item := test.next_item()) is not None:
        test.answer(item, answers[item])
    for source in (run, test):
        lines = psycat.plot.mastery_trace(source, ax=Figure().subplots()).get_lines()[:3]
        assert [line.get_label()[:6] for line in lines] == ["A1 ≥ 1", "A1 ≥ 2", "A2 ≥ 1"]
        assert lines[0].get_ydata() == pytest.approx(1 - by_step[: len(answers), 0, 0])


@pytest.mark.parametrize("rows", ["Out of,1,3,4\nMax,1,2,3", "Max,1,2,3\nPoints possible,1,3,4"])
def test_a_row_of_full_marks_is_no_pupil(rows):
    Path("y.csv").write_text(f"Name,Q1,Q2,Total\n{rows}\n")
    with pytest.warns(UserWarning, match="left out 'Total'"):
        answers = psycat.read_responses("y.csv")
    assert answers.to_dict("index") == {"Max": {"Q1": 1, "Q2": 2}}
    assert answers.attrs["max_score"] == {"Q1": 1, "Q2": 3}
    assert psycat.read_examinees("y.csv", "Total").to_dict() == {"Total": {"Max": 3}}
    Path("last.csv").write_text("Q1,Q2,Q3,Q4,Pupil\n1,1,1,2,Out of\n0,1,1,2,Ann\n")
    assert psycat.read_responses("last.csv").to_numpy().tolist() == [[0, 1, 1, 2]]
    Path("y.csv").write_text(f"Name,Q1,Q2,Total\n{rows.replace('Max,1', 'Max,2')}\n")
    with pytest.raises(ValueError, match="column 'Q1': '2' is not 0 or 1"):
        psycat.read_responses("y.csv", ignore="Total")


def test_a_section_s_total_is_no_question():
    rows = "Out of,1,2,3,3\na,1,2,3,1\nb,0,1,1,2\nc,1,,1,3\nd,0,0,0,0\ne,1,1,2,2\n"
    Path("y.csv").write_text(f"Pupil,Q1,Q2,Part A,Q3\n{rows}")
    with pytest.raises(ValueError, match="'Part A' is the sum of 'Q1', 'Q2'"):
        psycat.read_responses("y.csv")
    assert psycat.read_responses("y.csv", ignore="Part A").columns.tolist() == ["Q1", "Q2", "Q3"]


@pytest.mark.parametrize(
    ("rows", "name"),
    [("Max score,1,1\nMax,1,0", "Max score"), ("Out of,1,1\nA,1,0\n满分,1,1", "满分")],
)
def test_a_row_of_maxima_is_no_pupil_either(rows, name):
    Path("y.csv").write_text(f"Name,Q1,Q2\n{rows}\n", encoding="utf-8")
    with pytest.raises(ValueError, match=f"'{name}' is not an examinee"):
        psycat.read_responses("y.csv")


@pytest.mark.filterwarnings("ignore::psycat.calibration.CalibrationWarning")
@pytest.mark.parametrize("options", ["", "--max-score 4"])
def test_a_teacher_gives_half_marks(options):
    truth = psycat.random_bank(2, 9, n_categories=5, rng=0)
    steps, skills = psycat.generate_responses(truth, 60, rng=0)
    marks = (steps / 2).rename("P{}".format).rename_axis("Pupil")
    first = marks[:30].replace({"I1": {1.5: 2, 1: 2}, "I2": {2: 1.5}})  # marks that nobody got
    out_of = pd.DataFrame(2, pd.Index([] if options else ["Out of"], name="Pupil"), marks.columns)
    pd.concat([out_of, first]).to_csv("quiz.csv", sep=";", decimal=",")
    marks[30:].to_csv("next.csv")
    psycat.write_table(truth.q.groupby(level=0, sort=False).max(), "skills.csv")

    command = f"calibrate quiz.csv --q skills.csv --out bank.json {options}"
    assert main(command.split()) == 1
    run(f"{command} --increment 0.5")
    assert set(psycat.ItemBank.load("bank.json").categories) == {(0, 0.5, 1, 1.5, 2)}
    run("update bank.json next.csv --out next.json")
    run("report next.json next.csv --out pages")
    run("score next.json next.csv --out scores.csv")
    found = pd.read_csv("scores.csv").filter(like="mastered_").to_numpy()
    assert (found == skills[30:].to_numpy()).mean() > 0.85
    test = psycat.AdaptiveTest(psycat.ItemBank.load("next.json"), length=2)
    for mark in (1.5, 2):
        test.answer(test.next_item(), mark)
    assert test.report().summary() == "3.5 of 4 points"


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_a_programme_names_groups_and_options_by_their_value_labels(suffix):
    import pyreadstat

    truth = psycat.ItemBank.irt(1.5, pd.Series(np.linspace(-1, 1, 8), CHOICES))
    language = np.tile([10, 2, 1], 200)
    theta = np.random.default_rng(0).normal(-1.0 * (language == 10))
    y, _ = psycat.generate_responses(truth, theta=theta, rng=0)
    table = y.replace({1: 2, 0: 3}).assign(IDSTUD=[f"{i:04}" for i in y.index], LANG=language)
    labels = {item: {1: "A", 2: "B", 3: "C", 9: "Omitted"} for item in CHOICES}
    labels["LANG"] = {1: "Norwegian", 2: "Sámi", 10: "Another"}
    write, path = getattr(pyreadstat, f"write_{suffix}"), f"pilot.{suffix}"
    write(table, path, variable_value_labels=labels)
    key = pd.DataFrame({"item": CHOICES, "key": "B"})
    key.to_csv("key.csv", index=False)

    answers = psycat.read_responses(path, items=CHOICES, key=key)
    assert np.array_equal(answers, y)
    assert answers.equals(psycat.read_responses(path, items=CHOICES, key=key.assign(key=2)))
    persons = psycat.read_examinees(path, ["lang"])
    fit = psycat.calibrate(answers, irt="2pl", groups=persons["lang"])
    assert fit.groups["theta_mean"].round().to_dict() == {"Norwegian": 0, "Sámi": 0, "Another": -1}
    assert fit.groups.index.tolist() == ["Norwegian", "Sámi", "Another"]
    for value in ("Sámi", 2):
        some = psycat.read_responses(path, items=CHOICES, key=key, where={"LANG": value})
        assert some.index.equals(persons.index[language == 2])

    command = f"calibrate {path} --key key.csv --irt 2pl --groups LANG --out bank.json"
    run(command)
    assert psycat.ItemBank.load("bank.json").groups.equals(fit.bank.groups)
    run(f"{command} --reference Another")
    bank = psycat.ItemBank.load("bank.json")
    assert round(bank.for_group("Norwegian").theta_mean) == 1
    assert main([*command.split(), "--reference", "Danish"]) == 1

    table.loc[0, ["M1", "LANG"]] = 9, 7
    write(table, path, variable_value_labels=labels)
    with pytest.raises(ValueError, match="row 1, column 'M1': '9' is not a choice"):
        psycat.read_responses(path, items=CHOICES, key=key)
    assert psycat.read_responses(path, items=CHOICES, key=key, missing=9).isna().sum().sum() == 1
    table.assign(LANG=language).pipe(write, f"again.{suffix}", variable_value_labels=labels)
    options = "--key key.csv --choices A,B,C --omitted 9 --irt 2pl --groups LANG"
    run(f"calibrate again.{suffix} {options} --out bank.json --report report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert ">omitted<" in page
    assert "is left out" not in page
    assert psycat.read_examinees(path, "LANG")["LANG"].tolist()[:2] == ["7", "Sámi"]


@pytest.mark.parametrize("suffix", ["sav", "dta", "csv"])
def test_an_omitted_item_is_wrong_and_one_not_reached_is_missing(suffix):
    import pyreadstat

    table = pd.DataFrame({"id": [*"abcd"], "form": 1, "M1": [2, 9, 6, 2], "R1": [3, 6, 9, 9]})
    table.loc[0, "form"], path, missing, omitted = 2, f"y.{suffix}", (), 9
    if suffix == "sav":
        pyreadstat.write_sav(table, path, missing_ranges={"M1": [6, 9], "R1": [6, 9]})
    elif suffix == "dta":
        table, omitted = table.astype(object).replace({6: "n", 9: "o"}), ".o"
        pyreadstat.write_dta(table, path, missing_user_values={"M1": [*"no"], "R1": [*"no"]})
    else:
        table.to_csv(path, index=False)
        missing = 6
    Path("items.csv").write_text("item,key,area\nM1,2,sums\nR1,,words\n")
    options = {"key": "items.csv", "min_score": 1, "max_score": 3, "where": {"form": 1}}
    found = psycat.read_responses(path, missing=missing, omitted=omitted, **options)
    np.testing.assert_array_equal(found, [[0, np.nan], [np.nan, 1], [1, 1]])
    with pytest.raises(ValueError, match="both as missing and as omitted"):
        psycat.read_responses(path, missing=omitted, omitted=omitted, **options)
    with pytest.raises(ValueError, match="the key lacks 'R1'"):
        psycat.read_responses(path, key="items.csv", ignore="form")


def test_an_empty_cell_can_count_as_wrong():
    psycat.ItemBank.irt(b=[0, 0], items=["A", "B"]).save("bank.json")
    Path("y.csv").write_text("id,A,B\nann,1,\nbo,1,0\ncy,1,abs\n")
    command = "score bank.json y.csv --missing abs --out s.csv --omitted"
    assert main([*command.split(), ""]) == 0
    assert pd.read_csv("s.csv")["n_answered"].tolist() == [2, 2, 1]
    assert pd.read_csv("s.csv")["theta"][:2].tolist() == pytest.approx([0, 0], abs=1e-9)


def test_the_results_of_live_tests_become_a_spreadsheet(capsys):
    bank = psycat.ItemBank.irt(b=[-1, 0, 1]).with_scale(psycat.ScoreScale(100, 500))
    bank.save("bank.json")
    record = psycat.ExposureRecord.open("term.db", bank)
    with psycat.AdaptiveTest.open(record, "ann", length=1) as test:
        test.answer(test.next_item(), 1)
    run("score bank.json term.db --out s.csv")
    table = pd.read_csv("s.csv", index_col=0)
    assert table.at["ann", "scale_score"] == bank.scale(test.report().theta)
    for idle in ("--missing 9", "--estimator wle", "--cut pass=400"):
        assert main(f"score bank.json term.db {idle}".split()) == 1
        assert "live tests" in capsys.readouterr().err


def test_a_researcher_measures_the_recovery_of_parameters():
    def recovery(run, bank, true_bank):
        return float((bank.probabilities() - true_bank.probabilities()).abs().mean(axis=None))

    settings = {"n_attributes": 2, "n_items": 12, "n_categories": 3, "length": 2, "n": 10}
    settings |= {"parameters": "estimated", "replications": 1, "metrics": [recovery]}
    result = psycat.Study({"n_calibration": [50, 2000]}, **settings).run(n_jobs=1, progress=False)
    small, large = result["recovery"].values
    assert 0 < large < 0.02 < small
    bank = psycat.ItemBank.dina([[1]], 0.1, 0.1)
    true = psycat.ItemBank.dina([[1]], 0.3, 0.3)
    table = psycat.compare(bank, ["gini"], n=4, length=1, true_bank=true, metrics=[recovery])
    assert table["recovery"].item() == pytest.approx(0.2)


def test_first_names_and_surnames_label_a_class_without_ids():
    Path("y.csv").write_text("Surname,First name,Q1,Q2\nLi,Ann,1,0\nWu,Ann,0,1\n")
    assert psycat.read_responses("y.csv").index.tolist() == ["Ann Li", "Ann Wu"]
    Path("y.csv").write_text("Surname,First name,Q1,Q2\nLi,Ann,1,0\nLi,Ann,0,1\n")
    with pytest.warns(UserWarning, match="left out"):
        assert psycat.read_responses("y.csv").index.tolist() == [0, 1]


def test_a_practice_log_takes_the_skills_sheet_of_a_quiz():
    Path("log.csv").write_text("Name,Question,Right?\nAnn,Q1,yes\nAnn,Q2,no\nBo,Q2,yes\n")
    Path("wide.csv").write_text("Question,Add,Compare\nQ1,x,\nQ2,x,x\n")
    Path("long.csv").write_text("item,skill\nQ1,Add\nQ2,Add\nQ2,Compare\n")
    wide, long = (psycat.kt.read_log("log.csv", skills=f) for f in ("wide.csv", "long.csv"))
    pd.testing.assert_frame_equal(wide, long)
    assert wide["student"].tolist() == ["Ann", "Ann", "Bo"]
