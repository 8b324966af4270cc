"""A testing programme's term: the cost of a step, killed workers, and new items on trial.

``python -m benchmarks.live [step] [term] [trial]``. The part ``recipe`` also runs on psycat 0.1.
"""

import multiprocessing
import os
import shutil
import sys
import tempfile
import time
import warnings
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

import psycat
from psycat import AdaptiveTest, ExposureRecord, ItemBank

RATE, LENGTH = 0.2, 20
MINIMA = {"data": 5, "geometry": 5, "number": 8}


def make_bank():
    """250 items on five attributes, with barely enough on data for a cap of 0.2."""
    areas = np.repeat(list(MINIMA), [27, 83, 140])
    areas = np.random.default_rng(0).permutation(areas)
    return psycat.random_bank(5, 250, rng=0).with_metadata(area=areas, text="Whta is it?")


def answer_of(student, item):
    return zlib.crc32(f"{student}/{item}".encode()) >> 9 & 1


def time_steps(serve, students):
    """Return the CPU and the elapsed microseconds of a request, over these students' tests."""
    cpu, elapsed, n = time.process_time(), time.perf_counter(), 0
    for student in students:
        item, n = serve(student), n + 1
        while item is not None:
            item, n = serve(student, item, answer_of(student, item)), n + 1
    return np.array([time.process_time() - cpu, time.perf_counter() - elapsed]) / n * 1e6


def json_recipe(folder):
    """One process, the counts in a JSON file, and the tests in memory alone."""
    bank, states = psycat.random_bank(5, 250, rng=0), {}
    record = ExposureRecord(bank)
    settings = {"length": LENGTH, "exposure": psycat.RestrictiveThreshold(RATE)}

    def serve(student, item=None, correct=None):
        if student in states:
            test = AdaptiveTest.from_json(states[student], bank, record=record)
        else:
            test = AdaptiveTest(bank, record=record, **settings)
        if item is not None and item == test.next_item():
            test.answer(item, correct)
        item = test.next_item()
        record.save(f"{folder}/exposure.json")
        states[student] = test.to_json()
        return item

    return serve


def shared_recipe(record, **settings):
    settings = settings or {"length": LENGTH, "exposure": psycat.RestrictiveThreshold(RATE)}

    def serve(student, item=None, correct=None):
        with AdaptiveTest.open(record, student, **settings) as test:
            if test.awaits(item):
                test.answer(item, correct)
            return test.next_item()

    return serve


def compare_steps(serves, rounds=20):
    """Print the best time of each way of serving, which take turns at five new students."""
    times = [
        [time_steps(serve, range(first, first + 5)) for serve in serves.values()]
        for first in range(1000, 1000 + 5 * rounds, 5)
    ]
    for name, (cpu, elapsed) in zip(serves, np.min(times, axis=0), strict=True):
        print(f"{name:32}{cpu:6.0f} µs of CPU, {elapsed:6.0f} µs elapsed", flush=True)


def recipe():
    with tempfile.TemporaryDirectory() as folder:
        compare_steps({f"JSON record, psycat {psycat.__version__}": json_recipe(folder)})


def step():
    """Time a request after 1,000 tests, and after a hundred copies of those."""
    with tempfile.TemporaryDirectory() as folder:
        bank = psycat.random_bank(5, 250, rng=0)
        small = ExposureRecord.open(f"{folder}/small.db", bank)
        with small.transaction():
            time_steps(shared_recipe(small), range(1000))
        small.close()
        large = ExposureRecord.open(shutil.copy(small.ledger.path, f"{folder}/large.db"), bank)
        with large.transaction():
            totals = large.ledger.totals()
            for copy in range(99):
                query = "INSERT INTO tests SELECT examinee || ?, state FROM tests WHERE rowid <= ?"
                large.ledger.execute(query, f"/{copy}", 1000)
                large.ledger.absorb(totals, {})
        large.close()
        print(f"{os.path.getsize(large.ledger.path) / large.begun:,.0f} bytes a test")
        serves = {f"opened record, {r.begun:,} tests": shared_recipe(r) for r in (small, large)}
        compare_steps(serves | {"JSON record": json_recipe(folder)})
        small.close()
        large.close()


def work(folder, pipe, settings):
    """Serve requests until killed, on whatever bank the folder holds."""
    warnings.filterwarnings("ignore", "the bank has changed")
    warnings.filterwarnings("error", ".*has passed max_rate")
    version = None
    while True:
        request = pipe.recv()
        if (now := (folder / "bank.json").stat().st_mtime_ns) != version:
            record = ExposureRecord.open(folder / "term.db", ItemBank.load(folder / "bank.json"))
            version, serve = now, shared_recipe(record, **settings)
        pipe.send(serve(*request))


def run_term(folder, n_students, n_workers=4, kill_chance=0.003, at_once=40, seed=0):
    """Return the record, what the students were told and sent, and the counts of mishaps."""
    from multiprocessing.connection import wait

    folder, bank, rng = Path(folder), make_bank(), np.random.default_rng(seed)
    settings = {
        "length": LENGTH,
        "exposure": psycat.RestrictiveThreshold(RATE),
        "constraints": psycat.Constraints({"area": MINIMA}),
    }
    bank.save(folder / "bank.json")
    time_steps(shared_recipe(ExposureRecord.open(folder / "warm.db", bank), **settings), range(3))
    context, mishaps = multiprocessing.get_context("fork"), Counter()
    workers, busy, sent, done, queue = {}, {}, {}, set(), []

    def start():
        ours, theirs = context.Pipe()
        workers[ours] = context.Process(target=work, args=(folder, theirs, settings), daemon=True)
        workers[ours].start()
        theirs.close()

    def stop(pipe):
        process = workers.pop(pipe)
        process.kill()
        process.join()
        pipe.close()

    try:
        while len(done) < n_students:
            while len(workers) < n_workers:
                start()
            while len(sent) < n_students and len(sent) - len(done) < at_once:
                queue.append((len(sent),))
                sent[len(sent)] = {}
            if len(done) >= n_students // 2 and not mishaps["retired"]:
                retired = bank.items[bank.metadata["area"] == "data"][0]
                revised = bank.with_standing(retired, "retired", "flawed")
                revised.with_metadata(text="What is it?").save(folder / "bank.json")
                mishaps["retired"] = 1
            for pipe in [pipe for pipe in workers if pipe not in busy][: len(queue)]:
                busy[pipe] = queue.pop(rng.integers(len(queue)))
                pipe.send(busy[pipe])
            if rng.random() < kill_chance:
                time.sleep(rng.uniform(0, 1e-3))
                stop(pipe := list(busy)[rng.integers(len(busy))])
                queue.append(busy.pop(pipe))  # the student tries again
                mishaps["killed"] += 1
                continue
            for pipe in wait(list(busy)):
                student, item = busy.pop(pipe)[0], pipe.recv()
                if item is None:
                    done.add(student)
                elif item not in sent[student]:
                    sent[student][item] = answer_of(student, item)
                    twice = rng.random() < 0.05
                    queue += [(student, item, sent[student][item])] * (1 + twice)
                    mishaps["sent twice"] += twice
        for pipe in busy:  # forms that were sent twice
            pipe.recv()
        for request in queue:  # and answers to the retired item that were overtaken
            pipe = next(iter(workers))
            pipe.send(request)
            pipe.recv()
    finally:
        for pipe in list(workers):
            stop(pipe)
    return (
        ExposureRecord.open(folder / "term.db", ItemBank.load(folder / "bank.json")),
        sent,
        mishaps,
    )


def audit(record, sent):
    """Return the faults of a term by kind, and the uses of the most used item."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = AdaptiveTest.stored(record)
    area, shown, faults = record.bank.metadata["area"].to_dict(), Counter(), Counter()
    for student, answers in sent.items():
        log = tests[str(student)].log
        shown.update(log["item"])
        given = log[log["event"] == "answered"]
        faults["answers lost"] += (
            dict(zip(given["item"], given["response"], strict=True)) != answers
        )
        # A test that ended before the retirement was whole with the retired item.
        counts = Counter(area[item] for item in given["item"])
        short = len(given) < LENGTH or any(counts[name] < low for name, low in MINIMA.items())
        faults["blueprints missed"] += short
    faults["counts wrong"] = sum(record.uses[item] != n for item, n in shown.items())
    faults["counts wrong"] += record.uses.sum() != shown.total() or record.begun != len(sent)
    return {kind: int(n) for kind, n in faults.items()}, int(record.uses.max())


def term(n_students=2000):
    with tempfile.TemporaryDirectory() as folder:
        record, sent, mishaps = run_term(folder, n_students)
        faults, most = audit(record, sent)
        print(
            dict(mishaps),
            faults,
            f"most uses {most}, cap {RATE * n_students:g}",
            sep="\n",
            flush=True,
        )


def field_test(kind, seed, n=1000, n_old=100, n_new=20, places=(11, 13, 15, 17)):
    """Return the new items' RMSE when spread and when given at random, and how old scores move."""
    truth = psycat.random_bank(5, n_old + n_new, kind, rng=seed)
    rng = np.random.default_rng(seed)
    new = truth.items[np.sort(rng.choice(len(truth), n_new, replace=False))]
    if kind == "2pl":
        guesses, options = ItemBank.irt(a=1, b=np.zeros(n_new), items=new), {"irt": kind}
    else:
        q = truth.q.loc[new]
        guesses = ItemBank.dina(q, 0.2, 0.2)
        if kind == "gdina":
            guesses = ItemBank.from_probabilities(q, ItemBank.acdm(q, 0.2, 0.2).probabilities())
        options = {"q": q, "model": kind}
    bank = ItemBank.concat([truth.drop(new), guesses.with_standing(new, "on trial")])
    y, _ = psycat.generate_responses(truth, n, rng=seed + 1)
    record, tests = ExposureRecord(bank), {}
    for student, answers in y.to_dict("index").items():
        tests[student] = test = AdaptiveTest(bank, length=15, trial=places, record=record)
        while (item := test.next_item()) is not None:
            test.answer(item, answers[item])
    spread = psycat.response_table(tests)
    at_random = spread.copy()
    at_random[new] = y[new].where(rng.random((n, n_new)).argsort(axis=1) < len(places))

    def parameters(source):
        part = source.subset(new)
        if kind == "2pl":
            return np.append(part.a, part.b)
        return np.append(part.guess, part.slip) if kind == "dina" else part.diagnosis.tables

    errors, old = [], spread.drop(columns=new)
    for table in (spread, at_random):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            grown = psycat.calibrate(table, fixed=bank, rng=0, **options).bank
        errors.append(np.sqrt(np.mean((parameters(grown) - parameters(truth)) ** 2)))
        if table is spread:
            name = "theta" if kind == "2pl" else "mastery"
            shift = float(abs(psycat.score(grown, old)[name] - psycat.score(bank, old)[name]).max())
    return *errors, shift


def trial(seeds=range(100, 120)):
    for kind in ("dina", "gdina", "2pl"):
        found = np.array([field_test(kind, seed) for seed in seeds])
        gain = found[:, 1] - found[:, 0]
        print(
            f"{kind:6} RMSE {found[:, 0].mean():.4f}, at random {found[:, 1].mean():.4f}; gain "
            f"{gain.mean():.4f} (SE {gain.std(ddof=1) / len(gain) ** 0.5:.4f}), in "
            f"{(gain > 0).sum()} of {len(gain)}; old scores move by {found[:, 2].max():.1g}",
            flush=True,
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["step", "term", "trial"]:
        {"recipe": recipe, "step": step, "term": term, "trial": trial}[part]()
