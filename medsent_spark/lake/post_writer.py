"""Writes one ingest batch to `posts` and `rejected`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medsent_spark.lake.changes import PostsState, is_in, remove_posts
from medsent_spark.lake.intake import on_disk
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.merging import merged, with_calendar, with_tokens
from medsent_spark.lake.tables import POSTS, REJECTED
from medsent_spark.readers.ledger import Entry
from medsent_spark.text.relevance import Relevance
from medsent_spark.text.settings import TextSettings


@dataclass(frozen=True)
class PostWriter:
    lake: Lake
    collection: str
    time_zone: str
    text: TextSettings
    relevance: Relevance
    preparation: str  # names `text` and `relevance`

    def prepare_again(self, batch: int) -> None:
        """After a change of dictionary or relevance rules, bring this collection's posts into line."""
        before = self._stored().withColumns(
            {"old_version": F.col("tokenizer_version"), "old_excluded": F.col("excluded")}
        )
        changed = with_tokens(before, self.text, self.relevance).where(
            "old_version != tokenizer_version or not old_excluded <=> excluded"
        )
        with on_disk(changed):
            self._commit(changed, batch, _first_batches(changed))

    def withdraw(self, entries: Sequence[Entry], content_since: Mapping[str, int]) -> None:
        """Remove what earlier readings wrongly made of these files: under another mapping, or half written."""
        if starts := [(e.path, e.withdraw_from, content_since.get(e.path)) for e in entries if e.withdraw_from]:
            remove_posts(self.lake, self._from_starts(self._stored(), starts, "source_line", "first_batch"))

    def add(self, incoming: DataFrame, batch: int) -> None:
        stored = self._already_stored(incoming)
        posts = with_calendar(merged(incoming, stored), self.time_zone)
        with nullcontext() if stored is None else on_disk(posts):
            revised = [] if stored is None else _first_batches(posts)
            self._commit(with_tokens(posts, self.text, self.relevance), batch, revised)

    def count_since(self, batch: int) -> dict[str, tuple[int, int]]:
        """For each file, the posts that it has brought and those it has improved since that batch."""
        recent = self._stored().where(F.col("batch") > batch).groupBy("source_file")
        counts = recent.agg(F.count_if(F.col("first_batch") > batch), F.count_if(F.col("first_batch") <= batch))
        return {path: (new, updated) for path, new, updated in counts.collect()}

    def replace_rejects(self, rejects: DataFrame, entries: Sequence[Entry], batch: int) -> None:
        """What these readings reject takes the place of what earlier ones rejected in the same lines."""
        starts = [(entry.path, entry.first_line, 0) for entry in entries if entry.first_line]
        if starts and not self.lake.is_empty(REJECTED):
            stored = self.lake.read(REJECTED).where(F.col("collection") == self.collection)
            outdated = self._from_starts(stored, starts, "line", "batch").select(*REJECTED.key).distinct()
            if not outdated.isEmpty():
                self.lake.delete(REJECTED, outdated)
        if any(entry.rejected for entry in entries):
            self.lake.append(
                REJECTED,
                rejects.withColumns({"collection": F.lit(self.collection), "batch": F.lit(batch).cast("long")}),
                {},
            )
        self.lake.create(REJECTED)

    def _commit(self, posts: DataFrame, batch: int, revised: list[int]) -> None:
        number = F.lit(batch).cast("long")
        rows = posts.withColumns(
            {"collection": F.lit(self.collection), "batch": number, "first_batch": F.coalesce("first_batch", number)}
        )
        state = PostsState.of(self.lake).after(batch, revised, {self.collection: self.preparation})
        if revised:
            self.lake.upsert(POSTS, rows, state, among=is_in("stored.first_batch", revised))
        else:
            self.lake.append(POSTS, rows, state)

    def _already_stored(self, incoming: DataFrame) -> DataFrame | None:
        """Only ids are read from the whole lake. Texts are read from the batches that hold a match."""
        if self.lake.is_empty(POSTS):
            return None
        matches = self._stored().join(incoming.select("post_id"), "post_id", "semi")
        holding = _first_batches(matches)
        return matches.where(is_in("first_batch", holding)) if holding else None

    def _stored(self) -> DataFrame:
        return self.lake.read(POSTS).where(F.col("collection") == self.collection)

    def _from_starts(self, rows: DataFrame, starts: Sequence[tuple], line: str, batch: str) -> DataFrame:
        """The rows of some files, each from a line and a batch on."""
        files = self.lake.spark.createDataFrame(starts, "path string, from_line long, from_batch long")
        return rows.join(
            F.broadcast(files), F.expr(f"source_file = path and {line} >= from_line and {batch} >= from_batch"), "semi"
        )


def _first_batches(posts: DataFrame) -> list[int]:
    return [first for (first,) in posts.select("first_batch").dropna().distinct().collect()]
