"""Reading logs of students' answers."""

import os
import re
import warnings
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from .._util.checks import check_choice, check_number, name_some
from .._util.labels import locate
from ..io.cells import name_key
from ..io.delimited import decode
from ..io.table import Source, Table, read_bytes, read_table
from .interactions import (
    COLUMNS,
    code_labels,
    find_interactions,
    join_lists,
    join_skills,
    number_to_seconds,
)

NAMES = {
    "student": (
        *("user_id", "student_id", "anon_student_id", "learner_id", "user", "learner", "uid"),
        *("examinee", "examinee_id", "person_id", "person", "username", "uuid"),
        *("student_name", "pupil", "pupil_name", "full_name"),
    ),
    "item": (
        *("item_id", "problem_id", "question_id", "exercise_id", "content_id", "problem"),
        *("question", "exercise", "problem_name", "qid"),
    ),
    "skill": (
        *("skill_id", "kc_id", "concept_id", "skill_name", "kc", "concept", "skills", "skill_ids"),
        *("knowledge_component", "KC (Default)", "topic", "topic_id", "tag", "tags"),
        *("standard", "objective", "learning_objective", "attribute"),
    ),
    "correct": (
        *("is_correct", "answered_correctly", "correct_first_attempt", "correctness", "outcome"),
        *("score", "response", "result", "answer"),
    ),
    "time": (
        *("timestamp", "start_time", "datetime", "answered_at", "submitted_at", "created_at"),
        *("time_done", "end_time", "date"),
    ),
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
    "repeated": "{:,} dropped as an exact repeat",
    "merged": "{:,} merged with the same problem under another skill",
    "without_skill": "{:,} kept without a skill",
}
_THREE_LINES = re.compile(
    r"[\s,;]*\d+(?:\.0)?[ \t,;]*\n\s*(\S.*)\n[\s,;]*[-\d][-\d.,;\t ]*(?:\n|$)"
)
_ASSISTMENTS = re.compile(rb'[",]*order_id"?,"?assignment_id"?,')  # is Latin-1 as downloaded


def read_log(
    path: Source,
    columns: Mapping[str, Hashable | None] | None = None,
    *,
    skills: Source | None = None,
    time_unit: str | None = None,
    pass_mark: float | None = None,
    scaffolding: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read students' answers from a long table, or from the three-line format.

    Each student's rows are put in time order. Exact repeats are dropped, and a problem logged once
    for each of its skills becomes one row, so that no answer gives away its copy. A warning counts
    the rows that were dropped or merged.

    Parameters
    ----------
    path : path or pandas.DataFrame
        A CSV, TSV or xlsx file, gzipped or not, with a student, an answer, and an item or a skill
        in each row. The usual column names (``user_id``, ``problem_id``, ``skill_id``,
        ``timestamp`` and so on) are known.
    columns : mapping, optional
        The column for ``"student"``, ``"item"``, ``"skill"``, ``"correct"``, ``"time"`` or
        ``"order"``, where the name is unusual. None leaves a column unread.
    skills : path or pandas.DataFrame, optional
        A table with a row for each item and skill. It replaces the log's own skills.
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
    """
    chosen = {check_choice(role, NAMES, "column role"): n for role, n in (columns or {}).items()}
    source, what = path, "the log"
    if isinstance(path, str | os.PathLike):
        data = read_bytes(path)
        encoding = encoding or ("latin-1" if _ASSISTMENTS.match(data) else None)
        if (frame := _three_lines(data, encoding, path)) is not None:
            source, what = frame, str(path)
        del data
    elif isinstance(path, pd.DataFrame):
        source = path = join_lists(path)
    table = read_table(source, NAMES, what=what, sheet=sheet, encoding=encoding)
    log = _convert(table, chosen, time_unit, pass_mark)
    if skills is not None:
        log["skill"] = _skills_of(log["item"], read_table(skills, NAMES, what="the skills"))

    counts = {"rows": len(log)}
    original = None if scaffolding else table.find("original")
    faults = {
        "unanswered": log["correct"].isna(),
        "unlabelled": log["item"].isna() & log["skill"].isna(),
        "untimed": log["time"].isna() & (log["time"].min() < log["time"].max()),
        "scaffolding": original is not None and table.booleans(original) == 0,
    }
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
    table: Table, chosen: Mapping[str, Hashable | None], unit: str | None, pass_mark: float | None
) -> pd.DataFrame:
    """Return the table's columns under their roles' names, as the values they should hold."""

    def find(role: str) -> Hashable | None:
        if role in chosen:
            return None if chosen[role] is None else table.find(role, chosen[role])
        return next((name for name in table.find_all(role) if name not in chosen.values()), None)

    def labels(column: Hashable | None, allow_missing: bool = True) -> pd.Series:
        if column is None:
            return pd.Series(np.full(len(table), np.nan))
        codes, names = table.codes(column, allow_missing=allow_missing)
        return _labelled(codes, names)

    student, answer = (table.require(role, chosen.get(role)) for role in ("student", "correct"))
    item, skill, order = find("item"), find("skill"), find("order")
    if item is None and skill is None:
        table.fail(
            f"there is no item and no skill column among {name_some(table.columns, 20)}. "
            "Name one of them 'item' or 'skill'"
        )
    for column in (student, skill):
        if column is not None:
            table.check_spelling(column)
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
    values = [labels(student, False), labels(item), labels(skill), correct, time]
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


def _labelled(codes: np.ndarray, names: pd.Index) -> pd.Series:
    """Return the name of each code, and a missing value for -1."""
    return pd.Series(pd.Series(names).infer_objects().array.take(codes, allow_fill=True))


def _skills_of(item: pd.Series, table: Table) -> pd.Series:
    """Return the skills that `table` gives each item."""
    codes, items = table.codes(table.require("item"))
    skill = pd.Series(table.ids(table.require("skill"), allow_missing=True)).dropna()
    lists: dict[int, list[object]] = {}
    for code, label in zip(codes[skill.index].tolist(), skill.tolist(), strict=True):
        lists.setdefault(code, []).append(label)
    logged, labels = code_labels(item)
    places = locate(labels, items[list(lists)])
    if not (places >= 0).any():
        table.fail(f"it lists none of the log's items, which are {name_some(labels) or 'absent'}")
    names = pd.Index([join_skills(members) for members in lists.values()])
    return _labelled(np.append(places, -1)[logged], names)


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


def _three_lines(data: bytes, encoding: str | None, path: object) -> pd.DataFrame | None:
    """Return the rows of a file with three lines for each student, or None for any other file."""
    if not re.match(rb"[^A-Za-z]{3}", data):  # spares decoding a large table twice
        return None
    try:
        text = decode(data, encoding).replace('"', "")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    found = _THREE_LINES.match(text)
    # A table under a title such as "2024" has a header where the ids would be.
    if not found or any(
        name_key(name) in name_key(found[1]) for name in ("correct", *NAMES["correct"])
    ):
        return None
    lines = [
        (number, [cell.strip().removesuffix(".0") for cell in re.split(r"[,;\t]", cells)])
        for number, line in enumerate(text.split("\n"), 1)
        if (cells := line.rstrip(",;\t "))
    ]
    ids: list[str] = []
    answers: list[str] = []
    lengths = []
    for start in range(0, len(lines), 3):
        (number, count), *rest = lines[start : start + 3]
        if len(count) > 1 or not count[0].isdecimal() or len(rest) < 2:
            raise ValueError(
                f"{path}, line {number}: a student takes three lines: the number of answers, the "
                "ids and the answers"
            )
        for number, values in rest:
            if len(values) != int(count[0]):
                raise ValueError(
                    f"{path}, line {number}: there are {len(values):,} values, and the student "
                    f"should have {count[0]}"
                )
        if odd := set(rest[1][1]) - {"0", "1"}:
            raise ValueError(f"{path}, line {number}: the answer {min(odd)!r} is not 0 or 1")
        lengths.append(int(count[0]))
        ids += rest[0][1]
        answers += rest[1][1]
    student = np.repeat(np.arange(len(lengths)), lengths)
    return pd.DataFrame({"student": student, "item": ids, "skill": ids, "correct": answers})
