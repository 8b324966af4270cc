import numpy as np
import pytest
from matplotlib.figure import Figure

import psycat
from psycat import plot

Q = np.array([[1, 0], [0, 1], [1, 1]])
BANK = psycat.ItemBank.dina(Q, guess=0.2, slip=0.1)


@pytest.mark.parametrize("draw", [plot.mastery_profile, plot.mastery_trace])
def test_a_nonparametric_result_is_told_why_it_cannot_be_drawn(draw):
    test = psycat.AdaptiveTest(psycat.nonparametric_bank(Q), length=2)
    test.answer(test.next_item(), 1)
    with pytest.raises(ValueError, match="nonparametric bank gives no probabilities"):
        draw(test)


def test_exposure_of_live_tests():
    record = psycat.ExposureRecord(BANK, planned=4)
    psycat.AdaptiveTest(BANK, record=record).next_item()
    ax = plot.exposure(record, ax=Figure().subplots())
    assert ax.lines[0].get_ydata().tolist() == [1, 0, 0]


def test_comparison_points_a_study_to_curves():
    with pytest.raises(ValueError, match="curves"):
        plot.comparison(psycat.score(BANK, [[1, 0, 1]]))
