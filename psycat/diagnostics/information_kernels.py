"""The information of examinees who each answered a small part of a large bank."""

import numpy as np

from .._compiled.jit import kernel

NEGLIGIBLE = 1e-10  # of a posterior


@kernel
def add_rows(
    answers: np.ndarray,
    weights: np.ndarray,
    posterior: np.ndarray,
    starts: np.ndarray,
    by_class: np.ndarray,
    population: np.ndarray,
    observed: bool,
    total: np.ndarray,
) -> None:
    """Add each row's squared gradient to the lower triangle of `total`, over its own items alone.

    Parameters
    ----------
    answers, weights, posterior
        Rows x columns, rows, and rows x classes.
    starts : ndarray
        Where each column's parameters start, and where the last end.
    by_class : scores x item parameters x classes
        The gradient of each score's log-probability.
    population : rows x population parameters
        The rest of each row's gradient.
    observed : bool
        Whether to subtract the posterior mean of the products between two columns (Louis 1982).
    total : parameters x parameters
    """
    n_item, n_classes = starts[-1], posterior.shape[1]
    classes, places, firsts = (
        np.empty(n_classes, np.int64),
        np.empty(len(total), np.int64),
        np.empty(n_item, np.int64),
    )
    table, means, line = np.empty((n_classes, n_item)), np.empty(len(total)), np.empty(len(total))
    for row in range(len(answers)):
        n_likely = 0
        for c in range(n_classes):
            classes[n_likely] = c
            n_likely += posterior[row, c] > NEGLIGIBLE
        n = 0
        for column in range(answers.shape[1]):
            first, score = n, answers[row, column]
            for parameter in range(starts[column], starts[column + 1] if score >= 0 else 0):
                mean, moves = 0.0, False
                for k in range(n_likely):
                    table[k, n] = by_class[score, parameter, classes[k]]
                    mean += posterior[row, classes[k]] * table[k, n]
                    moves |= table[k, n] != 0
                places[n], firsts[n], means[n] = parameter, first, mean
                n += moves
        for k in range(population.shape[1]):
            places[n + k], means[n + k] = n_item + k, population[row, k]

        for a in range(n + population.shape[1]):
            # With one likely class the two terms cancel, but within a column.
            crossed = observed and a < n
            lowest = firsts[a] if crossed and n_likely == 1 else 0
            for b in range(np.uint64(lowest), np.uint64(a + 1)):
                line[b] = means[a] * means[b]
            for k in range(n_likely if crossed and n_likely > 1 else 0):
                factor = posterior[row, classes[k]] * table[k, a]
                for b in range(np.uint64(firsts[a] if factor != 0 else 0)):
                    line[b] -= factor * table[k, b]
            target = total[places[a]]
            for b in range(np.uint64(lowest), np.uint64(a + 1)):
                target[np.uint64(places[b])] += weights[row] * line[b]
