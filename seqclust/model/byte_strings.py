"""Many byte strings in one buffer, which takes far less time and memory than one object for each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from seqclust.model.arrays import as_read_only

_STRINGS_PER_CHUNK = 1024  # small enough that a joined chunk stays in the CPU cache


@dataclass(frozen=True, eq=False, repr=False)
class PackedStrings:
    """String i is ``text[starts[i]:starts[i + 1]]``."""

    text: np.ndarray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, item: int) -> bytes:
        return self.text[self.starts[:-1][item] : self.starts[1:][item]].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        view = self.text.data
        return (view[start:stop].tobytes() for start, stop in pairwise(self.starts.data))

    def __add__(self, other: "PackedStrings") -> "PackedStrings":
        starts = np.concatenate([self.starts, other.starts[1:] + self.starts[-1]])
        return PackedStrings(np.concatenate([self.text, other.text]), starts)

    def iter_views(self, items: np.ndarray) -> Iterator[memoryview]:
        return map(self.text.data.__getitem__, map(slice, self.starts[items].tolist(), self.starts[items + 1].tolist()))

    def take(self, items: np.ndarray) -> "PackedStrings":
        starts = np.concatenate([[0], np.cumsum(self.starts[items + 1] - self.starts[items])])
        text = np.empty(starts[-1], np.uint8)
        for start in range(0, len(items), _STRINGS_PER_CHUNK):
            joined = b"".join(self.iter_views(items[start : start + _STRINGS_PER_CHUNK]))
            text[starts[start] : starts[start] + len(joined)] = np.frombuffer(joined, np.uint8)
        return PackedStrings(as_read_only(text), starts)

    def find_string_index(self, position: int) -> int:
        """Return the index of the string that contains ``text[position]``."""
        return int(np.searchsorted(self.starts, position, "right")) - 1
