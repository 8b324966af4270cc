"""Turn peer grades into a grade for each submission.

The file has one review a row: grader, gradee, score, and perhaps assignment. Classes grade high or
low together, so grade a few submissions yourself and pass them with --teacher.
"""

import argparse
from typing import Any

from ._files import add_columns, check_outputs, chosen_columns

_INPUTS = ("reviews", "teacher", "mastery", "responses", "q")
_ROLES = ("grader", "gradee", "score", "assignment", "teacher")


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    add = parser.add_argument
    add("reviews", help="a CSV, TSV or xlsx file of peer grades")
    add("--teacher", metavar="FILE", help="your own grades of some submissions: gradee, score")
    add(
        "--scale",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="the lowest and highest possible marks (default: the range of the grades)",
    )
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="FILE", help="write the grades; an .xlsx file also gets the other tables")
    add("--graders", metavar="FILE", help="write each grader's bias and reliability")
    add("--suggest", type=int, default=5, metavar="N", help="name N submissions to check (5)")
    add = parser.add_argument_group("the graders' mastery of the task").add_argument
    add("--mastery", metavar="FILE", help="a table of grader and mastery, from 0 to 1")
    add("--responses", metavar="FILE", help="or diagnose it from these earlier answers,")
    add("--q", metavar="FILE", help="their Q-matrix,")
    add("--task", action="append", metavar="ATTRIBUTE", help="and each attribute the task needs")
    add = parser.add_argument_group("model").add_argument
    add("--model", default="bounded", help="bounded (the default), mean, median, or pg1 to pg9")
    add("--level", type=float, default=0.9, help="the probability of each interval (0.9)")
    add("--n-draws", type=int, metavar="N", help="each chain's sweeps after the warm-up")
    add("--warmup", type=int, default=200, metavar="N", help="its sweeps of warm-up (200)")
    add("--rng", "--seed", type=int, default=0, metavar="SEED", help="the seed (0)")
    add = parser.add_argument_group("reading").add_argument
    add_columns(add, _ROLES)
    add("--sheet", help="the sheet of a workbook that holds the reviews")
    add("--teacher-sheet", metavar="SHEET", help="the sheet that holds the teacher's grades")
    add("--encoding", help="the encoding of text files that are not Unicode")


def run(arguments: argparse.Namespace) -> None:
    """Read, grade, write, and say what to check next."""
    from .. import peer
    from .._util.checks import check_count
    from ..io import write_table
    from ..io.write import table_format

    outputs = [name for name in (arguments.out, arguments.graders) if name is not None]
    check_outputs(outputs, [getattr(arguments, name) for name in _INPUTS])
    for name in outputs:
        table_format(name)
    check_count(arguments.suggest, "--suggest", low=0)
    options = ("model", "scale", "task", "level", "n_draws", "warmup", "rng")
    result = peer.grade(**_read(arguments), **{name: getattr(arguments, name) for name in options})
    tables, to_check = peer.tables(result), peer.suggest(result, arguments.suggest)
    if arguments.out is None:
        print(_text(tables["grades"]), end="\n\n")
    elif table_format(arguments.out) == ".xlsx":
        write_table(tables | {"to check": to_check}, arguments.out, digits=4)
    else:
        write_table(tables["grades"], arguments.out, digits=4)
    if arguments.graders is not None:
        write_table(tables["graders"], arguments.graders, digits=4)

    scored, reviews = int(result["score"].count()), int(result["n_reviews"].sum())
    print(f"Graded {scored:,} submissions from {reviews:,} peer grades.")
    if "rubber_stamp" in result and (stamps := int((result["rubber_stamp"] > 0.5).sum())):
        print(
            f"{stamps:,} of {result.sizes['grader']:,} graders probably gave full marks whatever "
            "the work; those marks count for little."
        )
    if "shift" in result:
        shift = float(result["shift"].mean())
        way = "above" if shift > 0 else "below"
        print(f"The class grades {abs(shift):.2f} {way} the teacher; the scores allow for that.")
    else:
        print("Scores are on the class's own standard, which may be higher or lower than yours.")
    if len(to_check):
        print(f"\nGrade these next, and pass your grades with --teacher:\n{_text(to_check)}")


def _text(table: Any) -> str:
    return str(table.reset_index().to_string(index=False, na_rep="", float_format="{:.2f}".format))


def _read(arguments: argparse.Namespace) -> dict[str, Any]:
    from .. import io, peer

    columns = chosen_columns(arguments, _ROLES)
    marks, encoding = columns.pop("teacher", None), arguments.encoding
    reviews = peer.read_reviews(
        arguments.reviews, **columns, sheet=arguments.sheet, encoding=encoding
    )
    inputs: dict[str, Any] = {"reviews": reviews}
    if arguments.teacher is not None:
        inputs["teacher"] = peer.read_teacher(
            arguments.teacher, score=marks, sheet=arguments.teacher_sheet, encoding=encoding
        )
    elif marks is not None or arguments.teacher_sheet is not None:
        raise ValueError("name the file of the teacher's grades with --teacher")
    readers: dict[str, Any] = {"mastery": peer.read_mastery, "responses": io.read_responses}
    for name, read in (readers | {"q": io.read_q}).items():
        if (path := getattr(arguments, name)) is not None:
            inputs[name] = read(path, encoding=encoding)
    return inputs
