"""The folder of a study: its design, its finished cells and its results."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._util.storage import (
    FilePath,
    add_header,
    atomic_path,
    check_header,
    read_json,
    reading,
    write_json,
)
from .fingerprint import digest
from .results import Cells, breakdowns_in, condition_columns, summarize

if TYPE_CHECKING:
    import xarray as xr

VERSION = 2
_OUTPUTS = (
    "result.nc",
    "summary.csv",
    "summary_by_*.csv",
    "timing.csv",
    "figure_*",
    "paper_table.*",
)
_ELSEWHERE = "Nothing was changed: choose another folder"


class Store:
    """A folder that holds the cells of one design, or of a part of it."""

    def __init__(self, path: FilePath, keys: list[str]) -> None:
        self.folder, self._keys = Path(path).expanduser(), keys
        self._record, self._cells = self.folder / "study.json", self.folder / "cells"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out of the folder. The lock ends with the process."""
        from filelock import FileLock, Timeout

        if self.folder.is_file():
            raise ValueError(f"{self.folder} is a file, and a study needs a folder")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise ValueError(f"another study is running in {self.folder}") from None
        with held:
            yield

    def resume(self, record: Mapping[str, Any], cells: Cells) -> None:
        """Put the stored cells into `cells`, if all belong to the design that `record` describes.

        So the design may have grown, but no stored result is lost or taken for another.
        """
        outputs = [file for pattern in _OUTPUTS for file in self.folder.glob(pattern)]
        record = add_header({**record, "conditions": digest(self._keys)}, "study", VERSION)
        if self._record.exists():
            old = check_header(read_json(self._record), "study", VERSION, self._record)
            if old.get("psycat") != record["psycat"] and (
                outputs or any(self._cells.glob("*.json"))
            ):
                raise ValueError(
                    f"{self.folder} holds a study that differs in the version of psycat: cells of "
                    f"{old.get('psycat')} are never mixed with those of {record['psycat']}. Its "
                    f"result.nc still opens with xarray.load_dataset. {_ELSEWHERE}"
                )
            belongs = all(self._load(file, cells) for file in self._cells.glob("[!.]*.json"))
            if old != record and (not belongs or (outputs and not cells.done.any())):
                with reading(self._record):
                    differences = _differences(old, record)
                raise ValueError(
                    f"{self.folder} holds the results of another design, which differs in "
                    f"{differences}. {_ELSEWHERE}"
                )
            if not belongs:
                raise ValueError(f"{self._cells} holds cells of another design. {_ELSEWHERE}")
            if old == record:
                self._cells.mkdir(exist_ok=True)
                return
        elif outputs or self._cells.exists():
            taken = (outputs or [self._cells])[0]
            raise ValueError(f"{taken} is not from this study, and would be lost. {_ELSEWHERE}")
        write_json(self._record, record)
        self._cells.mkdir(exist_ok=True)

    def _load(self, file: Path, cells: Cells) -> bool:
        """Put the cells of `file` into `cells`, and return whether they are of this design."""
        try:
            document = check_header(read_json(file), "cells", VERSION, file)
            with reading(file):
                replication, found = document["replication"], document["cells"]
                if document["check"] != digest([replication, found]):
                    raise ValueError("its numbers were changed")
        except ValueError as error:
            raise ValueError(f"{error}. Delete that file, and its cells are run again") from None
        if replication >= cells.done.shape[1] or not found.keys() <= cells.positions.keys():
            return False
        for key, figures in found.items():
            cells.put(cells.positions[key], replication, figures)
        return True

    def add(self, replication: int, finished: Mapping[int, Mapping[str, float]]) -> None:
        """Store the figures of some conditions, by position, in one replication."""
        found = {
            self._keys[position]: {k: v for k, v in figures.items() if math.isfinite(v)}
            for position, figures in finished.items()
        }
        content = {
            "replication": replication,
            "cells": found,
            "check": digest([replication, found]),
        }
        file = self._cells / f"{replication}-{digest(list(found))[:16]}.json"
        write_json(file, add_header(content, "cells", VERSION))

    def finish(self, result: xr.Dataset) -> None:
        """Write the result and its tables."""
        from ..io import write_table

        long = {  # netCDF 3 has no integers past 32 bits; a double holds them, and selects alike
            name: labels.astype(float)
            for name, labels in result.coords.variables.items()
            if labels.dtype.kind == "i" and abs(labels.values).max(initial=0) >= 1 << 31
        }
        with atomic_path(self.folder / "result.nc") as temporary:
            temporary.write_bytes(result.assign_coords(long).to_netcdf(engine="scipy"))
        table = summarize(result)
        times = [name for name in table if name in ("seconds", "seconds_se")]
        labels = condition_columns(table)
        # Without the times, the summary repeats to the byte on one machine with the same libraries.
        write_table(table.drop(columns=times), self.folder / "summary.csv")
        write_table(table[labels + times], self.folder / "timing.csv")
        for by in breakdowns_in(result):
            write_table(summarize(result, by), self.folder / f"summary_by_{by}.csv")


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    def flatten(record: Mapping[str, Any]) -> dict[str, Any]:
        design = dict(record["design"])
        factors = {f"factors.{name}": levels for name, levels in design.pop("factors").items()}
        return design | factors

    before, after = flatten(old), flatten(new)
    names = [name for name in before | after if before.get(name) != after.get(name)]
    return ", ".join(names) or "the code of your own functions, or in a value that they use"
