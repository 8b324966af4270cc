"""Tests of a simpler model: by likelihood ratio for a fit, and by Wald for an item."""

import numpy as np
import pandas as pd
import scipy

from .._util.labels import locate
from ..diagnostics.significance import adjusted
from ..diagnostics.uncertainty import Covariance
from ..models.diagnostic_models import MODELS
from .views import AbilityView, DiagnosticView, View, link_derivatives

_DISTRIBUTIONS = ("fixed", "independent", "higher_order", "saturated")
# The models that each is a special case of, besides itself.
_WITHIN = {
    "rasch": ("2pl", "3pl", "4pl"),
    "2pl": ("3pl", "4pl"),
    "3pl": ("4pl",),
    "pcm": ("gpcm", "nominal"),
    "gpcm": ("nominal",),
}


def wald_tests(view: DiagnosticView, covariance: Covariance, labels: pd.Index) -> pd.DataFrame:
    """Test each simpler model of each G-DINA item (de la Torre and Lee 2013)."""
    rows = []
    for item in np.flatnonzero(view.free).tolist():
        shape, p = view.item(item, 0)
        if shape.model != "gdina" or view.items.own[item]:
            continue
        own = np.flatnonzero(view.derivatives[0].columns == item)
        for model, simpler in MODELS.items():
            restrictions = scipy.linalg.null_space(simpler.design(shape.alpha).T).T
            if len(restrictions):
                gap = restrictions @ simpler.link.to_scale(p)
                spread = covariance.of(restrictions / link_derivatives(simpler.link, p)[0], own)
                known = not np.isnan(spread).any()
                statistic = gap @ np.linalg.lstsq(spread, gap)[0] if known else np.nan
                rows.append((labels[item], model, statistic, len(gap)))
    table = pd.DataFrame(rows, columns=["item", "model", "statistic", "df"])
    table["p"] = scipy.special.chdtrc(*table[["df", "statistic"]].to_numpy(float).T)
    table["p_adjusted"] = adjusted(table["p"].to_numpy())
    return table.set_index(["item", "model"])


def match_items(
    first: View, first_items: pd.Index, second: View, second_items: pd.Index
) -> np.ndarray:
    """Return the place in `second` of each item of `first`, which must have the same answers."""
    places = locate(first_items, second_items)
    same = len(first_items) == len(second_items) and (places >= 0).all()
    counts = [sum(sample.counts for sample in view.samples) for view in (first, second)]
    if not same or not np.allclose(counts[0], counts[1][:, places]):
        raise ValueError(
            "the fits are not of the same answers, so their likelihoods do not compare"
        )
    return places


def is_nested(simple: View, general: View, places: np.ndarray) -> bool:
    """Return whether `simple` is a special case of `general`, whose items are at `places`."""
    if (simple.free & ~general.free[places]).any():
        return False
    if isinstance(simple, AbilityView) and isinstance(general, AbilityView):
        pairs = zip(simple.model.part.models, general.model.part.models[places], strict=True)
        return all(own == other or other in _WITHIN.get(own, ()) for own, other in pairs)
    if isinstance(simple, AbilityView) or isinstance(general, AbilityView):
        return False
    small, large = simple.items, general.items
    columns = locate(small.patterns.attributes, large.patterns.attributes)
    ranks = [_DISTRIBUTIONS.index(view.model.population.name) for view in (simple, general)]
    if (columns < 0).any() or ranks[0] > ranks[1] or large.monotone > small.monotone:
        return False
    if not set(large.patterns.hierarchy) <= set(small.patterns.hierarchy):
        return False
    for shape, row, place in zip(small.designs, small.q, places, strict=True):
        other = large.designs[place]
        if other.gate:
            holds = shape.k == other.k and (shape.k == 1 or shape.model == other.model)
        else:
            holds = other.model in ("gdina", shape.model) or shape.k == 1
        if not holds or (row > large.q[place, columns]).any():
            return False
    return True
