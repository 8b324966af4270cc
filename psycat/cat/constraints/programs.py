"""Tests as integer and linear programs, for what the search cannot decide."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import numpy as np

from ..._util.threads import check_interrupt
from .blueprint import Blueprint

QUICK_SECONDS = 1.0  # the longest that the solver may keep Ctrl-C waiting
MAX_SECONDS = 6.0
_SOLVED, _OUT_OF_TIME, _INFEASIBLE = 0, 1, 2


class Undecided(ValueError):
    """The solver ran out of time."""

    def __str__(self) -> str:
        return (
            "the constraints are so tight that it takes too long to find which tests meet them: "
            "shorten the test, add items, or loosen the quotas or the enemies"
        )


def _interruptibly(solve: Callable[[], Any]) -> Any:
    """Return ``solve()``, which does not look for Ctrl-C, from a thread that can be left behind."""
    outcome: Future[Any] = Future()

    def work() -> None:
        try:
            outcome.set_result(solve())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    while not wait([outcome], 0.1).done:
        check_interrupt()
    return outcome.result()


def best_plan(
    blueprint: Blueprint,
    state: np.ndarray,
    items: np.ndarray,
    *,
    values: np.ndarray | None = None,
    required: int = -1,
    with_enemies: bool = True,
    patient: bool = True,
) -> np.ndarray | None:
    """Return the plan among `items` with the greatest sum of their `values`, or None if none is.

    Without `values` any plan will do. It must hold the item `required`, unless that is -1. Raises
    Undecided after MAX_SECONDS, or QUICK_SECONDS unless `patient`.
    """
    from scipy import optimize  # slow to import, and seldom needed

    if not len(items):
        return None if state[0].any() else items
    low, high = state
    if with_enemies and blueprint.enemy_sets:
        matrix, n_sets = blueprint.with_enemy_sets[:, items], len(blueprint.enemy_sets)
        low, high = np.append(low, np.zeros(n_sets)), np.append(high, np.ones(n_sets))
    else:
        matrix = blueprint.incidence.member[items].T

    def solve(seconds: float, whole: bool = True) -> Any:
        check_interrupt()
        return optimize.milp(
            np.zeros(len(items)) if values is None else -values,
            constraints=optimize.LinearConstraint(matrix, low, high),
            integrality=int(whole),
            bounds=optimize.Bounds(items == required, 1),
            options={"time_limit": seconds, "mip_rel_gap": 1e-9, "presolve": whole},
        )

    if values is not None:
        # The best test in fractions of items costs far less to find, and is usually whole.
        found = solve(QUICK_SECONDS / 4, whole=False)
        if found.success and np.abs(found.x - found.x.round()).max() < 1e-9:
            return items[found.x > 0.5]
    found = solve(QUICK_SECONDS)
    if found.status == _OUT_OF_TIME and patient:
        found = _interruptibly(lambda: solve(MAX_SECONDS - QUICK_SECONDS))
    if found.status == _OUT_OF_TIME:
        raise Undecided
    if found.status not in (_SOLVED, _INFEASIBLE):
        raise RuntimeError(f"the constraints could not be decided: {found.message}")
    return items[found.x > 0.5] if found.success else None


def least_top_rate(blueprint: Blueprint, state: np.ndarray) -> tuple[float, list[int]]:
    """Return a rate that some item must reach in any mixture of tests, and the quotas at fault.

    The linear program gives each item an exposure rate, with the average test within the bounds.
    """
    from scipy import optimize, sparse

    items = np.flatnonzero(blueprint.in_use)
    counts = sparse.csr_array(blueprint.incidence.member[items].T.astype(float))
    enemies = blueprint.enemy_matrix[:, items]
    rows = sparse.vstack([-counts, counts, enemies, sparse.eye_array(len(items))])
    top = np.append(np.zeros(rows.shape[0] - len(items)), -np.ones(len(items)))
    bounds = np.concatenate([-state[0], state[1], np.ones(enemies.shape[0]), np.zeros(len(items))])
    cost, matrix = np.append(np.zeros(len(items)), 1), sparse.hstack([rows, top[:, None]])
    found = _interruptibly(lambda: optimize.linprog(cost, matrix, bounds, bounds=(0, 1)))
    prices = found.ineqlin.marginals[: state.size].reshape(state.shape)
    return float(found.fun), np.flatnonzero((prices[:, 1:] < -1e-9).any(axis=0)).tolist()
