"""Dynamic key-value memory networks, without and with forgetting."""

import dataclasses

import numpy as np

from .._learning.training import torch
from .._util.checks import check_count
from .._util.threads import count_workers
from .deep import Batch, DeepTracer, Lookup, Network
from .events import Events, State
from .recurrences import Tensor, rows_of, run_memory

N_BINS = 32  # of log2(1 + gap) and log2(1 + count); the last is for a skill never met before


class MemoryNetwork(Network):
    """DKVMN: a question picks slots by their keys and reads them, and its answer edits them."""

    def __init__(self, model: "DKVMN", n_skills: int, n_items: int, summary_size: int) -> None:
        super().__init__(model.dropout)
        self.n_jobs = count_workers(model.n_jobs)
        keys, values = model.key_size, model.value_size
        self.question = Lookup(n_skills, n_items, keys, 0.3)
        self.wrong, self.right = (Lookup(n_skills, n_items, values, 0.3) for _ in range(2))
        self.keys = torch.nn.Parameter(0.3 * torch.randn(model.n_slots, keys))
        self.initial = torch.nn.Parameter(0.1 * torch.randn(model.n_slots, values))
        self.erase, self.add = torch.nn.Linear(values, values), torch.nn.Linear(values, values)
        # W [r; k] is split in two, so that the question's part is computed once a question.
        self.from_read = torch.nn.Linear(values, summary_size, bias=False)
        self.from_question = torch.nn.Linear(keys, summary_size)
        self.output = torch.nn.Linear(summary_size, 1)

    def forward(self, batch: Batch, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's logit, and each sequence's final memory."""
        question, answer = self.question(batch), torch.cat([self.wrong(batch), self.right(batch)])
        weights = torch.softmax(question @ self.keys.T, dim=1)
        erase, add = torch.sigmoid(self.erase(answer)), torch.tanh(self.add(answer))
        reads, state = run_memory(
            weights, erase, add, state, batch.kind, batch.token, batch.starts, self.n_jobs
        )
        summary = rows_of(self.from_question(question), batch.kind)
        summary.addmm_(reads, self.from_read.weight.T)
        return self.output(self.drop(self.combine(batch, summary, weights)))[:, 0], state

    def combine(self, batch: Batch, summary: Tensor, weights: Tensor) -> Tensor:
        """Return the last hidden layer."""
        return summary.tanh_()


class ForgettingNetwork(MemoryNetwork):
    """DKVMN-F: a gate mixes what was learned with what the time since then says was forgotten."""

    def __init__(self, model: "DKVMN", n_skills: int, n_items: int) -> None:
        slots = model.n_slots
        super().__init__(model, n_skills, n_items, slots)
        self.learning = torch.nn.Parameter(torch.zeros(N_BINS, slots))
        self.forgetting = torch.nn.Parameter(torch.zeros(N_BINS, slots))
        self.from_learning = torch.nn.Linear(slots, slots, bias=False)
        self.gate = torch.nn.Linear(2 * slots, slots, bias=False)

    def combine(self, batch: Batch, summary: Tensor, weights: Tensor) -> Tensor:
        """Return the last hidden layer."""
        gap, count = batch.extra.T
        learned = torch.tanh(summary + rows_of(self.from_learning(self.learning), count))
        forgotten = rows_of(weights, batch.kind) * rows_of(self.forgetting, gap)
        gate = torch.sigmoid(self.gate(torch.cat([learned, forgotten], dim=1)))
        return torch.lerp(forgotten, learned, gate)


@dataclasses.dataclass(kw_only=True, eq=False)
class DKVMN(DeepTracer):
    """The dynamic key-value memory network of Zhang, Shi, King and Yeung (2017).

    Parameters
    ----------
    n_slots : int
        The number of memory slots, or latent concepts.
    key_size, value_size : int
        The sizes of a slot's key and of its value.
    n_jobs : int, optional
        The threads that run the memory; by default all cores. Results do not depend on it.
    **settings
        Those of :class:`DeepTracer`, such as `rng` and `device`.

    See Also
    --------
    DKVMNF : The same with forgetting.

    References
    ----------
    .. [1] Zhang, J., Shi, X., King, I., and Yeung, D.-Y. (2017). Dynamic key-value memory networks
       for knowledge tracing. *Proceedings of the 26th International Conference on World Wide
       Web*, 765-774.

    Examples
    --------
    >>> from psycat import kt
    >>> train, test = kt.split(kt.random_log(40, 20, rng=0), rng=0)
    >>> model = kt.DKVMN(value_size=8, max_iter=1, rng=0).fit(train)
    >>> len(model.predict(test)) == len(test)
    True
    """

    n_slots: int = 20
    key_size: int = 50
    value_size: int = 200
    dropout: float = 0.2
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("n_slots", "key_size", "value_size"):
            check_count(getattr(self, name), name, high=4096)

    def _build(self, n_skills: int, n_items: int) -> Network:
        return MemoryNetwork(self, n_skills, n_items, self.key_size)


@dataclasses.dataclass(kw_only=True, eq=False)
class DKVMNF(DKVMN):
    """DKVMN with forgetting, after Sun, Hong, Wei and Li.

    It also sees the number of earlier tries at a skill, and the time since the last one. In a log
    without times, that gap is counted in answers.

    Parameters
    ----------
    **settings
        Those of :class:`DKVMN` and :class:`DeepTracer`.

    See Also
    --------
    DKVMN : The same without forgetting. :ref:`tracing-methods` has the formulas of both.

    Examples
    --------
    >>> from psycat import kt
    >>> train, test = kt.split(kt.random_log(40, 20, rng=0), rng=0)
    >>> model = kt.DKVMNF(value_size=8, max_iter=1, rng=0).fit(train)
    >>> len(model.predict(test)) == len(test)
    True
    """

    @property
    def _uses_time(self) -> bool:
        return self.vocabulary.timed

    def _build(self, n_skills: int, n_items: int) -> Network:
        return ForgettingNetwork(self, n_skills, n_items)

    def _extra(self, events: Events, state: State | None = None) -> np.ndarray:
        gap_and_count = self.vocabulary.tally(events, state)[:, 2, :2]
        return np.minimum(np.log2(1 + gap_and_count), N_BINS - 1).astype(np.intp)
