"""A design's accuracy and exposure without Monte Carlo error."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from .._util.checks import check_choice, check_number
from .._util.threads import Pile
from .._util.types import ByLabel, Matrix
from ..cat.engine import Design
from ..cat.histories import Branch, Followers, walk
from ..cat.rules import Method
from ..models.bank import ItemBank
from ..scoring.likelihood import Likelihood
from ..scoring.packing import block_size, split
from . import follower_kernels as kernels
from .examinees import check_true_bank
from .metrics import Z_95, use_of_bank
from .true_states import TrueStates
from .true_values import Source

#: The histories that one call may visit: a minute or so at five attributes.
MAX_HISTORIES = 50_000_000
#: In a tree too large to walk whole, a history is dropped once its probability is below this.
PRUNED_BELOW = 1e-8
WHOLE_TREE = 1 << 23  # leaves
MAX_MASSES = 1 << 20  # histories x states in a block


def evaluate_exact(
    bank: ItemBank,
    method: Method = None,
    *,
    population: Source = None,
    alpha: Matrix | str | None = None,
    theta: ByLabel | None = None,
    true_bank: ItemBank | None = None,
    by: Literal["attribute", "pattern", "ability", "item"] | None = None,
    tolerance: float = 1e-3,
    **settings: Any,
) -> pd.Series | pd.DataFrame:
    r"""Return what :func:`evaluate` would give for endlessly many examinees.

    Without randomness, a test is a tree: the answers so far fix the next item. This walks the tree,
    and weighs each history :math:`h` by its probability :math:`\sum_s w_s P(h \mid s)` over the
    true patterns or abilities :math:`s`. A tied mode sends equal shares down each of its branches.

    Parameters
    ----------
    bank, method, true_bank, **settings
        As in :func:`simulate`. Exposure control, random items and the rule ``"random"`` are
        refused. Your own functions must be declared :func:`answers_only`.
    population : str, population or distribution, optional
        As in :func:`simulate`, if its probabilities are known; by default the bank's prior.
    alpha, theta : array_like, optional
        True patterns or abilities, to weigh equally in place of a population.
    by : {"attribute", "pattern", "ability", "item"}, optional
        Return a table by attribute, by true pattern or by given ability. By item, it holds the
        exposure rates: overall, and for each true pattern or given ability.
    tolerance : float
        The most probability that may be dropped from a tree of over eight million leaves.

    Returns
    -------
    pandas.Series or pandas.DataFrame
        The metrics of :func:`evaluate`, and the probability that was ``pruned``. The metrics are
        those of the tests that were not, so a share such as ``pmr`` is off by at most that much,
        and ``mean_length`` by that times the length. If the answers come from patterns, there is no
        true ability, and no ``rmse``.

    Raises
    ------
    ValueError
        If the design has randomness, or its tree is too large for the `tolerance`.

    See Also
    --------
    simulate, evaluate

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1], [1], [1]], guess=0.1, slip=0.1)
    >>> print(psycat.evaluate_exact(bank, length=3)["pmr"].round(6))  # two or three right of three
    0.972
    """
    design = Design.of(bank, method, settings)
    if design.length is None and design.stop is None:
        raise ValueError("a test needs an end: pass length=..., stop=... or both")
    if not design.answers_only:
        raise ValueError(
            "an exact evaluation needs a test that follows from the answers alone. Exposure "
            "control, random_start and the rule 'random' do not, nor does a function of yours "
            "unless it is declared with psycat.answers_only: use simulate"
        )
    rows = by and check_choice(by, ("attribute", "pattern", "ability", "item"), "by")
    states = TrueStates(check_true_bank(bank, true_bank, None), population, alpha, theta)
    states.check_breakdown(rows)
    largest = np.sort(bank.n_categories[bank.in_use])[::-1][: design.length]
    whole = np.log(largest).sum() <= np.log(WHOLE_TREE) + 1e-9
    tolerance = check_number(tolerance, "tolerance", 0, 1)
    tally = _Tally(design, states, 0.0 if whole else PRUNED_BELOW, tolerance)
    size = max(min(block_size(bank), MAX_MASSES // len(states.weights)), 16)
    root = Branch.root(_Masses(tally, np.ones((1, len(states.weights)))))
    walk(design, Pile([root]), tally.add, size)
    return tally.overall() if rows is None else tally.table(rows)


@dataclass
class _Masses(Followers):
    """Each history's probability in each true state."""

    tally: "_Tally"
    masses: np.ndarray

    def answer(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tally, states = self.tally, self.tally.states
        room = len(items) * states.probabilities.shape[1]
        masses, found = np.empty((room, len(states.weights))), np.empty((2, room), np.int64)
        n = kernels.split_masses(
            self.masses, items, states.probabilities, states.weights, tally.least,
            masses, found, tally.pruned,
        )  # fmt: skip
        self.masses = masses[:n]
        tally.count(n)
        return found[0, :n], found[1, :n]

    def draw(self, n_tied: np.ndarray, stream: int) -> tuple[np.ndarray, np.ndarray]:
        parents = np.repeat(np.arange(len(n_tied)), n_tied)
        self.masses = self.masses[parents] / n_tied[parents, None]
        return parents, np.arange(len(parents)) - (n_tied.cumsum() - n_tied)[parents]

    def regroup(self, target: np.ndarray) -> Self:
        masses = np.zeros((target.max(initial=-1) + 1, self.masses.shape[1]))
        kernels.add_rows(self.masses, target[:, None], masses)
        return dataclasses.replace(self, masses=masses)


class _Tally:
    """The sums over finished histories, for each true state."""

    def __init__(self, design: Design, states: TrueStates, least: float, tolerance: float) -> None:
        self.design, self.states, self.least, self._tolerance = design, states, least, tolerance
        self.pruned, self._n_histories = np.zeros(len(states.weights)), 0
        self._uses = np.zeros((len(design.bank), len(states.weights)))
        self._sums: dict[str, Any] = defaultdict(float)

    def count(self, n_histories: int) -> None:
        self._n_histories += n_histories
        if self._n_histories > MAX_HISTORIES or self.pruned @ self.states.weights > self._tolerance:
            raise ValueError(
                "the test has too many likely histories to walk within "
                f"tolerance={self._tolerance:g}: shorten it, raise the tolerance, or use simulate"
            )

    def add(self, branch: Branch, reason: str) -> None:
        assert isinstance(branch.followers, _Masses)
        for rows in split(len(branch.given), block_size(self.design.bank)):
            self._add(branch.given[rows], branch.scores[rows], branch.followers.masses[rows])

    def _add(self, given: np.ndarray, scores: np.ndarray, masses: np.ndarray) -> None:
        sums, states, mass = self._sums, self.states, masses.sum(axis=0)
        for name, power in (("mass", 0), ("mean_length", 1), ("squared_length", 2)):
            sums[name] += mass * given.shape[1] ** power
        kernels.add_rows(masses, given.astype(np.int64), self._uses)
        likelihood = Likelihood(self.design.bank, len(given)).add(given, scores)
        found = likelihood.estimates() | self.design.final_estimates(likelihood, given, scores)
        if states.alpha is not None:
            patterns = self.design.bank.diagnosis.patterns
            codes, chosen = np.unique(patterns.codes_of(found["alpha"]), return_inverse=True)
            by_choice = np.zeros((len(codes), len(mass)))
            kernels.add_rows(masses, chosen[:, None], by_choice)
            alpha = patterns.levels_of(codes)[:, None]
            hits = alpha == states.alpha
            sums["pmr"] += (by_choice * hits.all(axis=2)).sum(axis=0)
            sums["by_attribute"] += np.einsum("cs,csk->ks", by_choice, hits)
            sums["called_master"] += (alpha[:, 0] > 0).T @ by_choice
            return
        assert states.theta is not None
        theta = found["theta"]
        first, second = theta @ masses, theta**2 @ masses
        sums["bias"] += first - mass * states.theta
        sums["rmse"] += second - 2 * first * states.theta + mass * states.theta**2
        reach = Z_95 * found["theta_se"]
        sums["coverage"] += (masses * states.share_between(theta - reach, theta + reach)).sum(
            axis=0
        )
        if (cut := self.design.cut) is not None:
            passing, above = found["passed"] @ masses, states.share_above(cut.cut)
            sums["pcc"] += above * passing + (1 - above) * (mass - passing)

    def _metrics(self, weights: np.ndarray | None = None) -> dict[str, Any]:
        """Return the metrics under `weights` of the states, or else for each state."""
        sums = {k: v if weights is None else v @ weights for k, v in self._sums.items()}
        means = {name: total / sums["mass"] for name, total in sums.items()}
        if "pmr" in means:
            means |= {"expected_pmr": means["pmr"], "amr": means["by_attribute"].mean(axis=0)}
        else:
            means["rmse"] = np.sqrt(np.maximum(means["rmse"], 0))
        variance = means["squared_length"] - means["mean_length"] ** 2
        means["sd_length"] = np.sqrt(np.where(variance > 1e-10, variance, 0))
        names = "pmr", "expected_pmr", "amr", "bias", "rmse", "coverage", "pcc", "mean_length"
        return {name: means[name] for name in (*names, "sd_length") if name in means}

    def overall(self) -> pd.Series:
        weights, figures = self.states.weights, self._metrics(self.states.weights)
        lengths = {name: figures.pop(name) for name in ("mean_length", "sd_length")}
        rates = self._uses @ weights / (self._sums["mass"] @ weights)
        figures |= use_of_bank(rates[self.design.bank.in_use], lengths["mean_length"]) | lengths
        figures |= {"unscored": 0, "pruned": self.pruned @ weights}
        return pd.Series(figures, dtype=float, name=str(self.design.method))

    def table(self, by: str) -> pd.DataFrame:
        states, sums, bank = self.states, self._sums, self.design.bank
        weights = states.weights / (sums["mass"] @ states.weights)
        with np.errstate(invalid="ignore", divide="ignore"):  # a state may have been pruned whole
            if by == "item":
                table = pd.DataFrame({"rate": self._uses @ weights}, bank.items)
                by_state = pd.DataFrame(self._uses / sums["mass"], bank.items, states.labels)
                return table if states.is_continuous else table.join(by_state)
            if by == "attribute":
                assert states.alpha is not None
                master, called = states.alpha.T > 0, sums["called_master"]
                columns = {"amr": sums["by_attribute"] @ weights}
                for name, true, right in (
                    ("sensitivity", master, called),
                    ("specificity", ~master, sums["mass"] - called),
                ):
                    columns[name] = (true * right) @ weights / ((true * sums["mass"]) @ weights)
                return pd.DataFrame(columns, bank.attributes)
            columns = self._metrics()
        columns = {"share": states.weights, **columns, "pruned": self.pruned}
        return pd.DataFrame(columns, states.labels.rename(by))
