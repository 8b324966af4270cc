import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares

import psycat
from psycat.calibration import CalibrationWarning
from psycat.diagnostics.linking import rescale

from .helpers import Q, calibrate_ml, draw, make_bank
from .test_own_models import TWO

SAMPLE = Path(__file__).parent / "samples" / "pooled-bank-2.json"


@pytest.fixture(scope="module")
def true():
    return psycat.random_bank(3, 42, guess=(0.02, 0.45), slip=(0.02, 0.45), rng=0)


def one_class(true, n, seed):
    return psycat.generate_responses(true, n, population="mv-0.5", rng=seed)


def as_given(bank, answers, length, **design):
    run = psycat.simulate(bank, responses=answers, length=length, **design)
    given = np.zeros(answers.shape, bool)
    np.put_along_axis(given, run["administered"].data, True, axis=1)
    return answers.where(given)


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

    first, terms = psycat.prior_bank(true.q), []
    for seeds in np.arange(40).reshape(5, 8).tolist():
        bank = first
        for seed in seeds:
            answers = one_class(true, 30, seed)[0]
            bank = psycat.update_bank(bank, as_given(bank, answers, 12, random_start=2, rng=seed))
        terms.append(judge(bank))
    right, claimed = np.mean(terms, axis=0)
    assert right > judge(first)[0] + 0.05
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


def pilot(model="2pl", n=100, irt=None):
    true = psycat.random_bank(n_items=30, model=model, b=(-1.5, 1.5), rng=0)
    options = {"categories": [0, 1, 2, 3]} if true.n_categories.max() > 2 else {}
    answers = psycat.generate_responses(true, n, rng=1)[0]
    return true, psycat.calibrate(answers, irt=irt or model, **options).bank


def curve_error(bank, true):
    """Return the curves' error, apart from that of the pilot's scale, which no update can mend."""
    theta = np.linspace(-1.5, 2, 15)
    wanted = true.ability.probabilities(theta)
    found = least_squares(
        lambda line: (bank.ability.probabilities(line[0] + line[1] * theta) - wanted).ravel(),
        [0, 1],
    )
    return np.sqrt(found.cost), found.x


@pytest.mark.parametrize(
    ("model", "irt"), [*((m, None) for m in ("rasch", "2pl", "3pl", "grm", "gpcm")), ("2pl", TWO)]
)
def test_abler_classes_improve_a_bank_of_ability_and_leave_its_scale(model, irt):
    true, first = pilot(model, irt=irt)
    bank, abler = first, true.with_prior(theta_mean=0.7, theta_sd=1.2)
    for seed in range(4):
        answers = psycat.generate_responses(abler, 300, rng=10 + seed)[0]
        bank = psycat.update_bank(bank, as_given(bank, answers, 15, random_start=4, rng=seed))
    (before, scale), (after, later_scale) = curve_error(first, true), curve_error(bank, true)
    assert after < 0.6 * before
    assert later_scale == pytest.approx(scale, abs=0.05)
    assert (bank.theta_mean, bank.theta_sd) == (first.theta_mean, first.theta_sd)
    assert bank.ability.scale_error == first.ability.scale_error
    assert bank.ability.tally[:, 0].sum() == pytest.approx(100 * 30 + 1200 * 15)


def test_an_update_of_ability_is_near_one_calibration_of_everybody():
    true, bank = pilot()
    answers = [psycat.generate_responses(true, n, rng=seed)[0] for n, seed in ((100, 1), (300, 2))]
    groups = np.arange(400) >= 100
    whole = psycat.calibrate(pd.concat(answers, ignore_index=True), irt="2pl", groups=groups).bank
    later = psycat.update_bank(bank, answers[1])
    assert (later.b - whole.b).abs().mean() < 0.03
    assert (later.a - whole.a).abs().mean() < 0.05


def test_an_update_of_ability_does_not_depend_on_the_scale_or_the_prior():
    true, bank = pilot()
    answers = psycat.generate_responses(true, 80, rng=2)[0]
    later = psycat.update_bank(bank, answers)
    moved = psycat.update_bank(rescale(bank, 100, 500).with_prior(theta_sd=5000), answers)
    assert moved.b.to_numpy() == pytest.approx(500 + 100 * later.b.to_numpy(), abs=0.1)
    assert moved.ability.tally == pytest.approx(later.ability.tally_or_held(100, 500), abs=0.1)
    assert moved.theta_sd == 5000


def test_items_of_ability_that_are_held_unanswered_or_retired_stay():
    true, bank = pilot()
    bank = psycat.ItemBank.concat([true.subset(true.items[:5]), bank.subset(true.items[5:])])
    bank = bank.with_standing("I6", "retired", "typo")
    for n in (1, 60):
        answers = psycat.generate_responses(true, n, rng=2)[0].drop(columns="I7")
        later = psycat.update_bank(bank, answers)
        assert bank.items[later.b == bank.b].tolist() == [f"I{j}" for j in range(1, 8)]
    assert psycat.update_bank(bank, answers[["I1", "I2"]]) == bank


def test_an_item_whose_key_has_gone_wrong_is_retired():
    true, bank = pilot()
    answers = psycat.generate_responses(true, 200, rng=2)[0]
    with pytest.warns(CalibrationWarning, match="I3.*check its key"):
        later = psycat.update_bank(bank, answers.assign(I3=1 - answers["I3"]))
    assert later.items[~later.in_use].tolist() == ["I3"]


def test_both_parts_of_a_bank_are_updated(true):
    bank = psycat.calibrate(one_class(true, 60, 0)[0], true.q, irt="2pl").bank
    later = psycat.update_bank(bank, one_class(true, 40, 1)[0])
    assert later.ability.tally[:, 0] == pytest.approx(100)
    assert later.diagnosis.tally.examinees.sum() == pytest.approx(100, abs=0.01)


def test_the_tally_of_ability_goes_through_fixed_calibrations_and_files(tmp_path):
    (true, bank), path = pilot(), tmp_path / "bank.json"
    old, answers = bank.drop("I30"), psycat.generate_responses(true, 200, rng=2)[0]
    for calibrate, n_new in ((psycat.calibrate, 200), (calibrate_ml, np.nan)):
        grown = calibrate(answers, irt="2pl", fixed=old).bank
        assert grown.ability.tally[:, 0] == pytest.approx([100] * 29 + [n_new], nan_ok=True)
        grown.save(path)
        assert np.array_equal(psycat.ItemBank.load(path).ability.tally, grown.ability.tally, True)
    document = json.loads(path.read_text())
    document["irt"]["answers"][0][2] = 0
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="positive spread"):
        psycat.ItemBank.load(path)


def test_a_stored_bank_of_ability_is_updated():
    bank = psycat.ItemBank.load(SAMPLE.with_name("pooled-irt-bank-2.json"))
    later = psycat.update_bank(bank, draw(bank, 10))
    assert later.ability.tally[:, 0] == pytest.approx([70] * 4 + [np.nan], nan_ok=True)
