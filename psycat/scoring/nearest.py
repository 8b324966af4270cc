"""Nonparametric classification: the pattern whose ideal responses are nearest to the answers."""

from typing import Self

import numpy as np

from ..models.bank import ItemBank
from ..models.item_models import subset_sums
from ..models.patterns import to_alpha, to_strings
from . import lattice
from . import nearest_kernels as nearest
from . import posterior_kernels as posterior
from .packing import Packing
from .pattern_tables import PatternTables, collect_effects, on_exact_grid


class Ideals:
    """Each item's ideal response for each combination of its attributes, as effects."""

    def __init__(self, tables: PatternTables, cells: np.ndarray) -> None:
        self.tables = tables
        items, subsets = tables.item_of_cell, tables.subset_of_cell

        def terms(values: np.ndarray) -> np.ndarray:
            return subset_sums(tables.q, on_exact_grid(values), -1)

        self.response = collect_effects(items, subsets, terms(cells), len(tables.q))
        self.squared = collect_effects(items, subsets, terms(cells**2), len(tables.q))
        self.answers = collect_effects(  # the closeness of each, at entry 2 * item + answer
            np.concatenate([2 * items, 2 * items + 1]),
            np.tile(subsets, 2),
            np.concatenate([terms(-((answer - cells) ** 2)) for answer in range(2)]),
            2 * len(tables.q),
        )


def disjunctive(bank: ItemBank) -> np.ndarray:
    """Return whether each item has several attributes, any one of which does as well as all."""
    tables, cells = bank.derived(PatternTables), bank.diagnosis.tables
    as_all = cells == cells[tables.starts[1:] - 1][tables.item_of_cell]
    sizes = np.diff(tables.starts)
    return np.asarray((np.add.reduceat(as_all, tables.starts[:-1]) == sizes - 1) & (sizes > 2))


def gate_ideals(bank: ItemBank) -> Ideals:
    """Return the DINA ideal responses, or the DINO ones for disjunctive items."""
    tables = bank.derived(PatternTables)
    return _with_ends(tables, bank.derived(disjunctive)[tables.item_of_cell])


def weighted_ideals(bank: ItemBank) -> Ideals:
    """Return 0 and 1 where DINA and DINO agree, and elsewhere the bank's own value."""
    return _with_ends(bank.derived(PatternTables), bank.diagnosis.tables)


def _with_ends(tables: PatternTables, between: np.ndarray) -> Ideals:
    cells = between.astype(float)
    cells[tables.starts[:-1]], cells[tables.starts[1:] - 1] = 0, 1
    return Ideals(tables, cells)


class DistanceEvidence:
    """The distance from a block's answers to every pattern's ideal responses."""

    def __init__(self, ideals: Ideals, packing: Packing) -> None:
        self.ideals, self.packing, self.lattice = ideals, packing, ideals.tables.lattice
        self._effects = packing.buffer("distance effects", len(self.lattice.subsets))
        self._effects.fill(0)

    def add(self, items: np.ndarray, answers: np.ndarray) -> Self:
        """Take in `answers`; see :mod:`psycat.scoring.posterior_kernels` for the arguments."""
        cells = self.packing.cells(self._effects)
        posterior.add_pattern_evidence(self.ideals.answers, items, answers, cells)
        return self

    def closeness(self) -> np.ndarray:
        """Return minus the distances, packed, one row a pattern."""
        out = self.packing.buffer("closeness", len(self.lattice.codes))
        nearest.closeness(self.lattice, self._effects, out)
        return out

    def take_nearest(self, closeness: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Strike the first nearest pattern from `closeness`; return its closeness and its code."""
        top = self.packing.buffer((name, "closeness"), 1)
        code = self.packing.buffer((name, "code"), 1, np.uint64)
        nearest.take_largest(self.lattice.codes, closeness, top, code)
        return top, code

    def point(self, code: np.ndarray, name: str) -> np.ndarray:
        """Return the moments under which a table's mean is its value at the pattern `code`."""
        out = self.packing.buffer((name, "moments"), len(self.lattice.subsets))
        lattice.point_moments(self.lattice, code, out)
        return out

    def estimates(self) -> dict[str, np.ndarray]:
        """Return the classification by the names of its result variables."""
        packing, others = self.packing, self.closeness()
        top, code = self.take_nearest(others, "first")
        count, differing = packing.buffer("n tied", 1), packing.buffer("differing", 1, np.uint64)
        nearest.ties(self.lattice.codes, others, top, code, count, differing)
        margin = top - self.take_nearest(others, "second")[0]
        n_attributes = self.ideals.tables.patterns.n_attributes
        return {
            "alpha": to_alpha(packing.flat(code), n_attributes),
            "undecided": to_alpha(packing.flat(differing), n_attributes),
            "map_pattern": to_strings(packing.flat(code), n_attributes),
            "n_modes": packing.flat(count).copy(),
            "distance": np.abs(packing.flat(top)),
            "margin": packing.flat(np.where(count > 1, 0, margin)),
        }
