"""Tells whether a file is a new version of one that was read before, under whatever name."""

import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from medsent_spark.privacy.hashes import DISTINCTIVE_LENGTH
from medsent_spark.stages.ingest.file_state import FileState
from medsent_spark.stages.ingest.posts import Post

_AT_EACH_END = 4

# For a landmark, the files that have it: each as its series, its path and how many landmarks it has.
LandmarkIndex = dict[int, set[tuple[str, str, int]]]


def landmark_index(states: Iterable[FileState]) -> LandmarkIndex:
    index: LandmarkIndex = defaultdict(set)
    for state in states:
        for landmark in (distinct := set(state.landmarks)):
            index[landmark].add((state.series, state.path, len(distinct)))
    return dict(index)


class Landmarks:
    """Watches a file's posts go by. It keeps the first and last few, and notes those of other files that it meets."""

    def __init__(self, index: LandmarkIndex, earlier: Iterable[int] = ()) -> None:
        self._index, self._met = index, set[int]()
        self._first: list[int] = []
        self._last = deque[int](maxlen=_AT_EACH_END)
        for landmark in earlier:
            self._keep(landmark)

    @property
    def own(self) -> list[int]:
        return [*self._first, *self._last]

    def add(self, post: Post, is_own: bool = True) -> None:
        # A long text is known even when its sheet is renumbered. A short one may be anybody's.
        is_distinctive = len(post.text) >= DISTINCTIVE_LENGTH
        landmark = post.version if is_distinctive else post.version ^ zlib.crc32(post.post_id.encode())
        if landmark in self._index:
            self._met.add(landmark)
        if is_own:
            self._keep(landmark)

    def series(self, path: str) -> str | None:
        """That of the file of whose landmarks this one has most, and at least half. Its own path wins."""
        met = Counter(file for landmark in self._met for file in self._index[landmark])
        related = [
            (other == path, count / size, name) for (name, other, size), count in met.items() if 2 * count >= size
        ]
        return max(related)[2] if related else None

    def _keep(self, landmark: int) -> None:
        (self._first if len(self._first) < _AT_EACH_END else self._last).append(landmark)
