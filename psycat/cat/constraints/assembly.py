"""The best completion of a test: the plan with the greatest sum of an index."""

import numpy as np

from .blueprint import Blueprint
from .completion_kernels import NEED, ROOM
from .programs import best_plan


def best_completion(
    blueprint: Blueprint, state: np.ndarray, available: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Return the best plan among the `available` items; none if an exposure cap leaves none."""
    items = np.flatnonzero(available)
    items = items[np.argsort(-values[items], kind="stable")]
    n_left = int(state[ROOM, 0])
    if _is_plan(blueprint, state, items[:n_left]):
        return items[:n_left]
    items = _undominated(blueprint, state, items)
    finite = np.nan_to_num(values[items], posinf=1e12, neginf=-1e12)
    spread = np.ptp(finite) if len(items) else 0
    # The solver's tolerance is absolute, and no item may count against a test.
    weights = 1e4 * (finite - finite.min(initial=np.inf)) / (spread or 1) + 1e-3
    plan = best_plan(blueprint, state, items, values=weights)
    return items[:0] if plan is None else plan


def _is_plan(blueprint: Blueprint, state: np.ndarray, items: np.ndarray) -> bool:
    counts = blueprint.incidence.member[items].sum(axis=0)
    if (counts < state[NEED]).any() or (counts > state[ROOM]).any():
        return False
    held = set(items.tolist()) if blueprint.enemy_sets else set()
    return all(held.isdisjoint(blueprint.enemies_of(item).tolist()) for item in held)


def _undominated(blueprint: Blueprint, state: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Return `items`, best first, without those that enough better ones could replace.

    A replacement is in the same quotas and has no enemy, and a plan has room for only so many.
    """
    member = blueprint.incidence.member[items]
    room = np.where(member, state[ROOM], state[ROOM, 0]).min(axis=1)
    kinds = blueprint.kinds[items]
    order = np.argsort(kinds, kind="stable")
    harmless = (np.diff(blueprint.incidence.enemy_starts)[items] == 0)[order]
    before = harmless.cumsum() - harmless
    better = np.empty(len(items), np.int64)
    better[order] = before - before[np.searchsorted(kinds[order], kinds[order])]
    return items[better < room]
