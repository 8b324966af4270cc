"""What every knowledge-tracing model offers."""

import abc
import dataclasses
import importlib
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from .._learning.serial import one_thread
from .._learning.storage import load_arrays, save_arrays
from .._util.checks import Seed, check_count, check_number, name_some, plain
from .._util.labels import locate
from .._util.storage import FilePath, reading
from . import metrics
from .events import BLOCK, Events, State, Vocabulary
from .interactions import find_interactions, to_seconds
from .live import Student
from .splits import check_apart, held_out, student_codes

FORMAT, VERSION = "tracer", 1
_NOT_SAVED = ("rng", "device", "n_jobs")
MODELS = ("LogisticKT", "DKT", "DKVMN", "DKVMNF", "Blend")


@dataclasses.dataclass(kw_only=True, eq=False)
class Tracer(abc.ABC):
    """The interface of every knowledge-tracing model.

    Parameters
    ----------
    validation_size : float
        The share of the students that :meth:`fit` holds out to decide when to stop.
    max_iter : int
        The most passes over the log.
    rng : int or numpy.random.Generator, optional
        The seed of the split and of training.

    Attributes
    ----------
    history : pandas.DataFrame
        After :meth:`fit`, the ``loss`` and ``auc`` on the held-out students as training went on.
    """

    validation_size: float = 0.1
    max_iter: int = 100
    rng: Seed = None

    def __post_init__(self) -> None:
        check_number(self.validation_size, "validation_size", 0, 1, above=True)
        check_count(self.max_iter, "max_iter")
        self.history = pd.DataFrame()
        self._vocabulary: Vocabulary | None = None

    @abc.abstractmethod
    def _learn(
        self, train: Events, validation: Events, rng: np.random.Generator, progress: bool | None
    ) -> pd.DataFrame:
        """Fit the weights, and return the history."""

    @abc.abstractmethod
    def _logits(self, events: Events, state: State | None = None) -> np.ndarray:
        """Predict each row from those before it; for one student, from `state`, which advances."""

    @abc.abstractmethod
    def _arrays(self) -> dict[str, np.ndarray]:
        """Return the weights."""

    @abc.abstractmethod
    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take the weights that `_arrays` gave."""

    def _finish(self, train: Events, validation: Events) -> None:  # noqa: B027
        """Learn from the held-out students too, if the model can, now that they have served."""

    @property
    def _uses_time(self) -> bool:
        return self.vocabulary.timed

    @property
    def vocabulary(self) -> Vocabulary:
        """The items and skills met in training."""
        if self._vocabulary is None:
            raise ValueError(f"this {type(self).__name__} has not been trained: call fit(log)")
        return self._vocabulary

    def fit(
        self,
        log: pd.DataFrame,
        validation: pd.DataFrame | None = None,
        *,
        progress: bool | None = None,
    ) -> Self:
        """Train afresh on a log, stopping when held-out students are predicted no better.

        Parameters
        ----------
        log : pandas.DataFrame
            A log, as from :func:`read_log`.
        validation : pandas.DataFrame, optional
            Other students' log, to use in place of a share of `log`.
        progress : bool, optional
            Whether to show a bar. By default, on long runs.

        Returns
        -------
        Tracer
            This model. If training fails or is interrupted, it stays as it was.
        """
        rng = np.random.default_rng(self.rng)
        found = find_interactions(log)
        fitted = dataclasses.replace(self)
        fitted._vocabulary = Vocabulary.learn(found)
        train = _answered(fitted.vocabulary.encode(found), "the log")
        if not fitted.vocabulary.skills:
            raise ValueError("the log names no item and no skill")
        if validation is None:
            out = held_out(len(train.starts) - 1, self.validation_size, rng)
            train, check = train.students(~out), train.students(out)
        else:
            check = _answered(fitted._encode(validation)[0], "the validation log")
            check_apart(log, validation)
        with one_thread():
            fitted.history = fitted._learn(train, check, rng, progress)
            fitted._finish(train, check)
        vars(self).update(vars(fitted))
        return self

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
        """
        events, of_row = self._encode(log)
        return pd.Series(expit(self._all_logits(events))[of_row], log.index, name="predicted")

    def evaluate(self, log: pd.DataFrame) -> pd.Series:
        """Return :func:`psycat.kt.evaluate` of the predictions, counting each interaction once."""
        events = _answered(self._encode(log)[0], "the log")
        return metrics.evaluate(events.correct, expit(self._all_logits(events)))

    def mastery(self, log: pd.DataFrame, student: Any = None) -> pd.DataFrame:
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

    def start(self, log: pd.DataFrame | None = None, student: Any = None) -> Student:
        """Begin to follow a student answer by answer.

        Parameters
        ----------
        log : pandas.DataFrame, optional
            A log that holds the student's history so far.
        student : label, optional
            Needed if `log` has more than one student.

        Returns
        -------
        Student
        """
        live = Student(self)
        if log is not None and (len(log) or student is not None):
            live._advance(self._encode(one_student(log, student))[0])
        return live

    def save(self, path: FilePath) -> None:
        """Write the trained model to one ``.npz`` file, atomically and without pickle."""
        known = self.vocabulary
        header = {
            "model": self._describe(),
            "items": known.items,
            "skills": known.skills,
            "timed": known.timed,
            "pause": known.pause,
            "history": {"index": self.history.index.name, "columns": list(self.history)},
        }
        arrays = {
            "item_skills": known.item_skills,
            "history": self.history.reset_index().to_numpy(),
        }
        save_arrays(path, FORMAT, VERSION, header, arrays | self._arrays())

    @classmethod
    def load(cls, path: FilePath, *, device: Any = None) -> Self:
        """Read a model that :meth:`save` wrote; a deep one goes to `device`. No code is run."""
        header, arrays = load_arrays(path, FORMAT, VERSION, gaps=["history"])
        with reading(path):
            model = build(header["model"])
            labels = header["items"], header["skills"]
            model._vocabulary = Vocabulary(
                *labels, arrays["item_skills"], header["timed"], header["pause"]
            )
            table, names = arrays["history"], header["history"]
            steps = pd.Index(table[:, 0].astype(int), name=names["index"])
            model.history = pd.DataFrame(table[:, 1:], steps, names["columns"])
            model._restore(arrays)
        if not isinstance(model, cls):
            raise ValueError(f"{path} holds a {type(model).__name__}: read it with kt.load")
        return model.to(device)

    def to(self, device: Any) -> Self:
        """Move the model to a torch device, such as ``"cuda"``, if it is a deep one."""
        return self

    def _describe(self) -> dict[str, Any]:
        """Return the model's name and settings, from which `build` makes it again."""
        names = [f.name for f in dataclasses.fields(self) if f.name not in _NOT_SAVED]
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__name__ in MODELS)
        return {"name": kind, "settings": {name: plain(getattr(self, name)) for name in names}}

    def _encode(self, log: pd.DataFrame) -> tuple[Events, np.ndarray]:
        """Return the interactions of `log`, and the one that each row belongs to."""
        known, found = self.vocabulary, find_interactions(log)
        events = known.encode(found)
        if len(events) and self._uses_time and events.seconds is None:
            seconds = to_seconds(log.get("time"), constant=True)
            if seconds is None:
                raise ValueError(
                    f"this {type(self).__name__} was trained with times, and the log has none: "
                    "add them, or train on the log without its 'time' column"
                )
            events = dataclasses.replace(events, seconds=seconds[found.first_row])
        return events, found.of_row

    def _all_logits(self, events: Events) -> np.ndarray:
        """Return `_logits`, a block of students at a time so that memory stays bounded."""
        with one_thread():
            logits = [self._logits(block) for block, _ in events.blocks()]
        return np.concatenate([np.empty(0), *logits])


def load(path: FilePath, *, device: Any = None) -> Tracer:
    """Read a saved model of any kind. No code is run.

    Parameters
    ----------
    path : str or path-like
        A file from :meth:`Tracer.save`.
    device : str, optional
        The torch device for a deep model; by default the CPU.

    Returns
    -------
    Tracer
    """
    return Tracer.load(path, device=device)


def model_class(name: str) -> type[Tracer]:
    """Return the class `name`, importing torch only if it needs it."""
    if name not in MODELS:
        raise ValueError(f"{name!r} is not a knowledge-tracing model")
    return getattr(importlib.import_module(__package__), name)


def build(description: Mapping[str, Any]) -> Tracer:
    """Return the untrained model that `Tracer._describe` described."""
    return model_class(description["name"])(**description["settings"])


def held_out_figures(events: Events, logits: np.ndarray) -> dict[str, float]:
    """Return the figures that a training history shows."""
    if not np.isfinite(logits).all():
        return {"loss": np.inf, "auc": np.nan}
    loss = metrics.log_loss(events.correct, expit(logits))
    return {"loss": loss, "auc": metrics.auc(events.correct, logits)}


def one_student(log: pd.DataFrame, student: Any = None) -> pd.DataFrame:
    """Return the rows of `student`, who need not be named if the log has no other."""
    codes, students = student_codes(log)
    if student is None and len(students) != 1:
        raise ValueError(f"the log has {len(students):,} students: name one with student=")
    code = 0 if student is None else locate([student], students)[0]
    if code < 0:
        raise ValueError(f"the log has no student {student!r}; it has {name_some(students)}")
    return log[codes == code]


def _answered(events: Events, what: str) -> Events:
    """Return `events` without the rows, and the students, that have no answer."""
    rows = np.flatnonzero(events.correct >= 0)
    if not len(rows):
        raise ValueError(f"{what} has no answers")
    return events.take(rows, np.unique(np.searchsorted(rows, events.starts)))


def _interleave(events: Events, rows: np.ndarray, questions: Events) -> Events:
    """Return `rows` of one student's `events`, with all the `questions` after each."""
    size = len(questions) + 1
    mixed = events.take(np.repeat(rows, size), np.array([0, len(rows) * size]))
    asked = np.arange(len(mixed)) % size > 0
    mixed.blank(asked)
    mixed.item[asked] = np.tile(questions.item, len(rows))
    mixed.skills[asked, 0] = np.tile(questions.skills[:, 0], len(rows))
    return mixed
