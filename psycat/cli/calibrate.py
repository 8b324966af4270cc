"""Estimate an item bank from a file of responses.

Give --q for a diagnostic model, --irt for a model of ability, or both. A summary of the fit is
printed, and --report FILE.html writes the technical report.
"""

import argparse
import functools
import warnings
from typing import Any

from . import _calibration_report, _files, _scale

# The options that go to psycat.calibrate as they are.
_PASSED = (
    *("model", "irt", "sequential", "reverse", "distribution", "hierarchy", "monotone", "free"),
    *("weighting", "guess_prior", "slip_prior", "estimation", "n_starts", "rng", "tol"),
    *("max_iter", "n_jobs"),
)


# What the function's messages ask for, in the command's words.
_AS_OPTIONS = {
    "categories=": "--min-score with --max-score declares every score of the scale",
    "missing=": "--missing declares a code",
    "sequential=True": "that is --sequential",
}
_BY_PERSON = ("weights", "groups", "clusters", "strata")


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("responses", help="a table of answers, wide or long (CSV, xlsx, SPSS, ...)")
    add = parser.add_argument_group("output").add_argument
    add("--out", required=True, metavar="FILE", help="the bank to write (.json)")
    add(
        "--report",
        metavar="FILE",
        help="the technical report (.html); or the parameters with standard errors (.csv, .tsv or "
        ".tex), to which .xlsx adds the checks of fit",
    )
    add("--title", help="the title of the technical report")
    _scale.add_scale(add)
    _files.add_beside(add, "items", "facts to keep in the bank, such as content area and text")
    add = parser.add_argument_group("model").add_argument
    _files.add_q(add, "the Q-matrix, with a row for each item or each (item, step)")
    by_name = parser.add_mutually_exclusive_group().add_argument
    by_name("--model", metavar="NAME", help="gdina (the default), dina, dino, acdm, llm or rrum")
    by_name("--models", metavar="FILE", help="a table with the columns item, model and any step")
    add("--irt", metavar="NAME", help="rasch, 2pl, 3pl or 4pl; grm, gpcm, pcm or nominal")
    add("--sequential", action="store_true", help="scores are steps; implied by scores above 1")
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
    shapes: dict[str, Any] = {"nargs": 2, "type": float, "metavar": ("A", "B")}
    add("--guess-prior", help="the beta prior on the lower asymptote (default 5 17)", **shapes)
    add("--slip-prior", help="that on one minus the upper asymptote (default 2 20)", **shapes)
    add = parser.add_argument_group("examinees").add_argument
    add("--groups", metavar="COLUMN", help="the column of groups, each with its own population")
    text = "the group that sets the scale (default: the lowest code, or first in the alphabet)"
    add("--reference", metavar="GROUP", help=text)
    text = "an item with its own parameters in each group; repeatable"
    add("--free", metavar="ITEM", action="append", help=text)
    add("--weights", metavar="COLUMN", help="the column of case weights")
    add("--weighting", metavar="KIND", help="sampling (the default) or frequency")
    add("--clusters", metavar="COLUMN", help="the column of clusters, for the report's errors")
    add("--strata", metavar="COLUMN", help="the column of strata, likewise")
    _files.add_beside(add, "persons", "a table by id that has those columns, if not the responses")
    add = parser.add_argument_group("estimation").add_argument
    add("--estimation", metavar="NAME", help="pooled (the default) or ml, for maximum likelihood")
    add("--n-starts", type=int, metavar="N", help="starts of the diagnostic model")
    add("--rng", "--seed", type=int, metavar="SEED", help="the seed of those starts (default 0)")
    add("--tol", type=float, help="the gain in log-likelihood at which EM stops")
    add("--max-iter", type=int, metavar="N", help="the most EM steps from one start")
    add("--n-jobs", type=int, metavar="N", help="threads (default: all cores)")
    _files.add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    """Read, calibrate and write."""
    from .. import io
    from ..calibration import calibrate

    if not any(getattr(arguments, name) for name in ("q", "q_sheet", "irt", "models", "fixed")):
        raise ValueError("give --q for a diagnostic model, --irt for a model of ability, or both")
    inputs = ("responses", "q", "key", "fixed", "models", "items", "persons", "only")
    _files.check_outputs([arguments.out, arguments.report], (getattr(arguments, n) for n in inputs))
    if not arguments.out.lower().endswith(".json"):
        raise ValueError(f"--out names the bank, a .json file, not {arguments.out}; see --report")
    _calibration_report.check(arguments)

    options = {name: value for name in _PASSED if (value := getattr(arguments, name)) is not None}
    options |= {"q": _files.read_q(arguments), "levels": _files.read_levels(arguments)}
    if arguments.fixed:
        options["fixed"] = io.read_bank(arguments.fixed, encoding=arguments.encoding)
        del options["levels"]  # they served to read the Q-matrix, and the bank has its own
    if arguments.models:
        if options["q"] is None and arguments.irt:
            raise ValueError("without a Q-matrix, give --irt or --models, not both")
        kind = "irt" if options["q"] is None else "model"
        options[kind] = _read_models(arguments.models, arguments.encoding)
    answers, key = _read_answers(arguments, options.get("fixed"))
    options |= {"key": key, "categories": _categories(arguments, answers, options.get("fixed"))}
    if options["q"] is not None and not arguments.fixed and not _is_nominal(arguments):
        options["sequential"] |= _are_polytomous(answers, options["categories"])
    options |= _read_persons(arguments)
    facts = _files.read_beside(arguments, "items", io.read_items)

    design = {name: options.pop(name, None) for name in ("clusters", "strata")}
    try:
        fit = calibrate(answers, **options)
    except ValueError as error:
        if hints := [hint for name, hint in _AS_OPTIONS.items() if name in str(error)]:
            raise ValueError(f"{error}. In this command, {'; '.join(hints)}") from None
        raise
    bank = fit.bank if facts is None else fit.bank.with_metadata(facts)
    bank = _scale.with_scale(bank, arguments)
    bank.save(arguments.out)
    if arguments.report:
        _calibration_report.write(
            fit, bank.scale, arguments, design, functools.partial(_read_choices, arguments, answers)
        )
    print(f"{fit.summary()}\n\nThe bank is in {arguments.out}")


def _are_polytomous(answers: Any, categories: dict[Any, Any] | None) -> bool:
    if categories:
        return max(map(len, categories.values())) > 2
    return not (answers.isin([0, 1]) | answers.isna()).to_numpy().all()


def _is_nominal(arguments: argparse.Namespace) -> bool:
    return str(arguments.irt).strip().lower() == "nominal"


def _read_answers(arguments: argparse.Namespace, fixed: Any) -> tuple[Any, dict[str, Any] | None]:
    """Return the answers in the file's own labels, and the key if those are raw choices."""
    from ..io.key import read_key

    reading, key = argparse.Namespace(**vars(arguments)), None
    if _is_nominal(arguments) and (points := _files.read_beside(arguments, "key", read_key)):
        if not arguments.choices:
            raise ValueError("--irt nominal calibrates the raw choices: list them in --choices")
        reading.key = reading.key_sheet = None
        key = {item: max(right, key=right.get) for item, right in points.items()}
    return _files.read_answers(reading, _person_columns(arguments), fixed, grows=True), key


def _keyed(arguments: argparse.Namespace, answers: Any) -> list[Any]:
    """Return the items among the `answers` that a key has scored."""
    from .._util.labels import label_key
    from ..io.key import read_key

    key = None if _is_nominal(arguments) else _files.read_beside(arguments, "key", read_key)
    return [item for item in _items(answers) if label_key(item) in (key or ())]


def _items(answers: Any) -> Any:
    return answers.columns if answers.ndim == 2 else answers.index.unique(1)


def _person_columns(arguments: argparse.Namespace) -> list[str | None]:
    beside = arguments.persons or arguments.persons_sheet
    return [] if beside else [getattr(arguments, name) for name in _BY_PERSON]


def _read_choices(arguments: argparse.Namespace, answers: Any) -> Any:
    """Return the raw choices that a key scored, or None."""
    if not (keyed := _keyed(arguments, answers)):
        return None
    if not arguments.choices:
        warnings.warn("list the options in --choices, and the report analyses them", stacklevel=1)
        return None
    raw: dict[str, Any] = {"key": None, "key_sheet": None, "max_score": [], "min_score": []}
    reading = argparse.Namespace(
        **vars(arguments) | raw | {"partial_credit": False, "increment": None}
    )
    choices = _files.read_answers(reading, _person_columns(arguments), items=keyed)
    return choices if choices.ndim == 2 else choices.unstack()


def _categories(arguments: argparse.Namespace, answers: Any, fixed: Any) -> dict[Any, Any] | None:
    """Return the new items' categories, where the options give them all and not just a limit."""
    import numpy as np

    from .._util.labels import label_key
    from ..io.scales import check_increment, scores_between

    known = {
        *map(label_key, [*_keyed(arguments, answers), *(() if fixed is None else fixed.items)])
    }
    items = [item for item in map(label_key, _items(answers)) if item not in known]
    scored = (arguments.key or arguments.key_sheet) and not _is_nominal(arguments)
    if arguments.choices and not scored:
        return dict.fromkeys(items, arguments.choices.split(",")) or None
    low, high = _files.read_score_range(arguments)
    high = answers.attrs.get("max_score", high)
    increment = check_increment(arguments.increment)
    if increment != 1 and not isinstance(high, dict) and low is None:
        # The scores of each item run up to the whole mark that covers the best one it got.
        best = answers.max() if answers.ndim == 2 else answers.groupby(level=1).max()
        top = np.ceil(best.fillna(1).clip(lower=1)).clip(upper=high or 1)
        high = {label_key(item): float(score) for item, score in top.items()}
    elif increment != 1:  # an item without a --max-score is out of 1
        high = dict.fromkeys(items, 1) | high if isinstance(high, dict) else high or 1
    if arguments.partial_credit or not (isinstance(high, dict) or (high and low is not None)):
        return None
    lows = low if isinstance(low, dict) else dict.fromkeys(items, low or 0)
    highs = high if isinstance(high, dict) else dict.fromkeys(items, high)
    return {
        item: scores_between(lows.get(item, 0), highs[item], increment)
        for item in items
        if item in highs
    } or None


def _read_persons(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the columns about examinees, from the table of persons or else the responses' own."""
    import pandas as pd

    from ..diagnostics.by_examinee import find_group
    from ..io import read_examinees

    wanted = {name: column for name in _BY_PERSON if (column := getattr(arguments, name))}
    if arguments.reference and not arguments.groups:
        raise ValueError("--reference has no effect without --groups")
    beside = arguments.persons or arguments.persons_sheet
    if not wanted:
        if beside:
            raise ValueError("--persons has no effect without --groups, --weights or --clusters")
        return {}
    layout = _files.layout_options(arguments)
    read = functools.partial(
        read_examinees, columns=list(wanted.values()), numbers=arguments.weights or ()
    )
    if beside:
        read = functools.partial(read, examinee=layout.get("examinee") or None)
        table = _files.read_beside(arguments, "persons", read)
        if isinstance(table.index, pd.RangeIndex):
            raise ValueError("the table of --persons needs a column of ids, named 'id' or the like")
    else:
        table = read(arguments.responses, **layout)
    found = {name: table[column] for name, column in wanted.items()}
    if arguments.reference:
        groups = found["groups"].astype("category")
        labels = groups.cat.categories
        first = find_group(arguments.reference, labels)
        found["groups"] = groups.cat.reorder_categories([labels[first], *labels.delete(first)])
    return found if beside else {name: column.array for name, column in found.items()}


def _read_models(path: str, encoding: str | None) -> dict[Any, str]:
    from ..io import read_table
    from ..io.names import ITEM

    table = read_table(path, {"item": ITEM, "step": (), "model": ()}, encoding=encoding)
    step = table.find("step")
    items = table.ids(table.require("item"), unique=step is None).tolist()
    if step is not None:
        items = list(zip(items, table.numbers(step).astype(int).tolist(), strict=True))
        if len(set(items)) < len(items):
            raise ValueError(f"{path} gives a step of an item more than once")
    return dict(zip(items, table.ids(table.require("model")), strict=True))
