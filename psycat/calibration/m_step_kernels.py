"""The M-step of the diagnostic models that have no closed form: the additive and the monotone."""

import math

import numpy as np

from .._compiled.jit import kernel

# Least squares solves the binomial problem when the only constraints are order and bounds.
IDENTITY, LOGIT, LOG, LEAST_SQUARES = range(4)
LINKS = {"identity": IDENTITY, "logit": LOGIT, "log": LOG, "least_squares": LEAST_SQUARES}
_SMALL_GAIN = 1e-9


@kernel
def _factor(matrix: np.ndarray) -> None:
    """Replace the lower triangle by its Cholesky factor, damped so that it always exists."""
    damping = 1e-12
    for i in range(len(matrix)):
        damping += 1e-11 * matrix[i, i]
    for i in range(len(matrix)):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(j):
                total -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = total / matrix[j, j] if j < i else math.sqrt(max(total, 0.0) + damping)


@kernel
def _solve_lower(factor: np.ndarray, vector: np.ndarray) -> None:
    for i in range(len(vector)):
        for k in range(i):
            vector[i] -= factor[i, k] * vector[k]
        vector[i] /= factor[i, i]


@kernel
def _solve_upper(factor: np.ndarray, vector: np.ndarray, size: int) -> None:
    """Solve with the transpose of the leading block of a lower triangle."""
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            vector[i] -= factor[k, i] * vector[k]
        vector[i] /= factor[i, i]


@kernel
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _orthogonalise(
    factor: np.ndarray, normal: np.ndarray, basis: np.ndarray, loadings: np.ndarray, row: int
) -> float:
    """Make ``basis[row]`` from the whitened `normal`; return the share of it that is new."""
    vector = basis[row]
    for i in range(len(normal)):
        vector[i] = normal[i]
    _solve_lower(factor, vector)
    whole = _dot(vector, vector)
    for earlier in range(row):
        loadings[row, earlier] = loading = _dot(vector, basis[earlier])
        for i in range(len(vector)):
            vector[i] -= loading * basis[earlier, i]
    left = _dot(vector, vector)
    loadings[row, row] = length = math.sqrt(left) + 1e-300
    for i in range(len(vector)):
        vector[i] /= length
    return left / whole


@kernel
def project(factor: np.ndarray, normals: np.ndarray, floors: np.ndarray, point: np.ndarray) -> None:
    """Move `point` to the nearest one with ``normals @ point >= floors``.

    Distance is measured by the matrix whose Cholesky factor is `factor`. This is the dual
    active-set method of Goldfarb and Idnani (1983).
    """
    size = len(point)
    basis = np.empty((size + 1, size))
    loadings = np.empty((size + 1, size + 1))
    multipliers, rates, direction = np.empty(size + 1), np.empty(size + 1), np.empty(size)
    active = np.empty(size + 1, np.int64)
    n_active, entering = 0, -1
    for _ in range(20 * size + 20):
        if entering < 0:
            worst = 1e-10
            for constraint in range(len(floors)):
                shortfall = floors[constraint] - _dot(normals[constraint], point)
                if shortfall > worst:
                    worst, entering = shortfall, constraint
            if entering < 0:
                return
            multipliers[n_active] = 0.0
        new_share = _orthogonalise(factor, normals[entering], basis, loadings, n_active)
        length = loadings[n_active, n_active]
        independent = new_share > 1e-18 and n_active < size
        shortfall = floors[entering] - _dot(normals[entering], point)
        step = shortfall / (length * length) if independent else math.inf
        for i in range(n_active):
            rates[i] = loadings[n_active, i]
        _solve_upper(loadings, rates, n_active)
        leaving = -1
        for i in range(n_active):
            if rates[i] > 1e-13 and multipliers[i] / rates[i] < step:
                step, leaving = multipliers[i] / rates[i], i
        if step == math.inf:  # only rounding is left to mend
            return
        for i in range(n_active):
            multipliers[i] -= step * rates[i]
        multipliers[n_active] += step
        if independent:
            for i in range(size):
                direction[i] = basis[n_active, i] * length
            _solve_upper(factor, direction, size)
            for i in range(size):
                point[i] += step * direction[i]
        if leaving < 0:
            active[n_active] = entering
            n_active, entering = n_active + 1, -1
        else:
            n_active -= 1
            for i in range(leaving, n_active):
                active[i], multipliers[i] = active[i + 1], multipliers[i + 1]
                _orthogonalise(factor, normals[active[i]], basis, loadings, i)
            multipliers[n_active] = multipliers[n_active + 1]


@kernel
def _probability(link: int, predictor: float) -> float:
    if link == LOGIT:
        predictor = 1 / (1 + math.exp(-predictor))
    elif link == LOG:
        predictor = math.exp(predictor)
    return min(max(predictor, 1e-12), 1 - 1e-12)


@kernel
def _cell_derivatives(link: int, p: float, right: float, wrong: float) -> tuple[float, float]:
    """Return the slope, and minus the curvature, of a cell's log-likelihood in its predictor."""
    if link == IDENTITY:
        return right / p - wrong / (1 - p), right / p**2 + wrong / (1 - p) ** 2
    if link == LOG:
        return right - wrong * p / (1 - p), wrong * p / (1 - p) ** 2 + 1e-3 * right
    return right - (right + wrong) * p, (right + wrong) * (p * (1 - p) if link == LOGIT else 1.0)


@kernel
def fit_linked(
    link: int,
    design: np.ndarray,
    normals: np.ndarray,
    floors: np.ndarray,
    firsts: np.ndarray,
    counts: np.ndarray,
    effects: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Maximise the binomial likelihood of items that share a design, under linear constraints.

    Item ``i`` has the groups from ``firsts[i]`` on, in `counts` (groups x wrong, right) and in
    `probabilities`, which is written. ``effects[i]`` is a feasible start, and is updated. The
    `link`, by its code, turns ``design @ effect`` into probabilities, and the constraints are
    ``normals @ effect >= floors``.
    """
    n_groups, size = design.shape
    hessian, gradient, trial = np.empty((size, size)), np.empty(size), np.empty(size)
    for item in range(len(firsts)):
        effect, first = effects[item], firsts[item]
        for _ in range(30):
            for i in range(size):
                gradient[i] = 0.0
                for j in range(size):
                    hessian[i, j] = 0.0
            for group in range(n_groups):
                p = _probability(link, _dot(design[group], effect))
                slope, weight = _cell_derivatives(
                    link, p, counts[first + group, 1], counts[first + group, 0]
                )
                for i in range(size):
                    if design[group, i]:
                        gradient[i] += slope
                        for j in range(i + 1):
                            hessian[i, j] += weight * design[group, j]
            _factor(hessian)
            for i in range(size):
                trial[i] = gradient[i]
            _solve_lower(hessian, trial)
            _solve_upper(hessian, trial, size)
            for i in range(size):
                trial[i] += effect[i]
            project(hessian, normals, floors, trial)
            promise = _dot(gradient, trial) - _dot(gradient, effect)
            for _ in range(30 if link != LEAST_SQUARES and promise > _SMALL_GAIN else 0):
                gain = 0.0
                for group in range(n_groups):
                    old = _probability(link, _dot(design[group], effect))
                    new = _probability(link, _dot(design[group], trial))
                    gain += counts[first + group, 1] * math.log(new / old)
                    gain += counts[first + group, 0] * math.log((1 - new) / (1 - old))
                if gain >= 0:
                    break
                for i in range(size):
                    trial[i] = (trial[i] + effect[i]) / 2
            for i in range(size):
                effect[i] = trial[i]
            if link == LEAST_SQUARES or promise < 1e-3:  # Newton's next gain is about its square
                break
        for group in range(n_groups):
            probabilities[first + group] = _probability(link, _dot(design[group], effect))
