"""The ways to make a bank from any model's parameters, and from those of the IRT models."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from .._util.alignment import by_item, item_order
from .._util.labels import check_unique
from .._util.types import ByLabel, Labels, Matrix
from .ability import Ability, check_logistic
from .ability_models import ABILITY_MODELS
from .diagnosis import Diagnosis, from_item_models
from .diagnostic_models import MODELS
from .item_model import ItemModel, name_models
from .parameter_tables import gather_parameters
from .patterns import Hierarchy, Levels, Patterns
from .qmatrix import check_q


class Constructors:
    """Class methods of :class:`psycat.ItemBank`."""

    def __init__(
        self, items: pd.Index, diagnosis: Diagnosis | None = None, ability: Ability | None = None
    ) -> None:
        raise NotImplementedError

    @classmethod
    def irt(
        cls,
        a: ByLabel = 1.0,
        b: ByLabel | None = None,
        c: ByLabel = 0.0,
        d: ByLabel = 1.0,
        *,
        items: Labels | None = None,
        theta_mean: float = 0.0,
        theta_sd: float = 1.0,
    ) -> Self:
        """Make right-or-wrong items of ability: ``P = c + (d - c) / (1 + exp(-a (theta - b)))``.

        Parameters
        ----------
        a, b, c, d : float or one for each item
            Slope, difficulty, and lower and upper asymptote. `b` alone makes Rasch items; with
            `a`, two-parameter logistic (2PL) ones; with `c`, 3PL; and with `d`, 4PL.
        items : sequence, optional
            The labels. By default those of the parameters, or 0, 1, 2, ...
        theta_mean, theta_sd : float
            The normal prior of the ability.

        References
        ----------
        Lord, F. M. (1980). Applications of Item Response Theory to Practical Testing Problems.
        Erlbaum.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.irt(a=[2.0, 0.5], b=[0.3, 0.0])
        >>> bank.curves([0.3])[0.3].round(2).tolist()
        [0.5, 0.5, 0.46, 0.54]
        """
        labels = _item_labels(items, a, b, c, d)
        ability = check_logistic(labels, a, b, c, d).with_prior(theta_mean, theta_sd)
        return cls(labels, ability=ability.check(labels))

    @classmethod
    def grm(
        cls,
        a: ByLabel,
        b: Matrix,
        *,
        items: Labels | None = None,
        theta_mean: float = 0.0,
        theta_sd: float = 1.0,
    ) -> Self:
        r"""Make graded response items (Samejima 1969), scored from 0 to their number of steps.

        .. math:: P(X \ge x) = 1 / (1 + e^{-a (\theta - b_x)})

        Parameters
        ----------
        a : float or one for each item
            The slope.
        b : DataFrame or array_like
            Items x steps: the rising thresholds, and NaN where an item has fewer.
        items, theta_mean, theta_sd
            As in :meth:`irt`.

        References
        ----------
        Samejima, F. (1969). Estimation of Latent Ability Using a Response Pattern of Graded Scores.
        Psychometrika Monograph 17.

        Examples
        --------
        >>> import numpy as np, psycat
        >>> bank = psycat.ItemBank.grm(a=1.5, b=[[-1.0, 0.0, 1.0], [0.5, np.nan, np.nan]])
        >>> bank.n_categories.tolist()
        [4, 2]
        """
        return cls._by_step("grm", {"a": a}, {"b": b}, items, theta_mean, theta_sd)

    @classmethod
    def gpcm(
        cls,
        a: ByLabel = 1.0,
        b: Matrix | None = None,
        *,
        items: Labels | None = None,
        theta_mean: float = 0.0,
        theta_sd: float = 1.0,
    ) -> Self:
        r"""Make generalised partial credit items (Muraki 1992); with `b` alone, partial credit.

        .. math:: P(X = x) \propto \exp \sum_{v \le x} a (\theta - b_v)

        The arguments are those of :meth:`grm`, but the steps' difficulties may have any order.

        References
        ----------
        Muraki, E. (1992). A generalized partial credit model: Application of an EM algorithm.
        *Applied Psychological Measurement*, 16, 159-176.

        Masters, G. N. (1982). A Rasch model for partial credit scoring. *Psychometrika*, 47,
        149-174.

        Examples
        --------
        >>> import psycat
        >>> psycat.ItemBank.gpcm(b=[[0.0, 0.0]]).curves([0.0])[0.0].round(2).tolist()
        [0.33, 0.33, 0.33]
        """
        model = "pcm" if isinstance(a, int | float) and a == 1 else "gpcm"
        return cls._by_step(model, {"a": a}, {"b": b}, items, theta_mean, theta_sd)

    @classmethod
    def nominal(
        cls,
        a: Matrix,
        c: Matrix,
        *,
        items: Labels | None = None,
        theta_mean: float = 0.0,
        theta_sd: float = 1.0,
    ) -> Self:
        r"""Make nominal response items (Bock 1972), whose categories have no order.

        .. math:: P(X = x) \propto \exp(a_x \theta + c_x)

        Parameters
        ----------
        a, c : DataFrame or array_like
            Items x categories: slopes and intercepts, and NaN where an item has fewer. They are
            kept less those of category 0. :meth:`with_categories` names the categories.
        items, theta_mean, theta_sd
            As in :meth:`irt`.

        References
        ----------
        Bock, R. D. (1972). Estimating item parameters and latent ability when responses are scored
        in two or more nominal categories. *Psychometrika*, 37, 29-51.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.nominal(a=[[0, -1, 2]], c=[[0, 0, 0]])
        >>> bank = bank.with_categories(["A", "B", "C"])
        >>> psycat.score(bank, [["B"], ["C"]])["theta"].values.round(1)
        array([-0.7,  0.8])
        """
        tables = {"a": _by_column(a, "a"), "c": _by_column(c, "c")}
        relative = {name: t.iloc[:, 1:].sub(t.iloc[:, 0], axis=0) for name, t in tables.items()}
        return cls._by_step("nominal", {}, relative, items, theta_mean, theta_sd)

    @classmethod
    def from_parameters(
        cls,
        model: str | ItemModel | ByLabel,
        parameters: pd.DataFrame | Mapping[str, ByLabel],
        q: Matrix | None = None,
        *,
        n_categories: ByLabel | None = None,
        items: Labels | None = None,
        hierarchy: Hierarchy = None,
        levels: Levels = None,
    ) -> Self:
        """Make items of any models, your own included, from their parameters by name.

        Parameters
        ----------
        model : str or ItemModel, or one for each item
            Models of ability or, with `q`, of attributes.
        parameters : DataFrame or mapping
            A column for each parameter that :meth:`ItemModel.start` names, with NaN for the items
            that have none such. A column ``model``, as :meth:`parameters` gives, is passed over.
        q : DataFrame or array_like, optional
            The Q-matrix, items x attributes.
        n_categories : int or one for each item, optional
            The number of scores. By default it follows from the parameters that an item has.
        items : sequence, optional
            The labels. By default those of `q` or of the parameters, or 0, 1, 2, ...
        hierarchy, levels
            As in :meth:`dina`. :meth:`with_prior` sets the priors.

        Examples
        --------
        >>> import psycat
        >>> table = {"a": [1.2, 0.8], "b": [0.0, None], "b1": [None, -1.0], "b2": [None, 1.0]}
        >>> psycat.ItemBank.from_parameters(["2pl", "grm"], table).n_categories.tolist()
        [2, 3]
        """
        table = {str(name): values for name, values in parameters.items() if name != "model"}
        if q is None:
            if hierarchy is not None or levels is not None:
                raise ValueError("hierarchy and levels belong to a diagnostic model: give q too")
            labels = _item_labels(items, *table.values())
            given = by_item(model, labels, "model").tolist()
            names, own = name_models(given, ABILITY_MODELS, "ability")
            known = {**ABILITY_MODELS, **own}
            found = gather_parameters(table, labels, names, known, n_categories)
            return cls(labels, ability=Ability(names, *found, own=own).check(labels))
        matrix = check_q(q, levels=levels)
        if matrix.index.nlevels > 1:
            raise ValueError("q must have one row an item; for one a step, use from_steps")
        if items is not None or matrix.index.equals(pd.RangeIndex(len(matrix))):
            items = _item_labels(items, np.empty(len(matrix)), *table.values())
            matrix = matrix.iloc[item_order(matrix.index, items, "the Q-matrix")].set_axis(items)
        patterns = Patterns(matrix.columns, hierarchy, levels)
        names, own = name_models(
            by_item(model, matrix.index, "model").tolist(), MODELS, "attributes"
        )
        binary = patterns.to_binary_q(matrix.to_numpy())
        known = {**MODELS, **own}
        found = gather_parameters(
            table, matrix.index, names, known, n_categories, binary.sum(axis=1)
        )
        return cls(
            matrix.index, from_item_models(matrix.index, binary, patterns, names, own, *found)
        )

    @classmethod
    def _by_step(
        cls,
        model: str,
        single: dict[str, Any],
        tables: Mapping[str, Matrix | None],
        items: Labels | None,
        mean: float,
        sd: float,
    ) -> Self:
        """Make items from `single` parameters, and `tables` of one for each step."""
        for name, table in tables.items():
            columns = (column for _, column in _by_column(table, name).items())
            single |= {f"{name}{step}": column for step, column in enumerate(columns, 1)}
        labels = _item_labels(items, *single.values())
        names = np.full(len(labels), model, object)
        ability = Ability(names, *gather_parameters(single, labels, names, ABILITY_MODELS, None))
        return cls(labels, ability=ability.with_prior(mean, sd).check(labels))


def _by_column(table: Any, name: str) -> pd.DataFrame:
    """Return items x steps; rows of unequal length are padded with NaN."""
    if isinstance(table, Mapping):
        table = _padded(list(table.values()), list(table))
    if (
        table is None
        or np.isscalar(table)
        or not len(table)
        or np.ndim(np.asarray(table, object)[0]) != 1
    ):
        raise ValueError(f"{name} must be a table with a row for each item")
    return _padded(table) if isinstance(table, list | tuple) else pd.DataFrame(table)


def _padded(rows: Sequence[Any], index: list[Any] | None = None) -> pd.DataFrame:
    """Return `rows`, which may differ in length, as a table."""
    if all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        rows = [dict(enumerate(row)) for row in rows]
    return pd.DataFrame(rows, index)


def _item_labels(items: Labels | None, *parameters: Any) -> pd.Index:
    """Return `items`, or else the labels of the first of `parameters` that has any."""
    if items is None:
        given = [pd.Series(v) if isinstance(v, Mapping) else v for v in parameters]
        indexes = (values.index for values in given if isinstance(values, pd.Series))
        labelled = (index for index in indexes if not index.equals(pd.RangeIndex(len(index))))
        items = next(labelled, pd.RangeIndex(max(map(np.size, given), default=0)))
    labels = pd.Index(items).to_flat_index()
    check_unique(labels, "this item")
    if labels.empty:
        raise ValueError("a bank needs at least one item")
    return labels
