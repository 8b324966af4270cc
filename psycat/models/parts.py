"""The models of a bank under their former names, for calibration and the generators."""

import numpy as np

from . import ability
from .diagnosis import Diagnosis, check_diagnosis  # noqa: F401


def Ability(a: np.ndarray, b: np.ndarray, c: np.ndarray, mean: float, sd: float) -> ability.Ability:
    """Return logistic items."""
    return ability.Ability.logistic(a, b, c).with_prior(mean, sd)
