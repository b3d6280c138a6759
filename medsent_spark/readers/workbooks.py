"""Spreadsheets: every sheet that holds posts."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from medsent_spark.readers import limits
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.records import Record, Reject, Unreadable
from medsent_spark.readers.table import Table

_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_OPEN_DOCUMENT = b"mimetype"  # the first member of an .ods, for which the reader knows no merged cells
_MOST_CELLS = 100_000_000  # the reader holds a sheet's whole rectangle, empty cells too


def read_workbook(content: bytes, options: ReadOptions, notes: list[str]) -> Iterator[Record | Reject]:
    """Rows are numbered on through the sheets. A sheet that is passed over is named in `notes`."""
    try:
        _check_size(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        failures, above = [], 0
        for name in book.sheet_names:
            rows = _cells(book.get_sheet_by_name(name, load_merged_cells=not content.startswith(_OPEN_DOCUMENT, 30)))
            try:
                yield from Table(options, notes).records(
                    Record(number, (), [_typed(cell) for cell in cells]) for number, cells in enumerate(rows, above + 1)
                )
            except Unreadable as failure:
                failures.append(failure)
                notes.append(f"Sheet {name!r} has no text column and was passed over.")
            else:
                above += len(rows)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise Unreadable("damaged_file", f"It is not a workbook, or is damaged or half written ({error}).") from error
    if failures and not above:
        raise failures[0]


def _cells(sheet: CalamineSheet) -> list[list[Any]]:
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged down several rows, such as a hospital's name, belongs to each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(row):
                row[left] = rows[top][left]
    return rows


def _typed(cell: Any) -> Any:
    """A spreadsheet has only floats, but 5.0 was typed as 5."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _check_size(content: bytes) -> None:
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        most = min(max(limits.EXPANSION_ALLOWANCE, limits.EXPANSION_RATIO * len(content)), limits.WORKBOOK_BYTES)
        if sum(part.file_size for part in archive.infolist()) > most:
            raise Unreadable("too_large", f"It unpacks to over {most >> 20} MB. Save it as CSV, which streams.")
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = _DIMENSION.search(part.read(4096))
            if corner and int(corner[2]) * _column_number(corner[1]) > _MOST_CELLS:
                raise Unreadable("too_large", "A sheet spans too many cells. Clear its stray cells, or save it as CSV.")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
