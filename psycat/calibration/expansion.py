"""Parameter expansion (Liu, Rubin and Wu 1998) for item models that have no rule for rescaling.

On a long test the E-step all but fixes each ability, so plain EM hardly moves the scale. Let the
items see ``shift + unit * theta`` in place of theta, and the populations move to match. The
likelihood is then the same for any model, but the expected complete likelihood is not, and its
maximum in the shift, the unit and the items together is a far longer step. As far as the items
cannot follow, because of their form, their bounds or their prior, they hold the scale back.
"""

from collections.abc import Sequence

import numpy as np

from ..models.fisher_scoring import Penalty
from ..models.population_fitting import NormalFamily
from .em import Expectation
from .irt_items import IRTItems

_LONGEST_MOVE = 0.3  # of the shift, and of the unit's logarithm


def maximise_with_scale(
    items: IRTItems,
    point: np.ndarray,
    expectation: Expectation,
    penalties: Sequence[Penalty | None],
    moments: tuple[np.ndarray, np.ndarray],
    free_moments: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return better items and moments: with a move of the scale, unless that would lose.

    Parameters
    ----------
    items, point
        The items, and their parameters in the E-step.
    expectation : Expectation
    penalties : one for each batch
    moments : two arrays, groups x 2
        The means and standard deviations in the E-step, and after their own M-step.
    free_moments : groups x 2
        Which of those are estimated.
    """
    (before, after), (_, counts, mass, nodes) = moments, expectation
    # How each group's moments follow the shift and the log unit, and their information.
    follow = np.array([[[1.0, mean], [0.0, sd]] for mean, sd in before.tolist()])
    precisions = mass.sum(axis=1, keepdims=True) * (1.0, 2.0) / before[:, 1:] ** 2
    # By Fisher's identity the gradient follows from those of the estimates alone. In that form it
    # is zero at their maximum, however coarse the quadrature.
    gradient = np.einsum("gm,gmv->v", precisions * (after - before), follow)
    information = np.einsum("gm,gmv,gmw->vw", precisions * ~free_moments, follow, follow)
    batches = list(zip(items.batches, counts, penalties, strict=True))
    plans = [
        b.form.plan_with_scale(b.of(point), own, nodes, penalty) for b, own, penalty in batches
    ]
    gradient += sum(plan.gradient for plan in plans)
    information += sum(plan.information for plan in plans)
    move = np.linalg.solve(information, gradient)
    move /= max(np.abs(move).max() / _LONGEST_MOVE, 1)

    shift, unit = move[0], np.exp(move[1])
    states, moved = shift + unit * nodes, np.empty(len(point))
    moments_moved = np.where(free_moments, unit * after + (shift, 0.0), after)
    ends = np.array(NormalFamily.span(moments_moved))
    log_priors = NormalFamily.log_priors(moments_moved, states, unit)
    gain = np.vdot(mass, log_priors - NormalFamily.log_priors(after, nodes, 1.0))
    for (batch, own, penalty), plan in zip(batches, plans, strict=True):
        form, old = batch.form, batch.of(point)
        followed = np.clip(old + plan.follow @ move, form.lower, form.upper)
        there = form.move_counts(own, shift, unit), states
        batch.of(moved)[:] = new = form.take_step(followed, plan.step, *there, penalty)
        gain += np.sum(form.objective(new, *there) - form.objective(old, own, nodes))
        # The next E-step may reach further out, where a user's curves need not be probabilities.
        if (form.probabilities(new, ends).sum(axis=1) < 0.5).any():
            gain = -np.inf
        if penalty is not None:
            gain += np.sum(penalty.log_density(new) - penalty.log_density(old))
    if gain >= 0:
        return moved, moments_moved
    for (batch, own, penalty), plan in zip(batches, plans, strict=True):
        batch.of(moved)[:] = batch.form.take_step(batch.of(point), plan.step, own, nodes, penalty)
    return moved, after
