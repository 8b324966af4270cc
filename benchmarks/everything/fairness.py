"""Groups, DIF, linking, and the checks and reports of a test."""

from copy import deepcopy
from functools import cache, partial

import numpy as np
import pandas as pd

import psycat
from psycat import ItemBank, calibrate

from .inputs import answers, bank, drawing, drawn, form, halves, new_path
from .measuring import case

by_rows = partial(case, unit="examinees", small=300, usual=5000)
by_items = partial(case, unit="items", small=12, usual=15)


@cache
def _in_groups(n):
    return calibrate(answers(n, form()), irt="2pl", groups=halves(n), estimation="ml")


@by_rows("fit.dif, plot.dif")
def _(n):
    fit = deepcopy(_in_groups(n))
    return lambda: drawing(psycat.plot.dif, fit.dif())()


@by_rows("fit.standard_errors, clustered")
def _(n):
    clusters = [row // 20 for row in range(n)]
    return partial(deepcopy(_in_groups(n)).standard_errors, clusters=clusters)


@by_rows("technical_report")
def _(n):
    return partial(psycat.technical_report, deepcopy(_in_groups(n)), new_path(".html"))


@by_rows("item_analysis")
def _(n):
    return partial(psycat.item_analysis, answers(n, form()))


@by_rows("mantel_haenszel")
def _(n):
    return partial(psycat.mantel_haenszel, answers(n, form()), halves(n))


for name in ["person_fit", "plausible_values"]:
    for latent in ["attributes", "ability"]:
        by_rows(f"{name}, {latent}")(
            lambda n, s=name, latent=latent: partial(
                getattr(psycat, s), form(), answers(n, form()), latent=latent
            )
        )


@by_rows("ScoreScale")
def _(n):
    scale = psycat.ScoreScale.standardised(form(), cuts={"pass": 480})
    responses = answers(n, form())
    scores = psycat.score(form(), responses)
    return lambda: (scale.report(scores), psycat.cut_score_accuracy(form(), responses, scale))


@by_items("link", usual=300)
def _(n):
    return partial(psycat.link, bank(n).with_irt(bank(n).a, bank(n).b + 0.5), bank(n))


for name, options in {"2pl": {"irt": "2pl"}, "gdina": {"q": form().q}}.items():
    by_rows(f"calibrate, two groups, {name}")(
        lambda n, o=options: partial(calibrate, answers(n, form()), groups=halves(n), **o)
    )


@case("calibrate, many groups", "groups of 200", 2, 4)
def _(n):
    groups = np.arange(200 * n) % n
    return lambda: calibrate(answers(200 * n, form()), irt="2pl", groups=groups).bank_for(1)


@cache
def _two_groups(model, n_items):
    options = {"irt": model} if model != "gdina" else {"q": drawn(model, n_items).q}
    return calibrate(answers(2000, drawn(model, n_items)), groups=halves(2000), **options)


# Each item is tested by a fit of the whole test.
for name in ["2pl", "grm", "gdina"]:
    by_items(f"fit.dif, many items, {name}", small=20, usual=30, large=95, work=lambda n: n**2)(
        lambda n, m=name: deepcopy(_two_groups(m, n)).dif
    )


@by_items("fit.dif, Wald", small=20, usual=30, large=95, work=lambda n: n**2)
def _(n):
    return partial(deepcopy(_two_groups("2pl", n)).dif, "wald")


for name in ["item_analysis", "mantel_haenszel", "person_fit"]:

    @by_items(f"{name}, many items", usual=60)
    def _(n, name=name):
        y = answers(2000, drawn("2pl", n))
        given = {"mantel_haenszel": (y, halves(2000)), "person_fit": (drawn("2pl", n), y)}
        return partial(getattr(psycat, name), *given.get(name, (y,)))


@by_rows("item_analysis, raw choices")
def _(n):
    choices = answers(n, drawn("nominal", 40)).map("ABCD".__getitem__)
    return partial(psycat.item_analysis, choices, key=["D"] * 40)


@by_rows("plausible_values, with covariates")
def _(n):
    covariates = pd.DataFrame(
        np.random.default_rng(1).normal(size=(n, 5)), answers(n, form()).index
    )
    draw = partial(psycat.plausible_values, latent="ability", covariates=covariates, rng=1)
    return partial(draw, form(), answers(n, form()))


@by_items("link, graded items", usual=300)
def _(n):
    old = drawn("grm", n)
    return partial(psycat.link, ItemBank.grm(1.2 * old.a, old.b + 0.5), old, method="haebara")
