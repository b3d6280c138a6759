"""Parquet files, ORC files and Delta tables."""

from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from medsent_spark.readers.records import Record, Unreadable

_BATCH_ROWS = 4096


def read_parquet(file: IO[bytes]) -> Iterator[Record]:
    try:
        yield from _records(pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False).iter_batches(_BATCH_ROWS))
    except (pa.ArrowException, OSError) as error:
        raise Unreadable("damaged_file", f"It is not Parquet, or is damaged or half written ({error}).") from error


def read_orc(file: IO[bytes]) -> Iterator[Record]:
    from pyarrow import orc

    try:
        content = orc.ORCFile(file)
        stripes = (content.read_stripe(number) for number in range(content.nstripes))
        yield from _records(
            stripe.slice(start, _BATCH_ROWS) for stripe in stripes for start in range(0, len(stripe), _BATCH_ROWS)
        )
    except (pa.ArrowException, OSError) as error:
        raise Unreadable("damaged_file", f"It is not ORC, or is damaged or half written ({error}).") from error


def read_delta(uri: str) -> Iterator[Record]:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        yield from _records(DeltaTable(uri).to_pyarrow_dataset().to_batches(batch_size=_BATCH_ROWS, use_threads=False))
    except (DeltaError, pa.ArrowException, OSError) as error:
        raise Unreadable("damaged_file", f"The Delta table cannot be read ({error}).") from error


def _records(batches: Iterable[pa.RecordBatch]) -> Iterator[Record]:
    number = 0
    for batch in batches:
        table = pa.Table.from_batches([batch]).flatten()
        header = tuple(table.column_names)
        for cells in zip(*(column.to_pylist() for column in table.columns), strict=True):
            number += 1
            yield Record(number, header, cells)
