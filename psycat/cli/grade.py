"""Turn peer grades into a grade for each submission.

The file has one review a row: grader, gradee, score, and perhaps assignment and criterion. Classes
grade high or low together, so grade a few submissions yourself and pass them with --teacher.
"""

import argparse
import itertools
from pathlib import Path
from typing import Any

from ._files import add_columns, check_outputs, chosen_columns

_INPUTS = ("reviews", "teacher", "mastery", "responses", "q")
_ROLES = ("grader", "gradee", "score", "assignment", "criterion", "teacher")
_MOST_FIGURES = 200


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    add = parser.add_argument
    add("reviews", help="a table of peer grades")
    add("--teacher", metavar="FILE", help="your own grades of some submissions: gradee, score")
    add(
        "--scale",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="the lowest and highest possible marks (default: the range of the grades)",
    )
    text = "a column of a rubric's marks, to be graded by itself; repeatable"
    add("--criterion", action="append", metavar="COLUMN", help=text)
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="FILE", help="write the grades; an .xlsx file also gets the other tables")
    add("--graders", metavar="FILE", help="write each grader's bias and reliability")
    add("--figures", metavar="FOLDER", help="draw the scores and the graders there, as PNG files")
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
    if arguments.figures is not None and Path(arguments.figures).expanduser().is_file():
        raise ValueError(f"--figures needs a folder, and {arguments.figures} is a file")
    options = ("model", "scale", "task", "level", "n_draws", "warmup", "rng")
    result = peer.grade(**_read(arguments), **{name: getattr(arguments, name) for name in options})
    tables, to_check = peer.tables(result), _to_check(result, arguments)
    grades = tables.get("totals", tables["grades"])
    if arguments.out is None:
        print(_text(grades), end="\n\n")
    elif table_format(arguments.out) == ".xlsx":
        write_table(tables | {"to check": to_check}, arguments.out, digits=4)
    else:
        write_table(grades, arguments.out, digits=4)
    if arguments.graders is not None:
        write_table(tables["graders"], arguments.graders, digits=4)
    print(*_summary(result), sep="\n")
    if arguments.figures is not None:
        count = _draw(result, Path(arguments.figures).expanduser())
        print(f"Drew {count} figure{'s' * (count > 1)} in {arguments.figures}.")
    if len(to_check):
        print(f"\nGrade these next, and pass all your grades with --teacher:\n{_text(to_check)}")


def _to_check(result: Any, arguments: argparse.Namespace) -> Any:
    """Return a form to fill in. It shows no score, which would draw the teacher's towards it."""
    import pandas as pd

    from .. import peer

    form = peer.suggest(result, arguments.suggest, rng=arguments.rng)[["n_reviews"]]
    if "criterion" in result.dims:
        criteria = result.indexes["criterion"].to_frame(index=False)
        rows = pd.merge(form.reset_index(), criteria, how="cross")
        form = rows.set_index([*form.index.names, "criterion"])
    return form.assign(teacher=float("nan"))


def _summary(result: Any) -> list[str]:
    each = [result]
    if "criterion" in result.dims:
        each = [result.isel(criterion=k) for k in range(result.sizes["criterion"])]
    scored, reviews = result.get("total", result["score"]).count(), result["n_reviews"].sum()
    lines = [f"Graded {int(scored):,} submissions from {int(reviews):,} peer grades."]
    for part in each:
        start = f"{part['criterion'].item()}: " if "criterion" in part.coords else ""
        if "rubber_stamp" in part and (stamps := int((part["rubber_stamp"] > 0.5).sum())):
            lines.append(
                f"{start}{stamps:,} of {part.sizes['grader']:,} graders probably gave full marks "
                "whatever the work; those marks count for little."
            )
        if "shift" in part and part["shift"].count():
            shift, sd = float(part["shift"].mean()), float(part["shift_sd"].mean())
            lines.append(
                f"{start}The class grades {abs(shift):.2f} {'above' if shift > 0 else 'below'} "
                f"the teacher, give or take {sd:.2f}; the scores allow for that."
            )
        else:
            lines.append(
                f"{start}Scores are on the class's own standard, which may be higher or lower than "
                "yours, and so have no intervals."
            )
    return lines


def _draw(result: Any, folder: Path) -> int:
    """Save the figures, numbered if there are several of a kind, and return how many there are."""
    from matplotlib.figure import Figure

    from .. import plot
    from .._util.storage import atomic_path
    from ..plot.style import literal

    kinds: list[tuple[str, Any, list[str]]] = [
        ("scores", plot.peer_scores, ["assignment", "criterion"])
    ]
    if result["reliability"].count():
        kinds.append(("graders", plot.peer_graders, ["criterion"]))
    if result["low"].size > _MOST_FIGURES:
        raise ValueError(f"--figures draws at most {_MOST_FIGURES} assignments and criteria")
    folder.mkdir(parents=True, exist_ok=True)
    count = 0
    for name, draw, dims in kinds:
        present = [dim for dim in dims if dim in result.dims]
        for k, labels in enumerate(itertools.product(*(result.indexes[d] for d in present)), 1):
            part = result.sel(dict(zip(present, labels, strict=True)))
            if not part["score" if name == "scores" else "reliability"].count():
                continue
            figure = Figure(figsize=(8, 4.4), layout="constrained")
            draw(part, ax=figure.subplots()).set_title(literal(", ".join(map(str, labels))))
            with atomic_path(folder / f"{name}{f'-{k}' if present else ''}.png") as temporary:
                figure.savefig(temporary, dpi=150)
            count += 1
    return count


def _text(table: Any) -> str:
    rows = table.dropna(axis="columns", how="all").reset_index()
    return str(rows.to_string(index=False, na_rep="", float_format="{:.2f}".format))


def _read(arguments: argparse.Namespace) -> dict[str, Any]:
    from .. import io, peer

    columns = chosen_columns(arguments, _ROLES)
    marks, encoding = columns.pop("teacher", None), arguments.encoding
    reviews = peer.read_reviews(
        arguments.reviews,
        **columns,
        criteria=arguments.criterion,
        sheet=arguments.sheet,
        encoding=encoding,
    )
    criteria = list(reviews["criterion"].unique()) if "criterion" in reviews else None
    inputs: dict[str, Any] = {"reviews": reviews, "criteria": criteria}
    if arguments.teacher is not None:
        inputs["teacher"] = peer.read_teacher(
            arguments.teacher,
            score=marks,
            criteria=criteria,
            sheet=arguments.teacher_sheet,
            encoding=encoding,
        )
    elif marks is not None or arguments.teacher_sheet is not None:
        raise ValueError("name the file of the teacher's grades with --teacher")
    readers: dict[str, Any] = {"mastery": peer.read_mastery, "responses": io.read_responses}
    for name, read in (readers | {"q": io.read_q}).items():
        if (path := getattr(arguments, name)) is not None:
            inputs[name] = read(path, encoding=encoding)
    return inputs
