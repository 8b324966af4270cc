"""The built-in models of ability in slope-intercept form, in which they are estimated.

A logit ``a (theta - b)`` is written ``intercept + a theta``. The expected log-likelihood is then
concave, but for the asymptotes, and a slope may pass through zero. An item's parameters are its
intercepts, then its slopes, then any asymptotes.
"""

from typing import NamedTuple

import numpy as np

from .ability_models import GradedResponse, Logistic, Nominal, logit
from .fisher_scoring import Form, NumericalForm
from .item_model import Batch

# These bind only where the likelihood has no maximum, as when an item splits the sample without
# error or nobody chose a category.
MAX_INTERCEPT, MAX_SLOPE = 60.0, 15.0
# The least slope for which a difficulty is reported, and the least gap between two thresholds.
FLAT_SLOPE, _LEAST_GAP = 1e-3, 1e-6
# With 1.7, a logistic curve is within 0.01 of the normal ogive.
_OGIVE = 1.7


class AsymptotePriors(NamedTuple):
    """The shapes of the beta priors on the lower asymptote, and on one minus the upper."""

    guess: tuple[float, float] = (5.0, 17.0)
    slip: tuple[float, float] = (2.0, 20.0)


class SlopeIntercept(Form):
    """A model whose logits are linear in a standardised ability.

    Parameters
    ----------
    batch : Batch
    origin : (float, float)
        The ability that a state of 0 stands for, and the length of the states' unit.
    shifts : slopes x intercepts
        What each slope adds to each intercept when the abilities' zero rises by one.

    Attributes
    ----------
    intercepts, slopes, asymptotes : slice
        Where each kind of parameter stands.
    """

    def __init__(self, batch: Batch, origin: tuple[float, float], shifts: np.ndarray) -> None:
        self.n_categories, self.origin, self._shifts = batch.n_categories, origin, shifts
        sizes = n_intercepts, n_slopes = shifts.shape[::-1]
        self.intercepts, self.slopes = slice(n_intercepts), slice(n_intercepts, sum(sizes))
        self.asymptotes = slice(sum(sizes), None)
        self.held_slope = getattr(batch.model, "held", {}).get("a")
        self.upper = np.repeat([MAX_INTERCEPT * n_intercepts, MAX_SLOPE], sizes)
        self.free = np.repeat([True, self.held_slope is None], sizes)
        if self.held_slope is not None:
            self.upper[self.slopes] = np.inf
        self.lower = -self.upper
        self.caution = np.repeat([1 / n_intercepts, 2 * shifts.max() / n_slopes], sizes) / 0.3

    def rescale(self, parameters: np.ndarray, mean: float, sd: float) -> np.ndarray:
        """Return the same curves as functions of ``(state - mean) / sd``."""
        moved, slopes = parameters.copy(), parameters[:, self.slopes]
        moved[:, self.intercepts] += slopes.dot(mean * self._shifts)
        moved[:, self.slopes] *= sd
        return moved

    def derivatives_with_scale(
        self, parameters: np.ndarray, counts: np.ndarray, nodes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return those in the nodes' shift and log unit too, which act as in :meth:`rescale`."""
        gradient, information = self.derivatives(parameters, counts, nodes)
        chain = np.tile(np.eye(len(self.free) + 2, len(self.free)), (len(parameters), 1, 1))
        chain[:, -2] = self.rescale(parameters, 1.0, 1.0) - parameters
        chain[:, -1] = self.rescale(parameters, 0.0, 2.0) - parameters
        return np.einsum("ivp,ip->iv", chain, gradient), chain @ information @ chain.swapaxes(1, 2)

    def from_bank(self, parameters: np.ndarray) -> np.ndarray:
        """Return the parameters that stand for a, the difficulties and any asymptotes."""
        if self.held_slope is not None:
            parameters = np.insert(parameters, 0, self.held_slope, axis=1)
        a, b, rest = np.split(parameters, [1, self.n_categories], axis=1)
        return self.rescale(np.hstack([self.from_steps(-a * b), a, rest]), *self.origin)

    def to_bank(self, parameters: np.ndarray) -> np.ndarray:
        """Undo :meth:`from_bank`."""
        (mean, sd), slopes = self.origin, parameters[:, self.slopes]
        slopes = np.where(np.abs(slopes) < FLAT_SLOPE, FLAT_SLOPE, slopes)
        b = mean - sd * self._to_steps(parameters[:, self.intercepts]) / slopes
        a = [slopes / sd] if self.held_slope is None else []
        return np.hstack([*a, b, parameters[:, self.asymptotes]])

    def from_steps(self, steps: np.ndarray) -> np.ndarray:
        """Return the intercepts, given ``-a b`` for each step."""
        return steps

    def _to_steps(self, intercepts: np.ndarray) -> np.ndarray:
        return intercepts

    def start(self, counts: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        """Start from each item's correlation with a rough ability, read as an ogive's loading.

        `counts` is items x categories, and `covariances` holds the covariance of each score's
        indicator with that ability, from score 1.
        """
        above, slopes = self._rough_curves(counts, covariances)
        steps = logit(above) * np.hypot(1, slopes / _OGIVE)
        return np.hstack([self.from_steps(steps), slopes])

    def _rough_curves(
        self, counts: np.ndarray, covariances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the share at or above each score from 1, and the slope of those curves."""
        totals = (counts + 0.5)[:, ::-1].cumsum(axis=1)[:, ::-1]
        above = totals[:, 1:] / totals[:, :1]
        if self.held_slope is not None:
            return above, np.full((len(above), 1), self.held_slope * self.origin[1])
        covariance = covariances @ np.arange(1.0, self.n_categories)
        loading = np.clip(covariance / (1.6 * (above * (1 - above)).sum(axis=1)), 0.2, 0.9)
        return above, (_OGIVE * loading / np.sqrt(1 - loading**2))[:, None]


def score_moments(counts: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return for each item the number of each score from 1, their sums of ability, and the rest.

    `counts` is items x categories x nodes, and the rest is the number of answers at each node.
    """
    return np.hstack([counts[:, 1:].sum(axis=2), counts[:, 1:] @ nodes, counts.sum(axis=1)])


class DivideByTotal(SlopeIntercept):
    """``P(x)`` in proportion to ``exp(intercept_x + slope_x theta)``, and to 1 for score 0.

    With ``slope_x = x a`` these are the Rasch model, the 2PL and the partial credit models
    (Thissen and Steinberg 1986). The counts enter only through :func:`score_moments`.
    """

    def __init__(
        self, batch: Batch, origin: tuple[float, float], shifts: np.ndarray | None = None
    ) -> None:
        m = batch.n_categories - 1
        super().__init__(batch, origin, np.arange(1.0, m + 1)[None] if shifts is None else shifts)
        # From the parameters to the m intercepts and m slopes of the scores.
        self._expand = np.zeros((len(self.free), 2 * m))
        self._expand[:m, :m], self._expand[m:, m:] = np.eye(m), self._shifts
        power, score = np.divmod(np.arange(2 * m), m)
        self._places = (score[:, None] * m + score) * 3 + power[:, None] + power
        self._eye = np.eye(m)[:, :, None]

    def from_steps(self, steps: np.ndarray) -> np.ndarray:
        """Return the intercepts, which add up the steps."""
        return steps.cumsum(axis=1)

    def _to_steps(self, intercepts: np.ndarray) -> np.ndarray:
        steps = intercepts.copy()
        steps[:, 1:] -= intercepts[:, :-1]
        return steps

    def start(self, counts: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        """Start as if ability were normal at each score, with one variance: that is the model."""
        if self.n_categories == 2:
            return super().start(counts, covariances)
        shares = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
        means = np.hstack([-covariances.sum(axis=1, keepdims=True), covariances]) / shares
        if self.ordered:
            scores = np.arange(self.n_categories) - shares @ np.arange(self.n_categories)[:, None]
            spread = np.sqrt((shares * scores**2).sum(axis=1, keepdims=True))
            correlation = (shares * scores * means).sum(axis=1, keepdims=True) / spread
            means = np.clip(correlation, 0.15, 0.85) * scores / spread
        within = np.maximum(1 - (shares * means**2).sum(axis=1, keepdims=True), 0.25)
        intercepts, slopes = np.log(shares) - means**2 / (2 * within), means / within
        slopes = (slopes[:, 1:] - slopes[:, :1])[:, : len(self._shifts)]
        if self.held_slope is not None:
            slopes[:] = self.held_slope * self.origin[1]
        return np.hstack([intercepts[:, 1:] - intercepts[:, :1], slopes])

    def coefficients(self, parameters: np.ndarray) -> np.ndarray:
        """Return the intercept of each score from 1, and then the slope of each."""
        return parameters if self.n_categories == 2 else parameters @ self._expand

    def _odds(
        self, parameters: np.ndarray, nodes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
        """Return the odds of the scores from 1, their total with score 0's, and a log divisor."""
        m, lines = self.n_categories - 1, self.coefficients(parameters)
        if m > 1:  # a row for each item and score
            lines = lines.reshape(-1, 2, m).transpose(0, 2, 1).reshape(-1, 2)
        logits = lines.dot(_powers(nodes).T[:2]).reshape(len(parameters), m, len(nodes))
        if logits.max() < 300:
            odds = np.exp(logits, out=logits)
            return odds, 1 + (odds[:, 0] if m == 1 else odds.sum(axis=1)), 0.0
        peak = np.maximum(logits.max(axis=1), 0)
        odds = np.exp(logits - peak[:, None])
        return odds, np.exp(-peak) + odds.sum(axis=1), peak

    def log_total(self, parameters: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return minus the log probability of score 0: items x nodes."""
        _, total, peak = self._odds(parameters, nodes)
        return np.log(total) if isinstance(peak, float) else np.log(total) + peak

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return items x categories x nodes."""
        odds, total, peak = self._odds(parameters, states)
        p = np.concatenate([(np.exp(-peak) / total)[:, None], odds / total[:, None]], axis=1)
        return np.maximum(p, 1e-300, out=p)

    def summarise(self, counts: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return :func:`score_moments`."""
        return score_moments(counts, states)

    def move_counts(self, counts: np.ndarray, shift: float, unit: float) -> np.ndarray:
        """Return the counts with their sums of ability moved."""
        moved, m = counts.copy(), self.n_categories - 1
        moved[:, m : 2 * m] = shift * counts[:, :m] + unit * counts[:, m : 2 * m]
        return moved

    def objective(
        self, parameters: np.ndarray, counts: np.ndarray, states: np.ndarray
    ) -> np.ndarray:
        """Return each item's expected log-likelihood."""
        moments, seen = counts[:, : -len(states)], counts[:, -len(states) :]
        spent = np.einsum("ij,ij->i", seen, self.log_total(parameters, states))
        return np.asarray(np.einsum("ij,ij->i", moments, self.coefficients(parameters)) - spent)

    def derivatives(
        self, parameters: np.ndarray, counts: np.ndarray, states: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient, and the information: the covariance of the scores' indicators."""
        n_items, n_nodes, powers = len(parameters), len(states), _powers(states)
        p, total, _ = self._odds(parameters, states)
        p /= total[:, None]
        expected = p * counts[:, None, -n_nodes:]
        moments = expected.reshape(-1, n_nodes).dot(powers)
        if self.n_categories == 2:
            variances = (expected * (1 - p))[:, 0].dot(powers)
            return counts[:, :2] - moments[:, :2], variances.take(self._places, axis=1)
        moments = moments.reshape(n_items, -1, 3).transpose(0, 2, 1)
        gradient = counts[:, :-n_nodes] - moments[:, :2].reshape(n_items, -1)
        covariances = (expected[:, :, None] * (self._eye - p[:, None])).reshape(-1, n_nodes)
        information = covariances.dot(powers).reshape(n_items, -1)[:, self._places]
        return gradient @ self._expand.T, self._expand @ information @ self._expand.T


class FreeSlopes(DivideByTotal):
    """The nominal model, in which each category has its own slope."""

    ordered = False

    def __init__(self, batch: Batch, origin: tuple[float, float]) -> None:
        super().__init__(batch, origin, np.eye(batch.n_categories - 1))

    def from_bank(self, parameters: np.ndarray) -> np.ndarray:
        """Return the parameters that stand for the slopes and then the intercepts."""
        return self.rescale(np.roll(parameters, self.n_categories - 1, axis=1), *self.origin)

    def to_bank(self, parameters: np.ndarray) -> np.ndarray:
        """Undo :meth:`from_bank`."""
        mean, sd = self.origin
        return np.roll(self.rescale(parameters, -mean / sd, 1 / sd), self.n_categories - 1, axis=1)


class Cumulative(SlopeIntercept):
    """The graded response model. After the first intercept come the drops to each next one.

    With ``S_x = P(score >= x)``, a score's probability is ``S_x (1 - S_{x+1}) (1 - exp(-drop))``.
    So each threshold is a logistic regression on the scores just above and below it.
    """

    def __init__(self, batch: Batch, origin: tuple[float, float]) -> None:
        m = batch.n_categories - 1
        super().__init__(batch, origin, np.eye(1, m))
        self.lower[1:m] = _LEAST_GAP
        self._to_thresholds = np.triu(np.where(np.arange(m)[:, None], -1.0, np.ones(m)))

    def from_steps(self, steps: np.ndarray) -> np.ndarray:
        """Return the first intercept, and the drops."""
        return np.hstack([steps[:, :1], -np.diff(steps, axis=1)])

    def _to_steps(self, intercepts: np.ndarray) -> np.ndarray:
        return np.asarray(intercepts @ self._to_thresholds)

    def _odds(self, parameters: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return the odds of each score or more: items x thresholds x nodes."""
        thresholds = np.clip(self._to_steps(parameters[:, :-1]), -300, 300)
        rises = np.exp(np.clip(parameters[:, -1:] * nodes, -300, 300))
        return np.exp(thresholds)[:, :, None] * rises[:, None]

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return items x categories x nodes."""
        odds = self._odds(parameters, states)
        below = 1 / (1 + odds)
        p = np.empty((len(odds), self.n_categories, len(states)))
        p[:, 0] = below[:, 0]
        np.multiply(odds, below, out=p[:, 1:])
        p[:, 1:-1] *= below[:, 1:] * -np.expm1(-parameters[:, 1:-1, None])
        return np.maximum(p, 1e-300, out=p)

    def derivatives(
        self, parameters: np.ndarray, counts: np.ndarray, states: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient, and minus the Hessian."""
        (n_items, size), powers = parameters.shape, _powers(states)
        below = 1 / (1 + self._odds(parameters, states))
        expected_below = (counts[:, 1:] + counts[:, :-1]) * below
        residuals = ((expected_below - counts[:, :-1]).reshape(-1, len(states)) @ powers).T
        variances = ((expected_below * (1 - below)).reshape(-1, len(states)) @ powers).T
        residuals, variances = residuals.reshape(3, n_items, -1), variances.reshape(3, n_items, -1)
        chain, drops = self._to_thresholds, np.arange(1, size - 1)
        gradient = np.column_stack([residuals[0] @ chain.T, residuals[1].sum(axis=1)])
        information = np.empty((n_items, size, size))
        information[:, :-1, :-1] = (chain * variances[0][:, None]) @ chain.T
        information[:, -1, :-1] = information[:, :-1, -1] = variances[1] @ chain.T
        information[:, -1, -1] = variances[2].sum(axis=1)
        inner, ratio = counts[:, 1:-1].sum(axis=2), 1 / np.expm1(parameters[:, 1:-1])
        gradient[:, drops] += inner * ratio
        information[:, drops, drops] += inner * ratio * (1 + ratio)
        return gradient, information


class Asymptotes(SlopeIntercept):
    """The 3PL and the 4PL, with beta priors on their asymptotes."""

    def __init__(self, batch: Batch, origin: tuple[float, float], priors: AsymptotePriors) -> None:
        super().__init__(batch, origin, np.ones((1, 1)))
        self.has_upper = "d" in batch.names
        bounds = [(1e-4, 0.49), (0.51, 1 - 1e-4)] if self.has_upper else [(1e-4, 0.9)]
        self.lower = np.append(self.lower, [low for low, _ in bounds])
        self.upper = np.append(self.upper, [high for _, high in bounds])
        self.free = np.append(self.free, [True] * len(bounds))
        self.caution = np.append(self.caution, [20 / 0.3] * len(bounds))
        self._shapes = np.array([priors.guess, priors.slip[::-1]])[: len(bounds)].T

    def start(self, counts: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        """Start as the 2PL does, from the share that is right between the priors' means."""
        right, slopes = self._rough_curves(counts, covariances)
        ends = np.clip(self._shapes[0] / self._shapes.sum(axis=0), self.lower[2:], self.upper[2:])
        guess, top = np.append(ends, 1)[:2]
        right = np.clip((right - guess) / (top - guess), right / 4, (3 + right) / 4)
        intercepts = logit(right) * np.hypot(1, slopes / _OGIVE)
        return np.hstack([intercepts, slopes, np.tile(ends, (len(right), 1))])

    def _parts(self, parameters: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the logistic curve, its complement, and the chances of wrong and right."""
        odds = parameters[:, 1:2] * nodes
        odds += parameters[:, :1]
        np.exp(np.minimum(np.maximum(odds, -300, out=odds), 300, out=odds), out=odds)
        below, guess = 1 / (1 + odds), parameters[:, 2:3]
        above = np.multiply(odds, below, out=odds)
        if not self.has_upper:
            return above, below, (1 - guess) * below, guess * below + above
        top = parameters[:, 3:]
        return above, below, (1 - guess) * below + (1 - top) * above, guess * below + top * above

    def probabilities(self, parameters: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return the chances of a wrong and a right answer: items x 2 x nodes."""
        p = np.empty((len(parameters), 2, len(states)))
        p[:, 0], p[:, 1] = self._parts(parameters, states)[2:]
        return p

    def log_prior(self, parameters: np.ndarray) -> np.ndarray:
        """Return the log density of the beta priors, up to a constant."""
        ends, (first, second) = parameters[:, 2:], self._shapes - 1
        return np.asarray(np.log(ends) @ first + np.log1p(-ends) @ second)

    def prior_information(self, parameters: np.ndarray) -> np.ndarray:
        """Return minus the second derivatives of :meth:`log_prior`."""
        ends, (first, second) = parameters[:, 2:], self._shapes - 1
        information = np.zeros(parameters.shape)
        information[:, 2:] = first / ends**2 + second / (1 - ends) ** 2
        return information

    def derivatives(
        self, parameters: np.ndarray, counts: np.ndarray, states: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the Fisher information, with those of the priors."""
        above, below, wrong, right = self._parts(parameters, states)
        ends, (first, second) = parameters[:, 2:], self._shapes - 1
        residuals = counts[:, 1] / right - counts[:, 0] / wrong
        weights = np.divide(counts[:, 0] + counts[:, 1], right * wrong, out=right)
        rise = ((ends[:, 1:] if self.has_upper else 1) - ends[:, :1]) * above * below
        # The probability's derivatives are `rise` times 1 and theta, and then each asymptote's.
        powers, size = _powers(states), len(self.free)
        gradient, information = np.empty((len(rise), size)), np.empty((len(rise), size, size))
        gradient[:, :2] = (residuals * rise) @ powers[:, :2]
        weighted = weights * rise
        information[:, :2, :2] = ((weighted * rise) @ powers)[:, [[0, 1], [1, 2]]]
        by_asymptote = list(enumerate((below, above)[: size - 2], 2))
        for row, own in by_asymptote:
            gradient[:, row] = np.einsum("ij,ij->i", residuals, own)
            information[:, row, :2] = information[:, :2, row] = (weighted * own) @ powers[:, :2]
            for column, other in by_asymptote:
                information[:, row, column] = np.einsum("ij,ij,ij->i", weights, own, other)
        gradient[:, 2:] += first / ends - second / (1 - ends)
        information.reshape(len(rise), -1)[:, :: size + 1] += self.prior_information(parameters)
        return gradient, information


def _powers(nodes: np.ndarray) -> np.ndarray:
    """Return nodes x (1, theta, theta squared)."""
    powers = np.empty((3, len(nodes)))
    powers[0], powers[1], powers[2] = 1.0, nodes, nodes * nodes
    return powers.T


def form_of(batch: Batch, origin: tuple[float, float], priors: AsymptotePriors) -> Form:
    """Return the form in which a batch is estimated, on the scale that `origin` makes standard."""
    model = batch.model
    if type(model).__module__ != Logistic.__module__:  # the user's, even if it extends one of ours
        return NumericalForm(batch, origin)
    if isinstance(model, Nominal):
        return FreeSlopes(batch, origin)
    if isinstance(model, GradedResponse):
        return Cumulative(batch, origin)
    if isinstance(model, Logistic) and "c" not in model.held:
        return Asymptotes(batch, origin, priors)
    return DivideByTotal(batch, origin)
