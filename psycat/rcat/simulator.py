"""The simulator: how likely a student is to answer each item rightly."""

import numpy as np

from .course import Course
from .layers import ItemVectors, Module, Tensor, embedding, nn, torch
from .settings import Settings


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
        self.bilinear = settings.simulator == "bilinear"
        if self.bilinear:
            self.readout = nn.Linear(self.vectors.size, size + 1)
        else:  # the weights on the state, the item's own vector and its concepts'
            self.sizes = size, settings.simulator_item_size, settings.simulator_feature_size
            self.readout = nn.Linear(sum(self.sizes), 1)
        self.guess_slip = nn.Parameter(torch.full((len(course.items), 2), -2.0))

    def inputs(self, tokens: Tensor) -> Tensor:
        """Return what the LSTM reads for each answer."""
        return torch.cat([self.vectors(tokens // 2), self.answer(tokens % 2)], -1)

    def item_terms(self, items: Tensor) -> Tensor:
        """Return each item's weights on the state, then its intercept, guess and slip."""
        distinct, vectors, where = self.vectors.distinct(items)
        # Below a half each, so that knowing more never lowers the chance.
        guess_slip = self.guess_slip[distinct].sigmoid() / 2
        if self.bilinear:
            terms = self.readout(vectors)
        else:
            (state, item, feature), weights = self.sizes, self.readout.weight
            own = torch.cat([vectors[:, :item], vectors[:, item + feature : item + 2 * feature]], 1)
            intercept = nn.functional.linear(own, weights[:, state:], self.readout.bias)
            terms = torch.cat([weights[:, :state].expand(len(own), -1), intercept], 1)
        return nn.functional.embedding(where, torch.cat([terms, guess_slip], -1))

    @staticmethod
    def chance(logit: Tensor, terms: Tensor) -> tuple[Tensor, Tensor]:
        """Return P(right), and its slope in `logit`: the state times the item's weights."""
        intercept, guess, slip = terms[..., -3:].unbind(-1)
        knows = (logit + intercept).sigmoid()
        return guess + (1 - slip - guess) * knows, (1 - slip - guess) * knows * (1 - knows)

    def forward(self, tokens: Tensor) -> Tensor:
        """Return P(right) for each answer, given those before it."""
        after = self.lstm(self.inputs(tokens))[0]
        before = nn.functional.pad(after[:, :-1], (0, 0, 1, 0))
        terms = self.item_terms(tokens // 2)
        return self.chance((before * terms[..., :-3]).sum(-1), terms)[0]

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
