"""Plausible values: draws from each examinee's posterior, for statistics of groups."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import Seed, check_choice, check_count, name_some, plain
from .._util.types import Answers, ByLabel, Matrix
from ..models.bank import ItemBank
from ..models.sample import Sample
from .by_examinee import check_groups, examinee_rows, sampling_weights
from .latent import Latent, as_mixture, choose_latent
from .mixture import Mixture, check_size

if TYPE_CHECKING:
    import xarray as xr

FEWEST_IN_GROUP = 10
_MOST_CYCLES = 500


def plausible_values(
    bank: ItemBank,
    responses: Answers,
    n: int = 5,
    *,
    groups: ByLabel | None = None,
    covariates: Matrix | None = None,
    weights: ByLabel | None = None,
    population: Literal["estimated", "bank"] = "estimated",
    latent: Latent | None = None,
    rng: Seed = None,
) -> xr.Dataset:
    r"""Draw each examinee's ability or pattern from its posterior, several times.

    Point estimates give a group too small a variance (EAP) or too large a one (maximum
    likelihood), and pull the groups' means together. Draws from

    .. math:: P(\theta \mid x, z) \propto P(x \mid \theta) \, P(\theta \mid z)

    do neither, for the background :math:`z` that the population model :math:`P(\theta \mid z)`
    holds. Compute a statistic for each draw, and average the results. They are not scores for
    individuals.

    Parameters
    ----------
    bank : ItemBank
    responses : DataFrame, array_like or Series
        As in :func:`score`.
    n : int
        The number of draws.
    groups : Series or array_like, optional
        A label for each examinee. Each group has a distribution of its own.
    covariates : DataFrame or array_like, optional
        Examinees x numbers, on which ability is regressed. Include all that you will relate to it.
    weights : Series or array_like, optional
        Sampling weights, for estimating the population.
    population : {"estimated", "bank"}
        Estimate the population from these answers, with the items held; or take the bank's prior,
        or those of its groups. Each draw has its own estimate, from a Bayesian bootstrap, so that
        the variance between draws includes the error of that estimate.
    latent : {"attributes", "ability"}, optional
        Which of the bank's models; by default the diagnostic one, if there is one.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    xarray.Dataset
        ``theta`` by ``examinee`` and ``draw``, or ``alpha`` by ``attribute`` too. An examinee with
        no answer has NaN, or -1.

    See Also
    --------
    score

    References
    ----------
    Mislevy, R. J. (1991). Randomization-based inference about latent variables from complex
    samples. *Psychometrika*, 56, 177-196.

    Examples
    --------
    >>> import numpy as np, psycat
    >>> bank = psycat.ItemBank.irt(b=np.linspace(-1, 1, 5))
    >>> rng = np.random.default_rng(0)
    >>> y = rng.logistic(rng.normal(size=(5000, 1)) - bank.b.to_numpy()) > 0
    >>> draws = psycat.plausible_values(bank, y, rng=0)["theta"]
    >>> round(float(draws.var("examinee").mean()), 1)
    1.0
    >>> round(float(psycat.score(bank, y)["theta"].var()), 1)
    0.5
    """
    import xarray as xr

    n, latent = check_count(n, "n", 1, 1000), choose_latent(bank, latent)
    estimated = check_choice(population, ("estimated", "bank"), "population") == "estimated"
    if not estimated and (covariates is not None or weights is not None):
        raise ValueError(
            "covariates and weights serve to estimate the population: leave it estimated"
        )
    if covariates is not None and latent != "ability":
        raise ValueError("covariates are for a model of ability; for attributes, use groups")
    mixture, examinees, _, nodes = as_mixture(bank, responses, latent, "plausible values")
    answered = mixture.answers.max(axis=1) >= 0
    group, labels = np.zeros(len(examinees), int), None
    if groups is not None:
        group, labels = check_groups(groups, examinees)
    case_weights = sampling_weights(weights, examinees)[answered]
    group = group[answered]
    sizes = np.bincount(group, case_weights > 0, 1 if labels is None else len(labels))
    if estimated and (sizes < FEWEST_IN_GROUP).any():
        who = (
            "the sample"
            if labels is None
            else f"group {name_some(labels[sizes < FEWEST_IN_GROUP])}"
        )
        raise ValueError(
            f"{who} has fewer than {FEWEST_IN_GROUP} examinees with answers, too few to estimate a "
            "population: pass population='bank'"
        )

    blocks = _blocks(mixture, mixture.answers[answered], group)
    banks = (
        [bank] * len(sizes) if estimated or labels is None else [bank.for_group(g) for g in labels]
    )
    model: _Patterns | _Regression
    if nodes is None:
        model = _Patterns(blocks, np.array([each.prior for each in banks]))
    else:
        moments = np.array([(each.theta_mean, each.theta_sd) for each in banks])
        numbers = _check_covariates(covariates, examinees, answered)
        model = _Regression(blocks, group, nodes, moments, numbers)

    generator, classes = np.random.default_rng(rng), np.zeros((len(examinees), n), int)
    for draw in range(n):
        if estimated:
            _estimate(model, case_weights * generator.exponential(size=len(group)))
        picks = np.empty(len(group), int)
        for rows, own, likelihood in blocks:
            sums = (likelihood * model.prior(rows, own)).cumsum(axis=1)
            picks[rows] = (sums < generator.random((len(rows), 1)) * sums[:, -1:]).sum(axis=1)
        classes[answered, draw] = picks

    coords = {"examinee": examinees.to_numpy(), "draw": np.arange(1, n + 1)}
    if nodes is None:
        patterns = bank.diagnosis.patterns
        alpha = np.where(answered[:, None, None], patterns.levels_of(patterns.codes[classes]), -1)
        coords["attribute"] = bank.attributes.to_numpy()
        return xr.Dataset({"alpha": (list(coords), alpha.astype(np.int8))}, coords)
    theta = nodes[classes] + (nodes[1] - nodes[0]) * generator.uniform(-0.5, 0.5, classes.shape)
    return xr.Dataset({"theta": (list(coords), np.where(answered[:, None], theta, np.nan))}, coords)


def _check_covariates(
    given: Matrix | None, examinees: pd.Index, answered: np.ndarray
) -> np.ndarray:
    """Return the standardised covariates of those who answered."""
    if given is None:
        return np.empty((answered.sum(), 0))
    table = pd.DataFrame(given)
    if isinstance(given, pd.DataFrame | pd.Series):
        table = table.iloc[examinee_rows(table.index, examinees, "covariates")]
    elif len(table) != len(examinees):
        raise ValueError(f"covariates has {len(table):,} rows for {len(examinees):,} examinees")
    numbers = table.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if (bad := ~np.isfinite(numbers) & answered[:, None]).any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(
            f"covariate {plain(table.columns[column])!r} of examinee {plain(examinees[row])!r} is "
            f"{plain(table.iat[row, column])!r}; it must be a number, as from pandas.get_dummies"
        )
    numbers = numbers[answered] - numbers[answered].mean(axis=0)
    return numbers / np.maximum(numbers.std(axis=0), 1e-300)


class _Block(NamedTuple):
    """A run of one group's rows, and their likelihood in each class."""

    rows: np.ndarray
    group: int
    likelihood: np.ndarray


def _blocks(mixture: Mixture, answers: np.ndarray, group: np.ndarray) -> list[_Block]:
    """Return the likelihoods, in single precision since they are the one table that is kept."""
    check_size(len(group) * len(mixture.prior) // 4, "plausible values")
    blocks = []
    for each in range(group.max() + 1):
        rows = np.flatnonzero(group == each)
        sample = Sample(answers[rows], np.ones(len(rows)), np.ones(len(rows)))
        for block in (
            Mixture(sample, mixture.p, np.ones(len(mixture.prior))).blocks() if len(rows) else ()
        ):
            own, rows = np.split(rows, [len(block.posterior)])
            blocks.append(_Block(own, each, np.maximum(block.posterior, 1e-18).astype(np.float32)))
    return blocks


def _estimate(model: _Patterns | _Regression, weights: np.ndarray) -> None:
    """Run EM until a cycle moves the estimate by a small part of its standard error."""
    for _ in range(_MOST_CYCLES):
        if model.cycle(weights) < 0.01 / np.sqrt(len(weights)):
            return


class _Patterns:
    """A free distribution of patterns in each group, with one examinee's worth of the bank's."""

    def __init__(self, blocks: list[_Block], priors: np.ndarray) -> None:
        self.blocks = blocks
        self.priors = self.centre = priors

    def prior(self, rows: np.ndarray, group: int) -> np.ndarray:
        return self.priors[group].astype(np.float32)

    def cycle(self, weights: np.ndarray) -> float:
        counts = self.centre.copy()
        for rows, group, own in self.blocks:
            prior = self.prior(rows, group)
            counts[group] += (weights[rows] / (own @ prior)).astype(np.float32) @ own * prior
        old, self.priors = self.priors, counts / counts.sum(axis=1, keepdims=True)
        return float(np.abs(self.priors - old).max())


class _Regression:
    """Normal ability, with a mean and an SD for each group and common slopes on the covariates."""

    def __init__(
        self,
        blocks: list[_Block],
        group: np.ndarray,
        nodes: np.ndarray,
        moments: np.ndarray,
        covariates: np.ndarray,
    ) -> None:
        self.blocks = blocks
        self.group, self.nodes, self.regressed = group, nodes, bool(covariates.size)
        self.design = np.column_stack([np.eye(len(moments))[group], covariates])
        self.means, self.sds = moments[group, 0], moments[:, 1]
        self.centre = self.means.mean()  # so that single precision suffices on any scale
        self._powers = np.vander(nodes - self.centre, 3, increasing=True).astype(np.float32)

    def prior(self, rows: np.ndarray, group: int) -> np.ndarray:
        means = self.means[rows if self.regressed else rows[:1], None]
        z = (self._powers[:, 1] - (means - self.centre).astype(np.float32)) / np.float32(
            self.sds[group]
        )
        return np.exp(np.maximum(-0.5 * z * z, -40))

    def cycle(self, weights: np.ndarray) -> float:
        sums = np.empty((len(weights), 3))
        for rows, group, own in self.blocks:
            prior = self.prior(rows, group)
            sums[rows] = (
                (own * prior) @ self._powers if self.regressed else own @ (prior.T * self._powers)
            )
        first, second = sums[:, 1:].T / sums[:, 0]
        spread, first = second - first**2, first + self.centre
        weighted = self.design.T * weights / self.sds[self.group] ** 2
        means = self.design @ np.linalg.lstsq(weighted @ self.design, weighted @ first)[0]
        squares = np.bincount(self.group, weights * (spread + (first - means) ** 2))
        sds = np.sqrt(squares / np.bincount(self.group, weights))
        sds = np.maximum(sds, self.nodes[1] - self.nodes[0])
        move = max(np.sqrt(np.mean((means - self.means) ** 2)), np.abs(sds - self.sds).max())
        self.means, self.sds = means, sds
        return float(move / sds.mean())
