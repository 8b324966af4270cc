"""New items in live tests."""

import numpy as np
import pandas as pd
import pytest

import psycat
from benchmarks import live as term
from psycat import AdaptiveTest, ExposureRecord, ItemBank

from .test_live import finish

WHOLE = psycat.random_bank(3, 30, irt="2pl", rng=0)
NEW = WHOLE.items[::6]
BANK = WHOLE.with_standing(NEW, "on trial")


def test_items_on_trial_come_in_their_places_and_change_no_score(tmp_path):
    record, plain = ExposureRecord.open(tmp_path / "term.db", BANK), AdaptiveTest(BANK, length=4)
    for _ in range(6):
        with AdaptiveTest.open(record, "ann", length=4, trial=[6, 2]) as test:
            test.answer(item := test.next_item(), int(item not in NEW))
    assert (test.finished, test.answers.index.tolist()) == (True, finish(plain))
    assert test.report().scores.equals(plain.report().scores)
    assert test.log["item"].isin(NEW).tolist() == [False, True, False, False, False, True]
    assert test.log["on_trial"].equals(~test.log["scored"].rename("on_trial"))
    assert "on trial" in str(test.explain())
    assert psycat.response_table(record).loc["ann", NEW].dropna().tolist() == [0, 0]
    promoted = AdaptiveTest.from_json(test.to_json(), WHOLE)  # it was given unscored, and stays so
    assert promoted.answers.equals(test.answers)


def test_each_item_goes_to_those_who_teach_it_most():
    q = pd.DataFrame([[1, 0], [0, 1]] * 6, columns=["known", "unknown"])
    bank = ItemBank.dina(q.assign(), 0.05, 0.05).with_standing([1, 3, 5, 7, 8, 9, 11], "retired")
    bank = bank.with_standing([8, 9], "on trial")  # nothing in use measures item 9's attribute
    test = AdaptiveTest(bank, length=4, trial=[5], record=ExposureRecord(bank))
    finish(test)
    assert test.log.loc[5, "item"] == 8


@pytest.mark.parametrize("whole", [WHOLE, psycat.nonparametric_bank(WHOLE.q)])
def test_examinees_who_sit_together_get_different_items(whole):
    bank = whole.with_standing(NEW, "on trial")
    record = ExposureRecord(bank)
    for _ in range(100):
        AdaptiveTest(bank, length=4, trial=[1], record=record).next_item()
    assert record.uses[NEW].min() >= 5


def test_an_item_on_trial_meets_no_enemy():
    first = psycat.select(BANK)
    others = BANK.items.difference([*NEW, first])
    enemies = [[first, item] for item in NEW[1:]] + [[NEW[0], item] for item in others[3:]]
    settings = {"constraints": psycat.Constraints(enemies=enemies), "record": ExposureRecord(BANK)}
    test = AdaptiveTest(BANK, length=4, trial=[2], **settings)
    assert set(finish(test)) == {first, *others[:3]}
    assert test.log.loc[2, "item"] == NEW[0]
    test = AdaptiveTest(BANK, length=5, trial=[2], **settings)  # which would leave too few
    assert len(finish(test)) == len(test.log) == 5


@pytest.mark.parametrize(
    ("bank", "trial", "message"),
    [
        (BANK, 2, "must list the places"),
        (BANK, [2, 2], "twice"),
        (BANK, [6], "from 1 to 5"),
        (BANK, [2], "record="),
        (WHOLE, [2], "needs items on trial"),
    ],
)
def test_a_trial_that_cannot_happen_is_refused(bank, trial, message):
    with pytest.raises(ValueError, match=message):
        AdaptiveTest(bank, length=4, trial=trial)


@pytest.mark.compiled
@pytest.mark.parametrize(("kind", "most"), [("dina", 0.08), ("2pl", 0.4)])
def test_live_tests_grow_the_bank_on_its_old_scale(kind, most):
    error, _, shift = term.field_test(kind, 0, n=150, n_new=4, places=(15, 16))
    assert error < most
    np.testing.assert_allclose(shift, 0, atol=1e-6)
