"""A live adaptive test of one examinee."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import pandas as pd

from .._util.checks import Seed, check_count, plain
from .._util.settings import from_data, to_data
from .._util.storage import MissingArgument
from ..models.bank import ItemBank
from ..scoring.score import score
from .block import Block, Draws
from .engine import Design
from .exposure import Counts
from .record import ExposureRecord, check_record
from .report import Choice, Report
from .rules import Method
from .session import Session


class AdaptiveTest(Session):
    """One examinee's adaptive test, item by item.

    Parameters
    ----------
    bank, method, length, min_length, stop, random_start, exposure, constraints, **options
        The test, as in :func:`select`. Without `length` or `stop` it runs through the bank.
    record : ExposureRecord, optional
        The uses of each item across tests, which this one adds to. The restrictive methods of
        exposure control need it.
    rng : int or numpy.random.Generator, optional
        The source of any randomness.
    number : int, optional
        Which of the examinees under `rng` this is: the test makes the random draws of that row of
        :func:`simulate`. By default the number of tests that `record` has seen, or else 0.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=30, rng=0)
    >>> test = psycat.AdaptiveTest(bank, length=20, stop=psycat.PosteriorThreshold(0.9))
    >>> while (item := test.next_item()) is not None:
    ...     test.answer(item, 1)
    >>> test.report().pattern, test.end_reason
    ('111', 'largest posterior at least 0.9')
    """

    KIND, VERSION = "test", 1

    def __init__(
        self,
        bank: ItemBank,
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
        number: int | None = None,
        **options: Any,
    ) -> None:
        design = Design(
            bank, method, length, min_length, stop, random_start, exposure, constraints, options
        )
        self._start(design, record, Draws(rng).seed, 0 if number is None else number)
        if record is not None:
            before = record.begin()
            if number is None:
                self._number: int = before

    def _start(self, design: Design, record: ExposureRecord | None, seed: int, number: int) -> None:
        if record is None and design.exposure and design.exposure.reads_counts:
            raise MissingArgument(
                f"{design.exposure!r} needs the items' uses across tests: pass "
                "record=psycat.ExposureRecord(bank, planned=...), the same one to every test"
            )
        super().__init__(design.bank.items, design.bank)
        self._design, self._draws = design, Draws(seed=seed)
        self._record = None if record is None else check_record(record, design.bank)
        self._number = check_count(number, "number", 0, 1 << 62)
        self._shown: set[int] = set()

    @property
    def bank(self) -> ItemBank:
        """The bank."""
        return self._design.bank

    def explain(self, item: Any = None) -> Choice:
        """Return why an item was chosen; by default the one waiting, or else the last one.

        Print the result for a sentence; its ``candidates`` are the index's values at that step.
        """
        with self._lock:
            self.next_item()
            shown = [turn.position for turn in self._turns]
            shown += [] if self._pending is None else [self._pending]
            if not shown or (item is not None and self.bank.position(item) not in shown):
                raise ValueError("no item was shown" if item is None else f"{item!r} was not shown")
            turn = len(shown) - 1 if item is None else shown.index(self.bank.position(item))
            block, design = self._block(turn), self._design
        if design.feasibility:
            design.feasibility.restrict(block)
        values = block.packing.unpack(design.method.values(block))[0]
        candidates = pd.Series(values, self._items, name=str(design.method))
        candidates = candidates[block.packing.unpack(block.available)[0]]
        return Choice(
            item=plain(self._items[shown[turn]]),
            step=block.step + 1,
            candidates=candidates.sort_values(ascending=False, kind="stable"),
            at_random=block.step < design.random_start or design.method.method == "random",
            exposure=design.exposure,
            constrained=len(candidates) < len(self.bank) - turn,
        )

    def report(self) -> Report:
        """Return the examinee's results so far."""
        with self._lock:
            answers, skipped, reason = self.answers, self.skipped, self._ending()
        scores = score(self.bank, answers, posterior=False).isel(examinee=0, drop=True)
        return Report(scores, answers, skipped, reason)

    def _ending(self) -> str | None:
        """Return the end reason, without showing, and so counting, another item."""
        if self._pending is not None or self._end_reason:
            return self._end_reason
        outcome = self._decide()
        return outcome if isinstance(outcome, str) else None

    def _block(self, n_turns: int) -> Block:
        turns = self._turns[:n_turns]
        answered = [turn for turn in turns if turn.correct is not None]
        given = np.array([[turn.position for turn in answered]], np.int32)
        answers = np.array([[turn.correct for turn in answered]], np.int8)
        block = self._design.block(np.array([self._number]), given, answers, self._draws)
        if len(answered) < len(turns):
            block.close(np.array([[turn.position for turn in turns]], np.int32))
        return block

    def _decide(self) -> int | str:
        block = self._block(len(self._turns))
        counts = self._record.counts() if self._record else Counts(np.zeros(0, np.int64), 1)
        picks = self._design.advance(block, counts)
        return int(picks[0]) if len(picks) else block.end_reason()

    def _choose(self) -> int | str:
        exposure, record = self._design.exposure, self._record
        in_turn = record.lock if record and exposure and exposure.reads_counts else None
        with in_turn or contextlib.nullcontext():
            outcome = self._decide()
            if isinstance(outcome, int) and outcome not in self._shown:  # as after an undo
                self._shown.add(outcome)
                if record:
                    record.add(self._items[outcome])
        return outcome

    def _describe(self) -> dict[str, Any]:
        return {
            "design": {name: to_data(value) for name, value in self._design.settings().items()},
            "seed": self._draws.seed,
            "number": self._number,
            "shown": sorted(self._shown),
        }

    @classmethod
    def _restart(cls, document: dict[str, Any], owner: Any, **options: Any) -> Self:
        test = cls.__new__(cls)
        design = Design(owner, **from_data(document["design"], options["functions"]))
        seed = check_count(document["seed"], "the seed", 0, 1 << 53)
        test._start(design, options["record"], seed, document["number"])
        test._shown = set(document["shown"])
        return test

    @classmethod
    def from_json(  # type: ignore[override]
        cls,
        text: str | bytes,
        bank: ItemBank,
        *,
        record: ExposureRecord | None = None,
        functions: Iterable[Callable[..., Any]] = (),
    ) -> Self:
        """Resume a test from :meth:`to_json`, in this process or another.

        Parameters
        ----------
        text : str
            The test's state.
        bank : ItemBank
            The bank that the test began with. Any other is refused.
        record : ExposureRecord, optional
            The record to go on adding to. The test is not counted as begun again.
        functions : list of callable
            Your own index, weight or stopping rule, if the test uses one. Code is never stored.
        """
        record = None if record is None else check_record(record, bank)
        return super().from_json(text, bank, record=record, functions=functions)

    @classmethod
    def load(  # type: ignore[override]
        cls,
        path: Any,
        bank: ItemBank,
        *,
        record: ExposureRecord | None = None,
        functions: Iterable[Callable[..., Any]] = (),
    ) -> Self:
        """Resume a test from the file that :meth:`save` wrote; see :meth:`from_json`."""
        record = None if record is None else check_record(record, bank)
        return super().load(path, bank, record=record, functions=functions)

    def __repr__(self) -> str:
        state = f"ended: {self._end_reason}" if self._end_reason else "running"
        return f"AdaptiveTest({self._design.method}, {len(self._answered())} answers, {state})"
