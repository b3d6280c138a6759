"""Writes one ingest batch to `posts` and `rejected`."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medsent_spark.lake.changes import PostsState, is_in, remove_posts
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.opening import was_format_1
from medsent_spark.lake.tables import POSTS, REJECTED
from medsent_spark.stages.ingest import matching
from medsent_spark.stages.ingest.file_state import ReadResult
from medsent_spark.stages.ingest.merging import merged
from medsent_spark.stages.ingest.preparation import with_calendar, with_tokens
from medsent_spark.text.relevance import Relevance
from medsent_spark.text.settings import TextSettings

_MOST_IDS_BROADCAST = 500_000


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
        before = self._stored().withColumn("old", F.struct("tokens", "tokenizer_version", "excluded"))
        posts = with_tokens(before, self.text, self.relevance)
        is_same = F.expr("old.tokens = tokens and old.excluded <=> excluded")
        posts = posts.where(~is_same | F.expr("old.tokenizer_version != tokenizer_version"))
        changed = _checkpointed(posts.withColumn("batch", F.when(is_same, F.col("batch"))))
        self._commit(changed, batch, _touched(changed))

    def withdraw(self, rows: DataFrame, results: Sequence[ReadResult]) -> None:
        """Remove what earlier readings wrongly made of these files, unless this reading makes it too."""
        if not (results := [result for result in results if result.withdrawn]) or self.lake.is_empty(POSTS):
            return
        made = rows.select(F.explode(F.array("post_id", "format_1_id")).alias("post_id")).dropna()
        stored = self._stored().join(matching.by_alias(made, self._stored()), "post_id", "anti")
        named = self._records(rows.withColumn("post_id", F.col("withdrawn")), results)
        named = matching.by_alias(named, self._stored())
        if files := self._rereadings([result for result in results if result.is_reinterpreted]):
            named = matching.by_edit(named, stored, files)
        named = named.select("post_id", F.explode(F.array("earlier_series", "series")).alias("series"))
        doomed = stored.join(named, ["post_id", "series"], "semi").select(*POSTS.key, "first_batch")
        remove_posts(self.lake, _checkpointed(doomed))

    def add(self, rows: DataFrame, results: Sequence[ReadResult], batch: int) -> None:
        """Merge in the posts of those `rows` that came from the files of `results`."""
        incoming = self._matched(self._records(rows, results), results)
        stored = self._already_stored(incoming, sum(result.kept for result in results))
        posts = with_calendar(merged(incoming, stored), self.time_zone)
        if stored is not None:
            posts = _checkpointed(posts)
        self._commit(with_tokens(posts, self.text, self.relevance), batch, {} if stored is None else _touched(posts))

    def count_since(self, batch: int) -> dict[str, tuple[int, int]]:
        """For each file, the posts that it has brought and those it has improved since that batch."""
        recent = self._stored().where(F.col("batch") > batch).groupBy("source_file")
        counts = recent.agg(F.count_if(F.col("first_batch") > batch), F.count_if(F.col("first_batch") <= batch))
        return {path: (new, updated) for path, new, updated in counts.collect()}

    def replace_rejects(self, rows: DataFrame, results: Sequence[ReadResult], batch: int) -> None:
        """What these readings reject takes the place of what earlier ones rejected in the same lines."""
        read = [result for result in results if result.first_line]
        if read and not self.lake.is_empty(REJECTED):
            stored = self.lake.read(REJECTED).where(F.col("collection") == self.collection)
            outdated = stored.join(self._files(read), "source_file").where("line >= first_line")
            if not outdated.isEmpty():
                self.lake.delete(REJECTED, outdated.select(*REJECTED.key).distinct())
        if any(result.rejected for result in results):
            place = {"collection": F.lit(self.collection), "batch": F.lit(batch).cast("long")}
            self.lake.append(REJECTED, rows.where("reason is not null").withColumns(place), {})
        self.lake.create(REJECTED)

    def _matched(self, records: DataFrame, results: Sequence[ReadResult]) -> DataFrame:
        """The records under the ids of their stored posts. A night of platforms' posts needs none of this."""
        local = [result for result in results if result.local]
        if not local or self.lake.is_empty(POSTS):
            return records
        stored = self._stored()
        records = _checkpointed(matching.by_alias(records, stored))
        if was_format_1(self.lake):
            records = _checkpointed(matching.by_format_1_id(records, stored))
        if files := self._rereadings(local):
            records = _checkpointed(matching.by_edit(records, stored, files))
        return records

    def _commit(self, posts: DataFrame, batch: int, touched: dict[int, bool]) -> None:
        """A post with a null `batch` has new content, which the later stages must take up."""
        revised = [first for first, has_new_content in touched.items() if has_new_content]
        number = F.lit(batch).cast("long")
        batches = {name: F.coalesce(name, number) for name in ("batch", "first_batch")}
        rows = posts.withColumns({"collection": F.lit(self.collection), **batches})
        state = PostsState.of(self.lake).after(batch, revised, {self.collection: self.preparation})
        if touched:
            self.lake.upsert(POSTS, rows, state, among=is_in("stored.first_batch", touched))
        else:
            self.lake.append(POSTS, rows, state)

    def _already_stored(self, incoming: DataFrame, count: int) -> DataFrame | None:
        """Only ids are read from the whole lake. Texts are read from the batches that hold a match."""
        if self.lake.is_empty(POSTS):
            return None
        ids = incoming.select("post_id")
        matches = self._stored().join(F.broadcast(ids) if count <= _MOST_IDS_BROADCAST else ids, "post_id", "semi")
        holding = [first for (first,) in matches.select("first_batch").distinct().collect()]
        return _checkpointed(matches.where(is_in("first_batch", holding))) if holding else None

    def _stored(self) -> DataFrame:
        return self.lake.read(POSTS).where(F.col("collection") == self.collection)

    def _records(self, rows: DataFrame, results: Sequence[ReadResult]) -> DataFrame:
        """The rows of these files that have a post_id, with the columns that matching fills in."""
        records = rows.where("post_id is not null").join(self._files(results), "source_file")
        return records.withColumns({"alias": F.lit(None).cast("string"), "claim": F.lit(None).cast("int")})

    def _rereadings(self, results: Sequence[ReadResult]) -> DataFrame | None:
        """A row for each file that was read whole and each series that it may be a version of."""
        rows = {
            (result.state.path, series, result.is_new_version)
            for result in results
            for series in (result.earlier_series, result.state.series if result.is_new_version else "")
            if series and result.first_line == 1
        }
        return self.lake.small_table(sorted(rows), "source_file series is_new_version:flag") if rows else None

    def _files(self, results: Sequence[ReadResult]) -> DataFrame:
        rows = [
            (each.state.path, each.state.series, each.earlier_series, each.is_reinterpreted, each.first_line)
            for each in results
        ]
        return F.broadcast(
            self.lake.small_table(rows, "source_file series earlier_series is_reinterpreted:flag first_line:long")
        )


def _checkpointed(rows: DataFrame) -> DataFrame:
    """The rows, worked out now. Delta's merge would not use a cache, and each later step would plan them again."""
    return rows.localCheckpoint(storageLevel=StorageLevel.DISK_ONLY)


def _touched(posts: DataFrame) -> dict[int, bool]:
    """The first batches of the stored posts among these, each with whether any of them has new content."""
    return dict(posts.where("first_batch is not null").groupBy("first_batch").agg(F.max(F.isnull("batch"))).collect())
