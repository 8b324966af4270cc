"""A live test's turns on a bank that may change, and their storage."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import itertools
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import pandas as pd

from .._util.checks import check_choice, check_count, check_number
from .._util.labels import label_key
from .._util.storage import FilePath, MissingArgument, atomic_path, reading
from .._util.types import Label, Labels
from ..models.bank import ItemBank, check_bank
from . import live_file
from .block import Block, Draws
from .field_trial import FieldTrial
from .ledger import Database
from .lineage import item_keys
from .live_file import Head
from .marking import EVENTS, WITHDRAWN, Entry, Marker
from .record import ExposureRecord, check_record
from .rules import Method
from .session import Session, Turn
from .transcript import EMPTY, Transcript, write_state


class StoredTest(Session):
    """The state of an :class:`~psycat.AdaptiveTest`, and the calls that store and resume it.

    Each of the `_turns` has its entry in `_log`. Items that have left the bank follow the bank's
    own in `_items`.
    """

    KIND, VERSION = live_file.KIND, live_file.VERSION

    def _start(self, head: Head, record: ExposureRecord | None, seed: int, number: int) -> None:
        bank = head.design.bank
        super().__init__(bank.items, bank)
        self._head, self._design, self._record = head, head.design, record
        self._draws, self._number = Draws(seed=seed), check_count(number, "number", 0, 1 << 62)
        self._marker, self._keys = bank.derived(Marker), bank.derived(item_keys)
        self._log: list[Entry] = []
        self._written = EMPTY  # the turns as last stored, unless one of those has changed
        self._ticket: int | None = None  # how many tests the record had seen before this one
        self._undone: set[str] = set()  # items counted for exposure, and then taken back
        self._pending_on_trial = False
        self._shown_at: float | None = None
        self._kept: Block | None = None  # the block of all turns, which grows with the test
        self._in_record = self._closed = False

    def _check_record(self) -> None:
        exposure = self._design.exposure
        if self._record is None and (self._head.trial or (exposure and exposure.reads_counts)):
            what = repr(exposure) if exposure and exposure.reads_counts else "trial"
            raise MissingArgument(
                f"{what} needs the items' uses across tests: pass "
                "record=psycat.ExposureRecord(bank), the same one to every test"
            )

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError(
                "this test is kept in its record, and a change here would be lost: make it within "
                "'with AdaptiveTest.open(record, examinee) as test:'"
            )

    @property
    def bank(self) -> ItemBank:
        """The bank."""
        return self._design.bank

    def _changes(self) -> list[str]:
        return list(self._marker.changes([turn.position for turn in self._turns], self._log))

    def to_json(self) -> str:
        """Return the test's whole state as JSON text, for :meth:`from_json`."""
        with self._lock:
            if not self._head.text:
                self._head = live_file.with_text(self._head)
            pending = None
            if self._pending is not None:
                pending = self._keys[self._pending], self._pending_on_trial, self._shown_at
            self._written = self._written.extended(self._log, self._turns)
            before = {"seed": self._draws.seed, "number": self._number, "ticket": self._ticket}
            after = {
                "pending": pending,
                "undone": sorted(self._undone),
                "end_reason": self._end_reason,
            }
            # Items that have left the bank have positions only within this test.
            keep = self._end_reason is None and len(self._items) == len(self._keys)
            state = write_state(self.bank, before, self._written, after, keep)
            return live_file.write(self._head, state)

    def save(self, path: FilePath) -> None:
        """Write the test's whole state to a JSON file, atomically."""
        with self._lock, atomic_path(path) as temporary:
            temporary.write_text(self.to_json() + "\n", encoding="utf-8")

    @classmethod
    def from_json(  # type: ignore[override]
        cls,
        text: str | bytes,
        bank: ItemBank,
        *,
        record: ExposureRecord | None = None,
        functions: Iterable[Callable[..., Any]] = (),
        recalibrated: bool = False,
    ) -> Self:
        """Resume a test from :meth:`to_json`, in this process or another.

        Parameters
        ----------
        text : str
            The test's state.
        bank : ItemBank
            The bank that the test began with, or a revision of it; a different bank is refused.
            The answer to an item that is no longer in use is kept and not scored, and a running
            test gives another item in its place. Other answers are scored by the new key and
            parameters. A warning and the test's ``notes`` say which answers were touched.
        record : ExposureRecord, optional
            The record to go on adding to. The test is not counted as begun again.
        functions : list of callable
            Your own index, weight or stopping rule, if the test uses one. Code is never stored.
        recalibrated : bool
            Take items with the same labels for the same items, however their parameters differ.
        """
        return cls._resume(text, "the saved test", bank, record, tuple(functions), recalibrated)

    @classmethod
    def load(  # type: ignore[override]
        cls,
        path: FilePath,
        bank: ItemBank,
        *,
        record: ExposureRecord | None = None,
        functions: Iterable[Callable[..., Any]] = (),
        recalibrated: bool = False,
    ) -> Self:
        """Resume a test from the file that :meth:`save` wrote; see :meth:`from_json`."""
        text = Path(path).expanduser().read_bytes()
        return cls._resume(text, path, bank, record, tuple(functions), recalibrated)

    @classmethod
    def _resume(
        cls,
        text: str | bytes,
        source: object,
        bank: ItemBank,
        record: ExposureRecord | None,
        functions: live_file.Functions,
        recalibrated: bool,
        changes: Counter[str] | None = None,
    ) -> Self:
        """Return a stored test; what a changed bank does to it is counted, or else warned of."""
        record = None if record is None else check_record(record, check_bank(bank), recalibrated)
        if not isinstance(text, str):
            with reading(source):
                text = bytes.decode(bytes(memoryview(text)), "utf-8-sig")
        head, known, state = live_file.read(text, source, check_bank(bank), functions, recalibrated)
        test = cls.__new__(cls)
        with reading(source):
            seed = check_count(state["seed"], "the seed", 0, 1 << 53)
            test._start(head, record, seed, state["number"])
            rescored = test._restore(known, state)
        if test._end_reason is None:
            test._check_record()
        if changes is not None:
            changes.update(rescored)
        elif rescored:
            warnings.warn(f"the bank has changed. {' '.join(rescored)}", stacklevel=3)
        return test

    def _restore(self, known: Transcript, state: dict[str, Any]) -> list[str]:
        """Take in the `known` turns and the state's, and return what a changed bank did to them."""
        self._written, self._turns, self._log = known, known.turns.copy(), known.log.copy()
        marker, n_items, revised = self._marker, len(self._keys), self._head.revised
        log, places = _as_tuples(Entry, state["turns"]), self.bank.derived(_positions)
        self._end_reason, self._undone = state["end_reason"], set(state["undone"])
        if state["ticket"] is not None:
            self._ticket = check_count(state["ticket"], "the ticket", 0)
        if state["pending"] is not None:
            key, self._pending_on_trial, shown_at = state["pending"]
            self._shown_at = None if shown_at is None else float(shown_at)
            if self._may_show(places.get(key, n_items), self._pending_on_trial):
                self._pending = places[key]
            else:
                log.append(Entry(key, WITHDRAWN, on_trial=self._pending_on_trial))
        if self._pending is not None and self._pending in known.positions:
            raise ValueError("an item is given twice")
        if not log:
            return []
        keys, events, scores, _, _, _, _, _ = zip(*log, strict=True)
        if gone := [key for key in keys if key not in places]:
            self._items = self._items.append(pd.Index(gone, dtype=object)).rename("item")
            places = places | {key: n_items + place for place, key in enumerate(gone)}
        positions = [places[key] for key in keys]
        for event in set(events).difference(EVENTS):
            check_choice(event, EVENTS, "event")
        if len({self._pending, *known.positions, *positions}) <= len(known.log) + len(log):
            raise ValueError("an item is given twice")
        if revised:
            pairs = list(zip(positions, log, strict=True))
            scores = tuple(marker.rescore(*p) if marker.counts(*p) else None for p in pairs)
            log = [entry._replace(score=score) for entry, score in zip(log, scores, strict=True)]
        elif gone or not {0, 1, None}.issuperset(scores):
            for position, score in zip(positions, scores, strict=True):
                if score is not None:
                    check_count(score, "an answer", 0, marker.n_categories[position] - 1)
        self._turns += _as_tuples(Turn, zip(positions, scores, strict=True))
        self._log += log
        return self._changes() if revised else []

    def _may_show(self, position: int, on_trial: bool) -> bool:
        """Return whether an item that was chosen earlier may still be shown."""
        if position >= len(self._keys):
            return False
        in_use = self._marker.in_use[position]
        return in_use or (on_trial and position in self.bank.derived(FieldTrial).positions)

    @classmethod
    @contextlib.contextmanager
    def open(
        cls,
        record: ExposureRecord,
        examinee: Label,
        method: Method = None,
        *,
        functions: Iterable[Callable[..., Any]] = (),
        **settings: Any,
    ) -> Iterator[Self]:
        """Resume or begin an examinee's test in an opened record, for a ``with`` block.

        The block is one transaction. At its end the next item is chosen, and the test is stored
        together with the counts; after an error or a kill, neither is. Other workers wait while it
        runs, so keep slow work outside.

        Parameters
        ----------
        record : ExposureRecord
            From :meth:`ExposureRecord.open`. The test is on its bank.
        examinee : label
            Whose test it is. Each examinee has one test in a record.
        method, **settings
            As in :class:`AdaptiveTest`, for a new test. A stored test keeps its own.
        functions : list of callable
            As in :meth:`from_json`.

        Examples
        --------
        >>> import psycat, tempfile
        >>> bank = psycat.random_bank(rng=0)
        >>> record = psycat.ExposureRecord.open(tempfile.mkdtemp() + "/term.db", bank)
        >>> with psycat.AdaptiveTest.open(record, "007", length=10) as test:
        ...     item = test.next_item()
        >>> with psycat.AdaptiveTest.open(record, "007", length=10) as test:
        ...     test.answer(item, 1)
        >>> len(psycat.AdaptiveTest.stored(record)["007"].answers)
        1
        """
        database, key = _database(record), examinee_key(examinee)
        with database.transaction():
            if (stored := database.test(key)) is None:
                begin: Any = cls
                test = begin(record.bank, method, record=record, examinee=examinee, **settings)
            else:
                source = f"the test of {key!r}"
                test = cls._resume(stored, source, record.bank, record, tuple(functions), True)
            test._in_record = True
            try:
                yield test
                test.next_item()
                if (text := test.to_json()) != stored:
                    database.store_test(key, text)
            finally:
                test._closed = True

    @classmethod
    def stored(
        cls,
        record: ExposureRecord,
        examinees: Labels | None = None,
        *,
        functions: Iterable[Callable[..., Any]] = (),
    ) -> dict[str, Self]:
        """Return the tests that :meth:`open` has kept in `record`, for reading, by examinee.

        They come in the order in which they began, finished or not, and are scored on the record's
        bank. Of any `examinees` that you name, those without a test are left out.

        Examples
        --------
        >>> import psycat, tempfile
        >>> bank = psycat.random_bank(n_attributes=3, n_items=30, rng=0)
        >>> record = psycat.ExposureRecord.open(tempfile.mkdtemp() + "/term.db", bank)
        >>> with psycat.AdaptiveTest.open(record, "007", length=10) as test:
        ...     test.answer(test.next_item(), 1)
        >>> {name: len(test.answers) for name, test in psycat.AdaptiveTest.stored(record).items()}
        {'007': 1}
        """
        database, functions = _database(record), tuple(functions)
        with database.transaction(write=False):
            if examinees is None:
                texts = database.tests()
            else:
                keys = map(examinee_key, [examinees] if isinstance(examinees, str) else examinees)
                texts = {key: text for key in keys if (text := database.test(key)) is not None}
        tests, changes = {}, Counter[str]()
        for key, text in texts.items():
            source = f"the test of {key!r}"
            tests[key] = cls._resume(text, source, record.bank, record, functions, True, changes)
            tests[key]._closed = True
        if changes:
            told = (f"{note[:-1]} (in {n:,} of the tests)." for note, n in changes.most_common(8))
            rest = " Each test's notes have the rest." * (len(changes) > 8)
            warnings.warn(f"the bank has changed. {' '.join(told)}{rest}", stacklevel=2)
        return tests

    def _seconds(self, seconds: float | None) -> float | None:
        """Return a response time: the one given, or else the time since the item was chosen."""
        if seconds is not None:
            return check_number(seconds, "seconds", 0)
        return None if self._shown_at is None else round(max(time.time() - self._shown_at, 0), 3)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = super().__getstate__()
            state |= {"_log": self._log.copy(), "_undone": copy.copy(self._undone), "_kept": None}
            del state["_marker"]
            return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._marker = self.bank.derived(Marker)


def _as_tuples(kind: type, rows: Iterable[Any]) -> list[Any]:
    """Return `rows` as named tuples, three times as fast as their own constructor."""
    return list(map(tuple.__new__, itertools.repeat(kind), rows))


def _positions(bank: ItemBank) -> dict[str, int]:
    return {key: position for position, key in enumerate(bank.derived(item_keys))}


def _database(record: Any) -> Database:
    if not isinstance(record, ExposureRecord) or not isinstance(record.ledger, Database):
        raise ValueError(
            f"tests are kept in a record from ExposureRecord.open(path, bank), not {record!r}"
        )
    return record.ledger


def examinee_key(examinee: Any) -> str:
    """Return the text by which an examinee is known."""
    if pd.isna(examinee) is True or not (key := label_key(examinee)).strip():
        raise ValueError(f"an examinee needs an id, not {examinee!r}")
    return key


def examinee_number(examinee: Label) -> int:
    """Return the number that fixes an examinee's random draws; JSON holds it exactly."""
    digest = hashlib.blake2b(examinee_key(examinee).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 11
