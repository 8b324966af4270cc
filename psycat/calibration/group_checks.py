"""A calibration's groups, and the items that work differently in them."""

import warnings

import numpy as np
import pandas as pd
import scipy

from .._util.checks import check_choice, check_number, name_some
from .._util.types import ByLabel, Labels
from ..diagnostics.dif import TESTS, Departures, GroupFit, are_linked, compare_items, groups_met
from ..diagnostics.mantel import check_anchors, check_group_sizes
from ..diagnostics.significance import ADJUSTMENTS, adjusted
from ..diagnostics.uncertainty import METHODS, Covariance, find_covariance
from .ability_view import AbilityView
from .diagnostic_view import DiagnosticView
from .errors import StandardErrors
from .fitted import CalibrationWarning


class GroupChecks(StandardErrors):
    """The methods of a calibration that need ``groups=``."""

    def _need_groups(self) -> pd.Index:
        if self._groups is None:
            raise ValueError("this fit has no groups: pass groups= to calibrate")
        return self._groups

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's size `n` and its population, by maximum likelihood.

        That is each attribute's share of masters, and `theta_mean` and `theta_sd`.
        :meth:`population` gives their standard errors.
        """
        labels, rows = self._need_groups(), []
        for group, sample in enumerate(self._view.samples):
            rows.append({"n": sample.size})
            for view in self._views:
                if isinstance(view, DiagnosticView):
                    rows[-1] |= view.attributes(group).add_prefix("masters of ").to_dict()
                elif isinstance(view, AbilityView):
                    rows[-1] |= zip(("theta_mean", "theta_sd"), view.moments(group), strict=True)
        table = pd.DataFrame(rows, labels)
        if self._examinees.sampling:  # the examinees themselves, not their weights
            table["n"] = self._examinees.count_by_group()
        return table

    def dif(
        self,
        test: str = "lr",
        *,
        anchors: str | Labels = "auto",
        alpha: float = 0.05,
        adjust: str = "by",
        min_effect: float = 0.0,
        information: str | None = None,
        clusters: ByLabel | None = None,
        strata: ByLabel | None = None,
    ) -> pd.DataFrame:
        r"""Test each item for differential item functioning (DIF) between the groups.

        An item has DIF if examinees of the same ability, or with the same attributes, answer it
        differently according to their group. All of its parameters are tested at once, in all the
        groups. The *anchors*, which are taken to be fair, hold the groups on one scale.

        Parameters
        ----------
        test : {"lr", "wald"}
            The likelihood ratio, or Wald's test, of the fit in which the item has its own
            parameters in each group.
        anchors : {"auto", "others"} or list of items
            ``"auto"`` sets aside the items with the clearest DIF, one by one, and tests each item
            against the others that remain. ``"others"`` takes all other items, which makes fair
            items look unfair if several favour one group. Listed anchors are not tested; a
            diagnostic model needs none. Items that the fit has freed are never anchors, and fixed
            items always are.
        alpha : float
            The level at which the adjusted p-values flag an item.
        adjust : {"by", "bh", "holm", "none"}
            Control of the false discovery rate by Benjamini and Yekutieli, which holds although
            the tests share their anchors, or by Benjamini and Hochberg; or Holm's control of any
            false flag.
        min_effect : float
            The least `effect` that is flagged. In a very large sample every item is significant;
            0.05 is a usual line.
        information : str, optional
            For Wald's test, a `method` of :meth:`standard_errors`.
        clusters, strata : Series or array_like, optional
            As in :meth:`standard_errors`.

        Returns
        -------
        pandas.DataFrame
            By item: the `statistic`, `df`, `p` and `p_adjusted`; the `effect`; whether it is
            `flagged`; whether it was an `anchor`; and the groups that it is `harder_for` and
            `easier_for`. An item that could not be tested has NaN.

        Warns
        -----
        CalibrationWarning
            If a group never met an item, or so many items have DIF that the anchors do too.

        See Also
        --------
        psycat.mantel_haenszel : Needs no model.
        psycat.plot.dif : Draws the result.

        Notes
        -----
        With :math:`E_g(s)` the item's expected score in state :math:`s` under the parameters of
        group :math:`g`, :math:`m` its highest score and :math:`\pi` everybody's distribution, the
        effect is :math:`\max_{g, h} \sum_s \pi(s) \, |E_g(s) - E_h(s)| / m`.

        With sampling weights or clusters, Wald's test uses the sandwich covariance, and the
        likelihood ratio and its `df` get Rao and Scott's second-order correction.

        References
        ----------
        Thissen, D., Steinberg, L. and Wainer, H. (1993). Detection of differential item
        functioning using the parameters of item response models. In P. W. Holland and H. Wainer
        (Eds.), *Differential item functioning*, 67-113.

        Hou, L., de la Torre, J. and Nandakumar, R. (2014). Differential item functioning
        assessment in cognitive diagnostic modeling. *Journal of Educational Measurement*, 51,
        98-125.

        Examples
        --------
        >>> import numpy as np, psycat
        >>> rng = np.random.default_rng(0)
        >>> groups = np.repeat(["boys", "girls"], 1000)
        >>> logits = rng.normal(size=(2000, 1)) - np.linspace(-1, 1, 8)
        >>> logits[groups == "girls", 3] -= 0.8
        >>> fit = psycat.calibrate(rng.logistic(logits) > 0, irt="2pl", groups=groups)
        >>> fit.dif().query("flagged")["harder_for"].to_dict()
        {3: 'girls'}
        """
        labels, view = self._need_groups(), self._view
        check_group_sizes(np.array([sample.size for sample in view.samples]), labels, 0)
        test, adjust = (
            check_choice(test, TESTS, "test"),
            check_choice(adjust, ADJUSTMENTS, "adjust"),
        )
        alpha = check_number(alpha, "alpha", 0, 0.5, above=True)
        min_effect = check_number(min_effect, "min_effect", 0, 1)
        if information is not None and test != "wald":
            raise ValueError('information has no effect but on test="wald"')
        method = check_choice(information or "observed", METHODS, "information")
        design, met = self._clusters(clusters, strata), groups_met(view.mixtures)
        testable = view.model.free & (met.sum(axis=0) > 1)

        def may_free(freed: np.ndarray) -> bool:
            # Attributes mean the same in every group, while ability needs a common scale.
            if isinstance(view, DiagnosticView):
                return True
            on_scale = np.vstack([~view.model.free & ~freed, met & ~freed])
            return are_linked(on_scale[1:]) or are_linked(on_scale)

        named, studied, freed = isinstance(anchors, str), testable, view.freed
        search = named and check_choice(anchors, ("auto", "others"), "anchors") == "auto"
        corrected = test == "lr" and (design is not None or self._design_effect != 1)
        departures = Departures(view, design) if search or corrected else None
        if departures and search:
            freed = departures.search(freed, alpha, may_free)
        elif not named:
            listed = check_anchors(anchors, self.bank.items)[self._used]
            studied = freed = testable & ~listed
            if not may_free(freed):
                raise ValueError(
                    "the anchors must join every group to the others, by items that both met"
                )
        lone = np.array(
            [not may_free(freed | (np.arange(len(freed)) == j)) for j in range(len(freed))]
        )
        if not (studied := studied & ~lone).any():
            raise ValueError(
                "no item can be tested: each is fixed, is an anchor, or was met by one group alone"
            )

        def covariance_of(fit: GroupFit) -> Covariance:
            covariance = find_covariance(fit.mixtures, fit.derivatives, method, design)
            if not isinstance(fit, AbilityView):
                return covariance
            # A slope that ran off to its bound has a standard error that means nothing.
            steep = fit.model.steep(fit.run)
            places = [own.places[: len(own.columns)][steep[own.columns]] for own in fit.derivatives]
            lost = np.arange(len(covariance.scale))[:, None] == np.unique(np.concatenate(places))
            return covariance._replace(unknown=np.hstack([covariance.unknown, lost]))

        base = view if np.array_equal(freed, view.freed) else view.refit(freed)
        statistic, df, effect, means = compare_items(
            base, studied, self._ranks, covariance_of if test == "wald" else None
        )
        if departures and corrected:
            mean, spread = departures.design_effects.T
            statistic, df = statistic / (mean * spread), df / spread
        p = scipy.special.chdtrc(df, statistic)
        table = pd.DataFrame({"statistic": statistic, "df": df, "p": p}, self._items)
        table = table.assign(p_adjusted=adjusted(p, adjust), effect=effect)
        table["flagged"] = (table["p_adjusted"] < alpha) & (effect >= min_effect)
        table["anchor"] = ~freed & (met.sum(axis=0) > 1)
        names = np.array([*labels, None], object)
        for column, sign in (("harder_for", 1), ("easier_for", -1)):
            lowest = np.nan_to_num(sign * means, nan=np.inf).argmin(axis=1)
            table[column] = pd.Series(names[np.where(studied, lowest, -1)], self._items, object)
        notes = _notes(table, met, labels, testable & lone, studied, search)
        if not (view.estimate.converged and base.estimate.converged):
            notes.append("EM did not converge, so these tests cannot be trusted: raise max_iter")
        for note in notes:
            warnings.warn(note, CalibrationWarning, stacklevel=2)
        return table


def _notes(
    table: pd.DataFrame,
    met: np.ndarray,
    groups: pd.Index,
    lone: np.ndarray,
    studied: np.ndarray,
    searched: bool,
) -> list[str]:
    """Say which items were tested in part or not at all, and whether the anchors are in doubt."""
    items, unmet = table.index, np.flatnonzero(~met.all(axis=1))
    notes = [
        f"group {name_some(groups[[g]])} never met item {name_some(items[~met[g]])}"
        for g in unmet[:5]
    ]
    if notes:
        more = f", and so on for {len(unmet) - 5} more groups" if len(unmet) > 5 else ""
        notes = [f"{'; '.join(notes)}{more}. An item is tested between the groups that met it"]
    if lone.any():
        notes.append(f"item {name_some(items[lone])} is not tested: it alone links some groups")
    if (failed := studied & table["p"].isna().to_numpy()).any():
        notes.append(
            f"item {name_some(items[failed])} has no Wald test, since a group's answers do not "
            'identify its parameters: use test="lr"'
        )
    if searched and (table["flagged"] & table["anchor"]).any() and table["anchor"].mean() <= 0.5:
        notes.append(
            "most items differ between the groups, even some of the anchors, so which group an "
            "item favours depends on the anchors: go by the effects, as with min_effect=0.05, or "
            "name anchors that you trust"
        )
    return notes
