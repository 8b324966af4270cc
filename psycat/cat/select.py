"""Choosing the next item, and looking at the values behind the choice."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import Seed
from .._util.settings import Setting
from .._util.types import Answers
from ..models.answers import check_answers
from ..models.bank import ItemBank, check_bank
from ..models.responses import check_responses, is_one_examinee
from ..scoring.estimators import Estimator
from ..scoring.packing import block_size, split
from .block import Block, Draws
from .constraints.content import Constraints
from .engine import Design
from .exposure import NO_COUNTS, Counts, OwnExposure
from .record import ExposureRecord, check_record
from .rules import Method

DESIGNS_KEPT = 16  # with each bank
_UNCHANGING = (type(None), str, int, float, Setting)
_FIRST = np.zeros(1, np.int64)


class TestEnded(ValueError):
    """Raised by :func:`select` when an examinee has no next item; `reason` says why.

    See Also
    --------
    select

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=60, rng=0)
    >>> try:
    ...     psycat.select(bank, {"I1": 1}, length=1)
    ... except psycat.TestEnded as ended:
    ...     print(ended.reason)
    maximum length
    """

    __test__ = False  # not a class of tests, whatever pytest makes of the name

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"the test has ended: {self.reason}"


def select(
    bank: ItemBank,
    responses: Answers | None = None,
    method: Method = None,
    *,
    record: ExposureRecord | None = None,
    rng: Seed = None,
    **settings: Any,
) -> Any:
    """Return the next item for one examinee, or for each of a table of them.

    It is the item in use with the largest value of a selection index, among those not yet answered
    that the constraints and the exposure control allow. Nothing is remembered between calls.

    Parameters
    ----------
    bank : ItemBank
        The items.
    responses : mapping, Series, DataFrame or array_like, optional
        One examinee's answers by item, or examinees x items: scores from 0, or the bank's
        ``categories``, and NaN where none was given.
    method : str, Rule or callable, optional
        A name from :func:`methods`, a :func:`rule` with options, or your own function of a
        :class:`State`. The default is ``"gini"``, or ``"fisher"`` without a diagnostic model.
    record : ExposureRecord, optional
        The uses so far, for the exposure methods that read them. It is not changed.
    rng : int or numpy.random.Generator, optional
        The source of any randomness. Give each examinee their own, or all in one table.
    **settings
        The test's settings, listed below, and options of the method such as ``weight=0.5``.

    Other Parameters
    ----------------
    length : int, optional
        The maximum number of items. The dual rules and some exposure methods need it.
    stop : stopping rule or callable, optional
        When to end early, such as ``PosteriorThreshold(0.9) | StandardError(0.3)``.
    min_length : int
        The number of items before `stop` applies.
    random_start : int
        How many of the first items are drawn at random.
    first_item : label, optional
        The item that everybody gets first, unless the constraints or a missing answer forbid it.
    start_theta : float, optional
        The ability at which the first item is chosen; by default the prior's mean.
    estimator : {"eap", "map", "ml", "wle"} or callable
        The estimator of ability, as in :func:`score`. While ``"ml"`` has no finite value, the
        weighted likelihood estimate stands in, during a test and at its end.
    final_estimator : optional
        Another estimator for the results of a live or simulated test.
    exposure : exposure method or callable, optional
        Such as ``Randomesque(5)`` or ``RestrictiveThreshold(0.2)``. Your own function takes a
        :class:`State`, the index's values (examinees x items) and the :class:`Counts` so far. It
        returns the values to choose by, with minus infinity for the items that it closes.
    constraints : Constraints, optional
        Content quotas, and items that exclude each other.

    Returns
    -------
    label or pandas.Series
        The item's label. For a table, one for each examinee: None where the test has ended, with
        the reasons by examinee in ``.attrs["end_reason"]``.

    Raises
    ------
    TestEnded
        If a single examinee's test has ended.

    See Also
    --------
    information : The values among which it chooses.
    AdaptiveTest : The same choice in a test that keeps its state.
    simulate : The same for many generated examinees.
    methods : The names of the rules.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [1, 1], [0, 1]], guess=0.1, slip=0.1)
    >>> psycat.select(bank, {0: 0})
    2
    """
    design = _design_of(bank, method, settings)
    if design.final_estimator is not None:
        raise ValueError("final_estimator has no effect on the next item: pass it to score")
    in_turn = design.exposure is not None and design.exposure.reads_counts
    counts = NO_COUNTS if record is None else check_record(record, bank).counts()
    if is_one_examinee(responses):
        if in_turn and record is None:
            raise ValueError(
                f"{design.exposure!r} needs the items' uses across examinees: pass "
                "record=psycat.ExposureRecord(bank), and add each item that you give to it"
            )
        block = _block_of_one(design, responses, rng)
        picks = design.advance(block, counts)
        if not len(picks):
            raise TestEnded(block.end_reason())
        return bank.derived(item_labels)[picks[0]]

    codes, examinees, _ = check_responses(responses, bank.items, bank.coding)
    if in_turn and record is None:
        counts = Counts(np.zeros(len(bank), np.int64), len(codes))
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
    responses: Answers | None = None,
    method: Method | Sequence[Method] | Mapping[Any, Method] = None,
    *,
    length: int | None = None,
    constraints: Constraints | None = None,
    estimator: Estimator = "eap",
    rng: Seed = None,
    **options: Any,
) -> pd.Series | pd.DataFrame:
    """Return the value of a selection index for every item, given or not; larger is better.

    Parameters
    ----------
    bank, responses, length, constraints, estimator, rng, **options
        As in :func:`select`.
    method : str, Rule or callable, or a list or mapping of them
        The index, or several. A mapping's keys name the columns.

    Returns
    -------
    pandas.Series or pandas.DataFrame
        For one examinee, a Series by item, or items x methods. For a table, examinees x items,
        or (examinee, item) x methods.

    See Also
    --------
    select, psycat.plot.indices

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
        lambda one: Design(
            bank, one, length, constraints=constraints, estimator=estimator, options=options
        ),
    )
    if is_one_examinee(responses):
        found = {n: _values(d, _block_of_one(d, responses, rng))[0] for n, d in designs.items()}
        if several:
            table = pd.DataFrame(found, bank.items)
            table.columns.name = "method"
            return table
        return pd.Series(*found.values(), bank.items, name=next(iter(found)))

    codes, examinees, _ = check_responses(responses, bank.items, bank.coding)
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


def _design_of(bank: ItemBank, method: Method, settings: Mapping[str, Any]) -> Design:
    """Return the design, which the bank keeps for the next call if no part of it can change."""
    parts = method, *settings.values()
    # By identity, since True and 1.0 equal 1 and are no lengths.
    kept, key = check_bank(bank).derived(_no_designs), (*settings, *map(id, parts))
    if known := kept.get(key):
        return known[0]
    design = Design.of(bank, method, settings)
    if all(isinstance(part, _UNCHANGING) for part in parts):
        if len(kept) >= DESIGNS_KEPT:
            kept.clear()
        kept[key] = design, parts  # which keeps their ids from being used again
    return design


def _no_designs(bank: ItemBank) -> dict[tuple[Any, ...], tuple[Design, Any]]:
    return {}


def _values(design: Design, block: Block) -> np.ndarray:
    if design.feasibility:
        design.feasibility.restrict(block)
    return block.packing.unpack(design.method.values(block))


def _block_of_one(design: Design, responses: Any, rng: Seed) -> Block:
    given, answers = check_answers(responses, design.bank)
    return design.block(_FIRST, given, answers, Draws(rng))


def _blocks(design: Design, codes: np.ndarray, examinees: pd.Index, rng: Seed) -> Iterator[Block]:
    """Yield the rows of `codes` in blocks that have answered the same number of items."""
    draws, n_items = Draws(rng), codes.shape[1]
    n_answered = (codes >= 0).sum(axis=1, dtype=np.min_scalar_type(n_items))
    size = 1 if isinstance(design.exposure, OwnExposure) else block_size(design.bank)
    for step in np.unique(n_answered):
        alike = np.flatnonzero(n_answered == step)
        for part in split(len(alike), size):
            rows = alike[part]
            own = codes[rows]
            cells = np.flatnonzero(own >= 0).reshape(len(rows), step)
            given = (cells % n_items).astype(np.int32)
            yield design.block(rows, given, own.take(cells), draws, examinees)
