"""How often the most probable pattern is the true one (Iaconangelo 2017; Wang et al. 2015)."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .diagnostic_view import DiagnosticView

_MOST_CONFUSED_PATTERNS = 1024


class Accuracy(NamedTuple):
    """The expected accuracy of classifying the sample by its most probable patterns.

    Attributes
    ----------
    pattern : float
        The share of examinees whose whole pattern is right.
    attributes : pandas.Series
        The share for whom each attribute, or its level, is right.
    by_pattern : pandas.Series
        The share right among those who truly have each pattern; NaN if nobody has.
    confusion : pandas.DataFrame or None
        P(assigned pattern, in columns | true pattern, in rows), for up to 1,024 patterns.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
    >>> fit = psycat.calibrate(psycat.generate_responses(bank, 1000, rng=0)[0], bank.q)
    >>> fit.accuracy().confusion.shape
    (4, 4)
    """

    pattern: float
    attributes: pd.Series
    by_pattern: pd.Series
    confusion: pd.DataFrame | None


def find_accuracy(view: DiagnosticView) -> Accuracy:
    """Return the accuracy that the sample's posteriors imply.

    A group's own prior tells what is true, and everybody's prior what is assigned, as in scoring.
    """
    patterns, n_groups = view.items.patterns, len(view.samples)
    small = len(patterns) <= _MOST_CONFUSED_PATTERNS
    hits, sizes = np.zeros((2, len(patterns)))
    agreeing, confusion = np.zeros(len(patterns.names)), np.zeros((len(patterns) * small,) * 2)
    for group in range(n_groups):
        kept, mixture = view.by_pattern(group)
        levels = patterns.to_levels(patterns.alpha[kept])
        at_level = np.hstack([1.0 * (levels == level) for level in range(patterns.n_levels.max())])
        assigned = np.zeros((len(kept) * small, len(kept)))
        for rows, _, posterior in mixture.blocks():
            scored = (
                posterior if n_groups == 1 else posterior * (view.everyone[kept] / mixture.prior)
            )
            modes = (scored >= scored.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
            right = rows.weights * posterior[np.arange(len(modes)), modes]
            hits += np.bincount(kept[modes], right, len(patterns))
            sizes[kept] += rows.weights @ posterior
            by_level = (at_level.T @ posterior.T * at_level.T[:, modes]) @ rows.weights
            agreeing += by_level.reshape(-1, len(agreeing)).sum(axis=0)
            if small:
                cells = modes * len(kept) + np.arange(len(kept))[:, None]
                flat = np.bincount(
                    cells.ravel(), (posterior.T * rows.weights).ravel(), assigned.size
                )
                assigned += flat.reshape(assigned.shape)
        if small:
            confusion[np.ix_(kept, kept)] += assigned.T
    total = sizes.sum()
    sizes[sizes == 0] = np.nan
    labels = patterns.labels.rename("true"), patterns.labels.rename("assigned")
    return Accuracy(
        float(hits.sum() / total),
        pd.Series(agreeing / total, patterns.names, name="accuracy"),
        pd.Series(hits / sizes, patterns.labels, name="accuracy"),
        pd.DataFrame(confusion / sizes[:, None], *labels) if small else None,
    )
