"""Random constraints, and their meaning worked out by trying every test."""

import itertools

import numpy as np
import pandas as pd

import psycat


def random_bank(rng, n_items, n_attributes=3):
    bank = psycat.random_bank(n_attributes, n_items, rng=rng)
    family = rng.integers(n_items, size=n_items).astype(float)
    return bank.with_irt(rng.uniform(0.5, 2, n_items), rng.normal(size=n_items)).with_metadata(
        area=rng.permutation(np.resize(list("xyz"), n_items)),
        kind=rng.permutation(np.resize([1, 2, None], n_items)),
        family=np.where(rng.random(n_items) < 0.3, np.nan, family),
    )


def members(bank):
    """Items x (column, value)."""
    tables = {name: pd.get_dummies(bank.metadata[name]) for name in ("area", "kind")}
    tables["kind"].columns = tables["kind"].columns.astype(int)
    return pd.concat({"attribute": bank.q} | tables, axis=1).astype(int)


def random_constraints(rng, bank, length):
    """Bounds near the counts of one random test, so that they bind and can mostly be met."""
    table = members(bank)
    counts = table.iloc[rng.choice(len(bank), length, replace=False)].sum()
    minimum, maximum, share = {}, {}, rng.random(2)
    for (column, value), count in counts.items():
        if rng.random() < share[0]:
            minimum.setdefault(column, {})[value] = max(count - rng.integers(2), 0)
        if rng.random() < share[1]:
            maximum.setdefault(column, {})[value] = count + rng.integers(2)
    enemies = [rng.choice(bank.items, 2 + rng.integers(2)) for _ in range(rng.integers(4))]
    return psycat.Constraints(minimum, maximum, enemies + ["family"] * (rng.random() < 0.5))


class Meaning:
    """The constraints as plain matrices, built without psycat's own tables."""

    def __init__(self, bank, constraints):
        table = members(bank)

        def rows(bounds):
            pairs = [(column, value) for column in bounds for value in bounds[column]]
            return table[pairs].to_numpy(), np.array([bounds[c][v] for c, v in pairs], int)

        self.in_minimum, self.minima = rows(constraints.minimum)
        in_maximum, maxima = rows(constraints.maximum)
        sets = [
            pd.get_dummies(bank.metadata[entry]).to_numpy()
            if isinstance(entry, str)
            else bank.items.isin(entry)[:, None]
            for entry in constraints.enemies
        ]
        self.in_maximum = np.hstack([in_maximum, *sets])
        self.maxima = np.append(maxima, np.ones(self.in_maximum.shape[1] - len(maxima), int))

    def within_maxima(self, items):
        return (self.in_maximum[items].sum(axis=0) <= self.maxima).all()

    def reaches_minima(self, items):
        return (self.in_minimum[items].sum(axis=0) >= self.minima).all()

    def open_items(self, given, offered, fewest, most):
        """Return the items in a best completion, and whether that meets every minimum."""
        added = np.array(list(itertools.product([0, 1], repeat=len(offered))), int)
        room = np.maximum(self.maxima - self.in_maximum[given].sum(axis=0), 0)
        fits = (added @ self.in_maximum[offered] <= room).all(axis=1)
        added = added[fits & (len(given) + added.sum(axis=1) <= most)]
        counts = self.in_minimum[given].sum(axis=0) + added @ self.in_minimum[offered]
        wanted = np.append(self.minima, fewest)
        reached = np.minimum(np.column_stack([counts, len(given) + added.sum(axis=1)]), wanted)
        best = max(map(tuple, reached))
        useful = added[(reached == best).all(axis=1)].any(axis=0)
        return set(np.asarray(offered)[useful].tolist()), best == tuple(wanted)
