"""The ways to make an item bank from a model's parameters."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from .._util.alignment import numbers_by_attribute, numbers_by_item
from .._util.labels import check_unique
from . import item_models
from .parts import Ability, Diagnosis, check_ability, check_diagnosis
from .patterns import Hierarchy, Patterns
from .qmatrix import check_q


class Constructors:
    """The class methods of :class:`psycat.ItemBank`."""

    def __init__(
        self, items: pd.Index, diagnosis: Diagnosis | None = None, ability: Ability | None = None
    ) -> None:
        raise NotImplementedError

    @classmethod
    def dina(
        cls, q: Any, guess: Any, slip: Any, *, prior: Any = None, hierarchy: Hierarchy = None
    ) -> Self:
        """Make DINA items: right with probability ``1 - slip`` given all attributes, else `guess`.

        Parameters
        ----------
        q : DataFrame or array_like
            The Q-matrix, items x attributes.
        guess, slip : float or one for each item
            P(right | none of the item's attributes) and P(wrong | all of them).
        prior : Series, mapping or array_like, optional
            The share of each pattern, by label or in binary order. Uniform by default.
        hierarchy : list of (prerequisite, dependent), optional
            Pairs of attributes: nobody masters the second without the first.
        """
        return cls._between(check_q(q), "dina", guess, slip, prior, hierarchy)

    @classmethod
    def dino(
        cls, q: Any, guess: Any, slip: Any, *, prior: Any = None, hierarchy: Hierarchy = None
    ) -> Self:
        """Make DINO items, for which any one attribute is enough; arguments as in :meth:`dina`."""
        return cls._between(check_q(q), "dino", guess, slip, prior, hierarchy)

    @classmethod
    def acdm(
        cls,
        q: Any,
        intercept: Any = None,
        effects: Any = None,
        *,
        guess: Any = None,
        slip: Any = None,
        prior: Any = None,
        hierarchy: Hierarchy = None,
    ) -> Self:
        """Make A-CDM items: the probability is `intercept` plus the mastered attributes' `effects`.

        Parameters
        ----------
        q, prior, hierarchy
            As in :meth:`dina`.
        intercept : float or one for each item
            The value with none of the item's attributes.
        effects : float, or DataFrame or array_like of items x attributes
            What each attribute adds. Cells that `q` does not require are ignored.
        guess, slip : float or one for each item
            Instead of `intercept` and `effects`: the two ends, with equal effects in between.
        """
        return cls._additive(q, "acdm", intercept, effects, guess, slip, prior, hierarchy)

    @classmethod
    def llm(
        cls,
        q: Any,
        intercept: Any = None,
        effects: Any = None,
        *,
        guess: Any = None,
        slip: Any = None,
        prior: Any = None,
        hierarchy: Hierarchy = None,
    ) -> Self:
        """Make LLM items: as :meth:`acdm`, with `intercept` and `effects` on the logit scale."""
        return cls._additive(q, "llm", intercept, effects, guess, slip, prior, hierarchy)

    @classmethod
    def rrum(
        cls,
        q: Any,
        pi_star: Any = None,
        r_star: Any = None,
        *,
        guess: Any = None,
        slip: Any = None,
        prior: Any = None,
        hierarchy: Hierarchy = None,
    ) -> Self:
        """Make R-RUM items: the probability is `pi_star` times each lacking attribute's `r_star`.

        Parameters
        ----------
        q, prior, hierarchy
            As in :meth:`dina`.
        pi_star : float or one for each item
            The probability with all of the item's attributes.
        r_star : float, or DataFrame or array_like of items x attributes
            The penalty for lacking each attribute. Cells that `q` does not require are ignored.
        guess, slip : float or one for each item
            Instead of `pi_star` and `r_star`: the two ends, with equal penalties in between.
        """
        q = check_q(q)
        if _gives_ends(guess, slip, pi_star=pi_star, r_star=r_star):
            return cls._between(q, "rrum", guess, slip, prior, hierarchy)
        top = numbers_by_item(pi_star, q.index, "pi_star", 0, 1)
        penalties = numbers_by_attribute(r_star, q, "r_star")
        tables = item_models.from_penalties(q.to_numpy(), top, penalties)
        return cls(q.index, check_diagnosis(q, tables, "rrum", prior, hierarchy))

    @classmethod
    def gdina(
        cls,
        q: Any,
        tables: Any = None,
        *,
        deltas: Any = None,
        guess: Any = None,
        slip: Any = None,
        models: Any = "gdina",
        prior: Any = None,
        hierarchy: Hierarchy = None,
    ) -> Self:
        """Make G-DINA items, with a probability for each combination of their own attributes.

        Parameters
        ----------
        q, prior, hierarchy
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
            The simpler model that a table follows, if any. It is kept as a label.
        """
        q = check_q(q)
        if tables is not None and deltas is not None:
            raise ValueError("give tables or deltas, not both")
        if _gives_ends(guess, slip, tables=deltas if tables is None else tables):
            return cls._between(q, "gdina", guess, slip, prior, hierarchy)
        if deltas is None:
            joined = item_models.join_tables(q, tables, "tables")
        else:
            effects = item_models.join_tables(q, deltas, "deltas")
            joined = item_models.subset_sums(q.to_numpy(), effects, 1)
        return cls(q.index, check_diagnosis(q, joined, models, prior, hierarchy))

    @classmethod
    def from_probabilities(
        cls,
        q: Any,
        p: Any,
        prior: Any = None,
        *,
        models: Any = "gdina",
        hierarchy: Hierarchy = None,
    ) -> Self:
        """Make items from their probability of a right answer under every pattern.

        Parameters
        ----------
        q, prior, hierarchy
            As in :meth:`dina`.
        p : DataFrame or array_like
            Items x patterns. Columns are labelled "000", "001", ... in any order, or unlabelled
            and in that order. An item may depend only on the attributes that `q` gives it.
        models : str or one for each item
            As in :meth:`gdina`.
        """
        q = check_q(q)
        if isinstance(p, pd.DataFrame) and q.index.equals(pd.RangeIndex(len(p))):
            q = q if p.index.dtype.kind in "iu" else check_q(q.set_axis(p.index))
        patterns = Patterns(q.columns, hierarchy)
        tables = item_models.from_dense(q, p, patterns)
        return cls(q.index, check_diagnosis(q, tables, models, prior, patterns.hierarchy))

    @classmethod
    def irt(
        cls,
        a: Any = 1.0,
        b: Any = None,
        c: Any = 0.0,
        *,
        items: Any = None,
        theta_mean: float = 0.0,
        theta_sd: float = 1.0,
    ) -> Self:
        """Make items that measure ability only: ``P = c + (1 - c) / (1 + exp(-a (theta - b)))``.

        Parameters
        ----------
        a, b, c : float or one for each item
            Slope, difficulty and lower asymptote. `b` alone makes Rasch items; `a` and `b`, 2PL.
        items : sequence, optional
            The labels. By default those of the parameters, or 0, 1, 2, ...
        theta_mean, theta_sd : float
            The normal prior of the ability.
        """
        if items is None:
            given = [pd.Series(v) if isinstance(v, Mapping) else v for v in (a, b, c)]
            labelled = (values.index for values in given if isinstance(values, pd.Series))
            items = next(labelled, pd.RangeIndex(max(np.size(values) for values in given)))
        labels = pd.Index(items).to_flat_index()
        check_unique(labels, "this item")
        if labels.empty:
            raise ValueError("a bank needs at least one item")
        return cls(labels, ability=check_ability(labels, a, b, c, theta_mean, theta_sd))

    @classmethod
    def _between(
        cls, q: pd.DataFrame, model: str, guess: Any, slip: Any, prior: Any, hierarchy: Hierarchy
    ) -> Self:
        low = numbers_by_item(guess, q.index, "guess", 0, 1)
        high = 1 - numbers_by_item(slip, q.index, "slip", 0, 1)
        tables = item_models.between_ends(q.to_numpy(), model, low, high)
        return cls(q.index, check_diagnosis(q, tables, model, prior, hierarchy))

    @classmethod
    def _additive(
        cls,
        q: Any,
        model: str,
        intercept: Any,
        effects: Any,
        guess: Any,
        slip: Any,
        prior: Any,
        hierarchy: Hierarchy,
    ) -> Self:
        q = check_q(q)
        if _gives_ends(guess, slip, intercept=intercept, effects=effects):
            return cls._between(q, model, guess, slip, prior, hierarchy)
        tables = item_models.from_effects(
            q.to_numpy(),
            item_models.MODELS[model].link,
            numbers_by_item(intercept, q.index, "intercept"),
            numbers_by_attribute(effects, q, "effects"),
        )
        return cls(q.index, check_diagnosis(q, tables, model, prior, hierarchy))


def _gives_ends(guess: Any, slip: Any, **natural: Any) -> bool:
    """Return whether the caller gave `guess` and `slip`, rather than the `natural` parameters."""
    ends = {value is not None for value in (guess, slip)}
    own = {value is not None for value in natural.values()}
    if (ends, own) not in (({True}, {False}), ({False}, {True})):
        raise ValueError(f"give either {' and '.join(natural)}, or guess and slip")
    return True in ends
