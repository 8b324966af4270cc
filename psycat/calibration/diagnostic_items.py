"""The item side of a diagnostic model: what is free, and its M-step.

EM sees each step of an item as a right-or-wrong item. A step's reduced patterns fall into *latent
groups* that share a probability: two under DINA and DINO, and otherwise one for each reduced
pattern that the hierarchy leaves reachable. On the scale of its link, the latent groups'
probabilities are a design matrix times the step's *effects*.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..models.diagnosis import Diagnosis
from ..models.diagnostic_models import IDENTITY, MODELS, Additive, Gate
from ..models.fisher_scoring import NumericalForm
from ..models.patterns import reduce_codes, to_alpha, to_codes
from ..models.reduced_patterns import cell_codes
from . import m_step_kernels
from .squarem_kernels import proportions

# Keeps every answer possible under every pattern. R's GDINA has the same bound.
FLOOR = 1e-4
# The model whose latent groups hold any table, and so those of a user's own model.
SATURATED = "gdina"
_MOST_CONSTRAINED_GROUPS = 256


class ItemDesign:
    """What the steps with one model and one set of reachable reduced patterns have in common.

    Parameters
    ----------
    model : str
    k : int
        The number of attributes.
    stand_ins : tuple, optional
        For each reduced pattern, the least reachable one that holds it.

    Attributes
    ----------
    group_of : ndarray
        The latent group of each reduced pattern.
    cells, alpha : ndarray
        A reachable reduced pattern of each latent group, as a number and as zeros and ones.
    held : ndarray
        The share of the attributes that each of those holds.
    gate, conjunctive : bool
        Whether there are just the two latent groups of DINA or DINO; and whether the upper one is
        the last reduced pattern alone.
    additive : bool
        Whether there are fewer effects than latent groups.
    """

    def __init__(self, model: str, k: int, stand_ins: tuple[int, ...] | None) -> None:
        self.model, self.item_model, self.k = model, MODELS[model], k
        cells = np.arange(1 << k) if stand_ins is None else np.array(stand_ins)
        self.gate = isinstance(self.item_model, Gate)
        if self.gate:
            self.cells = np.array([0, cells[-1]])
            self.group_of = self.item_model.design(to_alpha(cells, k)).argmax(axis=1)
        else:
            self.cells, self.group_of = np.unique(cells, return_inverse=True)
        self.conjunctive = self.gate and not self.group_of[:-1].any()
        self.alpha = to_alpha(self.cells, k)
        self.held = self.alpha.mean(axis=1)
        self.additive = isinstance(self.item_model, Additive) and len(self.cells) > k + 1
        self.link = self.item_model.link if self.additive else IDENTITY
        self.n_effects = k + 1 if self.additive else len(self.cells)

    @functools.cached_property
    def matrix(self) -> np.ndarray:
        """Latent groups x effects."""
        return self.item_model.design(self.alpha) if self.additive else np.eye(len(self.cells))

    @functools.cached_property
    def edges(self) -> np.ndarray:
        """Rows of (lower, upper, attribute) for the latent groups that are one attribute apart."""
        if self.gate:
            return np.array([[0, 1, 0]])
        raised = self.cells[:, None] | 1 << np.arange(self.k)[::-1]
        lower, attribute = np.nonzero((raised != self.cells[:, None]) & np.isin(raised, self.cells))
        return np.column_stack([lower, self.group_of[raised[lower, attribute]], attribute])

    def constraints(self, monotone: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return normals and floors, such that ``normals @ effects >= floors``."""
        matrix = self.matrix
        low, high = self.link.to_scale(np.array([FLOOR, 1 - FLOOR]))
        if not monotone:
            return np.vstack([matrix, -matrix]), np.repeat([low, -high], len(matrix))
        if self.additive:
            rises = np.eye(self.n_effects)[1:]
        else:
            rises = matrix[self.edges[:, 1]] - matrix[self.edges[:, 0]]
        return np.vstack([matrix[0], -matrix[-1], rises]), np.r_[low, -high, np.zeros(len(rises))]


get_design = functools.lru_cache(256)(ItemDesign)


class _LinkedBatch(NamedTuple):
    """Steps of one design whose M-step is iterative, and the first latent group of each."""

    design: ItemDesign
    constraints: tuple[np.ndarray, np.ndarray]
    firsts: np.ndarray

    def first_effects(self) -> np.ndarray:
        design, flat = self.design, np.zeros((len(self.firsts), self.design.n_effects))
        flat[:, : 1 if design.additive else None] = design.link.to_scale(np.array(0.5))
        return flat

    def maximise(self, counts: np.ndarray, effects: np.ndarray, p: np.ndarray) -> None:
        design = self.design
        link = m_step_kernels.LINKS[design.link.name if design.additive else "least_squares"]
        m_step_kernels.fit_linked(
            link, design.matrix, *self.constraints, self.firsts, counts, effects, p
        )


class OwnBatch(NamedTuple):
    """Items of a user's model, whose parameters give all their steps together.

    Attributes
    ----------
    form : NumericalForm
    alpha : ndarray
        The reachable reduced patterns.
    items : ndarray
    groups : items x steps x reduced patterns
        The latent groups.
    """

    form: NumericalForm
    alpha: np.ndarray
    items: np.ndarray
    groups: np.ndarray

    def first_effects(self) -> np.ndarray:
        """Return the model's starting values."""
        return np.tile(self.form.start, (len(self.items), 1))

    def passing(self, parameters: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """Return the chance of passing each step once it is reached: items x steps x patterns."""
        reached = self.form.probabilities(parameters, alpha)[:, ::-1].cumsum(axis=1)[:, ::-1]
        return np.asarray(reached[:, 1:] / reached[:, :-1])

    def maximise(
        self, counts: np.ndarray, effects: np.ndarray, p: np.ndarray, n_steps: int = 5
    ) -> None:
        """Improve `effects`, given each latent group's wrong and right `counts`, and write `p`."""
        by_score = np.concatenate([counts[self.groups, 0], counts[self.groups[:, -1:], 1]], axis=1)
        for _ in range(n_steps):
            moved = self.form.maximise(effects, by_score, self.alpha)
            change, effects[:] = np.abs(moved - effects).max(), moved
            if change < 1e-7:
                break
        p[self.groups] = self.passing(effects, self.alpha)


class DiagnosticItems:
    """The latent groups of all steps, end to end.

    Parameters
    ----------
    part : Diagnosis
    free : ndarray, optional
        Whether each step is estimated; the others keep their tables.
    monotone : bool

    Attributes
    ----------
    designs : list of ItemDesign
    starts : ndarray
        Where each step's latent groups start, and where the last end.
    owners : ndarray
        The step of each latent group.
    group_of : ndarray
        The latent group of each entry of ``part.tables``.
    cells, held : ndarray
        As in :class:`ItemDesign`, for every latent group.
    lower, upper : ndarray
        The bounds of each latent group's probability, which are equal for a step that is held.
    own : ndarray
        Whether each step belongs to a user's model.
    own_batches : list of OwnBatch
    """

    def __init__(
        self, part: Diagnosis, free: np.ndarray | None = None, monotone: bool = False
    ) -> None:
        self.part, self.q, self.patterns, self.monotone = part, part.q, part.patterns, monotone
        self.cell_starts, n_steps = part.starts, len(part.q)
        self.free = np.ones(n_steps, bool) if free is None else free
        self.own = np.isin(part.models, list(part.own)) if part.own else np.zeros(n_steps, bool)
        names = np.where(self.own, SATURATED, part.models) if part.own else part.models
        kinds = list(zip(names.tolist(), to_codes(self.q).tolist(), strict=True))
        known = {kind: self._design(*kind) for kind in set(kinds)}
        self.designs = [known[kind] for kind in kinds]
        for step in np.flatnonzero(~self.free):  # a rounded table need not follow its model
            table = part.tables[self.cell_starts[step] : self.cell_starts[step + 1]]
            design = self.designs[step]
            if (table[design.cells][design.group_of] != table).any():
                self.designs[step] = self._design(SATURATED, kinds[step][1])
        sizes = [len(design.cells) for design in self.designs]
        self.starts = np.cumsum([0, *sizes])
        self.owners = np.repeat(np.arange(n_steps), sizes)
        self.group_of = np.concatenate([design.group_of for design in self.designs])
        self.group_of += np.repeat(self.starts[:-1], np.diff(self.cell_starts))
        self.cells = np.concatenate([design.cells for design in self.designs])
        self.held = np.concatenate([design.held for design in self.designs])
        self.lower = np.full(len(self.owners), FLOOR)
        self.upper = 1 - self.lower
        if not self.free.all():
            held = ~self.free[self.owners]
            values = part.tables[self.cells + self.cell_starts[self.owners]][held]
            self.lower[held] = self.upper[held] = np.clip(values, 1e-10, 1 - 1e-10)
        self.own_batches = self._find_own_batches() if part.own else []
        self._batches: list[_LinkedBatch | OwnBatch] = [*self._find_linked(), *self.own_batches]

    def _design(self, model: str, q_code: int) -> ItemDesign:
        stand_ins = None
        if self.patterns.pairs:
            row = to_alpha(np.array([q_code]), self.patterns.n_attributes)
            least = self.patterns.with_prerequisites(cell_codes(row))
            stand_ins = tuple(reduce_codes(least, row[0]).tolist())
        return get_design(model, q_code.bit_count(), stand_ins)

    def is_linked(self, design: ItemDesign) -> bool:
        """Return whether the design's M-step is that of its generalised linear model."""
        return design.additive or self.monotone

    def _find_linked(self) -> list[_LinkedBatch]:
        firsts: dict[ItemDesign, list[int]] = {}
        wanted = (self.free & ~self.own).tolist()
        for design, first, free in zip(self.designs, self.starts.tolist(), wanted, strict=False):
            if free and self.is_linked(design):
                firsts.setdefault(design, []).append(first)
        for design in firsts:
            if design.n_effects > _MOST_CONSTRAINED_GROUPS:
                raise ValueError(
                    f"an item requires {design.k} attributes, and the limit for monotone G-DINA by "
                    "maximum likelihood is 8: give such items an additive model"
                )
        return [
            _LinkedBatch(design, design.constraints(self.monotone), np.array(places))
            for design, places in firsts.items()
        ]

    def _find_own_batches(self) -> list[OwnBatch]:
        found = []
        for batch in self.part.own_batches():
            alike: dict[ItemDesign, list[int]] = {}
            for item in batch.items[self.free[self.part.first_step[batch.items]]].tolist():
                alike.setdefault(self.designs[self.part.first_step[item]], []).append(item)
            for design, items in alike.items():
                places = np.arange((batch.n_categories - 1) * len(design.cells))
                firsts = self.starts[self.part.first_step[items], None, None]
                groups = firsts + places.reshape(-1, len(design.cells))
                found.append(OwnBatch(NumericalForm(batch), design.alpha, np.array(items), groups))
        return found

    @property
    def n_parameters(self) -> int:
        """The number of estimated effects, and of the parameters of the user's models."""
        built_in = np.flatnonzero(self.free & ~self.own).tolist()
        own = sum(len(batch.items) * int(batch.form.free.sum()) for batch in self.own_batches)
        return sum(self.designs[step].n_effects for step in built_in) + own

    def groups_at(self, alpha: np.ndarray) -> np.ndarray:
        """Return each step's latent group in each of the patterns `alpha`: steps x patterns."""
        later = self.q[:, ::-1].cumsum(axis=1)[:, ::-1] - self.q
        place_values = (self.q << later).astype(np.float32)  # exact up to 2^24, and BLAS is fast
        places = (place_values @ alpha.T.astype(np.float32)).astype(np.int32)
        places += self.cell_starts[:-1, None].astype(np.int32)
        return self.group_of.astype(np.uint32)[places]

    def group_alpha(self) -> np.ndarray:
        """Return latent groups x attributes: 1 if held, 0 if not, and -1 if not required."""
        q = self.q[self.owners]
        later = q[:, ::-1].cumsum(axis=1)[:, ::-1] - q
        return np.where(q, self.cells[:, None] >> later & 1, -1)

    def find_classes(self) -> tuple[np.ndarray, np.ndarray]:
        """Merge the patterns that no item tells apart.

        Returns the first pattern of each class, and the class of each pattern.
        """
        alpha = self.patterns.alpha
        sharp = [design.k == 1 or not design.gate for design in self.designs]
        if self.q[sharp].any(axis=0).all():
            return np.arange(len(alpha)), np.arange(len(alpha))
        tokens = np.random.default_rng(0).bit_generator.random_raw(len(self.owners))
        size = 1 + 2_000_000 // len(self.q)
        blocks = (alpha[start : start + size] for start in range(0, len(alpha), size))
        hashes = np.concatenate([tokens[self.groups_at(block)].sum(axis=0) for block in blocks])
        _, firsts, class_of = np.unique(hashes, return_index=True, return_inverse=True)
        return firsts, class_of

    def first_effects(self) -> list[np.ndarray]:
        """Return feasible effects, which :meth:`maximise` starts from and keeps up to date."""
        return [batch.first_effects() for batch in self._batches]

    def maximise(self, counts: np.ndarray, p: np.ndarray, effects: list[np.ndarray]) -> np.ndarray:
        """Return the latent groups' most likely probabilities, given wrong and right `counts`.

        One with no answers keeps its probability `p`.
        """
        best = proportions(counts, p, self.lower, self.upper)
        if not effects:
            return best
        for batch, own in zip(self._batches, effects, strict=True):
            batch.maximise(counts, own, best)
        return np.minimum(np.maximum(best, self.lower), self.upper)

    def own_parameters(self, p: np.ndarray) -> list[np.ndarray]:
        """Return for each of `own_batches` the parameters that give `p`, or come nearest to it."""
        found = [batch.first_effects() for batch in self.own_batches]
        for batch, parameters in zip(self.own_batches, found, strict=True):
            passed, counts = 1e4 * p[batch.groups].cumprod(axis=1), np.empty((len(p), 2))
            counts[batch.groups, 1] = passed
            counts[batch.groups, 0] = passed / p[batch.groups] - passed
            batch.maximise(counts, parameters, p.copy(), 200)
        return found

    def fill_empty(self, p: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Give a latent group that nobody falls in the probability of the best one just below it.

        EM leaves an arbitrary value there, often an extreme one that selection would favour.
        """
        p, empty = p.copy(), sizes < 1e-3
        for step in dict.fromkeys(self.owners[empty].tolist()):
            design, own = self.designs[step], slice(self.starts[step], self.starts[step + 1])
            if self.free[step] and not (design.additive or self.own[step] or empty[own].all()):
                values = p[own]
                for group in np.flatnonzero(empty[own]):
                    below = values[design.edges[design.edges[:, 1] == group, 0]]
                    values[group] = below.max() if len(below) else values[~empty[own]].min()
        return p
