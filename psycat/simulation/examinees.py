"""The examinees of a simulation: generated ones, or real ones whose answers are replayed."""

from typing import Any

import numpy as np
import pandas as pd

from .._util.alignment import unlabelled
from .._util.checks import Seed, check_count, plain
from .._util.labels import align
from ..cat.block import Draws
from ..models.bank import ItemBank, check_bank, check_parametric
from ..models.item_models import table_starts
from ..models.patterns import to_alpha, to_codes
from ..models.populations import as_population
from ..models.responses import check_responses
from ..scoring.likelihood import AbilityEvidence, every_item
from ..scoring.packing import Packing
from . import answer_kernels as kernels

MAX_EXAMINEES = 100_000_000


class Examinees:
    """Who takes the tests, what is true of them, and how they answer every item.

    The arguments are those of :func:`psycat.simulate`. A generated answer depends on the seed,
    the examinee's number and the item alone, so every rule meets the same answers.
    """

    def __init__(
        self,
        bank: ItemBank,
        n: int | None,
        responses: Any,
        population: Any,
        alpha: Any,
        theta: Any,
        rng: Seed,
    ) -> None:
        self.bank = check_bank(bank)
        generator = np.random.default_rng(rng)
        self.draws = Draws(seed=Draws(generator).seed)  # first, as in select and a live test
        self._answer_draws = Draws(seed=Draws(generator).seed)
        self._responses = None
        if responses is not None:
            self._responses, labels, _ = check_responses(responses, bank.items)
        else:
            check_parametric(bank, "generating answers")
            labels = _labels_of(alpha, theta, n)
        if n is not None and n != len(labels):
            raise ValueError(f"n is {n!r}, but {len(labels):,} examinees are given")
        self.labels, self.n = labels, check_count(len(labels), "the number of examinees")
        self._codes = None if alpha is None else self._check_alpha(alpha)
        self._theta = None if theta is None else self._check_theta(theta)

        if responses is None and alpha is None and theta is None:
            if bank.has_diagnosis:
                source = as_population("prior" if population is None else population)
                self._codes, population = source.draw(bank, self.n, generator), None
            else:
                self._theta = generator.normal(bank.theta_mean, bank.theta_sd, self.n)
        if population is not None and not (isinstance(population, str) and population == "prior"):
            raise ValueError(
                "population draws attribute patterns, so it needs a diagnostic bank and goes with "
                "neither responses, alpha nor theta"
            )

    def resample(self, n: int, turn: int) -> "Examinees":
        """Return `n` others like these, drawn with replacement, with their own random numbers."""
        generator = np.random.default_rng([self.draws.seed, turn])
        rows = generator.integers(self.n, size=n)
        responses = None if self._responses is None else self._responses[rows]
        theta = None if self._theta is None else self._theta[rows]
        codes = self._codes
        alpha = None if codes is None else to_alpha(codes[rows], len(self.bank.attributes))
        return Examinees(self.bank, n, responses, None, alpha, theta, generator)

    def answers(self, rows: slice) -> np.ndarray:
        """Return these examinees' answers to every item; -1 where a real one gave none."""
        if self._responses is not None:
            return self._responses[rows]
        keys = self._answer_draws.keys(np.arange(rows.start, rows.stop))
        out = np.empty((len(keys), len(self.bank)), np.int8)
        if self._codes is not None:
            kernels.answer_by_pattern(keys, self._codes[rows], *self.bank.derived(_lookup), out)
        elif self._theta is not None:
            kernels.answer_by_ability(keys, self._theta[rows], *self.bank.ability[:3], out)
        return out

    def truth(self, rows: slice, answers: np.ndarray) -> dict[str, np.ndarray]:
        """Return what is known of these examinees, by result variable.

        Where the diagnostic model gave the `answers`, the true ability is the EAP from them all.
        """
        known = {}
        if self._codes is not None:
            known["true_alpha"] = to_alpha(self._codes[rows], len(self.bank.attributes))
        if self._theta is not None:
            known["true_theta"] = self._theta[rows]
        elif self._responses is None and self.bank.has_irt:
            evidence = AbilityEvidence(self.bank, Packing(len(answers), wide=False))
            evidence.add(every_item(answers), answers)
            known["true_theta"] = evidence.theta().ravel()
        return known

    def _in_order(self, values: Any, name: str) -> Any:
        if isinstance(values, pd.DataFrame | pd.Series) and not values.index.equals(self.labels):
            same_size = len(values) == self.n
            if not (same_size and unlabelled(values.index, self.labels)):
                return values.iloc[align(values.index, self.labels, "examinee", name)]
        return values

    def _check_alpha(self, alpha: Any) -> np.ndarray:
        attributes, patterns = self.bank.attributes, self.bank.diagnosis.patterns
        alpha = self._in_order(alpha.to_pandas() if hasattr(alpha, "to_pandas") else alpha, "alpha")
        if isinstance(alpha, pd.DataFrame) and not unlabelled(alpha.columns, attributes):
            alpha = alpha.iloc[:, align(alpha.columns, attributes, "attribute", "alpha")]
        values = np.asarray(alpha)
        if values.shape == (self.n,) and isinstance(values[0], str):
            values = to_alpha(patterns.parse(values.tolist(), "alpha"), len(attributes))
        if values.shape != (self.n, len(attributes)):
            raise ValueError(
                f"alpha must be examinees x attributes, {(self.n, len(attributes))}, or pattern "
                f"strings, but has shape {values.shape}"
            )
        codes = to_codes(values == 1)
        bad = ~((values == 0) | (values == 1)).all(axis=1) | (patterns.positions(codes) < 0)
        if bad.any():
            raise ValueError(
                f"alpha of examinee {plain(self.labels[bad.argmax()])!r} is "
                f"{values[bad.argmax()].tolist()}: not zeros and ones that the hierarchy permits"
            )
        return codes

    def _check_theta(self, theta: Any) -> np.ndarray:
        if not self.bank.has_irt:
            raise ValueError("theta is given, but this bank has no IRT parameters")
        theta = self._in_order(theta.to_pandas() if hasattr(theta, "to_pandas") else theta, "theta")
        values = np.asarray(theta, float)
        if values.shape not in ((), (self.n,)):
            raise ValueError(f"theta must have {self.n:,} values, but has shape {values.shape}")
        values = np.broadcast_to(values, self.n).copy()
        if not np.isfinite(values).all():
            examinee = plain(self.labels[np.isfinite(values).argmin()])
            raise ValueError(f"theta of examinee {examinee!r} is not a finite number")
        return values


def _labels_of(alpha: Any, theta: Any, n: int | None) -> pd.Index:
    for given in (alpha, theta):
        given = given.to_pandas() if hasattr(given, "to_pandas") else given
        if np.ndim(given) > 0:
            labelled = isinstance(given, pd.DataFrame | pd.Series)
            return given.index if labelled else pd.RangeIndex(len(given))
    if n is None:
        raise ValueError("give n, the number of examinees, or their responses, alpha or theta")
    return pd.RangeIndex(check_count(n, "n", 1, MAX_EXAMINEES))


def _lookup(bank: ItemBank) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    q, tables = bank.diagnosis[:2]
    q_codes, q_of_item = np.unique(to_codes(q), return_inverse=True)
    return q_codes, q_of_item.astype(np.uint64), table_starts(q).astype(np.uint64), tables


def generate_responses(
    bank: ItemBank,
    n: int | None = None,
    *,
    population: Any = None,
    alpha: Any = None,
    theta: Any = None,
    rng: Seed = None,
) -> tuple[pd.DataFrame, pd.DataFrame | pd.Series]:
    """Let simulated examinees answer every item.

    Parameters
    ----------
    bank, n, population, alpha, theta, rng
        As in :func:`simulate`, which with the same `rng` meets the same examinees and answers.

    Returns
    -------
    responses : pandas.DataFrame
        Examinees x items.
    truth : pandas.DataFrame or pandas.Series
        What the answers came from: patterns, examinees x attributes, or else abilities.
    """
    examinees = Examinees(bank, n, None, population, alpha, theta, rng)
    everyone, labels = slice(0, examinees.n), examinees.labels.rename("examinee")
    responses = pd.DataFrame(examinees.answers(everyone), labels, bank.items, copy=False)
    if examinees._codes is None:
        return responses, pd.Series(examinees._theta, labels, name="theta")
    patterns = to_alpha(examinees._codes, len(bank.attributes))
    return responses, pd.DataFrame(patterns, labels, bank.attributes)
