"""psycat's own rule: the expected drop in a Tsallis entropy whose order rises at the test's end.

Order 2 is Gini's impurity and order 1 Shannon's entropy. Order 1/2 keeps pressing on unlikely
patterns, which pays while there are items left to rule them out.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._util.checks import check_number
from ...models.bank import ItemBank
from ...scoring import lattice
from ...scoring import nearest_kernels as nearest
from ...scoring.pattern_tables import PatternTables
from ..block import Block
from ..rules import index
from ..state import PATTERNS
from . import polytomous_kernels as by_score
from . import tsallis_kernels as kernels
from .implied_population import implied_population
from .pattern import entropy_drop

Order = float | Callable[[int, Any], float] | None

LOWEST_ORDER, HIGHEST_ORDER = 0.05, 8.0
TOP_PATTERNS = 4  # the patterns that the look-ahead follows
TIE_BREAK = 1e-3  # the entropy's weight beside the look-ahead, which is often zero for every item


def scheduled_order(step: int, length: int | None) -> float:
    """Return 1/2 + 2 / (items left)^2 to one decimal, so that few orders need tables."""
    return 0.5 if length is None else round(0.5 + 2 / max(length - step, 1) ** 2, 1)


def _check_order(order: Any) -> Order:
    if order is None or callable(order):
        return order  # type: ignore[no-any-return]
    return check_number(order, "order", LOWEST_ORDER, HIGHEST_ORDER)


def _check_switch(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"look_ahead must be True or False, not {value!r}")
    return bool(value)


class _Tables:
    """What the rule keeps of a bank, by the option that it depends on."""

    def __init__(self, bank: ItemBank) -> None:
        tables = bank.derived(PatternTables)
        # A prior that is not flat already says what the IRT model could add.
        self.has_ability_term = bank.has_irt and not np.ptp(tables.log_prior)
        self.weights: dict[float, np.ndarray] = {}

        @functools.lru_cache(maxsize=256)
        def powers(order: float) -> tuple[lattice.Effects, lattice.Effects]:
            return tables.effects(lambda p: p**order), tables.effects(lambda p: (1 - p) ** order)

        self.powers = powers


@index(
    "tsallis",
    needs=(PATTERNS,),
    order=_check_order,
    look_ahead=_check_switch,
    ability=lambda value: check_number(value, "ability", 0, 1),
)
def tsallis(
    block: Block, order: Order = None, look_ahead: bool = True, ability: float = 0.5
) -> np.ndarray:
    r"""The expected drop in the entropy of Tsallis (1988). As a rule it is psycat's own.

    .. math:: \frac{\sum_x m_x^{1 - r} \sum_c (\pi_c p_{xc})^r - \sum_c \pi_c^r}{r - 1},
       \qquad m_x = \sum_c \pi_c p_{xc}

    Order r = 2 is ``gini``, and the limit at 1 is ``mi``. The option ``order`` is a constant or a
    function of (t, L); by default it rises from 1/2 as the test nears its end. With ``look_ahead``,
    the last item is chosen by the drop in the chance of a wrong classification. Where the bank has
    IRT parameters and a flat prior, the posterior is first multiplied by the population that they
    imply, to the power ``ability``.

    References
    ----------
    Tsallis, C. (1988). Possible generalization of Boltzmann-Gibbs statistics. *Journal of
    Statistical Physics*, 52, 479-487.
    """
    if order is None:
        order = scheduled_order(block.step, block.length)
    elif callable(order):
        what = f"the order at step {block.step}"
        order = check_number(order(block.step, block.length), what, LOWEST_ORDER, HIGHEST_ORDER)
    posterior, moments = _working_posterior(block, ability)
    out = _entropy_drop(block, order, posterior, moments)
    if look_ahead and block.step + 1 == block.length:
        out *= TIE_BREAK
        if_given, if_not = _error_drops(block, posterior)
        if block.patterns.tables.by_score:
            by_score.add_scores(block.patterns.tables.first, if_given, out)
        else:
            out += if_given
            out += if_not
    return out


def _working_posterior(block: Block, ability: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior by which to choose, and its moments."""
    patterns, tables = block.patterns, block.bank.derived(_Tables)
    if not (ability and tables.has_ability_term):
        return patterns.posterior(), patterns.moments()
    weights = tables.weights.get(ability)
    if weights is None:
        weights = block.bank.derived(implied_population) ** ability
        tables.weights = {ability: weights}
    tilted = block.packing.buffer("tsallis posterior", patterns.n_patterns)
    kernels.reweigh(patterns.posterior(), weights, tilted)
    return tilted, patterns.moments_of("tsallis moments", tilted)


def _entropy_drop(
    block: Block, order: float, posterior: np.ndarray, moments: np.ndarray
) -> np.ndarray:
    patterns, out = block.patterns, block.values("tsallis")
    if abs(order - 1) < 1e-6:  # the limit, where the general form divides by zero
        return entropy_drop(patterns.tables, moments, out)
    if order == 0.5:
        roots = np.sqrt(posterior, out=block.packing.buffer("tsallis work", patterns.n_patterns))
        powered = patterns.moments_of("tsallis powers", roots)
    else:
        powered = patterns.moments_of("tsallis powers", posterior, order)
    right, wrong = block.bank.derived(_Tables).powers(order)
    if patterns.tables.by_score:
        by_score.tsallis(
            patterns.tables.first, order, patterns.tables.p, right, moments, powered, out
        )
    else:
        kernels.tsallis(order, patterns.tables.p, right, wrong, moments, powered, out)
    return out


def _error_drops(block: Block, posterior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what each table's answer, and its opposite, add to the chance of a true mode."""
    tables, buffer = block.patterns.tables, block.packing.buffer
    left = buffer("tsallis work", block.patterns.n_patterns)
    left[:] = posterior
    code, point = (
        buffer("top pattern", 1, np.uint64),
        buffer("top moments", block.patterns.n_subsets),
    )
    top, mass, mode_p = (
        buffer("top mass", 1),
        buffer("runner-up mass", 1),
        buffer("mode p", len(tables.q)),
    )
    gains = buffer("if right", len(tables.q)), buffer("if wrong", len(tables.q))
    for gain in gains:
        gain.fill(0)
    for place in range(min(TOP_PATTERNS, block.patterns.n_patterns)):
        nearest.take_largest(tables.lattice.codes, left, mass if place else top, code)
        lattice.point_moments(tables.lattice, code, point)
        if place:
            kernels.overtake(tables.p, point, mass, mode_p, top, *gains)
        else:
            lattice.means(tables.p, point, mode_p)
    return gains
