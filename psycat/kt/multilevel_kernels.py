"""Exact posteriors of a student's levels, on a grid.

A student has a general ability, and in each skill a *level* that starts near it and takes a random
step after each answer. An answer's logit is the level plus an offset. Three arguments recur:

``ability_prior``
    The prior at each of `ABILITIES`.
``level_prior``
    (ability, level): the distribution of a skill's first level over `LEVELS`.
``steps``
    The probability of a step of 0 nodes, of 1 node upward (or downward), and so on to `REACH`.
"""

import math

import numpy as np

from .._compiled.jit import jit, kernel

SPACING, N_ABILITIES, N_LEVELS, REACH = 0.3, 32, 48, 3
ABILITIES = SPACING * (np.arange(N_ABILITIES) - (N_ABILITIES - 1) / 2)
LEVELS = SPACING * (np.arange(N_LEVELS) - (N_LEVELS - 1) / 2)
_ODDS = np.exp(LEVELS)
_TINY = 1e-100
_inlined = jit(forceinline=True, _nrt=False)  # no call, and no counting of references to rows


@_inlined
def _answer_curve(offset: float, p: np.ndarray) -> None:
    """Write the probability of a right answer at each level."""
    against = math.exp(-min(max(offset, -25.0), 25.0))
    for z in range(N_LEVELS):
        p[z] = _ODDS[z] / (_ODDS[z] + against)


@_inlined
def _likelihood(p: np.ndarray, right: int, share: float, out: np.ndarray) -> None:
    """Write an answer's likelihood at each level, of which this skill has a `share`."""
    for z in range(N_LEVELS):
        out[z] = p[z] if right else 1.0 - p[z]
    if share < 1.0:
        for z in range(N_LEVELS):
            out[z] = math.exp(share * math.log(out[z]))


@_inlined
def _step(wide: np.ndarray, steps: np.ndarray, scale: float, out: np.ndarray) -> float:
    """Write `scale` times `wide`, which has REACH zeros at each end, after a step; sum it."""
    none, one, two, three = scale * steps[0], scale * steps[1], scale * steps[2], scale * steps[3]
    total = 0.0
    for z in range(N_LEVELS):
        out[z] = (
            none * wide[z + 3]
            + one * (wide[z + 2] + wide[z + 4])
            + two * (wide[z + 1] + wide[z + 5])
            + three * (wide[z] + wide[z + 6])
        )
        total += out[z]
    return total


@_inlined
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for z in range(N_LEVELS):
        total += first[z] * second[z]
    return total


@kernel
def smooth_levels(
    student_starts: np.ndarray,
    starts: np.ndarray,
    offset: np.ndarray,
    correct: np.ndarray,
    share: np.ndarray,
    ability_prior: np.ndarray,
    level_prior: np.ndarray,
    steps: np.ndarray,
    ability_slope: np.ndarray,
    level_slope: np.ndarray,
    step_slope: np.ndarray,
    by_student: np.ndarray,
    by_entry: np.ndarray,
    prior_variance: np.ndarray,
    final: np.ndarray,
) -> None:
    """Run the forward-backward algorithm in each cell, joined by the student's ability.

    Parameters
    ----------
    student_starts, starts
        Those of `Cells`, the first for some students only.
    offset, correct, share
        By entry.
    ability_slope, level_slope, step_slope
        The derivatives of the three distributions by the logarithm of their spread.
    by_student
        (student, 4), written: the log-likelihood, and its derivatives by those three.
    by_entry
        (2, entry), written: its derivative by the offset, and the answer's information.
    prior_variance
        By cell, written: the variance of the first level, given the student's other cells.
    final
        (these students' cell, level), written unless it is empty: the posterior now.
    """
    most_cells = most_entries = 0
    for s in range(len(student_starts) - 1):
        most_cells = max(most_cells, student_starts[s + 1] - student_starts[s])
        most_entries = max(most_entries, starts[student_starts[s + 1]] - starts[student_starts[s]])
    curves, liks = np.empty((most_entries, N_LEVELS)), np.empty((most_entries, N_LEVELS))
    later = np.empty((most_entries, N_LEVELS))  # the likelihood of a cell's answers from here on
    messages = np.empty((most_cells, N_ABILITIES))  # each cell's likelihood of the ability
    ability, wide = np.empty(N_ABILITIES), np.zeros(N_LEVELS + 2 * REACH)
    level, slope, ones = np.empty(N_LEVELS), np.empty(N_LEVELS), np.ones(N_LEVELS)

    for s in range(len(student_starts) - 1):
        first_cell = student_starts[s]
        first = starts[first_cell]
        loglik = d_ability = d_level = d_step = 0.0
        for q in range(N_ABILITIES):
            ability[q] = ability_prior[q]
        for cell in range(first_cell, student_starts[s + 1]):
            after, total, product = ones, 1.0, 1.0
            for entry in range(starts[cell + 1] - 1, starts[cell] - 1, -1):
                t = entry - first
                _answer_curve(offset[entry], curves[t])
                _likelihood(curves[t], correct[entry], share[entry], liks[t])
                for z in range(N_LEVELS):
                    wide[z + REACH] = after[z]
                product *= total
                _step(wide, steps, 1.0 / total, level)
                after, total = later[t], 0.0
                for z in range(N_LEVELS):
                    after[z] = level[z] * liks[t, z]
                    total += after[z]
                if product < _TINY or product > 1 / _TINY:
                    loglik, product = loglik + math.log(product), 1.0
            total = 0.0
            for q in range(N_ABILITIES):
                messages[cell - first_cell, q] = _dot(level_prior[q], after)
                ability[q] *= messages[cell - first_cell, q]
                total += ability[q]
            for q in range(N_ABILITIES):
                ability[q] = ability[q] / total + _TINY
            loglik += math.log(product * total)
        for q in range(N_ABILITIES):
            d_ability += ability[q] * ability_slope[q] / ability_prior[q]

        for cell in range(first_cell, student_starts[s + 1]):
            for z in range(N_LEVELS):
                level[z] = slope[z] = 0.0
            for q in range(N_ABILITIES):
                weight = ability[q] / messages[cell - first_cell, q]
                for z in range(N_LEVELS):
                    level[z] += weight * level_prior[q, z]
                    slope[z] += weight * level_slope[q, z]
            d_level += _dot(slope, later[starts[cell] - first])
            total = mean = square = 0.0
            for z in range(N_LEVELS):
                total += level[z]
                mean += level[z] * LEVELS[z]
                square += level[z] * LEVELS[z] ** 2
            prior_variance[cell] = square / total - (mean / total) ** 2
            for entry in range(starts[cell], starts[cell + 1]):
                t = entry - first
                mass = mean = square = scale = 0.0
                for z in range(N_LEVELS):
                    weight = level[z] * later[t, z]
                    mass += weight
                    mean += weight * curves[t, z]
                    square += weight * curves[t, z] ** 2
                    wide[z + REACH] = level[z] * liks[t, z]
                    scale += level[z]
                by_entry[0, entry] = share[entry] * (correct[entry] - mean / mass)
                by_entry[1, entry] = share[entry] * (mean - square) / mass
                total = _step(wide, steps, 1.0 / scale, level)
                _step(wide, step_slope, 1.0 / scale, slope)
                after = later[t + 1] if entry + 1 < starts[cell + 1] else ones
                d_step += _dot(slope, after) / _dot(level, after)
            if len(final):
                for z in range(N_LEVELS):
                    final[cell - student_starts[0], z] = level[z] / total
        by_student[s, 0], by_student[s, 1] = loglik, d_ability
        by_student[s, 2], by_student[s, 3] = d_level, d_step


@kernel
def filter_levels(
    starts: np.ndarray,
    slots: np.ndarray,
    offset: np.ndarray,
    correct: np.ndarray,
    gains: np.ndarray,
    ability_prior: np.ndarray,
    level_prior: np.ndarray,
    steps: np.ndarray,
    ability: np.ndarray,
    tables: np.ndarray,
    tries: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each row's probability of a right answer to `out`, and then learn from the row.

    Parameters
    ----------
    starts, correct
        Those of `Events`.
    slots, offset
        (row, place): for each of a row's skills, its place in `tables` (-1 for padding), and the
        offset before any practice.
    gains
        What 0, 1, 2, ... earlier tries add to the offset; the last holds from there on.
    ability, tables, tries
        The first student's state, which is reset between students: the posterior of the ability;
        (slot, ability, level), the level's posterior given the ability; and each slot's answers.
        The table of a slot without answers is not read.
    """
    p, lik, wide = np.empty(N_LEVELS), np.empty(N_LEVELS), np.zeros(N_LEVELS + 2 * REACH)
    for student in range(len(starts) - 1):
        if student > 0:
            for q in range(N_ABILITIES):
                ability[q] = ability_prior[q]
            for slot in range(len(tries)):
                tries[slot] = 0
        for row in range(starts[student], starts[student + 1]):
            n_skills = 0
            for slot in slots[row]:
                n_skills += slot >= 0
            out[row] = 0.0
            # All of a row's skills predict it before any of them learns from it.
            for turn in range(n_skills * (1 + (correct[row] >= 0))):
                place = turn % n_skills
                slot = slots[row, place]
                table = tables[slot] if tries[slot] else level_prior
                _answer_curve(offset[row, place] + gains[min(tries[slot], len(gains) - 1)], p)
                if turn < n_skills:
                    for q in range(N_ABILITIES):
                        out[row] += ability[q] * _dot(table[q], p) / n_skills
                    continue
                _likelihood(p, correct[row], 1.0 / n_skills, lik)
                total = 0.0
                for q in range(N_ABILITIES):
                    for z in range(N_LEVELS):
                        wide[z + REACH] = table[q, z] * lik[z]
                    mass = _step(wide, steps, 1.0, p)
                    for z in range(N_LEVELS):
                        tables[slot, q, z] = p[z] / mass
                    ability[q] *= mass
                    total += ability[q]
                for q in range(N_ABILITIES):
                    ability[q] = ability[q] / total + _TINY
                tries[slot] += 1
