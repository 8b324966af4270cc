"""What every check of a calibration works from."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import pandas as pd

from .._util.checks import check_number, name_some
from .._util.types import Label
from ..diagnostics.by_examinee import find_group
from ..diagnostics.mixture import Examinees
from ..diagnostics.nominal import rank_categories
from ..models.bank import ItemBank
from ..models.populations import Population
from .ability_view import AbilityView
from .assembly import Assembly
from .diagnostic import DiagnosticModel
from .diagnostic_view import DiagnosticView
from .view import View


class CalibrationWarning(UserWarning):
    """Something about the data or the fit that needs a look.

    Examples
    --------
    To make every such warning an error:

    >>> import warnings, psycat
    >>> from psycat.calibration import CalibrationWarning
    >>> with warnings.catch_warnings(action="error", category=CalibrationWarning):
    ...     psycat.calibrate([[1, 1], [1, 0], [1, 1]], irt="rasch", estimation="ml")
    Traceback (most recent call last):
    psycat.calibration.fitted.CalibrationWarning: ...
    """


class FittedModel:
    """The bank and the maximum-likelihood fit behind it.

    Parameters
    ----------
    bank : ItemBank
    views : sequence of View, or a function that returns one
        The diagnostic model, if any, then that of ability. A function is called when a figure of
        maximum likelihood is first asked for.
    used, unestimated : ndarray
        Whether each item of the bank entered the likelihood; and whether it could not be estimated.
    notes : list of str
    examinees : Examinees
    assembly : Assembly
        What the bank was made from.
    """

    def __init__(
        self,
        bank: ItemBank,
        views: Sequence[View] | Callable[[], Sequence[View]],
        used: np.ndarray,
        unestimated: np.ndarray,
        notes: list[str],
        examinees: Examinees,
        assembly: Assembly,
    ) -> None:
        self.bank, self._unestimated, self.notes = bank, unestimated, notes
        self._source, self._used, self._examinees = views, used, examinees
        self._assembly = assembly

    @property
    def unestimated(self) -> pd.Index:
        """The items that are on trial because their answers are too few, or all alike."""
        return self._assembly.blank.items[self._unestimated]

    @property
    def estimation(self) -> str:
        """How the bank was estimated: ``"pooled"`` or ``"ml"``."""
        return "ml" if self._of_bank is self else "pooled"

    @property
    def _of_bank(self) -> Self:
        """The fit whose views are those of the bank's own parameters."""
        return self

    @functools.cached_property
    def _views(self) -> Sequence[View]:
        return self._source() if callable(self._source) else self._source

    @property
    def _view(self) -> View:
        return self._views[0]

    @functools.cached_property
    def irt(self) -> Self:
        """The same result, with the figures and checks of the model of ability."""
        if not isinstance(self._views[-1], AbilityView):
            raise ValueError('no model of ability was fitted: call calibrate with irt="2pl"')
        given = self._used, self._unestimated, self.notes, self._examinees, self._assembly
        return type(self)(self.bank, self._views[-1:], *given)

    def bank_for(self, group: Label) -> ItemBank:
        """Return the bank with one group's priors, and its own parameters for the items freed.

        Examples
        --------
        >>> import numpy as np, psycat
        >>> bank = psycat.ItemBank.irt(a=1.5, b=np.linspace(-1, 2, 10))
        >>> grade = np.repeat(["fifth", "sixth"], 1000)
        >>> theta = np.random.default_rng(0).normal(grade == "sixth", 1)
        >>> answers, _ = psycat.generate_responses(bank, theta=theta, rng=1)
        >>> fit = psycat.calibrate(answers, irt="2pl", groups=grade)
        >>> round(fit.bank_for("sixth").theta_mean - fit.bank_for("fifth").theta_mean)
        1
        """
        return self._assembly.group_bank(self._chosen_groups(group)[0])

    def distribution(self, group: Label | None = None) -> Population:
        """Return the fitted distribution of patterns, from which :func:`psycat.simulate` can draw.

        With several groups, name one.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 4, guess=0.1, slip=0.1)
        >>> truth = psycat.Saturated({"00": 4, "01": 1, "10": 2, "11": 3})
        >>> answers, _ = psycat.generate_responses(bank, 2000, population=truth, rng=0)
        >>> psycat.calibrate(answers, bank.q).distribution().probabilities(bank).round(1).tolist()
        [0.4, 0.1, 0.2, 0.3]
        """
        model, run = self._assembly.estimates[0]
        if not isinstance(model, DiagnosticModel):
            raise ValueError("this fit is of ability alone: its distribution is the bank's prior")
        if group is None and self._groups is not None:
            raise ValueError(f"name one of the groups: {name_some(self._groups)}")
        point = run.populations[0 if group is None else self._chosen_groups(group)[0]]
        return model.distribution.fitted(model.population, point)

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood at its maximum, however the bank was estimated."""
        return float(self._view.estimate.loglik)

    @property
    def converged(self) -> bool:
        """Whether EM converged, for every model in the bank."""
        return all(view.estimate.converged for view in self._of_bank._views)

    @property
    def n(self) -> float:
        """The number of examinees with any answer, or their total frequency."""
        return sum(sample.size for sample in self._of_bank._view.samples)

    @property
    def n_parameters(self) -> int:
        """The number of estimated parameters."""
        return self._view.estimate.n_parameters

    @property
    def n_iter(self) -> int:
        """The EM steps to the maximum likelihood, from the best start."""
        return self._view.estimate.n_steps

    @property
    def n_starts(self) -> int:
        """The starts that were tried."""
        return getattr(self._view.estimate, "n_starts", 1)

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return math.log(self.n) * self.n_parameters - 2 * self.loglik

    @property
    def _design_effect(self) -> float:
        """Kish's: 1 without sampling weights."""
        return sum(float(sample.variances.sum()) for sample in self._view.samples) / self.n

    @functools.cached_property
    def _items(self) -> pd.Index:
        return self.bank.items[self._used]

    @functools.cached_property
    def _columns(self) -> pd.Index:
        """The items, or (item, step) where some have several steps."""
        mixture = self._view.mixtures[0]
        if mixture.first_step is None:
            return self._items
        items = mixture.item_of
        steps = 1 + np.arange(len(items)) - mixture.first_step[items]
        return pd.MultiIndex.from_arrays([self._items[items], steps], names=["item", "step"])

    @property
    def _ordered(self) -> np.ndarray:
        """Whether each item's higher categories are better ones."""
        view = self._view
        return (
            view.model.ordered if isinstance(view, AbilityView) else np.ones(len(self._items), bool)
        )

    @functools.cached_property
    def _ranks(self) -> np.ndarray:
        """Items x categories: what each counts for in a mean or a total."""
        return rank_categories(self._view.mixtures, self._ordered)

    @property
    def _groups(self) -> pd.Index | None:
        return self._examinees.groups

    def _chosen_groups(self, group: Label | None) -> list[int]:
        """Return the position of `group`, or those of all."""
        if group is None:
            return list(range(len(self._view.samples)))
        if self._groups is None:
            raise ValueError("this fit has no groups: pass groups= to calibrate")
        return [find_group(group, self._groups)]

    def _diagnostic(self, what: str) -> DiagnosticView:
        if not isinstance(self._view, DiagnosticView):
            raise ValueError(f"{what} needs a diagnostic model, and this fit is of ability alone")
        return self._view

    def _criteria(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("loglik", "n_parameters", "aic", "bic")}


def check_level(level: float) -> float:
    """Return the coverage of an interval."""
    return check_number(level, "level", 0, 0.999999, above=True)
