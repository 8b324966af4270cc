"""The one engine behind select, live tests and simulations."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import InitVar, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .._util.checks import check_choice, check_count, check_number
from .._util.threads import check_interrupt
from ..models.bank import ItemBank, check_bank
from ..scoring.estimators import check_estimator, estimate
from ..scoring.likelihood import Likelihood
from ..scoring.packing import Packing, block_size
from ..scoring.results import Collector, to_dataset, without_estimates
from .block import Block, Draws
from .constraints.content import as_constraints, feasibility_check
from .exposure import Counts, check_exposure, pick_best
from .rules import Method, as_rule, default_method, indices
from .state import ABILITY, DRAWS, MODE, needs_of
from .stopping import as_stop

if TYPE_CHECKING:
    import xarray as xr

MAXIMUM_LENGTH = "maximum length"
NO_ITEMS = "no items left"
NO_ITEM_FITS = "no item left that the constraints allow"
AT_CAP = "every item left is at the exposure cap"

_NO_PICKS = np.empty(0, np.int32)


@dataclass(eq=False, repr=False)
class Design:
    """A checked description of a test. It holds no state of any run.

    The fields after `bank` are the one list of a test's settings: :func:`psycat.select`, where they
    are documented, live tests, simulations and studies all pass theirs on to it. Each is replaced
    by its checked form.
    """

    bank: ItemBank
    method: Any = None
    length: int | None = None
    min_length: int = 1
    stop: Any = None
    random_start: int = 0
    exposure: Any = None
    constraints: Any = None
    estimator: Any = "eap"
    final_estimator: Any = None
    start_theta: float | None = None
    first_item: Any = None
    options: InitVar[Mapping[str, Any] | None] = None

    @classmethod
    def of(cls, bank: ItemBank, method: Method, keywords: Mapping[str, Any]) -> Self:
        """Return the design of a user's `keywords`: its settings, and the method's options."""
        return cls(bank, method, **split_options(keywords)).without_idle_settings()

    def without_idle_settings(self) -> Self:
        """Return `self`, or refuse a setting that has no effect.

        A stored test may hold one, and so may a cell of a study that varies another setting.
        """
        if self.min_length > 1 and self.stop is None and (self.length or not self.feasibility):
            raise ValueError(
                "min_length says when a stopping rule may first end the test, and there is none: "
                "pass stop=..., or leave min_length out"
            )
        if self.length and self.random_start > self.length:
            raise ValueError(f"random_start is {self.random_start}, but length is {self.length}")
        if (
            self.first_item is not None
            and not self.bank.in_use[self.bank.position(self.first_item)]
        ):
            raise ValueError(f"the first item, {self.first_item!r}, is not in use")
        reads_theta = ABILITY in self.method.needs or (
            self.bank.has_irt and callable(self.method.method)
        )
        if self.start_theta is not None and (
            self.random_start or self.first_item is not None or not reads_theta
        ):
            raise ValueError(
                "start_theta has no effect unless a rule for ability chooses the first item"
            )
        if (
            self.first_item is not None
            and self.exposure
            and (self.exposure.reads_counts or hasattr(self.exposure, "max_rate"))
        ):
            raise ValueError("everybody gets first_item, so the exposure cap cannot hold")
        return self

    def __post_init__(self, options: Mapping[str, Any] | None) -> None:
        bank = check_bank(self.bank)
        self.method = as_rule(default_method(bank) if self.method is None else self.method)
        if options:
            if isinstance(self.method.method, str):  # a stray keyword may be a misspelt setting
                known = [*indices()[self.method.method].checks, *SETTINGS, "rng"]
                for option in options:
                    check_choice(option, known, "option")
            self.method = as_rule(self.method, options)
        self.n_in_use = len(bank) - len(bank.contents.standing)
        if not self.n_in_use:
            raise ValueError("no item of this bank is in use: see bank.standing")
        self.length = None if self.length is None else check_count(self.length, "length")
        self.min_length = check_count(self.min_length, "min_length", 0, self.length or len(bank))
        self.random_start = check_count(self.random_start, "random_start", 0)
        self.method.check(bank, self.length)
        if self.stop is not None:
            self.stop = as_stop(self.stop)
            self.stop.check(bank)
        if self.exposure is not None:
            self.exposure = check_exposure(self.exposure)
            self.exposure.check(bank, self.length)
            self._check_cap()
        self._check_estimation()
        self.feasibility = None
        if self.constraints is not None:
            self.constraints = as_constraints(self.constraints)
            self.feasibility = feasibility_check(
                bank, self.constraints, self.length, self.min_length, self.stop, self.exposure
            )

    def _check_estimation(self) -> None:
        bank = self.bank
        self.estimator = check_estimator(self.estimator, bank)
        if self.final_estimator is not None:
            self.final_estimator = check_estimator(self.final_estimator, bank, "final_estimator")
        if self.start_theta is not None:
            self.start_theta = check_number(self.start_theta, "start_theta")
        cuts = self.stop.cuts if self.stop else []
        if len({rule.cut for rule in cuts}) > 1:
            raise ValueError(f"a test classifies at one cut score, and {self.stop!r} has several")
        self.cut = cuts[0] if cuts else None

    @property
    def _needs(self) -> frozenset[str]:
        own = (needs_of(f) - {MODE} for f in (self.estimator, self.final_estimator) if callable(f))
        return frozenset(self.method.needs.union(self.stop.needs if self.stop else (), *own))

    @property
    def answers_only(self) -> bool:
        """Whether each next item follows from the answers so far, and the draw of a tied mode."""
        return not (self.exposure or self.random_start or DRAWS in self._needs)

    @property
    def draws_mode(self) -> bool:
        """Whether the test may depend on a draw among tied modes."""
        return MODE in self._needs and self.bank.has_diagnosis and not self.bank.is_nonparametric

    @property
    def block_size(self) -> int:
        """How many to test side by side; half as many where a user's NumPy arrays need room."""
        size = block_size(self.bank)
        return max(size // 32 * 16, 1) if callable(self.method.method) and size > 32 else size

    def width(self, longest: int) -> int:
        """Return the number of steps in a result whose tests have at most `longest` items."""
        return min(self.length, self.n_in_use) if self.length else max(longest, 1)

    def _check_cap(self) -> None:
        shortest = self.min_length if self.stop else min(self.length or 0, self.n_in_use)
        rate = getattr(self.exposure, "max_rate", 1.0)
        if rate * self.n_in_use < shortest * (1 - 1e-12):
            raise ValueError(
                f"max_rate={rate:g} cannot hold: tests of {shortest} items from {self.n_in_use} "
                f"use the average item at a rate of {shortest / self.n_in_use:.3g}"
            )

    def settings(self) -> dict[str, Any]:
        """Return the keyword arguments that make this design again."""
        return {name: getattr(self, name) for name in SETTINGS}

    def block(
        self,
        numbers: np.ndarray,
        given: np.ndarray,
        answers: np.ndarray,
        draws: Draws | None,
        labels: Sequence[Any] | None = None,
        packing: Packing | None = None,
    ) -> Block:
        """Return the examinees with these `numbers`, who gave `answers` to the items `given`."""
        step = given.shape[1]
        block = Block(
            self.bank,
            numbers,
            given,
            answers,
            step,
            self.length,
            draws,
            labels,
            self.feasibility,
            packing,
        )
        block.estimator, block.start_theta = self.estimator, self.start_theta
        return block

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
        elif block.step >= self.n_in_use:
            block.end_all(NO_ITEMS)
        if not block.n:
            return _NO_PICKS

        if self.feasibility:
            self.feasibility.restrict(block, counts)
        starting = block.step < self.random_start
        values = (as_rule("random") if starting else self.method).values(block)
        if self.exposure is None or (starting and not self.exposure.controls_random_start):
            picks = pick_best(block, values, block.available).astype(np.int32)
        else:
            picks = self.exposure.pick(block, values, counts).astype(np.int32)
        if block.step == 0 and self.first_item is not None and self.first_item in self.bank:
            first = self.bank.position(self.first_item)
            picks[block.packing.flat(block.available[:, first].copy())] = (
                first  # where it is allowed
            )
        if picks[picks.argmin()] < 0:  # sooner than min()
            if self.feasibility:
                self.feasibility.complete(block, picks, counts)
            stuck, capped = picks < 0, block.packing.unpack(block.available).any(axis=1)
            empty = NO_ITEM_FITS if self.feasibility else NO_ITEMS
            picks = picks[block.retire([(AT_CAP, stuck & capped), (empty, stuck)])]
        return picks

    def final_estimates(
        self, likelihood: Likelihood, items: np.ndarray, scores: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the result variables that finished tests get besides, or for, the usual."""
        estimator = self.estimator if self.final_estimator is None else self.final_estimator
        found = estimate(estimator, self.bank, likelihood, items, scores, finite=True)
        if self.cut:
            assert likelihood.ability
            theta = found.get("theta", likelihood.packing.flat(likelihood.ability.theta()))
            found["passed"] = self.cut.passes(self.bank, items, scores, theta).astype(np.int8)
        return found

    def results(self, items: np.ndarray, scores: np.ndarray) -> xr.Dataset:
        """Return the estimates of one examinee, whose answers are one row."""
        likelihood = Likelihood(self.bank, 1)
        if scores.size:
            likelihood.add(items, scores)
        else:
            items, scores = np.zeros((1, 1), np.int32), np.full((1, 1), -1, np.int8)
        found, result = likelihood.estimates(), Collector(1)
        found |= self.final_estimates(likelihood, items, scores)
        result.put(slice(1), without_estimates(found, (scores >= 0).sum(axis=1)))
        return to_dataset(self.bank, result.arrays, pd.RangeIndex(1)).isel(examinee=0, drop=True)

    def run(
        self,
        first: int,
        answers: np.ndarray,
        draws: Draws,
        counts: Counts,
        labels: Sequence[Any],
        respond: Callable[[Block, np.ndarray], None] | None = None,
    ) -> dict[str, np.ndarray]:
        """Give whole tests to the examinees numbered from `first`.

        `answers` is examinees x all items, and an item with a missing answer is not offered.
        `respond` gets the block and its next items, and may change their `answers` first.
        Returns the result variables ``administered``, ``correct`` and ``end_reason``, with as
        many steps as the maximum length or, without one, as the longest of these tests.
        """
        n = len(answers)
        shape = (n, self.width(self.n_in_use))
        given, correct = np.full(shape, -1, np.int32), np.full(shape, -1, np.int8)
        numbers = np.arange(first, first + n)
        block = self.block(numbers, given[:, :0], correct[:, :0], draws, labels)
        block.given, block.answers = given, correct
        if answers.min() < 0:
            block.offer_only(answers >= 0)
        while len(picks := self.advance(block, counts)):
            check_interrupt()
            if respond:
                respond(block, picks)
            block.record(picks, answers, first)
        reasons = np.empty(n, object)
        for ended, reason in block.ended:
            reasons[ended - first] = reason
        width = self.width(block.step)
        rows = np.argsort(numbers, kind="stable")  # undoes the moves of those who ended early
        return {
            "administered": given[:, :width].take(rows, axis=0),
            "correct": correct[:, :width].take(rows, axis=0),
            "end_reason": reasons,
        }


SETTINGS = tuple(field.name for field in dataclasses.fields(Design))[1:]


def split_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return `keywords` as arguments of a Design, the method's own gathered in ``options``."""
    settings: dict[str, Any] = {"options": {}}
    for name, value in keywords.items():
        (settings if name in SETTINGS else settings["options"])[name] = value
    return settings
