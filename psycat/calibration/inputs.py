"""Lining up the responses, the Q-matrix and a fixed bank; and the examinees' weights and groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._util.alignment import item_order, unlabelled
from .._util.checks import check_choice, name_some
from .._util.labels import align, check_unique, locate
from .._util.types import Answers, ByLabel, Matrix
from ..diagnostics.by_examinee import check_groups, check_weights
from ..diagnostics.mixture import Examinees
from ..models.bank import ItemBank
from ..models.patterns import Levels
from ..models.qmatrix import attribute_names, by_step, check_q, step_starts
from ..models.reduced_patterns import ranges
from ..models.responses import Responses, SparseResponses, as_table, is_long
from ..models.sample import BaseSample, Sample, SparseSample

WEIGHTINGS = ("frequency", "sampling")
SMALLEST_GROUP = 10
# Listed answers become a matrix if that has no more cells than this, in all or to an answer.
_SMALL_MATRIX, _CELLS_AN_ANSWER = 1 << 22, 10


class Layout(NamedTuple):
    """The items of a calibration: those of any fixed bank, and then the new ones.

    Attributes
    ----------
    responses : DataFrame or Series
        Unchecked, but under the items' labels.
    items : pandas.Index
    n_old : int
    q : DataFrame or None
        The rows of the new items, one for each item or each step.
    """

    responses: pd.DataFrame | pd.Series
    items: pd.Index
    n_old: int
    q: pd.DataFrame | None

    @property
    def new(self) -> pd.Index:
        """The items that are not in the fixed bank."""
        return self.items[self.n_old :] if self.n_old else self.items


def line_up(responses: Answers, q: Matrix | None, levels: Levels, fixed: ItemBank | None) -> Layout:
    """Return the responses and the Q-matrix on the same items."""
    named = isinstance(responses, pd.DataFrame | pd.Series) or hasattr(responses, "to_pandas")
    if is_long(responses):
        assert isinstance(responses, pd.Series)
        table, codes = responses, pd.unique(responses.index.codes[1])
        items = responses.index.levels[1][codes[codes >= 0]]
    else:
        table = as_table(responses)
        items = table.columns
    if 0 in table.shape:
        raise ValueError(f"there are no responses: the table has shape {table.shape}")
    check_unique(items, "in the responses, this item")
    rows = None if q is None else _check_rows(q, levels, fixed)
    if rows is not None and not (labels := step_starts(rows.index)[0]).equals(items):
        if named and isinstance(q, pd.DataFrame) and not unlabelled(labels, items):
            if fixed is None:
                rows = _take_items(rows, item_order(labels, items, "the Q-matrix"), items)
        elif len(labels) != len(items):
            raise ValueError(
                f"the Q-matrix has {len(labels)} rows, and the responses have {len(items)} "
                "columns; without labels on both, they must list the same items in the same order"
            )
        elif items.equals(pd.RangeIndex(len(labels))) and isinstance(table, pd.DataFrame):
            table = table.copy(deep=False)
            table.columns = items = labels
        else:
            rows = _take_items(rows, np.arange(len(items)), items)
    if fixed is None:
        return Layout(table, items.rename("item"), 0, rows)
    new = items[locate(items, fixed.items) < 0]
    items = fixed.items.append(new).rename("item") if len(new) else fixed.items
    return Layout(table, items, len(fixed), None if rows is None else _new_rows(rows, new, fixed))


def _check_rows(q: Matrix, levels: Levels, fixed: ItemBank | None) -> pd.DataFrame:
    if isinstance(q, pd.DataFrame) and (
        q.index.nlevels == 2 or "step" in (str(name).strip().lower() for name in q.columns)
    ):
        q = by_step(q, "the Q-matrix")
    if fixed is None:
        return check_q(q, levels=levels)
    if levels is not None:
        raise ValueError("levels has no effect with fixed: the attributes keep the bank's levels")
    table = check_q(q, levels=int(fixed.levels.max()), may_be_wide=True)
    if not table.columns.equals(attribute_names(len(fixed.attributes))) or set(
        table.columns
    ) == set(fixed.attributes):
        table = table.iloc[:, align(table.columns, fixed.attributes, "attribute", "the Q-matrix")]
    return check_q(table.set_axis(fixed.attributes, axis=1), levels=fixed.levels, may_be_wide=True)


def _take_items(q: pd.DataFrame, places: np.ndarray, labels: pd.Index) -> pd.DataFrame:
    """Return the rows of the items at `places`, under these `labels`."""
    if q.index.nlevels == 1:
        return q.iloc[places].set_axis(labels)
    starts = step_starts(q.index)[1]
    q = q.iloc[ranges(starts, places)]
    steps = [labels.repeat(np.diff(starts)[places]), q.index.get_level_values(1)]
    return q.set_axis(pd.MultiIndex.from_arrays(steps, names=["item", "step"]))


def _new_rows(q: pd.DataFrame, new: pd.Index, fixed: ItemBank) -> pd.DataFrame:
    """Return the rows of the `new` items; any others must be those of the fixed bank."""
    (labels, starts), given, theirs = step_starts(q.index), q.to_numpy(), fixed.q.to_numpy()
    old, first_step = locate(labels, fixed.items), fixed.diagnosis.first_step
    differs = []
    for place in np.flatnonzero(old >= 0):
        rows = given[starts[place] : starts[place + 1]]
        own = theirs[first_step[old[place]] : first_step[old[place] + 1]]
        if len(rows) not in (1, len(own)) or (rows != own).any():
            differs.append(labels[place])
    if differs:
        raise ValueError(
            "the Q-matrix and the fixed bank disagree on the attributes of item "
            f"{name_some(differs)}"
        )
    places = np.flatnonzero(old < 0)[align(labels[old < 0], new, "item", "the Q-matrix")]
    return _take_items(q, places, new)


def describe_examinees(
    data: Responses | SparseResponses,
    weights: ByLabel | None,
    weighting: str | None,
    groups: ByLabel | None,
) -> Examinees:
    """Return the examinees with their checked weights and groups."""
    labels = data.examinees
    if isinstance(data, Responses):
        examinees = Examinees(labels, data.codes)
    elif len(labels) * len(data.items) <= max(_SMALL_MATRIX, _CELLS_AN_ANSWER * len(data.scores)):
        examinees = Examinees(labels, data.matrix(slice(None)))
    else:
        examinees = Examinees(labels, data)
    if weights is not None:
        sampling = check_choice(weighting or "sampling", WEIGHTINGS, "weighting") == "sampling"
        examinees = examinees._replace(weights=check_weights(weights, labels), sampling=sampling)
    elif weighting is not None:
        raise ValueError("weighting has no effect without weights")
    if groups is not None:
        group, names = check_groups(groups, labels)
        examinees = examinees._replace(group=group, groups=names)
    return examinees


def to_samples(examinees: Examinees) -> list[BaseSample]:
    """Return each group's sample. Sampling weights are scaled to a mean of 1 over all groups."""
    answers, weights = examinees.answers, examinees.weights
    if weights is not None or examinees.group is not None:
        if isinstance(answers, np.ndarray):
            counted = answers.max(axis=1) >= 0
        else:
            counted = np.diff(answers.starts) > 0
        counted &= True if weights is None else weights > 0
    if weights is not None and examinees.sampling and counted.any():
        weights = weights / (weights[counted] / counted.sum()).sum()
    if examinees.group is None:
        samples = [_sample(answers, slice(None), weights, examinees.sampling)]
        if not len(samples[0].weights):
            raise ValueError("there are no answers: every one is missing, or has a weight of zero")
        return samples
    frequencies = counted * (1 if examinees.sampling or weights is None else weights)
    small = np.bincount(examinees.group, frequencies) < SMALLEST_GROUP
    if small.any():
        assert examinees.groups is not None
        raise ValueError(
            f"group {name_some(examinees.groups[small])} has fewer than {SMALLEST_GROUP} examinees "
            "with answers, too few for a population of its own: join it to another or leave it out"
        )
    order = np.argsort(examinees.group, kind="stable")
    members = np.split(order, np.bincount(examinees.group).cumsum()[:-1])
    return [_sample(answers, rows, weights, examinees.sampling) for rows in members]


def _sample(
    answers: np.ndarray | SparseResponses,
    rows: np.ndarray | slice,
    weights: np.ndarray | None,
    sampling: bool,
) -> BaseSample:
    weights = None if weights is None else weights[rows]
    if isinstance(answers, np.ndarray):
        return Sample.merge(answers[rows], weights, sampling)
    entries = rows if isinstance(rows, slice) else ranges(answers.starts, rows)
    lengths = np.diff(answers.starts)[rows]
    return SparseSample.select(
        np.append(0, lengths.cumsum()),
        answers.positions[entries],
        answers.scores[entries],
        len(answers.items),
        np.ones(len(lengths)) if weights is None else weights,
        sampling,
    )
