"""What a Q-matrix can and cannot tell apart."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._util.alignment import by_item
from .._util.checks import name_some
from .._util.types import ByLabel, Matrix
from ..diagnostics.mixture import check_size
from ..models.diagnosis import from_item_models
from ..models.diagnostic_models import MODELS
from ..models.item_model import ItemModel, batches, name_models
from ..models.patterns import Hierarchy, Levels, Patterns
from ..models.qmatrix import check_q
from ..models.reduced_patterns import expand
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
        An attribute with levels has a row for each level above 0.
    notes : list of str
        The faults, in words.

    Examples
    --------
    >>> from psycat.calibration import check_completeness
    >>> check_completeness([[1, 0], [1, 1]], "dina").attributes["determined"].tolist()
    [1.0, 0.5]
    """

    complete: bool
    classes: pd.Series
    attributes: pd.DataFrame
    notes: list[str]


def check_completeness(
    q: Matrix,
    model: str | ItemModel | ByLabel = "gdina",
    hierarchy: Hierarchy = None,
    *,
    levels: Levels = None,
) -> Completeness:
    """Find the patterns and attributes that a Q-matrix cannot tell apart. No answers are needed.

    Parameters
    ----------
    q : DataFrame or array_like
        Items x attributes, or with a row for each (item, step).
    model, hierarchy, levels
        As in :func:`psycat.calibrate`.

    Returns
    -------
    Completeness

    See Also
    --------
    Calibration.validate_q : Checks the entries against answers.

    Examples
    --------
    >>> from psycat.calibration import check_completeness
    >>> check_completeness([[1, 0], [1, 1]], "dina").classes.tolist()
    ['00', '00', '10', '11']
    """
    q = check_q(q, levels=levels)
    names, own = name_models(by_item(model, q.index, "model").tolist(), MODELS, "attributes")
    patterns = Patterns(q.columns, hierarchy, levels)
    binary, two = patterns.to_binary_q(q.to_numpy()), np.full(len(q), 2)
    known = list(batches(names, {**MODELS, **own}, two, binary.sum(axis=1)))
    starts = np.full((len(q), max(len(batch.names) for batch in known)), np.nan)
    for batch in known:
        start = batch.model.start(2, batch.n_attributes)
        starts[batch.items, : len(start)] = list(start.values())
    part = from_item_models(q.index, binary, patterns, names, own, starts, two)
    return describe_completeness(DiagnosticItems(part))


def describe_completeness(items: DiagnosticItems) -> Completeness:
    """Return the completeness of these items; a user's model is judged by its probabilities."""
    q, patterns, part = items.q, items.patterns, items.part
    firsts, class_of = items.find_classes()
    if part.own:
        check_size(len(q) * len(patterns), "completeness")
        by_table = expand(q, part.tables, patterns.codes).round(9)
        kinds = np.where(items.own[:, None], by_table, items.groups_at(patterns.alpha))
        _, firsts, class_of = np.unique(kinds, return_index=True, return_inverse=True, axis=1)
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
