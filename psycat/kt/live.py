"""Following one student answer by answer."""

import contextlib
import copy
import datetime
import math
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from .._learning.serial import one_thread
from .events import Events, State
from .interactions import number_to_seconds

if TYPE_CHECKING:
    from .base import Tracer

_ONE_ROW = np.array([0, 1])


class Student:
    """One student's state under a trained model, from :meth:`Tracer.start`.

    A step costs the same however long the history is, and gives the numbers that
    :meth:`Tracer.predict` gives for the whole log. An item met in training needs no `skill`.
    A `time` is a number of seconds or a date, as in the training log.
    """

    def __init__(self, model: "Tracer") -> None:
        self._model = copy.copy(model)  # so that training it again does not reach this student
        self._known = model.vocabulary
        self._state: State = {}
        self._latest = -math.inf

    def predict(self, item: Any = None, *, skill: Any = None, time: Any = None) -> float:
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
        self, item: Any = None, correct: Any = None, *, skill: Any = None, time: Any = None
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
        return float(self._advance(self._row(item, skill, int(bool(correct)), time))[0])

    def mastery(self, time: Any = None) -> pd.Series:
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
        seconds = math.nan
        if isinstance(time, datetime.timedelta | np.timedelta64):
            seconds = pd.Timedelta(time).total_seconds()
        elif isinstance(time, numbers.Real):
            seconds = number_to_seconds(np.array([time], float))[0]
        elif isinstance(time, datetime.date | np.datetime64) and not pd.isna(time):
            seconds = pd.Timestamp(time).timestamp()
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
