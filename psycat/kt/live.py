"""Following one student answer by answer."""

import contextlib
import copy
import datetime
import json
import math
import numbers
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from .._learning.serial import one_thread
from .._util.checks import check_number
from .._util.labels import label_key
from .._util.storage import FilePath, add_header, check_header, read_json, reading, write_json
from .._util.types import Label
from .cells import Cells
from .events import Events, State
from .interactions import Interactions, join_skills, number_to_seconds
from .predictor import Predictor

FORMAT, VERSION = "student", 1
Time = float | datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64 | None
Skills = Label | list[Label]
_FIELDS = ("item", "skill", "correct", "seconds")
_ONE_ROW = np.array([0, 1])


class Student:
    """One student's state under a trained model, from :meth:`Tracer.start`.

    A step costs the same however long the history is, and gives the numbers that
    :meth:`Tracer.predict` gives for the whole log. An item met in training needs no `skill`.
    A `time` is a number of seconds or a date, as in the training log.

    A student can be copied, pickled and stored. What is stored is the list of their answers, so
    that it can be resumed under a model that has since been updated, or under another one.

    See Also
    --------
    Tracer.start

    Examples
    --------
    >>> from psycat import kt
    >>> model = kt.BKT().fit(kt.random_log(100, rng=0))
    >>> student = model.start()
    >>> p = student.update("Q1", correct=1)
    >>> kt.Student.from_json(student.to_json(), model).predict("Q1") == student.predict("Q1")
    True
    >>> (student.mastery() > model.start().mastery()).sum().item()  # the skill of Q1
    1
    >>> student.save("student.json")
    >>> kt.Student.load("student.json", model).mastery().equals(student.mastery())
    True
    """

    def __init__(self, model: Predictor) -> None:
        self._model = copy.copy(model)  # so that training it again does not reach this student
        self._known = model.vocabulary
        self._state: State = {}
        self._latest = -math.inf
        self._answers: list[tuple[str | None, str | None, int, float]] = []

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _state=copy.deepcopy(self._state), _answers=self._answers[:])
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()  # the model never changes, so it can be shared

    def predict(self, item: Label = None, *, skill: Skills = None, time: Time = None) -> float:
        """Return the probability of a right answer, by default after the log's usual pause.

        Parameters
        ----------
        item, skill : label, optional
            The question; one of the two is enough. `skill` may be a list.
        time : float or datetime, optional
            When it is asked.

        Returns
        -------
        float
        """
        return float(self._advance(self._row(item, skill, -1, time))[0])

    def update(
        self,
        item: Label = None,
        correct: float | None = None,
        *,
        skill: Skills = None,
        time: Time = None,
    ) -> float:
        """Record an answer, and return the probability that the model gave to a right one.

        Parameters
        ----------
        item, skill : label, optional
            The question; one of the two is enough. `skill` may be a list.
        correct : {0, 1}
            The answer.
        time : float or datetime, optional
            When it was given. A model that was trained with times, and uses them, needs it.

        Returns
        -------
        float
        """
        if not isinstance(correct, numbers.Real | np.bool_) or correct not in (0, 1):
            raise ValueError(f"correct must be 0 or 1, not {correct!r}")
        if time is None and self._model._uses_time:
            raise ValueError("this model was trained with times: give the answer's time=")
        right = int(bool(correct))
        row = self._row(item, skill, right, time)
        p = float(self._advance(row)[0])
        skills = None if skill is None else join_skills([skill]) or None
        seconds = self._latest if self._model._uses_time else _to_seconds(time)
        self._answers.append((None if item is None else label_key(item), skills, right, seconds))
        return p

    def mastery(self, time: Time = None) -> pd.Series:
        """Return for each skill the probability of answering an average item rightly.

        Parameters
        ----------
        time : float or datetime, optional
            When; by default the log's usual pause after the last answer.

        Returns
        -------
        pandas.Series
        """
        rows, skills = self._known.questions()
        seconds = np.full(len(rows), self._seconds(time))
        asked = Events(rows.starts, rows.item, rows.skills, rows.correct, seconds)
        return pd.Series(self._advance(asked), skills, name="mastery")

    def mastery_interval(self, level: float = 0.9) -> pd.DataFrame:
        """Return the ``mastery``, ``lower`` and ``upper`` of each skill that has been practised.

        Parameters
        ----------
        level : float
            The probability that an interval holds the true mastery. Only :class:`MultilevelKT`
            gives intervals.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> from psycat import kt
        >>> log = kt.random_log(40, 20, rng=0)
        >>> student = kt.MultilevelKT(rng=0).fit(log).start(log, student=1)
        >>> bool(student.mastery_interval().eval("lower < mastery < upper").all())
        True
        """
        check_number(level, "level", 0, 0.999, above=True)
        events = self._known.encode(_as_interactions(self._document()))
        cells = Cells(events)
        if not self._model._has_intervals:
            raise ValueError(f"a {type(self._model).__name__} gives no intervals: use MultilevelKT")
        skills = self._known.questions()[1][cells.skill - 1]
        return pd.DataFrame(self._model._standing(events, cells, level), skills)[cells.skill > 0]

    def to_json(self) -> str:
        """Return the student as JSON text, for a database; :meth:`from_json` reads it."""
        return json.dumps(self._document(), allow_nan=False)

    def save(self, path: FilePath) -> None:
        """Write the student to a JSON file, atomically; :meth:`load` reads it."""
        write_json(path, self._document())

    @classmethod
    def from_json(cls, text: str | bytes, model: Predictor) -> Self:
        """Resume a student from the text of :meth:`to_json`, under any trained `model`."""
        with reading("the text"):
            document = json.loads(text)
        return cls._resume(document, model, "the text")

    @classmethod
    def load(cls, path: FilePath, model: Predictor) -> Self:
        """Resume a student from the file of :meth:`save`, under any trained `model`."""
        return cls._resume(read_json(path), model, path)

    def _document(self) -> dict[str, Any]:
        columns = {name: [row[k] for row in self._answers] for k, name in enumerate(_FIELDS)}
        columns["seconds"] = [None if pd.isna(each) else each for each in columns["seconds"]]
        return add_header(columns, FORMAT, VERSION)

    @classmethod
    def _resume(cls, document: Any, model: Predictor, source: object) -> Self:
        student, document = cls(model), check_header(document, FORMAT, VERSION, source)
        with reading(source):
            found = _as_interactions(document)
        gaps = np.diff(np.asarray(found.seconds), prepend=-np.inf)
        if model._uses_time and not (gaps >= 0).all():
            raise ValueError(
                f"this {type(model).__name__} was trained with times, and the answers in {source} "
                "lack theirs or are out of order"
            )
        student._replay(found)
        return student

    def _replay(self, found: Interactions) -> None:
        """Take a new student through the interactions of their history."""
        events = self._known.encode(found)
        if not len(events):
            return
        self._model._warn_of_unknown(found, events)
        self._advance(events)
        seconds = np.full(len(events), np.nan) if found.seconds is None else found.seconds
        items, skills = (
            np.array([*map(label_key, labels), None], object)[codes]
            for labels, codes in ((found.items, found.item), (found.skills, found.skill))
        )
        rows = zip(items, skills, found.correct.tolist(), seconds.tolist(), strict=True)
        self._answers = [row for row in rows if row[2] >= 0]

    def _row(self, item: Any, skill: Any, correct: int, time: Any) -> Events:
        if item is None and skill is None:
            raise ValueError("name the question by its item or its skill")
        known = self._known
        code = np.zeros(1, np.intp) if item is None else known.code_items([item])
        code, skills = known.complete(code, known.code_skills([skill]))
        seconds = np.array([self._seconds(time)])
        return Events(_ONE_ROW, code, skills, np.array([correct], np.int8), seconds)

    def _seconds(self, time: Any) -> float:
        if time is None or not self._model._uses_time:
            return math.nan
        seconds = _to_seconds(time)
        if math.isnan(seconds):
            raise ValueError(f"time must be a number of seconds or a date, not {time!r}")
        if seconds < self._latest - 1e-3:
            raise ValueError(f"the time {time!r} is before the student's last answer")
        return max(seconds, self._latest)

    def _advance(self, events: Events) -> np.ndarray:
        with one_thread() if len(events) > 1 else contextlib.nullcontext():
            logits = self._model._logits(events, self._state)
        if events.seconds is not None and self._model._uses_time:
            self._latest = events.seconds[events.correct >= 0].max(initial=self._latest)
        return expit(logits.astype(float))


def _to_seconds(time: Any) -> float:
    """Return a time in seconds, or NaN if it is none."""
    if isinstance(time, int | float) and abs(time) < 1e10:  # the usual case, kept quick
        return float(time)
    if isinstance(time, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(time).total_seconds()
    if isinstance(time, numbers.Real):
        return float(number_to_seconds(np.array([time], float))[0])
    if isinstance(time, datetime.date | np.datetime64) and not pd.isna(time):
        return pd.Timestamp(time).timestamp()
    return math.nan


def _as_interactions(document: Mapping[str, Any]) -> Interactions:
    """Return stored answers as they were given: none is merged with another, as a log's can be."""
    n = len(document["correct"])
    if any(len(document[name]) != n for name in _FIELDS) or set(document["correct"]) - {0, 1}:
        raise ValueError("each answer needs an item, a skill, a time and a 0 or 1")
    item, items = pd.factorize(np.array(document["item"], object))
    skill, skills = pd.factorize(np.array(document["skill"], object))
    rows, correct = np.arange(n), np.array(document["correct"], np.int8)
    labels = item, pd.Index(items), skill, pd.Index(skills)
    seconds = np.array(document["seconds"], float)
    return Interactions(rows, rows, np.array([0, n]), *labels, correct, seconds, 0)
