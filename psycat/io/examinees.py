"""Reading facts about examinees, such as their group, school and sampling weight."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from .._util.checks import check_choice
from .._util.types import Label, Labels
from . import matrix, names, responses
from .items import read_facts
from .table import Source, Table


def read_examinees(
    path: Source,
    columns: Label | Labels | None = None,
    *,
    numbers: Label | Labels = (),
    examinee: Label | None = None,
    item: Label | None = None,
    response: Label | None = None,
    where: Mapping[str, Any] | None = None,
    keep: Literal["first", "last"] | None = None,
    sheet: str | None = None,
    header: int | bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read the columns that describe examinees, for `groups`, `weights`, `clusters` and `strata`.

    The table is the file of responses itself, wide or long, or a table of persons by id.

    Parameters
    ----------
    path : path or DataFrame
        The table, in any format that `psycat.io.read_table` reads.
    columns : str or list of str, optional
        The columns to read. By default, all that have a name, but for the ids and the answers of a
        long table.
    numbers : str or list of str
        Columns that must hold numbers, such as weights. A cell that does not is refused.
    examinee, item, response, where, keep, sheet, header, encoding : optional
        As in `read_responses`.

    Returns
    -------
    DataFrame
        A row for each examinee, in the order of `read_responses`. A variable with value labels
        (SPSS, Stata) or a factor (R) is a ``Categorical`` of its labels. They are in the order of
        their codes, so the lowest code is the reference group of :func:`calibrate`. Any other
        column holds numbers if all its cells are numbers, and otherwise text.

    See Also
    --------
    read_responses, read_items, calibrate

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> table = pd.DataFrame({"id": ["007", "012"], "sex": ["f", "m"], "totwgt": ["17,5", "20"]})
    >>> psycat.read_examinees(table).to_dict("index")
    {'007': {'sex': 'f', 'totwgt': 17.5}, '012': {'sex': 'm', 'totwgt': 20.0}}
    """
    which = None if keep is None else check_choice(keep, ("first", "last"), "attempt to keep")
    table = responses.open_table(path, where, sheet=sheet, header=header, encoding=encoding)
    numeric = [table.require("column", name) for name in matrix.as_list(numbers)]
    given = [] if columns is None else matrix.as_list(columns)
    wanted = {name: table.require("column", name) for name in given}
    others = [column for column in table.columns if column not in [*wanted.values(), *numeric]]

    if long := responses.long_columns(table, examinee, item, response, "correct"):
        codes, labels = table.codes(long.examinee)
        used, rows = list(long), np.unique(codes, return_index=True)[1]
    else:
        table, _ = matrix.split_full_marks(table, table.columns)
        used, labels = [table.find("examinee", examinee)], None
        if examinee is None:
            used = [matrix.find_labels(table, "examinee", others, names.BACKGROUND)]
        table = responses.one_attempt(table, used[0], which)
        if examinee is None and used[0] is None:
            used, labels = matrix.full_names(table, others)
        if labels is None:
            labels = matrix.row_labels(table, used[0] if used else None, "examinee")
    if columns is None:
        wanted = {c: c for c in table.columns if c not in used and isinstance(c, str)}

    facts = {}
    for name, column in wanted.items():
        values = table.numbers(column) if column in numeric else _facts(table, column)
        if long:
            kinds, problem = pd.factorize(values)[0], "differs from an earlier row of that examinee"
            table.check(kinds == kinds[rows][codes], column, problem)
        facts[name] = values[rows] if long else values
    return pd.DataFrame(facts, labels.rename("examinee"))


def _facts(table: Table, column: Any) -> np.ndarray | pd.Categorical:
    labelled = table.labelled(column)
    return read_facts(table, column) if labelled is None else labelled
