"""Reads a labelled file's `kind`, aspect and `serious` columns."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from medsent_spark.errors import MedsentError
from medsent_spark.readers.cells import cell
from medsent_spark.readers.layouts import column_key
from medsent_spark.readers.records import Record
from medsent_spark.sentiment.codebook import ASPECTS, HEADS, KIND, NONE, SENTIMENTS

_ASPECT_MAP = "aspect_labels"
# A JSON record's nested keys arrive with a dot.
_HEAD_OF_COLUMN = {
    column_key(column): name for name in HEADS for column in (name, ASPECTS.get(name, name), f"{_ASPECT_MAP}.{name}")
}
_POLARITY_SPELLINGS = ("- − － neg 负面 差评", "0 neu 中性 中评", "+ ＋ pos 正面 好评")
_POLARITIES = {
    spelling: name
    for name, spellings in zip(SENTIMENTS, _POLARITY_SPELLINGS, strict=True)
    for spelling in spellings.split()
}


class CodedRow(NamedTuple):
    line: int
    cells: dict[str, str]  # by head, in lower case
    is_blank: bool  # it has a column for `label` or `kind`, and nothing in that or any other: nobody has judged it


def coded_row(record: Record, has_label_column: bool, has_label: bool) -> CodedRow:
    cells: dict[str, str] = {}
    for place, name in enumerate(record.header):
        key, found = column_key(name), cell(record, place)
        if key == column_key(_ASPECT_MAP):
            cells = _spread(found) | cells
        elif head := _HEAD_OF_COLUMN.get(key):
            cells[head] = _spelling(found)
    is_blank = (has_label_column or KIND in cells) and not has_label and not any(cells.values())
    return CodedRow(record.line, cells, is_blank)


def head_labels(path: str, rows: Sequence[CodedRow]) -> tuple[list[dict[str, str]], list[str]]:
    """Each row's class by head, and the names of the columns that only share a head's name, such as a `cost` in yuan.

    An empty aspect or flag means that the text has none, and so does a key that a JSON record leaves out.
    """
    values = {head: {row.cells.get(head, "") for row in rows} - {""} for head in HEADS}
    foreign = [head for head, found in values.items() if found and not _are_labels(head, found)]
    if not any(found - {"0"} for head, found in values.items() if head not in foreign):
        return [{} for _ in rows], foreign
    heads = [head for head in HEADS if head not in foreign and any(head in row.cells for row in rows)]
    return [{} if row.is_blank else {head: _class_in(path, row, head) for head in heads} for row in rows], foreign


def _are_labels(head: str, values: set[str]) -> bool:
    """At least half of the different values are classes. A 0 is no sign, because columns of counts are full of them."""
    telling = values - {"0"}
    return 2 * sum(_class_of(head, value) is not None for value in telling) >= len(telling)


def _class_in(path: str, row: CodedRow, head: str) -> str:
    value = row.cells.get(head, "")
    if not value:
        return "" if head == KIND else NONE
    if (found := _class_of(head, value)) is None:
        choices = ", ".join(name for name in HEADS[head].classes if name != NONE)
        raise MedsentError(f"{path}, line {row.line}: {head} is {value[:24]!r}. Write one of {choices}, or nothing.")
    return found


def _class_of(head: str, value: str) -> str | None:
    name = _POLARITIES.get(value, value) if head in ASPECTS else value
    name = NONE if head != KIND and name in ("无", "null", "na", "n/a") else name
    return name if name in HEADS[head].classes else None


def _spelling(found: Any) -> str:
    if found is None or found != found:
        return ""
    return "0" if found == 0 else str(found).strip().lower()


def _spread(labels: Any) -> dict[str, str]:
    """`predict`'s map of the aspects found, as a cell for every aspect. A spreadsheet holds it as JSON."""
    try:
        found: Mapping[str, Any] = dict(json.loads(labels) if isinstance(labels, str) else labels)
    except (ValueError, TypeError):
        return {}
    return {name: _spelling(found.get(name)) for name in ASPECTS}
