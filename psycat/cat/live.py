"""A live adaptive test of one examinee."""

from __future__ import annotations

import time
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import Seed, plain
from .._util.labels import label_key
from .._util.types import Label
from ..models.bank import ItemBank
from .block import Draws
from .engine import Design
from .field_trial import FieldTrial, check_places
from .live_choice import ChoosingTest
from .live_file import Head
from .live_state import examinee_number
from .marking import ANSWERED, NOT_DISPLAYED, OMITTED, WITHDRAWN, Entry, choice_text
from .record import ExposureRecord, check_record
from .report import Choice, Report
from .rules import Method
from .session import Turn
from .transcript import EMPTY

LOG_COLUMNS = ["item", "event", "choice", "response", "seconds", "on_trial", "scored"]
USUAL_SKIPS = 2  # more items than this seldom fail to display
SEEDS_KEPT = 1024  # with each bank, to notice one that is given to every examinee


class AdaptiveTest(ChoosingTest):
    """One examinee's adaptive test, item by item.

    Parameters
    ----------
    bank, method, **settings
        The test, as in :func:`select`. Without `length` or `stop` it runs through the bank.
    record : ExposureRecord, optional
        The uses of each item across tests, which this one adds to. The restrictive methods of
        exposure control need it, and so does `trial`.
    trial : list of int, optional
        The places, from 1, at which to give one of the bank's items on trial: the one that would
        learn most from this examinee. They are not scored, and come on top of `length`.
    rng : int or numpy.random.Generator, optional
        The source of any randomness. One seed serves a whole programme if the tests have a
        `record`, an `examinee` or a `number`.
    examinee : label, optional
        Whose test it is, so that the draws repeat for this examinee and differ from the others'.
    number : int, optional
        Which of the examinees under `rng` this is: the test makes the random draws of that row of
        :func:`simulate`. By default it follows from `examinee`, or is the number of tests that
        `record` has seen, or else 0.

    See Also
    --------
    response_table, write_reports : What to do with the finished tests.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=30, rng=0)
    >>> test = psycat.AdaptiveTest(bank, length=20, stop=psycat.PosteriorThreshold(0.9))
    >>> while (item := test.next_item()) is not None:
    ...     test.answer(item, 1)
    >>> test.report().pattern, test.end_reason
    ('111', 'largest posterior at least 0.9')

    An omitted item counts as wrong, a skipped one does not count, and either can be taken back:

    >>> test = psycat.AdaptiveTest(bank, length=20, rng=0)
    >>> first = test.next_item()
    >>> test.awaits(first), test.explain().item == first
    (True, True)
    >>> test.omit(first)
    >>> test.skip(second := test.next_item())
    >>> test.awaits(first), test.report().summary()
    (False, '0 of 1 right, 1 omitted, 1 skipped')
    >>> test.undo() == second
    True

    A stored test goes on where it was, from text or from a file:

    >>> psycat.AdaptiveTest.from_json(test.to_json(), bank).next_item() == second
    True
    >>> test.save("test.json")
    >>> psycat.AdaptiveTest.load("test.json", bank).next_item() == second
    True
    """

    def __init__(
        self,
        bank: ItemBank,
        method: Method = None,
        *,
        record: ExposureRecord | None = None,
        trial: Sequence[int] | None = None,
        rng: Seed = None,
        examinee: Label | None = None,
        number: int | None = None,
        **settings: Any,
    ) -> None:
        design = Design.of(bank, method, settings)
        places = () if trial is None else check_places(trial, design.length)
        if places and not bank.derived(FieldTrial).positions:
            raise ValueError(
                "trial needs items on trial: see bank.with_standing(items, 'on trial')"
            )
        if number is None and examinee is not None:
            number = examinee_number(examinee)
        if number is None and record is None and design.exposure:
            _check_shared_seed(design, rng)
        record = None if record is None else check_record(record, bank)
        self._start(Head(design, places), record, Draws(rng).seed, 0 if number is None else number)
        self._check_record()
        if record is not None:
            self._ticket = record.begin()
            if number is None:
                self._number = self._ticket

    def answer(
        self,
        item: Label,
        correct: Label | None = None,
        *,
        choice: str | float | None = None,
        seconds: float | None = None,
    ) -> None:
        """Record the answer to the item that :meth:`next_item` gave.

        Any other item, or an answer that the item does not take, is refused with a ValueError, and
        nothing changes.

        Parameters
        ----------
        item : label
        correct : number or label
            1 for right or 0 for wrong, a polytomous item's score, or one of the item's
            ``bank.categories``. A web form's ``"1"`` will do.
        choice : str or number
            In place of `correct`, what the examinee chose or typed. It is right if it is in the
            metadata column ``key``, whatever its letter case and the spaces around it. A nominal
            item's choices are its categories.
        seconds : float, optional
            The response time. By default it is the time since the item was chosen.
        """
        if choice is not None and correct is not None:
            raise ValueError("give the score or the raw choice, not both")
        text = None if choice is None else choice_text(choice)
        self._respond(item, ANSWERED, correct, text, seconds)

    def omit(self, item: Label, *, seconds: float | None = None) -> None:
        """Record that the examinee saw the item and gave no answer. It gets the lowest score."""
        self._respond(item, OMITTED, None, None, seconds)

    def skip(self, item: Label) -> None:
        """Pass over an item that failed to display. It does not count, nor come again.

        Use :meth:`omit` when the examinee passes: one who may skip what they would miss gets a
        perfect score.
        """
        self._respond(item, NOT_DISPLAYED, None, None, None)

    def awaits(self, item: Label) -> bool:
        """Return whether `item` is waiting for its answer; it is not if a form comes twice."""
        with self._lock:
            key = label_key(item)
            waiting = self._pending is not None and key == self._keys[self._pending]
            return waiting or self._withdrawn(key) is not None

    def _withdrawn(self, key: str) -> int | None:
        """Return the turn of an item that was retired while on the examinee's screen."""
        turns = (n for n, e in enumerate(self._log) if e.event == WITHDRAWN and e.item == key)
        return next(turns, None)

    def _respond(
        self, item: Label, event: str, answer: Any, choice: str | None, seconds: float | None
    ) -> None:
        with self._lock:
            self._check_open()
            key, position, late, marker = label_key(item), self._pending, None, self._marker
            if position is None or key != self._keys[position]:
                if (late := self._withdrawn(key)) is None:
                    raise self._out_of_turn(item)
                position = self._turns[late].position
            if late is None:
                on_trial, seconds = self._pending_on_trial, self._seconds(seconds)
            else:
                on_trial = self._log[late].on_trial
                seconds = None if seconds is None else self._seconds(seconds)
            points = response = calibration = None
            if position >= len(self._keys):  # the item has left the bank
                response = None if answer is None else choice_text(answer)
            elif event != NOT_DISPLAYED:
                if event == OMITTED:
                    points = marker.score_omission(position)
                elif choice is None:
                    points = marker.score_answer(position, answer)
                else:
                    points = marker.score_choice(position, choice)
                response = marker.category(position, points)
                calibration = marker.calibrations[position]
            counted = None if on_trial or late is not None else points
            entry = Entry(key, event, counted, response, choice, seconds, on_trial, calibration)
            if late is not None:
                self._log[late], self._written = entry, EMPTY
                return
            if on_trial and points is not None and self._record:
                share = points / (marker.n_categories[position] - 1)
                with self._record.transaction():
                    trial = self.bank.derived(FieldTrial)
                    trial.learn(self._record.ledger, self._current(), position, share)
            self._turns.append(Turn(position, counted))
            self._log.append(entry)
            self._pending = None
            if counted is None:
                self._kept = None
            elif self._kept:
                self._kept.append(np.array([position]), np.array([counted]))

    def undo(self) -> Any:
        """Take back the last answer, omission or skip, and return its item, now the next again."""
        with self._lock:
            self._check_open()
            if self._log and not self._may_show(self._turns[-1].position, self._log[-1].on_trial):
                raise ValueError(f"item {self._log[-1].item!r} is no longer in use, so it stays")
            if self._log and self._pending is not None:
                self._undone.add(self._keys[self._pending])
            item = super().undo()
            self._pending_on_trial, self._kept = self._log.pop().on_trial, None
            self._written, self._shown_at = EMPTY, round(time.time(), 3)
            return item

    @property
    def answers(self) -> pd.Series:
        """The answers that are scored, by item, in the order given; omissions are among them."""
        answered = self._answered()
        values = [self._marker.category(turn.position, turn.correct or 0) for turn in answered]
        items = self.bank.items[[turn.position for turn in answered]]
        return pd.Series(values, items, dtype=None if self._marker.coding.labels else "int8")

    @property
    def end_reason(self) -> str | None:
        """Why the test ended, or None while it runs."""
        with self._lock:
            return self._ending() if self._closed else super().end_reason

    def _with_event(self, event: str) -> list[Any]:
        pairs = zip(self._turns, self._log, strict=True)
        return [plain(self._items[turn.position]) for turn, entry in pairs if entry.event == event]

    @property
    def skipped(self) -> list[Any]:
        """The items that failed to display."""
        return self._with_event(NOT_DISPLAYED)

    @property
    def omitted(self) -> list[Any]:
        """The items that the examinee saw and did not answer."""
        return self._with_event(OMITTED)

    @property
    def log(self) -> pd.DataFrame:
        """Every turn, by its place from 1.

        The columns are the ``item``; the ``event`` ("answered", "omitted", "not displayed", or
        "withdrawn" if it was retired while it waited); the raw ``choice``; the ``response`` by
        today's key; its ``seconds``; and whether it was ``on_trial`` and is ``scored``.
        """
        rows = self._rows()
        places = pd.RangeIndex(1, len(rows) + 1, name="place")
        return pd.DataFrame(rows, places, LOG_COLUMNS).astype({"seconds": float})

    def _rows(self) -> list[tuple[Any, ...]]:
        rows, marker = [], self._marker
        with self._lock:
            for (position, counted), entry in zip(self._turns, self._log, strict=True):
                points = marker.rescore(position, entry) if counted is None else counted
                in_bank = position < len(self._keys)
                item = marker.labels[position] if in_bank else entry.item
                response = entry.response if points is None else marker.category(position, points)
                facts = entry.seconds, entry.on_trial, counted is not None
                rows.append((item, entry.event, entry.choice, response, *facts))
        return rows

    @property
    def notes(self) -> list[str]:
        """What qualifies the results: changes to the bank, many skips, and any quota missed."""
        with self._lock:
            notes, ended = self._changes(), self._end_reason is not None
            given = [turn.position for turn in self._answered()]
        if (n_skipped := len(self.skipped)) > USUAL_SKIPS:
            notes.append(
                f"{n_skipped} items were skipped and not scored. If the examinee chose which, the "
                "results are too high."
            )
        if self._head.strain and not ended:
            notes.append(f"The test goes on as near to its design as it can: {self._head.strain}.")
        if ended and self._design.feasibility:
            blueprint = self._design.feasibility.blueprint
            counts = blueprint.incidence.member[given, 1:].sum(axis=0)
            for quota, count in zip(blueprint.quotas, counts, strict=True):
                if count < quota.low:
                    notes.append(f"The test has {count} scored items of {quota}, not {quota.low}.")
        return notes

    def explain(self, item: Label | None = None) -> Choice:
        """Return why an item was chosen; by default the one waiting, or else the last one.

        Print the result for a sentence; its ``candidates`` are the index's values at that step.
        """
        with self._lock:
            self.next_item()
            shown = [(entry.item, entry.on_trial) for entry in self._log]
            if self._pending is not None:
                shown.append((self._keys[self._pending], self._pending_on_trial))
            keys = [key for key, _ in shown]
            if not shown or (item is not None and label_key(item) not in keys):
                raise ValueError("no item was shown" if item is None else f"{item!r} was not shown")
            turn = len(shown) - 1 if item is None else keys.index(label_key(item))
            (key, on_trial), block, design = shown[turn], self._block(turn), self._design
        if on_trial:
            nothing = pd.Series([np.nan], [key], name="trial")
            return Choice(key, block.step + 1, nothing, False, None, False, on_trial=True)
        if design.feasibility:
            design.feasibility.restrict(block)
        available = block.packing.unpack(block.available)[0]
        if key not in self.bank or not available[position := self.bank.position(key)]:
            raise ValueError(f"the bank has changed since item {key!r} was chosen")
        values = block.packing.unpack(design.method.values(block))[0]
        candidates = pd.Series(values, self.bank.items, name=str(design.method))[available]
        unused = self.bank.in_use.copy()
        unused[[t.position for t in self._turns[:turn] if t.position < len(unused)]] = False
        return Choice(
            item=self._marker.labels[position],
            step=block.step + 1,
            candidates=candidates.sort_values(ascending=False, kind="stable"),
            at_random=block.step < design.random_start or design.method.method == "random",
            exposure=design.exposure,
            constrained=len(candidates) < unused.sum(),
        )

    def report(self) -> Report:
        """Return the examinee's results so far. Without a scored answer there is no estimate."""
        with self._lock:
            answers, answered, reason = self.answers, self._answered(), self._ending()
            skipped, omitted, notes = self.skipped, self.omitted, self.notes
        scores = self._design.results(*EMPTY.rows(answered))
        ordered = not self.bank.has_irt or "nominal" not in self.bank.ability.models
        marks = [self.bank.coding.marks(turn.position) for turn in answered]
        earned = sum(own[turn.correct or 0] for own, turn in zip(marks, answered, strict=True))
        points = (earned, sum(own[-1] for own in marks)) if ordered else ()
        more: dict[str, Any] = {"omitted": omitted, "notes": notes, "points": points}
        cut = self._design.cut.cut if self._design.cut else None
        return Report(scores, answers, skipped, reason, cut=cut, **more)

    def __repr__(self) -> str:
        state = f"ended: {self._end_reason}" if self._end_reason else "running"
        return f"AdaptiveTest({self._design.method}, {len(self._answered())} answers, {state})"


def _check_shared_seed(design: Design, rng: Seed) -> None:
    """Keep one seed from giving every examinee the same draws, which undoes exposure control."""
    if not isinstance(rng, int | np.integer) or design.exposure.reads_counts:
        return
    advice = "pass examinee=... or record=... too, so that the draws differ between examinees"
    if hasattr(design.exposure, "max_rate"):
        raise ValueError(f"{design.exposure!r} cannot hold if examinees share rng={rng}: {advice}")
    seeds = design.bank.derived(_no_seeds)
    if int(rng) in seeds:
        warnings.warn(f"an earlier test had rng={rng}, and the same draws: {advice}", stacklevel=3)
    elif len(seeds) < SEEDS_KEPT:
        seeds.add(int(rng))


def _no_seeds(bank: ItemBank) -> set[int]:
    return set()
