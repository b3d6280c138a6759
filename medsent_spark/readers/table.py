"""Rows to records: finds the header under any title, and checks each row's shape against it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from itertools import chain, islice
from typing import Any

from medsent_spark.readers import limits
from medsent_spark.readers.binding import Binding, bind
from medsent_spark.readers.contents import is_spelt_date
from medsent_spark.readers.dates import UNREADABLE, parse_date
from medsent_spark.readers.layouts import header_strength
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.records import UNFINISHED, Header, Record, Reject

_LONG_ID = re.compile(r"\s*\d{13,19}\s*")


class Table:
    """One CSV file or one sheet."""

    def __init__(self, options: ReadOptions, notes: list[str]) -> None:
        self._options, self._notes = options, notes
        self._binding: Binding | None = None

    def header_strength(self, cells: Sequence[Any]) -> int:
        return 0 if self._options.header is False else header_strength(cells, self._options)

    def is_one_column(self, header: Sequence[str], even_lines: int, lines: int) -> bool:
        if self.header_strength(header):
            return len(header) == 1
        return list(self._options.columns.values()) == [1] and even_lines < 0.9 * lines

    def records(self, rows: Iterable[Record | Reject], header: Header | None = None) -> Iterator[Record | Reject]:
        """`header` is given when a file is taken up below it."""
        filled: Iterator[Record | Reject] = (
            row for row in rows if isinstance(row, Reject) or any(map(_is_filled, row.cells))
        )
        sample: list[Record | Reject] = []
        if not header:
            header, sample = self._find_header(filled)
            filled = chain(sample, filled)
        if not header:
            yield from filled
            return
        self._binding = bind(header, self._options, [row.cells for row in sample if isinstance(row, Record)])
        text = self._binding.columns["text"][0]
        for row in filled:
            if isinstance(row, Reject):
                yield row
            elif self._is_header_again(row.cells, header, text):
                if _names(row.cells) != header:
                    header = _names(row.cells)
                    self._binding = bind(header, self._options)
                    text = self._binding.columns["text"][0]
            elif len(row.cells) != len(header) and self.is_misshapen(row.cells):
                yield Reject.of(row.line, UNFINISHED if row.may_grow else "wrong_field_count", row.cells)
            else:
                yield Record(row.line, header, row.cells, row.may_grow)

    def is_misshapen(self, cells: Sequence[Any]) -> bool:
        """Crawlers write rows of several widths. Such a row is sound if the date after its text is in place."""
        if (binding := self._binding) is None:
            return False
        width, text = len(binding.header), binding.columns["text"][0]
        if len(cells) >= width and not any(map(_is_filled, cells[width:])):
            return False
        dates = [place for place in binding.columns.get("created_at", ()) if _is_date(cells, place)]
        return not (dates and (dates[0] > text or text + 1 < len(cells) < width))

    def is_whole_record(self, cells: Sequence[str]) -> bool:
        """Whether a line inside a quoted text is really the next record."""
        if cells and _LONG_ID.fullmatch(cells[0]) and any(is_spelt_date(cell) for cell in cells[1:]):
            return True  # whatever its width, so that it is rejected in its own right
        if (binding := self._binding) is None or len(cells) < 2 or self.is_misshapen(cells):
            return False
        # Only what precedes the text is proof: a text's own last line is followed by the rest of its record.
        text = binding.columns["text"][0]
        ids, dates = (
            [place for place in binding.columns.get(name, ()) if place < text] for name in ("id", "created_at")
        )
        ids = [place for place in ids if place < len(cells)]
        if any(_LONG_ID.fullmatch(cells[place]) for place in ids) or any(_is_date(cells, place) for place in dates):
            return True
        closes_a_text = any(cell.endswith('"') for cell in cells)
        return (
            self.can_tell_records
            and not closes_a_text
            and any(_is_date(cells, place) for place in binding.columns["created_at"])
        )

    @property
    def can_tell_records(self) -> bool:
        return (
            self._binding is not None and "created_at" in self._binding.columns and self._binding.columns["text"][0] > 0
        )

    def _find_header(self, rows: Iterator[Record | Reject]) -> tuple[Header, list[Record | Reject]]:
        """The header, and the rows below it that had to be read to find it."""
        head: list[Record | Reject] = []
        best, strongest = 0, 0
        for row in islice(rows, limits.TITLE_ROWS):
            head.append(row)
            if isinstance(row, Record) and (strength := self.header_strength(row.cells)) > strongest:
                best, strongest = len(head) - 1, strength
            # One known word may be a title (评论, 正文), unless the next row is as narrow.
            if strongest > 1 or (strongest and len(head) > best + 2):
                break
        records = [row for row in head if isinstance(row, Record)]
        if not records:
            return (), head
        if not strongest:
            widths = [len(row.cells) for row in records]
            width = max(widths, key=widths.count)
            by_position = isinstance(self._options.columns.get("text"), int)
            if self._options.header is False or (self._options.header is None and by_position):
                return tuple(f"column_{place}" for place in range(1, width + 1)), head
            # A title has one cell, even where a spreadsheet has padded its row.
            wide = [row for row in records if len(row.cells) == width]
            best = head.index(next((row for row in wide if sum(map(_is_filled, row.cells)) > 1), wide[0]))
        header = _names(head[best].cells)  # type: ignore[union-attr]
        above = [row for row in head[:best] if isinstance(row, Reject) or sum(map(_is_filled, row.cells)) > 1]
        if above:
            self._notes.append(f"{len(above)} rows above the header were passed over, from line {above[0].line}.")
        return header, head[best + 1 :]

    def _is_header_again(self, cells: Sequence[Any], header: Header, text: int) -> bool:
        """Appending repeats the header, and an upgraded crawler writes a new one."""
        if len(cells) == len(header) > text and str(cells[text]).strip() not in header:
            return False
        return _names(cells) == header or self.header_strength(cells) > 2


def _names(cells: Sequence[Any]) -> Header:
    return tuple("" if cell is None else str(cell).strip() for cell in cells)


def _is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _is_date(cells: Sequence[Any], place: int) -> bool:
    return place < len(cells) and parse_date(cells[place], UTC).problem != UNREADABLE
