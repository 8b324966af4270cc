"""Speed of peer grading, beside NumPy and by class size: python -m benchmarks.peer [STUDY ...]."""

import resource
import sys
from functools import partial

import numpy as np
import pandas as pd

from psycat import peer
from psycat.peer.bounded import sample_bounded
from psycat.peer.chains import Grades, Plan
from psycat.peer.course import build_course
from psycat.peer.published import sample_published
from psycat.peer.reading import load_reviews

from . import peer_numpy
from .timing import best_times

PAPER = {"n_chains": 1, "n_draws": 540, "warmup": 60}


def versus_numpy(n=284):
    """One chain of 600 sweeps. "grade" is the whole call, from the table to the labelled result."""
    reviews, truth = peer.simulate_class(n, scale=(1, 100), mastery_ratio=3, rng=0)
    rows, rng = {}, np.random.Generator(np.random.SFC64(0))
    for model in ("bounded", "pg1", "pg8"):
        mastery = truth["mastery"].to_series() if model == "pg8" else None
        call = partial(peer.grade, reviews, model=model, mastery=mastery, scale=(1, 100), rng=0)
        values = {k: v for k, v in call().attrs.items() if k not in ("model", "level")}
        grades = Grades(
            course := build_course(load_reviews(reviews)[None], None, mastery, (1, 100))
        )
        plan, who = Plan(**PAPER, thin=1), (course.grader, course.gradee)
        if model == "bounded":
            ours = partial(sample_bounded, grades, [], plan, rng)
            theirs = partial(peer_numpy.bounded, grades, 600, rng)
        else:
            ours = partial(sample_published, model, grades, values, plan, rng)
            theirs = partial(
                peer_numpy.published, *who, course.grade, values, course.mastery, 600, rng
            )
        scores = ours().students[0].mean(axis=(1, 2)), theirs()[60:, 0].mean(axis=0)
        whole = partial(call, hyperparameters=values, **PAPER)
        numpy, sampler, grade = 1e3 * np.array(best_times(theirs, ours, whole, repeats=25))
        rows[model] = {
            "numpy, ms": numpy,
            "sampler, ms": sampler,
            "ratio": numpy / sampler,
            "grade, ms": grade,
            "grade's ratio": numpy / grade,
            "agreement": np.corrcoef(scores)[0, 1],
        }
    return pd.DataFrame(rows).T


def growth():
    """The whole call at its defaults, on one thread."""
    rows = {}
    peer.grade(peer.simulate_class(10, rng=0)[0], rng=0)  # loads the kernels
    for n in (60, 284, 1000, 10_000, 100_000):
        job = partial(peer.grade, peer.simulate_class(n, rng=0)[0], rng=0, n_jobs=1, progress=False)
        (seconds,) = best_times(job, repeats=3 if n < 10_000 else 1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        rows[n] = {"seconds": seconds, "ms a student": 1e3 * seconds / n, "peak MB": peak}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    studies = {study.__name__: study for study in (versus_numpy, growth)}
    for name in sys.argv[1:] or studies:
        print(f"\n{name}\n{studies[name]().round(3).to_string()}", flush=True)
