"""Adaptive tests of polytomous items, beside the NumPy baseline and mirt from PyPI.

python -m benchmarks.polytomous [PART ...]
"""

from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd

import psycat

from .timing import SHARED, best_times, load_baseline, run_parts, show


def sequential_bank(n_attributes, n_items, most):
    """Four-category G-DINA items, each step with its own q-vector of up to `most` attributes."""
    steps = psycat.random_bank(n_attributes, 3 * n_items, max_attributes=most, rng=1)
    steps = steps.subset(np.random.default_rng(2).permutation(steps.items))
    rows = pd.MultiIndex.from_product([range(n_items), [1, 2, 3]])
    return psycat.ItemBank.from_steps(steps.q.set_axis(rows), steps.probabilities().set_axis(rows))


def rules():
    """The baseline's four rules, replaying the same answers; microseconds an examinee."""
    baseline = load_baseline("numpy_polytomous")
    for n_attributes, n_items, length, n in ((5, 240, 12, 4000), (10, 900, 20, 256)):
        for most in (2, 3):
            bank = sequential_bank(n_attributes, n_items, most)
            y = psycat.generate_responses(bank, n, rng=2)[0].to_numpy()
            p = bank.probabilities().to_numpy().reshape(n_items, 4, -1).transpose(1, 0, 2).copy()
            rows = []
            for rule in baseline.RULES:
                ours = partial(psycat.simulate, bank, None, rule, responses=y, length=length)
                ours = partial(ours, n_jobs=1, progress=False)
                theirs = partial(baseline.simulate, p, y, rule, length)
                same = np.mean(ours()["administered"].values == theirs()[0])
                mine, peer = best_times(ours, theirs, repeats=2)
                rows.append((rule, peer / n * 1e6, mine / n * 1e6, peer / mine, same))
            mean = geometric_mean(row[3] for row in rows)
            print(f"K={n_attributes}, steps of up to {most} attributes: geometric mean {mean:.1f}x")
            show(rows, "rule", "baseline", "psycat", "ratio", "same items")


def _graded_models():
    import mirt

    bank = psycat.random_bank(n_items=100, model="grm", n_categories=5, rng=0)
    model = mirt.GradedResponseModel(100, 5)
    model.set_parameters(discrimination=bank.a.to_numpy(), thresholds=bank.b.to_numpy())
    model._is_fitted = True
    return bank, model


def graded():
    """Tests of 20 from 100 graded items of five categories; microseconds an examinee."""
    from mirt.cat import CATEngine

    bank, model = _graded_models()
    theta = np.random.default_rng(1).normal(size=2000)
    engine = CATEngine(model, se_threshold=1e-9, max_items=20, min_items=20, seed=0)
    ours = partial(psycat.simulate, bank, theta=theta, length=20, rng=0, n_jobs=1, progress=False)
    mine, peer = best_times(ours, partial(engine.run_batch_simulation, theta), repeats=3)
    show([(peer * 500, mine * 500, peer / mine)], "mirt", "psycat", "ratio")


def estimators():
    """Scores from 100 graded items of five categories; microseconds an examinee."""
    import mirt

    bank, model = _graded_models()
    y, rows = psycat.generate_responses(bank, 2000, rng=1)[0].to_numpy(np.int64), []
    for name in ("WLE", "ML"):
        ours = partial(psycat.score, bank, y, estimator=name, n_jobs=1)
        theirs = partial(mirt.fscores, model, y, method=name)
        gap = np.abs(ours()["theta"].values - theirs().theta.ravel()).max()
        mine, peer = best_times(ours, theirs, repeats=3)
        rows.append((name, peer * 500, mine * 500, peer / mine, gap * 1e3))
    show(rows, "estimator", "mirt", "psycat", "ratio", "1000 x largest gap")


def timss():
    """TIMSS 2011 from its file to replayed tests, with partial credit and right or wrong."""
    scores = psycat.read_responses(
        SHARED / "data/scores/timss11_aus_twn/responses.csv", max_score=2
    )
    full_marks = (scores == scores.max()).astype(float).where(scores.notna())
    rng, rows = np.random.default_rng(0), []
    pilot = rng.random(len(scores)) < 0.5
    for name, y in {"partial credit": scores, "right or wrong": full_marks}.items():
        bank = psycat.calibrate(y[pilot], irt="gpcm").bank
        whole = psycat.score(bank, y[~pilot])
        for length in (3, 5, 8, 11):
            run = psycat.simulate(bank, responses=y[~pilot], length=length)
            error = float((run["theta_se"] ** 2).mean())
            agreement = np.corrcoef(run["theta"], whole["theta"])[0, 1]
            rows.append((name, length, 100 * error**0.5, 100 * (1 - error), 100 * agreement))
    show(rows, "scoring", "length", "100 x SE", "reliability (%)", "r with all items (%)")


if __name__ == "__main__":
    run_parts(rules, graded, estimators, timss)
