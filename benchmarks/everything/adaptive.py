"""Scoring, selection and simulation."""

from copy import copy
from functools import cache, partial

import numpy as np

import psycat

from .inputs import LENGTH, QUOTAS, answers, bank, run, simulating
from .measuring import case

by_rows = partial(case, unit="examinees", small=30, usual=2000)
by_items = partial(case, unit="items", small=60, usual=2000)
by_k = partial(case, unit="attributes", small=4, usual=11, large=14, work=lambda k: k * 2**k)
ALIASES = {"she", "jsd"}


def one_examinee(source):
    return {item: step % 2 for step, item in enumerate(source.items[:10])}


@cache
def typed(n, dtype):
    table = answers(n)
    if dtype == "mixed":  # as read_csv leaves a table in which some columns have gaps
        return table.astype(dict.fromkeys(table.columns[::2], float)).copy()
    return table.astype(dtype)


for dtype in ["int8", "int64", "bool", "float64", "mixed", "Int64", "boolean", "category"]:
    by_rows(f"score, {dtype}")(lambda n, d=dtype: partial(psycat.score, bank(), typed(n, d)))
for dtype in ["object", "str"]:
    by_rows(f"score, {dtype}", usual=500)(
        lambda n, d=dtype: partial(psycat.score, bank(), typed(n, d))
    )


@by_rows("score, shuffled columns")
def _(n):
    return partial(psycat.score, bank(), answers(n).sample(frac=0.9, axis=1, random_state=1))


@by_rows("score, 3PL")
def _(n):
    return partial(psycat.score, bank(irt="3pl"), answers(n))


@by_items("score, few answers of many")
def _(n):
    return partial(psycat.score, bank(n), answers(300, bank(n), 20))


@by_items("score, one examinee")
def _(n):
    return partial(psycat.score, bank(n), one_examinee(bank(n)))


@by_k("score, large K")
def _(k):
    return partial(psycat.score, bank(n_attributes=k), answers(300, bank(n_attributes=k)))


@by_items("select, dict")
def _(n):
    return partial(psycat.select, bank(n), one_examinee(bank(n)))


@by_items("select, Series")
def _(n):
    return partial(psycat.select, bank(n), answers(1, bank(n), 10).iloc[0].dropna())


@by_items("select, row with gaps")
def _(n):
    return partial(psycat.select, bank(n), answers(1, bank(n), 10).iloc[0])


@by_items("select, constraints")
def _(n):
    return partial(psycat.select, bank(n), {"I1": 1}, length=LENGTH, constraints=QUOTAS)


@by_items("select, tuned SympsonHetter")
def _(n):
    exposure = psycat.SympsonHetter(0.2, dict.fromkeys(bank(n).items, 0.5))
    job = partial(psycat.select, bank(n), {"I1": 1}, exposure=exposure, rng=1)
    job()  # the first call lines the rates up with the bank
    return job


@by_k("select, large K", usual=16, large=19)
def _(k):
    return partial(psycat.select, bank(n_attributes=k), one_examinee(bank()))


@by_rows("select, table")
def _(n):
    return partial(psycat.select, bank(), answers(n, None, 12))


@by_rows("select, table with ended tests")
def _(n):
    job = partial(psycat.select, bank(), answers(n, None, 12), length=12)
    return lambda: job().dropna().head()


@by_items("information")
def _(n):
    return partial(psycat.information, bank(n), one_examinee(bank(n)), ["gini", "pwkl", "fisher"])


@by_rows("information, table")
def _(n):
    return partial(psycat.information, bank(), answers(n, None, 12), ["gini", "fisher"])


for name in sorted(
    set(psycat.methods()) - ALIASES - {"nps", "gnps", "shadow", "mpi", "whole_test"}
):
    by_rows(f"simulate, {name}", usual=500)(lambda n, m=name: simulating(bank(), n, m))
for name in ["shadow", "mpi", "whole_test"]:
    by_rows(f"simulate, {name}", usual=200)(
        lambda n, m=name: simulating(bank(), n, m, constraints=QUOTAS)
    )


@by_rows("simulate, nps", usual=500)
def _(n):
    stop = psycat.DistanceMargin(4)
    return simulating(psycat.nonparametric_bank(bank().q), n, responses=answers(n), stop=stop)


@by_rows("nonparametric_bank")
def _(n):
    return partial(psycat.nonparametric_bank, bank().q, answers(n))


@by_rows("simulate, gnps", usual=500)
def _(n):
    return simulating(psycat.nonparametric_bank(bank().q, answers(30)), n, responses=answers(n))


def dense(state):
    p = state.probabilities
    return state.posterior @ (p**2).T - (state.posterior @ p.T) ** 2


def by_means(state):
    return state.mean(np.square) - state.mean() ** 2


def built_on(state):
    return state.index("gini") - 0.01 * np.abs(state.theta[:, None] - state.b)


for name, index in {"dense": dense, "state.mean": by_means, "state.index": built_on}.items():
    by_rows(f"own index, {name}", usual=500)(lambda n, f=index: simulating(bank(), n, f))


@by_items("own index, select")
def _(n):
    return partial(psycat.select, bank(n), one_examinee(bank(n)), by_means)


@by_items("own index, large bank")
def _(n):
    return simulating(bank(n), 60, by_means)


for exposure in [
    psycat.Randomesque(5),
    psycat.Progressive(),
    psycat.RestrictiveProgressive(0.2),
    psycat.RestrictiveThreshold(0.2),
    psycat.Halving(),
]:
    by_rows(f"simulate, {type(exposure).__name__}", usual=500)(
        lambda n, e=exposure: simulating(bank(), n, exposure=e)
    )


@by_rows("tune_sympson_hetter", usual=200)
def _(n):
    return partial(psycat.tune_sympson_hetter, bank(), n=n, length=LENGTH, rng=1)


@by_rows("simulate, constraints", usual=500)
def _(n):
    return simulating(bank(), n, constraints=QUOTAS)


@by_rows("Constraints.counts")
def _(n):
    return partial(QUOTAS.counts, bank(), run(n))


@by_rows("simulate, stopping rules")
def _(n):
    sure = psycat.PosteriorThreshold(0.9) | psycat.MasteryThreshold(0.95)
    stop = sure & (psycat.StandardError(0.4) | psycat.Length(25))
    return simulating(bank(), n, length=None, stop=stop)


@by_rows("simulate, steps=True")
def _(n):
    return simulating(bank(), n, steps=True)


@by_rows("simulate, replay")
def _(n):
    return simulating(bank(), n, responses=answers(n, None, 150))


@by_rows("simulate, IRT only, 3PL")
def _(n):
    return simulating(psycat.ItemBank.irt(bank().a, bank().b, 0.2), n)


@by_items("simulate, large bank")
def _(n):
    return simulating(bank(n), 200)


@by_items("simulate, large bank, constraints")
def _(n):
    return simulating(copy(bank(n)), 50, constraints=QUOTAS)


@by_items("simulate, large bank, no length")
def _(n):
    return simulating(bank(n), 200, length=None, stop=psycat.Length(18))


@case("simulate, long tests", "steps", 5, 30)
def _(n):
    return simulating(bank(), 500, length=n)


@by_k("simulate, large K")
def _(k):
    return simulating(bank(n_attributes=k), 200)


for name in ["tsallis", "hkl", "pwacdi", "dual_gini"]:
    by_k(f"simulate, large K, {name}", usual=9, large=12)(
        lambda k, m=name: simulating(bank(n_attributes=k), 100, m)
    )


# One convolution for each set of up to three attributes.
@by_k("simulate, large K, pwcdi", usual=7, large=9, work=lambda k: k**4 * 2**k)
def _(k):
    return simulating(bank(n_attributes=k), 100, "pwcdi")


@by_k("own index, large K", usual=9, large=12)
def _(k):
    return simulating(bank(n_attributes=k), 100, by_means)


@by_k("bank with a chain of attributes", usual=17, large=20, work=lambda k: k**2)
def _(k):
    chain = [(f"A{first}", f"A{first + 1}") for first in range(1, k)]
    flat = bank(n_attributes=k)
    return lambda: psycat.select(flat.with_hierarchy(chain))


@by_k("simulate, hierarchy", usual=12, large=16, work=lambda k: k * 3 ** (k / 2))
def _(k):
    pairs = tuple((f"A{first}", f"A{first + 1}") for first in range(1, k, 2))
    return simulating(bank(n_attributes=k, hierarchy=pairs), 200)


@case("simulate, wide items", "attributes an item", 3, 6, 9, work=lambda k: 2**k)
def _(k):
    return simulating(wide_items(k), 200)


@cache
def wide_items(k):
    rng = np.random.default_rng(1)
    q = rng.permuted(np.tile(np.arange(10) < k, (310, 1)), axis=1)
    return psycat.ItemBank.gdina(q, np.sort(rng.uniform(0.1, 0.9, (310, 1 << k))))


@by_rows("simulate, with the user's respond")
def _(n):
    def testlets(attempt):
        effect = attempt.normal("passage", attempt.item // 5)
        return attempt.score_at(theta=attempt.theta + effect) * (attempt.uniform("slip") < 0.9)

    graded = psycat.random_bank(model="grm", rng=1)
    return partial(psycat.simulate, graded, n, length=20, respond=testlets, rng=1, n_jobs=1)


@by_rows("simulate, true_bank")
def _(n):
    return simulating(psycat.prior_bank(bank().q), n, true_bank=bank())


@by_rows("simulate, own exposure control", usual=500)
def _(n):
    return simulating(bank(), n, exposure=lambda state, values, counts: values / (1 + counts.uses))


@by_rows("own index, answers_only", usual=500)
def _(n):
    return simulating(bank(), n, psycat.answers_only(lambda state: by_means(state)))


@case("evaluate_exact", "steps", 4, 10, 13, work=lambda n: 2**n)
def _(n):
    return partial(psycat.evaluate_exact, psycat.random_bank(6, 310, rng=71), length=n)


@by_items("evaluate_exact, large bank")
def _(n):
    return partial(psycat.evaluate_exact, psycat.random_bank(6, n, rng=71), length=6, by="item")
