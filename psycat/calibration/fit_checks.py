"""How well a calibration's model fits the answers."""

import functools
import warnings

import numpy as np
import pandas as pd
import scipy

from .._util.checks import name_some
from .._util.types import Label
from ..diagnostics import item_fit
from ..diagnostics.m2 import MOST_MOMENTS, count_moments, m2, rmsea
from ..diagnostics.margins import Margins, selectively_answered
from ..diagnostics.mixture import Derivatives, Mixture, count_by_item
from ..diagnostics.nominal import rescored, rescored_slopes
from .fitted import CalibrationWarning, FittedModel


class FitChecks(FittedModel):
    """The methods of a calibration that set the answers against the model."""

    def model_fit(self) -> pd.Series:
        r"""Return the fit of the whole model.

        Returns
        -------
        pandas.Series
            `loglik`, `n_parameters`, `aic` and `bic`; `m2` with its `df` and `p`; `rmsea2` and
            the ends of its 90% interval; `srmsr`; and the numbers of item `pairs` used and of
            `skipped_pairs`, which fewer than ten examinees answered. A figure that cannot be had
            is NaN, with a warning that says why.

        See Also
        --------
        item_fit, pair_fit, likelihood_ratio_test

        Notes
        -----
        With :math:`e` the residuals of the items' and the pairs' moments, :math:`\Xi` their
        covariance and :math:`\Delta` their Jacobian, M2 is the least
        :math:`(e - \Delta x)^\top \Xi^{-1} (e - \Delta x)`. SRMSR is the root mean square of the
        residual correlations.

        References
        ----------
        Maydeu-Olivares, A. and Joe, H. (2006). Limited information goodness-of-fit testing in
        multidimensional contingency tables. *Psychometrika*, 71, 713-732.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> bool(fit.model_fit()["srmsr"] < 0.05)
        True
        """
        figures, reason = self._model_fit(MOST_MOMENTS)
        if reason:
            warnings.warn(reason, CalibrationWarning, stacklevel=2)
        return figures

    def _model_fit(self, most_moments: int) -> tuple[pd.Series, str]:
        margins, reason, view = self._margins(), "", self._view
        statistic, df, srmsr = np.nan, 0, np.nan
        if self._selection:
            reason = f"there is no M2 or SRMSR: {self._selection}"
        else:
            srmsr = margins.srmsr()
            by_group = [self._margins_of((group,)) for group in self._chosen_groups(None)]
            n_moments = max(map(count_moments, by_group))
            if n_moments > MOST_MOMENTS:
                reason = (
                    f"there is no M2: the items and their pairs have {n_moments:,} moments, and "
                    f"the limit is {MOST_MOMENTS:,}"
                )
            elif max(n_moments, self.n_parameters) > most_moments:
                reason = "M2 would be slow at this size, and is left to model_fit()"
            else:
                statistic, df = m2(self._mixtures, by_group, self._derivatives)
                reason = "" if df else "there is no M2: the model leaves no degrees of freedom"
        figures = self._criteria() | {"m2": statistic, "df": df or np.nan}
        figures["p"] = scipy.special.chdtrc(df, statistic)
        # With G groups the RMSEA is multiplied by the root of G (Steiger 1998).
        size = self.n / self._design_effect / len(view.mixtures)
        names = "rmsea2", "rmsea2_lower", "rmsea2_upper"
        figures |= zip(names, rmsea(statistic, df, size), strict=True)
        figures |= {"srmsr": srmsr, "pairs": len(margins.first), "skipped_pairs": margins.n_skipped}
        return pd.Series(figures, dtype=float, name="model_fit"), reason

    def item_fit(self, group: Label | None = None) -> pd.DataFrame:
        r"""Return the fit of each item.

        Parameters
        ----------
        group : label, optional
            Check one group's answers alone. By default the groups are pooled.

        Returns
        -------
        pandas.DataFrame
            `n` answers; the `observed` and `expected` mean score and their `z`; `rmsd`, the
            gap between the observed and fitted probabilities over the classes; the largest
            residual among the item's pairs, `max_z_r` and `max_z_log_odds`; and
            `s_x2` with its `df` and `p`, if most examinees answered a whole test or booklet.
            Adaptive-test data give `n`, `observed` and `rmsd` only.
            A nominal item's score is the rank of its option, by the ability of those who choose it.

        See Also
        --------
        model_fit, pair_fit

        Notes
        -----
        S-X2 is :math:`\sum (O - E)^2 / E` over the item's scores at each total score.

        References
        ----------
        Orlando, M. and Thissen, D. (2000). Likelihood-based item-fit indices for dichotomous item
        response theory models. *Applied Psychological Measurement*, 24, 50-64.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> bool(fit.item_fit()["rmsd"].max() < 0.05)
        True
        """
        margins = self._margins(group)
        table = margins.item_residuals() | {"rmsd": item_fit.rmsd(margins.mixtures)}
        if self._selection:
            return pd.DataFrame(table, self._items, ["n", "observed", "rmsd"])
        pairs = margins.pair_residuals()
        for name in ("z_r", "z_log_odds"):
            largest = np.full(len(self._items), np.nan)
            for side in (margins.first, margins.second):
                np.fmax.at(largest, side, np.abs(pairs[name]))
            table[f"max_{name}"] = largest
        if booklets := item_fit.split_into_booklets(margins.mixtures):
            derivatives = [self._view.derivatives[each] for each in self._chosen_groups(group)]
            sizes = count_by_item(self._view.mixtures[0], derivatives)
            table |= item_fit.s_x2(booklets, sizes)
        return pd.DataFrame(table, self._items)

    def pair_fit(self, group: Label | None = None) -> pd.DataFrame:
        """Return the fit of each pair of items that ten or more examinees answered.

        Parameters
        ----------
        group : label, optional
            Check one group's answers alone. By default the groups are pooled.

        Returns
        -------
        pandas.DataFrame
            `n`; the observed and expected correlation `r` and `log_odds`; and for each of those
            two a `z` and a `p` that is adjusted by Holm's method. ``attrs["skipped_pairs"]``
            counts the other pairs.

        See Also
        --------
        model_fit, item_fit

        References
        ----------
        Chen, J., de la Torre, J. and Zhang, Z. (2013). Relative and absolute fit evaluation in
        cognitive diagnosis modeling. *Journal of Educational Measurement*, 50, 123-140.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> len(fit.pair_fit())
        21
        """
        if self._selection:
            raise ValueError(f"pairs cannot be checked: {self._selection}. Use item_fit()")
        margins = self._margins(group)
        levels, sides = [self._items] * 2, [margins.first, margins.second]
        table = pd.DataFrame(
            margins.pair_residuals(),
            pd.MultiIndex(levels, sides, names=["item", "other"], verify_integrity=False),
        )
        table.attrs["skipped_pairs"] = margins.n_skipped
        return table

    @functools.cached_property
    def _mixtures(self) -> list[Mixture]:
        mixtures = self._view.mixtures
        return (
            mixtures if self._ordered.all() else [rescored(each, self._ranks) for each in mixtures]
        )

    @property
    def _derivatives(self) -> list[Derivatives]:
        found = self._view.derivatives
        return (
            found if self._ordered.all() else [rescored_slopes(each, self._ranks) for each in found]
        )

    @functools.cached_property
    def _selection(self) -> str:
        """Why the margins say nothing of fit, if they do not."""
        items = selectively_answered([mixture.by_item for mixture in self._mixtures])
        if not len(items):
            return ""
        people = self._examinees
        inflated = people.weights is not None and not people.sampling and people.weights.max() > 1
        return (
            f"those who answered item {name_some(self._items[items], 3)} differ in what they know "
            "from those who did not, so the observed means and correlations cannot be set against "
            "the model's. That comes of an adaptive test, of skipped items, or of booklets given "
            "to unequal groups, which groups= allows for"
            + ". Sampling weights that are declared to be frequencies have this effect too"
            * bool(inflated)
        )

    def _margins(self, group: Label | None = None) -> Margins:
        return self._margins_of(tuple(self._chosen_groups(group)))

    @functools.cached_property
    def _known_margins(self) -> dict[tuple[int, ...], Margins]:
        return {}

    def _margins_of(self, groups: tuple[int, ...]) -> Margins:
        if groups not in self._known_margins:
            mixtures = [self._mixtures[group].by_item for group in groups]
            self._known_margins[groups] = Margins(mixtures)
        return self._known_margins[groups]
