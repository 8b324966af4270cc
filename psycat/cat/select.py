"""Choosing the next item, and looking at the values behind the choice."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import Seed
from ..models.answers import check_answers
from ..models.bank import ItemBank
from ..models.responses import check_responses, is_one_examinee
from ..scoring.packing import block_size, split
from .block import Block, Draws
from .engine import Design
from .exposure import Counts
from .record import ExposureRecord, check_record
from .rules import Method

_FIRST = np.zeros(1, np.int64)
_NO_COUNTS = Counts(np.zeros(0, np.int64), 1)


class TestEnded(ValueError):
    """Raised by :func:`select` when an examinee has no next item; `reason` says why."""

    __test__ = False  # not a class of tests, whatever pytest makes of the name

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"the test has ended: {self.reason}"


def select(
    bank: ItemBank,
    responses: Any = None,
    method: Method = None,
    *,
    length: int | None = None,
    min_length: int = 1,
    stop: Any = None,
    random_start: int = 0,
    exposure: Any = None,
    record: ExposureRecord | None = None,
    constraints: Any = None,
    rng: Seed = None,
    **options: Any,
) -> Any:
    """Return the next item for one examinee, or for each of a table of them.

    Parameters
    ----------
    bank : ItemBank
        The items.
    responses : mapping, Series, DataFrame or array_like, optional
        One examinee's answers by item, or examinees x items: 1 right, 0 wrong, NaN not given.
    method : str, Rule or callable, optional
        A name from :func:`methods`, a :func:`rule` with options, or your own function of a
        :class:`State`. The default is ``"gini"``, or ``"fisher"`` without a diagnostic model.
    length : int, optional
        The maximum number of items. The dual rules and some exposure methods need it.
    min_length : int
        The number of items before `stop` applies.
    stop : stopping rule or callable, optional
        When to end early, such as ``PosteriorThreshold(0.9) | StandardError(0.3)``.
    random_start : int
        How many of the first items are drawn at random.
    exposure : exposure method, optional
        Such as ``Randomesque(5)`` or ``RestrictiveThreshold(0.2)``.
    record : ExposureRecord, optional
        The uses so far, for the restrictive methods. It is read and not changed.
    constraints : Constraints, optional
        Content quotas, and items that exclude each other.
    rng : int or numpy.random.Generator, optional
        The source of any randomness. Give each examinee their own, or all in one table.
    **options
        Options of the method, such as ``weight=0.5``.

    Returns
    -------
    label or pandas.Series
        The item's label. For a table, one for each examinee: None where the test has ended, with
        the reasons by examinee in ``.attrs["end_reason"]``.

    Raises
    ------
    TestEnded
        If a single examinee's test has ended.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [1, 1], [0, 1]], guess=0.1, slip=0.1)
    >>> psycat.select(bank, {0: 0})
    2
    """
    design = Design(
        bank, method, length, min_length, stop, random_start, exposure, constraints, options
    )
    counts = _NO_COUNTS if record is None else check_record(record, bank).counts()
    if is_one_examinee(responses):
        block = _block_of_one(design, responses, rng)
        picks = design.advance(block, _or_fresh(counts, design, 1))
        if not len(picks):
            raise TestEnded(block.end_reason())
        return bank.derived(item_labels)[picks[0]]

    codes, examinees, _ = check_responses(responses, bank.items)
    counts = _or_fresh(counts, design, len(codes))
    positions, reasons = np.full(len(codes), -1), {}
    for block in _blocks(design, codes, examinees, rng):
        picks = design.advance(block, counts)
        positions[block.numbers] = picks
        for numbers, reason in block.ended:
            reasons.update(dict.fromkeys(examinees[numbers].tolist(), reason))
    if reasons:
        labels = np.array([*bank.derived(item_labels), None], object)[positions]
        chosen = pd.Series(labels, examinees, dtype=object, name="item")
    else:
        chosen = pd.Series(bank.items[positions], examinees, name="item")
    chosen.attrs["end_reason"] = reasons
    return chosen


def information(
    bank: ItemBank,
    responses: Any = None,
    method: Method = None,
    *,
    length: int | None = None,
    constraints: Any = None,
    rng: Seed = None,
    **options: Any,
) -> pd.Series | pd.DataFrame:
    """Return the value of a selection index for every item, given or not; larger is better.

    Parameters
    ----------
    bank, responses, length, constraints, rng, **options
        As in :func:`select`.
    method : str, Rule or callable, or a list or mapping of them
        The index, or several. A mapping's keys name the columns.

    Returns
    -------
    pandas.Series or pandas.DataFrame
        For one examinee, a Series by item, or items x methods. For a table, examinees x items,
        or (examinee, item) x methods.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [1, 1]], guess=0.1, slip=0.1)
    >>> psycat.information(bank, method="gdi").round(2).tolist()
    [0.16, 0.12]
    """
    several = isinstance(method, list | tuple | Mapping)
    designs = name_designs(
        method if several else [method],
        lambda one: Design(bank, one, length, constraints=constraints, options=options),
    )
    if is_one_examinee(responses):
        found = {n: _values(d, _block_of_one(d, responses, rng))[0] for n, d in designs.items()}
        if several:
            return pd.DataFrame(found, bank.items).rename_axis(columns="method")
        return pd.Series(*found.values(), bank.items, name=next(iter(found)))

    codes, examinees, _ = check_responses(responses, bank.items)
    found = {name: np.empty(codes.shape) for name in designs}
    for name, design in designs.items():
        for block in _blocks(design, codes, examinees, rng):
            found[name][block.numbers] = _values(design, block)
    if several:
        rows = pd.MultiIndex.from_product([examinees, bank.items])
        columns = {name: values.ravel() for name, values in found.items()}
        table = pd.DataFrame(columns, rows, copy=False)
        table.columns.name = "method"
        return table
    return pd.DataFrame(*found.values(), examinees, bank.items, copy=False)


def name_designs(methods: Any, make: Any) -> dict[Any, Any]:
    """Return ``make(method)`` for each of a list or mapping of methods, under distinct names."""
    if isinstance(methods, Mapping):
        designs = {name: make(method) for name, method in methods.items()}
    else:
        designs = {}
        for design in map(make, methods):
            name, copies = str(design.method), 1
            while name in designs:  # two lambdas, say
                copies += 1
                name = f"{design.method} ({copies})"
            designs[name] = design
    if not designs:
        raise ValueError("the list of methods is empty")
    return designs


def item_labels(bank: ItemBank) -> list[Any]:
    """Return the items' labels as plain Python values."""
    return list(bank.items.tolist())


def _values(design: Design, block: Block) -> np.ndarray:
    if design.feasibility:
        design.feasibility.restrict(block)
    return block.packing.unpack(design.method.values(block))


def _or_fresh(counts: Counts, design: Design, n: int) -> Counts:
    if counts is _NO_COUNTS and design.exposure:
        return Counts(np.zeros(len(design.bank), np.int64), n)
    return counts


def _block_of_one(design: Design, responses: Any, rng: Seed) -> Block:
    given, answers = check_answers(responses, design.bank)
    return design.block(_FIRST, given, answers, Draws(rng))


def _blocks(design: Design, codes: np.ndarray, examinees: pd.Index, rng: Seed) -> Iterator[Block]:
    """Yield the rows of `codes` in blocks that have answered the same number of items."""
    draws, n_items = Draws(rng), codes.shape[1]
    n_answered = (codes >= 0).sum(axis=1, dtype=np.min_scalar_type(n_items))
    for step in np.unique(n_answered):
        alike = np.flatnonzero(n_answered == step)
        for part in split(len(alike), block_size(design.bank)):
            rows = alike[part]
            own = codes[rows]
            cells = np.flatnonzero(own >= 0).reshape(len(rows), step)
            given = (cells % n_items).astype(np.int32)
            yield design.block(rows, given, own.take(cells), draws, examinees)
