"""The two models of a student: the simulator that answers, and the portrait that diagnoses."""

import numpy as np

from .course import Course
from .layers import Module, Tensor, torch
from .portraits import LogisticPortrait, LSTMPortrait
from .settings import Settings
from .simulator import Simulator


class Students(Module):
    """The simulator and the portrait of one course."""

    n_labels: Tensor  # of each concept, in the portrait's training

    def __init__(self, course: Course, settings: Settings) -> None:
        super().__init__()
        self.course, self.settings = course, settings
        self.simulator = Simulator(course, settings)
        lstm = settings.portrait == "lstm"
        self.portrait = LSTMPortrait(course, settings) if lstm else LogisticPortrait(course)
        self.register_buffer("n_labels", torch.zeros(len(course.concepts), dtype=torch.int64))

    @torch.no_grad()
    def mastery(self, before: np.ndarray, test: np.ndarray, chapter: np.ndarray) -> np.ndarray:
        """Return P(mastered) for each concept of each row's chapter, padded with -1."""
        size = 128  # rows at a time, to stay in the cache
        parts = [
            self.portrait(
                before[row : row + size], test[row : row + size], chapter[row : row + size]
            )
            for row in range(0, len(chapter), size)
        ]
        p = torch.cat(parts).sigmoid().cpu().numpy()
        return np.where(self.course.chapter_concepts[chapter] >= 0, p, -1)
