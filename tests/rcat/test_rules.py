from collections import Counter

import numpy as np
import pandas as pd
import pytest

from psycat import rcat
from psycat.rcat.rules import Rules

ROW = np.array([0])


def after(difficulty, answers, concept=None, **columns):
    n = len(difficulty)
    items = {
        "item": range(n),
        "concept": concept or range(n),
        "chapter": 1,
        "difficulty": difficulty,
    }
    course = rcat.Course(pd.DataFrame(items | columns), limits=rcat.default_limits()[:1])
    block = Rules(course, ROW)
    for slot, correct in answers.items():
        block.record(ROW, np.array([slot]), np.array([correct]))
    return block


def legal(block):
    mask, relaxation = block.legal(ROW)
    return np.flatnonzero(mask).tolist(), relaxation[0]


@pytest.mark.parametrize(
    ("answers", "slots", "relaxation"),
    [
        ({}, list(range(10)), 0),
        ({0: 1}, [2, 3, 4, 5], 0),  # harder, by at most two levels
        ({6: 0}, [2, 3, 4, 5], 0),
        ({4: 1}, [5, 6, 7, 8, 9], 0),  # a medium item may be followed by another
        ({4: 0}, [0, 1, 2, 3, 5], 0),
        ({8: 1}, [9], 1),
        ({8: 1, 9: 1}, [6, 7], 3),
        ({0: 1, 6: 1, 8: 1, 9: 1}, [], 0),  # long enough, so no rule is broken
    ],
)
def test_the_difficulty_follows_the_last_answer(answers, slots, relaxation):
    assert legal(after([1, 1, 2, 2, 3, 3, 4, 4, 5, 5], answers)) == (slots, relaxation)


def test_a_concept_is_asked_twice_unless_nothing_else_is_left():
    assert legal(after([1] * 4, {0: 1, 1: 1}, list("aaab"))) == ([3], 0)
    assert legal(after([1] * 4, {0: 1, 1: 1, 3: 1}, list("aaab"))) == ([2], 2)


def test_only_a_test_of_the_least_length_ends_for_time():
    seconds = [150, 150, 150, 10, 20, 21]
    assert not after([1] * 6, {0: 1, 1: 1, 2: 1}, seconds=seconds).would_end(ROW).any()
    block = after([1] * 6, {0: 1, 1: 1, 2: 1, 3: 1}, seconds=seconds)
    assert block.would_end(ROW)[0, 4:].tolist() == [False, True]


def plain_legal(course, chapter, given, correct):
    fewest, most, shortest, _ = course.bounds[chapter]
    unused = [i for i in np.flatnonzero(course.chapter == chapter) if i not in given]
    if not given or len(given) == most or not unused:
        return [] if given else unused
    concepts = [[c for c in row if c >= 0] for row in course.item_concepts]
    asked = Counter(c for i in given for c in concepts[i])
    last = course.grade[given[-1]]
    step = {i: (course.grade[i] - last) * (1 if correct else -1) for i in unused}
    onward = [i for i in unused if 0 <= step[i] <= 2]
    fresh = [i for i in onward if min(asked[c] for c in concepts[i]) < 2]
    found = [i for i in fresh if step[i] > 0 or last == 2] or fresh
    if found or (len(given) >= fewest and course.seconds[given].sum() >= shortest):
        return found
    return onward or [i for i in unused if abs(step[i]) == min(map(abs, step.values()))]


@pytest.mark.parametrize("seed", range(4))
def test_a_block_of_ragged_chapters_agrees_with_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    items = rcat.random_course(1, n_concepts=7, items_per_concept=4, rng=seed)[1]
    course = rcat.Course(items[rng.random(len(items)) < (items["chapter"] / 3) ** 2])
    block = Rules(course, rng.integers(len(course.chapters), size=20))
    rows = np.arange(20)
    while len(rows):
        mask = block.legal(rows)[0]
        for row, allowed in zip(rows, mask, strict=True):
            n = block.length[row]
            given, correct = block.items[row, :n].tolist(), block.correct[row, n - 1]
            expected = plain_legal(course, block.chapter[row], given, correct)
            assert block.candidates[row, allowed].tolist() == expected
        rows, mask = rows[mask.any(axis=1)], mask[mask.any(axis=1)]
        slots = (rng.random(mask.shape) * mask).argmax(axis=1)
        block.record(rows, slots, rng.integers(2, size=len(rows)))
