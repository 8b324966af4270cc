"""Estimating item parameters from answers, and checking the fit."""

from .accuracy import Accuracy
from .fitting import calibrate
from .identification import Completeness, check_completeness
from .result import Calibration, CalibrationWarning, compare_fits
from .summary import Summary
from .updating import prior_bank, update_bank
from .validation import QValidation

__all__ = [
    "Accuracy",
    "Calibration",
    "CalibrationWarning",
    "Completeness",
    "QValidation",
    "Summary",
    "calibrate",
    "check_completeness",
    "compare_fits",
    "prior_bank",
    "update_bank",
]
