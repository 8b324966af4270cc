"""How often the most probable pattern is the true one (Iaconangelo 2017; Wang et al. 2015)."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .views import DiagnosticView

_MOST_CONFUSED_PATTERNS = 1024


class Accuracy(NamedTuple):
    """The expected accuracy of classifying the sample by its most probable patterns.

    Attributes
    ----------
    pattern : float
        The share of examinees whose whole pattern is right.
    attributes : pandas.Series
        The share for whom each attribute is right.
    by_pattern : pandas.Series
        The share right among those who truly have each pattern; NaN if nobody has.
    confusion : pandas.DataFrame or None
        P(assigned pattern, in columns | true pattern, in rows), for up to 1,024 patterns.
    """

    pattern: float
    attributes: pd.Series
    by_pattern: pd.Series
    confusion: pd.DataFrame | None


def find_accuracy(view: DiagnosticView) -> Accuracy:
    """Return the accuracy that the sample's posteriors imply."""
    patterns, (kept, mixture) = view.items.patterns, view.by_pattern(0)
    alpha, small = patterns.alpha[kept].astype(float), len(patterns) <= _MOST_CONFUSED_PATTERNS
    hits, sizes = np.zeros((2, len(patterns)))
    agreeing, confusion = np.zeros(alpha.shape[1]), np.zeros((len(patterns) * small, len(kept)))
    for rows, _, posterior in mixture.blocks():
        modes = (posterior >= posterior.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
        weighted = posterior * rows.weights[:, None]
        hits += np.bincount(kept[modes], weighted[np.arange(len(modes)), modes], len(patterns))
        sizes[kept] += weighted.sum(axis=0)
        agreeing += rows.weights @ (1 - np.abs(posterior @ alpha - alpha[modes]))
        if small:
            np.add.at(confusion, kept[modes], weighted)
    sizes[sizes == 0], table = np.nan, None
    if small:
        matrix = np.zeros((len(patterns), len(patterns)))
        matrix[kept] = confusion.T
        labels = patterns.labels.rename("true"), patterns.labels.rename("assigned")
        table = pd.DataFrame(matrix / sizes[:, None], *labels)
    return Accuracy(
        float(hits.sum() / mixture.sample.size),
        pd.Series(agreeing / mixture.sample.size, patterns.attributes, name="accuracy"),
        pd.Series(hits / sizes, patterns.labels, name="accuracy"),
        table,
    )
