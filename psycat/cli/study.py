"""Run a Monte Carlo study from a TOML design.

The folder gets result.nc, tables for a spreadsheet and for a paper, and figures. Cells are stored
as they finish, so after an interruption the same command goes on where it stopped.
"""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any

_DRAWN = ("pmr", "rmse", "chi2")
_DRAWN_BY = {
    "attribute": "amr",
    "pattern": "pmr",
    "ability": "rmse",
    "group": "pmr",
    "test_length": "share",
    "n_required": "share",
}
_FORMATS = ("png", "pdf")


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    add = parser.add_argument
    add("design", help="a TOML file")
    goal = parser.add_mutually_exclusive_group(required=True).add_argument
    goal("--out", metavar="DIR", help="the folder of the results")
    goal("--check", action="store_true", help="only check the design, and show it")
    add("--replications", type=int, metavar="N", help="in place of the design's number")
    add("--rng", "--seed", type=int, metavar="SEED", help="in place of the design's seed")
    add(
        "--functions",
        metavar="FILE.py",
        help="run this file for the functions that the design names",
    )
    where = parser.add_mutually_exclusive_group().add_argument
    where("--n-jobs", type=int, metavar="N", help="local cores (default: all)")
    where("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add("--no-figures", action="store_true", help="write only the result and the tables")
    add("--quiet", action="store_true", help="show no progress")


def run(arguments: argparse.Namespace) -> int:
    """Check the design, run what is left of it and write the results."""
    from ..study.running import StudyError
    from ..study.study import Study

    changes = {name: getattr(arguments, name) for name in ("replications", "rng")}
    functions = _functions_in(arguments.functions) if arguments.functions else {}
    study = Study.load(
        arguments.design, functions, **{k: v for k, v in changes.items() if v is not None}
    )
    if arguments.check or not arguments.quiet:
        print(study, flush=True)
    if arguments.check:
        return 0
    folder = Path(arguments.out).expanduser()
    try:
        result = study.run(
            folder,
            n_jobs=arguments.n_jobs,
            client=arguments.scheduler,
            progress=not arguments.quiet,
        )
    except StudyError as error:
        for name, reason in error.failures.items():
            print(f"psycat: error: failed: {name}, {reason}", file=sys.stderr)
        kept = int(error.result["replications"].sum())
        print(f"psycat: {kept:,} of {study.n_cells:,} cells are kept in {folder}", file=sys.stderr)
        return 1
    _tabulate(result, folder)
    if not arguments.no_figures:
        _draw(result, folder)
    if not arguments.quiet:
        print(f"The results are in {folder}")
    return 0


def _functions_in(path: str) -> dict[str, Any]:
    import runpy

    from ..models.item_model import ItemModel

    sys.path.append(str(Path(path).resolve().parent))  # for the modules beside it
    names = runpy.run_path(path)
    models = {v.name: v for v in names.values() if isinstance(v, ItemModel)}
    return {k: v for k, v in names.items() if callable(v) and not isinstance(v, type)} | models


def _tabulate(result: Any, folder: Path) -> None:
    from ..study.paper_table import paper_table

    try:
        table = paper_table(result, [name for name in _DRAWN if name in result])
    except ValueError as error:
        warnings.warn(f"paper_table is left out: {error}", stacklevel=1)
        return
    for suffix in ("tex", "html"):
        table.save(folder / f"paper_table.{suffix}")


def _draw(result: Any, folder: Path) -> None:
    import matplotlib.pyplot as plt
    import numpy as np

    from .._util.storage import atomic_path
    from ..plot.study import curves, tradeoff

    plt.switch_backend("agg")
    figures: dict[str, Any] = {
        name: (curves, {"metric": name}) for name in _DRAWN if name in result
    }
    for by, metric in _DRAWN_BY.items():
        if f"{metric}_by_{by}" in result:
            figures[f"{metric}_by_{by}"] = curves, {"metric": metric, "x": by}
    for name, (draw, options) in (figures | {"tradeoff": (tradeoff, {})}).items():
        try:
            figure = np.ravel(draw(result, **options))[0].figure
        except ValueError as error:
            warnings.warn(f"figure_{name} is left out: {error}", stacklevel=1)
            continue
        for suffix in _FORMATS:
            with atomic_path(folder / f"figure_{name}.{suffix}") as temporary:
                figure.savefig(temporary, dpi=150)
            figure.set_layout_engine("none")  # once is enough
        plt.close(figure)
