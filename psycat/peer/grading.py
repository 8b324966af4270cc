"""The one call from reviews to grades."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from .._util.checks import Seed, check_choice, check_count, check_number, name_some
from .._util.threads import count_workers
from ..io.table import Source
from .bounded import sample_bounded
from .chains import Grades, Plan
from .course import ByStudent, Course, Scale, build_course
from .diagnosis import Task, task_mastery
from .estimates import Estimates, average_grades, settle, summarise_draws
from .published import (
    FORMS,
    check_hyperparameters,
    estimate_hyperparameters,
    sample_published,
    uses_mastery,
)
from .reading import load_reviews, warn
from .results import build_result

#: The names that :func:`grade` takes for `model`; the first is the default.
MODELS = ("bounded", "mean", "median", *FORMS)
_WORST_R_HAT = 1.1


def grade(
    reviews: Source,
    teacher: ByStudent | None = None,
    *,
    model: str = "bounded",
    scale: Scale = None,
    mastery: ByStudent | None = None,
    responses: Any = None,
    q: Any = None,
    task: Task | None = None,
    hyperparameters: Mapping[str, float] | None = None,
    level: float = 0.9,
    n_chains: int = 4,
    n_draws: int | None = None,
    warmup: int = 200,
    thin: int | None = None,
    keep_draws: bool = False,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Estimate each submission's grade, and each grader's bias and reliability, from peer grades.

    Without teacher grades, scores are on the class's own standard: if the whole class grades too
    high, nothing shows it. A few teacher grades move every score to the teacher's standard.

    Parameters
    ----------
    reviews : DataFrame or path
        The columns grader, gradee and score, and perhaps assignment; see :func:`read_reviews`.
    teacher : Series, mapping, DataFrame or path, optional
        The teacher's grades of some submissions, by gradee, or by gradee and assignment. Those
        submissions get exactly that grade. Tables are read by :func:`read_teacher`.
    model : str
        ``"bounded"``, which needs no tuning; ``"mean"`` or ``"median"``, which the teacher's
        grades of other submissions do not move; or ``"pg1"`` to ``"pg9"``.
    scale : (low, high), or a mapping of them by assignment, optional
        The lowest and highest possible marks. By default, the range of each assignment's grades.
    mastery : Series, mapping, DataFrame or path, optional
        Each grader's mastery of the task, from 0 to 1; by grader, or by grader and assignment.
        PG8 and PG9 need it, the default model learns how much it matters, and the others ignore it.
    responses, q, task : optional
        In place of `mastery`, what :func:`task_mastery` needs to diagnose it.
    hyperparameters : mapping, optional
        For PG1 to PG9: any of the model's ``mu0``, ``gamma0``, ``eta0``, ``alpha0``, ``beta0``,
        ``omega0``, ``lambda``, ``theta0``, ``theta1`` and ``theta2``, for marks from 1 to 100. The
        others are estimated from the peer grades.
    level : float
        The probability of each interval.
    n_chains, n_draws, warmup : int
        The number of chains, and each one's sweeps after and during the warm-up. By default
        there are 1,000 draws, and up to 4,000 in a small class.
    thin : int, optional
        Keep every `thin`-th sweep. By default all are kept, up to about 5,000 submissions.
    keep_draws : bool
        Keep the draws in the result, for :func:`posterior`.
    rng : int or numpy.random.Generator, optional
        The source of randomness.
    n_jobs : int, optional
        The threads among which the chains are shared; all cores by default.
    progress : bool, optional
        Whether to show a bar; by default, on long runs.

    Returns
    -------
    xarray.Dataset
        By gradee, and by assignment if there are several: ``score``, ``lower``, ``upper``, ``sd``,
        ``n_reviews``, ``peer_mean``, ``teacher``, ``r_hat`` and ``ess``. A submission that nobody
        graded has no score. By grader: ``bias``, ``bias_sd``, ``reliability``, ``n_given``
        and, in the default model, ``rubber_stamp``. With teacher grades: ``shift``, by which the
        class grades too high. Each variable's ``long_name`` describes it. A published model's
        hyperparameters are in ``attrs``.

    Examples
    --------
    >>> from psycat import peer
    >>> reviews, truth = peer.simulate_class(60, shift=1.0, rng=0)
    >>> result = peer.grade(reviews, truth["score"].to_series().head(6), rng=0)
    >>> bool(0.3 < result["shift"] < 1.7)
    True
    """
    model = check_choice(model, MODELS, "model")
    level = check_number(level, "level", 0.01, 0.999)
    if hyperparameters and model not in FORMS:
        raise ValueError(f"only pg1 to pg9 take hyperparameters, not the model {model!r}")
    given = check_hyperparameters(model, hyperparameters or {})
    checked = load_reviews(reviews)
    diagnosis = {"responses": responses, "q": q, "task": task}
    if present := [name for name, value in diagnosis.items() if value is not None]:
        if task is None or len(present) < len(diagnosis) or mastery is not None:
            raise ValueError("give either mastery, or all three of responses, q and task")
        mastery = task_mastery(responses, q, task, n_jobs=n_jobs)
    if mastery is None and uses_mastery(model):
        raise ValueError(f"{model} needs the graders' mastery, or responses, q and task")
    course = build_course(checked, teacher, mastery, scale)
    if n_draws is None:  # a small class mixes no faster, but its sweeps cost next to nothing
        n_draws = int(np.clip(250_000 // len(course), 1000, 4000))
    plan = Plan(
        check_count(n_chains, "n_chains", high=1000),
        check_count(n_draws, "n_draws", low=4),
        check_count(warmup, "warmup", low=0),
        None if thin is None else check_count(thin, "thin", high=n_draws // 4),
        n_jobs if n_jobs is None else count_workers(n_jobs),
        progress,
    )

    attrs: dict[str, Any] = {"model": model, "level": level}
    if model in ("mean", "median"):
        estimates = average_grades(course, model, level)
    else:
        grades, generator = Grades(course), np.random.default_rng(rng)
        if model in FORMS:
            attrs |= (values := estimate_hyperparameters(model, grades, given, plan, generator))
            draws = sample_published(model, grades, values, plan, generator)
        else:
            covariates = [] if course.mastery is None else [course.mastery]
            draws = sample_bounded(grades, covariates, plan, generator)
        estimates = summarise_draws(grades, draws, level, generator, censored=model not in FORMS)
    settle(course, estimates, modelled=estimates.score is not None)
    _report_doubts(course, estimates)
    return build_result(course, estimates, attrs, keep_draws=keep_draws)


def _report_doubts(course: Course, estimates: Estimates) -> None:
    ungraded = course.submitted & np.isnan(estimates.submissions["score"])
    if ungraded.any():
        names = name_some(course.persons[np.unique(course.person[ungraded])])
        warn(f"there is no score for work that nobody graded, by {names}")
    flat = ~course.varied & [len(grades) > 1 for grades in course.grades_by_assignment]
    if flat.any():
        where = "" if course.assignments is None else f" in {name_some(course.assignments[flat])}"
        warn(f"all peer grades{where} are equal, so they cannot tell the submissions apart")
    worst = np.fmax.reduce(estimates.submissions.get("r_hat", np.ones(1)))
    if worst > _WORST_R_HAT:
        warn(f"the chains disagree (R-hat up to {worst:.2f}): raise n_draws and warmup")
