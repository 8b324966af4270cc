"""What the answers of a block of examinees say about their patterns and abilities."""

from typing import Self

import numpy as np

from .._compiled.lanes import LANES, allocate
from ..models.bank import ItemBank, check_parametric
from ..models.patterns import to_alpha, to_strings
from . import lattice
from . import posterior_kernels as posterior
from .ability_tables import AbilityTables
from .nearest import DistanceEvidence, weighted_ideals
from .packing import Packing, pack_for
from .pattern_tables import PatternTables

NO_PATTERN = np.iinfo(np.uint64).max


class PatternEvidence:
    """The log-likelihood of a block's answers, as effects, and what follows from it.

    Results are packed, worked out when first asked for, and valid until the next :meth:`add`.
    """

    def __init__(self, bank: ItemBank, packing: Packing) -> None:
        check_parametric(bank, "a posterior over patterns")
        self.tables = bank.derived(PatternTables)
        self.packing = packing
        self.n_subsets = len(self.tables.lattice.subsets)
        self.n_patterns = len(self.tables.log_prior)
        self._effects = packing.buffer("evidence", self.n_subsets)
        self._effects.fill(0)
        self._known: dict[object, np.ndarray] = {}

    def add(self, items: np.ndarray, answers: np.ndarray) -> None:
        """Take in `answers`; see :mod:`psycat.scoring.posterior_kernels` for the arguments."""
        cells = self.packing.cells(self._effects)
        posterior.add_pattern_evidence(self.tables.answers, items, answers, cells)
        self._known.clear()

    def move(self, source: np.ndarray, target: np.ndarray, n: int) -> None:
        """Put the `source` examinees in the places of `target`, and keep the first `n`."""
        self.packing.move(self._effects, source, target)
        self._effects = self._effects[: -(-n // self.packing.width)]
        self._known.clear()

    def posterior(self) -> np.ndarray:
        """Return the posterior, one row a pattern."""
        if "posterior" not in self._known:
            mass = self._known["posterior"] = self.packing.buffer("posterior", self.n_patterns)
            mode = self._known["mode"] = self.packing.buffer("mode", 1, np.uint64)
            tables = self.tables
            posterior.pattern_posterior(tables.lattice, tables.log_prior, self._effects, mass, mode)
        return self._known["posterior"]

    def mode(self) -> np.ndarray:
        """Return the code of the first most probable pattern, in one row."""
        self.posterior()
        return self._known["mode"]

    def moments(self, power: int = 1, with_mode: bool = True) -> np.ndarray:
        """Return the moments of the posterior or its square, with or without its mode."""
        key = (power, with_mode)
        if key not in self._known:
            skipped = None if with_mode else self.mode()
            self._known[key] = self.moments_of(key, self.posterior(), float(power), skipped)
        return self._known[key]

    def moments_of(
        self,
        name: object,
        weights: np.ndarray,
        power: float = 1.0,
        skipped: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the moments of any packed `weights` on the patterns, in the buffer `name`."""
        if skipped is None:
            skipped = self.packing.buffer("no pattern", 1, np.uint64)
            skipped.fill(NO_PATTERN)
        out = self.packing.buffer(name, self.n_subsets)
        lattice.moments(self.tables.lattice, weights, power, skipped, self.work(), out)
        return out

    def mode_moments(self) -> np.ndarray:
        """Return the moments under which a table's mean is its value at the mode."""
        if "at mode" not in self._known:
            out = self.packing.buffer("at mode", self.n_subsets)
            lattice.point_moments(self.tables.lattice, self.mode(), out)
            self._known["at mode"] = out
        return self._known["at mode"]

    def work(self) -> np.ndarray:
        """Return a spare tile with one row a pattern."""
        return self.packing.spare_tile("work", self.n_patterns)

    def leaders(self) -> np.ndarray:
        """Return, examinees x 3: the largest mass, the second, and the number tied for largest."""
        out = self.packing.buffer("leaders", 3)
        posterior.two_largest(self.posterior(), out)
        return self.packing.unpack(out)

    def mastery(self) -> np.ndarray:
        """Return the probability of mastery, examinees x attributes."""
        masses = self.packing.unpack(self.moments()[:, self.tables.subset_of_attribute])
        return np.minimum(masses, 1, out=masses)

    def alpha(self) -> np.ndarray:
        """Return the first most probable pattern, examinees x attributes."""
        return to_alpha(self.packing.flat(self.mode()), self.tables.patterns.n_attributes)


class AbilityEvidence:
    """The log-likelihood of a block's answers on the bank's ability nodes."""

    def __init__(self, bank: ItemBank, packing: Packing) -> None:
        self._tables = bank.derived(AbilityTables)
        self.grid = self._tables.grid
        self.packing = packing
        self._slope_sums = np.zeros(packing.n)
        self._curves = allocate((packing.n, self.grid.nodes.shape[1], LANES))
        self._curves.fill(0)
        self._known: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, items: np.ndarray, answers: np.ndarray) -> None:
        """Take in `answers`; see :mod:`psycat.scoring.posterior_kernels` for the arguments."""
        grid, counts = self.grid, np.empty(len(answers), np.int64)
        posterior.add_slopes(grid.slopes.take(items), answers, self._slope_sums, counts)
        # A test that ended early is padded with -1, which does not say what was left out.
        whole_bank = items.shape[1] == len(grid.slopes) and bool(items.min() >= 0)
        rows = self._tables.rows(items, answers, counts, whole_bank)
        posterior.add_ability_evidence(grid, rows, answers, counts, whole_bank, self._curves)
        self._known = None

    def move(self, source: np.ndarray, target: np.ndarray, n: int) -> None:
        """Put the `source` examinees in the places of `target`, and keep the first `n`."""
        self._slope_sums[target], self._curves[target] = (
            self._slope_sums[source],
            self._curves[source],
        )
        self._slope_sums, self._curves, self._known = self._slope_sums[:n], self._curves[:n], None

    def theta(self) -> np.ndarray:
        """Return the EAP, packed in one row."""
        return self._estimates()[0]

    def se(self) -> np.ndarray:
        """Return the posterior standard deviation of each examinee."""
        return self._estimates()[1]

    def _estimates(self) -> tuple[np.ndarray, np.ndarray]:
        if self._known is None:
            theta, se = self.packing.buffer("theta", 1), np.empty(self.packing.n)
            theta[-1] = 0  # the lanes that no examinee fills
            posterior.ability_estimates(
                self.grid, self._slope_sums, self._curves, theta.ravel(), se
            )
            self._known = theta, se
        return self._known


class Evidence:
    """The evidence of `n` examinees under each of the bank's models."""

    def __init__(self, bank: ItemBank, n: int) -> None:
        self.packing = pack_for(bank, n)
        self.patterns = self.distances = None
        if bank.is_nonparametric:
            self.distances = DistanceEvidence(bank.derived(weighted_ideals), self.packing)
        elif bank.has_diagnosis:
            self.patterns = PatternEvidence(bank, self.packing)
        self.ability = AbilityEvidence(bank, self.packing) if bank.has_irt else None

    def add(self, items: np.ndarray | None, answers: np.ndarray) -> Self:
        """Take in `answers` to `items`, or with None to the whole bank in its order."""
        items = every_item(answers) if items is None else np.ascontiguousarray(items)
        for part in (self.patterns, self.distances, self.ability):
            if part:
                part.add(items, np.ascontiguousarray(answers))
        return self

    def estimates(self, posterior: bool = False) -> dict[str, np.ndarray]:
        """Return the estimates by the name of their result variable, one row an examinee."""
        found, packing = self.distances.estimates() if self.distances else {}, self.packing
        if patterns := self.patterns:
            found["alpha"], found["mastery"] = patterns.alpha(), patterns.mastery()
            modes, leaders = packing.flat(patterns.mode()), patterns.leaders()
            found["map_pattern"] = to_strings(modes, found["alpha"].shape[1])
            found["map_probability"], found["n_modes"] = leaders[:, 0], leaders[:, 2]
            if posterior:
                found["posterior"] = packing.unpack(patterns.posterior())
        if ability := self.ability:
            found["theta"], found["theta_se"] = packing.flat(ability.theta()).copy(), ability.se()
        return found


def every_item(answers: np.ndarray) -> np.ndarray:
    """Return the `items` that go with `answers` to the whole bank."""
    return np.arange(answers.shape[1], dtype=np.int32)[None]
