"""A real student's test under a trained policy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from .._util.checks import check_count, name_some, plain
from .._util.labels import locate
from ..cat.report import Choice, Report
from ..cat.session import Session, Turn
from ..io.table import Source, read_table
from ..kt.reading import NAMES
from .batch import Batch, Histories, best_slots
from .course import Course
from .episodes import Answers
from .fitting import as_tokens
from .metrics import path_table
from .network import QNetwork
from .rules import RELAXATIONS
from .settings import Settings
from .students import Students

History: TypeAlias = Source | pd.Series | Mapping[Any, Any] | None
_ROW = np.zeros(1, np.int64)
_LEAST_SWING = 0.1  # of the mean mastery, from a whole test of wrong answers to one of right ones


class Trained(Protocol):
    """What a test needs of a :class:`Policy`."""

    course: Course
    settings: Settings
    min_history: int
    _students: Students
    _network: QNetwork


@dataclass(frozen=True, repr=False, eq=False)
class PolicyChoice(Choice):
    """Why a policy chose an item. Its ``candidates`` are the Q-values of the legal items.

    Attributes
    ----------
    chance : float
        The simulator's probability of a right answer.
    relaxation : str or None
        What was allowed because no item met every rule.
    """

    chance: float
    relaxation: str | None

    def __repr__(self) -> str:
        eased = f" No item met every rule, so {self.relaxation}." if self.relaxation else ""
        return f"{super().__repr__()} The chance of a right answer was {self.chance:.2f}.{eased}"


@dataclass(frozen=True, repr=False, eq=False)
class PolicyReport(Report):
    """A student's portrait; it prints as a short page.

    Its ``scores`` hold ``mastery`` and ``alpha`` by concept of the chapter, the number
    ``n_labels`` of each concept's labels in training, the test's ``seconds``, and its ``swing``:
    the mean mastery if all of its answers were right, less that if all were wrong.
    """

    @property
    def pattern(self) -> str:
        """A 1 or a 0 for each concept."""
        return "".join(map(str, self["alpha"].to_numpy()))

    def _lines(self) -> list[str]:
        lines = Report(xr.Dataset(), self.answers, self.skipped, self.end_reason)._lines()
        unlabelled = self["concept"].to_numpy()[self["n_labels"].to_numpy() == 0]
        if len(unlabelled):
            lines.append(f"Extrapolated, for lack of labels in training: {name_some(unlabelled)}.")
        if len(self.answers) >= 4 and self["swing"] < _LEAST_SWING:
            lines.append("This portrait hardly depends on the test's answers.")
        return lines


class PolicyTest(Session):
    """One student's test of one chapter, item by item, with the calls of ``AdaptiveTest``.

    Parameters
    ----------
    policy : Policy
        What chooses the items.
    chapter : label
        The chapter to test.
    history : pandas.DataFrame, path, pandas.Series or mapping, optional
        The student's earlier answers: their rows of a log, or answers by item in the order given.
        There must be at least ``policy.min_history``.

    See Also
    --------
    Policy, psycat.AdaptiveTest

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> policy = rcat.train(log, items, max_iter=1, updates=2, rng=0)
    >>> test = rcat.PolicyTest(policy, 2, log.head(24))
    >>> test.answer(test.next_item(), 1)
    >>> len(test.report().mastery)
    5
    >>> test.path()["correct"].tolist()
    [1]
    >>> second = test.next_item()
    >>> test.explain().item == second
    True
    >>> test.skip(second)
    >>> test.next_item() == second, test.undo() == second
    (False, True)

    A stored test goes on where it was, from text or from a file:

    >>> rcat.PolicyTest.from_json(test.to_json(), policy).next_item() == second
    True
    >>> test.save("test.json")
    >>> rcat.PolicyTest.load("test.json", policy).next_item() == second
    True
    """

    KIND, VERSION, OWNER = "rcat_test", 1, "policy"

    def __init__(self, policy: Trained, chapter: Any, history: History = None) -> None:
        position = policy.course.locate_chapter(chapter)
        tokens = _read_history(history, policy.course)
        if len(tokens) < policy.min_history:
            raise ValueError(
                f"the student has {len(tokens)} earlier answers, and this policy was trained on "
                f"students with at least {policy.min_history}. To test newcomers, train one with "
                f"min_history={len(tokens)}"
            )
        self._start(policy, position, tokens)

    def _start(self, policy: Trained, chapter: int, tokens: np.ndarray) -> None:
        super().__init__(policy.course.items, policy)
        settings = policy.settings
        self._chapter = chapter
        self._tokens = tokens[-max(settings.simulator_history, settings.portrait_history) :]
        count = np.array([len(self._tokens)])
        self._histories = Histories(
            policy._students, np.array([chapter]), self._tokens, count, count
        )

    @property
    def policy(self) -> Trained:
        """The policy."""
        return self._owner

    @property
    def chapter(self) -> Any:
        """The chapter."""
        return plain(self.policy.course.chapters[self._chapter])

    def explain(self, item: Any = None) -> PolicyChoice:
        """Return why an item was chosen; by default the one waiting, or else the last one."""
        with self._lock:
            self.next_item()
            shown = [turn.position for turn in self._turns]
            shown += [] if self._pending is None else [self._pending]
            position = shown[-1] if item is None else locate([item], self._items)[0]
            if position not in shown:
                raise ValueError(f"{plain(item)!r} was not shown")
            batch = self._replay(self._turns[: shown.index(position)])
        (legal,), (relaxation,) = batch.legal(_ROW)
        values = self.policy._network.scores(batch, _ROW)[0, legal]
        items = self._items[batch.candidates[0, legal]]
        candidates = pd.Series(values, items, dtype=float, name="Q-value")
        return PolicyChoice(
            item=plain(self._items[position]),
            step=int(batch.length[0]) + 1,
            candidates=candidates.sort_values(ascending=False, kind="stable"),
            at_random=False,
            exposure=None,
            constrained=bool(legal.sum() < batch.free.sum()),
            chance=float(batch.chance[batch.candidates == position][0]),
            relaxation=RELAXATIONS[relaxation] if relaxation else None,
        )

    def report(self) -> PolicyReport:
        """Return the student's portrait after the answers so far."""
        with self._lock:
            answers, skipped, reason = self.answers, self.skipped, self.end_reason
            batch = self._replay(self._turns)
        course = self.policy.course
        concepts = course.chapter_concepts[self._chapter]
        concepts = concepts[concepts >= 0]
        mastery = batch.mastery(_ROW)[0, : len(concepts)].astype(float)
        tests = as_tokens(batch.items.repeat(2, 0), np.array([[0], [1]]))
        wrong, right = batch.students.mastery(
            batch.before.repeat(2, 0), tests, batch.chapter.repeat(2)
        )
        scores = xr.Dataset(
            {
                "mastery": ("concept", mastery),
                "alpha": ("concept", (mastery >= 0.5).astype(np.int8)),
                "n_labels": ("concept", self.policy._students.n_labels.cpu().numpy()[concepts]),
                "seconds": batch.seconds[0],
                "swing": float((right - wrong)[: len(concepts)].mean()),
            },
            {"concept": course.concepts[concepts].to_numpy()},
        )
        return PolicyReport(scores, answers, skipped, reason)

    def path(self) -> pd.DataFrame:
        """Return the answered items with their concepts, difficulties and times, by step."""
        items, correct = np.array(self._answered(), np.int64).reshape(-1, 2).T
        return path_table(self.policy.course, items, correct)

    def _replay(self, turns: list[Turn]) -> Batch:
        batch = Batch(self._histories, _ROW)
        for position, correct in turns:
            slot = np.flatnonzero(batch.candidates[0] == position)
            if correct is None:
                batch.free[0, slot] = False
            else:
                batch.record(_ROW, slot, np.array([correct]))
        return batch

    def _choose(self) -> int | str:
        batch = self._replay(self._turns)
        legal = batch.legal(_ROW)[0]
        if batch.length[0] >= batch.max_items[0]:
            return "maximum length reached"
        if not legal.any():
            return "the rules allow no item" if batch.free.any() else "the chapter has no item left"
        slot = best_slots(batch, _ROW, self.policy._network.scores(batch, _ROW), legal)[0]
        return (
            "the next item would pass the time limit"
            if slot < 0
            else int(batch.candidates[0, slot])
        )

    def _describe(self) -> dict[str, Any]:
        history = np.column_stack(np.divmod(self._tokens, 2))
        return {"chapter": self._chapter, "history": history.tolist()}

    @classmethod
    def _restart(cls, document: dict[str, Any], owner: Any, **options: Any) -> Self:
        course = owner.course
        chapter = check_count(document["chapter"], "the chapter", 0, len(course.chapters) - 1)
        tokens = [
            2 * check_count(item, "an item's position", 0, len(course.items) - 1)
            + check_count(correct, "an answer", 0, 1)
            for item, correct in document["history"]
        ]
        turns, offered = document["turns"], course.chapter_items[chapter]
        shown = [turn[0] for turn in turns] + [document["pending"]]
        n_items = sum(turn[1] is not None for turn in turns) + (shown[-1] is not None)
        if not set(shown) <= {None, *offered} or n_items > course.limits["max_items"].iloc[chapter]:
            raise ValueError("its items are not those of a test of its chapter")
        test = cls.__new__(cls)
        test._start(owner, chapter, np.array(tokens, np.int64))
        return test

    def __repr__(self) -> str:
        state = f"ended: {self._end_reason}" if self._end_reason else "running"
        return f"PolicyTest(chapter {self.chapter!r}, {len(self._answered())} answers, {state})"


def _read_history(history: History, course: Course) -> np.ndarray:
    """Return one student's answers as tokens."""
    if isinstance(history, Mapping | pd.Series):
        history = pd.DataFrame(list(history.items()), columns=["item", "correct"])
    if history is None or (isinstance(history, pd.DataFrame) and history.empty):
        return np.zeros(0, np.int64)
    if isinstance(history, pd.DataFrame) and read_table(history, NAMES).find("student") is None:
        history = history.assign(student=0)
    answers = Answers.read(history, course, "the history")
    if len(answers.students) > 1:
        raise ValueError(
            f"the history must be one student's, and has the students {name_some(answers.students)}"
        )
    return answers.tokens
