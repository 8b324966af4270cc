"""Models that need no held-out students, and for which a fit is an update from nothing."""

import abc
import dataclasses
import time
from collections.abc import Mapping

import numpy as np
import pandas as pd

from .base import Tracer, held_out_figures
from .events import Events, padded


@dataclasses.dataclass(kw_only=True, eq=False)
class IncrementalTracer(Tracer):
    """A model whose arrays hold both its estimates and the weight of evidence behind them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.validation_size != Tracer.validation_size:
            raise ValueError(f"{type(self).__name__} holds out no students: drop validation_size")

    @abc.abstractmethod
    def _blank(self) -> dict[str, np.ndarray]:
        """Return the arrays of a model that knows its vocabulary, and no answer."""

    @abc.abstractmethod
    def _absorb(self, events: Events, progress: bool | None) -> None:
        """Add to the arrays the rows that are not `seen`; the others are their context."""

    def _split(self, events: Events, rng: np.random.Generator) -> tuple[Events, Events]:
        return events, events.students(np.arange(0))

    def _learn(
        self, train: Events, validation: Events, rng: np.random.Generator, progress: bool | None
    ) -> pd.DataFrame:
        start = time.process_time()
        self._fitted = self._blank()
        self._absorb(train, progress)
        figures = {"seconds": time.process_time() - start}
        if len(validation):
            figures = held_out_figures(validation, self._all_logits(validation)) | figures
        return pd.DataFrame([figures], pd.RangeIndex(1, 2, name="round"))

    def _finish(self, train: Events, validation: Events) -> None:
        if len(validation):
            self._fitted = self._blank()
            self._absorb(train.joined(validation), False)

    def _update(self, events: Events, rng: np.random.Generator, progress: bool | None) -> None:
        self._fitted = {
            name: padded(self._fitted[name], new) for name, new in self._blank().items()
        }
        self._absorb(events.students(events.with_news()), progress)

    def _arrays(self) -> dict[str, np.ndarray]:
        return self._fitted

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._fitted = {
            name: arrays[name].astype(float).reshape(blank.shape)
            for name, blank in self._blank().items()
        }
