"""Reading an item bank from a table of parameters."""

import os
import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._util.alignment import item_order
from .._util.checks import check_choice, check_number, name_some
from .._util.labels import label_keys
from ..models.bank import ItemBank
from ..models.item_models import MODELS
from ..models.qmatrix import check_q
from . import matrix, qmatrix
from .cells import CellError, name_key
from .items import read_facts
from .table import Source, Table, read_table

_PARAMETERS = {
    "guess": ("guessing", "g", "guess est", "猜测", "추측"),
    "slip": ("slipping", "s", "slip est", "失误", "실수"),
    "a": ("a1", "slope", "discrimination", "dscrmn", "区分度", "변별도"),
    "b": ("b1", "location", "difficulty", "dffclt", "难度", "난이도"),
    "c": ("lower asymptote", "gussng"),
    "d": (),
    "u": ("upper asymptote",),
}
_NAMES = {
    "item": qmatrix.NAMES["item"],
    "model": ("item model",),
    "attributes": ("skills",),
    "pattern": (),
    "probability": ("p", "prob"),
    **_PARAMETERS,
}
_NOT_A_SLOPE = re.compile("^s[ed]|se$|err|fit|msq|^p$|pvalue")
_PATTERN_NAME = re.compile(r"[px]?[_ (]?([01]+)\)?", re.IGNORECASE)


def read_bank(
    path: Source,
    q: Source | np.ndarray | None = None,
    *,
    model: str | None = None,
    attributes: Iterable[Hashable] | None = None,
    slope_scale: float = 1.0,
    sheet: str | None = None,
    header: int | bool | None = None,
    encoding: str | None = None,
) -> ItemBank:
    """Read an item bank from a table of parameters, or from the JSON file of `ItemBank.save`.

    The table has a row for each item, and the columns of a diagnostic model, an IRT model or both:

    - ``guess`` and ``slip``, with ``model`` if not all items are DINA;
    - or a probability for each pattern, under ``000``, ``001``, ... or ``P(000)``, ``P(001)``, ...;
    - ``b``, with ``a`` and ``c`` if wanted; or ``a1``, ``d`` and ``g``, as R's mirt gives them.

    Other columns become the bank's metadata. A long table of ``item``, ``pattern`` and
    ``probability`` is read too; its patterns cover all attributes, or each item's own.

    Parameters
    ----------
    path : path or DataFrame
        The table.
    q : path, DataFrame or array, optional
        The Q-matrix. Without it, the table's columns of 0 and 1 are the attributes, or else its
        column ``attributes`` lists them, separated by commas or semicolons.
    model : str, optional
        The model of every item. With ``guess`` and ``slip``, a model other than DINA or DINO gets
        equal steps between the two.
    attributes : list of str, optional
        The columns that hold the Q-matrix, if other columns hold only 0 and 1 too.
    slope_scale : float
        The constant that multiplies the slopes: 1.702 for parameters in the normal metric.
    sheet, header, encoding : optional
        As in `read_responses`.

    Returns
    -------
    ItemBank
        With a uniform prior; see `ItemBank.with_prior` and `ItemBank.with_hierarchy`.
    """
    check_number(slope_scale, "slope_scale", 0, above=True)
    if not isinstance(path, pd.DataFrame) and str(path).lower().endswith(".json"):
        if q is not None or model is not None or attributes is not None or slope_scale != 1:
            raise ValueError(
                f"{path} is a whole bank: it takes no q, model, attributes or slope_scale"
            )
        return ItemBank.load(path)
    table = read_table(path, _NAMES, what="the bank", sheet=sheet, header=header, encoding=encoding)
    if q is not None:
        is_file = isinstance(q, str | os.PathLike)
        q = check_q(qmatrix.read_q(q, encoding=encoding) if is_file else q)
    model = None if model is None else check_choice(model, MODELS, "item model")
    if table.find("pattern") is not None:
        return _read_long(table, q, model)
    return _Columns(table).read(q, model, attributes, slope_scale)


class _Columns:
    """A wide table, whose columns are used up one by one; the rest are metadata."""

    def __init__(self, table: Table) -> None:
        unknown = [c for c in table.columns if not _is_parameter(c) and not _pattern_of(c)]
        self.item = matrix.find_labels(table, "item", unknown, ("model", "attributes", "skills"))
        self.items = matrix.row_labels(table, self.item, "item")
        self.whole, self.left = table, table.without([self.item])

    def read(self, q: Any, model: str | None, attributes: Any, slope_scale: float) -> ItemBank:
        patterns = {column: text for column in self.left.columns if (text := _pattern_of(column))}
        if all("1" in text for text in patterns.values()):  # X1 and X10 are no patterns
            patterns = {}
        bank = None
        if patterns or q is not None or attributes is not None or self.left.find("slip"):
            q = self._q_matrix(q, attributes, patterns)
            bank = self._diagnosis(q, model, patterns)
        ability = self._ability(bank is not None, slope_scale)
        if ability:
            bank = bank.with_irt(*ability) if bank else ItemBank.irt(*ability, items=self.items)
        if bank is None:
            self.whole.fail(
                f"there are no item parameters among {name_some(self.whole.columns)}: name the "
                "columns guess and slip, or a and b, or 000, 001, ..."
            )
        named = [name for name in self.left.columns if isinstance(name, str)]
        facts = {name: read_facts(self.whole, name) for name in named}
        return bank.with_metadata(facts) if facts else bank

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
            q = q.iloc[item_order(q.index, self.items, "the Q-matrix")]
            self.items = q.index if self.items.equals(pd.RangeIndex(len(q))) else self.items
            for column in [column for column in columns if column in q.columns]:
                given = self.whole.booleans(column, allow_missing=True) == 1
                self.whole.check(given == q[column].to_numpy(), column, "differs from the Q-matrix")
            return q.set_axis(self.items)
        if not columns:
            self.whole.fail("a diagnostic model needs a Q-matrix: pass q, or add its columns")
        return qmatrix.read_requirements(self.whole, self.item, columns)

    def _is_attribute(self, column: Any) -> bool:
        """Tell whether `column` is mostly 0 and 1, so that a typing error in it is reported."""
        codes, texts = self.whole.distinct(column)
        # Attributes may be called A, B and C, but parameters are constant or have decimals.
        if _is_parameter(column) and (
            len(texts) == 1 or any(re.search(r"[.,]0*[1-9]|-", t) for t in texts)
        ):
            return False
        marks = np.array([qmatrix.is_mark(text) for text in texts])
        given = np.not_equal(texts, "")[codes]
        return bool(given.any() and marks[codes][given].mean() > 0.6)

    def _listed_q(self, column: Any) -> pd.DataFrame:
        lists = [re.split(r"\s*[,;]\s*", str(text)) for text in self.whole.ids(column)]
        names = list(dict.fromkeys(name for row in lists for name in row if name))
        rows = [[int(name in row) for name in names] for row in lists]
        return pd.DataFrame(rows, self.items, names)

    def _diagnosis(self, q: pd.DataFrame, model: str | None, patterns: dict[Any, str]) -> ItemBank:
        column = self._use("model")
        if model is None and column is not None:
            models = self.whole.convert(column, _check_models)
        else:
            models = np.full(len(q), model or ("gdina" if patterns else "dina"))
        if patterns:
            self.left = self.left.without(patterns)
            if self.left.find("slip") is not None:  # the two ends repeat the probabilities
                self.left = self.left.without([self._use("slip"), self._use("guess")])
            values = matrix.stack(self.whole, list(patterns), self._probabilities)
            p = pd.DataFrame(
                values, q.index, [text.zfill(q.shape[1]) for text in patterns.values()]
            )
            return ItemBank.from_probabilities(q, p, models=models)
        if model is None and column is not None:
            self.whole.check(
                np.isin(models, ["dina", "dino"]) | (q.sum(axis=1) < 2).to_numpy(),
                column,
                "needs more than guess and slip: give the probability for each pattern",
            )
        guess, slip = (self._probabilities(self._use(role, True)) for role in ("guess", "slip"))
        banks = [
            getattr(ItemBank, name)(q.iloc[rows], guess=guess[rows], slip=slip[rows])
            for name, rows in pd.Series(models).groupby(models).indices.items()
        ]
        return banks[0] if len(banks) == 1 else ItemBank.concat(banks).subset(q.index)

    def _probabilities(self, column: Any) -> np.ndarray:
        return _probabilities(self.whole, column)

    def _ability(self, has_diagnosis: bool, slope_scale: float) -> tuple[Any, ...]:
        numbers = self.whole.numbers
        a, b = self._use("a"), self.left.find("b")
        # Beside a diagnostic model, a lone "difficulty" is more likely an author's rating.
        if a is None and (b is None or (has_diagnosis and name_key(b) != "b")):
            return ()
        slope = np.ones(len(self.items)) if a is None else numbers(a)
        if "a2" in map(name_key, self.left.columns):
            self.whole.fail("the column a2 is the slope of a second ability; a bank has one")
        b, d = self._use("b", required=self.left.find("d") is None), self._use("d")
        self.whole.check(slope != 0, a, "is no slope: the item would not depend on ability")
        # Beside b, a column d is the upper asymptote or mirt's intercept.
        if b is not None and d is not None and not np.allclose(numbers(d), 1):
            agrees = np.isclose(numbers(d), -slope * numbers(b), rtol=0.05, atol=0.05)
            self.whole.check(agrees, d, "is neither -a b nor an upper asymptote of 1")
        if (u := self._use("u")) is not None:
            self.whole.check(numbers(u) == 1, u, "is an upper asymptote other than 1")
        c = self._use("c") or self._use("guess")
        if a is None:
            self._refuse_unnamed_slopes()
        return (
            slope_scale * slope,
            -numbers(d) / slope if b is None else numbers(b),
            0.0 if c is None else self._probabilities(c),
        )

    def _refuse_unnamed_slopes(self) -> None:
        for column in self.left.columns:
            if isinstance(column, str) and not _NOT_A_SLOPE.search(name_key(column)):
                facts = read_facts(self.whole, column)
                if facts.dtype.kind == "f" and (facts > 0).all() and (facts < 6).all():
                    self.whole.fail(
                        f"the column {column!r} could hold slopes: name it a, or add a column a "
                        "of 1 for the Rasch model"
                    )


def _read_long(table: Table, q: Any, model: str | None) -> ItemBank:
    item, pattern, p = map(table.require, ("item", "pattern", "probability"))
    if q is None:
        table.fail("a long table of probabilities needs a Q-matrix: pass q")
    codes, labels = table.codes(pattern)
    texts = label_keys(labels)
    table.check(texts.str.fullmatch("[01]+")[codes], pattern, "is not a pattern of 0 and 1")
    wide = matrix.spread(table, matrix.pairs(table, item, pattern), _probabilities(table, p))
    wide.columns = texts
    q = q.iloc[item_order(q.index, wide.index, "the Q-matrix")].set_axis(wide.index)
    if len(texts) == 2 ** q.shape[1] and wide.notna().all(axis=None):
        wide.columns = texts.str.zfill(q.shape[1])
        return ItemBank.from_probabilities(q, wide, models=model or "gdina")
    tables = [
        {text.zfill(width): value for text, value in row.dropna().items()}
        for (_, row), width in zip(wide.iterrows(), q.sum(axis=1), strict=True)
    ]
    return ItemBank.gdina(q, tables, models=model or "gdina")


def _probabilities(table: Table, column: Any) -> np.ndarray:
    values = table.numbers(column)
    table.check((values >= 0) & (values <= 1), column, "is not a probability, from 0 to 1")
    return values


def _check_models(texts: list[str]) -> np.ndarray:
    for position, text in enumerate(texts):
        if name_key(text) not in MODELS:
            raise CellError(position, f"is not one of the item models: {', '.join(MODELS)}")
    return np.array([name_key(text) for text in texts])


def _is_parameter(column: Any) -> bool:
    names = (name for role, usual in _PARAMETERS.items() for name in (role, *usual))
    return name_key(column) in map(name_key, names)


def _pattern_of(column: Any) -> str | None:
    """Return the pattern that heads a column; a spreadsheet may have dropped its leading zeros."""
    match = _PATTERN_NAME.fullmatch(column) if isinstance(column, str) else None
    return match[1] if match else None
