"""The examinees of a simulation: generated ones, or real ones whose answers are replayed."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._util.checks import Seed, check_count, plain
from .._util.types import Answers, ByLabel, Matrix
from ..cat.block import Block, Draws
from ..models.bank import ItemBank, check_bank, check_parametric
from ..models.populations import Prior
from ..models.responses import Responses, SparseResponses, check_any_responses
from ..scoring.likelihood import AbilityLikelihood, Likelihood, every_item
from ..scoring.packing import Packing, split
from . import true_values
from .answers import ByAbility, ByPattern
from .attempt import Attempt, Respond, ask
from .groups import Groups
from .true_values import Source

MAX_EXAMINEES = 100_000_000
MAX_ANSWERS = 4_000_000_000
_ANSWERS_AT_ONCE = 1 << 22


class GeneratingModel(NamedTuple):
    """A bank whose posterior over patterns, times `weights` if there are any, is the true one."""

    bank: ItemBank
    weights: np.ndarray | None

    def probability(self, alpha: np.ndarray, likelihood: Likelihood) -> np.ndarray:
        """Return the probability of each examinee's `alpha`, given their `likelihood` in `bank`."""
        assert likelihood.patterns
        patterns = self.bank.diagnosis.patterns
        posterior = likelihood.packing.unpack(likelihood.patterns.posterior())
        if self.weights is not None:
            posterior *= self.weights
        chosen = patterns.positions(patterns.codes_of(alpha))
        own = posterior[np.arange(len(chosen)), chosen] * (chosen >= 0)
        return np.asarray(own / posterior.sum(axis=1))


class Examinees:
    """Who takes the tests, what is true of them, and how they answer every item.

    The arguments are those of :func:`psycat.simulate`, and `bank` is the true one.

    Attributes
    ----------
    codes, theta : numpy.ndarray or None
        The true patterns and abilities, where they were given or drawn.
    groups : numpy.ndarray or None
        The name of each examinee's group, if the population has groups.
    """

    def __init__(
        self,
        bank: ItemBank,
        n: int | None = None,
        responses: Answers | None = None,
        population: Source = None,
        alpha: Matrix | str | None = None,
        theta: ByLabel | None = None,
        rng: Seed = None,
        respond: Respond | None = None,
    ) -> None:
        self.bank, self.respond = check_bank(bank), respond
        generator = np.random.default_rng(rng)
        self.draws = Draws(seed=Draws(generator).seed)  # first, as in select and a live test
        self._answer_draws = Draws(seed=Draws(generator).seed)
        self._responses: Responses | SparseResponses | None = None
        self._rows: np.ndarray | None = None  # of the responses, in a resample
        if not (respond is None or callable(respond)):
            raise ValueError(f"respond must be a function of a psycat.Attempt, not {respond!r}")
        if responses is not None:
            if respond is not None:
                raise ValueError("respond makes answers, and cannot go with responses to replay")
            self._responses = check_any_responses(responses, bank.items, bank.coding)
            labels = self._responses.examinees
        else:
            check_parametric(bank, "generating answers")
            if n is None and alpha is None and theta is None:
                raise ValueError(
                    "give n, the number of examinees, or their responses, alpha or theta"
                )
            labels = true_values.given_labels(alpha, theta)
            if labels is None:
                labels = pd.RangeIndex(check_count(1 if n is None else n, "n", 1, MAX_EXAMINEES))
        if n is not None and n != len(labels):
            raise ValueError(f"n is {n!r}, but {len(labels):,} examinees are given")
        self.labels, self.n = labels, check_count(len(labels), "the number of examinees")
        self.codes = None if alpha is None else true_values.check_alpha(alpha, bank, labels)
        self.theta = None if theta is None else true_values.check_theta(theta, bank, labels)

        self.population = true_values.check_population(population)
        if responses is None and alpha is None and theta is None:
            drawn = true_values.draw_true_values(self.population, bank, labels, generator)
            self.codes, self.theta = drawn
        elif isinstance(self.population, Prior):
            self.population = None
        else:
            raise ValueError(
                "population draws the true values, so it goes with neither responses, alpha nor "
                "theta"
            )
        self.groups: np.ndarray | None = None
        if isinstance(self.population, Groups):
            self.groups = np.asarray(self.population.labels(self.n), object)

    def resample(self, n: int, turn: int) -> Self:
        """Return `n` others like these, drawn with replacement, with their own random numbers."""
        generator, others = np.random.default_rng([self.draws.seed, turn]), copy.copy(self)
        rows = generator.integers(self.n, size=n)
        others.n, others.labels = n, pd.RangeIndex(n)
        others.draws, others._answer_draws = (Draws(seed=Draws(generator).seed) for _ in range(2))
        others._rows = rows if self._rows is None else self._rows[rows]
        others.codes = None if self.codes is None else self.codes[rows]
        others.theta = None if self.theta is None else self.theta[rows]
        others.groups = None if self.groups is None else self.groups[rows]
        return others

    def as_assumed(self, bank: ItemBank) -> Self:
        """Return the same examinees as they would answer if `bank` were true, where it can say."""
        says = bank.has_irt if self.codes is None else bank.has_diagnosis
        if not says or bank.is_nonparametric:
            return self
        others = copy.copy(self)
        others.bank, others.generating_model = bank, None
        return others

    def answers(self, rows: slice, out: np.ndarray | None = None) -> np.ndarray:
        """Return these examinees' scores on every item; -1 where a real one gave none.

        Generated scores are the model's, which `respond` may yet change; they go into `out`.
        """
        if self._responses is not None:
            return self._responses.matrix(rows if self._rows is None else self._rows[rows])
        keys = self._answer_draws.keys(np.arange(rows.start, rows.stop))
        if self.codes is not None:
            return self.bank.derived(ByPattern)(keys, self.codes[rows], out)
        assert self.theta is not None
        return self.bank.derived(ByAbility)(keys, self.theta[rows], out)

    def truth(self, rows: slice, answers: np.ndarray) -> dict[str, np.ndarray]:
        """Return what is known of these examinees, by result variable.

        Where the diagnostic model gave the `answers`, the true ability is the EAP from them all.
        """
        known = {} if self.groups is None else {"group": self.groups[rows]}
        if self.codes is not None:
            known["true_alpha"] = self.bank.diagnosis.patterns.levels_of(self.codes[rows])
        if self.theta is not None:
            known["true_theta"] = self.theta[rows]
        elif self._responses is None and self.bank.has_irt:
            known["true_theta"] = whole_bank_abilities(self.bank, answers)
        return known

    @cached_property
    def generating_model(self) -> GeneratingModel | None:
        """The diagnostic model and the population behind the answers, if they are known."""
        if self.codes is None or self._responses is not None or self.respond is not None:
            return None
        if isinstance(self.population, Prior):
            return GeneratingModel(self.bank, None)
        shares = true_values.pattern_shares(self.population, self.bank, self.codes)
        prior = self.bank.diagnosis.prior
        if prior is None or prior.min() < 1e-30:
            return GeneratingModel(
                self.bank if prior is None else self.bank.with_prior(None), shares
            )
        return GeneratingModel(self.bank, shares / prior)

    def responder(
        self, rows: slice, answers: np.ndarray
    ) -> Callable[[Block, np.ndarray], None] | None:
        """Return what lets `respond` change `answers` as each item is given to these examinees."""

        def respond(block: Block, picks: np.ndarray) -> None:
            past = block.given[: block.n, : block.step], block.answers[: block.n, : block.step]
            self._respond(rows, answers, block.numbers[: block.n], picks, *past, block.length)

        return None if self.respond is None else respond

    def whole_bank(self) -> np.ndarray:
        """Return everybody's scores on all items, given in the bank's order."""
        n_items = len(self.bank)
        if self.n * n_items > MAX_ANSWERS:
            raise ValueError(
                f"{self.n:,} examinees x {n_items:,} items is past the limit of {MAX_ANSWERS:,} "
                "answers: generate them in parts"
            )
        blocks = split(self.n, max(_ANSWERS_AT_ONCE // n_items, 1))
        scores = np.empty((self.n, n_items), np.int8)
        for rows in blocks:
            numbers, own = np.arange(rows.start, rows.stop), self.answers(rows, scores[rows])
            for item in range(n_items) if self.respond else ():
                past = np.broadcast_to(np.arange(item), (len(own), item)), own[:, :item]
                self._respond(rows, own, numbers, np.full(len(own), item), *past, n_items)
        return scores

    def _respond(
        self,
        rows: slice,
        answers: np.ndarray,
        numbers: np.ndarray,
        items: np.ndarray,
        given: np.ndarray,
        scores: np.ndarray,
        length: int | None,
    ) -> None:
        """Replace, among the `answers` of `rows`, those of the examinees `numbers` to `items`."""
        assert self.respond is not None
        numbers, items, given, scores = map(_read_only, (numbers, items, given, scores))
        cells, keys = (numbers - rows.start, items), self._answer_draws.keys(numbers)
        true = (None if x is None else x[numbers] for x in (self.codes, self.theta, self.groups))
        step, own = given.shape[1], answers[cells]
        attempt = Attempt(self.bank, step, length, numbers, items, own, given, scores, keys, *true)
        answers[cells] = ask(self.respond, attempt)


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def check_true_bank(
    bank: ItemBank, true_bank: ItemBank | None, responses: object = None
) -> ItemBank:
    """Return the bank that answers come from, with its items in the order of the test's `bank`."""
    check_bank(bank)
    if true_bank is None or true_bank is bank:
        return bank
    if responses is not None:
        raise ValueError("true_bank makes answers, and cannot go with responses to replay")
    true = check_bank(true_bank)
    true = true if true.items.equals(bank.items) else true.subset(bank.items)
    labelled = true.coding.labels or bank.coding.labels
    differs = true.n_categories != bank.n_categories
    differs |= true.categories.to_numpy() != bank.categories.to_numpy() if labelled else False
    if differs.any():
        item = int(differs.argmax())
        raise ValueError(
            f"item {plain(bank.items[item])!r} has the scores {true.coding.categories(item)} in "
            f"the true bank, and {bank.coding.categories(item)} in the test's. To keep the scores "
            "that a sample lacks, calibrate with categories=bank.categories"
        )
    if true.has_diagnosis and bank.has_diagnosis and not true.levels.equals(bank.levels):
        raise ValueError("the true bank must have the test's attributes and levels, in their order")
    return true


def whole_bank_abilities(bank: ItemBank, answers: np.ndarray) -> np.ndarray:
    """Return the EAP from `answers` to every item; those to items not in use do not count."""
    if not bank.in_use.all():
        answers = np.where(bank.in_use, answers, np.int8(-1))
    likelihood = AbilityLikelihood(bank, Packing(len(answers), wide=False))
    likelihood.add(every_item(answers), answers)
    return likelihood.theta().ravel()


def generate_responses(
    bank: ItemBank,
    n: int | None = None,
    *,
    population: Source = None,
    alpha: Matrix | str | None = None,
    theta: ByLabel | None = None,
    respond: Respond | None = None,
    rng: Seed = None,
) -> tuple[pd.DataFrame, pd.DataFrame | pd.Series]:
    """Let simulated examinees answer every item, under any of the bank's item models.

    Parameters
    ----------
    bank, n, population, alpha, theta, respond, rng
        As in :func:`simulate`, which with the same `rng` meets the same examinees and answers.

    Returns
    -------
    responses : pandas.DataFrame
        Examinees x items, written in the bank's :attr:`~ItemBank.categories`.
    truth : pandas.DataFrame or pandas.Series
        What the answers came from: patterns, examinees x attributes, or else abilities.

    See Also
    --------
    random_bank, calibrate

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.grm(2.0, [[-1, 0, 1], [0, 1, 2]])
    >>> psycat.generate_responses(bank, theta=[-9, 9], rng=0)[0].to_numpy().tolist()
    [[0, 0], [3, 3]]
    """
    examinees = Examinees(bank, n, None, population, alpha, theta, rng, respond)
    labels, scores = examinees.labels.rename("examinee"), examinees.whole_bank()
    responses = pd.DataFrame(scores, labels, bank.items, copy=False)
    if bank.coding.labels:
        columns = {
            j: pd.Series(bank.coding.categories(j)).to_numpy()[scores[:, j]]
            for j in range(len(bank))
        }
        responses = pd.DataFrame(columns, labels).set_axis(bank.items, axis=1)
    if examinees.codes is None:
        return responses, pd.Series(examinees.theta, labels, name="theta")
    patterns = bank.diagnosis.patterns.levels_of(examinees.codes)
    return responses, pd.DataFrame(patterns, labels, bank.attributes)
