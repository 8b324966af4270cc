"""Updating a model of ability: what the bank knows of each item is its prior for the new answers.

That prior is normal, and centred on the item's parameters. Its precision is the information of the
earlier answers, which the bank's tally gives, plus that of the distribution of like items. The new
examinees' population is estimated, so the priors alone hold the scale.
"""

import dataclasses

import numpy as np

from ..models.ability import Ability
from ..models.fisher_scoring import Penalty
from ..models.quadrature import normal_quadrature
from ..models.sample import BaseSample
from ..models.slope_intercept import SlopeIntercept
from .em import Expectation, Run
from .irt import FEW_EXAMINEES, IRTModel
from .irt_items import ItemBatch
from .pooled_irt import ParameterPrior, PooledIRT

_PRIOR_ROUNDS = 4


class UpdatedIRT(PooledIRT):
    """New examinees' answers to the items of `part`, of which the `free` ones have a tally."""

    def __init__(self, samples: list[BaseSample], part: Ability, free: np.ndarray) -> None:
        assert part.tally is not None
        # Whatever prior the bank has been given since, its examinees make the scale standard.
        _, mean, sd = add_tallies(part.tally[free])
        super().__init__(IRTModel(samples, part.with_prior(mean, sd), free))
        self.rescalable, self.free_moments[:] = False, self.size >= FEW_EXAMINEES
        self._earlier = (part.tally - (0, mean, 0)) / (1, sd, sd)
        # What keeps a graded item's thresholds apart is in the parameters already.
        batches = [b._replace(form=getattr(b.form, "plain", b.form)) for b in self.items.batches]
        known = [b.form.from_bank(part.parameters[b.rows, : len(b.names)]) for b in batches]
        point = np.concatenate(known, axis=None).clip(self.items.lower, self.items.upper)
        self.items.batches, self._start = batches, Run(point, self._start.populations)
        self._n_slopes = 0.0  # how many the new answers in effect estimate
        for place, prior in self._priors.items():
            self.penalties[place] = self._posterior(batches[place], prior)

    def _posterior(self, batch: ItemBatch, prior: ParameterPrior) -> Penalty:
        """Return what was known of a batch's parameters before the new answers."""
        form, parameters = batch.form, batch.of(self._start.items)
        n, means, sds = self._earlier[batch.rows].T[:, :, None]
        nodes, _ = normal_quadrature(64)
        squares = ((nodes - means) / np.maximum(sds, nodes[1] - nodes[0])) ** 2
        shares = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
        answers = n * shares / shares.sum(axis=1, keepdims=True)
        counts = form.summarise(answers[:, None] * form.probabilities(parameters, nodes), nodes)
        information = form.derivatives(parameters, counts, nodes)[1]
        for _ in range(_PRIOR_ROUNDS):
            # At the posterior's peak the answers pulled as hard as the prior did.
            centre, precision = prior.penalty(len(parameters), 1.0)
            pull = np.einsum("ipq,iq->ip", precision, parameters - centre)
            prior.learn(parameters, pull, information)
        precision = information + prior.penalty(len(parameters), 1.0).precision
        if isinstance(form, SlopeIntercept) and form.held_slope is None:
            ratios = self.efficiency * self.answered()[0, batch.rows, None] / n
            new = ratios[:, :, None] * information
            shares = np.linalg.solve(new + precision, new).diagonal(axis1=1, axis2=2)
            self._n_slopes += shares[:, form.slopes].sum()
        return Penalty(parameters, precision / self.efficiency)

    def _moments(self, expectation: Expectation) -> np.ndarray:
        """Return the moments as if the slopes were integrated out, by Laplace's approximation.

        The answers tell only the products of slopes and spread. At the joint mode the slopes would
        be too flat, and the scale would stretch by some percent.
        """
        moments, n = super()._moments(expectation), self.efficiency * self.size
        moments[:, 1] *= np.sqrt(n / (n + self._n_slopes))
        return moments

    def to_part(self, run: Run, group: int | None = None) -> Ability:
        """Return the items, with the earlier and the new answers in their tally."""
        part, earlier = IRTModel.to_part(self, run), self.part.tally
        assert earlier is not None
        return dataclasses.replace(part, tally=add_tallies(np.array([earlier, self.tally(run)])))


def add_tallies(tallies: np.ndarray) -> np.ndarray:
    """Return the number, mean and standard deviation of sets of examinees, along the first axis."""
    n, means, sds = np.moveaxis(tallies, -1, 0)
    shares = n / n.sum(axis=0)
    mean = (shares * means).sum(axis=0)
    variance = (shares * (sds**2 + (means - mean) ** 2)).sum(axis=0)
    return np.stack([n.sum(axis=0), mean, np.sqrt(variance)], axis=-1)
