"""What a process remembers of a stored test decides the time, and never the result."""

import copy
import json

import numpy as np
import pytest

from psycat import AdaptiveTest, Constraints
from psycat.cat import transcript
from psycat.cat.marking import Entry

from .twins import mixed_bank


@pytest.fixture(autouse=True)
def still_clock(monkeypatch):
    """Tests note when they show an item, and two of them are compared here."""
    monkeypatch.setattr("time.time", lambda: 1_800_000_000.0)


def answered(bank, n, **settings):
    test = AdaptiveTest(bank, **{"rng": 0} | settings)
    for step in range(n):
        test.answer(test.next_item(), step % 2)
    return test


def n_known(bank, text):
    return len(transcript.read_state(bank, text.rpartition('"state": ')[2][:-1])[0].log)


@pytest.mark.parametrize("seed", range(6))
def test_workers_that_remember_agree_with_one_that_reads_everything(seed):
    bank, rng = mixed_bank(n_items=30), np.random.default_rng(seed)
    workers = [copy.copy(bank) for _ in range(3)]
    constraints = Constraints({"attribute": 2}, enemies=[["I1", "I2", "I3"]]) if seed % 2 else None
    text, remembered = AdaptiveTest(bank, length=15, constraints=constraints, rng=0).to_json(), 0
    for _ in range(25):
        worker = workers[rng.integers(3)]
        remembered += n_known(worker, text)
        tests = [AdaptiveTest.from_json(text, own) for own in (worker, copy.copy(bank))]
        action = rng.choice(["answer", "omit", "skip", "undo"], p=[0.7, 0.1, 0.1, 0.1])
        for test in tests:
            assert test.to_json() == text
            if (item := test.next_item()) is None or (action == "undo" and len(test.log)):
                test.undo()
            elif action == "skip":
                test.skip(item)
            elif action == "omit":
                test.omit(item, seconds=1)
            else:
                test.answer(item, len(test.log) % 3 % 2, seconds=2)
        text, other = (test.to_json() for test in tests)
        assert json.loads(text)["state"]["turns"] == json.loads(other)["state"]["turns"]
        assert tests[0].next_item() == tests[1].next_item()
        assert tests[0].answers.equals(tests[1].answers)
        assert str(tests[0].explain()) == str(tests[1].explain())
    assert remembered > 50


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, free: s["turns"].append(s["turns"][0]), "an item is given twice"),
        (lambda s, free: s.update(pending=[s["turns"][0][0], False, 0]), "an item is given twice"),
        (lambda s, free: s["turns"].append(Entry(free, "eaten")), "damaged"),
        (lambda s, free: s["turns"].append(Entry(free, "answered", 2, 2)), "damaged"),
        (lambda s, free: s["turns"].append([free, "answered"]), "damaged"),
        (lambda s, free: s["turns"][1].__setitem__(2, 7), "damaged"),
        (lambda s, free: s.pop("undone"), "damaged"),
    ],
)
def test_damage_is_refused_before_and_after_the_turns_that_are_remembered(change, message):
    bank = mixed_bank()
    AdaptiveTest.from_json(text := (test := answered(bank, 3)).to_json(), bank)
    assert n_known(bank, text) == 3
    document = json.loads(text)
    change(document["state"], test.next_item())
    with pytest.raises(ValueError, match=message):
        AdaptiveTest.from_json(json.dumps(document), bank)
    with pytest.raises(ValueError, match="damaged"):
        AdaptiveTest.from_json(text[:-30], bank)


def test_a_field_given_twice_counts_as_json_has_it():
    bank = mixed_bank()
    AdaptiveTest.from_json(text := answered(bank, 3).to_json(), bank)
    assert AdaptiveTest.from_json(text[:-2] + ', "turns": []}}', bank).answers.empty


def test_only_the_latest_running_tests_are_remembered(monkeypatch):
    monkeypatch.setattr(transcript, "TESTS_KEPT", 8)
    bank = mixed_bank()
    tests = [answered(bank, 2, length=2, number=number) for number in range(12)]
    texts = [test.to_json() for test in tests]
    assert [n_known(bank, text) for text in texts] == [0] * 4 + [2] * 8
    assert tests[-1].finished
    assert n_known(bank, tests[-1].to_json()) == 0
