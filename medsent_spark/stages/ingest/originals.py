"""Knows a file under a new name by its bytes, before it is parsed, so that it is read the way it was before."""

import hashlib
from collections import Counter
from collections.abc import Iterable

from medsent_spark.readers.sources import Source
from medsent_spark.stages.ingest.file_state import READERS_REVISION, FileState

_MOST_SIZES_TRIED = 200
_FIRST_LINES, _SHORTEST_LINE, _LONGEST_LINE = 6, 24, 1 << 16  # lengths in bytes


class Originals:
    """Every version of every file that was read, oldest first."""

    def __init__(self, states: Iterable[FileState] = ()) -> None:
        # Files with no posts yet, such as two hospitals' empty forms, are not versions of each other.
        self._by_digest = {
            state.digest: state for state in states if state.landmarks or state.revision < READERS_REVISION
        }
        self._by_line = {line: state for state in self._by_digest.values() for line in state.first_lines}
        with_options = [state for state in self._by_digest.values() if state.options.keys() - {"chosen_before"}]
        # A new file may be one of these, renamed and grown. Any other has no options to lose.
        self.sizes_with_options = [state.size for state in with_options[-_MOST_SIZES_TRIED:]]

    def of(self, digests: Iterable[str], first_lines: list[int]) -> FileState | None:
        """The file that this one is a copy of, has grown from, or else shares most of its first lines with."""
        if known := [self._by_digest[digest] for digest in digests if digest in self._by_digest]:
            return known[-1]
        shared = Counter(self._by_line[line].digest for line in first_lines if line in self._by_line)
        alike = [self._by_digest[digest] for digest, _ in shared.most_common(1)]
        return (
            alike[0]
            if alike and 2 * len({*first_lines} & {*alike[0].first_lines}) >= len(alike[0].first_lines)
            else None
        )


def first_lines_of(source: Source, key: bytes) -> list[int]:
    """Hashes of a table's first rows, each with its header."""
    if source.format != "delimited":
        return []
    with source.open() as content:
        header, *rows = (content.readline(_LONGEST_LINE).strip() for _ in range(1 + _FIRST_LINES))
    long = (row for row in rows if len(row) >= _SHORTEST_LINE)
    return [int.from_bytes(hashlib.blake2b(header + row, key=key, digest_size=7).digest()) for row in long]


def digests_of(source: Source, earlier_sizes: Iterable[int]) -> dict[int, str]:
    """By size, those of the file's beginnings and of all of it. Hashing is some fifty times faster than parsing."""
    if source.is_delta or source.query or source.format is None:
        return {}
    # The same bytes in another of Hive's partitions are other records.
    digest = hashlib.sha256(repr(source.partitions).encode() if source.partitions else b"")
    digests, position = {}, 0
    with source.open_stored() as file:
        for end in sorted({*(size for size in earlier_sizes if size < source.size), source.size}):
            while block := file.read(min(1 << 20, end - position)):
                digest.update(block)
                position += len(block)
            digests[end] = digest.hexdigest()[:32]
    return digests
