"""The result of a calibration, and the checks that it offers."""

import functools
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy

from .._util.checks import check_choice, check_number
from ..diagnostics import item_fit
from ..diagnostics.model_fit import MOST_MOMENTS, Margins, rmsea
from ..diagnostics.uncertainty import METHODS, Covariance, find_covariance, with_intervals
from ..models.bank import ItemBank
from . import comparison
from .accuracy import Accuracy, find_accuracy
from .identification import Completeness, describe_completeness
from .summary import Summary, summarise
from .validation import QValidation, validate
from .views import AbilityView, DiagnosticView, View

_SELECTIVE = (
    "who answered which item depends on what they know, as in an adaptive test, so the observed "
    "proportions and correlations cannot be set against the model's"
)


class CalibrationWarning(UserWarning):
    """Something about the data or the fit that needs a look."""


class Calibration:
    """A calibrated bank, with checks of its fit that are computed when asked for.

    Where both kinds of model were fitted, the figures and checks are those of the diagnostic
    model, and :attr:`irt` has those of the other.

    Attributes
    ----------
    bank : ItemBank
        Its prior over patterns is smoothed, so that none is ruled out.
    loglik : float
        The marginal log-likelihood at the unsmoothed maximum.
    converged : bool
        Whether EM converged, for every model fitted.
    n : float
        The number of examinees with any answer, or their total frequency.
    n_parameters : int
        The number of estimated parameters.
    n_starts, n_iter : int
        The starts that were tried, and the EM steps from the best.
    unestimated : pandas.Index
        The items that could not be estimated, and carry no information in the bank.
    notes : list of str
        The warnings that were given.
    """

    def __init__(
        self,
        bank: ItemBank,
        views: Sequence[View],
        used: np.ndarray,
        unestimated: pd.Index,
        notes: list[str],
    ) -> None:
        self.bank, self.unestimated, self.notes = bank, unestimated, notes
        self._views, self._view, self._used = views, views[0], used
        self._covariances: dict[str, Covariance] = {}
        self.loglik = float(self._view.estimate.loglik)
        self.converged = all(view.estimate.converged for view in views)
        self.n = self._view.sample.size
        self.n_parameters = self._view.estimate.n_parameters
        self.n_iter = self._view.estimate.n_steps
        self.n_starts = getattr(self._view.estimate, "n_starts", 1)

    @functools.cached_property
    def irt(self) -> "Calibration":
        """The same result, with the figures and checks of the model of ability."""
        if not isinstance(self._views[-1], AbilityView):
            raise ValueError('no model of ability was fitted: call calibrate with irt="2pl"')
        return Calibration(self.bank, self._views[-1:], self._used, self.unestimated, self.notes)

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return math.log(self.n) * self.n_parameters - 2 * self.loglik

    @property
    def prior(self) -> pd.Series:
        """The estimated probability of each pattern, before smoothing."""
        values = self._diagnostic("a prior over patterns").pattern_prior
        return pd.Series(values, self.bank.patterns, name="prior", copy=True)

    def standard_errors(self, method: str = "observed", level: float = 0.95) -> pd.DataFrame:
        """Return the estimated item parameters, with standard errors and intervals.

        Parameters
        ----------
        method : {"observed", "opg", "opg_items", "opg_by_item"}
            The observed information, or the outer product of the examinees' gradients: in all
            parameters, in the item parameters alone, or in one item's at a time. Those three are
            types 3, 2 and 1 of R's GDINA. They need many more examinees than parameters.
        level : float
            The coverage of the intervals.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `se`, `lower` and `upper` by item and parameter. The `se` is NaN where
            the answers do not identify the parameter.
        """
        level, covariance = self._level(level), self._covariance(method)
        free, owners = np.flatnonzero(self._view.free), self._view.derivatives.owners
        quantities = [self._view.item_quantities(item) for item in free.tolist()]
        variances = [
            np.diag(covariance.of(own.gradients, np.flatnonzero(owners == item)))
            for item, own in zip(free, quantities, strict=True)
        ]
        items = self._items[free].repeat([len(own.names) for own in quantities])
        names = [name for own in quantities for name in own.names]
        index = pd.MultiIndex.from_arrays([items, names], names=["item", "parameter"])
        return with_intervals(quantities, variances, level, index)

    def population(self, method: str = "observed", level: float = 0.95) -> pd.DataFrame:
        """Return the parameters of the population, as :meth:`standard_errors` does the items'.

        These are each attribute's share of masters, then the size of each class (named by its
        first pattern) or the higher-order curves; or the mean and spread of ability.
        """
        level, covariance = self._level(level), self._covariance(method)
        quantities = self._view.population_quantities()
        own = slice(len(self._view.derivatives.owners), None)
        variances = np.diag(covariance.of(quantities.gradients, own))
        index = pd.Index(quantities.names, name="parameter")
        return with_intervals([quantities], [variances], level, index)

    def model_fit(self) -> pd.Series:
        """Return the fit of the whole model.

        Returns
        -------
        pandas.Series
            `loglik`, `n_parameters`, `aic` and `bic`; `m2` with its `df` and `p`; `rmsea2` and
            the ends of its 90% interval; `srmsr`; and the numbers of item `pairs` used and of
            `skipped_pairs`, which fewer than ten examinees answered. A figure that cannot be had
            is NaN, with a warning that says why.
        """
        figures, reason = self._model_fit(MOST_MOMENTS)
        if reason:
            warnings.warn(reason, CalibrationWarning, stacklevel=2)
        return figures

    def _model_fit(self, most_moments: int) -> tuple[pd.Series, str]:
        margins, reason = self._margins, ""
        m2, df, srmsr = np.nan, 0, np.nan
        if self._view.mixture.selective:
            reason = f"there is no M2 or SRMSR: {_SELECTIVE}"
        else:
            srmsr = margins.srmsr()
            if margins.n_moments > most_moments:
                reason = (
                    f"M2 is left out, with {margins.n_moments:,} items and pairs; the limit is "
                    f"{MOST_MOMENTS:,} in model_fit()"
                )
            else:
                m2, df = margins.m2(self._view.derivatives)
                reason = "" if df else "there is no M2: the model leaves no degrees of freedom"
        size = self.n**2 / self._view.sample.variances.sum()
        figures = self._criteria() | {"m2": m2, "df": df or np.nan}
        figures["p"] = scipy.special.chdtrc(df, m2)
        figures |= zip(["rmsea2", "rmsea2_lower", "rmsea2_upper"], rmsea(m2, df, size), strict=True)
        figures |= {"srmsr": srmsr, "pairs": len(margins.first), "skipped_pairs": margins.n_skipped}
        return pd.Series(figures, dtype=float, name="model_fit"), reason

    def item_fit(self) -> pd.DataFrame:
        """Return the fit of each item.

        Returns
        -------
        pandas.DataFrame
            `n` answers; the `observed` and `expected` shares right and their `z`; `rmsd`, the
            gap between the observed and fitted probabilities over the classes; the largest
            residual among the item's pairs, `max_z_r` and `max_z_log_odds`; and for complete data
            `s_x2` with its `df` and `p`. Adaptive-test data give `n`, `observed` and `rmsd` only.
        """
        mixture, margins = self._view.mixture, self._margins
        table = margins.item_table().assign(rmsd=item_fit.rmsd(mixture))
        if mixture.selective:
            return table[["n", "observed", "rmsd"]].set_axis(self._items)
        pairs = margins.pair_table()
        for name in ("z_r", "z_log_odds"):
            largest = np.full(len(table), np.nan)
            for side in (margins.first, margins.second):
                np.fmax.at(largest, side, np.abs(pairs[name].to_numpy()))
            table[f"max_{name}"] = largest
        if mixture.sample.answers.min() >= 0:
            sizes = np.bincount(self._view.derivatives.owners, minlength=len(table))
            table = table.join(item_fit.score_test(mixture, sizes))
        return table.set_axis(self._items)

    def pair_fit(self) -> pd.DataFrame:
        """Return the fit of each pair of items that ten or more examinees answered.

        Returns
        -------
        pandas.DataFrame
            `n`; the observed and expected correlation `r` and `log_odds`; and for each of those
            two a `z` and a `p` that is adjusted by Holm's method. ``attrs["skipped_pairs"]``
            counts the other pairs.
        """
        if self._view.mixture.selective:
            raise ValueError(f"pairs cannot be checked: {_SELECTIVE}. Use item_fit()")
        margins = self._margins
        sides = self._items[margins.first], self._items[margins.second]
        table = margins.pair_table().set_axis(
            pd.MultiIndex.from_arrays(sides, names=["item", "other"])
        )
        table.attrs["skipped_pairs"] = margins.n_skipped
        return table

    def likelihood_ratio_test(self, other: "Calibration") -> pd.Series:
        """Test the simpler of two nested fits to the same answers against the other.

        Returns
        -------
        pandas.Series
            The `statistic`, its `df` and `p`. With sampling weights, the statistic is divided by
            Kish's design effect.
        """
        simple, general = sorted([self, other], key=lambda fit: fit.n_parameters)
        if not simple._is_within(general):
            raise ValueError(
                "neither model is a special case of the other with fewer parameters: compare "
                "their aic or bic"
            )
        statistic = (
            2 * (general.loglik - simple.loglik) * self.n / self._view.sample.variances.sum()
        )
        if statistic < -0.1:
            raise ValueError(
                "the general model fits worse, so it is not at its maximum: raise n_starts"
            )
        statistic, df = max(statistic, 0), general.n_parameters - simple.n_parameters
        p = scipy.special.chdtrc(df, statistic)
        return pd.Series({"statistic": statistic, "df": df, "p": p}, name="likelihood_ratio")

    def wald_tests(self, method: str = "observed") -> pd.DataFrame:
        """Test DINA, DINO, A-CDM, LLM and R-RUM for each G-DINA item with several attributes.

        Parameters
        ----------
        method : str
            As in :meth:`standard_errors`. R's GDINA uses ``"opg_items"``.

        Returns
        -------
        pandas.DataFrame
            The `statistic`, `df`, `p` and Holm's `p_adjusted`, by item and simpler model.
        """
        view = self._diagnostic("a Wald test")
        return comparison.wald_tests(view, self._covariance(method), self._items)

    def simpler_models(self, method: str = "observed", level: float = 0.95) -> pd.Series:
        """Return a model for each item, to pass to :func:`psycat.calibrate`.

        An item gets the simpler model with the largest p-value in :meth:`wald_tests`, unless that
        one is rejected after adjustment, at ``1 - level``.
        """
        tests = self.wald_tests(method).reset_index()
        tests = tests[tests["p_adjusted"] > 1 - self._level(level)]
        best = tests.sort_values("p", ascending=False, kind="stable").drop_duplicates("item")
        models = self.bank.models
        models.iloc[models.index.get_indexer(best["item"])] = best["model"].to_numpy()
        return models

    def validate_q(self, threshold: float = 0.95) -> QValidation:
        """Suggest for each item the fewest attributes that account for its variance (PVAF).

        Parameters
        ----------
        threshold : float
            The proportion that a q-vector must pass.

        Returns
        -------
        QValidation
            :func:`psycat.plot.mesa` draws it for an item.
        """
        view = self._diagnostic("validating a Q-matrix")
        threshold = check_number(threshold, "threshold", 0, 0.9999)
        return validate(view, self.bank.q, self._used, threshold)

    def accuracy(self) -> Accuracy:
        """Return how often the most probable pattern, and each of its attributes, is right."""
        return find_accuracy(self._diagnostic("classification accuracy"))

    def completeness(self) -> Completeness:
        """Return which patterns and attributes the estimated items can tell apart."""
        return describe_completeness(self._diagnostic("completeness").items)

    def summary(self) -> Summary:
        """Return the main figures, the attributes and the items, for reading."""
        return summarise(self)

    @functools.cached_property
    def _items(self) -> pd.Index:
        return self.bank.items[self._used]

    @functools.cached_property
    def _margins(self) -> Margins:
        return Margins(self._view.mixture)

    def _covariance(self, method: str) -> Covariance:
        method = check_choice(method, METHODS, "method")
        if method not in self._covariances:
            view = self._view
            self._covariances[method] = find_covariance(view.mixture, view.derivatives, method)
        return self._covariances[method]

    def _diagnostic(self, what: str) -> DiagnosticView:
        if not isinstance(self._view, DiagnosticView):
            raise ValueError(f"{what} needs a diagnostic model, and this fit is of ability alone")
        return self._view

    def _criteria(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("loglik", "n_parameters", "aic", "bic")}

    def _is_within(self, general: "Calibration") -> bool:
        places = comparison.match_items(self._view, self._items, general._view, general._items)
        fewer = self.n_parameters < general.n_parameters
        return fewer and comparison.is_nested(self._view, general._view, places)

    @staticmethod
    def _level(level: float) -> float:
        return check_number(level, "level", 0, 0.999999, above=True)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        return (
            f"Calibration of {len(self.bank):,} items on {self.n:,.0f} examinees: log-likelihood "
            f"{self.loglik:.2f}, {self.n_parameters:,} parameters, {state}"
        )


def compare_fits(fits: Mapping[Any, Calibration]) -> pd.DataFrame:
    """Set fits to the same answers side by side.

    Parameters
    ----------
    fits : mapping
        Results of :func:`psycat.calibrate`, by name.

    Returns
    -------
    pandas.DataFrame
        `loglik`, `n_parameters`, `aic` and `bic` for each, and its likelihood-ratio test against
        the fit with most parameters; NaN where it is not a special case of that one.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise ValueError('fits must be a mapping by name, such as {"dina": fit, "gdina": other}')
    largest = max(fits.values(), key=lambda fit: fit.n_parameters)
    rows = [
        fit._criteria()
        | dict(fit.likelihood_ratio_test(largest) if fit._is_within(largest) else {})
        for fit in fits.values()
    ]
    columns = [*largest._criteria(), "statistic", "df", "p"]
    return pd.DataFrame(rows, pd.Index(list(fits), name="fit"), columns)
