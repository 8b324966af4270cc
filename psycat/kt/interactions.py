"""The rules that turn the rows of a log into each student's interactions, in order.

The reader and the models share them, so a table that never went through the reader cannot leak
an answer through a repeated row either.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import plain
from .._util.labels import label_key, label_keys

COLUMNS = ("student", "item", "skill", "correct", "time")
JOIN = "~~"  # between the skills of one problem, as in DataShop's exports
_DAY = 86_400
_LISTS = (list, tuple, set, np.ndarray)


class Interactions(NamedTuple):
    """A log's interactions, by student and then by time."""

    first_row: np.ndarray  # for each interaction, the position of its first row in the log
    of_row: np.ndarray  # for each row of the log, its interaction
    starts: np.ndarray  # where each student's interactions begin, and then their total
    item: np.ndarray  # positions in `items`, or -1
    items: pd.Index
    skill: np.ndarray  # positions in `skills`, or -1
    skills: pd.Index  # several skills are joined by JOIN
    correct: np.ndarray  # 0, 1, or -1 where there is no answer
    seconds: np.ndarray | None
    n_repeats: int


def find_interactions(log: pd.DataFrame, order: np.ndarray | None = None) -> Interactions:
    """Order the rows of `log`, and join those that record the same interaction.

    `order` numbers the interactions, in logs that have such a column in place of a time.
    """
    _check_columns(log)
    log = join_lists(log)
    student = code_labels(log["student"])[0]
    _refuse(log, student < 0, "has no student")
    item, items = code_labels(log.get("item"), len(log))
    skill, skills = code_labels(log.get("skill"), len(log))
    correct, seconds = _answers(log), to_seconds(log.get("time"))
    clocks = [clock for clock in (order, seconds) if clock is not None]
    if seconds is not None:
        _refuse(log, np.isnan(seconds), "has no time, so its place among the others is unknown")
    # A date without a time of day, like no time at all, does not single out an attempt.
    exact = order is not None or (seconds is not None and bool((seconds % _DAY).any()))

    rows = _sorted_rows([*clocks, student])
    moment = _runs(*(key[rows] for key in (student, *clocks)))
    problem = _problems(moment, item[rows], correct[rows], exact)
    source, n_repeats = _first_rows(problem, skill[rows], correct[rows], exact)

    is_first = source == np.arange(len(rows))
    interaction = (np.cumsum(is_first) - 1)[source]
    first_row, of_row = rows[is_first], np.empty(len(rows), np.intp)
    of_row[rows] = interaction
    joined, skills = _join_skills(interaction, skill[rows], is_first, skills)
    answer = correct[first_row]
    np.minimum.at(answer, interaction[~is_first], correct[rows[~is_first]])
    starts = np.concatenate([[0], np.cumsum(np.bincount(student[first_row]))])
    times = None if seconds is None else seconds[first_row]
    return Interactions(
        first_row, of_row, starts, item[first_row], items, joined, skills, answer, times, n_repeats
    )


def code_labels(column: pd.Series | None, length: int = 0) -> tuple[np.ndarray, pd.Index]:
    """Return a code for each row (-1 if missing) and the labels; 34 and "34" share a code."""
    if column is None:
        return np.full(length, -1), pd.Index([])
    codes, labels = pd.factorize(column)
    if column.dtype == object:
        merged = pd.factorize(label_keys(labels))[0]
        return np.append(merged, -1)[codes], labels[np.unique(merged, return_index=True)[1]]
    return codes, pd.Index(np.asarray(labels))


def split_skills(label: object) -> list[object]:
    """Return the skills that `label` names: one, a list of them, or several joined by ``~~``."""
    if isinstance(label, str) and JOIN in label:
        return [part.strip() for part in label.split(JOIN) if part.strip()]
    return list(label) if isinstance(label, _LISTS) else [label]


def join_skills(labels: list[object]) -> str:
    """Return the one label of a problem with all these skills, whatever their order."""
    return JOIN.join(sorted({label_key(part) for label in labels for part in split_skills(label)}))


def join_lists(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with each cell that is a list of labels as one label."""

    def join(cell: object) -> object:
        return (join_skills(list(cell)) or None) if isinstance(cell, _LISTS) else cell

    for place in np.flatnonzero(table.dtypes.map(pd.api.types.is_object_dtype)):
        if set(map(type, table.iloc[:, place].tolist())).intersection(_LISTS):
            table = table.copy()
            table.isetitem(place, table.iloc[:, place].map(join))
    return table


def to_seconds(time: pd.Series | None, *, constant: bool = False) -> np.ndarray | None:
    """Return times in seconds, or None if there are none or, unless `constant`, all are equal."""
    if time is None or time.isna().all():
        return None
    if time.dtype.kind == "M":
        time = time - pd.Timestamp(0, tz=time.dt.tz)
    if time.dtype.kind == "m":
        seconds = time.dt.total_seconds().to_numpy(float, na_value=np.nan)
    elif time.dtype.kind in "iuf":
        seconds = number_to_seconds(time.to_numpy(float, na_value=np.nan))
    else:
        raise ValueError(
            f"times must be numbers or dates, not {plain(time.dropna().iloc[0])!r}: pass the "
            "table through kt.read_log, which reads them from text"
        )
    return seconds if constant or (seconds != seconds[0]).any() else None


def number_to_seconds(time: np.ndarray) -> np.ndarray:
    """Return seconds; numbers too large for that count milli-, micro- or nanoseconds since 1970."""
    finite = np.isfinite(time)
    power = np.searchsorted([1e11, 1e14, 1e17], time.max(initial=0, where=finite))
    return np.where(finite, time, np.nan) / 1000.0**power


def _check_columns(log: pd.DataFrame) -> None:
    if not isinstance(log, pd.DataFrame):
        raise ValueError(f"a log is a DataFrame, as from kt.read_log, not a {type(log).__name__}")
    lacking = [repr(name) for name in ("student", "correct") if name not in log]
    if "item" not in log and "skill" not in log:
        lacking.append("'item' or 'skill'")
    if lacking:
        raise ValueError(
            f"the log has no column {', '.join(lacking)}: pass it through kt.read_log, which "
            "knows the usual names"
        )


def _refuse(log: pd.DataFrame, bad: np.ndarray, fault: str) -> None:
    if bad.any():
        raise ValueError(f"row {plain(log.index[bad.argmax()])!r} of the log {fault}")


def _answers(log: pd.DataFrame) -> np.ndarray:
    column = log["correct"]
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    missing = column.isna().to_numpy()
    bad = ~missing & (numbers != 0) & (numbers != 1)
    if bad.any():
        _refuse(log, bad, f"has the answer {plain(column.iloc[bad.argmax()])!r}, not 0 or 1")
    return np.where(missing, -1, numbers).astype(np.int8)


def _sorted_rows(keys: list[np.ndarray]) -> np.ndarray:
    """Return the stable order by `keys`, the last one first, skipping sorts that are not needed."""
    rows = np.argsort(keys[-1], kind="stable")
    same = np.diff(keys[-1][rows]) == 0
    return np.lexsort(keys) if any((np.diff(k[rows])[same] < 0).any() for k in keys[:-1]) else rows


def _runs(*keys: np.ndarray) -> np.ndarray:
    """Return for each row the position at which its run of equal `keys` began."""
    new = np.zeros(len(keys[0]), bool)
    for key in keys:
        new[1:] |= key[1:] != key[:-1]
    return np.maximum.accumulate(np.where(new, np.arange(len(new)), 0))


def _problems(moment: np.ndarray, item: np.ndarray, correct: np.ndarray, exact: bool) -> np.ndarray:
    """Return a number that the rows of one student, moment and problem share."""
    alone = np.arange(len(moment))
    if (item < 0).all():
        # Simultaneous rows that never disagree are one problem's skills, and not a quiz.
        return moment if exact and (correct == correct[moment]).all() else alone
    together = moment * (item.max() + 1) + item if exact else _runs(moment, item)
    return np.where(item < 0, -1 - alone, together)


def _first_rows(
    problem: np.ndarray, skill: np.ndarray, correct: np.ndarray, exact: bool
) -> tuple[np.ndarray, int]:
    """Return the first row of each row's interaction, and the number of exact repeats."""
    source = np.arange(len(problem))
    shared = np.flatnonzero(pd.Index(problem).duplicated(keep=False))
    if not len(shared):
        return source, 0
    rows = pd.DataFrame(
        {"problem": problem[shared], "skill": skill[shared], "correct": correct[shared]}, shared
    ).assign(row=shared)
    original = rows["row"]
    if exact:
        original = rows.groupby(["problem", "skill", "correct"])["row"].transform("first")
    kept = rows[original == rows["row"]]
    # A skill that comes up again within a problem marks a further attempt at it.
    attempt = kept.groupby(["problem", "skill"]).cumcount()
    source[kept.index] = kept.groupby(["problem", attempt])["row"].transform("first")
    source[shared] = source[original]
    return source, len(rows) - len(kept)


def _join_skills(
    interaction: np.ndarray, skill: np.ndarray, is_first: np.ndarray, skills: pd.Index
) -> tuple[np.ndarray, pd.Index]:
    """Return the code of each interaction's skills taken together, and the labels."""
    joined = skill[is_first]
    others = (skill != joined[interaction]) & (skill >= 0)
    sets: dict[int, set[int]] = {}
    for place, code in zip(interaction[others].tolist(), skill[others].tolist(), strict=True):
        sets.setdefault(place, {int(joined[place])} - {-1}).add(code)
    if not sets:
        return joined, skills
    codes: dict[frozenset[int], int] = {}
    for place, members in sets.items():
        joined[place] = len(skills) + codes.setdefault(frozenset(members), len(codes))
    names = [join_skills([skills[code] for code in members]) for members in codes]
    merged, labels = pd.factorize(label_keys([*skills, *names]))
    return np.append(merged, -1)[joined], labels
