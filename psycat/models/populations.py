"""Distributions of attribute patterns, which simulations draw from and calibration fits.

Under a hierarchy, an attribute's chance applies to those who have its prerequisites. Each level of
an attribute counts as an attribute whose prerequisite is the level below.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy

from .._util.checks import check_choice, check_number
from .._util.labels import align
from .._util.settings import Setting
from .._util.types import ByLabel, Matrix
from .ability_models import logistic
from .bank import ItemBank
from .patterns import Patterns, to_codes
from .population_fitting import HigherOrderFamily, PatternFamily, SaturatedFamily, eligible
from .quadrature import normal_quadrature


class Population(Setting):
    """The base of the populations. Calibration estimates the parameters that are not given."""

    def fixed(self, n_attributes: int, rng: np.random.Generator) -> Self:
        """Return the population with its random parameters drawn, to sample from it twice."""
        return self

    def probabilities(self, bank: ItemBank) -> np.ndarray | None:
        """Return the probability of each of the bank's patterns; None if it is not known."""
        return None

    def draw(self, bank: ItemBank, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return the codes of `n` patterns that the bank's hierarchy permits."""
        return rng.choice(bank.diagnosis.patterns.codes, n, p=self.probabilities(bank))

    def family(self, bank: ItemBank, class_of: np.ndarray) -> PatternFamily:
        """Return the distributions among which calibration chooses, given each pattern's class."""
        if (held := self.probabilities(bank)) is None:
            raise ValueError(
                f"calibrate cannot use {self}: choose from saturated, independent, higher_order"
            )
        return PatternFamily(bank.diagnosis.patterns, class_of, held)

    def fitted(self, family: PatternFamily, point: np.ndarray) -> Self:
        """Return the population with the parameters that were estimated in its `family`."""
        return self


@dataclass(frozen=True)
class Uniform(Population):
    """Every permitted pattern equally often."""

    def probabilities(self, bank: ItemBank) -> np.ndarray:
        """Return the probability of each pattern."""
        return np.full(len(bank.patterns), 1 / len(bank.patterns))

    def draw(self, bank: ItemBank, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return the codes of `n` patterns."""
        return rng.choice(bank.diagnosis.patterns.codes, n)


@dataclass(frozen=True)
class Prior(Population):
    """The bank's own prior."""

    def probabilities(self, bank: ItemBank) -> np.ndarray:
        """Return the probability of each pattern."""
        return np.asarray(bank.prior)

    def draw(self, bank: ItemBank, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return the codes of `n` patterns."""
        return rng.choice(bank.diagnosis.patterns.codes, n, p=bank.diagnosis.prior)


@dataclass(frozen=True)
class Saturated(Population):
    """Any distribution of the patterns: each has its own probability.

    Parameters
    ----------
    shares : one for each pattern, optional
        In the bank's order, or by label. Calibration estimates them; if they are neither given nor
        estimated, all patterns are equally likely.

    See Also
    --------
    HigherOrder, Independent

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]], guess=0.2, slip=0.1)
    >>> psycat.Saturated({"00": 3, "01": 0, "10": 1, "11": 4}).probabilities(bank).tolist()
    [0.375, 0.0, 0.125, 0.5]
    """

    shares: ByLabel | None = None

    def probabilities(self, bank: ItemBank) -> np.ndarray:
        """Return the probability of each pattern."""
        return np.asarray(bank.with_prior(self.shares).prior)

    def family(self, bank: ItemBank, class_of: np.ndarray) -> PatternFamily:
        """Return all distributions, unless the shares are given.

        :meta private:
        """
        if self.shares is not None:
            return super().family(bank, class_of)
        return SaturatedFamily(bank.diagnosis.patterns, class_of)

    def fitted(self, family: PatternFamily, point: np.ndarray) -> Self:
        """Return the population with the estimated shares.

        :meta private:
        """
        return dataclasses.replace(self, shares=tuple(family.pattern_prior(point).tolist()))


@dataclass(frozen=True)
class Independent(Population):
    """Attributes that are mastered independently of each other.

    Parameters
    ----------
    mastery : float or one for each attribute, optional
        The share of masters. Calibration estimates it; otherwise it is one half by default.

    See Also
    --------
    HigherOrder, Saturated

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]], guess=0.2, slip=0.1)
    >>> psycat.Independent([0.5, 0.75]).probabilities(bank).round(3).tolist()
    [0.125, 0.375, 0.125, 0.375]
    """

    mastery: ByLabel | None = None

    def probabilities(self, bank: ItemBank) -> np.ndarray:
        """Return the probability of each pattern."""
        patterns = bank.diagnosis.patterns
        p = _by_attribute(0.5 if self.mastery is None else self.mastery, patterns, "mastery")
        if p.min() < 0 or p.max() > 1:
            raise ValueError(f"mastery must lie from 0 to 1, not {self.mastery!r}")
        return _given_trait(patterns, p[:, None], np.ones(1))

    def family(self, bank: ItemBank, class_of: np.ndarray) -> PatternFamily:
        """Return the higher-order distributions with flat curves, unless `mastery` is given.

        :meta private:
        """
        if self.mastery is not None:
            return super().family(bank, class_of)
        patterns = bank.diagnosis.patterns
        return HigherOrderFamily(patterns, class_of, np.zeros(patterns.n_attributes))

    def fitted(self, family: PatternFamily, point: np.ndarray) -> Self:
        """Return the population with the estimated shares of masters.

        :meta private:
        """
        if self.mastery is not None:
            return self
        return dataclasses.replace(self, mastery=tuple(logistic(point[::2]).tolist()))


@dataclass(frozen=True)
class HigherOrder(Population):
    r"""Attributes that depend on one standard normal trait.

    .. math:: P(\alpha_k = 1 \mid \theta) = 1 / (1 + e^{-\lambda_{1k} (\theta - \lambda_{0k})})

    Parameters
    ----------
    slopes : float or one for each attribute, optional
        Calibration estimates them. A simulation draws them from a standard log-normal, held within
        [0.2, 2.5].
    thresholds : float or one for each attribute, optional
        Calibration estimates them. A simulation draws them from a standard normal.

    See Also
    --------
    MultivariateNormal, Independent, Saturated

    References
    ----------
    .. [1] de la Torre, J., and Douglas, J. A. (2004). Higher-order latent trait models for
       cognitive diagnosis. *Psychometrika*, 69, 333-353.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]], guess=0.2, slip=0.1)
    >>> psycat.HigherOrder(slopes=2.0, thresholds=0.0).probabilities(bank).round(2).tolist()
    [0.35, 0.15, 0.15, 0.35]

    Parameters that are not given are random until they are fixed. A pattern's code is its digits
    read as a binary number:

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> population = psycat.HigherOrder(slopes=2.0).fixed(2, rng)
    >>> shares = np.bincount(population.draw(bank, 10_000, rng), minlength=4) / 10_000
    >>> np.allclose(shares, population.probabilities(bank), atol=0.02)
    True
    """

    slopes: ByLabel | None = None
    thresholds: ByLabel | None = None

    def fixed(self, n_attributes: int, rng: np.random.Generator) -> Self:
        """Return the population with any parameters that were not given drawn from `rng`."""
        drawn = {
            "slopes": np.clip(rng.lognormal(size=n_attributes), 0.2, 2.5),
            "thresholds": rng.normal(size=n_attributes),
        }
        lacking = {k: tuple(v.tolist()) for k, v in drawn.items() if getattr(self, k) is None}
        return dataclasses.replace(self, **lacking)

    def _logits(self, patterns: Patterns, traits: np.ndarray) -> np.ndarray:
        slopes = _by_attribute(self.slopes, patterns, "slopes")
        return np.asarray(
            slopes * (traits - _by_attribute(self.thresholds, patterns, "thresholds"))
        )

    def probabilities(self, bank: ItemBank) -> np.ndarray | None:
        """Return the probability of each pattern, if the slopes and thresholds are given."""
        if self.slopes is None or self.thresholds is None:
            return None
        patterns, (nodes, weights) = bank.diagnosis.patterns, normal_quadrature(128)
        return _given_trait(patterns, logistic(self._logits(patterns, nodes[:, None])).T, weights)

    def draw(self, bank: ItemBank, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return the codes of `n` patterns."""
        patterns, fixed = bank.diagnosis.patterns, self.fixed(len(bank.attributes), rng)
        logits = fixed._logits(patterns, rng.normal(size=(n, 1)))
        return _permitted(patterns, rng.logistic(size=logits.shape) < logits)

    def family(self, bank: ItemBank, class_of: np.ndarray) -> PatternFamily:
        """Return the higher-order distributions with any slopes that are given.

        :meta private:
        """
        if self.thresholds is not None:
            return super().family(bank, class_of)
        patterns = bank.diagnosis.patterns
        slopes = None if self.slopes is None else _by_attribute(self.slopes, patterns, "slopes")
        return HigherOrderFamily(patterns, class_of, slopes)

    def fitted(self, family: PatternFamily, point: np.ndarray) -> Self:
        """Return the population with the estimated slopes and thresholds.

        :meta private:
        """
        if self.thresholds is not None:
            return self
        slopes = np.where(np.abs(point[1::2]) < 1e-9, 1e-9, point[1::2])
        return type(self)(tuple(slopes.tolist()), tuple((-point[::2] / slopes).tolist()))


@dataclass(frozen=True)
class MultivariateNormal(Population):
    """Attributes that are mastered where correlated standard normal traits pass their thresholds.

    Parameters
    ----------
    correlation : float or attributes x attributes
        One correlation for all pairs, or the matrix.
    thresholds : float or one for each attribute
        At 0, half the examinees master the attribute, or its levels are equally common.

    See Also
    --------
    HigherOrder

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]], guess=0.2, slip=0.1)
    >>> psycat.MultivariateNormal(0.5).probabilities(bank).round(3).tolist()
    [0.333, 0.167, 0.167, 0.333]
    >>> import numpy as np
    >>> codes = psycat.MultivariateNormal(0.5).draw(bank, 10_000, np.random.default_rng(0))
    >>> (np.bincount(codes) / 10_000).round(1).tolist()
    [0.3, 0.2, 0.2, 0.3]
    """

    correlation: float | Matrix = 0.5
    thresholds: ByLabel = 0.0

    def __post_init__(self) -> None:
        if np.ndim(self.correlation) == 0:
            check_number(self.correlation, "correlation", -1, 1)

    def _cuts(self, patterns: Patterns) -> np.ndarray:
        cuts = _by_attribute(self.thresholds, patterns, "thresholds")
        if patterns.has_levels and pd.Series(self.thresholds).size < patterns.n_attributes:
            return cuts + scipy.special.ndtri(patterns.level / patterns.n_levels[patterns.owner])
        return cuts

    def probabilities(self, bank: ItemBank) -> np.ndarray | None:
        """Return the probability of each pattern, where one common factor gives the traits."""
        patterns, r = bank.diagnosis.patterns, np.asarray(self.correlation, float)
        if r.ndim or not 0 <= r <= 0.95 or patterns.has_levels:
            return None
        nodes, weights = normal_quadrature(256)
        z = (np.sqrt(r) * nodes - self._cuts(patterns)[:, None]) / np.sqrt(1 - r)
        return _given_trait(patterns, scipy.special.ndtr(z), weights)

    def draw(self, bank: ItemBank, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return the codes of `n` patterns."""
        patterns, size, given = bank.diagnosis.patterns, len(bank.attributes), self.correlation
        if isinstance(given, pd.DataFrame):
            axes = (align(axis, bank.attributes, "attribute", "correlation") for axis in given.axes)
            given = given.to_numpy()[np.ix_(*axes)]
        matrix = np.asarray(given, float)
        matrix = np.where(np.eye(size), 1, matrix) if matrix.ndim == 0 else matrix
        square = matrix.shape == (size, size) and np.allclose(matrix, matrix.T)
        if (
            not square
            or not np.allclose(matrix.diagonal(), 1)
            or np.linalg.eigvalsh(matrix)[0] < -1e-9
        ):
            raise ValueError(
                f"correlation does not give a valid {size} x {size} correlation matrix"
            )
        # Unlike the eigenvectors, which repeated eigenvalues leave open, this is the same anywhere.
        factor = np.linalg.cholesky(matrix + 2e-9 * np.eye(size))
        traits = rng.normal(size=(n, size)) @ factor.T
        return _permitted(patterns, traits[:, patterns.owner] > self._cuts(patterns))


def as_population(population: str | Population, what: str = "population") -> Population:
    """Return the population of a name, such as "saturated", "ho", or "mv-0.8" for any number."""
    if isinstance(population, Population):
        return population
    text = str(population).strip().lower()
    if text.startswith("mv-") and text[3:].replace(".", "", 1).isdecimal():
        return MultivariateNormal(float(text[3:]))
    named = {
        "saturated": Saturated,
        "independent": Independent,
        "higher_order": HigherOrder,
        "prior": Prior,
        "uniform": Uniform,
        "ho": HigherOrder,
        "multivariate_normal": MultivariateNormal,
        "mv-0.5": MultivariateNormal,
    }
    return named[check_choice(population, named, what)]()


def _by_attribute(values: ByLabel | None, patterns: Patterns, name: str) -> np.ndarray:
    """Return a number for each binary attribute, from one for all, for each name or each level."""
    if isinstance(values, Mapping | pd.Series):
        given = pd.Series(values)
        labels = patterns.attributes if len(given) > len(patterns.names) else patterns.names
        values = given.iloc[align(given.index, labels, "attribute", name)]
    numbers = np.asarray(values, float)
    shapes = (), (len(patterns.names),), (patterns.n_attributes,)
    if numbers.shape not in shapes or not np.isfinite(numbers).all():
        raise ValueError(
            f"{name} must be one finite number, or one for each of the {len(patterns.names)} "
            f"attributes, not {values!r}"
        )
    if numbers.shape == shapes[-1]:
        return numbers
    return np.broadcast_to(numbers, len(patterns.names))[patterns.owner]


def _given_trait(patterns: Patterns, p: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each pattern's probability, from the attributes' chances `p` at a trait's nodes."""
    p = np.clip(p, 1e-300, 1 - 1e-16)
    lacking, total = eligible(patterns) - patterns.alpha, np.zeros(len(patterns))
    for weight, chances in zip(weights, p.T, strict=True):  # node by node, for many attributes
        total += weight * np.exp(patterns.alpha @ np.log(chances) + lacking @ np.log1p(-chances))
    return total


def _permitted(patterns: Patterns, alpha: np.ndarray) -> np.ndarray:
    """Return the codes of `alpha`, less the attributes whose prerequisites are lacking."""
    for first, second in sorted(patterns.pairs, key=lambda pair: patterns.order.index(pair[1])):
        alpha[:, second] &= alpha[:, first]
    return to_codes(alpha)
