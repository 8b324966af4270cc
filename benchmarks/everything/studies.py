"""Metrics, studies and their figures."""

from functools import cache, partial

import psycat
from psycat import plot

from .inputs import LENGTH, bank, command, drawing, each, new_path, run, simulating
from .measuring import case

by_rows = partial(case, unit="examinees", small=30, usual=2000)
by_items = partial(case, unit="items", small=60, usual=2000)


@by_items("evaluate, large bank")
def _(n):
    return partial(psycat.evaluate, simulating(bank(n), 30, length=n // 10)(), se=True)


@by_rows("compare", usual=500)
def _(n):
    compare = partial(psycat.compare, bank(), n=n, length=LENGTH, rng=1)
    return lambda: compare(["gini", "pwkl", psycat.rule("dual_gini", weight=0.5)])


@by_rows("evaluate, exposure_rates")
def _(n):
    return each(partial(psycat.evaluate, run(n), se=True), partial(psycat.exposure_rates, run(n)))


@by_rows("generate_responses, three populations")
def _(n):
    populations = ["prior", psycat.HigherOrder(), psycat.MultivariateNormal(0.6)]
    generate = partial(psycat.generate_responses, bank(), n, rng=1)
    return each(*(partial(generate, population=one) for one in populations))


@by_rows("simulate and evaluate, by group")
def _(n):
    groups = psycat.Groups({"first": "ho", "second": "mv-0.5"})
    simulate = partial(psycat.simulate, bank(), n, length=10, population=groups, rng=1)
    return lambda: psycat.evaluate(simulate(), by="group")


FACTORS = {"model": ["dina", "gdina"], "method": ["gini", "pwkl"], "length": [6, 12]}
by_replications = partial(case, unit="replications", small=2, usual=3)


def study(n):
    return psycat.Study(FACTORS, n_attributes=4, n_items=90, n=300, replications=n)


@cache
def studied(n):
    return study(n).run(n_jobs=1, progress=False)


@by_replications("Study.run")
def _(n):
    return partial(study(n).run, new_path(), n_jobs=1, progress=False)


@by_replications("summarize, paired_differences")
def _(n):
    result = studied(n)
    return each(partial(psycat.summarize, result), partial(psycat.paired_differences, result))


@by_replications("paper_table")
def _(n):
    result = studied(n)

    def lay_out():
        table = psycat.paper_table(result, ["pmr", "chi2"])
        for suffix in (".tex", ".html", ".csv"):
            table.save(new_path(suffix))

    return lay_out


@by_replications("psycat study")
def _(n):
    design = new_path(".toml")
    factors = "".join(f"{name} = {levels}\n" for name, levels in FACTORS.items())
    design.write_text(f"replications = {n}\nn = 300\n[factors]\n{factors}")
    return command("study", design, "--out", new_path(), "--n-jobs", 1, "--no-figures")


@by_rows("psycat demo", usual=500)
def _(n):
    return command("demo", "--n", n, "--out", new_path(".png"))


@by_replications("plot.curves, tradeoff")
def _(n):
    result = studied(n).sel(model="dina")
    return each(drawing(plot.curves, result), drawing(plot.tradeoff, result))


@by_rows("plot, one examinee's three figures")
def _(n):
    figures = [plot.mastery_profile, plot.mastery_trace, plot.ability_trace]
    return each(*(drawing(figure, run(n), 7) for figure in figures))


@by_items("plot.exposure", usual=1000)
def _(n):
    return drawing(plot.exposure, simulating(bank(n), 30)())


@by_items("plot.item_curves", usual=100)
def _(n):
    return drawing(plot.item_curves, bank(n))


@by_items("plot.item_probabilities, indices")
def _(n):
    values = psycat.information(bank(n), method=["gini", "pwkl"])
    return each(drawing(plot.item_probabilities, bank(n), "I9"), drawing(plot.indices, values))


@by_rows("evaluate, four breakdowns")
def _(n):
    parts = ["attribute", "pattern", "ability", "n_required"]
    return each(*(partial(psycat.evaluate, run(n), by=by) for by in parts))


@case("Study, checking a design", "conditions", 20, 200)
def _(n):
    factors = {"method": ["gini", "pwkl"], "length": [6, 12], "n_items": range(60, 60 + n // 4)}
    return lambda: psycat.Study.from_dict(psycat.Study(factors).to_dict())


@by_rows("plot.comparison", usual=500)
def _(n):
    return drawing(plot.comparison, psycat.compare(bank(), ["gini", "kl"], n=n, length=5, rng=1))
