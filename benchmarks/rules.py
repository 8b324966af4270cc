"""The selection rules side by side: ``python -m benchmarks.rules [PART ...]``.

The parts are luo, tsallis, elsewhere, classroom and speed. No seed here was used to tune a rule.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

import psycat
from psycat import rule

from .timing import best_times

LUO = {
    "irt": "2pl",
    "parameters": "estimated",
    "estimation": "ml",
    "true_theta": "calibrated",
    "prior": "uniform",
    "random_start": 3,
    "length": 20,
}
NINE = {"model": ["gdina", "dina", "rrum"], "population": ["ho", "mv-0.8", "mv-0.2"]}
# Other names for mi, and a rule that differs from its objective only under constraints.
ALIASES = ("she", "jsd", "whole_test")


def by_replication(factors, **settings):
    """Run a study, and return the metrics of each replication."""
    result = psycat.Study(factors, rng=2020, **settings).run(n_jobs=1, progress=False)
    return result["by_replication"]


def summary(values, baseline="dual_gini"):
    """Return one row a method. Standard errors are between replications, and paired."""
    values = values.mean([name for name in NINE if name in values.dims])
    errors = 100 * (1 - values.sel(metric="pmr").transpose("replication", "rule").to_pandas())
    ratio = errors.mean() / errors[baseline].mean()
    residuals = errors - np.outer(errors[baseline], ratio)
    table = pd.DataFrame(
        {
            "wrong %": errors.mean(),
            "se": errors.sem(),
            "fewer %": 100 * (1 - ratio),
            "fewer se": 100 * residuals.sem() / errors[baseline].mean(),
            "se beside tsallis": errors.sub(errors["tsallis"], axis=0).sem(),
        }
    )
    means = values.mean("replication").transpose("rule", "metric").to_pandas()
    shown = means.filter(["rmse", "chi2", "max_exposure", "mean_length"])
    return table.join(shown).round(3)


def luo():
    """Every rule over the nine conditions of Luo et al. (2020)."""
    methods = [name for name in psycat.methods() if name not in ALIASES]
    print(summary(by_replication(NINE | {"method": methods}, **LUO)).sort_values("wrong %"))


def tsallis():
    """The parts of tsallis and its nearest rivals, with five times the examinees."""
    methods = {name: name for name in ("dual_gini", "mi", "mpwkl", "tsallis")} | {
        "no look-ahead": rule("tsallis", look_ahead=False),
        "no ability term": rule("tsallis", ability=0),
        "order 1/2 alone": rule("tsallis", order=0.5, look_ahead=False, ability=0),
    }
    values = by_replication(NINE | {"method": methods}, n=5000, **LUO)
    print(summary(values))
    errors = 100 * (1 - values.sel(metric="pmr").mean("replication"))
    print(errors.to_series().unstack("rule").round(2))


def elsewhere():
    """Tests unlike those that tsallis was tuned on."""
    methods = {"method": ["dual_gini", "gini", "mi", "mpwkl", "ipa", "tsallis"]}
    base = LUO | {"population": "mv-0.5", "n": 2000}
    cases = {
        "the base case": {},
        "5 items": {"length": 5},
        "10 items": {"length": 10},
        "30 items": {"length": 30},
        "calibrated prior": {"prior": "estimated"},
        "300 to calibrate": {"n_calibration": 300},
        "guess and slip 0.2 to 0.35": {"guess": (0.2, 0.35), "slip": (0.2, 0.35)},
        "40 items in the bank": {"n_items": 40},
        "8 attributes, 30 items": {"n_attributes": 8, "length": 30},
        "cap of 0.2": {"exposure": psycat.RestrictiveThreshold(0.2)},
        "stop at 0.95": {"stop": psycat.PosteriorThreshold(0.95), "length": 40},
        "independent attributes": {"population": "uniform"},
        "IRT from another population": {
            "bank": psycat.random_bank(irt="2pl", rng=2020),
            "population": "uniform",
            **dict.fromkeys(("parameters", "irt", "estimation", "true_theta")),
        },
    }
    for name, changes in cases.items():
        settings = {key: value for key, value in (base | changes).items() if value is not None}
        print(f"\n{name}\n{summary(by_replication(methods, **settings))}", flush=True)


def classroom(replications=20):
    """The nonparametric rules, beside gini on a bank calibrated on the same few students."""
    warnings.simplefilter("ignore")  # that so small a calibration is poor is the point
    rows = []
    for model in ("dina", "gdina"):
        for rng in np.random.default_rng(2020).spawn(replications):
            true = psycat.random_bank(5, 100, model, rng=rng)
            answers, alpha = psycat.generate_responses(true, 1000, rng=rng)
            banks = {"nps": psycat.nonparametric_bank(true.q), "gini, true parameters": true}
            for n in (30, 100, 500):
                earlier = psycat.generate_responses(true, n, rng=rng)[0]
                fit = psycat.calibrate(
                    earlier, true.q, model=model, estimation="ml", monotone=True, n_jobs=1
                )
                banks[f"gnps, {n}"] = psycat.nonparametric_bank(true.q, earlier)
                banks[f"gini, {n}"] = fit.bank
            for name, bank in banks.items():
                run = psycat.simulate(
                    bank, responses=answers, alpha=alpha, length=20, progress=False
                )
                tied = float((run["n_modes"] > 1).mean())
                rows.append((name, model, 100 * psycat.evaluate(run)["pmr"], 100 * tied))
    table = pd.DataFrame(rows, columns=["rule", "model", "right %", "tied %"])
    print(table.groupby(["model", "rule"]).agg(["mean", "sem"]).round(1))


def speed():
    """Microseconds for a simulated test of 20 items, and for one select after ten answers."""
    some = ["gini", "tsallis", "nps", "gnps"]
    every = [name for name in psycat.methods() if name not in ALIASES]
    for k, n_items, n, methods in (
        (5, 250, 4000, every),
        (10, 1000, 500, some),
        (20, 2000, 1, some),
    ):
        rng = np.random.default_rng(0)
        bank = psycat.random_bank(k, n_items, rng=rng)
        bank = bank.with_irt(rng.lognormal(0, 0.3, n_items), rng.normal(size=n_items))
        responses = psycat.generate_responses(bank, n, rng=rng)[0]
        answers = responses.iloc[0].sample(10, random_state=0).to_dict()
        tests = partial(psycat.simulate, bank, responses=responses, length=20, n_jobs=1)
        calls = range(100 if k < 20 else 1)

        def selects(name, bank=bank, answers=answers, calls=calls):
            return [psycat.select(bank, answers, name, length=20) for _ in calls]

        whole = best_times(*(partial(tests, method=name, progress=False) for name in methods))
        single = best_times(*(partial(selects, name) for name in methods))
        times = {"test": np.divide(whole, n), "select": np.divide(single, len(calls))}
        print(f"\nK={k}, {n_items} items\n{(1e6 * pd.DataFrame(times, methods)).round(1)}")


if __name__ == "__main__":
    pd.set_option("display.width", 200, "display.max_columns", 30)
    parts = {part.__name__: part for part in (luo, tsallis, elsewhere, classroom, speed)}
    for name in sys.argv[1:] or parts:
        print(f"\n{parts[name].__doc__}", flush=True)
        parts[name]()
