"""From a log to a trained policy, and to its comparison with other rules."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._learning.serial import one_thread
from .._learning.training import check_device, module_arrays, seeded
from .._util.checks import Seed, check_choice, check_count, name_some
from ..io.table import Source
from ..kt.splits import held_out
from . import baselines
from .batch import Chooser, Environment
from .course import Course, as_course
from .episodes import Answers, complete_course, cut
from .fitting import auc_table, fit_portrait, fit_simulator, predict_mastery
from .gini import Gini
from .learning import greedy, learn
from .metrics import Run, evaluate
from .network import QNetwork
from .policy import Policy
from .settings import STUDENT_SETTINGS, Settings, as_settings
from .students import Students

METHODS = ("real", "random", "maat", "rcat", "gini", "random_constrained")
Method = str | Policy


class Study:
    """A log split by student, with the simulator and the portrait trained on it.

    Policies are then trained and compared without training those two again. :ref:`rcat-methods`
    gives the models, their source, and every departure from it.

    Parameters
    ----------
    log : pandas.DataFrame or path
        Anything that :func:`psycat.kt.read_log` reads.
    items : Course, pandas.DataFrame or path
        The item table (see :func:`read_items`), or a course with times and limits of your own.
    settings : Settings or {"default", "paper"}
        ``"paper"`` has the paper's models, learning rule, sizes and schedules, made for a GPU.
    test_size, validation_size : float
        The share of the students held out for the comparison, and the share of the others that
        decides when training stops.
    min_history, min_practice, test_length
        See :func:`make_episodes`.
    min_discrimination : float, optional
        Offer only items that reach this upper-lower index among the training students. The paper
        has 0.4.
    rng : int or numpy.random.Generator, optional
        The seed of the split, of all training, and of the simulated answers.
    device : str, optional
        Such as ``"cuda"``. By default the CPU.
    progress : bool, optional
        Whether to show bars. By default they appear on long runs.
    **options
        Fields of :class:`Settings` to change.

    Attributes
    ----------
    course : Course
        With its concept difficulties, and the items that are offered.
    episodes : dict of Episodes
        Of the ``"training"``, ``"validation"`` and ``"test"`` students.
    history : dict of pandas.DataFrame
        The losses of the ``"simulator"`` and the ``"portrait"`` by epoch.

    See Also
    --------
    compare, train, Settings

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> study = rcat.Study(log, items, max_iter=1, updates=2, rng=0)  # too short for real use
    >>> study.compare(["random", "rcat"], repeats=1).shape
    (2, 5)
    >>> study.auc().index.tolist(), study.auc().columns.tolist()
    (['simulator', 'portrait'], ['model', 'baseline'])

    Train a policy with other settings, and test it:

    >>> policy = study.train(coupling_weight=0.2)
    >>> rcat.evaluate(study.run(policy, repeats=1)).index.tolist()
    ['weak_point_accuracy', 'coupling', 'difficulty_structure', 'seconds', 'abnormal_rate']
    """

    def __init__(
        self,
        log: Source,
        items: Course | Source,
        *,
        settings: Settings | str = "default",
        test_size: float = 0.1,
        validation_size: float = 0.1,
        min_history: int = 10,
        min_practice: int = 5,
        test_length: int | None = None,
        min_discrimination: float | None = None,
        rng: Seed = None,
        device: Any = None,
        progress: bool | None = None,
        **options: Any,
    ) -> None:
        self.settings = as_settings(settings).replace(**options)
        self._device, self._progress = check_device(device), progress
        self._min_history = min_history
        course = as_course(items)
        answers = Answers.read(log, course)
        filters = (min_history, min_practice, test_length)
        rng = np.random.default_rng(rng)
        self._policy_seed, self._test_seed = rng.integers(2**63, size=2)

        # Students without an episode can only help to train the simulator.
        usable = np.unique(answers.student[cut(answers, course, *filters).start])
        if len(usable) < 3:
            raise ValueError(
                "training, validation and testing need at least 3 students with an episode, and "
                f"the log has {len(usable)}"
            )
        part = np.full(len(answers.students), "training", dtype=object)
        for name, share in (("test", test_size), ("validation", validation_size)):
            out = held_out(len(usable), share, rng)
            part[usable[out]], usable = name, usable[~out]
        self.course = complete_course(course, answers.of(part == "training"), min_discrimination)
        self.episodes = {
            name: cut(answers.of(part == name), self.course, *filters, f"the {name} students")
            for name in ("training", "validation", "test")
        }
        with seeded(rng):
            self._students = Students(self.course, self.settings).to(self._device)
        training, validation = self.episodes["training"], self.episodes["validation"]
        with one_thread():
            self.history = {
                name: fit(self._students, training, validation, rng, progress)
                for name, fit in (("simulator", fit_simulator), ("portrait", fit_portrait))
            }
            self._environments = {
                name: Environment(self._students, part) for name, part in self.episodes.items()
            }

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(episodes):,} {name}" for name, episodes in self.episodes.items())
        return f"<Study of {self.course!r}; episodes: {sizes}>"

    def auc(self) -> pd.DataFrame:
        """Return the AUC of the ``simulator`` and the ``portrait`` on the held-out students.

        Beside each ``model`` stands a ``baseline`` that knows only the item or concept means.
        """
        return auc_table(self._students, self.episodes["training"], self.episodes["test"])

    def train(self, *, rng: Seed = None, **options: Any) -> Policy:
        """Learn a policy.

        Parameters
        ----------
        rng : int or numpy.random.Generator, optional
            By default a seed that follows from the study's, the same on every call.
        **options
            Fields of :class:`Settings` to change, such as ``coupling_weight=0.2`` or
            ``attention=False``.

        Returns
        -------
        Policy
        """
        settings = self.settings.replace(**options)
        changed = [name for name, v in vars(settings).items() if v != vars(self.settings)[name]]
        if fixed := [name for name in changed if name.startswith(STUDENT_SETTINGS)]:
            raise ValueError(
                f"the simulator and the portrait are trained already: give {name_some(fixed)} to "
                "Study instead"
            )
        rng = np.random.default_rng(self._policy_seed if rng is None else rng)
        with seeded(rng):
            network = QNetwork(self.course, settings).to(self._device)
        training, validation = self._environments["training"], self._environments["validation"]
        with one_thread():
            history = learn(network, training, validation, rng, self._progress)
            students = self._students_for(greedy(network))
        return Policy(students, network, self._min_history, history)

    def _students_for(self, choose: Chooser) -> Students:
        """Return the models that judge a rule; with `portrait_refit`, the portrait is its own."""
        if not self.settings.portrait_refit:
            return self._students
        rng, parts = np.random.default_rng(self._policy_seed), []
        for name in ("training", "validation"):
            run = self._environments[name].run(np.arange(len(self.episodes[name])), choose, rng)
            tests: dict[str, Any] = {"items": run.items, "correct": run.correct, "logged": False}
            parts.append(dataclasses.replace(self.episodes[name], **tests))
        with seeded(rng):
            students = Students(self.course, self.settings).to(self._device)
        students.simulator = self._students.simulator
        fit_portrait(students, parts[0], parts[1], rng, self._progress)
        return students

    @functools.cached_property
    def policy(self) -> Policy:
        """The policy of the study's own settings, trained when it is first needed."""
        return self.train()

    def run(self, method: Method = "rcat", *, repeats: int = 10) -> Run:
        """Test the held-out students.

        Parameters
        ----------
        method : str or Policy
            ``"real"`` (the logged test), ``"random"``, ``"maat"``, ``"gini"``,
            ``"random_constrained"``, ``"rcat"`` (:attr:`policy`), or a policy from :meth:`train`.
        repeats : int
            The number of simulated tests for each episode. Every method meets the same luck.

        Returns
        -------
        Run
            For :func:`evaluate`.
        """
        method, test = self._check_method(method), self.episodes["test"]
        rows = np.tile(np.arange(len(test)), check_count(repeats, "repeats"))
        if method == "real":
            mastery = predict_mastery(self._students, test)
            return Run(
                self.course,
                test.student,
                test.chapter,
                test.items,
                test.correct,
                mastery,
                test.labels,
            )
        rng = np.random.default_rng(self._test_seed)
        method = self.policy if method == "rcat" else method
        with one_thread():
            if isinstance(method, Policy):
                choose, students = greedy(method._network), method._students
            else:
                choose = self._gini if method == "gini" else getattr(baselines, method)
                students = self._students_for(choose)
            return self._environments["test"].run(rows, choose, rng, students)

    def compare(
        self, methods: Sequence[str] | Mapping[Any, Method] = METHODS, *, repeats: int = 10
    ) -> pd.DataFrame:
        """Return the five measures (columns) of several methods (rows) on the held-out students.

        `methods` is a list of the names that :meth:`run` takes, or a dict from row labels to names
        and policies.
        """
        if not isinstance(methods, Mapping):
            listed = [methods] if isinstance(methods, str | Policy) else methods
            methods = {m if isinstance(m, str) else f"policy {i}": m for i, m in enumerate(listed)}
        checked = {label: self._check_method(method) for label, method in methods.items()}
        rows = {label: evaluate(self.run(m, repeats=repeats)) for label, m in checked.items()}
        return pd.DataFrame(rows).T.rename_axis("method")

    def _check_method(self, method: Method) -> Method:
        if not isinstance(method, Policy):
            return check_choice(method, METHODS, "method")
        ours, theirs = (module_arrays(each._students.simulator) for each in (self, method))
        same = ours.keys() == theirs.keys() and all(
            np.array_equal(ours[k], theirs[k]) for k in ours
        )
        if not same:
            raise ValueError(
                "this policy comes from another study, and may have been trained on the students "
                "that this one holds out"
            )
        return method

    @functools.cached_property
    def _gini(self) -> Chooser:
        return Gini(self.course, self.episodes["training"].answers)


def train(log: Source, items: Course | Source, **options: Any) -> Policy:
    """Learn a policy from a log.

    Parameters
    ----------
    log, items, **options
        As for :class:`Study`, such as ``rng=0``.

    Returns
    -------
    Policy

    See Also
    --------
    compare, Study, Policy

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> rcat.train(log, items, max_iter=1, updates=2, rng=0)  # too short for real use
    <Policy for <Course: 120 items, 15 concepts, 3 chapters>>
    """
    return Study(log, items, **options).policy


def compare(
    log: Source,
    items: Course | Source,
    *,
    methods: Sequence[str] = METHODS,
    repeats: int = 10,
    **options: Any,
) -> pd.DataFrame:
    """Train everything, and compare the learned policy with other rules on held-out students.

    Parameters
    ----------
    log, items, **options
        As for :class:`Study`, such as ``rng=0``.
    methods, repeats
        As for :meth:`Study.run`.

    Returns
    -------
    pandas.DataFrame
        Rows ``real``, ``random``, ``maat``, ``rcat``, ``gini`` and ``random_constrained``; columns
        ``weak_point_accuracy``, ``coupling``, ``difficulty_structure``, ``seconds`` and
        ``abnormal_rate``.

    See Also
    --------
    train, Study

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> list(rcat.compare(log, items, methods=["real", "maat"], max_iter=1, rng=0).index)
    ['real', 'maat']
    """
    listed = [methods] if isinstance(methods, str) else methods
    names = [check_choice(name, METHODS, "method") for name in listed]
    check_count(repeats, "repeats")
    return Study(log, items, **options).compare(names, repeats=repeats)
