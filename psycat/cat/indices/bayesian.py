r"""Indices for ability that average over its likelihood or its posterior."""

from functools import cached_property

import numpy as np

from ...models.bank import ItemBank
from ...scoring.curve_kernels import read_packed
from ...scoring.curves import Curves
from ...scoring.quadrature import Quadrature, log_curves
from ...scoring.search import information_terms
from ..block import Block
from ..rules import index
from ..state import ABILITY
from . import polytomous_kernels, tabulated_kernels

NEEDS = (ABILITY,)


class _AtNodes:
    """The items' curves at the quadrature nodes: a row for each item, or each (item, score)."""

    def __init__(self, bank: ItemBank) -> None:
        self._ability, self._quadrature = bank.ability, bank.derived(Quadrature)
        self.nodes, self.first = self._quadrature.nodes, bank.derived(Curves).first_score

    @cached_property
    def information(self) -> np.ndarray:
        table = np.empty((len(self._ability.a), len(self.nodes)))
        step = 1e-3 / max(self._quadrature.survey[2], 1 / self._ability.sd)
        for items, (information, _) in information_terms(self._ability, self.nodes, step):
            table[items] = information
        return table

    @cached_property
    def log_probability(self) -> np.ndarray:
        table = np.empty((self.first[-1], len(self.nodes)))
        for items, log_p in log_curves(self._ability, self.nodes):
            table[self.first[items, None] + np.arange(log_p.shape[1])] = log_p
        return table

    @cached_property
    def moments(self) -> list[np.ndarray]:
        """The probability times the ability, less the prior's mean, to the powers 0, 1 and 2."""
        p = np.exp(self.log_probability)
        return [p * (self.nodes - self._ability.mean) ** power for power in range(3)]


def _means(block: Block, table: np.ndarray, masses: np.ndarray, name: object) -> np.ndarray:
    """Return the packed means of each row of `table` under `masses`, examinees x nodes."""
    packing = block.packing
    out, packed = packing.buffer(name, len(table)), packing.pack("node masses", masses)
    np.matmul(table, packing.cells(packed), out=packing.cells(out))
    return out


def _at_estimate(block: Block, name: str) -> np.ndarray:
    """Return one of the tables of :class:`Curves` at each estimate, packed."""
    curve = getattr(block.bank.derived(Curves), name)
    out = block.packing.buffer(("at the estimate", name), curve.table.shape[1])
    read_packed(curve, block.theta().ravel(), block.packing.cells(out))
    return out


def _expected(block: Block, by_score: np.ndarray, name: str) -> np.ndarray:
    """Return each item's mean of `by_score`, under its probabilities at the estimate."""
    by_score *= _at_estimate(block, "probability")
    out = block.values(name)
    out.fill(0)
    polytomous_kernels.add_scores(block.bank.derived(Curves).first_score, by_score, out)
    return out


def _next_moments(block: Block, n_moments: int) -> list[np.ndarray]:
    """Return the first moments, about the prior's mean, of the posterior after each score."""
    tables, posterior = block.bank.derived(_AtNodes).moments, block.ability.posterior()
    mass, *moments = (
        _means(block, table, posterior, ("moment", power))
        for power, table in enumerate(tables[: n_moments + 1])
    )
    np.maximum(mass, 1e-300, out=mass)
    return [np.divide(moment, mass, out=moment) for moment in moments]


@index("mlwi", needs=NEEDS)
def mlwi(block: Block) -> np.ndarray:
    r"""Maximum likelihood weighted information (Veerkamp and Berger 1997).

    .. math:: \int I_j(\theta) L(\theta) d\theta \Big/ \int L(\theta) d\theta

    References
    ----------
    Veerkamp, W. J. J., and Berger, M. P. F. (1997). Some new item selection criteria for adaptive
    testing. *Journal of Educational and Behavioral Statistics*, 22, 203-226.
    """
    tables = block.bank.derived(_AtNodes)
    masses = block.ability.posterior(np.log(np.gradient(tables.nodes)))
    return _means(block, tables.information, masses, "mlwi")


@index("mpwi", needs=NEEDS)
def mpwi(block: Block) -> np.ndarray:
    r"""Maximum posterior weighted information (van der Linden 1998).

    .. math:: \int I_j(\theta) \pi(\theta) d\theta

    References
    ----------
    van der Linden, W. J. (1998). Bayesian item selection criteria for adaptive testing.
    *Psychometrika*, 63, 201-216.
    """
    information = block.bank.derived(_AtNodes).information
    return _means(block, information, block.ability.posterior(), "mpwi")


@index("mei", needs=NEEDS)
def mei(block: Block) -> np.ndarray:
    r"""Maximum expected information (van der Linden 1998).

    With :math:`\theta_x` the expected a posteriori estimate after a score of x,

    .. math:: \sum_x P_{jx}(\hat\theta) I_j(\theta_x)

    References
    ----------
    van der Linden, W. J. (1998). Bayesian item selection criteria for adaptive testing.
    *Psychometrika*, 63, 201-216.
    """
    curves, (following,) = block.bank.derived(Curves), _next_moments(block, 1)
    following += block.bank.theta_mean
    cells = block.packing.cells(following)
    tabulated_kernels.read_own_item(curves.information, curves.first_score, cells)
    return _expected(block, following, "mei")


@index("mepv", needs=NEEDS)
def mepv(block: Block) -> np.ndarray:
    r"""Minimum expected posterior variance (Owen 1975; van der Linden 1998), negated.

    .. math:: -\sum_x P_{jx}(\hat\theta) \operatorname{Var}(\theta \mid x)

    References
    ----------
    Owen, R. J. (1975). A Bayesian sequential procedure for quantal response in the context of
    adaptive mental testing. *Journal of the American Statistical Association*, 70, 351-356.

    van der Linden, W. J. (1998). Bayesian item selection criteria for adaptive testing.
    *Psychometrika*, 63, 201-216.
    """
    mean, square = _next_moments(block, 2)
    return _expected(block, np.subtract(np.square(mean, out=mean), square, out=mean), "mepv")


@index("klp", needs=NEEDS)
def klp(block: Block) -> np.ndarray:
    r"""Posterior Kullback-Leibler information (Chang and Ying 1996).

    .. math:: \int KL(P_j(\hat\theta) \| P_j(\theta)) \pi(\theta) d\theta

    References
    ----------
    Chang, H.-H., and Ying, Z. (1996). A global information approach to computerized adaptive
    testing. *Applied Psychological Measurement*, 20, 213-229.
    """
    table = block.bank.derived(_AtNodes).log_probability
    means = _means(block, table, block.ability.posterior(), "klp means")
    np.subtract(_at_estimate(block, "log_probability"), means, out=means)
    return _expected(block, means, "klp")
