import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat.calibration import CalibrationWarning

from .helpers import Q, calibrate_ml, draw, make_bank

SAMPLE = Path(__file__).parent / "samples" / "pooled-bank-2.json"


@pytest.fixture(scope="module")
def true():
    return psycat.random_bank(3, 42, guess=(0.02, 0.45), slip=(0.02, 0.45), rng=0)


def one_class(true, n, seed):
    return psycat.generate_responses(true, n, population="mv-0.5", rng=seed)


@pytest.mark.parametrize("model", ["gdina", "dina", "dino", "acdm", "llm", "rrum"])
def test_a_bank_from_a_q_matrix(model):
    bank = psycat.prior_bank(Q, model=model, hierarchy=[("add", "carry")])
    bank.diagnosis.check_models(bank.items)
    assert bank.items.equals(Q.index)
    assert bank.patterns.tolist() == ["00", "10", "11"]
    assert [*bank.guess, *bank.slip] == pytest.approx([0.22] * 12, abs=0.04)
    assert psycat.score(bank, [[1, 0, 1, 0, None, None]])["map_pattern"].item() == "10"


def test_steps_and_levels_from_a_q_matrix():
    steps = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["item", "step"])
    bank = psycat.prior_bank(pd.DataFrame([[1, 0], [2, 0], [0, 1]], steps), levels=[3, 2])
    assert (bank.n_categories.tolist(), len(bank.patterns)) == ([3, 2], 6)
    later = psycat.update_bank(bank, pd.DataFrame({"a": [0, 0, 0]}))  # nobody takes the second step
    assert later.diagnosis.tables[0] < bank.diagnosis.tables[0]
    assert later.diagnosis.tables[3] > 0.7


def test_a_term_of_adaptive_tests_improves_the_bank(true):
    new, alpha = one_class(true, 2000, 99)

    def judge(bank):
        run = psycat.simulate(bank, responses=new, length=10)
        return (run["alpha"].data == alpha).all(axis=1).mean(), run["map_probability"].data.mean()

    bank = first = psycat.prior_bank(true.q)
    for seed in range(8):
        answers, given = one_class(true, 30, seed)[0], np.zeros((30, 42), bool)
        run = psycat.simulate(bank, responses=answers, length=12, random_start=2, rng=seed)
        np.put_along_axis(given, run["administered"].data, True, axis=1)
        bank = psycat.update_bank(bank, answers.where(given))
    right, claimed = judge(bank)
    assert right > judge(first)[0] + 0.03
    assert claimed == pytest.approx(right, abs=0.05)
    assert bank.diagnosis.tally.answers.sum() == pytest.approx(8 * 30 * 12, abs=0.1)


def test_class_by_class_is_near_all_at_once(true):
    answers = one_class(true, 120, 0)[0]
    whole = psycat.calibrate(answers, true.q).bank
    at_once = psycat.update_bank(psycat.prior_bank(true.q), answers)
    assert at_once.diagnosis.tables == pytest.approx(whole.diagnosis.tables, abs=1e-6)
    in_turn = psycat.update_bank(psycat.calibrate(answers[:60], true.q).bank, answers[60:].stack())
    assert np.abs(in_turn.diagnosis.tables - whole.diagnosis.tables).mean() < 0.01


def test_other_items_are_held_and_new_ones_may_join():
    held = make_bank("dina", Q.rename(index=str.upper)).with_metadata(
        pd.DataFrame({"x": range(6)}, list("ABCDEF"))
    )
    bank = psycat.ItemBank.concat([held, psycat.prior_bank(Q)]).with_standing(
        "f", "retired", "typo"
    )
    later = psycat.update_bank(bank, draw(bank, 50))
    changed = (later.probabilities() != bank.probabilities()).any(axis=1)
    assert changed[changed].index.tolist() == list("abcde")
    assert later.metadata.equals(bank.metadata)
    assert later.standing.equals(bank.standing)
    cut = later.subset(list("edA")).with_hierarchy([("add", "carry")])
    assert len(psycat.update_bank(cut, draw(cut, 10)).prior) == 3


def test_the_counts_go_on_through_fixed_calibrations(true):
    answers = one_class(true, 40, 0)[0]
    old = psycat.calibrate(answers.iloc[:, :30], true.q[:30], irt="2pl").bank
    for calibrate, n_counted in ((psycat.calibrate, 42), (calibrate_ml, 30)):
        bank = calibrate(one_class(true, 400, 1)[0], true.q[30:], fixed=old).bank
        counted = ~np.isnan(bank.diagnosis.tally.answers[bank.diagnosis.starts[:-1], 0])
        assert counted.sum() == n_counted
        assert bank.ability.scale_error == old.ability.scale_error
        assert psycat.score(bank, answers.iloc[:, :30]).equals(
            psycat.score(old, answers.iloc[:, :30])
        )


def test_a_miskeyed_item_is_retired_once_the_answers_show_it(true):
    answers = one_class(true, 200, 0)[0]
    best = (true.guess + true.slip).idxmin()
    with pytest.warns(CalibrationWarning, match=f"{best}.*check its key"):
        bank = psycat.update_bank(
            psycat.prior_bank(true.q), answers.assign(**{best: 1 - answers[best]})
        )
    assert bank.items[~bank.in_use].tolist() == [best]


def test_refusals(answers, fit):
    for bank in (make_bank(), fit.bank, psycat.ItemBank.irt(1.0, [0.0])):
        with pytest.raises(ValueError, match="does not say how many answers"):
            psycat.update_bank(bank, answers)
    with pytest.raises(ValueError, match="no answers"):
        psycat.update_bank(psycat.prior_bank(Q), answers * np.nan)
    with pytest.raises(ValueError, match="must be an ItemBank"):
        psycat.update_bank(fit, answers)


def test_the_counts_and_the_scale_s_error_are_stored(tmp_path):
    bank, path = psycat.ItemBank.load(SAMPLE), tmp_path / "bank.json"
    assert bank.diagnosis.tally.examinees.sum() == pytest.approx(40, abs=0.01)
    assert bank.ability.scale_error.origin_se > 40**-0.5
    later = psycat.update_bank(bank, draw(bank, 10))
    later.save(path)
    assert psycat.ItemBank.load(path) == later
    assert later.diagnosis.tally.examinees.sum() == pytest.approx(50, abs=0.01)
    psycat.prior_bank(Q).save(path)
    assert psycat.ItemBank.load(path) == psycat.prior_bank(Q)

    document = json.loads(SAMPLE.read_text())
    document["diagnosis"]["answers"][0][0][0] = -1
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="numbers from 0"):
        psycat.ItemBank.load(path)


@pytest.mark.parametrize("model", ["gdina", "acdm", "llm", "rrum"])
def test_items_that_are_alike_tie_before_any_answers(model, tmp_path):
    bank = psycat.prior_bank([[1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]], model=model)
    tables = [bank.table(item).tolist() for item in range(3)]
    assert tables[0] == tables[1] == tables[2]
    assert tables[0][1] == tables[0][2]
    bank.save(tmp_path / "bank.json")
    assert psycat.ItemBank.load(tmp_path / "bank.json") == bank
