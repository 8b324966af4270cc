"""What default settings must get right: weights, fixed banks, standing, and symmetries."""

import warnings

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat.calibration import CalibrationWarning

from .helpers import SAMPLES, Q, all_q_vectors, calibrate_ml, draw, make_bank, read

both_ways = pytest.mark.parametrize("estimation", ["pooled", "ml"])
both_kinds = pytest.mark.parametrize("options", [{"q": Q, "model": "dina"}, {"irt": "2pl"}])


def reloaded(bank, folder):
    bank.save(folder / "bank.json")
    return psycat.ItemBank.load(folder / "bank.json")


def test_whole_weights_are_sampling_weights_unless_declared(answers):
    weights = np.random.default_rng(0).integers(10, 30, len(answers))
    whole, scaled = (calibrate_ml(answers, Q, weights=w) for w in (weights, weights / 7))
    assert whole.n == pytest.approx(len(answers))
    np.testing.assert_allclose(whole.standard_errors(), scaled.standard_errors(), atol=1e-6)
    assert calibrate_ml(answers, Q, weights=weights, weighting="frequency").n == weights.sum()


@both_kinds
@both_ways
def test_tiny_and_huge_frequencies_give_the_estimates_of_ones(answers, options, estimation):
    def fit(weight):
        weights = {"weights": np.full(len(answers), weight), "weighting": "frequency"}
        return psycat.calibrate(answers, estimation=estimation, **options, **weights)

    ones, huge = fit(1), fit(1e9)
    with pytest.warns(CalibrationWarning, match="add up to 2e-09 examinees"):
        tiny = fit(1e-12)
    np.testing.assert_allclose(*(f.bank.parameters().iloc[:, 1:] for f in (ones, tiny)), atol=1e-6)
    assert fit(0.5).n == len(answers) / 2
    assert huge.converged
    assert huge.loglik == pytest.approx(1e9 * ones.loglik, rel=1e-7)


@both_ways
def test_a_weak_cohort_does_not_change_the_scores_of_old_answers(answers, estimation):
    old = psycat.calibrate(answers, Q, irt="2pl", estimation=estimation).bank.subset("abcde")
    weak = answers[answers.sum(axis=1) < 4]
    new = psycat.calibrate(weak, Q, fixed=old, estimation=estimation, n_starts=1)
    before, after = (psycat.score(bank, answers[list("abcde")]) for bank in (old, new.bank))
    np.testing.assert_allclose(after["theta"], before["theta"], atol=1e-4)
    np.testing.assert_allclose(after["mastery"], before["mastery"], atol=1e-12)
    assert new.irt.population()["estimate"]["theta_mean"] < -0.3


@both_ways
def test_one_person_does_not_become_the_prior(estimation):
    bank = psycat.read_bank(SAMPLES / "one_person_bank.csv")
    answers = psycat.read_responses(SAMPLES / "one_person.csv")
    scores = psycat.score(
        psycat.calibrate(answers, fixed=bank, estimation=estimation).bank, answers
    )
    assert (scores["theta"].item(), scores["theta_se"].item()) == pytest.approx(
        (0.5, 0.8), abs=0.01
    )


@both_kinds
@both_ways
def test_a_miskeyed_item_is_retired_until_it_is_cleared(answers, options, estimation, tmp_path):
    with pytest.warns(CalibrationWarning, match="item 'e' is answered better by weaker"):
        fit = psycat.calibrate(answers.assign(e=1 - answers["e"]), estimation=estimation, **options)
    bank = reloaded(fit.bank, tmp_path)
    assert "check its key" in bank.standing.loc["e", "reason"]
    assert psycat.select(bank, dict.fromkeys("abcd", 1)) == "f"
    right, wrong = (psycat.score(bank, {"a": 1, "e": answer}) for answer in (1, 0))
    assert right.equals(wrong)
    assert not psycat.calibrate(answers, fixed=bank).bank.in_use[4]
    mended = psycat.calibrate(answers, fixed=bank.with_standing("e", "on trial")).bank
    assert mended.in_use.all()


@both_ways
def test_a_reversed_item_of_ecpe_is_retired(shared, estimation):
    answers, q = read(shared, "ecpe")
    with pytest.warns(CalibrationWarning, match="item 'E12' is answered better"):
        fit = psycat.calibrate(
            answers.assign(E12=1 - answers["E12"]), q, irt="2pl", estimation=estimation
        )
    assert fit.bank.items[~fit.bank.in_use].tolist() == ["E12"]


@pytest.mark.compiled
@both_ways
def test_sound_items_are_not_called_miskeyed_in_small_samples(estimation):
    bank = psycat.random_bank(3, 20, guess=(0.1, 0.4), slip=(0.1, 0.4), rng=0)
    warnings.simplefilter("ignore", CalibrationWarning)
    for seed in range(10):
        options = {"irt": "2pl", "estimation": estimation, "tol": 0.01}
        notes = psycat.calibrate(draw(bank, 30, seed), bank.q, **options).notes
        assert not [note for note in notes if "key" in note]


@both_kinds
@both_ways
def test_an_item_without_estimates_waits_for_answers(answers, options, estimation, tmp_path):
    with pytest.warns(CalibrationWarning, match="'f', which everyone got right"):
        fit = psycat.calibrate(answers.assign(f=1), estimation=estimation, **options)
    bank = reloaded(fit.bank, tmp_path)
    assert bank.standing.loc["f", "standing"] == "on trial"
    assert psycat.select(bank, dict.fromkeys("abcd", 1)) == "e"
    again = {"estimation": estimation}
    assert psycat.calibrate(answers.drop(columns="f"), fixed=bank, **again).bank == bank
    later = psycat.calibrate(answers, fixed=bank, **again).bank
    direct = psycat.calibrate(answers, estimation=estimation, **options).bank
    assert later.in_use.all()
    np.testing.assert_allclose(
        *(b.parameters().iloc[5, 1:].astype(float) for b in (later, direct)), rtol=0.25
    )


def test_a_repeated_item_is_not_offered(answers):
    with pytest.warns(CalibrationWarning, match="'a', 'again' has a slope near the bound"):
        bank = psycat.calibrate(answers.assign(again=answers["a"]), irt="2pl").bank
    assert bank.items[~bank.in_use].tolist() == ["a", "again"]


def test_an_item_on_trial_takes_the_model_that_is_asked_for(answers):
    bank = make_bank("dina").with_irt(1.5, 0.0).with_standing(["e", "f"], "on trial")
    named = psycat.calibrate(answers, Q[:1], model={"e": "llm"}, irt={"f": "3pl"}, fixed=bank).bank
    assert named.models.tolist() == ["dina"] * 4 + ["llm", "dina"]
    assert named.ability.models.tolist() == ["2pl"] * 5 + ["3pl"]
    assert psycat.calibrate(answers, model="gdina", fixed=bank).bank.models.iloc[3:].tolist() == [
        "dina",
        "gdina",
        "gdina",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"irt": "2pl", "weighting": "frequency"}, "weighting has no effect"),
        ({"irt": "2pl", "guess_prior": (2, 8)}, "guess_prior has no effect"),
        ({"irt": "3pl", "slip_prior": (2, 8)}, "slip_prior has no effect"),
        ({"irt": "2pl", "n_starts": 5}, "n_starts would have no effect"),
        ({"irt": "2pl", "levels": 3, "sequential": True}, "sequential and levels would have no"),
        ({"irt": "2pl", "key": [1] * 6}, "key has no effect"),
        ({"q": Q, "key": [1] * 6}, "key has no effect"),
        ({"q": Q, "levels": 3}, "no item requires level 2 of attribute 'add'"),
        ({"q": Q, "fixed": make_bank(), "model": "dina"}, "model has no effect"),
        ({"q": Q, "fixed": make_bank(), "categories": [1, 0]}, "categories has no effect"),
        ({"q": Q, "fixed": make_bank(), "reverse": ["a"]}, "reverse names the item 'a'"),
    ],
)
def test_an_option_without_effect_is_refused(answers, options, message):
    with pytest.raises(ValueError, match=message):
        psycat.calibrate(answers, **options)


@both_ways
@pytest.mark.parametrize("model", ["dina", "gdina", "rrum"])
def test_the_order_of_examinees_items_and_attributes_does_not_matter(model, estimation):
    rng = np.random.default_rng(1)
    bank = make_bank(model, all_q_vectors(3, 14))
    answers, weights = draw(bank, 400, missing=0.1), pd.Series(rng.gamma(3, size=400))
    options = {"model": model, "irt": "2pl", "estimation": estimation, "tol": 1e-7}
    first = psycat.calibrate(answers, bank.q, weights=weights, **options).bank
    shuffled = answers.iloc[rng.permutation(400), rng.permutation(14)]
    second = psycat.calibrate(
        shuffled, bank.q.iloc[:, [2, 0, 1]], weights=1e6 * weights, **options
    ).bank
    ours, theirs = psycat.score(first, answers), psycat.score(second, answers)
    np.testing.assert_allclose(ours["theta"], theirs["theta"], atol=1e-3)
    np.testing.assert_allclose(
        ours["mastery"], theirs["mastery"].sel(attribute=ours["attribute"]), atol=5e-3
    )


@both_ways
def test_mirrored_answers_give_mirrored_banks(answers, estimation):
    dina, dino = (
        psycat.calibrate(y, Q, model=model, irt="2pl", estimation=estimation, tol=1e-7).bank
        for y, model in ((answers[:300], "dina"), (1 - answers[:300], "dino"))
    )
    np.testing.assert_allclose(
        dino.probabilities(), 1 - dina.probabilities().iloc[:, ::-1], atol=1e-3
    )
    np.testing.assert_allclose(dino.prior, dina.prior[::-1], atol=1e-3)
    np.testing.assert_allclose([dino.a, dino.b], [dina.a, -dina.b], atol=1e-3)
