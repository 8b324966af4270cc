"""The live tests of many examinees, as tables."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import check_choice
from .live import LOG_COLUMNS, AdaptiveTest
from .record import ExposureRecord

#: Live tests by examinee or in a list, or the opened record that keeps them.
Tests: TypeAlias = Mapping[Any, AdaptiveTest] | Sequence[AdaptiveTest] | ExposureRecord


def by_examinee(tests: Any, kinds: tuple[type, ...] = (AdaptiveTest,)) -> dict[Any, Any]:
    """Return `tests` as a mapping of at least one, each of one of these `kinds`."""
    if isinstance(tests, ExposureRecord):
        tests = AdaptiveTest.stored(tests)
    elif isinstance(tests, list | tuple):
        tests = dict(enumerate(tests))
    if not isinstance(tests, Mapping) or not all(isinstance(t, kinds) for t in tests.values()):
        raise ValueError(
            "live tests by id are needed, as in {'007': test}, or the record that keeps them"
        )
    if not tests:
        raise ValueError("there are no tests")
    return dict(tests)


def response_table(
    tests: Tests, values: Literal["response", "choice", "seconds"] = "response"
) -> pd.DataFrame:
    """Return the answers of live tests as examinees x items, for :func:`calibrate`.

    Answers to items on trial and to retired items are included. An omission has the item's lowest
    score, and an item that was not given or failed to display is missing.

    Parameters
    ----------
    tests : mapping, list or ExposureRecord
        The tests by examinee, or the record in which :meth:`AdaptiveTest.open` keeps them.
    values : {"response", "choice", "seconds"}
        The scores, in the bank's categories and by its key; the raw choices; or the response times.

    Returns
    -------
    pandas.DataFrame
        With a column for each item of the tests' banks.

    See Also
    --------
    AdaptiveTest.log : All that one test recorded.

    Examples
    --------
    >>> import psycat
    >>> test = psycat.AdaptiveTest(psycat.ItemBank.irt(b=[-2, 0, 2]), length=2)
    >>> test.answer(test.next_item(), 1)
    >>> test.omit(test.next_item())
    >>> psycat.response_table({"ann": test}).loc["ann"].tolist()
    [nan, 1.0, 0.0]
    """
    column = LOG_COLUMNS.index(check_choice(values, ("response", "choice", "seconds"), "values"))
    tests = by_examinee(tests)
    banks = {id(test.bank): test.bank for test in tests.values()}.values()
    items = pd.Index(dict.fromkeys(item for bank in banks for item in bank.items), name="item")
    places = {item: place for place, item in enumerate(items.tolist())}
    cells = [
        (row, places[turn[0]], turn[column])
        for row, test in enumerate(tests.values())
        for turn in test._rows()
        if turn[column] is not None and turn[0] in test.bank
    ]
    numeric = not any(isinstance(cell[2], str) for cell in cells)
    table = np.full((len(tests), len(items)), np.nan, float if numeric else object)
    if cells:
        rows, columns, found = zip(*cells, strict=True)
        table[rows, columns] = np.array(found, table.dtype)
    examinees = pd.Index(list(tests), name="examinee", tupleize_cols=False)
    return pd.DataFrame(table, examinees, items, copy=False)
