"""A block of examinees who have all answered the same number of items."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._util.checks import Seed, plain
from ..models.bank import ItemBank
from ..scoring.estimators import estimate
from ..scoring.likelihood import AbilityLikelihood, PatternLikelihood
from ..scoring.packing import Packing, pack_for
from . import choice_kernels as choice

# Each purpose has its own stream of random numbers at each step.
STREAMS = ("admission", "index", "noise", "pick")
MODE_STREAM = 1 << 40  # plus the step: the draws among tied modes


class Draws:
    """The source of a run's random numbers, which takes a seed from `rng` when first needed."""

    def __init__(self, rng: Seed = None, seed: int | None = None) -> None:
        self._rng, self._seed = rng, seed
        self.is_seeded = rng is not None or seed is not None

    @property
    def seed(self) -> int:
        """The number from which every draw follows; JSON holds it exactly."""
        if self._seed is None:
            self._seed = int(np.random.default_rng(self._rng).integers(1 << 53))
        return self._seed

    def keys(self, numbers: np.ndarray) -> np.ndarray:
        """Return the key of each examinee's draws, given their numbers in the run."""
        keys = np.empty(len(numbers), np.uint64)
        choice.derive_keys(np.array([self.seed], np.uint64), numbers.astype(np.int64), keys)
        return keys


_UNSEEDED = Draws(seed=0)


class Block:
    """Examinees at the same step of a test: what they answered, and what they may still be given.

    A single examinee is a block of one. Arrays with one row an item are packed (see
    :class:`psycat.scoring.packing.Packing`); the others have one row an examinee.

    Attributes
    ----------
    n, step, length
        The number of examinees still under test, of answers each gave, and the maximum length.
    numbers : numpy.ndarray
        Each examinee's number in the run, which fixes their random draws.
    given, answers : numpy.ndarray
        Item positions and answers; the first `step` columns are filled.
    available : numpy.ndarray
        Packed: whether each item may come next.
    notes : dict of numpy.ndarray
        Arrays with one row an examinee that a rule or constraint keeps between steps.
    mode_chance : numpy.ndarray or None
        Where the rows are shared histories, which have no `draws`: what decides each tied mode.
    ended : list of (numbers, reason)
        The examinees who have left the block.
    """

    def __init__(
        self,
        bank: ItemBank,
        numbers: np.ndarray,
        given: np.ndarray,
        answers: np.ndarray,
        step: int,
        length: int | None,
        draws: Draws | None,
        labels: Sequence[Any] | None = None,
        feasibility: Any = None,
        packing: Packing | None = None,
    ) -> None:
        self.feasibility = feasibility  # for the indices that read the design's quotas
        self.bank, self.n_items = bank, len(bank)
        self.numbers, self.n = numbers, len(numbers)
        self.given, self.answers, self.step, self.length = given, answers, step, length
        self.packing = packing or pack_for(bank, self.n)
        self.mode_chance: np.ndarray | None = None
        self.estimator: Any = "eap"
        self.start_theta: float | None = None
        self._estimates: tuple[int, np.ndarray, np.ndarray] | None = None
        self.notes: dict[str, np.ndarray] = {}
        self.ended: list[tuple[np.ndarray, str]] = []
        self._draws, self._labels = draws, labels
        self._patterns: PatternLikelihood | None = None
        self._ability: AbilityLikelihood | None = None
        self._pattern_step = self._ability_step = 0
        self._latest: tuple[np.ndarray, np.ndarray] | None = None
        self._open_items()

    def _open_items(self) -> None:
        """Make every item available that is in use and has not been given."""
        self.available = self.packing.buffer("available", self.n_items, np.bool_)
        self.available.fill(True)
        if self.bank.contents.standing:
            self.packing.cells(self.available)[:, list(self.bank.contents.standing)] = False
        if self.step:
            choice.close_items(self.given, self.step, self.packing.cells(self.available))

    @property
    def patterns(self) -> PatternLikelihood:
        """What the answers so far say about the patterns."""
        if self._patterns is None:
            self._patterns = PatternLikelihood(self.bank, self.packing)
        if self._pattern_step < self.step:
            self._patterns.add(*self.columns(self._pattern_step))
            self._pattern_step = self.step
        return self._patterns

    @property
    def ability(self) -> AbilityLikelihood:
        """What the answers so far say about the abilities."""
        if self._ability is None:
            self._ability = AbilityLikelihood(self.bank, self.packing)
        if self._ability_step < self.step:
            self._ability.add(*self.columns(self._ability_step))
            self._ability_step = self.step
        return self._ability

    def theta(self) -> np.ndarray:
        """Return each ability by the test's estimator, packed in one row."""
        return self.ability.theta() if self._by_eap() else self._estimated()[1]

    def theta_se(self) -> np.ndarray:
        """Return the standard error of each of :meth:`theta`."""
        return self.ability.se() if self._by_eap() else self._estimated()[2]

    def _by_eap(self) -> bool:
        return bool(self.estimator == "eap" if self.step else self.start_theta is None)

    def _estimated(self) -> tuple[int, np.ndarray, np.ndarray]:
        known = self._estimates
        if known is None or known[0] != self.step:
            found = {"theta": np.full(self.n, self.start_theta)}
            if self.step:
                found = estimate(self.estimator, self.bank, self, *self.columns(0), finite=True)
            if "theta" not in found:
                found["theta"] = self.packing.flat(self.ability.theta())
            theta = self.packing.pack(
                "estimated theta", np.clip(found["theta"], -1e6, 1e6)[:, None]
            )
            se = found["theta_se"] if "theta_se" in found else self.ability.se()
            known = self._estimates = self.step, theta, se
        return known

    def columns(self, first: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the items and answers from step `first` on, as contiguous arrays."""
        if first == self.step - 1 and self._latest:
            return self._latest
        if first == 0 and self.step == self.given.shape[1]:
            return self.given, self.answers
        return self.given[:, first : self.step].copy(), self.answers[:, first : self.step].copy()

    def values(self, name: object) -> np.ndarray:
        """Return the packed array of this name, with one row an item, for a kernel to fill."""
        return self.packing.buffer(name, self.n_items)

    @cached_property
    def keys(self) -> np.ndarray:
        """The key of each examinee's draws, packed."""
        if self._draws is None:
            raise ValueError("a function that is declared answers_only cannot use random numbers")
        return self.packing.pack("keys", self._draws.keys(self.numbers)[:, None])

    def mode(self, ties: str = "random") -> np.ndarray:
        """Return the code of each most probable pattern, packed: a draw among ties, or the first.

        Always taking the first would favour non-mastery, and so DINA items over DINO ones.
        """
        if ties == "first" or (self.n == 1 and not self.patterns.first_is_tied()):
            return self.patterns.mode()
        if self.mode_chance is not None:
            chance = self.packing.pack("mode chance", self.mode_chance[:, None])
        else:
            chance = self.packing.buffer("mode chance", 1)
            choice.draw(self._mode_keys, MODE_STREAM + self.step, chance)
        return self.patterns.drawn_mode(chance)

    @property
    def _mode_keys(self) -> np.ndarray:
        if self._draws is None or self._draws.is_seeded:
            return self.keys
        # Without a seed, an index that is not random must still repeat its choice.
        return self.packing.pack("mode keys", _UNSEEDED.keys(self.numbers)[:, None])

    def stream(self, purpose: str) -> int:
        """Return the number of this step's stream of random numbers for one of STREAMS."""
        return len(STREAMS) * self.step + STREAMS.index(purpose)

    def uniform(self, purpose: str, n_rows: int) -> np.ndarray:
        """Return packed uniform numbers that depend on the seed, examinee and step alone."""
        out = self.packing.buffer(purpose, n_rows)
        choice.draw(self.keys, self.stream(purpose), out)
        return out

    def name(self, examinee: int) -> str:
        """Return how to name the examinee in this row in a message."""
        if self._draws is None:
            items = self.bank.items[self.given[examinee, : self.step]].tolist()
            return f"with the scores {self.answers[examinee, : self.step].tolist()} on {items}"
        number = self.numbers[examinee]
        return repr(plain(number if self._labels is None else self._labels[number]))

    def close(self, items: np.ndarray) -> None:
        """Withdraw `items`, examinees x columns of positions, from those available."""
        choice.close_items(items, items.shape[1], self.packing.cells(self.available))

    def offer_only(self, offered: np.ndarray) -> None:
        """Withdraw the items that are false in `offered`, examinees x items."""
        self.available &= self.packing.pack("offered", offered)

    def record(self, items: np.ndarray, responses: np.ndarray, first: int) -> None:
        """Give each examinee an item; `responses` has the answers of the numbers from `first`."""
        items, latest = items.reshape(-1, 1), np.empty((self.n, 1), np.int8)
        rows, available = self.numbers - first, self.packing.cells(self.available)
        choice.record_answers(
            items, rows, responses, self.step, self.given, self.answers, latest, available
        )
        self.step += 1
        self._latest = items, latest

    def take(self, rows: np.ndarray) -> None:
        """Go on with these rows, which may repeat, and number them afresh."""
        same = len(rows) == self.n and np.array_equal(rows, np.arange(self.n))
        self.n, self.numbers, self.mode_chance = len(rows), np.arange(len(rows)), None
        if same:
            return
        self.given, self.answers = self.given.take(rows, axis=0), self.answers.take(rows, axis=0)
        self.notes = {name: array.take(rows, axis=0) for name, array in self.notes.items()}
        self._latest = self._estimates = None
        self.packing.resize(self.n)
        for likelihood in (self._patterns, self._ability):
            if likelihood:
                likelihood.take(rows)
        self._open_items()
        if self.feasibility:
            self.feasibility.reopened(self)

    def make_room(self) -> None:
        """Widen `given` and `answers` if they have no column for another step."""
        if self.step == self.given.shape[1]:
            width = min(self.length or 2 * self.step + 16, self.n_items + 1)
            for name in ("given", "answers"):
                wider = np.empty((self.n, max(width, self.step + 1)), getattr(self, name).dtype)
                wider[:, : self.step] = getattr(self, name)
                setattr(self, name, wider)

    def append(self, items: np.ndarray, scores: np.ndarray) -> None:
        """Add one item and its score to each row."""
        self.make_room()
        self._latest = items[:, None].astype(np.int32), scores[:, None].astype(np.int8)
        self.given[:, self.step], self.answers[:, self.step] = items, scores
        self.close(self._latest[0])
        self.step += 1

    def retire(self, endings: list[tuple[str, np.ndarray]]) -> np.ndarray:
        """End the tests marked under each reason; return the old row of each examinee who stays.

        The last examinees change places with those leaving, so the cost follows the number leaving,
        and the `numbers`, `given` and `answers` that the block was made with stay whole.
        """
        leaving = np.zeros(self.n, bool)
        for reason, marked in endings:
            self.ended.append((self.numbers[marked & ~leaving], reason))
            leaving |= marked
        n = self.n - int(np.count_nonzero(leaving))
        rows = np.arange(n)
        if n == self.n:
            return rows
        target, source = np.flatnonzero(leaving[:n]), n + np.flatnonzero(~leaving[n:])
        rows[target] = source
        for array in (self.numbers, self.given, self.answers):
            array[target], array[source] = array[source], array[target]
        for array in self.notes.values():
            array[target] = array[source]
        self.numbers, self.given, self.answers = self.numbers[:n], self.given[:n], self.answers[:n]
        self._latest = self._estimates = None
        self.mode_chance = None if self.mode_chance is None else self.mode_chance[rows]
        self.notes = {name: array[:n] for name, array in self.notes.items()}
        self.packing.move(self.available, source, target)
        for likelihood in (self._patterns, self._ability):
            if likelihood:
                likelihood.move(source, target, n)
        self.packing.resize(n)
        self.n, self.available = n, self.available[: self.packing.n_tiles]
        self.__dict__.pop("keys", None)
        return rows

    def end_all(self, reason: str) -> None:
        """End every test that is still running."""
        self.ended.append((self.numbers, reason))
        self.n, self.numbers = 0, self.numbers[:0]

    def end_reason(self) -> str:
        """Return why the test of a block of one ended."""
        return next(reason for numbers, reason in self.ended if len(numbers))
