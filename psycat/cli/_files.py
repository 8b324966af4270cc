"""The file arguments that several commands share."""

import argparse
import functools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

_RESPONSE_ROLES = ("examinee", "item", "response")
_LOG_ROLES = ("student", "item", "skill", "correct", "time", "order")
_SEPARATOR = "what parts several skills in a cell, or none"


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    taken = {Path(name).expanduser().resolve(): "an input" for name in inputs if name}
    for name in filter(None, outputs):
        path = Path(name).expanduser().resolve()
        for other, role in taken.items():
            # Where case is ignored, Data.csv and data.csv are one file.
            if path == other or (path.exists() and other.exists() and path.samefile(other)):
                raise ValueError(f"{name} is also {role}, and would be overwritten")
        if path.is_dir():
            raise ValueError(f"cannot write {name}: it is a folder")
        if not path.parent.is_dir():
            raise ValueError(f"cannot write {name}: the folder {path.parent} does not exist")
        taken[path] = "another output"


def add_columns(add: Callable[..., Any], roles: Sequence[str]) -> None:
    """Declare the option that names a column whose name is unusual."""
    text = f"the column for one of: {', '.join(roles)}; repeatable. ROLE= says that there is none"
    add("--column", action="append", default=[], metavar="ROLE=NAME", help=text)


def chosen_columns(arguments: argparse.Namespace, roles: Sequence[str]) -> dict[str, Any]:
    """Return the columns that `add_columns` got by role; False for one that is not to be read."""
    from .._util.checks import check_choice

    if any("=" not in pair for pair in arguments.column):
        raise ValueError(f"--column takes ROLE=NAME, such as --column {roles[0]}=pupil")
    pairs = (pair.split("=", 1) for pair in arguments.column)
    return {check_choice(role, roles, "column role"): name or False for role, name in pairs}


def add_reading(parser: argparse.ArgumentParser) -> None:
    """Declare the options of `psycat.read_responses`."""
    add = parser.add_argument_group("reading the responses").add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    text = "the highest score of all items, or ITEM=SCORE for one; repeatable"
    add("--max-score", metavar="SCORE", help=text, **repeated)
    add("--min-score", metavar="SCORE", help="the lowest score, likewise (default 0)", **repeated)
    add("--reverse", metavar="ITEM", help="an item to reverse; repeatable", **repeated)
    text = "what the scores go up in, such as 0.5 for half marks"
    add("--increment", type=float, metavar="SIZE", help=text)
    add("--partial-credit", action="store_true", help="any score within the range is valid")
    add("--missing", metavar="CODE", help="a code for an item not given; repeatable", **repeated)
    text = "a code for an item left unanswered, which counts as wrong; repeatable"
    add("--omitted", metavar="CODE", help=text, **repeated)
    add_beside(add, "key", "score raw choices with this table of item and key")
    add("--choices", metavar="A,B,...", help="every valid choice; without --key they stay unscored")
    add_columns(add, _RESPONSE_ROLES)
    add("--ignore", metavar="COLUMN", help="a column that is not an item; repeatable", **repeated)
    add("--only", metavar="FILE", help="read only the items that this table or bank lists")
    add("--where", metavar="COLUMN=VALUE", help="read only such rows; repeatable", **repeated)
    add("--keep", choices=["first", "last"], help="the attempt that counts, if there are several")
    add("--header", type=int, metavar="LINE", help="the header's line, or 0 if there is none")
    add("--sheet", help="the sheet of a workbook")
    add("--encoding", help="the encoding of text files that are not Unicode, such as cp1252")


def add_beside(add: Callable[..., Any], name: str, what: str) -> None:
    """Declare the file and the sheet of a table that goes with the responses."""
    add(f"--{name}", metavar="FILE", help=what)
    text = f"its sheet; without --{name}, in the responses' workbook"
    add(f"--{name}-sheet", metavar="SHEET", help=text)


def read_beside(arguments: argparse.Namespace, name: str, read: Callable[..., Any]) -> Any:
    """Return the table that `add_beside` declared, or None."""
    path, sheet = getattr(arguments, name), getattr(arguments, f"{name}_sheet")
    if not (path or sheet):
        return None
    return read(path or arguments.responses, sheet=sheet, encoding=arguments.encoding)


def add_q(add: Callable[..., Any], what: str) -> None:
    """Declare the Q-matrix and the options of `psycat.read_q`."""
    add_beside(add, "q", what)
    text = "the number of levels of all attributes, or ATTRIBUTE=N for one; repeatable"
    add("--levels", metavar="N", action="append", default=[], help=text)
    add("--skill-separator", metavar="SIGN", help=_SEPARATOR)


def read_levels(arguments: argparse.Namespace) -> int | dict[str, int] | None:
    """Return the attributes' numbers of levels, which `add_q` declared."""
    return _numbers(arguments.levels, "--levels")


def read_q(arguments: argparse.Namespace) -> Any:
    """Return the Q-matrix that `add_q` declared, or None."""
    from .. import io

    levels, separator = read_levels(arguments), _separator(arguments)
    read = functools.partial(io.read_q, levels=levels, separator=separator)
    q = read_beside(arguments, "q", read)
    if q is None and (levels or separator is not None):
        option = "--levels" if levels else "--skill-separator"
        raise ValueError(f"{option} is for a Q-matrix, and there is none")
    return q


def _separator(arguments: argparse.Namespace) -> Any:
    return arguments.skill_separator != "none" and arguments.skill_separator


def layout_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the options that locate the responses in their file."""
    where: dict[str, list[str]] = {}
    for pair in arguments.where:
        column, sign, value = pair.partition("=")
        if not sign:
            raise ValueError("--where takes COLUMN=VALUE, such as --where wave=1")
        where.setdefault(column, []).append(value)
    header = False if arguments.header == 0 else arguments.header
    layout = {"sheet": arguments.sheet, "header": header, "encoding": arguments.encoding}
    return {
        "where": where,
        "keep": arguments.keep,
        **layout,
        **chosen_columns(arguments, _RESPONSE_ROLES),
    }


def read_answers(
    arguments: argparse.Namespace,
    also_ignore: str | Iterable[str | None] | None = None,
    bank: Any = None,
    grows: bool = False,
    items: Iterable[Any] | None = None,
) -> Any:
    """Return the responses, read as the options of `add_reading` say; a Series if sparse.

    They keep the file's own labels: ``--reverse`` is for the bank to remember. A `bank` says what
    answers its items take, unless an option does; if it `grows`, the options are for the new items.
    `items` are those to read, in place of ``--only``.
    """
    from ..io import read_responses

    others = [also_ignore] if isinstance(also_ignore, str) else also_ignore or ()
    given = {name: getattr(arguments, name) for name in ("missing", "omitted", "key", "key_sheet")}
    scale = {
        "max_score": read_score_range(arguments)[1],
        "min_score": _numbers(arguments.min_score, "--min-score") or 0,
        "choices": arguments.choices and arguments.choices.split(","),
        "increment": arguments.increment,
        "partial_credit": arguments.partial_credit,
    }
    is_plain = bank is None or (bank.n_categories.max() == 2 and not bank.contents.categories)
    if is_plain:
        pass
    elif given["key"] or given["key_sheet"]:  # which scores the choices, and leaves the ratings
        if not (scale["max_score"] or scale["min_score"]):
            scale |= _ranges(bank)
    elif not (scale["choices"] if grows else any(scale.values())):
        scale["choices"] = bank.categories
    given["ignore"] = [*arguments.ignore, *filter(None, others)]
    given["items"] = _read_only(arguments) if items is None else items
    return read_responses(arguments.responses, **scale, **given, **layout_options(arguments))


def open_record(arguments: argparse.Namespace, bank: Any) -> Any:
    """Return the record of live tests that stands in the responses' place, or None."""
    from ..cat.ledger import is_database

    source = Path(arguments.responses).expanduser().resolve()
    if not is_database(source):
        return None
    from ..cat.record import ExposureRecord

    add_reading(reading := argparse.ArgumentParser())
    for name, default in vars(reading.parse_args([])).items():
        if getattr(arguments, name) != default and name != "encoding":
            raise ValueError(f"--{name.replace('_', '-')} has no effect on a record of live tests")
    return ExposureRecord.open(source, bank)


def _ranges(bank: Any) -> dict[str, Any]:
    """Return the range of the items that take numbers but 0 and 1, and any fraction's size."""
    scales = {
        item: own
        for item, own in bank.categories.items()
        if own != (0, 1) and not any(isinstance(label, str) for label in own)
    }
    if not scales:
        return {}
    lows = {item: math.floor(min(own)) for item, own in scales.items()}
    highs = {item: max(own) for item, own in scales.items()}
    ranges: dict[str, Any] = {"min_score": lows, "max_score": highs}
    if any(label % 1 for own in scales.values() for label in own):
        ranges |= {"partial_credit": True, "increment": None}  # the bank refuses what it lacks
    return ranges


def _read_only(arguments: argparse.Namespace) -> Any:
    """Return the items that ``--only`` lists, or None."""
    from .. import io
    from ..io.names import ITEM

    if not arguments.only:
        return None
    if arguments.only.lower().endswith(".json"):
        return io.read_bank(arguments.only).items
    table = io.read_table(arguments.only, {"item": ITEM}, encoding=arguments.encoding)
    return list(dict.fromkeys(table.ids(table.require("item")).tolist()))


def with_categories(bank: Any, arguments: argparse.Namespace) -> Any:
    """Return `bank` with the categories that ``--min-score`` and ``--reverse`` declare."""
    lowest = _numbers(arguments.min_score, "--min-score")
    lows = (
        lowest if isinstance(lowest, dict) else dict.fromkeys(bank.items if lowest else (), lowest)
    )
    named = {bank.position(item): low for item, low in lows.items()}
    backwards = set(map(bank.position, arguments.reverse))
    categories = {}
    for position in {*named, *backwards}:
        low = named.get(position) or 0
        labels = tuple(range(low, low + bank.n_categories[position]))
        labels = labels[::-1] if position in backwards else labels
        if (stored := bank.contents.categories.get(position, labels)) != labels:
            raise ValueError(
                f"the bank already has the answers {stored} for the item {bank.items[position]!r}: "
                "leave out --min-score and --reverse"
            )
        categories[bank.items[position]] = labels
    return bank.with_categories(categories) if categories else bank


def read_score_range(arguments: argparse.Namespace) -> tuple[Any, Any]:
    """Return the lowest and the highest score: each None, a number, or numbers by item."""
    lowest = _numbers(arguments.min_score, "--min-score")
    return lowest, _numbers(arguments.max_score, "--max-score", whole=False)


def _numbers(given: Sequence[str], option: str, whole: bool = True) -> Any:
    """Return the one number of a repeatable option, or its numbers by label; None without any."""
    pairs = [text.rpartition("=") for text in given]
    valid = all(re.fullmatch(r"-?\d+" if whole else r"-?\d*\.?\d+", n) for *_, n in pairs)
    if not valid or (len(pairs) > 1 and not all(label for label, *_ in pairs)):
        kind = "whole number" if whole else "number"
        raise ValueError(f"{option} takes one {kind}, or NAME=NUMBER as often as needed")
    numbers = {label: float(n) if "." in n else int(n) for label, _, n in pairs}
    return numbers.get("", numbers or None)


def add_log_reading(parser: argparse.ArgumentParser) -> None:
    """Declare the options of `psycat.kt.read_log`."""
    add = parser.add_argument_group("reading").add_argument
    add_columns(add, _LOG_ROLES)
    add("--skills", metavar="FILE", help="a table with a row for each item and skill")
    add("--skill-separator", metavar="SIGN", help=_SEPARATOR)
    add("--time-unit", metavar="UNIT", help="ms, seconds, minutes, hours or days")
    add("--pass-mark", type=float, metavar="SCORE", help="the least score that counts as right")
    add("--sheet", help="the sheet of a workbook")
    add("--encoding", help="the encoding of a text file that is not Unicode")


def read_log(path: str, arguments: argparse.Namespace) -> Any:
    """Return a log, read as the options of `add_log_reading` say."""
    from .. import kt

    options = ("skills", "time_unit", "pass_mark", "sheet", "encoding")
    columns = {role: name or None for role, name in chosen_columns(arguments, _LOG_ROLES).items()}
    given = {name: getattr(arguments, name) for name in options}
    return kt.read_log(path, columns, skill_separator=_separator(arguments), **given)
