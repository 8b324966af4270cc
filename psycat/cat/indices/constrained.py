"""Indices that serve one objective within bounds set by another."""

import math
from functools import partial

import numpy as np

from ..._util.checks import check_choice, check_count
from ...models.bank import ItemBank
from .. import choice_kernels as choice
from ..block import Block
from ..constraints.blueprint import ATTRIBUTE, Blueprint
from ..rules import Rule, as_rule, index
from ..state import ABILITY, LENGTH, PATTERNS
from . import constrained_kernels as kernels
from .ability import fisher


@index(
    "shadow",
    needs=(PATTERNS, ABILITY),
    first=partial(check_choice, valid=("ability", "pattern"), what="first objective"),
    size=partial(check_count, what="size"),
    pattern=as_rule,
    ability=as_rule,
)
def shadow(
    block: Block,
    first: str = "ability",
    size: int = 10,
    pattern: Rule | None = None,
    ability: Rule | None = None,
) -> np.ndarray:
    """Rank the `size` best items of the `first` objective by the other, and the rest below them.

    The objectives' indices are `pattern`, by default gini, and `ability`, by default fisher.
    """
    rules = [ability or as_rule("fisher"), pattern or as_rule("gini")]
    screen, judge = rules if first == "ability" else rules[::-1]
    packing, name = block.packing, ("shadow", id(pattern), id(ability))  # one may hold another
    out, listed = block.values(name), packing.buffer((*name, "list"), block.n_items, bool)
    values = screen.values(block)
    tops = packing.spare_tile("shadow tops", min(size, block.n_items))
    choice.keep_best(values, block.available, tops, listed)
    kernels.scale(values, out)
    kernels.promote(judge.values(block), listed, out)
    return out


def _every_attribute(bank: ItemBank) -> Blueprint:
    return Blueprint(bank, {ATTRIBUTE: 0} if bank.has_diagnosis else {}, {})


@index("mpi", needs=(ABILITY, LENGTH))
def mpi(block: Block) -> np.ndarray:
    """Return fisher times a priority for the quotas that are still open.

    Without quotas, each attribute aims at an equal share of the test.
    """
    length, out = block.length or 0, fisher(block)
    if block.feasibility and block.feasibility.blueprint.quotas:
        starts, quotas, bounds = block.feasibility.blueprint.by_item
    else:
        starts, quotas, bounds = block.bank.derived(_every_attribute).by_item
        bounds = bounds + np.array([math.ceil(length / max(len(bounds), 1)), 0])
    counts = block.packing.buffer("quota counts", len(bounds))
    counts.fill(0)
    kernels.count_by_quota(block.given, block.step, starts, quotas, block.packing.cells(counts))
    kernels.prioritise(counts, bounds, max(length - block.step, 0), starts, quotas, out)
    return out
