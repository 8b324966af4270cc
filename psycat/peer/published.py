"""PG1 to PG9: what sets them apart, and hyperparameters that need no teacher's grade.

These models work on marks rescaled to run from 1 to 100.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from .._util.checks import check_choice, check_number
from . import published_kernels as kernels
from .bounded import sample_bounded
from .chains import Draws, Grades, Plan, run_chains
from .gibbs import ASSIGNMENT, Records
from .published_kernels import GAMMA, HIGHEST, LINEAR, LOWEST, NORMAL

_PILOT_DRAWS = 400
# The least share of a link that the score gets, so that no grader's link is ever 0.
_LEAST_SHARE = 0.02


class Form(NamedTuple):
    """A published model: the family of its reliability, and its own hyperparameters."""

    family: int
    differences: bool
    names: tuple[str, ...]


FORMS = {
    "pg1": Form(GAMMA, False, ("alpha0", "beta0")),
    "pg2": Form(GAMMA, False, ("alpha0", "beta0", "omega0")),
    "pg3": Form(LINEAR, False, ("theta0", "theta1")),
    "pg4": Form(GAMMA, False, ("beta0",)),
    "pg5": Form(NORMAL, False, ("beta0", "lambda")),
    "pg6": Form(GAMMA, True, ("beta0",)),
    "pg7": Form(NORMAL, True, ("beta0", "lambda")),
    "pg8": Form(GAMMA, True, ("beta0", "theta1", "theta2")),
    "pg9": Form(NORMAL, True, ("beta0", "lambda", "theta1", "theta2")),
}


def uses_mastery(name: str) -> bool:
    """Tell whether the model `name` is PG8 or PG9."""
    return name in FORMS and "theta2" in FORMS[name].names


def check_hyperparameters(name: str, given: Mapping[str, float]) -> dict[str, float]:
    """Return the user's hyperparameters of the published model `name`."""
    checked = {}
    for spelling, value in given.items():
        valid = ("mu0", "gamma0", "eta0", *FORMS[name].names)
        key = check_choice(spelling, valid, f"hyperparameter of {name}")
        low = {"mu0": LOWEST, "theta0": 0.0, "theta1": 0.0}.get(key, 1e-9)
        checked[key] = check_number(value, key, low, HIGHEST if key == "mu0" else 1e9)
    if checked.get("theta0") == 0 and checked.get("theta1") == 0:
        raise ValueError("theta0 and theta1 cannot both be 0: every reliability would be 0")
    return checked


def _units(grades: Grades) -> tuple[np.ndarray, np.ndarray]:
    course = grades.course
    unit = np.where(course.varied, course.high - course.low, 1.0) / (HIGHEST - LOWEST)
    return np.where(course.varied, course.low, -0.5) - unit * LOWEST, unit


def _neighbours(grades: Grades) -> tuple[np.ndarray, np.ndarray]:
    """Return the same person's row in the previous and the following assignment, or -1."""
    student = grades.course.person
    order = np.argsort(student, kind="stable")
    same = student[order[1:]] == student[order[:-1]]
    previous, following = np.full((2, len(student)), -1)
    previous[order[1:][same]], following[order[:-1][same]] = order[:-1][same], order[1:][same]
    return previous, following


def _fit_link(other: np.ndarray, score: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the weights of `other` and `score` that give 1 / variance, by relative error."""
    weights = nnls(np.column_stack([other, score]) * variance[:, None], np.ones(len(score)))[0]
    weights[1] = max(weights[1], _LEAST_SHARE / (score * variance).mean())
    return np.asarray(weights)


def estimate_hyperparameters(
    name: str, grades: Grades, given: Mapping[str, float], plan: Plan, rng: np.random.Generator
) -> dict[str, float]:
    """Complete `given`, by matching moments with a short run that counts each grade once."""
    form, course, grading = FORMS[name], grades.course, grades.given > 0
    names = ("eta0", *form.names)
    if set(names) <= set(given) or not grading.any():
        return dict.fromkeys(names, 1.0) | dict(given)
    origin, unit = (values[course.assignment] for values in _units(grades))
    own = (np.nan_to_num(course.peer_mean - grades.mean[course.assignment]) / unit) / HIGHEST
    mastery = course.mastery if uses_mastery(name) else None
    length = min(plan.n_draws, _PILOT_DRAWS)
    short = plan._replace(n_chains=1, n_draws=length, warmup=length // 2, thin=None)
    covariates = [own] if mastery is None else [own, mastery]
    pilot = sample_bounded(grades, covariates, short, rng, pilot=True)

    stretch = grades.sd[course.assignment] / unit
    score = (grades.mean[course.assignment] - origin) / unit
    score = np.clip(score + stretch * pilot.students[0].mean(axis=(1, 2)), LOWEST, HIGHEST)[grading]
    bias = pilot.students[1, :, 0] * stretch[:, None].astype(np.float32)
    variance = ((1 / pilot.students[2]).mean(axis=(1, 2)) * stretch**2)[grading]
    shape = float(np.median(pilot.hyperparameters["reliability_shape"]))

    found = {"eta0": 1 / np.mean(bias[grading] ** 2), "alpha0": shape}
    link = score
    if "omega0" in names:
        previous = _neighbours(grades)[0]
        later = np.flatnonzero((previous >= 0) & grading & grading[previous])
        steps = bias[later] - bias[previous[later]]
        found["omega0"] = 1 / np.mean(steps**2) if len(later) else found["eta0"]
    if form.family == LINEAR:
        weights = _fit_link(np.ones(len(score)), score, variance)
        found["theta0"], found["theta1"] = weights / np.mean(
            (weights[0] + weights[1] * score) * variance
        )
    elif mastery is not None:
        # Only the ratio is estimated: the link keeps the mean that it has in PG6 and PG7.
        weights = _fit_link(mastery[grading], score, variance)
        weights *= score.mean() / (weights[0] * mastery[grading] + weights[1] * score).mean()
        found["theta1"] = given.get("theta1", weights[0])
        found["theta2"] = given.get("theta2", weights[1])
        link = found["theta1"] * mastery[grading] + found["theta2"] * score
    # The last of them gives the graders, on average, the noise that they had in the short run.
    if "alpha0" in names:
        found["beta0"] = max(given.get("alpha0", shape) - 1, 0.5) * variance.mean()
    elif form.family == GAMMA:
        found["beta0"] = np.mean(link * variance)
    else:
        found["beta0"], found["lambda"] = shape / link.mean() ** 2, np.mean(link * variance)
    return {key: float(found[key]) for key in names} | dict(given)


def build_published(name: str, grades: Grades, values: Mapping[str, float]) -> list[Records]:
    """Return the sweep's tables, from every hyperparameter but perhaps mu0 and gamma0."""
    form, course, (origin, unit) = FORMS[name], grades.course, _units(grades)
    tables = grades.tables((kernels.MODEL, ASSIGNMENT, kernels.STUDENT), (origin, unit))
    model, assignments, students = tables[:3]
    model.family, model.differences = form.family, form.differences
    model.beta0, model.lam = values.get("beta0", 1.0), values.get("lambda", 1.0)
    assignments.mu = values.get("mu0", (grades.mean - origin) / unit)
    assignments.precision = values.get("gamma0", (unit / grades.sd) ** 2)
    if "alpha0" in form.names:
        students.intercept = values["alpha0"]
    elif form.family == LINEAR:
        # A slope of exactly 0 would tell the kernel that the scores are not truncated.
        students.intercept, model.link_slope = values["theta0"], max(values["theta1"], 1e-100)
    elif uses_mastery(name):
        students.intercept = values["theta1"] * np.asarray(course.mastery)
        model.link_slope = values["theta2"]
    else:
        model.link_slope = 1.0
    students.bias_precision, students.previous, students.following = values["eta0"], -1, -1
    if "omega0" in form.names:
        students.previous, students.following = _neighbours(grades)
        later, gap = (
            students.previous >= 0,
            course.assignment - course.assignment[students.previous],
        )
        students["bias_precision"][later] = values["omega0"] / gap[later]
    return list(tables)


def sample_published(
    name: str, grades: Grades, values: Mapping[str, float], plan: Plan, rng: np.random.Generator
) -> Draws:
    """Sample the published model `name`, whose hyperparameters are `values`."""
    origin, unit = units = _units(grades)
    a = grades.course.assignment
    means = (grades.course.peer_mean - origin[a]) / unit[a]

    def start(
        rng: np.random.Generator, model: Records, tasks: Records, students: Records, *_: Records
    ) -> None:
        jitter = 0.5 * (grades.sd / unit)[a] * rng.standard_normal(len(a))
        score = np.where(np.isnan(means), tasks["mu"][a], means) + jitter
        students["score"] = score = np.clip(score, LOWEST, HIGHEST)
        link = students["intercept"] + model["link_slope"] * score
        students["reliability"] = link / model["beta0"] if FORMS[name].family == GAMMA else link

    tables = build_published(name, grades, values)
    draws = run_chains(kernels.sweep_published, tables, start, units, plan, rng)[0]
    draws.students[2] /= values.get("lambda", 1.0)
    return draws
