"""Banks, and the files that are read and written."""

from copy import copy  # a copy of a bank has none of its cached tables
from functools import cache, partial

import numpy as np
import pandas as pd

import psycat
from psycat import ItemBank

from .inputs import answers, bank, command, drawn, each, form, new_path, written
from .measuring import case

by_items = partial(case, unit="items", small=30, usual=2000)
by_rows = partial(case, unit="examinees", small=30, usual=3000)


@by_items("random_bank")
def _(n):
    return partial(psycat.random_bank, 6, n, rng=1)


@by_items("random_bank, with a fitted 2PL", usual=200)
def _(n):
    return partial(psycat.random_bank, 6, n, irt="2pl", rng=1)


@by_items("bank, six models")
def _(n):
    names = ["dina", "dino", "acdm", "llm", "rrum", "gdina"]
    q, guess, slip = bank(n).q, bank(n).guess, bank(n).slip
    return each(*(partial(getattr(ItemBank, name), q, guess=guess, slip=slip) for name in names))


@by_items("bank from labelled tables", usual=500)
def _(n):
    rng, q = np.random.default_rng(1), bank(n).q
    tables = {
        item: {f"{cell:0{k}b}": rng.random() for cell in range(1 << k)}
        for item, k in q.sum(axis=1).items()
    }
    return partial(ItemBank.gdina, q, tables)


@by_items("bank from probabilities")
def _(n):
    return partial(ItemBank.from_probabilities, bank(n).q, bank(n).probabilities())


@by_items("bank.irt, changed copies")
def _(n):
    old, a, b = bank(n), bank(n).a, bank(n).b[::-1]
    return each(
        partial(ItemBank.irt, a, b),
        partial(old.with_irt, a, b),
        partial(old.with_prior, old.prior),
        partial(old.with_hierarchy, [("A1", "A2")]),
        partial(old.with_metadata, text=b.astype(str)),
    )


@by_items("bank.subset, concat")
def _(n):
    old = bank(n)
    return lambda: ItemBank.concat([old.subset(old.items[::2]), old.subset(old.items[1::2])])


@by_items("bank.probabilities")
def _(n):
    return bank(n).probabilities


@by_items("bank.table of every item", usual=300)
def _(n):
    return each(*(partial(bank(n).table, item) for item in bank(n).items))


@by_items("bank.to_frame")
def _(n):
    return bank(n).to_frame


@by_items("bank display")
def _(n):
    return each(bank(n).__repr__, bank(n)._repr_html_)


@by_items("bank.fingerprint")
def _(n):
    return partial(getattr, copy(bank(n)), "fingerprint")


@by_items("bank.save")
def _(n):
    return partial(bank(n).save, "bank.json")


@by_items("bank.load")
def _(n):
    bank(n).save("bank.json")
    return partial(ItemBank.load, "bank.json")


@by_items("bank's first select")
def _(n):
    return partial(psycat.select, copy(bank(n)), {"I1": 1}, "dual_gini", length=20)


def q_of(n):
    return bank(n).q


def parameters(n):
    return bank(n).to_frame()[["guess", "slip", "a", "b", "area"]]


def probabilities(n):
    return bank(n).probabilities()


def wide(n):
    return answers(n, form(120), 100)


def long(n):
    return wide(n).rename_axis("examinee").stack().dropna().rename("response").reset_index()


def letters(n):
    return pd.DataFrame(np.where(wide(n) == 1, "A", "C"), wide(n).index, wide(n).columns)


def scores(n):
    return psycat.io.score_table(psycat.score(form(120), wide(n)))


@by_items("read_q")
def _(n):
    return partial(psycat.read_q, written(q_of, n))


@by_items("read_items, with_metadata, drop")
def _(n):
    path, source = written(q_of, n), psycat.ItemBank.dina(q_of(n), 0.1, 0.1)
    return lambda: source.drop(source.items[0]).with_metadata(psycat.read_items(path))


@by_items("read_bank, parameters")
def _(n):
    return partial(psycat.read_bank, written(parameters, n), q_of(n))


@by_items("read_bank, probabilities", usual=500)
def _(n):
    return partial(psycat.read_bank, written(probabilities, n), q_of(n))


def long_probabilities(n):
    return probabilities(n).stack().rename("probability").reset_index()


@by_items("read_bank, long", usual=500)
def _(n):
    return partial(psycat.read_bank, written(long_probabilities, n), q_of(n))


@by_rows("read_responses, wide")
def _(n):
    return partial(psycat.read_responses, written(wide, n))


@by_items("read_responses, many items", usual=500)
def _(n):
    return partial(psycat.read_responses, written(answers, 200, bank(n), 20))


@by_rows("read_responses, long", usual=500)
def _(n):
    return partial(psycat.read_responses, written(long, n))


@by_items("read_responses, chosen items", usual=500)
def _(n):
    path = written(answers, 200, bank(n), 20)
    return partial(psycat.read_responses, path, items=bank(n).items[::2])


@by_rows("read_responses, with a key", usual=1000)
def _(n):
    key = dict.fromkeys(form(120).items, "A")
    return partial(psycat.read_responses, written(letters, n), key=key)


@by_rows("read_responses, xlsx", usual=150)
def _(n):
    return partial(psycat.read_responses, written(wide, n, suffix=".xlsx"))


@by_rows("read_responses, long, sparse", usual=500)
def _(n):
    return partial(psycat.read_responses, written(long, n), sparse=True)


def ratings(n):
    return answers(n, drawn("grm", 60)) + 1


@by_rows("read_responses, ratings")
def _(n):
    return partial(psycat.read_responses, written(ratings, n), min_score=1, max_score=4)


@cache
def exported(n, suffix):
    import pyreadstat

    writer, path = getattr(pyreadstat, f"write_{suffix}"), new_path(f".{suffix}")
    writer(wide(n).rename_axis("id").reset_index(), str(path))
    return path


for suffix in ["sav", "dta"]:
    by_rows(f"read_responses, {suffix}", usual=1000)(
        lambda n, s=suffix: partial(psycat.read_responses, exported(n, s))
    )


@by_rows("read_responses, sav with omissions", usual=1000)
def _(n):
    return partial(psycat.read_responses, exported(n, "sav"), omitted=9)


def persons(n):
    ids = pd.Index([f"S{row}" for row in range(n)], name="id")
    return pd.DataFrame({"school": np.arange(n) // 25, "weight": np.linspace(1, 9, n)}, ids)


@by_rows("read_examinees")
def _(n):
    return partial(psycat.read_examinees, written(persons, n))


@by_rows("read_examinees, Stata with value labels")
def _(n):
    table, path = persons(n), new_path(".dta")
    table.to_stata(path, value_labels={"school": {k: f"school {k}" for k in table["school"]}})
    return partial(psycat.read_examinees, path)


def quotas(n):
    return pd.DataFrame({"area": [f"area {j}" for j in range(n)], "min": 1, "max": "40%"})


@case("read_blueprint", "quotas", 4, 30)
def _(n):
    return partial(psycat.read_blueprint, written(quotas, n))


@by_rows("read_table", usual=500)
def _(n):
    def read(path):
        table = psycat.io.read_table(path)
        return table.ids("examinee"), table.numbers("response"), table.booleans("response")

    return partial(read, written(long, n))


@by_rows("score_table")
def _(n):
    return partial(psycat.io.score_table, psycat.score(form(120), wide(n)))


@by_rows("write_table, answers", usual=1000)
def _(n):
    return partial(psycat.write_table, wide(n), "out.csv")


@by_items("write_table, many items", usual=500)
def _(n):
    return partial(psycat.write_table, answers(200, bank(n), 20), "out.csv")


@by_rows("write_table, scores")
def _(n):
    return partial(psycat.write_table, scores(n), "out.csv")


@by_rows("write_table, xlsx", usual=500)
def _(n):
    return partial(psycat.write_table, scores(n), "out.xlsx")


@by_rows("to_latex", usual=100)
def _(n):
    return partial(psycat.io.to_latex, scores(n))


@by_rows("psycat score")
def _(n):
    form(120).save("bank.json")
    return command("score", "bank.json", written(wide, n), "--out", new_path(".csv"))
