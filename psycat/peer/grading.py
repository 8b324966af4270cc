"""The one call from reviews to grades."""

from collections.abc import Hashable, Mapping, Sequence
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
from .rubric import join_criteria, split_scale, split_teacher

#: The names that :func:`grade` takes for `model`; the first is the default.
MODELS = ("bounded", "mean", "median", *FORMS)
_WORST_R_HAT = 1.1


def grade(
    reviews: Source,
    teacher: ByStudent | None = None,
    *,
    model: str = "bounded",
    scale: Scale = None,
    criteria: Sequence[Hashable] | None = None,
    mastery: ByStudent | None = None,
    responses: Source | np.ndarray | None = None,
    q: Source | np.ndarray | None = None,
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
    r"""Estimate each submission's grade, and each grader's bias and reliability, from peer grades.

    Grader :math:`v` gives submission :math:`u` the grade :math:`z \sim N(s_u + b_v, 1/\tau_v)`,
    with the true score :math:`s`, the bias :math:`b` and the reliability :math:`\tau`. The models
    differ in their priors (see :ref:`peer-methods`), and are fitted by Gibbs sampling.

    Without teacher grades, scores are on the class's own standard: if the whole class grades too
    high, nothing shows it. A few teacher grades move every score to the teacher's standard, and
    give it an interval.

    Parameters
    ----------
    reviews : DataFrame or path
        The columns grader, gradee and score, and perhaps assignment and criterion; see
        :func:`read_reviews`.
    teacher : Series, mapping, DataFrame or path, optional
        The teacher's grades of some submissions, by gradee, then any assignment and criterion.
        Those submissions get exactly that grade. Tables are read by :func:`read_teacher`.
    model : str
        ``"bounded"``, which needs no tuning; ``"mean"`` or ``"median"``, which the teacher's
        grades of other submissions do not move; or ``"pg1"`` to ``"pg9"``.
    scale : (low, high), or a mapping of them by assignment or by criterion, optional
        The lowest and highest possible marks. By default, the range of each assignment's grades;
        a grade far outside the others' range is then refused.
    criteria : list of str, optional
        The columns that hold the marks of a rubric's criteria, each of which is graded by itself.
        A table with a criterion column needs no list.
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
        graded has no score. Until the teacher's grades inform them, ``lower`` and ``upper`` are
        NaN, and ``class_lower`` and ``class_upper`` bound the score on the class's own standard.
        By grader: ``bias``, ``bias_sd``, ``reliability``, ``n_given`` and, in the default model,
        ``rubber_stamp``. With teacher grades: ``shift``, by which the class grades too high. A
        rubric adds the dimension ``criterion``, and the ``total``. Each variable's ``long_name``
        describes it. A published model's hyperparameters are in ``attrs``.

    See Also
    --------
    suggest : Which submissions the teacher should grade.
    tables : The result as flat tables.

    References
    ----------
    Xu, Li, Liu, Lü and Yu's paper on peer grading by cognitive diagnosis defines PG8 and PG9. It
    credits PG1 to PG3 to Piech et al., and PG4 to PG7 to Mi et al. and Wang et al.

    Piech, C., Huang, J., Chen, Z., Do, C., Ng, A., and Koller, D. (2013). Tuned models of peer
    assessment in MOOCs. arXiv:1307.2579.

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
    rubric = load_reviews(reviews, None, criteria)
    if any(value is not None for value in (responses, q, task)):
        if responses is None or q is None or task is None or mastery is not None:
            raise ValueError("give either mastery, or all three of responses, q and task")
        mastery = task_mastery(responses, q, task, n_jobs=n_jobs)
    if mastery is None and uses_mastery(model):
        raise ValueError(f"{model} needs the graders' mastery, or responses, q and task")
    labels, generator = list(rubric), np.random.default_rng(rng)
    marks: Sequence[ByStudent | None] = [teacher]
    scales = [scale]
    if None not in rubric:
        marks, scales = split_teacher(teacher, labels), split_scale(scale, labels)
    courses = [
        build_course(part, checked, mastery, ends)
        for part, checked, ends in zip(rubric.values(), marks, scales, strict=True)
    ]
    if n_draws is None:  # a small class mixes no faster, but its sweeps cost next to nothing
        n_draws = int(np.clip(250_000 // len(courses[0]), 1000, 4000))
    plan = Plan(
        check_count(n_chains, "n_chains", high=1000),
        check_count(n_draws, "n_draws", low=4),
        check_count(warmup, "warmup", low=0),
        None if thin is None else check_count(thin, "thin", high=n_draws // 4),
        n_jobs if n_jobs is None else count_workers(n_jobs),
        progress,
    )
    results = [
        build_result(course, *_estimate(course, model, given, level, plan, generator), keep_draws)
        for course in courses
    ]
    return results[0] if None in rubric else join_criteria(results, labels)


def _estimate(
    course: Course,
    model: str,
    given: Mapping[str, float],
    level: float,
    plan: Plan,
    rng: np.random.Generator,
) -> tuple[Estimates, dict[str, Any]]:
    """Return the estimates, and the settings that the result keeps."""
    attrs: dict[str, Any] = {"model": model, "level": level}
    if model in ("mean", "median"):
        estimates = average_grades(course, model, level)
    else:
        grades = Grades(course)
        if model in FORMS:
            attrs |= (values := estimate_hyperparameters(model, grades, given, plan, rng))
            draws = sample_published(model, grades, values, plan, rng)
        else:
            covariates = [] if course.mastery is None else [course.mastery]
            draws = sample_bounded(grades, covariates, plan, rng)
        estimates = summarise_draws(grades, draws, level, rng, censored=model not in FORMS)
    settle(course, estimates, modelled=estimates.score is not None)
    _report_doubts(course, estimates)
    return estimates, attrs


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
