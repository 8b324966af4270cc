r"""Indices for ability, around its estimate and within :math:`\delta = 3 / \sqrt t` of it."""

import math
from functools import partial

import numpy as np

from ..._util.checks import check_count, check_number
from ...models.bank import ItemBank
from ...scoring.curve_kernels import read_packed
from ...scoring.curves import Curves
from ..block import Block
from ..rules import index
from ..state import ABILITY, DIFFICULTIES, LENGTH
from . import ability_kernels as kernels
from . import tabulated_kernels as tabulated

NEEDS = (ABILITY,)
OTHER_STRATUM = 1e4  # further than any difficulty is from an estimate


def logistic(bank: ItemBank) -> kernels.Logistic:
    """Return the bank's logistic parameters as the kernels take them."""
    return kernels.Logistic(*map(np.array, (bank.ability.a, bank.ability.b, bank.ability.c)))


def steps_taken(block: Block) -> int:
    """Return t, the number of answers; before the first it counts as 1."""
    return max(block.step, 1)


def _half_width(block: Block) -> float:
    return 3 / math.sqrt(steps_taken(block))


@index("fisher", needs=NEEDS, at=partial(check_number, what="at"))
def fisher(block: Block, at: float | None = None) -> np.ndarray:
    r"""Maximum Fisher information (Lord 1980) at the estimate.

    .. math:: I_j(\hat\theta) = \sum_x P'_{jx}(\hat\theta)^2 / P_{jx}(\hat\theta)

    The option ``at`` is a fixed ability in place of the estimate, such as a cut score.

    References
    ----------
    Lord, F. M. (1980). Applications of Item Response Theory to Practical Testing Problems. Erlbaum.
    """
    out = block.values("fisher")
    theta = block.theta() if at is None else block.packing.pack("at", np.full((block.n, 1), at))
    if block.bank.ability.is_logistic:
        kernels.fisher(block.bank.derived(logistic), theta, out)
    else:
        read_packed(block.bank.derived(Curves).information, theta.ravel(), block.packing.cells(out))
    return out


@index("nearest_b", needs=(*NEEDS, DIFFICULTIES))
def nearest_b(block: Block) -> np.ndarray:
    r"""Urry's (1970) rule: the difficulty nearest to the estimate, :math:`-|b_j - \hat\theta|`.

    The difficulty of a polytomous item is the mean of its steps'.

    References
    ----------
    Urry, V. W. (1970). A Monte Carlo investigation of logistic test models. Doctoral dissertation,
    Purdue University.
    """
    out, cells = block.values("nearest_b"), block.packing.cells
    np.subtract(cells(block.theta()), block.bank.ability.b[:, None], out=cells(out))
    return np.negative(np.abs(out, out=out), out=out)


@index(
    "a_stratified",
    needs=(*NEEDS, DIFFICULTIES, LENGTH),
    n_strata=partial(check_count, what="n_strata"),
)
def a_stratified(block: Block, n_strata: int = 4) -> np.ndarray:
    """The a-stratified rule (Chang and Ying 1999): ``nearest_b`` in strata of rising slope.

    The items are dealt into ``n_strata`` strata of equal size, through which the test moves in
    equal stages. If a stratum runs out, the nearest other one serves.

    References
    ----------
    Chang, H.-H., and Ying, Z. (1999). a-Stratified multistage computerized adaptive testing.
    *Applied Psychological Measurement*, 23, 211-222.
    """
    stage = min(block.step * n_strata // (block.length or 1), n_strata - 1)
    strata = np.floor(block.bank.derived(_slope_quantiles) * n_strata)
    out = nearest_b(block)
    block.packing.cells(out)[:] -= OTHER_STRATUM * np.abs(strata - stage)[:, None]
    return out


def _slope_quantiles(bank: ItemBank) -> np.ndarray:
    by_use = bank.a.abs().groupby(bank.in_use)
    return np.asarray((by_use.rank(method="first") - 0.5) / by_use.transform("size"))


@index("theta_kl", needs=NEEDS)
def theta_kl(block: Block) -> np.ndarray:
    r"""Global information (Chang and Ying 1996), with :math:`\delta = 3 / \sqrt t` after t answers.

    .. math:: \int_{\hat\theta - \delta}^{\hat\theta + \delta} KL(P(\hat\theta) \| P(x)) dx

    References
    ----------
    Chang, H.-H., and Ying, Z. (1996). A global information approach to computerized adaptive
    testing. *Applied Psychological Measurement*, 20, 213-229.
    """
    theta, out = block.theta(), block.values("theta_kl")
    if block.bank.ability.is_logistic:
        work = np.empty(block.n_items)
        kernels.theta_kl(block.bank.derived(logistic), theta, _half_width(block), work, out)
    else:
        curves = block.bank.derived(Curves)
        tables = curves.probability, curves.log_probability, curves.log_integral, curves.first_score
        tabulated.theta_kl(*tables, theta.ravel(), _half_width(block), block.packing.cells(out))
    return out


@index("theta_gini", needs=NEEDS)
def theta_gini(block: Block) -> np.ndarray:
    r"""The Gini index for ability (Luo, Wang, Cai and Tu 2020).

    After t answers, take :math:`\lceil 2 \sqrt t \rceil + 1` abilities across
    :math:`\hat\theta \pm 3 / \sqrt t`, with masses in proportion to the likelihood. The index is
    their spacing times the expected drop in their Gini impurity.

    References
    ----------
    Luo, F., Wang, X., Cai, Y., and Tu, D. (2020). A new dual-objective CD-CAT item selection method
    based on the Gini index. *Acta Psychologica Sinica*, 52, 1452-1465.
    """
    packing, theta, out = block.packing, block.theta(), block.values("theta_gini")
    half_width, n_nodes = _half_width(block), math.ceil(2 * math.sqrt(steps_taken(block))) + 1
    if not block.bank.ability.is_logistic:
        curves, (given, scores) = block.bank.derived(Curves), block.columns(0)
        tables = curves.probability, curves.log_probability, curves.first_score
        columns = curves.first_score[given] + scores
        out[-1] = 0  # the lanes that no examinee fills
        tabulated.theta_gini(
            *tables, packing.flat(theta), half_width, n_nodes, columns, packing.cells(out)
        )
        return out
    items = block.bank.derived(logistic)
    answered = packing.buffer("answered items", 3 * block.given.shape[1])
    answered[-1] = 0
    kernels.gather_answered(items, block.given, block.answers, block.step, packing.cells(answered))
    masses = packing.spare_tile("nodes", n_nodes)
    kernels.theta_gini(items, theta, half_width, answered, block.step, masses, out)
    return out
