"""The ability nodes of a bank, chosen so that users need not choose them.

On evenly spaced nodes the error for a smooth posterior falls as exp(-2 pi^2 sd^2 / spacing^2). So
the spacing follows the narrowest posterior that the bank can give, and its steepest item; the
range covers the posteriors of the highest and the lowest scores, between which all others lie.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._compiled.jit import kernel
from ..models.ability import Ability
from ..models.ability_models import softplus
from ..models.bank import ItemBank
from ..models.quadrature import count_nodes, widest_spacing
from .packing import split

FINEST_SPACING = 0.005  # enough for a step function
MAX_NODES = 8192
LARGE_BANK = 1024  # items; beyond it, only posteriors that turn out narrow get finer nodes
TAIL = 18.0  # nats below the peak, beyond which the mass is ignored
PART_NUMBERS = 1 << 15  # items x nodes at a time, so that NumPy's temporaries stay in the cache
# A user's model may get a small probability as a difference, which leaves it no digits below this.
LEAST_OWN_PROBABILITY = 1e-12


def logits(a: np.ndarray, b: np.ndarray, theta: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield a few logistic items at a time, and their logits as items x abilities."""
    for items in split(len(a), max(PART_NUMBERS // len(theta), 1)):
        yield items, a[items, None] * (theta - b[items, None])


def log_curves(ability: Ability, theta: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield a few items at a time, and their log-probabilities: items x categories x abilities."""
    for items, p in ability.curves(theta):
        least = LEAST_OWN_PROBABILITY if ability.models[items[0]] in ability.own else 1e-300
        yield items, np.log(np.maximum(p, least))


class Quadrature:
    """The nodes on which a bank's posteriors of ability are summed.

    Attributes
    ----------
    low, high : float
        The abilities beyond which no answers leave any mass.
    nodes, log_prior : numpy.ndarray
        The nodes, a multiple of LANES in number, and the log of their prior weights.
    is_coarse : bool
        Whether a long test's posterior may be too narrow for the nodes, and need refining.
    """

    def __init__(self, bank: ItemBank) -> None:
        ability = bank.ability
        if bank.contents.standing and bank.in_use.any():
            ability = ability.take(np.flatnonzero(bank.in_use))
        ability.check_scale(bank.items[bank.in_use] if bank.in_use.any() else bank.items)
        self._ability, sd = ability, ability.sd
        self.low, self.high = low, high = _reach(ability, -1), _reach(ability, 1)
        spacing = self._logistic_spacing() if ability.is_logistic else 0.0
        if spacing * MAX_NODES < high - low:
            spacing = self._spacing()
        self.is_coarse = False
        if spacing * MAX_NODES >= high - low:
            if len(ability.a) > LARGE_BANK:  # else the tables would grow faster than the bank
                steepest = np.abs(ability.a).max() if ability.is_logistic else self.survey[2]
                smooth = self._at_least_finest(0.4 / max(steepest, 1e-9))
                self.is_coarse, spacing = smooth > spacing, max(smooth, spacing)
            self.nodes, widths = _even(low, high, spacing), 1.0
        else:
            # A prior far wider than the items: the nodes spread out where no curve changes.
            first, last, _ = self.survey
            centre, scale = (first + last) / 2, (last - first) / 2
            ends = np.arcsinh((np.array([low, high]) - centre) / scale)
            step = max(min(spacing / (1.5 * scale), 0.03), np.ptp(ends) / MAX_NODES)
            angles = _even(ends[0], ends[1], step)
            self.nodes, widths = centre + scale * np.sinh(angles), np.cosh(angles)
        self.log_prior = np.log(widths) - 0.5 * ((self.nodes - ability.mean) / sd) ** 2

    @cached_property
    def survey(self) -> tuple[float, float, float]:
        """The range in which some curve changes, and the steepest slope of a log-probability."""
        mean, unit = self._ability.mean, min(self._ability.sd, 1)
        ends = np.arcsinh((np.array([self.low, self.high]) - mean) / unit)
        for n_points in (65, 257, 1025, 4097):
            theta = mean + unit * np.sinh(np.linspace(ends[0], ends[1], n_points))
            change, rise = np.zeros((2, n_points - 1))
            for _, log_p in log_curves(self._ability, theta):
                rise = np.maximum(rise, np.abs(np.diff(log_p)).max(axis=(0, 1)))
                change = np.maximum(change, np.abs(np.diff(np.exp(log_p))).max(axis=(0, 1)))
            slopes, active = rise / np.diff(theta), np.flatnonzero(change >= 1e-9 * change.max())
            # A curve with two asymptotes can hide a steep step between two points.
            if change.max() < 0.25:
                break
        return theta[active[0]], theta[active[-1] + 1], max(slopes[active].max(), 1e-9)

    def _logistic_spacing(self) -> float:
        """Return the spacing for 3PL items, or 0 if the range is too wide to search evenly."""
        a, b = self._ability.a, self._ability.b
        spacing = self._widest(0.0, steepest := np.abs(a).max())
        if spacing * MAX_NODES < self.high - self.low:
            return 0.0
        parts = logits(a, b, np.arange(self.low, self.high, spacing))
        return self._widest(
            np.max(sum(a[items] ** 2 @ _variance(z) for items, z in parts)), steepest
        )

    def _spacing(self) -> float:
        """Return the spacing for any items, from the curvature of their log-probabilities."""
        first, last, steepest = self.survey
        spacing = self._widest(0.0, steepest)
        theta = np.linspace(first, last, min(int((last - first) / spacing), MAX_NODES) + 3)
        bends = sum(
            -np.diff(log_p, 2).min(axis=1).sum(axis=0)
            for _, log_p in log_curves(self._ability, theta)
        )
        return self._widest(max(np.max(bends), 0) / (theta[1] - theta[0]) ** 2, steepest)

    def _widest(self, information: float, slope: float) -> float:
        return self._at_least_finest(widest_spacing(information, slope, self._ability.sd))

    def _at_least_finest(self, spacing: float) -> float:
        sd = self._ability.sd
        return max(min(0.3 * sd, spacing), FINEST_SPACING * min(sd, 1))


@kernel
def refine(nodes: np.ndarray, log_posterior: np.ndarray, moments: np.ndarray) -> None:
    """Put in `moments` the mean and deviation of each narrow posterior, given at the even `nodes`.

    However narrow a posterior is, its logarithm is as smooth as one item's. So a polynomial through
    eight nodes gives it at 25 points within six standard deviations of its peak.
    """
    last, spacing = len(nodes) - 1, nodes[1] - nodes[0]
    for examinee in range(len(log_posterior)):
        values, peak = log_posterior[examinee], 1
        for node in range(2, last):
            if values[node] > values[peak]:
                peak = node
        below, top, above = values[peak - 1], values[peak], values[peak + 1]
        curvature = max(2 * top - below - above, 1.0)
        centre = peak + (above - below) / (2 * curvature)
        highest, total, first_moment, second_moment = -np.inf, 0.0, 0.0, 0.0
        for point in range(-12, 13):
            offset = 0.5 * point / math.sqrt(curvature)
            first, value = min(max(int(centre + offset) - 3, 0), last - 7), 0.0
            for k in range(8):
                term = values[first + k] - top
                for j in range(8):
                    if j != k:
                        term *= (centre + offset - first - j) / (k - j)
                value += term
            rescale = math.exp(min(highest - value, 0.0))
            highest = max(highest, value)
            mass = math.exp(value - highest)
            total = total * rescale + mass
            first_moment = first_moment * rescale + mass * offset
            second_moment = second_moment * rescale + mass * offset**2
        shift = first_moment / total
        moments[0, examinee] = nodes[0] + (centre + shift) * spacing
        moments[1, examinee] = math.sqrt(max(second_moment / total - shift**2, 0.0)) * spacing


def _even(low: float, high: float, spacing: float) -> np.ndarray:
    return np.linspace(low, high, count_nodes(high - low, spacing))


def _reach(ability: Ability, side: int) -> float:
    """Return the ability beyond which even the most extreme answers leave no mass."""
    # In standard deviations: up to 5 evenly, and then from 5.6 to 700.
    distances = np.concatenate([np.arange(0, 5.5, 0.5), 1.1 ** np.arange(18, 70)])
    trial = ability.mean + side * ability.sd * distances
    if ability.is_logistic:
        parts = logits(-side * np.abs(ability.a), ability.b, trial)
        log_likelihood = -sum(softplus(z).sum(axis=0) for _, z in parts)
    else:  # of the score that each item favours at the far end
        log_likelihood = sum(
            log_p[np.arange(len(log_p)), (log_p[..., -1] - log_p[..., 0]).argmax(axis=1)].sum(0)
            for _, log_p in log_curves(ability, trial)
        )
    log_density = log_likelihood - 0.5 * distances**2
    last = np.flatnonzero(log_density > log_density.max() - TAIL)[-1]
    return float(trial[min(last + 1, len(trial) - 1)])


def _variance(z: np.ndarray) -> np.ndarray:
    odds = np.exp(-np.abs(z))
    return odds / (1 + odds) ** 2
