"""The two-state hidden Markov model of Bayesian knowledge tracing."""

import numpy as np

from .._compiled.elementary import log
from .._compiled.jit import kernel
from .._compiled.lanes import load, store

#: A skill's parameters: P(known at first), P(learn), P(forget), P(guess) and P(slip).
PRIOR, LEARN, FORGET, GUESS, SLIP = range(5)
LOGLIK = 10  # the row after the two counts of each parameter
_RESCALED = 16  # steps between divisions; probabilities of 1e-6 cannot underflow in so few


@kernel
def count_events(
    first: np.ndarray,
    length: np.ndarray,
    skill: np.ndarray,
    copies: np.ndarray,
    correct: np.ndarray,
    parameters: np.ndarray,
    work: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add up the E-step of Baum-Welch, for as many sets of parameters as there are lanes.

    Parameters
    ----------
    first, length, skill, copies
        For each distinct sequence: where it lies in `correct`, its skill, and how many students
        gave it.
    parameters
        (skill, parameter, lane).
    work
        (step, 3, lane): the forward probabilities of both states, and the step's scale.
    counts
        (skill, 11, lane), added to: for parameter ``j``, the expected times that its event
        happened (row ``2 j``) and did not (``2 j + 1``); then the log-likelihood.
    """
    for sequence in range(len(first)):
        k, answers = skill[sequence], correct[first[sequence] :]
        prior, learn = load(parameters, k, PRIOR), load(parameters, k, LEARN)
        forget, guess = load(parameters, k, FORGET), load(parameters, k, GUESS)
        slip = load(parameters, k, SLIP)
        zero = 0.0 * prior
        unknown, known, loglik = 1.0 - prior, prior, zero
        for t in range(length[sequence]):
            unknown = unknown * (guess if answers[t] else 1.0 - guess)
            known = known * (1.0 - slip if answers[t] else slip)
            if t % _RESCALED == _RESCALED - 1:
                scale = 1.0 / (unknown + known)
                store(work, t, 2, scale)
                unknown, known, loglik = unknown * scale, known * scale, loglik - log(scale)
            store(work, t, 0, unknown)
            store(work, t, 1, known)
            unknown, known = (
                unknown * (1.0 - learn) + known * forget,
                unknown * learn + known * (1.0 - forget),
            )
        loglik = (loglik + log(unknown + known)) * copies[sequence]

        # Backward, scaled so that forward times backward is an expected number of students.
        later_unknown = later_known = copies[sequence] / (unknown + known)
        learned = stayed = forgot = kept = guessed = missed = slipped = hit = zero
        for t in range(length[sequence] - 1, -1, -1):
            unknown, known = load(work, t, 0), load(work, t, 1)
            if t < length[sequence] - 1:
                learned, stayed = learned + unknown * later_known, stayed + unknown * later_unknown
                forgot, kept = forgot + known * later_unknown, kept + known * later_known
                later_unknown, later_known = (
                    (1.0 - learn) * later_unknown + learn * later_known,
                    forget * later_unknown + (1.0 - forget) * later_known,
                )
            unknown, known = unknown * later_unknown, known * later_known
            if answers[t]:
                guessed, hit = guessed + unknown, hit + known
                later_unknown, later_known = later_unknown * guess, later_known * (1.0 - slip)
            else:
                missed, slipped = missed + unknown, slipped + known
                later_unknown, later_known = later_unknown * (1.0 - guess), later_known * slip
            if t % _RESCALED == _RESCALED - 1:
                scale = load(work, t, 2)
                later_unknown, later_known = later_unknown * scale, later_known * scale
        sums = (
            *(known, unknown),
            *(learned * learn, stayed * (1.0 - learn), forgot * forget, kept * (1.0 - forget)),
            *(guessed, missed, slipped, hit, loglik),
        )
        for row in range(LOGLIK + 1):
            store(counts, k, row, load(counts, k, row) + sums[row])


@kernel
def trace_knowledge(
    starts: np.ndarray,
    skills: np.ndarray,
    correct: np.ndarray,
    parameters: np.ndarray,
    known: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each row's probability of a right answer to `out`, and then learn from the row.

    `starts`, `skills` and `correct` are those of `Events`, and `parameters` is (skill, parameter).
    `known` is the first student's probability of knowing each skill; it is reset between students.
    """
    for student in range(len(starts) - 1):
        if student > 0:
            for row in range(starts[student - 1], starts[student]):
                for k in skills[row]:
                    known[k] = parameters[k, PRIOR]
        for row in range(starts[student], starts[student + 1]):
            total, n_skills = 0.0, 0
            for k in skills[row]:
                if k < 0:
                    continue
                own = parameters[k]
                p = known[k] * (1.0 - own[SLIP]) + (1.0 - known[k]) * own[GUESS]
                total, n_skills = total + p, n_skills + 1
                if correct[row] >= 0:
                    now = known[k] * ((1 - own[SLIP]) / p if correct[row] else own[SLIP] / (1 - p))
                    known[k] = now * (1.0 - own[FORGET]) + (1.0 - now) * own[LEARN]
            out[row] = total / n_skills
