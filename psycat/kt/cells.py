"""A log's answers, gathered by student and skill."""

import numpy as np

from .events import Events


class Cells:
    """A *cell* is one student's answers in one skill, in order; cells go by student, then skill.

    A question with several skills has an *entry* in the cell of each. Only cells with an answer
    exist, so memory is in proportion to the log.
    """

    def __init__(self, events: Events) -> None:
        real = (events.skills >= 0) & (events.correct >= 0)[:, None]
        row, place = np.nonzero(real)
        skill = events.skills[row, place]
        n_skills = skill.max(initial=0) + 1
        key = events.owners()[row] * n_skills + skill
        order = np.argsort(key, kind="stable")
        key = key[order]
        #: Where each cell's entries begin, and then their total.
        self.starts = np.append(np.flatnonzero(np.diff(key, prepend=-1)), len(key))
        self.sizes = np.diff(self.starts)
        self.student, self.skill = np.divmod(key[self.starts[:-1]], n_skills)
        #: Where each student's cells begin, and then their total.
        self.student_starts = np.searchsorted(self.student, np.arange(len(events.starts)))
        # By entry: its row of the log, its cell, the earlier tries in that cell, and its answer.
        self.row = row[order]
        self.cell = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.tries = np.arange(len(key)) - self.starts[self.cell]
        self.correct = events.correct[self.row]

    def __len__(self) -> int:
        return len(self.sizes)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Return each cell's sum of `values`, which are by entry."""
        return np.bincount(self.cell, values, len(self))
