"""The file arguments that several commands share."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

_RESPONSE_ROLES = ("examinee", "item", "response")
_LOG_ROLES = ("student", "item", "skill", "correct", "time", "order")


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
    add("--missing", metavar="CODE", help="a code for an item not given; repeatable", **repeated)
    add_beside(add, "key", "score raw choices with this table of item and key")
    add("--choices", metavar="A,B,...", help="with --key, every valid choice")
    add_columns(add, _RESPONSE_ROLES)
    add("--ignore", metavar="COLUMN", help="a column that is not an item; repeatable", **repeated)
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


def layout_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the options that locate the table of responses in its file."""
    header = False if arguments.header == 0 else arguments.header
    return {"sheet": arguments.sheet, "header": header, "encoding": arguments.encoding}


def read_answers(arguments: argparse.Namespace, also_ignore: str | None = None) -> Any:
    """Return the responses, read as the options of `add_reading` say."""
    from ..io import read_responses

    options = ("missing", "key", "key_sheet")
    return read_responses(
        arguments.responses,
        choices=arguments.choices and arguments.choices.split(","),
        ignore=[*arguments.ignore, *filter(None, [also_ignore])],
        **{name: getattr(arguments, name) for name in options},
        **chosen_columns(arguments, _RESPONSE_ROLES),
        **layout_options(arguments),
    )


def add_log_reading(parser: argparse.ArgumentParser) -> None:
    """Declare the options of `psycat.kt.read_log`."""
    add = parser.add_argument_group("reading").add_argument
    add_columns(add, _LOG_ROLES)
    add("--skills", metavar="FILE", help="a table with a row for each item and skill")
    add("--time-unit", metavar="UNIT", help="ms, seconds, minutes, hours or days")
    add("--pass-mark", type=float, metavar="SCORE", help="the least score that counts as right")
    add("--sheet", help="the sheet of a workbook")
    add("--encoding", help="the encoding of a text file that is not Unicode")


def read_log(path: str, arguments: argparse.Namespace) -> Any:
    """Return a log, read as the options of `add_log_reading` say."""
    from .. import kt

    options = ("skills", "time_unit", "pass_mark", "sheet", "encoding")
    columns = {role: name or None for role, name in chosen_columns(arguments, _LOG_ROLES).items()}
    return kt.read_log(path, columns, **{name: getattr(arguments, name) for name in options})
