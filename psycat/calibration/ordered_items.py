"""The monotone M-step of pooled estimation, whose counts leave few probabilities out of order."""

import functools

import numpy as np

from .diagnostic_items import DiagnosticItems, ItemDesign

_TOLERANCE, _MOST_SWEEPS = 1e-7, 100


class OrderedItems(DiagnosticItems):
    """Monotone items that have answers, real or imaginary, in every latent group.

    Outside the additive models the M-step is an isotonic regression. Dykstra's algorithm finds it
    by pooling the pairs of latent groups that are out of order, an attribute at a time. Unlike the
    quadratic programme of maximum likelihood, it takes any number of attributes, and needs no
    compiling.
    """

    def is_linked(self, design: ItemDesign) -> bool:
        """Return whether the design's M-step is that of its generalised linear model."""
        return design.additive

    @functools.cached_property
    def _pairs(self) -> list[np.ndarray]:
        """The lower and upper latent groups that differ in a step's first attribute, and so on."""
        alike: dict[ItemDesign, list[int]] = {}
        for step in np.flatnonzero(self.free & ~self.own).tolist():
            if not self.designs[step].additive:
                alike.setdefault(self.designs[step], []).append(step)
        found: dict[int, list[np.ndarray]] = {}
        for design, steps in alike.items():
            for attribute in np.unique(design.edges[:, 2]).tolist():
                edges = design.edges[design.edges[:, 2] == attribute, :2].T
                pairs = edges[:, None] + self.starts[steps, None]
                found.setdefault(attribute, []).append(pairs.reshape(2, -1))
        return [np.hstack(parts) for parts in found.values()]

    def first_effects(self) -> list[np.ndarray]:
        """Return the effects, and the right answers that each lower group hands to its upper."""
        return super().first_effects() + [np.zeros(pairs.shape[1]) for pairs in self._pairs]

    def maximise(self, counts: np.ndarray, p: np.ndarray, effects: list[np.ndarray]) -> np.ndarray:
        """Return the most likely probabilities that are in order."""
        n_linked, sizes = len(effects) - len(self._pairs), counts.sum(axis=1)
        p, sweep = super().maximise(counts, p, effects[:n_linked]), []
        for pairs, handed in zip(self._pairs, effects[n_linked:], strict=True):
            moves = np.array([[-1], [1]]) / sizes[pairs]  # of each answer that is handed up
            p[pairs] += moves * handed  # the last M-step's solution is a good start
            sweep.append((pairs, handed, moves, moves[1] - moves[0]))
        for _ in range(_MOST_SWEEPS):
            before = p.copy()
            for pairs, handed, moves, closing in sweep:
                values = p[pairs]
                step = np.maximum((values[0] - values[1]) / closing, -handed)
                p[pairs] = values + moves * step
                handed += step
            if np.abs(p - before).max() < _TOLERANCE:
                break
        for pairs in self._pairs:  # what little is left
            p[pairs[1]] = p[pairs].max(axis=0)
        return np.clip(p, self.lower, self.upper)
