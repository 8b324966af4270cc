"""What a live test tells people: why an item came, and how the examinee did."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..scoring.posterior_kernels import TIE

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, repr=False, eq=False)
class Choice:
    """Why an item was chosen; printing it gives a sentence.

    Attributes
    ----------
    item : label
        The item.
    step : int
        Its place in the test, from 1.
    candidates : pandas.Series
        The index of every item that was open, best first.
    at_random : bool
        Whether it was drawn without regard to the index.
    exposure : exposure method or None
        What chose among the values.
    constrained : bool
        Whether constraints had closed other items.
    """

    item: Any
    step: int
    candidates: pd.Series
    at_random: bool
    exposure: Any
    constrained: bool

    @property
    def value(self) -> float:
        """The item's index."""
        return float(self.candidates[self.item])

    @property
    def rank(self) -> int:
        """The item's place among the candidates; 1 is the best, or tied for it."""
        return 1 + int((self.candidates > self.value + TIE * abs(self.value)).sum())

    def __repr__(self) -> str:
        pool = f"the {len(self.candidates):,} items "
        pool += "that the constraints allowed" if self.constrained else "left"
        if self.at_random:
            reason = f"was drawn at random from {pool}"
        else:
            reason = f"ranks {self.rank} by {self.candidates.name} ({self.value:.3g}) among {pool}"
        control = f", under {self.exposure!r}" if self.exposure else ""
        return f"Step {self.step}: item {self.item!r} {reason}{control}."


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """One examinee's results; it prints as a short page.

    Attributes
    ----------
    scores : xarray.Dataset
        The variables of :func:`score`, without the ``examinee`` dimension. ``report["theta"]``
        reads one of them.
    answers : pandas.Series
        The answers by item, in the order given.
    skipped : list
        The items that were skipped.
    end_reason : str or None
        Why the test ended; None while it runs.
    """

    scores: xr.Dataset
    answers: pd.Series
    skipped: list[Any]
    end_reason: str | None

    def __getitem__(self, name: str) -> xr.DataArray:
        return self.scores[name]

    @property
    def pattern(self) -> str | None:
        """The most probable or nearest pattern; None without a diagnostic model."""
        return self["map_pattern"].item() if "alpha" in self.scores else None

    @property
    def mastery(self) -> pd.Series | None:
        """The probability of mastering each attribute; None without a parametric model of it."""
        return self["mastery"].to_series() if "mastery" in self.scores else None

    @property
    def theta(self) -> float | None:
        """The ability estimate; None without IRT parameters."""
        return float(self["theta"]) if "theta" in self.scores else None

    @property
    def theta_se(self) -> float | None:
        """The standard error of `theta`."""
        return float(self["theta_se"]) if "theta" in self.scores else None

    def to_frame(self) -> pd.DataFrame:
        """Return one row an attribute: whether it is mastered, and the probability of that.

        On a nonparametric bank the second column says whether a tie leaves it undecided.
        """
        if "undecided" in self.scores:
            mastered = self["alpha"].to_series() == 1
            return pd.DataFrame({"mastered": mastered, "undecided": self["undecided"].to_series()})
        if self.mastery is None:
            return pd.DataFrame(columns=["mastered", "probability"])
        return pd.DataFrame(
            {"mastered": self["alpha"].to_series() == 1, "probability": self.mastery}
        )

    def _lines(self) -> list[str]:
        skipped = f", {len(self.skipped)} skipped" if self.skipped else ""
        state = f"ended: {self.end_reason}" if self.end_reason else "is still running"
        lines = [f"{self.answers.sum()} of {len(self.answers)} right{skipped}. The test {state}."]
        if self.theta is not None:
            lines.append(f"Ability {self.theta:.2f}, standard error {self.theta_se:.2f}.")
        if self.pattern is not None:
            others = int(self["n_modes"]) - 1
            tie = f", tied with {others} more" if others else ""
            if "distance" in self.scores:
                basis = f"distance {float(self['distance']):.3g}"
                basis += "" if others else f", ahead by {float(self['margin']):.3g}"
            else:
                basis = f"probability {float(self['map_probability']):.2f}"
            lines.append(f"Pattern {self.pattern}, {basis}{tie}.")
        return lines

    def __repr__(self) -> str:
        table = [self.to_frame().round(2).to_string()] if self.pattern else []
        return "\n".join(self._lines() + table)

    def _repr_html_(self) -> str:
        text = "".join(f"<p>{html.escape(line)}</p>" for line in self._lines())
        return text + (self.to_frame().round(2).to_html() if self.pattern else "")
