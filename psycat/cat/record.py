"""How often each item has been given, across the tests of a programme."""

import threading
from typing import Any, Self

import numpy as np
import pandas as pd

from .._util.checks import check_count
from .._util.storage import FilePath, add_header, check_header, read_json, reading, write_json
from ..models.bank import ItemBank, check_bank
from .exposure import Counts

VERSION = 1


class ExposureRecord:
    """The uses of each item, shared safely by many tests on any number of threads.

    An :class:`AdaptiveTest` counts itself when it starts, and each item when it is first shown.
    With :func:`select`, which changes nothing, call :meth:`begin` and :meth:`add` yourself.

    Parameters
    ----------
    bank : ItemBank
        The items.
    planned : int, optional
        The number of examinees expected. Rates are over this or the number begun, if greater.
    """

    def __init__(self, bank: ItemBank, planned: int | None = None) -> None:
        self.bank = check_bank(bank)
        self.planned = None if planned is None else check_count(planned, "planned")
        self.lock = threading.RLock()  # held from reading the counts to adding the pick
        self._uses = np.zeros(len(bank), np.int64)
        self._begun = 0

    @property
    def begun(self) -> int:
        """The number of tests begun."""
        return self._begun

    @property
    def uses(self) -> pd.Series:
        """How often each item has been given."""
        return pd.Series(self.counts().uses, self.bank.items, name="uses")

    @property
    def rates(self) -> pd.Series:
        """Each item's uses over the number of examinees."""
        uses, n_examinees = self.counts()
        return pd.Series(uses / n_examinees, self.bank.items, name="rate")

    def begin(self) -> int:
        """Count one more examinee, and return how many came before."""
        with self.lock:
            self._begun += 1
            return self._begun - 1

    def add(self, item: Any) -> None:
        """Count one more use of `item`."""
        with self.lock:
            self._uses[self.bank.position(item)] += 1

    def counts(self) -> Counts:
        """Return a copy of the uses, with the number of examinees that rates are over."""
        with self.lock:
            return Counts(self._uses.copy(), max(self.planned or 1, self._begun))

    def save(self, path: FilePath) -> None:
        """Write the record to a JSON file, atomically."""
        with self.lock:  # to the end, lest an older record replace a newer
            content = {"planned": self.planned, "begun": self._begun, "uses": self._uses.tolist()}
            write_json(
                path, add_header({"bank": self.bank.fingerprint, **content}, "exposure", VERSION)
            )

    @classmethod
    def load(cls, path: FilePath, bank: ItemBank) -> Self:
        """Read a record that :meth:`save` wrote for the same `bank`."""
        document = check_header(read_json(path), "exposure", VERSION, path)
        if document.get("bank") != check_bank(bank).fingerprint:
            raise ValueError(f"{path} is the exposure record of a different bank")
        with reading(path):
            record = cls(bank, document["planned"])
            record._begun = check_count(document["begun"], "begun", 0)
            uses = [check_count(count, "a count", 0) for count in document["uses"]]
            record._uses = np.array(uses, np.int64).reshape(len(bank))
        return record

    def __repr__(self) -> str:
        return f"ExposureRecord({len(self.bank):,} items, {self._begun:,} tests begun)"


def check_record(record: Any, bank: ItemBank) -> ExposureRecord:
    """Return `record` if it is an exposure record of `bank`."""
    if not isinstance(record, ExposureRecord):
        raise ValueError(f"record must be an ExposureRecord, not {record!r}")
    if record.bank is not bank and record.bank != bank:
        raise ValueError("the exposure record belongs to a different bank")
    return record
