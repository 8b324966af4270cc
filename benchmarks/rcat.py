"""RCAT on three courses; the sweep of λ and the ablation; and the memory for 49,000 items.

    python -m benchmarks.rcat dbe|assistments|generated|small|sweep|large|report [--out FILE]

Each finished run is added to FILE, and a run that is there already is not repeated.
"""

import argparse
import functools
import json
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from psycat import rcat
from psycat.rcat import baselines
from psycat.rcat.batch import Batch, best_slots
from psycat.rcat.episodes import shrunk_means
from psycat.rcat.metrics import share_true

from .timing import SHARED

COLUMNS = ["student", "item", "correct"]
SEEDS = (0, 1, 2)
UPDATES = 2000  # in place of the default's 8,000
PENALTIES = {"rcat, penalty 0.05": (0.05, 1000), "rcat, no penalty for time": (0, 500)}
SHORT = 1200  # updates, for every run of the sweep and the ablation
SWEEP = {f"λ = {weight}": {"coupling_weight": weight} for weight in (0, 0.01, 0.05, 0.1, 0.2, 0.5)}
ABLATION = {
    "no self-attention": {"attention": False},
    "no question contradiction": {"question_contradiction": False},
    "no concept contradiction": {"concept_contradiction": False},
    "no contradiction": {"question_contradiction": False, "concept_contradiction": False},
    "no starting state": {"starting_state": False},
    "no forecast": {"forecast": False},
    "logged labels": {"expected_accuracy": False},
}


def dbe_kt22():
    folder = SHARED / "data" / "tracing" / "dbe_kt22"
    items = pd.read_csv(folder / "items.csv.gz").merge(pd.read_csv(folder / "item_kc.csv.gz"))
    return pd.read_csv(folder / "log.csv.gz"), items


def assistments(n_chapters=10, per_concept=33):
    """ASSISTments 2009, which has neither chapters nor difficulties.

    The chapters are model-labelled: skills that follow each other in the students' logs are
    clustered. As in the paper, a concept offers 33 items, here the most answered ones.
    """
    folder = SHARED / "data" / "tracing" / "assist2009_collapsed"
    log = pd.concat(pd.read_csv(folder / f"{part}.tsv.gz", sep="\t") for part in ("train", "test"))
    log = log.rename(columns={"user_id": "student", "item_id": "item"})[COLUMNS]
    items = pd.read_csv(folder / "item_kc.csv.gz", names=["item", "concept"], header=0)
    items = items[items["item"].isin(log["item"])]
    first = items.groupby("item")["concept"].first()
    skill = log["item"].map(first).to_numpy()
    moves = (skill[1:] != skill[:-1]) & (np.diff(log["student"]) == 0)
    counts = np.zeros((items["concept"].max() + 1,) * 2)
    np.add.at(counts, (skill[:-1][moves], skill[1:][moves]), 1)
    profile = np.sqrt(counts + counts.T + np.diag((counts + counts.T).max(axis=1) + 1))
    tree = linkage(profile / np.linalg.norm(profile, axis=1, keepdims=True), "ward")
    chapter = pd.Series(fcluster(tree, n_chapters, "maxclust")[first], first.index)
    most = log["item"].value_counts()[first.index].groupby(first).rank("first", ascending=False)
    columns = {"chapter": chapter, "offered": most <= per_concept}
    items = items.assign(**{name: items["item"].map(values) for name, values in columns.items()})
    return log, items


def with_difficulties(log, items, seed):
    """Add five levels of difficulty, from the answers of the students that `seed` trains on."""
    split = rcat.Study(log, items.assign(difficulty=1), max_iter=1, rng=seed)
    answers, course = split.episodes["training"].answers, split.course
    ease = pd.Series(shrunk_means(answers.item, answers.correct, len(course.items), weight=5))
    edges = (-ease)[course.offered].quantile([0.2, 0.4, 0.6, 0.8])
    level = pd.Series(1 + np.searchsorted(edges, -ease), course.items)
    return log, items.assign(difficulty=items["item"].map(level))


def generated(seed):
    """Chapters of the paper's size: 18 concepts with 33 items each."""
    sizes = {"n_chapters": 4, "n_concepts": 18, "items_per_concept": 33, "n_answers": 90}
    return rcat.random_course(1000, **sizes, rng=seed)


def steer(constrained):
    """A rule that cares for coupling alone: it aims the share right at the portrait's share."""

    def choose(batch, rows, rng):
        length = batch.length[rows]
        final = np.maximum(batch.min_items[rows], length + 1)
        lacking = share_true(batch.mastery(rows)) * final - batch.correct[rows].sum(axis=1)
        miss = np.abs(batch.chance[rows] - (lacking / (final - length))[:, None])
        legal = batch.legal(rows)[0] if constrained else batch.unused(rows)
        return best_slots(batch, rows, -miss, legal)

    return choose


class Results:
    def __init__(self, path):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self.rows = [json.loads(line) for line in path.open()] if path.exists() else []

    def add(self, table, name, seed, measure):
        """Record what `measure` returns, and its CPU time, unless that run is recorded."""
        key = {"table": table, "name": name, "seed": seed}
        if any(key.items() <= row.items() for row in self.rows):
            return
        start = time.process_time()
        row = {**key, **measure(), "cpu": time.process_time() - start}
        self.rows.append(row)
        with self.path.open("a") as file:
            print(json.dumps(row), file=file)
        print(row, flush=True)

    def report(self):
        for table, rows in pd.DataFrame(self.rows).groupby("table", sort=False):
            groups = rows.drop(columns=["table", "seed"]).dropna(axis=1).groupby("name", sort=False)
            mean, sd = (part.map("{:.4f}".format) for part in (groups.mean(), groups.std()))
            print(f"\n{table}\n{(mean + ' ± ' + sd).assign(seeds=groups.size()).to_string()}")


def main(results, course, study, seed):
    for model, row in study.auc().iterrows():
        results.add(f"{course}: auc", model, seed, row.to_dict)

    def figures(run):
        shares = {"right": share_true(run.correct), "mastered": share_true(run.mastery)}
        return {**rcat.evaluate(run), **{name: share.mean() for name, share in shares.items()}}

    names = ["real", "random", "maat", "random_constrained", "rcat"] + ["gini"] * (course == "dbe")
    for name in names:
        results.add(course, name, seed, lambda name=name: figures(study.run(name, repeats=5)))
    for name, (penalty, updates) in {} if course == "dbe" else PENALTIES.items():

        def lenient(penalty=penalty, updates=updates):
            return figures(study.run(study.train(penalty=penalty, updates=updates), repeats=5))

        results.add(course, name, seed, lenient)
    environment = study._environments["test"]
    rows = np.tile(np.arange(len(environment.episodes)), 5)
    for name, constrained in (("steer, under the rules", True), ("steer, free", False)):
        arguments = rows, steer(constrained), np.random.default_rng(study._test_seed)
        results.add(course, name, seed, lambda a=arguments: figures(environment.run(*a)))


def small(results):
    """The share of concepts called mastered after a test that is all wrong, or all right."""
    log, items = dbe_kt22()
    students = log.iloc[:, 0]

    def measure(size, portrait, seed):
        chosen = np.random.default_rng(seed).permutation(students.unique())[:size]
        epochs = 1 if portrait == "logistic" else 30
        options = {"portrait": portrait, "max_iter": epochs, "test_size": 0.25, "rng": seed}
        study = rcat.Study(log[students.isin(chosen)], items, **options)
        environment, shares = study._environments["test"], {}
        for name, answer in (("all wrong", 0), ("all right", 1)):
            active, rng = np.arange(len(environment.episodes)), np.random.default_rng(seed)
            batch, everyone = Batch(environment.histories, active), active
            while len(active):
                slots = baselines.random_constrained(batch, active, rng)
                active, slots = active[slots >= 0], slots[slots >= 0]
                if len(active):
                    batch.record(active, slots, np.full(len(active), answer))
            shares[name] = share_true(batch.mastery(everyone)).mean()
        return shares

    for size, portrait in [(10, "logistic"), (40, "logistic"), (1214, "logistic"), (40, "lstm")]:
        for seed in range(5):
            job = functools.partial(measure, size, portrait, seed)
            results.add("small", f"{portrait}, {size} students", seed, job)


def sweep(results, study, seed):
    for name, options in (SWEEP | ABLATION).items():

        def measure(options=options):
            return rcat.evaluate(study.run(study.train(updates=SHORT, **options)))

        results.add("sweep and ablation", name, seed, measure)


def large(results):
    """The paper's bank and sizes, for a small class and on a short schedule."""
    log, items = rcat.random_course(
        24, n_chapters=83, n_concepts=18, items_per_concept=33, n_answers=48, rng=0
    )
    # Each student takes six chapters.
    chapter = log.groupby("student").cumcount() // 48
    log = log[(chapter - 4 * log["student"]) % 83 < 6]

    def measure(settings):
        study = rcat.Study(log, items, settings=settings, max_iter=1, updates=2, rng=0)
        study.run("rcat", repeats=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        return {"items": len(study.course.items), "peak_gb": peak}

    for settings in ("default", "paper"):
        results.add("large", settings, 0, lambda settings=settings: measure(settings))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    courses = {
        "dbe": lambda seed: dbe_kt22(),
        "assistments": lambda seed: with_difficulties(*assistments(), seed),
        "generated": generated,
    }
    parser.add_argument("part", choices=[*courses, "small", "sweep", "large", "report"])
    parser.add_argument("--out", type=Path, default=Path("build/rcat.jsonl"))
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    arguments = parser.parse_args()
    results, part = Results(arguments.out), arguments.part
    warnings.filterwarnings("ignore", "the log")
    if part in ("small", "large"):
        {"small": small, "large": large}[part](results)
    for seed in arguments.seeds if part in courses else ():
        main(results, part, rcat.Study(*courses[part](seed), updates=UPDATES, rng=seed), seed)
    for seed in arguments.seeds if part == "sweep" else ():
        sweep(
            results, rcat.Study(*dbe_kt22(), portrait="lstm", portrait_history=40, rng=seed), seed
        )
    results.report()
