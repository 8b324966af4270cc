"""How often each item has been given, across the tests of a programme."""

import contextlib
import copy
import json
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from .._util.checks import check_count
from .._util.storage import (
    FilePath,
    add_header,
    atomic_path,
    check_header,
    read_json,
    reading,
)
from .._util.types import Label
from ..models.bank import ItemBank, check_bank
from .exposure import Counts
from .ledger import VERSION, Database, Ledger, Totals, is_database
from .lineage import VERSION_1_ADVICE, difference, is_version_1_bank, item_keys, landmarks


class ExposureRecord:
    """The uses of each item across the tests of a programme.

    An :class:`AdaptiveTest` counts itself when it starts, and each item when it is first shown.
    With :func:`select`, which changes nothing, call :meth:`begin` and :meth:`add` yourself.

    This constructor makes a record in memory, for the threads of one process. :meth:`open` makes
    one in a file, for any number of processes. Both know items by label, and so outlast changes to
    the bank. A copy of a record in memory has counts of its own; a copy of an opened record is the
    same file.

    Parameters
    ----------
    bank : ItemBank
        The items.
    planned : int, optional
        Apply an exposure cap to this many examinees from the start, or to the number begun once
        that is greater. If fewer come, the cap does not hold for them. Without `planned` it holds
        at every moment, to within one use.

    See Also
    --------
    RestrictiveProgressive, RestrictiveThreshold : The methods that read the counts.
    AdaptiveTest.open : Keep the tests themselves in an opened record.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=30, rng=0)
    >>> record, capped = psycat.ExposureRecord(bank), psycat.RestrictiveThreshold(0.25)
    >>> for student in range(20):
    ...     test = psycat.AdaptiveTest(bank, length=5, exposure=capped, record=record, rng=0)
    ...     while (item := test.next_item()) is not None:
    ...         test.answer(item, 1)
    >>> record.begun, float(record.rates.max())
    (20, 0.25)

    A program that calls :func:`select` itself keeps the counts by hand:

    >>> record = psycat.ExposureRecord(bank)
    >>> record.begin()
    0
    >>> with record.transaction():
    ...     record.add(item := psycat.select(bank, exposure=capped, record=record, length=5))
    >>> int(record.counts().uses.sum())
    1

    A saved record keeps them:

    >>> record.save("exposure.json")
    >>> int(psycat.ExposureRecord.load("exposure.json", bank).uses[item])
    1
    """

    def __init__(self, bank: ItemBank, planned: int | None = None) -> None:
        self._attach(check_bank(bank), Ledger())
        self.planned = planned

    def _attach(self, bank: ItemBank, ledger: Ledger) -> None:
        self.bank, self.ledger = bank, ledger
        self._keys = bank.derived(item_keys)
        self._slots = ledger.locate(self._keys)
        self._revised: ExposureRecord | None = None

    @classmethod
    def _over(cls, bank: ItemBank, ledger: Ledger) -> Self:
        record = cls.__new__(cls)
        record._attach(bank, ledger)
        return record

    @classmethod
    def open(
        cls,
        path: FilePath,
        bank: ItemBank,
        planned: int | None = None,
        *,
        recalibrated: bool = False,
    ) -> Self:
        """Open or create a record that any number of processes on one machine share.

        The file is an SQLite database. Choosing an item and counting it are one transaction, which
        is on the disk before the item is returned. A process that is killed loses nothing that it
        committed, and holds no one up.

        Parameters
        ----------
        path : path
            On a local disk: SQLite's write-ahead log does not work over a network. A file that
            :meth:`save` wrote is converted in place, with its counts.
        bank : ItemBank
            The record's bank, or a revision of it.
        planned : int, optional
            As in the constructor. It is stored; by default the stored number stays.
        recalibrated : bool
            Take items with the same labels for the same items, however their parameters differ.

        Examples
        --------
        >>> import psycat, tempfile
        >>> bank, folder = psycat.random_bank(rng=0), tempfile.mkdtemp()
        >>> record = psycat.ExposureRecord.open(f"{folder}/exposure.db", bank)
        >>> item = psycat.AdaptiveTest(bank, record=record).next_item()
        >>> int(psycat.ExposureRecord.open(f"{folder}/exposure.db", bank).uses[item])
        1
        """
        file, bank = Path(path).expanduser().resolve(), check_bank(bank)
        if not is_database(file):
            with _file_lock(file):
                if not is_database(file):  # nor has another process made it meanwhile
                    _create(file, bank, recalibrated)
        record = cls._over(bank, database := Database(file))
        with database.transaction():
            _check_database(database, bank, recalibrated)
            _describe_bank(database, bank)
            if planned is not None:
                record.planned = planned
        return record

    @property
    def planned(self) -> int | None:
        """The number of examinees to whom a cap is applied from the start."""
        with self.ledger.transaction(write=False):
            return self.ledger.planned

    @planned.setter
    def planned(self, planned: int | None) -> None:
        with self.ledger.transaction():
            self.ledger.planned = None if planned is None else check_count(planned, "planned")

    @property
    def begun(self) -> int:
        """The number of tests begun."""
        with self.ledger.transaction(write=False):
            return self.ledger.begun

    @property
    def uses(self) -> pd.Series:
        """How often each of the bank's items has been given."""
        return pd.Series(self.counts().uses, self.bank.items, name="uses")

    @property
    def rates(self) -> pd.Series:
        """Each item's uses over the number of tests begun."""
        with self.ledger.transaction(write=False):
            rates = self.counts().uses / max(self.begun, 1)
        return pd.Series(rates, self.bank.items, name="rate")

    def transaction(self) -> contextlib.AbstractContextManager[Any]:
        """Return a context in which nobody else changes the counts.

        Put :func:`select` and :meth:`add` in one, so that two workers cannot both take an item's
        last use.
        """
        return self.ledger.transaction()

    def begin(self) -> int:
        """Count one more examinee, and return how many came before."""
        with self.ledger.transaction():
            self.ledger.begun += 1
            return self.ledger.begun - 1

    def add(self, item: Label) -> None:
        """Count one more use of `item`."""
        with self.ledger.transaction():
            self.ledger.count(self._keys[self.bank.position(item)])

    def counts(self) -> Counts:
        """Return a copy of the uses, with the number of examinees to whom a cap is applied."""
        ledger = self.ledger
        with ledger.transaction(write=False):
            return Counts(ledger.uses.take(self._slots), max(ledger.planned or 1, ledger.begun))

    def save(self, path: FilePath) -> None:
        """Write the counts to a JSON file, atomically, and never over anyone else's.

        A record in memory belongs to the file that it was loaded from or first saved to. There it
        adds what it has counted since, and takes in what others have added. Any other file gets a
        copy, unless it holds counts that the copy would lose.
        """
        file, ledger = Path(path).expanduser().resolve(), self.ledger
        if isinstance(ledger, Database) and file == ledger.path:
            return  # it is saved already
        at_home = not isinstance(ledger, Database) and ledger.home in (None, file)
        with _file_lock(file), ledger.transaction(write=False):
            if not at_home:
                if is_database(file) or not _is_earlier_copy(_held(file, self.bank), ledger):
                    raise ValueError(
                        f"{path} holds counts that this record lacks: save to a new file"
                    )
            elif is_database(file):
                self._save_to_database(file)
                return
            elif not (ledger.written and file.exists() and file.read_bytes() == ledger.written):
                self._take_in(file)
            totals = ledger.totals()
            content = {
                "bank": self.bank.fingerprint,
                "landmarks": self.bank.derived(landmarks),
                "identity": ledger.identity,
                "planned": ledger.planned,
                "begun": totals.begun,
                "uses": totals.uses,
                "trials": ledger.trials,
            }
            text = json.dumps(add_header(content, "exposure", VERSION), allow_nan=False)
            written = f"{text}\n".encode()  # on one line, which is five times as fast
            with atomic_path(file) as temporary:
                temporary.write_bytes(written)
            if at_home:
                ledger.saved, ledger.written = totals, written

    def _take_in(self, file: Path) -> None:
        """Add what others have counted in the record's own JSON file."""
        ledger, there = self.ledger, _held(file, self.bank)
        ledger.absorb(there.saved.beyond(ledger.saved), there.trials)
        if ledger.home is None and there.home:
            ledger.identity = there.identity or ledger.identity
        # So that a failed write can be repeated.
        ledger.home, ledger.saved, ledger.written = file, there.saved, b""

    def _save_to_database(self, file: Path) -> None:
        ledger, database = self.ledger, Database(file)
        with database.transaction():
            _check_database(database, self.bank)
            theirs = database.totals().beyond(ledger.saved)
            database.absorb(ledger.totals().beyond(ledger.saved), ledger.trials)
        ledger.absorb(theirs, database.trials)
        ledger.home, ledger.saved, ledger.written = file, ledger.totals(), b""

    @classmethod
    def load(cls, path: FilePath, bank: ItemBank, *, recalibrated: bool = False) -> Self:
        """Read the file of :meth:`save` or :meth:`open` into a record in memory.

        The arguments are those of :meth:`open`.
        """
        file = Path(path).expanduser().resolve()
        return cls._over(bank, _read(file, check_bank(bank), recalibrated))

    def close(self) -> None:
        """Let go of an opened record's file, so that it can be moved. Any use opens it again.

        Examples
        --------
        >>> import os, psycat, tempfile
        >>> bank, folder = psycat.random_bank(rng=0), tempfile.mkdtemp()
        >>> record = psycat.ExposureRecord.open(f"{folder}/exposure.db", bank)
        >>> record.add("I1")
        >>> record.close()
        >>> os.rename(f"{folder}/exposure.db", f"{folder}/spring.db")
        >>> int(psycat.ExposureRecord.open(f"{folder}/spring.db", bank).uses["I1"])
        1
        """
        if isinstance(self.ledger, Database):
            self.ledger.close()

    def __copy__(self) -> Self:
        return self._over(self.bank, copy.copy(self.ledger))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._over, (self.bank, self.ledger)

    def __repr__(self) -> str:
        return f"ExposureRecord({len(self.bank):,} items, {self.begun:,} tests begun)"


def check_record(record: Any, bank: ItemBank, recalibrated: bool = False) -> ExposureRecord:
    """Return `record` with its counts in the order of `bank`: its own, or a revision of that."""
    if not isinstance(record, ExposureRecord):
        raise ValueError(f"record must be an ExposureRecord, not {record!r}")
    if record.bank is bank:
        return record
    revised = record._revised
    if revised is None or revised.bank is not bank:
        if why := difference(record.bank.derived(landmarks), bank, recalibrated):
            raise ValueError(f"the exposure record belongs to a different bank: {why}")
        revised = record._revised = record._over(bank, record.ledger)
    return revised


def _file_lock(file: Path) -> contextlib.AbstractContextManager[Any]:
    from filelock import FileLock  # it loads asyncio, which select need not pay for

    if not file.parent.is_dir():
        raise FileNotFoundError(f"cannot write {file}: the folder {file.parent} does not exist")
    return FileLock(file.with_name(f".{file.name}.lock"))


def _create(file: Path, bank: ItemBank, recalibrated: bool) -> None:
    """Put a whole database in the place of `file`, with the counts that it holds as JSON."""
    old = _held(file, bank, recalibrated)
    with atomic_path(file) as temporary:
        Database.create(temporary)
        database = Database(temporary)
        with contextlib.closing(database), database.transaction():
            database.absorb(old.totals(), old.trials)
            database.planned = old.planned
            database.note_identity(old.identity)
            _describe_bank(database, bank)


def _describe_bank(database: Database, bank: ItemBank) -> None:
    database.note_bank(bank.fingerprint, json.dumps(bank.derived(landmarks)))


def _check_database(database: Database, bank: ItemBank, recalibrated: bool = False) -> None:
    database.identity, fingerprint, marks = database.bank()
    if fingerprint != bank.fingerprint:
        _refuse(database.path, difference(json.loads(marks), bank, recalibrated))


def _refuse(file: Path, why: str) -> None:
    if why:
        raise ValueError(f"{file} is the exposure record of a different bank: {why}")


def _held(file: Path, bank: ItemBank, recalibrated: bool = False) -> Ledger:
    """Do as :func:`_read`, taking a file that is missing or empty for one without counts."""
    return _read(file, bank, recalibrated) if file.exists() and file.stat().st_size else Ledger()


def _read(file: Path, bank: ItemBank, recalibrated: bool = False) -> Ledger:
    """Return a ledger in memory with what `file` holds."""
    ledger = Ledger()
    if is_database(file):
        database = Database(file)
        with contextlib.closing(database), database.transaction(write=False):
            _check_database(database, bank, recalibrated)
            totals, trials, ledger.planned = database.totals(), database.trials, database.planned
            ledger.identity = database.identity
    else:
        document = check_header(read_json(file), "exposure", VERSION, file)
        if document["version"] == 1:
            _refuse(file, "" if is_version_1_bank(document.get("bank"), bank) else VERSION_1_ADVICE)
            with reading(file):
                uses = dict(zip(bank.derived(item_keys), document["uses"], strict=True))
            document |= {"uses": uses, "trials": {}, "identity": ""}
        elif document.get("bank") != bank.fingerprint:
            with reading(file):
                why = difference(document["landmarks"], bank, recalibrated)
            _refuse(file, why)
        with reading(file):
            uses = document["uses"]
            for n in uses.values():
                if type(n) is not int or n < 0:
                    check_count(n, "a count", 0)
            totals = Totals(check_count(document["begun"], "begun", 0), uses)
            trials = {k: np.array(v, float).tolist() for k, v in document["trials"].items()}
            if document["planned"] is not None:
                ledger.planned = check_count(document["planned"], "planned")
            ledger.identity = str(document["identity"])
    ledger.absorb(totals, trials)
    ledger.home, ledger.saved = file, totals
    return ledger


def _is_earlier_copy(there: Ledger, ledger: Ledger) -> bool:
    """Return whether `ledger` includes every count that is `there`."""
    found = there.totals()
    related = there.identity in ("", ledger.identity) or found == Totals()
    return related and found.beyond(ledger.totals()) == Totals()
