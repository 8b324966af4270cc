"""Choosing a live test's next item, and counting it in the exposure record."""

import time
import zlib

import numpy as np

from .block import Block
from .exposure import NO_COUNTS
from .field_trial import FieldTrial
from .ledger import Database
from .live_state import StoredTest
from .marking import NOT_DISPLAYED
from .record import ExposureRecord
from .transcript import EMPTY


class ChoosingTest(StoredTest):
    """The part of an :class:`~psycat.AdaptiveTest` that puts its turns to the engine."""

    def _ending(self) -> str | None:
        """Return the end reason, without showing, and so counting, another item."""
        if self._pending is not None or self._end_reason or self._trial_items():
            return self._end_reason
        outcome = self._decide()
        return outcome if isinstance(outcome, str) else None

    def _block(self, n_turns: int) -> Block:
        """Return the examinee after the first turns."""
        turns, design = self._turns[:n_turns], self._design
        known = self._written if n_turns >= len(self._written.turns) else EMPTY
        block = design.block(np.array([self._number]), *known.rows(turns), self._draws)
        if block.step < len(turns):
            closed = []
            for (position, counted), entry in zip(turns, self._log, strict=False):
                if counted is None and position < len(self._keys):
                    closed.append(position)
                    if design.feasibility and entry.event != NOT_DISPLAYED:  # it was seen
                        closed += design.feasibility.blueprint.enemies_of(position).tolist()
            block.close(np.array([closed], np.int32))
        return block

    def _current(self) -> Block:
        if self._kept is None or not self._kept.n:
            self._kept = self._block(len(self._turns))
        return self._kept

    def _decide(self) -> int | str:
        exposure, block = self._design.exposure, self._current()
        counts = NO_COUNTS
        if self._record and exposure and exposure.reads_counts:
            counts = self._record.counts()
        try:
            picks = self._design.advance(block, counts)
        except BaseException:
            self._kept = None
            raise
        return int(picks[0]) if len(picks) else block.end_reason()

    def _trial_items(self) -> list[int]:
        """Return the items on trial that may come next, if the next place is one of theirs."""
        places = self._head.trial
        if not places or 1 + sum(entry.is_response for entry in self._log) not in places:
            return []
        seen, check = {turn.position for turn in self._turns}, self._design.feasibility
        items = [item for item in self.bank.derived(FieldTrial).positions if item not in seen]
        if check and check.blueprint.enemy_sets:
            for item in items.copy():
                enemies = check.blueprint.enemies_of(item).tolist()
                if seen.intersection(enemies) or (
                    enemies and not check.allows_aside(self._current(), item)
                ):
                    items.remove(item)
        return items

    def _choose(self) -> int | str:
        self._check_open()
        if (record := self._record) is None:
            self._check_record()
            outcome = self._decide()
        else:
            with record.transaction():
                outcome = self._choose_once(record)
        if isinstance(outcome, int):
            self._pending_on_trial = not self._marker.in_use[outcome]
            self._shown_at = round(time.time(), 3)
        return outcome

    def _choose_once(self, record: ExposureRecord) -> int | str:
        """Choose and count, unless another worker has done so for the same turns of this test.

        That happens where the caller stores the tests, and a request is repeated.
        """
        ledger, ticket = record.ledger, self._ticket
        if self._in_record or ticket is None or not isinstance(ledger, Database):
            return self._choose_and_count(record)
        turns = [(entry.item, entry.event, entry.score) for entry in self._log]
        history = f"{self._draws.seed}:{len(turns)}:{zlib.crc32(repr(turns).encode())}"
        if (key := ledger.pick(ticket, history)) is not None and key in self.bank:
            position = self.bank.position(key)
            if self._marker.in_use[position] or position in self._trial_items():
                return position
        outcome = self._choose_and_count(record)
        if isinstance(outcome, int):
            ledger.note_pick(ticket, history, self._keys[outcome])
        return outcome

    def _choose_and_count(self, record: ExposureRecord) -> int | str:
        outcome: int | str
        if items := self._trial_items():
            trial, block = self.bank.derived(FieldTrial), self._current()
            outcome = items[int(trial.gains(record.ledger, block, items).argmax())]
            trial.learn(record.ledger, block, outcome)
        else:
            outcome = self._decide()
        if isinstance(outcome, int) and self._keys[outcome] not in self._undone:
            record.ledger.count(self._keys[outcome])
        return outcome
