"""Tests of a simpler model: by likelihood ratio for a fit, and by Wald for an item."""

import numpy as np
import pandas as pd
import scipy

from .._util.labels import locate
from ..diagnostics.significance import adjusted
from ..diagnostics.uncertainty import Covariance
from ..models.item_models import MODELS
from .ability import IRT_MODELS
from .items import ADDITIVE, TWO_GROUPS, Shape
from .views import AbilityView, DiagnosticView, View, link_derivatives

_DISTRIBUTIONS = ("independent", "higher_order", "saturated")


def wald_tests(view: DiagnosticView, covariance: Covariance, labels: pd.Index) -> pd.DataFrame:
    """Test each simpler model of each G-DINA item (de la Torre and Lee 2013)."""
    rows = []
    for item in np.flatnonzero(view.free).tolist():
        shape, p = view.item(item, 0)
        if shape.model != "gdina":
            continue
        own = np.flatnonzero(view.derivatives[0].columns == item)
        for model in (*TWO_GROUPS, *ADDITIVE):
            restrictions = scipy.linalg.null_space(_design(model, shape).T).T
            if len(restrictions):
                gap = restrictions @ MODELS[model].link.to_scale(p)
                spread = covariance.of(restrictions / link_derivatives(model, p)[0], own)
                known = not np.isnan(spread).any()
                statistic = gap @ np.linalg.lstsq(spread, gap)[0] if known else np.nan
                rows.append((labels[item], model, statistic, len(gap)))
    table = pd.DataFrame(rows, columns=["item", "model", "statistic", "df"])
    table["p"] = scipy.special.chdtrc(*table[["df", "statistic"]].to_numpy(float).T)
    table["p_adjusted"] = adjusted(table["p"].to_numpy())
    return table.set_index(["item", "model"])


def _design(model: str, shape: Shape) -> np.ndarray:
    """Return the design of a simpler `model` over the groups of a G-DINA item."""
    if model in TWO_GROUPS:
        return np.eye(2)[MODELS[model].share(shape.alpha, np.ones(shape.k)).astype(int)]
    return np.column_stack([np.ones(len(shape.alpha)), shape.alpha])


def match_items(
    first: View, first_items: pd.Index, second: View, second_items: pd.Index
) -> np.ndarray:
    """Return the place in `second` of each item of `first`, which must have the same answers."""
    places = locate(first_items, second_items)
    same = len(first_items) == len(second_items) and (places >= 0).all()
    if not same or not np.allclose(first.sample.counts, second.sample.counts[:, places]):
        raise ValueError(
            "the fits are not of the same answers, so their likelihoods do not compare"
        )
    return places


def is_nested(simple: View, general: View, places: np.ndarray) -> bool:
    """Return whether `simple` is a special case of `general`, whose items are at `places`."""
    if (simple.free & ~general.free[places]).any():
        return False
    if isinstance(simple, AbilityView) and isinstance(general, AbilityView):
        return IRT_MODELS.index(simple.estimate.model) <= IRT_MODELS.index(general.estimate.model)
    if isinstance(simple, AbilityView) or isinstance(general, AbilityView):
        return False
    small, large = simple.items, general.items
    columns = locate(small.patterns.attributes, large.patterns.attributes)
    ranks = [_DISTRIBUTIONS.index(view.model.population.name) for view in (simple, general)]
    if (columns < 0).any() or ranks[0] > ranks[1] or large.monotone > small.monotone:
        return False
    if not set(large.patterns.hierarchy) <= set(small.patterns.hierarchy):
        return False
    for shape, row, place in zip(small.shapes, small.q, places, strict=True):
        other = large.shapes[place]
        if other.model in TWO_GROUPS:
            holds = shape.k == other.k and (shape.k == 1 or shape.model == other.model)
        else:
            holds = other.model in ("gdina", shape.model) or shape.k == 1
        if not holds or (row > large.q[place, columns]).any():
            return False
    return True
