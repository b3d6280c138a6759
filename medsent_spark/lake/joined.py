"""Posts beside their scores and topics, and the record of which versions of them a reader has seen."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Self

from medsent_spark.errors import MedsentError
from medsent_spark.lake.changes import PostsState, is_in
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.models import current_version
from medsent_spark.lake.tables import POST_TOPICS, POSTS, SCORES
from medsent_spark.lake.topic_store import year_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def judged_posts(lake: Lake, model_version: str, where: str = "true") -> "DataFrame":
    """`where` may use `year` and `first_batch`, by which all three tables skip files."""
    from pyspark.sql import functions as F

    scores = lake.read(SCORES).where(where).where(F.col("model_version") == model_version)
    own = [name for name in SCORES.schema.names if name not in POSTS.schema.names]
    scores = scores.select(*POSTS.key, *own).withColumnRenamed("reason", "score_reason")
    topics = lake.read(POST_TOPICS).where(where).select(*POSTS.key, "topic_id", "probability")
    # Hash joins, because the keys are unique and sorting them would be most of the work.
    key = list(POSTS.key)
    return (
        lake.read(POSTS)
        .where(where)
        .join(scores.hint("shuffle_hash"), key, "inner")
        .join(topics.hint("shuffle_hash"), key, "inner")
    )


@dataclass(frozen=True)
class Stale:
    """The judged posts that have changed, as whole batches and whole years."""

    after_batch: int
    batches: list[int]
    years: list[int]

    @property
    def condition(self) -> str:
        """In SQL that Spark and the warehouses all read."""
        return (
            f"(first_batch > {self.after_batch} or {is_in('first_batch', self.batches)} or {is_in('year', self.years)})"
        )


@dataclass(frozen=True)
class Seen:
    """What a reader of `judged_posts` has taken in."""

    batch: int = 0
    model_version: str = ""
    aspects: str = ""
    topic_models: dict[str, str] = field(default_factory=dict)

    @classmethod
    def latest(cls, lake: Lake) -> Self:
        """Refuses if scores or topics are behind the posts, since figures would then leave posts out."""
        lake.require()
        batch, version = PostsState.of(lake).batch, current_version(lake) or ""
        scores, topics = lake.state(SCORES).get(version, {}), lake.state(POST_TOPICS)
        for stage, state in (("score", scores), ("topics", topics)):
            if state.get("batch", 0) < batch:
                raise MedsentError(f"Some posts have not been through `medsent {stage}`. Run that first.")
        return cls(batch, version, scores.get("aspects", ""), topics.get("models", {}))

    def as_state(self) -> dict[str, Any]:
        return asdict(self)

    def stale_since(self, before: "Seen", lake: Lake) -> Stale:
        if (self.model_version, self.aspects) != (before.model_version, before.aspects) or before.batch > self.batch:
            return Stale(0, [], [])
        remodelled = {
            year_of(key)[1] for key, version in before.topic_models.items() if self.topic_models.get(key) != version
        }
        return Stale(before.batch, PostsState.of(lake).revised_since(before.batch), sorted(remodelled))
