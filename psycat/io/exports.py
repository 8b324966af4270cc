"""The quiz exports of learning platforms and scanners, each described by its columns' names."""

import functools
import re
from typing import Any, NamedTuple

import numpy as np

from .._util.checks import name_some
from .cells import CellError, is_number, name_key, parse_numbers
from .table import Table


class Export(NamedTuple):
    """A layout of one row for each examinee.

    Attributes
    ----------
    signature : columns that tell it from other tables.
    examinee : columns of ids, the best first. One that has gaps is passed over.
    person : the columns that name an examinee without an id.
    score, choice : what the names of an item's columns match, with the groups ``item`` and ``most``
        (the full marks). Without `score`, it follows the choice and is headed by the full marks.
    missing : what stands for no score.
    summary : what stands for the name in a row of averages.
    form : columns in which all rows must agree, since otherwise they answered other questions.
    """

    name: str
    signature: tuple[str, ...]
    examinee: tuple[str, ...]
    person: tuple[str, ...]
    score: str | None
    choice: str
    missing: tuple[str, ...] = ()
    summary: str | None = None
    form: tuple[str, ...] = ()


EXPORTS = (
    Export(
        "Moodle",
        signature=("first name", "completed"),
        examinee=("id number", "username", "email address"),
        person=("first name", "surname", "last name"),
        score=r"Q\. ?(?P<item>\d+) ?/(?P<most>[\d.,]+)",
        choice=r"Response (?P<item>\d+)",
        missing=("-", "Requires grading", "Not yet graded"),
        summary=r"(Overall|Group) average",
    ),
    Export(
        "Canvas",
        signature=("n correct", "n incorrect"),
        examinee=("id", "sis id"),
        person=("name",),
        score=None,
        choice=r"(?s)(?P<item>\d+): .*",
    ),
    Export(
        "ZipGrade",
        signature=("key version",),
        examinee=("student id", "zipgrade id", "custom id", "external id"),
        person=("first name", "last name"),
        score=r"(?:Points|Q)(?P<item>\d+)",
        choice=r"Stu(?P<item>\d+)",
        form=("quiz name", "key version"),
    ),
)


class Quiz(NamedTuple):
    """An export as a plain wide table."""

    table: Table
    items: list[str]
    examinee: Any
    missing: tuple[str, ...]
    in_shares: bool  # whether the scores were divided by the full marks


def without_summary(table: Table) -> Table:
    """Return `table` without the rows of averages that an export may end in."""
    if (export := _recognise(table)) is None or export.summary is None:
        return table
    for column in filter(None, map(table.find, export.person)):
        codes, texts = table.distinct(column)
        table = table.take(np.array([not re.fullmatch(export.summary, t) for t in texts])[codes])
    return table


def as_quiz(table: Table, raw: bool, in_points: bool, examinee: Any) -> Quiz | None:
    """Return the scores, or the `raw` choices, of a table that is one of `EXPORTS`.

    Where an export states the full marks, scores are shares of them unless `in_points`.
    """
    if (export := _recognise(table)) is None:
        return None
    for column in filter(None, map(table.find, export.form)):
        if len(forms := table.codes(column, allow_missing=True)[1]) > 1:
            table.fail(
                f"{column!r} is {name_some(forms)}, so the rows answered different questions: read "
                f"one at a time, as with where={{{column!r}: {forms[0]!r}}}"
            )
    if not (found := _items(table, export, raw)):
        kind = "choices" if raw else "scores"
        table.fail(f"this export of {export.name} has no {kind}: export the other report")
    columns: list[tuple[Any, Any]] = []
    for item, position, most in found:
        if most is None or in_points:
            columns.append((item, position))
        elif most > 0:  # a survey's question earns nothing
            own = table.rearranged([(item, position)])
            shares = own.convert(item, functools.partial(_shares, most), export.missing)
            columns.append((item, shares))
    items = [item for item, _ in columns]
    if (ids := _examinees(table, export, examinee)) is not None:
        columns.append(("examinee", ids))
    in_shares = not in_points and found[0][2] is not None
    label = False if ids is None else "examinee"
    return Quiz(table.rearranged(columns), items, label, export.missing, in_shares)


def _recognise(table: Table) -> Export | None:
    keys = set(map(name_key, table.columns))
    signed = (export for export in EXPORTS if keys.issuperset(map(name_key, export.signature)))
    return next((e for e in signed if _items(table, e, False) or _items(table, e, True)), None)


def _items(table: Table, export: Export, raw: bool) -> list[tuple[str, int, float | None]]:
    """Return each item's label, the position of its column and its full marks, if stated."""
    follows = not raw and export.score is None
    pattern = export.choice if raw or export.score is None else export.score
    items = []
    for position, name in enumerate(table.columns[: -1 if follows else None]):
        if match := re.fullmatch(pattern, str(name), re.IGNORECASE):
            most = table.columns[position + 1] if follows else match.groupdict().get("most")
            number = float(str(most).replace(",", ".")) if _is_mark(most) else None
            items.append((f"Q{match['item']}", position + follows, number))
    if follows and items:
        headed = {position for position, name in enumerate(table.columns) if _is_mark(name)}
        if stray := headed.symmetric_difference(position for _, position, _ in items):
            table.fail(
                f"in an export of {export.name} each question is followed by its full marks, and "
                f"column {min(stray) + 1} does not fit that"
            )
    return items


def _is_mark(name: Any) -> bool:
    return isinstance(name, str) and is_number(name)


def _shares(most: float, texts: list[str]) -> np.ndarray:
    marks = parse_numbers(texts, prefer_comma=True)
    if (outside := (marks < 0) | (marks > most)).any():
        raise CellError(outside.argmax(), f"is not a mark from 0 to {most:g}")
    return np.round(marks / most, 2)


def _examinees(table: Table, export: Export, chosen: Any) -> int | np.ndarray | None:
    """Return the position of the column of ids, or else each row's name."""
    if chosen is not None:
        return None if chosen is False else table.columns.index(table.require("examinee", chosen))
    for column in filter(None, map(table.find, export.examinee)):
        if (table.codes(column, allow_missing=True)[0] >= 0).all():
            return table.columns.index(column)
    parts = [table.ids(c, allow_missing=True) for c in map(table.find, export.person) if c]
    full = [" ".join(filter(None, words)) for words in zip(*parts, strict=True)]
    return np.array(full, dtype=object) if parts else None
