"""Pooled estimation of a model of ability.

The items of one model and size draw their parameters, in the form in which those are estimated,
from a multivariate t distribution. Its centre and scale matrix are estimated by EM from weak
hyperpriors, with a normal approximation to each item's posterior (Mislevy 1986). The heavy tails
let an odd item keep its own values.
"""

import dataclasses
from typing import Any

import numpy as np
import scipy

from ..models.ability import Ability, ScaleError
from ..models.fisher_scoring import Form, NumericalForm, Penalty
from ..models.quadrature import normal_quadrature
from ..models.reduced_patterns import ranges
from ..models.slope_intercept import AsymptotePriors, Cumulative, SlopeIntercept
from .em import Control, Expectation, Run, Stage, run_em
from .irt import IRTModel
from .irt_items import IRTItems, ItemBatch
from .pooled_diagnosis import find_efficiency

_DEGREES = 6.0  # of freedom of the t distribution
# The hyperpriors' weights: in items for the centre and the scale, in examinees for a spread.
_CENTRE_WEIGHT, _SCALE_WEIGHT, _SPREAD_WEIGHT = 1.0, 4.0, 4.0
_LEAST_SLOPE, _LEAST_RELIABILITY = 0.01, 0.2
_FLAT = AsymptotePriors((1.0, 1.0), (1.0, 1.0))
_MOST_SKEW = 0.5  # standard deviations between a posterior's mode and its mean
_ANCHOR = 1e-3  # of the prior, which holds what an item's curves leave open
_PRIOR_STEPS, _PROJECTION_STEPS = 3, 2


class ParameterPrior:
    """The distribution of the free parameters of like items.

    Parameters
    ----------
    form : Form
    asymptotes : AsymptotePriors
    held : items x parameters
        Those of the like items that are fixed.

    Attributes
    ----------
    skew : items x parameters x 1
        What averaging over an item's posterior adds to its gradient.
    """

    def __init__(self, form: Form, asymptotes: AsymptotePriors, held: np.ndarray) -> None:
        self.free, self._block = form.free, np.ix_(form.free, form.free)
        centre, scale = _hyperprior(form, asymptotes)
        self._first = self.centre, self.scale = centre[self.free], scale[self._block]
        self.skew: Any = 0.0
        self._bounds = form.lower[self.free], form.upper[self.free]
        self._held, self._weights = held[:, self.free], np.ones(1)

    def penalty(self, n_items: int, efficiency: float) -> Penalty:
        """Return each item's normal prior: the t distribution, given the item's own weight.

        It is to go with counts of which each is worth `efficiency` answers.
        """
        centre, precision = np.zeros(len(self.free)), np.zeros((len(self.free),) * 2)
        centre[self.free], precision[self._block] = self.centre, np.linalg.inv(self.scale)
        weights = np.broadcast_to(self._weights[:n_items], n_items)
        return Penalty(
            np.tile(centre, (n_items, 1)), weights[:, None, None] * precision / efficiency
        )

    def centre_precision(self) -> np.ndarray:
        """Return what the hyperprior and the fixed items tell of the centre."""
        return np.asarray((_CENTRE_WEIGHT + len(self._held)) * np.linalg.inv(self.scale))

    def learn(self, parameters: np.ndarray, gradient: np.ndarray, information: np.ndarray) -> None:
        """Take EM steps, given the derivatives of each item's log-likelihood at its parameters."""
        information = information[:, self.free][:, :, self.free]
        pull = gradient[:, self.free, None] + information @ parameters[:, self.free, None]
        n_items, (first_centre, first_scale) = len(parameters), self._first
        for _ in range(_PRIOR_STEPS):
            precision = np.linalg.inv(self.scale)
            own = self._weights[:n_items, None, None] * precision
            covariances = np.linalg.inv(information + own)
            modes = np.vstack(
                [(covariances @ (pull + own @ self.centre[:, None]))[..., 0], self._held]
            )
            modes = np.clip(modes, *self._bounds)
            gaps = modes - self.centre
            distances = ((gaps @ precision) * gaps).sum(axis=1)
            distances[:n_items] += covariances.reshape(n_items, -1) @ precision.ravel()
            self._weights = weights = (_DEGREES + len(precision)) / (_DEGREES + distances)
            total = weights @ modes + _CENTRE_WEIGHT * first_centre
            self.centre = total / (weights.sum() + _CENTRE_WEIGHT)
            gaps = modes - self.centre
            squares = (gaps.T * weights) @ gaps + np.tensordot(weights[:n_items], covariances, 1)
            self.scale = (squares + _SCALE_WEIGHT * first_scale) / (len(modes) + _SCALE_WEIGHT)


def _hyperprior(form: Form, asymptotes: AsymptotePriors) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and the scale matrix of ordinary items, on the standard scale."""
    if not isinstance(form, SlopeIntercept):
        assert isinstance(form, NumericalForm)
        return form.start, np.diag(np.square(form.unit))
    m, size = form.n_categories - 1, len(form.free)
    centre, scale, steps = np.zeros(size), np.zeros((size, size)), form.from_steps(np.eye(m))
    # A step's logit at ability 0 is the item's location plus the step's own part.
    cumulative = isinstance(form, Cumulative)
    centre[form.intercepts] = np.linspace(1, -1, m + 2)[1:-1] * (2.5 if cumulative else 1) @ steps
    scale[form.intercepts, form.intercepts] = steps.T @ (1.0 + 0.3 * np.eye(m)) @ steps
    if form.ordered:
        slope = 1.2 if cumulative or m == 1 else 0.9
        centre[form.slopes], scale[form.slopes, form.slopes] = slope, (0.3 * slope) ** 2
    else:
        scale[form.slopes, form.slopes] = 0.5 + 0.5 * np.eye(m)
    shapes = asymptotes.guess, asymptotes.slip[::-1]
    for place, (first, second) in zip(range(form.slopes.stop, size), shapes, strict=False):
        centre[place] = mean = first / (first + second)
        scale[place, place] = mean * (1 - mean) / (first + second + 1)
    return centre, scale


class _Spaced(Cumulative):
    """A graded model whose thresholds never meet, even around a score that nobody had."""

    def __init__(self, plain: Cumulative) -> None:
        vars(self).update(vars(plain))
        self.plain = plain

    def log_prior(self, parameters: np.ndarray) -> np.ndarray:
        """Return the log of the product of the gaps' square roots."""
        return np.asarray(np.log(parameters[:, 1:-1]).sum(axis=1) / 2)

    def derivatives(
        self, parameters: np.ndarray, counts: np.ndarray, states: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the information, with those of :meth:`log_prior`."""
        gradient, information = super().derivatives(parameters, counts, states)
        gaps = np.arange(1, self.n_categories - 1)
        gradient[:, gaps] += 0.5 / parameters[:, gaps]
        information[:, gaps, gaps] += 0.5 / parameters[:, gaps] ** 2
        return gradient, information


class PooledIRT(IRTModel):
    """A model of ability whose items have a prior in common, and no negative slope.

    The beta priors of the asymptotes become their hyperpriors.

    Parameters
    ----------
    model : IRTModel
    """

    def __init__(self, model: IRTModel) -> None:
        vars(self).update(vars(model))  # which shares the sums of the E-step
        self.items = items = IRTItems(model.items.part, model.free[model.item_of], _FLAT)
        self.efficiency = find_efficiency(model)
        self._priors: dict[int, ParameterPrior] = {}
        for place, batch in enumerate(items.batches):
            form = batch.form
            if batch.estimated:
                held = [
                    b.of(items.lower) for b in items.batches if b.form is form and not b.estimated
                ]
                known = np.vstack([np.empty((0, len(form.free))), *held])
                self._priors[place] = ParameterPrior(form, model.priors, known)
                if isinstance(form, SlopeIntercept) and form.ordered and form.held_slope is None:
                    form.lower[form.slopes] = batch.of(items.lower)[:, form.slopes] = _LEAST_SLOPE
        items.batches = [
            batch._replace(form=_Spaced(batch.form))
            if isinstance(batch.form, Cumulative)
            else batch
            for batch in items.batches
        ]
        self._start = model.start()
        self._n_rounds = 0
        self._stage: Any = None
        self.penalties = [
            self._priors[place].penalty(len(batch.rows), self.efficiency)
            if batch.estimated
            else None
            for place, batch in enumerate(items.batches)
        ]

    def _estimated(self) -> list[tuple[int, ItemBatch, Penalty]]:
        both = enumerate(zip(self.items.batches, self.penalties, strict=True))
        return [(place, batch, penalty) for place, (batch, penalty) in both if penalty is not None]

    def start(self) -> Run:
        """Return the start of maximum likelihood."""
        return self._start._replace(items=np.maximum(self._start.items, self.items.lower))

    def log_prior(self, items: np.ndarray) -> float:
        """Return the log density of the items' normal priors."""
        total = 0.0
        for _, batch, penalty in self._estimated():
            own = batch.of(items)
            total += np.sum(penalty.log_density(own) + batch.form.log_prior(own))
        return float(total)

    def stage(self, run: Run, previous: Stage | None, control: Control) -> Stage:  # type: ignore[override]
        """Return EM under the priors as they now are, on the last nodes if those will do."""
        self._stage = stage = super().stage(run, self._stage, control)
        return stage

    def _moments(self, expectation: Expectation) -> np.ndarray:
        """Return the groups' moments, with a small group's spread drawn towards 1."""
        moments = super()._moments(expectation)
        shares = (
            self.free_moments[:, 1]
            * _SPREAD_WEIGHT
            / (self.efficiency * self.sizes + _SPREAD_WEIGHT)
        )
        moments[:, 1] = np.sqrt(shares + (1 - shares) * moments[:, 1] ** 2)
        return moments

    def learn(self, run: Run) -> float:
        """Adapt the priors to `run`; return the mean square of the move that this calls for.

        The move is measured in posterior standard deviations.
        """
        (_, counts, _, nodes), squares = run.expectation, 0.0
        for place, batch, before in self._estimated():
            form, parameters, prior = batch.form, batch.of(run.items), self._priors[place]
            gradient, information = form.derivatives(parameters, counts[place], nodes)
            covariances = _covariances(batch, information, before)
            points = _around(form, parameters, covariances / self.efficiency)
            # With the gradient averaged over the posterior, EM finds its mean and not its mode.
            mean = np.mean([form.derivatives(at, counts[place], nodes)[0] for at in points], axis=0)
            skew = self._bounded((mean - gradient)[:, :, None], covariances)
            # It changes fast near a bound, so the rounds' values are averaged. Those of a
            # narrower posterior would drive an item off, so the average is bounded too.
            skew = prior.skew + (skew - prior.skew) / (1 + self._n_rounds / 3)
            prior.skew = self._bounded(skew, covariances)
            mean = gradient + prior.skew[:, :, 0]
            prior.learn(parameters, self.efficiency * mean, self.efficiency * information)
            after = prior.penalty(len(parameters), self.efficiency)
            shift = _covariances(batch, 0.0, after) @ prior.skew
            self.penalties[place] = after = after._replace(centre=after.centre + shift[:, :, 0])
            pulls = [p.precision @ (parameters - p.centre)[:, :, None] for p in (before, after)]
            squares += np.vdot(pulls[1] - pulls[0], covariances @ (pulls[1] - pulls[0]))
        self._n_rounds += 1
        return float(squares * self.efficiency / max(self.items.n_parameters, 1))

    def _bounded(self, skew: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        """Return `skew`, cut to what moves an item by `_MOST_SKEW` standard deviations."""
        reach = np.sqrt(self.efficiency * (skew * (covariances @ skew)).sum(1, keepdims=True))
        return np.asarray(skew / np.maximum(reach / _MOST_SKEW, 1))

    def predictive(self, run: Run) -> Run:
        """Return the parameters whose curves are nearest to the posterior mean of the curves."""
        (_, counts, mass, nodes), items = run.expectation, run.items.copy()
        for place, batch, penalty in self._estimated():
            form, parameters = batch.form, batch.of(run.items)
            information = form.derivatives(parameters, counts[place], nodes)[1]
            covariances = _covariances(batch, information, penalty) / self.efficiency
            points = _around(form, parameters, covariances)
            mean = np.mean([form.probabilities(point, nodes) for point in points], axis=0)
            target = form.summarise(mean * mass.sum(axis=0), nodes)
            anchor = Penalty(parameters, _ANCHOR * penalty.precision)
            form = form.plain if isinstance(form, _Spaced) else form
            for _ in range(_PROJECTION_STEPS):
                batch.of(items)[:] = form.maximise(batch.of(items), target, nodes, anchor)
        return run._replace(items=items)

    def tally(self, run: Run) -> np.ndarray:
        """Return :attr:`Ability.tally` of the sample, for each row of the items."""
        _, counts, _, nodes = run.expectation
        seen = [own[:, -len(nodes) :] if own.ndim == 2 else own.sum(axis=1) for own in counts]
        n, first, second = np.vander(nodes, 3, True).T @ self.items.join(seen, len(nodes)).T
        sds = np.sqrt(np.maximum(second / n - (first / n) ** 2, 1e-6))
        means = self.part.mean + self.part.sd * first / n
        return np.array([self.efficiency * n, means, self.part.sd * sds]).T

    def to_part(self, run: Run, group: int | None = None) -> Ability:
        """Return the items, their tally and a prior; and the scale's error, if it is their own."""
        part = super().to_part(run, group)
        own = self.tally(run)[self.copies[group or 0]]
        tally = np.where(self.free[:, None], own, part.tally_or_held())
        if self.anchored:
            return dataclasses.replace(part, tally=tally)
        (mean, sd), n = run.populations[0], self.efficiency * self.sizes[0]
        nodes, weights = normal_quadrature(16)
        by_item = self.items.information(run.items, mean + sd * nodes)[0][self.copies[0]]
        information = sd**2 * self.answered()[0] @ by_item / self.sizes[0]
        reliability = max(weights @ (information / (1 + information)), _LEAST_RELIABILITY)
        # The errors of a normal mean and standard deviation, from scores of that reliability.
        unit_se = 0.0 if self.free_moments[0, 1] else 1 / (reliability * np.sqrt(2 * n))
        origin, spread = self.moments(run, 0)
        error = ScaleError(origin, float(spread / np.sqrt(reliability * n)), float(unit_se))
        return dataclasses.replace(part, scale_error=error, tally=tally)

    def prior_information(self) -> np.ndarray:
        """Return what the priors add to the information on the rows' free parameters, in order.

        A prior's centre is estimated too, so it does not hold its items where they move together.
        """
        sizes = np.zeros(len(self.item_of), int)
        for _, batch, _ in self._estimated():
            sizes[batch.rows] = batch.free.sum()
        starts, information = np.append(0, sizes.cumsum()), np.zeros((sizes.sum(),) * 2)
        for place, batch, penalty in self._estimated():
            own = penalty.precision[:, batch.free][:, :, batch.free]
            own = own * (1 - 2 / (_DEGREES + own.shape[1] + 2))  # the t's, not the normal's
            stacked, places = own.reshape(-1, own.shape[1]), ranges(starts, batch.rows)
            centre = own.sum(axis=0) + self._priors[place].centre_precision() / self.efficiency
            together = stacked @ np.linalg.solve(centre, stacked.T)
            information[np.ix_(places, places)] = scipy.linalg.block_diag(*own) - together
        return information


def _around(form: Form, parameters: np.ndarray, covariances: np.ndarray) -> list[np.ndarray]:
    """Return pairs of points that have the mean and the covariance of the items' posteriors."""
    root = np.linalg.cholesky(covariances[:, form.free][:, :, form.free])
    offsets = np.zeros((*parameters.shape, root.shape[2]))
    offsets[:, form.free] = root * np.sqrt(root.shape[2])
    # A pair that would cross a bound is drawn in on both sides, which keeps its mean.
    room = np.minimum(parameters - form.lower, form.upper - parameters)[:, :, None]
    allowed = np.where(np.abs(offsets) > 1e-12, 0.5 * room / (np.abs(offsets) + 1e-12), 1)
    offsets *= np.minimum(allowed.min(axis=1), 1)[:, None]
    return [parameters + sign * step for step in offsets.transpose(2, 0, 1) for sign in (-1, 1)]


def _covariances(batch: ItemBatch, information: np.ndarray | float, penalty: Penalty) -> np.ndarray:
    """Return each item's posterior covariance, as if the abilities were known."""
    both = np.outer(batch.free, batch.free)
    return np.asarray(
        np.linalg.inv((information + penalty.precision) * both + np.diag(~batch.free)) * both
    )


def fit_pooled_irt(model: PooledIRT, control: Control) -> Run:
    """Return the parameters of the posterior mean curves."""
    run = model.start()
    while run.n_steps + 2 <= control.max_steps:
        most = min(control.max_steps, 4 + 2 * run.n_steps)
        run = run_em(model, run._replace(converged=False), control._replace(max_steps=most))
        if model.learn(run) < 10 * control.tol and run.converged:
            return model.predictive(run)
    return model.predictive(run._replace(converged=False))
