"""A corpus that may be larger than memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path


class SegmentedFile:
    """Segmented texts, one a line, that can be read many times without being segmented again."""

    def __init__(self, path: Path, segmented: Iterable[str]) -> None:
        self._path = path
        with path.open("w", encoding="utf-8") as file:
            file.writelines(f"{text}\n" for text in segmented)

    def __iter__(self) -> Iterator[str]:
        with self._path.open(encoding="utf-8") as file:
            yield from (line.rstrip("\n") for line in file)
