"""The default model: its inputs, its starting values and its hyperparameters in marks."""

import numpy as np

from . import priors
from .bounded_kernels import sweep_bounded
from .chains import Draws, Grades, Plan, new_chain, run_chains
from .course import Course
from .priors import Bounded, Groups, Learned

_CROWDED = 0.15  # the share of full marks from which stretching the scale pays
_LEAST_DISAGREEMENT = 1e-4
# So that a mastery of nearly the same value for all cannot stand in for the graders' differences.
_LEAST_COVARIATE_SD = 0.1


def standardise_covariates(grades: Grades, covariates: list[np.ndarray]) -> np.ndarray:
    """Centre and scale values from 0 to 1, one a seat, over the seats that graded."""
    grading = grades.layout.given > 0
    table = np.zeros((len(covariates), len(grading)))
    for row, values in zip(table, covariates, strict=True):
        if len(known := values[grading]):
            row[grading] = (known - known.mean()) / max(known.std(), _LEAST_COVARIATE_SD)
    return table


def _all_full(course: Course, seat: np.ndarray, full: np.ndarray) -> Groups:
    """Return the seats whose grades are all `full`; `seat` has one entry for each grade."""
    grades = np.flatnonzero(np.bincount(seat, ~full)[seat] == 0)
    grades = grades[np.argsort(seat[grades], kind="stable")]
    seats, first = np.unique(seat[grades], return_index=True)
    return Groups(seats, course.assignment[seats], np.append(first, len(grades)), grades)


def build_bounded(grades: Grades, covariates: list[np.ndarray], *, ends: bool = True) -> Bounded:
    """Return the sampler's constants; without `ends`, no grade is censored or rubber-stamped."""
    course, given = grades.course, grades.layout.given
    edge, side = grades.censor(grades.marks, grades.assignment)
    censored = np.flatnonzero(side * ends).astype(np.uint32)
    full = (side > 0) & ends
    unchecked = np.isnan(course.teacher)[grades.layout.gradee]

    total = np.bincount(course.student, given)
    persons = np.argsort(-total, kind="stable")[: np.count_nonzero(total)]
    person = np.full(len(total), len(persons), dtype=np.uint32)
    person[persons] = np.arange(len(persons))

    disagreement = np.nan_to_num(course.disagreement[0] / grades.sd**2, nan=0.5)
    rounding = (grades.step / grades.sd) ** 2 / 12
    disagreement = np.maximum(disagreement, np.maximum(rounding, _LEAST_DISAGREEMENT))
    typical = disagreement[grades.assignment].mean() if len(grades.marks) else 1.0
    graded = (course.received > 0) | (~np.isnan(course.teacher) & ends)
    return Bounded(
        censored=censored,
        edge=edge[censored],
        side=side[censored],
        top=grades.censor(np.nan_to_num(course.high), np.arange(len(course.high)))[0],
        below_top=1.0 - full,
        generous=_all_full(course, grades.layout.grader, full),
        flawless=_all_full(course, grades.layout.gradee, full & unchecked),
        person=person[course.student],
        person_given=total[persons],
        graded=1.0 * (graded & course.varied[course.assignment]),
        covariates=standardise_covariates(grades, covariates),
        disagreement=disagreement,
        n_grading=np.bincount(course.assignment, given > 0, len(course.low))[: None if ends else 0],
        bias_rate=float(priors.BIAS_RATE * typical),
        crowded=bool(full.sum() > _CROWDED * len(full)),
        habits=bool(np.count_nonzero(given) > len(persons)),
    )


def sample_bounded(
    grades: Grades,
    covariates: list[np.ndarray],
    plan: Plan,
    rng: np.random.Generator,
    *,
    pilot: bool = False,
) -> Draws:
    """Sample the bounded model. A `pilot` ignores the teacher and the ends of the scale."""
    course, model = grades.course, build_bounded(grades, covariates, ends=not pilot)
    standard = grades.standardise(grades.marks, grades.assignment)
    means = np.nan_to_num(grades.standardise(course.peer_mean, course.assignment))
    n, n_persons = len(course.low), len(model.person_given)
    at = priors.EFFECTS + len(covariates)
    stamped: list[np.ndarray] = []

    def start(rng: np.random.Generator) -> tuple:
        noise = model.disagreement * rng.uniform(0.5, 2.0)
        score = means + np.sqrt(noise)[course.assignment] * rng.standard_normal(len(means))
        share = np.full(n, priors.STAMPS / (priors.STAMPS + priors.READERS))
        values = np.concatenate([np.zeros(at + n), np.ones(n), 1 / noise, share])
        values[[priors.BIAS_PRECISION, priors.HABIT_PRECISION]] = 0.25 / model.bias_rate
        values[priors.SHAPE] = priors.LEAST_SHAPE + rng.uniform(2.0, 7.0)
        steps = np.full(at, 2 / np.sqrt(n_persons + 1))
        habit, care = np.zeros(n_persons + 1), np.ones(n_persons + 1)
        closeness, factor = np.ones((2, len(means)))
        slack = np.zeros(len(standard))
        stamped.append(np.zeros(len(model.generous.seat)))
        learned = Learned(values, steps, habit, care, closeness, factor, slack, stamped[-1])
        return new_chain(score, 1 / noise[course.assignment], standard), learned

    units = (grades.mean, grades.sd)
    anchors = grades.anchors(*units, teacher=not pilot)
    draws = run_chains(sweep_bounded, grades.layout, model, anchors, start, units, plan, rng)
    values, unit = draws.learned, np.where(course.varied, grades.sd, np.nan)[:, None, None]
    bias_variance = 1 / values[priors.BIAS_PRECISION]
    bias_variance += model.habits / values[priors.HABIT_PRECISION]
    draws.hyperparameters = {
        "score_spread": unit / np.sqrt(values[at + n : at + 2 * n]),
        "bias_spread": unit * np.sqrt(bias_variance),
        "noise": unit / np.sqrt(values[at + 2 * n : at + 3 * n]),
        "reliability_shape": values[priors.SHAPE],
        "rubber_stamp_share": np.where(np.isnan(unit), np.nan, values[at + 3 * n :]),
    }
    draws.rubber_stamp = np.zeros(len(means))
    draws.rubber_stamp[model.generous.seat] = np.mean(stamped, axis=0) / draws.n_sweeps
    if course.mastery is not None:
        draws.hyperparameters["mastery_effect"] = values[at - 1]
    return draws
