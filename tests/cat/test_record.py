"""Exposure records among processes, on disk, and under a changing bank."""

import copy
import multiprocessing
import os
import pickle
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest

import psycat
from benchmarks import live as term
from psycat import AdaptiveTest, ExposureRecord, ItemBank
from psycat.cat import ledger

from .test_live import SAMPLE_BANK, SAMPLES, finish

BANK = psycat.random_bank(3, 30, rng=0)
CAPPED = {"length": 5, "exposure": psycat.RestrictiveThreshold(0.2)}
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def in_processes(work, n):
    processes = [multiprocessing.get_context("fork").Process(target=work) for _ in range(n)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(60)
    return [process.exitcode for process in processes]


@forks
def test_four_processes_hold_one_cap(tmp_path):
    finish(AdaptiveTest(BANK, record=ExposureRecord(BANK), **CAPPED))  # compiled before the fork

    def work():
        record = ExposureRecord.open(tmp_path / "uses.db", BANK)  # all four race to create it
        for _ in range(10):
            finish(AdaptiveTest(BANK, record=record, **CAPPED))

    assert in_processes(work, 4) == [0] * 4
    record = ExposureRecord.open(tmp_path / "uses.db", BANK)
    assert (record.begun, record.uses.sum(), record.rates.max()) == (40, 200, 0.2)


@forks
def test_save_keeps_the_counts_of_other_processes(tmp_path):
    def work():
        record = ExposureRecord(BANK)
        for _ in range(10):
            record.begin()
            record.add("I1")
            record.save(tmp_path / "uses.json")

    assert in_processes(work, 4) == [0] * 4
    record = ExposureRecord.load(tmp_path / "uses.json", BANK)
    assert (record.begun, record.uses["I1"], record.uses.sum()) == (40, 40, 40)


@forks
def test_a_killed_worker_loses_only_what_it_had_not_committed(tmp_path):
    record = ExposureRecord.open(tmp_path / "term.db", BANK)
    with AdaptiveTest.open(record, "ann", **CAPPED) as test:
        first = test.next_item()

    def work():  # on the record that was open before the fork
        with AdaptiveTest.open(record, "ann") as test:
            test.answer(first, 1)
        with AdaptiveTest.open(record, "ann") as test:
            test.answer(test.next_item(), 1)
            test.next_item()
            os.kill(os.getpid(), signal.SIGKILL)

    assert in_processes(work, 1) == [-signal.SIGKILL]
    with AdaptiveTest.open(record, "ann") as test:
        assert test.answers.to_dict() == {first: 1}
    assert record.uses.sum() == 2


@forks
@pytest.mark.compiled
def test_a_term_with_every_mishap(tmp_path):
    record, sent, mishaps = term.run_term(tmp_path, 25, kill_chance=0.01, at_once=8)
    assert min(mishaps[kind] for kind in ("killed", "sent twice", "retired")) > 0
    faults, most_uses = term.audit(record, sent)
    assert faults == {"answers lost": 0, "blueprints missed": 0, "counts wrong": 0}
    assert most_uses <= 0.2 * 25 + 1


def test_an_error_takes_back_the_answer_and_the_counts(tmp_path):
    record = ExposureRecord.open(tmp_path / "term.db", BANK)

    def fail():
        with AdaptiveTest.open(record, "ann", **CAPPED) as test:
            finish(test)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert (record.begun, record.uses.sum(), AdaptiveTest.stored(record)) == (0, 0, {})


def test_a_kept_test_cannot_be_changed_outside_its_block(tmp_path):
    record = ExposureRecord.open(tmp_path / "term.db", BANK)
    with AdaptiveTest.open(record, 7, length=2) as test:
        pass
    for kept in (test, AdaptiveTest.stored(record, [7, 8])["7"]):
        with pytest.raises(ValueError, match="would be lost"):
            kept.answer(kept.next_item(), 1)
    for bad, examinee, message in [(ExposureRecord(BANK), 7, "open"), (record, " ", "needs an id")]:
        with pytest.raises(ValueError, match=message), AdaptiveTest.open(bad, examinee):
            pass


def test_a_request_that_is_repeated_counts_once(tmp_path):
    record = ExposureRecord.open(tmp_path / "uses.db", BANK)
    test = AdaptiveTest(BANK, record=record, **CAPPED)
    item, state, chosen = test.next_item(), test.to_json(), set()
    for _ in range(3):  # the state that the caller keeps was never updated
        test = AdaptiveTest.from_json(state, BANK, record=record)
        test.answer(item, 1)
        chosen.add(test.next_item())
    assert (len(chosen), record.uses.sum()) == (1, 2)


def test_rates_are_over_those_who_came_and_the_cap_holds_for_them():
    planned, plain = ExposureRecord(BANK, planned=40), ExposureRecord(BANK)
    for record in (planned, plain):
        for _ in range(20):
            finish(AdaptiveTest(BANK, record=record, rng=0, **CAPPED))
        assert record.rates.equals(record.uses.rename("rate") / 20)
    assert planned.rates.max() > plain.rates.max() == 0.2


def test_a_record_outlasts_changes_to_the_bank(tmp_path):
    record = ExposureRecord.open(tmp_path / "uses.db", BANK)
    for item in ("I1", "I2", "I2"):
        record.add(item)
    record.save(tmp_path / "uses.json")
    changed = BANK.subset(BANK.items[:0:-1]).with_metadata(text="mended")
    for read, name in ((ExposureRecord.open, "uses.db"), (ExposureRecord.load, "uses.json")):
        later = read(tmp_path / name, changed)
        assert later.uses[later.uses > 0].to_dict() == {"I2": 2}
        later.save(tmp_path / name)
        assert read(tmp_path / name, BANK).uses["I1"] == 1  # kept while the item was away
        with pytest.raises(ValueError, match="different bank"):
            read(tmp_path / name, psycat.random_bank(3, 30, rng=1))
    item = AdaptiveTest(changed, record=record).next_item()
    assert record.uses[item] == 1


def test_a_copy_never_replaces_counts_that_it_lacks(tmp_path):
    ours, theirs = ExposureRecord(BANK), ExposureRecord(BANK)
    for record, name in ((ours, "ours"), (theirs, "theirs")):
        record.add("I1")
        record.save(tmp_path / name)
    for _ in range(2):
        ours.add("I1")
        ours.save(tmp_path / "backup")
    assert ExposureRecord.load(tmp_path / "backup", BANK).uses.sum() == 3
    with pytest.raises(ValueError, match="counts that this record lacks"):
        ours.save(tmp_path / "theirs")
    BANK.save(tmp_path / "bank")
    for write in (ExposureRecord(BANK).save, lambda path: ExposureRecord.open(path, BANK)):
        with pytest.raises(ValueError, match="not a psycat exposure"):
            write(tmp_path / "bank")
    assert ItemBank.load(tmp_path / "bank") == BANK


def test_a_version_1_record_is_converted_and_older_programs_go_on(tmp_path):
    bank, path = ItemBank.load(SAMPLE_BANK), shutil.copy(SAMPLES / "exposure-1.json", tmp_path)
    with pytest.raises(ValueError, match="open it once with the bank"):
        ExposureRecord.open(path, bank.with_metadata(text="mended"))
    old, opened = ExposureRecord.load(path, bank), ExposureRecord.open(path, bank)
    assert (opened.planned, opened.begun, opened.uses.tolist()) == (10, 1, [1, 1, 0, 1])
    for record in (old, opened):
        record.add(bank.items[2])
    old.save(path)
    assert old.uses.tolist() == opened.uses.tolist() == [1, 1, 2, 1]


def test_files_of_format_version_2_open(tmp_path):
    bank = ItemBank.load(SAMPLE_BANK)
    record = ExposureRecord.open(shutil.copy(SAMPLES / "exposure-2.db", tmp_path), bank)
    loaded = ExposureRecord.load(SAMPLES / "exposure-2.json", bank)
    assert record.uses.equals(loaded.uses)
    assert (loaded.begun, loaded.uses.sum()) == (1, 3)
    for test in (
        AdaptiveTest.stored(record)["007"],
        AdaptiveTest.load(SAMPLES / "test-2.json", bank),
    ):
        assert (test.answers.tolist(), test.log["seconds"].tolist()) == ([1, 0], [4.5, 9.0])


def test_other_databases_are_refused(tmp_path, monkeypatch):
    other = sqlite3.connect(tmp_path / "other.db", isolation_level=None)
    other.execute("CREATE TABLE marks (name)")
    other.close()
    with pytest.raises(ValueError, match="not a psycat exposure"):
        ExposureRecord.open(tmp_path / "other.db", BANK)
    first, second = (ExposureRecord.open(tmp_path / "uses.db", BANK) for _ in range(2))
    monkeypatch.setattr(ledger, "MAX_WAIT_SECONDS", 0)
    with first.transaction(), pytest.raises(TimeoutError, match="has held"):
        second.begin()
    first.close()
    second.close()
    file = Path(tmp_path / "uses.db")
    content = file.read_bytes()
    file.unlink()
    with pytest.raises(OSError, match="unable to open"):  # and does not start again from nothing
        first.begin()
    file.write_bytes(content[:5000])
    with pytest.raises(ValueError, match="damaged"):
        ExposureRecord.open(file, BANK)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_are_independent(clone, tmp_path):
    record = ExposureRecord(BANK, planned=10)
    test = AdaptiveTest(BANK, record=record, constraints={"minimum": {"attribute": 1}}, **CAPPED)
    test.answer(test.next_item(), 1)
    item, state = test.next_item(), test.to_json()
    twin, counts = clone(test), clone(record)
    counts.add(item)
    assert (counts.uses.sum(), record.uses.sum()) == (3, 2)
    assert len(finish(twin)) == 5
    assert test.to_json() == state
    assert len(finish(test)) == 5
    opened = ExposureRecord.open(tmp_path / "uses.db", BANK)
    clone(opened).add(item)
    assert opened.uses.sum() == 1
