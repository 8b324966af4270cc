"""Time content constraints beside the same test without them."""

import time
from functools import partial

import numpy as np

import psycat

from .timing import best_times

LENGTH = 20
ATTRIBUTES, AREAS = {"attribute": 4}, {"area": 4}
CASES = {
    "4 of each attribute": {"minimum": ATTRIBUTES},
    "4 to 6 of each area": {"minimum": AREAS, "maximum": {"area": 6}},
    "enemies in threes": {"enemies": "family"},
    "all three": {"minimum": ATTRIBUTES | AREAS, "maximum": {"area": 6}, "enemies": "family"},
    "8 of each attribute": {"minimum": {"attribute": 8}},
    "5 to 7 of each attribute": {"minimum": {"attribute": 5}, "maximum": {"attribute": 7}},
    "8 of each attribute, areas, enemies": {
        "minimum": {"attribute": 8} | AREAS,
        "maximum": {"area": 6},
        "enemies": "family",
    },
    "all three, and 5 to 8 of each format": {
        "minimum": ATTRIBUTES | AREAS | {"format": 5},
        "maximum": {"area": 6, "format": 8},
        "enemies": "family",
    },
}


def make_bank(n_attributes=5, n_items=250, seed=0):
    rng = np.random.default_rng(seed)
    return psycat.random_bank(n_attributes, n_items, rng=rng).with_metadata(
        area=rng.integers(4, size=n_items),
        format=rng.integers(3, size=n_items),
        family=rng.permutation(n_items) // 3,
    )


def time_simulation(bank, n, constraints, repeats=3, **settings):
    """Return the seconds an item without and with `constraints`, each run with an empty memo."""

    def run(constraints):
        fresh = bank.with_metadata()  # the memo stays with its bank
        psycat.select(fresh, length=LENGTH, constraints=constraints)
        start = time.process_time()
        psycat.simulate(
            fresh,
            n,
            length=LENGTH,
            constraints=constraints,
            rng=0,
            n_jobs=1,
            progress=False,
            **settings,
        )
        return (time.process_time() - start) / (n * LENGTH)

    return np.min([[run(None), run(constraints)] for _ in range(repeats)], axis=0)


def report(title, bank, n, cases=CASES, **settings):
    print(f"\n{title}, {n:,} examinees: ns an item without, with, and their ratio")
    for name in cases:
        free, held = time_simulation(bank, n, psycat.Constraints(**CASES[name]), **settings)
        print(f"{name:40}{free * 1e9:8.0f}{held * 1e9:8.0f}{held / free:8.2f}", flush=True)


def report_select(bank, constraints):
    test = psycat.AdaptiveTest(bank, length=LENGTH, constraints=constraints)
    for step in range(LENGTH // 2):
        test.answer(test.next_item(), step % 2)
    select = partial(psycat.select, bank, test.answers.to_dict(), length=LENGTH)
    free, held = best_times(
        lambda: [select() for _ in range(1000)],
        lambda: [select(constraints=constraints) for _ in range(1000)],
    )
    print(f"\none select: {free * 1e3:.0f} µs without, {held * 1e3:.0f} µs with all three")


def report_rules(bank, n=10_000):
    rng, rules = np.random.default_rng(0), ["fisher", "mpi", "shadow"]
    bank = bank.with_irt(rng.uniform(0.8, 2, len(bank)), rng.normal(size=len(bank)))
    run = partial(psycat.simulate, bank, n, length=LENGTH, rng=0, n_jobs=1, progress=False)
    for rule, seconds in zip(rules, best_times(*(partial(run, r) for r in rules)), strict=True):
        print(f"{rule}: {seconds / (n * LENGTH) * 1e9:.0f} ns an item")


def report_whole_test(bank, name, n=100):
    settings = {"length": LENGTH, "constraints": psycat.Constraints(**CASES[name]), "rng": 0}
    run = partial(psycat.simulate, bank, n, "whole_test", n_jobs=1, progress=False, **settings)
    (seconds,) = best_times(run, repeats=2)
    print(f"whole_test, {name}: {seconds / (n * LENGTH) * 1e3:.1f} ms an item")


def main():
    bank, usual = make_bank(), list(CASES)[:4]
    report("K=5, 250 items", bank, 20_000)
    report("K=5, 250 items", bank, 1000, usual)
    report("K=5, 250 items", bank, 200_000, usual[-1:])
    report("K=5, 250 items, randomesque", bank, 20_000, usual, exposure=psycat.Randomesque(5))
    report("K=8, 2,500 items", make_bank(8, 2500, seed=1), 5000, usual)
    report_select(bank, psycat.Constraints(**CASES["all three"]))
    report_rules(bank)
    report_whole_test(bank, "all three")


if __name__ == "__main__":
    main()
