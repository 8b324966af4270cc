"""Batches of tests together with what the simulator and the portrait make of their students."""

from collections.abc import Callable

import numpy as np

from .._learning.training import torch
from .episodes import Episodes
from .fitting import as_tokens, latest
from .metrics import Run
from .rules import Rules
from .students import Students

MAX_CELLS = 2**24  # of one (test, item, feature) array


class Histories:
    """What the two models keep of the answers that came before some tests.

    Row `i` is of the `count[i]` tokens before position `stop[i]`.
    """

    @torch.no_grad()
    def __init__(
        self,
        students: Students,
        chapter: np.ndarray,
        tokens: np.ndarray,
        stop: np.ndarray,
        count: np.ndarray,
    ) -> None:
        self.students, self.chapter = students, chapter
        settings = students.settings
        self.before = latest(tokens, stop, count, settings.portrait_history)
        rows = latest(tokens, stop, count, settings.simulator_history)
        states = [
            students.simulator.state_after(students.tensor(part.clip(0)), (part >= 0).sum(axis=1))
            for part in np.array_split(rows, -(-len(rows) // 128))
        ]
        self.state = torch.cat(states, 1)


class Batch(Rules):
    """Tests under way for some rows of `histories`.

    Attributes
    ----------
    start, state : torch.Tensor
        The simulator's hidden state before the test, and its hidden state and cell now.
    chance, change : numpy.ndarray
        By row and slot: P(right), and the expected norm of the answer's gradient in the state.
    """

    @torch.no_grad()
    def __init__(self, histories: Histories, rows: np.ndarray) -> None:
        self.students = students = histories.students
        super().__init__(students.course, histories.chapter[rows])
        self.episode, self.before = rows, histories.before[rows]
        self.state = histories.state[:, students.tensor(rows)]
        self.start = self.state[0].clone()
        chapters, self._which = np.unique(self.chapter, return_inverse=True)
        offered = students.tensor(self.course.chapter_items[chapters].clip(0))
        self._terms = students.simulator.item_terms(offered)
        self._reach = self._terms[..., :-3].norm(dim=-1)
        self.chance, self.change = np.zeros((2, *self.candidates.shape), np.float32)
        self._mastery = np.zeros(self.course.chapter_concepts[self.chapter].shape, np.float32)
        self._drawn_at = np.full(len(rows), -1)
        self._forecast(np.arange(len(rows)))

    @torch.no_grad()
    def record(self, rows: np.ndarray, slots: np.ndarray, correct: np.ndarray) -> None:
        """Add one answer to each of `rows`, and let the simulator learn from it."""
        super().record(rows, slots, correct)
        index = self.students.tensor(rows)
        tokens = self.students.tensor(as_tokens(self.candidates[rows, slots], correct))
        self.state[:, index] = self.students.simulator.advance(self.state[:, index], tokens)
        self._forecast(rows)

    def tokens(self, rows: np.ndarray) -> np.ndarray:
        """Return the answers so far, padded with -1."""
        return as_tokens(self.items[rows], self.correct[rows])

    def mastery(self, rows: np.ndarray) -> np.ndarray:
        """Return the portraits after the answers so far."""
        stale = rows[self._drawn_at[rows] != self.length[rows]]
        if len(stale):
            self._mastery[stale] = self.students.mastery(
                self.before[stale], self.tokens(stale), self.chapter[stale]
            )
            self._drawn_at[stale] = self.length[stale]
        return self._mastery[rows]

    def _forecast(self, rows: np.ndarray) -> None:
        for k in np.unique(self._which[rows]):
            here, terms = rows[self._which[rows] == k], self._terms[k]
            logit = self.state[0, self.students.tensor(here)] @ terms[:, :-3].T
            p, slope = self.students.simulator.chance(logit, terms)
            self.chance[here] = p.cpu().numpy()
            self.change[here] = (2 * slope * self._reach[k]).cpu().numpy()


# Returns the slot of each row's next item, or -1 to end its test.
Chooser = Callable[[Batch, np.ndarray, np.random.Generator], np.ndarray]


def best_slots(batch: Rules, rows: np.ndarray, scores: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """Return each row's legal slot with the top score, or -1 if the stopping rule ends it."""
    slots = np.where(legal, scores, -np.inf).argmax(axis=1)
    goes_on = (legal & ~batch.would_end(rows))[np.arange(len(rows)), slots]
    return np.where(goes_on, slots, -1)


class Environment:
    """Simulated students who have the histories of real episodes."""

    def __init__(self, students: Students, episodes: Episodes) -> None:
        self.episodes = episodes
        self.histories = Histories(
            students, episodes.chapter, episodes.answers.tokens, episodes.start, episodes.n_history
        )
        cells = students.course.chapter_items.shape[1] * students.settings.simulator_size
        self.block_size = int(np.clip(MAX_CELLS // cells, 1, 1024))

    def give(self, rows: np.ndarray, choose: Chooser, rng: np.random.Generator) -> Batch:
        """Give a whole test to the students of the episodes `rows`."""
        batch = Batch(self.histories, rows)
        # Drawn first and by item, so that every method meets the same luck.
        luck = rng.random(batch.candidates.shape, np.float32)
        rng = np.random.default_rng(rng.integers(2**63))
        active = np.arange(len(rows))
        while True:
            slots = choose(batch, active, rng)
            active, slots = active[slots >= 0], slots[slots >= 0]
            if not len(active):
                return batch
            batch.record(active, slots, luck[active, slots] < batch.chance[active, slots])

    def run(
        self,
        rows: np.ndarray,
        choose: Chooser,
        rng: np.random.Generator,
        judge: Students | None = None,
    ) -> Run:
        """Do as :meth:`give` does, a block at a time, and return the finished tests.

        A `judge` draws the final portraits, in place of the models that gave the tests.
        """
        parts, judge = [], judge or self.histories.students
        for block in np.array_split(rows, -(-len(rows) // self.block_size)):
            batch = self.give(block, choose, rng)
            correct = np.where(batch.items >= 0, batch.correct, -1)
            tokens = as_tokens(batch.items, batch.correct)
            parts.append((batch.items, correct, judge.mastery(batch.before, tokens, batch.chapter)))
        items, correct, mastery = map(np.concatenate, zip(*parts, strict=True))
        episodes = self.episodes
        return Run(
            episodes.course,
            episodes.student[rows],
            episodes.chapter[rows],
            items,
            correct,
            mastery,
            episodes.labels[rows],
        )
