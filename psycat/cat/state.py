"""What a user's own index or stopping rule sees."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..models.bank import ItemBank
from ..scoring import lattice
from ..scoring.posteriors import Posteriors
from .block import Block

Function = TypeVar("Function", bound=Callable[..., Any])

# What a rule may need: of the bank, of the test, and of chance.
PATTERNS, ABILITY, LENGTH = "patterns", "ability", "length"
Q_MATRIX, WEIGHTS, DIFFICULTIES = "Q-matrix", "weighted ideal responses", "difficulties"
DRAWS, MODE = "random numbers", "a draw among tied modes"


def answers_only(function: Function) -> Function:
    """Declare that your index or stopping rule depends on each examinee's answers alone.

    It then runs once for each distinct history of answers instead of once an examinee, which is
    several times as fast in a large simulation, and :func:`evaluate_exact` accepts it. It must not
    use random numbers, keep a state between calls, or let one row affect another.

    See Also
    --------
    State, evaluate_exact

    Examples
    --------
    >>> import numpy as np, psycat
    >>> @psycat.answers_only
    ... def variance(state):
    ...     return state.mean(np.square) - state.mean() ** 2
    >>> bank = psycat.random_bank(3, 30, rng=0)
    >>> own, gdi = (psycat.simulate(bank, 500, m, length=5, rng=0) for m in (variance, "gdi"))
    >>> own["administered"].equals(gdi["administered"])
    True
    """
    function.answers_only = True  # type: ignore[attr-defined]
    return function


def needs_of(function: Callable[..., Any]) -> frozenset[str]:
    """Return what a user's function may draw."""
    inner = getattr(function, "func", None)  # functools.partial
    declared = any(getattr(each, "answers_only", False) is True for each in (function, inner))
    return frozenset({MODE} if declared else {MODE, DRAWS})


class State(Posteriors):
    """A block of examinees who have all answered the same number of items, as NumPy arrays.

    Your own index is a function of a state that returns examinees x items values, larger being
    better; your own stopping rule returns one boolean an examinee. Arrays are worked out when
    first read. A state is valid only during the call, which may come from several threads. It
    has all the arrays of :class:`Posteriors` too.

    Attributes
    ----------
    bank : ItemBank
        The bank; ``bank.metadata`` holds your own facts about the items.
    n : int
        The number of examinees.
    step : int
        The number of items that each has answered.
    length : int or None
        The maximum length of the test.

    See Also
    --------
    answers_only, Counts, Posteriors

    Examples
    --------
    >>> import numpy as np, psycat
    >>> def variance(state):
    ...     return state.mean(np.square) - state.mean() ** 2
    >>> bank = psycat.ItemBank.dina([[1, 1], [1, 0]], guess=0.1, slip=0.1)
    >>> psycat.select(bank, method=variance)
    1
    """

    def __init__(self, block: Block, as_rule: Callable[..., Any]) -> None:
        self._block, self._as_rule = block, as_rule
        self.step, self.length = block.step, block.length
        super().__init__(
            block.bank, block, block.given[:, : self.step], block.answers[:, : self.step]
        )

    @cached_property
    def available(self) -> np.ndarray:
        """Whether each item may come next, examinees x items. psycat enforces this itself."""
        return self._block.packing.unpack(self._block.available)

    @cached_property
    def mode(self) -> np.ndarray:
        """Each examinee's most probable pattern, as a column of `posterior`; a tie is drawn."""
        codes = self._block.packing.flat(self._block.mode()).astype(np.int64)
        return self.bank.diagnosis.patterns.positions(codes)

    @property
    def probabilities(self) -> np.ndarray:
        """P(right), items x patterns; with polytomous items P(score), items x scores x patterns."""
        return self.bank.derived(_dense_probabilities)

    @property
    def q(self) -> np.ndarray:
        """The Q-matrix, items x attributes: what any of an item's steps requires."""
        return self.bank.diagnosis.required

    @cached_property
    def theta(self) -> np.ndarray:
        """Each examinee's ability, by the test's estimator."""
        return self._block.packing.flat(self._block.theta()).copy()

    @cached_property
    def theta_se(self) -> np.ndarray:
        """The standard error of `theta`."""
        return self._block.theta_se().copy()

    @property
    def a(self) -> np.ndarray:
        """Each item's slope."""
        return self.bank.ability.a

    @property
    def b(self) -> np.ndarray:
        """Each item's difficulty, or the mean of its steps' difficulties."""
        return self.bank.ability.b

    @property
    def c(self) -> np.ndarray:
        """Each item's lower asymptote."""
        return self.bank.ability.c

    @cached_property
    def uniform(self) -> np.ndarray:
        """Random numbers in [0, 1) that follow from `rng`, examinees x items."""
        return self._block.packing.unpack(self._block.uniform("index", len(self.bank)))

    def mean(
        self,
        function: Callable[[np.ndarray], np.ndarray] | None = None,
        weights: ArrayLike | None = None,
    ) -> np.ndarray:
        """Return the posterior mean of ``function(p)``, examinees x items.

        This equals ``weights @ function(probabilities).T`` without forming that table, so it is
        fast at any K. With polytomous items p is the probability of each score, and the result is
        examinees x items x scores, with zeros past an item's highest.

        Parameters
        ----------
        function : callable, optional
            An elementwise function of the probability of a right answer; by default p itself.
        weights : array_like, optional
            Examinees x patterns, in place of the posterior.
        """
        block, patterns = self._block, self._block.patterns
        table = patterns.tables.p if function is None else patterns.tables.recent_effects(function)
        if weights is None:
            masses = patterns.moments()
        else:
            full = np.broadcast_to(np.asarray(weights, float), (self.n, patterns.n_patterns))
            masses = patterns.moments_of("user moments", block.packing.pack("user weights", full))
        tables, out = patterns.tables, block.packing.by_row(len(patterns.tables.q))
        lattice.means_by_row(table, masses, out)
        means = out.reshape(len(out), -1)[:, : self.n]
        return (_by_score(self.bank, means) if tables.by_score else means).transpose(
            -1, *range(1 + tables.by_score)
        )

    def index(self, method: Any, **options: Any) -> np.ndarray:
        """Return the values of another index, examinees x items, to build on.

        Examples
        --------
        PWKL for each second that an item takes, which turns the choice to the quicker item:

        >>> import numpy as np, psycat
        >>> def per_second(state):
        ...     return state.index("pwkl") / np.array([60, 20])
        >>> bank = psycat.ItemBank.dina([[1], [1]], guess=[0.1, 0.2], slip=0.1)
        >>> psycat.select(bank, method="pwkl"), psycat.select(bank, method=per_second)
        (0, 1)
        """
        rule = self._as_rule(method, options)
        rule.check(self.bank, self.length)
        return self._block.packing.unpack(rule.values(self._block))


def _by_score(bank: ItemBank, rows: np.ndarray) -> np.ndarray:
    """Return rows by (item, score) as items x scores x columns, padded with zeros."""
    exists = np.arange(bank.n_categories.max()) < bank.n_categories[:, None]
    if exists.all():
        return rows.reshape(*exists.shape, -1)
    padded = np.zeros((*exists.shape, rows.shape[1]))
    padded[exists] = rows
    return padded


def _dense_probabilities(bank: ItemBank) -> np.ndarray:
    dense = bank.probabilities().to_numpy()
    dense = dense.view() if bank.diagnosis.is_dichotomous else _by_score(bank, dense)
    dense.flags.writeable = False
    return np.asarray(dense)
