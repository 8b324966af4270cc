from ..calibration.conftest import _no_unexpected_warnings, answers, fit  # noqa: F401
