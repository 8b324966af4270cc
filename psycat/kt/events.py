"""A log as the arrays that models work on, and the labels that a model knows."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from .._util.checks import check_number, plain
from .._util.labels import label_key
from .interactions import Interactions, split_skills
from .tally_kernels import tally_practice

_DIGITS = re.compile(r"\d+")
BLOCK = 20_000  # rows predicted at a time
State = dict[Any, Any]  # all that a model remembers of one student; empty for a new one


@dataclasses.dataclass(frozen=True)
class Events:
    """Students' interactions in order. Code 0 is an item or skill that the model does not know."""

    starts: np.ndarray  # where each student's rows begin, and then their total
    item: np.ndarray
    skills: np.ndarray  # (row, the most skills of any row), padded with -1
    correct: np.ndarray  # -1 asks for a prediction and teaches nothing
    seconds: np.ndarray | None = None
    seen: np.ndarray | None = None  # in an update, the rows that came before the new ones

    def __len__(self) -> int:
        return len(self.item)

    def take(self, rows: np.ndarray, starts: np.ndarray) -> "Events":
        """Return the given rows, as the students that begin at `starts`."""
        seconds, seen = (None if part is None else part[rows] for part in (self.seconds, self.seen))
        return Events(starts, self.item[rows], self.skills[rows], self.correct[rows], seconds, seen)

    def only(self, mask: np.ndarray) -> "Events":
        """Return the rows in `mask`, without the students who then have none."""
        rows = np.flatnonzero(mask)
        return self.take(rows, np.unique(np.searchsorted(rows, self.starts)))

    def answered(self, what: str) -> "Events":
        """Return the rows that have an answer; `what` names the log if there is none."""
        if not (self.correct >= 0).any():
            raise ValueError(f"{what} has no answers")
        return self.only(self.correct >= 0)

    @property
    def new(self) -> np.ndarray:
        """The mask of the rows that a model has yet to learn from."""
        return np.ones(len(self), bool) if self.seen is None else ~self.seen

    def with_news(self) -> np.ndarray:
        """Return the mask of the students who have a new row."""
        return self.new[self.starts[1:] - 1]

    def owners(self) -> np.ndarray:
        """Return each row's student."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def shares(self) -> np.ndarray:
        """Return the weight of each of a row's skills: equal, and 0 for padding."""
        real = self.skills >= 0
        return real / real.sum(axis=1, keepdims=True)

    def blank(self, rows: np.ndarray) -> None:
        """Turn `rows` into questions with no answer, skill or time."""
        self.correct[rows], self.skills[rows] = -1, -1
        if self.seconds is not None:
            self.seconds[rows] = np.nan

    def students(self, which: np.ndarray) -> "Events":
        """Return the rows of the students that a mask, or a list of positions, picks."""
        return self.take(*run_rows(self.starts[:-1][which], np.diff(self.starts)[which]))

    def blocks(self) -> Iterator[tuple["Events", int]]:
        """Yield whole students, few enough at a time to bound memory, and their first row."""
        cuts = np.flatnonzero(np.diff(self.starts[:-1] // BLOCK)) + 1
        for block in np.split(np.arange(len(self.starts) - 1), cuts) if len(self) else ():
            yield self.students(block), int(self.starts[block[0]])

    def joined(self, other: "Events") -> "Events":
        """Return these students and then the `other` ones."""
        both = (self, other)
        width = max(part.skills.shape[1] for part in both)
        skills = np.full((len(self) + len(other), width), -1)
        skills[: len(self), : self.skills.shape[1]] = self.skills
        skills[len(self) :, : other.skills.shape[1]] = other.skills
        times = [part.seconds for part in both if part.seconds is not None]
        return Events(
            np.append(self.starts, len(self) + other.starts[1:]),
            np.append(self.item, other.item),
            skills,
            np.append(self.correct, other.correct),
            np.concatenate(times) if len(times) == 2 else None,
        )

    def continued(self, later: "Events", owners: np.ndarray) -> "Events":
        """Return these rows, as `seen`, and then the `later` ones of the students `owners`."""
        owner = np.append(self.owners(), owners[later.owners()])
        both = dataclasses.replace(self.joined(later), seen=np.arange(len(owner)) < len(self))
        return both.take(
            np.argsort(owner, kind="stable"), np.append(0, np.bincount(owner).cumsum())
        )


def padded(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return `old`, and then the further rows of `new`: those of new items or skills."""
    return np.concatenate([old, new[len(old) :]])


def run_rows(firsts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the row numbers of several runs of rows, end to end, and where each run begins."""
    starts = np.concatenate([[0], np.cumsum(lengths)])
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths), starts


class Vocabulary:
    """The items and skills met in training, and the skills of each item.

    Where a log has no skills, its items stand in for them. `pause` is the median time between a
    student's answers. A question without a time comes that long after the last answer: training
    says nothing of one that comes at the same instant.
    """

    def __init__(
        self,
        items: Sequence[Any],
        skills: Sequence[Any],
        item_skills: np.ndarray,
        timed: bool,
        pause: float,
    ) -> None:
        self.items, self.skills, self.item_skills = list(items), list(skills), item_skills
        self.timed, self.pause = timed, check_number(pause, "the pause", 0)
        self.item_codes = {label_key(label): code for code, label in enumerate(items, 1)}
        self.skill_codes = {label_key(label): code for code, label in enumerate(skills, 1)}
        valid = (item_skills[:, 0] >= 0).all() and item_skills.max() <= len(skills)
        if len(item_skills) != len(items) + 1 or not valid:
            raise ValueError("its items and skills do not agree")

    @classmethod
    def learn(cls, found: Interactions) -> Self:
        """Return the vocabulary of a training log."""
        items, timed = _in_order(found.items.tolist()), found.seconds is not None
        gaps: Any = (
            []
            if found.seconds is None
            else np.delete(np.diff(found.seconds), found.starts[1:-1] - 1)
        )
        pause = float(np.median(gaps)) if len(gaps) else 0.0
        if not len(found.skills):
            return cls(items, items, np.arange(len(items) + 1)[:, None], timed, pause)
        skills = _in_order([part for label in found.skills for part in split_skills(label)])
        known = cls(items, skills, np.zeros((len(items) + 1, 1), np.intp), timed, pause)
        tag, tagged = np.full(len(items) + 1, -1), (found.skill >= 0) & (found.item >= 0)
        tag[known.code_items(found.items.tolist())[found.item[tagged]]] = found.skill[tagged]
        known.item_skills = known.code_skills([*found.skills, None])[tag]
        return known

    def extended(self, found: Interactions) -> "Vocabulary":
        """Return this vocabulary, and after its labels the new ones of a later log."""
        fresh = Vocabulary.learn(found)
        if self.items_are_skills and len(found.skills) and not fresh.items_are_skills:
            raise ValueError("the model was trained without skills, and this log has some")
        tagged = len(found.skills) or self.items_are_skills
        items = [label for label in fresh.items if label_key(label) not in self.item_codes]
        skills = [label for label in fresh.skills if label_key(label) not in self.skill_codes]
        items, skills = self.items + items, self.skills + (skills if tagged else [])
        width = max(self.item_skills.shape[1], fresh.item_skills.shape[1])
        tags = np.full((len(items) + 1, width), -1)
        tags[:, 0] = 0
        tags[: len(self.item_skills), : self.item_skills.shape[1]] = self.item_skills
        wider = Vocabulary(items, skills, tags, self.timed, self.pause)
        if tagged:
            recoded = np.array([0, *(wider.skill_codes[key] for key in fresh.skill_codes), -1])
            rows = wider.code_items(fresh.items)
            bare = tags[rows, 0] == 0
            tags[rows[bare], : fresh.item_skills.shape[1]] = recoded[fresh.item_skills[1:][bare]]
        return wider

    @functools.cached_property
    def items_are_skills(self) -> bool:
        """Whether each item is a skill of its own, so that naming either names both."""
        own = np.arange(len(self.items) + 1)[:, None]
        return self.item_codes == self.skill_codes and np.array_equal(self.item_skills, own)

    def code_items(self, labels: Sequence[Any]) -> np.ndarray:
        """Return the code of each item."""
        return np.array([self.item_codes.get(label_key(label), 0) for label in labels], np.intp)

    def code_skills(self, labels: Sequence[Any]) -> np.ndarray:
        """Return a row of codes for each label, which may name several skills."""
        rows = [
            sorted({self.skill_codes.get(label_key(part), 0) for part in split_skills(label)})
            if label is not None
            else []
            for label in labels
        ]
        width = max([self.item_skills.shape[1], *map(len, rows)])
        padded = [(row or [0]) + [-1] * (width - max(len(row), 1)) for row in rows]
        return np.array(padded, np.intp).reshape(-1, width)

    def complete(self, item: np.ndarray, skills: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the rows that name no known skill the skills that their item had in training."""
        unknown = skills.max(axis=1) == 0
        skills[unknown, : self.item_skills.shape[1]] = self.item_skills[item[unknown]]
        return (skills[:, 0].copy() if self.items_are_skills else item), skills

    def encode(self, found: Interactions) -> Events:
        """Return the interactions of a log in this vocabulary's codes."""
        item = np.append(self.code_items(found.items.tolist()), 0)[found.item]
        item, skills = self.complete(item, self.code_skills([*found.skills, None])[found.skill])
        return Events(found.starts, item, skills, found.correct, found.seconds)

    def questions(self, by: str = "skill") -> tuple[Events, pd.Index]:
        """Return an unanswered row for each skill, or each item, and their labels."""
        labels = pd.Index(self.skills if by == "skill" else self.items, name=by)
        codes = np.arange(1, len(labels) + 1)
        item, skills = codes, self.item_skills[1:]
        if by == "skill":
            item, skills = codes * self.items_are_skills, codes[:, None]
        unanswered = np.full(len(codes), -1, np.int8)
        return Events(np.array([0, len(codes)]), item, skills, unanswered), labels

    def tally(
        self,
        events: Events,
        state: State | None,
        traces: Sequence[tuple[float, float]] = ((1.0, 0.0),),
        ease: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return :func:`~psycat.kt.tally_kernels.tally_practice` of each row."""
        n, width = len(events), 1 + 3 * len(traces)
        state = {} if state is None else state
        if "tallies" not in state:
            state["tallies"] = np.zeros((2 + len(self.skills) + len(self.items), width))
        counters = np.zeros((n, 2 + events.skills.shape[1]), np.intp)
        counters[:, 1] = np.where(events.item > 0, 1 + len(self.skills) + events.item, -1)
        counters[:, 2:] = np.where(events.skills >= 0, 1 + events.skills, -1)
        time = np.full(n, np.nan) if events.seconds is None else events.seconds
        keep, rate = np.array(traces, float).T.copy()
        out = np.zeros((n, 3, width), np.float32)
        tally_practice(
            events.starts,
            counters,
            events.correct,
            np.zeros(n) if ease is None else ease,
            time if self.timed else time[:0],
            keep,
            rate,
            state["tallies"],
            out,
            self.pause,
        )
        return out


def _in_order(labels: list[Any]) -> list[Any]:
    """Return the distinct labels, as JSON holds them, with "Q2" before "Q10"."""
    distinct = {label_key(label): plain(label) for label in labels}
    keys = sorted(distinct, key=lambda key: _DIGITS.sub(lambda run: run[0].zfill(20), key))
    return [distinct[key] if isinstance(distinct[key], int | float) else key for key in keys]
