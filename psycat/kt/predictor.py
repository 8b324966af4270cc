"""What a trained knowledge-tracing model predicts."""

import abc
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from .._learning.serial import one_thread
from .._util.checks import name_some
from .._util.labels import locate, zeros_hint
from .._util.types import Label
from . import metrics
from .cells import Cells
from .events import BLOCK, Events, State, Vocabulary
from .interactions import Interactions, find_interactions, to_seconds
from .splits import student_codes

_MOSTLY = 0.9  # of a log's rows: so many unknown ids are another numbering, not new material


class Predictor(abc.ABC):
    """The part of a :class:`Tracer` that predicts, which is all that a :class:`Student` needs."""

    _vocabulary: Vocabulary | None = None
    _has_intervals = False

    @abc.abstractmethod
    def _logits(self, events: Events, state: State | None = None) -> np.ndarray:
        """Predict each row from those before it; for one student, from `state`, which advances."""

    @property
    def _uses_time(self) -> bool:
        return False

    @property
    def _uses_items(self) -> bool:
        """Whether the model tells the items of one skill apart."""
        return True

    @property
    def vocabulary(self) -> Vocabulary:
        """The items and skills met in training."""
        if self._vocabulary is None:
            raise ValueError(f"this {type(self).__name__} has not been trained: call fit(log)")
        return self._vocabulary

    def predict(self, log: pd.DataFrame) -> pd.Series:
        """Return for each row the probability of a right answer, given the student's earlier rows.

        Parameters
        ----------
        log : pandas.DataFrame
            Any students' whole histories. A row whose ``correct`` is missing is predicted, and
            has no effect on later rows.

        Returns
        -------
        pandas.Series
            With the index of `log`.

        Warns
        -----
        UserWarning
            If the model knows the items, or the skills, of less than a tenth of the rows.
        """
        events, of_row = self._encode(log)
        return pd.Series(expit(self._all_logits(events))[of_row], log.index, name="predicted")

    def evaluate(self, log: pd.DataFrame) -> pd.Series:
        """Return :func:`psycat.kt.evaluate` of the predictions, counting each interaction once."""
        events = self._encode(log)[0].answered("the log")
        return metrics.evaluate(events.correct, expit(self._all_logits(events)))

    def mastery(self, log: pd.DataFrame, student: Label = None) -> pd.DataFrame:
        """Trace one student's mastery of each skill.

        Parameters
        ----------
        log : pandas.DataFrame
            A log that holds the student's history.
        student : label, optional
            Needed if `log` has more than one student.

        Returns
        -------
        pandas.DataFrame
            For each interaction (with the index of `log`) and each skill, the probability of
            answering an average item of the skill rightly, if it came next, after the usual pause.

        See Also
        --------
        mastery_table : Where every student stands now, with intervals.
        """
        rows = one_student(log, student)
        events, of_row = self._encode(rows)
        questions, skills = self.vocabulary.questions()
        state: State = {}
        size = max(BLOCK // len(skills), 1)
        blocks = np.split(np.arange(len(events)), range(size, len(events), size))
        with one_thread():
            logits = [
                self._logits(_interleave(events, block, questions), state) for block in blocks
            ]
        values = expit(np.concatenate(logits).astype(float).reshape(len(events), -1)[:, 1:])
        return pd.DataFrame(values, rows.index[np.unique(of_row, return_index=True)[1]], skills)

    def _standing(self, events: Events, cells: Cells, level: float) -> dict[str, np.ndarray]:
        """Return each cell's ``mastery`` and, if the model has them, ``lower`` and ``upper``."""
        copies = np.ones(len(events), np.intp)
        copies[events.starts[1:] - 1] += np.diff(cells.student_starts)
        firsts = np.append(0, np.cumsum(copies))
        mixed = events.take(np.repeat(np.arange(len(events)), copies), firsts[events.starts])
        asked = np.ones(len(mixed), bool)
        asked[firsts[:-1]] = False
        mixed.blank(asked)
        mixed.item[asked] = cells.skill * self.vocabulary.items_are_skills
        mixed.skills[asked, 0] = cells.skill
        return {"mastery": expit(self._all_logits(mixed)[asked])}

    def _encode(self, log: pd.DataFrame) -> tuple[Events, np.ndarray]:
        """Return the interactions of `log`, and the one that each row belongs to."""
        found = self._find(log)
        events = self.vocabulary.encode(found)
        self._warn_of_unknown(found, events)
        return events, found.of_row

    def _find(self, log: pd.DataFrame) -> Interactions:
        """Return the interactions of `log`, with times if the model needs them."""
        found = find_interactions(log)
        if len(found.correct) and self._uses_time and found.seconds is None:
            seconds = to_seconds(log.get("time"), constant=True)
            if seconds is None:
                raise ValueError(
                    f"this {type(self).__name__} was trained with times, and the log has none: "
                    "add them, or train on the log without its 'time' column"
                )
            found = found._replace(seconds=seconds[found.first_row])
        return found

    def _warn_of_unknown(self, found: Interactions, events: Events) -> None:
        known = self.vocabulary
        strange = {}
        if self._uses_items and known.items:
            strange["item"] = (found.item >= 0) & (events.item == 0), found.items, known.items
        no_skill = events.skills.max(axis=1, initial=0) == 0
        if len(found.skills):
            strange["skill"] = no_skill & (found.skill >= 0), found.skills, known.skills
        else:
            strange.setdefault("item", (no_skill, found.items, known.items))
        for role, (rows, labels, own) in strange.items():
            if rows.sum() > _MOSTLY * len(rows):
                warnings.warn(
                    f"the model does not know the {role} of {rows.sum():,} of {len(rows):,} "
                    f"answers, and predicts them less well. The log has {name_some(labels[:3])} "
                    f"where the model has {name_some(own[:3])}; if they are new, call "
                    f"update{zeros_hint(labels, own)}",
                    stacklevel=4,
                )

    def _all_logits(self, events: Events) -> np.ndarray:
        """Return `_logits`, a block of students at a time so that memory stays bounded."""
        with one_thread():
            logits = [self._logits(block) for block, _ in events.blocks()]
        return np.concatenate([np.empty(0), *logits])


def one_student(log: pd.DataFrame, student: Label = None) -> pd.DataFrame:
    """Return the rows of `student`, who need not be named if the log has no other."""
    codes, students = student_codes(log)
    if student is None and len(students) != 1:
        raise ValueError(f"the log has {len(students):,} students: name one with student=")
    code = 0 if student is None else locate([student], students)[0]
    if code < 0:
        raise ValueError(f"the log has no student {student!r}; it has {name_some(students)}")
    return log[codes == code]


def _interleave(events: Events, rows: np.ndarray, questions: Events) -> Events:
    """Return `rows` of one student's `events`, with all the `questions` after each."""
    size = len(questions) + 1
    mixed = events.take(np.repeat(rows, size), np.array([0, len(rows) * size]))
    asked = np.arange(len(mixed)) % size > 0
    mixed.blank(asked)
    mixed.item[asked] = np.tile(questions.item, len(rows))
    mixed.skills[asked, 0] = np.tile(questions.skills[:, 0], len(rows))
    return mixed
