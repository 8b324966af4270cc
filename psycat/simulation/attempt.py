"""What a user's function sees when it decides how simulated examinees answer."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._util.checks import plain
from .._util.settings import function_name
from .._util.types import Matrix
from ..models.bank import ItemBank
from .answer_kernels import to_offsets
from .answers import ByAbility, ByPattern, uniforms
from .true_values import check_alpha, check_theta


@dataclass(frozen=True, eq=False)
class Attempt:
    """Some simulated examinees, each about to answer one item.

    A function that is passed as ``respond=`` gets an attempt at every step, and returns a score
    from 0 for each examinee. It can so model careless or lucky answers, cheating, running out of
    time and items that depend on each other. Its randomness should come from the methods here, so
    that the results repeat and all rules meet the same examinees.

    Attributes
    ----------
    bank : ItemBank
        The true bank.
    step : int
        The number of answers so far. :func:`generate_responses` goes through the bank in order.
    length : int or None
        The test's maximum length.
    examinee : numpy.ndarray
        Each examinee's position in the run.
    item : numpy.ndarray
        The position in ``bank.items`` of each examinee's item.
    score : numpy.ndarray
        The score that each would get under the bank's model.
    given, answers : numpy.ndarray
        Examinees x `step`: the items so far, and the scores on them.

    See Also
    --------
    simulate, generate_responses

    Examples
    --------
    One examinee in five runs out of time, and guesses the last three items:

    >>> import numpy as np, psycat
    >>> def speeded(attempt):
    ...     rushed = (attempt.uniform("slow") < 0.2) & (attempt.step >= attempt.length - 3)
    ...     return np.where(rushed, attempt.uniform("guess", attempt.item) < 0.25, attempt.score)
    >>> bank = psycat.random_bank(n_items=10, model="2pl", rng=0)
    >>> answers, _ = psycat.generate_responses(bank, 1000, theta=9, respond=speeded, rng=0)
    >>> (answers.mean() < 0.9).tolist()[-4:]
    [False, True, True, True]

    The first five items share a passage, and the last five another. Examinees of one ability then
    answer alike within a passage only:

    >>> def testlets(attempt):
    ...     effect = 2 * attempt.normal("passage", attempt.item // 5)
    ...     return attempt.score_at(theta=attempt.theta + effect)
    >>> bank = psycat.ItemBank.irt(a=1.5, b=np.zeros(10))
    >>> answers, _ = psycat.generate_responses(bank, 1000, theta=0, respond=testlets, rng=0)
    >>> (answers.corr().iloc[0, [4, 5]] > 0.3).tolist()
    [True, False]
    """

    bank: ItemBank
    step: int
    length: int | None
    examinee: np.ndarray
    item: np.ndarray
    score: np.ndarray
    given: np.ndarray
    answers: np.ndarray
    _keys: np.ndarray = field(repr=False)
    _codes: np.ndarray | None = field(repr=False)
    _theta: np.ndarray | None = field(repr=False)
    _groups: np.ndarray | None = field(repr=False)

    @property
    def alpha(self) -> np.ndarray:
        """The true patterns, examinees x attributes."""
        if self._codes is None:
            raise ValueError("these examinees have true abilities, and no patterns")
        return self.bank.diagnosis.patterns.levels_of(self._codes)

    @property
    def theta(self) -> np.ndarray:
        """The true abilities."""
        if self._theta is None:
            raise ValueError("these examinees answer from their patterns, and have no given theta")
        return self._theta

    @property
    def group(self) -> np.ndarray:
        """The name of each examinee's group."""
        if self._groups is None:
            raise ValueError("these examinees have no groups: pass population=psycat.Groups(...)")
        return self._groups

    def uniform(self, name: str, index: ArrayLike = 0) -> np.ndarray:
        """Return a uniform number for each examinee, the same whenever `name` and `index` are.

        So ``uniform("careless")`` is a trait that lasts through the test, and
        ``uniform("slip", attempt.item)`` is new for each item. `index` holds whole numbers from 0.
        """
        numbers = np.asarray(index)
        if numbers.dtype.kind not in "biu" or numbers.shape not in ((), self.item.shape):
            raise ValueError("index must be a whole number, or one for each examinee")
        stream = np.uint64(zlib.crc32(str(name).encode()) + 1 << 24)
        return uniforms(self._keys ^ stream, to_offsets(numbers))

    def normal(self, name: str, index: ArrayLike = 0) -> np.ndarray:
        """Return standard normal numbers as :meth:`uniform` does, such as a testlet's effect."""
        from scipy.special import ndtri

        return np.asarray(ndtri(self.uniform(name, index) + 2.0**-53))

    def score_at(
        self, *, alpha: Matrix | None = None, theta: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the scores that the examinees would get with other patterns, or abilities."""
        if (alpha is None) == (theta is None):
            raise ValueError("give either alpha or theta")
        items, column = np.unique(self.item, return_inverse=True)
        rows = pd.RangeIndex(len(column))
        if alpha is None:
            scores = ByAbility(self.bank, items)(self._keys, check_theta(theta, self.bank, rows))
        else:
            scores = ByPattern(self.bank, items)(self._keys, check_alpha(alpha, self.bank, rows))
        return np.asarray(scores[rows, column])


Respond: TypeAlias = Callable[[Attempt], ArrayLike]


def ask(respond: Respond, attempt: Attempt) -> np.ndarray:
    """Return the scores that `respond` gives, if the items have them."""
    scores, name = np.asarray(respond(attempt)), function_name(respond)
    if scores.shape != attempt.item.shape or scores.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must return a score for each of the {len(attempt.item):,} examinees, but "
            f"returned {scores.dtype} of shape {scores.shape}"
        )
    bank = attempt.bank
    highest = bank.n_categories[attempt.item] - 1
    if (bad := ~((scores >= 0) & (scores <= highest) & (scores % 1 == 0))).any():
        row = bad.argmax()
        raise ValueError(
            f"{name} returned {plain(scores[row])!r} for item "
            f"{plain(bank.items[attempt.item[row]])!r}, whose scores are 0 to {highest[row]}"
        )
    return scores
