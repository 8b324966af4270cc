"""The one engine behind select, live tests and simulations."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._util.checks import check_choice, check_count
from ..models.bank import ItemBank, check_bank
from .block import Block, Draws
from .constraints.content import as_constraints, feasibility_check
from .exposure import Counts, check_exposure, pick_best
from .rules import Method, as_rule, default_method, indices
from .stopping import as_stop

MAXIMUM_LENGTH = "maximum length"
NO_ITEMS = "no items left"
NO_ITEM_FITS = "no item left that the constraints allow"
AT_CAP = "every item left is at the exposure cap"

SETTINGS = ("method", "length", "min_length", "stop", "random_start", "exposure", "constraints")
_NO_PICKS = np.empty(0, np.int32)


class Design:
    """A checked description of a test: its bank, selection rule, length and controls.

    The arguments are those of :func:`psycat.select`. A design holds no state of any run.
    """

    def __init__(
        self,
        bank: ItemBank,
        method: Method = None,
        length: int | None = None,
        min_length: int = 1,
        stop: Any = None,
        random_start: int = 0,
        exposure: Any = None,
        constraints: Any = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.bank = check_bank(bank)
        self.method = as_rule(default_method(bank) if method is None else method)
        if options:
            if isinstance(self.method.method, str):  # a stray keyword may be a misspelt setting
                known = [*indices()[self.method.method].checks, *SETTINGS, "rng"]
                for option in options:
                    check_choice(option, known, "option")
            self.method = as_rule(self.method, options)
        self.length = None if length is None else check_count(length, "length")
        self.min_length = check_count(min_length, "min_length", 0, self.length or len(bank))
        self.random_start = check_count(random_start, "random_start", 0)
        self.method.check(bank, self.length)
        self.stop = None if stop is None else as_stop(stop)
        if self.stop:
            self.stop.check(bank)
        self.exposure = None if exposure is None else check_exposure(exposure)
        if self.exposure:
            self.exposure.check(bank, self.length)
            self._check_cap()
        self.constraints = None if constraints is None else as_constraints(constraints)
        self.feasibility = None
        if self.constraints is not None:
            self.feasibility = feasibility_check(
                bank, self.constraints, self.length, self.min_length, self.stop, self.exposure
            )

    def _check_cap(self) -> None:
        shortest = self.min_length if self.stop else min(self.length or 0, len(self.bank))
        rate = getattr(self.exposure, "max_rate", 1.0)
        if rate * len(self.bank) < shortest * (1 - 1e-12):
            raise ValueError(
                f"max_rate={rate:g} cannot hold: tests of {shortest} items from {len(self.bank)} "
                f"use the average item at a rate of {shortest / len(self.bank):.3g}"
            )

    def settings(self) -> dict[str, Any]:
        """Return the keyword arguments that make this design again."""
        return {name: getattr(self, name) for name in SETTINGS}

    def block(
        self,
        numbers: np.ndarray,
        given: np.ndarray,
        answers: np.ndarray,
        draws: Draws,
        labels: Sequence[Any] | None = None,
    ) -> Block:
        """Return the examinees with these `numbers`, who gave `answers` to the items `given`."""
        step = given.shape[1]
        return Block(
            self.bank, numbers, given, answers, step, self.length, draws, labels, self.feasibility
        )

    def advance(self, block: Block, counts: Counts) -> np.ndarray:
        """End the tests that are over, and return the next item of each examinee who remains."""
        if self.stop and block.step >= self.min_length:
            endings = list(self.stop.endings(block))
            if self.feasibility:
                complete = self.feasibility.satisfied(block)
                endings = [(reason, marked & complete) for reason, marked in endings]
            block.retire(endings)
        if self.length is not None and block.step >= self.length:
            block.end_all(MAXIMUM_LENGTH)
        elif block.step >= block.n_items:
            block.end_all(NO_ITEMS)
        if not block.n:
            return _NO_PICKS

        if self.feasibility:
            self.feasibility.restrict(block)
        starting = block.step < self.random_start
        values = (as_rule("random") if starting else self.method).values(block)
        if self.exposure is None or (starting and not self.exposure.controls_random_start):
            picks = pick_best(block, values, block.available).astype(np.int32)
        else:
            picks = self.exposure.pick(block, values, counts).astype(np.int32)
        if (picks[0] if block.n == 1 else picks.min()) < 0:
            stuck, capped = picks < 0, block.packing.unpack(block.available).any(axis=1)
            empty = NO_ITEM_FITS if self.feasibility else NO_ITEMS
            picks = picks[block.retire([(AT_CAP, stuck & capped), (empty, stuck)])]
        return picks

    def run(
        self, first: int, answers: np.ndarray, draws: Draws, counts: Counts, labels: Sequence[Any]
    ) -> dict[str, np.ndarray]:
        """Give whole tests to the examinees numbered from `first`.

        `answers` is examinees x all items, and an item with a missing answer is not offered.
        Returns the result variables ``administered``, ``correct`` and ``end_reason``, with as
        many steps as the maximum length or, without one, as the longest of these tests.
        """
        n, n_items = answers.shape
        shape = (n, min(self.length or n_items, n_items))
        given, correct = np.full(shape, -1, np.int32), np.full(shape, -1, np.int8)
        numbers = np.arange(first, first + n)
        block = Block(
            self.bank, numbers, given, correct, 0, self.length, draws, labels, self.feasibility
        )
        if answers.min() < 0:
            block.offer_only(answers >= 0)
        while len(picks := self.advance(block, counts)):
            block.record(picks, answers, first)
        reasons = np.empty(n, object)
        for ended, reason in block.ended:
            reasons[ended - first] = reason
        width = shape[1] if self.length else max(block.step, 1)
        rows = np.argsort(numbers, kind="stable")  # undoes the moves of those who ended early
        return {
            "administered": given[:, :width].take(rows, axis=0),
            "correct": correct[:, :width].take(rows, axis=0),
            "end_reason": reasons,
        }
