"""A record's fields as text, whatever type or wrapping their cells have."""

import ast
import re
import warnings
from typing import Any

from medsent_spark.readers.binding import Binding
from medsent_spark.readers.records import Record

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_PRINTED_LIST = re.compile(rf"\[(?:(?:{_STRING})(?:, ?(?:{_STRING}))*+)?\]")  # as Python prints a list of strings
_ELLIPSIS = ".…。 "


def cell(record: Record, place: int) -> Any:
    return record.cells[place] if place < len(record.cells) else None


def value(record: Record, binding: Binding, field: str) -> str:
    """The first of the field's columns that is filled, as text. The text begins with its title."""
    found = _first_filled(record, binding, binding.columns.get(field, ()))
    return _titled(value(record, binding, "title"), found) if field == "text" and "title" in binding.columns else found


def values(record: Record, binding: Binding) -> dict[str, str]:
    """The `value` of every field that is filled."""
    fields, cells, missing = {}, record.cells, binding.layout.missing
    width = len(cells)
    for name, places in binding.columns.items():
        found = cells[places[0]] if places[0] < width else None
        # Nearly every cell is plain text, and a call for each would be much of the time that a post takes.
        if (type(found) is str and (found := found.strip()) and found[-1] != "]" and found not in missing) or (
            (found != "" or len(places) > 1) and (found := _first_filled(record, binding, places))
        ):
            fields[name] = found
    if "title" in fields:
        fields["text"] = _titled(fields["title"], fields.get("text", ""))
    return fields


def _first_filled(record: Record, binding: Binding, places: Any) -> str:
    for place in places:
        text = "" if (found := cell(record, place)) is None else _as_text(found)
        if text and text not in binding.layout.missing:
            return text
    return ""


def _titled(title: str, body: str) -> str:
    """Crawlers often make one of the two from the start of the other."""
    if title.rstrip(_ELLIPSIS) in body[: 2 * len(title)]:
        return body
    return title if body == "-" or title.startswith(body.rstrip(_ELLIPSIS)) else f"{title}\n{body}"


def _as_text(found: Any) -> str:
    if isinstance(found, str):
        text = found.strip()
        return _unlisted(text) if text.startswith("[") and _PRINTED_LIST.fullmatch(text) else text
    if isinstance(found, float):
        return "" if found != found else str(int(found)) if found.is_integer() else str(found)
    if isinstance(found, bytes):
        return found.decode("utf-8", "replace").strip()
    if isinstance(found, list):
        return ",".join(filter(None, (str(each).strip() for each in found if each is not None)))
    return str(found)


def _unlisted(text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):  # of an escape that Python does not know
            return _as_text(ast.literal_eval(text)).encode("utf-8", "ignore").decode()
    except (ValueError, SyntaxError):
        return text
