"""The report of ``psycat calibrate``: tables, or the technical report as a page."""

import argparse
from collections.abc import Callable
from typing import Any

from ._scale import read_cuts


def _is_page(arguments: argparse.Namespace) -> bool:
    return str(arguments.report).lower().endswith((".html", ".htm"))


def check(arguments: argparse.Namespace) -> None:
    """Refuse, before any work, options that would fail or have no effect."""
    from ..io.write import table_format

    def refuse(names: tuple[str, ...], unless: object, lacking: str) -> None:
        for name in names:
            if getattr(arguments, name) and not unless:
                raise ValueError(f"--{name} has no effect without {lacking}")

    refuse(("title",), _is_page(arguments), "--report FILE.html")
    refuse(("scale", "cut"), arguments.irt or arguments.models or arguments.fixed, "--irt")
    refuse(("clusters", "strata"), arguments.report, "--report")
    read_cuts(arguments)
    if arguments.report and not _is_page(arguments):
        table_format(arguments.report)


def write(
    fit: Any,
    scale: Any,
    arguments: argparse.Namespace,
    design: dict[str, Any],
    choices: Callable[[], Any],
) -> None:
    """Write the report; `design` has the clusters and strata, and `choices` reads raw ones."""
    from ..io.write import table_format, write_table

    if not _is_page(arguments):
        write_table(
            _tables(fit, design, table_format(arguments.report) == ".xlsx"), arguments.report
        )
        return
    from ..plot.technical_report import technical_report

    title = {"title": arguments.title} if arguments.title else {}
    technical_report(fit, arguments.report, choices=choices(), scale=scale, **title, **design)


def _tables(fit: Any, design: dict[str, Any], in_sheets: bool) -> Any:
    import pandas as pd

    parts = {"diagnostic": fit} if fit.bank.has_diagnosis else {}
    parts |= {"irt": fit.irt} if fit.bank.has_irt else {}

    def joined(method: str, axis: int = 0, **options: Any) -> pd.DataFrame:
        tables = {name: getattr(part, method)(**options) for name, part in parts.items()}
        depths = {table.index.nlevels for table in tables.values()}
        if len(depths) > 1:  # only sequential items have steps
            names = tables["diagnostic"].index.names
            tables["irt"] = tables["irt"].reset_index().assign(step="").set_index(names)
        return pd.concat(tables, axis=axis, names=["part"])

    if not in_sheets:
        return joined("standard_errors", **design)
    return {
        "items": fit.bank.to_frame(),
        "parameters": joined("standard_errors", **design),
        "population": joined("population", **design),
        "model fit": joined("model_fit", axis=1),
        "item fit": joined("item_fit"),
    }
