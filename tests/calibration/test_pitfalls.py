"""Inputs that other packages get wrong."""

import re

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat.calibration import CalibrationWarning, check_completeness

from .helpers import Q, ability_loglik, all_q_vectors, calibrate_ml, draw, loglik, make_bank, read


def test_q_rows_in_another_order(answers, fit):
    assert calibrate_ml(answers, Q[::-1], irt="2pl").bank == fit.bank


def test_labels_on_one_side_only_are_named(answers):
    with pytest.raises(ValueError, match=r"lacks the item 'f'.*unknown item 'g'"):
        psycat.calibrate(answers, Q.rename(index={"f": "g"}))


def test_either_side_may_be_a_plain_array(answers, fit):
    for y, q in (
        (answers.to_numpy("i1"), Q),
        (answers, Q.to_numpy()),
        (answers, Q.reset_index(drop=True)),
    ):
        other = psycat.calibrate(y, q)
        assert other.loglik == fit.loglik
        assert other.bank.items.tolist() == list("abcdef")
    numbered = Q.set_axis([6, 5, 4, 3, 2, 1])
    assert psycat.calibrate(answers.to_numpy(), numbered).loglik == fit.loglik
    as_text = answers.set_axis(list("654321"), axis=1)
    assert psycat.calibrate(as_text, numbered[::-1]).loglik == fit.loglik


def test_missing_answers_add_nothing(tmp_path):
    answers = draw(make_bank(), 120, missing=0.2, seed=2)
    options = {"model": "dina", "n_starts": 1}
    fit = calibrate_ml(answers, Q, **options)
    assert fit.loglik == pytest.approx(loglik(answers, fit.bank.probabilities(), fit.prior))
    assert fit.item_fit()["n"].tolist() == answers.count().tolist()
    long = answers.rename_axis(index="examinee", columns="item").stack().dropna()
    long.rename("response").astype(int).to_csv(tmp_path / "long.csv")
    padded = answers.reindex(range(200))
    for form in (padded.astype("Int8"), long, psycat.read_responses(tmp_path / "long.csv")):
        other = calibrate_ml(form, Q, **options)
        assert (other.loglik, other.bic) == pytest.approx((fit.loglik, fit.bic))


@pytest.mark.compiled
def test_ninety_percent_missing():
    bank = make_bank("dina", all_q_vectors(3, 100))
    answers = draw(bank, 4000, missing=0.9)
    fit = calibrate_ml(answers, bank.q, model="dina", irt="2pl")
    assert fit.loglik == pytest.approx(loglik(answers, fit.bank.probabilities(), fit.prior))
    assert fit.irt.loglik == pytest.approx(ability_loglik(answers, fit.bank), abs=0.02)
    assert (fit.bank.guess.mean(), fit.bank.slip.mean()) == pytest.approx((0.15, 0.1), abs=0.015)


@pytest.mark.parametrize("code", [2, 9, -1])
def test_other_codes_are_named_with_their_cell(answers, code):
    coded = answers.astype("int8")
    coded.loc[17, "c"] = code
    with pytest.raises(ValueError, match=f"examinee 17 to item 'c' is {code}"):
        psycat.calibrate(coded, Q)


def test_codes_declared_missing(answers, tmp_path):
    holes = answers.head(300).copy()
    holes.loc[:20, "c"] = np.nan
    holes.fillna(9).astype(int).to_csv(tmp_path / "y.csv", index=False)
    declared = psycat.read_responses(tmp_path / "y.csv", missing=[9])
    fits = [psycat.calibrate(y, Q, model="dina") for y in (holes, declared)]
    assert fits[0].loglik == fits[1].loglik


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (np.nan, "nobody answered"),
        (1.0, "everyone got right"),
        (0.0, "everyone got wrong"),
        (pd.Series([0.0, 1.0, 1.0]), "fewer than 10 answered"),
    ],
)
def test_items_that_cannot_be_estimated_carry_no_information(answers, fit, column, reason):
    q = pd.concat([Q, Q.loc[["e"]].rename(index={"e": "new"})])
    with pytest.warns(CalibrationWarning, match=f"'new', which {reason}"):
        other = calibrate_ml(answers.assign(new=column), q, irt="2pl")
    assert other.unestimated.tolist() == ["new"]
    assert (other.loglik, other.n_parameters) == pytest.approx((fit.loglik, fit.n_parameters))
    assert other.bank.table("new").nunique() == 1
    assert other.bank.a["new"] <= 1e-3
    assert "new" not in other.standard_errors().index
    assert other.validate_q().suggested.loc["new"].tolist() == [1, 1]
    assert reason in " ".join(repr(other.summary()).split())


def test_selection_leaves_such_an_item_for_last(answers):
    q = pd.concat([Q.loc[["e"]].rename(index={"e": "new"}), Q])
    with pytest.warns(CalibrationWarning):
        bank = psycat.calibrate(answers.assign(new=1).loc[:, q.index], q, irt="2pl").bank
    for method in ("gini", "pwkl", "fisher", "dual_gini", "dual_jsd"):
        assert (
            psycat.information(bank, {"a": 1}, method=method, length=4).drop("a").idxmin() == "new"
        )


def test_empty_rows_and_columns_of_q_are_named(answers):
    with pytest.raises(ValueError, match="item 'c' is all zero"):
        psycat.calibrate(answers, Q.mul(Q.index != "c", axis=0))
    with pytest.raises(ValueError, match="attribute 'idle' is all zero"):
        psycat.calibrate(answers, Q.assign(idle=0))


def test_attributes_that_cannot_be_told_apart_are_named(answers):
    with pytest.warns(CalibrationWarning, match="'carry', 'twin' .* cannot be told apart"):
        fit = psycat.calibrate(answers, Q.assign(twin=Q["carry"]), model="dina")
    assert fit.prior["001"] == fit.prior["010"] == fit.prior["000"]
    assert not fit.completeness().complete
    assert fit.standard_errors()["se"].notna().all()


def test_completeness():
    assert check_completeness(Q, "dina").complete
    q = Q.loc[list("acef")]
    report = check_completeness(q, "dina")
    assert not report.complete
    assert report.classes.tolist() == ["00", "00", "10", "11"]
    assert report.attributes["determined"].tolist() == [1, 0.5]
    assert "'carry' needs an item of its own" in report.notes[0]
    assert "'carry' has fewer than three items" in report.notes[1]
    assert check_completeness(q, "dina", [("add", "carry")]).complete
    assert check_completeness(q, "gdina").complete
    assert "no item measures attribute 'idle'" in check_completeness(Q.assign(idle=0)).notes
    assert "dependent" in check_completeness([[1, 0, 1], [0, 1, 1]] * 3, "acdm").notes[0]


def test_two_items_never_seen_together(answers):
    split = answers.copy()
    split.loc[:999, "e"] = split.loc[1000:, "f"] = np.nan
    fit = psycat.calibrate(split, Q, model="acdm")
    figures, pairs = fit.model_fit(), fit.pair_fit()
    assert (figures["pairs"], figures["skipped_pairs"]) == (14, 1)
    assert figures.notna().all()
    assert figures["p"] > 0.01
    assert ("e", "f") not in pairs.index
    assert pairs.attrs["skipped_pairs"] == 1
    assert fit.item_fit().notna().all(axis=None)
    assert "skipping 1" in repr(fit.summary())


def use_everything(fit, answers, path):
    assert np.isfinite(fit.model_fit()[["aic", "m2", "srmsr"]]).all()
    assert fit.item_fit()["rmsd"].notna().all()
    assert fit.standard_errors().loc["a", "se"].between(0, 0.1).all()
    assert fit.population()["estimate"].notna().all()
    assert fit.simpler_models().index.equals(fit.bank.items)
    assert fit.validate_q().pvaf.notna().all(axis=None)
    assert 0.7 < fit.accuracy().pattern <= 1
    assert "Attributes" in repr(fit.summary())
    assert np.isfinite(psycat.score(fit.bank, answers.head(5))["mastery"]).all()
    fit.bank.save(path)
    assert psycat.ItemBank.load(path) == fit.bank


@pytest.mark.parametrize(
    ("model", "distribution", "count"),
    [
        ("gdina", "saturated", 14 + 2),
        ("rrum", "independent", 14 + 2),
        ("dina", "saturated", 12 + 2),
    ],
)
def test_a_hierarchy(model, distribution, count, tmp_path):
    hierarchy = [("add", "carry")]
    answers = draw(make_bank(model, hierarchy=hierarchy), 1000)
    fit = calibrate_ml(answers, Q, model=model, hierarchy=hierarchy, distribution=distribution)
    assert fit.n_parameters == count
    assert fit.bank.patterns.tolist() == ["00", "10", "11"]
    assert fit.loglik == pytest.approx(loglik(answers, fit.bank.probabilities(), fit.prior))
    assert fit.model_fit()["p"] > 0.01
    use_everything(fit, answers, tmp_path / "bank.json")


def test_an_estimated_class_of_size_zero(tmp_path):
    answers = draw(make_bank(prior=[1, 0, 1, 1]), 1000, seed=2)
    answers = answers[
        (answers[["a", "c"]].sum(axis=1) > 0) | (answers[["b", "d"]].sum(axis=1) == 0)
    ]
    fit = calibrate_ml(answers, Q, n_starts=1)
    assert fit.prior["01"] < 1e-6 < fit.bank.prior["01"]
    assert fit.n_parameters == 16 + 3
    assert fit.bank.table("e")["01"] == fit.bank.table("e")["00"]  # rather than an arbitrary value
    use_everything(fit, answers, tmp_path / "bank.json")


@pytest.mark.compiled
def test_long_tests_neither_underflow_nor_shrink():
    rng = np.random.default_rng(0)
    bank = make_bank("dina", all_q_vectors(3, 2500))
    answers = draw(bank, 300)
    fit = calibrate_ml(answers, bank.q, model="dina")
    assert fit.loglik == pytest.approx(loglik(answers, fit.bank.probabilities(), fit.prior))
    bank = psycat.ItemBank.irt(a=rng.uniform(1, 2.5, 250), b=rng.normal(size=250))
    answers = draw(bank, 3000)
    fit = calibrate_ml(answers, irt="2pl")
    assert fit.loglik == pytest.approx(ability_loglik(answers, fit.bank), abs=0.05)
    assert (fit.bank.a / bank.a).mean() == pytest.approx(1, abs=0.035)


@pytest.mark.parametrize("options", [{"q": Q}, {"irt": "2pl"}])
def test_the_iteration_limit(answers, options):
    with pytest.warns(CalibrationWarning, match="did not converge in 3 steps"):
        fit = calibrate_ml(answers, max_iter=3, **options)
    assert fit.converged is False
    assert fit.n_iter == 3
    assert "NOT converged" in repr(fit)


@pytest.mark.compiled
def test_local_maxima_of_the_fraction_data(shared):
    answers, q = read(shared, "fraction")
    for order in (slice(None), slice(None, None, -1)):
        assert psycat.calibrate(answers.iloc[order, order], q.iloc[:, order]).loglik > -4166.4


def test_patterns_are_written_as_they_are(fit, tmp_path):
    for table in (fit.prior.to_frame(), fit.validate_q().pvaf):
        psycat.write_table(table, tmp_path / "table.csv")
        cells = re.split(r"[,\n]", (tmp_path / "table.csv").read_text("utf-8-sig"))
        assert "01" in cells


def test_a_miskeyed_item_and_a_repeated_one_are_named(answers):
    for options in ({"q": Q}, {"irt": "2pl"}):
        with pytest.warns(CalibrationWarning, match="item 'e' is answered better by weaker"):
            psycat.calibrate(answers.assign(e=1 - answers["e"]), **options)
    with pytest.warns(CalibrationWarning, match="'a', 'again' has a slope near the bound"):
        psycat.calibrate(answers[list("abc")].assign(again=answers["a"]), irt="2pl", tol=0.01)


BANK = make_bank()
LOGISTIC = psycat.ItemBank.irt(a=1.0, b=pd.Series(0.0, Q.index))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "dena"}, "Did you mean 'dina'"),
        ({"irt": "5pl"}, "rasch, 2pl, 3pl"),
        ({"distribution": "normal"}, "saturated, independent, higher_order"),
        ({"q": None}, "give q for a diagnostic model"),
        ({"q": None, "irt": "2pl", "model": "dina"}, "needs a Q-matrix"),
        ({"q": Q.to_numpy().T}, "2 rows, and the responses have 6"),
        ({"q": np.ones((6, 40))}, "K=40 attributes, and the limit is 20"),
        ({"q": np.ones((6, 9)), "monotone": True}, "limit for monotone G-DINA"),
        ({"model": {"a": "dina"}}, "lacks the item 'b'"),
        ({"weights": [1, 2]}, "each of the 2,000 examinees"),
        ({"weights": {**dict.fromkeys(range(1999, -1, -1), 1), 7: -1}}, "examinee 7 is -1"),
        ({"weights": np.zeros(2000)}, "no answers"),
        ({"guess_prior": 0.2}, "two shapes"),
        ({"guess_prior": (0.5, 2)}, "a shape in guess_prior"),
        ({"n_starts": 0}, "n_starts"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"tol": 0}, "tol"),
        ({"responses": np.empty((0, 6))}, "no responses"),
        ({"responses": np.ones((20, 6))}, "no item can be estimated"),
        ({"fixed": ["a"]}, "must be an ItemBank"),
        ({"fixed": LOGISTIC}, "no diagnostic model"),
        ({"fixed": BANK, "irt": "2pl"}, "no IRT parameters"),
        ({"fixed": BANK.subset("ab"), "q": None}, "give q, with a row .* 'c'"),
        ({"fixed": BANK, "q": Q[::-1].set_axis(Q.index)}, "disagree on the attributes of item 'a'"),
        ({"fixed": BANK.subset("ab"), "q": Q[:5]}, "lacks the item 'f'"),
        ({"fixed": BANK.subset("ab"), "model": ["dina"] * 6}, "by its label"),
        ({"fixed": make_bank(q=Q.rename(index=str.upper))}, "nobody answered a fixed item"),
    ],
)
def test_bad_arguments(answers, options, message):
    with pytest.raises(ValueError, match=message):
        psycat.calibrate(**{"responses": answers, "q": Q} | options)
