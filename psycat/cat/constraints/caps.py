"""Holding an exposure cap and the quotas together.

A minimum fails under a cap when earlier examinees have used up its items. Three things prevent
that. No test takes more than its *share* of a quota that others need. A quota with few items to
spare is used evenly. And an item is offered only if items under the cap can complete the test.
"""

import math
from collections.abc import Iterator

import numpy as np

from .blueprint import Blueprint, to_words
from .completion_kernels import NEED, ROOM
from .planner import Planner
from .programs import least_top_rate

ROOMY = 1.5  # times the supply that the cap needs
_SLACK = 1e-9


def _share(rate: float, supply: int, needed: int) -> int:
    """Return how many of `supply` items a test may take, so that `needed` stay under the cap.

    If each of N tests takes at most u, fewer than u / rate items can reach rate * N uses.
    """
    return max(needed, math.floor(rate * (supply - needed + 1) + _SLACK))


def with_shares(blueprint: Blueprint, start: np.ndarray, rate: float, shortest: int) -> np.ndarray:
    """Return the state `start` with each quota that every test draws on held to its share."""
    state = start.copy()
    for place, quota in enumerate(blueprint.quotas, 1):
        if quota.low:
            state[ROOM, place] = min(start[ROOM, place], _share(rate, len(quota.items), quota.low))
        if quota.high is not None and (rest := shortest - quota.high) > 0:
            outside = _share(rate, blueprint.n_in_use - len(quota.items), rest)
            state[NEED, place] = max(start[NEED, place], shortest - outside)
    return state


def check_supply(blueprint: Blueprint, rate: float, shortest: int) -> None:
    """Refuse an exposure cap that one quota alone would break."""
    for quota in blueprint.quotas:
        inside, outside = len(quota.items), blueprint.n_in_use - len(quota.items)
        rest = 0 if quota.high is None else shortest - quota.high
        for needed, supply, where in ((quota.low, inside, "of"), (rest, outside, "outside")):
            if rate * supply < needed * (1 - 1e-12):
                raise ValueError(
                    f"max_rate={rate:g} cannot hold: every test takes at least {needed} of the "
                    f"{supply} items {where} {quota}, a rate of {needed / supply:.3g}"
                )


def check_joint_supply(planner: Planner, state: np.ndarray, rate: float) -> None:
    """Refuse an exposure cap that several quotas, or the enemies, would break together."""
    blueprint = planner.blueprint
    if planner.has_disjoint_plans(state, math.ceil(1 / rate - _SLACK)):
        return
    least, places = least_top_rate(blueprint, state)
    if least > rate + 1e-7:
        causes = " and ".join(str(blueprint.quotas[place]) for place in places[:8])
        raise ValueError(
            f"max_rate={rate:g} cannot hold: too few items serve {causes or 'the enemies'} at "
            f"once, so some would be used at a rate of {least:.3g}"
        )


def too_thin(planner: Planner, start: np.ndarray, rate: float, shortest: int) -> ValueError:
    """Return the error for shares that no test can keep to."""
    blueprint = planner.blueprint
    shares = with_shares(blueprint, start, rate, shortest)
    thin = [
        f"{quota} ({len(quota.items)} items, {shares[NEED, place]} to {shares[ROOM, place]} a test)"
        for place, quota in enumerate(blueprint.quotas, 1)
        if (shares[:, place] != start[:, place]).any()
    ]
    advice = "add items"
    for higher in np.arange(math.floor(rate * 100) + 1, 101) / 100:
        if planner.can_complete(
            with_shares(blueprint, start, higher, shortest), planner.everything
        ):
            advice += f", or raise max_rate to {higher:g}"
            break
    return ValueError(
        f"max_rate={rate:g} cannot hold together with the quotas: no test fits in what it leaves "
        f"each examinee of {', '.join(thin[:8])}; {advice}"
    )


class Cap:
    """Which items a capped test should keep to, given the uses so far."""

    def __init__(self, planner: Planner, start: np.ndarray, rate: float, shortest: int) -> None:
        self.rate, blueprint = rate, planner.blueprint
        # Whether examinees who go side by side could take what another's plan needs.
        self.is_tight = not planner.has_disjoint_plans(start, math.ceil(ROOMY / rate))
        demands = [(np.flatnonzero(blueprint.in_use), shortest)]
        demands += [(q.items, int(start[NEED, k])) for k, q in enumerate(blueprint.quotas, 1)]
        self._thin = [
            (items, needed)
            for items, needed in demands
            if needed and rate * (len(items) - needed + 1) + _SLACK < needed
        ]

    def limit(self, n_examinees: int) -> float:
        """Return the uses at which an item is at the cap."""
        return self.rate * n_examinees * (1 - 1e-12)

    def pools(self, uses: np.ndarray, n_examinees: int) -> Iterator[np.ndarray]:
        """Yield ever larger sets of items; a test keeps to the first that can complete it."""
        limit = self.limit(n_examinees)
        if self._thin:
            pace = np.full(len(uses), limit)
            for items, needed in self._thin:  # the cap on the tests that the quota has served
                even = self.rate * (uses[items].sum() + 1) / needed * (1 - 1e-12)
                pace[items] = np.minimum(pace[items], even)
            yield to_words(uses < pace)
            yield to_words(uses < np.minimum(pace + 1, limit))
        yield to_words(uses < limit)
        yield to_words(uses < limit + 1)
