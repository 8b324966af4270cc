"""The ways to make a bank of diagnostic items."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._util.alignment import item_order, numbers_by_attribute, numbers_by_item
from .._util.types import ByLabel, Matrix
from . import reduced_patterns
from .constructors import Constructors
from .diagnosis import check_diagnosis
from .diagnostic_models import MODELS
from .patterns import Hierarchy, Levels, Patterns
from .qmatrix import by_step, check_q, step_starts


class DiagnosticConstructors(Constructors):
    """The class methods of :class:`psycat.ItemBank` for the built-in diagnostic models."""

    @classmethod
    def dina(
        cls,
        q: Matrix,
        guess: ByLabel,
        slip: ByLabel,
        *,
        prior: ByLabel | None = None,
        hierarchy: Hierarchy = None,
        levels: Levels = None,
    ) -> Self:
        r"""Make DINA items: right with probability ``1 - slip`` given all attributes, else `guess`.

        .. math:: P(X = 1) = (1 - s)^\eta g^{1 - \eta}, \qquad \eta = \prod_k \alpha_k^{q_k}

        Parameters
        ----------
        q : DataFrame or array_like
            The Q-matrix, items x attributes. With an index of (item, step) the items are
            sequential, and each step has its own parameters.
        guess, slip : float or one for each item
            P(right | none of the item's attributes) and P(wrong | all of them).
        prior : Series, mapping or array_like, optional
            The share of each pattern, by label or in binary order. Uniform by default.
        hierarchy : list of (prerequisite, dependent), optional
            Pairs of attributes: nobody masters the second without the first. A level of an
            attribute is named as in ``"A1>=2"``.
        levels : int, or a mapping by attribute, optional
            The number of an attribute's levels, 0 included; two by default. `q` then holds the
            least level that an item requires (Chen and de la Torre 2013).

        References
        ----------
        Junker, B. W., and Sijtsma, K. (2001). Cognitive assessment models with few assumptions, and
        connections with nonparametric item response theory. *Applied Psychological Measurement*,
        25, 258-272.

        Examples
        --------
        >>> import psycat
        >>> psycat.ItemBank.dina([[1, 1]], guess=0.2, slip=0.1).table(0).tolist()
        [0.2, 0.2, 0.2, 0.9]
        """
        return cls._between(
            check_q(q, levels=levels), "dina", guess, slip, prior, hierarchy, levels
        )

    @classmethod
    def dino(
        cls,
        q: Matrix,
        guess: ByLabel,
        slip: ByLabel,
        *,
        prior: ByLabel | None = None,
        hierarchy: Hierarchy = None,
        levels: Levels = None,
    ) -> Self:
        r"""Make DINO items, for which any one attribute is enough; arguments as in :meth:`dina`.

        .. math:: P(X = 1) = (1 - s)^w g^{1 - w}, \qquad w = 1 - \prod_k (1 - \alpha_k)^{q_k}

        References
        ----------
        Templin, J. L., and Henson, R. A. (2006). Measurement of psychological disorders using
        cognitive diagnosis models. *Psychological Methods*, 11, 287-305.

        Examples
        --------
        >>> import psycat
        >>> psycat.ItemBank.dino([[1, 1]], guess=0.2, slip=0.1).table(0).tolist()
        [0.2, 0.9, 0.9, 0.9]
        """
        return cls._between(
            check_q(q, levels=levels), "dino", guess, slip, prior, hierarchy, levels
        )

    @classmethod
    def acdm(
        cls,
        q: Matrix,
        intercept: ByLabel | None = None,
        effects: Matrix | None = None,
        *,
        guess: ByLabel | None = None,
        slip: ByLabel | None = None,
        prior: ByLabel | None = None,
        hierarchy: Hierarchy = None,
        levels: Levels = None,
    ) -> Self:
        r"""Make A-CDM items: each mastered attribute adds its effect to the probability.

        .. math:: P(X = 1) = \delta_0 + \sum_k q_k \delta_k \alpha_k

        Parameters
        ----------
        q, prior, hierarchy, levels
            As in :meth:`dina`.
        intercept : float or one for each item
            The value with none of the item's attributes.
        effects : float, or DataFrame or array_like of items x attributes
            What each attribute adds. Cells that `q` does not require are ignored.
        guess, slip : float or one for each item
            Instead of `intercept` and `effects`: the two ends, with equal effects in between.

        References
        ----------
        de la Torre, J. (2011). The generalized DINA model framework. *Psychometrika*, 76, 179-199.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.acdm([[1, 1]], intercept=0.1, effects=[[0.5, 0.3]])
        >>> bank.table(0).round(2).tolist()
        [0.1, 0.4, 0.6, 0.9]
        """
        return cls._additive(q, "acdm", intercept, effects, guess, slip, prior, hierarchy, levels)

    @classmethod
    def llm(
        cls,
        q: Matrix,
        intercept: ByLabel | None = None,
        effects: Matrix | None = None,
        *,
        guess: ByLabel | None = None,
        slip: ByLabel | None = None,
        prior: ByLabel | None = None,
        hierarchy: Hierarchy = None,
        levels: Levels = None,
    ) -> Self:
        r"""Make LLM items: as :meth:`acdm`, with `intercept` and `effects` on the logit scale.

        .. math:: \operatorname{logit} P(X = 1) = \delta_0 + \sum_k q_k \delta_k \alpha_k

        References
        ----------
        Maris, E. (1999). Estimating multiple classification latent class models. *Psychometrika*,
        64, 187-212.

        Examples
        --------
        >>> import psycat
        >>> psycat.ItemBank.llm([[1, 1]], intercept=-2, effects=2).table(0).round(2).tolist()
        [0.12, 0.5, 0.5, 0.88]
        """
        return cls._additive(q, "llm", intercept, effects, guess, slip, prior, hierarchy, levels)

    @classmethod
    def rrum(
        cls,
        q: Matrix,
        pi_star: ByLabel | None = None,
        r_star: Matrix | None = None,
        *,
        guess: ByLabel | None = None,
        slip: ByLabel | None = None,
        prior: ByLabel | None = None,
        hierarchy: Hierarchy = None,
        levels: Levels = None,
    ) -> Self:
        r"""Make R-RUM items: the probability is `pi_star` times each lacking attribute's `r_star`.

        .. math:: P(X = 1) = \pi^* \prod_k (r^*_k)^{q_k (1 - \alpha_k)}

        Parameters
        ----------
        q, prior, hierarchy, levels
            As in :meth:`dina`.
        pi_star : float or one for each item
            The probability with all of the item's attributes.
        r_star : float, or DataFrame or array_like of items x attributes
            The penalty for lacking each attribute. Cells that `q` does not require are ignored.
        guess, slip : float or one for each item
            Instead of `pi_star` and `r_star`: the two ends, with equal penalties in between.

        References
        ----------
        Hartz, S. M. (2002). A Bayesian framework for the unified model for assessing cognitive
        abilities: Blending theory with practicality. Doctoral dissertation, University of Illinois
        at Urbana-Champaign.

        Examples
        --------
        >>> import psycat
        >>> psycat.ItemBank.rrum([[1, 1]], pi_star=0.8, r_star=0.5).table(0).round(2).tolist()
        [0.2, 0.4, 0.4, 0.8]
        """
        q = check_q(q, levels=levels)
        if _gives_ends(guess, slip, pi_star=pi_star, r_star=r_star):
            return cls._between(q, "rrum", guess, slip, prior, hierarchy, levels)
        top = numbers_by_item(pi_star, q.index, "pi_star", 0, 1)
        penalties = numbers_by_attribute(r_star, q.clip(upper=1), "r_star")
        tables = reduced_patterns.from_penalties(q.to_numpy().clip(max=1), top, penalties)
        return cls._diagnostic(q, tables, "rrum", prior, hierarchy, levels)

    @classmethod
    def gdina(
        cls,
        q: Matrix,
        tables: ByLabel | None = None,
        *,
        deltas: ByLabel | None = None,
        guess: ByLabel | None = None,
        slip: ByLabel | None = None,
        models: ByLabel = "gdina",
        prior: ByLabel | None = None,
        hierarchy: Hierarchy = None,
        levels: Levels = None,
    ) -> Self:
        r"""Make G-DINA items, with a probability for each combination of their own attributes.

        Over the attributes that an item requires,

        .. math:: P(X = 1) = \delta_0 + \sum_k \delta_k \alpha_k
           + \sum_{k < l} \delta_{kl} \alpha_k \alpha_l + \dots

        Parameters
        ----------
        q, prior, hierarchy, levels
            As in :meth:`dina`.
        tables : sequence or mapping by item
            For an item with k attributes, its 2^k probabilities: in binary order (00, 01, 10, 11,
            its first attribute first), or as a mapping from those labels.
        deltas : sequence or mapping by item
            Instead of `tables`, in the same form: the intercept (00), the main effects (01, 10)
            and the interactions (11).
        guess, slip : float or one for each item
            Instead of either: the two ends, with equal steps in between.
        models : str or one for each item
            The simpler model that a table follows, if any. One that it does not is refused.

        References
        ----------
        de la Torre, J. (2011). The generalized DINA model framework. *Psychometrika*, 76, 179-199.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.gdina([[1, 1]], deltas=[[0.1, 0.1, 0.2, 0.5]])
        >>> bank.table(0).round(2).tolist()
        [0.1, 0.2, 0.3, 0.9]
        """
        q = check_q(q, levels=levels)
        if tables is not None and deltas is not None:
            raise ValueError("give tables or deltas, not both")
        if _gives_ends(guess, slip, tables=deltas if tables is None else tables):
            return cls._between(q, "gdina", guess, slip, prior, hierarchy, levels)
        if deltas is None:
            joined = reduced_patterns.join_tables(q.clip(upper=1), tables, "tables")
        else:
            effects = reduced_patterns.join_tables(q.clip(upper=1), deltas, "deltas")
            joined = reduced_patterns.subset_sums(q.to_numpy().clip(max=1), effects, 1)
        return cls._diagnostic(q, joined, models, prior, hierarchy, levels, check_models=True)

    @classmethod
    def from_probabilities(
        cls,
        q: Matrix,
        p: Matrix,
        prior: ByLabel | None = None,
        *,
        models: ByLabel = "gdina",
        hierarchy: Hierarchy = None,
        levels: Levels = None,
    ) -> Self:
        """Make items from their probability of a right answer under every pattern.

        Parameters
        ----------
        q, prior, hierarchy, levels
            As in :meth:`dina`.
        p : DataFrame or array_like
            Items x patterns. Columns are labelled "000", "001", ... in any order, or unlabelled
            and in that order. An item may depend only on the attributes that `q` gives it.
        models : str or one for each item
            As in :meth:`gdina`.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.from_probabilities([[1, 0]], [[0.2, 0.2, 0.9, 0.9]])
        >>> bank.table(0).tolist()
        [0.2, 0.9]
        """
        q = check_q(q, levels=levels)
        if isinstance(p, pd.DataFrame) and q.index.equals(pd.RangeIndex(len(p))):
            q = q if p.index.dtype.kind in "iu" else check_q(q.set_axis(p.index), levels=levels)
        patterns = Patterns(q.columns, hierarchy, levels)
        tables = reduced_patterns.from_dense(q, p, patterns)
        hierarchy = patterns.hierarchy
        return cls._diagnostic(q, tables, models, prior, hierarchy, levels, check_models=True)

    @classmethod
    def from_steps(
        cls,
        q: pd.DataFrame,
        p: pd.DataFrame,
        prior: ByLabel | None = None,
        *,
        models: ByLabel = "gdina",
        hierarchy: Hierarchy = None,
        levels: Levels = None,
    ) -> Self:
        r"""Make sequential G-DINA items (Ma and de la Torre 2016), scored by the steps passed.

        With :math:`S_x` the probability of passing step x once the earlier ones are passed,
        :math:`P(X = x) = (1 - S_{x+1}) \prod_{v \le x} S_v`.

        Parameters
        ----------
        q : DataFrame
            The attributes of each (item, step), steps counting from 1; or of each item, for all
            of its steps. Item and step may be the index or columns.
        p : DataFrame
            :math:`S_x` by (item, step), with a column for each pattern.
        prior, models, hierarchy, levels
            As in :meth:`from_probabilities`.

        References
        ----------
        Ma, W., and de la Torre, J. (2016). A sequential cognitive diagnosis model for polytomous
        responses. *British Journal of Mathematical and Statistical Psychology*, 69, 253-275.

        Examples
        --------
        >>> import pandas as pd, psycat
        >>> steps = pd.MultiIndex.from_tuples([("essay", 1), ("essay", 2)])
        >>> q = pd.DataFrame([[1, 0], [0, 1]], steps, ["plan", "argue"])
        >>> p = pd.DataFrame([[0.2, 0.2, 0.9, 0.9], [0.1, 0.8, 0.1, 0.8]], steps)
        >>> psycat.ItemBank.from_steps(q, p).table("essay")["11"].round(2).tolist()
        [0.1, 0.18, 0.72]
        """
        q, p = pd.DataFrame(q), by_step(pd.DataFrame(p), "p")
        if q.index.nlevels == 1 and "step" not in q.columns.astype(str).str.lower():
            items, firsts = step_starts(p.index)
            q = check_q(q, levels=levels, may_be_wide=True)
            q = q.iloc[item_order(q.index, items, "the Q-matrix").repeat(np.diff(firsts))]
            q = q.set_axis(p.index)
        options: dict[str, Any] = {"models": models, "hierarchy": hierarchy, "levels": levels}
        return cls.from_probabilities(by_step(q, "the Q-matrix"), p, prior, **options)

    @classmethod
    def _diagnostic(
        cls,
        q: pd.DataFrame,
        tables: np.ndarray,
        models: ByLabel,
        prior: ByLabel | None,
        hierarchy: Hierarchy,
        levels: Levels,
        check_models: bool = False,
    ) -> Self:
        diagnosis = check_diagnosis(q, tables, models, prior, hierarchy, levels)
        if check_models and (diagnosis.models != "gdina").any():
            diagnosis.check_models(q.index)
        return cls(step_starts(q.index)[0], diagnosis)

    @classmethod
    def _between(
        cls,
        q: pd.DataFrame,
        model: str,
        guess: Any,
        slip: Any,
        prior: Any,
        hierarchy: Hierarchy,
        levels: Levels,
    ) -> Self:
        low = numbers_by_item(guess, q.index, "guess", 0, 1)
        high = 1 - numbers_by_item(slip, q.index, "slip", 0, 1)
        tables = reduced_patterns.between_ends(q.to_numpy().clip(max=1), model, low, high)
        return cls._diagnostic(q, tables, model, prior, hierarchy, levels)

    @classmethod
    def _additive(
        cls,
        q: Matrix,
        model: str,
        intercept: Any,
        effects: Any,
        guess: Any,
        slip: Any,
        prior: Any,
        hierarchy: Hierarchy,
        levels: Levels,
    ) -> Self:
        q = check_q(q, levels=levels)
        if _gives_ends(guess, slip, intercept=intercept, effects=effects):
            return cls._between(q, model, guess, slip, prior, hierarchy, levels)
        tables = reduced_patterns.from_effects(
            q.to_numpy().clip(max=1),
            MODELS[model].link,
            numbers_by_item(intercept, q.index, "intercept"),
            numbers_by_attribute(effects, q.clip(upper=1), "effects"),
        )
        return cls._diagnostic(q, tables, model, prior, hierarchy, levels)


def _gives_ends(guess: ByLabel, slip: ByLabel, **natural: Any) -> bool:
    """Return whether the caller gave `guess` and `slip`, rather than the `natural` parameters."""
    ends = {value is not None for value in (guess, slip)}
    own = {value is not None for value in natural.values()}
    if (ends, own) not in (({True}, {False}), ({False}, {True})):
        raise ValueError(f"give either {' and '.join(natural)}, or guess and slip")
    return True in ends
