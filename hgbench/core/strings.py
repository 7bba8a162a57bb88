"""An Arrow array of strings as a Python sequence, so that millions can be memory-mapped."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa


@dataclass(frozen=True, eq=False, repr=False)
class Strings(Sequence[str]):
    """A sequence of `str` backed by an Arrow array, whose own items are Arrow scalars."""

    arrow: pa.LargeStringArray

    @classmethod
    def from_values(cls, values: Iterable[object]) -> "Strings":
        if isinstance(values, Strings):
            return values
        return cls(pa.array(map(str, values), pa.large_string()))

    @classmethod
    def from_buffers(cls, utf8: np.ndarray, offsets: np.ndarray) -> "Strings":
        buffers = pa.py_buffer(offsets), pa.py_buffer(utf8)
        return cls(pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers))

    def to_buffers(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the UTF-8 bytes and the offsets of the strings."""
        _, offsets, utf8 = self.arrow.buffers()
        starts = np.frombuffer(offsets, np.int64)[self.arrow.offset :][: len(self) + 1]
        return np.frombuffer(utf8, np.uint8)[starts[0] : starts[-1]], starts - starts[0]

    def __len__(self) -> int:
        return len(self.arrow)

    def __getitem__(self, index: Any) -> Any:
        """Return one string for an integer, or a list for a slice, index array or mask."""
        if isinstance(index, int | np.integer):
            return self.arrow[index].as_py()
        if isinstance(index, slice):
            return self.arrow[index].to_pylist()
        return self.arrow.take(np.arange(len(self))[index]).to_pylist()

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrow.to_pylist())

    def __repr__(self) -> str:
        return f"Strings({len(self)} values)"
