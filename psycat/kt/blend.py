"""Several models' predictions in one."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import expit

from .base import Device, Tracer, build, held_out_figures
from .events import Events, State, Vocabulary

_USUAL = {"LogisticKT": {}, "DKT": {"items": True, "pairs": 0}, "DKVMNF": {"items": True}}
_PULL = 100.0  # toward equal weights, so that a few held-out students cannot give wild ones


@dataclasses.dataclass(kw_only=True, eq=False)
class Blend(Tracer):
    """A weighted sum of several models' logits: the most accurate choice on most logs.

    The models are trained on the same students, and the weights are fitted on the held-out ones.

    Parameters
    ----------
    models : sequence of Tracer, optional
        By default ``LogisticKT()``, ``DKT(items=True, pairs=0)`` and ``DKVMNF(items=True)``.
        Copies of them are trained, with the blend's seed and split.
    device : str, optional
        The torch device of the deep models.
    validation_size, max_iter, rng
        See :class:`Tracer`.

    Attributes
    ----------
    weights : numpy.ndarray
        After :meth:`fit`, the weight of each model.
    history : pandas.DataFrame
        The ``weight`` of each model, and its ``loss`` and ``auc`` on the held-out students.

    See Also
    --------
    compare : Shows whether a blend beats its models.

    Examples
    --------
    >>> from psycat import kt
    >>> train, test = kt.split(kt.random_log(40, 20, rng=0), rng=0)
    >>> model = kt.Blend(models=[kt.LogisticKT(), kt.BKT()], rng=0).fit(train)
    >>> len(model.predict(test)) == len(test)
    True
    >>> model.predict(test).equals(model.to("cpu").predict(test))
    True
    """

    models: Sequence[Tracer] | None = None
    device: Device = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given: Sequence[Any] | None = self.models
        if given is None:
            given = [{"name": name, "settings": settings} for name, settings in _USUAL.items()]
        self._members = [build(model) if isinstance(model, Mapping) else model for model in given]
        if not self._members or not all(isinstance(model, Tracer) for model in self._members):
            raise ValueError("models must be a list such as [kt.LogisticKT(), kt.DKT()]")
        self.models = self._members

    @property
    def _uses_time(self) -> bool:
        return any(model._uses_time for model in self._members)

    @property
    def _uses_items(self) -> bool:
        return any(model._uses_items for model in self._members)

    def _adopt(self, vocabulary: Vocabulary) -> None:
        super()._adopt(vocabulary)
        self.models = self._members = [copy.copy(model) for model in self._members]
        for model in self._members:
            model._adopt(vocabulary)

    def to(self, device: Device) -> Self:
        """Move the deep models to a torch device, such as ``"cuda"``; None is the CPU."""
        self.models = self._members = [copy.copy(model).to(device) for model in self._members]
        self.device = device
        return self

    def _learn(
        self, train: Events, validation: Events, rng: np.random.Generator, progress: bool | None
    ) -> pd.DataFrame:
        self._renew_members()
        for model in self._members:
            model.history = model._learn(train, validation, rng, progress)
        logits = np.array([model._all_logits(validation) for model in self._members])
        equal = np.full(len(logits), 1 / len(logits))

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            z, away = weights @ logits, weights - equal
            loss = np.sum(np.logaddexp(0, z) - validation.correct * z) + _PULL * away @ away / 2
            return loss, logits @ (expit(z) - validation.correct) + _PULL * away

        bounds = [(0, None)] * len(logits)
        self.weights = optimize.minimize(objective, equal, jac=True, bounds=bounds).x
        history = pd.DataFrame([held_out_figures(validation, row) for row in logits])
        return history.assign(weight=self.weights).rename_axis("model")

    def _finish(self, train: Events, validation: Events) -> None:
        for model in self._members:
            model._finish(train, validation)

    def _update(self, events: Events, rng: np.random.Generator, progress: bool | None) -> None:
        for model in self._members:
            model._update(events, rng, progress)

    def _renew_members(self) -> None:
        """Replace the models by untrained copies that share the blend's vocabulary."""
        copies = [
            dataclasses.replace(model, max_iter=min(model.max_iter, self.max_iter))
            for model in self._members
        ]
        for model in copies:
            if self.device is not None:
                model.to(self.device)
            model._adopt(self.vocabulary)
        self.models = self._members = copies

    def _logits(self, events: Events, state: State | None = None) -> np.ndarray:
        return self.weights @ [
            model._logits(events, None if state is None else state.setdefault(place, {}))
            for place, model in enumerate(self._members)
        ]

    def _describe(self) -> dict[str, Any]:
        description = super()._describe()
        description["settings"]["models"] = [model._describe() for model in self._members]
        return description

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {"weights": self.weights}
        for place, model in enumerate(self._members):
            arrays |= {f"{place}.{name}": array for name, array in model._arrays().items()}
        return arrays

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._renew_members()
        self.weights = arrays["weights"].reshape(len(self._members))
        for place, model in enumerate(self._members):
            prefix = f"{place}."
            model._restore(
                {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            )
