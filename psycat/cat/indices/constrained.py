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
    """The two-stage rule of McGlohen and Chang (2008): the best of a short list.

    The ``size`` best items by the ``first`` objective, ``"ability"`` or ``"pattern"``, are ranked
    by the other objective. The options ``ability`` and ``pattern`` name the two indices, by default
    ``fisher`` and ``gini``. The rule follows the description by Luo et al. (2020), and has not been
    checked against the publication. For van der Linden's shadow test, see ``whole_test``.

    References
    ----------
    McGlohen, M., and Chang, H.-H. (2008). Combining computer adaptive testing technology with
    cognitively diagnostic assessment. *Behavior Research Methods*, 40, 808-821.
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
    r"""The maximum priority index (MPI; Cheng and Chang 2009): information times a priority.

    With r items to go, and :math:`x_k` given of quota k, which has the bounds :math:`l_k, u_k`,

    .. math:: I_j(\hat\theta) \prod_{k \ni j} \left(1 - \frac{x_k}{u_k}\right)
       \prod_{k \not\ni j} \left(1 - \frac{\min((l_k - x_k)_+, r)}{r + 1}\right)

    This form of the priority is psycat's own. Without quotas, each attribute aims at an equal share
    of the test.

    References
    ----------
    Cheng, Y., and Chang, H.-H. (2009). The maximum priority index method for severely constrained
    item selection in computerized adaptive testing. *British Journal of Mathematical and
    Statistical Psychology*, 62, 369-383.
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
