"""The built-in diagnostic models: G-DINA and those that it contains (de la Torre 2011).

Each is a generalised linear model. On the scale of its link, the probability of a right answer in
each reduced pattern is a design matrix times the item's coefficients.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from .ability_models import logit
from .item_model import ItemModel
from .patterns import to_codes, to_strings

# The labels of items whose tables hold ideal responses, not probabilities.
IDEAL, WEIGHTED_IDEAL = "ideal", "weighted_ideal"


class Link(NamedTuple):
    """A scale on which the attributes' effects add up."""

    name: str
    to_scale: Callable[[np.ndarray], np.ndarray]
    to_probability: Callable[[np.ndarray], np.ndarray]


def _inverse_logit(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -x))  # exactly 0 and 1 at the infinities


IDENTITY = Link("identity", np.asarray, np.asarray)
LOGIT = Link("logit", logit, _inverse_logit)
LOG = Link("log", np.log, np.exp)


class LinearModel(ItemModel):
    """A model of one right-or-wrong step. `alpha` is reduced patterns x the item's attributes.

    A parameter that belongs to the item's second attribute is named as in ``effect[2]``.
    """

    latent = "attributes"

    def __init__(self, name: str, link: Link = IDENTITY) -> None:
        self.name, self.link = name, link

    def design(self, alpha: np.ndarray) -> np.ndarray:
        """Return reduced patterns x coefficients."""
        raise NotImplementedError

    def share(self, alpha: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return how far each reduced pattern is on the way from no attribute to all.

        `weights` is items x attributes, and each row sums to one.
        """
        return np.asarray(weights @ alpha.T)

    def to_coefficients(self, parameters: np.ndarray) -> np.ndarray:
        """Return the coefficients of the design, from items x parameters."""
        return parameters

    def to_parameters(self, coefficients: np.ndarray) -> np.ndarray:
        """Undo :meth:`to_coefficients`."""
        return coefficients

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the probabilities of a wrong and a right answer."""
        p = self.link.to_probability(self.to_coefficients(parameters) @ self.design(states).T)
        return np.stack([1 - p, p], axis=1)

    def nearest_parameters(self, p: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """Return the parameters that give `p`, items x reduced patterns, or come nearest to it."""
        p = p if self.link is IDENTITY else np.clip(p, 1e-12, 1 - 1e-12)
        # Weights by the link's slope, so that the gaps are measured in probability.
        slope = {"identity": np.ones_like(p), "logit": p * (1 - p), "log": p}[self.link.name]
        weighted = self.design(alpha) * np.maximum(slope, 1e-6)[:, :, None]
        targets = self.link.to_scale(p) * np.maximum(slope, 1e-6)
        return self.to_parameters((np.linalg.pinv(weighted) @ targets[:, :, None])[:, :, 0])


class Gate(LinearModel):
    """DINA or DINO: ``1 - slip`` given all of the attributes, or any, and otherwise `guess`."""

    def __init__(self, name: str, gate: Callable[..., np.ndarray]) -> None:
        super().__init__(name)
        self._gate = gate

    def start(self, n_categories: int, n_attributes: int) -> Mapping[str, float]:
        """Return guess and slip."""
        return {"guess": 0.2, "slip": 0.2}

    def design(self, alpha: np.ndarray) -> np.ndarray:
        """Return a column for each of the two latent groups."""
        return np.eye(2)[self._gate(alpha, axis=1).astype(int)]

    def share(self, alpha: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return whether each reduced pattern passes the gate."""
        return self._gate(alpha, axis=1)

    def to_coefficients(self, parameters: np.ndarray) -> np.ndarray:
        """Return the two groups' probabilities."""
        return np.column_stack([parameters[:, 0], 1 - parameters[:, 1]])

    def to_parameters(self, coefficients: np.ndarray) -> np.ndarray:
        """Return guess and slip."""
        return self.to_coefficients(coefficients)


class Additive(LinearModel):
    """A-CDM or LLM: an intercept, and a main effect for each attribute."""

    def start(self, n_categories: int, n_attributes: int) -> Mapping[str, float]:
        """Return the intercept and the effects."""
        low, high = self.link.to_scale(np.array([0.2, 0.8])).tolist()
        effects = {f"effect[{k + 1}]": (high - low) / n_attributes for k in range(n_attributes)}
        return {"intercept": low} | effects

    def design(self, alpha: np.ndarray) -> np.ndarray:
        """Return a constant, and the attributes."""
        return np.column_stack([np.ones(len(alpha)), alpha])


class ReducedRUM(Additive):
    """R-RUM: `pi_star`, times the penalty `r_star` of each attribute that is lacking."""

    def start(self, n_categories: int, n_attributes: int) -> Mapping[str, float]:
        """Return `pi_star` and the penalties."""
        penalties = {f"r_star[{k + 1}]": 0.25 ** (1 / n_attributes) for k in range(n_attributes)}
        return {"pi_star": 0.8} | penalties

    def to_coefficients(self, parameters: np.ndarray) -> np.ndarray:
        """Return the intercept and the effects on the log scale."""
        logs = np.log(np.maximum(parameters, 1e-300))
        return np.column_stack([logs.sum(axis=1), -logs[:, 1:]])

    def to_parameters(self, coefficients: np.ndarray) -> np.ndarray:
        """Return `pi_star` and the penalties."""
        return np.exp(np.column_stack([coefficients.sum(axis=1), -coefficients[:, 1:]]))


class Saturated(LinearModel):
    """G-DINA: a probability for each reduced pattern."""

    def start(self, n_categories: int, n_attributes: int) -> Mapping[str, float]:
        """Return P(00), P(01), ..."""
        labels = to_strings(np.arange(1 << n_attributes), n_attributes).tolist()
        return {f"P({label})": 0.2 + 0.6 * label.count("1") / n_attributes for label in labels}

    def design(self, alpha: np.ndarray) -> np.ndarray:
        """Return a column for each reduced pattern."""
        return (to_codes(alpha)[:, None] == np.arange(1 << alpha.shape[1])).astype(float)

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the probabilities of a wrong and a right answer."""
        p = parameters[:, to_codes(states)]
        return np.stack([1 - p, p], axis=1)

    def nearest_parameters(self, p: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """Return `p`, with NaN for the reduced patterns that `alpha` leaves out."""
        parameters = np.full((len(p), 1 << alpha.shape[1]), np.nan)
        parameters[:, to_codes(alpha)] = p
        return parameters


MODELS: dict[str, LinearModel] = {
    model.name: model
    for model in (
        Gate("dina", np.all),
        Gate("dino", np.any),
        Additive("acdm"),
        Additive("llm", LOGIT),
        ReducedRUM("rrum", LOG),
        Saturated("gdina"),
    )
}
