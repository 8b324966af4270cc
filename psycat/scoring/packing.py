"""How a block of examinees is laid out for the kernels; see :mod:`psycat._compiled.lanes`."""

from typing import Any

import numpy as np

from .._compiled.lanes import LANES, allocate
from ..models.bank import ItemBank

# Beyond this many patterns a tile outgrows the last cache, and examinees go one at a time.
MAX_PACKED_PATTERNS = 1 << 16
BLOCK_NUMBERS = 1 << 19  # in a block's widest arrays: enough work a step to hide Python's share


def count_patterns(bank: ItemBank) -> int:
    """Return the number of the bank's patterns, or 0 if it measures ability only."""
    return len(bank.diagnosis.patterns) if bank.has_diagnosis else 0


def block_size(bank: ItemBank, n_columns: int | None = None) -> int:
    """Return how many examinees to take at a time, each with `n_columns` answers or all items."""
    n_patterns = count_patterns(bank)
    fitting = BLOCK_NUMBERS // ((n_columns or len(bank)) + n_patterns)
    if n_patterns > MAX_PACKED_PATTERNS:
        return max(fitting, 1)
    return LANES * min(max(fitting // LANES, 1), 256)


def split(n: int, size: int) -> list[slice]:
    """Return the rows of each block of `n` examinees."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


class Packing:
    """The layout of `n` examinees, and the arrays that are reused from step to step."""

    __slots__ = ("_buffers", "_capacity", "_lanes", "_memory", "n", "n_tiles", "width")

    def __init__(self, n: int, wide: bool) -> None:
        self._lanes = (LANES,) if wide else ()
        self.width = LANES if wide else 1
        self._buffers: dict[Any, np.ndarray] = {}
        self._memory: dict[Any, np.ndarray] = {}
        self.n = n
        self.n_tiles = self._capacity = -(-n // self.width)

    def resize(self, n: int) -> None:
        """Go on with `n` examinees, in the same memory; at most as many as at first."""
        self.n, self.n_tiles = n, -(-n // self.width)
        self._buffers = {name: array[: self.n_tiles] for name, array in self._memory.items()}

    def buffer(self, name: Any, n_rows: int, dtype: Any = np.float64) -> np.ndarray:
        """Return the array of this name, with whatever it last held."""
        array = self._buffers.get(name)
        if array is None or array.shape[1] != n_rows:
            array = self._memory[name] = allocate((self._capacity, n_rows, *self._lanes), dtype)
            if self.n_tiles < self._capacity:
                array = array[: self.n_tiles]
            self._buffers[name] = array
        return array

    def spare_tile(self, name: str, n_rows: int) -> np.ndarray:
        """Return one tile of working space."""
        array = self._buffers.get(name)
        if array is None or array.shape[1] != n_rows:
            array = self._buffers[name] = self._memory[name] = allocate((1, n_rows, *self._lanes))
        return array

    def by_row(self, n_rows: int) -> np.ndarray:
        """Return a new array with the rows first and the tiles second."""
        return allocate((n_rows, self.n_tiles, *self._lanes))

    def cells(self, packed: np.ndarray) -> np.ndarray:
        """Return a view as tiles x rows x width, for kernels that reach single examinees."""
        return packed if self._lanes else packed[:, :, None]

    def flat(self, packed: np.ndarray) -> np.ndarray:
        """Return a view of a one-row array, with one value an examinee."""
        return packed.ravel()[: self.n]

    def pack(self, name: Any, values: np.ndarray) -> np.ndarray:
        """Return `values`, examinees x rows, packed into the buffer of this name."""
        packed = self.buffer(name, values.shape[1], values.dtype)
        if not self._lanes:
            packed[:] = values
            return packed
        by_examinee = packed.transpose(0, 2, 1)
        whole, rest = divmod(self.n, self.width)
        by_examinee[:whole] = values[: self.n - rest].reshape(whole, self.width, values.shape[1])
        if rest:
            by_examinee[whole, :rest] = values[-rest:]
            by_examinee[whole, rest:] = 0
        return packed

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        """Return a copy of `packed` as examinees x rows."""
        if not self._lanes:
            return packed[: self.n].copy()
        by_examinee = packed.transpose(0, 2, 1).copy()
        return by_examinee.reshape(self.n_tiles * self.width, packed.shape[1])[: self.n]

    def take(self, packed: np.ndarray, examinees: np.ndarray) -> np.ndarray:
        """Return a copy of some examinees' rows."""
        return self.cells(packed)[examinees // self.width, :, examinees % self.width]

    def move(self, packed: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
        """Copy the `source` examinees' rows over those of `target`."""
        self.cells(packed)[target // self.width, :, target % self.width] = self.take(packed, source)


def pack_for(bank: ItemBank, n: int) -> Packing:
    """Return the faster layout for `n` examinees on `bank`."""
    n_patterns = count_patterns(bank)
    alone = 2 if n_patterns <= 1 << 13 else 6  # about how many cost as much as a whole tile
    return Packing(n, wide=n > alone and n_patterns <= MAX_PACKED_PATTERNS)
