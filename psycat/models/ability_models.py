"""The built-in item response models of one ability. None has the factor 1.7."""

import re
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from .item_model import ItemModel


def logistic(z: np.ndarray) -> np.ndarray:
    """Return ``1 / (1 + exp(-z))``, exact in the lower tail; several times as fast as SciPy's."""
    return 1 / (1 + np.exp(np.clip(-z, -700, 700)))


def softplus(z: np.ndarray) -> np.ndarray:
    """Return ``log(1 + exp(z))``; several times as fast as ``logaddexp``."""
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


def logit(p: np.ndarray) -> np.ndarray:
    """Return the log odds of `p`."""
    return np.log(p) - np.log1p(-p)


def softmax(z: np.ndarray) -> np.ndarray:
    """Return probabilities in proportion to ``exp(z)``, along the second axis."""
    odds = np.exp(np.maximum(z - z.max(axis=1, keepdims=True), -700))
    return odds / odds.sum(axis=1, keepdims=True)


class AbilityModel(ItemModel):
    """A built-in model of ability.

    Attributes
    ----------
    held : mapping
        The slope ``a`` and the asymptotes ``c`` and ``d``, where the model fixes them.
    """

    held: Mapping[str, float] = {}
    polytomous: ClassVar[bool] = True


class Logistic(AbilityModel):
    """``P(right) = c + (d - c) / (1 + exp(-a (theta - b)))``, some of whose terms may be held."""

    polytomous = False
    _START: ClassVar = {"a": 1.0, "b": 0.0, "c": 0.2, "d": 0.95}

    def __init__(self, name: str, **held: float) -> None:
        self.name, self.held = name, held

    def start(self, n_categories: int, n_attributes: int) -> Mapping[str, float]:
        """Return those of a, b, c and d that the model leaves free."""
        return {name: value for name, value in self._START.items() if name not in self.held}

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the probabilities of a wrong and a right answer."""
        given = dict(zip(self.start(2, 0), parameters.T[:, :, None], strict=True), **self.held)
        a, b, c, d = (given[name] for name in self._START)
        z = a * (states - b)
        return np.stack([1 - d + (d - c) * logistic(-z), c + (d - c) * logistic(z)], axis=1)


class Ordinal(AbilityModel):
    """A model with a slope, unless that is held, and a difficulty for each score above 0."""

    def __init__(self, name: str, **held: float) -> None:
        self.name, self.held = name, {"c": 0.0, "d": 1.0, **held}

    def start(self, n_categories: int, n_attributes: int) -> Mapping[str, float]:
        """Return a, b1, b2, ..., the difficulties spread evenly around zero."""
        steps = np.linspace(-1.5, 1.5, n_categories + 1)[1:-1].tolist()
        slope = {} if "a" in self.held else {"a": 1.0}
        return slope | {f"b{x}": value for x, value in enumerate(steps, 1)}

    def slope_and_steps(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the slopes, items x 1 x 1, and the difficulties, items x steps x 1."""
        if "a" in self.held:
            return np.full((len(parameters), 1, 1), self.held["a"]), parameters[:, :, None]
        return parameters[:, :1, None], parameters[:, 1:, None]


class GradedResponse(Ordinal):
    """Samejima's model: ``P(score >= x) = logistic(a (theta - b_x))``."""

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the differences of the cumulative curves, as products that lose no digits."""
        a, b = self.slope_and_steps(parameters)
        z = a * (states - b)
        p = np.ones((len(z), z.shape[1] + 1, z.shape[2]))
        p[:, 1:] = logistic(z)
        p[:, :-1] *= logistic(-z)
        p[:, 1:-1] *= -np.expm1(-a * np.diff(b, axis=1))
        return p


class PartialCredit(Ordinal):
    """Muraki's model: ``P(x)`` is proportional to ``exp(sum of a (theta - b_v) for v <= x)``."""

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the probability of each score."""
        a, b = self.slope_and_steps(parameters)
        totals = np.concatenate([np.zeros_like(a), b.cumsum(axis=1)], axis=1)
        return softmax(a * (np.arange(totals.shape[1])[:, None] * states - totals))


class Nominal(AbilityModel):
    """Bock's model: ``P(x)`` is proportional to ``exp(a_x theta + c_x)``, with a_0 = c_0 = 0."""

    name = "nominal"

    def start(self, n_categories: int, n_attributes: int) -> Mapping[str, float]:
        """Return a1, a2, ... and c1, c2, ..."""
        scores = range(1, n_categories)
        return {f"a{x}": x / scores[-1] for x in scores} | {f"c{x}": 0.0 for x in scores}

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the probability of each category."""
        slopes, intercepts = np.split(parameters[:, :, None], 2, axis=1)
        return softmax(np.pad(slopes * states + intercepts, [(0, 0), (1, 0), (0, 0)]))


ABILITY_MODELS: dict[str, AbilityModel] = {
    model.name: model
    for model in (
        Logistic("rasch", a=1.0, c=0.0, d=1.0),
        Logistic("2pl", c=0.0, d=1.0),
        Logistic("3pl", d=1.0),
        Logistic("4pl"),
        GradedResponse("grm"),
        PartialCredit("gpcm"),
        PartialCredit("pcm", a=1.0),
        Nominal(),
    )
}


def rescaled_parameter(
    name: str, values: dict[str, np.ndarray], slope: float, intercept: float
) -> np.ndarray:
    """Return one of a built-in model's `values` on the scale ``slope * theta + intercept``."""
    if name[0] == "a":
        return values[name] / slope
    if name[0] == "b":
        return slope * values[name] + intercept
    if re.fullmatch(r"c\d+", name):  # a nominal item's intercept
        return values[name] - values[f"a{name[1:]}"] * intercept / slope
    return values[name]
