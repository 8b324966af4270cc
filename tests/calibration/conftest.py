import warnings

import pytest

from psycat.calibration import CalibrationWarning

from .helpers import Q, calibrate_ml, draw, make_bank


@pytest.fixture(autouse=True)
def _no_unexpected_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", CalibrationWarning)
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.fixture(scope="session")
def answers():
    return draw(make_bank(prior=[0.35, 0.15, 0.15, 0.35]), 2000)


@pytest.fixture(scope="session")
def fit(answers):
    return calibrate_ml(answers, Q, irt="2pl")
