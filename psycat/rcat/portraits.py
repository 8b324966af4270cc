"""Portraits: which of a chapter's concepts a student has mastered.

Each reads the answers `before` a test and those of the `test`, as rows of tokens padded with -1,
and gives a logit for each concept of each row's `chapter`.
"""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit

from .course import Course
from .episodes import Answers, shrunk_means
from .layers import ItemVectors, Module, Tensor, attend, embedding, nn, torch
from .settings import Settings

# The means of the priors of the logistic portrait's weights: for the ability that the history, the
# test and both together show overall; for the same in the concept alone; and for the concept's
# ease. They are near what large courses give, and hold a small one's portrait to the test.
WEIGHT_MEANS = (0.4, 0.3, 0.6, 0.25, 0.15, 0.25, 1.2)
WEIGHT_SD = 0.1
INTERCEPT_SDS = (2.0, 0.5, 0.7)  # of the course, a chapter, and a concept within a chapter
ITEM_PRIOR = 5  # answers' worth, at the share right of the item's concepts and difficulty


class LogisticPortrait(Module):
    """A logistic regression on how far the student's answers exceed the usual ones.

    No weight is negative, so a right answer in place of a wrong one lowers no concept.
    """

    item_ease: Tensor  # the share right
    concept_ease: Tensor  # its logit, centred
    weights: Tensor
    intercepts: Tensor  # by chapter and concept

    def __init__(self, course: Course) -> None:
        super().__init__()
        self.course = course
        self.register_buffer("item_ease", torch.zeros(len(course.items)))
        self.register_buffer("concept_ease", torch.zeros(len(course.concepts)))
        self.register_buffer("weights", torch.zeros(len(WEIGHT_MEANS)))
        self.register_buffer("intercepts", torch.zeros(course.chapter_concepts.shape))
        # Each concept's column in each chapter; the last is for those that the chapter lacks.
        chapter, slot = np.nonzero(course.chapter_concepts >= 0)
        width = course.chapter_concepts.shape[1]
        self.columns = np.full((len(course.chapters), len(course.concepts) + 1), width)
        self.columns[chapter, course.chapter_concepts[chapter, slot]] = slot

    def _sums(self, tokens: np.ndarray, chapter: np.ndarray) -> np.ndarray:
        """Return the sums of y - p and of p (1 - p), by row, (overall, concept's) and concept."""
        row, step = np.nonzero(tokens >= 0)
        item, correct = np.divmod(tokens[row, step], 2)
        p, n, width = self.item_ease.cpu().numpy()[item], len(tokens), self.intercepts.shape[1]
        asked = self.course.item_concepts[item]
        cell = (row[:, None] * (width + 1) + self.columns[chapter[row, None], asked]).ravel()
        sums = np.empty((2, n, 2, width))
        for total, values in zip(sums, (correct - p, p * (1 - p)), strict=True):
            total[:, 0] = np.bincount(row, values, n)[:, None]
            each = np.bincount(cell, values.repeat(asked.shape[1]), n * (width + 1))
            total[:, 1] = each.reshape(n, -1)[:, :width]
        return sums

    def _terms(self, before: np.ndarray, test: np.ndarray, chapter: np.ndarray) -> np.ndarray:
        """Return what the weights multiply, by row, concept and term.

        An ability is one Newton step of the Rasch model from 0, under a standard normal prior.
        """
        earlier, now = self._sums(before, chapter), self._sums(test, chapter)
        residual, information = np.stack([earlier, now, earlier + now], axis=3)
        abilities = (residual / (1 + information)).reshape(len(chapter), 6, -1)
        ease = self.concept_ease.cpu().numpy()[self.course.chapter_concepts[chapter]]
        return np.concatenate([abilities, ease[:, None]], axis=1).mT

    def forward(self, before: np.ndarray, test: np.ndarray, chapter: np.ndarray) -> Tensor:
        """Return the logits of mastery."""
        terms = self.tensor(self._terms(before, test, chapter))
        return terms @ self.weights + self.intercepts[self.tensor(chapter)]

    def learn_ease(self, answers: Answers) -> None:
        """Take the items' and the concepts' share right from the training students' `answers`."""
        course, mean = self.course, (answers.correct.sum() + 1) / (len(answers.item) + 2)
        asked, level = course.item_concepts, np.round(course.grade).astype(int)
        answer, which = np.nonzero(asked[answers.item] >= 0)

        def effects(group: np.ndarray, correct: np.ndarray, n: int) -> np.ndarray:
            return logit(shrunk_means(group, correct, n, mean, ITEM_PRIOR)) - logit(mean)

        concept = effects(
            asked[answers.item[answer], which], answers.correct[answer], asked.max() + 1
        )
        usual = effects(level[answers.item], answers.correct, level.max() + 1)[level]
        usual = expit(logit(mean) + usual + concept[asked].mean(axis=1, where=asked >= 0))
        ease = shrunk_means(answers.item, answers.correct, len(usual), usual, ITEM_PRIOR)
        self.item_ease, self.concept_ease = self.tensor(ease), self.tensor(concept)

    def fit(
        self, before: np.ndarray, test: np.ndarray, chapter: np.ndarray, labels: np.ndarray
    ) -> None:
        """Find the posterior mode of the weights and the intercepts."""
        row, slot = np.nonzero(labels >= 0)
        x, y = self._terms(before, test, chapter)[row, slot], labels[row, slot]
        k, (n, width) = len(WEIGHT_MEANS), self.intercepts.shape
        cell = chapter[row] * width + slot
        sd = np.repeat([WEIGHT_SD, *INTERCEPT_SDS], [k, 1, n, n * width])

        def unpack(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights, overall, by_chapter, by_cell = np.split(sd * z, [k, k + 1, k + 1 + n])
            return WEIGHT_MEANS + weights, overall + by_chapter.repeat(width) + by_cell

        def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
            weights, intercepts = unpack(z)
            logits = x @ weights + intercepts[cell]
            error = expit(logits) - y
            by_cell = np.bincount(cell, error, n * width)
            gradient = [error @ x, [error.sum()], by_cell.reshape(n, width).sum(axis=1), by_cell]
            value = (np.logaddexp(0, logits) - y * logits).sum() + z @ z / 2
            return value, sd * np.concatenate(gradient) + z

        least = np.append(np.divide(WEIGHT_MEANS, -WEIGHT_SD), np.full(len(sd) - k, -np.inf))
        found = minimize(loss, 0 * sd, jac=True, method="L-BFGS-B", bounds=Bounds(least))
        weights, intercepts = unpack(found.x)
        self.weights = self.tensor(weights.clip(0))
        self.intercepts = self.tensor(intercepts.reshape(n, width))


class LSTMPortrait(Module):
    """A two-layer Bi-LSTM over concepts and difficulties, read by attention for each concept."""

    chapter_concepts: Tensor

    def __init__(self, course: Course, settings: Settings) -> None:
        super().__init__()
        half = settings.portrait_size // 2
        self.size = size = 2 * half
        self.vectors = ItemVectors(course, 0, size)
        self.answer = embedding(2, size)
        # One LSTM for each direction: torch's own Bi-LSTM must pack ragged rows, which is slow.
        self.forwards, self.backwards = (
            nn.ModuleList(nn.LSTM(n, half, batch_first=True) for n in (4 * size, size))
            for _ in range(2)
        )
        self.output = nn.Linear(2 * size, 1)
        concepts = torch.tensor(course.chapter_concepts)
        self.register_buffer("chapter_concepts", concepts, persistent=False)

    def forward(self, before: np.ndarray, test: np.ndarray, chapter: np.ndarray) -> Tensor:
        """Return the logits of mastery."""
        joined = np.hstack([before, test])
        count = (joined >= 0).sum(axis=1)
        order = np.argsort(joined < 0, axis=1, kind="stable")[:, : max(count.max(), 1)]
        tokens = self.tensor(np.take_along_axis(joined, order, axis=1).clip(min=0))
        lengths = self.tensor(count)
        n, width = tokens.shape
        steps = torch.arange(width, device=tokens.device)
        real = steps < lengths[:, None]
        mirror = torch.where(real, lengths[:, None] - 1 - steps, steps)
        mirror = (mirror + width * torch.arange(n, device=tokens.device)[:, None]).flatten()

        def reverse(rows: Tensor) -> Tensor:
            return rows.flatten(0, 1).index_select(0, mirror).view(rows.shape)

        vectors = self.vectors(tokens // 2)
        state = torch.cat([vectors, self.answer(tokens % 2)], -1)
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            state = torch.cat([forwards(state)[0], reverse(backwards(reverse(state))[0])], -1)
        concept, difficulty = self.vectors.of_concepts(self.chapter_concepts[self.tensor(chapter)])
        answered = vectors[..., self.size : 2 * self.size]
        read = attend(concept @ answered.mT / self.size**0.5, real[:, None]) @ state
        return self.output(torch.cat([read, concept + difficulty], -1))[..., 0]
