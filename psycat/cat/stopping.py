"""Rules that end a test before its maximum length. Combine them with ``|`` and ``&``."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util.checks import check_count, check_number
from .._util.settings import Setting, function_name
from ..models.bank import ItemBank, check_parametric
from ..scoring.nearest import Distances, weighted_ideals
from .block import Block
from .rules import state_of
from .state import State, needs_of


class Stop(Setting):
    """The base of the stopping rules."""

    @property
    def needs(self) -> frozenset[str]:
        """What the rule may draw at random."""
        return frozenset()

    @property
    def cuts(self) -> list["CutStop"]:
        """The rules in this one that classify at a cut score."""
        return []

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end."""
        raise NotImplementedError

    def endings(self, block: Block) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each reason to end, with the examinees for whom it holds."""
        yield str(self), self.reached(block)

    def check(self, bank: ItemBank) -> None:
        """Refuse a bank that lacks the model that the rule reads.

        :meta private:
        """

    def __or__(self, other: Any) -> "AnyOf":
        return AnyOf((self, other))

    def __and__(self, other: Any) -> "AllOf":
        return AllOf((self, other))

    def __ror__(self, other: Any) -> "AnyOf":
        return AnyOf((other, self))

    def __rand__(self, other: Any) -> "AllOf":
        return AllOf((other, self))


class _AbilityStop(Stop):
    def check(self, bank: ItemBank) -> None:
        if not bank.has_irt:
            raise ValueError(f"stopping by {self!r} needs a bank with IRT parameters")


class CutStop(_AbilityStop):
    """The base of the rules that also decide who passes."""

    cut: float

    @property
    def cuts(self) -> list["CutStop"]:
        """The rule itself."""
        return [self]

    def passes(
        self, bank: ItemBank, items: np.ndarray, scores: np.ndarray, theta: np.ndarray
    ) -> np.ndarray:
        """Return the decision for finished tests, padded with -1, whose estimates are `theta`."""
        raise NotImplementedError


class _PatternStop(Stop):
    def check(self, bank: ItemBank) -> None:
        if not bank.has_diagnosis:
            raise ValueError(f"stopping by {self!r} needs a bank with a diagnostic model")
        if bank.is_nonparametric:
            check_parametric(bank, f"stopping by {self!r}")


@dataclass(frozen=True)
class PosteriorThreshold(_PatternStop):
    """Stop when the most probable pattern is probable enough.

    Parameters
    ----------
    largest : float
        The posterior probability that it must reach.
    second : float, optional
        The probability that the runner-up must not exceed.

    See Also
    --------
    MasteryThreshold

    References
    ----------
    Hsu, C.-L., Wang, W.-C., and Chen, S.-Y. (2013). Variable-length computerized adaptive testing
    based on cognitive diagnosis models. *Applied Psychological Measurement*, 37, 563-582.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=60, rng=0)
    >>> run = psycat.simulate(bank, 200, stop=psycat.PosteriorThreshold(0.9), rng=0)
    >>> print(run["map_probability"].min().item() >= 0.9)
    True
    """

    largest: float = 0.8
    second: float | None = None

    def __post_init__(self) -> None:
        self._set(largest=check_number(self.largest, "largest", 0, 1, above=True))
        if self.second is not None:
            self._set(second=check_number(self.second, "second", 0, 1, above=True))

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end.

        :meta private:
        """
        top = block.packing.unpack(block.patterns.top())
        enough = top[:, 0] >= self.largest
        return enough if self.second is None else enough & (top[:, 1] <= self.second)

    def __str__(self) -> str:
        second = "" if self.second is None else f" with the second at most {self.second:g}"
        return f"largest posterior at least {self.largest:g}{second}"


@dataclass(frozen=True)
class MasteryThreshold(_PatternStop):
    """Stop when every attribute's mastery probability is at least `cut` or at most ``1 - cut``.

    For an attribute with levels, that must hold for the probability of reaching each level.

    See Also
    --------
    PosteriorThreshold

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=60, rng=0)
    >>> run = psycat.simulate(bank, 200, stop=psycat.MasteryThreshold(0.9), rng=0)
    >>> print(abs(run["mastery"] - 0.5).min().item() >= 0.4)
    True
    """

    cut: float = 0.9

    def __post_init__(self) -> None:
        self._set(cut=check_number(self.cut, "cut", 0.5, 1, above=True))

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end.

        :meta private:
        """
        mastery = block.patterns.mastery()
        return np.asarray((np.maximum(mastery, 1 - mastery) >= self.cut).all(axis=1))

    def __str__(self) -> str:
        return f"every mastery probability beyond {self.cut:g}"


@dataclass(frozen=True)
class DistanceMargin(Stop):
    """On a nonparametric bank, stop when the nearest pattern is nearer than any other by `margin`.

    Without weights, that is the number of further mismatches that the runner-up has.

    See Also
    --------
    nonparametric_bank

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.nonparametric_bank([[1], [1], [1]])
    >>> psycat.select(bank, {0: 1, 1: 1}, stop=psycat.DistanceMargin(3))
    2
    """

    margin: float = 2.0

    def __post_init__(self) -> None:
        self._set(margin=check_number(self.margin, "margin", 0, above=True))

    def check(self, bank: ItemBank) -> None:
        """Refuse a bank that does not classify by distance.

        :meta private:
        """
        if not bank.is_nonparametric:
            raise ValueError(f"stopping by {self!r} needs a psycat.nonparametric_bank")

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end.

        :meta private:
        """
        distances = Distances(block.bank.derived(weighted_ideals), block.packing)
        others = distances.add(*block.columns(0)).closeness()
        first, second = (distances.take_nearest(others, name)[0] for name in ("first", "second"))
        return block.packing.flat(first - second) >= self.margin * (1 - 1e-9)

    def __str__(self) -> str:
        return f"nearest pattern ahead by at least {self.margin:g}"


@dataclass(frozen=True)
class StandardError(_AbilityStop):
    """Stop when the standard error of the ability is at most `se`.

    See Also
    --------
    ConfidenceInterval

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_items=100, model="2pl", rng=0)
    >>> run = psycat.simulate(bank, 200, stop=psycat.StandardError(0.5), rng=0)
    >>> print(run["theta_se"].max().item() <= 0.5)
    True
    """

    se: float = 0.3

    def __post_init__(self) -> None:
        self._set(se=check_number(self.se, "se", 0, above=True))

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end.

        :meta private:
        """
        return block.theta_se() <= self.se

    def __str__(self) -> str:
        return f"standard error at most {self.se:g}"


@dataclass(frozen=True)
class Length(Stop):
    """Stop after `n` answers; for combinations such as ``Length(10) & StandardError(0.4)``.

    See Also
    --------
    AnyOf, AllOf

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_items=100, model="2pl", rng=0)
    >>> stop = psycat.Length(10) & psycat.StandardError(0.6)
    >>> psycat.simulate(bank, 200, stop=stop, rng=0)["n_answered"].min().item()
    10
    """

    n: int

    def __post_init__(self) -> None:
        self._set(n=check_count(self.n, "n"))

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end.

        :meta private:
        """
        return np.full(block.n, block.step >= self.n)

    def __str__(self) -> str:
        return f"at least {self.n} answers"


@dataclass(frozen=True)
class OwnStop(Stop):
    """A user's function of a :class:`psycat.State`, returning one boolean an examinee."""

    function: Callable[[State], Any]

    @property
    def needs(self) -> frozenset[str]:
        """What the function may draw at random."""
        return needs_of(self.function)

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end."""
        verdict = np.asarray(self.function(state_of(block)))
        if verdict.dtype != bool or verdict.shape not in ((), (block.n,)):
            raise ValueError(
                f"the stopping rule {self} must return one boolean for each of {block.n} "
                f"examinees, but returned {verdict.dtype} of shape {verdict.shape}"
            )
        return np.broadcast_to(verdict, block.n)

    def __str__(self) -> str:
        return function_name(self.function)


@dataclass(frozen=True)
class _Combination(Stop):
    rules: tuple[Any, ...]

    def __post_init__(self) -> None:
        if not self.rules:
            raise ValueError(f"{type(self).__name__} needs at least one stopping rule")
        self._set(rules=tuple(as_stop(rule) for rule in self.rules))

    def check(self, bank: ItemBank) -> None:
        for rule in self.rules:
            rule.check(bank)

    @property
    def needs(self) -> frozenset[str]:
        return frozenset().union(*(rule.needs for rule in self.rules))

    @property
    def cuts(self) -> list[CutStop]:
        return [cut for rule in self.rules for cut in rule.cuts]

    def _join(self, word: str) -> str:
        return word.join(f"({r})" if isinstance(r, _Combination) else str(r) for r in self.rules)


class AnyOf(_Combination):
    """Stop when any of `rules` holds; the same as joining them with ``|``.

    See Also
    --------
    AllOf

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_items=100, model="2pl", rng=0)
    >>> stop = psycat.Length(5) | psycat.Length(8)
    >>> psycat.simulate(bank, 2, stop=stop, rng=0)["n_answered"].values.tolist()
    [5, 5]
    """

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end.

        :meta private:
        """
        return np.asarray(np.any([rule.reached(block) for rule in self.rules], axis=0))

    def endings(self, block: Block) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each rule's own reasons.

        :meta private:
        """
        for rule in self.rules:
            yield from rule.endings(block)

    def __str__(self) -> str:
        return self._join(" or ")


class AllOf(_Combination):
    """Stop when all of `rules` hold; the same as joining them with ``&``.

    See Also
    --------
    AnyOf

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_items=100, model="2pl", rng=0)
    >>> stop = psycat.Length(5) & psycat.Length(8)
    >>> psycat.simulate(bank, 2, stop=stop, rng=0)["n_answered"].values.tolist()
    [8, 8]
    """

    def reached(self, block: Block) -> np.ndarray:
        """Return whether each examinee's test may end.

        :meta private:
        """
        return np.asarray(np.all([rule.reached(block) for rule in self.rules], axis=0))

    def __str__(self) -> str:
        return self._join(" and ")


def as_stop(stop: Any) -> Stop:
    """Return a stopping rule, or a user's function, as a :class:`Stop`."""
    if isinstance(stop, Stop):
        return stop
    if callable(stop) and not isinstance(stop, type):
        return OwnStop(stop)
    raise ValueError(
        "stop must be a rule such as psycat.PosteriorThreshold(0.8), MasteryThreshold(0.9) or "
        f"StandardError(0.3), rules joined by | and &, or your own function, not {stop!r}"
    )
