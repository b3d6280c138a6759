"""Tokens to ids."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from medsent_spark.text.compiled import compiled
from medsent_spark.text.token_ids import UNKNOWN, TokenIds

RESERVED = ("<padding>", "<unknown>")
_SPACE = ord(" ")
_MOST_COUNTED = 4_000_000  # distinct words held while counting, which bounds memory on any corpus
# Account names and numbers say nothing of sentiment, and must not be published in a bundle.
_IDENTIFIER = re.compile(r"\d{5}|[@_]|[a-z]{3}.*\d{3}|\d{3}.*[a-z]{3}")


class Vocabulary:
    """A word's id is its position. An unknown Chinese word reads as its characters."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._slots = _hash_table(*_utf8(self.words))

    @classmethod
    def learn(cls, segmented: Iterable[str], size: int, min_count: int) -> Self:
        """The most frequent words, and the characters that spell the others."""
        counts: Counter[str] = Counter()
        for text in segmented:
            counts.update(text.split())
            if len(counts) > _MOST_COUNTED:
                counts = Counter(dict(counts.most_common(_MOST_COUNTED // 2)))
        for word, count in counts.most_common():
            if len(word) > 1 and min(word) >= "\u3400":
                counts.update(dict.fromkeys(word, count))
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        kept = [word for word in ranked if counts[word] >= min_count and not _IDENTIFIER.search(word)]
        return cls([*RESERVED, *kept][:size])

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, segmented: Sequence[str] | pa.Array) -> TokenIds:
        return self.encode_and_count(segmented)[0]

    def encode_and_count(self, segmented: Sequence[str] | pa.Array) -> tuple[TokenIds, np.ndarray]:
        """The ids, and the share of each text's words that are not in the vocabulary."""
        ids, offsets, unknown = _look_up(*_utf8(segmented), self._slots)
        return TokenIds(ids, offsets), unknown


def _utf8(strings: Sequence[str] | pa.Array) -> tuple[np.ndarray, np.ndarray]:
    array = pa.array(strings, pa.large_string())
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return np.frombuffer(data or b"", np.uint8).copy(), bounds.copy()


@compiled
def _find(slots: np.ndarray, data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """The word's 63-bit FNV-1a hash, and the slot that holds it or would."""
    digest = np.uint64(0xCBF29CE484222325)
    for position in range(start, end):
        digest = (digest ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
    key = np.int64(digest | np.uint64(1 << 62))  # never 0, which marks an empty slot
    slot = (key ^ (key >> 29)) & (len(slots) - 1)
    while slots[slot, 0] != 0 and slots[slot, 0] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return key, slot  # type: ignore[return-value]


@compiled
def _hash_table(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Open-addressed rows of (hash, id)."""
    slots = np.zeros((1 << int(np.log2(len(bounds)) + 2), 2), np.int64)
    slots[:, 1] = UNKNOWN
    for word in range(len(RESERVED), len(bounds) - 1):
        key, slot = _find(slots, data, bounds[word], bounds[word + 1])
        slots[slot, 0], slots[slot, 1] = key, word
    return slots


@compiled
def _look_up(data: np.ndarray, bounds: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    unknown = np.zeros(len(bounds) - 1)
    ids = np.empty(len(data), np.int32)
    offsets = np.zeros(len(bounds), np.int64)
    count = 0
    for text in range(len(bounds) - 1):
        start, stop, words = bounds[text], bounds[text + 1], 0
        while start < stop:
            end = start
            while end < stop and data[end] != _SPACE:
                end += 1
            word = slots[_find(slots, data, start, end)[1], 1]
            # In UTF-8, a Chinese character is three bytes of which the first is 0xE3 to 0xE9.
            words += end > start
            if word == UNKNOWN and end > start:
                unknown[text] += 1
                while start + 3 < end and 0xE3 <= data[start] <= 0xE9:
                    ids[count] = slots[_find(slots, data, start, start + 3)[1], 1]
                    count, start = count + 1, start + 3
                word = slots[_find(slots, data, start, end)[1], 1]
            if end > start:
                ids[count] = word
                count += 1
            start = end + 1
        offsets[text + 1] = count
        unknown[text] /= max(words, 1)
    return ids[:count].copy(), offsets, unknown
