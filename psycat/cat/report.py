"""What a live test tells people: why an item came, and how the examinee did."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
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
    on_trial : bool
        Whether it is a new item, chosen for what it would learn and not by the index.

    Examples
    --------
    >>> import psycat
    >>> psycat.AdaptiveTest(psycat.ItemBank.irt(b=[2.0, 0.0])).explain()
    Step 1: item 1 ranks 1 by fisher (0.25) among the 2 items left.
    """

    item: Any
    step: int
    candidates: pd.Series
    at_random: bool
    exposure: Any
    constrained: bool
    on_trial: bool = field(default=False, kw_only=True)

    @property
    def value(self) -> float:
        """The item's index."""
        return float(self.candidates[self.item])

    @property
    def rank(self) -> int:
        """The item's place among the candidates; 1 is the best, or tied for it."""
        return 1 + int((self.candidates > self.value + TIE * abs(self.value)).sum())

    def __repr__(self) -> str:
        if self.on_trial:
            return f"Item {self.item!r} is on trial, and had the most to learn from this examinee."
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
        The variables of :func:`psycat.score`, without the ``examinee`` dimension.
        ``report["theta"]`` reads one of them.
    answers : pandas.Series
        The scored answers by item, in the order given.
    skipped : list
        The items that failed to display.
    end_reason : str or None
        Why the test ended; None while it runs.
    omitted : list
        The items that the examinee saw and did not answer.
    notes : list of str
        What qualifies the results; see :attr:`psycat.AdaptiveTest.notes`.
    points : tuple
        The sum of the scores and the highest possible sum; empty if the scores have no order.
    cut : float or None
        The cut score, if the test classifies at one; ``report["passed"]`` has the decision.

    Examples
    --------
    >>> import psycat
    >>> test = psycat.AdaptiveTest(psycat.ItemBank.dina([[1, 0], [0, 1]], 0.1, 0.1))
    >>> test.answer(test.next_item(), 1)
    >>> test.omit(test.next_item())
    >>> test.report().to_frame().round(2).to_dict("list")
    {'mastered': [True, False], 'probability': [0.9, 0.1]}
    >>> test.report().summary()
    '1 of 2 right, 1 omitted'
    """

    scores: xr.Dataset
    answers: pd.Series
    skipped: list[Any]
    end_reason: str | None
    omitted: Sequence[Any] = field(default=(), kw_only=True)
    notes: Sequence[str] = field(default=(), kw_only=True)
    points: tuple[float, ...] | None = field(default=None, kw_only=True)
    cut: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.points is None:
            object.__setattr__(self, "points", (int(self.answers.sum()), len(self.answers)))

    def __getitem__(self, name: str) -> xr.DataArray:
        return self.scores[name]

    def _value(self, name: str, default: Any = None) -> Any:
        """Return a variable that is one value, without the cost of a DataArray."""
        found = self.scores.variables.get(name)
        return default if found is None else found.data.item()

    @property
    def pattern(self) -> str | None:
        """The most probable or nearest pattern; None without a diagnostic model or an answer."""
        return self._value("map_pattern") or None

    @property
    def mastery(self) -> pd.Series | None:
        """The probability of mastering each attribute; None without an estimate of it."""
        return self["mastery"].to_series() if "mastery" in self.scores and self.pattern else None

    @property
    def theta(self) -> float | None:
        """The ability estimate; None without IRT parameters or an answer."""
        value = float(self._value("theta", math.nan))
        return None if math.isnan(value) else value

    @property
    def theta_se(self) -> float | None:
        """The standard error of `theta`."""
        return None if self.theta is None else float(self._value("theta_se", math.nan))

    def to_frame(self) -> pd.DataFrame:
        """Return one row an attribute: whether it is mastered, and the probability of that.

        An attribute is mastered if that probability is above one half. The most probable whole
        `pattern` can say otherwise. With levels, mastery is of the highest, and two more columns
        give the most probable ``level`` and its probability. On a nonparametric bank the second
        column says whether a tie leaves the attribute undecided. Without an estimate, ``mastered``
        is missing.
        """
        if "undecided" in self.scores:
            level, undecided = self["alpha"].to_series(), self["undecided"].to_series()
            table = pd.DataFrame({"mastered": level >= 1, "undecided": undecided})
            table = table.assign(level=level) if level.max() > 1 else table
        elif "mastery" in self.scores:
            (names,), p = (
                self.scores.variables["mastery"].dims,
                self.scores.variables["mastery"].data,
            )
            columns = {"mastered": p > 0.5 + TIE, "probability": p}
            table = pd.DataFrame(columns, self.scores.get_index(names))
        else:
            return pd.DataFrame(columns=["mastered", "probability"])
        if not self.pattern:
            return table.assign(mastered=pd.array([pd.NA] * len(table), "boolean"))
        if "level_probability" in self.scores:
            levels = self["level_probability"].fillna(0).to_numpy()
            return table.assign(level=levels.argmax(axis=1), level_probability=levels.max(axis=1))
        return table

    def summary(self) -> str:
        """Return a phrase that counts the answers, such as "7 of 10 right, 1 omitted"."""
        if not self.points:
            parts = [f"{int(self['n_answered'])} answers"]
        else:
            unit = "right" if self.points[1] == len(self.answers) else "points"
            parts = [f"{self.points[0]:g} of {self.points[1]:g} {unit}"]
        parts += [f"{len(self.omitted)} omitted"] if self.omitted else []
        parts += [f"{len(self.skipped)} skipped"] if self.skipped else []
        return ", ".join(parts)

    def _lines(self) -> list[str]:
        state = f"ended: {self.end_reason}" if self.end_reason else "is still running"
        lines = [f"{self.summary()}. The test {state}."]
        if self._value("n_answered") == 0:
            lines.append("There is no scored answer, and so no estimate.")
        if self.theta is not None:
            lines.append(f"Ability {self.theta:.2f}, standard error {self.theta_se:.2f}.")
        if self.theta is not None and "scale_score" in self.scores:
            score, se, level = (self._value(f"scale_{name}") for name in ("score", "se", "level"))
            reached = f": level {level}" if level else ""
            lines.append(f"Scale score {score:g}, standard error {se:g}{reached}.")
        if self.theta is not None and "passed" in self.scores:
            side = "at or above" if self._value("passed") == 1 else "below"
            cut = "" if self.cut is None else f" of {self.cut:g}"
            lines.append(f"Classified as {side} the cut score{cut}.")
        if self.pattern is not None:
            others = self._value("n_modes") - 1
            tie = f", tied with {others} more" if others else ""
            if "distance" in self.scores:
                basis = f"distance {float(self['distance']):.3g}"
                basis += "" if others else f", ahead by {float(self['margin']):.3g}"
                lines.append(f"Pattern {self.pattern}, {basis}{tie}.")
            else:
                basis = f"probability {self._value('map_probability'):.2f}"
                lines.append(f"Most probable pattern {self.pattern}, {basis}{tie}.")
        return [*lines, *self.notes]

    def __repr__(self) -> str:
        table = [self.to_frame().round(2).to_string()] if self.pattern else []
        return "\n".join(self._lines() + table)

    def _repr_html_(self) -> str:
        text = "".join(f"<p>{html.escape(line)}</p>" for line in self._lines())
        return text + (self.to_frame().round(2).to_html() if self.pattern else "")
