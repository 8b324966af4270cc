"""Polytomous items, attributes with levels, a user's item model, and tests of one ability."""

import itertools
from copy import copy, deepcopy
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

import psycat
from psycat import ItemBank, calibrate, plot

from .inputs import (
    LENGTH,
    answers,
    drawing,
    drawn,
    each,
    simulating,
)
from .measuring import case

by_rows = partial(case, unit="examinees", small=30, usual=2000)
by_items = partial(case, unit="items", small=60, usual=2000)


class Ogive(psycat.ItemModel):
    def start(self, n_categories, n_attributes):
        return {"a": 1.0, "b": 0.0}

    def probabilities(self, parameters, states):
        p = ndtr(parameters[:, :1] * (states - parameters[:, 1:]))
        return np.stack([1 - p, p], axis=1)


ABILITY = {name: name for name in ["grm", "gpcm", "pcm", "nominal", "4pl"]} | {"own model": Ogive()}
DIAGNOSIS = {
    "sequential": ({"n_categories": 4}, {"sequential": True}),
    "levels": ({"levels": 3},) * 2,
}


def source(name, n_items=310):
    if name in ABILITY:
        return drawn(ABILITY[name], n_items)
    return drawn("gdina", n_items, n_attributes=4, **DIAGNOSIS[name][0])


def calibrating(name, n, n_items=30):
    truth = source(name, n_items)
    options = {"irt": ABILITY[name]} if name in ABILITY else {"q": truth.q, **DIAGNOSIS[name][1]}
    return partial(calibrate, answers(n, truth), **options)


@cache
def fitted(name, n):
    return calibrating(name, n)()


for name in [*ABILITY, *DIAGNOSIS]:
    by_rows(f"calibrate, {name}", small=300)(partial(calibrating, name))
    by_rows(f"score, {name}")(
        lambda n, m=name: partial(psycat.score, source(m, 40), answers(n, source(m, 40)))
    )
    by_rows(f"simulate, {name}", usual=500)(lambda n, m=name: simulating(source(m), n))

for name in ["grm", "own model", "sequential"]:
    by_items(f"calibrate, {name}, many items", small=12, usual=30)(partial(calibrating, name, 1000))
    by_items(f"first select, {name}")(
        lambda n, m=name: partial(psycat.select, copy(source(m, n)), {"I1": 1})
    )
    by_rows(f"generate_responses, {name}")(
        lambda n, m=name: partial(psycat.generate_responses, source(m), n, rng=1)
    )
    for check in ["standard_errors", "model_fit", "item_fit"]:
        by_rows(f"fit.{check}, {name}", small=300)(
            lambda n, m=name, s=check: getattr(deepcopy(fitted(m, n)), s)
        )

for name in ["2pl", "grm", "nominal"]:
    by_items(f"random_bank, {name}")(
        lambda n, m=name: partial(psycat.random_bank, n_items=n, model=m, rng=1)
    )

for name, model in itertools.product(["map", "ml", "wle"], ["3pl", "grm"]):
    by_rows(f"score, {model}, {name}")(
        lambda n, e=name, m=model: partial(
            psycat.score, drawn(m, 40), answers(n, drawn(m, 40)), estimator=e
        )
    )


@by_rows("simulate, grm, wle", usual=500)
def _(n):
    return simulating(drawn("grm"), n, estimator="wle")


@by_rows("simulate, pass or fail", usual=500)
def _(n):
    rules = [psycat.SPRT(0.5), psycat.ConfidenceInterval(0.5)]
    return each(*(simulating(drawn("2pl"), n, stop=stop) for stop in rules))


@by_rows("tune_sympson_hetter, by ability", usual=100)
def _(n):
    tune = partial(psycat.tune_sympson_hetter, abilities=[-1, 0, 1], length=LENGTH, rng=1)
    return partial(tune, drawn("2pl"), n=n)


@case("evaluate_exact, ability", "steps", 4, 10, 13, work=lambda n: 2**n)
def _(n):
    return partial(psycat.evaluate_exact, drawn("2pl"), length=n)


@by_items("score, first on a large bank, with gaps")
def _(n):
    return partial(psycat.score, copy(drawn("3pl", n)), answers(30, drawn("3pl", n), 0.8 * n))


@by_items("bank.grm, gpcm, nominal")
def _(n):
    a, b = drawn("grm", n).a, drawn("grm", n).b
    slopes = np.outer(a, [1, 2, 3])
    return lambda: (ItemBank.grm(a, b), ItemBank.gpcm(a, b), ItemBank.nominal(slopes, b.to_numpy()))


@by_items("bank.from_steps")
def _(n):
    q = source("sequential", n).q
    return partial(ItemBank.from_steps, q, pd.DataFrame(0.5, q.index, range(16)))


@by_items("bank.parameters, from_parameters")
def _(n):
    old = drawn("grm", n)
    return lambda: ItemBank.from_parameters("grm", old.parameters().drop(columns="model"))


for name in ["grm", "sequential"]:

    @by_items(f"bank.save, load, {name}")
    def _(n, name=name):
        return each(partial(source(name, n).save, "bank.json"), partial(ItemBank.load, "bank.json"))


@by_items("bank.curves, categories, standing, groups")
def _(n):
    old = drawn("grm", n)
    return each(
        partial(old.curves, np.linspace(-3, 3, 31)),
        lambda: old.with_categories(dict.fromkeys(old.items, (1, 2, 3, 4))).categories,
        lambda: old.with_standing(old.items[::2], "retired").standing,
        lambda: old.with_groups({"north": {"theta_mean": 1.0}}).for_group("north"),
    )


for name in ["mirt", "catR"]:
    by_items(f"write_bank, read_bank, {name}")(
        lambda n, layout=name: each(
            partial(psycat.write_bank, drawn("grm", n), "bank.csv", layout),
            partial(psycat.read_bank, "bank.csv"),
        )
    )


@by_items("plot, a polytomous item's two figures")
def _(n):
    curves = drawing(plot.item_curves, source("grm", n), "I9")
    return each(curves, drawing(plot.item_probabilities, source("sequential", n), "I9"))
