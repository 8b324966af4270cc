"""What a live test takes as an answer, and what it reports."""

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat import AdaptiveTest, ExposureRecord, ItemBank

from .test_live import finish

BANK = psycat.random_bank(3, 30, irt="2pl", rng=0)


def in_order(state):
    return -np.arange(state.available.shape[1])


def test_a_raw_choice_is_scored_by_the_key():
    bank = ItemBank.irt(b=np.zeros(6))
    bank = bank.with_metadata(Key=pd.Series(["B", "B", 1, ["cat", "Kitten"], 0.5, None]))
    test = AdaptiveTest(bank, in_order)
    for choice in (" b", "c", "1", "kitten", "0.50"):
        test.answer(test.next_item(), choice=choice)
    assert test.answers.tolist() == [1, 0, 1, 1, 1]
    assert psycat.response_table([test], "choice").loc[0, :1].tolist() == [" b", "c"]
    faults = [("A", "no key"), (" ", "omit"), (np.nan, "omit"), ([1], "text or a number")]
    for choice, message in faults:
        with pytest.raises(ValueError, match=message):
            test.answer(test.next_item(), choice=choice)
    with pytest.raises(ValueError, match="not both"):
        test.answer(5, 1, choice="A")
    test.undo()
    with pytest.raises(ValueError, match="choice="):
        test.answer(4, "B")


@pytest.mark.parametrize(("key", "choice"), [("B", 1), (2, "B"), ("A, C", "A")])
def test_a_choice_in_another_notation_than_the_key_is_refused(key, choice):
    test = AdaptiveTest(ItemBank.irt(b=[0.0]).with_metadata(key=key))
    with pytest.raises(ValueError, match="and the key"):
        test.answer(test.next_item(), choice=choice)


def test_a_decision_near_the_cut_score_is_shown_as_uncertain():
    test = AdaptiveTest(ItemBank.irt(b=[0.0]), stop=psycat.ConfidenceInterval(0.0))
    finish(test)
    assert "at or above the cut score of 0" in repr(test.report())
    assert "Passed, but uncertain" in psycat.report_page(test)


def test_a_missing_answer_gets_a_true_message():
    test = AdaptiveTest(BANK)
    with pytest.raises(
        ValueError, match=r"is nan; it must be 0 \(wrong\) or 1 \(right\). Call omit"
    ):
        test.answer(test.next_item(), np.nan)


def test_an_omission_counts_and_a_failed_display_does_not():
    test = AdaptiveTest(BANK, length=6)
    test.skip(broken := test.next_item())
    while (item := test.next_item()) is not None:
        test.omit(item)
    test = AdaptiveTest.from_json(test.to_json(), BANK)
    assert (test.report().pattern, test.skipped, len(test.omitted)) == ("000", [broken], 6)
    assert test.report().summary() == "0 of 6 right, 6 omitted, 1 skipped"
    row = psycat.response_table([test]).loc[0]
    assert (np.isnan(row[broken]), row.count(), row.sum()) == (True, 6, 0)


def test_many_skips_are_noted():
    test = AdaptiveTest(BANK, length=6)
    for _ in range(3):
        assert not test.notes
        test.skip(test.next_item())
    assert "3 items were skipped" in repr(test.report())


def test_response_times_are_measured_across_a_pause_or_given(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 100.0)
    test = AdaptiveTest(BANK)
    item, state = test.next_item(), test.to_json()
    monkeypatch.setattr("time.time", lambda: 112.5)
    test = AdaptiveTest.from_json(state, BANK)
    test.answer(item, 1)
    with pytest.raises(ValueError, match="seconds"):
        test.answer(test.next_item(), 1, seconds=-1)
    test.answer(test.next_item(), 1, seconds=3)
    assert test.log["seconds"].tolist() == [12.5, 3]
    assert psycat.response_table([test], "seconds").loc[0, item] == 12.5


@pytest.mark.parametrize(
    "options",
    [
        {"model": "grm", "n_categories": 4},
        {"model": "gdina", "n_attributes": 2, "n_categories": 3},
        {"model": "dina", "n_attributes": 2, "levels": 3},
    ],
)
def test_a_polytomous_test_in_the_users_labels_equals_the_simulated_one(options):
    bank = psycat.random_bank(n_items=16, rng=0, **options).with_metadata(area=list("xy") * 8)
    bank = bank.with_categories(list(range(bank.n_categories[0], 0, -1)))
    settings = {"length": 6, "constraints": psycat.Constraints({"area": 3}), "rng": 1}
    run, (y, _) = psycat.simulate(bank, 1, **settings), psycat.generate_responses(bank, 1, rng=1)
    test = AdaptiveTest(bank, **settings)
    while (item := test.next_item()) is not None:
        test.answer(item, str(y.loc[0, item]))
        test = AdaptiveTest.from_json(test.to_json(), bank)
    assert test.answers.to_dict() == y.loc[0, bank.items[run["administered"].values[0]]].to_dict()
    report = test.report()
    assert report.points == (run["correct"].sum(), 6 * (bank.n_categories[0] - 1))
    for name, values in report.scores.items():
        np.testing.assert_array_equal(values, run[name][0])
    assert ("level" in report.to_frame()) == ("levels" in options)
    assert ("level " in psycat.report_page(test)) == ("levels" in options)


def test_a_nominal_item_takes_its_choices_and_omits_to_its_weakest():
    bank = ItemBank.nominal([[0, -2, -1]] * 2, [[0, 0, 0]] * 2).with_categories(list("ABC"))
    test = AdaptiveTest(bank)
    with pytest.raises(ValueError, match="one of 'A', 'B', 'C'"):
        test.answer(test.next_item(), choice="D")
    test.answer(test.next_item(), choice="a")
    test.omit(test.next_item())
    assert test.answers.tolist() == ["A", "B"]
    assert test.report().summary() == "2 answers, 1 omitted"


def test_an_own_item_model_is_given_and_resumed():
    class Cloglog(psycat.ItemModel):
        name = "cloglog"

        def start(self, *_, **__):
            return {"b": 0.0}

        def probabilities(self, parameters, states):
            wrong = np.exp(-np.exp(np.minimum(states - parameters, 3)))
            return np.stack([wrong, 1 - wrong], axis=1)

    bank = ItemBank.from_parameters(Cloglog(), pd.DataFrame({"b": [-1.0, 0, 1]}))
    test = AdaptiveTest(bank)
    test.answer(test.next_item(), 1)
    test = AdaptiveTest.from_json(test.to_json(), bank.with_metadata(text="mended"))
    assert len(finish(test)) == 3
    assert test.report().theta == psycat.score(bank, [[1, 1, 1]])["theta"]


def test_mastered_agrees_with_its_probability_and_the_pattern_stands_apart():
    prior = {"00": 0.29, "01": 0.3, "10": 0.01, "11": 0.4}
    test = AdaptiveTest(ItemBank.dina([[1, 1]], 0.49, 0.49).with_prior(prior))
    test.answer(test.next_item(), 1)
    table = test.report().to_frame()
    assert (test.report().pattern, table["mastered"].tolist()) == ("11", [False, True])
    assert table["mastered"].equals(table["probability"] > 0.5)
    assert "Most probable pattern 11" in repr(test.report())


@pytest.mark.parametrize("bank", [BANK, psycat.nonparametric_bank(BANK.q)])
def test_without_an_answer_there_is_no_estimate(bank):
    report = AdaptiveTest(bank, length=5).report()
    assert (report.pattern, report.mastery, report.theta, report.theta_se) == (None,) * 4
    assert report.to_frame()["mastered"].isna().all()
    assert "no estimate" in repr(report)
    assert "no result" in psycat.report_page(report)


def test_one_seed_repeats_and_yet_differs_between_examinees():
    tuned = psycat.SympsonHetter(0.5, dict.fromkeys(BANK.items, 0.3))

    def first(**whose):
        return AdaptiveTest(BANK, length=5, exposure=tuned, rng=0, **whose).next_item()

    items = [first(examinee=f"S{n}") for n in range(100)]
    assert items == [first(examinee=f"S{n}") for n in range(100)]
    assert pd.Series(items).value_counts().max() < 45
    record = ExposureRecord(BANK)
    assert len({first(record=record) for _ in range(20)}) > 3
    with pytest.raises(ValueError, match="pass examinee="):
        first()
    bank = BANK.with_metadata()
    AdaptiveTest(bank, exposure=psycat.Randomesque(), rng=0)
    with pytest.warns(UserWarning, match="the same draws"):
        AdaptiveTest(bank, exposure=psycat.Randomesque(), rng=0)


def test_a_long_test_takes_in_each_answer_once(monkeypatch):
    from psycat.scoring.likelihood import PatternLikelihood

    add, sizes = PatternLikelihood.add, []
    monkeypatch.setattr(
        PatternLikelihood, "add", lambda s, i, a: (sizes.append(a.size), add(s, i, a))
    )
    assert len(finish(AdaptiveTest(BANK))) == 30
    assert sizes == [1] * 29
