"""A population of simulated examinees that is made of named groups."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .._util.checks import check_count, check_number
from ..models.bank import ItemBank
from ..models.populations import Population
from .true_values import Source, check_population, draw_true_values


class Groups:
    """Simulated examinees in groups, each with a population of its own.

    Pass it as `population`. A simulation then has the variable ``group``, and metrics can be broken
    down by it. A `respond` function sees ``attempt.group``, and so can give items differential
    functioning (DIF). A :class:`Study` calibrates with the groups, the first being the reference.

    Parameters
    ----------
    populations : mapping
        By each group's name, any `population` of :func:`simulate`.
    shares : mapping, optional
        The groups' relative sizes, by name; equal by default. They are met exactly, but for
        rounding, and the groups' examinees take their tests in turn.

    See Also
    --------
    simulate, evaluate, Attempt

    Examples
    --------
    The prior pulls a weaker group's estimates upwards:

    >>> import psycat
    >>> from scipy.stats import norm
    >>> groups = psycat.Groups({"native": norm(0, 1), "learner": norm(-1, 1)})
    >>> bank = psycat.random_bank(n_items=60, model="2pl", rng=0)
    >>> run = psycat.simulate(bank, 4000, length=5, population=groups, rng=0)
    >>> psycat.evaluate(run, by="group")["bias"].abs().round(1).to_dict()
    {'learner': 0.3, 'native': 0.0}
    """

    def __init__(
        self, populations: Mapping[str, Source], shares: Mapping[str, float] | None = None
    ) -> None:
        if not isinstance(populations, Mapping) or len(populations) < 2:
            raise ValueError("Groups takes a mapping of two or more populations, by name")
        self.names = tuple(populations)
        if not all(isinstance(name, str) and name.strip() for name in self.names):
            raise ValueError(f"each group's name must be text, and these are {list(self.names)}")
        self.populations = tuple(map(check_population, populations.values()))
        if any(isinstance(population, Groups) for population in self.populations):
            raise ValueError("a group cannot have groups: list them all in one Groups")
        shares = dict.fromkeys(self.names, 1) if shares is None else shares
        if not isinstance(shares, Mapping) or set(shares) != set(self.names):
            raise ValueError(f"shares must be a mapping with a number for each of {self.names}")
        self.shares = tuple(
            check_number(shares[name], f"the share of {name!r}", 0, above=True)
            for name in self.names
        )

    def labels(self, n: int) -> pd.Categorical:
        """Return the group of each of `n` examinees, as :func:`generate_responses` has them.

        Examples
        --------
        >>> import psycat
        >>> from scipy.stats import norm
        >>> psycat.Groups({"native": norm(0, 1), "learner": norm(-1, 1)}).labels(4).tolist()
        ['native', 'learner', 'native', 'learner']
        """
        ends = np.round(np.cumsum(self.shares) / sum(self.shares) * check_count(n, "n")).astype(int)
        sizes = np.diff(ends, prepend=0)
        # Spread evenly, since under exposure control it matters who comes first.
        places = np.concatenate([(np.arange(size) + 0.5) / max(size, 1) for size in sizes])
        codes = np.repeat(np.arange(len(sizes)), sizes)[np.argsort(places, kind="stable")]
        return pd.Categorical.from_codes(codes, list(self.names))

    def fixed(self, n_attributes: int, rng: np.random.Generator) -> Groups:
        """Return the groups with any random parameters drawn, alike for populations that are.

        :meta private:
        """
        seed = rng.integers(1 << 62)
        populations = dict(zip(self.names, self.populations, strict=True))
        for name, own in populations.items():
            if isinstance(own, Population):
                populations[name] = own.fixed(n_attributes, np.random.default_rng(seed))
        return Groups(populations, dict(zip(self.names, self.shares, strict=True)))

    def __call__(self, bank: ItemBank, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Return the true patterns, abilities or both of `n` examinees."""
        groups = self.fixed(len(bank.attributes), rng) if bank.has_diagnosis else self
        codes, parts = self.labels(n).codes, []
        for code in np.unique(codes):
            rows = pd.RangeIndex(np.count_nonzero(codes == code))
            alpha, theta = draw_true_values(groups.populations[code], bank, rows, rng)
            alpha = None if alpha is None else bank.diagnosis.patterns.levels_of(alpha)
            parts.append({k: v for k, v in (("alpha", alpha), ("theta", theta)) if v is not None})
        if any(part.keys() != parts[0].keys() for part in parts):
            raise ValueError("the groups' populations must all draw patterns, or all abilities")
        order = np.argsort(np.argsort(codes, kind="stable"))
        return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}

    def __repr__(self) -> str:
        return f"Groups({', '.join(self.names)})"
