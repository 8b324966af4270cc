"""What a Q-matrix can and cannot tell apart."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import name_some
from ..models.diagnosis import check_diagnosis
from ..models.item_models import table_starts
from ..models.patterns import Hierarchy
from ..models.qmatrix import check_q
from .diagnostic_items import DiagnosticItems


class Completeness(NamedTuple):
    """Whether a test can tell every pattern from every other.

    Attributes
    ----------
    complete : bool
        Whether it can, whatever the items' parameters, so long as each attribute has an effect.
    classes : pandas.Series
        For each pattern, the first of those that no item tells apart from it.
    attributes : pandas.DataFrame
        For each attribute: the `items` that require it, those that require it `alone`, and the
        share of the patterns in which it is `determined`, being the same throughout their class.
    notes : list of str
        The faults, in words.
    """

    complete: bool
    classes: pd.Series
    attributes: pd.DataFrame
    notes: list[str]


def check_completeness(q: Any, model: Any = "gdina", hierarchy: Hierarchy = None) -> Completeness:
    """Find the patterns and attributes that a Q-matrix cannot tell apart. No answers are needed.

    Parameters
    ----------
    q : DataFrame or array_like
        Items x attributes.
    model, hierarchy
        As in :func:`psycat.calibrate`.

    Returns
    -------
    Completeness

    Examples
    --------
    >>> from psycat.calibration import check_completeness
    >>> check_completeness([[1, 0], [1, 1]], "dina").classes.tolist()
    ['00', '00', '10', '11']
    """
    q = check_q(q)
    flat = np.full(table_starts(q.to_numpy())[-1], 0.5)
    return describe_completeness(DiagnosticItems(check_diagnosis(q, flat, model, None, hierarchy)))


def describe_completeness(items: DiagnosticItems) -> Completeness:
    """Return the completeness of these items."""
    q, patterns = items.q, items.patterns
    firsts, class_of = items.find_classes()
    sizes = np.bincount(class_of)
    masters = np.array([np.bincount(class_of, column) for column in patterns.alpha.T])
    determined = (masters % sizes == 0) @ sizes / len(patterns)
    counts = {"items": q.sum(axis=0), "alone": q[q.sum(axis=1) == 1].sum(axis=0)}
    table = pd.DataFrame(counts | {"determined": determined}, patterns.attributes)

    notes = find_q_faults(q, patterns.attributes)
    if len(firsts) < len(patterns):
        notes.append(
            f"the {len(patterns):,} patterns fall into {len(firsts):,} classes that the items can "
            f"tell apart: attribute {name_some(table.index[determined < 1])} needs an item of "
            "its own"
        )
    # With additive effects, dependent columns let one set of attributes stand in for another.
    dependent = not patterns.pairs and np.linalg.matrix_rank(q) < q.shape[1]
    if dependent and not notes:
        notes.append("the columns of the Q-matrix are linearly dependent")
    complete = not notes
    scarce = (counts["items"] > 0) & (counts["items"] < 3)
    if scarce.any():
        notes.append(
            f"attribute {name_some(table.index[scarce])} has fewer than three items, too few to "
            "identify their parameters"
        )
    classes = pd.Series(patterns.labels[firsts[class_of]], patterns.labels, name="class")
    return Completeness(complete, classes, table, notes)


def find_q_faults(q: np.ndarray, attributes: pd.Index) -> list[str]:
    """Name the attributes that no item measures, and those that always come together."""
    twins: dict[bytes, list[int]] = {}
    for position, column in enumerate(q.T):
        twins.setdefault(column.tobytes(), []).append(position)
    unmeasured = twins.pop(bytes(len(q)), [])
    notes = (
        [f"no item measures attribute {name_some(attributes[unmeasured])}"] if unmeasured else []
    )
    return notes + [
        f"the attributes {name_some(attributes[same])} are required by the same items, and so "
        "cannot be told apart"
        for same in twins.values()
        if len(same) > 1
    ]
