"""Running the chains of any peer-grading model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._util.progress import progress_bar
from .._util.threads import thread_map
from .course import Course
from .gibbs_kernels import Anchors, Chain, Layout, Schedule, Standard

_GRADES_A_CALL = 10_000_000  # grades x sweeps between two chances to see Ctrl-C
_VALUES_KEPT, _FEWEST_KEPT = 20_000_000, 100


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

    seats: np.ndarray  # (score, bias, reliability) x seats
    slope: np.ndarray
    departure: np.ndarray
    shift: np.ndarray  # assignments
    learned: np.ndarray
    # A value x of the sampler is origin + unit * x in marks; one of each an assignment.
    origin: np.ndarray
    unit: np.ndarray
    n_sweeps: int  # of each chain after the warm-up, kept or not
    hyperparameters: dict[str, np.ndarray] = field(default_factory=dict)
    rubber_stamp: np.ndarray | None = None  # each seat's chance of being one


class Grades:
    """The grades that a model can use, and each assignment's standard units.

    An assignment whose grades are all equal keeps its seats but loses its grades.
    """

    def __init__(self, course: Course) -> None:
        self.course = course
        used = course.varied[course.assignment[course.grader]]
        self.marks, grader = course.grade[used], course.grader[used]
        self.assignment = course.assignment[grader]
        first_grade = np.searchsorted(grader, np.arange(len(course.student) + 1))
        gradee = course.gradee[used]
        received = np.argsort(gradee, kind="stable")
        first_received = np.searchsorted(gradee[received], np.arange(len(course.student) + 1))
        self.layout = Layout(
            course.first_seat.astype(np.uint32),  # unsigned: no test for a negative index
            first_grade.astype(np.uint32),
            grader.astype(np.uint32),
            gradee.astype(np.uint32),
            np.diff(first_grade).astype(float),
            first_received.astype(np.uint32),
            received.astype(np.uint32),
            grader[received].astype(np.uint32),
        )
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

    def anchors(self, origin: np.ndarray, unit: np.ndarray, *, teacher: bool = True) -> Anchors:
        """Return the teacher's grades, for a sampler whose x is origin + unit * x in marks."""
        course = self.course
        known = ~np.isnan(course.teacher) & course.varied[course.assignment]
        seat = np.flatnonzero(known & teacher)
        a = course.assignment[seat]
        grade, side = self.censor(course.teacher[seat], a)
        return Anchors(seat, a, grade, side, ((self.mean - origin) / unit)[a], (self.sd / unit)[a])


def new_chain(score: np.ndarray, reliability: np.ndarray, grade: np.ndarray) -> Chain:
    """Return a chain that starts from these values, with no bias."""
    bias, total, squares, precision, pull = np.zeros((5, len(score)))
    return Chain(score, bias, reliability, grade.copy(), total, squares, precision, pull)


def run_chains(
    sweep: Callable[..., None],
    layout: Layout,
    model: Any,
    anchors: Anchors,
    start: Callable[[np.random.Generator], tuple],
    units: tuple[np.ndarray, np.ndarray],
    plan: Plan,
    rng: np.random.Generator,
) -> Draws:
    """Run the kernel `sweep` from each ``start(rng)``: a Chain, then any Learned."""
    n_seats, n_assignments = len(layout.given), len(layout.first_seat) - 1
    room = max(_VALUES_KEPT // (n_seats * plan.n_chains), _FEWEST_KEPT)
    thin = plan.thin or -(-plan.n_draws // room)
    shape = (plan.n_chains, plan.n_draws // thin)

    streams = [
        np.random.Generator(np.random.SFC64(seed))
        for seed in rng.integers(2**63, size=plan.n_chains)
    ]
    states = [start(stream) for stream in streams]
    standards = [
        Standard(
            np.array([1.0, 0.5, 0.0, 1.0]),
            np.zeros(n_assignments),
            anchors.grade.copy(),
            np.full(2, 0.5),
        )
        for _ in streams
    ]
    n_learned = sum(len(learned.values) for learned in states[0][1:])
    seats = np.empty((3, n_seats, *shape), dtype=np.float32)
    shared = np.empty((2 + n_assignments + n_learned, *shape))

    def advance(schedule: Schedule) -> None:
        c = schedule.chain
        chain, *more = states[c]
        sweep(
            streams[c], layout, model, anchors, chain, standards[c], schedule, seats, shared, *more
        )

    sweeps = range(-plan.warmup, shape[1] * thin)
    stride = max(_GRADES_A_CALL // (len(layout.grader) + n_seats), 1)
    with progress_bar(plan.progress, "sampling", "sweeps", total=len(sweeps)) as bar:
        for begin in sweeps[::stride]:
            end = min(begin + stride, sweeps.stop)
            schedules = [Schedule(begin, end, thin, c) for c in range(plan.n_chains)]
            list(thread_map(advance, schedules, plan.n_jobs))
            bar.update(end - begin)
    shift, learned = np.split(shared[2:], [n_assignments])
    return Draws(seats, shared[0], shared[1], shift, learned, *units, sweeps.stop)
