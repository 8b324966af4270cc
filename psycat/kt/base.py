"""What every knowledge-tracing model offers."""

import abc
import copy
import dataclasses
import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit

from .._learning.serial import one_thread
from .._learning.storage import load_arrays, save_arrays
from .._util.checks import Seed, check_choice, check_count, check_number, name_some, plain
from .._util.labels import locate
from .._util.storage import FilePath, reading
from .._util.types import Label, Labels
from . import metrics
from .events import Events, State, Vocabulary
from .interactions import find_interactions
from .live import Student
from .planning import search_by_replay
from .predictor import Predictor, one_student
from .splits import check_apart, held_out, student_codes

if TYPE_CHECKING:
    import torch

Device: TypeAlias = "str | torch.device | None"
FORMAT, VERSION = "tracer", 2
_NOT_SAVED = ("rng", "device", "n_jobs")
WITHOUT_TORCH = ("ItemMean", "ShareRight", "BKT", "MultilevelKT", "LogisticKT")
MODELS = (*WITHOUT_TORCH, "DKT", "DKVMN", "DKVMNF", "Blend")


@dataclasses.dataclass(kw_only=True, eq=False)
class Tracer(Predictor):
    """The interface of every knowledge-tracing model.

    Parameters
    ----------
    validation_size : float
        The share of the students that :meth:`fit` holds out to decide when to stop.
        :class:`MultilevelKT`, :class:`BKT` and the baselines hold out none, and draw nothing.
    max_iter : int
        The most passes over the log.
    rng : int or numpy.random.Generator, optional
        The seed of the split and of training.

    Attributes
    ----------
    history : pandas.DataFrame
        After :meth:`fit`, the ``loss`` and ``auc`` on the held-out students as training went on.

    See Also
    --------
    compare : Cross-validates several models.
    Student : One student's state, for live use.

    Examples
    --------
    >>> from psycat import kt
    >>> train, test = kt.split(kt.random_log(40, 20, rng=0), rng=0)
    >>> model = kt.BKT().fit(train)
    >>> len(model.predict(test)) == len(test)
    True
    >>> round(float(model.evaluate(test)["auc"]), 1)
    0.7
    >>> model.mastery(test, student=test["student"].iloc[0]).shape
    (20, 5)

    Follow a new student, whom a right answer makes likelier to give another:

    >>> student = model.start()
    >>> student.update("Q1", correct=1) < student.predict("Q1")
    True

    A saved model predicts as before. Only a deep one is moved by :meth:`to`:

    >>> model.save("model.npz")
    >>> kt.BKT.load("model.npz").to("cpu").predict(test).equals(model.predict(test))
    True
    """

    validation_size: float = 0.1
    max_iter: int = 100
    rng: Seed = None
    _depth: ClassVar[int] = 1  # of the search in `recommend`

    def __post_init__(self) -> None:
        check_number(self.validation_size, "validation_size", 0, 1, above=True)
        check_count(self.max_iter, "max_iter")
        self.history = pd.DataFrame()
        self._vocabulary = None

    @abc.abstractmethod
    def _learn(
        self, train: Events, validation: Events, rng: np.random.Generator, progress: bool | None
    ) -> pd.DataFrame:
        """Fit the weights, and return the history."""

    @abc.abstractmethod
    def _update(self, events: Events, rng: np.random.Generator, progress: bool | None) -> None:
        """Grow to the vocabulary, and learn from the rows that are not `seen`."""

    @abc.abstractmethod
    def _arrays(self) -> dict[str, np.ndarray]:
        """Return the weights."""

    @abc.abstractmethod
    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take the weights that `_arrays` gave."""

    def _adopt(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def _split(self, events: Events, rng: np.random.Generator) -> tuple[Events, Events]:
        """Return the students to train on, and those to hold out."""
        out = held_out(len(events.starts) - 1, self.validation_size, rng)
        return events.students(~out), events.students(out)

    def _finish(self, train: Events, validation: Events) -> None:
        """Learn from the held-out students too, if the model can, now that they have served."""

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
        fitted._adopt(Vocabulary.learn(found))
        train = fitted.vocabulary.encode(found).answered("the log")
        if not fitted.vocabulary.skills:
            raise ValueError("the log names no item and no skill")
        if validation is None:
            train, check = self._split(train, rng)
        else:
            check = fitted._encode(validation)[0].answered("the validation log")
            check_apart(log, validation)
        with one_thread():
            fitted.history = fitted._learn(train, check, rng, progress)
            fitted._finish(train, check)
        vars(self).update(vars(fitted))
        return self

    def update(
        self, log: pd.DataFrame, history: pd.DataFrame | None, *, progress: bool | None = None
    ) -> Self:
        """Learn from further answers, students, items and skills, without starting again.

        Parameters
        ----------
        log : pandas.DataFrame
            The answers that the model has not learned from yet, such as the last week's.
        history : pandas.DataFrame or None
            The log before that, or None if all the students are new. A model keeps nobody's
            answers, and needs to know where each student stood.
        progress : bool, optional
            Whether to show a bar. By default, on long runs.

        Returns
        -------
        Tracer
            This model. If training fails or is interrupted, it stays as it was.

        Examples
        --------
        >>> from psycat import kt
        >>> log = kt.random_log(100, rng=0)
        >>> late = log["time"] > log["time"].quantile(0.8)
        >>> model = kt.BKT().fit(log[~late]).update(log[late], history=log[~late])
        """
        found = self._find(log)
        known = self.vocabulary.extended(found)
        events = known.encode(found)
        events.answered("the log")
        if history is not None and len(history):
            events = _continued(known.encode(self._find(history)), history, events, log)
        updated = copy.deepcopy(self, {id(self.rng): self.rng})
        updated._adopt(known)
        with one_thread():
            updated._update(events.answered("the log"), np.random.default_rng(self.rng), progress)
        vars(self).update(vars(updated))
        return self

    def start(self, log: pd.DataFrame | None = None, student: Label = None) -> Student:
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
            live._replay(self._find(one_student(log, student)))
        return live

    def recommend(
        self,
        log: pd.DataFrame | Student | None = None,
        student: Label = None,
        *,
        depth: int | None = None,
        candidates: Labels | None = None,
        by: str | None = None,
    ) -> pd.Series:
        """Rank the exercises that a student could do next, by expectimax.

        The search assumes the best choice at each later step too, and weighs right and wrong
        answers by their predicted chances. It has ``(2 * candidates) ** depth`` leaves.

        Parameters
        ----------
        log : pandas.DataFrame or Student, optional
            The student's history, or live state. By default, a new student.
        student : label, optional
            Needed if `log` has more than one student.
        depth : int, optional
            The number of exercises to look ahead. By default 2 for :class:`DKT`, whose search is
            much the fastest, and otherwise 1.
        candidates : list of labels, optional
            The exercises that may be set; by default all.
        by : {"skill", "item"}, optional
            What an exercise is. By default a skill, unless the model has ``items=True``.

        Returns
        -------
        pandas.Series
            For each candidate, best first: the expected mean probability of a right answer, over
            all exercises, after `depth` steps that begin with it.

        Examples
        --------
        >>> from psycat import kt
        >>> log = kt.random_log(100, rng=0)
        >>> len(kt.BKT().fit(log).recommend(log, student=1))
        5
        """
        questions, labels = self._exercises(by)
        chosen = np.arange(len(labels))
        if candidates is not None:
            names = pd.Index([candidates] if isinstance(candidates, str) else list(candidates))
            chosen = locate(names, labels)
            if not len(chosen) or (chosen < 0).any():
                unknown = name_some(names[chosen < 0]) or "an empty list"
                raise ValueError(f"candidates must be known {labels.name}s, not {unknown}")
        chosen = np.unique(chosen)
        if isinstance(log, Student) and student is not None:
            raise ValueError("a Student is one student already: leave out student=")
        live = log if isinstance(log, Student) else self.start(log, student)
        if live._known is not self.vocabulary:
            raise ValueError("this Student was started by another model, or before training again")
        with one_thread():
            depth = self._depth if depth is None else depth
            values = self._search(live._state, questions, chosen, depth)
        ranking = pd.Series(values, labels[chosen], name="expected_mastery")
        return ranking.sort_values(ascending=False, kind="stable")

    def _search(
        self, state: State, questions: Events, chosen: np.ndarray, depth: int
    ) -> np.ndarray:
        """Return the value of setting each of the `chosen` among `questions` next."""
        return search_by_replay(self._logits, state, questions, chosen, depth)

    def _exercises(self, by: str | None) -> tuple[Events, pd.Index]:
        has_items = self._uses_items and bool(self.vocabulary.items)
        usual = "item" if has_items and getattr(self, "items", False) else "skill"
        by = check_choice(by or usual, ("skill", "item"), "by")
        if by == "item" and not has_items:
            raise ValueError(
                f"this {type(self).__name__} does not tell items apart: train LogisticKT, "
                "MultilevelKT or DKT(items=True) on a log that has items and skills"
            )
        return self.vocabulary.questions(by)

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
    def load(cls, path: FilePath, *, device: Device = None) -> Self:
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

    def to(self, device: Device) -> Self:
        """Move the model to a torch device, such as ``"cuda"``, if it is a deep one."""
        return self

    def _describe(self) -> dict[str, Any]:
        """Return the model's name and settings, from which `build` makes it again."""
        names = [f.name for f in dataclasses.fields(self) if f.name not in _NOT_SAVED]
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__name__ in MODELS)
        return {"name": kind, "settings": {name: plain(getattr(self, name)) for name in names}}


def load(path: FilePath, *, device: Device = None) -> Tracer:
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

    See Also
    --------
    Tracer.save : Writes the file.

    Examples
    --------
    >>> from psycat import kt
    >>> kt.BKT().fit(kt.random_log(40, rng=0)).save("model.npz")
    >>> type(kt.load("model.npz")).__name__
    'BKT'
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


def _continued(before: Events, history: pd.DataFrame, after: Events, log: pd.DataFrame) -> Events:
    """Return each student's rows of `history` and then of `log`, from the events of both."""
    if history.attrs.get("anonymous") or log.attrs.get("anonymous"):
        raise ValueError("three-line files have no ids by which to continue a student's history")
    students = student_codes(log)[1]
    owners = locate(students, student_codes(history)[1])
    back = owners >= 0
    if before.seconds is not None and after.seconds is not None:
        early = after.seconds[after.starts[:-1]] < before.seconds[before.starts[1:] - 1][owners]
        if (early & back).any():
            raise ValueError(
                f"the new answers of {name_some(students[early & back])} begin before their "
                "history ends: give each answer in one of the two logs, and in order"
            )
    owners[~back] = len(before.starts) - 1 + np.arange((~back).sum())
    return before.continued(after, owners)
