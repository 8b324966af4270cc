"""Estimate an item bank from a file of responses.

Give --q for a diagnostic model, --irt for a model of ability, or both. A summary of the fit is
printed.
"""

import argparse
from typing import Any

from ._files import (
    add_beside,
    add_reading,
    check_outputs,
    layout_options,
    read_answers,
    read_beside,
)


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("responses", help="a CSV, TSV or xlsx table of answers, wide or long")
    add = parser.add_argument_group("output").add_argument
    add("--out", required=True, metavar="FILE", help="the bank to write (.json)")
    add(
        "--report",
        metavar="FILE",
        help="parameters with standard errors (.csv, .tsv or .tex); .xlsx adds the checks of fit",
    )
    add_beside(add, "items", "a table of facts to keep in the bank, such as content area and text")
    add = parser.add_argument_group("model").add_argument
    add_beside(add, "q", "the Q-matrix")
    by_name = parser.add_mutually_exclusive_group().add_argument
    by_name("--model", metavar="NAME", help="gdina (the default), dina, dino, acdm, llm or rrum")
    by_name("--models", metavar="FILE", help="a table with the columns item and model")
    add("--irt", metavar="NAME", help="rasch, 2pl or 3pl")
    add("--distribution", metavar="NAME", help="saturated (default), independent or higher-order")
    add(
        "--hierarchy",
        nargs=2,
        action="append",
        metavar=("FIRST", "THEN"),
        help="an attribute and one that requires it; repeatable",
    )
    add("--monotone", action="store_true", help="mastery never lowers the chance of success")
    add("--fixed", metavar="FILE", help="a bank whose items are held, and which the others join")
    add("--weights", metavar="COLUMN", help="the column of case weights in the responses")
    add("--weighting", metavar="KIND", help="frequency or sampling")
    add = parser.add_argument_group("estimation").add_argument
    add("--estimation", metavar="NAME", help="pooled (the default) or ml, for maximum likelihood")
    add("--n-starts", type=int, metavar="N", help="starts of the diagnostic model")
    add("--rng", "--seed", type=int, metavar="SEED", help="the seed of those starts (default 0)")
    add("--tol", type=float, help="the gain in log-likelihood at which EM stops")
    add("--max-iter", type=int, metavar="N", help="the most EM steps from one start")
    add("--n-jobs", type=int, metavar="N", help="threads (default: all cores)")
    add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    """Read, calibrate and write."""
    from .. import io
    from ..calibration import calibrate
    from ..io.responses import read_weights
    from ..io.write import table_format

    if not (arguments.q or arguments.q_sheet or arguments.irt or arguments.fixed):
        raise ValueError("give --q for a diagnostic model, --irt for a model of ability, or both")
    inputs = (arguments.responses, arguments.q, arguments.key, arguments.fixed, arguments.models)
    check_outputs([arguments.out, arguments.report], (*inputs, arguments.items))
    if not arguments.out.lower().endswith(".json"):
        raise ValueError(f"--out names the bank, a .json file, not {arguments.out}; see --report")
    report_format = arguments.report and table_format(arguments.report)

    passed = ("model", "irt", "distribution", "hierarchy", "monotone", "weighting")
    passed_on = (*passed, "estimation", "n_starts", "rng", "tol", "max_iter", "n_jobs")
    options = {name: value for name in passed_on if (value := getattr(arguments, name)) is not None}
    answers = read_answers(arguments, also_ignore=arguments.weights)
    options["q"] = read_beside(arguments, "q", io.read_q)
    if arguments.reverse:
        options["reverse"] = arguments.reverse
    facts = read_beside(arguments, "items", io.read_items)
    if arguments.models:
        options["model"] = _read_models(arguments.models, arguments.encoding)
    if arguments.fixed:
        options["fixed"] = io.read_bank(arguments.fixed, encoding=arguments.encoding)
    if arguments.weights:
        layout = layout_options(arguments)
        options["weights"] = read_weights(arguments.responses, arguments.weights, **layout)

    fit = calibrate(answers, **options)
    bank = fit.bank if facts is None else fit.bank.with_metadata(facts)
    bank.save(arguments.out)
    if arguments.report:
        io.write_table(_report(fit, report_format == ".xlsx"), arguments.report)
    print(f"{fit.summary()}\n\nThe bank is in {arguments.out}")


def _read_models(path: str, encoding: str | None) -> dict[str, str]:
    from ..io import read_table
    from ..io.names import ITEM

    table = read_table(path, {"item": ITEM, "model": ()}, encoding=encoding)
    items, models = table.ids(table.require("item"), unique=True), table.ids(table.require("model"))
    return dict(zip(items, models, strict=True))


def _report(fit: Any, in_sheets: bool) -> Any:
    import pandas as pd

    parts = {"diagnostic": fit} if fit.bank.has_diagnosis else {}
    parts |= {"irt": fit.irt} if fit.bank.has_irt else {}

    def joined(method: str, axis: int = 0) -> pd.DataFrame:
        tables = {name: getattr(part, method)() for name, part in parts.items()}
        return pd.concat(tables, axis=axis, names=["part"])

    if not in_sheets:
        return joined("standard_errors")
    return {
        "items": fit.bank.to_frame(),
        "parameters": joined("standard_errors"),
        "population": joined("population"),
        "model fit": joined("model_fit", axis=1),
        "item fit": joined("item_fit"),
    }
