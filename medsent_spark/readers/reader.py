"""One file of any format to records that know their columns. Every command reads through this."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from medsent_spark.readers import limits
from medsent_spark.readers.binding import Binding, bind
from medsent_spark.readers.cells import cell
from medsent_spark.readers.contents import is_prose
from medsent_spark.readers.database import DatabaseRows
from medsent_spark.readers.delimited import read_delimited
from medsent_spark.readers.json_records import read_json, read_json_lines
from medsent_spark.readers.layouts import Sample
from medsent_spark.readers.lines import bounded_lines, decoded
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.records import NO_TEXT, NOT_A_POST, Header, NotPosts, Record, Reject, Resume, Unreadable
from medsent_spark.readers.sources import BY_CONTENT, Source
from medsent_spark.readers.table import Table

_JSON_LINES = (".jsonl", ".ndjson")
_OPENINGS = {b"PAR1": "parquet", b"ORC": "orc", b"{": "json", b"[{": "json"}
_MOST_HEADERS = 1024  # remembered at once; JSON objects can each have keys of their own
_LOOK_AHEAD = 50  # records that show what the columns under a new header hold


class Reader:
    """Iterate for (record, binding) pairs and rejects. The attributes describe what has been read so far."""

    def __init__(self, source: Source, options: ReadOptions, resume: Resume | None = None) -> None:
        self.source, self.options, self._resume = source, options, resume
        self._format = source.format
        self.encoding: str | None = None
        self.notes: list[str] = []
        self.chosen: dict[str, set[str]] = {"text": set(), "created_at": set()}  # the columns taken for these
        self.next_line = 0  # of a source that can be taken up again: the line after the last whole one
        self.watermark = ""  # of a database

    def __iter__(self) -> Iterator[tuple[Record, Binding] | Reject]:
        bindings: dict[Header, Binding | Unreadable] = {}
        strays: list[Reject] = []  # JSON objects with no text, before any with one
        has_posts, failure, records = self._resume is not None, None, self._records()
        while chunk := list(_until_failure(islice(records, _LOOK_AHEAD))):
            for item in chunk:
                if not isinstance(item, Record):
                    if isinstance(item, Unreadable):
                        raise item
                    yield item
                    continue
                if (binding := bindings.get(item.header)) is None:
                    if len(bindings) >= _MOST_HEADERS:
                        bindings.clear()
                    sample = [each.cells for each in chunk if isinstance(each, Record) and each.header == item.header]
                    binding = bindings[item.header] = self._bind(item.header, sample)
                if isinstance(binding, Unreadable):
                    # Among JSON objects that have a text, one that has none is a bad record, not a bad file.
                    failure = binding if failure is None or isinstance(failure, NotPosts) else failure
                    strays.append(_stray(item, binding))
                else:
                    has_posts = True
                if strays and has_posts:
                    yield from strays
                    strays.clear()
                if isinstance(binding, Binding):
                    text = cell(item, binding.columns["text"][0])
                    too_large = isinstance(text, str) and len(text) > limits.RECORD_CHARACTERS
                    yield Reject.of(item.line, "too_large", item.line) if too_large else (item, binding)
        if failure and not has_posts:
            raise failure

    def _bind(self, header: Header, sample: Sample) -> Binding | Unreadable:
        # A sample of one short text proves nothing, so objects with other keys follow the first ones.
        earlier = {name: min(columns) for name, columns in self.chosen.items() if columns and self._format == "json"}
        try:
            binding = bind(header, replace(self.options, chosen_before=earlier | self.options.chosen_before), sample)
        except Unreadable as failure:
            if self._format not in ("json", "workbook"):
                raise
            return failure
        self.notes += [note for note in binding.notes if note not in self.notes][: 10 - min(len(self.notes), 10)]
        for name, column in binding.named().items():
            if name in self.chosen and name not in binding.mapping:
                self.chosen[name].add(column)
        return binding

    def _records(self) -> Iterator[Record | Reject]:
        source = self.source
        if self._format is None:
            raise NotPosts("other_format", "Its name is not that of a dump.")
        if source.query:
            yield from (rows := DatabaseRows(source.query, self._resume))
            self.next_line, self.watermark = rows.next_line, rows.watermark
        elif source.is_delta:
            from medsent_spark.readers.columnar import read_delta

            yield from read_delta(source.uri)
        else:
            with source.open() as content:
                if self._format == BY_CONTENT:
                    start = content.peek()[:4]
                    self._format = next((kind for key, kind in _OPENINGS.items() if start.startswith(key)), "delimited")
                yield from self._text(content) if self._format in ("json", "delimited") else self._binary(content)

    def _binary(self, content: io.BufferedReader) -> Iterator[Record | Reject]:
        if self._format == "workbook":
            from medsent_spark.readers.workbooks import read_workbook

            yield from read_workbook(content.read(), self.options, self.notes)
        else:
            from medsent_spark.readers.columnar import read_orc, read_parquet

            with self.source.open_stored() as file:
                yield from read_orc(file) if self._format == "orc" else read_parquet(file)

    def _text(self, content: io.BufferedReader) -> Iterator[Record | Reject]:
        text = decoded(content, self.options)
        self.encoding, is_array = text.encoding, content.peek()[:64].lstrip(b"\xef\xbb\xbf \r\n").startswith(b"[")
        if self._format == "delimited":
            return read_delimited(self._counted(bounded_lines(text)), Table(self.options, self.notes), self._resume)
        if self.source.suffix in _JSON_LINES and not is_array:
            return read_json_lines(self._counted(bounded_lines(text)), self.options, self._resume)
        return read_json(text, self.options)

    def _counted(self, lines: Iterator[str]) -> Iterator[str]:
        self.next_line = 1
        for line in lines:
            self.next_line += line.endswith(("\n", "\r"))
            yield line


def _until_failure(items: Iterator[Record | Reject]) -> Iterator[Record | Reject | Unreadable]:
    """The items and then the failure, so that looking ahead does not lose the records before it."""
    try:
        yield from items
    except Unreadable as failure:
        yield failure


def _stray(record: Record, failure: Unreadable) -> Reject:
    if isinstance(failure, NotPosts):
        return Reject.of(record.line, NOT_A_POST, record.cells)
    return Reject.of(record.line, failure.reason if any(map(is_prose, record.cells)) else NO_TEXT, record.cells)
