"""Stopping rules for tests that decide whether an ability lies above a cut score."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from .._util.checks import check_number
from ..models.bank import ItemBank
from .block import Block
from .stopping import CutStop


@dataclass(frozen=True)
class ConfidenceInterval(CutStop):
    r"""Stop when the interval around the estimate no longer holds the cut score.

    The interval is :math:`\hat\theta \pm z\,SE` (Kingsbury and Weiss 1983). The result's ``passed``
    says whether the final estimate is at least `cut`, also where the test ran to its length.

    Parameters
    ----------
    cut : float
        The cut score, as an ability.
    level : float
        The interval's coverage. It holds for one look: with a look after every item, those near the
        cut are misclassified more often.

    See Also
    --------
    SPRT

    References
    ----------
    Kingsbury, G. G., and Weiss, D. J. (1983). A comparison of IRT-based adaptive mastery testing
    and a sequential mastery testing procedure. In *New Horizons in Testing*, 257-283.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_items=100, model="2pl", rng=0)
    >>> stop = psycat.ConfidenceInterval(0.0)
    >>> run = psycat.simulate(bank, theta=[-2, 2], length=30, stop=stop, rng=0)
    >>> run["passed"].values.tolist()
    [0, 1]
    """

    cut: float = 0.0
    level: float = 0.95

    def __post_init__(self) -> None:
        level = check_number(self.level, "level", 0, 1 - 1e-12, above=True)
        self._set(cut=check_number(self.cut, "cut"), level=level)

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end.

        :meta private:
        """
        reach = NormalDist().inv_cdf((1 + self.level) / 2) * block.theta_se()
        return np.asarray(np.abs(block.packing.flat(block.theta()) - self.cut) > reach)

    def passes(
        self, bank: ItemBank, items: np.ndarray, scores: np.ndarray, theta: np.ndarray
    ) -> np.ndarray:
        """Return whether each final estimate reaches the cut.

        :meta private:
        """
        return theta >= self.cut

    def __str__(self) -> str:
        return f"the {100 * self.level:g}% interval clear of {self.cut:g}"


@dataclass(frozen=True)
class SPRT(CutStop):
    r"""Stop by Wald's sequential probability ratio test around a cut score (Reckase 1983).

    With :math:`R = L(\text{cut} + \delta) / L(\text{cut} - \delta)`, an examinee passes once
    :math:`R \ge (1 - \beta) / \alpha` and fails once :math:`R \le \beta / (1 - \alpha)`. If the
    test ends before that, the bound nearer to :math:`\ln R` decides. The result has ``passed``.

    Parameters
    ----------
    cut : float
        The cut score, as an ability.
    delta : float
        Half the width of the region of indifference.
    alpha, beta : float
        The chance of passing at ``cut - delta``, and of failing at ``cut + delta``.

    See Also
    --------
    ConfidenceInterval

    References
    ----------
    Reckase, M. D. (1983). A procedure for decision making using tailored testing. In *New Horizons
    in Testing*.

    Examples
    --------
    The items that tell most at the cut make the test shortest:

    >>> import psycat
    >>> bank = psycat.random_bank(n_items=100, model="2pl", rng=0)
    >>> test = {"method": psycat.rule("fisher", at=0.5), "stop": psycat.SPRT(0.5), "length": 50}
    >>> psycat.simulate(bank, theta=[-1, 2], rng=0, **test)["passed"].values.tolist()
    [0, 1]
    """

    cut: float = 0.0
    delta: float = 0.3
    alpha: float = 0.05
    beta: float = 0.05

    def __post_init__(self) -> None:
        self._set(
            cut=check_number(self.cut, "cut"),
            delta=check_number(self.delta, "delta", 0, above=True),
            alpha=check_number(self.alpha, "alpha", 0, 0.5, above=True),
            beta=check_number(self.beta, "beta", 0, 0.5, above=True),
        )

    @property
    def _bounds(self) -> tuple[float, float]:
        return math.log(self.beta / (1 - self.alpha)), math.log((1 - self.beta) / self.alpha)

    def _log_ratio(self, bank: ItemBank, items: np.ndarray, scores: np.ndarray) -> np.ndarray:
        known, ends = bank.derived(_log_ratios), (self.cut - self.delta, self.cut + self.delta)
        if ends not in known:
            p = np.maximum(bank.ability.probabilities(np.array(ends)), 1e-300)
            known[ends] = np.pad(np.log(p[..., 1] / p[..., 0]), [(0, 0), (0, 1)])  # -1 adds nothing
        return np.asarray(known[ends][items, scores].sum(axis=1))

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end.

        :meta private:
        """
        ratio, (lower, upper) = self._log_ratio(block.bank, *block.columns(0)), self._bounds
        return np.asarray((ratio <= lower) | (ratio >= upper))

    def passes(
        self, bank: ItemBank, items: np.ndarray, scores: np.ndarray, theta: np.ndarray
    ) -> np.ndarray:
        """Return whether each ratio lies nearer to the upper bound.

        :meta private:
        """
        return self._log_ratio(bank, items, scores) >= sum(self._bounds) / 2

    def __str__(self) -> str:
        return f"the likelihood ratio at {self.cut:g} ± {self.delta:g} decisive"


def _log_ratios(bank: ItemBank) -> dict[tuple[float, float], np.ndarray]:
    return {}
