"""Attribute patterns, and the hierarchies that rule some of them out.

A pattern's *code* is its string read as a binary number, so the first attribute is the most
significant bit. Its *position* is its place among the permitted patterns, in rising code.
"""

import graphlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import name_some
from .._util.labels import locate

MAX_ATTRIBUTES = 20

Hierarchy = Iterable[tuple[Any, Any]] | None


def check_attribute_count(n_attributes: int) -> None:
    """Refuse more attributes than exact posteriors can bear."""
    if n_attributes > MAX_ATTRIBUTES:
        raise ValueError(
            f"there are K={n_attributes} attributes, and the limit is {MAX_ATTRIBUTES}. A Q-matrix "
            "has one row an item and one column an attribute: is it transposed?"
        )


def to_codes(alpha: np.ndarray) -> np.ndarray:
    """Return the code of each row of zeros and ones."""
    return np.asarray(alpha @ (1 << np.arange(alpha.shape[-1])[::-1]))


def to_alpha(codes: np.ndarray, n_attributes: int) -> np.ndarray:
    """Return the zeros and ones of each code, along a new last axis."""
    octets = np.asarray(codes)[..., None].astype(">u4").view(np.uint8)
    return np.ascontiguousarray(np.unpackbits(octets, axis=-1)[..., 32 - n_attributes :]).view(
        np.int8
    )


def to_strings(codes: np.ndarray, n_attributes: int) -> np.ndarray:
    """Return each code as a string such as ``"0101"``."""
    letters = to_alpha(codes, n_attributes).astype(np.uint32) + np.uint32(ord("0"))
    return letters.view(f"U{n_attributes}")[..., 0]


def reduce_codes(codes: np.ndarray, q_row: np.ndarray) -> np.ndarray:
    """Return each pattern's place in the table of an item that requires `q_row`."""
    places = np.zeros(np.shape(codes), np.int64)
    for attribute in np.flatnonzero(q_row):
        places = 2 * places + (codes >> (len(q_row) - 1 - attribute) & 1)
    return places


class Patterns:
    """The patterns that a hierarchy permits.

    Parameters
    ----------
    attributes : pandas.Index
        The attributes' names.
    hierarchy : iterable of (prerequisite, dependent), optional
        Pairs of names: nobody masters the second without the first.

    Attributes
    ----------
    codes : numpy.ndarray
        The permitted patterns, in rising order.
    hierarchy : tuple of (prerequisite, dependent)
        The pairs, by name; `pairs` holds them by position.
    order : list of int
        The attributes' positions, prerequisites first.
    """

    def __init__(self, attributes: pd.Index, hierarchy: Hierarchy = None) -> None:
        check_attribute_count(len(attributes))
        self.attributes = attributes
        self.n_attributes = len(attributes)
        self.pairs = _locate_pairs(hierarchy, attributes)
        self.hierarchy = tuple(tuple(attributes[list(pair)].tolist()) for pair in self.pairs)
        self.order = _prerequisites_first(self.pairs, attributes)
        self.codes = self._permitted() if self.pairs else np.arange(1 << self.n_attributes)

    def _permitted(self) -> np.ndarray:
        """Add one attribute at a time, so that the cost follows the patterns that remain."""
        codes = np.zeros(1, np.int64)
        for attribute in self.order:
            needs = sum(self.bit(first) for first, second in self.pairs if second == attribute)
            codes = np.append(codes, codes[codes & needs == needs] | self.bit(attribute))
        return np.sort(codes)

    def __len__(self) -> int:
        return len(self.codes)

    def bit(self, attribute: int) -> int:
        """Return the code of the pattern that holds only the attribute at this position."""
        return 1 << (self.n_attributes - 1 - attribute)

    @cached_property
    def alpha(self) -> np.ndarray:
        """The permitted patterns as zeros and ones, patterns x attributes."""
        return to_alpha(self.codes, self.n_attributes)

    @cached_property
    def labels(self) -> pd.Index:
        """The permitted patterns as strings."""
        return pd.Index(to_strings(self.codes, self.n_attributes), name="pattern")

    def positions(self, codes: np.ndarray) -> np.ndarray:
        """Return the position of each code, or -1 where the hierarchy rules it out."""
        found = np.minimum(np.searchsorted(self.codes, codes), len(self) - 1)
        return np.where(self.codes[found] == codes, found, -1)

    def with_prerequisites(self, codes: np.ndarray) -> np.ndarray:
        """Return the least permitted pattern that holds each code."""
        for first, second in sorted(self.pairs, key=lambda pair: -self.order.index(pair[1])):
            codes = np.where(codes & self.bit(second), codes | self.bit(first), codes)
        return codes

    def neighbours(self, attribute: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions (without, with) of the pairs that differ in one attribute alone."""
        lower = np.flatnonzero(self.codes & self.bit(attribute) == 0)
        upper = self.positions(self.codes[lower] | self.bit(attribute))
        return lower[upper >= 0], upper[upper >= 0]

    def parse(self, labels: Iterable[Any], where: str) -> np.ndarray:
        """Return the code of each pattern label; a number such as 10 stands for ``"010"``."""
        codes = []
        for label in labels:
            number = isinstance(label, int | np.integer)
            text = str(label).zfill(self.n_attributes) if number else str(label).strip()
            if len(text) != self.n_attributes or text.strip("01"):
                raise ValueError(
                    f"{where} has the label {label!r}, but a pattern here is a string of "
                    f"{self.n_attributes} zeros and ones, such as {'1'.zfill(self.n_attributes)!r}"
                )
            codes.append(int(text, 2))
        return np.array(codes, np.int64)

    def pick(self, labels: pd.Index, where: str) -> np.ndarray:
        """Return the place in `labels` of each permitted pattern.

        Unlabelled values (0, 1, 2, ...) are in binary order, over the permitted patterns or all.
        """
        if labels.equals(pd.RangeIndex(len(labels))):
            if len(labels) not in (len(self), 1 << self.n_attributes):
                raise ValueError(f"{where} has {len(labels)} patterns, and {len(self)} are needed")
            return np.arange(len(self)) if len(labels) == len(self) else self.codes
        codes = pd.Index(self.parse(labels, where))
        if codes.has_duplicates:
            raise ValueError(f"{where} repeats the pattern {name_some(labels[codes.duplicated()])}")
        places = np.asarray(codes.get_indexer(self.codes))
        if (places < 0).any():
            raise ValueError(f"{where} lacks the pattern {name_some(self.labels[places < 0])}")
        return places

    def check_prior(self, prior: Any) -> np.ndarray | None:
        """Return `prior` over the permitted patterns, scaled to sum to one."""
        if prior is None:
            return None
        if not isinstance(prior, Mapping) and np.ndim(prior) != 1:
            raise ValueError("the prior must give one probability for each pattern")
        given = pd.Series(prior)
        values = pd.to_numeric(given, errors="coerce").to_numpy(float)
        values = values[self.pick(given.index, "the prior")]
        bad = ~(np.isfinite(values) & (values >= 0))
        if bad.any():
            raise ValueError(
                f"the prior of pattern {self.labels[bad.argmax()]!r} is {values[bad][0]}, "
                "which is not a probability"
            )
        if not values.any():
            raise ValueError("the prior is zero for every pattern")
        # Dividing again would change the last digits of a prior that was saved and loaded.
        return values if abs(values.sum() - 1) < 1e-12 else values / values.sum()


def _locate_pairs(hierarchy: Hierarchy, attributes: pd.Index) -> tuple[tuple[int, int], ...]:
    pairs = set()
    for pair in () if hierarchy is None else hierarchy:
        if np.ndim(pair) != 1 or len(pair) != 2:
            raise ValueError(
                f"a hierarchy is a list of (prerequisite, dependent) pairs, but it holds {pair!r}"
            )
        first, second = locate(pair, attributes).tolist()
        if min(first, second) < 0:
            raise ValueError(
                f"the hierarchy names the unknown attribute {pair[first >= 0]!r}; the attributes "
                f"are {name_some(attributes, MAX_ATTRIBUTES)}"
            )
        pairs.add((first, second))
    return tuple(sorted(pairs))


def _prerequisites_first(pairs: tuple[tuple[int, int], ...], attributes: pd.Index) -> list[int]:
    needs = {k: [first for first, second in pairs if second == k] for k in range(len(attributes))}
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(str(attributes[k]) for k in error.args[1])
        raise ValueError(f"the hierarchy has a cycle: {cycle}") from None
