import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import psycat
from psycat import AdaptiveTest, ExposureRecord, ItemBank
from psycat.cat.marking import Entry

from .twins import mixed_bank

BANK = mixed_bank()
SAMPLES = Path(__file__).parent / "samples"
SAMPLE_BANK = Path(__file__).parents[1] / "models" / "samples" / "bank-1.json"


def finish(test, answers=None):
    while (item := test.next_item()) is not None:
        test.answer(item, 1 if answers is None else answers[item])
    return test.answers.index.tolist()


@pytest.mark.parametrize(
    "exposure",
    [
        None,
        psycat.Randomesque(3),
        psycat.Progressive(),
        psycat.Halving(2, 2),
        psycat.SympsonHetter(0.9, dict.fromkeys(BANK.items, 0.6)),
    ],
)
def test_a_test_resumed_at_every_step_equals_the_simulated_one(exposure):
    settings = {
        "method": psycat.rule("ipa", pattern="gini"),
        "length": 6,
        "stop": psycat.PosteriorThreshold(0.8, 0.2) | psycat.StandardError(0.3),
        "random_start": 1,
        "exposure": exposure,
        "rng": 3,
    }
    run, (y, _) = psycat.simulate(BANK, 3, **settings), psycat.generate_responses(BANK, 3, rng=3)
    for number, given in enumerate(run["administered"].values):
        test = AdaptiveTest(BANK, number=number, **settings)
        while (item := test.next_item()) is not None:
            test = AdaptiveTest.from_json(test.to_json(), BANK)
            test.answer(item, y.loc[number, item])
            test = AdaptiveTest.from_json(test.to_json(), BANK)
        assert test.answers.index.equals(BANK.items[given[given >= 0]])
        assert test.end_reason == run["end_reason"].values[number]
        assert test.report().theta == run["theta"].values[number]


def test_a_test_resumes_in_another_process(tmp_path):
    test = AdaptiveTest(BANK, length=4, exposure=psycat.Randomesque(4))
    test.answer(test.next_item(), 0)
    test.save(tmp_path / "test.json")
    BANK.save(tmp_path / "bank.json")
    script = """if True:
        from psycat import AdaptiveTest, ItemBank
        print(AdaptiveTest.load("test.json", ItemBank.load("bank.json")).next_item())
    """
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == test.next_item(), done.stderr


def test_refused_answers_change_nothing():
    test = AdaptiveTest(BANK, length=2, rng=0)
    with pytest.raises(ValueError, match="call next_item"):
        test.answer("I1", 1)
    first = test.next_item()
    test.answer(first, True)
    second, state = test.next_item(), test.to_json()
    faults = [(first, 1, "already answered"), ("I99", 1, f"waiting is '{second}'")]
    faults += [(second, value, "must be 0") for value in (2, None, "B", float("nan"), [1])]
    for item, value, message in faults:
        with pytest.raises(ValueError, match=message):
            test.answer(item, value)
        assert test.to_json() == state
    assert not test.finished
    test.answer(second, 0)
    assert test.finished
    with pytest.raises(ValueError, match=r"has ended \(maximum length\)"):
        test.skip("I99")


def test_skip_and_undo():
    record = ExposureRecord(BANK)
    test = AdaptiveTest(BANK, length=1, record=record)
    with pytest.raises(ValueError, match="nothing to undo"):
        test.undo()
    first = test.next_item()
    test.skip(first)
    assert finish(test) == [second := psycat.information(BANK).drop(first).idxmax()]
    assert test.skipped == [first]
    assert [test.undo(), test.end_reason, test.undo()] == [second, None, first]
    test.skip(first)
    assert finish(test) == [second]
    assert record.uses.sum() == 2


def test_a_test_says_why_each_item_came():
    test = AdaptiveTest(BANK, "pwkl", length=3, random_start=1, rng=0)
    first, second, third = finish(test)
    assert "at random from the 12 items left" in str(test.explain(first))
    choice = test.explain(second)
    assert (choice.step, choice.rank, choice.candidates.index[0]) == (2, 1, second)
    assert choice.value == psycat.information(BANK, {first: 1}, "pwkl")[second]
    assert f"{third!r} ranks 1 by pwkl" in str(test.explain())
    with pytest.raises(ValueError, match="was not shown"):
        test.explain(BANK.items.difference([first, second, third])[0])


def test_the_report_shows_what_the_bank_measures_and_counts_no_item():
    q = pd.DataFrame({"<b>sums</b>": [1, 1], "signs": [0, 1]})
    record = ExposureRecord(bank := ItemBank.dina(q, 0.1, 0.1))
    test = AdaptiveTest(bank, record=record)
    test.answer(test.next_item(), 1)
    report = test.report()
    assert record.uses.sum() == 1
    assert (report.pattern, report.theta, report.end_reason) == ("10", None, None)
    assert report.mastery.round(2).tolist() == [0.9, 0.5]
    assert "tied with 1 more" in repr(report)
    assert "<b>" not in report._repr_html_()
    assert "1 answers, running" in repr(test)

    test = AdaptiveTest(ItemBank.irt(b=[0, 1]))
    finish(test)
    assert "ended: no items left.\nAbility" in repr(test.report())
    assert test.report().to_frame().empty


def test_own_functions_are_named_in_the_state_and_passed_again():
    def easiest(state):
        return -state.b

    def never(state):
        return False

    text = AdaptiveTest(BANK, easiest, stop=never).to_json()
    with pytest.raises(ValueError, match=r"^the test uses your own function 'never'"):
        AdaptiveTest.from_json(text, BANK, functions=[easiest])
    test = AdaptiveTest.from_json(text, BANK, functions=[never, easiest])
    assert test.next_item() == BANK.b.idxmin()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bank": "0", "landmarks": {"X": []}}, "different bank"),
        ({"version": 99}, "upgrade psycat"),
        ({"format": "psycat.bank"}, "not a psycat test but a psycat.bank"),
        ({"turns": [Entry("I1", "answered", 1, 1)] * 2}, "damaged: an item is given twice"),
        ({"turns": [Entry("I1", "eaten")]}, "damaged"),
        ({"turns": [Entry("I1", "answered", 2, 2)]}, "damaged"),
        ({"design": {"stop": {"type": "os.system"}}}, "unknown type"),
    ],
)
def test_a_foreign_or_damaged_state_is_refused(change, message):
    document = json.loads(AdaptiveTest(BANK).to_json())
    (document["state"] if "turns" in change else document).update(change)
    with pytest.raises(ValueError, match=message):
        AdaptiveTest.from_json(json.dumps(document), BANK)


def test_threads_share_a_bank_and_a_record(tmp_path):
    bank = mixed_bank(n_items=30)
    record, exposure = ExposureRecord(bank, planned=24), psycat.RestrictiveThreshold(0.25)

    def sit(_):
        return finish(AdaptiveTest(bank, length=4, exposure=exposure, record=record, rng=0))

    with ThreadPoolExecutor(4) as pool:
        tests = list(pool.map(sit, range(24)))
    given = pd.Series([item for test in tests for item in test]).value_counts()
    assert record.uses[record.uses > 0].to_dict() == given.to_dict()
    assert (record.begun, given.sum(), record.rates.max()) == (24, 96, 0.25)

    record.save(tmp_path / "record.json")
    assert ExposureRecord.load(tmp_path / "record.json", bank).rates.equals(record.rates)
    with pytest.raises(ValueError, match="different bank"):
        ExposureRecord.load(tmp_path / "record.json", BANK)
    with pytest.raises(ValueError, match="different bank"):
        AdaptiveTest(BANK, record=record)
    with pytest.raises(ValueError, match="needs the items' uses"):
        AdaptiveTest(bank, length=4, exposure=exposure)


def test_files_of_format_version_1_open():
    bank = ItemBank.load(SAMPLE_BANK)
    record = ExposureRecord.load(SAMPLES / "exposure-1.json", bank)
    test = AdaptiveTest.load(SAMPLES / "test-1.json", bank, record=record)
    assert (record.planned, record.begun, record.uses.sum()) == (10, 1, 3)
    assert (test.answers.tolist(), len(test.skipped)) == ([1], 1)
    assert len(finish(test)) == 2
    assert repr(record) == "ExposureRecord(4 items, 1 tests begun)"


def test_answers_may_come_as_a_web_form_sends_them():
    test = psycat.AdaptiveTest(psycat.ItemBank.irt(b=[0.0, 1.0]))
    for text in "10":
        test.answer(str(test.next_item()), text)
    assert test.answers.tolist() == [1, 0]
