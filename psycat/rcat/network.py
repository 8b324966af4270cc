"""The Q-network: the value of giving each item next.

By default an answer attends only to earlier ones, so one pass over a finished test gives the values
of all its steps.
"""

from dataclasses import dataclass

import numpy as np

from .batch import Batch
from .course import Course
from .layers import ItemVectors, Module, Tensor, attend, embedding, nn, torch
from .metrics import share_true
from .settings import Settings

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

    def apart(self) -> "Steps":
        """Return each step as a test of its own, which holds only the answers given by then."""
        n, answered = self.answered.shape[1], self.answered.reshape(-1, 1)
        chapter, start, tokens = (x.repeat(n, 0) for x in (self.chapter, self.start, self.tokens))
        return Steps(chapter, start, tokens, answered, self.progress.reshape(len(tokens), 1, -1))


def observe(batch: Batch, rows: np.ndarray, settings: Settings) -> Steps:
    """Return the present step of `rows`."""
    length, right = batch.length[rows], batch.share_right(rows)
    progress = np.zeros((len(rows), 1, N_PROGRESS), np.float32)
    columns = [
        length / batch.max_items[rows],
        np.maximum(1 - length / batch.min_items[rows], 0),
        length >= batch.min_items[rows],
        batch.seconds[rows] / np.maximum(batch.max_seconds[rows], 1),
        right,
    ]
    columns = [column * settings.context for column in columns]
    if settings.forecast:
        mastery = batch.mastery(rows)
        called = share_true(mastery)
        gap, chance, free = right - called, batch.chance[rows], batch.free[rows]
        columns += [called, gap, np.abs(gap), gap * length / 4]
        for each in (mastery, *(mastery >= cut for cut in CUTS)):
            columns.append(each.mean(axis=1, where=mastery >= 0))
        columns += [
            chance.min(axis=1, where=free, initial=1),
            chance.max(axis=1, where=free, initial=0),
            chance.sum(axis=1, where=free) / np.maximum(free.sum(axis=1), 1),
        ]
    progress[:, 0, : len(columns)] = np.column_stack(columns)
    tokens = batch.tokens(rows)[:, : max(length.max(), 1)]
    start = batch.start.cpu().numpy()[rows]
    return Steps(batch.chapter[rows], start, tokens, length[:, None], progress)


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


@dataclass
class Values:
    """Values by test, step, answer and slot, kept as the two factors of the last layer.

    With `forecast` there is one for a wrong and one for a right answer, otherwise their mean alone.
    """

    heads: Tensor  # (test, step, answer, rank)
    rows: Tensor  # (chapter, slot, rank)
    chapter: Tensor  # (test)

    def at(self, slots: Tensor) -> Tensor:
        """Return the (test, step, answer) values of one slot for each test and step."""
        at = self.chapter[:, None] * self.rows.shape[1] + slots
        return (self.heads * nn.functional.embedding(at, self.rows.flatten(0, 1))[:, :, None]).sum(
            -1
        )

    def expected(self, chance: Tensor) -> Tensor:
        """Return the (test, step, slot) Q-values, given each item's `chance` of a right answer."""
        values = self.heads.flatten(1, 2) @ self.rows[self.chapter].mT
        values = values.unflatten(1, self.heads.shape[1:3])
        return torch.lerp(values[:, :, 0], values[:, :, -1], chance)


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
        told = settings.context or settings.forecast
        inputs = 2 * size * (1 + len(self.contradictions)) + told * N_PROGRESS
        self.summary, self.progress = nn.Linear(inputs, hidden), None
        if told:
            layers = nn.Linear(N_PROGRESS, hidden), nn.LeakyReLU(0.1), nn.Linear(hidden, hidden)
            self.progress = nn.Sequential(*layers)
        self.chapter = embedding(len(course.chapters), hidden) if settings.context else None
        self.start = nn.Linear(settings.simulator_size, hidden) if settings.starting_state else None
        self.hidden = nn.Linear(hidden, hidden)
        # Rows of the last layer that are made from the items' vectors share what is learned.
        self.rank = rank = hidden // 4 + 1 if settings.shared_rows else hidden
        self.item_row = (
            nn.Linear(vectors.size + 1, rank)
            if settings.shared_rows
            else embedding(len(course.items), rank)
        )
        self.output = nn.Linear(hidden, (1 + settings.forecast) * (rank + 1))
        with torch.no_grad():
            self.output.weight.mul_(0.1)
            self.output.bias.mul_(0.1)
        time_share = course.seconds / course.seconds.max()
        self.register_buffer("time_share", torch.tensor(time_share).float(), persistent=False)
        items = torch.tensor(course.chapter_items.clip(0))
        self.register_buffer("chapter_items", items, persistent=False)

    def _rows(self, chapter: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the last layer's rows by chapter and slot, and which chapter is each test's."""
        chapters, which = map(self.tensor, np.unique(chapter, return_inverse=True))
        items = self.chapter_items[chapters]
        if self.settings.shared_rows:
            items = torch.cat([self.vectors(items), self.time_share[items, None]], -1)
        return nn.functional.pad(ITEM_SCALE * self.item_row(items), (0, 1), value=1), which

    def _state(self, steps: Steps) -> Tensor:
        """Return the last hidden layer, by test and step."""
        tokens = self.tensor(steps.tokens).clamp(min=0)
        n, width = tokens.shape
        x, right = self.vectors(tokens // 2), tokens % 2 == 1
        order = torch.arange(width, device=tokens.device)
        given = order < self.tensor(steps.answered)[..., None]

        found = x
        if self.attention is not None:
            query, key, value = self.attention.of(x, right).chunk(3, -1)
            seen = order <= order[:, None] if self.settings.causal_attention else given
            visible = (right[:, :, None] == right[:, None]) & seen
            found = attend(query @ key.mT / key.shape[-1] ** 0.5, visible) @ value
        found = nn.functional.leaky_relu(self.channel.of(found, right), SLOPE)

        member = torch.stack([~right, right], 1)[:, None] & given[:, :, None]
        last = member & (member.cumsum(-1) == member.sum(-1, keepdim=True))
        parts = [(last.flatten(1, 2).float() @ found).view(n, given.shape[1], -1)]
        for name, contradiction in self.contradictions.items():
            parts.append(contradiction(x[..., self.parts[name]], found, right, member.float()))
        if self.progress is None:
            state = self.summary(torch.cat(parts, -1))
        else:
            progress = 2 * self.tensor(steps.progress)
            state = self.summary(torch.cat([*parts, progress], -1))
            state = state + self.progress(2 * progress - 1)

        state = self.hidden(nn.functional.leaky_relu(state, SLOPE))
        if self.chapter is not None:
            state = state + self.chapter(self.tensor(steps.chapter))[:, None]
        if self.start is not None:
            state = state + self.start(self.tensor(steps.start))[:, None]
        return nn.functional.leaky_relu(state, SLOPE)

    def forward(self, steps: Steps) -> Values:
        """Return the values of every item at these `steps`."""
        state = self._state(steps if self.settings.causal_attention else steps.apart())
        heads = (VALUE_SCALE * self.output(state)).view(*steps.answered.shape, -1, self.rank + 1)
        return Values(heads, *self._rows(steps.chapter))

    @torch.no_grad()
    def scores(self, batch: Batch, rows: np.ndarray, steps: Steps | None = None) -> np.ndarray:
        """Return the present Q-values of `rows`. An item that would end the test earns nothing."""
        values = self(steps or observe(batch, rows, self.settings))
        q = values.expected(self.tensor(batch.chance[rows, None]))[:, 0].cpu().numpy()
        return np.where(batch.would_end(rows), 0, q)
