"""A course: its items, their concepts and chapters, and the limits of a test."""

from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import name_some
from .._util.labels import label_keys, locate
from .._util.storage import FilePath
from .items import read_items
from .limits import LIMIT_COLUMNS, MEDIUM, answer_seconds, check_limits, place_on_scale


class Course:
    """The items that tests are drawn from.

    Parameters
    ----------
    items : pandas.DataFrame or path
        The item table: see :func:`read_items`.
    seconds : pandas.DataFrame, optional
        Answer times by difficulty (rows) and type (columns), in place of :func:`default_seconds`.
        Rows that name every difficulty of the items are looked up; other rows are taken as a
        scale. A ``seconds`` column of the item table comes before either.
    limits : pandas.DataFrame, optional
        In place of :func:`default_limits`.

    Attributes
    ----------
    items, concepts, chapters : pandas.Index
        The labels. Only chapters that offer an item count.
    table : pandas.DataFrame
        The item table, with each item's ``seconds``.
    limits : pandas.DataFrame
        By chapter: ``min_items``, ``max_items``, ``min_seconds`` and ``max_seconds``.

    See Also
    --------
    read_items, default_seconds, default_limits

    Examples
    --------
    >>> from psycat import rcat
    >>> rcat.Course(rcat.random_course(40, rng=0)[1])
    <Course: 120 items, 15 concepts, 3 chapters>
    """

    def __init__(
        self,
        items: pd.DataFrame | FilePath,
        *,
        seconds: pd.DataFrame | None = None,
        limits: pd.DataFrame | None = None,
    ) -> None:
        table = read_items(items)
        item, self.items = _codes(table["item"])
        concept, self.concepts = _codes(table["concept"])
        by_item = table[~table["item"].duplicated()].set_index("item")
        self.difficulty = by_item["difficulty"].to_numpy(float)
        self.grade = place_on_scale(self.difficulty)
        self.seconds = (
            by_item["seconds"].to_numpy(float)
            if "seconds" in table
            else answer_seconds(self.difficulty, by_item["type"], seconds)
        )
        self.table = table.assign(seconds=self.seconds[item])
        self.concept_grade = np.full(len(self.concepts), float(MEDIUM))
        if "concept_difficulty" in table:
            hardness = table["concept_difficulty"].to_numpy(float)
            self.concept_grade[concept] = place_on_scale(hardness)

        self.offered = np.array(by_item.get("offered", [True] * len(by_item)), dtype=bool)
        if not self.offered.any():
            raise ValueError("the course offers no item")
        self.chapters = _codes(by_item["chapter"][self.offered])[1]
        self.chapter = locate(by_item["chapter"], self.chapters)

        # Ragged lists are rows padded with -1. A slot is a place in a chapter's row.
        self.item_concepts = pad_groups(item, concept, len(self.items))[0]
        offered = np.flatnonzero(self.offered)
        self.chapter_items = pad_groups(self.chapter[offered], offered, len(self.chapters))[0]
        pair = self.chapter[item] * len(self.concepts) + concept
        pairs = np.unique(pair[self.offered[item]])
        self.chapter_concepts, slot = pad_groups(
            *np.divmod(pairs, len(self.concepts)), len(self.chapters)
        )
        slot = np.append(slot, -1)[pd.Index(pairs).get_indexer(pair)]
        self.concept_slots = pad_groups(item, slot, len(self.items))[0]

        self.limit_table = check_limits(limits)
        n_concepts = (self.chapter_concepts >= 0).sum(axis=1)
        row = self.limit_table["min_concepts"].searchsorted(n_concepts, side="right") - 1
        self.limits = self.limit_table[LIMIT_COLUMNS].iloc[row].set_axis(self.chapters)
        self.bounds = self.limits.to_numpy()
        self.max_length = int(self.limits["max_items"].max())

    def __repr__(self) -> str:
        return (
            f"<Course: {self.offered.sum():,} items, {len(self.concepts):,} concepts, "
            f"{len(self.chapters):,} chapters>"
        )

    def assign(self, **columns: Any) -> "Course":
        """Return the course with these columns of its item table added or replaced.

        Examples
        --------
        >>> from psycat import rcat
        >>> course = rcat.Course(rcat.random_course(40, rng=0)[1])
        >>> float(course.assign(seconds=60.0).seconds.sum())  # of 120 items
        7200.0
        """
        return Course(self.table.assign(**columns), limits=self.limit_table)

    def locate_items(self, labels: pd.Series, where: str) -> np.ndarray:
        """Return the position of each item in `labels`; `where` names their source in an error.

        :meta private:
        """
        codes, distinct = pd.factorize(labels, use_na_sentinel=False)
        positions = locate(distinct, self.items)
        if (positions < 0).any():
            raise ValueError(
                f"{where} has the item {name_some(distinct[positions < 0])}, which the item table "
                "lacks: add it to the table, or drop its rows"
            )
        return np.asarray(positions[codes])

    def locate_chapter(self, label: Any) -> int:
        """Return the position of a chapter.

        :meta private:
        """
        position = int(locate([label], self.chapters)[0])
        if position < 0:
            raise ValueError(
                f"the course offers no item in chapter {name_some([label])}. Its chapters are "
                f"{name_some(self.chapters, 30)}"
            )
        return position


def as_course(items: "Course | pd.DataFrame | FilePath") -> Course:
    """Return `items` as a course, with the default tables unless it is one."""
    return items if isinstance(items, Course) else Course(items)


def pad_groups(
    group: np.ndarray, values: np.ndarray, n_groups: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's `values` as a row padded with -1, and the column of each value."""
    column = pd.Series(group).groupby(group).cumcount().to_numpy()
    rows = np.full((n_groups, column.max(initial=0) + 1), -1)
    rows[group, column] = values
    return rows, column


def _codes(labels: pd.Series) -> tuple[np.ndarray, pd.Index]:
    keys = label_keys(labels)
    return pd.factorize(keys)[0], pd.Index(labels[~keys.duplicated()], name=labels.name)
