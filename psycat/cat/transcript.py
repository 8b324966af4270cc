"""The turns of a running test as text, so that each is written, read and checked only once.

A test that is stored at every step would else cost the square of its length. With each bank, a
process keeps the turns that it last wrote of each running test. Text that begins with the very same
characters holds the same turns, and only what follows them is parsed and checked. Any other text is
read whole, so what is kept decides the time and never the result.
"""

import json
import secrets
from array import array
from typing import Any, NamedTuple

import numpy as np

from ..models.bank import ItemBank
from .marking import Entry
from .session import Turn

TESTS_KEPT = 512  # with each bank; a turn takes about 300 bytes
_TURNS = '"turns": ['
_KNOWN = secrets.token_hex(8)  # stands for the known turns, and no stored text can hold it
_encode = json.JSONEncoder(allow_nan=False).encode


class Transcript(NamedTuple):
    """A test's first turns, in each form that is needed. It is never changed."""

    text: str  # the entries as JSON, without the brackets around them
    log: list[Entry]
    turns: list[Turn]
    positions: array  # of all the turns' items
    items: array  # the positions of those that count
    scores: array  # and their scores

    def extended(self, log: list[Entry], turns: list[Turn]) -> "Transcript":
        """Return the transcript of a whole `log` and its `turns`, which begin with these."""
        if len(log) == (known := len(self.log)):
            return self
        text = _encode(log[known:])[1:-1]
        positions = self.positions + array("i", [turn[0] for turn in turns[known:]])
        text = f"{self.text}, {text}" if known else text
        return Transcript(text, log.copy(), turns.copy(), positions, *self._answers(turns))

    def rows(self, turns: list[Turn]) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions and scores that count among `turns`, which begin with these."""
        items, scores = self._answers(turns)
        return np.frombuffer(items, np.int32)[None], np.frombuffer(scores, np.int8)[None]

    def _answers(self, turns: list[Turn]) -> tuple[array, array]:
        items, scores = self.items[:], self.scores[:]
        for position, score in turns[len(self.turns) :]:
            if score is not None:
                items.append(position)
                scores.append(int(score))
        return items, scores


EMPTY = Transcript("", [], [], array("i"), array("i"), array("b"))


def write_state(
    bank: ItemBank, before: dict[str, Any], turns: Transcript, after: dict[str, Any], keep: bool
) -> str:
    """Return a state as JSON, with the fields `before` the turns, which tell the tests apart."""
    opening, kept = f"{_encode(before)[:-1]}, ", bank.derived(_no_transcripts)
    kept.pop(opening, None)
    if keep and turns.log:
        if len(kept) >= TESTS_KEPT:
            for old in list(kept)[: TESTS_KEPT // 8]:
                kept.pop(old, None)
        kept[opening] = turns
    return f"{opening}{_TURNS}{turns.text}], {_encode(after)[1:]}"


def read_state(bank: ItemBank, text: str) -> tuple[Transcript, Any]:
    """Return the known turns with which a state begins, and the state with only its later turns."""
    opening, _, rest = text.partition(_TURNS)
    known = bank.derived(_no_transcripts).get(opening)
    if known and rest.startswith(known.text):
        state = json.loads(f'{opening}{_TURNS}"{_KNOWN}"{rest[len(known.text) :]}')
        if state["turns"][:1] == [_KNOWN]:  # or else the text has that field twice
            del state["turns"][0]
            return known, state
    return EMPTY, json.loads(text)


def _no_transcripts(bank: ItemBank) -> dict[str, Transcript]:
    return {}
