"""Test AUC of the knowledge-tracing models at their default settings, and the influence graph.

Each finished run is appended to the results file, and runs that are already there are skipped.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import comb

from psycat import kt

from .tracing_data import FOLDER, train_and_test

SETS = ["assist2009_collapsed", "statics2011_items", "assist2015", "assist2017_sample", "dbe_kt22"]
MODELS = ["ItemMean", "ShareRight", "BKT", "MultilevelKT"]
MODELS += ["LogisticKT", "DKT", "DKVMN", "DKVMNF", "Blend"]


def adjusted_rand(first, second):
    table = pd.crosstab(np.asarray(first), np.asarray(second)).to_numpy()
    both, rows, columns = (comb(n, 2).sum() for n in (table, table.sum(0), table.sum(1)))
    chance = rows * columns / comb(table.sum(), 2)
    return (both - chance) / ((rows + columns) / 2 - chance)


def measure(data, name, seed):
    train, test = train_and_test(data)
    start = time.process_time()
    kind, *items = name.split("+")  # as in DKT+items
    model = getattr(kt, kind)(rng=seed, **dict.fromkeys(items, True)).fit(train, progress=False)
    seconds = time.process_time() - start
    figures = {**model.evaluate(test), "seconds": seconds, "epochs": len(model.history)}
    if data == "synthetic5" and name == "DKT":
        groups = kt.clusters(model.influence())
        concepts = np.loadtxt(FOLDER / data / "items.txt.gz")[:, 2]
        truth = concepts[groups.index.astype(int) - 1]
        figures |= {"clusters": groups.nunique(), "adjusted_rand": adjusted_rand(groups, truth)}
    return {"data": data, "model": name, "seed": seed, **figures}


def report(runs):
    auc = runs.pivot(index=["data", "seed"], columns="model", values="auc")
    if {"DKVMN", "DKVMNF"} <= set(auc):
        auc["DKVMNF - DKVMN"] = auc["DKVMNF"] - auc["DKVMN"]
    for statistic in ("count", "mean", "std", "min"):
        print(f"\nTest AUC over the seeds: {statistic}")
        print(auc.groupby("data").agg(statistic).round(4).to_string())
    print("\nCPU seconds of a fit")
    print(runs.pivot_table("seconds", "data", "model").round(1).to_string())
    if "adjusted_rand" in runs:
        print("\nClusters of the influence graph")
        print(runs[["data", "seed", "clusters", "adjusted_rand"]].dropna().to_string(index=False))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=[*SETS, "synthetic5"])
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("build/tracing_accuracy.jsonl"))
    arguments = parser.parse_args()
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    arguments.out.touch()
    runs = [json.loads(line) for line in arguments.out.read_text().splitlines()]
    done = {(run["data"], run["model"], run["seed"]) for run in runs}
    for seed in range(arguments.seeds):
        for data in arguments.data:
            for name in ["DKT"] if data == "synthetic5" else arguments.models:
                if (data, name, seed) not in done:
                    runs.append(measure(data, name, seed))
                    with arguments.out.open("a") as results:
                        print(json.dumps(runs[-1]), file=results)
                    print(f"{data} {name} seed {seed}: {runs[-1]['auc']:.4f}", flush=True)
    report(pd.DataFrame(runs))


if __name__ == "__main__":
    main()
