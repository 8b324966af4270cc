"""Marginal maximum likelihood for item response models of one ability.

The nodes follow the groups' distributions, whose means and spreads are estimated in every cycle.
Those of the reference group are then, as far as the model leaves them open, absorbed into the
items. That parameter expansion (Liu, Rubin and Wu 1998) removes the slowest directions of EM on a
long test. A user's model has no rule for it, and goes by :mod:`.expansion`.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import numpy as np

from ..models.ability import Ability
from ..models.fisher_scoring import Penalty
from ..models.population_fitting import NormalFamily
from ..models.quadrature import count_nodes, count_supports, widest_spacing
from ..models.sample import ANSWERED, BaseSample
from ..models.slope_intercept import (
    MAX_SLOPE,
    AsymptotePriors,
    SlopeIntercept,
    score_moments,
)
from .em import Control, Expectation, LatentModel, Run, Stage
from .expansion import maximise_with_scale
from .irt_expectation import EStep
from .irt_items import IRTItems
from .rough_ability import RoughStatistics, rough_statistics
from .shared_sums import SharedSums

_MOST_NODES = 1216
_CACHED, _STRIPPED = 200_000, 8_000_000  # numbers in a table of shared sums
# A calibration's nodes may drift this far past the widest spacing before it starts anew on others.
_LOOSER = 1.1
_PROBES = np.linspace(-1, 1, 25)
# Interpolation pays where it replaces this many nodes by one.
_SAVING = 2.2
_ROUGH_SLOPES = 0.9
# Fewer examinees say less about their population than the prior of a fixed bank does.
FEW_EXAMINEES = 10


class IRTModel(LatentModel[Ability]):
    """Items that measure one ability, which is normal in each group.

    A population is a mean and a standard deviation. EM runs on the scale that the prior of `part`
    makes standard, so that its bounds suit a fixed bank on any scale.

    Parameters
    ----------
    samples, part, free
        As in :class:`LatentModel`.
    priors : AsymptotePriors
    keys : ndarray, optional
        The best category of each nominal item, or -1, which tells high ability from low.

    Attributes
    ----------
    free_moments : groups x 2
        Whether each mean, and each standard deviation, is estimated.
    penalties : list
        The normal prior of each batch of items, or None.
    """

    items: IRTItems

    def __init__(
        self,
        samples: Sequence[BaseSample],
        part: Ability,
        free: np.ndarray,
        priors: AsymptotePriors = AsymptotePriors(),  # noqa: B008
        keys: np.ndarray | None = None,
    ) -> None:
        super().__init__(samples, part, free)
        self.priors, self.keys = priors, keys
        self.population = NormalFamily(least_sd=0.01 if len(samples) == 1 else 0.1)
        self._sums: dict[int, list[SharedSums | None]] = {}
        self._arrange_items()
        forms = [batch.form for batch in self.items.batches]
        built_in = [form for form in forms if isinstance(form, SlopeIntercept)]
        self.anchored = not free.all()
        self.rescalable = not self.anchored and len(built_in) == len(forms)
        self.free_moments = np.full((len(samples), 2), self.size >= FEW_EXAMINEES or free.all())
        if not self.anchored:
            self.free_moments[0] = False, any(form.held_slope for form in built_in)

    def _arrange_items(self) -> None:
        part = self.part.take(self.item_of) if self.freed.any() else self.part
        self.items = IRTItems(part, self.free[self.item_of], self.priors)
        self.penalties: list[Penalty | None] = [None] * len(self.items.batches)

    def _take_rows(self, model: Self, items: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.items.from_table(model.items.to_table(items)[rows])

    @property
    def n_parameters(self) -> int:
        """The number of estimated parameters."""
        return self.items.n_parameters + int(self.free_moments.sum())

    def answered(self) -> np.ndarray:
        """Return the weighted number of answers: groups x items."""
        return np.array([sample.counts[1] for sample in self.samples])

    def log_prior(self, items: np.ndarray) -> float:
        """Return the log density of the priors on the asymptotes."""
        return 0.0 if self.items.sufficient else self.items.log_prior(items)

    @property
    def ordered(self) -> np.ndarray:
        """Whether each item's higher scores should go with higher ability."""
        ordered = np.empty(len(self.item_of), bool)
        for batch in self.items.batches:
            ordered[batch.rows] = batch.form.ordered
        return ordered[: len(self.free)]

    @functools.cached_property
    def rough(self) -> RoughStatistics:
        """Each item's relation to a rough ability."""
        keys = np.full(len(self.free), -1) if self.keys is None else self.keys.copy()
        for batch in self.items.batches:
            if not (batch.estimated or batch.form.ordered):
                slopes = np.hsplit(batch.of(self.items.lower), 2)[1]
                keys[batch.rows] = np.pad(slopes, [(0, 0), (1, 0)]).argmax(axis=1)
        return rough_statistics(self.samples, self.part.n_categories, self.ordered, keys)

    def start(self) -> Run:
        """Return starting values for the items, and standard normal populations."""
        counts, covariances, _ = self.rough
        items = self.items.start(counts[self.item_of], covariances[self.item_of])
        return Run(items, np.tile([0.0, 1.0], (len(self.samples), 1)))

    def resolution(self, run: Run, margin: float = 0.85) -> tuple[int, int]:
        """Return how many nodes make every row's integral right, and how many points support them.

        Both are taken at `margin` times the spacing that calls for new ones.
        """
        low, high = self.population.span(run.populations)
        middle, reach = (low + high) / 2, (high - low) / 4
        information, slopes = self.items.information(run.items, middle + reach * _PROBES)
        most = 0.0
        for sample, rows in zip(self.samples, self.copies, strict=True):
            own = information[rows]
            at_peak = own[:, (sample.counts[1] @ own).argmax()].copy()
            by_row = at_peak.sum() if sample.complete else sample.sum_by_row(at_peak, ANSWERED)
            most = max(most, by_row.max())
        spacing = widest_spacing(most, slopes.max(), run.populations[:, 1].min())
        n_nodes = min(count_nodes(high - low, margin * _LOOSER * spacing), _MOST_NODES)
        return n_nodes, count_supports(high - low, slopes.max() / margin)

    def e_step(self, run: Run, n_jobs: int | None) -> EStep:
        """Return the E-step on a quadrature that suits `run`."""
        n_nodes, n_supports = self.resolution(run)
        # A user's curves need not be smooth, and sums of slopes cost little on any nodes.
        if self.part.own or self.items.sufficient or n_nodes < _SAVING * n_supports:
            n_supports = 0
        elif not (run.n_steps or any(self.penalties)):
            # Rough slopes are low, and here more nodes cost less than a late restart.
            n_nodes = min(count_nodes(n_nodes, _ROUGH_SLOPES), _MOST_NODES)
        # The table should stay in the cache, unless it is read in strips.
        size = (_STRIPPED if n_supports else _CACHED) >> (n_nodes - 1).bit_length()
        if size not in self._sums:
            n_levels = 1 if self.items.sufficient else self.items.n_categories
            self._sums[size] = [
                None if n_levels == 1 and sample.complete else SharedSums(sample, size, n_levels)
                for sample in self.samples
            ]
        data = self.samples, self._sums[size], self.copies
        return EStep(self.items, *data, n_nodes, n_supports, n_jobs)

    def maximise(
        self, items: np.ndarray, populations: np.ndarray, expectation: Expectation
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take the M-step, and leave the moments that are not free at 0 and 1."""
        moments, penalties = self._moments(expectation), self.penalties
        if self.rescalable:
            mean, sd = moments[0, 0], 1.0 if self.free_moments[0, 1] else moments[0, 1]
            items = self.items.maximise(items, expectation, penalties)
            return self.items.rescale(items, mean, sd), (moments - (mean, 0.0)) / sd
        moments = np.where(self.free_moments, moments, (0.0, 1.0))
        if self.anchored:
            return self.items.maximise(items, expectation, penalties), moments
        given = self.items, items, expectation, penalties
        return maximise_with_scale(*given, (populations, moments), self.free_moments)

    def _moments(self, expectation: Expectation) -> np.ndarray:
        return self.population.maximise(expectation.mass, expectation.nodes)

    def stage(self, run: Run, previous: "_Quadrature | None", control: Control) -> Stage:
        """Return EM on nodes that are close enough for the items as they now are."""
        if previous is not None and previous.fine_enough:
            return _Quadrature(self, previous.e_step, run)
        return _Quadrature(self, self.e_step(run, control.n_jobs), run)

    def trends(self, run: Run, muted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each item's sum of products of score and ability, and a bound on its variance."""
        expectation = run.expectation
        if muted is not None:
            expect = self.e_step(run, 1)
            expectation = expect(run.items, run.populations, muted[self.item_of])
        nodes, (products, variances) = expectation.nodes, np.zeros((2, len(self.item_of)))
        for batch, counts in zip(self.items.batches, expectation.counts, strict=True):
            if batch.form.ordered:
                counts = counts if counts.ndim == 2 else score_moments(counts, nodes)
                x = np.arange(1.0, batch.form.n_categories)
                numbers, sums, seen = (
                    counts[:, : len(x)],
                    counts[:, len(x) :],
                    counts[:, 2 * len(x) :],
                )
                n, score, ability = seen.sum(axis=1) + 1e-300, numbers @ x, seen @ nodes
                products[batch.rows] = sums[:, : len(x)] @ x - score * ability / n
                squares = (numbers @ x**2 - score**2 / n) * (seen @ nodes**2 - ability**2 / n)
                variances[batch.rows] = squares / n
        return np.bincount(self.item_of, products), np.bincount(self.item_of, variances)

    def steep(self, run: Run) -> np.ndarray:
        """Return whether each item has a slope near its bound."""
        steep = np.zeros(len(self.free), bool)
        for batch in self.items.batches:
            if batch.estimated and isinstance(batch.form, SlopeIntercept):
                slopes = batch.of(run.items)[:, batch.form.slopes] * run.populations[0, 1]
                steep[self.item_of[batch.rows[np.abs(slopes).max(axis=1) > 0.9 * MAX_SLOPE]]] = True
        return steep

    def moments(self, run: Run, group: int | None = None) -> tuple[float, float]:
        """Return the mean and the standard deviation of a group, or of all, on the bank's scale."""
        mean, sd = run.populations[group or 0]
        if group is None and len(self.samples) > 1:
            (means, sds), shares = run.populations.T, self.sizes / self.size
            mean = shares @ means
            sd = np.sqrt(shares @ (sds**2 + (means - mean) ** 2))
        return float(self.part.mean + self.part.sd * mean), float(self.part.sd * sd)

    def to_part(self, run: Run, group: int | None = None) -> Ability:
        """Return a group's items and prior; or the reference's items and everybody's prior."""
        parameters = self.items.to_bank(run.items)[self.copies[group or 0]]
        mean, sd = self.moments(run, group)
        return dataclasses.replace(self.part, parameters=parameters, mean=mean, sd=sd)


class _Quadrature(Stage):
    """EM on a given number of nodes."""

    def __init__(self, model: IRTModel, e_step: EStep, run: Run) -> None:
        self.model, self.e_step, self.fine_enough = model, e_step, True
        # Nodes that have grown too far apart are noticed early, before they can slow EM down.
        self.max_steps = 30 + 2 * run.n_steps
        if e_step.n_supports:  # abilities are then all but known, which leaves EM no flat ridge
            self.n_cycles = 1

    def expect(self, items: np.ndarray, populations: np.ndarray) -> Expectation:
        return self.e_step(items, populations)

    def maximise(
        self, items: np.ndarray, populations: np.ndarray, expectation: Expectation
    ) -> tuple[np.ndarray, np.ndarray]:
        # On a long test the E-step is dear, and without priors the scoring steps set the pace.
        if self.e_step.n_supports and not any(self.model.penalties):
            items = self.model.items.maximise(items, expectation, self.model.penalties)
        return self.model.maximise(items, populations, expectation)

    def review(self, run: Run) -> Run:
        (n_nodes, n_supports), e_step = self.model.resolution(run, margin=1), self.e_step
        supported = not e_step.n_supports or n_supports <= e_step.n_supports
        self.fine_enough = supported and n_nodes <= e_step.n_nodes
        return run._replace(converged=run.converged and self.fine_enough)
