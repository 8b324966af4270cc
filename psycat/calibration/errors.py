"""Standard errors of a calibration's parameters."""

import functools

import numpy as np
import pandas as pd

from .._util.checks import check_choice
from .._util.types import ByLabel
from ..diagnostics.clusters import Clusters, check_clusters
from ..diagnostics.uncertainty import METHODS, Covariance, find_covariance, with_intervals
from .fitted import FittedModel, check_level


class StandardErrors(FittedModel):
    """The methods of a calibration that rest on the information matrix."""

    def standard_errors(
        self,
        method: str = "observed",
        level: float = 0.95,
        *,
        clusters: ByLabel | None = None,
        strata: ByLabel | None = None,
    ) -> pd.DataFrame:
        r"""Return the estimated item parameters, with standard errors and intervals.

        These are the bank's parameters. For a pooled bank the errors are posterior standard
        deviations, from the information of the answers and of the priors together.

        Parameters
        ----------
        method : {"observed", "opg", "opg_items", "opg_by_item"}
            The observed information, or the outer product of the examinees' gradients: in all
            parameters, in the item parameters alone, or in one item's at a time. Those three are
            types 3, 2 and 1 of R's GDINA. They need many more examinees than parameters.
        level : float
            The coverage of the intervals.
        clusters, strata : Series or array_like, optional
            Each examinee's cluster, such as a class or school, if the sample was drawn by
            clusters; and each one's stratum. The errors are then the sandwich estimate between
            clusters, and the intervals use Student's t on clusters less strata degrees of freedom.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `se`, `lower` and `upper` by item and parameter. The `se` is NaN where
            the answers do not identify the parameter. Sequential items are also by step, and
            if any item was freed, all are by group, which is ``"all"`` for a shared one.

        See Also
        --------
        population

        Notes
        -----
        With :math:`L_i` an examinee's likelihood and :math:`s_i` the gradient of its logarithm, the
        observed information is :math:`\sum_i w_i (s_i s_i^\top - \nabla^2 L_i / L_i)`.

        References
        ----------
        Louis, T. A. (1982). Finding the observed information matrix when using the EM algorithm.
        *Journal of the Royal Statistical Society B*, 44, 226-233.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> fit.standard_errors().loc[6].index.tolist()
        ['P(00)', 'P(01)', 'P(10)', 'P(11)']
        """
        fit, level = self._of_bank, check_level(level)
        view, covariance = fit._view, fit._covariance(method, clusters, strata)
        rows, quantities, variances = [], [], []
        for column in np.flatnonzero(view.free).tolist():
            places = [each.places[each.of_column(column)] for each in view.derivatives]
            shared = all(np.array_equal(own, places[0]) for own in places[1:])
            for group, own in enumerate(places[:1] if shared else places):
                quantities.append(view.item_quantities(column, group))
                variances.append(np.diag(covariance.of(quantities[-1].gradients, own)))
                rows += [(column, -1 if shared else group)] * len(variances[-1])
        columns, groups = np.reshape(rows, (-1, 2)).T.astype(int)
        labels = fit._columns[columns]
        index = {name: labels.get_level_values(name) for name in labels.names}
        if self._groups is not None and (groups >= 0).any():
            index["group"] = np.array([*self._groups, "all"], object)[groups]
        index["parameter"] = [name for own in quantities for name in own.names]
        labels, pooled = (
            pd.MultiIndex.from_arrays(list(index.values()), names=list(index)),
            self.estimation == "pooled",
        )
        return with_intervals(quantities, variances, level, labels, covariance.df, pooled)

    def population(
        self,
        method: str = "observed",
        level: float = 0.95,
        *,
        clusters: ByLabel | None = None,
        strata: ByLabel | None = None,
    ) -> pd.DataFrame:
        """Return the parameters of the population, as :meth:`standard_errors` does the items'.

        These are each attribute's share of masters, then the size of each class (named by its
        first pattern) or the higher-order curves; or the mean and spread of ability.
        With groups, the rows are by group and parameter.

        See Also
        --------
        standard_errors, groups

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
        >>> answers, _ = psycat.generate_responses(bank, 1000, rng=0)
        >>> fit = psycat.calibrate(answers, bank.q)
        >>> float(fit.population().at["masters of A1", "estimate"].round(1))
        0.5
        """
        fit, level = self._of_bank, check_level(level)
        tables, covariance = [], fit._covariance(method, clusters, strata)
        for group, derivatives in enumerate(fit._view.derivatives):
            quantities = fit._view.population_quantities(group)
            own = derivatives.places[len(derivatives.columns) :]
            variances = np.diag(covariance.of(quantities.gradients, own))
            index = pd.Index(quantities.names, name="parameter")
            given = level, index, covariance.df, self.estimation == "pooled"
            tables.append(with_intervals([quantities], [variances], *given))
        if self._groups is None:
            return tables[0]
        return pd.concat(tables, keys=self._groups, names=["group"])

    @functools.cached_property
    def _covariances(self) -> dict[str, Covariance]:
        return {}

    @property
    def _prior_information(self) -> np.ndarray | None:
        return getattr(self._view, "prior_information", None)  # which a pooled estimate has

    def _clusters(self, clusters: ByLabel | None, strata: ByLabel | None) -> Clusters | None:
        return check_clusters(clusters, strata, self._examinees, self._used, self._view.mixtures)

    def _covariance(
        self, method: str, clusters: ByLabel | None = None, strata: ByLabel | None = None
    ) -> Covariance:
        method, view = check_choice(method, METHODS, "method"), self._view
        given = view.mixtures, view.derivatives, method
        if design := self._clusters(clusters, strata):
            return find_covariance(*given, design, self._prior_information)
        if method not in self._covariances:
            self._covariances[method] = find_covariance(*given, None, self._prior_information)
        return self._covariances[method]
