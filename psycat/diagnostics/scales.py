"""Scale scores, cut scores, and how often those classify rightly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._util.checks import Seed, check_count, check_number
from .._util.types import Answers, ByLabel
from ..models.bank import ItemBank, check_bank
from ..scoring.estimators import Estimator
from ..scoring.score import score
from .by_examinee import sampling_weights
from .latent import as_mixture

if TYPE_CHECKING:
    import xarray as xr

_RETESTS = 20_000  # a Monte Carlo error of 0.004 at most


class CutScoreAccuracy(NamedTuple):
    """How well a test sorts examinees into levels, were the model true.

    Attributes
    ----------
    accuracy : float
        The share whose level is that of their true ability.
    consistency : float
        The share who would get the same level on a parallel test.
    kappa : float
        Cohen's kappa of that agreement.
    by_cut : pandas.DataFrame
        For each level's cut alone: the share who `pass` it, `accuracy` and `consistency`, and the
        shares who pass though they should not, `false_pass`, and the reverse, `false_fail`.
    confusion : pandas.DataFrame
        The share of all examinees in each true level (rows) and assigned level (columns).

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.irt(a=2.0, b=[0.0] * 10)
    >>> answers, _ = psycat.generate_responses(bank, 2000, rng=0)
    >>> round(psycat.ScoreScale(100, 500, {"pass": 500}).accuracy(bank, answers).accuracy, 1)
    0.9
    """

    accuracy: float
    consistency: float
    kappa: float
    by_cut: pd.DataFrame
    confusion: pd.DataFrame


@dataclass(frozen=True)
class ScoreScale:
    """A scale for reporting ability, ``slope * theta + intercept``, with levels of achievement.

    Parameters
    ----------
    slope, intercept : float
    cuts : mapping, optional
        The lowest scale score of each level, by its name.
    lowest : str
        The name of the level below the first cut.
    limits : (float, float), optional
        The lowest and the highest score that is reported.
    decimals : int or None
        Scores are rounded to this many places, halves upwards, and a level follows the rounded
        score, so that the two never disagree.

    See Also
    --------
    score

    Examples
    --------
    >>> import numpy as np, psycat
    >>> bank = psycat.ItemBank.irt(a=1.5, b=np.linspace(-1, 1, 6))
    >>> scale = psycat.ScoreScale(100, 500, cuts={"basic": 450, "advanced": 600})
    >>> scores = psycat.score(bank, [[1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 1]])
    >>> scale.report(scores).to_dict("list")
    {'score': [500.0, 647.0], 'se': [53.0, 65.0], 'level': ['basic', 'advanced']}
    """

    slope: float
    intercept: float
    cuts: Mapping[str, float] | None = None
    lowest: str = "below"
    limits: tuple[float, float] | None = None
    decimals: int | None = 0

    def __post_init__(self) -> None:
        check_number(self.slope, "slope", 0, above=True)
        check_number(self.intercept, "intercept")
        if self.decimals is not None:
            check_count(self.decimals, "decimals", -6, 12)
        low, high = -np.inf, np.inf
        if self.limits is not None:
            if np.shape(self.limits) != (2,):
                raise ValueError(
                    f"limits must be a lowest and a highest score, not {self.limits!r}"
                )
            low = check_number(self.limits[0], "the lower limit")
            high = check_number(self.limits[1], "the upper limit", low, above=True)
        if not isinstance(self.cuts, Mapping | pd.Series | None):
            raise ValueError('cuts must be a mapping by level, such as {"pass": 500}')
        given = {} if self.cuts is None else dict(self.cuts)
        cuts = {
            k: check_number(v, f"the cut of {k!r}", low, high, above=True) for k, v in given.items()
        }
        if len(set(cuts.values())) < len(cuts) or self.lowest in cuts:
            raise ValueError("each level needs a name and a cut of its own")
        object.__setattr__(self, "cuts", dict(sorted(cuts.items(), key=lambda cut: cut[1])))

    @classmethod
    def standardised(
        cls, bank: ItemBank, mean: float = 500, sd: float = 100, **options: object
    ) -> ScoreScale:
        """Return the scale on which the bank's population has this true mean and SD."""
        slope = check_number(sd, "sd", 0, above=True) / check_bank(bank).theta_sd
        return cls(slope, check_number(mean, "mean") - slope * bank.theta_mean, **options)  # type: ignore[arg-type]

    @property
    def levels(self) -> pd.Index:
        """The levels' names, from the lowest."""
        return pd.Index([self.lowest, *(self.cuts or ())], name="level")

    def __call__(self, theta: ArrayLike) -> np.ndarray:
        """Return the scale score of each ability."""
        scores = self._rounded(self.slope * np.asarray(theta, float) + self.intercept)
        return scores if self.limits is None else np.clip(scores, *self.limits)

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        if self.decimals is None:
            return values
        return np.round(np.floor(values * 10.0**self.decimals + 0.5) / 10.0**self.decimals, 12)

    @property
    def _cut_scores(self) -> np.ndarray:
        return np.array(list((self.cuts or {}).values()))

    def _level_of(self, theta: np.ndarray) -> np.ndarray:
        return np.where(
            np.isnan(theta), -1, np.searchsorted(self._cut_scores, self(theta), "right")
        )

    def report(self, scores: xr.Dataset) -> pd.DataFrame:
        """Return each examinee's scale `score`, its `se` and any `level`, from :func:`score`."""
        if "theta" not in getattr(scores, "data_vars", ()):
            raise ValueError(
                "report needs the result of psycat.score on a bank with IRT parameters"
            )
        theta, examinees = scores["theta"].to_numpy(), scores.indexes["examinee"]
        se = self._rounded(self.slope * scores["theta_se"].to_numpy())
        table = pd.DataFrame({"score": self(theta), "se": se}, examinees)
        if self.cuts:
            table["level"] = pd.Categorical.from_codes(
                self._level_of(theta), [*self.levels], ordered=True
            )
        return table

    def accuracy(
        self,
        bank: ItemBank,
        responses: Answers,
        *,
        estimator: Estimator = "eap",
        weights: ByLabel | None = None,
        rng: Seed = 0,
    ) -> CutScoreAccuracy:
        """Return how accurately and how consistently these examinees are put into levels.

        Accuracy is the mean posterior probability that ability lies in the assigned level. For
        consistency, abilities are drawn from the posteriors and take the same items again.

        Parameters
        ----------
        bank : ItemBank
            Its prior should be that of these examinees, as it is after :func:`calibrate`.
        responses : DataFrame, array_like or Series
            As in :func:`score`.
        estimator : str or callable
            That of the reported scores, as in :func:`score`.
        weights : Series or array_like, optional
            One for each examinee.
        rng : int or numpy.random.Generator
            Draws the second tests. The default makes each call repeatable.

        Returns
        -------
        CutScoreAccuracy
        """
        if not self.cuts:
            raise ValueError('this scale has no cuts: give it some, as in cuts={"pass": 500}')
        mixture, examinees, items, nodes = as_mixture(
            check_bank(bank), responses, "ability", "accuracy"
        )
        assert nodes is not None
        answers, generator = mixture.answers, np.random.default_rng(rng)
        alone = ItemBank(bank.items[items], None, bank.ability.take(items))

        def assign(codes: np.ndarray) -> np.ndarray:
            given = np.where(codes < 0, np.float32("nan"), codes)
            return self._level_of(score(alone, given, estimator=estimator)["theta"].to_numpy())

        shares = sampling_weights(weights, examinees) * (answers.max(axis=1) >= 0)
        assigned = np.eye(len(self.levels))[assign(answers)] * (shares / shares.sum())[:, None]
        within, start = self._shares_of_cells(nodes), 0
        confusion, repeats = np.zeros((2, len(self.levels), len(self.levels)))
        below, n_rounds = mixture.p.cumsum(axis=1)[:, :-1].T, -(-_RETESTS // len(answers))
        for rows, _, posterior in mixture.blocks(n_rounds * len(items)):
            own, start = assigned[start : start + len(posterior)], start + len(posterior)
            confusion += (posterior @ within).T @ own
            true = generator.multinomial(n_rounds, posterior)
            true = np.repeat(np.tile(np.arange(len(nodes)), len(true)), true.ravel())
            again = (generator.random((len(true), 1, len(items))) > below[true]).sum(axis=1)
            again = np.minimum(again, mixture.max_scores)
            levels = assign(np.where(rows.answers.repeat(n_rounds, axis=0) < 0, -1, again))
            repeats += np.eye(len(self.levels))[levels].T @ own.repeat(n_rounds, axis=0) / n_rounds
        return self._tabulate(confusion, repeats)

    def _shares_of_cells(self, nodes: np.ndarray) -> np.ndarray:
        """Return nodes x levels: how much of the cell around each node lies in each level."""
        cuts = self._cut_scores
        if self.decimals is not None:  # the least score that is rounded up to the cut
            cuts = (np.ceil(np.round(cuts * 10.0**self.decimals, 6)) - 0.5) / 10.0**self.decimals
        edges = np.concatenate([[-np.inf], (cuts - self.intercept) / self.slope, [np.inf]])
        return np.diff(np.clip((edges - nodes[:, None]) / (nodes[1] - nodes[0]) + 0.5, 0, 1))

    def _tabulate(self, confusion: np.ndarray, repeats: np.ndarray) -> CutScoreAccuracy:
        rows = []
        for k in range(1, len(confusion)):
            false_pass, false_fail = confusion[:k, k:].sum(), confusion[k:, :k].sum()
            same = repeats[:k, :k].sum() + repeats[k:, k:].sum()
            right = 1 - false_pass - false_fail
            rows.append((confusion[:, k:].sum(), right, same, false_pass, false_fail))
        columns = ["pass", "accuracy", "consistency", "false_pass", "false_fail"]
        consistency, chance = np.trace(repeats), repeats.sum(axis=0) @ repeats.sum(axis=1)
        return CutScoreAccuracy(
            float(np.trace(confusion)),
            float(consistency),
            float((consistency - chance) / (1 - chance)) if chance < 1 - 1e-12 else np.nan,
            pd.DataFrame(rows, self.levels[1:], columns),
            pd.DataFrame(confusion, self.levels.rename("true"), self.levels.rename("assigned")),
        )
