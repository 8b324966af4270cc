"""The items on offer are exactly those that trying every test finds."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import psycat
from psycat.cat.block import Draws
from psycat.cat.constraints import planner
from psycat.cat.engine import Design

from .cases import Meaning, random_bank, random_constraints

COMPILED = os.environ.get("NUMBA_DISABLE_JIT") != "1"
N_CASES = int(os.environ.get("PSYCAT_CASES", 60 if COMPILED else 12))


def make_block(design, given, offered=None):
    given = np.array(given, np.int32)
    block = design.block(np.arange(len(given)), given, np.ones(given.shape, np.int8), Draws(0))
    if offered is not None:
        block.offer_only(offered)
    return block


def on_offer(design, block):
    design.feasibility.restrict(block)
    return [set(np.flatnonzero(row).tolist()) for row in block.packing.unpack(block.available)]


def check_against_every_test(seed):
    rng = np.random.default_rng(seed)
    n_items = int(rng.integers(7, 13))
    bank, size = random_bank(rng, n_items), int(rng.integers(2, 8))
    constraints = random_constraints(rng, bank, size)
    meaning, everything = Meaning(bank, constraints), list(range(n_items))
    length, fewest, most = (size, size, size) if rng.random() < 0.75 else (None, 2, n_items)
    if not meaning.open_items([], everything, fewest, most)[1]:
        with pytest.raises(ValueError, match="cannot be met"):
            Design(bank, length=length, min_length=2, constraints=constraints)
        return
    design = Design(bank, length=length, min_length=2, constraints=constraints)
    for step in range(size):  # any items at all, with some others unavailable
        given = [rng.choice(n_items, step, replace=False).tolist() for _ in range(4)]
        offered = rng.random((4, n_items)) < np.array([[1], [1], [0.9], [0.6]])
        found = on_offer(design, make_block(design, given, offered))
        for row, items in enumerate(given):
            others = [item for item in everything if offered[row, item] and item not in items]
            assert found[row] == meaning.open_items(items, others, fewest, most)[0]

    given = []  # one walk along the items on offer
    while len(given) < most and (found := on_offer(design, make_block(design, [given]))[0]):
        others = [item for item in everything if item not in given]
        assert (found, True) == meaning.open_items(given, others, fewest, most)
        given.append(rng.choice(sorted(found)))
    assert len(given) >= fewest
    assert meaning.reaches_minima(given)
    assert meaning.within_maxima(given)


@pytest.mark.parametrize("seed", range(N_CASES))
def test_offer_is_exact(seed):
    check_against_every_test(seed)


@pytest.mark.parametrize("seed", range(N_CASES))
def test_offer_is_exact_without_max_backtracks_or_memory(seed, monkeypatch):
    monkeypatch.setattr(planner, "MAX_BACKTRACKS", 0)
    monkeypatch.setattr(planner, "MEMO_SLOTS", 2)
    monkeypatch.setattr(planner, "MEMO_CELLS", 40)
    check_against_every_test(1022 + seed)  # the first needs a plan from an integer program


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(3))
def test_offer_agrees_with_integer_programs_on_several_words(seed):
    rng = np.random.default_rng(seed)
    bank = random_bank(rng, 140, 5)
    constraints = psycat.Constraints({"attribute": 6, "area": 3}, {"kind": 3}, "family")
    design = Design(bank, length=11, constraints=constraints)
    run = psycat.simulate(bank, 40, "random", length=11, constraints=constraints, rng=seed)
    given = run["administered"].to_numpy()[-1, : 6 + seed]
    block = make_block(design, [given])
    design.feasibility.satisfied(block)
    state, free = block.notes["quota states"][0], block.notes["free items"][0, 0].copy()
    solver = planner.Planner(design.feasibility.blueprint, state)
    expected = set()
    for item in planner.to_positions(free):
        if item not in expected and (plan := solver.solve(state, free, item, True)) is not None:
            expected |= set(plan.tolist())
    assert 0 < len(expected) < 100
    assert on_offer(design, block) == [expected]


def test_the_widest_item_can_be_a_trap():
    # The item in most areas leaves u and z, which no item serves together.
    areas = ["vwxy", "uvw", "xyz", "u", "z", "a", "a"]
    bank = psycat.random_bank(2, 7, rng=0)
    bank = bank.with_metadata(area=pd.Series(map(list, areas), bank.items))
    design = Design(bank, length=3, constraints=psycat.Constraints({"area": 1}))
    design.feasibility._idle.clear()  # as if another thread had the planner
    assert on_offer(design, make_block(design, [[]])) == [{1, 2, 5, 6}]


def test_a_solver_that_gives_up_is_not_taken_for_a_refusal(monkeypatch):
    design = Design(psycat.random_bank(2, 4, rng=0), constraints=psycat.Constraints())
    solver, gave_up = (
        design.feasibility._borrow(),
        optimize.OptimizeResult(status=4, message="lost"),
    )
    monkeypatch.setattr(optimize, "milp", lambda *_, **__: gave_up)
    with pytest.raises(RuntimeError, match="lost"):
        solver.solve(design.feasibility._start, solver.incidence.masks[0], 0, True)


def test_a_design_travels_without_its_memo():
    bank = random_bank(np.random.default_rng(0), 12)
    design = Design(bank, length=4, constraints=psycat.Constraints({"area": {"x": 3}}))
    before, stored = on_offer(design, make_block(design, [[0, 1]])), pickle.dumps(design)
    copy = pickle.loads(stored)
    assert len(stored) < 50_000
    assert on_offer(copy, make_block(copy, [[0, 1]])) == before
