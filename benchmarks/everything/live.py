"""Live tests, their records and their reports."""

import itertools
from functools import cache, partial

import psycat
from psycat import AdaptiveTest

from .inputs import (
    LENGTH,
    QUOTAS,
    answers,
    bank,
    command,
    drawn,
    each,
    form,
    new_path,
)
from .measuring import case

by_rows = partial(case, unit="examinees", small=30, usual=2000)
by_items = partial(case, unit="items", small=60, usual=2000)


def sit(source, resume=False, length=LENGTH, record=None, **options):
    test = AdaptiveTest(source, length=length, record=record, rng=1, **options)
    while (item := test.next_item()) is not None:
        test.answer(item, len(item) % 2)
        if resume:
            test = AdaptiveTest.from_json(test.to_json(), source, record=record)
    return test


@by_items("live test")
def _(n):
    return partial(sit, bank(n))


@case("live test, long", "steps", 5, 30)
def _(n):
    return partial(sit, bank(), length=n)


@by_items("live test, resumed each step")
def _(n):
    return partial(sit, bank(n), resume=True, stop=psycat.StandardError(0.01))


@by_items("live test, resumed, with constraints")
def _(n):
    return partial(sit, bank(n), resume=True, constraints=QUOTAS)


@by_items("live test, resumed, SympsonHetter", usual=300)
def _(n):
    exposure = psycat.SympsonHetter(0.4, dict.fromkeys(bank(n).items, 0.5))
    return partial(sit, bank(n), resume=True, exposure=exposure, examinee="S1")


@by_items("live test, exposure record")
def _(n):
    record = psycat.ExposureRecord(bank(n), 100)
    return partial(sit, bank(n), record=record, exposure=psycat.RestrictiveThreshold(0.4))


@by_items("live test, save, load")
def _(n):
    return each(
        partial(sit(bank(n)).save, "test.json"), partial(AdaptiveTest.load, "test.json", bank(n))
    )


@by_items("live test, undo, explain, report")
def _(n):
    test = sit(bank(n))
    return lambda: (test.skip(test.undo()), str(test.explain()), str(test.report()))


@by_items("live test, kept in an opened record")
def _(n):
    record, students = psycat.ExposureRecord.open(new_path(".db"), bank(n)), itertools.count()

    def serve():
        student = next(students)
        for _ in range(LENGTH):
            with AdaptiveTest.open(record, student, length=LENGTH) as test:
                test.omit(test.next_item())

    return serve


@by_items("live test, items on trial")
def _(n):
    source = bank(n).with_standing(bank(n).items[::10], "on trial")
    return partial(sit, source, record=psycat.ExposureRecord(source), trial=[11, 15])


@by_rows("response_table", usual=300)
def _(n):
    return partial(psycat.response_table, [sit(bank())] * n)


@by_rows("write_reports", usual=100)
def _(n):
    return partial(psycat.write_reports, [sit(bank())] * n, "reports")


@by_items("ExposureRecord, save, load")
def _(n):
    record = psycat.ExposureRecord(bank(n))
    load = partial(psycat.ExposureRecord.load, "record.json", bank(n))
    return each(partial(record.save, "record.json"), load)


@case("live test, long, resumed each step", "steps", 5, 30)
def _(n):
    return partial(sit, bank(), resume=True, length=n)


@by_items("live test, graded items")
def _(n):
    return partial(sit, drawn("grm", n), estimator="wle")


@cache
def term(n):
    """Return the file of a record that keeps `n` finished tests."""
    path = new_path(".db")
    record = psycat.ExposureRecord.open(path, bank())
    for student, row in answers(n).iterrows():
        with AdaptiveTest.open(record, student, length=LENGTH, rng=1) as test:
            while (item := test.next_item()) is not None:
                test.answer(item, row[item])
    record.close()
    return path


@by_rows("AdaptiveTest.stored", usual=100)
def _(n):
    record = psycat.ExposureRecord.open(term(n), bank())
    return each(lambda: psycat.io.score_table(AdaptiveTest.stored(record)), record.close)


@by_rows("live test, one request late in a term", usual=100)
def _(n):
    record = psycat.ExposureRecord.open(term(n), bank())

    def request():
        with AdaptiveTest.open(record, "S7", length=LENGTH, rng=1) as test:
            return test.awaits("I1"), psycat.report_page(test)

    return request


@by_rows("write_reports, from scores", usual=100)
def _(n):
    return partial(psycat.write_reports, psycat.score(form(), answers(n, form())), new_path())


@by_rows("psycat report", usual=100)
def _(n):
    bank().save("bank.json")
    return command("report", "bank.json", term(n), "--out", new_path())
