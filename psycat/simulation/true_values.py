"""Simulated examinees' true patterns and abilities, as users give them or have them drawn."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._util.alignment import unlabelled
from .._util.checks import plain
from .._util.labels import align, locate
from .._util.settings import function_name
from ..models.bank import ItemBank
from ..models.populations import Population, Prior, Uniform, as_population
from .distributions import Frozen, draw, is_scipy

#: A name, a population of patterns, a distribution of ability, or a function of (bank, n, rng).
Source: TypeAlias = (
    str | Population | Frozen | Callable[[ItemBank, int, np.random.Generator], Any] | None
)
_MOST_INTEGRATED = 1 << 10  # patterns; for more, quadrature would cost as much as the tests
TrueValues = tuple[np.ndarray | None, np.ndarray | None]  # the patterns' codes, and the abilities


def check_population(population: Any) -> Any:
    """Return the population that a name stands for, or the user's own as it is."""
    own = callable(population) or is_scipy(population)
    if isinstance(population, type):
        raise ValueError(f"population must be an instance, as in {population.__name__}()")
    if isinstance(population, str) and population.strip().lower() == "normal":
        raise ValueError(
            "unknown population 'normal': for abilities pass scipy.stats.norm(mean, sd), and for "
            "patterns 'mv-0.5', 'ho', 'uniform' or 'prior'"
        )
    return population if own else as_population("prior" if population is None else population)


def draw_true_values(
    population: Any, bank: ItemBank, labels: pd.Index, rng: np.random.Generator
) -> TrueValues:
    """Return the true values of new examinees from a checked `population`."""
    n = len(labels)
    if isinstance(population, Population):
        if bank.has_diagnosis:
            return population.draw(bank, n, rng), None
        if not isinstance(population, Prior):
            raise ValueError(
                f"the population {type(population).__name__} draws attribute patterns, and this "
                "bank has no attributes. For abilities, pass a distribution of scipy.stats"
            )
        return None, rng.normal(bank.theta_mean, bank.theta_sd, n)
    if is_scipy(population):
        if not bank.has_irt:
            raise ValueError("the population draws abilities, but this bank has no IRT parameters")
        return None, check_theta(draw(population, "ability", n, rng), bank, labels)
    drawn = population(bank, n, rng)
    try:
        if not isinstance(drawn, Mapping):
            abilities = np.ndim(drawn) == 1 and np.asarray(drawn).dtype.kind in "iuf"
            drawn = {"theta" if abilities else "alpha": drawn}
        if not drawn or drawn.keys() - {"alpha", "theta"}:
            raise ValueError(f"a mapping takes the keys alpha and theta, not {list(drawn)}")
        # The examinees are new, so only the columns of a table have labels to match.
        drawn = {
            k: v.set_axis(range(len(v))) if hasattr(v, "iloc") else v for k, v in drawn.items()
        }
        return (
            check_alpha(drawn["alpha"], bank, labels) if "alpha" in drawn else None,
            check_theta(drawn["theta"], bank, labels) if "theta" in drawn else None,
        )
    except ValueError as error:
        raise ValueError(f"from the population {function_name(population)}: {error}") from None


def pattern_shares(population: Any, bank: ItemBank, codes: np.ndarray) -> np.ndarray:
    """Return each pattern's share in the population.

    Where no formula gives them, the shares among these examinees stand in. A posterior under those
    is exact for an examinee picked from them at random, so that no bias comes of it.
    """
    patterns = bank.diagnosis.patterns
    cheap = len(patterns) <= _MOST_INTEGRATED or isinstance(population, Prior | Uniform)
    if isinstance(population, Population) and cheap:
        shares = population.probabilities(bank)
        if shares is not None:
            return shares
    return np.bincount(patterns.positions(codes), minlength=len(patterns)) / len(codes)


def _as_pandas(values: Any) -> Any:
    if getattr(values, "dims", None) == ():
        return values.item()
    if hasattr(values, "to_pandas"):
        return values.to_pandas()
    return pd.Series(values) if isinstance(values, Mapping) else values


def is_one_pattern(alpha: Any) -> bool:
    """Return whether `alpha` is one pattern for everybody: a string, or a level an attribute."""
    values = np.asarray(_as_pandas(alpha))
    return values.ndim == 0 or (
        values.ndim == 1 and not any(isinstance(v, str) for v in values[:1])
    )


def given_labels(alpha: Any, theta: Any) -> pd.Index | None:
    """Return the labels of the examinees whose true values are given one by one, if any are."""
    for given in map(_as_pandas, (None if is_one_pattern(alpha) else alpha, theta)):
        if np.ndim(given) > 0:
            labelled = isinstance(given, pd.DataFrame | pd.Series)
            return given.index if labelled else pd.RangeIndex(len(given))
    return None


def _in_order(values: Any, labels: pd.Index, name: str) -> Any:
    labelled = isinstance(values, pd.DataFrame | pd.Series) and not values.index.equals(labels)
    if labelled and not (len(values) == len(labels) and unlabelled(values.index, labels)):
        return values.iloc[align(values.index, labels, "examinee", name)]
    return values


def check_alpha(alpha: Any, bank: ItemBank, labels: pd.Index) -> np.ndarray:
    """Return the code of each examinee's pattern."""
    if not bank.has_diagnosis:
        raise ValueError("alpha is given, but this bank has no attributes")
    attributes, patterns, alpha = bank.attributes, bank.diagnosis.patterns, _as_pandas(alpha)
    if np.ndim(alpha) == 0 and not isinstance(alpha, str):
        raise ValueError(
            f"alpha is {alpha!r}: write one pattern as text, like {bank.patterns[-1]!r}"
        )
    if single := is_one_pattern(alpha):
        by_name = isinstance(alpha, pd.Series) and (locate(alpha.index, attributes) >= 0).any()
        alpha = alpha.to_frame().T if by_name else [alpha]
    else:
        alpha = _in_order(alpha, labels, "alpha")
    if isinstance(alpha, pd.DataFrame) and not unlabelled(alpha.columns, attributes):
        alpha = alpha.iloc[:, align(alpha.columns, attributes, "attribute", "alpha")]
    values, n = np.asarray(alpha), 1 if single else len(labels)
    if values.shape == (n,) and isinstance(values[0], str):
        values = patterns.levels_of(patterns.parse(values.tolist(), "alpha"))
    if values.shape != (n, len(attributes)):
        raise ValueError(
            f"alpha must be examinees x attributes, {(len(labels), len(attributes))}, pattern "
            f"strings or one pattern, but has shape {values.shape[single:]}"
        )
    levels = np.full(values.shape, -1, np.int8)
    for level in range(patterns.n_levels.max()):
        levels[(values == level) & (level < patterns.n_levels)] = level
    codes = patterns.codes_of(levels)
    if (bad := (levels < 0).any(axis=1) | (patterns.positions(codes) < 0)).any():
        row, wanted = bad.argmax(), "levels" if patterns.has_levels else "zeros and ones"
        raise ValueError(
            f"alpha of examinee {plain(labels[row])!r} is {values[row].tolist()}: not {wanted} "
            "that the hierarchy permits"
        )
    return np.broadcast_to(codes, len(labels)).copy()


def check_theta(theta: Any, bank: ItemBank, labels: pd.Index) -> np.ndarray:
    """Return each examinee's ability."""
    if not bank.has_irt:
        raise ValueError("theta is given, but this bank has no IRT parameters")
    values, n = np.asarray(_in_order(_as_pandas(theta), labels, "theta"), float), len(labels)
    if values.shape not in ((), (n,)):
        raise ValueError(f"theta must have {n:,} values, but has shape {values.shape}")
    values = np.broadcast_to(values, n).copy()
    if not np.isfinite(values).all():
        examinee = plain(labels[np.isfinite(values).argmin()])
        raise ValueError(f"theta of examinee {examinee!r} is not a finite number")
    return values
