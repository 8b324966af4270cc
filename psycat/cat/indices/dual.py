"""Indices for the pattern and the ability at once.

The weight w multiplies the pattern's term and 1 - w the ability's. By default w = 1 - t / L; the
option ``weight`` is a constant or a function of (t, L).
"""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._util.checks import check_number
from ...scoring.curve_kernels import read_packed
from ...scoring.curves import Curves
from ...scoring.pattern_tables import score_tables
from ..block import Block
from ..rules import Rule, as_rule, check_ties, index
from ..state import ABILITY, LENGTH, MODE, PATTERNS
from . import ability, pattern, polytomous_kernels
from . import ability_kernels as kernels
from . import pattern_kernels as pattern_indices

Weight = float | Callable[[int, Any], float] | None
BOTH = (PATTERNS, ABILITY)
Compute = Callable[..., np.ndarray]


def check_weight(weight: Any) -> Weight:
    """Return `weight` if it is a constant from 0 to 1, a schedule, or None."""
    return weight if weight is None or callable(weight) else check_number(weight, "weight", 0, 1)


def _weight_now(block: Block, weight: Weight) -> float:
    step = ability.steps_taken(block)
    if callable(weight):
        return check_number(weight(step, block.length), f"the weight at step {step}", 0, 1)
    return max(1 - step / (block.length or step), 0.0) if weight is None else weight


def _as_given(block: Block, values: np.ndarray) -> np.ndarray:
    return values


def _standardised(block: Block, values: np.ndarray) -> np.ndarray:
    kernels.standardise(values, block.available)
    return values


def _ranked(block: Block, values: np.ndarray) -> np.ndarray:
    cells, mask = block.packing.cells(values), (1 << block.n_items.bit_length()) - 1
    ordered = np.empty((block.n, block.n_items))
    kernels.tag_items(cells.view(np.int64), mask, ordered.view(np.int64))
    ordered.sort(axis=1)
    kernels.rank(ordered, mask, block.packing.cells(block.available), cells)
    return values


def _weighted_sum(
    name: str,
    on_pattern: Compute,
    on_ability: Compute,
    scale: Callable[..., np.ndarray],
    title: str,
    source: str,
) -> None:
    uses_mode = on_pattern in (pattern.kl, pattern.pwkl)
    needs, checks = ((MODE,), {"ties": check_ties}) if uses_mode else ((), {})

    @index(name, needs=(*BOTH, LENGTH, *needs), weight=check_weight, **checks)
    def compute(block: Block, weight: Weight = None, **ties: str) -> np.ndarray:
        first, second = scale(block, on_pattern(block, **ties)), scale(block, on_ability(block))
        kernels.blend(_weight_now(block, weight), first, second, first)
        return first

    first, second = (part.__name__ for part in (on_pattern, on_ability))
    scaled = {_standardised: "standardised", _ranked: "ranked"}.get(scale)
    compute.__doc__ = (
        f"{title}.\n\nIt is w ``{first}`` + (1 - w) ``{second}``"
        + (f", each first {scaled} over the items left" if scaled else "")
        + ".\nThe option ``weight`` is w: a constant, a function of (t, L), or by default\n"
        f"1 - t / L after t of L items.\n\nReferences\n----------\n{textwrap.fill(source, 96)}"
    )


_LUO = (
    "Luo, F., Wang, X., Cai, Y., and Tu, D. (2020). A new dual-objective CD-CAT item selection "
    "method based on the Gini index. *Acta Psychologica Sinica*, 52, 1452-1465."
)
_CHENG = (
    "Cheng, Y., and Chang, H.-H. (2007). Dual information method in cognitive diagnostic "
    "computerized adaptive testing. Paper presented at the meeting of the National Council on "
    "Measurement in Education, Chicago."
)
_WANG = (
    "Wang, C., Zheng, C., and Chang, H.-H. (2014). An enhanced approach to combine item response "
    "theory with cognitive diagnosis in adaptive testing. *Journal of Educational Measurement*, "
    "51, 358-380."
)
_KANG = (
    "Kang, H.-A., Zhang, S., and Chang, H.-H. (2017). Dual-objective item selection criteria in "
    "cognitive diagnostic computerized adaptive testing. *Journal of Educational Measurement*, "
    "54, 165-183."
)

_weighted_sum(
    "dual_gini",
    pattern.gini,
    ability.theta_gini,
    _as_given,
    "The dual Gini index (Luo, Wang, Cai and Tu 2020)",
    _LUO,
)
_weighted_sum(
    "dim",
    pattern.kl,
    ability.theta_kl,
    _as_given,
    "The dual information method (DIM; Cheng 2007)",
    _CHENG,
)
_weighted_sum(
    "asi",
    pattern.pwkl,
    ability.theta_kl,
    _standardised,
    "Aggregate standardised information (ASI; Wang, Zheng and Chang 2014)",
    _WANG,
)
_weighted_sum(
    "ari",
    pattern.pwkl,
    ability.theta_kl,
    _ranked,
    "Aggregate ranked information (ARI; Wang, Zheng and Chang 2014)",
    _WANG,
)
_weighted_sum(
    "masi",
    pattern.mpwkl,
    ability.theta_kl,
    _standardised,
    "Modified ASI (Kang, Zhang and Chang 2017)",
    _KANG,
)
_weighted_sum(
    "mari",
    pattern.mpwkl,
    ability.theta_kl,
    _ranked,
    "Modified ARI (Kang, Zhang and Chang 2017)",
    _KANG,
)


@index("ipa", needs=BOTH, pattern=as_rule)
def ipa(block: Block, pattern: Rule | None = None) -> np.ndarray:
    """The information product approach (IPA; Zheng, He and Gao 2018): ``pwacdi`` x ``theta_kl``.

    The option ``pattern`` puts another index in the place of ``pwacdi``.

    References
    ----------
    Zheng, C., He, G., and Gao, C. (2018). The information product methods: A unified approach to
    dual-purpose computerized adaptive testing. *Applied Psychological Measurement*, 42, 321-324.
    """
    product = block.values("ipa")
    values = (pattern or as_rule("pwacdi")).values(block)
    return np.multiply(values, ability.theta_kl(block), out=product)


@index("dwi", needs=BOTH)
def dwi(block: Block) -> np.ndarray:
    """Dapperness with information (DWI; Dai, Zhang and Li 2016).

    It is ``fisher`` over the expected Shannon entropy of the patterns after the answer.

    References
    ----------
    Dai, B., Zhang, M., and Li, G. (2016). Exploration of item selection in dual-purpose cognitive
    diagnostic computerized adaptive testing: Based on the RRUM. *Applied Psychological
    Measurement*, 40, 625-640.
    """
    now, out = block.packing.buffer("entropy", 1), ability.fisher(block)
    pattern_indices.shannon_entropy(block.patterns.posterior(), now)
    remaining = pattern.mutual_information(block)
    np.subtract(now, remaining, out=remaining)
    # Below the floor the difference is rounding error, and the pattern as good as known.
    return np.divide(out, np.maximum(remaining, 1e-12, out=remaining), out=out)


@index("dual_jsd", needs=(*BOTH, LENGTH, MODE), weight=check_weight, ties=check_ties)
def dual_jsd(block: Block, weight: Weight = None, ties: str = "random") -> np.ndarray:
    r"""The dual Jensen-Shannon divergence index (Kang, Zhang and Chang 2017).

    With :math:`f = p_{\hat c}`, :math:`g = P(\hat\theta)` and :math:`x = w f + (1 - w) g`,

    .. math:: w KL(f \| x) + (1 - w) KL(g \| x)

    The ``weight`` w is as in ``dual_gini``, and ``ties`` as in ``pwkl``.

    References
    ----------
    Kang, H.-A., Zhang, S., and Chang, H.-H. (2017). Dual-objective item selection criteria in
    cognitive diagnostic computerized adaptive testing. *Journal of Educational Measurement*, 54,
    165-183.
    """
    bank, theta, out = block.bank, block.theta(), block.values("dual_jsd")
    mode, share = block.patterns.point_moments(block.mode(ties)), _weight_now(block, weight)
    if bank.ability.is_logistic:
        tables, items = block.patterns.tables, bank.derived(ability.logistic)
        kernels.dual_jsd(tables.p, tables.entropy, mode, items, theta, share, out)
        return out
    tables = bank.derived(score_tables)
    by_ability = block.packing.buffer("dual_jsd curves", len(tables.q))
    read_packed(bank.derived(Curves).probability, theta.ravel(), block.packing.cells(by_ability))
    arguments = tables.first, tables.p, tables.entropy, mode, by_ability
    polytomous_kernels.dual_jsd(*arguments, share, out)
    return out
