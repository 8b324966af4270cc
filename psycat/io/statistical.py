"""Reading the data files of SPSS, Stata, SAS and R, and Parquet: one library call for each."""

import functools
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import name_some, require
from .._util.storage import FilePath
from .columns import Cells, Codebook, as_text
from .layout import choose_table

Reader = Callable[[Path, str | None], Any]


class _Coded(NamedTuple):
    """A table in which the codes that its file declares missing are NaN."""

    codes: pd.DataFrame
    codebook: Codebook


def _readstat(function: str) -> Reader:
    def read(path: Path, encoding: str | None) -> _Coded:
        reader = getattr(require("pyreadstat", "formats"), function)
        options = {"encoding": encoding} if encoding else {}
        codes, facts = reader(path, **options)
        keeps_missing = function in ("read_sav", "read_sas7bdat")
        stored = functools.cache(
            lambda: reader(path, user_missing=True, **options)[0] if keeps_missing else codes
        )
        return _Coded(codes, Codebook(facts.variable_value_labels.get, lambda name: stored()[name]))

    return read


def _stata(path: Path, encoding: str | None) -> _Coded:
    codes = pd.read_stata(path, convert_categoricals=False)
    stored = functools.cache(
        lambda: pd.read_stata(path, convert_categoricals=False, convert_missing=True)
    )

    @functools.cache
    def labels() -> dict[Any, dict[Any, str]]:
        with pd.io.stata.StataReader(path) as reader:
            sets = reader.value_labels()
            # pandas has no public way to tell which of those sets is a variable's.
            owners = zip(codes, reader._lbllist, strict=True)
        return {name: sets[own] for name, own in owners if own in sets}

    def stored_column(name: Any) -> pd.Series:
        column = stored()[name]  # of objects, if it holds missing codes such as .a
        return column.map(as_text) if column.dtype == object else column

    return _Coded(codes, Codebook(lambda name: labels().get(name), stored_column))


def _r(function: str) -> Reader:
    def read(path: Path, encoding: str | None) -> Any:
        return getattr(require("rdata", "formats"), function)(path, default_encoding=encoding)

    return read


def _parquet(path: Path, encoding: str | None) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except ImportError:
        require("pyarrow", "parquet")
        raise


_READERS: dict[str, Reader] = {
    ".sav": _readstat("read_sav"),
    ".zsav": _readstat("read_sav"),
    ".por": _readstat("read_por"),
    ".sas7bdat": _readstat("read_sas7bdat"),
    ".xpt": _readstat("read_xport"),
    ".dta": _stata,
    ".rda": _r("read_rda"),
    ".rdata": _r("read_rda"),
    ".rds": _r("read_rds"),
    ".parquet": _parquet,
}


def is_statistical(path: FilePath) -> bool:
    """Tell by its suffix whether `read_variables` reads the file."""
    return Path(path).suffix.lower() in _READERS


def read_variables(
    path: FilePath, known: Collection[str], name: str | None, encoding: str | None
) -> Cells:
    """Return the columns of a data file, or of the object `name` in one of R's."""
    file = Path(path).expanduser()
    file.stat()  # the libraries report a missing file as a damaged one
    try:
        with warnings.catch_warnings(action="ignore"):  # about classes of R that are no tables
            content = _READERS[file.suffix.lower()](file, encoding)
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each library has its own
        raise ValueError(f"it is not a {file.suffix} file, or is damaged ({error})") from None
    content, codebook = content if isinstance(content, _Coded) else (content, None)
    tables = dict(_tables(content, ""))
    if not tables:
        objects = f", only {name_some(content)}" if isinstance(content, Mapping) else ""
        raise ValueError(f"it holds no data frame or matrix{objects}")
    headers = {title: [list(map(str, table.columns))] for title, table in tables.items()}
    cells = _cells(tables[choose_table(headers, known, name, "object")])
    return cells._replace(codebook=codebook)


def _tables(content: Any, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the data frames and matrices, named as in R: ``data.ecpe$q.matrix``."""
    if isinstance(content, Mapping):
        for key, member in content.items():
            yield from _tables(member, f"{name}${key}" if name else str(key))
    elif getattr(content, "ndim", 0) == 2:
        yield name, content.to_pandas() if hasattr(content, "dims") else pd.DataFrame(content)


def _cells(frame: pd.DataFrame) -> Cells:
    columns = [column.array for _, column in frame.items()]
    names = [] if isinstance(frame.columns, pd.RangeIndex) else list(map(str, frame.columns))
    labelled = any(frame.index.names) or frame.index.dtype.kind not in "iuf"
    for level in reversed(range(frame.index.nlevels if labelled else 0)):
        columns.insert(0, np.asarray(frame.index.get_level_values(level), dtype=object))
        if names:
            names.insert(0, frame.index.names[level] or "")
    numbered = [name if name and not name.startswith("dim_") else i for i, name in enumerate(names)]
    return Cells(numbered or None, columns, pd.RangeIndex(1, len(frame) + 1), unit="row")
