"""Reading an item bank from a table of parameters."""

import os
import re
from typing import Any

import numpy as np
import pandas as pd

from .._util.alignment import item_order
from .._util.checks import check_choice, check_number, name_some, plain
from .._util.labels import label_keys
from .._util.types import Labels
from ..models.ability_models import ABILITY_MODELS
from ..models.bank import ItemBank
from ..models.contents import IN_USE, STANDINGS
from ..models.diagnostic_models import MODELS
from ..models.patterns import Levels
from ..models.qmatrix import by_step, check_q, step_starts
from . import flexmirt, irt_parameters, matrix, qmatrix
from .cells import CellError, is_number, name_key
from .delimited import decode
from .files import read_bytes
from .items import read_facts
from .lists import read_lists
from .table import Source, Table, read_table

_ENDS = {
    "guess": ("guessing", "g", "guess est", "猜测", "추측"),
    "slip": ("slipping", "s", "slip est", "失误", "실수"),
}
_NAMES = {
    "item": qmatrix.NAMES["item"],
    "step": ("cat",),
    "model": ("item model",),
    "attributes": ("skills",),
    "pattern": (),
    "probability": ("p", "prob"),
    "another program's": ("par1", "alphaj", "betaj1", "deltaj1", "b1", "d1"),
    **_ENDS,
    **irt_parameters.NAMES,
}
_BY_ATTRIBUTE = re.compile(r"(effects?|r_star)\[(.+)\]")
_PATTERN_NAME = re.compile(r"[px]?[_ (]?(\d+)\)?", re.IGNORECASE)


def read_bank(
    path: Source,
    q: Source | np.ndarray | None = None,
    *,
    model: str | None = None,
    attributes: Labels | None = None,
    levels: Levels = None,
    slope_scale: float = 1.0,
    sheet: str | None = None,
    header: int | bool | None = None,
    encoding: str | None = None,
) -> ItemBank:
    """Read an item bank from a table of parameters, or from the JSON file of `ItemBank.save`.

    The table has a row for each item, and the columns of a diagnostic model, an IRT model or both:

    - ``guess`` and ``slip``, with ``model`` if not all items are DINA;
    - or a probability for each pattern, under ``000``, ``001``, ... or ``P(000)``, ``P(001)``, ...;
    - ``b``, with ``a``, ``c`` and ``d`` if wanted; ``b1``, ``b2``, ... for polytomous items.

    Sequential items have a row for each ``step``. The parameter tables of mirt, catR, TestDesign
    and flexMIRT are recognised. A long table of ``item``, ``pattern`` and ``probability`` is read
    too; its patterns cover all attributes, or each item's own.

    The columns ``standing``, ``reason`` and ``categories`` are read as `ItemBank.to_frame` has
    them. Any others become the bank's metadata.

    Parameters
    ----------
    path : path or DataFrame
        The table.
    q : path, DataFrame or array, optional
        The Q-matrix. Without it, the table's columns of 0 and 1 are the attributes, or else its
        column ``attributes`` lists them, separated by commas or semicolons.
    model : str, optional
        The model of every item, of attributes or of ability. With ``guess`` and ``slip``, a model
        other than DINA or DINO gets equal steps between the two.
    attributes : list of str, optional
        The columns that hold the Q-matrix, if other columns hold only 0 and 1 too.
    levels : int or one for each attribute, optional
        The attributes' numbers of levels, as in `read_q`.
    slope_scale : float
        The constant that multiplies the slopes: 1.702 for parameters in the normal metric.
    sheet, header, encoding : optional
        As in `read_responses`.

    Returns
    -------
    ItemBank
        With a uniform prior; see `ItemBank.with_prior` and `ItemBank.with_hierarchy`.

    See Also
    --------
    write_bank, ItemBank.from_parameters

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> table = pd.DataFrame({"item": ["E1"], "a": [1.2], "b1": [-0.5], "b2": [0.8]})
    >>> psycat.read_bank(table, model="gpcm").n_categories.tolist()
    [3]
    """
    check_number(slope_scale, "slope_scale", 0, above=True)
    diagnostic = any(option is not None for option in (q, attributes, levels))
    name = "" if isinstance(path, pd.DataFrame) else str(path).lower()
    if name.endswith(".json"):
        if diagnostic or model is not None or slope_scale != 1:
            raise ValueError(f"{path} is a whole bank: it takes no q, model or other such option")
        return ItemBank.load(path)  # type: ignore[arg-type]
    if name.endswith((".txt", ".prm")) and flexmirt.is_flexmirt(text := _text(path, encoding)):
        if diagnostic or model is not None:
            raise ValueError(f"{path} holds flexMIRT's models: it takes no q, model or attributes")
        return flexmirt.read_flexmirt(text, path, slope_scale)
    table = read_table(path, _NAMES, what="the bank", sheet=sheet, header=header, encoding=encoding)
    if isinstance(q, str | os.PathLike):
        q = qmatrix.read_q(q, levels=levels, encoding=encoding)
    q = None if q is None else check_q(q, levels=levels)
    if model is not None:
        model = check_choice(model, [*MODELS, *ABILITY_MODELS], "item model")
    if table.find("pattern") is not None:
        return _read_long(table, q, model, levels)
    return _Columns(table, levels).read(q, model, attributes, slope_scale)


def _text(path: Any, encoding: str | None) -> str:
    try:
        return decode(read_bytes(path), encoding)
    except ValueError:
        return ""  # read_table says why


class _Columns:
    """A wide table, whose columns are used up one by one; the rest are metadata."""

    def __init__(self, table: Table, levels: Levels) -> None:
        self.levels, self.step = levels, None
        unknown = [c for c in table.columns if not _is_parameter(c) and not self._pattern_of(c)]
        remarks = ("model", "attributes", "skills", "itemtype", "standing", "group")
        self.item = matrix.find_labels(table, "item", unknown, remarks)
        if self.item is not None and (step := qmatrix.find_step(table, self.item, unknown)):
            self.step, self.rows = step, qmatrix.read_steps(table, self.item, step)
            order = np.lexsort([self.rows.get_level_values(1), table.codes(self.item)[0]])
            table, self.rows = table.take(order), self.rows[order]
        else:
            self.rows = matrix.row_labels(table, self.item, "item")
        self.whole, self.left = table, table.without([self.item, self.step])

    def read(self, q: Any, model: str | None, attributes: Any, slope_scale: float) -> ItemBank:
        patterns = {
            column: text for column in self.left.columns if (text := self._pattern_of(column))
        }
        if all(text.strip("0") for text in patterns.values()):  # X1 and X10 are no patterns
            patterns = {}
        bank = None
        if patterns or q is not None or attributes is not None or self.left.find("slip"):
            q = self._q_matrix(q, attributes, patterns)
            bank = self._diagnosis(q, model if model in MODELS else None, patterns)
        elif model in MODELS or self.levels is not None:
            self.whole.fail("a diagnostic model needs guess and slip, or patterns' probabilities")
        items, firsts = step_starts(self.rows, self.whole.source)
        if self.step is not None:
            if bank is None:
                self.whole.fail("an IRT item has one row, with its steps in b1, b2, ...")
            self.left = self.left.take(firsts[:-1])
        irt = model if model in ABILITY_MODELS else None
        ability, used = irt_parameters.read_ability(self.left, items, irt, bool(bank), slope_scale)
        if ability is not None:
            bank = ability if bank is None else bank.with_irt(ability)
        if bank is None or (ability is None and (irt or slope_scale != 1)):
            self.whole.fail(
                f"there are no {'item' if bank is None else 'IRT'} parameters among "
                f"{name_some(self.whole.columns)}: name the columns guess and slip, or a and b, or "
                "000, 001, ..."
            )
        return _with_facts(bank, self.left.without(used))

    def _pattern_of(self, column: Any) -> str | None:
        """Return the pattern that heads a column; a spreadsheet may have dropped its zeros."""
        match = _PATTERN_NAME.fullmatch(column) if isinstance(column, str) else None
        return match[1] if match and (self.levels or not match[1].strip("01")) else None

    def _use(self, role: str, required: bool = False) -> Any:
        column = self.left.require(role) if required else self.left.find(role)
        self.left = self.left.without([column])
        return column

    def _q_matrix(self, q: Any, attributes: Any, patterns: dict[Any, str]) -> pd.DataFrame:
        listed = self._use("attributes")
        if attributes is not None:
            columns = [self.left.require("attribute", name) for name in matrix.as_list(attributes)]
        elif q is not None:
            columns = [column for column in self.left.columns if column in q.columns]
            columns = [column for column in columns if self._is_attribute(column)]
        elif listed is not None and not patterns:
            return self._listed_q(listed)
        else:
            columns = [c for c in self.left.columns if c not in patterns and self._is_attribute(c)]
        self.left = self.left.without(columns)
        if q is not None:
            q = _in_order(q, self.rows)
            self.rows = q.index if self.rows.equals(pd.RangeIndex(len(q))) else self.rows
            for column in [column for column in columns if column in q.columns]:
                given = self.whole.convert(column, qmatrix.parse_levels)
                self.whole.check(given == q[column].to_numpy(), column, "differs from the Q-matrix")
            return q.set_axis(self.rows)
        if not columns:
            self.whole.fail("a diagnostic model needs a Q-matrix: pass q, or add its columns")
        return qmatrix.read_requirements(self.whole, self.item, columns, self.step, self.levels)

    def _is_attribute(self, column: Any) -> bool:
        """Tell whether `column` is mostly 0 and 1, so that a typing error in it is reported."""
        codes, texts = self.whole.distinct(column)
        # Attributes may be called A, B and C, but parameters are constant or have decimals.
        if column == "max_score" or (
            _is_parameter(column)
            and (len(texts) == 1 or any(re.search(r"[.,]0*[1-9]|-", t) for t in texts))
        ):
            return False
        has_levels = self.levels is not None
        marks = np.array([qmatrix.is_mark(t) or (has_levels and t in [*"23456789"]) for t in texts])
        given = np.not_equal(texts, "")[codes]
        return bool(given.any() and marks[codes][given].mean() > 0.6)

    def _listed_q(self, column: Any) -> pd.DataFrame:
        """Read lists such as ``add, carry``, or ``add>=2`` for a level."""
        separator = ";" if any(";" in text for text in self.whole.distinct(column)[1]) else ","
        row, codes, labels = read_lists(self.whole, column, separator).explode()
        parts = label_keys(labels).to_series().str.extract(r"(.*?)(?:>=(\d+))?$")
        (attribute, names), level = (
            parts[0].factorize(),
            parts[1].astype(float).fillna(1).to_numpy(int),
        )
        q = np.zeros((len(self.rows), len(names)), int)
        np.maximum.at(q, (row, attribute[codes]), level[codes])
        return pd.DataFrame(q, self.rows, names.tolist())

    def _diagnosis(self, q: pd.DataFrame, model: str | None, patterns: dict[Any, str]) -> ItemBank:
        column, levels = self._use("model"), self.levels
        if model is None and column is not None:
            models = self.whole.convert(column, _check_models)
        else:
            models = np.full(len(q), model or ("gdina" if patterns else "dina"))
        if any(_BY_ATTRIBUTE.fullmatch(str(name)) for name in self.left.columns):
            return self._from_own_parameters(q, models, patterns)
        if patterns:
            self.left = self.left.without(patterns)
            if self.left.find("slip") is not None:  # the two ends repeat the probabilities
                self.left = self.left.without([self._use("slip"), self._use("guess")])
            values = matrix.stack(self.whole, list(patterns), self._probabilities)
            p = pd.DataFrame(values, q.index, list(patterns.values()))
            return _from_patterns(self.whole, q, p, models, levels)
        if model is None and column is not None:
            self.whole.check(
                np.isin(models, ["dina", "dino"]) | ((q > 0).sum(axis=1) < 2).to_numpy(),
                column,
                "needs more than guess and slip: give the probability for each pattern",
            )
        guess, slip = (_probabilities(self.whole, self._use(role, True)) for role in _ENDS)
        if len(kinds := set(models)) == 1:
            return getattr(ItemBank, kinds.pop())(q, guess=guess, slip=slip, levels=levels)
        tables: list[Any] = [None] * len(q)
        for name, rows in pd.Series(models).groupby(models).indices.items():
            own = q.iloc[rows].set_axis(rows)
            part = getattr(ItemBank, name)(own, guess=guess[rows], slip=slip[rows], levels=levels)
            split = np.split(part.diagnosis.tables, part.diagnosis.starts[1 : len(rows)])
            for row, table in zip(rows, split, strict=True):
                tables[row] = table
        return ItemBank.gdina(q, tables, models=models, levels=levels)

    def _from_own_parameters(self, q: pd.DataFrame, models: Any, patterns: Any) -> ItemBank:
        """Read what `ItemBank.parameters` gives, in which an effect is named by its attribute."""
        plain_names = {name for model in MODELS.values() for name in model.start(2, 1)}
        rank = (q > 0).cumsum(axis=1).where(q > 0, 0).rename(columns=str)
        parameters: dict[str, np.ndarray] = {}
        for column in self.left.columns:
            match = _BY_ATTRIBUTE.fullmatch(str(column))
            if match is None and column not in plain_names and column not in patterns:
                continue
            values = self.whole.numbers(column, allow_missing=True)
            self.left = self.left.without([column])
            if match is None:
                parameters[column] = values
                continue
            ranks = rank[match[2]].to_numpy() if match[2] in rank else np.zeros(len(q), int)
            self.whole.check((ranks > 0) | np.isnan(values), column, "is not in the Q-matrix")
            for k in np.unique(ranks[ranks > 0]):
                own = parameters.setdefault(f"{match[1]}[{k}]", np.full(len(q), np.nan))
                own[ranks == k] = values[ranks == k]
        return ItemBank.from_parameters(models, parameters, q, levels=self.levels)

    def _probabilities(self, column: Any) -> np.ndarray:
        return _probabilities(self.whole, column, allow_missing=True)


def _in_order(q: pd.DataFrame, rows: pd.Index) -> pd.DataFrame:
    """Return the rows of `q` that belong to `rows`; an item's own serves for all its steps."""
    items, firsts = step_starts(rows)
    own, starts = step_starts(q.index)
    order, counts = item_order(own, items, "the Q-matrix"), np.diff(firsts)
    if q.index.nlevels == 1:
        return q.iloc[order.repeat(counts)]
    if (faulty := np.diff(starts)[order] != counts).any():
        raise ValueError(f"the Q-matrix gives other steps to the item {name_some(items[faulty])}")
    return q.iloc[(starts[order] - firsts[:-1]).repeat(counts) + np.arange(len(rows))]


def _from_patterns(
    table: Table, q: pd.DataFrame, p: pd.DataFrame, models: Any, levels: Levels
) -> ItemBank:
    """Return items from probabilities by pattern: of all attributes, or of each item's own."""
    widths = (q > 0).sum(axis=1)
    try:
        if p.notna().all(axis=None) and p.shape[1] != 2 ** widths.max() * (widths.nunique() == 1):
            p = p.set_axis(p.columns.str.zfill(q.shape[1]), axis=1)
            return ItemBank.from_probabilities(q, p, models=models, levels=levels)
        names = p.columns.tolist()
        tables = [
            {name.zfill(width): x for name, x in zip(names, row, strict=True) if x == x}
            for row, width in zip(p.to_numpy().tolist(), widths, strict=True)
        ]
        return ItemBank.gdina(q, tables, models=models, levels=levels)
    except ValueError as error:
        table.fail(str(error))


def _with_facts(bank: ItemBank, table: Table) -> ItemBank:
    """Add the items' categories and standing, and the other columns as metadata."""
    used = []
    if "max_score" in table.columns:
        problem = "is not the highest score that the item's parameters give"
        table.check(table.numbers("max_score") == bank.n_categories - 1, "max_score", problem)
        used.append("max_score")
    if "categories" in table.columns and _holds_categories(bank, table):
        bank = bank.with_categories(
            {i: own for i, own in zip(bank.items, _categories(table), strict=True) if own}
        )
        used.append("categories")
    if (column := table.find("standing")) is not None:
        reason = table.find("reason")
        standing = table.convert(column, _check_standings)
        reasons = [""] * len(table) if reason is None else table.ids(reason, allow_missing=True)
        idle = pd.DataFrame({"standing": standing, "reason": reasons}, bank.items).fillna("")
        for (name, why), items in idle[standing != IN_USE].groupby(["standing", "reason"]):
            bank = bank.with_standing(items.index, name, why)
        used += [column, reason]
    named = [name for name in table.columns if isinstance(name, str) and name not in used]
    return bank.with_metadata({name: read_facts(table, name) for name in named}) if named else bank


def _categories(table: Table) -> list[list[Any]]:
    codes, lists = read_lists(table, "categories", ";")
    numbers = [all(is_number(str(label)) for label in own) for own in lists]
    lists = [
        [plain(pd.to_numeric(x)) for x in o] if n else o
        for o, n in zip(lists, numbers, strict=True)
    ]
    return [lists[code] for code in codes]


def _holds_categories(bank: ItemBank, table: Table) -> bool:
    """Tell the labels of scores from their number, or from content areas."""
    return bool((np.array(list(map(len, _categories(table)))) == bank.n_categories).any())


def _read_long(table: Table, q: Any, model: str | None, levels: Levels) -> ItemBank:
    item, pattern, p = map(table.require, ("item", "pattern", "probability"))
    if q is None:
        table.fail("a long table of probabilities needs a Q-matrix: pass q")
    codes, labels = table.codes(pattern)
    texts = label_keys(labels)
    valid = texts.str.fullmatch("[01]+" if levels is None else r"\d+")
    table.check(valid[codes], pattern, "is not a pattern of 0 and 1")
    table.check_spelling(item)
    step = table.find("step")
    row, rows = (
        table.codes(item) if step is None else qmatrix.read_steps(table, item, step).factorize()
    )
    index = pd.MultiIndex([rows.to_flat_index(), texts], [row, codes])
    wide = matrix.spread(table, index, _probabilities(table, p)).set_axis(rows)
    wide = wide if step is None else by_step(wide, table.source)
    q = _in_order(q, wide.index).set_axis(wide.index)
    return _from_patterns(table, q, wide, model or "gdina", levels)


def _probabilities(table: Table, column: Any, allow_missing: bool = False) -> np.ndarray:
    values = table.numbers(column, allow_missing=allow_missing)
    table.check(~((values < 0) | (values > 1)), column, "is not a probability, from 0 to 1")
    return values


def _check_models(texts: list[str]) -> np.ndarray:
    for position, text in enumerate(texts):
        if name_key(text) not in MODELS:
            raise CellError(position, f"is not one of the item models: {', '.join(MODELS)}")
    return np.array([name_key(text) for text in texts])


def _check_standings(texts: list[str]) -> np.ndarray:
    known = {name_key(name): name for name in STANDINGS} | {"": IN_USE}
    for position, text in enumerate(texts):
        if name_key(text) not in known:
            raise CellError(position, f"is none of {name_some(STANDINGS)}")
    return np.array([known[name_key(text)] for text in texts], object)


def _is_parameter(column: Any) -> bool:
    names = (name for role, usual in _ENDS.items() for name in (role, *usual))
    return irt_parameters.is_parameter(column) or name_key(column) in map(name_key, names)
