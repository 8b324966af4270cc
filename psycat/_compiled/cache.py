"""Keeping machine code on disk: never stale, and never the reason that a call fails."""

import contextlib
import functools
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.sigutils import normalize_signature

_RELATIVE_IMPORT = re.compile(rb"^from (\.+)([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


class ForgivingCache(FunctionCache):
    """Numba's cache, for which a damaged file is a miss and a full disk is no error."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the compiled function for the signature `sig`, or None."""
        # Numba would first import all that its compiler needs, which takes a quarter of a second.
        rtsys.initialize(target_context)
        try:
            found = self._load_overload(sig, target_context)
        except Exception:  # unpickling a cut file can raise nearly anything
            with contextlib.suppress(OSError):
                self.flush()
            return None
        # Two processes that save at once can leave one's entry pointing at the other's code.
        matches = found and tuple(found.signature.args) == tuple(normalize_signature(sig)[0])
        return found if matches else None

    def is_filled(self) -> bool:
        """Return whether any machine code of the function is on disk."""
        try:
            return bool(self._cache_file._load_index())
        except Exception:  # as above
            return False

    def save_overload(self, sig: Any, data: Any) -> None:
        """Store the compiled function `data`, if the disk allows."""
        with contextlib.suppress(Exception):  # also an index that is damaged and cannot be replaced
            super().save_overload(sig, data)


def is_on_disk(kernel: Any) -> bool:
    """Return whether a call to `kernel` is likely to find its machine code instead of compiling."""
    cache = getattr(kernel, "_cache", None)  # there is none with the JIT off
    return isinstance(cache, ForgivingCache) and cache.is_filled()


@functools.cache
def source_checksum(file: Path) -> int:
    """Return a checksum of `file` and of the package's files that it imports, at any depth.

    Numba itself watches only a function's own file, yet compiles in the constants and functions
    that it finds in others.
    """
    text = file.read_bytes() if file.is_file() else b""
    imported = sorted(map(source_checksum, set(_imported_files(file, text))))
    return zlib.crc32(repr(imported).encode() + text)


def _imported_files(file: Path, text: bytes) -> Iterator[Path]:
    for dots, module, names in _RELATIVE_IMPORT.findall(text):
        source = file.parents[len(dots) - 1].joinpath(*module.decode().split("."))
        if source.is_dir():  # the names may be modules
            yield from (source / f"{name}.py" for name in re.findall(r"\w+", names.decode()))
        else:
            yield source.with_suffix(".py")
