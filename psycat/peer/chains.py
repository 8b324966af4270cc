"""Running the chains of any peer-grading model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._util.progress import progress_bar
from .._util.threads import thread_map
from .course import Course
from .gibbs import CHECK, GRADE, records

_GRADES_A_CALL = 10_000_000  # grades x sweeps between two chances to see Ctrl-C
_BYTES_KEPT, _FEWEST_KEPT = 240_000_000, 100

Units = tuple[np.ndarray, np.ndarray]  # by assignment: a sampler's x is origin + unit * x in marks


class Plan(NamedTuple):
    """How to sample."""

    n_chains: int
    n_draws: int
    warmup: int
    thin: int | None
    n_jobs: int | None = 1
    progress: bool | None = False


@dataclass
class Draws:
    """The kept sweeps. Each array ends in chains x draws."""

    model: np.ndarray  # records
    assignments: np.ndarray  # records, by assignment
    students: np.ndarray  # (score, bias, reliability) x students
    units: Units
    n_sweeps: int  # of each chain after the warm-up, kept or not
    hyperparameters: dict[str, np.ndarray] = field(default_factory=dict)
    rubber_stamp: np.ndarray | None = None  # each student's chance of being one


class Grades:
    """The grades that a model can use, and each assignment's standard units.

    An assignment whose grades are all equal keeps its students but loses its grades.
    """

    def __init__(self, course: Course) -> None:
        self.course = course
        used = course.varied[course.assignment[course.grader]]
        self.marks = course.grade[used]
        self.grader, self.gradee = course.grader[used], course.gradee[used]
        self.assignment = course.assignment[self.grader]
        self.given = np.bincount(self.grader, minlength=len(course))
        n = len(course.low)
        self.mean, self.sd, self.step = np.zeros(n), np.ones(n), np.zeros(n)
        for a in np.flatnonzero(course.varied):
            marks = course.grades_by_assignment[a]
            gaps = np.diff(np.unique(np.append(marks, [course.low[a], course.high[a]])))
            # Smaller gaps are the rounding errors of sums such as 0.1 + 0.2.
            self.step[a] = gaps[gaps > 1e-9 * gaps.max()].min()
            self.mean[a], self.sd[a] = marks.mean(), max(marks.std(), self.step[a] / 2)

    def standardise(self, marks: np.ndarray, assignment: np.ndarray) -> np.ndarray:
        """Return marks in standard deviations from their assignment's mean."""
        return (marks - self.mean[assignment]) / self.sd[assignment]

    def censor(self, marks: np.ndarray, assignment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return standardised marks, and the end of the scale (1, -1 or 0) at which each lies.

        Full marks stand for anything above the point halfway to the next mark down.
        """
        step = self.step[assignment]
        side = 1.0 * (marks > self.course.high[assignment] - 1e-6 * step)
        side -= marks < self.course.low[assignment] + 1e-6 * step
        return self.standardise(marks - side * step / 2, assignment), side

    def tables(
        self, fields: tuple[dict[str, Any], ...], units: Units, *, teacher: bool = True
    ) -> list[np.recarray]:
        """Return the tables of gibbs.py, with what every model puts in them.

        They are the model, the assignments and the students, with these `fields`, then the grades
        and the teacher's grades.
        """
        course, (origin, unit), last = self.course, units, self.given.cumsum()
        checked = np.flatnonzero(course.checked & teacher)
        a = course.assignment[checked]
        edge, side = self.censor(course.teacher[checked], a)
        checks = records(CHECK, len(a), student=checked, assignment=a, grade=edge, edge=edge)
        checks.side, checks.unit = side, (self.sd / unit)[a]
        checks.origin = ((self.mean - origin) / unit)[a]
        values = (self.marks - origin[self.assignment]) / unit[self.assignment]
        steps = {"slope_step": 0.5, "departure_step": 0.5}
        return [
            records(fields[0], 1, slope=1, departure=0.5, shift_precision=1, **steps),
            records(fields[1], len(unit), first=course.starts[:-1], last=course.starts[1:]),
            records(fields[2], len(course), given=self.given, first=last - self.given, last=last),
            records(GRADE, len(values), value=values, gradee=self.gradee),
            checks,
        ]


def run_chains(
    sweep: Callable[..., None],
    tables: list[np.ndarray],
    start: Callable[..., None],
    units: Units,
    plan: Plan,
    rng: np.random.Generator,
) -> tuple[Draws, list[list[np.ndarray]]]:
    """Run the kernel `sweep` on a copy of `tables` for each chain; return the copies too.

    ``start(rng, *tables)`` sets a chain's starting values. The kernel is given a schedule (the
    chain, a range of sweeps, of which those below 0 are the warm-up, and the thinning), and the
    three arrays of :class:`Draws` to fill.
    """
    model, assignments, students, grades = tables[:4]
    room = _BYTES_KEPT // (plan.n_chains * (12 * len(students) + assignments.nbytes))
    thin = plan.thin or -(-plan.n_draws // max(room, _FEWEST_KEPT))
    shape = (plan.n_chains, plan.n_draws // thin)
    kept = (
        np.empty(shape, model.dtype),
        np.empty((len(assignments), *shape), assignments.dtype),
        np.empty((3, *shape, len(students)), np.float32),  # so that a sweep writes in one run
    )
    seeds = rng.integers(2**63, size=plan.n_chains)
    streams = [np.random.Generator(np.random.SFC64(seed)) for seed in seeds]
    states = [[table.copy() for table in tables] for _ in streams]
    for stream, state in zip(streams, states, strict=True):
        start(stream, *state)

    def advance(schedule: tuple[int, int, int, int]) -> None:
        sweep(streams[schedule[0]], schedule, kept, *states[schedule[0]])

    sweeps = range(-plan.warmup, shape[1] * thin)
    stride = max(_GRADES_A_CALL // (len(grades) + len(students)), 1)
    with progress_bar(plan.progress, "sampling", "sweeps", total=len(sweeps)) as bar:
        for begin in sweeps[::stride]:
            end = min(begin + stride, sweeps.stop)
            schedules = [(chain, begin, end, thin) for chain in range(plan.n_chains)]
            list(thread_map(advance, schedules, plan.n_jobs))
            bar.update(end - begin)
    return Draws(*kept[:2], np.moveaxis(kept[2], 3, 1), units, sweeps.stop), states
