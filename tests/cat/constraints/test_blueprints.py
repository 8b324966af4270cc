"""Quotas from spreadsheets, as shares, under a cap, and past what can be decided."""

import _thread
import itertools
import threading
import time

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat import AdaptiveTest, Constraints, ExposureRecord, ItemBank
from psycat.cat.constraints import feasibility_kernels, planner, programs, tiers

from .cases import Meaning, random_bank, random_constraints

BANK = psycat.random_bank(2, 30, rng=0).with_metadata(area=list("xyz") * 10)


def bounds(constraints, length=10, bank=BANK):
    return {q.value: (q.low, q.high) for q in constraints.blueprint(bank, length).quotas}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("area,min,max\nx,3.0,\ny,,4\n", {"x": (3, None), "y": (0, 4)}),
        ("Area;Min. items;Notes\nx;25 %;hard\ny;0;\n", {"x": (3, None), "y": (0, None)}),
        ("area;minimum;maximum\nx;0,25;0,45\n", {"x": (3, 4)}),
        ("area,Share\nx,0.25\ny,0.3\n", {"x": (2, 3), "y": (3, 3)}),
        ("area,% of test\nx,25\ny,30\n", {"x": (2, 3), "y": (3, 3)}),
        ("area,max %\nx,0.25\ny,1\n", {"x": (0, 2), "y": (0, 10)}),
        ("area,Number of items\nx,1\ny,2\n", {"x": (1, 1), "y": (2, 2)}),
        ("by,value,min\narea,x,1\nattribute,A1,2\n", {"x": (1, None), "A1": (2, None)}),
        ("area,attribute,min\nx,,1\n,A1,2\n", {"x": (1, None), "A1": (2, None)}),
    ],
)
def test_a_blueprint_is_read(text, expected, tmp_path):
    (tmp_path / "blueprint.csv").write_text(text)
    assert bounds(psycat.read_blueprint(tmp_path / "blueprint.csv")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("area,colour\nx,red\n", "is a minimum, maximum or target"),
        ("min,max\n1,2\n", "no column names the quotas"),
        ("area,min\nx,1\nx,2\n", "line 3.*has a minimum already"),
        ("area,min\nx,2.5\n", "line 2.*neither a count nor a share"),
        ("area,min\nx,-1\n", "no count or share"),
        ("area,min\nx,120%\n", "more than the whole test"),
        ("area,max\nx,0.5\ny,1\n", "one item or all"),
        ("area,format,min\nx,essay,1\n", "must name one quota"),
        ("area,min\nx,\n", "sets no bound"),
    ],
)
def test_a_doubtful_blueprint_is_refused(text, message, tmp_path):
    (tmp_path / "blueprint.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        psycat.read_blueprint(tmp_path / "blueprint.csv")


def test_counts_from_pandas_and_shares():
    column = pd.Series({"x": 3.0, "y": np.nan})
    assert Constraints({"area": column}) == Constraints({"area": {"x": 3}})
    thirds = Constraints(target={"area": "33.3%"})
    assert set(bounds(thirds, 9).values()) == {(3, 3)}
    test = AdaptiveTest(BANK, length=10, constraints=thirds)
    assert AdaptiveTest.from_json(test.to_json(), BANK)._design.constraints == thirds
    with pytest.raises(ValueError, match="fixed length"):
        psycat.select(BANK, length=9, stop=psycat.Length(3), constraints=thirds)


def test_only_items_in_use_count():
    bank = BANK.with_standing(BANK.items[3::3], "retired")
    with pytest.raises(ValueError, match="only 1 such items in use"):
        psycat.select(bank, length=6, constraints=Constraints({"area": 2}))
    new = BANK.with_standing(BANK.items[::3], "on trial")
    assert set(bounds(Constraints({"area": 2}), bank=new)) == {"y", "z"}
    run = psycat.simulate(
        bank, 5, stop=psycat.Length(9), constraints=Constraints({"area": 1}, {"area": 2}), rng=0
    )
    assert (run["n_answered"] == 5).all()


def test_counts_follow_the_items_labels():
    run, constraints = psycat.simulate(BANK, 5, length=6, rng=0), Constraints({"area": 1})
    turned = constraints.counts(BANK.subset(BANK.items[::-1]), run)
    assert turned.sort_index(axis=1).equals(constraints.counts(BANK, run))
    with pytest.raises(ValueError, match="lacks the run's items 'I1'"):
        constraints.counts(BANK.drop("I1"), run)


def test_an_attribute_counts_every_step_and_level():
    steps = psycat.random_bank(2, 12, n_categories=3, rng=0)
    quota = Constraints({"attribute": 1}).blueprint(steps).quotas[0]
    assert len(quota.items) == steps.q["A1"].groupby("item").max().sum()
    levels = psycat.random_bank(2, 12, levels=3, rng=0)
    quotas = Constraints({"attribute": {"A1": 1, "A1>=2": 1}}).blueprint(levels).quotas
    assert [len(q.items) for q in quotas] == [(levels.q["A1"] >= k).sum() for k in (1, 2)]


def timss_like():
    """The sizes of the three areas of TIMSS 2011, grade 4, with minimums that barely fit a cap."""
    area = np.repeat([0, 1, 2], [26, 60, 88])
    bank = ItemBank.dina(np.eye(3)[area], *np.random.default_rng(0).uniform(0.05, 0.4, (2, 174)))
    return bank.with_metadata(area=area), Constraints({"area": {0: 5, 1: 5, 2: 8}})


@pytest.mark.compiled
@pytest.mark.parametrize(("planned", "at_once"), [(None, 1), (40, 1), (None, 40)])
@pytest.mark.parametrize("kind", [psycat.RestrictiveThreshold, psycat.RestrictiveProgressive])
def test_minimums_and_a_cap_both_hold(kind, planned, at_once):
    (bank, constraints), rng = timss_like(), np.random.default_rng(0)
    settings = {"length": 20, "exposure": kind(0.2), "constraints": constraints, "rng": 0}
    record, tests = ExposureRecord(bank, planned), []
    while len(tests) < 40:
        tests += [AdaptiveTest(bank, record=record, **settings) for _ in range(at_once)]
        for test in tests[-at_once:] * 20:
            test.answer(test.next_item(), int(rng.integers(2)))
    counts = psycat.response_table(tests).notna().T.groupby(bank.metadata["area"]).sum().T
    assert (counts >= [5, 5, 8]).all(axis=None)
    assert record.uses.max() <= 8 + (at_once > 1)
    if planned:
        run = psycat.simulate(bank, 200, **settings)
        assert (constraints.counts(bank, run) >= [5, 5, 8]).all(axis=None)
        assert psycat.evaluate(run)["max_exposure"] <= 0.2


def test_a_design_that_is_too_thin_for_its_cap_is_refused():
    cap = psycat.RestrictiveThreshold(0.2)
    bank = BANK.with_metadata(area=[*"x" * 10, *"y" * 9, *"z" * 11])
    with pytest.raises(ValueError, match=r"area 'x' \(10 items, 1 to 2 a test\).*max_rate to 0.23"):
        psycat.simulate(bank, 1, length=6, exposure=cap, constraints=Constraints({"area": 1}))
    # Each quota has items enough, but the test must hold one of the two that serve both.
    bank = BANK.with_metadata(u=[1] * 16 + [0] * 14, v=[0] * 14 + [1] * 16)
    both = Constraints({"u": {1: 2}, "v": {1: 2}})
    with pytest.raises(ValueError, match=r"serve u 1 and v 1 at once.*rate of 0.5"):
        psycat.simulate(bank, 1, length=3, exposure=cap, constraints=both)


def test_a_quota_comes_before_the_cap_and_never_silently():
    record, constraints = ExposureRecord(BANK), Constraints({"area": {"x": 1}})
    for item in BANK.items[::3].repeat(3):  # by some other test
        record.add(item)
    exposure = psycat.RestrictiveThreshold(0.2)
    test = AdaptiveTest(BANK, length=1, exposure=exposure, constraints=constraints, record=record)
    with pytest.warns(UserWarning, match="has passed max_rate"):
        assert test.next_item() == "I1"


def many_enemies():
    bank, rng = psycat.random_bank(5, 250, rng=0), np.random.default_rng(0)
    return bank, Constraints(enemies=[rng.choice(bank.items, 2, False) for _ in range(1500)])


@pytest.mark.compiled
def test_what_cannot_be_decided_is_refused_and_can_be_interrupted(monkeypatch):
    bank, constraints = many_enemies()
    monkeypatch.setattr(programs, "QUICK_SECONDS", 0.05)
    monkeypatch.setattr(programs, "MAX_SECONDS", 0.1)
    with pytest.raises(ValueError, match="so tight"):
        psycat.select(bank, length=70, constraints=constraints)
    release = threading.Event()
    with pytest.raises(KeyboardInterrupt):
        programs._interruptibly(
            lambda: (time.sleep(0.01), _thread.interrupt_main(), release.wait())
        )
    release.set()


@pytest.mark.compiled
def test_items_that_take_too_long_to_decide_are_withheld(monkeypatch):
    bank, constraints = many_enemies()
    test = AdaptiveTest(bank, length=56, constraints=constraints)
    monkeypatch.setattr(planner, "STEP_SECONDS", 0)
    monkeypatch.setattr(planner, "MAX_BACKTRACKS", 0)
    with pytest.raises(ValueError, match="so tight"):
        AdaptiveTest(bank, length=64, constraints=constraints)
    while (item := test.next_item()) is not None:
        test.answer(item, 1)
    assert len(test.answers) == 56
    assert not any(set(pair) <= set(test.answers.index) for pair in constraints.enemies)


@pytest.mark.compiled
def test_the_search_gives_the_same_items_as_python_and_compiled(monkeypatch):
    def run():
        bank = random_bank(np.random.default_rng(0), 70, 4)
        constraints = Constraints({"attribute": 4, "area": 2}, {"kind": 3}, "family")
        return psycat.simulate(bank, 3, length=8, constraints=constraints, rng=0)

    monkeypatch.setitem(vars(tiers.TIERS), "_is_compiled", False)
    monkeypatch.setattr(tiers.TIERS, "spent", -100.0)
    in_python = run()
    assert tiers.TIERS.spent > -100
    assert tiers.TIERS.kernels() is not feasibility_kernels
    tiers.TIERS.spent = 100.0
    assert tiers.TIERS.kernels() is feasibility_kernels
    assert run().equals(in_python)


@pytest.mark.parametrize("seed", range(20))
def test_whole_test_ranks_first_the_best_of_all_tests(seed):
    rng = np.random.default_rng(seed)
    bank, values = random_bank(rng, 12), rng.normal(size=12)
    constraints = random_constraints(rng, bank, 5)
    meaning = Meaning(bank, constraints)
    tests = map(list, itertools.combinations(range(12), 5))
    tests = [test for test in tests if meaning.within_maxima(test) and meaning.reaches_minima(test)]
    settings = {"length": 5, "constraints": constraints, "objective": lambda state: values}
    if not tests:
        with pytest.raises(ValueError, match="cannot be met"):
            psycat.select(bank, None, "whole_test", **settings)
        return
    best = sorted(max(tests, key=lambda test: values[test].sum()), key=lambda j: -values[j])
    run = psycat.simulate(bank, 2, "whole_test", rng=0, **settings)
    assert run["administered"].values.tolist() == [best, best]


def test_whole_test_passes_over_the_best_item_where_that_pays():
    bank = ItemBank.irt(a=[2, 1.9, 1.9, 0.2], b=0)
    settings = {"length": 2, "constraints": Constraints(enemies=[[0, 1], [0, 2]])}
    assert [psycat.select(bank, None, m, **settings) for m in ("fisher", "whole_test")] == [0, 1]


@pytest.mark.compiled
def test_constraints_hold_among_examinees_who_share_histories():
    bank = random_bank(np.random.default_rng(1), 60, 4)
    constraints = Constraints({"area": 2}, {"area": {"x": 2}, "attribute": {"A1": 3}}, "family")
    run = psycat.simulate(bank, 300, length=9, constraints=constraints, rng=0)
    table = pd.get_dummies(bank.metadata["family"]).to_numpy()
    assert table[run["administered"].values].sum(axis=1).max() == 1
    counts = constraints.counts(bank, run)
    assert (counts["area", "x"] == 2).all()
    assert counts["attribute", "A1"].max() <= 3
