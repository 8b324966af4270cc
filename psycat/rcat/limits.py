"""Answer times, test limits, and the five-level scale on which difficulties are compared."""

import numpy as np
import pandas as pd

from .._util.checks import name_some

LEVELS = ("easy", "easier", "medium", "harder", "hard")
MEDIUM = 2
LIMIT_COLUMNS = ["min_items", "max_items", "min_seconds", "max_seconds"]
MAX_LENGTH = 100


def default_seconds() -> pd.DataFrame:
    """Return the seconds that an answer is taken to need.

    Returns
    -------
    pandas.DataFrame
        By difficulty (rows) and item type (``choice``, ``blank`` to fill in, and ``open``).
        Change it, and pass it to :class:`Course` as `seconds`.

    Examples
    --------
    >>> from psycat import rcat
    >>> int(rcat.default_seconds().loc["medium", "choice"])
    90
    """
    return pd.DataFrame(
        {
            "choice": [20, 40, 90, 120, 180],
            "blank": [40, 60, 120, 180, 240],
            "open": [60, 80, 150, 240, 300],
        },
        index=pd.Index(LEVELS, name="difficulty"),
    )


def default_limits() -> pd.DataFrame:
    """Return the lengths and times within which a test is normal.

    Returns
    -------
    pandas.DataFrame
        A row holds for chapters with at least ``min_concepts`` concepts, up to the next row.
        Change it, and pass it to :class:`Course` as `limits`.

    Examples
    --------
    >>> from psycat import rcat
    >>> rcat.default_limits()["max_items"].tolist()
    [6, 8, 12]
    """
    return pd.DataFrame(
        [[1, 4, 6, 180, 480], [6, 6, 8, 300, 600], [11, 8, 12, 480, 900]],
        columns=["min_concepts", *LIMIT_COLUMNS],
    )


def check_limits(limits: pd.DataFrame | None) -> pd.DataFrame:
    """Return a table like :func:`default_limits`, as whole numbers and in order."""
    names = ["min_concepts", *LIMIT_COLUMNS]
    table = default_limits() if limits is None else pd.DataFrame(limits)
    if missing := [name for name in names if name not in table]:
        raise ValueError(f"the table of limits has no column {name_some(missing)}")
    table = table[names].apply(pd.to_numeric, errors="coerce").astype(float)
    good = (
        ((table >= 0) & (table % 1 == 0)).all(axis=1)
        & table["min_items"].between(1, table["max_items"])
        & (table["max_items"] <= MAX_LENGTH)
        & (table["min_seconds"] <= table["max_seconds"])
        & ~table["min_concepts"].duplicated()
    )
    if not good.all():
        raise ValueError(
            f"row {name_some(table.index[~good])} of the table of limits is wrong: it needs whole "
            f"numbers, with 1 <= min_items <= max_items <= {MAX_LENGTH}, "
            "0 <= min_seconds <= max_seconds, and a min_concepts of its own"
        )
    if not (table["min_concepts"] <= 1).any():
        raise ValueError("the table of limits needs a row with min_concepts = 1")
    return table.astype(np.int64).sort_values("min_concepts", ignore_index=True)


def difficulty_numbers(levels: pd.Series) -> np.ndarray:
    """Return numbers as they are, and the words of `LEVELS` as ranks from 1; NaN for the rest."""
    words = levels.astype(str).str.strip().str.lower()
    used = [level for level in LEVELS if (words == level).any()]
    ranks = {level: rank for rank, level in enumerate(used, 1)}
    return (words.map(ranks) if used else pd.to_numeric(words, errors="coerce")).to_numpy(float)


def place_on_scale(difficulty: np.ndarray, n_levels: int = len(LEVELS)) -> np.ndarray:
    """Return the place of each difficulty on a scale from 0 to ``n_levels - 1``.

    A shorter scale is centred on it and a longer one is squeezed onto it. Whole numbers that fit
    keep their gaps, so that a level which no item has still counts; other values go by rank.
    """
    steps = difficulty - difficulty.min()
    if steps.max() >= n_levels or (difficulty % 1).any():
        steps = np.unique(difficulty, return_inverse=True)[1].astype(float)
    if steps.max() >= n_levels:
        return np.asarray(steps * (n_levels - 1) / steps.max())
    return np.asarray(steps + (n_levels - 1 - steps.max()) / 2)


def answer_seconds(
    difficulty: np.ndarray, types: pd.Series, seconds: pd.DataFrame | None
) -> np.ndarray:
    """Look each item's time up in `seconds`; `types` is indexed by item."""
    table = default_seconds() if seconds is None else pd.DataFrame(seconds)
    times = table.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not times.size or not (np.isfinite(times) & (times > 0)).all():
        raise ValueError("every cell of the table of seconds must be a number above 0")
    rows = difficulty_numbers(table.index.to_series())
    if np.isnan(rows).any():
        raise ValueError(
            f"the table of seconds has the row {name_some(table.index[np.isnan(rows)])}: name its "
            f"rows by numbers that rise with hardness, or by the words {', '.join(LEVELS)}"
        )
    order = rows.argsort()
    if table.index.dtype.kind in "iuf" and np.isin(difficulty, rows).all():
        places = np.searchsorted(rows[order], difficulty).astype(float)
    else:
        places = place_on_scale(difficulty, len(rows))
    columns = {str(name).strip().lower(): column for column, name in enumerate(table.columns)}
    column = types.astype(str).str.strip().str.lower().map(columns)
    if column.isna().any():
        raise ValueError(
            f"item {name_some(types.index[column.isna()][:1])} has the type "
            f"{name_some(types[column.isna()][:1])}, and the table of seconds knows only "
            f"{name_some(table.columns)}: rename the type, or pass a table of your own as seconds="
        )
    by_type = np.array([np.interp(places, np.arange(len(rows)), each) for each in times[order].T])
    return np.asarray(by_type[column.to_numpy(int), np.arange(len(places))])
