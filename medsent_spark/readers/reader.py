"""One file of any format to records that know their columns. Every command reads through this."""

from collections.abc import Iterator
from typing import Any

from medsent_spark.readers import limits
from medsent_spark.readers.delimited import read_delimited
from medsent_spark.readers.json_records import read_json, read_json_lines
from medsent_spark.readers.layouts import Binding, bind
from medsent_spark.readers.lines import bounded_lines, decoded
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.records import Header, NotPosts, Record, Reject, Resume, Unreadable
from medsent_spark.readers.sources import DELTA, Source
from medsent_spark.readers.table import Table

_JSON_LINES = (".jsonl", ".ndjson")
_MOST_HEADERS = 1024  # remembered at once; JSON objects can each have keys of their own
_STRAYS_BEFORE_GIVING_UP = 100


class Reader:
    """Iterate for (record, binding) pairs and rejects. `encoding` and `notes` are known afterwards."""

    def __init__(self, source: Source, options: ReadOptions, resume: Resume | None = None) -> None:
        self.source, self.options, self._resume = source, options, resume
        self.encoding: str | None = None
        self.notes: list[str] = []
        self.next_line = 0  # of a file that is read by lines: the one after the last whole one

    def __iter__(self) -> Iterator[tuple[Record, Binding] | Reject]:
        bindings: dict[Header, Binding] = {}
        strays: list[tuple[Reject, Unreadable]] = []  # objects with no text, before any with one
        for item in self._records():
            if isinstance(item, Reject):
                yield item
                continue
            if (binding := bindings.get(item.header)) is None:
                try:
                    binding = bind(item.header, self.options.columns)
                except Unreadable as failure:
                    # Among JSON objects that have a text, one that has none is a bad record, not a bad file.
                    strays.append((Reject.of(item.line, "no_text", item.cells), failure))
                    if bindings or self._resume:
                        yield strays.pop()[0]
                    elif len(strays) == _STRAYS_BEFORE_GIVING_UP:
                        break
                    continue
                if len(bindings) >= _MOST_HEADERS:
                    bindings.clear()
                bindings[item.header] = binding
                while strays:
                    yield strays.pop(0)[0]
            text = cell(item, binding.columns["text"][0])
            too_large = isinstance(text, str) and len(text) > limits.RECORD_CHARACTERS
            yield Reject.of(item.line, "too_large", item.line) if too_large else (item, binding)
        if strays:
            raise strays[0][1]

    def _records(self) -> Iterator[Record | Reject]:
        source = self.source
        if source.format is None:
            raise NotPosts("other_format", "Its name is not that of a dump.")
        if source.format in (DELTA, "parquet"):
            from medsent_spark.readers.columnar import read_delta, read_parquet

            if source.is_delta:
                yield from read_delta(source.uri)
            else:
                with source.open_stored() as file:
                    yield from read_parquet(file)
            return
        with source.open() as content:
            if source.format == "workbook":
                from medsent_spark.readers.workbooks import read_workbook

                yield from read_workbook(content.read(), self.options, self.notes)
                return
            text = decoded(content, self.options.encoding)
            self.encoding, is_array = text.encoding, content.peek()[:64].lstrip(b"\xef\xbb\xbf \r\n").startswith(b"[")
            if source.format == "delimited":
                yield from read_delimited(self._counted(bounded_lines(text)), Table(self.options), self._resume)
            elif source.suffix in _JSON_LINES and not is_array:
                yield from read_json_lines(self._counted(bounded_lines(text)), self._resume)
            else:
                yield from read_json(text)

    def _counted(self, lines: Iterator[str]) -> Iterator[str]:
        self.next_line = 1
        for line in lines:
            self.next_line += line.endswith(("\n", "\r"))
            yield line


def cell(record: Record, place: int) -> Any:
    return record.cells[place] if place < len(record.cells) else None


def value(record: Record, binding: Binding, field: str) -> str:
    """The first of the field's columns that is filled, as text."""
    cells = record.cells
    for place in binding.columns.get(field, ()):
        if place < len(cells) and (found := cells[place]) is not None:
            text = found.strip() if isinstance(found, str) else _as_text(found)
            if text and text not in binding.layout.missing:
                return text
    return ""


def _as_text(found: Any) -> str:
    if isinstance(found, float):
        return "" if found != found else str(int(found)) if found.is_integer() else str(found)
    if isinstance(found, bytes):
        return found.decode("utf-8", "replace").strip()
    return ",".join(map(str, found)) if isinstance(found, list) else str(found)
