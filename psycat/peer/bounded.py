"""The default model: its inputs, its starting values and its hyperparameters in marks."""

import numpy as np

from . import bounded_kernels as kernels
from .chains import Draws, Grades, Plan, run_chains
from .gibbs import Records, records

_CROWDED = 0.15  # the share of full marks from which stretching the scale pays
_LEAST_DISAGREEMENT = 1e-4
# So that a mastery of nearly the same value for all cannot stand in for the graders' differences.
_LEAST_COVARIATE_SD = 0.1


def _standardise_covariates(grades: Grades, covariates: list[np.ndarray]) -> np.ndarray:
    """Centre and scale values from 0 to 1, one a student, over those who graded."""
    grading = grades.given > 0
    table = np.zeros((len(covariates), len(grading)))
    for row, values in zip(table, covariates, strict=True):
        if len(known := values[grading]):
            row[grading] = (known - known.mean()) / max(known.std(), _LEAST_COVARIATE_SD)
    return table


def _end_tables(grades: Grades, edge: np.ndarray, side: np.ndarray) -> list[Records]:
    """Return the grades at the ends of the scale, the generous graders and the flawless work."""
    course, at = grades.course, np.flatnonzero(side)
    at = at[np.argsort(grades.gradee[at], kind="stable")]
    generous, flawless = (
        np.unique(who[np.bincount(who, side <= 0)[who] == 0])
        for who in (grades.grader, grades.gradee)
    )
    flawless = flawless[~course.checked[flawless]]
    first, last = np.searchsorted(grades.gradee[at], [flawless, flawless + 1])
    work = {"student": flawless, "assignment": course.assignment[flawless]}
    graders = {"student": generous, "assignment": course.assignment[generous]}
    ends = {"grade": at, "grader": grades.grader[at], "edge": edge[at], "side": side[at]}
    return [
        records(kernels.END, len(at), **ends),
        records(kernels.GENEROUS, len(generous), **graders),
        records(kernels.FLAWLESS, len(flawless), **work, first=first, last=last),
    ]


def build_bounded(grades: Grades, covariates: list[np.ndarray], *, pilot: bool) -> list[Records]:
    """Return the tables that the sweep takes, in order."""
    course, fields = grades.course, (kernels.MODEL, kernels.ASSIGNMENT, kernels.STUDENT)
    tables = grades.tables(fields, (grades.mean, grades.sd), teacher=not pilot)
    model, assignments, students, reviews = tables[:4]
    edge, side = grades.censor(grades.marks, grades.assignment)
    side *= not pilot
    reviews.full = side > 0

    total = np.bincount(course.person, grades.given)
    graders = np.argsort(-total, kind="stable")[: np.count_nonzero(total)]
    row = np.full(len(total), len(graders))
    row[graders] = np.arange(len(graders))
    persons = records(kernels.PERSON, len(graders) + 1, given=np.append(total[graders], 0))
    students.person, students.t_weight, students.factor = row[course.person], 1, 1
    students.graded = np.bincount(grades.gradee, minlength=len(course)) > 0
    students.graded[tables[4].student] = True

    disagreement = np.nan_to_num(course.disagreement[0] / grades.sd**2, nan=0.5)
    rounding = (grades.step / grades.sd) ** 2 / 12
    disagreement = np.maximum(disagreement, np.maximum(rounding, _LEAST_DISAGREEMENT))
    assignments.noise_rate, assignments.precision = kernels.NOISE_RATE * disagreement, 1
    assignments.top = grades.censor(np.nan_to_num(course.high), np.arange(len(assignments)))[0]
    assignments.n_graders = np.bincount(course.assignment, grades.given > 0, len(assignments))
    assignments.stamp_share = kernels.STAMPS / (kernels.STAMPS + kernels.READERS)

    typical = disagreement[grades.assignment].mean() if len(reviews) else 1.0
    model.bias_rate = kernels.BIAS_RATE * typical
    model.bias_precision = model.lasting_precision = 0.25 / model.bias_rate
    model.alpha_step = model.stretch_step = step = 2 / np.sqrt(len(persons))
    model.crowded = reviews.full.sum() > _CROWDED * len(reviews)
    model.lasting = np.count_nonzero(grades.given) > len(graders)
    return [
        *tables,
        persons,
        *_end_tables(grades, edge, side),
        records(kernels.EFFECT, len(covariates), step=step),
        _standardise_covariates(grades, covariates),
    ]


def sample_bounded(
    grades: Grades,
    covariates: list[np.ndarray],
    plan: Plan,
    rng: np.random.Generator,
    *,
    pilot: bool = False,
) -> Draws:
    """Sample the bounded model. A `pilot` ignores the teacher and the ends of the scale."""
    course, a = grades.course, grades.course.assignment
    means = np.nan_to_num(grades.standardise(course.peer_mean, a))

    def start(
        rng: np.random.Generator, model: Records, tasks: Records, students: Records, *_: Records
    ) -> None:
        noise = tasks["noise_rate"] / kernels.NOISE_RATE * rng.uniform(0.5, 2.0)
        students["score"] = means + np.sqrt(noise)[a] * rng.standard_normal(len(a))
        tasks["reliability"], students["reliability"] = 1 / noise, 1 / noise[a]
        model["alpha"] = kernels.LEAST_SHAPE + rng.uniform(2.0, 7.0)

    tables, units = build_bounded(grades, covariates, pilot=pilot), (grades.mean, grades.sd)
    draws, states = run_chains(kernels.sweep_bounded, tables, start, units, plan, rng)
    model, tasks = draws.model, draws.assignments
    unit = np.where(course.varied, grades.sd, np.nan)[:, None, None]
    bias_variance = 1 / model["bias_precision"] + model["lasting"] / model["lasting_precision"]
    draws.hyperparameters = {
        "score_spread": unit / np.sqrt(tasks["precision"]),
        "bias_spread": unit * np.sqrt(bias_variance),
        "noise": unit / np.sqrt(tasks["reliability"]),
        "reliability_shape": model["alpha"],
        "rubber_stamp_share": np.where(np.isnan(unit), np.nan, tasks["stamp_share"]),
    }
    generous = np.stack([state[7] for state in states])
    draws.rubber_stamp = np.zeros(len(a))
    draws.rubber_stamp[generous["student"][0]] = generous["chance"].mean(axis=0) / draws.n_sweeps
    if course.mastery is not None:
        draws.hyperparameters["mastery_effect"] = model["effect"]
    return draws
