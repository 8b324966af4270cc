"""Accuracy of the peer-grading models: python -m benchmarks.peer_accuracy [STUDY ...].

The studies are coverage, real, splits, mastery, checking, workflow and few. "real", "splits",
"workflow" and "few" need the SC-PA grades.
"""

import sys
import warnings

import numpy as np
import pandas as pd

from psycat import peer

from .timing import SHARED

QUICK = {"n_chains": 2, "n_draws": 500, "n_jobs": 1}
CLASSES = {
    "60 students": {},
    "20 students": {"n": 20},
    "284 students": {"n": 284},
    "2 reviews each": {"n_reviews": 2},
    "8 reviews each": {"n_reviews": 8},
    "whole marks": {"step": 1},
    "a third are full marks": {"step": 1, "mean": 8.6},
    "half are full marks": {"step": 1, "mean": 9.5, "spread": 2},
    "no bias": {"bias": 0},
    "large biases": {"bias": 1.5},
    "precise graders": {"bias": 0.1, "noise": 0.2},
    "very unequal graders": {"reliability_shape": 1.5},
    "a fifth are rubber stamps": {"step": 1, "rubber_stamps": 0.2},
    "4 assignments": {"n_assignments": 4},
}


def evaluate(result, truth):
    """As peer.evaluate, for a simulated class whose own standard is the true one."""
    if "class_lower" in result:
        result = result.assign(lower=result["class_lower"], upper=result["class_upper"])
    return peer.evaluate(result, truth)


def pooled(figures):
    """Combine the results of peer.evaluate over submissions."""
    table = pd.DataFrame(figures)
    weights = table["n"] / table["n"].sum()
    return {
        "rmse": np.sqrt(weights @ table["rmse"] ** 2),
        "max_error": table["max_error"].max(),
        "coverage": weights @ table["coverage"],
    }


def coverage(n_classes=100):
    rows = {}
    anchored = {f"shift 1, {k} of {n} checked": (n, k) for n, k in [(60, 6), (284, 28)]}
    for name in [*CLASSES, *anchored]:
        n, k = anchored.get(name, (None, 0))
        options = {"n": n, "shift": 1.0} if k else CLASSES[name]
        figures = {"bounded": [], "mean": []}
        for seed in range(n_classes):
            reviews, truth = peer.simulate_class(**options, rng=seed)
            teacher = truth["score"].to_series().head(k) if k else None
            for model, found in figures.items():
                result = peer.grade(reviews, teacher, model=model, scale=(0, 10), rng=seed, **QUICK)
                found.append(evaluate(result, truth["score"]))
        rows[name] = pooled(figures["bounded"]) | {"mean's rmse": pooled(figures["mean"])["rmse"]}
    return pd.DataFrame(rows).T.drop(columns="max_error")


def real_assignments():
    data = pd.read_csv(SHARED / "data" / "peer" / "guangxi_scpa.csv")
    for _, rows in data.groupby("assignment"):
        yield rows[["grader", "gradee", "score"]], rows.groupby("gradee")["teacher_score"].first()


def real(n_splits=20):
    """One assignment at a time. The data have no objective answers, so PG8 and PG9 lack mastery."""
    assignments, rows = list(real_assignments()), {}
    for model in peer.MODELS:
        alone, anchored, moved, centred = [], [], [], []
        for a, (reviews, teacher) in enumerate(assignments):
            options = {"model": model, "n_jobs": 1}
            if model in ("pg8", "pg9"):
                options["mastery"] = pd.Series(0.5, reviews["grader"].unique())
            result = peer.grade(reviews, rng=0, **options)
            alone.append(peer.evaluate(result, teacher))
            pairs = pd.DataFrame({"score": result["score"].to_series(), "teacher": teacher})
            centred.append(pairs - pairs.mean())
            for split in range(n_splits):
                checked = teacher.sample(frac=0.1, random_state=1000 * a + split)
                result = peer.grade(reviews, checked, rng=split, **QUICK | options)
                anchored.append(peer.evaluate(result, teacher))
                if model == "mean":
                    shift = (result["peer_mean"] - result["teacher"]).mean()
                    result["score"] = (result["score"] - shift).clip(0, 10)
                    moved.append(peer.evaluate(result, teacher))
        rows[model] = pooled(alone) | {f"10%: {k}": v for k, v in pooled(anchored).items()}
        spread = pd.concat(centred).cov()["score"]
        rows[model]["teacher's slope"] = spread["teacher"] / spread["score"]
        if moved:
            rows["mean - shift"] = {"10%: rmse": pooled(moved)["rmse"]}
    table = pd.DataFrame(rows).T
    for column in ("rmse", "10%: rmse"):
        table[f"{column} vs mean, %"] = 100 * (table[column] / table.loc["mean", column] - 1)
    return table


def splits(n_splits=60):
    """The default model with 10% teacher-graded, at its default length, over more splits."""
    errors = np.zeros((2, n_splits))
    for a, (reviews, teacher) in enumerate(real_assignments()):
        for split in range(n_splits):
            checked = teacher.sample(frac=0.1, random_state=1000 * a + split)
            result = peer.grade(reviews, checked, rng=split, n_jobs=1)
            rest = result[["score", "peer_mean"]].to_dataframe().drop(checked.index)
            errors[:, split] += (rest.sub(teacher, axis=0) ** 2).sum()
    each, total = (100 * (np.sqrt(e[0] / e[1]) - 1) for e in (errors, errors.sum(axis=1)))
    return pd.Series({"vs mean, %": total, "standard error": each.std(ddof=1) / n_splits**0.5})


def mastery(n_classes=20):
    """Classes of the paper's size, where a novice's noise is `ratio` times a master's."""
    runs = {model: (model, {}) for model in ("mean", "pg6", "pg7", "pg8", "pg9", "bounded")}
    grids = {
        "beta0": (150, 400, 2500, 10_000, 40_000),
        "lambda": (0.6, 1.6, 100, 2500, 10_000, 40_000),
    }
    for model, name in [("pg6", "beta0"), ("pg8", "beta0"), ("pg7", "lambda"), ("pg9", "lambda")]:
        runs |= {f"{model} {name}={value}": (model, {name: value}) for value in grids[name]}
    columns = {}
    for ratio in (1, 3, 10):
        figures = {name: [] for name in runs}
        for seed in range(n_classes):
            reviews, truth = peer.simulate_class(284, mastery_ratio=ratio, rng=seed)
            options = {"mastery": truth["mastery"], "scale": (0, 10), "rng": seed} | QUICK
            for name, (model, given) in runs.items():
                if ratio == 3 or not given:
                    result = peer.grade(reviews, model=model, hyperparameters=given, **options)
                    figures[name].append(evaluate(result, truth["score"]))
        for figure in ("rmse", "coverage"):
            columns[ratio, figure] = {n: pooled(f)[figure] for n, f in figures.items() if f}
    return pd.DataFrame(columns)


def two_steps(reviews, teacher, n_repeats, rng):
    """Errors on the unchecked work, before and after five suggested or five random checks."""
    options = {"scale": (0, 10), "rng": rng} | QUICK
    first, rows = peer.grade(reviews, **options), []
    for _ in range(n_repeats):
        ways = {
            "suggested": peer.suggest(first, 5, rng=rng).index,
            "random": rng.choice(teacher.index, 5, replace=False),
        }
        for way, chosen in ways.items():
            rest = teacher.drop(chosen)
            row = peer.evaluate(peer.grade(reviews, teacher.loc[chosen], **options), rest)
            before = first[["score", "peer_mean"]].to_dataframe().sub(rest, axis=0).pow(2).mean()
            squares = {"after": row["rmse"] ** 2, "before": before["score"]}
            rows.append({"way": way, **row, **squares, "mean": before["peer_mean"]})
    return pd.DataFrame(rows)


def compare_ways(classes, n_repeats):
    rng = np.random.default_rng(0)
    runs = pd.concat(
        [two_steps(*each, n_repeats, rng) for each in classes], keys=range(len(classes))
    )
    runs = runs.rename_axis(["class", "run"]).assign(worse=lambda t: t["after"] > t["before"])
    means = runs.groupby(["way", "class"]).mean()
    n = means["n"]

    def average(values):
        return (values * n).groupby("way").sum() / n.groupby("way").sum()

    rmse = average(means["after"]) ** 0.5
    variance = runs.groupby(["way", "class"])["after"].var() / n_repeats
    figures = {
        "rmse": rmse,
        "its standard error": (average(variance * n) / n.groupby("way").sum()) ** 0.5 / rmse / 2,
        "first step's": average(means["before"]) ** 0.5,
        "plain mean's": average(means["mean"]) ** 0.5,
        "mean error": average(means["mean_error"]),
        "largest bias of a class": means["mean_error"].abs().groupby("way").max(),
        "coverage": average(means["coverage"]),
        "classes worse on average": (means["after"] > means["before"]).groupby("way").sum(),
        "classes worse in one run": means["worse"].groupby("way").sum(),
        "classes worse than the mean": (means["after"] > means["mean"]).groupby("way").sum(),
    }
    return pd.DataFrame(figures).T, means


def checking(n_classes=100):
    """The two steps in simulated classes, whose teacher spreads the grades more than the peers."""
    classes = []
    for seed in range(n_classes):
        rng = np.random.default_rng(seed)
        reviews, truth = peer.simulate_class(step=1, shift=rng.normal(0.5, 0.7), rng=rng)
        score = truth["score"].to_series()
        teacher = 7 + rng.uniform(1, 1.6) * (score - 7) + rng.normal(0, 0.8, len(score))
        classes.append((reviews, teacher.clip(0, 10)))
    return compare_ways(classes, 4)[0]


def workflow(n_repeats=60):
    """The two steps in the real classes."""
    table, means = compare_ways(list(real_assignments()), n_repeats)
    by_class = means[["after", "before", "mean"]] ** 0.5
    print(by_class.join(means["mean_error"]).unstack("way").round(2).to_string())
    return table


def few(n_repeats=20):
    """The intervals' coverage in the real classes, by the number of random checks."""
    classes, rng, rows = list(real_assignments()), np.random.default_rng(0), {}
    for k in (1, 2, 3):
        figures = []
        for reviews, teacher in classes * n_repeats:
            checked = teacher.sample(k, random_state=rng)
            result = peer.grade(reviews, checked, scale=(0, 10), rng=rng, **QUICK)
            figures.append(peer.evaluate(result, teacher))
        rows[k] = pooled(figures)
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    studies = {
        study.__name__: study
        for study in (coverage, real, splits, mastery, checking, workflow, few)
    }
    for name in sys.argv[1:] or studies:
        print(f"\n{name}\n{studies[name]().round(3).to_string()}", flush=True)
