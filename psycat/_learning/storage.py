"""Trained models on disk: a NumPy ``.npz`` archive of plain arrays, with a JSON header.

Nothing is pickled, so loading a file runs no code.
"""

import json
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._util.checks import plain
from .._util.storage import FilePath, add_header, atomic_path, check_header

HEADER = "header.json"
MAX_BYTES = 2**32  # of arrays in one file, once unpacked


def save_arrays(
    path: FilePath,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
) -> None:
    """Write `header` (anything that JSON holds) and `arrays` atomically, as a ``psycat.<kind>``."""
    text = json.dumps(add_header(header, kind, version), allow_nan=False, default=plain)
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), text)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load_arrays(
    path: FilePath, kind: str, version: int, gaps: Collection[str] = ()
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and the arrays of a ``psycat.<kind>`` no newer than `version`.

    Only the arrays named in `gaps` may hold values that are not finite.
    """
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GB")
            header = json.loads(archive.read(HEADER))
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
                if name != HEADER
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, MemoryError, ValueError) as error:
        raise ValueError(f"{path} is not a psycat {kind}, or is damaged: {error}") from None
    header = check_header(header, kind, version, path)
    for name, array in arrays.items():
        if name not in gaps and array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{path} is damaged: {name!r} has a value that is NaN or infinite")
    return header, arrays
