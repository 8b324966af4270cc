"""The shadow-test approach of van der Linden and Reese (1998)."""

import numpy as np

from ..._util.threads import check_interrupt
from ..block import Block
from ..constraints.assembly import best_completion
from ..rules import Rule, as_rule, default_method, index
from ..state import LENGTH
from . import constrained_kernels as kernels


@index("whole_test", needs=(LENGTH,), objective=as_rule)
def whole_test(block: Block, objective: Rule | None = None) -> np.ndarray:
    r"""Rank first the items of the best whole test that the constraints allow.

    At each step the rest of the test is assembled anew, to maximise :math:`\sum_j v_j x_j` within
    the constraints, where v is the index `objective`: by default gini, or else fisher. Its best
    item is given. Unlike the best item that merely leaves the test possible, it allows for what
    each item rules out.

    References
    ----------
    van der Linden, W. J. and Reese, L. M. (1998). A model for optimal constrained adaptive testing.
    Applied Psychological Measurement, 22, 259-270.
    """
    packing, name = block.packing, ("whole test", id(objective))
    packed = (objective or as_rule(default_method(block.bank))).values(block)
    if block.feasibility is None:  # the best test is then the best items
        return packed
    values, available = packing.unpack(packed), packing.unpack(block.available)
    states, chosen = block.feasibility.states(block), np.zeros(available.shape, bool)
    known: dict[bytes, np.ndarray] = {}  # examinees with one history have one best test
    for row, case in enumerate(zip(states, available, values, strict=True)):
        if (key := b"".join(part.tobytes() for part in case)) not in known:
            check_interrupt()
            known[key] = best_completion(block.feasibility.blueprint, *case)
        chosen[row, known[key]] = True
    out = block.values(name)
    kernels.scale(packed, out)
    kernels.promote(packed, packing.pack((*name, "list"), chosen), out)
    return out
