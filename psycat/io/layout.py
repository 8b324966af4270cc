"""Finding the table in a file, and the header among its first rows."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .._util.checks import name_some
from .cells import MISSING, is_number, name_key

SAMPLE_ROWS = 200
Rows = Sequence[Sequence[str]]
_ANSWERS = frozenset({"0", "1", "0.0", "1.0", "TRUE", "FALSE", "True", "False"})


class Layout(NamedTuple):
    """The names in the header, if there is one, and the position of the first row of data."""

    names: list[str] | None
    start: int


def count_known(row: Sequence[str], known: Collection[str]) -> int:
    """Count the cells of `row` that are usual names of columns."""
    return len(set(map(name_key, set(row))).intersection(known))


def choose_table(
    tops: Mapping[str, Rows], known: Collection[str], name: str | None, kind: str = "sheet"
) -> str:
    """Return the table called `name`, or else the only one, or the only one with usual names."""
    if name is not None:
        named = [title for title in tops if name_key(title) == name_key(name)]
        named = named or [title for title in tops if title.endswith(f"${name}")]
        if name not in tops and len(named) != 1:
            raise ValueError(f"it has no {kind} {name!r}, only {name_some(tops, 20)}")
        return name if name in tops else named[0]
    fitting = [t for t, rows in tops.items() if any(count_known(row, known) >= 2 for row in rows)]
    if len(tops) > 1 and len(fitting) != 1:
        place = "on the sheets" if kind == "sheet" else f"in the {kind}s"
        raise ValueError(f"it has tables {place} {name_some(tops, 20)}: name the sheet to read")
    return (fitting or list(tops))[0]


def find_layout(rows: Rows, known: Collection[str], header: int | bool | None) -> Layout:
    """Locate the header in `rows`, whose cells are stripped; see `read_table` for `header`."""
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        raise ValueError("it is empty")
    if header is False:
        return Layout(None, filled[0])
    if header is None or header is True:
        top = _find_top(rows, filled, known)
        if header is None and _is_data(rows[top], known):
            return Layout(None, top)
    elif (top := header - 1) not in filled:
        raise ValueError(f"there is no header on line {header}")
    names = list(rows[top])
    below = [rows[position] for position in filled if position > top]
    # R's write.table leaves out the cell above the row names.
    if {len(row) for row in below} == {len(names) + 1} and any(row[-1] for row in below):
        names.insert(0, "")
    return Layout(names, top + 1)


def _find_top(rows: Rows, filled: list[int], known: Collection[str]) -> int:
    """Return the position of the first row that is not a title."""
    by_name = max(filled[:50], key=lambda position: count_known(rows[position], known))
    if count_known(rows[by_name], known) >= 2:
        return by_name
    used = [i for i, cells in enumerate(itertools.zip_longest(*rows)) if any(cells)]

    def names_in(position: int) -> list[str]:
        row = rows[position]
        # The corner may be empty, above the rows' labels.
        return [
            row[column] for column in used[len(used) > 1 :] if column < len(row) and row[column]
        ]

    def is_wide(position: int) -> bool:
        return 2 * len(names_in(position)) >= max(len(used) - 1, 1)

    first = next((i for i in filled if is_wide(i) or _holds_answers(rows[i])), filled[0])
    # A row of group names, or of details of the export, may be wide but has gaps or repeats.
    for position in filled[filled.index(first) :]:
        names = names_in(position)
        if len(set(names)) >= len(used) - 1 and names:
            if _is_title(rows[position : position + 4]):
                continue
            recurs = any(set(names).intersection(row) for row in rows[position + 1 :])
            return first if recurs or any(map(is_number, names)) else position
    return first


def _is_title(rows: Rows) -> bool:
    """Tell whether the first of four rows stands above a gap, a row of names and one of answers."""
    if len(rows) < 4 or any(rows[1]) or not (any(rows[2]) and any(rows[3])):
        return False
    return _holds_answers(rows[3]) and not any(map(_is_value, rows[2][1:]))


def _is_value(cell: str) -> bool:
    return cell in MISSING or cell in _ANSWERS or is_number(cell)


def _holds_answers(row: Sequence[str]) -> bool:
    """Tell whether `row` holds only 0, 1 and missing values, after a possible label."""
    given = [cell for cell in row[1:] if cell not in MISSING]
    if not given:
        return row[0] in _ANSWERS or any(row[1:])
    return _ANSWERS.issuperset(given)


def _is_data(row: Sequence[str], known: Collection[str]) -> bool:
    """Tell whether the top row is already data, as in a bare matrix of 0 and 1."""
    if list(row) in (["0", "1"], ["", "0", "1"]):
        raise ValueError(
            f"its first row, {','.join(row)}, could be names or data: "
            "add a header of words, or pass header=True or header=False"
        )
    if name_key(row[0]) in known:
        return False
    given = [cell for cell in row if cell not in MISSING]
    repeats = len(set(given)) < len(given) and all(map(is_number, given[1:]))
    return repeats or _holds_answers(row)
