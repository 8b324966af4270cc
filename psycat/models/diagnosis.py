"""A bank's diagnostic measurement model: its patterns, its items' steps, and the prior.

An item scored from 0 to m is m right-or-wrong *steps*, each taken only if those before it were
passed (Ma and de la Torre 2016). Any distribution of scores can be written so, and a dichotomous
item is one step.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._util.alignment import by_item
from .._util.checks import plain
from .._util.types import ByLabel
from .ability import IMPROPER, improper
from .diagnostic_models import IDEAL, MODELS, WEIGHTED_IDEAL, LinearModel
from .item_model import Batch, ItemModel, batches, join_own, name_models, stack_parameters
from .patterns import Hierarchy, Levels, Patterns, to_alpha, to_codes
from .qmatrix import step_starts
from .reduced_patterns import cell_codes, check_tables, look_up, ranges, table_starts

# A published table is rounded, so it follows its model only this closely.
ROUNDING = 0.011


class Tally(NamedTuple):
    """The expected counts behind a pooled estimate, to which those of later classes are added.

    Attributes
    ----------
    answers : numpy.ndarray
        The wrong and right answers at each entry of the tables; NaN for an item that is held.
    codes, examinees : numpy.ndarray
        The patterns that anybody had, and the examinees in each.
    """

    answers: np.ndarray
    codes: np.ndarray = np.empty(0, np.int64)
    examinees: np.ndarray = np.empty(0)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Items that measure attributes.

    Attributes
    ----------
    q : numpy.ndarray
        Steps x binary attributes; see :class:`~psycat.models.patterns.Patterns` for levels.
    tables : numpy.ndarray
        The probability of passing each step in each of its reduced patterns, end to end. The
        parameters of a built-in model follow from these, and the other way round.
    models : numpy.ndarray
        The name of each step's model.
    patterns : Patterns
        The latent space.
    prior : numpy.ndarray or None
        The share of each pattern; None is uniform.
    first_step : numpy.ndarray
        Where each item's steps start, and where the last end. By default each step is an item.
    own : mapping
        The user's own models, by name. Such a model gives all the steps of an item together.
    own_parameters : numpy.ndarray
        Items x the parameters of those models, padded with NaN.
    tally : Tally or None
        What a pooled estimate rests on.
    """

    q: np.ndarray
    tables: np.ndarray
    models: np.ndarray
    patterns: Patterns
    prior: np.ndarray | None = None
    first_step: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    own: Mapping[str, ItemModel] = field(default_factory=dict)
    own_parameters: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    tally: Tally | None = None

    def __post_init__(self) -> None:
        if not len(self.first_step):
            object.__setattr__(self, "first_step", np.arange(len(self.q) + 1))
        if not self.own:
            object.__setattr__(self, "own_parameters", np.empty((len(self.first_step) - 1, 0)))
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Return the items of all `parts`, with the patterns and the prior of the first."""
        tally = None
        if any(part.tally for part in parts):
            tallies = [part.tally_or_held() for part in parts]
            tally = tallies[0]._replace(answers=np.vstack([each.answers for each in tallies]))
        return dataclasses.replace(
            parts[0],
            tally=tally,
            q=np.concatenate([part.q for part in parts]),
            tables=np.concatenate([part.tables for part in parts]),
            models=np.concatenate([part.models for part in parts]),
            first_step=np.concatenate([[0], *(part.n_categories - 1 for part in parts)]).cumsum(),
            own=join_own(part.own for part in parts),
            own_parameters=stack_parameters(part.own_parameters for part in parts),
        )

    def take(self, items: np.ndarray) -> Self:
        """Return the items at these positions."""
        steps = ranges(self.first_step, items)
        cells = ranges(self.starts, steps)
        return dataclasses.replace(
            self,
            q=self.q[steps],
            tables=self.tables[cells],
            tally=self.tally and self.tally._replace(answers=self.tally.answers[cells]),
            models=self.models[steps],
            first_step=np.append(0, self.n_categories[items] - 1).cumsum(),
            own={name: model for name, model in self.own.items() if name in self.models[steps]},
            own_parameters=self.own_parameters[items],
        )

    def tally_or_held(self) -> Tally:
        """Return the tally; without one, that of items which are all held."""
        return self.tally or Tally(np.full((len(self.tables), 2), np.nan))

    def with_prior(self, prior: ByLabel | None) -> Self:
        """Return the same items with another prior over patterns; None is uniform."""
        return dataclasses.replace(self, prior=self.patterns.check_prior(prior))

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each step's table starts in `tables`, and where the last ends."""
        return table_starts(self.q)

    @cached_property
    def n_categories(self) -> np.ndarray:
        """The number of each item's scores."""
        counts = np.diff(self.first_step) + 1
        counts.flags.writeable = False
        return counts

    @property
    def is_dichotomous(self) -> bool:
        """Whether every item is one step."""
        return len(self.q) == len(self.first_step) - 1

    @cached_property
    def item_of_step(self) -> np.ndarray:
        """The item of each step."""
        return np.repeat(np.arange(len(self.n_categories)), self.n_categories - 1)

    @cached_property
    def item_q(self) -> np.ndarray:
        """Items x binary attributes: whether any of the item's steps requires it."""
        return self.q if self.is_dichotomous else np.maximum.reduceat(self.q, self.first_step[:-1])

    @cached_property
    def required(self) -> np.ndarray:
        """Items x attributes: the highest level that any of the item's steps requires."""
        return self.patterns.to_levels(self.item_q)

    def step_labels(self, items: pd.Index) -> pd.Index:
        """Return a label for each step: its item, or (item, step) if any item has several."""
        if self.is_dichotomous:
            return items
        numbers = np.arange(len(self.q)) - self.first_step[self.item_of_step] + 1
        labels = [items[self.item_of_step], numbers]
        return pd.MultiIndex.from_arrays(labels, names=["item", "step"])

    def step_answers(self, scores: np.ndarray) -> np.ndarray:
        """Return examinees x steps from examinees x items: 1 passed, 0 failed, -1 not reached."""
        if self.is_dichotomous:
            return scores
        earlier = (np.arange(len(self.q)) - self.first_step[self.item_of_step]).astype(np.int8)
        return np.sign(scores[:, self.item_of_step] - earlier)

    @cached_property
    def score_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """A q-vector and a table of P(score) for each (item, score), laid out like the steps'."""
        items = np.repeat(np.arange(len(self.n_categories)), self.n_categories)
        first, n_steps = self.first_step[items], self.n_categories[items] - 1
        scores = np.arange(len(items)) - first - items
        q = np.zeros((len(items), self.q.shape[1]), np.int8)
        for step in range(n_steps.max()):  # a score rests on the steps passed, and the one failed
            taken = (step <= scores) & (step < n_steps)
            q[taken] |= self.q[first[taken] + step]
        codes, rows = cell_codes(q), np.repeat(np.arange(len(q)), np.diff(table_starts(q)))
        tables = np.ones(len(codes))
        for step in range(n_steps.max()):
            cells = np.flatnonzero(((step <= scores) & (step < n_steps))[rows])
            passed = look_up(self.q, self.tables, first[rows[cells]] + step, codes[cells])
            tables[cells] *= np.where(step < scores[rows[cells]], passed, 1 - passed)
        return q, tables

    def guess_and_slip(self) -> tuple[np.ndarray, np.ndarray]:
        """Return P(full score | no attribute) and P(less | all attributes) of each item."""
        ends = self.tables[self.starts[:-1]], self.tables[self.starts[1:] - 1]
        lowest, highest = (np.multiply.reduceat(p, self.first_step[:-1]) for p in ends)
        return lowest, 1 - highest

    def fitted_steps(self) -> Iterator[tuple[LinearModel, np.ndarray, np.ndarray, np.ndarray]]:
        """Yield a built-in model, some of its steps, their parameters, and how far off each is.

        Only the reduced patterns that the hierarchy permits count.
        """
        sizes, q_codes = self.q.sum(axis=1), to_codes(self.q)
        for model, alike, _, k in batches(self.models, MODELS, np.full(len(sizes), 2), sizes):
            kinds = q_codes[alike] if self.patterns.pairs else np.zeros(len(alike))
            for kind in np.unique(kinds):
                steps = alike[kinds == kind]
                own_q = self.q[steps[:1]]
                least = self.patterns.with_prerequisites(codes := cell_codes(own_q))
                places = np.flatnonzero(least & to_codes(own_q) == codes)
                p, alpha = self.tables[self.starts[steps, None] + places], to_alpha(places, k)
                assert isinstance(model, LinearModel)
                parameters = model.nearest_parameters(p, alpha)
                gaps = np.abs(model.probabilities(parameters, alpha)[:, 1] - p).max(axis=1)
                yield model, steps, parameters, gaps

    def own_batches(self) -> Iterator[Batch]:
        """Yield the items of the user's own models."""
        names = self.models[self.first_step[:-1]]
        return batches(names, self.own, self.n_categories, self.item_q.sum(axis=1))

    def check_models(self, labels: pd.Index) -> Self:
        """Return `self` if each step's table follows the model that it is said to."""
        for model, steps, _, gaps in self.fitted_steps():
            if gaps.max() > ROUNDING:
                raise ValueError(
                    f"the probabilities of item {plain(labels[steps[gaps.argmax()]])!r} do not "
                    f"follow the model {model.name!r}: they are up to {gaps.max():.2g} from the "
                    "nearest that do. Call it 'gdina'"
                )
        return self


def check_diagnosis(
    q: pd.DataFrame,
    tables: np.ndarray,
    models: ByLabel,
    prior: ByLabel | None,
    hierarchy: Hierarchy,
    levels: Levels = None,
) -> Diagnosis:
    """Return the diagnostic model with the checked Q-matrix `q`, by item or by (item, step)."""
    patterns = Patterns(q.columns, hierarchy, levels)
    known = {**MODELS, IDEAL: None, WEIGHTED_IDEAL: None}
    names, own = name_models(by_item(models, q.index, "models").tolist(), known, "attributes")
    if own:
        raise ValueError("make a bank of your own item model with ItemBank.from_parameters")
    tables, prior = check_tables(q.clip(upper=1), tables), patterns.check_prior(prior)
    binary = patterns.to_binary_q(q.to_numpy())
    return Diagnosis(binary, tables, names, patterns, prior, step_starts(q.index)[1])


def from_item_models(
    items: pd.Index,
    q: np.ndarray,
    patterns: Patterns,
    names: np.ndarray,
    own: Mapping[str, ItemModel],
    parameters: np.ndarray,
    n_categories: np.ndarray,
) -> Diagnosis:
    """Return the items with these binary q-vectors, models and parameters, as steps."""
    first_step, step_q = np.append(0, n_categories - 1).cumsum(), q.repeat(n_categories - 1, axis=0)
    starts = table_starts(step_q)
    tables = np.empty(starts[-1])
    for batch in batches(names, {**MODELS, **own}, n_categories, q.sum(axis=1)):
        alpha = to_alpha(np.arange(1 << batch.n_attributes), batch.n_attributes)
        p = batch.probabilities(parameters[batch.items, : len(batch.names)], alpha)
        if (faulty := improper(p)).any():
            raise ValueError(f"item {plain(items[batch.items[faulty.argmax()]])!r} {IMPROPER}")
        reached = np.maximum(p, 0)[:, ::-1].cumsum(axis=1)[:, ::-1]
        passed = reached[:, 1:] / np.maximum(reached[:, :-1], 1e-300)
        cells = starts[first_step[batch.items], None] + np.arange(passed[0].size)
        tables[cells] = passed.reshape(len(p), -1)
    kept = np.where(np.isin(names, list(own))[:, None], parameters, np.nan)
    models = names.repeat(n_categories - 1)
    return Diagnosis(step_q, tables, models, patterns, None, first_step, own, kept)
