"""Which items may come next, and when a test ends."""

import numpy as np

from .course import Course
from .limits import MEDIUM

MOST_PER_CONCEPT = 2
LARGEST_STEP = 2

# What `Rules.legal` gives up, in this order, when no item meets every rule.
RELAXATIONS = (
    "none",
    "the difficulty could stay the same",
    "a concept could be asked again",
    "the nearest difficulty was taken",
)


class Rules:
    """The rules, for tests under way, one to a row. A live test is a batch of one.

    Methods take the `rows` that they are to work on, and know an item by its slot in the chapter.
    """

    def __init__(self, course: Course, chapter: np.ndarray) -> None:
        self.course, self.chapter = course, chapter
        n = len(chapter)
        self.candidates = course.chapter_items[chapter]
        self.free = self.candidates >= 0
        self.min_items, self.max_items, self.min_seconds, self.max_seconds = course.bounds[
            chapter
        ].T
        self.items = np.full((n, course.max_length), -1)
        self.correct = np.zeros((n, course.max_length), np.int64)
        self.length = np.zeros(n, np.int64)
        self.seconds = np.zeros(n)
        # The last column stands for padding, and is always full.
        self.asked = np.zeros((n, course.chapter_concepts.shape[1] + 1), np.int64)
        self.asked[:, -1] = MOST_PER_CONCEPT

    def record(self, rows: np.ndarray, slots: np.ndarray, correct: np.ndarray) -> None:
        """Add one answer to each of `rows`."""
        items = self.candidates[rows, slots]
        self.items[rows, self.length[rows]] = items
        self.correct[rows, self.length[rows]] = correct
        self.length[rows] += 1
        self.seconds[rows] += self.course.seconds[items]
        self.free[rows, slots] = False
        self.asked[rows[:, None], self.course.concept_slots[items]] += 1

    def share_right(self, rows: np.ndarray) -> np.ndarray:
        """Return the share of right answers so far, or 0 before the first."""
        return np.asarray(self.correct[rows].sum(axis=1) / np.maximum(self.length[rows], 1))

    def times_asked(self, rows: np.ndarray) -> np.ndarray:
        """Return how often each concept of each item was asked, as (row, slot, concept)."""
        return self.asked[rows[:, None, None], self.course.concept_slots[self.candidates[rows]]]

    def unused(self, rows: np.ndarray) -> np.ndarray:
        """Return the (row, slot) mask of items not yet given; a full test has none."""
        return np.asarray(self.free[rows] & (self.length[rows] < self.max_items[rows])[:, None])

    def would_end(self, rows: np.ndarray) -> np.ndarray:
        """Return the (row, slot) mask of items whose choice ends the test without being given."""
        total = self.seconds[rows, None] + self.course.seconds[self.candidates[rows]]
        long_enough = self.length[rows] >= self.min_items[rows]
        return np.asarray(long_enough[:, None] & (total > self.max_seconds[rows, None]))

    def legal(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (row, slot) mask of items that may come next, and each row's relaxation."""
        grade, length = self.course.grade, self.length[rows]
        last = np.maximum(length - 1, 0)
        before = grade[self.items[rows, last]]
        # A step is positive if it goes the way that the last answer points.
        direction = (2 * self.correct[rows, last] - 1) * (length > 0)
        step = (grade[self.candidates[rows]] - before[:, None]) * direction[:, None]
        may_stay = (length == 0) | (np.abs(before - MEDIUM) <= 0.5)

        unused = self.unused(rows)
        onward = unused & (step >= 0) & (step <= LARGEST_STEP)
        fresh = onward & (self.times_asked(rows) < MOST_PER_CONCEPT).any(axis=2)
        short = (length < self.min_items[rows]) | (self.seconds[rows] < self.min_seconds[rows])
        distance = np.where(unused, np.abs(step), np.inf)
        nearest = unused & (distance == distance.min(axis=1, keepdims=True))
        choices = np.stack(
            [
                fresh & ((step > 0) | may_stay[:, None]),
                fresh,
                onward & short[:, None],
                nearest & short[:, None],
            ]
        )
        relaxation = choices.any(axis=2).argmax(axis=0)
        return choices[relaxation, np.arange(len(rows))], relaxation
