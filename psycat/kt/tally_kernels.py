"""Running tallies of a student's earlier answers: overall, on each skill and on each item."""

import math

import numpy as np

from .._compiled.jit import kernel


@kernel
def tally_practice(
    starts: np.ndarray,
    counters: np.ndarray,
    correct: np.ndarray,
    ease: np.ndarray,
    time: np.ndarray,
    keep: np.ndarray,
    rate: np.ndarray,
    tallies: np.ndarray,
    out: np.ndarray,
    pause: float,
) -> None:
    """Write to ``out[row, scope]`` the tallies from before each row, then count the row.

    ``counters[row]`` lists the rows of `tallies` that a row reads and adds to: 0 for the student
    as a whole (scope 0), then its item's (scope 1), then its skills', which are averaged
    (scope 2); -1 is none. A tally is the time since the last answer (in `tallies`, the time of
    it), then for each trace the sums of 1, of `correct` and of `ease`. Trace ``k`` keeps
    ``keep[k]`` of its sums at each answer, and fades by ``rate[k]`` a second; trace 0 must keep
    all. A row with ``correct < 0`` only reads. Without `time`, the clock counts answers; a time of
    NaN is `pause` after the last answer. `tallies` is cleared between students, and `out` starts
    at zero.
    """
    for student in range(len(starts) - 1):
        if student > 0:
            for row in range(starts[student - 1], starts[student]):
                for counter in counters[row]:
                    tallies[max(counter, 0)] = 0.0
        for row in range(starts[student], starts[student + 1]):
            now = time[row] if len(time) else tallies[0, 1]
            now = tallies[0, 0] + pause if math.isnan(now) else now
            n_skills = 0
            for counter in counters[row, 2:]:
                n_skills += counter >= 0
            for place in range(counters.shape[1]):
                read = out[row, min(place, 2)]
                if counters[row, place] < 0:
                    if place < 2:
                        read[0] = np.inf
                    continue
                tally = tallies[counters[row, place]]
                share = 1.0 if place < 2 else 1.0 / n_skills
                gap = now - tally[0] if tally[1] > 0 else 0.0
                read[0] += share * gap if tally[1] > 0 else np.inf
                for k in range(len(keep)):
                    fade = math.exp(-rate[k] * gap) if rate[k] > 0 else 1.0
                    at = 1 + 3 * k
                    for j in range(at, at + 3):
                        read[j] += share * fade * tally[j]
                    if correct[row] >= 0:
                        fade *= keep[k]
                        tally[at] = fade * tally[at] + 1.0
                        tally[at + 1] = fade * tally[at + 1] + correct[row]
                        tally[at + 2] = fade * tally[at + 2] + ease[row]
                if correct[row] >= 0:
                    tally[0] = now
