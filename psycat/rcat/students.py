"""The two models of a student: the simulator that answers, and the portrait that diagnoses.

Both read answers as tokens (twice the item, plus 1 if right) in rows padded on the right.
"""

from typing import TYPE_CHECKING

import numpy as np

from .._util.checks import require
from .course import Course
from .settings import Settings
from .tables import LEVELS

if TYPE_CHECKING:
    import torch
    from torch import nn
else:
    torch = require("torch", "torch")
    nn = torch.nn

Tensor = torch.Tensor
_HIDDEN = -1e9  # not -inf, so that attention to nothing has finite gradients


class Module(nn.Module):
    """A network that takes its inputs from NumPy."""

    _anchor: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("_anchor", torch.empty(0), persistent=False)

    def tensor(self, array: np.ndarray) -> Tensor:
        """Return `array` on this network's device, with floats in single precision."""
        dtype = torch.float32 if array.dtype.kind == "f" else None
        return torch.as_tensor(array, dtype=dtype, device=self._anchor.device)


def embedding(n: int, size: int) -> nn.Embedding:
    """Return small vectors, so that one which is never trained stays near neutral."""
    table = nn.Embedding(n, size)
    nn.init.normal_(table.weight, std=0.1)
    return table


def attend(scores: Tensor, visible: Tensor) -> Tensor:
    """Return softmax weights over the `visible` keys; all are 0 where there is none."""
    return torch.where(visible, scores, _HIDDEN).softmax(-1) * visible


class ItemVectors(nn.Module):
    """Each item as a question vector and a concept vector, both ending in a difficulty's.

    An item with several concepts takes the mean of theirs. `item_size` may be 0.
    """

    item_concepts: Tensor
    item_level: Tensor
    concept_level: Tensor

    def __init__(self, course: Course, item_size: int, size: int) -> None:
        super().__init__()
        self.item = embedding(len(course.items), item_size) if item_size else None
        self.concept = embedding(len(course.concepts), size)
        self.item_difficulty = embedding(len(LEVELS), size)
        self.concept_difficulty = embedding(len(LEVELS), size)
        self.question_size, self.size = item_size + size, item_size + 3 * size
        for name, values in {
            "item_concepts": course.item_concepts,
            "item_level": course.grade + 0.5,
            "concept_level": course.concept_grade + 0.5,
        }.items():
            self.register_buffer(name, torch.tensor(values).long(), persistent=False)

    def distinct(self, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the distinct `items`, their vectors, and where each of `items` is among them."""
        if items.numel() >= len(self.item_level):
            distinct, where = torch.arange(len(self.item_level), device=items.device), items
        else:
            distinct, where = items.unique(return_inverse=True)
        concepts = self.item_concepts[distinct]
        weights = (concepts >= 0) / (concepts >= 0).sum(1, keepdim=True)
        each = torch.cat(self.of_concepts(concepts), -1)
        parts = [] if self.item is None else [self.item(distinct)]
        parts += [self.item_difficulty(self.item_level[distinct])]
        return distinct, torch.cat([*parts, (each * weights[..., None]).sum(1)], -1), where

    def of_concepts(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Return the vectors of `concepts`, and those of their difficulties."""
        concepts = concepts.clamp(min=0)
        return self.concept(concepts), self.concept_difficulty(self.concept_level[concepts])

    def forward(self, items: Tensor) -> Tensor:
        """Return the vectors of `items`."""
        _, vectors, where = self.distinct(items)
        return nn.functional.embedding(where, vectors)


class Simulator(Module):
    """An LSTM over a student's answers, which says how likely the next is to be right."""

    def __init__(self, course: Course, settings: Settings) -> None:
        super().__init__()
        size = settings.simulator_size
        self.vectors = ItemVectors(
            course, settings.simulator_item_size, settings.simulator_feature_size
        )
        self.answer = embedding(2, settings.simulator_feature_size)
        self.lstm = nn.LSTM(
            self.vectors.size + settings.simulator_feature_size, size, batch_first=True
        )
        self.readout = nn.Linear(self.vectors.size, size + 1)
        self.guess_slip = nn.Parameter(torch.full((len(course.items), 2), -2.0))

    def inputs(self, tokens: Tensor) -> Tensor:
        """Return what the LSTM reads for each answer."""
        return torch.cat([self.vectors(tokens // 2), self.answer(tokens % 2)], -1)

    def item_terms(self, items: Tensor) -> Tensor:
        """Return each item's weights on the state, then its intercept, guess and slip."""
        distinct, vectors, where = self.vectors.distinct(items)
        # Below a half each, so that knowing more never lowers the chance.
        guess_slip = self.guess_slip[distinct].sigmoid() / 2
        return nn.functional.embedding(where, torch.cat([self.readout(vectors), guess_slip], -1))

    @staticmethod
    def chance(state: Tensor, terms: Tensor) -> tuple[Tensor, Tensor]:
        """Return P(right), and its slope in the logit of knowing the answer."""
        intercept, guess, slip = terms[..., -3:].unbind(-1)
        knows = ((state * terms[..., :-3]).sum(-1) + intercept).sigmoid()
        return guess + (1 - slip - guess) * knows, (1 - slip - guess) * knows * (1 - knows)

    def forward(self, tokens: Tensor) -> Tensor:
        """Return P(right) for each answer, given those before it."""
        after = self.lstm(self.inputs(tokens))[0]
        before = nn.functional.pad(after[:, :-1], (0, 0, 1, 0))
        return self.chance(before, self.item_terms(tokens // 2))[0]

    def state_after(self, tokens: Tensor, lengths: np.ndarray) -> Tensor:
        """Return the hidden state and the cell after each row, stacked on the first axis."""
        packed = nn.utils.rnn.pack_padded_sequence(
            self.inputs(tokens),
            torch.tensor(np.maximum(lengths, 1)),
            batch_first=True,
            enforce_sorted=False,
        )
        return torch.cat(self.lstm(packed)[1]) * self.tensor(lengths > 0)[:, None]

    def advance(self, state: Tensor, tokens: Tensor) -> Tensor:
        """Return the state after one more answer in each row."""
        return torch.cat(self.lstm(self.inputs(tokens[:, None]), (state[:1], state[1:]))[1])


class Portrait(Module):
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

    def forward(self, tokens: Tensor, lengths: Tensor, chapter: Tensor) -> Tensor:
        """Return the logit of mastery for each concept of each row's chapter."""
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
        concept, difficulty = self.vectors.of_concepts(self.chapter_concepts[chapter])
        answered = vectors[..., self.size : 2 * self.size]
        read = attend(concept @ answered.mT / self.size**0.5, real[:, None]) @ state
        return self.output(torch.cat([read, concept + difficulty], -1))[..., 0]


class Students(Module):
    """The simulator and the portrait of one course."""

    n_labels: Tensor  # of each concept, in the portrait's training

    def __init__(self, course: Course, settings: Settings) -> None:
        super().__init__()
        self.course, self.settings = course, settings
        self.simulator = Simulator(course, settings)
        self.portrait = Portrait(course, settings)
        self.register_buffer("n_labels", torch.zeros(len(course.concepts), dtype=torch.int64))

    def logits(self, before: np.ndarray, test: np.ndarray, chapter: np.ndarray) -> Tensor:
        """Apply the portrait to the tokens `before` and of the `test`, each padded with -1."""
        tokens = np.hstack([before, test])
        lengths = (tokens >= 0).sum(axis=1)
        order = np.argsort(tokens < 0, axis=1, kind="stable")[:, : max(lengths.max(), 1)]
        tokens = np.take_along_axis(tokens, order, axis=1).clip(min=0)
        return self.portrait(self.tensor(tokens), self.tensor(lengths), self.tensor(chapter))

    @torch.no_grad()
    def mastery(self, before: np.ndarray, test: np.ndarray, chapter: np.ndarray) -> np.ndarray:
        """Return P(mastered) for each concept of each row's chapter, padded with -1."""
        size = 128  # rows at a time, to stay in the cache
        parts = [
            self.logits(before[row : row + size], test[row : row + size], chapter[row : row + size])
            for row in range(0, len(chapter), size)
        ]
        p = torch.cat(parts).sigmoid().cpu().numpy()
        return np.where(self.course.chapter_concepts[chapter] >= 0, p, -1)
