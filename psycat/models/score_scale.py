"""The scale on which a bank's abilities are reported."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._util.checks import check_count, check_number

if TYPE_CHECKING:
    import xarray as xr


class _HasPrior(Protocol):
    """An ItemBank, which cannot be imported here because it holds a scale."""

    @property
    def theta_mean(self) -> float: ...
    @property
    def theta_sd(self) -> float: ...


@dataclass(frozen=True)
class ScoreScale:
    """A scale for reporting ability, ``slope * theta + intercept``, with levels of achievement.

    :meth:`ItemBank.with_scale` stores it in a bank, whose scores and reports then use it.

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
    ItemBank.with_scale, cut_score_accuracy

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
        names = set(map(str, [self.lowest, *cuts]))
        if len(set(cuts.values())) < len(cuts) or len(names) <= len(cuts):
            raise ValueError("each level needs a name and a cut of its own")
        # Plain values, which JSON can hold.
        checked = {
            "slope": float(self.slope),
            "intercept": float(self.intercept),
            "cuts": {str(name): cuts[name] for name in sorted(cuts, key=cuts.__getitem__)},
            "lowest": str(self.lowest),
            "limits": None if self.limits is None else (low, high),
            "decimals": None if self.decimals is None else int(self.decimals),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def standardised(
        cls, bank: _HasPrior, mean: float = 500, sd: float = 100, **options: object
    ) -> ScoreScale:
        """Return the scale on which the bank's population has this true mean and SD.

        Examples
        --------
        >>> import psycat
        >>> bank = psycat.ItemBank.irt(b=[-1, 0, 1]).with_prior(theta_mean=1, theta_sd=2)
        >>> scale = psycat.ScoreScale.standardised(bank, mean=500, sd=100)
        >>> scale.slope, scale.intercept
        (50.0, 450.0)
        """
        if not hasattr(type(bank), "theta_sd"):
            raise ValueError(f"bank must be an ItemBank, not a {type(bank).__name__}")
        slope = check_number(sd, "sd", 0, above=True) / bank.theta_sd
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

    @property
    def thresholds(self) -> np.ndarray:
        """The least ability that reaches each cut, once its score is rounded."""
        cuts = self._cut_scores
        if self.decimals is not None:
            cuts = (np.ceil(np.round(cuts * 10.0**self.decimals, 6)) - 0.5) / 10.0**self.decimals
        return (cuts - self.intercept) / self.slope

    def level_codes(self, theta: np.ndarray) -> np.ndarray:
        """Return the position in :attr:`levels` of each ability's level; -1 for NaN.

        :meta private:
        """
        return np.where(
            np.isnan(theta), -1, np.searchsorted(self._cut_scores, self(theta), "right")
        )

    def variables(self, theta: np.ndarray, se: np.ndarray) -> dict[str, np.ndarray]:
        """Return ``scale_score``, ``scale_se`` and any ``scale_level`` of these estimates.

        :meta private:
        """
        found = {"scale_score": self(theta), "scale_se": self._rounded(self.slope * se)}
        if self.cuts:
            found["scale_level"] = np.array([*self.levels, ""], object)[self.level_codes(theta)]
        return found

    def rescale(self, slope: float, intercept: float) -> ScoreScale:
        """Return the scale that gives the same scores from ``slope * theta + intercept``.

        Examples
        --------
        An ability of 0, which scored 500, is now called 1:

        >>> import psycat
        >>> scale = psycat.ScoreScale(100, 500).rescale(2, 1)
        >>> scale.slope, scale.intercept
        (50.0, 450.0)
        """
        own = self.slope / slope
        return replace(self, slope=own, intercept=self.intercept - own * intercept)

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
                self.level_codes(theta), [*self.levels], ordered=True
            )
        return table
