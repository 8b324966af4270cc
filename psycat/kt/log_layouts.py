"""Logs with a layout of their own: DataShop's, pyKT's, and three lines a student."""

import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import name_some
from ..io import names
from ..io.cells import name_key
from ..io.delimited import decode
from ..io.table import Table
from .interactions import JOIN

Chosen = Mapping[str, Hashable | None]


class Rows(NamedTuple):
    """A table of one row for each answer, and what its layout says of it."""

    table: Table
    columns: Chosen
    separator: str | None = None  # between skills
    is_retry: np.ndarray | bool = False


# A step's name is only unique within its problem, and a problem's within its unit.
_DATASHOP_ITEM = ("problemhierarchy", "level", "problemname", "stepname")
_DATASHOP_MODEL = re.compile(r"KC ?\((?!Single-KC|Unique-step).+\)")  # those two are automatic
_DATASHOP = {
    "correct": ("correct first attempt", "first attempt", "outcome"),
    "time": ("first transaction time", "time", "step start time"),
}
_OUTCOMES = {
    **dict.fromkeys(("correct", "ok"), "1"),
    **dict.fromkeys(("incorrect", "error", "bug", "hint", "initialhint", "hintlevelchange"), "0"),
    **dict.fromkeys(("study", "unknown", "ungraded"), ""),
}
_PYKT = {"item": "questions", "skill": "concepts", "correct": "responses", "time": "timestamps"}
_THREE_LINES = re.compile(
    r"[\s,;]*\d+(?:\.0)?[ \t,;]*\n\s*(\S.*)\n[\s,;]*[-\d][-\d.,;\t ]*(?:\n|$)"
)
ANSWER_NAMES = (*names.SCORE, "response", "resp", "result", "answer", "right")
HEADER_NAMES = {"a layout's": (*_PYKT.values(), "fold", "step name", *_DATASHOP["correct"])}


def plain_rows(table: Table, chosen: Chosen) -> Rows:
    """Return the answers in `table`. The columns that the user has `chosen` stay as they are."""
    if table.find("anon student id") and table.find("problem name"):
        return _datashop(table, chosen)
    if table.find("responses") and (table.find("concepts") or table.find("questions")):
        return _pykt(table, chosen)
    return Rows(table, chosen)


def _datashop(table: Table, chosen: Chosen) -> Rows:
    """Read a transaction or student-step export. An answer is the first attempt at a step."""
    columns = {"student": table.find("anon student id")}
    for role, usual in _DATASHOP.items():
        if found := next(filter(None, map(table.find, usual)), None):
            columns[role] = found
    columns |= chosen
    added = {}
    if "item" not in chosen:
        keys = [name_key(re.sub(r"(?i)^(level)\W.*", r"\1", str(c))) for c in table.columns]
        parts = [i for part in _DATASHOP_ITEM for i, key in enumerate(keys) if key == part]
        added["item"] = _joined(table, parts, " / ")
    if (model := chosen["skill"] if "skill" in chosen else _model(table)) is not None:
        same = [i for i, name in enumerate(table.columns) if name_key(name) == name_key(model)]
        added |= {"skill": _joined(table, same, JOIN)} if same else {}  # a column for each skill
    if columns.get("correct") is not None:
        codes, texts = table.distinct(table.require("correct", columns["correct"]))
        added["correct"] = np.array([_OUTCOMES.get(name_key(t), t) for t in texts], object)[codes]
    attempt = table.find("attempt at step")
    is_retry = attempt is not None and table.numbers(attempt, allow_missing=True) > 1
    kept = [(name, i) for i, name in enumerate(table.columns) if name not in added]
    table = table.rearranged([*kept, *added.items()])
    return Rows(table, columns | {role: role for role in added}, JOIN, is_retry)


def _model(table: Table) -> Any:
    """Return the column of DataShop's one model of knowledge components, if it has any."""
    models = list(dict.fromkeys(c for c in table.columns if _DATASHOP_MODEL.fullmatch(str(c))))
    models = [model for model in models if name_key(model) == "kcdefault"] or models
    if len(models) > 1:
        table.fail(f"it has the skill models {name_some(models, 20)}: name the column of the skill")
    return models[0] if models else None


def _joined(table: Table, positions: list[int], sign: str) -> pd.Categorical:
    """Return the cells of several columns as one label."""
    parts = table.rearranged([(str(position), position) for position in positions])
    codes, labels = np.zeros(len(table), np.int64), [""]
    for name in parts.columns:
        own, texts = parts.distinct(name)
        codes, pairs = pd.factorize(codes * len(texts) + own)
        both = (divmod(pair, len(texts)) for pair in pairs.tolist())
        labels = [sign.join(filter(None, (labels[old], texts[new]))) for old, new in both]
    merged, distinct = pd.factorize(np.array(labels, object))
    return pd.Categorical.from_codes(merged[codes], distinct)


def _pykt(table: Table, chosen: Chosen) -> Rows:
    """Read a row of comma-separated sequences for each student, or for each window of theirs."""
    student = table.require("student", chosen.get("student"))
    lengths = None
    values: dict[str, np.ndarray] = {}
    for name in ("responses", "questions", "concepts", "timestamps", "selectmasks", "is_repeat"):
        if (column := table.find(name)) is None:
            continue
        codes, texts = table.distinct(column)
        if set(texts) <= {"", "NA"}:
            continue
        counts = np.array([text.count(",") + 1 for text in texts])[codes]
        lengths = counts if lengths is None else lengths
        table.check(counts == lengths, column, "has another length than the responses")
        values[name] = np.array(",".join(np.array(texts, object)[codes]).split(","), object)
    if "responses" not in values:
        table.fail("there are no responses")
    # Both the padding, and the history that a window repeats, are -1.
    kept = (values["responses"] != "-1") & (values.get("selectmasks", "1") != "-1")
    # A question is repeated for each of its concepts.
    order = np.cumsum(values.get("is_repeat", np.full(len(kept), "0")) != "1")[kept]
    columns = {role: values[name][kept] for role, name in _PYKT.items() if name in values}
    table = table.rearranged([("student", table.columns.index(student))])
    table = table.take(np.repeat(np.arange(len(table)), lengths)[kept])  # type: ignore[arg-type]
    table = table.rearranged([("student", 0), *columns.items(), ("order", order)])
    return Rows(table, {role: None for role, name in chosen.items() if name is None}, "_")


def three_lines(data: bytes, encoding: str | None, path: object) -> pd.DataFrame | None:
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
        name_key(name) in name_key(found[1])
        for name in (*names.SCORE, "response", "result", "answer")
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
