"""Who should review whom, and simulated classes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .._util.checks import Seed, check_count, check_number, name_some
from .._util.labels import check_unique, locate
from .course import check_scale

_MOST_REVIEWS = 50_000_000
_ROUNDS = 12


def _student_index(students: int | Iterable[Any], what: str) -> pd.Index:
    if isinstance(students, str) or not isinstance(students, Iterable):
        return pd.RangeIndex(check_count(students, what, 2, _MOST_REVIEWS))
    index = pd.Index(list(students))
    if index.hasnans:
        raise ValueError(f"one of the {what} has no id")
    check_unique(index, f"among the {what}, this id")
    return index


def _deal(n: int, n_reviews: int, rng: np.random.Generator) -> np.ndarray:
    """Return students x reviews: each student's gradees, as a ring of randomly seated students.

    Of a few random sets of distances round the ring, take the one that least often lets two
    students grade each other, or two graders share two submissions.
    """

    def overlap(distances: np.ndarray) -> tuple[int, int, int]:
        gaps = np.subtract.outer(distances[:50], distances[:50]) % n
        mutual = np.isin(distances, n - distances).sum()
        # A common divisor would split the class into groups with no grader in common.
        return np.gcd.reduce(np.append(gaps[0], n)), mutual, -len(np.unique(gaps))

    tries = [1 + rng.choice(n - 1, n_reviews, replace=False) for _ in range(_ROUNDS)]
    tries.append(1 + np.arange(n_reviews))
    ring, gradees = rng.permutation(n), np.empty((n, n_reviews), dtype=np.intp)
    gradees[ring] = ring[(np.arange(n)[:, None] + min(tries, key=overlap)) % n]
    return gradees


def assign_reviews(
    students: int | Iterable[Any],
    n_reviews: int = 3,
    *,
    mastery: pd.Series | None = None,
    rng: Seed = None,
) -> pd.DataFrame:
    """Deal out the reviews, so that everybody gives and receives the same number.

    Nobody grades their own work, or the same work twice.

    Parameters
    ----------
    students : int or iterable
        The students' ids, or their number.
    n_reviews : int
        The reviews that each student gives and receives.
    mastery : Series, optional
        Any measure of skill, by student. The class is then cut into `n_reviews` bands of skill,
        and each submission gets one grader from each band, as nearly as the class's size allows.
    rng : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    pandas.DataFrame
        The columns grader and gradee, in the order of the graders.

    See Also
    --------
    grade

    Examples
    --------
    >>> from psycat import peer
    >>> peer.assign_reviews(["Ann", "Bo", "Cy"], 2, rng=0)["gradee"].value_counts().tolist()
    [2, 2, 2]
    """
    index, generator = _student_index(students, "students"), np.random.default_rng(rng)
    n = len(index)
    if n < 2:
        raise ValueError(f"peer grading needs at least 2 students, not {n}")
    check_count(n_reviews, "n_reviews", high=min(n - 1, _MOST_REVIEWS // n))
    if mastery is None:
        gradees = _deal(n, n_reviews, generator)
    else:
        gradees = _deal_by_skill(_skill_of(index, mastery), n_reviews, generator)
    return pd.DataFrame({"grader": index.repeat(n_reviews), "gradee": index[gradees.ravel()]})


def _skill_of(students: pd.Index, mastery: pd.Series) -> np.ndarray:
    known = pd.Series(mastery, dtype=float).dropna()
    check_unique(known.index, "in the mastery, this student")
    positions = locate(students, known.index)
    if (positions < 0).any():
        raise ValueError(f"there is no mastery for {name_some(students[positions < 0])}")
    return known.to_numpy()[positions]


def _deal_by_skill(skill: np.ndarray, n_reviews: int, rng: np.random.Generator) -> np.ndarray:
    """Seat the bands of skill in turn round a ring, where each grades the next few students."""
    n = len(skill)
    ranked = np.lexsort((rng.random(n), skill))
    ring, gradees = np.empty(n, dtype=np.intp), np.empty((n, n_reviews), dtype=np.intp)
    for turn, band in enumerate(np.array_split(ranked, n_reviews)):
        ring[turn::n_reviews] = rng.permutation(band)
    gradees[ring] = ring[(np.arange(n)[:, None] + 1 + np.arange(n_reviews)) % n]
    return gradees


def simulate_class(
    n: int = 60,
    n_reviews: int = 3,
    *,
    n_assignments: int = 1,
    scale: tuple[float, float] = (0, 10),
    step: float | None = None,
    mean: float | None = None,
    spread: float | None = None,
    bias: float | None = None,
    noise: float | None = None,
    shift: float = 0.0,
    rubber_stamps: float = 0.0,
    reliability_shape: float = 5.0,
    mastery_ratio: float = 1.0,
    mastery: Any = None,
    rng: Seed = None,
) -> tuple[pd.DataFrame, xr.Dataset]:
    """Simulate peer grades: true score + shift + bias + noise, cut off at the ends of the scale.

    Parameters
    ----------
    n, n_reviews, n_assignments : int
        The students; the reviews that each gives and receives in an assignment; the assignments.
    scale : (low, high)
        The lowest and highest marks.
    step : float, optional
        Round the peer grades to multiples of this many marks above the lowest.
    mean, spread : float, optional
        The mean and standard deviation of the true scores; 70% and 15% of the scale by default.
    bias, noise : float, optional
        The standard deviations of the graders' biases and of a typical grader's errors; 6% and
        10% of the scale by default. A grader keeps bias and reliability through all assignments.
    shift : float
        The marks by which the whole class grades too high.
    rubber_stamps : float
        The chance that a grader gives full marks whatever the work, in every assignment.
    reliability_shape : float
        The shape of the gamma factor by which reliabilities differ; the larger, the more alike.
    mastery_ratio : float
        The noise of a grader with no mastery, over that of one with full mastery.
    mastery : array of shape (n,), optional
        Each student's mastery; by default drawn from Beta(0.5, 0.5).
    rng : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    reviews : pandas.DataFrame
        What :func:`grade` takes. Students and assignments are numbered from 0.
    truth : xarray.Dataset
        ``score`` by gradee (and assignment); ``bias``, ``reliability``, ``mastery`` and
        ``rubber_stamp`` by grader.

    See Also
    --------
    grade, evaluate

    Examples
    --------
    >>> from psycat import peer
    >>> reviews, truth = peer.simulate_class(20, n_reviews=4, step=1, rng=0)
    >>> len(reviews), truth["score"].size
    (80, 20)
    """
    n = check_count(n, "n", 2, _MOST_REVIEWS)
    check_count(n_reviews, "n_reviews", high=min(n - 1, _MOST_REVIEWS // n))
    check_count(n_assignments, "n_assignments", high=_MOST_REVIEWS // (n * n_reviews))
    (low, high), generator = check_scale(scale), np.random.default_rng(rng)

    def marks(value: float | None, what: str, share: float) -> float:
        return share * (high - low) if value is None else check_number(value, what, 0)

    centre = low + 0.7 * (high - low) if mean is None else check_number(mean, "mean")
    shape = check_number(reliability_shape, "reliability_shape", 0.1)
    ratio = check_number(mastery_ratio, "mastery_ratio", 0, above=True)
    skill = generator.beta(0.5, 0.5, n) if mastery is None else np.asarray(mastery, dtype=float)
    if skill.shape != (n,) or not ((skill >= 0) & (skill <= 1)).all():
        raise ValueError(f"mastery must hold {n} values from 0 to 1")
    score = generator.normal(centre, marks(spread, "spread", 0.15), (n, n_assignments))
    biases = generator.normal(0, marks(bias, "bias", 0.06), n)
    sd = marks(noise, "noise", 0.1) * ratio ** (0.5 - skill)
    sd /= np.sqrt(generator.gamma(shape, 1 / shape, n))

    grader = np.tile(np.arange(n).repeat(n_reviews), n_assignments)
    gradee = np.concatenate([_deal(n, n_reviews, generator) for _ in range(n_assignments)]).ravel()
    assignment = np.arange(n_assignments).repeat(n * n_reviews)
    grades = generator.normal(score[gradee, assignment] + biases[grader], sd[grader])
    grades += check_number(shift, "shift")
    if step is not None:
        grades = low + step * np.round((grades - low) / check_number(step, "step", 0, above=True))
    stamp = generator.random(n) < check_number(rubber_stamps, "rubber_stamps", 0, 1)
    grades[stamp[grader]] = high
    reviews = pd.DataFrame({"grader": grader, "gradee": gradee, "score": grades.clip(low, high)})
    with np.errstate(divide="ignore"):
        by_grader = {
            "bias": biases,
            "reliability": sd**-2.0,
            "mastery": skill,
            "rubber_stamp": stamp,
        }
    truth = xr.Dataset(
        {"score": (("gradee", "assignment"), score.clip(low, high))}
        | {name: ("grader", values) for name, values in by_grader.items()},
        {"gradee": np.arange(n), "grader": np.arange(n), "assignment": np.arange(n_assignments)},
    )
    if n_assignments == 1:
        return reviews, truth.squeeze("assignment", drop=True)
    return reviews.assign(assignment=assignment), truth
