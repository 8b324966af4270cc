"""Populations from which simulated examinees' attribute patterns are drawn."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._util.checks import check_choice, check_number
from .._util.labels import align
from .._util.settings import Setting
from .bank import ItemBank
from .patterns import to_codes


class Population(Setting):
    """The base of the populations."""

    def fixed(self, n_attributes: int, rng: np.random.Generator) -> Self:
        """Return the population with its random parameters drawn, to sample from it twice."""
        return self

    def draw(self, bank: ItemBank, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return the codes of `n` patterns that the bank's hierarchy permits."""
        raise NotImplementedError


@dataclass(frozen=True)
class Uniform(Population):
    """Every permitted pattern equally often."""

    def draw(self, bank: ItemBank, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return the codes of `n` patterns."""
        return rng.choice(bank.diagnosis.patterns.codes, n)


@dataclass(frozen=True)
class Prior(Population):
    """The bank's own prior."""

    def draw(self, bank: ItemBank, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return the codes of `n` patterns."""
        return rng.choice(bank.diagnosis.patterns.codes, n, p=bank.diagnosis.prior)


@dataclass(frozen=True)
class HigherOrder(Population):
    """Attributes that depend on one normal trait: P(mastery) = logistic(slope (trait - threshold)).

    Parameters
    ----------
    slopes : float or one for each attribute, optional
        By default drawn from a standard log-normal and held within [0.2, 2.5].
    thresholds : float or one for each attribute, optional
        By default drawn from a standard normal.
    """

    slopes: Any = None
    thresholds: Any = None

    def fixed(self, n_attributes: int, rng: np.random.Generator) -> Self:
        """Return the population with any parameters that were not given drawn from `rng`."""
        drawn = {
            "slopes": np.clip(rng.lognormal(size=n_attributes), 0.2, 2.5),
            "thresholds": rng.normal(size=n_attributes),
        }
        lacking = {k: tuple(v.tolist()) for k, v in drawn.items() if getattr(self, k) is None}
        return dataclasses.replace(self, **lacking)

    def draw(self, bank: ItemBank, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return the codes of `n` patterns."""
        fixed = self.fixed(len(bank.attributes), rng)
        slopes = _by_attribute(fixed.slopes, bank, "slopes")
        thresholds = _by_attribute(fixed.thresholds, bank, "thresholds")
        logits = slopes * (rng.normal(size=(n, 1)) - thresholds)
        return _permitted(bank, rng.logistic(size=logits.shape) < logits)


@dataclass(frozen=True)
class MultivariateNormal(Population):
    """Attributes that are mastered where correlated standard normal traits pass their thresholds.

    Parameters
    ----------
    correlation : float or attributes x attributes
        One correlation for all pairs, or the matrix.
    thresholds : float or one for each attribute
        At 0, half the examinees master the attribute.
    """

    correlation: Any = 0.5
    thresholds: Any = 0.0

    def __post_init__(self) -> None:
        if np.ndim(self.correlation) == 0:
            check_number(self.correlation, "correlation", -1, 1)

    def draw(self, bank: ItemBank, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return the codes of `n` patterns."""
        size, matrix = len(bank.attributes), self.correlation
        if isinstance(matrix, pd.DataFrame):
            axes = (
                align(axis, bank.attributes, "attribute", "correlation") for axis in matrix.axes
            )
            matrix = matrix.to_numpy()[np.ix_(*axes)]
        matrix = np.where(np.eye(size), 1, matrix) if np.ndim(matrix) == 0 else np.asarray(matrix)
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
        return _permitted(bank, traits > _by_attribute(self.thresholds, bank, "thresholds"))


def as_population(population: Any) -> Population:
    """Return the population of this name: "prior", "uniform", "ho", or "mv-0.8" for any number."""
    if isinstance(population, Population):
        return population
    text = str(population).strip().lower()
    if text.startswith("mv-") and text[3:].replace(".", "", 1).isdecimal():
        return MultivariateNormal(float(text[3:]))
    named = {
        "prior": Prior,
        "uniform": Uniform,
        "ho": HigherOrder,
        "higher_order": HigherOrder,
        "multivariate_normal": MultivariateNormal,
        "mv-0.5": MultivariateNormal,
    }
    return named[check_choice(population, named, "population")]()


def _by_attribute(values: Any, bank: ItemBank, name: str) -> np.ndarray:
    if isinstance(values, Mapping | pd.Series):
        values = pd.Series(values)
        values = values.iloc[align(values.index, bank.attributes, "attribute", name)]
    numbers = np.asarray(values, float)
    if numbers.shape not in ((), (len(bank.attributes),)) or not np.isfinite(numbers).all():
        raise ValueError(
            f"{name} must be one finite number, or one for each of the {len(bank.attributes)} "
            f"attributes, not {values!r}"
        )
    return numbers


def _permitted(bank: ItemBank, alpha: np.ndarray) -> np.ndarray:
    """Return the codes of `alpha`, less the attributes whose prerequisites are lacking."""
    patterns = bank.diagnosis.patterns
    for first, second in sorted(patterns.pairs, key=lambda pair: patterns.order.index(pair[1])):
        alpha[:, second] &= alpha[:, first]
    return to_codes(alpha)
