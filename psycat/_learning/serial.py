"""Holding BLAS and OpenMP to one thread while a model works.

The matrix products of these models are small. Threads gain little on them, and on a busy
machine their waiting for each other makes training tens of times slower.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Iterator
from typing import Any

import scipy.linalg.cython_blas  # noqa: F401  (the BLAS of the kernels, for threadpoolctl to find)
from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """BLAS has one count for the whole process: the first to come lowers it, the last restores."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.before: dict[Any, int] = {}

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                blas = _libraries("torch" in sys.modules).select(user_api="blas").lib_controllers
                self.before = {library: library.num_threads for library in blas}
                self._set(dict.fromkeys(blas, 1))
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self._set(self.before)

    @staticmethod
    def _set(counts: dict[Any, int]) -> None:
        for library, count in counts.items():
            library.set_num_threads(count)
            # Until then, newer versions of threadpoolctl ignore every thread but this one.
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()


_BLAS = _SharedLimit()


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Hold the libraries to one thread within the block; their settings then return."""
    if torch := sys.modules.get("torch"):
        torch.get_num_threads()  # torch sets its count on first use, which must not be in the block
    # OpenMP has a count for each thread.
    with _libraries(torch is not None).select(user_api="openmp").limit(limits=1), _BLAS:
        yield


@functools.cache
def product_rows(terms: int) -> int:
    """Return how many rows to multiply at a time by a matrix with so many `terms`.

    With AVX-512, OpenBLAS has kernels for products of up to 10^6 terms that are twice as fast.
    """
    kinds = {library.get("architecture") for library in _libraries(True).info()}
    rows = 10**6 // terms
    return rows if rows >= 4 and kinds & {"SkylakeX", "Cooperlake", "SapphireRapids"} else 2**30


@functools.cache
def _libraries(with_torch: bool) -> ThreadpoolController:
    """Find the loaded libraries, and once more when torch has brought its own."""
    return ThreadpoolController()
