r"""Indices for ability, around the EAP and within :math:`\delta = 3 / \sqrt t` of it."""

import math

import numpy as np

from ...models.bank import ItemBank
from ...scoring.curve_kernels import read_packed
from ...scoring.curves import Curves
from ..block import Block
from ..rules import index
from ..state import ABILITY
from . import ability_kernels as kernels
from . import tabulated_kernels as tabulated

NEEDS = (ABILITY,)


def logistic(bank: ItemBank) -> kernels.Logistic:
    """Return the bank's logistic parameters as the kernels take them."""
    return kernels.Logistic(*map(np.array, (bank.ability.a, bank.ability.b, bank.ability.c)))


def steps_taken(block: Block) -> int:
    """Return t, the number of answers; before the first it counts as 1."""
    return max(block.step, 1)


def _half_width(block: Block) -> float:
    return 3 / math.sqrt(steps_taken(block))


@index("fisher", needs=NEEDS)
def fisher(block: Block) -> np.ndarray:
    """Return the item information at the estimate."""
    out = block.values("fisher")
    if block.bank.ability.is_logistic:
        kernels.fisher(block.bank.derived(logistic), block.ability.theta(), out)
    else:
        curve = block.bank.derived(Curves).information
        read_packed(curve, block.ability.theta().ravel(), block.packing.cells(out))
    return out


@index("theta_kl", needs=NEEDS)
def theta_kl(block: Block) -> np.ndarray:
    """Return the integral of the divergence from the estimate to the abilities near it."""
    theta, out = block.ability.theta(), block.values("theta_kl")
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
    """Return the expected drop in Gini impurity over a few abilities near the estimate."""
    packing, theta, out = block.packing, block.ability.theta(), block.values("theta_gini")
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
