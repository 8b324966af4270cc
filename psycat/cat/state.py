"""What a user's own index or stopping rule sees."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..models.bank import ItemBank
from ..scoring import lattice
from .block import Block


class State:
    """A block of examinees who have all answered the same number of items, as NumPy arrays.

    Your own index is a function of a state that returns examinees x items values, larger being
    better; your own stopping rule returns one boolean an examinee. Arrays are worked out when
    first read. A state is valid only during the call, which may come from several threads.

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

    Examples
    --------
    >>> import numpy as np, psycat
    >>> def variance(state):
    ...     return state.mean(np.square) - state.mean() ** 2
    >>> bank = psycat.ItemBank.dina([[1, 1], [1, 0]], guess=0.1, slip=0.1)
    >>> psycat.select(bank, method=variance)
    1
    """

    def __init__(self, block: Block) -> None:
        self._block = block
        self.bank, self.n, self.step, self.length = block.bank, block.n, block.step, block.length

    @cached_property
    def administered(self) -> np.ndarray:
        """The positions of the items answered, examinees x steps."""
        return self._block.given[:, : self.step].copy()

    @cached_property
    def correct(self) -> np.ndarray:
        """The answers to those items, examinees x steps."""
        return self._block.answers[:, : self.step].copy()

    @cached_property
    def available(self) -> np.ndarray:
        """Whether each item may come next, examinees x items. psycat enforces this itself."""
        return self._block.packing.unpack(self._block.available)

    @cached_property
    def posterior(self) -> np.ndarray:
        """The posterior, examinees x patterns."""
        return self._block.packing.unpack(self._block.patterns.posterior())

    @cached_property
    def mode(self) -> np.ndarray:
        """Each examinee's most probable pattern, as a column of `posterior`."""
        codes = self._block.packing.flat(self._block.patterns.mode()).astype(np.int64)
        return self.bank.diagnosis.patterns.positions(codes)

    @cached_property
    def mastery(self) -> np.ndarray:
        """The probability of mastery, examinees x attributes."""
        return self._block.patterns.mastery()

    @property
    def probabilities(self) -> np.ndarray:
        """The probability of a right answer, items x patterns."""
        return self.bank.derived(_dense_probabilities)

    @cached_property
    def patterns(self) -> np.ndarray:
        """The patterns as zeros and ones, patterns x attributes."""
        return self.bank.diagnosis.patterns.alpha.copy()

    @property
    def q(self) -> np.ndarray:
        """The Q-matrix, items x attributes."""
        return self.bank.diagnosis.q

    @cached_property
    def theta(self) -> np.ndarray:
        """Each examinee's EAP estimate of ability."""
        return self._block.packing.flat(self._block.ability.theta()).copy()

    @cached_property
    def theta_se(self) -> np.ndarray:
        """The standard error of `theta`."""
        return self._block.ability.se().copy()

    @property
    def a(self) -> np.ndarray:
        """Each item's slope."""
        return self.bank.ability.a

    @property
    def b(self) -> np.ndarray:
        """Each item's difficulty."""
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
        self, function: Callable[[np.ndarray], np.ndarray] | None = None, weights: Any = None
    ) -> np.ndarray:
        """Return the posterior mean of ``function(p)``, examinees x items.

        This equals ``weights @ function(probabilities).T`` without forming that table, so it is
        fast at any K.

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
        lattice.means(table, masses, block.values("user mean"))
        return block.packing.unpack(block.values("user mean"))

    def index(self, method: Any, **options: Any) -> np.ndarray:
        """Return the values of another index, examinees x items, to build on."""
        from .rules import as_rule  # which imports this module, to call users' functions

        rule = as_rule(method, options)
        rule.check(self.bank, self.length)
        return self._block.packing.unpack(rule.values(self._block))


def _dense_probabilities(bank: ItemBank) -> np.ndarray:
    dense = bank.probabilities().to_numpy().view()
    dense.flags.writeable = False
    return np.asarray(dense)
