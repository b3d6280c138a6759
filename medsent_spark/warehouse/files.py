"""Tables to the files that people open. A text never becomes a formula, and an id never a number."""

import csv
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from medsent_spark.errors import MedsentError

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?")
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_576, 32_767
_EXACT_IN_EXCEL = 10**15
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}

Choices = Mapping[str, Sequence[str]]  # for a column, what a spreadsheet's drop-down offers


def write_rows(path: Path, batches: Iterable[pa.Table], choices: Choices | None = None) -> None:
    """In the format that the name ends in. There is at least one batch, and all have one schema."""
    suffix = path.suffix.lower()
    if suffix not in (*_DELIMITERS, ".xlsx", ".parquet", ".jsonl"):
        raise MedsentError(f"{path} cannot be written. End its name in .csv, .tsv, .xlsx, .parquet or .jsonl.")
    if suffix == ".xlsx":
        write_workbook(path, {"Sheet1": batches}, choices)
        return
    with replacing(path) as draft:
        remaining = iter(batches)
        first = next(remaining)
        if suffix == ".parquet":
            _write_parquet(draft, first.schema, chain([first], remaining))
        elif suffix == ".jsonl":
            with draft.open("w", encoding="utf-8") as file:
                for batch in chain([first], remaining):
                    file.writelines(
                        json.dumps(row, ensure_ascii=False, default=str) + "\n"
                        for row in batch.to_pylist(maps_as_pydicts="strict")
                    )
        else:
            # The byte-order mark is how Excel knows that it is UTF-8.
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                rows = _rows(chain([first], remaining))
                csv.writer(file, delimiter=_DELIMITERS[suffix]).writerows(
                    [_defused(cell) for cell in row] for row in rows
                )


def write_workbook(path: Path, sheets: Mapping[str, Iterable[pa.Table]], choices: Choices | None = None) -> None:
    import xlsxwriter

    with (
        replacing(path) as draft,
        xlsxwriter.Workbook(draft, {"constant_memory": True, "nan_inf_to_errors": True}) as book,
    ):
        bold, day = book.add_format({"bold": True}), book.add_format({"num_format": "yyyy-mm-dd"})
        for name, batches in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for number, row in enumerate(_rows(batches)):
                if number == _SHEET_ROWS or any(isinstance(cell, str) and len(cell) > _CELL_CHARACTERS for cell in row):
                    raise MedsentError(f"Row {number} of {name} does not fit in a spreadsheet. Write Parquet or CSV.")
                for column, cell in enumerate(row):
                    _write_cell(
                        sheet, number, column, cell, bold if number == 0 else day if type(cell) is date else None
                    )
                    if number == 0:
                        sheet.set_column(column, column, 80 if cell == "text" else max(len(cell) + 2, 12))
                        if choices and cell in choices:
                            sheet.data_validation(
                                1,
                                column,
                                _SHEET_ROWS - 1,
                                column,
                                {"validate": "list", "source": list(choices[cell]), "show_error": False},
                            )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the file's place only once it is whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
            yield (draft := Path(folder, path.name))
            draft.replace(path)
    except OSError as error:
        raise MedsentError(f"{path} cannot be written: {error.strerror}.") from error


def _write_parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, schema) as writer:
        for batch in batches:
            writer.write_table(batch)


def _rows(batches: Iterable[pa.Table]) -> Iterator[Sequence[Any]]:
    """The header, then the rows."""
    for number, batch in enumerate(batches):
        if number == 0:
            yield batch.column_names
        columns = [
            map(_flat, column.to_pylist(maps_as_pydicts="strict"))
            if pa.types.is_nested(column.type)
            else column.to_pylist()
            for column in batch.columns
        ]
        yield from zip(*columns, strict=True)


def _flat(nested: Any) -> str | None:
    return None if nested is None else json.dumps(nested, ensure_ascii=False, default=str)


def _defused(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _write_cell(sheet: Any, row: int, column: int, cell: Any, style: Any) -> None:
    if isinstance(cell, str | datetime | bytes) or (isinstance(cell, int) and abs(cell) >= _EXACT_IN_EXCEL):
        sheet.write_string(row, column, str(cell), style)
    elif cell is not None:
        sheet.write(row, column, cell, style)
