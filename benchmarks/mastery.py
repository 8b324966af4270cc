"""Mastery in one classroom: its error and coverage in simulated classes, and its use in real ones.

``simulated`` compares it with the plain share right. ``real`` draws classes of 30 from public logs,
and predicts each pupil's later answers from the earlier ones.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from psycat import kt

from .tracing_accuracy import SETS
from .tracing_data import train_and_test

DAY = 86_400
WORLDS = {
    "general ability": {},
    "general ability, timed": {"timed": True},
    "general ability, learning": {"learning": 1.0},
    "skill levels differ": {"level_sd": 1.0},
    "a gap in one skill of seven": {"gaps": 1 / 7, "timed": True},
    "levels and learning differ": {"level_sd": 0.7, "learning": 1.5, "rates": True},
    "gaps, learning, forgetting": {"gaps": 1 / 7, "learning": 1.5, "timed": True, "fading": True},
    "sudden learning": {"level_sd": 0.5, "sudden": 0.1},
    "uneven practice": {"level_sd": 0.7, "learning": 0.7, "uneven": True},
    "0.15 or 0.85": {"two_point": True, "timed": True},
}


def simulate_class(n, rng, n_skills=3, length=8, **world):
    """Return a log, and each pupil's final chance on a question drawn from each skill.

    With times, each skill is practised in its own week; without, the skills are interleaved.
    """
    shape, tries = (n, n_skills), np.arange(length + 1)
    level = rng.normal(0.3, 1, (n, 1)) + rng.normal(0, 0.5, n_skills)
    level += rng.normal(0, world.get("level_sd", 0), shape)
    level -= 2.5 * (rng.random(shape) < world.get("gaps", 0))
    ease = rng.normal(0, 0.5, (n_skills, length))
    if world.get("two_point"):
        level, ease = logit(rng.choice([0.15, 0.85], shape)), 0 * ease
    rates = rng.gamma(2, 0.5, shape) if world.get("rates") else np.ones(shape)
    learned = world.get("learning", 0) * rates[..., None] * (1 - 0.8**tries) / (1 - 0.8**length)
    learned += 2.0 * (rng.geometric(world.get("sudden", 1e-12), (*shape, 1)) <= tries)
    path = level[..., None] + learned - learned.mean() / 2
    done = np.full(shape, length)
    if world.get("uneven"):
        done = rng.integers(1, length + 1, shape)
    pupil, skill, turn = np.nonzero(tries < done[..., None])
    item = (turn + pupil * rng.integers(2)) % length  # in half the classes, all in one order
    log = pd.DataFrame({"student": pupil, "item": skill * length + item, "skill": skill})
    log["correct"] = 1 * (
        rng.random(len(log)) < expit(path[pupil, skill, turn] + ease[skill, item])
    )
    if world.get("timed"):
        log["time"] = 7 * DAY * skill + 90 * turn + rng.integers(1, 60, len(log))
    else:
        log = log.iloc[np.lexsort([skill, turn, pupil])]
    final = np.take_along_axis(path, done[..., None], 2)[..., 0]
    if world.get("fading"):  # half of what was learned goes in two weeks
        final -= learned[..., -1] * (1 - 0.5 ** (np.arange(n_skills)[::-1] / 2))
    return log, expit(final[..., None] + ease).mean(axis=2).ravel()


def simulated(sizes, pupils, seed, **layout):
    rows = []
    for place, (name, world) in enumerate(WORLDS.items()):
        for n in sizes:
            rng, tables = np.random.default_rng([seed, place, n]), []
            for _ in range(pupils // n):
                log, truth = simulate_class(n, rng, **layout, **world)
                tables.append(kt.mastery_table(log).assign(truth=truth))
            t = pd.concat(tables)
            estimates = t["mastery"], t["n_right"] / t["n_answered"]
            ours, share = (np.sqrt(np.mean((each - t["truth"]) ** 2)) for each in estimates)
            covered = t["truth"].between(t["lower"], t["upper"]).mean()
            rows.append([name, n, ours, share, ours / share, covered])
    table = pd.DataFrame(rows, columns=["world", "n", "rmse", "share", "ratio", "coverage"])
    return table.pivot(index="world", columns="n").loc[list(WORLDS)]


def real(name, classes, seed):
    """Score each method's figure for a skill on the pupil's later answers in that skill."""
    log, rng, scored = train_and_test(name)[0], np.random.default_rng(seed), []
    sizes = log["student"].value_counts(sort=False)
    for _ in range(classes):
        rows = log[log["student"].isin(rng.choice(sizes.index[sizes >= 10], 30, replace=False))]
        rows = rows[rows["skill"].notna()]
        # The first half of a pupil's answers in each combination of skills is known.
        cell = rows.groupby(["student", "skill"])["correct"]
        early = cell.cumcount() < cell.transform("size") / 2
        cut = rows[early], rows[~early]
        table = kt.mastery_table(cut[0])
        figures = {
            "mastery": table["mastery"],
            "share right": table["n_right"] / table["n_answered"],
            "ShareRight": kt.mastery_table(cut[0], kt.ShareRight().fit(cut[0]))["mastery"],
            "BKT": kt.mastery_table(cut[0], kt.BKT().fit(cut[0]))["mastery"],
        }
        later = cut[1].assign(skill=cut[1]["skill"].str.split("~~")).explode("skill")
        later = later.join(pd.DataFrame(figures), on=["student", "skill"])
        later = later.groupby(level=0)[["correct", *figures]].mean()
        scored.append(
            {
                (metric, method): value
                for method in figures
                for metric, value in kt.evaluate(later["correct"], later[method]).items()
            }
        )
    scores = pd.DataFrame(scored)
    scores.columns = pd.MultiIndex.from_tuples(scores.columns)
    wins = scores["rmse"].gt(scores["rmse", "mastery"], axis=0).sum()
    return scores.mean().unstack(0)[["rmse", "auc"]].assign(mastery_better_in=wins)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["simulated", "real"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[5, 10, 30])
    parser.add_argument("--pupils", type=int, default=900, help="in each condition")
    parser.add_argument("--skills", type=int, default=3)
    parser.add_argument("--answers", type=int, default=8, help="of a pupil in a skill")
    parser.add_argument("--classes", type=int, default=10, help="drawn from each real log")
    parser.add_argument("--seed", type=int, default=2027)
    given = parser.parse_args()
    if given.part == "simulated":
        layout = {"n_skills": given.skills, "length": given.answers}
        print(simulated(given.sizes, given.pupils, given.seed, **layout).round(3).to_string())
        return
    warnings.simplefilter("ignore")
    for name in SETS:
        print(f"\n{name}\n{real(name, given.classes, given.seed).round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()
