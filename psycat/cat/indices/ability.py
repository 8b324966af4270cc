r"""Indices for ability, around the EAP and within :math:`\delta = 3 / \sqrt t` of it."""

import math

import numpy as np

from ...models.bank import ItemBank
from ..block import Block
from ..rules import ABILITY, index
from . import ability_kernels as kernels

NEEDS = (ABILITY,)


def logistic(bank: ItemBank) -> kernels.Logistic:
    """Return the bank's logistic parameters as the kernels take them."""
    return kernels.Logistic(*(np.array(values) for values in bank.ability[:3]))


def steps_taken(block: Block) -> int:
    """Return t, the number of answers; before the first it counts as 1."""
    return max(block.step, 1)


def _half_width(block: Block) -> float:
    return 3 / math.sqrt(steps_taken(block))


@index("fisher", needs=NEEDS)
def fisher(block: Block) -> np.ndarray:
    """Return the item information at the estimate."""
    out = block.values("fisher")
    kernels.fisher(block.bank.derived(logistic), block.ability.theta(), out)
    return out


@index("theta_kl", needs=NEEDS)
def theta_kl(block: Block) -> np.ndarray:
    """Return the integral of the divergence from the estimate to the abilities near it."""
    items, out = block.bank.derived(logistic), block.values("theta_kl")
    kernels.theta_kl(items, block.ability.theta(), _half_width(block), np.empty(block.n_items), out)
    return out


@index("theta_gini", needs=NEEDS)
def theta_gini(block: Block) -> np.ndarray:
    """Return the expected drop in Gini impurity over a few abilities near the estimate."""
    packing, items, out = block.packing, block.bank.derived(logistic), block.values("theta_gini")
    answered = packing.buffer("answered items", 3 * block.given.shape[1])
    answered[-1] = 0  # the lanes that no examinee fills
    kernels.gather_answered(items, block.given, block.answers, block.step, packing.cells(answered))
    masses = packing.spare_tile("nodes", math.ceil(2 * math.sqrt(steps_taken(block))) + 1)
    theta = block.ability.theta()
    kernels.theta_gini(items, theta, _half_width(block), answered, block.step, masses, out)
    return out
