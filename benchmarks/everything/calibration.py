"""Calibration and fit statistics."""

from copy import deepcopy
from functools import cache, partial

import psycat
from psycat import calibrate

from .inputs import answers, bank, command, drawing, drawn, form, new_path, written
from .measuring import case

by_rows = partial(case, unit="examinees", small=300, usual=5000)
by_items = partial(case, unit="items", small=12, usual=15)

for name, options in {
    "dina": {"model": "dina"},
    "gdina": {"model": "gdina"},
    "llm": {"model": "llm"},
    "monotone": {"monotone": True},
    "higher-order": {"distribution": "higher_order"},  # on attributes that are independent
    "hierarchy": {"hierarchy": [("A1", "A2")]},
}.items():
    by_rows(f"calibrate, {name}")(
        lambda n, o=options: partial(calibrate, answers(n, form()), form().q, **o)
    )


@by_rows("calibrate, higher-order trait")
def _(n):
    responses, _ = psycat.generate_responses(form(), n, population="ho", rng=72)
    return partial(calibrate, responses, form().q, distribution="higher_order")


@cache
def by_ability(n):
    return answers(n, psycat.ItemBank.irt(form().a, form().b, 0.1))


for name in ["rasch", "2pl", "3pl"]:
    by_rows(f"calibrate, {name}")(lambda n, m=name: partial(calibrate, by_ability(n), irt=m))


@by_rows("calibrate, half missing")
def _(n):
    return partial(calibrate, answers(n, form(), 20), form().q)


@by_items("calibrate, many items", usual=100)
def _(n):
    return partial(calibrate, answers(2000, form(n)), form(n).q)


@by_items("calibrate, 3pl, many items", usual=250)
def _(n):
    source = psycat.random_bank(n_items=n, model="3pl", rng=0)
    return partial(calibrate, answers(3000, source), irt="3pl")


@case("calibrate, large K", "attributes", 3, 6, 9, work=lambda k: k * 2**k)
def _(k):
    return partial(calibrate, answers(1000, bank(60, k)), bank(60, k).q, n_starts=1)


@case("calibrate, wide items", "attributes an item", 2, 3, 6, work=lambda k: 2**k)
def _(k):
    source = bank(60, 6, max_attributes=k)
    return partial(calibrate, answers(2000, source), source.q, n_starts=1)


@cache
def _fitted(n, n_items, model):
    return calibrate(answers(n, form(n_items)), form(n_items).q, model=model)


def fitted(n=2000, n_items=30, model="gdina"):
    """Return a fit that has cached no statistic yet."""
    return deepcopy(_fitted(n, n_items, model))


for name in [
    *("standard_errors", "population", "model_fit", "item_fit", "pair_fit", "simpler_models"),
    *("validate_q", "accuracy", "summary", "completeness"),
]:
    by_rows(f"fit.{name}")(lambda n, s=name: getattr(fitted(n), s))

# The work follows the pairs of parameters, the pairs of items, or the pairs of those pairs.
for name, power, usual, large in [
    ("standard_errors", 2, 40, 126),
    ("item_fit", 2, 40, 126),
    ("validate_q", 1, 40, 400),
    ("model_fit", 4, 45, 80),
]:
    by_items(f"fit.{name}, many items", usual=usual, large=large, work=lambda n, p=power: n**p)(
        lambda n, s=name: getattr(fitted(n_items=n), s)
    )


for name in ["standard_errors", "model_fit", "item_fit", "validate_q", "accuracy"]:
    power = 4 if name in ("standard_errors", "model_fit", "validate_q", "accuracy") else 2

    @case(f"fit.{name}, large K", "attributes", 3, 7, 9, work=lambda k, p=power: p**k)
    def _(k, name=name):
        return getattr(deepcopy(_with_attributes(k)), name)


@cache
def _with_attributes(k):
    return calibrate(answers(2000, bank(45, k)), bank(45, k).q, model="dina", n_starts=1)


@by_rows("compare_fits, likelihood_ratio_test")
def _(n):
    full, simple = fitted(n), fitted(n, model="dina")
    compare = psycat.calibration.compare_fits
    return lambda: (compare({"full": full, "simple": simple}), full.likelihood_ratio_test(simple))


@by_items("check_completeness", usual=300)
def _(n):
    return partial(psycat.calibration.check_completeness, bank(n).q)


@by_items("plot.mesa", usual=40)
def _(n):
    return drawing(psycat.plot.mesa, fitted(n_items=n).validate_q(), "I9")


@by_rows("psycat calibrate")
def _(n):
    responses, q = written(answers, n, form()), written(getattr, form(), "q")
    return command("calibrate", responses, "--q", q, "--irt", "2pl", "--out", new_path(".json"))


@by_rows("calibrate, ml")
def _(n):
    return partial(calibrate, answers(n, form()), form().q, estimation="ml")


@by_items("calibrate, one class", usual=40)
def _(n):
    return partial(calibrate, answers(30, form(n)), form(n).q)


@by_items("calibrate, one class, 2pl", usual=40)
def _(n):
    return partial(calibrate, answers(30, drawn("2pl", n)), irt="2pl")


for name, population in {
    "independent": psycat.Independent(),
    "multivariate normal": psycat.MultivariateNormal(),
}.items():
    by_rows(f"calibrate, {name}")(
        lambda n, p=population: (
            lambda: calibrate(answers(n, form()), form().q, distribution=p).distribution()
        )
    )


@by_rows("calibrate, sparse answers", usual=2000)
def _(n):
    long = answers(n, drawn("2pl"), 20).stack().dropna()
    return partial(calibrate, long, irt="2pl")


@by_rows("calibrate, fixed items")
def _(n):
    return partial(
        calibrate, answers(n, drawn("2pl", 40)), irt="2pl", fixed=drawn("2pl", 40).drop("I1")
    )


@by_items("prior_bank", usual=2000)
def _(n):
    return partial(psycat.prior_bank, bank(n).q)


@by_rows("update_bank", small=30, usual=1000)
def _(n):
    return partial(psycat.update_bank, psycat.prior_bank(bank().q), answers(n, None, 18))


@by_items("update_bank, large bank", small=60, usual=300)
def _(n):
    return partial(psycat.update_bank, psycat.prior_bank(bank(n).q), answers(30, bank(n), 18))


@by_rows("psycat update", small=30, usual=1000)
def _(n):
    psycat.prior_bank(form().q).save("bank.json")
    return command("update", "bank.json", written(answers, n, form()), "--out", new_path(".json"))
