"""Deep knowledge tracing."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from .._learning.serial import one_thread
from .._learning.training import torch
from .._util.checks import check_count, check_number
from .deep import Batch, DeepTracer, Lookup, Network, Windows
from .events import Events, State
from .planning import expectimax
from .recurrences import Tensor, rows_of, run_lstm

_PARTNERS = 8  # pairs that share a first row
MAX_EXERCISES = 10_000  # in an influence graph


class RecurrentNetwork(Network):
    """An LSTM over the interactions, with an output for each question."""

    def __init__(self, size: int, n_skills: int, n_items: int, dropout: float) -> None:
        super().__init__(dropout)
        self.wrong, self.right = (Lookup(n_skills, n_items, size, 0.03) for _ in range(2))
        self.lstm = torch.nn.LSTM(size, size)
        with torch.no_grad():
            # Cells start out remembering for 2 to 100 steps.
            memory = torch.log1p(100 * torch.rand(size))
            self.lstm.get_parameter("bias_ih_l0")[: 2 * size] = torch.cat([-memory, memory])
            for table in (self.wrong, self.right):
                table.shared.mul_(10)
        self.output, self.bias = Lookup(n_skills, n_items, size, 0), Lookup(n_skills, n_items, 1, 0)
        self.register_buffer("initial", torch.zeros(2 * size), persistent=False)

    def forward(self, batch: Batch, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's logit, and each sequence's final state."""
        inputs = torch.cat([self.wrong(batch), self.right(batch)])
        hidden, state = run_lstm(self.lstm, inputs, batch.token, batch.starts, state)
        match = (self.drop(hidden) * rows_of(self.output(batch), batch.kind)).sum(1)
        return match + rows_of(self.bias(batch)[:, 0], batch.kind), state


class _WindowsAndPairs(Windows):
    """Adds histories of two rows, drawn from one window in either order.

    The influence graph and the search ask about orders of exercises that a fixed course never
    shows, and an LSTM that has seen no other order answers with noise.
    """

    def __init__(self, model: "DKT", events: Events, rng: np.random.Generator) -> None:
        super().__init__(model, events, rng)
        self.share = model.pairs or 0.0
        if model.pairs is None:
            kind = model._batch(events, self.extra).kind
            use = np.bincount(kind) / len(kind)
            steps = np.delete(kind[:-1] * len(use) + kind[1:], events.starts[1:-1] - 1)
            before, after = np.divmod(np.unique(steps), len(use))
            self.share = max(1 - 2 * float(use[before] @ use[after]), 0)

    def loss(self, windows: np.ndarray) -> Tensor:
        """Return the loss of the windows and of pairs from them."""
        loss = super().loss(windows)
        counts = (self.lengths[windows] - 1) * self.share / _PARTNERS
        drawn = np.repeat(windows, (counts + self.rng.random(len(counts))).astype(np.intp))
        if not len(drawn):
            return loss
        # The first row of each group is fed, and the others are only asked.
        lengths = self.lengths[drawn, None]
        shifts = self.rng.integers(1, lengths, (len(drawn), _PARTNERS + 1))
        shifts[:, 0] = 0
        rows = (self.firsts[drawn, None] + (self.rng.integers(lengths) + shifts) % lengths).ravel()
        events = self.events.take(rows, np.arange(0, len(rows) + 1, _PARTNERS + 1))
        network, batch = self.model.network, self.model._batch(events, self.extra[rows])
        asked = np.flatnonzero(shifts)
        batch.token[asked] = -1
        logits, _ = network(batch, network.initial.expand(len(drawn), -1))
        return loss + self.score(rows_of(logits, asked), events.correct[asked])


class _Branches:
    """What follows from many states at once, for a fixed list of exercises."""

    def __init__(self, network: Any, batch: Batch, candidates: np.ndarray) -> None:
        lstm, asked = network.lstm, batch.kind[candidates]
        inputs = torch.cat(
            [rows_of(table(batch), asked) for table in (network.wrong, network.right)]
        )
        self.given = torch.addmm(lstm.bias_ih_l0 + lstm.bias_hh_l0, inputs, lstm.weight_ih_l0.T)
        self.recurrent = lstm.weight_hh_l0.T
        self.output = rows_of(network.output(batch), batch.kind).T
        self.bias = rows_of(network.bias(batch)[:, 0], batch.kind)

    def predict(self, states: Tensor) -> np.ndarray:
        """Return (state, exercise) probabilities."""
        return torch.addmm(self.bias, states.chunk(2, 1)[0], self.output).sigmoid_().cpu().numpy()

    def branch(self, states: Tensor) -> Tensor:
        """Return the states after each answer. A state's product is shared by all its branches."""
        hidden, cell = states[:, None].chunk(2, 2)
        i, f, g, o = (hidden @ self.recurrent + self.given).chunk(4, 2)
        cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
        return torch.cat([o.sigmoid() * cell.tanh(), cell], 2).flatten(0, 1)


@dataclasses.dataclass(kw_only=True, eq=False)
class DKT(DeepTracer):
    """Deep knowledge tracing (Piech et al., 2015): an LSTM over a student's interactions.

    Parameters
    ----------
    hidden_size : int
        The size of the LSTM and of its inputs.
    pairs : float, optional
        For each row, how many histories of just two of a student's rows are added to training.
        They teach the model orders of exercises that the log never shows, which
        :meth:`influence` and :meth:`recommend` ask about. By default 0 if the log shows most
        orders, rising to 1 for a course in one fixed order. The published model has 0.
    **settings
        Those of :class:`DeepTracer`, such as `rng` and `device`.

    See Also
    --------
    DKVMN : A memory in place of the LSTM.
    clusters : Groups of exercises in the influence graph.

    References
    ----------
    .. [1] Piech, C., et al. (2015). Deep knowledge tracing. *Advances in Neural Information
       Processing Systems*, 28.

    Examples
    --------
    >>> from psycat import kt
    >>> train, test = kt.split(kt.random_log(40, 20, rng=0), rng=0)
    >>> model = kt.DKT(hidden_size=8, max_iter=1, rng=0).fit(train)
    >>> len(model.predict(test)) == len(test)
    True
    >>> bool(model.influence().sum().round(3).eq(1).all())  # each column is in shares
    True
    """

    hidden_size: int = 100
    pairs: float | None = None
    _depth = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.hidden_size, "hidden_size", high=4096)
        if self.pairs is not None:
            check_number(self.pairs, "pairs", 0, 10)

    def _search(
        self, state: State, questions: Events, chosen: np.ndarray, depth: int
    ) -> np.ndarray:
        with torch.no_grad():
            tree = _Branches(self.network, self._batch(questions, self._extra(questions)), chosen)
            root = self._state_of(state)[None]
            return expectimax(root, depth, chosen, tree.predict, tree.branch)[0]

    def influence(self, by: str | None = None) -> pd.DataFrame:
        """Return how much a right answer to each exercise says about each other one.

        Parameters
        ----------
        by : {"skill", "item"}, optional
            What an exercise is. By default items if the model was trained with ``items=True``.

        Returns
        -------
        pandas.DataFrame
            Row ``i``, column ``j`` is ``y(j | i) / sum_k y(j | k)``, where ``y(j | i)`` is the
            probability that a new student gets ``j`` right just after getting ``i`` right.
        """
        questions, labels = self._exercises(by)
        if len(labels) > MAX_EXERCISES:
            raise ValueError(
                f"the model knows {len(labels):,} {labels.name}s, and the limit for an influence "
                f"graph is {MAX_EXERCISES:,}"
            )
        with torch.no_grad(), one_thread():
            batch = self._batch(questions, self._extra(questions))
            tree = _Branches(self.network, batch, np.arange(len(labels)))
            y = tree.predict(tree.branch(self.network.initial[None])[len(labels) :]).astype(float)
        return pd.DataFrame(y / y.sum(axis=0), labels.rename("from"), labels.rename("to"))

    def _windows(self, events: Events, rng: np.random.Generator) -> Windows:
        return _WindowsAndPairs(self, events, rng)

    def _build(self, n_skills: int, n_items: int) -> Network:
        return RecurrentNetwork(self.hidden_size, n_skills, n_items, self.dropout)
