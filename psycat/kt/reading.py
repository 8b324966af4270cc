"""Reading logs of students' answers."""

import os
import re
import warnings
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from .._util.checks import check_choice, check_number, name_some
from .._util.labels import locate
from ..io import names
from ..io.cells import name_key
from ..io.files import read_bytes
from ..io.lists import read_lists
from ..io.matrix import repeating_labels
from ..io.qmatrix import read_q
from ..io.table import Source, Table, read_table
from .interactions import (
    COLUMNS,
    code_labels,
    find_interactions,
    join_skills,
    number_to_seconds,
)
from .log_layouts import ANSWER_NAMES, HEADER_NAMES, plain_rows, three_lines

NAMES = {
    "student": (*names.EXAMINEE, *names.PERSON_NAME, "name"),
    "item": names.ITEM,
    "skill": (*names.ATTRIBUTE, "KC (Default)", *names.TOPIC),
    "correct": ANSWER_NAMES,
    "time": names.TIME,
    "order": ("order_id", "problem_log_id", "log_id"),
}
UNITS = {"ms": 1e-3, "seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}
_SERIAL_DAYS = 36_526, 54_789  # the years 2000 to 2049, as spreadsheets number their days
_YEAR = 366 * 86_400
_REPORTS = {
    "unanswered": "{:,} dropped for lack of an answer",
    "unlabelled": "{:,} dropped for lack of both item and skill",
    "untimed": "{:,} dropped for lack of a time",
    "scaffolding": "{:,} dropped as scaffolding",
    "retries": "{:,} dropped as a later attempt at a step",
    "repeated": "{:,} dropped as an exact repeat",
    "merged": "{:,} merged with the same problem under another skill",
    "without_skill": "{:,} kept without a skill",
}
_ASSISTMENTS = re.compile(rb'[",]*order_id"?,"?assignment_id"?,')  # is Latin-1 as downloaded


def read_log(
    path: Source,
    columns: Mapping[str, Hashable | None] | None = None,
    *,
    skills: Source | None = None,
    skill_separator: str | bool | None = None,
    time_unit: str | None = None,
    pass_mark: float | None = None,
    scaffolding: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read students' answers from a long table, DataShop's or pyKT's, or the three-line format.

    Each student's rows are put in time order. Exact repeats are dropped, and a problem logged once
    for each of its skills becomes one row, so that no answer gives away its copy. A warning counts
    the rows that were dropped or merged.

    Parameters
    ----------
    path : path or pandas.DataFrame
        A file that `psycat.io.read_table` reads, with a student, an answer, and an item or a skill
        in each row. The usual column names (``user_id``, ``problem_id``, ``skill_id``,
        ``timestamp`` and so on) are known.
    columns : mapping, optional
        The column for ``"student"``, ``"item"``, ``"skill"``, ``"correct"``, ``"time"`` or
        ``"order"``, where the name is unusual. None leaves a column unread.
    skills : path or pandas.DataFrame, optional
        A table with a row for each item and skill, or a Q-matrix with a column for each skill. It
        replaces the log's own skills.
    skill_separator : str or False, optional
        What stands between several skills in one cell, such as ``";"``; False if no cell is a
        list. ``a~~b``, ``[2, 5]`` and ``2;5`` need none.
    time_unit : {"ms", "seconds", "minutes", "hours", "days"}, optional
        The unit of times that are numbers. By default seconds, unless they are too large for that.
    pass_mark : float, optional
        For answers with partial credit: the least score that counts as right.
    scaffolding : bool
        Whether to keep ASSISTments' scaffolding steps, whose ``original`` is 0.
    sheet, encoding : str, optional
        The sheet of a workbook; the encoding of a text file that is not Unicode.

    Returns
    -------
    pandas.DataFrame
        One row for each interaction: ``student``, ``item``, ``skill`` (several are joined by
        ``~~``), ``correct`` and ``time`` (in seconds; a date counts from 1970). What the log
        lacks is missing. ``attrs["counts"]`` has the number of rows that each rule met.

    See Also
    --------
    random_log, mastery_table, psycat.read_responses

    Examples
    --------
    >>> import pandas as pd
    >>> from psycat import kt
    >>> rows = pd.DataFrame({"user_id": "ana", "skill": ["[2, 5]", "[3]"], "score": [1, 0]})
    >>> kt.read_log(rows)["skill"].tolist()
    ['2~~5', '3']
    """
    chosen = {check_choice(role, NAMES, "column role"): n for role, n in (columns or {}).items()}
    source, what = path, "the log"
    if isinstance(path, str | os.PathLike):
        data = read_bytes(path)
        encoding = encoding or ("latin-1" if _ASSISTMENTS.match(data) else None)
        if (frame := three_lines(data, encoding, path)) is not None:
            source, what = frame, str(path)
        del data
    table = read_table(source, NAMES | HEADER_NAMES, what=what, sheet=sheet, encoding=encoding)
    if skills is not None:
        chosen["skill"] = None
    rows = plain_rows(table, chosen)
    table, separator = rows.table, rows.separator if skill_separator is None else skill_separator
    log = _convert(table, rows.columns, time_unit, pass_mark, separator)
    if skill_separator is not None and skills is None and log["skill"].isna().all():
        table.fail("a skill_separator is for a column of skills, and there is none")
    if skills is not None:
        listed = read_table(skills, NAMES, what="the skills")
        if listed.find("skill") is None and len(listed.columns) > 2 and not skill_separator:
            needed = read_q(skills).stack()  # a column for each skill
            pairs = needed.index[needed.to_numpy() > 0].to_frame(False, ["item", "skill"])
            listed, skill_separator = read_table(pairs, NAMES, what="the skills"), False
        log["skill"] = _skills_of(log["item"], listed, skill_separator)

    counts = {"rows": len(log)}
    original = None if scaffolding else table.find("original")
    faults = {
        "unanswered": log["correct"].isna(),
        "unlabelled": log["item"].isna() & log["skill"].isna(),
        "untimed": log["time"].isna() & (log["time"].min() < log["time"].max()),
        "scaffolding": original is not None and table.booleans(original) == 0,
    }
    if rows.is_retry is not False:
        faults["retries"] = rows.is_retry
    keep = np.ones(len(log), bool)
    for name, fault in faults.items():
        counts[name] = int((keep & fault).sum())
        keep &= ~np.asarray(fault)
    if not keep.any():
        table.fail(f"no row is left: {_report(counts)}")
    log = log[keep]
    counts["repeated"] = counts["merged"] = 0
    if "order" in log:
        log = _merge(log, log["order"].to_numpy(), counts)
    log = _merge(log, None, counts)
    counts["without_skill"] = int(log["skill"].isna().sum()) * bool(log["skill"].notna().any())
    if len(log) < counts["rows"] or counts["without_skill"]:
        warnings.warn(f"{table.source}: {_report(counts)}", stacklevel=2)
    log.attrs = {"counts": counts, "anonymous": source is not path}
    return log


def _report(counts: Mapping[str, int]) -> str:
    parts = [text.format(counts[name]) for name, text in _REPORTS.items() if counts.get(name)]
    return f"of {counts['rows']:,} rows, {'; '.join(parts)}"


def _convert(
    table: Table,
    chosen: Mapping[str, Hashable | None],
    unit: str | None,
    pass_mark: float | None,
    separator: str | bool | None,
) -> pd.DataFrame:
    """Return the table's columns under their roles' names, as the values they should hold."""

    def find(role: str) -> Hashable | None:
        if role in chosen:
            return None if chosen[role] is None else table.find(role, chosen[role])
        return next((name for name in table.find_all(role) if name not in chosen.values()), None)

    def labels(column: Hashable | None, allow_missing: bool = True) -> pd.Series:
        if column is None:
            return pd.Series(np.full(len(table), np.nan))
        return _labelled(*table.codes(column, allow_missing=allow_missing))

    student, answer = (table.require(role, chosen.get(role)) for role in ("student", "correct"))
    item, skill, order = find("item"), find("skill"), find("order")
    if item is None and skill is None:
        table.fail(
            f"there is no item and no skill column among {name_some(table.columns, 20)}. "
            "Name one of them 'item' or 'skill'"
        )
    if chosen.get("student") is None:
        student = repeating_labels(table, "student", student)
    table.check_spelling(student)
    if pass_mark is None:
        hint = ": for partial credit, give the pass_mark"
        correct = table.booleans(answer, allow_missing=True, hint=hint)
    else:
        scores = table.numbers(answer, allow_missing=True)
        correct = np.where(np.isnan(scores), np.nan, scores >= check_number(pass_mark, "pass_mark"))
    time = np.full(len(table), np.nan)
    if (column := find("time")) is not None:
        time = table.times(column, allow_missing=True)
        if "time" not in chosen and name_key(column) == "time":
            time = _with_date(table, column, time)
        time = _in_seconds(table, column, time, unit)
    skills = labels(None) if skill is None else _labelled(*_read_skills(table, skill, separator))
    values = [labels(student, False), labels(item), skills, correct, time]
    log = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
    return log if order is None else log.assign(order=table.numbers(order))


def _in_seconds(table: Table, column: Hashable, time: np.ndarray, unit: str | None) -> np.ndarray:
    if unit is not None:
        return time * UNITS[check_choice(unit, UNITS, "time unit")]
    given = time[~np.isnan(time)]
    days = len(given) > 1 and _SERIAL_DAYS[0] <= given.min() < given.max() <= _SERIAL_DAYS[1]
    if days and ((given % 1).any() or "date" in name_key(column)):
        table.fail(
            f"the column {column!r} has times such as {given[0]:.10g}, which could be a "
            "spreadsheet's dates: give the time_unit, 'days' or 'seconds'"
        )
    return number_to_seconds(time)


def _with_date(table: Table, column: Hashable, time: np.ndarray) -> np.ndarray:
    """Join a column of clock times to its dates, and see through a "time" that is a duration."""
    other = next((name for name in table.find_all("time") if name != column), None)
    if other is None or np.nanmax(time, initial=0) >= _YEAR:
        return time
    dates = table.times(other, allow_missing=True)
    is_clock = any(":" in text for text in table.distinct(column)[1][:100])
    return dates + time if is_clock and not (np.nan_to_num(dates) % 86_400).any() else dates


def _labelled(codes: np.ndarray, labels: pd.Index) -> pd.Series:
    """Return the label of each code, and a missing value for -1."""
    return pd.Series(pd.Series(labels).infer_objects().array.take(codes, allow_fill=True))


def _read_skills(
    table: Table, column: Hashable, separator: str | bool | None
) -> tuple[np.ndarray, pd.Index]:
    """Return each row's position among the labels of its skills taken together, or -1."""
    codes, lists = read_lists(table, column, separator)
    places = np.where(list(map(bool, lists)), np.cumsum(list(map(bool, lists))) - 1, -1)
    labels = [own[0] if len(own) == 1 else join_skills(own) for own in lists if own]
    return places[codes], pd.Index(labels)


def _skills_of(item: pd.Series, table: Table, separator: str | bool | None) -> pd.Series:
    """Return the skills that `table` gives each item."""
    codes, items = table.codes(table.require("item"))
    skill = read_lists(table, table.require("skill"), separator)
    lists: dict[int, list[object]] = {}
    for code, own in zip(codes.tolist(), skill.codes.tolist(), strict=True):
        if skill.lists[own]:
            lists.setdefault(code, []).extend(skill.lists[own])
    logged, labels = code_labels(item)
    places = locate(labels, items[list(lists)])
    if not (places >= 0).any():
        table.fail(f"it lists none of the log's items, which are {name_some(labels) or 'absent'}")
    joined = pd.Index([join_skills(members) for members in lists.values()])
    return _labelled(np.append(places, -1)[logged], joined)


def _merge(log: pd.DataFrame, order: np.ndarray | None, counts: dict[str, int]) -> pd.DataFrame:
    """Return one row for each interaction, in order, and add to the `counts`."""
    found = find_interactions(log, order)
    counts["repeated"] += found.n_repeats
    counts["merged"] += len(log) - len(found.first_row) - found.n_repeats
    merged = log[list(COLUMNS)].iloc[found.first_row].reset_index(drop=True)
    if len(merged) < len(log):
        merged["skill"] = _labelled(found.skill, found.skills)
    time = np.nan if found.seconds is None else found.seconds
    return merged.assign(correct=found.correct.astype(np.int64), time=time)
