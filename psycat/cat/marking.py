"""What happened at each turn of a live test, and what it counts for under today's bank."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import plain
from .._util.labels import label_key
from ..io.cells import value_key
from ..models.bank import ItemBank
from ..models.coding import category_key
from .lineage import Calibrations

ANSWERED, OMITTED, NOT_DISPLAYED, WITHDRAWN = EVENTS = (
    "answered",
    "omitted",
    "not displayed",
    "withdrawn",
)
KEY_COLUMN = "key"
MAX_CHOICE_LENGTH = 10_000
_LISTED = re.compile(r"[^\W\d](?:(?:\s*[,;/|]\s*| or )[^\W\d])+")  # such as "a,c"


class Entry(NamedTuple):
    """One turn, as a saved test holds it."""

    item: str
    event: str
    score: int | None = None  # what it counts for now; None if it does not count
    response: Any = None  # the category that it had when it was given
    choice: str | None = None
    seconds: float | None = None
    on_trial: bool = False
    calibration: int | None = None  # a checksum of the item's parameters at the time

    @property
    def is_response(self) -> bool:
        """Whether the examinee saw the item, and answered or omitted it."""
        return self.event in (ANSWERED, OMITTED)


class Marker:
    """Turns answers, raw choices and omissions into the scores of one bank."""

    def __init__(self, bank: ItemBank) -> None:
        self.bank, self.coding, self.calibrations = bank, bank.coding, Calibrations(bank)
        self.labels, self.in_use = bank.items.tolist(), bank.in_use.tolist()
        self.n_categories = bank.n_categories.tolist()

    @cached_property
    def _keys(self) -> list[Any]:
        """Each item's right choice or choices, or None."""
        metadata = self.bank.metadata
        named = [name for name in metadata if str(name).strip().lower() == KEY_COLUMN]
        cells = metadata[named[0]].tolist() if named else [None] * len(self.labels)
        blank = [not isinstance(c, list | tuple) and (pd.isna(c) or c == "") for c in cells]
        return [None if empty else cell for cell, empty in zip(cells, blank, strict=True)]

    def category(self, position: int, score: int) -> Any:
        """Return how a score of the item is written."""
        labels = self.coding.labels.get(position)
        return score if labels is None else labels[score]

    def score_answer(self, position: int, answer: Any) -> int:
        """Return the score that `answer` stands for."""
        plain_score = type(answer) is int and position not in self.coding.labels
        if plain_score and 0 <= answer < self.n_categories[position]:
            return int(answer)
        if (score := self.coding.score(position, answer)) is not None:
            return score
        if answer is None or pd.isna(answer) is True or (isinstance(answer, str) and not answer):
            hint = ". Call omit() if the examinee gave none, or skip() if it failed to display"
        else:
            hint = "" if self._keys[position] is None else ". Pass a raw choice as choice=..."
        raise ValueError(
            f"the answer to item {self.labels[position]!r} is {plain(answer)!r}; it must be "
            f"{self.coding.describe(position)}{hint}"
        )

    def score_choice(self, position: int, choice: str) -> int:
        """Return the score of a raw choice: a nominal item's own category, or else by the key."""
        item, right = self.labels[position], self._keys[position]
        if not choice.strip() or len(choice) > MAX_CHOICE_LENGTH:
            fault = "is too long" if choice.strip() else "is blank: call omit() for no answer"
            raise ValueError(f"the choice for item {item!r} {fault}")
        if position in self.coding.labels and (right is None or self._lists_key(position)):
            return self.score_answer(position, choice)
        if right is None:
            raise ValueError(
                f"item {item!r} has no key to score a choice by: add bank.with_metadata(key=...), "
                "or pass its score"
            )
        if self.n_categories[position] > 2:
            raise ValueError(
                f"item {item!r} has partial credit, which no key gives: pass its score"
            )
        chosen, keys = _compared(choice), self._right(position)
        if chosen in keys:
            return 1
        # A form in another notation than the key's would mark everyone wrong.
        letters = [key for key in keys if _is_letter(key)]
        if isinstance(chosen, float) and len(letters) == len(keys):
            fault = "is a number, and the key is a letter"
        elif _is_letter(chosen) and all(isinstance(key, float) for key in keys):
            fault = "is a letter, and the key is a number"
        elif _is_letter(chosen) and any(_LISTED.fullmatch(str(key)) for key in keys):
            fault = "is one letter, and the key has several: make that cell of the bank a list"
        else:
            return 0
        raise ValueError(f"the choice {choice!r} for item {item!r} {fault}")

    def _right(self, position: int) -> set[float | str]:
        right = self._keys[position]
        return set(map(_compared, right if isinstance(right, list | tuple) else [right]))

    def _lists_key(self, position: int) -> bool:
        """Return whether an item's categories are its choices, and not names for its scores."""
        return self._right(position) <= set(map(_compared, self.coding.labels[position]))

    def score_omission(self, position: int) -> int:
        """Return the lowest score; of a nominal item, the option most telling of low ability."""
        bank = self.bank
        if not bank.has_irt or bank.ability.models[position] != "nominal":
            return 0
        theta = bank.theta_mean + bank.theta_sd * np.array([-1.0, 1.0])
        weak, strong = bank.ability.take(np.array([position])).probabilities(theta)[0].T
        return int(np.argmax(weak / np.maximum(strong, 1e-300)))

    def rescore(self, position: int, entry: Entry) -> int | None:
        """Return the score of an earlier turn by today's key and categories, whether it counts."""
        if position >= len(self.labels) or not entry.is_response:
            return None
        if entry.event == OMITTED:
            return self.score_omission(position)
        if entry.choice is not None:
            try:
                return self.score_choice(position, entry.choice)
            except ValueError:  # the key has gone, so the score that it gave stands
                pass
        return self.coding.score(position, entry.response)

    def counts(self, position: int, entry: Entry) -> bool:
        """Return whether an answer to the item enters the estimates."""
        return position < len(self.labels) and self.in_use[position] and not entry.on_trial

    def changes(self, positions: Sequence[int], entries: Sequence[Entry]) -> Iterator[str]:
        """Yield a sentence for each answer that a change to the bank has touched."""
        for position, entry in zip(positions, entries, strict=True):
            if entry.on_trial or not entry.is_response:
                continue
            if position >= len(self.labels):
                yield f"Item {entry.item!r} has left the bank, so its answer is not scored."
                continue
            item = f"Item {self.labels[position]!r}"
            if not self.in_use[position]:
                standing = self.bank.contents.standing[position].standing
                yield f"{item} is now {standing}, so its answer is not scored."
            elif entry.score is None:
                yield f"{item} no longer takes the answer {entry.response!r}, so it is not scored."
            elif entry.event == ANSWERED and self._is_remarked(position, entry):
                yield f"{item} has a new key, by which its answer is now scored."
            elif entry.calibration not in (None, self.calibrations[position]):
                yield f"{item} was recalibrated, and its answer is scored by the new parameters."

    def _is_remarked(self, position: int, entry: Entry) -> bool:
        now = self.category(position, entry.score or 0)
        return entry.choice is not None and category_key(now) != category_key(entry.response)


def _compared(choice: Any) -> float | str:
    """Return the form in which choices are compared, as in files of responses."""
    return value_key(str(choice).strip())


def _is_letter(choice: float | str) -> bool:
    return isinstance(choice, str) and len(choice) == 1 and choice.isalpha()


def choice_text(choice: Any) -> str:
    """Return a raw choice as it is stored."""
    if not isinstance(plain(choice), str | int | float):
        raise ValueError(f"a choice must be text or a number, not {choice!r}")
    return "" if pd.isna(choice) else label_key(plain(choice))
