"""Parses files on the executors. Spark's own CSV reader loses rows silently, so it is not used."""

import heapq
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from medsent_spark.lake.tables import POSTS, schema_of
from medsent_spark.readers.records import Reject
from medsent_spark.stages.ingest.file_state import ReadPlan, ReadResult
from medsent_spark.stages.ingest.posts import Post
from medsent_spark.stages.ingest.reading import Item, LakeKnowledge, Withdrawal, read_file

# A row is a post, or has a `reason` and is a reject, or names a `withdrawn` post, or has a file's `result`.
_SCHEMA = pa.schema(
    [
        *map(POSTS.schema.field, Post._fields[:-1]),
        *schema_of("format_1_id source_file line:long reason digest withdrawn result:bytes"),
    ]
)
_BATCH_ROWS = 4096
_COST_OF_A_FILE = 20_000  # in bytes of content


def parsed(spark: SparkSession, plans: Sequence[ReadPlan], knowledge: LakeKnowledge) -> DataFrame:
    """Everything in the files, from one Spark job however many they are."""
    shares = _shares(plans, 2 * spark.sparkContext.defaultParallelism)
    shared = spark.sparkContext.broadcast((shares, knowledge))

    def parse(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        shares, knowledge = shared.value
        items = (
            (plan.path, item)
            for batch in numbers
            for number in batch["id"].to_pylist()
            for plan in shares[number]
            for item in read_file(plan, knowledge)
        )
        while chunk := list(islice(items, _BATCH_ROWS)):
            yield from _as_batches(chunk)

    return spark.range(len(shares), numPartitions=len(shares)).mapInArrow(parse, from_arrow_schema(_SCHEMA))


@contextmanager
def on_disk(rows: DataFrame) -> Iterator[DataFrame]:
    """The rows, worked out once for several uses. Unlike a local checkpoint, they survive the loss of an executor."""
    try:
        yield rows.persist(StorageLevel.DISK_ONLY)
    finally:
        rows.unpersist()


def results_in(rows: DataFrame) -> list[ReadResult]:
    found = [pickle.loads(row.result) for row in rows.where("result is not null").select("result").collect()]
    return sorted(found, key=lambda result: result.state.path)


def _shares(plans: Sequence[ReadPlan], most: int) -> list[list[ReadPlan]]:
    """Shares of about equal size: the largest file first, each to the lightest share."""
    shares: list[tuple[int, int, list[ReadPlan]]] = [(0, number, []) for number in range(min(most, len(plans)))]
    for plan in sorted(plans, key=lambda plan: -plan.source.size):
        size, number, share = shares[0]
        share.append(plan)
        heapq.heapreplace(shares, (size + plan.source.size + _COST_OF_A_FILE, number, share))
    return [share for _, _, share in sorted(shares, reverse=True)]


def _as_batches(items: list[tuple[str, Item | ReadResult]]) -> Iterator[pa.RecordBatch]:
    if posts := [(*item, path) for path, item in items if isinstance(item, Post)]:
        columns: list = [*zip(*posts, strict=True)]
        columns += [pa.nulls(len(posts), field.type) for field in list(_SCHEMA)[len(columns) :]]
        yield pa.record_batch(columns, schema=_SCHEMA)
    if others := [{"source_file": path, **_columns(item)} for path, item in items if not isinstance(item, Post)]:
        yield pa.RecordBatch.from_pylist(others, _SCHEMA)


def _columns(item: Reject | Withdrawal | ReadResult) -> dict[str, object]:
    if isinstance(item, ReadResult):
        return {"result": pickle.dumps(item)}
    if isinstance(item, Reject):
        return item._asdict()
    facts = item.local_post._asdict() if item.local_post else {}
    return facts | {"post_id": None, "format_1_id": None, "withdrawn": item.post_id}
