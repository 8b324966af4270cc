"""cdcatR breaks ties at random, so each of its steps is checked, and not the sequence."""

import json

import numpy as np
import pandas as pd
import pytest

import psycat

from . import twins

pytestmark = pytest.mark.compiled


@pytest.mark.parametrize("folder", ["k3", "k5"])
@pytest.mark.parametrize(("method", "prefix"), [("nps", "HD"), ("gnps", "eta")])
def test_every_step_of_cdcatr(shared, folder, method, prefix):
    folder = shared / "reference" / "cdcatR" / folder
    reference = json.loads((folder / "nonparametric.json").read_text())
    q = pd.read_csv(folder / "q.csv", index_col=0)
    bank = psycat.nonparametric_bank(q)
    if method == "gnps":
        weights = reference["GNPS_eta_w"]
        table = pd.DataFrame(weights["values"], q.index, weights["classes"])
        bank = psycat.ItemBank.from_probabilities(q, table, models="weighted_ideal")
    ideal, n_choices = bank.probabilities(), 0

    for trace in reference[method.upper()]:
        so_far = np.full((len(trace), len(q)), np.nan)
        for number, step in enumerate(trace):
            so_far[number:, step["j"] - 1] = step["xj"]
        scores, values = psycat.score(bank, so_far), psycat.information(bank, so_far).to_numpy()
        for number, (step, row) in enumerate(zip(trace, so_far, strict=True)):
            if step["alpha"] is not None:
                theirs = [step[f"{prefix}.alpha"], step[f"{prefix}.alpha2"]]
                ours = scores.distance.values[number] + np.array([0, scores.margin.values[number]])
                np.testing.assert_allclose(ours, theirs, atol=5.1e-4)
                if scores.n_modes[number] == 1:
                    assert scores.map_pattern[number] == step["alpha"]
            distance = np.sort(twins.distances(ideal.to_numpy(), row))
            if number + 1 < len(trace) and (step["alpha"] is None or distance[1] < distance[2]):
                best = values[number, np.isnan(row)].max()
                assert values[number, trace[number + 1]["j"] - 1] == pytest.approx(best, abs=1e-9)
                n_choices += 1
    assert n_choices > 2 * len(reference[method.upper()])
