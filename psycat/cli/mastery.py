"""Turn a practice log into each student's mastery of each skill.

The log has one answer a row: student, skill or item, correct, and perhaps time. Mastery is the
chance of answering an average question of the skill rightly, after the student's last answer.
Each figure comes with an interval. For a quiz with a column for each question, use psycat
calibrate and psycat report.
"""

import argparse
from typing import Any

from ._files import add_log_reading, check_outputs, read_log

_MOST_ROWS = 200  # that are printed


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    add = parser.add_argument
    add("log", help="a table of students' answers")
    add("--out", metavar="FILE", help="write the table; an .xlsx file also gets bounds and counts")
    add("--long", action="store_true", help="a row for each student and skill, with the bounds")
    add("--level", type=float, metavar="SHARE", help="the intervals' probability (default 0.9)")
    add("--load", metavar="FILE", help="a model saved by trace (default: fit one to this log)")
    add_log_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    """Read, train and write."""
    from .. import kt
    from ..io.write import table_format, write_table

    check_outputs([arguments.out], (arguments.log, arguments.skills, arguments.load))
    in_sheets = arguments.out and table_format(arguments.out) == ".xlsx"
    without_bounds = arguments.out and not in_sheets and not arguments.long
    if without_bounds and arguments.level is not None:
        raise ValueError("this file would hold no bounds for --level: add --long, or write .xlsx")
    log = read_log(arguments.log, arguments)
    model = kt.load(arguments.load) if arguments.load else None
    if log["skill"].isna().all() and (model is None or model.vocabulary.items_are_skills):
        print("The log has no skills, so each item stands for one; see --column and --skills.")
    result: Any
    if arguments.long:
        result = table = kt.mastery_table(log, model, level=arguments.level).reset_index()
    else:
        result = kt.class_mastery(model, log, level=arguments.level)
        sheets = {name.removeprefix("n_"): result[name] for name in result}
        table = sheets if in_sheets else result["mastery"]
    if arguments.out:
        write_table(table, arguments.out, digits=2)
        print(f"The mastery of {log['student'].nunique():,} students is in {arguments.out}")
    else:
        print(_as_text(table if arguments.long else _side_by_side(result)))
    print("Each figure is the chance of a right answer; a skill never practised has none.")
    if "lower" not in result:
        print(f"They are the predictions of a {type(model).__name__}, which gives no intervals.")
    elif without_bounds:
        print("For the intervals, add --long or write an .xlsx file.")
    else:
        print(f"Each interval holds the true chance with probability {arguments.level or 0.9:g}.")


def _side_by_side(result: Any) -> Any:
    """Return students down and skills across, with each interval beside its figure."""
    if result.sizes["student"] > _MOST_ROWS:
        print(f"The first {_MOST_ROWS} students; --out writes all.")
    result = result.isel(student=slice(_MOST_ROWS))
    table = result["mastery"].to_pandas()
    if "lower" in result:
        mastery, lower, upper = (
            result[name].to_pandas().map("{:.2f}".format) for name in ("mastery", "lower", "upper")
        )
        table = (mastery + " (" + lower + "-" + upper + ")").where(table.notna())
    return table.rename_axis(columns=None).reset_index(allow_duplicates=True)


def _as_text(table: Any) -> str:
    style = {"na_rep": "", "float_format": "{:.2f}".format, "max_rows": _MOST_ROWS}
    return str(table.to_string(index=False, **style))
