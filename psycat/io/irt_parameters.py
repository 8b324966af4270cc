"""The tables in which psycat, mirt, catR and TestDesign keep the parameters of IRT items.

Each layout turns its columns into psycat's: ``model``, ``a``, ``b``, ``c``, ``d`` and ``b1``,
``b2``, ... or, for nominal items, ``a1``, ``c1``, ... A right-or-wrong item's model is "logistic".
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import name_some
from ..models.ability_models import ABILITY_MODELS
from ..models.bank import ItemBank
from .cells import CellError, name_key
from .items import read_facts
from .table import Table

NAMES = {
    "a": ("a1", "slope", "discrimination", "dscrmn", "区分度", "변별도"),
    "b": ("location", "difficulty", "dffclt", "难度", "난이도"),
    "c": ("lower asymptote", "gussng", "guess", "guessing", "g", "guess est", "猜测", "추측"),
    "d": (),
    "u": ("upper asymptote",),
}
MODEL_NAMES = {name: name for name in ABILITY_MODELS} | {
    **dict.fromkeys(("gr", "graded", "gradedresponse"), "grm"),
    **dict.fromkeys(("1plm", "2plm", "3plm", "drm"), "logistic"),  # irtQ gives them all a slope
    **{"1pl": "rasch", "gpc": "gpcm", "pc": "pcm", "nrm": "nominal"},
}
_LOGISTIC = ("rasch", "2pl", "3pl", "4pl", "logistic")
_STEPS = ("b", "cb", "extrmt", "catgr")  # the last three in PROMIS's tables and R's ltm
_NOT_A_SLOPE = re.compile("^s[ed]|se$|err|fit|msq|^p$|pvalue")
_NUMBERED = re.compile(
    r"(?:a|ak|b|cb|extrmt|catgr|c|d|par|alpha|betaj|deltaj?)\d+|alphaj|bj|lambdaj"
)

Parameters = dict[str, np.ndarray]


class _Sheet:
    """The columns of a table that no other part of the bank has used."""

    def __init__(self, table: Table) -> None:
        self.table, self.used = table, list[Any]()
        self.keys = {name_key(column): column for column in table.columns}

    def __contains__(self, key: str) -> bool:
        return key in self.keys

    def take(self, column: Any) -> np.ndarray:
        """Return a column's numbers, NaN where it is empty or absent."""
        if column is None:
            return np.full(len(self.table), np.nan)
        self.used.append(column)
        return self.table.numbers(column, allow_missing=True)

    def __getitem__(self, key: str) -> np.ndarray:
        return self.take(self.keys.get(key))

    def series(self, stem: str, first: int = 1) -> np.ndarray:
        """Return the columns ``stem1``, ``stem2``, ... side by side."""
        columns: list[np.ndarray] = []
        while (key := f"{stem}{first + len(columns)}") in self:
            columns.append(self[key])
        later = (other for other in self.keys if re.fullmatch(rf"{stem}\d+", other))
        if columns and any(int(other[len(stem) :]) > first + len(columns) for other in later):
            self.table.fail(f"the column {key} is missing")
        return np.reshape(columns, (len(columns), len(self.table))).T


def is_parameter(column: Any) -> bool:
    """Tell whether `column` is named as a parameter of an IRT model is."""
    usual = (name for role, names in NAMES.items() for name in (role, *names))
    return bool(_NUMBERED.fullmatch(name_key(column))) or name_key(column) in map(name_key, usual)


def read_ability(
    table: Table, items: pd.Index, model: str | None, has_diagnosis: bool, slope_scale: float
) -> tuple[ItemBank | None, list[Any]]:
    """Return the IRT items in `table`, if there are any, and the columns that held them."""
    sheet = _Sheet(table)
    layout = next((read for keys, read in _LAYOUTS if all(key in sheet for key in keys)), None)
    if layout is None:
        a, b = table.find("a"), table.find("b") or sheet.keys.get("b1")
        # Beside a diagnostic model, a lone "difficulty" is more likely an author's rating.
        if a is None and (b is None or (has_diagnosis and name_key(b) not in ("b", "b1"))):
            return None, []
    stated = _stated_models(sheet, model)
    parameters = (layout or _named)(sheet, stated)
    if layout not in (None, _by_position):
        agrees = np.isin(stated, ["", *_LOGISTIC]) | (stated == parameters["model"])
        if not (agrees | (parameters["model"] == "logistic") | (stated == "pcm")).all():
            table.fail(f"its columns are not those of {name_some(set(stated[~agrees]))} items")
    for name, held in ABILITY_MODELS[model].held.items() if model in _LOGISTIC else ():
        if (np.nan_to_num(parameters.get(name, held), nan=held) != held).any():
            table.fail(f"under the model {model!r}, {name} is {held:g}, and here it is not")
    if (lacking := np.isnan(parameters.get("c", 0.0)) & (stated == "3pl")).any():
        table.fail(f"the 3PL item {name_some(items[lacking])} has no c")
    try:
        return as_bank(parameters, items, slope_scale), sheet.used
    except ValueError as error:
        table.fail(str(error))


def as_bank(parameters: Parameters, items: pd.Index, slope_scale: float = 1.0) -> ItemBank:
    """Return the bank of items with these models and parameters."""
    frame = pd.DataFrame(parameters, items)
    if slope_scale != 1:
        is_pcm = frame["model"] == "pcm"
        frame.loc[is_pcm, ["model", "a"]] = "gpcm", 1.0
        frame[frame.filter(regex=r"^a\d*$").columns] *= slope_scale
    is_logistic = parameters["model"] == "logistic"
    banks = []
    if is_logistic.any():
        a, b, c, d = frame.reindex(columns=[*"abcd"]).to_numpy(float)[is_logistic].T
        asymptotes = np.nan_to_num(c), np.nan_to_num(d, nan=1.0)
        banks.append(ItemBank.irt(a, b, *asymptotes, items=items[is_logistic]))
    if not is_logistic.all():
        rows = frame[~is_logistic].dropna(axis="columns", how="all")
        banks.append(ItemBank.from_parameters(rows["model"].to_numpy(), rows, items=rows.index))
    return banks[0] if len(banks) == 1 else ItemBank.concat(banks).subset(items)


def numbered(stem: str, values: np.ndarray, rows: Any = True) -> Parameters:
    """Return the columns of `values` as ``stem1``, ``stem2``, ..., and NaN outside `rows`."""
    return {f"{stem}{x}": np.where(rows, column, np.nan) for x, column in enumerate(values.T, 1)}


def _stated_models(sheet: _Sheet, model: str | None) -> np.ndarray:
    """Return each item's model, or an empty string where nothing states it."""
    for column in (sheet.keys[key] for key in ("irt", "itemtype", "model") if key in sheet):
        if any(name_key(text) in MODEL_NAMES for text in sheet.table.distinct(column)[1]):
            sheet.used.append(column)
            if model is None:
                return sheet.table.convert(column, _check_models)
    return np.full(len(sheet.table), model or "", object)


def _check_models(texts: list[str]) -> np.ndarray:
    for position, text in enumerate(texts):
        if name_key(text) not in MODEL_NAMES:
            raise CellError(position, f"is not one of the models {', '.join(ABILITY_MODELS)}")
    return np.array([MODEL_NAMES[name_key(text)] for text in texts], object)


def _named(sheet: _Sheet, stated: np.ndarray) -> Parameters:
    """Read psycat's own names, which are those of most programs and papers."""
    table, is_nominal = sheet.table, stated == "nominal"
    parameters = _nominal(sheet, is_nominal) if is_nominal.any() else {}
    if "a2" in sheet and not parameters:
        table.fail("the column a2 is the slope of a second ability, or of a nominal item's option")
    a = table.find("a") if "a" in sheet or not parameters else None
    stem = next((stem for stem in _STEPS if f"{stem}1" in sheet), "b")
    b, steps = table.find("b"), sheet.series(stem)
    if b is None and "d" not in sheet and not steps.size and not parameters:
        table.require("b")
    if a is None:
        _refuse_unnamed_slopes(table)
    slope, location = sheet.take(a), sheet.take(b)
    slope[(a is None) | (np.isnan(slope) & np.isin(stated, ["rasch", "pcm"]))] = 1
    table.check(slope != 0, a, "is no slope: the item would not depend on ability")
    n_steps = np.isfinite(steps).sum(axis=1)
    is_ordinal = np.isin(stated, ["grm", "gpcm", "pcm"]) & (n_steps > 0)
    if (unstated := (n_steps > 1) & ~is_ordinal).any():
        problem = 'could be a threshold or a step: give the model, "grm", "gpcm" or "pcm"'
        table.check(~unstated, sheet.keys[f"{stem}2"], problem)
    if steps.size:
        both = np.isfinite(location) & (n_steps > 0)
        table.check(~both, b, "stands beside b1: keep only the thresholds themselves")
        location = np.where((n_steps == 1) & ~is_ordinal, steps[:, 0], location)
    logistic = _logistic(sheet, slope, location, b is not None or bool(steps.size))
    is_logistic = ~is_ordinal & ~is_nominal
    for column, values in ((a, slope), (b or sheet.keys.get("d"), logistic["b"])):
        if column is not None:
            table.check(~np.isnan(values) | ~is_logistic, column, "is missing")
    return {
        "model": np.where(is_logistic, "logistic", stated),
        "a": np.where(is_nominal, np.nan, slope),
        **logistic,
        **numbered("b", steps, is_ordinal),
        **parameters,
    }


def _logistic(sheet: _Sheet, slope: np.ndarray, b: np.ndarray, has_b: bool) -> Parameters:
    """Return b, c and d. Beside b, a column d is the upper asymptote or mirt's intercept."""
    table, d = sheet.table, sheet["d"]
    lower, upper = sheet.take(table.find("c")), sheet.take(table.find("u"))
    if not has_b:
        b = -d / slope
    elif "d" in sheet and not ((d == 1) | np.isnan(d)).all():
        is_intercept = np.isclose(d, -slope * b, rtol=0.05, atol=0.05) | np.isnan(d)
        is_asymptote = ~((d <= 0.5) | (d > 1)) & np.isnan(upper)
        if is_intercept.all() and is_asymptote.all():
            table.fail("the column d could be -a b or the upper asymptote: name that u, or drop it")
        if not is_intercept.all():
            table.check(is_asymptote, sheet.keys["d"], "is neither -a b nor an upper asymptote")
            upper = d
    table.check(~((lower < 0) | (lower > 1)), table.find("c"), "is not a probability, from 0 to 1")
    return {"b": b, "c": lower, "d": upper}


def _nominal(sheet: _Sheet, rows: np.ndarray) -> Parameters:
    """Read a1, c1, ...: psycat leaves out category 0, and mirt has all, with sums of zero."""
    a, c = sheet.series("a"), sheet.series("c")
    if np.allclose(np.nansum([a[rows], c[rows]], axis=2), 0, atol=0.01):
        a, c = a[:, 1:] - a[:, :1], c[:, 1:] - c[:, :1]
    return numbered("a", a, rows) | numbered("c", c, rows)


def _refuse_unnamed_slopes(table: Table) -> None:
    for column in table.columns:
        named = isinstance(column, str) and not is_parameter(column)
        if named and not _NOT_A_SLOPE.search(name_key(column)):
            facts = read_facts(table, column)
            if facts.dtype.kind == "f" and (facts > 0).all() and (facts < 6).all():
                table.fail(
                    f"the column {column!r} could hold slopes: name it a, or add a column a of 1 "
                    "for the Rasch model"
                )


def _by_position(sheet: _Sheet, stated: np.ndarray) -> Parameters:
    """Read TestDesign's PAR1, PAR2, ...: the slope, unless it is 1, and then b and c, or steps."""
    if not np.isin(stated, [*_LOGISTIC, "grm", "gpcm", "pcm"]).all():
        sheet.table.fail("PAR1, PAR2, ... need a column MODEL of 1PL, 2PL, 3PL, PC, GPC or GR")
    values = np.pad(sheet.series("par"), [(0, 0), (0, 3)], constant_values=np.nan)
    has_no_slope, is_logistic = np.isin(stated, ["rasch", "pcm"]), np.isin(stated, _LOGISTIC)
    values[has_no_slope] = np.insert(values[has_no_slope, :-1], 0, 1.0, axis=1)
    b, c, d = (np.where(is_logistic, values[:, k], np.nan) for k in (1, 2, 3))
    models = np.where(is_logistic, "logistic", stated)
    steps = numbered("b", values[:, 1:], ~is_logistic)
    return {"model": models, "a": values[:, 0], "b": b, "c": c, "d": d, **steps}


def _mirt(sheet: _Sheet, stated: np.ndarray) -> Parameters:
    """Read mirt's slopes and intercepts: d; d1, d2, ... if graded; or d0, ... and ak0, ..."""
    if "a2" in sheet:
        sheet.table.fail("the column a2 is the slope of a second ability; a bank has one")
    a, d0, d = sheet["a1" if "a1" in sheet else "a"], sheet["d0"], sheet.series("d")
    weights = sheet.series("ak", 0)
    logistic = _logistic(sheet, a, np.array(np.nan), has_b=False)
    is_logistic, is_graded = np.isfinite(logistic["b"]), np.isnan(d0) & np.isfinite(d[:, 0])
    sheet.table.check(np.isfinite(a), sheet.keys.get("a1", sheet.keys.get("a")), "is missing")
    n_weights = np.isfinite(weights).sum(axis=1)
    whole = (n_weights == 0) | (n_weights == np.isfinite(d).sum(axis=1) + np.isfinite(d0))
    sheet.table.check(whole, sheet.keys.get("ak0"), "starts more or fewer weights than intercepts")
    is_nominal = (np.abs(weights - np.arange(weights.shape[1])) > 0).any(axis=1)
    models = np.select(
        [is_logistic, is_graded, is_nominal | (stated == "nominal")],
        ["logistic", "grm", "nominal"],
        "gpcm",
    )
    steps = np.where(is_graded[:, None], d, np.diff(d, prepend=d0[:, None])) / -a[:, None]
    is_nominal = models == "nominal"
    return {
        "model": models,
        "a": np.where(is_nominal, np.nan, a),
        **logistic,
        **numbered("b", steps, ~is_nominal),
        **numbered("a", a[:, None] * (weights[:, 1:] - weights[:, :1]), is_nominal),
        **numbered("c", d - d0[:, None], is_nominal),
    }


def _catr(model: str, steps: Callable[[_Sheet], np.ndarray]) -> Callable[..., Parameters]:
    def read(sheet: _Sheet, stated: np.ndarray) -> Parameters:
        models = np.full(len(stated), model)
        return {"model": models, "a": sheet["alphaj"], **numbered("b", steps(sheet))}

    return read


def _catr_nominal(sheet: _Sheet, stated: np.ndarray) -> Parameters:
    slopes, intercepts = numbered("a", sheet.series("alpha")), numbered("c", sheet.series("c"))
    return {"model": np.full(len(stated), "nominal"), **slopes, **intercepts}


# The columns that tell each layout, and how it is read. The first that fits is taken.
_LAYOUTS: list[tuple[tuple[str, ...], Callable[[_Sheet, np.ndarray], Parameters]]] = [
    (("par1",), _by_position),
    (("a1", "d1"), _mirt),
    (("a", "d0", "d1"), _mirt),
    (("alphaj", "betaj1"), _catr("grm", lambda s: s.series("betaj"))),
    (("alphaj", "bj", "c1"), _catr("grm", lambda s: s["bj"][:, None] - s.series("c"))),
    (("alphaj", "deltaj1"), _catr("gpcm", lambda s: s.series("deltaj"))),
    (("deltaj1",), _catr("pcm", lambda s: s.series("deltaj"))),
    (("lambdaj", "delta1"), _catr("pcm", lambda s: s["lambdaj"][:, None] + s.series("delta"))),
    (("alpha1", "c1"), _catr_nominal),
]
