"""Nonparametric classification: the pattern whose ideal responses are nearest to the answers."""

import dataclasses
from typing import Self

import numpy as np

from ..models.bank import ItemBank
from ..models.reduced_patterns import cell_codes, look_up, ranges, subset_sums
from . import lattice, posterior_kernels
from . import nearest_kernels as nearest
from .packing import Packing
from .pattern_tables import PatternTables, collect_effects, on_exact_grid


class Ideals:
    """Each item's ideal score for each combination of its attributes, as effects.

    `cells` holds the ideal response to each step. A step counts only after those before it.
    """

    def __init__(self, bank: ItemBank, cells: np.ndarray) -> None:
        self.tables = tables = bank.derived(PatternTables)
        q, whole = bank.diagnosis.item_q, ranges(tables.starts, tables.first[1:].astype(int) - 1)
        items, subsets = (
            tables.item_of_table[tables.table_of_cell[whole]],
            tables.subset_of_cell[whole],
        )
        if tables.by_score:
            by_score = dataclasses.replace(bank.diagnosis, tables=cells).score_tables
            codes, cells = cell_codes(q), np.zeros(len(items))
            for score in range(1, tables.n_scores):
                own = np.flatnonzero(score < bank.n_categories[items])
                cells[own] += score * look_up(
                    *by_score, tables.first[items[own]] + score, codes[own]
                )

        def terms(values: np.ndarray) -> np.ndarray:
            return subset_sums(q, on_exact_grid(values), -1)

        scores = range(tables.n_scores)
        self.response = collect_effects(items, subsets, terms(cells), len(q))
        self.squared = collect_effects(items, subsets, terms(cells**2), len(q))
        self.answers = collect_effects(  # the closeness of each, laid out like the likelihood's
            np.concatenate([len(scores) * items + score for score in scores]),
            np.tile(subsets, len(scores)),
            np.concatenate([terms(-((score - cells) ** 2)) for score in scores]),
            len(scores) * len(q),
        )


def disjunctive(bank: ItemBank) -> np.ndarray:
    """Return whether each step has several attributes, any one of which does as well as all."""
    starts, cells = bank.diagnosis.starts, bank.diagnosis.tables
    sizes = np.diff(starts)
    as_all = cells == cells[starts[1:] - 1].repeat(sizes)
    return np.asarray((np.add.reduceat(as_all, starts[:-1]) == sizes - 1) & (sizes > 2))


def gate_ideals(bank: ItemBank) -> Ideals:
    """Return the DINA ideal responses, or the DINO ones for disjunctive steps."""
    return _with_ends(bank, bank.derived(disjunctive).repeat(np.diff(bank.diagnosis.starts)))


def weighted_ideals(bank: ItemBank) -> Ideals:
    """Return 0 and 1 where DINA and DINO agree, and elsewhere the bank's own value."""
    return _with_ends(bank, bank.diagnosis.tables)


def _with_ends(bank: ItemBank, between: np.ndarray) -> Ideals:
    cells, starts = between.astype(float), bank.diagnosis.starts
    cells[starts[:-1]], cells[starts[1:] - 1] = 0, 1
    return Ideals(bank, cells)


class Distances:
    """The distance from a block's answers to every pattern's ideal responses."""

    def __init__(self, ideals: Ideals, packing: Packing) -> None:
        self.ideals, self.packing, self.lattice = ideals, packing, ideals.tables.lattice
        self._effects = packing.buffer("distance effects", len(self.lattice.subsets))
        self._effects.fill(0)

    def add(self, items: np.ndarray, answers: np.ndarray) -> Self:
        """Take in `answers`; see :mod:`psycat.scoring.posterior_kernels` for the arguments."""
        cells = self.packing.cells(self._effects)
        effects, n_scores = self.ideals.answers, self.ideals.tables.n_scores
        posterior_kernels.add_pattern_effects(effects, n_scores, items, answers, cells)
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
        patterns = self.ideals.tables.patterns
        return {
            "alpha": patterns.levels_of(packing.flat(code)),
            "undecided": patterns.levels_of(packing.flat(differing)) > 0,
            "map_pattern": patterns.strings(packing.flat(code)),
            "n_modes": packing.flat(count).copy(),
            "distance": np.abs(packing.flat(top)),
            "margin": packing.flat(np.where(count > 1, 0, margin)),
        }
