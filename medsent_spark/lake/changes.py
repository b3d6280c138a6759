"""What has happened to the posts since a stage last looked, read from commit states without any scan."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Self

from medsent_spark.lake.lake import Lake, State
from medsent_spark.lake.tables import FILES, POST_TOPICS, POSTS, SCORES, Table

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class PostsState:
    batch: int = 0  # the latest
    revised: dict[str, int] = field(default_factory=dict)  # for a first_batch, the last batch to alter one of its posts
    preparation: dict[str, str] = field(default_factory=dict)  # by collection: what made `tokens` and `excluded`

    @classmethod
    def of(cls, lake: Lake) -> Self:
        return cls(**lake.state(POSTS))

    def after(self, batch: int, revised: Iterable[int], preparation: dict[str, str] | None = None) -> State:
        altered = self.revised | {str(first): batch for first in revised}
        return asdict(PostsState(batch, altered, self.preparation | (preparation or {})))

    def revised_since(self, watermark: int) -> list[int]:
        """The first batches, up to the watermark, of which a post has since changed or gone."""
        return sorted(int(first) for first, batch in self.revised.items() if int(first) <= watermark < batch)


def is_in(column: str, numbers: Iterable[int]) -> str:
    listed = ", ".join(str(int(number)) for number in numbers)
    return f"{column} in ({listed})" if listed else "1 = 0"


def next_batch(lake: Lake) -> int:
    return 1 + max(PostsState.of(lake).batch, lake.state(FILES).get("batch", 0))


def write_derived(lake: Lake, table: Table, rows: "DataFrame", state: State, watermark: int, is_first: bool) -> int:
    """Commit a stage's rows for the posts past its watermark, and say how many they were.

    When none of those posts can have a row yet, an append does, at a fraction of a merge's cost.
    """
    revised = PostsState.of(lake).revised_since(watermark)
    if is_first or (watermark and not revised):
        lake.append(table, rows, state)
    else:
        lake.upsert(table, rows, state, among=is_in("stored.first_batch", revised) if watermark else "true")
    metrics = next(iter(lake.create(table).history(1))).get("operationMetrics", {})
    return int(metrics.get("numSourceRows") or metrics.get("numOutputRows") or 0)


def remove_posts(lake: Lake, posts: "DataFrame") -> int:
    """Delete these posts and the rows derived from them, and say how many there were."""
    doomed = posts.select(*POSTS.key, "first_batch")
    counts = {row[0]: row[1] for row in doomed.groupBy("first_batch").count().collect()}
    if counts:
        # The posts go last: if this is cut off, the same call finds them again and finishes.
        for table in (POST_TOPICS, SCORES):
            if not lake.is_empty(table):
                lake.delete(table, doomed)
        lake.delete(POSTS, doomed, PostsState.of(lake).after(next_batch(lake), counts))
    return sum(counts.values())
