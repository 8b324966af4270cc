"""Exposure control: ways to pick an item from the index's values other than taking the best."""

from .base import (
    NO_COUNTS,
    BatchCounts,
    Counts,
    OwnExposure,
    Randomesque,
    check_exposure,
    pick_best,
)
from .halving import Halving
from .progressive import Progressive, RestrictiveProgressive, RestrictiveThreshold
from .sympson_hetter import ConditionalSympsonHetter, SympsonHetter

__all__ = [
    "NO_COUNTS",
    "BatchCounts",
    "ConditionalSympsonHetter",
    "Counts",
    "Halving",
    "OwnExposure",
    "Progressive",
    "Randomesque",
    "RestrictiveProgressive",
    "RestrictiveThreshold",
    "SympsonHetter",
    "check_exposure",
    "pick_best",
]
