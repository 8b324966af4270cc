"""shadow and mpi against their definitions."""

import numpy as np
import pytest

import psycat

from .cases import members, random_bank


@pytest.fixture(scope="module")
def bank():
    return random_bank(np.random.default_rng(0), 20)


@pytest.fixture(scope="module")
def table(bank):
    responses, _ = psycat.generate_responses(bank, 4, rng=0)
    return responses.where(np.arange(80).reshape(4, 20) % 7 == 0)


@pytest.mark.parametrize(
    ("options", "screen", "judge", "size"),
    [
        ({}, "fisher", "gini", 10),
        ({"first": "pattern", "size": 3}, "gini", "fisher", 3),
        ({"pattern": "pwkl", "ability": "theta_kl", "size": 4}, "theta_kl", "pwkl", 4),
        ({"pattern": "gini", "ability": "gini", "size": 99}, "gini", "gini", 99),
        ({"pattern": "shadow", "size": 2}, "fisher", "shadow", 2),
    ],
)
def test_shadow_ranks_the_short_list_by_the_other_objective(
    bank, table, options, screen, judge, size
):
    found = psycat.information(bank, table, "shadow", **options)
    for row, answers in table.iterrows():
        values = psycat.information(bank, answers, {"screen": screen, "judge": judge})
        ranked = values[answers.isna()].sort_values("screen", ascending=False)
        listed = ranked.iloc[:size].sort_values("judge", ascending=False)
        expected = [*listed.index, *ranked.index[size:]]
        assert (
            found.loc[row][answers.isna()].sort_values(ascending=False).index.tolist() == expected
        )
        assert psycat.select(bank, answers, "shadow", **options) == expected[0]


def test_the_short_list_holds_only_items_that_the_constraints_allow(bank):
    constraints = psycat.Constraints(None, {"area": {"x": 0, "y": 0}})
    values = psycat.information(bank, None, ["fisher", "gini"])[bank.metadata["area"] == "z"]
    expected = values.nlargest(3, "fisher")["gini"].idxmax()
    assert psycat.select(bank, None, "shadow", size=3, constraints=constraints) == expected


@pytest.mark.parametrize("options", [{"size": 0}, {"first": "theta"}, {"pattern": "gine"}])
def test_bad_shadow_options_are_refused(options):
    with pytest.raises(ValueError, match=repr(*options.values())):
        psycat.rule("shadow", **options)


def plain_mpi(bank, answers, length, bounds):
    values, table = psycat.information(bank, answers, "fisher"), members(bank)
    counts, left = table[answers.notna()].sum(), length - answers.count()
    for quota, (low, high) in bounds.items():
        inside = 1 if high is None else max(1 - counts[quota] / high, 0)
        outside = 1 - min(max(low - counts[quota], 0), left) / (left + 1)
        values *= np.where(table[quota], inside, outside)
    return values


@pytest.mark.parametrize(
    ("constraints", "bounds"),
    [
        (None, {("attribute", f"A{k}"): (3, None) for k in (1, 2, 3)}),
        (
            psycat.Constraints({"attribute": {"A1": 4, "A3": 2}}, {"area": {"x": 3, "y": 1}}),
            {
                ("attribute", "A1"): (4, None),
                ("attribute", "A3"): (2, None),
                ("area", "x"): (0, 3),
                ("area", "y"): (0, 1),
            },
        ),
    ],
)
def test_mpi_is_fisher_times_the_priority(bank, table, constraints, bounds):
    found = psycat.information(bank, table, "mpi", length=8, constraints=constraints)
    for row, answers in table.iterrows():
        expected = plain_mpi(bank, answers, 8, bounds)
        np.testing.assert_allclose(found.loc[row], expected, rtol=1e-9, atol=1e-15)


def test_mpi_is_fisher_where_there_is_nothing_to_balance():
    bank = psycat.random_bank(n_items=6, model="2pl", rng=0)
    values = psycat.information(bank, {"I1": 1}, ["mpi", "fisher"], length=4)
    assert values["mpi"].tolist() == values["fisher"].tolist()
