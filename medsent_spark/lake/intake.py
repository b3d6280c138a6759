"""Parses files on the executors. Spark's own CSV reader loses rows silently, so it is not used."""

import heapq
import json
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from medsent_spark.lake.tables import POSTS, schema_of
from medsent_spark.readers.erasures import screened
from medsent_spark.readers.ledger import Entry, Task, read_task
from medsent_spark.readers.posts import Post
from medsent_spark.readers.records import Reject

_POST_FIELDS = [POSTS.schema.field(name) for name in Post._fields]
# A row is a post, or has a `reason` and is a reject, or has an `entry` and closes a file.
_SCHEMA = pa.schema([*_POST_FIELDS, *schema_of("source_file line:long reason digest entry")])
_BATCH_ROWS = 4096
_COST_OF_A_FILE = 20_000  # in bytes of content


def parsed(
    spark: SparkSession, tasks: Sequence[Task], key: bytes, known: Mapping[str, str], erased: Set[str]
) -> DataFrame:
    """Everything in the files, from one Spark job however many they are."""
    shares = _shares(tasks, 2 * spark.sparkContext.defaultParallelism)
    shared = spark.sparkContext.broadcast((shares, key, known, erased))

    def parse(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        shares, key, known, erased = shared.value
        items = (
            (task.source.path, item)
            for batch in numbers
            for number in batch["id"].to_pylist()
            for task in shares[number]
            for item in screened(read_task(task, key, known), key, erased)
        )
        while chunk := list(islice(items, _BATCH_ROWS)):
            yield from _as_batches(chunk)

    return spark.range(len(shares), numPartitions=len(shares)).mapInArrow(parse, from_arrow_schema(_SCHEMA))


@contextmanager
def on_disk(rows: DataFrame) -> Iterator[DataFrame]:
    """Worked out once for several uses. Unlike a local checkpoint, this survives the loss of an executor."""
    try:
        yield rows.persist(StorageLevel.DISK_ONLY)
    finally:
        rows.unpersist()


def entries(rows: DataFrame) -> list[Entry]:
    found = [Entry(**json.loads(row.entry)) for row in rows.where("entry is not null").select("entry").collect()]
    return sorted(found, key=lambda entry: entry.path)


def reasons(rejects: DataFrame) -> dict[str, int]:
    return {row[0]: row[1] for row in sorted(rejects.groupBy("reason").count().collect())}


def _shares(tasks: Sequence[Task], most: int) -> list[list[Task]]:
    """Of about equal size: the largest file first, each to the lightest share."""
    shares: list[tuple[int, int, list[Task]]] = [(0, number, []) for number in range(min(most, len(tasks)))]
    for task in sorted(tasks, key=lambda task: -task.source.size):
        size, number, share = shares[0]
        share.append(task)
        heapq.heapreplace(shares, (size + task.source.size + _COST_OF_A_FILE, number, share))
    return [share for _, _, share in sorted(shares, reverse=True)]


def _as_batches(items: list[tuple[str, Post | Reject | Entry]]) -> Iterator[pa.RecordBatch]:
    if posts := [(*item, path) for path, item in items if isinstance(item, Post)]:
        columns = [*zip(*posts, strict=True)]
        columns += [(None,) * len(posts)] * (len(_SCHEMA) - len(columns))
        yield pa.record_batch(columns, schema=_SCHEMA)
    others = [
        {"source_file": path, **(item._asdict() if isinstance(item, Reject) else {"entry": json.dumps(asdict(item))})}
        for path, item in items
        if not isinstance(item, Post)
    ]
    if others:
        yield pa.RecordBatch.from_pylist(others, _SCHEMA)
