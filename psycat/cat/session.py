"""The turn-keeping of a live test, whatever chooses its items."""

from __future__ import annotations

import json
import threading
from typing import Any, ClassVar, NamedTuple, Self

import pandas as pd

from .._util.checks import check_count, plain
from .._util.labels import label_key
from .._util.storage import FilePath, add_header, check_header, read_json, reading, write_json


class Turn(NamedTuple):
    """An item that was shown, by position, and its score; None if it does not count."""

    position: int
    correct: int | None


class Session:
    """One examinee's test, item by item.

    A subclass sets KIND and VERSION, and supplies :meth:`_choose`, :meth:`_describe` and
    :meth:`_restart`. The *owner* is the bank or policy whose `fingerprint` a stored test carries.
    """

    KIND: ClassVar[str]
    VERSION: ClassVar[int]
    OWNER: ClassVar[str] = "bank"

    def __init__(self, items: pd.Index, owner: Any) -> None:
        self._items, self._owner = items, owner
        self._turns: list[Turn] = []
        self._pending: int | None = None
        self._end_reason: str | None = None
        self._lock = threading.RLock()

    def _choose(self) -> int | str:
        """Return the position of the item to follow `_turns`, or the reason to end."""
        raise NotImplementedError

    def _describe(self) -> dict[str, Any]:
        """Return, as JSON values, what :meth:`_restart` needs besides the turns."""
        raise NotImplementedError

    @classmethod
    def _restart(cls, document: dict[str, Any], owner: Any, **options: Any) -> Self:
        """Return the test that :meth:`_describe` described, before its first turn."""
        raise NotImplementedError

    def next_item(self) -> Any:
        """Return the item to show, or None once the test has ended.

        It stays the same until it is answered or skipped.
        """
        with self._lock:
            if self._pending is None and self._end_reason is None:
                outcome = self._choose()
                if isinstance(outcome, str):
                    self._end_reason = outcome
                else:
                    self._pending = int(outcome)
            return None if self._pending is None else plain(self._items[self._pending])

    def answer(self, item: Any, correct: Any) -> None:
        """Record the answer to the item that :meth:`next_item` gave: 1 right or 0 wrong.

        A web form's ``"1"`` and ``"0"`` will do. Any other item or value is refused with a
        ValueError, and nothing changes.
        """
        if not isinstance(plain(correct), int | float | str) or correct not in (0, 1, "0", "1"):
            raise ValueError(
                f"the answer to item {plain(item)!r} is {plain(correct)!r}; it must be 0 (wrong) "
                "or 1 (right)"
            )
        self._finish_turn(item, int(correct))

    def skip(self, item: Any) -> None:
        """Pass over the item that :meth:`next_item` gave. It does not count, nor come again."""
        self._finish_turn(item, None)

    def undo(self) -> Any:
        """Take back the last answer or skip, and return its item, which is now the next again."""
        with self._lock:
            if not self._turns:
                raise ValueError("there is nothing to undo")
            self._pending, self._end_reason = self._turns.pop().position, None
            return self.next_item()

    @property
    def finished(self) -> bool:
        """Whether the test has ended. To know that, this chooses the next item if need be."""
        return self.end_reason is not None

    @property
    def end_reason(self) -> str | None:
        """Why the test ended, or None while it runs."""
        self.next_item()
        return self._end_reason

    @property
    def answers(self) -> pd.Series:
        """The answers so far by item, in the order given."""
        answered = self._answered()
        items = self._items[[turn.position for turn in answered]]
        return pd.Series([turn.correct for turn in answered], items, dtype="int8")

    @property
    def skipped(self) -> list[Any]:
        """The items that were skipped."""
        return [plain(self._items[turn.position]) for turn in self._turns if turn.correct is None]

    def to_json(self) -> str:
        """Return the test's whole state as JSON text, for :meth:`from_json`."""
        return json.dumps(self._to_document(), allow_nan=False)

    def save(self, path: FilePath) -> None:
        """Write the test's whole state to a JSON file, atomically."""
        with self._lock:
            write_json(path, self._to_document())

    @classmethod
    def from_json(cls, text: str | bytes, owner: Any, /, **options: Any) -> Self:
        """Resume a test from :meth:`to_json`, on the bank or policy that it began with."""
        with reading("the saved test"):
            document = json.loads(text)
        return cls._from_document(document, "the saved test", owner, options)

    @classmethod
    def load(cls, path: FilePath, owner: Any, /, **options: Any) -> Self:
        """Resume a test from :meth:`save`, on the bank or policy that it began with."""
        return cls._from_document(read_json(path), path, owner, options)

    def _answered(self) -> list[Turn]:
        return [turn for turn in self._turns if turn.correct is not None]

    def _finish_turn(self, item: Any, correct: int | None) -> None:
        with self._lock:
            pending = self._pending
            if pending is None or label_key(item) != label_key(self._items[pending]):
                raise self._out_of_turn(item)
            self._turns.append(Turn(pending, correct))
            self._pending = None

    def _out_of_turn(self, item: Any) -> ValueError:
        if any(label_key(item) == label_key(self._items[turn.position]) for turn in self._turns):
            fault = "it was already answered or skipped; undo() takes the last one back"
        elif self._end_reason:
            fault = f"the test has ended ({self._end_reason})"
        elif self._pending is None:
            fault = "no item is waiting; call next_item() first"
        else:
            fault = f"the item waiting is {plain(self._items[self._pending])!r}"
        return ValueError(f"item {plain(item)!r} is out of turn: {fault}")

    def __getstate__(self) -> dict[str, Any]:
        """Return what a copy or a pickle holds: turns of its own, and no lock."""
        with self._lock:
            state = {name: value for name, value in vars(self).items() if name != "_lock"}
            return state | {"_turns": self._turns.copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _to_document(self) -> dict[str, Any]:
        with self._lock:
            state = {
                self.OWNER: self._owner.fingerprint,
                **self._describe(),
                "turns": [list(turn) for turn in self._turns],
                "pending": self._pending,
                "end_reason": self._end_reason,
            }
        return add_header(state, self.KIND, self.VERSION)

    @classmethod
    def _from_document(
        cls, document: Any, source: object, owner: Any, options: dict[str, Any]
    ) -> Self:
        document = check_header(document, cls.KIND, cls.VERSION, source)
        if document.get(cls.OWNER) != getattr(owner, "fingerprint", NotImplemented):
            raise ValueError(f"{source} was begun with a different {cls.OWNER}")
        with reading(source):
            test = cls._restart(document, owner, **options)
            test._turns = [Turn(*turn) for turn in document["turns"]]
            test._pending, test._end_reason = document["pending"], document["end_reason"]
            shown = [turn.position for turn in test._turns]
            shown += [] if test._pending is None else [test._pending]
            for position in shown:
                check_count(position, "an item's position", 0, len(test._items) - 1)
            for turn in test._answered():
                check_count(turn.correct, "an answer", 0, 1)
            if len(set(shown)) < len(shown):
                raise ValueError("an item is given twice")
        return test
