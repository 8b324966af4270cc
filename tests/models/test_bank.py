import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import psycat
from psycat import ItemBank

Q = pd.DataFrame([[1, 0, 0], [0, 1, 1], [1, 1, 1]], ["a", "007", "c"], ["x", "y", "z"])
ALPHA = np.array([[int(digit) for digit in f"{code:03b}"] for code in range(8)])
EFFECTS = np.array([[0.5, 9, 9], [9, 0.2, 0.3], [0.1, 0.2, 0.4]])
HAS, LACKS = Q.values[:, None] * ALPHA, Q.values[:, None] * (1 - ALPHA)
GAIN = (HAS * EFFECTS[:, None]).sum(axis=2)


def full_bank():
    q = pd.concat([Q, pd.DataFrame([[0, 0, 1]], ["=1+1"], Q.columns)])
    banks = [ItemBank.dina(q[:2], 0.2, 0.1), ItemBank.llm(q[2:], -1, 1 / 3)]
    bank = ItemBank.concat(banks).with_hierarchy([("x", "y")]).with_prior([1, 2, 3, 4, 5, 6])
    bank = bank.with_irt(a=[1, 2, 0.5, 1], b=[0, 1, -1, 1 / 3], c=0.2, theta_mean=0.1, theta_sd=0.9)
    dates = pd.to_datetime(["2020-01-02", None, "2021-03-04", "2020-01-02"], utc=True)
    return bank.with_metadata(
        {"area": pd.Series(pd.Categorical(list("pqpq"), ordered=True), q.index)},
        text=["<i>分数</i>", None, "007", ""],
        seconds=[0.1 + 0.2, np.inf, np.nan, 1],
        level=pd.Series([1, None, 3, 4], q.index, dtype="Int64"),
        written=pd.Series(dates.as_unit("s"), q.index),
        tags={"a": ["u", "v"], "007": [], "c": ["w"], "=1+1": []},
        secure=True,
    )


@pytest.mark.parametrize(
    ("bank", "expected"),
    [
        (ItemBank.dina(Q, 0.2, 0.1), np.where(LACKS.any(axis=2), 0.2, 0.9)),
        (ItemBank.dino(Q, 0.2, 0.1), np.where(HAS.any(axis=2), 0.9, 0.2)),
        (ItemBank.acdm(Q, 0.1, EFFECTS), 0.1 + GAIN),
        (ItemBank.llm(Q, -1, EFFECTS), expit(GAIN - 1)),
        (ItemBank.rrum(Q, 0.9, EFFECTS), 0.9 * (EFFECTS[:, None] ** LACKS).prod(axis=2)),
    ],
)
def test_each_model_follows_its_formula(bank, expected):
    assert_allclose(bank.probabilities(), expected)
    assert bank.probabilities().columns.tolist() == [f"{code:03b}" for code in range(8)]
    shuffled = bank.probabilities().iloc[::-1, [3, 1, 0, 2, 7, 5, 6, 4]]
    for p in (shuffled, expected, shuffled.rename(columns=int)):
        assert_allclose(ItemBank.from_probabilities(Q, p).probabilities(), expected)


@pytest.mark.parametrize("model", ["dina", "dino", "acdm", "llm", "rrum", "gdina"])
def test_every_model_takes_guess_and_slip(model):
    bank = getattr(ItemBank, model)(Q, guess={"c": 0.3, "a": 0, "007": 0.2}, slip=0.1)
    assert_allclose([bank.guess, bank.slip], [[0, 0.2, 0.3], [0.1] * 3])
    assert set(bank.models) == {model}


def test_gdina_from_tables_or_deltas():
    q = Q[:2]
    forms = [
        {"tables": [[0.1, 0.9], [0.2, 0.3, 0.5, 0.8]]},
        {"tables": np.array([0.1, 0.9, 0.2, 0.3, 0.5, 0.8])},
        {"tables": pd.DataFrame([[0.1, 0.9, None, None], [0.2, 0.3, 0.5, 0.8]], q.index)},
        {"tables": {"007": {"10": 0.5, "00": 0.2, "11": 0.8, "01": 0.3}, "a": [0.1, 0.9]}},
        {"deltas": [[0.1, 0.8], [0.2, 0.1, 0.3, 0.2]]},
    ]
    for form in forms:
        table = ItemBank.gdina(q, **form).table("007")
        assert table.to_dict() == pytest.approx({"00": 0.2, "01": 0.3, "10": 0.5, "11": 0.8})


def test_parameters_are_matched_by_name():
    effects = pd.DataFrame(EFFECTS, Q.index, Q.columns).iloc[::-1, ::-1]
    assert ItemBank.acdm(Q, 0.1, effects) == ItemBank.acdm(Q, 0.1, pd.DataFrame(EFFECTS))
    bank = ItemBank.irt(a={34: 1, 35: 2}, b=pd.Series({"35": 0.5, "34": 0}))
    assert (bank.a.to_dict(), bank.b.to_dict()) == ({34: 1, 35: 2}, {34: 0, 35: 0.5})
    p = ItemBank.dina(Q, 0.1, 0.1).probabilities()
    assert ItemBank.from_probabilities(Q.to_numpy(), p).items.equals(Q.index)


def test_a_hierarchy_shrinks_the_patterns_and_the_prior():
    bank = ItemBank.dina(Q, 0.1, 0.1, prior=np.arange(8)).with_hierarchy([("y", "z"), ("x", "y")])
    assert bank.prior.to_dict() == pytest.approx(
        {"000": 0, "100": 4 / 17, "110": 6 / 17, "111": 7 / 17}
    )
    assert bank.probabilities().shape == (3, 4)
    again = ItemBank.from_probabilities(Q, bank.probabilities(), hierarchy=bank.hierarchy)
    assert again.probabilities().equals(bank.probabilities())


def test_subset_and_concat_undo_each_other():
    bank = full_bank()
    parts = [bank.subset(bank.items[:1]), bank.subset(bank.items[1:])]
    assert ItemBank.concat(parts) == bank
    assert bank.subset(["c", "a"]).probabilities().equals(bank.probabilities().loc[["c", "a"]])
    assert ItemBank.concat([ItemBank.irt(b=[0, 1])] * 2).subset([3]).b.tolist() == [1]


def test_a_bank_cannot_be_changed_through_what_goes_in_or_out():
    q, guess = Q.copy(), np.full(3, 0.1)
    bank = ItemBank.dina(q, guess, 0.1).with_irt(b=guess).with_metadata(n=1)
    before = bank.to_frame()
    for table in (q, bank.q, bank.b, bank.metadata, bank.probabilities(), bank.prior):
        table.iloc[0] = 0
    guess[:] = 0.5
    assert bank.to_frame().equals(before)
    with pytest.raises(ValueError, match="read-only"):
        bank.diagnosis.tables[0] = 0
    with pytest.raises(AttributeError):
        bank.items = [1, 2, 3]


def test_the_file_loses_nothing(tmp_path):
    for bank in (full_bank(), ItemBank.irt(b=[0.1, 1]), psycat.random_bank(12, 3, rng=0)):
        bank.save(tmp_path / "bank.json")
        for copy in (ItemBank.load(tmp_path / "bank.json"), pickle.loads(pickle.dumps(bank))):
            pd.testing.assert_frame_equal(copy.to_frame(), bank.to_frame(), check_exact=True)
            assert {copy} == {bank}
    assert [path.name for path in tmp_path.iterdir()] == ["bank.json"]


def test_the_file_of_format_version_1_opens():
    bank, expected = ItemBank.load(Path(__file__).parent / "samples" / "bank-1.json"), full_bank()
    pd.testing.assert_frame_equal(bank.to_frame(), expected.to_frame())
    pd.testing.assert_frame_equal(bank.probabilities(), expected.probabilities())
    pd.testing.assert_series_equal(bank.prior, expected.prior)
    assert (bank.hierarchy, bank.theta_mean, bank.theta_sd) == ((("x", "y"),), 0.1, 0.9)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "bank.json"
    full_bank().save(path)
    path.chmod(0o600)
    with pytest.raises(ValueError, match="'odd' cannot be stored"):
        full_bank().with_metadata(odd=object()).save(path)
    with pytest.raises(ValueError, match=r"label .* cannot be stored"):
        ItemBank.irt(b=0, items=[(1, 2)]).save(path)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        full_bank().save(tmp_path / "nowhere" / "bank.json")
    assert ItemBank.load(path) == full_bank()
    full_bank().save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:100], "not a JSON file"),
        (lambda text: "[]", "not a psycat bank"),
        (lambda text: json.dumps(json.loads(text) | {"version": 3}), "upgrade psycat"),
        (lambda text: text.replace('"models"', '"m"'), "no field 'models'"),
        (lambda text: text.replace("0.9,", "1.9,").replace("0.9\n", "1.9\n"), "outside"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, spoil, message):
    path = tmp_path / "bank.json"
    ItemBank.dina(Q, 0.1, 0.1).save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(ValueError, match=f"bank.json.*{message}"):
        ItemBank.load(path)


def test_displays_show_labels_as_text():
    bank = full_bank()
    assert repr(bank).startswith("ItemBank of 4 items; 2 dina, 2 llm on 3 attributes (6 patterns")
    assert "&lt;i&gt;分数" in bank._repr_html_()
    assert "Rasch" in repr(ItemBank.irt(b=range(50)))
    assert len(repr(psycat.random_bank(rng=0)).splitlines()) < 16


DINA = ItemBank.dina(Q, 0.1, 0.1)
P = DINA.probabilities()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ItemBank.dina(np.ones((100, 40)), 0.1, 0.1), "K=40.*limit is 20"),
        (lambda: ItemBank.dina(np.ones((5, 250)), 0.1, 0.1), "K=250.*transposed"),
        (lambda: ItemBank.dina(np.ones((8, 20)), 0.1, 0.1), "K=20.*transposed"),
        (lambda: ItemBank.dina(np.ones((99, 20)), 0.1, 0.1), "limit is 33,554,432"),
        (lambda: ItemBank.dina([1, 0], 0.1, 0.1), "items x attributes"),
        (lambda: ItemBank.dina(Q.replace(0, 2), 0.1, 0.1), "2 for item 'a' and attribute 'y'"),
        (lambda: ItemBank.dina(Q[["y", "z"]], 0.1, 0.1), "item 'a' is all zero"),
        (lambda: ItemBank.dina(Q.iloc[[0, 0]], 0.1, 0.1), "more than once: 'a'"),
        (lambda: ItemBank.dina(Q, [0.1, 1.2, 0.1], 0.1), "guess of item '007' is 1.2"),
        (lambda: ItemBank.dina(Q, 0.1, np.nan), "slip of item 'a' is nan"),
        (lambda: ItemBank.dina(Q, [0.1, 0.1], 0.1), "each of the 3 items"),
        (lambda: ItemBank.dina(Q, {"a": 0, "7": 0, "c": 0}, 0), "lacks.*'007'.*unknown item '7'"),
        (lambda: ItemBank.acdm(Q, 0.4, EFFECTS), "item 'c' for pattern '111' is 1.1"),
        (lambda: ItemBank.acdm(Q, 0.1, np.nan), "effects of item 'a' for attribute 'x'"),
        (lambda: ItemBank.acdm(Q, 0.1, [0.1, 0.2]), "items x attributes"),
        (lambda: ItemBank.rrum(Q, 0.9, guess=0.1), "either pi_star and r_star, or guess and slip"),
        (lambda: ItemBank.gdina(Q, [[0, 1]] * 3), "item '007' requires 2"),
        (lambda: ItemBank.gdina(Q, [[0, 1]]), "1 entries for 3 items"),
        (lambda: ItemBank.gdina(Q, [], deltas=[]), "not both"),
        (lambda: ItemBank.from_probabilities(Q, P * 2), "item 'a' for pattern '100' is 1.8"),
        (lambda: ItemBank.from_probabilities(Q, P.values[::-1]), "does not require"),
        (lambda: ItemBank.from_probabilities(Q, P.values[:2]), "2 rows for 3 items"),
        (lambda: ItemBank.from_probabilities(Q, P.values[0]), "items x patterns"),
        (lambda: ItemBank.from_probabilities(Q, P.iloc[:, 1:]), "lacks the pattern '000'"),
        (lambda: ItemBank.from_probabilities(Q, P.iloc[:, [0, 0]]), "repeats the pattern"),
        (lambda: ItemBank.from_probabilities(Q, P.add_prefix("X")), "label 'X000'"),
        (lambda: ItemBank.from_probabilities(Q, P, models="dinna"), "Did you mean 'dina'"),
        (lambda: DINA.with_prior([1, 2]), "2 patterns, and 8 are needed"),
        (lambda: DINA.with_prior(0.5), "one probability for each"),
        (lambda: DINA.with_prior([1] * 7 + [-1]), "pattern '111' is -1"),
        (lambda: DINA.with_prior([0] * 8), "zero for every"),
        (lambda: DINA.with_hierarchy([("x", "w")]), "unknown attribute 'w'"),
        (lambda: DINA.with_hierarchy(("x", "y")), "pairs"),
        (lambda: DINA.with_hierarchy([("x", "y"), ("y", "x")]), "cycle"),
        (lambda: DINA.with_irt(a=1), "b is needed"),
        (lambda: DINA.with_irt(1, [0, np.inf, 0]), "b of item '007' is inf"),
        (lambda: DINA.with_irt(1, 0, c=1), "below 1"),
        (lambda: DINA.with_irt(1, 0, theta_sd=0), "theta_sd"),
        (lambda: DINA.a, "no IRT parameters"),
        (lambda: DINA.subset([]), "at least one"),
        (lambda: ItemBank.irt(b=0, items=[]), "at least one"),
        (lambda: ItemBank.irt(b=[0]).q, "no diagnostic model"),
        (lambda: ItemBank.concat([DINA, DINA]), "more than once"),
        (lambda: ItemBank.concat([DINA, ItemBank.irt(b=[0])]), "same kinds"),
        (lambda: ItemBank.concat([DINA, ItemBank.dina([[1]], 0, 0)]), "same attributes"),
        (lambda: psycat.random_bank(20, 300, rng=0).probabilities(), "past the limit"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
