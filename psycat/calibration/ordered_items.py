"""The monotone M-step of pooled estimation, whose counts leave few probabilities out of order."""

import functools
import itertools

import numpy as np

from .._compiled.jit import kernel
from .diagnostic_items import DiagnosticItems, ItemDesign

_TOLERANCE, _MOST_SWEEPS = 1e-7, 100


class OrderedItems(DiagnosticItems):
    """Monotone items that have answers, real or imaginary, in every latent group.

    Outside the additive models the M-step is an isotonic regression. Dykstra's algorithm finds it
    by pooling the pairs of latent groups that are out of order, an attribute at a time. Unlike the
    quadratic programme of maximum likelihood, it takes any number of attributes.
    """

    def is_linked(self, design: ItemDesign) -> bool:
        """Return whether the design's M-step is that of its generalised linear model."""
        return design.additive

    @functools.cached_property
    def _pairs(self) -> np.ndarray:
        """Rows of a lower and an upper latent group: apart in a step's first attribute, and on."""
        alike: dict[ItemDesign, list[int]] = {}
        for step in np.flatnonzero(self.free & ~self.own).tolist():
            if not self.designs[step].additive:
                alike.setdefault(self.designs[step], []).append(step)
        found: dict[int, list[np.ndarray]] = {}
        for design, steps in alike.items():
            for attribute in np.unique(design.edges[:, 2]).tolist():
                edges = design.edges[design.edges[:, 2] == attribute, :2]
                pairs = edges + self.starts[steps, None, None]
                found.setdefault(attribute, []).append(pairs.reshape(-1, 2))
        return np.vstack([np.empty((0, 2), int), *itertools.chain(*found.values())])

    def first_effects(self) -> list[np.ndarray]:
        """Return the effects, and the right answers that each lower group hands to its upper."""
        return [*super().first_effects(), np.zeros(len(self._pairs))]

    def maximise(self, counts: np.ndarray, p: np.ndarray, effects: list[np.ndarray]) -> np.ndarray:
        """Return the most likely probabilities that are in order."""
        p = super().maximise(counts, p, effects[:-1])
        _put_in_order(p, counts, self._pairs, effects[-1])
        return np.minimum(np.maximum(p, self.lower), self.upper)


@kernel
def _put_in_order(p: np.ndarray, counts: np.ndarray, pairs: np.ndarray, handed: np.ndarray) -> None:
    """Make `p`, the proportions right in `counts`, rise within each of the `pairs`.

    `handed` holds the right answers that each pair's lower group gives to its upper. Those of the
    last M-step are a good start, and are replaced by the solution's.
    """
    for sweep in range(_MOST_SWEEPS + 1):
        longest = 0.0
        for pair in range(len(pairs)):
            low, high = pairs[pair, 0], pairs[pair, 1]
            fall = 1 / (counts[low, 0] + counts[low, 1])
            rise = 1 / (counts[high, 0] + counts[high, 1])
            step = handed[pair]
            if sweep:
                step = max((p[low] - p[high]) / (fall + rise), -step)
                handed[pair] += step
            p[low] -= fall * step
            p[high] += rise * step
            longest = max(longest, abs(step) * max(fall, rise))
        if sweep and longest < _TOLERANCE:
            break
    for pair in range(len(pairs)):  # what little is left
        p[pairs[pair, 1]] = max(p[pairs[pair, 0]], p[pairs[pair, 1]])
