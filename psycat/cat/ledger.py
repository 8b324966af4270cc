"""Where an exposure record keeps its counts: in memory, or in a database that processes share."""

import contextlib
import itertools
import json
import os
import secrets
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .._util.storage import check_header

VERSION = 2
APPLICATION_ID = 0x70737963  # "psyc", in the database's header
MAX_WAIT_SECONDS = 120.0

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE programme (begun INTEGER NOT NULL, planned INTEGER, revision INTEGER NOT NULL);
CREATE TABLE bank (identity TEXT NOT NULL, fingerprint TEXT NOT NULL, landmarks TEXT NOT NULL);
CREATE TABLE items (
    item TEXT PRIMARY KEY, uses INTEGER NOT NULL, trial TEXT, revision INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX items_by_revision ON items (revision);
CREATE TABLE picks (test INTEGER PRIMARY KEY, history TEXT NOT NULL, item TEXT NOT NULL);
CREATE TABLE tests (examinee TEXT PRIMARY KEY, state TEXT NOT NULL);
INSERT INTO programme VALUES (0, NULL, 0);
"""


@dataclass
class Totals:
    """A number of tests begun, and of uses by item."""

    begun: int = 0
    uses: dict[str, int] = field(default_factory=dict)

    def beyond(self, other: "Totals") -> "Totals":
        """Return what these totals hold that `other` does not."""
        gaps = ((key, n - other.uses.get(key, 0)) for key, n in self.uses.items())
        return Totals(max(self.begun - other.begun, 0), {key: n for key, n in gaps if n > 0})


class Ledger:
    """Counts by item label, whichever bank the item is in. Read and change them in a transaction.

    Attributes
    ----------
    uses : numpy.ndarray
        By *slot*: the place that a label got when it was first met.
    trials : dict
        By label, what the answers so far say of an item on trial; see `field_trial`.
    home, saved
        The file that the counts were loaded from or first saved to, and what it then held.
    written : bytes
        That file's content, if this ledger wrote it. While it stays so, nobody else has added any.
    identity : str
        The same in all copies of one programme's record.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.begun = 0
        self.planned: int | None = None
        self.slots: dict[str, int] = {}
        self.uses = np.zeros(0, np.int64)
        self.trials: dict[str, list[float]] = {}
        self.home: Path | None = None
        self.written = b""
        self.saved, self.identity = Totals(), secrets.token_hex(8)

    def transaction(self, write: bool = True) -> contextlib.AbstractContextManager[Any]:
        """Return a context in which the counts are up to date, and nobody else changes them."""
        return self.lock

    def locate(self, keys: Iterable[str]) -> np.ndarray:
        """Return the slot of each of some different labels."""
        with self.lock:
            slots, keys = self.slots, list(keys)
            slots.update(
                zip([key for key in keys if key not in slots], itertools.count(len(slots)))
            )
            found = np.fromiter(map(slots.__getitem__, keys), np.int64, len(keys))
            if len(slots) > len(self.uses):
                self.uses = np.append(self.uses, np.zeros(len(slots) - len(self.uses), np.int64))
            return found

    def count(self, key: str) -> None:
        """Count one more use of an item that has a slot."""
        self.uses[self.slots[key]] += 1

    def note_trial(self, key: str, knowledge: list[float]) -> None:
        """Replace what is known of an item on trial."""
        self.trials[key] = knowledge

    def totals(self) -> Totals:
        """Return the counts that are not zero."""
        pairs = zip(self.slots, self.uses.tolist(), strict=True)
        return Totals(self.begun, {key: n for key, n in pairs if n})

    def absorb(self, more: Totals, trials: dict[str, list[float]]) -> None:
        """Add counts, and take what `trials` says of the items about which nothing is known."""
        slots = self.locate(more.uses)
        self.uses[slots] += np.array(list(more.uses.values()), np.int64)
        self.begun += more.begun
        for key in trials.keys() - self.trials.keys():
            self.note_trial(key, trials[key])

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            state = {name: value for name, value in vars(self).items() if name != "lock"}
            return state | {name: state[name].copy() for name in ("slots", "uses", "trials")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())


class Database(Ledger):
    """A ledger in an SQLite file. The arrays are a cache, which each transaction renews.

    Every commit has the next *revision*, and marks the items that it changed with that number. So
    a transaction reads only what others wrote since the last, however long the programme has run.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._revision, self._depth = -1, 0
        self._changed: set[str] = set()
        with _registry:
            _databases.add(self)

    @staticmethod
    def create(path: Path) -> None:
        """Make an empty record in a new file."""
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.executescript(f"BEGIN; {_SCHEMA} COMMIT; PRAGMA journal_mode = WAL;")

    def _connect(self) -> sqlite3.Connection:
        # With mode=rw, a file that has gone is an error and not an empty record.
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw",
            timeout=0.5,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            (kind,) = self._wait_for(connection, "PRAGMA application_id").fetchone()
            (version,) = self._wait_for(connection, "PRAGMA user_version").fetchone()
            header = {"format": "psycat.exposure", "version": version}
            check_header(header if kind == APPLICATION_ID else {}, "exposure", VERSION, self.path)
            self._wait_for(connection, "PRAGMA synchronous = FULL")  # survives a power cut
        except BaseException:
            connection.close()
            raise
        return connection

    def _wait_for(self, connection: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
        """Execute `statement` once the file is free, in short waits between which Ctrl-C works."""
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        while True:
            try:
                return connection.execute(statement)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                if time.monotonic() > deadline:
                    raise TimeoutError(
                        f"another transaction has held {self.path} for {MAX_WAIT_SECONDS:g} seconds"
                    ) from None

    def execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        """Execute SQL within a transaction."""
        assert self._connection is not None
        return self._connection.execute(statement, values)

    @contextlib.contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """Commit all that the block did, or none of it. An inner transaction joins the outer."""
        with self.lock:
            self._depth += 1
            try:
                if self._depth > 1:
                    yield
                else:
                    yield from self._outermost(write)
            finally:
                self._depth -= 1

    def _outermost(self, write: bool) -> Iterator[None]:
        try:
            self._connection = self._connection or self._connect()
            self._wait_for(self._connection, "BEGIN IMMEDIATE" if write else "BEGIN")
            before = self._read()
            yield
            if self._changed or (self.begun, self.planned) != before:
                self._write()
            self._connection.commit()
        except BaseException as error:
            self._revision = -1  # the cache may hold what was not committed
            self._changed.clear()
            if self._connection:
                self._connection.rollback()
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise ValueError(f"{self.path} is damaged: {error}") from None
            if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_FULL):
                raise OSError(f"{self.path}: {error}") from None
            raise

    def _read(self) -> tuple[int, int | None]:
        self.begun, self.planned, revision = self.execute("SELECT * FROM programme").fetchone()
        if revision != self._revision:
            if self._revision < 0:
                self.uses.fill(0)
                self.trials.clear()
            query = "SELECT item, uses, trial FROM items WHERE revision > ?"
            rows = self.execute(query, self._revision).fetchall()
            slots = self.locate(row[0] for row in rows)
            self.uses[slots] = [row[1] for row in rows]
            self.trials.update((key, json.loads(trial)) for key, _, trial in rows if trial)
            self._revision = revision
        return self.begun, self.planned

    def _write(self) -> None:
        self._revision += 1
        values = self.begun, self.planned, self._revision
        self.execute("UPDATE programme SET begun = ?, planned = ?, revision = ?", *values)
        for key in self._changed:
            trial = json.dumps(self.trials[key]) if key in self.trials else None
            row = key, int(self.uses[self.slots[key]]), trial, self._revision
            self.execute("REPLACE INTO items VALUES (?, ?, ?, ?)", *row)
        self._changed.clear()

    def count(self, key: str) -> None:
        """Count one more use of an item that has a slot."""
        super().count(key)
        self._changed.add(key)

    def note_trial(self, key: str, knowledge: list[float]) -> None:
        """Replace what is known of an item on trial."""
        super().note_trial(key, knowledge)
        self.locate([key])
        self._changed.add(key)

    def absorb(self, more: Totals, trials: dict[str, list[float]]) -> None:
        """Add counts, and take what `trials` says of the items about which nothing is known."""
        super().absorb(more, trials)
        self._changed.update(more.uses)

    def _value(self, query: str, *values: Any) -> str | None:
        row = self.execute(query, *values).fetchone()
        return None if row is None else row[0]

    def pick(self, ticket: int, history: str) -> str | None:
        """Return the item last chosen for a test stored elsewhere, if it followed `history`."""
        return self._value("SELECT item FROM picks WHERE test = ? AND history = ?", ticket, history)

    def note_pick(self, ticket: int, history: str, key: str) -> None:
        """Replace the item last chosen for a test stored elsewhere."""
        self.execute("REPLACE INTO picks VALUES (?, ?, ?)", ticket, history, key)

    def test(self, examinee: str) -> str | None:
        """Return the text of an examinee's test, if there is one."""
        return self._value("SELECT state FROM tests WHERE examinee = ?", examinee)

    def tests(self) -> dict[str, str]:
        """Return the text of every test by examinee, in the order in which they began."""
        return dict(self.execute("SELECT examinee, state FROM tests ORDER BY rowid"))

    def store_test(self, examinee: str, text: str) -> None:
        """Add or replace an examinee's test, which keeps its place in the order."""
        statement = "INSERT INTO tests VALUES (?1, ?2) ON CONFLICT (examinee) DO UPDATE"
        self.execute(f"{statement} SET state = ?2", examinee, text)

    def bank(self) -> tuple[str, str, str]:
        """Return the record's identity, and its bank's fingerprint and landmarks as JSON."""
        identity, fingerprint, marks = self.execute("SELECT * FROM bank").fetchone()
        return identity, fingerprint, marks

    def note_identity(self, identity: str) -> None:
        """Give a new record its identity, before :meth:`note_bank`."""
        self.execute("INSERT INTO bank VALUES (?, '', '{}')", identity)

    def note_bank(self, fingerprint: str, marks: str) -> None:
        """Replace the bank's fingerprint and landmarks, unless it is the same bank."""
        statement = "UPDATE bank SET fingerprint = ?, landmarks = ? WHERE fingerprint != ?"
        self.execute(statement, fingerprint, marks, fingerprint)

    def close(self) -> None:
        """Let go of the file until the next transaction."""
        with self.lock:
            if self._connection and not self._depth:
                self._connection.close()
                self._connection = None

    def __del__(self) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Database, (self.path,)


_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_registry = threading.RLock()
_held: list[Database] = []


def is_database(path: Path) -> bool:
    """Return whether the file exists and is an SQLite database."""
    if not path.is_file():
        return False
    with _registry:
        # On POSIX, closing a file drops every lock that this process has on it, SQLite's too.
        if any(database.path == path and database._connection for database in _databases):
            return True
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"


def _close_before_fork() -> None:
    """Close every connection: a child that inherits one believes that it holds its locks."""
    with _registry:
        databases = sorted(_databases, key=id)
    for database in databases:
        database.lock.acquire()
        _held.append(database)
        database.close()
    _registry.acquire()


def _release_after_fork() -> None:
    _registry.release()
    while _held:
        _held.pop().lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_before_fork,
        after_in_parent=_release_after_fork,
        after_in_child=_release_after_fork,
    )
