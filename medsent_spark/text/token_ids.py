"""Many texts' token ids, stored end to end."""

from dataclasses import dataclass
from typing import Self

import numpy as np

PADDING, UNKNOWN = 0, 1


@dataclass(frozen=True)
class TokenIds:
    ids: np.ndarray  # int32
    offsets: np.ndarray  # int64; text i is ids[offsets[i]:offsets[i + 1]]

    @classmethod
    def from_lengths(cls, ids: np.ndarray, lengths: np.ndarray) -> Self:
        return cls(ids.astype(np.int32, copy=False), np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def take(self, rows: np.ndarray) -> Self:
        return self._gather(rows, self.offsets[rows + 1] - self.offsets[rows])

    def clip(self, limit: int) -> Self:
        """A text over the limit keeps its start and its end, where writers put their verdict."""
        lengths = self.lengths
        if lengths.max(initial=0) <= limit:
            return self
        return self._gather(np.arange(len(self)), np.minimum(lengths, limit))

    def padded(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chosen texts as a matrix padded on the right, and their lengths."""
        texts = self.take(rows)
        lengths = texts.lengths
        matrix = np.full((len(rows), lengths.max()), PADDING, np.int32)
        matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = texts.ids
        return matrix, lengths

    def _gather(self, rows: np.ndarray, kept: np.ndarray) -> Self:
        # Each text gives two runs of ids: half of what is kept from its start, the rest from its end.
        head = (kept + 1) // 2
        sizes = np.column_stack([head, kept - head]).ravel()
        starts = np.column_stack([self.offsets[rows], self.offsets[rows + 1] - (kept - head)]).ravel()
        positions = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        return self.from_lengths(self.ids[positions], kept)
