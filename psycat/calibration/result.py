"""The result of a calibration."""

import contextlib
import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd
import scipy

from .._util.checks import check_number, name_some
from ..diagnostics.mixture import TooLargeError
from . import comparison
from .ability_view import AbilityView
from .accuracy import Accuracy, find_accuracy
from .diagnostic_items import DiagnosticItems
from .diagnostic_view import DiagnosticView
from .em import NoMaximumError
from .fit_checks import FitChecks
from .fitted import CalibrationWarning, check_level
from .group_checks import GroupChecks
from .identification import Completeness, describe_completeness
from .summary import Summary, describe_fit
from .validation import QValidation, validate

__all__ = ["Calibration", "CalibrationWarning", "compare_fits"]

_SOURCES = {
    "pooled": [
        "pooled: the items, the attributes, the ability, the accuracy and the reliability",
        "maximum likelihood: the log-likelihood, AIC, BIC, the tests of fit and any groups",
    ],
    "ml": ["maximum likelihood: every figure"],
}
_QUICK_MOMENTS = 2000  # M2 takes under a second


class Calibration(GroupChecks, FitChecks):
    """A calibrated bank, with checks of its fit that are computed when asked for.

    Where both kinds of model were fitted, the figures and checks are those of the diagnostic
    model, and :attr:`irt` has those of the other.

    The bank, its standard errors, its accuracy and the population follow :attr:`estimation`. The
    log-likelihood, the criteria and all tests are those of maximum likelihood.

    Attributes
    ----------
    bank : ItemBank
        Its prior over patterns is smoothed, so that none is ruled out.
    notes : list of str
        The warnings that were given.

    See Also
    --------
    psycat.calibrate, psycat.technical_report, compare_fits

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
    >>> fit = psycat.calibrate(psycat.generate_responses(bank, 1000, rng=0)[0], bank.q)
    >>> fit.converged, fit.n_parameters
    (True, 19)
    """

    @property
    def prior(self) -> pd.Series:
        """The estimated probability of each pattern in the whole sample, before smoothing."""
        values = self._diagnostic("a prior over patterns").everyone
        return pd.Series(values, self.bank.patterns, name="prior", copy=True)

    def likelihood_ratio_test(self, other: "Calibration") -> pd.Series:
        """Test the simpler of two nested fits to the same answers against the other.

        Returns
        -------
        pandas.Series
            The `statistic`, its `df` and `p`. With sampling weights, the statistic is divided by
            Kish's design effect.

        See Also
        --------
        compare_fits, wald_tests

        Notes
        -----
        The statistic is twice the difference of the log-likelihoods.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> float(fit.likelihood_ratio_test(psycat.calibrate(answers, bank.q, model="dina"))["df"])
        2.0
        """
        simple, general = sorted([self, other], key=lambda fit: fit.n_parameters)
        if not simple._is_within(general):
            raise ValueError(
                "neither model is a special case of the other with fewer parameters: compare "
                "their aic or bic"
            )
        statistic = 2 * (general.loglik - simple.loglik) / self._design_effect
        if statistic < -0.1:
            raise ValueError(
                "the general model fits worse, so it is not at its maximum: raise n_starts"
            )
        statistic, df = max(statistic, 0), general.n_parameters - simple.n_parameters
        p = scipy.special.chdtrc(df, statistic)
        return pd.Series({"statistic": statistic, "df": df, "p": p}, name="likelihood_ratio")

    def wald_tests(self, method: str = "observed") -> pd.DataFrame:
        r"""Test DINA, DINO, A-CDM, LLM and R-RUM for each G-DINA item with several attributes.

        Parameters
        ----------
        method : str
            As in :meth:`standard_errors`. R's GDINA uses ``"opg_items"``.

        Returns
        -------
        pandas.DataFrame
            The `statistic`, `df`, `p` and Holm's `p_adjusted`, by item and simpler model.

        See Also
        --------
        simpler_models, likelihood_ratio_test

        Notes
        -----
        With :math:`R f` the contrasts of an item's probabilities, on the simpler model's scale,
        that this model sets to zero, the statistic is
        :math:`(Rf)^\top \operatorname{Var}(Rf)^{-1} Rf`.

        References
        ----------
        de la Torre, J. and Lee, Y.-S. (2013). Evaluating the Wald test for item-level comparison of
        saturated and reduced models in cognitive diagnosis. *Journal of Educational Measurement*,
        50, 355-373.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> fit.wald_tests().query("p > 0.001").index.tolist()[0]
        (6, 'dina')
        """
        view = self._diagnostic("a Wald test")
        return comparison.wald_tests(view, self._covariance(method), self._columns)

    def simpler_models(self, method: str = "observed", level: float = 0.95) -> pd.Series:
        """Return a model for each item, to pass to :func:`psycat.calibrate`.

        An item gets the simpler model with the largest p-value in :meth:`wald_tests`, unless that
        one is rejected after adjustment, at ``1 - level``.

        See Also
        --------
        wald_tests

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> fit.simpler_models()[6]
        'dina'
        """
        level, tests = check_level(level), self.wald_tests(method).reset_index("model")
        untested = tests.index.unique().difference(tests.dropna().index, sort=False)
        if len(untested):
            warnings.warn(
                f"item {name_some(untested)} stays G-DINA untested, since the answers do not "
                "identify its parameters",
                CalibrationWarning,
                stacklevel=2,
            )
        tests = tests[tests["p_adjusted"] > 1 - level].sort_values(
            "p", ascending=False, kind="stable"
        )
        best, models = tests[~tests.index.duplicated()], self.bank.models
        if models.index.nlevels > best.index.nlevels:  # no sequential item was estimated
            best = best.assign(step=1).set_index("step", append=True)
        models.iloc[models.index.get_indexer(best.index)] = best["model"].to_numpy()
        own = self.bank.diagnosis.own
        return models.astype(object).map(lambda name: own.get(name, name)) if own else models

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

        See Also
        --------
        completeness

        Notes
        -----
        A q-vector's PVAF is the variance of the share right between the latent groups that it
        forms, over that between all the patterns.

        References
        ----------
        de la Torre, J. and Chiu, C.-Y. (2016). A general method of empirical Q-matrix validation.
        *Psychometrika*, 81, 253-273.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> fit.validate_q().changes.empty
        True
        """
        view = self._diagnostic("validating a Q-matrix")
        threshold = check_number(threshold, "threshold", 0, 0.9999)
        return validate(view, self.bank.q, self._used[self.bank.diagnosis.item_of_step], threshold)

    def accuracy(self) -> Accuracy:
        """Return how often the most probable pattern, and each of its attributes, is right.

        For a pooled bank, each examinee is classified by the estimates without their own answers,
        so the figures hold for new examinees. Those of maximum likelihood are far too high in a
        small sample.

        See Also
        --------
        psycat.cut_score_accuracy : The same for levels of ability.

        Notes
        -----
        It is the mean posterior probability of what is assigned, and takes the model as true.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> bool(fit.accuracy().pattern > 0.9)
        True
        """
        return find_accuracy(self._of_bank._diagnostic("classification accuracy"))

    def completeness(self) -> Completeness:
        """Return which patterns and attributes the estimated items can tell apart.

        See Also
        --------
        check_completeness : The same before there are answers.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> fit.completeness().complete
        True
        """
        view = self._of_bank._diagnostic("completeness")
        own = view.items.own.any()
        return describe_completeness(
            DiagnosticItems(view.model.to_part(view.run)) if own else view.items
        )

    def summary(self) -> Summary:
        """Return the main figures, the attributes and the items, for reading.

        See Also
        --------
        psycat.technical_report : Every check, as a page.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> fit.summary().title
        '7 items, 1,000 examinees; converged'
        """
        sections: dict[str, pd.DataFrame | list[str]] = {"Estimation": [*_SOURCES[self.estimation]]}
        notes = list(self.notes)
        for part in [self] if len(self._of_bank._views) == 1 else [self, self.irt]:
            try:
                part._summarise(sections, notes)
            except (TooLargeError, NoMaximumError) as error:
                notes.append(f"some figures are left out: {error}")
        if self._groups is not None:
            with contextlib.suppress(NoMaximumError):  # which has been noted
                sections["Groups"] = self.groups.assign(n=lambda t: t["n"].round().astype(int))
        sections["Items"] = self.bank.to_frame()
        if notes:
            sections["Notes"] = list(dict.fromkeys(notes))
        state = "converged" if self.converged else "NOT CONVERGED"
        return Summary(f"{len(self.bank):,} items, {self.n:,.0f} examinees; {state}", sections)

    def _summarise(self, sections: dict[str, pd.DataFrame | list[str]], notes: list[str]) -> None:
        """Add this model's sections and notes."""
        view = self._of_bank._view
        lines = [
            f"log-likelihood {self.loglik:.2f} with {self.n_parameters:,} parameters; "
            f"AIC {self.aic:.1f}, BIC {self.bic:.1f}"
        ]
        if self.n_parameters > self.n:
            remedy = 'try estimation="pooled"' if self.estimation == "ml" else "the bank does not"
            notes.append(
                "there are more parameters than examinees, so maximum likelihood follows the "
                f"noise: {remedy}"
            )
        if isinstance(view, DiagnosticView):
            population = view.model.population.name.replace("_", "-")
            sections[f"Diagnostic model, {population} distribution"] = lines
            notes += self.completeness().notes
            accuracy = self.accuracy()
            lines.append(
                f"{accuracy.pattern:.1%} of the patterns are expected to be classified right"
            )
            patterns = view.items.patterns
            by_level = accuracy.attributes.iloc[patterns.owner].set_axis(patterns.attributes)
            sections["Attributes"] = pd.concat([view.attributes(), by_level], axis=1)
        elif isinstance(view, AbilityView):
            names, (mean, sd) = dict.fromkeys(view.model.part.models), view.moments()
            sections[", ".join(name.upper() for name in names).replace("RASCH", "Rasch model")] = (
                lines
            )
            lines.append(
                f"ability has mean {mean:.2f} and SD {sd:.2f}; reliability {view.reliability():.2f}"
            )
        figures, reason = self._model_fit(_QUICK_MOMENTS)
        lines += describe_fit(figures)
        notes += [reason] if reason else []

    def _is_within(self, general: "Calibration") -> bool:
        places = comparison.match_items(self._view, self._items, general._view, general._items)
        fewer = self.n_parameters < general.n_parameters
        grouped = comparison.groups_are_nested(self._examinees, general._examinees)
        return fewer and grouped and comparison.is_nested(self._view, general._view, places)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        with contextlib.suppress(NoMaximumError):
            state = f"log-likelihood {self.loglik:.2f}, {self.n_parameters:,} parameters, {state}"
        return f"Calibration of {len(self.bank):,} items on {self.n:,.0f} examinees: {state}"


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

    See Also
    --------
    Calibration.likelihood_ratio_test

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
    >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
    >>> fit = psycat.calibrate(answers, bank.q)
    >>> fits = {"gdina": fit, "dina": psycat.calibrate(answers, bank.q, model="dina")}
    >>> psycat.calibration.compare_fits(fits)["bic"].idxmin()
    'dina'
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
