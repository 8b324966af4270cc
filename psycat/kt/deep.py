"""What the deep models share: batches without padding, embeddings, training and prediction."""

import abc
import copy
import dataclasses
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._learning import training
from .._learning.training import torch
from .._util.checks import check_count, check_number
from .base import Device, Tracer, held_out_figures
from .events import Events, State, padded, run_rows
from .recurrences import Tensor, rows_of
from .splits import held_out

_STEP_ROWS = 4096  # rows predicted at a time
_FEWEST_BATCHES = 16  # in an epoch, so that a small log is learned in few epochs too
_DECAYED_BATCHES = 100  # in an epoch: a larger log needs no more shrinking than a smaller one
_GENTLE = 0.3  # times the learning rate, in an update
_COMMON = 50  # the answers that an item needs in training to get vectors of its own


class Batch(NamedTuple):
    """Sequences end to end. Layers work once on each distinct question, and rows look them up."""

    starts: np.ndarray
    kind: np.ndarray  # each row's question
    token: np.ndarray  # kind + number of kinds * correct, or -1 without an answer
    skills: np.ndarray  # of each question, padded with -1
    item: np.ndarray  # of each question: its row among the items with vectors, or 0
    extra: np.ndarray  # further inputs of each row


class Lookup(torch.nn.Module):
    """A vector for each question: the mean of its skills' vectors, plus its item's, if any."""

    def __init__(self, n_skills: int, n_items: int, size: int, scale: float) -> None:
        super().__init__()
        self.skill = torch.nn.Parameter(scale * torch.randn(n_skills + 1, size))
        self.skill.data[0] = 0
        self.item = torch.nn.Parameter(torch.zeros(n_items + 1, size)) if n_items else None
        self.shared = torch.nn.Parameter(scale * torch.randn(size))

    def forward(self, batch: Batch) -> Tensor:
        """Return the vectors of the batch's questions."""
        vectors = rows_of(self.skill, np.maximum(batch.skills, 0).ravel())
        if batch.skills.shape[1] > 1:
            real = batch.skills >= 0
            shares = vectors.new_tensor(real / real.sum(axis=1, keepdims=True))
            vectors = (vectors.unflatten(0, real.shape) * shares[:, :, None]).sum(1)
        if self.item is not None:
            vectors = vectors + rows_of(self.item, batch.item)
        return vectors + self.shared


class Network(torch.nn.Module):
    """Maps a batch and its sequences' states to the logit of each row and the final states."""

    initial: Tensor  # the state of a new student
    generator: torch.Generator | None = None  # of the dropout, during training

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.dropped = min(round(256 * dropout), 255)

    def drop(self, values: Tensor) -> Tensor:
        """Apply dropout, from one random byte a value: several times as fast as torch's own."""
        if not self.training or not self.dropped:
            return values
        words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64, device=values.device)
        words.random_(-(2**63), None, generator=self.generator)
        noise = words.view(torch.uint8)[: values.numel()]
        kept = noise.to(values.dtype).ge_(self.dropped).mul_(256 / (256 - self.dropped))
        return values * kept.view_as(values)


@dataclasses.dataclass(kw_only=True, eq=False)
class DeepTracer(Tracer):
    """The settings that :class:`DKT`, :class:`DKVMN` and :class:`DKVMNF` share.

    Parameters
    ----------
    items : bool
        Whether each item with at least 50 answers gets vectors of its own, added to those of its
        skills. The published models know skills alone, or items alone in a log without skills.
    dropout : float
        The share of the last hidden layer that is dropped in training.
    learning_rate, weight_decay : float
        The settings of AdamW. Past 100 batches an epoch, the decay of a step falls in proportion.
    batch_size : int
        The most windows in a batch.
    window : int
        Gradients reach this many rows back. A longer history is cut into windows, and each
        starts from the state in which the one before it last ended. Prediction has no window.
    patience : int
        Training stops after this many epochs without a gain on the held-out students.
    device : str, optional
        A torch device such as ``"cuda"``; by default the CPU.
    validation_size, max_iter, rng
        See :class:`Tracer`.

    See Also
    --------
    DKT, DKVMN, DKVMNF : The models, each with an example.

    Examples
    --------
    >>> from psycat import kt
    >>> isinstance(kt.DKVMN(dropout=0.1), kt.DeepTracer)
    True
    >>> log = kt.random_log(40, 20, rng=0)
    >>> model = kt.DKT(hidden_size=8, max_iter=1, rng=0).fit(log)
    >>> model.predict(log).equals(model.to("cpu").predict(log))
    True
    """

    items: bool = False
    dropout: float = 0.4
    learning_rate: float = 0.01
    weight_decay: float = 0.1
    batch_size: int = 32
    window: int = 100
    patience: int = 3
    device: Device = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.dropout, "dropout", 0, 0.99)
        check_number(self.learning_rate, "learning_rate", 0, above=True)
        check_number(self.weight_decay, "weight_decay", 0)
        for name in ("batch_size", "window", "patience"):
            check_count(getattr(self, name), name)
        training.check_device(self.device)

    @abc.abstractmethod
    def _build(self, n_skills: int, n_items: int) -> Network:
        """Return a new network."""

    def _windows(self, events: Events, rng: np.random.Generator) -> "Windows":
        return Windows(self, events, rng)

    def _extra(self, events: Events, state: State | None = None) -> np.ndarray:
        """Return the network's further inputs for each row."""
        return np.empty((len(events), 0), np.intp)

    @property
    def _uses_items(self) -> bool:
        return self.items

    def to(self, device: Device) -> Self:
        """Move the model to a torch device, such as ``"cuda"``; None is the CPU."""
        target = training.check_device(device)
        if self._vocabulary is not None:
            self.network: Network = copy.deepcopy(self.network).to(target)
        self.device = device
        return self

    def _prepare(self, item_rows: np.ndarray) -> None:
        self._item_rows = item_rows
        self.network = self._build(len(self.vocabulary.skills), int(item_rows.max()))
        self.network.to(self.device or "cpu")

    def _learn(
        self, train: Events, validation: Events, rng: np.random.Generator, progress: bool | None
    ) -> pd.DataFrame:
        with training.seeded(rng) as generator:
            self._prepare(self._rows_of_items(train, np.zeros(1, np.intp)))
        return self._train(train, validation, generator, rng, progress)

    def _update(self, events: Events, rng: np.random.Generator, progress: bool | None) -> None:
        before = self.network.state_dict()
        with training.seeded(rng) as generator:
            self._prepare(self._rows_of_items(events, self._item_rows))
        for name, weights in self.network.state_dict().items():
            if name in before:
                weights[: len(before[name])] = before[name]
        active = np.flatnonzero(events.with_news())
        out = np.zeros(len(events.starts) - 1, bool)
        out[active] = held_out(len(active), self.validation_size, rng)
        self._train(events.students(~out), events.students(out), generator, rng, progress, True)

    def _rows_of_items(self, events: Events, rows: np.ndarray) -> np.ndarray:
        """Return each item's row of vectors: those in `rows`, and new ones for common items."""
        counts = np.bincount(events.item, minlength=len(self.vocabulary.items) + 1)
        rows = padded(rows, np.zeros_like(counts))
        common = (counts >= _COMMON) & bool(self.items) & (rows == 0)
        common[0] = False
        return rows + (rows.max() + np.cumsum(common)) * common

    def _train(
        self,
        train: Events,
        validation: Events,
        generator: torch.Generator,
        rng: np.random.Generator,
        progress: bool | None,
        again: bool = False,
    ) -> pd.DataFrame:
        """Train the network; `again` does it gently, so that what the log lacks is not lost."""
        device = self.network.initial.device
        if device.type != "cpu":
            generator = torch.Generator(device).manual_seed(generator.initial_seed())
        self.network.generator = generator
        windows = self._windows(train, rng)
        decay = self.weight_decay * min(_DECAYED_BATCHES / windows.n_batches, 1)
        scored = validation.only(validation.new)
        history = training.train(
            self.network,
            windows.batches,
            windows.loss,
            lambda: held_out_figures(scored, self._all_logits(validation)[validation.new]),
            max_iter=self.max_iter,
            patience=self.patience,
            learning_rate=self.learning_rate * (_GENTLE if again else 1),
            weight_decay=0 if again else decay,
            average=True,
            progress=progress,
            name=type(self).__name__,
        )
        self.network.generator = None
        return history

    def _batch(self, events: Events, extra: np.ndarray) -> Batch:
        item = self._item_rows[events.item]
        kind = item
        for column in events.skills.T:  # numbers the distinct questions, a column at a time
            key = kind * (len(self.vocabulary.skills) + 2) + column + 1
            _, first, kind = np.unique(key, return_index=True, return_inverse=True)
        token = np.where(events.correct < 0, -1, kind + len(first) * events.correct.astype(np.intp))
        return Batch(events.starts, kind, token, events.skills[first], item[first], extra)

    def _logits(self, events: Events, state: State | None = None) -> np.ndarray:
        extra, lengths = self._extra(events, state), np.diff(events.starts)
        logits = np.empty(len(events))
        with torch.no_grad():
            for group in training.length_batches(lengths, 128):
                states = self._state_of(state).expand(len(group), *self.network.initial.shape)
                done = 0
                while len(group):
                    counts = np.minimum(lengths[group] - done, _STEP_ROWS // len(group))
                    rows, starts = run_rows(events.starts[group] + done, counts)
                    batch = self._batch(events.take(rows, starts), extra[rows])
                    values, states = self.network(batch, states[: len(group)])
                    logits[rows] = values.cpu().numpy()
                    done += counts[0]
                    group = group[lengths[group] > done]
                if state is not None:
                    state["network"] = states[0]
        return logits

    def _state_of(self, state: State | None) -> Tensor:
        return (state or {}).get("network", self.network.initial)

    def _arrays(self) -> dict[str, np.ndarray]:
        return {"item_rows": self._item_rows, **training.module_arrays(self.network, "network.")}

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        with training.seeded(0):
            self._prepare(arrays["item_rows"].reshape(len(self.vocabulary.items) + 1))
        training.load_module_arrays(self.network, arrays, "network.")


class Windows:
    """The training log in windows, with the state in which each window last ended."""

    def __init__(self, model: DeepTracer, events: Events, rng: np.random.Generator) -> None:
        self.model, self.events, self.rng = model, events, rng
        self.extra = model._extra(events)
        lengths = np.diff(events.starts)
        counts = -(-lengths // model.window)
        student = np.repeat(np.arange(len(lengths)), counts)
        place = run_rows(np.zeros_like(counts), counts)[0]
        self.firsts = events.starts[student] + lengths[student] * place // counts[student]
        self.lengths = np.diff(self.firsts, append=len(events))
        # Window k starts from row slot[k] of `carried`. Row 0 takes the states that nothing needs.
        self.slot = np.append(np.cumsum(place > 0) * (place > 0), 0)
        initial = model.network.initial
        self.carried = initial.new_zeros(self.slot.max() + 1, *initial.shape)
        self.filled = np.zeros(len(self.carried), bool)
        # An update goes through the windows with new rows, and rehearses as many of the others.
        self.is_new = events.new[self.firsts + self.lengths - 1]
        n_windows = min(2 * int(self.is_new.sum()), len(student))
        self.size = min(model.batch_size, -(-n_windows // _FEWEST_BATCHES))
        self.n_batches = -(-n_windows // self.size)
        self.rows_per_batch = self.size * self.lengths.mean()
        if events.seen is not None:
            self._fill(place)

    @torch.no_grad()
    def _fill(self, place: np.ndarray) -> None:
        """Find the state in which each window starts; `place` is its rank in its student's."""
        self.model.network.eval()
        for rank in range(place.max()):
            windows = np.flatnonzero(place == rank + 1) - 1
            for start in range(0, len(windows), 128):
                Windows.loss(self, windows[start : start + 128])

    def batches(self) -> list[np.ndarray]:
        """Return the windows of each batch. Nothing is padded, so lengths are mixed freely."""
        windows = np.flatnonzero(self.is_new)
        if not self.is_new.all():
            rehearsed = self.rng.permutation(np.flatnonzero(~self.is_new))[: len(windows)]
            windows = np.append(windows, rehearsed)
        batches = training.length_batches(np.ones(len(windows)), self.size, self.rng)
        return [windows[batch] for batch in batches]

    def loss(self, windows: np.ndarray) -> Tensor:
        """Return the loss of a batch, with every row of the log weighing the same."""
        network, device = self.model.network, self.carried.device
        rows, starts = run_rows(self.firsts[windows], self.lengths[windows])
        events = self.events.take(rows, starts)
        source, target = self.slot[windows], self.slot[windows + 1]
        resumed = torch.as_tensor(self.filled[source], device=device)
        resumed = resumed.view(-1, *[1] * network.initial.ndim)
        states = torch.where(resumed, rows_of(self.carried, source), network.initial)
        logits, final = network(self.model._batch(events, self.extra[rows]), states)
        self.carried[torch.as_tensor(target, device=device)] = final
        self.filled[target] = target > 0
        return self.score(logits, events.correct)

    def score(self, logits: Tensor, correct: np.ndarray) -> Tensor:
        """Return the summed loss of some rows, over the mean size of a batch."""
        total = torch.nn.functional.binary_cross_entropy_with_logits(
            logits, logits.new_tensor(correct), reduction="sum"
        )
        return total / self.rows_per_batch
