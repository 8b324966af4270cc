"""A bank's measurement model of ability: each item's model and parameters, and the prior."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._util.alignment import numbers_by_item
from .._util.checks import check_number, plain
from .._util.types import ByLabel
from .ability_models import ABILITY_MODELS, GradedResponse
from .item_model import Batch, ItemModel, batches, join_own, stack_parameters
from .score_scale import ScoreScale

# Beyond this, a logit has no digits left for the ability.
MAX_LOGIT = 1e9


class ScaleError(NamedTuple):
    """How well a calibration sample fixed the scale, an error that all items have in common.

    Attributes
    ----------
    origin : float
        The ability at which the scale is surest: the mean of the reference population.
    origin_se, unit_se : float
        The standard error there, and the relative standard error of the scale's unit.
    """

    origin: float
    origin_se: float
    unit_se: float

    def rescale(self, slope: float, intercept: float) -> "ScaleError":
        """Return the same error on the scale ``slope * theta + intercept``."""
        return ScaleError(
            slope * self.origin + intercept, abs(slope) * self.origin_se, self.unit_se
        )

    def widen(self, theta: np.ndarray, se: np.ndarray, prior_sd: float) -> np.ndarray:
        """Return the posterior standard deviations `se` at `theta`, with the scale's error.

        That error enters as far as the estimate rests on the answers, and not on the prior.
        """
        reliability = np.maximum(1 - (se / prior_sd) ** 2, 0)
        variance = self.origin_se**2 + (self.unit_se * (theta - self.origin)) ** 2
        return np.asarray(np.sqrt(se**2 + reliability**2 * variance))


@dataclass(frozen=True, eq=False)
class Ability:
    """Items that measure one ability, which has a normal prior.

    Attributes
    ----------
    models : numpy.ndarray
        The name of each item's model.
    parameters : numpy.ndarray
        Items x parameters, in the order of the model's ``start`` and padded with NaN.
    n_categories : numpy.ndarray
        The number of each item's scores.
    mean, sd : float
        The prior.
    own : mapping
        The user's own models, by name.
    scale_error : ScaleError or None
        That of a pooled estimate.
    tally : numpy.ndarray or None
        What a pooled estimate rests on. For each item: its number of answers, and the mean and the
        standard deviation of ability in those who gave them; NaN for an item that is held.
    scale : ScoreScale or None
        That on which abilities are reported.
    """

    models: np.ndarray
    parameters: np.ndarray
    n_categories: np.ndarray
    mean: float = 0.0
    sd: float = 1.0
    own: Mapping[str, ItemModel] = field(default_factory=dict)
    scale_error: ScaleError | None = None
    scale: ScoreScale | None = None
    tally: np.ndarray | None = None

    def __post_init__(self) -> None:
        for array in (self.models, self.parameters, self.n_categories):
            array.flags.writeable = False

    @classmethod
    def logistic(
        cls, a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray | float = 1.0
    ) -> Self:
        """Return right-or-wrong items, each under the simplest model that has its parameters."""
        size = np.select([d != np.ones(len(a)), c != 0, a != 1], [4, 3, 2], 1)
        parameters = np.column_stack(np.broadcast_arrays(np.where(size == 1, b, a), b, c, d))
        parameters[np.arange(4) >= size[:, None]] = np.nan
        names = np.array(["rasch", "2pl", "3pl", "4pl"], object)[size - 1]
        return cls(names, parameters[:, : size.max()], np.full(len(a), 2))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Return the items of all `parts`, with the prior of the first."""
        tallied = any(part.tally is not None for part in parts)
        return dataclasses.replace(
            parts[0],
            tally=np.vstack([part.tally_or_held() for part in parts]) if tallied else None,
            models=np.concatenate([part.models for part in parts]),
            parameters=stack_parameters(part.parameters for part in parts),
            n_categories=np.concatenate([part.n_categories for part in parts]),
            own=join_own(part.own for part in parts),
        )

    def take(self, items: np.ndarray) -> Self:
        """Return the items at these positions."""
        models = self.models[items]
        return dataclasses.replace(
            self,
            models=models,
            parameters=self.parameters[items],
            n_categories=self.n_categories[items],
            own={name: model for name, model in self.own.items() if name in models},
            tally=None if self.tally is None else self.tally[items],
        )

    def tally_or_held(self, slope: float = 1.0, intercept: float = 0.0) -> np.ndarray:
        """Return the tally on the scale ``slope * theta + intercept``; without one, all NaN."""
        if self.tally is None:
            return np.full((len(self.models), 3), np.nan)
        return np.asarray(self.tally * (1, slope, abs(slope)) + (0, intercept, 0))

    def with_prior(self, mean: float, sd: float) -> Self:
        """Return the same items with another normal prior."""
        mean, sd = check_number(mean, "theta_mean"), check_number(sd, "theta_sd", 0, above=True)
        return dataclasses.replace(self, mean=mean, sd=sd)

    @cached_property
    def batches(self) -> list[Batch]:
        """The items by model and number of categories."""
        return list(batches(self.models, {**ABILITY_MODELS, **self.own}, self.n_categories))

    @cached_property
    def is_logistic(self) -> bool:
        """Whether the 3PL covers every item, so that the kernels have its closed forms."""
        return all(batch.model.name in ("rasch", "2pl", "3pl") for batch in self.batches)

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Each parameter of every item, by name; NaN where an item's model has none such."""
        columns: dict[str, np.ndarray] = {}
        for batch in self.batches:
            for name, values in zip(batch.names, self.parameters[batch.items].T, strict=False):
                columns.setdefault(name, np.full(len(self.models), np.nan))[batch.items] = values
        return columns

    def _column(self, name: str) -> np.ndarray:
        values = self.columns.get(name, np.full(len(self.models), np.nan)).copy()
        for batch in self.batches:
            if name in (held := getattr(batch.model, "held", {})):
                values[batch.items] = held[name]
        values.flags.writeable = False
        return values

    @cached_property
    def a(self) -> np.ndarray:
        """Each item's slope; NaN if its model has no single one."""
        return self._column("a")

    @cached_property
    def thresholds(self) -> np.ndarray:
        """Items x steps: the difficulty b, or b1, b2, ...; NaN where there is none."""
        steps = [self._column(f"b{x}") for x in range(1, self.n_categories.max())]
        steps[0] = np.where(np.isnan(steps[0]), self._column("b"), steps[0])
        return np.column_stack(steps)

    @cached_property
    def b(self) -> np.ndarray:
        """Each item's difficulty, or the mean of its `thresholds`."""
        counts = np.isfinite(self.thresholds).sum(axis=1)
        values = np.nansum(self.thresholds, axis=1) / np.where(counts, counts, np.nan)
        values = np.where(counts == 1, self.thresholds[:, 0], values)  # which keeps a zero's sign
        values.flags.writeable = False
        return values

    @cached_property
    def c(self) -> np.ndarray:
        """Each item's lower asymptote."""
        return self._column("c")

    @cached_property
    def d(self) -> np.ndarray:
        """Each item's upper asymptote."""
        return self._column("d")

    def curves(
        self, theta: np.ndarray, most_numbers: int = 1 << 16
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield a few items' positions at a time, with their probabilities at each `theta`.

        Those are items x categories x abilities, and few enough to stay in the processor's cache.
        """
        for batch in self.batches:
            size, width = (
                max(most_numbers // (batch.n_categories * len(theta)), 1),
                len(batch.names),
            )
            for start in range(0, len(batch.items), size):
                items = batch.items[start : start + size]
                yield items, batch.probabilities(self.parameters[items, :width], theta)

    def probabilities(self, theta: np.ndarray) -> np.ndarray:
        """Return items x categories x abilities, with zeros past an item's highest score."""
        out = np.zeros((len(self.models), self.n_categories.max(), len(theta)))
        for items, p in self.curves(theta):
            out[items, : p.shape[1]] = p
        return out

    def check(self, items: pd.Index) -> Self:
        """Return `self` if every item has proper probabilities; `items` names one that has not."""

        def refuse(positions: np.ndarray, faulty: np.ndarray, fault: str) -> None:
            if faulty.any():
                raise ValueError(f"item {plain(items[positions[faulty.argmax()]])!r} {fault}")

        for batch in self.batches:
            model, own = batch.model, self.parameters[batch.items, : len(batch.names)]
            refuse(batch.items, ~np.isfinite(own).all(axis=1), f"lacks a parameter of {model}")
            if not getattr(model, "polytomous", True) and batch.n_categories > 2:
                fault = f"has {batch.n_categories} scores, and {model} is for right or wrong"
                refuse(batch.items, np.ones(1, bool), fault)
            if isinstance(model, GradedResponse):
                a, b = model.slope_and_steps(own)
                disordered = (a * np.diff(b, axis=1) <= 0).any(axis=(1, 2))
                fault = "has thresholds out of order: under the graded model each must lie above "
                refuse(batch.items, disordered, fault + "the last. Partial credit allows any order")
        everyone, built_in = np.arange(len(items)), ~np.isin(self.models, list(self.own))
        outside = (self.c < 0) | (self.c >= self.d) | (self.d > 1)
        refuse(everyone, built_in & outside, "must have asymptotes with 0 <= c < d <= 1")
        self.check_scale(items)
        if self.own:
            mine = np.flatnonzero(~built_in)
            for part, p in self.take(mine).curves(self.mean + self.sd * np.linspace(-6, 6, 25)):
                refuse(mine[part], improper(p), IMPROPER)
        return self

    def check_scale(self, items: pd.Index) -> None:
        """Refuse an item so far from the prior that its answers cannot be weighed."""
        logits = np.abs(self.a[:, None] * (self.thresholds - self.mean))
        for name, values in self.columns.items():
            if re.fullmatch(r"[ac]\d+", name):  # of a nominal item
                logits = np.column_stack([logits, np.abs(values)])
        if (remote := (logits > MAX_LOGIT).any(axis=1)).any():
            item = int(remote.argmax())
            given = (f"{k}={v[item]:g}" for k, v in self.columns.items() if not np.isnan(v[item]))
            raise ValueError(
                f"item {plain(items[item])!r} has {', '.join(given)}, which puts it more than "
                f"{MAX_LOGIT:g} logits from the mean ability"
            )


IMPROPER = "has probabilities that are negative, are not numbers or do not sum to one"


def improper(p: np.ndarray) -> np.ndarray:
    """Return whether each item of items x categories x states breaks the laws of probability."""
    return np.asarray(~((p >= -1e-9).all(axis=1) & (np.abs(p.sum(axis=1) - 1) < 1e-6)).all(axis=1))


def check_logistic(
    items: pd.Index, a: ByLabel, b: ByLabel | None, c: ByLabel, d: ByLabel = 1.0
) -> Ability:
    """Return right-or-wrong items from users' parameters."""
    slopes, difficulties = numbers_by_item(a, items, "a"), numbers_by_item(b, items, "b")
    lower, upper = numbers_by_item(c, items, "c", 0, 1), numbers_by_item(d, items, "d", 0, 1)
    if (lower >= upper).any():
        item = (lower >= upper).argmax()
        raise ValueError(
            f"c of item {plain(items[item])!r} is {lower[item]:g}; it must be below {upper[item]:g}"
        )
    return Ability.logistic(slopes, difficulties, lower, upper)
