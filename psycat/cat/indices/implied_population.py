"""The population of patterns that a bank's two models imply between them.

Both describe the same answers of the same people. So at each ability there are rates of mastery
under which the diagnostic model predicts the items best as the logistic model does. Attributes are
taken as independent at one ability, and the abilities are mixed by their normal prior.
"""

import numpy as np

from ..._compiled.lanes import LANES
from ...models.bank import ItemBank
from ...scoring import lattice
from ...scoring.pattern_tables import PatternTables
from .tsallis_kernels import mix_patterns

SWEEPS = 10
LEAST_RATE = 0.01


def implied_population(bank: ItemBank) -> np.ndarray:
    """Return the share of each permitted pattern."""
    patterns = bank.diagnosis.patterns
    nodes, shares = np.polynomial.hermite_e.hermegauss(LANES)
    bits = 1 << np.arange(patterns.n_attributes)
    needs, out = patterns.with_prerequisites(bits) ^ bits, np.empty(len(patterns))
    rates = _mastery_rates(bank, bank.theta_mean + bank.theta_sd * nodes)
    mix_patterns(patterns.codes, needs, rates[None], (shares / shares.sum())[None, None], out)
    return out


def _mastery_rates(bank: ItemBank, theta: np.ndarray) -> np.ndarray:
    """Return P(mastery | prerequisites, ability), bits x abilities, by least squares.

    Predictions are linear in each rate, so each has a closed form given the others.
    """
    tables, curves = bank.derived(PatternTables), bank.ability.probabilities(theta)
    scores = np.arange(curves.shape[1])
    wanted = curves[scores < bank.n_categories[:, None]] if tables.by_score else curves[:, 1]
    counted = bank.in_use[tables.item_of_table, None]
    subsets = tables.patterns.codes[tables.lattice.subsets]
    rates = np.full((tables.q.shape[1], LANES), 0.5)
    holds = (subsets >> np.arange(len(rates))[:, None] & 1).astype(bool)[:, :, None]
    moments = np.repeat(0.5 ** holds.sum(axis=0), LANES, axis=1)
    both = np.empty((2, *wanted.shape))
    for _ in range(SWEEPS):
        for rate, held in zip(rates, holds, strict=True):
            lattice.means(tables.p, np.stack([moments, moments * held / rate]), both)
            now, slope = both[0], both[1] * counted
            step = ((wanted - now) * slope).sum(axis=0) / ((slope**2).sum(axis=0) + 1e-12)
            fitted = np.clip(rate + step, LEAST_RATE, 1 - LEAST_RATE)
            moments *= np.where(held, fitted / rate, 1)
            rate[:] = fitted
    return rates
