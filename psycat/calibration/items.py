"""The item side of a diagnostic model: what is free, and its M-step.

The cells of an item's table fall into *groups* that share a probability: two under DINA and DINO,
and otherwise one for each cell that the hierarchy leaves reachable. On the scale of its link, the
groups' probabilities are a design matrix times the item's *effects*.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..models import item_models
from ..models.item_models import MODELS
from ..models.patterns import Patterns, reduce_codes, to_alpha, to_codes
from . import m_step_kernels as em_items
from .squarem_kernels import proportions

# Keeps every answer possible under every pattern. R's GDINA has the same bound.
FLOOR = 1e-4
ADDITIVE = {"acdm": em_items.IDENTITY, "llm": em_items.LOGIT, "rrum": em_items.LOG}
TWO_GROUPS = ("dina", "dino")
_MOST_CONSTRAINED_GROUPS = 256


class Shape:
    """What the items with one model and one set of reachable cells have in common.

    Attributes
    ----------
    group_of : ndarray
        The group of each cell.
    cells : ndarray
        The first reachable cell of each group.
    held : ndarray
        The share of the item's attributes that each of those cells holds.
    additive : bool
        Whether there are fewer effects than groups.
    """

    def __init__(self, model: str, k: int, stand_ins: tuple[int, ...] | None) -> None:
        self.model, self.k, self._stand_ins = model, k, stand_ins
        cells = np.arange(1 << k) if stand_ins is None else np.array(stand_ins)
        if model in TWO_GROUPS:
            self.cells = np.array([0, cells[-1]])
            self.group_of = MODELS[model].share(to_alpha(cells, k), np.ones(k)).astype(np.int64)
        else:
            self.cells, self.group_of = np.unique(cells, return_inverse=True)
        self.alpha = to_alpha(self.cells, k)
        self.held = self.alpha.mean(axis=1)
        self.additive = model in ADDITIVE and len(self.cells) > k + 1
        self.link = MODELS[model].link if self.additive else item_models.IDENTITY
        self.n_effects = k + 1 if self.additive else len(self.cells)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # So that a fit can come back from a worker process: links do not pickle.
        return Shape, (self.model, self.k, self._stand_ins)

    @functools.cached_property
    def design(self) -> np.ndarray:
        """Groups x effects."""
        if self.additive:
            return np.column_stack([np.ones(len(self.cells)), self.alpha])
        return np.eye(len(self.cells))

    @functools.cached_property
    def steps(self) -> np.ndarray:
        """Rows of (lower group, upper group, attribute) for the groups one attribute apart."""
        if self.model in TWO_GROUPS:
            return np.array([[0, 1, 0]])
        raised = self.cells[:, None] | 1 << np.arange(self.k)[::-1]
        lower, attribute = np.nonzero((raised != self.cells[:, None]) & np.isin(raised, self.cells))
        return np.column_stack([lower, self.group_of[raised[lower, attribute]], attribute])

    def constraints(self, monotone: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return normals and floors, such that ``normals @ effects >= floors``."""
        design = self.design
        low, high = self.link.to_scale(np.array([FLOOR, 1 - FLOOR]))
        if not monotone:
            return np.vstack([design, -design]), np.repeat([low, -high], len(design))
        if self.additive:
            rises = np.eye(self.n_effects)[1:]
        else:
            rises = design[self.steps[:, 1]] - design[self.steps[:, 0]]
        return np.vstack([design[0], -design[-1], rises]), np.r_[low, -high, np.zeros(len(rises))]


get_shape = functools.lru_cache(256)(Shape)


class _Batch(NamedTuple):
    """Items of one shape whose M-step is iterative: the first arguments of the kernel."""

    link: int
    design: np.ndarray
    normals: np.ndarray
    floors: np.ndarray
    firsts: np.ndarray


class Items:
    """The groups of all items, end to end.

    Parameters
    ----------
    q : ndarray
    models : sequence of str
    patterns : Patterns
    monotone : bool
    fixed : ndarray, optional
        The joined tables, NaN in those of the items to estimate.

    Attributes
    ----------
    starts : ndarray
        Where each item's groups start, and where the last end.
    owners : ndarray
        The item of each group.
    group_of : ndarray
        The group of each cell of the joined tables.
    cells, held : ndarray
        As in :class:`Shape`, for every group.
    lower, upper : ndarray
        The bounds of each group's probability, which are equal for a fixed item.
    """

    def __init__(
        self,
        q: np.ndarray,
        models: list[str],
        patterns: Patterns,
        monotone: bool = False,
        fixed: np.ndarray | None = None,
    ) -> None:
        self.q, self.patterns, self.monotone = q, patterns, monotone
        self.cell_starts = item_models.table_starts(q)
        self.free = (
            np.ones(len(q), bool) if fixed is None else np.isnan(fixed[self.cell_starts[:-1]])
        )
        kinds = list(zip(models, to_codes(q).tolist(), strict=True))
        known = {kind: self._shape(*kind) for kind in set(kinds)}
        self.shapes = [known[kind] for kind in kinds]
        if fixed is not None:
            for item in np.flatnonzero(~self.free):  # its model's name is only a label
                table = fixed[self.cell_starts[item] : self.cell_starts[item + 1]]
                shape = self.shapes[item]
                if (table[shape.cells][shape.group_of] != table).any():
                    self.shapes[item] = self._shape("gdina", kinds[item][1])
        sizes = [len(shape.cells) for shape in self.shapes]
        self.starts = np.cumsum([0, *sizes])
        self.owners = np.repeat(np.arange(len(q)), sizes)
        self.group_of = np.concatenate([shape.group_of for shape in self.shapes])
        self.group_of += np.repeat(self.starts[:-1], np.diff(self.cell_starts))
        self.cells = np.concatenate([shape.cells for shape in self.shapes])
        self.held = np.concatenate([shape.held for shape in self.shapes])
        self.lower = np.full(len(self.owners), FLOOR)
        self.upper = 1 - self.lower
        if fixed is not None:
            held = ~self.free[self.owners]
            values = fixed[self.cells + self.cell_starts[self.owners]][held]
            self.lower[held] = self.upper[held] = np.clip(values, 1e-10, 1 - 1e-10)
        self._batches = self._find_batches()

    def _shape(self, model: str, q_code: int) -> Shape:
        stand_ins = None
        if self.patterns.pairs:
            row = to_alpha(np.array([q_code]), self.patterns.n_attributes)
            least = self.patterns.with_prerequisites(item_models.cell_codes(row))
            stand_ins = tuple(reduce_codes(least, row[0]).tolist())
        return get_shape(model, q_code.bit_count(), stand_ins)

    def _find_batches(self) -> dict[Shape, _Batch]:
        firsts: dict[Shape, list[int]] = {}
        for shape, first, free in zip(self.shapes, self.starts.tolist(), self.free, strict=False):
            if free and (shape.additive or self.monotone):
                firsts.setdefault(shape, []).append(first)
        for shape in firsts:
            if shape.n_effects > _MOST_CONSTRAINED_GROUPS:
                raise ValueError(
                    f"an item requires {shape.k} attributes, and the limit for monotone G-DINA is "
                    "8: give such items an additive model"
                )
        return {
            shape: _Batch(
                ADDITIVE[shape.model] if shape.additive else em_items.LEAST_SQUARES,
                shape.design,
                *shape.constraints(self.monotone),
                np.array(places),
            )
            for shape, places in firsts.items()
        }

    @property
    def n_parameters(self) -> int:
        """The number of estimated effects."""
        return sum(self.shapes[item].n_effects for item in np.flatnonzero(self.free))

    def groups_at(self, alpha: np.ndarray) -> np.ndarray:
        """Return each item's group in each of the patterns `alpha`: items x patterns."""
        later = self.q[:, ::-1].cumsum(axis=1)[:, ::-1] - self.q
        place_values = (self.q << later).astype(np.float32)  # exact up to 2^24, and BLAS is fast
        places = (place_values @ alpha.T.astype(np.float32)).astype(np.int32)
        places += self.cell_starts[:-1, None].astype(np.int32)
        return self.group_of.astype(np.uint32)[places]

    def group_alpha(self) -> np.ndarray:
        """Return groups x attributes: 1 if held, 0 if not, and -1 if the item does not need it."""
        q = self.q[self.owners]
        later = q[:, ::-1].cumsum(axis=1)[:, ::-1] - q
        return np.where(q, self.cells[:, None] >> later & 1, -1)

    def find_classes(self) -> tuple[np.ndarray, np.ndarray]:
        """Merge the patterns that no item tells apart.

        Returns the first pattern of each class, and the class of each pattern.
        """
        alpha = self.patterns.alpha
        sharp = [shape.k == 1 or shape.model not in TWO_GROUPS for shape in self.shapes]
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
        effects = []
        for shape, batch in self._batches.items():
            flat = np.zeros((len(batch.firsts), shape.n_effects))
            flat[:, : 1 if shape.additive else None] = shape.link.to_scale(np.array(0.5))
            effects.append(flat)
        return effects

    def maximise(self, counts: np.ndarray, p: np.ndarray, effects: list[np.ndarray]) -> np.ndarray:
        """Return the groups' most likely probabilities, given their wrong and right `counts`.

        A group with no answers keeps its probability `p`.
        """
        best = proportions(counts, p, self.lower, self.upper)
        if not effects:
            return best
        for batch, own in zip(self._batches.values(), effects, strict=True):
            em_items.fit_linked(*batch, counts, own, best)
        return np.minimum(np.maximum(best, self.lower), self.upper)

    def fill_empty(self, p: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Give a group that nobody falls in the probability of the best group just below it.

        EM leaves an arbitrary value there, often an extreme one that selection would favour.
        """
        p, empty = p.copy(), sizes < 1e-3
        for item in np.unique(self.owners[empty]):
            shape, own = self.shapes[item], slice(self.starts[item], self.starts[item + 1])
            if self.free[item] and not shape.additive and not empty[own].all():
                values = p[own]
                for group in np.flatnonzero(empty[own]):
                    below = values[shape.steps[shape.steps[:, 1] == group, 0]]
                    values[group] = below.max() if len(below) else values[~empty[own]].min()
        return p
