"""One examinee's answers to a bank, checked without making a table of them."""

import numpy as np
import pandas as pd

from .._util.types import Answers
from .bank import ItemBank
from .response_kernels import INVALID
from .responses import check_responses, encode

_PLAIN = frozenset({int, bool, float, np.bool_, np.int8, np.int32, np.int64, np.float64})


def check_answers(answers: Answers | None, bank: ItemBank) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the items in use that were answered, and the scores, as rows."""
    if answers is None or type(answers) is dict:  # the common case, without pandas
        valid, scores = bank.derived(_plain_scores), {}
        for label, answer in (answers or {}).items():
            item = bank.position(label)
            if item in scores or type(answer) not in _PLAIN or answer not in valid[item]:
                break
            scores[item] = answer
        else:
            return np.array([[*scores]], np.int32), np.array([[*scores.values()]], np.int8)
    elif isinstance(answers, pd.Series) and (found := _check_series(answers, bank)):
        return found
    codes = check_responses(answers, bank.items, bank.coding).codes
    answered = np.flatnonzero(codes >= 0)
    return answered[None].astype(np.int32), codes.take(answered)[None]


def _plain_scores(bank: ItemBank) -> list[tuple[int, ...]]:
    """Return for each item the answers that are their own scores."""
    counts = bank.n_categories * bank.in_use
    counts[list(bank.coding.labels)] = 0
    scores = [tuple(range(count)) for count in range(counts.max() + 1)]
    return [scores[count] for count in counts.tolist()]


def _check_series(answers: pd.Series, bank: ItemBank) -> tuple[np.ndarray, np.ndarray] | None:
    """Do as :func:`check_answers`; None if there is a fault to name."""
    given = bank.locate(answers.index)
    order = given.argsort(kind="stable")
    given = given[order]
    if np.count_nonzero(given[:1] < 0) or np.count_nonzero(given[1:] == given[:-1]):
        return None  # count_nonzero is quicker than any() on short arrays
    codes = encode(answers.to_numpy()[order], given, bank.coding)
    if np.count_nonzero(codes == INVALID):
        return None
    kept = (codes >= 0) & bank.in_use[given]
    return given[kept][None].astype(np.int32), codes[kept][None]
