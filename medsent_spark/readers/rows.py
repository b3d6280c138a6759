"""A file's rows as they are, in batches of one schema, for `predict` to add to."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from medsent_spark.readers.cells import value
from medsent_spark.readers.labelled import Item, OptionsFor, items_of
from medsent_spark.readers.records import Record, Reject

_TYPES = {frozenset([int]): pa.int64(), frozenset([float]): pa.float64(), frozenset([bool]): pa.bool_()}
_LARGEST_INTEGER = 2**63 - 1


class Batch(NamedTuple):
    rows: pa.Table
    texts: list[str]
    faults: list[str | None]  # why a record could not be read; its row is then empty, and keeps its place


class Rows:
    """The file is read twice: first for its columns, as a JSON key may appear in the last record only."""

    def __init__(self, file: str, options: OptionsFor) -> None:
        self._file, self._options = file, options
        kinds: dict[str, set[type]] = defaultdict(set)
        for item in self._items():
            if not isinstance(item, Reject):
                for name, cell in _by_name(item[0]).items():
                    kinds[name].add(str if type(cell) is int and abs(cell) > _LARGEST_INTEGER else type(cell))
        types = {name: _TYPES.get(frozenset(found - {type(None)}), pa.string()) for name, found in kinds.items()}
        self._schema = pa.schema(types or {"text": pa.string()})

    def batches(self, size: int) -> Iterator[Batch]:
        """At least one."""
        items = self._items()
        yield self._batch(list(islice(items, size)))
        while chunk := list(islice(items, size)):
            yield self._batch(chunk)

    def _items(self) -> Iterator[Item]:
        return (item for _, item in items_of([self._file], self._options))

    def _batch(self, items: list[Item]) -> Batch:
        rows = [{} if isinstance(item, Reject) else _by_name(item[0]) for item in items]
        columns = [
            [_as_text(row.get(field.name)) if field.type == pa.string() else row.get(field.name) for row in rows]
            for field in self._schema
        ]
        texts = ["" if isinstance(item, Reject) else value(*item, "text") for item in items]
        return Batch(
            pa.table(columns, schema=self._schema),
            texts,
            [item.reason if isinstance(item, Reject) else None for item in items],
        )


def _by_name(record: Record) -> dict[str, Any]:
    row = dict(zip(record.header, record.cells, strict=False))
    if len(row) == len(record.cells) and "" not in row:
        return row
    row = {}  # some columns have no name, or share one
    for place, cell in enumerate(record.cells):
        name = record.header[place] if place < len(record.header) else ""
        if name or cell not in ("", None):
            row[name if name and name not in row else f"{name or 'column'}_{place + 1}"] = cell
    return row


def _as_text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else str(cell)
