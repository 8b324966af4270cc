"""The estimators of ability, by name or as a user's function."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from .._util.checks import check_choice
from .._util.settings import function_name
from ..models.bank import ItemBank
from .posteriors import Posteriors
from .search import Search

MODAL = ("map", "ml", "wle")

Estimator: TypeAlias = Literal["eap", "map", "ml", "wle"] | Callable[[Posteriors], Any]


def check_estimator(estimator: Any, bank: ItemBank, what: str = "estimator") -> Any:
    """Return the name of a built-in estimator, or the user's function."""
    if callable(estimator):
        return estimator
    name = check_choice(estimator, ("eap", *MODAL), what)
    if name != "eap" and not bank.has_irt:
        raise ValueError(f"{what}={name!r} estimates ability, and this bank has no IRT parameters")
    return name


def estimate(
    estimator: Any,
    bank: ItemBank,
    source: Any,
    items: np.ndarray,
    scores: np.ndarray,
    finite: bool,
) -> dict[str, np.ndarray]:
    """Return the result variables that `estimator` puts in place of the usual ones.

    `source` holds the likelihoods of the `scores` on `items`. If `finite`, the weighted likelihood
    estimate stands in where the likelihood has no maximum.
    """
    if callable(estimator):
        return _ask(estimator, Posteriors(bank, source, items, scores))
    if estimator == "eap":
        return {}
    items, scores = np.ascontiguousarray(items), np.ascontiguousarray(scores)
    theta, se = bank.derived(Search).estimates(items, scores, estimator)
    if finite and len(rows := np.flatnonzero(np.isinf(theta))):
        own = items if len(items) == 1 else items[rows]
        theta[rows], se[rows] = bank.derived(Search).estimates(own, scores[rows], "wle")
    if error := bank.ability.scale_error:
        known = np.isfinite(theta)
        prior_sd = bank.theta_sd if estimator == "map" else np.inf
        se[known] = error.widen(theta[known], se[known], prior_sd)
    return {"theta": theta, "theta_se": se}


def _ask(function: Callable[[Posteriors], Any], posteriors: Posteriors) -> dict[str, np.ndarray]:
    found, bank, n = function(posteriors), posteriors.bank, posteriors.n
    name = f"the estimator {function_name(function)}"
    if not isinstance(found, Mapping):
        parts = found if isinstance(found, tuple) else (found,)
        found = dict(zip(("theta", "theta_se"), parts, strict=False))
    shapes: dict[str, tuple[int, ...]] = {"theta": (n,), "theta_se": (n,)} if bank.has_irt else {}
    shapes |= {"alpha": (n, len(bank.attributes))} if bank.has_diagnosis else {}
    checked = {key: np.array(values, float) for key, values in found.items()}
    for key, values in checked.items():
        if values.shape != shapes.get(key) or np.isnan(values).any():
            wanted = ", ".join(f"{key} of shape {shape}" for key, shape in shapes.items())
            raise ValueError(
                f"{name} may return {wanted}, without NaN, but returned {key} of "
                f"shape {values.shape}"
            )
    if "alpha" in checked:
        patterns = bank.diagnosis.patterns
        codes = patterns.codes_of(checked["alpha"])
        alpha, places = patterns.levels_of(codes), patterns.positions(codes)
        if (alpha != checked["alpha"]).any() or places.min() < 0:
            raise ValueError(f"{name} returned an alpha that is not one of the bank's patterns")
        checked |= {"alpha": alpha, "map_pattern": patterns.strings(codes)}
        if not bank.is_nonparametric:
            checked["map_probability"] = posteriors.posterior[np.arange(n), places]
    return checked
