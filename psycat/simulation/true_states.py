"""The true patterns or abilities of an exact evaluation, with their weights."""

from typing import Any

import numpy as np
import pandas as pd

from ..models.bank import ItemBank, check_parametric
from ..models.populations import Population, Prior
from ..models.reduced_patterns import expand
from ..scoring.quadrature import Quadrature
from . import true_values
from .distributions import is_scipy

MAX_NUMBERS = 1 << 26
# Coverage jumps where an interval ends, so the nodes are finer than a posterior would need.
FINER = 2


class TrueStates:
    """The states that examinees may be in; the arguments are those of ``evaluate_exact``.

    Attributes
    ----------
    alpha, theta : numpy.ndarray or None
        The patterns, states x attributes; or else the abilities.
    weights : numpy.ndarray
        The share of each.
    probabilities : numpy.ndarray
        Items x scores x states.
    is_continuous : bool
        Whether the abilities are nodes, each standing for those around it.
    """

    alpha: np.ndarray | None = None
    theta: np.ndarray | None = None
    is_continuous = False

    def __init__(self, bank: ItemBank, population: Any, alpha: Any, theta: Any) -> None:
        check_parametric(bank, "the probabilities of answers")
        if sum(given is not None for given in (population, alpha, theta)) > 1:
            raise ValueError("give only one of population, alpha and theta")
        labels = true_values.given_labels(alpha, theta)
        labels = pd.RangeIndex(1) if labels is None else labels
        population = true_values.check_population(population)
        if alpha is not None:
            self._set_patterns(bank, *_shares(true_values.check_alpha(alpha, bank, labels)))
        elif theta is not None:
            self._set_abilities(bank, *_shares(true_values.check_theta(theta, bank, labels)))
        elif isinstance(population, Population) and bank.has_diagnosis:
            shares = bank.prior if isinstance(population, Prior) else population.probabilities(bank)
            if shares is None:
                raise _unknown(population)
            self._set_patterns(bank, bank.diagnosis.patterns.codes, np.asarray(shares))
        elif isinstance(population, Prior) or (is_scipy(population) and hasattr(population, "pdf")):
            self._set_distribution(bank, population)
        else:
            raise _unknown(population)

    def _set_patterns(self, bank: ItemBank, codes: np.ndarray, weights: np.ndarray) -> None:
        patterns, highest = bank.diagnosis.patterns, bank.n_categories.max()
        _check_size(bank, len(codes))
        self.alpha, self.weights = patterns.levels_of(codes), weights / weights.sum()
        self.labels = pd.Index(patterns.strings(codes))
        self.probabilities = np.zeros((len(bank), highest, len(codes)))
        exists = np.arange(highest) < bank.n_categories[:, None]
        self.probabilities[exists] = expand(*bank.diagnosis.score_tables, codes)

    def _set_abilities(self, bank: ItemBank, theta: np.ndarray, weights: np.ndarray) -> None:
        _check_size(bank, len(theta))
        self.theta, self.weights, self.labels = theta, weights / weights.sum(), pd.Index(theta)
        self.probabilities = bank.ability.probabilities(theta)

    def _set_distribution(self, bank: ItemBank, population: Any) -> None:
        """Take evenly spaced nodes, on which the midpoint rule is as good as Gauss's."""
        spacing = np.diff(bank.derived(Quadrature).nodes).min() / FINER
        mean, sd = bank.theta_mean, bank.theta_sd
        if isinstance(population, Prior):
            low, high = mean - 6 * sd, mean + 6 * sd
        else:
            quantile = getattr(population, "ppf", None) or population.icdf
            low, high = quantile(1e-9), quantile(1 - 1e-9)
        n_nodes = max(int(np.ceil((high - low) / spacing)), 128)
        _check_size(bank, n_nodes)
        self.is_continuous, self._width = True, (high - low) / n_nodes
        nodes = low + self._width * (np.arange(n_nodes) + 0.5)
        prior = isinstance(population, Prior)
        density = np.exp(-0.5 * ((nodes - mean) / sd) ** 2) if prior else population.pdf(nodes)
        self._set_abilities(bank, nodes, density)

    def check_breakdown(self, by: str | None) -> None:
        """Refuse a table by something that these states do not have."""
        if by in ("pattern", "attribute") and self.alpha is None:
            raise ValueError(f"metrics by {by} need true patterns")
        if by == "ability" and (self.theta is None or self.is_continuous):
            raise ValueError("metrics by ability need the abilities: pass theta=[...]")

    def share_above(self, cut: Any) -> np.ndarray:
        """Return the share of each ability's examinees who are at `cut` or above it."""
        assert self.theta is not None
        if self.is_continuous:
            return np.clip((self.theta - cut) / self._width + 0.5, 0, 1)
        return np.asarray(self.theta >= cut, float)

    def share_between(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return intervals x abilities: the share of each ability's examinees in each interval."""
        return self.share_above(low[:, None]) - self.share_above(high[:, None])


def _shares(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct, counts / len(values)


def _check_size(bank: ItemBank, n_states: int) -> None:
    if len(bank) * bank.n_categories.max() * n_states > MAX_NUMBERS:
        raise ValueError(
            f"{len(bank):,} items x {n_states:,} true patterns or abilities is past the limit of "
            f"{MAX_NUMBERS:,} probabilities: name some in alpha or theta, or use simulate"
        )


def _unknown(population: Any) -> ValueError:
    return ValueError(
        f"the probabilities of the population {population!r} are not known: give all of its "
        "parameters, pass a sample of it as alpha or theta, or use simulate"
    )
