"""The variables of a result, each declared once, and the arrays that collect them."""

from __future__ import annotations

import dataclasses
import json
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..models.bank import ItemBank
from ..models.score_scale import ScoreScale
from .packing import count_patterns

if TYPE_CHECKING:
    import xarray as xr

MAX_POSTERIOR_NUMBERS = 1 << 24  # 128 MB; a larger posterior is kept only on request


class Variable(NamedTuple):
    """A variable of a result. Its first dimension, ``examinee``, is left out of `dims`."""

    dims: tuple[str, ...]
    dtype: Any
    description: str


VARIABLES = {
    "alpha": Variable(("attribute",), np.int8, "most probable or nearest pattern; first if tied"),
    "mastery": Variable(("attribute",), float, "probability of mastery, or of the highest level"),
    "level_probability": Variable(("attribute", "level"), float, "probability of each level"),
    "map_pattern": Variable((), str, "that pattern, as a string"),
    "map_probability": Variable((), float, "posterior probability of that pattern"),
    "n_modes": Variable((), np.int32, "patterns tied for first place; 1 means no tie"),
    "distance": Variable((), float, "squared distance to the nearest pattern's ideal responses"),
    "margin": Variable((), float, "how much further the second nearest pattern is"),
    "undecided": Variable(("attribute",), bool, "whether the nearest patterns disagree on it"),
    "posterior": Variable(("pattern",), float, "posterior probability of each pattern"),
    "theta": Variable((), float, "estimate of ability; by default the EAP"),
    "theta_se": Variable(
        (), float, "its standard error; of the EAP, the posterior standard deviation"
    ),
    "scale_score": Variable((), float, "theta on the bank's reporting scale"),
    "scale_se": Variable((), float, "theta_se on that scale"),
    "scale_level": Variable((), object, "the level of achievement that scale_score reaches"),
    "passed": Variable((), np.int8, "1 if classified at or above the cut score, and 0 if below"),
    "n_answered": Variable((), np.int32, "number of answers"),
    "administered": Variable(("step",), np.int32, "position in bank.items; -1 after the end"),
    "correct": Variable(("step",), np.int8, "score obtained; -1 after the end"),
    "end_reason": Variable((), object, "why the test ended"),
    "group": Variable((), object, "the group, if the population has groups"),
    "true_alpha": Variable(("attribute",), np.int8, "true pattern"),
    "chosen_probability": Variable((), float, "probability of alpha under the generating model"),
    "true_theta": Variable((), float, "true ability"),
    "step_alpha": Variable(("step", "attribute"), np.int8, "alpha after each step"),
    "step_mastery": Variable(("step", "attribute"), float, "mastery after each step"),
    "step_level_probability": Variable(
        ("step", "attribute", "level"), float, "level_probability after each step"
    ),
    "step_theta": Variable(("step",), float, "theta after each step"),
    "step_theta_se": Variable(("step",), float, "theta_se after each step"),
}


def wants_posterior(bank: ItemBank, n: int, posterior: bool | None) -> bool:
    """Return whether to keep the whole posterior of `n` examinees; None keeps it if small."""
    return n * count_patterns(bank) <= MAX_POSTERIOR_NUMBERS if posterior is None else posterior


def without_estimates(
    found: dict[str, np.ndarray], n_answered: np.ndarray
) -> dict[str, np.ndarray]:
    """Return what was `found`, blanked for examinees with no answer: a prior is no estimate."""
    if n_answered.min() == 0:
        blanks = {"map_pattern": "", "n_modes": 0, "undecided": True}
        blanks |= dict.fromkeys(["alpha", "step_alpha", "passed"], -1)
        for name, values in found.items():
            values[n_answered == 0] = blanks.get(name, np.nan)
    return found | {"n_answered": n_answered}


class Collector:
    """The arrays of a result, which blocks of examinees fill in any order and from any thread."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.arrays: dict[str, np.ndarray] = {}

    def put(self, rows: slice | np.ndarray, found: dict[str, np.ndarray]) -> None:
        """Store the values `found` for these examinees."""
        for name, values in found.items():
            self._array(name, values)[rows] = values

    def put_rows(self, rows: slice, name: str, values: np.ndarray, chosen: np.ndarray) -> None:
        """Store ``values[chosen]`` for these examinees, without a copy in between."""
        out = self._array(name, values)[rows]
        values.astype(out.dtype, copy=False).take(chosen, axis=0, out=out, mode="clip")

    def _array(self, name: str, like: np.ndarray) -> np.ndarray:
        if name not in self.arrays:
            dtype = like.dtype if VARIABLES[name].dtype is str else VARIABLES[name].dtype
            self.arrays.setdefault(name, np.empty((self.n, *like.shape[1:]), dtype))
        return self.arrays[name]


def to_dataset(bank: ItemBank, arrays: dict[str, np.ndarray], examinees: pd.Index) -> xr.Dataset:
    """Return `arrays` with their dimensions, labels and descriptions."""
    import xarray as xr  # a third of a second, which select need not pay

    attrs = {}
    if "theta" in arrays and (scale := bank.scale):
        arrays = arrays | scale.variables(arrays["theta"], arrays["theta_se"])
        attrs["scale"] = json.dumps(dataclasses.asdict(scale))  # as text, which netCDF can hold
    variables = {  # by the fast path, which does not search text for dates
        name: xr.Variable(("examinee", *dims), arrays[name], {"description": about}, fastpath=True)
        for name, (dims, _, about) in VARIABLES.items()
        if name in arrays
    }
    labels = {"examinee": examinees}
    if bank.has_diagnosis:
        labels["attribute"] = bank.attributes
    if "level_probability" in arrays:
        labels["level"] = pd.RangeIndex(arrays["level_probability"].shape[2])
    if "posterior" in arrays:
        labels["pattern"] = bank.patterns
    if "administered" in arrays:
        labels["step"] = pd.RangeIndex(1, arrays["administered"].shape[1] + 1)
        labels["item"] = bank.items
    coords: dict[str, Any] = {name: _plain(index, name) for name, index in labels.items()}
    if "administered" in arrays:  # what metrics and figures need to know of the items
        coords["in_use"] = "item", bank.in_use.copy()
        coords["max_score"] = "item", bank.n_categories - 1
        if bank.has_diagnosis:
            coords["n_required"] = "item", np.count_nonzero(bank.diagnosis.required, axis=1)
    return xr.Dataset(variables, coords, attrs)


def scale_of(result: xr.Dataset) -> ScoreScale | None:
    """Return the reporting scale of the bank that gave `result`, if it has one."""
    return ScoreScale(**json.loads(result.attrs["scale"])) if "scale" in result.attrs else None


def _plain(labels: pd.Index, name: str) -> pd.Index:
    """Return labels of a type that netCDF writers accept."""
    flat = labels.to_flat_index()
    flat = flat if flat.name == name else flat.rename(name)
    return flat if isinstance(flat.dtype, np.dtype) else flat.astype(object)
