"""Writing constraints, and what is refused."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat import Constraints
from psycat._util.settings import from_data, to_data
from psycat.cat.constraints import blueprint, content
from psycat.cat.engine import NO_ITEM_FITS, Design

Q = [[1, 0], [1, 0], [1, 0], [0, 1], [0, 1], [1, 1], [1, 1], [0, 1]]


@pytest.fixture
def bank():
    q = pd.DataFrame(Q, list("abcdefgh"), ["add", "carry"])
    return psycat.ItemBank.dina(q, guess=0.1, slip=np.linspace(0.05, 0.3, 8)).with_metadata(
        area=list("xxxyyyzz"),
        type=[1, 2, 1, 2, 1, 2, 1, np.nan],
        family=["p", "p", "", None, " ", "q", "q", "q"],
        blank=[None] * 8,
    )


def on_offer(bank, answers, constraints, length):
    def spy(state):
        seen.append("".join(bank.items[state.available[0]]))
        return np.zeros(len(bank))

    seen = []
    psycat.select(bank, dict.fromkeys(answers, 1), spy, length=length, constraints=constraints)
    return seen[0]


def test_round_trip_through_json():
    constraints = Constraints(
        {"attribute": np.int64(1), "type": pd.Series({1: 2})}, None, [{"b", "a"}, "family", [3, 4]]
    )
    copy = from_data(json.loads(json.dumps(to_data(constraints))))
    assert (copy, hash(copy)) == (constraints, hash(constraints))
    assert repr(copy) == (
        "Constraints(minimum={'attribute': 1, 'type': {1: 2}}, "
        "enemies=(('a', 'b'), 'family', (3, 4)))"
    )
    assert Constraints(enemies=None) == Constraints()


@pytest.mark.parametrize("header", ["", 'type = "Constraints"'])
def test_written_in_toml(bank, header):
    text = f"""
        {header}
        minimum.Attributes = 1
        minimum.type = {{ 2 = 2 }}
        maximum.Area = {{ x = 0 }}
        enemies = ["family", ["d", "e"]]
    """
    assert on_offer(bank, "", from_data(tomllib.loads(text)), 2) == "df"


def test_blank_cells_are_in_no_set(bank):
    assert on_offer(bank, "acf", Constraints(enemies="family"), 5) == "de"


def test_a_cell_may_list_several_areas(bank):
    bank = bank.with_metadata(tags=pd.Series([["u", "v"], "u", "v", [], *"wwww"], bank.items))
    assert on_offer(bank, "", Constraints({"tags": {"u": 1, "v": 1}}), 1) == "a"


def test_ability_banks_have_content_areas():
    bank = psycat.ItemBank.irt(a=[2, 1.5, 1], b=0 * np.ones(3), items=list("abc"))
    with pytest.raises(ValueError, match="no metadata and no attributes"):
        psycat.select(bank, constraints=Constraints({"attribute": 1}))
    bank = bank.with_metadata(area=list("xxy"))
    assert psycat.select(bank, {"a": 1}, length=2, constraints=Constraints({"area": 1})) == "c"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"minimum": 3}, "must say what is counted"),
        ({"minimum": {"area": -1}}, "minimum for area must be a whole number"),
        ({"maximum": {"area": {"x": 0.5}}}, "maximum for area 'x' must be a whole number"),
        ({"minimum": {"type": {1: 1, "1": 2}}}, "appears more than once"),
        ({"minimum": {"area": 1, "Area": 1}}, "one column twice"),
        ({"minimum": {"aera": 1}}, "Did you mean 'area'"),
        ({"minimum": {"carry": 1}}, "'carry' is one attribute"),
        ({"minimum": {"blank": 1}}, "column is empty"),
        ({"minimum": {"area": {"w": 1}}}, "no item has the area 'w'; the bank has 'x', 'y', 'z'"),
        ({"minimum": {"area": 3}}, "area 'z' is 3, but the bank has only 2"),
        ({"minimum": {"area": 2}, "maximum": {"area": {"y": 1}}}, "above its maximum, 1"),
        ({"enemies": [1, 2]}, "lists of items"),
        ({"enemies": {"a": "b"}}, "lists of items"),
        ({"enemies": ["a", "b"]}, "a list for each set"),
        ({"enemies": [["a", "q"]]}, "not in the bank: 'q'"),
        ({"minimun": {}}, "Did you mean 'minimum'"),
        ("area", "must be psycat.Constraints"),
    ],
)
def test_bad_constraints_are_named(bank, arguments, message):
    with pytest.raises(ValueError, match=message):
        psycat.select(bank, length=4, constraints=arguments)


@pytest.mark.parametrize(
    ("constraints", "length", "cause"),
    [
        (Constraints({"attribute": {"add": 3}}), 2, "at least 3 of attribute 'add'"),
        (
            Constraints({"attribute": 1, "area": {"x": 2, "y": 2}}),
            3,
            "at least 2 of area 'x' and at least 2 of area 'y'",
        ),
        (
            Constraints({"area": {"x": 3}}, {"attribute": 2}),
            None,
            "at least 3 of area 'x' and at most 2 of attribute 'add'",
        ),
        (Constraints({"area": 2}, None, "family"), 6, "no two enemies"),
        (
            Constraints({"area": 2}, None, "family"),
            None,
            "no two enemies and at least 2 of area 'z'",
        ),
    ],
)
def test_a_conflict_is_refused_with_its_own_bounds_only(bank, constraints, length, cause):
    with pytest.raises(ValueError, match=f"cannot be met: no test of .* has {cause}$"):
        psycat.AdaptiveTest(bank, length=length, constraints=constraints)


def test_a_long_conflict_is_cut_short():
    bank = psycat.random_bank(2, 15, rng=0).with_metadata(area=range(15))
    with pytest.raises(ValueError, match=r"and 3 more bounds$"):
        psycat.select(bank, length=14, constraints=Constraints({"area": 1}))


@pytest.mark.parametrize(
    ("constraints", "cause"),
    [
        (Constraints({"area": {"z": 2}}), "2 of the 2 items of area 'z'"),
        (Constraints(None, {"attribute": {"add": 0}}), "3 of the 3 items outside attribute 'add'"),
    ],
)
def test_a_cap_that_the_quotas_would_break_is_refused(bank, constraints, cause):
    capped = psycat.RestrictiveThreshold(0.5)
    with pytest.raises(ValueError, match=f"max_rate=0.5 cannot hold: .* {cause}"):
        psycat.simulate(bank, 4, length=3, exposure=capped, constraints=constraints)


def test_limits(bank, monkeypatch):
    monkeypatch.setattr(blueprint, "MAX_QUOTAS", 2)
    monkeypatch.setattr(blueprint, "MAX_ENEMY_PAIRS", 3)
    for constraints in (Constraints({"area": 1}), Constraints(enemies="family")):
        with pytest.raises(ValueError, match="past the limit"):
            psycat.select(bank, constraints=constraints)


def test_a_stopping_rule_waits_for_the_minima(bank):
    constraints = Constraints({"area": {"z": 2}})
    run = psycat.simulate(bank, 4, stop=psycat.Length(1), constraints=constraints, rng=0)
    assert (constraints.counts(bank, run)["area", "z"] == 2).all()
    last = run["administered"].to_numpy()[np.arange(4), run["n_answered"] - 1]
    assert set(bank.items[last]) <= set("gh")


def test_counts_ignore_the_steps_after_the_end(bank):
    responses = pd.DataFrame([[1] * 8, [1] + [np.nan] * 7], ["ann", "bo"], bank.items)
    run = psycat.simulate(bank, responses=responses, length=8)
    counts = Constraints({"attribute": 0}, {"area": {"z": 9}}).counts(bank, run)
    assert counts.columns.tolist() == [("attribute", "add"), ("attribute", "carry"), ("area", "z")]
    assert counts.to_numpy().tolist() == [[5, 5, 2], [1, 0, 0]]
    assert counts.index.tolist() == ["ann", "bo"]


def test_answers_that_break_a_constraint_are_not_made_worse(bank):
    constraints = Constraints({"area": {"y": 2, "z": 1}}, {"area": {"x": 1}}, [["a", "b", "d"]])
    assert on_offer(bank, "ab", constraints, 4) == "ef"  # the first minimum comes first
    assert on_offer(bank, "abe", constraints, 5) == "fgh"


def test_skips_lower_a_minimum_that_they_put_out_of_reach(bank):
    constraints = Constraints({"area": {"z": 2}}, {"area": {"x": 0, "y": 1}})
    test = psycat.AdaptiveTest(bank, length=3, constraints=constraints)
    while (item := test.next_item()) is not None:
        test.skip(item) if item == "g" else test.answer(item, 1)
    assert sorted(bank.metadata["area"][test.answers.index]) == ["y", "z"]
    assert test.end_reason == NO_ITEM_FITS


def test_a_few_guards_are_kept_with_the_bank(bank):
    def guard(count):
        return Design(bank, length=2, constraints=Constraints(None, {"area": count})).feasibility

    first = guard(1)
    assert guard(1) is first
    for count in range(content.CHECKS_KEPT):
        guard(2 + count)
    assert guard(1) is not first


@pytest.mark.compiled
def test_threads_and_a_warm_memo_change_nothing():
    bank = psycat.random_bank(4, 300, rng=0).with_metadata(family=np.arange(300) // 3)
    constraints = Constraints({"attribute": 5}, {"attribute": 6}, "family")
    runs = [
        psycat.simulate(bank, 4000, "random", length=9, constraints=constraints, rng=0, n_jobs=jobs)
        for jobs in (3, 1)
    ]
    assert runs[0].equals(runs[1])
    assert constraints.counts(bank, runs[0]).isin([5, 6]).all(axis=None)


def test_an_area_typed_in_two_ways_is_refused():
    bank = psycat.random_bank(2, 4, rng=0).with_metadata(area=["Sums", "sums ", "Sums", "Words"])
    with pytest.raises(ValueError, match="both 'Sums' and 'sums'"):
        psycat.select(bank, length=2, constraints=psycat.Constraints(maximum={"area": 1}))
