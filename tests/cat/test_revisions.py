"""Paused tests under a bank that changes."""

import json

import numpy as np
import pytest

import psycat
from psycat import AdaptiveTest, ExposureRecord, ItemBank
from psycat.cat import lineage

from .test_live import SAMPLE_BANK, SAMPLES, finish

BANK = psycat.random_bank(3, 30, irt="2pl", rng=0).with_metadata(area=list("xyz") * 10, key="A")
pytestmark = pytest.mark.filterwarnings("error")


def paused(**settings):
    """Return a test's state after two right answers, those items, and the one that waits."""
    test = AdaptiveTest(BANK, length=6, **settings)
    for _ in range(2):
        test.answer(test.next_item(), choice="A")
    waiting = test.next_item()
    return test.to_json(), test.answers.index.tolist(), waiting


def test_changes_that_touch_no_answer_are_quiet():
    state, given, waiting = paused()
    spare = BANK.items.difference([*given, waiting])[0]
    new = ItemBank.dina(BANK.q.iloc[:1].set_axis(["new"]), 0.2, 0.2).with_irt(1, 0)
    grown = ItemBank.concat([new, BANK.subset(BANK.items[::-1]).drop(spare)])
    test = AdaptiveTest.from_json(state, grown.with_metadata(text="mended"))
    assert (test.answers.index.tolist(), test.next_item(), test.notes) == (given, waiting, [])
    assert len(finish(test)) == 6


@pytest.mark.parametrize("retire", [BANK.drop, lambda item: BANK.with_standing(item, "retired")])
def test_an_answer_to_a_retired_item_is_kept_unscored_and_replaced(retire):
    state, given, _ = paused(constraints=psycat.Constraints({"area": 2}, enemies=[BANK.items[:9]]))
    bank = retire(given[0])
    with pytest.warns(UserWarning, match=f"{given[0]}.*is not scored"):
        test = AdaptiveTest.from_json(state, bank)
    test = AdaptiveTest.from_json(test.to_json(), bank)  # the note outlasts the warning
    assert bank.metadata["area"][finish(test)].value_counts().tolist() == [2, 2, 2]
    assert test.log.loc[1, ["item", "response", "scored"]].tolist() == [given[0], 1, False]
    assert f"{given[0]!r}" in repr(test.report()).split("\n")[3]
    assert test.report().theta == psycat.score(bank, test.answers)["theta"]
    assert len(AdaptiveTest.from_json(test.to_json(), BANK).answers) == 7  # and back again


@pytest.mark.parametrize("retire", [BANK.drop, lambda item: BANK.with_standing(item, "retired")])
def test_an_item_retired_on_the_screen_still_takes_its_answer(retire):
    state, given, waiting = paused()
    test = AdaptiveTest.from_json(state, retire(waiting))
    assert test.next_item() != waiting
    assert test.awaits(waiting)
    test.answer(waiting, choice="B")
    assert not test.awaits(waiting)
    assert (test.answers.index.tolist(), test.log.loc[3, "choice"]) == (given, "B")
    with pytest.raises(ValueError, match="no longer in use"):
        test.undo()


def test_a_new_key_and_new_parameters_rescore_and_say_so():
    state, given, _ = paused()
    key, b = BANK.metadata["key"].copy(), BANK.b
    key[given[0]], b[given[1]] = "B", 2.0
    bank = BANK.with_metadata(key=key).with_irt(BANK.a, b)
    with pytest.warns(UserWarning, match="new key.*recalibrated"):
        test = AdaptiveTest.from_json(state, bank)
    assert test.answers.tolist() == [0, 1]
    assert psycat.response_table([test]).loc[0, given].tolist() == [0, 1]
    assert len(AdaptiveTest.from_json(test.to_json(), bank).report().notes) == 2


def test_a_paused_test_goes_on_when_its_design_no_longer_holds():
    record, cap = ExposureRecord(BANK), psycat.RestrictiveThreshold(0.5)
    settings = {"constraints": psycat.Constraints({"area": 2}), "exposure": cap, "record": record}
    state, given, waiting = paused(**settings)
    area = BANK.metadata["area"]
    lost = next(name for name in "xyz" if name not in set(area[given]))
    bank = BANK.with_standing(area.index[area == lost].difference([waiting])[1:], "retired")
    bank = bank.with_standing(waiting, "retired")
    with pytest.raises(ValueError, match="only 1 such items in use"):
        AdaptiveTest(bank, length=6, **settings)
    test = AdaptiveTest.from_json(state, bank, record=record)
    assert "as near to its design" in test.notes[0]
    assert len(finish(test)) == 6
    assert test.notes == [f"The test has 1 scored items of area {lost!r}, not 2."]


def test_tuned_pass_rates_outlast_a_dropped_item():
    exposure = psycat.SympsonHetter(0.9, dict.fromkeys(BANK.items, 0.6))
    state, given, waiting = paused(exposure=exposure)
    bank = BANK.drop(BANK.items.difference([*given, waiting])[0])
    assert len(finish(AdaptiveTest.from_json(state, bank))) == 6


@pytest.mark.parametrize("model", ["dina", "2pl", "grm"])
def test_a_recalibrated_bank_is_told_from_another_with_the_same_labels(model):
    bank, rng = psycat.random_bank(n_items=30, model=model, rng=0), np.random.default_rng(0)
    marks = json.loads(json.dumps(lineage.landmarks(bank)))
    for seed in range(1, 21):
        other = psycat.random_bank(n_items=30, model=model, rng=seed)
        assert "recalibrated=True" in lineage.difference(marks, other)
        assert not lineage.difference(marks, other, recalibrated=True)
    if model == "dina":
        moved = ItemBank.dina(
            bank.q, *(p + rng.normal(0, 0.02, 30) for p in (bank.guess, bank.slip))
        )
    else:
        make = ItemBank.irt if model == "2pl" else ItemBank.grm
        moved = make(
            a=bank.a * rng.uniform(0.8, 1.2, 30), b=bank.b.add(rng.normal(0, 0.2, 30), axis=0)
        )
    assert not lineage.difference(marks, moved)
    assert "lacks most" in lineage.difference(marks, ItemBank.irt(b=[0, 1]), recalibrated=True)


def test_a_version_1_test_follows_its_bank_once_saved_again():
    bank, record = (old := ItemBank.load(SAMPLE_BANK)).with_metadata(text="x"), ExposureRecord(old)
    with pytest.raises(ValueError, match="open it once with the bank"):
        AdaptiveTest.load(SAMPLES / "test-1.json", bank, record=record)
    state = AdaptiveTest.load(SAMPLES / "test-1.json", old, record=record).to_json()
    assert len(finish(AdaptiveTest.from_json(state, bank, record=record))) == 2


def test_a_database_may_reformat_the_state():
    state, given, waiting = paused()
    for options in ({"sort_keys": True}, {"indent": 1}, {"separators": (",", ":")}):
        text = json.dumps(json.loads(state), **options).encode()
        for test in (AdaptiveTest.from_json(text, BANK) for _ in range(2)):
            assert (test.answers.index.tolist(), test.next_item()) == (given, waiting)
