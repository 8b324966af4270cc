"""Attribute patterns, and the hierarchies that rule some of them out.

A pattern's *code* is its string read as a binary number, so the first attribute is the most
significant bit. Its *position* is its place among the permitted patterns, in rising code.

An attribute with the levels 0 to m is a chain of m *binary attributes*, "at least level 1" and so
on, each a prerequisite of the next. Codes and kernels know only those; labels show the levels.
"""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import check_count, name_some
from .._util.labels import align, locate

MAX_ATTRIBUTES = 20
MAX_LEVELS = 10  # a pattern's label has one digit an attribute

Hierarchy = Iterable[tuple[Any, Any]] | None
Levels: TypeAlias = int | Sequence[int] | np.ndarray | Mapping[Any, int] | pd.Series | None


def check_attribute_count(n_attributes: int) -> None:
    """Refuse more attributes than exact posteriors can bear."""
    if n_attributes > MAX_ATTRIBUTES:
        raise ValueError(
            f"there are K={n_attributes} attributes, and the limit is {MAX_ATTRIBUTES}. A Q-matrix "
            "has one row an item and one column an attribute: is it transposed?"
        )


def check_levels(levels: Levels, names: pd.Index) -> np.ndarray:
    """Return the number of each attribute's levels; one that a mapping leaves out has two."""
    if levels is None:
        return np.full(len(names), 2)
    if isinstance(levels, Mapping | pd.Series):
        given = pd.Series(levels)
        unnamed = pd.Series(2, names[locate(names, given.index) < 0])
        given = pd.concat([given, unnamed]) if len(unnamed) else given
        levels = given.to_numpy()[align(given.index, names, "attribute", "levels")]
    if np.asarray(levels).shape not in ((), (len(names),)):
        raise ValueError(f"levels must be one number, or one for each of {len(names)} attributes")
    counts = np.broadcast_to(np.asarray(levels), len(names))
    for name, count in zip(names, counts, strict=True):
        check_count(count, f"the number of levels of attribute {name!r}", 2, MAX_LEVELS)
    if counts.max() > 2 and (counts - 1).sum() > MAX_ATTRIBUTES:
        raise ValueError(
            f"the attributes have {(counts - 1).sum()} levels above 0 in all, and the limit is "
            f"{MAX_ATTRIBUTES}"
        )
    return counts.astype(np.int64)


def to_codes(alpha: np.ndarray) -> np.ndarray:
    """Return the code of each row of zeros and ones."""
    return np.asarray(alpha @ (1 << np.arange(alpha.shape[-1])[::-1]))


def to_alpha(codes: np.ndarray, n_attributes: int) -> np.ndarray:
    """Return the zeros and ones of each code, along a new last axis."""
    octets = np.asarray(codes)[..., None].astype(">u4").view(np.uint8)
    bits = np.unpackbits(octets).reshape(*octets.shape[:-1], 32)  # in one run, without the GIL
    return bits[..., 32 - n_attributes :].astype(np.int8)


def to_strings(codes: np.ndarray, n_attributes: int) -> np.ndarray:
    """Return each code as a string such as ``"0101"``."""
    return _join_digits(to_alpha(codes, n_attributes))


def _join_digits(digits: np.ndarray) -> np.ndarray:
    letters = np.ascontiguousarray(digits, np.uint32) + np.uint32(ord("0"))
    return letters.view(f"U{digits.shape[-1]}")[..., 0]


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
    names : pandas.Index
        The attributes' names.
    hierarchy : iterable of (prerequisite, dependent), optional
        Pairs of binary attributes: nobody masters the second without the first.
    levels : int or one for each attribute, optional
        The number of levels, 0 included.

    Attributes
    ----------
    attributes : pandas.Index
        The binary attributes: the `names`, or for one with levels "A1>=1", "A1>=2" and so on.
        `n_attributes`, `alpha`, `pairs`, `order` and :meth:`bit` refer to these.
    codes : numpy.ndarray
        The permitted patterns, in rising order.
    hierarchy : tuple of (prerequisite, dependent)
        The pairs that were given, by name; `pairs` holds them and the levels' own by position.
    order : list of int
        The attributes' positions, prerequisites first.
    owner, level, is_highest : numpy.ndarray
        For each binary attribute: its position in `names`, its level, and whether that is the top.
    """

    def __init__(self, names: pd.Index, hierarchy: Hierarchy = None, levels: Levels = None) -> None:
        check_attribute_count(len(names))
        self.names = self.attributes = names
        self.n_levels = check_levels(levels, names)
        self.has_levels = bool(self.n_levels.max() > 2)
        self.owner = np.repeat(np.arange(len(names)), self.n_levels - 1)
        self._firsts = np.searchsorted(self.owner, np.arange(len(names)))
        self.level = np.arange(len(self.owner)) - self._firsts[self.owner] + 1
        self.is_highest = self.level == self.n_levels[self.owner] - 1
        if self.has_levels:
            labels = [
                f"{names[k]}>={level}" if self.n_levels[k] > 2 else names[k]
                for k, level in zip(self.owner, self.level, strict=True)
            ]
            self.attributes = pd.Index(labels, name="attribute")
        self.n_attributes = len(self.attributes)
        given = _locate_pairs(hierarchy, self.attributes)
        chains = ((k - 1, k) for k in np.flatnonzero(self.level > 1).tolist())
        self.pairs = tuple(sorted({*given, *chains}))
        self.hierarchy = tuple(tuple(self.attributes[list(pair)].tolist()) for pair in given)
        self.order = _prerequisites_first(self.pairs, self.attributes)
        self.codes = self._permitted() if self.pairs else np.arange(1 << self.n_attributes)

    def to_binary_q(self, q: np.ndarray) -> np.ndarray:
        """Return rows of required levels as rows that require one binary attribute for each."""
        return np.ascontiguousarray(q[:, self.owner] == self.level, np.int8)

    def to_levels(self, binary: np.ndarray) -> np.ndarray:
        """Return the highest level of each attribute that is set, along the last axis."""
        if not self.has_levels:
            return binary
        return np.maximum.reduceat(binary * self.level, self._firsts, axis=-1).astype(np.int8)

    def levels_of(self, codes: np.ndarray) -> np.ndarray:
        """Return the level of each attribute in each pattern, along a new last axis."""
        return self.to_levels(to_alpha(codes, self.n_attributes))

    def codes_of(self, levels: np.ndarray) -> np.ndarray:
        """Undo :meth:`levels_of`."""
        return to_codes(levels[..., self.owner] >= self.level)

    def strings(self, codes: np.ndarray) -> np.ndarray:
        """Return each pattern's label, which has a digit for each attribute's level."""
        return _join_digits(self.levels_of(codes))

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
        return pd.Index(self.strings(self.codes), name="pattern")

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
        size, texts = len(self.names), []
        for label in labels:
            number = isinstance(label, int | np.integer)
            texts.append(str(label).zfill(size) if number else str(label).strip())
            if len(texts[-1]) != size or not (texts[-1].isascii() and texts[-1].isdecimal()):
                raise self._not_a_pattern(label, where)
        levels = np.frombuffer("".join(texts).encode(), np.uint8).reshape(-1, size) - ord("0")
        if (beyond := (levels >= self.n_levels).any(axis=1)).any():
            raise self._not_a_pattern(texts[beyond.argmax()], where)
        return self.codes_of(levels)

    def _not_a_pattern(self, label: Any, where: str) -> ValueError:
        digits = "levels" if self.has_levels else "zeros and ones"
        return ValueError(
            f"{where} has the label {label!r}, but a pattern here is a string of "
            f"{len(self.names)} {digits}, such as {'1'.zfill(len(self.names))!r}"
        )

    def pick(self, labels: pd.Index, where: str) -> np.ndarray:
        """Return the place in `labels` of each permitted pattern.

        Unlabelled values (0, 1, 2, ...) are in binary order, over the permitted patterns or all.
        """
        if labels.equals(pd.RangeIndex(len(labels))):
            if len(labels) not in (len(self), self.n_levels.prod()):
                raise ValueError(f"{where} has {len(labels)} patterns, and {len(self)} are needed")
            if len(labels) == len(self):
                return np.arange(len(self))
            return np.asarray(np.ravel_multi_index(self.levels_of(self.codes).T, self.n_levels))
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
    if not pairs:
        return list(range(len(attributes)))
    needs = {k: [first for first, second in pairs if second == k] for k in range(len(attributes))}
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(str(attributes[k]) for k in error.args[1])
        raise ValueError(f"the hierarchy has a cycle: {cycle}") from None
