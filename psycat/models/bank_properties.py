"""What a bank shows of its contents, under the users' labels."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._util.labels import label_key
from .._util.types import Label, Labels
from . import bank_display
from .ability import Ability
from .coding import Coding
from .contents import IN_USE, Contents
from .diagnosis import Diagnosis
from .diagnostic_models import IDEAL, WEIGHTED_IDEAL
from .responses import unknown_items
from .score_scale import ScoreScale


class BankProperties:
    """The attributes of :class:`psycat.ItemBank`, and the look-up of its items."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self._n_items = contents, len(contents.items)
        self._n_categories = contents.n_categories()

    @property
    def contents(self) -> Contents:
        """Everything that the bank holds, as plain arrays."""
        return self._contents

    @property
    def items(self) -> pd.Index:
        """The items' labels."""
        return self.contents.items

    @property
    def has_diagnosis(self) -> bool:
        """Whether the bank holds a diagnostic model."""
        return self.contents.diagnosis is not None

    @cached_property
    def is_nonparametric(self) -> bool:
        """Whether items have ideal responses in place of probabilities."""
        ideal = {IDEAL, WEIGHTED_IDEAL}
        return self.contents.diagnosis is not None and not ideal.isdisjoint(
            self.contents.diagnosis.models
        )

    @property
    def has_irt(self) -> bool:
        """Whether the bank holds IRT parameters."""
        return self.contents.ability is not None

    @property
    def diagnosis(self) -> Diagnosis:
        """The diagnostic model as read-only arrays."""
        if self.contents.diagnosis is None:
            raise ValueError("this bank has IRT parameters only, and no diagnostic model")
        return self.contents.diagnosis

    @property
    def ability(self) -> Ability:
        """The model of ability as read-only arrays."""
        if self.contents.ability is None:
            raise ValueError("this bank has no IRT parameters: add them with bank.with_irt(a, b)")
        return self.contents.ability

    @property
    def attributes(self) -> pd.Index:
        """The attributes' names."""
        return self.diagnosis.patterns.names

    @property
    def patterns(self) -> pd.Index:
        """The patterns that the hierarchy permits, as strings, in binary order."""
        return self.diagnosis.patterns.labels

    @property
    def hierarchy(self) -> tuple[tuple[Any, ...], ...]:
        """The (prerequisite, dependent) pairs of attributes."""
        return self.diagnosis.patterns.hierarchy

    @property
    def q(self) -> pd.DataFrame:
        """The Q-matrix, items x attributes; by (item, step) if any item is polytomous."""
        diagnosis = self.diagnosis
        levels, rows = diagnosis.patterns.to_levels(diagnosis.q), diagnosis.step_labels(self.items)
        return pd.DataFrame(levels, rows, self.attributes, copy=True)

    @property
    def levels(self) -> pd.Series:
        """The number of each attribute's levels, 0 included."""
        return pd.Series(
            self.diagnosis.patterns.n_levels, self.attributes, name="levels", copy=True
        )

    @property
    def models(self) -> pd.Series:
        """The name of the diagnostic model of each row of `q`, or else of each item's IRT model."""
        if not self.has_diagnosis:
            return self._series(self.ability.models, "model")
        rows = self.diagnosis.step_labels(self.items)
        return pd.Series(self.diagnosis.models, rows, name="model", copy=True)

    @property
    def prior(self) -> pd.Series:
        """The prior probability of each pattern."""
        prior = 1 / len(self.patterns) if self.diagnosis.prior is None else self.diagnosis.prior
        return pd.Series(prior, self.patterns, name="prior", copy=True)

    @property
    def guess(self) -> pd.Series:
        """Each item's probability of the full score with none of its attributes."""
        return self._series(self.diagnosis.guess_and_slip()[0], "guess")

    @property
    def slip(self) -> pd.Series:
        """Each item's probability of less than the full score with all of its attributes."""
        return self._series(self.diagnosis.guess_and_slip()[1], "slip")

    @property
    def a(self) -> pd.Series:
        """Each item's slope."""
        return self._series(self.ability.a, "a")

    @property
    def b(self) -> pd.Series | pd.DataFrame:
        """Each item's difficulty; items x steps if any item is polytomous."""
        if self.n_categories.max() == 2:
            return self._series(self.ability.b, "b")
        steps = pd.RangeIndex(1, self.n_categories.max(), name="step")
        return pd.DataFrame(self.ability.thresholds, self.items, steps, copy=True)

    @property
    def c(self) -> pd.Series:
        """Each item's lower asymptote."""
        return self._series(self.ability.c, "c")

    @property
    def d(self) -> pd.Series:
        """Each item's upper asymptote."""
        return self._series(self.ability.d, "d")

    @property
    def theta_mean(self) -> float:
        """The mean of the ability's normal prior."""
        return self.ability.mean

    @property
    def theta_sd(self) -> float:
        """The standard deviation of the ability's normal prior."""
        return self.ability.sd

    @property
    def metadata(self) -> pd.DataFrame:
        """A copy of the facts stored with :meth:`with_metadata`, one row an item."""
        return self.contents.metadata_table()

    @property
    def n_categories(self) -> np.ndarray:
        """The number of each item's scores: 2 for a dichotomous item."""
        return self._n_categories

    @property
    def categories(self) -> pd.Series:
        """How each item's scores 0, 1, ... are written in answers."""
        labels = [self.coding.categories(position) for position in range(len(self))]
        return pd.Series(labels, self.items, name="categories")

    @cached_property
    def coding(self) -> Coding:
        """How answers to the bank are checked and scored."""
        ignored = ~self.in_use if self.contents.standing else None
        return Coding(self.n_categories, self.contents.categories, ignored)

    @property
    def standing(self) -> pd.DataFrame:
        """Each item's `standing` ("in use", "on trial" or "retired"), and the `reason` for it."""
        rows = [self.contents.standing.get(j, (IN_USE, "")) for j in range(len(self))]
        return pd.DataFrame(rows, self.items, ["standing", "reason"])

    @cached_property
    def in_use(self) -> np.ndarray:
        """Whether each item is offered and scored."""
        in_use = np.ones(len(self), bool)
        in_use[list(self.contents.standing)] = False
        in_use.flags.writeable = False
        return in_use

    @property
    def groups(self) -> pd.Index:
        """The groups of examinees for which the bank holds priors."""
        return pd.Index(list(self.contents.groups), name="group")

    @property
    def scale(self) -> ScoreScale | None:
        """The scale on which abilities are reported, if the bank has one."""
        return self.contents.ability.scale if self.contents.ability else None

    @property
    def notes(self) -> tuple[str, ...]:
        """The calibration's doubts about the whole bank: forms not linked, or no convergence."""
        return self.contents.notes

    def to_frame(self) -> pd.DataFrame:
        """Return one row an item: its model, attributes, main parameters and metadata."""
        return bank_display.overview(self.contents)

    def position(self, item: Label) -> int:
        """Return an item's position in :attr:`items`.

        Examples
        --------
        >>> import psycat
        >>> psycat.ItemBank.irt(b=[-1, 0, 1], items=["easy", "fair", "hard"]).position("hard")
        2
        """
        found = self._positions.get(label_key(item))
        if found is None:
            raise unknown_items([item], self.items)
        return found

    def locate(self, items: Labels) -> np.ndarray:
        """Return each item's position in :attr:`items`, or -1 if the bank lacks it.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.irt(b=[-1, 0, 1], items=["easy", "fair", "hard"])
        >>> bank.locate(["hard", "lost", "easy"]).tolist()
        [2, -1, 0]
        """
        labels = items if isinstance(items, pd.Index) else pd.Index(list(items))
        if len(labels) == len(self) and labels.equals(self.items):
            return np.arange(len(labels))
        keys = map(label_key, labels.tolist())
        return np.array([self._positions.get(key, -1) for key in keys], np.int64)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label_key(item): row for row, item in enumerate(self.items.tolist())}

    def _series(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, self.items, name=name, copy=True)

    def __len__(self) -> int:
        return self._n_items

    def __contains__(self, item: Label) -> bool:
        return label_key(item) in self._positions

    def __repr__(self) -> str:
        return bank_display.as_text(self.contents)

    def _repr_html_(self) -> str:
        return bank_display.as_html(self.contents)
