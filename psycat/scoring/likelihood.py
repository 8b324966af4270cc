"""What the answers of a block of examinees say about their patterns and abilities."""

from typing import Self

import numpy as np

from .._compiled.lanes import LANES, allocate
from ..models.bank import ItemBank, check_parametric
from . import lattice
from . import posterior_kernels as kernels
from .ability_tables import AbilityTables
from .nearest import Distances, weighted_ideals
from .packing import Packing, pack_for
from .pattern_tables import PatternTables
from .quadrature import Quadrature, refine

NO_PATTERN = np.iinfo(np.uint64).max


class PatternLikelihood:
    """The log-likelihood of a block's answers, as effects, and what follows from it.

    Results are packed, worked out when first asked for, and valid until the next :meth:`add`.
    """

    def __init__(self, bank: ItemBank, packing: Packing) -> None:
        check_parametric(bank, "a posterior over patterns")
        self.tables = bank.derived(PatternTables)
        self.packing = packing
        self.n_subsets = len(self.tables.lattice.subsets)
        self.n_patterns = len(self.tables.log_prior)
        self._name = "effects"
        self._effects = packing.buffer(self._name, self.n_subsets)
        self._effects.fill(0)
        self._known: dict[object, np.ndarray] = {}

    def add(self, items: np.ndarray, answers: np.ndarray) -> None:
        """Take in `answers`; see :mod:`psycat.scoring.posterior_kernels` for the arguments."""
        cells = self.packing.cells(self._effects)
        kernels.add_pattern_effects(
            self.tables.answers, self.tables.n_scores, items, answers, cells
        )
        self._known.clear()

    def move(self, source: np.ndarray, target: np.ndarray, n: int) -> None:
        """Put the `source` examinees in the places of `target`, and keep the first `n`."""
        self.packing.move(self._effects, source, target)
        self._effects = self._effects[: -(-n // self.packing.width)]
        self._known.clear()

    def take(self, examinees: np.ndarray) -> None:
        """Go on with these `examinees`, who may repeat; the packing is already of their number."""
        self._name = "other effects" if self._name == "effects" else "effects"
        old, self._effects = self._effects, self.packing.buffer(self._name, self.n_subsets)
        kernels.gather(self.packing.cells(old), examinees, self.packing.cells(self._effects))
        self._known.clear()

    def posterior(self) -> np.ndarray:
        """Return the posterior, one row a pattern."""
        if "posterior" not in self._known:
            mass = self._known["posterior"] = self.packing.buffer("posterior", self.n_patterns)
            mode = self._known["mode"] = self.packing.buffer("mode", 1, np.uint64)
            tables = self.tables
            kernels.pattern_posterior(tables.lattice, tables.log_prior, self._effects, mass, mode)
        return self._known["posterior"]

    def mode(self) -> np.ndarray:
        """Return the code of the first most probable pattern, in one row."""
        if "mode" not in self._known:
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

    def drawn_mode(self, chance: np.ndarray) -> np.ndarray:
        """Return the code of one of the most probable patterns, by the packed uniform `chance`."""
        out = self.packing.buffer("drawn mode", 1, np.uint64)
        kernels.draw_mode(self.tables.lattice.codes, self.posterior(), self.top(), chance, out)
        return out

    def point_moments(self, codes: np.ndarray) -> np.ndarray:
        """Return the moments under which a table's mean is its value at the patterns `codes`."""
        out = self.packing.buffer("at a point", self.n_subsets)
        lattice.point_moments(self.tables.lattice, codes, out)
        return out

    def work(self) -> np.ndarray:
        """Return a spare tile with one row a pattern."""
        return self.packing.spare_tile("work", self.n_patterns)

    def top(self) -> np.ndarray:
        """Return three rows: the largest mass, the second, and the number tied for largest."""
        if "top" not in self._known:
            self._known["top"] = self.packing.buffer("top", 3)
            kernels.two_largest(self.posterior(), self._known["top"])
        return self._known["top"]

    def first_is_tied(self) -> bool:
        """Return whether the first examinee has more than one most probable pattern."""
        return bool(self.top().item(2 * self.packing.width) > 1)

    def mastery(self) -> np.ndarray:
        """Return the probability of holding each binary attribute, one row an examinee."""
        masses = self.packing.unpack(self.moments()[:, self.tables.subset_of_attribute])
        return np.minimum(masses, 1, out=masses)

    def estimates(self) -> dict[str, np.ndarray]:
        """Return the classification by the names of its result variables."""
        patterns, held = self.tables.patterns, self.mastery()
        modes, top = self.packing.flat(self.mode()), self.packing.unpack(self.top())
        found = {"alpha": patterns.levels_of(modes), "mastery": held}
        found |= {"map_pattern": patterns.strings(modes), "map_probability": top[:, 0]}
        if patterns.has_levels:
            reached = np.zeros((len(held), len(patterns.names), patterns.n_levels.max() + 1))
            reached[:, :, 0], reached[:, patterns.owner, patterns.level] = 1, held
            found["level_probability"] = np.maximum(-np.diff(reached), 0)
            found["mastery"] = held[:, patterns.is_highest]
        return found | {"n_modes": top[:, 2]}


class AbilityLikelihood:
    """The log-likelihood of a block's answers on the bank's ability nodes."""

    def __init__(self, bank: ItemBank, packing: Packing) -> None:
        self._tables = bank.derived(AbilityTables)
        self.grid = self._tables.grid
        self.packing = packing
        self._slope_sums = np.zeros(packing.n)
        self._curves = allocate((packing.n, self.grid.nodes.shape[1], LANES))
        self._curves.fill(0)
        self._known: tuple[np.ndarray, np.ndarray] | None = None
        self._ability, self._quadrature = bank.ability, bank.derived(Quadrature)

    def add(self, items: np.ndarray, answers: np.ndarray) -> None:
        """Take in `answers`; see :mod:`psycat.scoring.posterior_kernels` for the arguments."""
        grid, counts = self.grid, np.empty(len(answers), np.int64)
        kernels.add_slopes(grid.slopes.take(items), answers, self._slope_sums, counts)
        whole_bank = self._tables.is_whole_bank(items)
        rows = self._tables.rows(items, answers, counts, whole_bank)
        kernels.add_ability_curves(grid, rows, answers, counts, whole_bank, self._curves)
        self._known = None

    def move(self, source: np.ndarray, target: np.ndarray, n: int) -> None:
        """Put the `source` examinees in the places of `target`, and keep the first `n`."""
        self._slope_sums[target], self._curves[target] = (
            self._slope_sums[source],
            self._curves[source],
        )
        self._slope_sums, self._curves, self._known = self._slope_sums[:n], self._curves[:n], None

    def take(self, examinees: np.ndarray) -> None:
        """Go on with these `examinees`, who may repeat."""
        curves = allocate((len(examinees), *self._curves.shape[1:]))
        self._curves = self._curves.take(examinees, axis=0, out=curves, mode="clip")
        self._slope_sums, self._known = self._slope_sums.take(examinees), None

    def log_likelihood(self) -> np.ndarray:
        """Return the log-likelihood up to a constant, examinees x nodes."""
        curves = self._curves.reshape(len(self._curves), -1)
        return np.asarray(curves + self._slope_sums[:, None] * self.grid.nodes.ravel())

    def posterior(self, log_prior: np.ndarray | None = None) -> np.ndarray:
        """Return each node's mass, examinees x nodes, under the bank's prior or another."""
        masses = self.log_likelihood()
        masses += self.grid.log_prior.ravel() if log_prior is None else log_prior
        masses -= masses.max(axis=1, keepdims=True)
        np.exp(np.maximum(masses, kernels.NEGLIGIBLE, out=masses), out=masses)
        return np.divide(masses, masses.sum(axis=1, keepdims=True), out=masses)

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
            kernels.ability_estimates(self.grid, self._slope_sums, self._curves, theta.ravel(), se)
            if self._quadrature.is_coarse:
                nodes = self._quadrature.nodes
                if len(narrow := np.flatnonzero(se < (nodes[1] - nodes[0]) / 1.2)):
                    log_posterior = self.log_likelihood()[narrow] + self._quadrature.log_prior
                    refine(nodes, log_posterior, moments := np.empty((2, len(narrow))))
                    theta.ravel()[narrow], se[narrow] = moments
            if error := self._ability.scale_error:
                se = error.widen(theta.ravel()[: len(se)], se, self._ability.sd)
            self._known = theta, se
        return self._known


class Likelihood:
    """The log-likelihoods of `n` examinees under each of the bank's models."""

    def __init__(self, bank: ItemBank, n: int, with_ability: bool = True) -> None:
        self.packing = pack_for(bank, n)
        self.patterns = self.distances = None
        if bank.is_nonparametric:
            self.distances = Distances(bank.derived(weighted_ideals), self.packing)
        elif bank.has_diagnosis:
            self.patterns = PatternLikelihood(bank, self.packing)
        self.ability = (
            AbilityLikelihood(bank, self.packing) if bank.has_irt and with_ability else None
        )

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
            found |= patterns.estimates()
            if posterior:
                found["posterior"] = packing.unpack(patterns.posterior())
        if ability := self.ability:
            found["theta"], found["theta_se"] = packing.flat(ability.theta()).copy(), ability.se()
        return found


def every_item(answers: np.ndarray) -> np.ndarray:
    """Return the `items` that go with `answers` to the whole bank."""
    return np.arange(answers.shape[1], dtype=np.int32)[None]
