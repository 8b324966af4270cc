"""psycat's own ``gini`` index as a baseline, on banks calibrated from the training students."""

import warnings

import numpy as np
import pandas as pd

from ..calibration import CalibrationWarning, calibrate
from ..cat.select import information
from ..models.bank import ItemBank
from .batch import Batch, best_slots
from .course import Course
from .episodes import Answers

MAX_ATTRIBUTES = 8


def chapter_q(course: Course, items: np.ndarray) -> np.ndarray:
    """Return the Q-matrix of one chapter's `items`, with its rarest concepts as one attribute."""
    slots = course.concept_slots[items]
    item, column = np.nonzero(slots >= 0)
    slot = slots[item, column]
    rank = np.argsort(np.argsort(-np.bincount(slot), kind="stable"))
    q = np.zeros((len(items), min(len(rank), MAX_ATTRIBUTES)), np.int64)
    q[item, np.minimum(rank[slot], MAX_ATTRIBUTES - 1)] = 1
    return q


class Gini:
    """Takes the unused item with the largest Gini index, under each chapter's own DINA model."""

    def __init__(self, course: Course, answers: Answers) -> None:
        self.course, self.answers = course, answers
        self.banks: dict[int, ItemBank | None] = {}

    def calibrate(self, chapter: int) -> ItemBank | None:
        """Fit first answers. There is no bank if no item has enough right and wrong ones."""
        items, answers = self.course.chapter_items[chapter], self.answers
        items = items[items >= 0]
        rows = np.flatnonzero(np.isin(answers.item, items))[::-1]  # so that the first one stays
        students, student = np.unique(answers.student[rows], return_inverse=True)
        responses = np.full((len(students), len(items)), np.nan, np.float32)
        responses[student, np.searchsorted(items, answers.item[rows])] = answers.correct[rows]
        if not (((responses == 0).any(axis=0) & (responses == 1).any(axis=0)).any()):
            return None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CalibrationWarning)
            q = chapter_q(self.course, items)
            fit = calibrate(responses, q, model="dina", n_starts=1, tol=1e-2, progress=False)
        return fit.bank

    def __call__(self, batch: Batch, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the slot of each row's next item."""
        unused = batch.unused(rows)
        scores = rng.random(unused.shape)
        for chapter in np.unique(batch.chapter[rows]):
            if chapter not in self.banks:
                self.banks[chapter] = self.calibrate(chapter)
            if (bank := self.banks[chapter]) is None:
                continue
            here = np.flatnonzero(batch.chapter[rows] == chapter)
            given, correct = batch.items[rows[here]], batch.correct[rows[here]]
            test, step = np.nonzero(given >= 0)
            responses = np.full((len(here), len(bank)), np.nan)
            items = self.course.chapter_items[chapter, : len(bank)]
            responses[test, np.searchsorted(items, given[test, step])] = correct[test, step]
            table = pd.DataFrame(responses, columns=bank.items)
            scores[here, : len(bank)] = information(bank, table, method="gini")
        return best_slots(batch, rows, scores, unused)
