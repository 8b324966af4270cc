"""M-steps for logistic curves on a grid of abilities, all items at once."""

from collections.abc import Callable

import numpy as np

from .._compiled.lanes import LANES

# Bounds of the intercept, the slope and the lower asymptote. They bind only where the likelihood
# has no maximum, as when an item splits the sample without error.
LOWER = np.array([-60.0, -15.0, 1e-4])
UPPER = np.array([60.0, 15.0, 0.9])


def normal_grid(spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Return even nodes out to six standard deviations, and their standard normal weights."""
    nodes = np.linspace(-6, 6, LANES * int(np.ceil((12 / spacing + 1) / LANES)))  # whole vectors
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


def logits(curves: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return items x nodes logits, from rows that begin with an intercept and a slope."""
    return curves[:, :1] + curves[:, 1:2] * nodes


def _odds(values: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(values, -300, 300))


def logistic(values: np.ndarray) -> np.ndarray:
    """Return the logistic function; several times faster than SciPy's."""
    return 1 / (1 + _odds(-values))


def softplus(values: np.ndarray) -> np.ndarray:
    """Return ``log(1 + exp(values))``."""
    return np.maximum(np.log(1 + _odds(values)), values)


def improve_two(
    curves: np.ndarray, nodes: np.ndarray, right: np.ndarray, seen: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """Return `curves` (intercept, slope) after one Newton step on the parameters marked `free`.

    `right` holds for each curve the number of right answers and their sum of abilities, and
    `seen` the number of answers at each node.
    """
    powers = nodes[:, None] ** np.arange(3)
    p = logistic(logits(curves, nodes))
    expected = seen * p
    gradient = right - expected @ powers[:, :2]
    information = ((expected * (1 - p)) @ powers)[:, [[0, 1], [1, 2]]]

    def objective(trial: np.ndarray, rows: np.ndarray) -> np.ndarray:
        spent = (seen[rows] * softplus(logits(trial, nodes))).sum(axis=1)
        return (right[rows] * trial).sum(axis=1) - spent

    return _ascend(curves, gradient, information, free, objective)


def three_parameter(curves: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return items x nodes probabilities of a right answer, and of a wrong one."""
    odds, guess = _odds(logits(curves, nodes)), curves[:, 2:]
    below = 1 / (1 + odds)
    return (guess + odds) * below, (1 - guess) * below


def three_parameter_slopes(curves: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return the derivatives of a right answer's probability: items x 3 x nodes."""
    odds = _odds(logits(curves, nodes))
    below = 1 / (1 + odds)
    rise = (1 - curves[:, 2:]) * odds * below * below
    return np.stack([rise, rise * nodes, below], axis=1)


def log_beta(guess: np.ndarray, shapes: tuple[float, float]) -> np.ndarray:
    """Return the log density of the prior on guessing, up to a constant."""
    return (shapes[0] - 1) * np.log(guess) + (shapes[1] - 1) * np.log1p(-guess)


def beta_information(guess: np.ndarray, shapes: tuple[float, float]) -> np.ndarray:
    """Return minus the second derivative of :func:`log_beta`."""
    return (shapes[0] - 1) / guess**2 + (shapes[1] - 1) / (1 - guess) ** 2


def improve_three(
    curves: np.ndarray,
    nodes: np.ndarray,
    right: np.ndarray,
    wrong: np.ndarray,
    free: np.ndarray,
    shapes: tuple[float, float],
) -> np.ndarray:
    """Return `curves` (intercept, slope, guess) after a scoring step, given counts at the nodes."""
    p, miss = three_parameter(curves, nodes)
    slopes = three_parameter_slopes(curves, nodes)
    gradient = (slopes @ (right / p - wrong / miss)[:, :, None])[:, :, 0]
    information = (slopes * ((right + wrong) / (p * miss))[:, None]) @ slopes.transpose(0, 2, 1)
    guess = np.maximum(curves[:, 2], LOWER[2])
    gradient[:, 2] += (shapes[0] - 1) / guess - (shapes[1] - 1) / (1 - guess)
    information[:, 2, 2] += beta_information(guess, shapes)

    def objective(trial: np.ndarray, rows: np.ndarray) -> np.ndarray:
        p, miss = three_parameter(trial, nodes)
        loglik = (right[rows] * np.log(p) + wrong[rows] * np.log(miss)).sum(axis=1)
        return loglik + log_beta(np.maximum(trial[:, 2], LOWER[2]), shapes)

    return _ascend(curves, gradient, information, free, objective)


def _ascend(
    curves: np.ndarray,
    gradient: np.ndarray,
    information: np.ndarray,
    free: np.ndarray,
    objective: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Take a Newton step within the bounds, halving any long step that loses."""
    size = curves.shape[1]
    lower, upper = LOWER[:size], UPPER[:size]
    free = free & np.where(gradient > 0, curves < upper, curves > lower)
    information = information * (free[:, :, None] & free[:, None]) + 1e-8 * np.eye(size)
    step = np.linalg.solve(information, (gradient * free)[:, :, None])[:, :, 0]
    step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / 2, 1)
    moved = np.where(free, np.clip(curves + step, lower, upper), curves)
    rows = np.flatnonzero(np.abs(step) @ np.array([1, 2, 20])[:size] > 0.3)
    if len(rows):
        before = objective(curves[rows], rows)
        for _ in range(20):
            lost = objective(moved[rows], rows) < before
            rows, before = rows[lost], before[lost]
            if not len(rows):
                break
            moved[rows] = (moved[rows] + curves[rows]) / 2
    return moved
