"""The Q-network: the value of giving each item next.

An answer attends only to earlier ones, so one pass over a finished test gives the values of all
its steps.
"""

from dataclasses import dataclass

import numpy as np

from .._learning.training import torch
from .course import Course
from .metrics import share_true
from .settings import Settings
from .sitting import Sitting
from .students import ItemVectors, Module, Tensor, attend, embedding

nn = torch.nn
SLOPE = 0.3  # of the leaky rectifier
MAX_SCORE = 15
N_PROGRESS = 17
CUTS = (0.3, 0.4, 0.6, 0.7)  # show how near the portrait is to calling a concept otherwise
# Values are small, and items differ by less: steps of the optimiser must be smaller still.
VALUE_SCALE = ITEM_SCALE = 0.2


@dataclass
class Steps:
    """Some steps of some tests, as the network sees them. The first axis is the test."""

    chapter: np.ndarray
    start: np.ndarray  # the simulator's state before the test
    tokens: np.ndarray  # the answers, padded with -1
    answered: np.ndarray  # (test, step): how many of them had been given
    progress: np.ndarray  # (test, step, N_PROGRESS)


def observe(sitting: Sitting, rows: np.ndarray, forecast: bool) -> Steps:
    """Return the present step of `rows`."""
    length, right = sitting.length[rows], sitting.share_right(rows)
    progress = np.zeros((len(rows), 1, N_PROGRESS), np.float32)
    columns = [
        length / sitting.max_items[rows],
        np.maximum(1 - length / sitting.min_items[rows], 0),
        length >= sitting.min_items[rows],
        sitting.seconds[rows] / np.maximum(sitting.max_seconds[rows], 1),
        right,
    ]
    if forecast:
        mastery = sitting.mastery(rows)
        called = share_true(mastery)
        gap, chance, free = right - called, sitting.chance[rows], sitting.free[rows]
        columns += [called, gap, np.abs(gap), gap * length / 4]
        for each in (mastery, *(mastery >= cut for cut in CUTS)):
            columns.append(each.mean(axis=1, where=mastery >= 0))
        columns += [
            chance.min(axis=1, where=free, initial=1),
            chance.max(axis=1, where=free, initial=0),
            chance.sum(axis=1, where=free) / np.maximum(free.sum(axis=1), 1),
        ]
    progress[:, 0, : len(columns)] = np.column_stack(columns)
    tokens = sitting.tokens(rows)[:, : max(length.max(), 1)]
    start = sitting.start.cpu().numpy()[rows]
    return Steps(sitting.chapter[rows], start, tokens, length[:, None], progress)


class ByChannel(nn.Linear):
    """A linear layer with one set of weights for wrong answers and another for right ones."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, 2 * outputs)

    def of(self, x: Tensor, right: Tensor) -> Tensor:
        """Apply the weights of each answer's channel."""
        if_wrong, if_right = self(x).chunk(2, -1)
        return torch.where(right[..., None], if_right, if_wrong)


class Contradiction(nn.Module):
    """Attention from each answer to those of the other channel, averaged in each channel."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.key, self.value = ByChannel(inputs, size), ByChannel(size, size)

    def forward(self, x: Tensor, found: Tensor, right: Tensor, member: Tensor) -> Tensor:
        """Return (test, step, 2 x size); `member` is the (test, step, channel, answer) mask."""
        key = self.key.of(x, right)
        # The softmax is written out, so that all steps share its terms. With weights that sum to
        # 1, the linear layer may come first too.
        terms = (key @ key.mT / key.shape[-1] ** 0.5).clamp(-MAX_SCORE, MAX_SCORE).exp()
        terms = terms * (right[:, :, None] != right[:, None])
        given = member.sum(2)
        total = given @ terms
        sums = given @ (terms[..., None] * self.value.of(found, right)[:, :, None]).flatten(2)
        read = nn.functional.leaky_relu_(sums, SLOPE).unflatten(2, (right.shape[1], -1))
        mean = member / member.sum(-1, keepdim=True).clamp(min=1)
        return ((mean / (total + (total == 0))[:, :, None]) @ read).flatten(2)


class QNetwork(Module):
    """Two channels of self-attention, contradiction learning, and the starting state."""

    chapter_items: Tensor
    time_share: Tensor

    def __init__(self, course: Course, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        size, hidden = settings.channel_size, settings.hidden_size
        self.vectors = vectors = ItemVectors(course, settings.item_size, settings.feature_size)
        self.attention = ByChannel(vectors.size, 3 * size) if settings.attention else None
        self.channel = ByChannel(size if settings.attention else vectors.size, size)
        split = vectors.question_size
        self.parts = {"question": slice(split), "concept": slice(split, None)}
        self.contradictions = nn.ModuleDict(
            {
                name: Contradiction(len(range(vectors.size)[part]), size)
                for name, part in self.parts.items()
                if getattr(settings, f"{name}_contradiction")
            }
        )
        self.summary = nn.Linear(2 * size * (1 + len(self.contradictions)) + N_PROGRESS, hidden)
        self.progress = nn.Sequential(
            nn.Linear(N_PROGRESS, hidden), nn.LeakyReLU(0.1), nn.Linear(hidden, hidden)
        )
        self.chapter = embedding(len(course.chapters), hidden)
        self.start = nn.Linear(settings.simulator_size, hidden) if settings.starting_state else None
        self.hidden = nn.Linear(hidden, hidden)
        # The last layer has a row for each item, made from its vectors, so that items share what
        # is learned and only the chapter's rows are computed.
        self.rank = rank = hidden // 4 + 1
        self.item_row = nn.Linear(vectors.size + 1, rank)
        self.output = nn.Linear(hidden, (1 + settings.forecast) * (rank + 1))
        with torch.no_grad():
            self.output.weight.mul_(0.1)
            self.output.bias.mul_(0.1)
        time_share = course.seconds / course.seconds.max()
        self.register_buffer("time_share", torch.tensor(time_share).float(), persistent=False)
        items = torch.tensor(course.chapter_items.clip(0))
        self.register_buffer("chapter_items", items, persistent=False)

    def forward(self, steps: Steps) -> Tensor:
        """Return values by test, step, answer and slot.

        With `forecast` the third axis holds the values of a wrong and a right answer. Without it,
        it has their mean alone.
        """
        tokens = self.tensor(steps.tokens).clamp(min=0)
        n, width = tokens.shape
        candidates = self.chapter_items[self.tensor(steps.chapter)]
        items, vectors, where = self.vectors.distinct(torch.cat([tokens // 2, candidates], 1))
        x, right = nn.functional.embedding(where[:, :width], vectors), tokens % 2 == 1
        order = torch.arange(width, device=tokens.device)

        found = x
        if self.attention is not None:
            query, key, value = self.attention.of(x, right).chunk(3, -1)
            visible = (right[:, :, None] == right[:, None]) & (order <= order[:, None])
            found = attend(query @ key.mT / key.shape[-1] ** 0.5, visible) @ value
        found = nn.functional.leaky_relu(self.channel.of(found, right), SLOPE)

        given = order < self.tensor(steps.answered)[..., None]
        member = torch.stack([~right, right], 1)[:, None] & given[:, :, None]
        last = member & (member.cumsum(-1) == member.sum(-1, keepdim=True))
        parts = [(last.flatten(1, 2).float() @ found).view(n, given.shape[1], -1)]
        for name, contradiction in self.contradictions.items():
            parts.append(contradiction(x[..., self.parts[name]], found, right, member.float()))
        progress = 2 * self.tensor(steps.progress)
        state = self.summary(torch.cat([*parts, progress], -1)) + self.progress(2 * progress - 1)

        student = self.chapter(self.tensor(steps.chapter))
        if self.start is not None:
            student = student + self.start(self.tensor(steps.start))
        state = nn.functional.leaky_relu(state, SLOPE)
        state = nn.functional.leaky_relu(self.hidden(state) + student[:, None], SLOPE)
        rows = ITEM_SCALE * self.item_row(torch.cat([vectors, self.time_share[items, None]], -1))
        rows = nn.functional.embedding(where[:, width:], nn.functional.pad(rows, (0, 1), value=1))
        values = (VALUE_SCALE * self.output(state)).view(n, -1, self.rank + 1) @ rows.mT
        return values.unflatten(1, (given.shape[1], -1))

    def expected(self, values: Tensor, chance: Tensor) -> Tensor:
        """Return the (test, step, slot) Q-values, given each item's `chance` of a right answer."""
        return torch.lerp(values[:, :, 0], values[:, :, -1], chance)

    @torch.no_grad()
    def scores(self, sitting: Sitting, rows: np.ndarray, steps: Steps | None = None) -> np.ndarray:
        """Return the present Q-values of `rows`. An item that would end the test earns nothing."""
        values = self(steps or observe(sitting, rows, self.settings.forecast))
        q = self.expected(values, self.tensor(sitting.chance[rows, None]))[:, 0].cpu().numpy()
        return np.where(sitting.would_end(rows), 0, q)
