"""Finds which of a file's columns holds which field, from layouts.toml and the user's mapping."""

import functools
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medsent_spark.readers.records import Header, NotPosts, Unreadable
from medsent_spark.text.fold import fold
from medsent_spark.text.redact import redact

_KNOWN = tomllib.loads(Path(__file__).with_name("layouts.toml").read_text("utf-8"))
WRAPPERS: list[str] = _KNOWN["wrappers"]
TABLE = "table"


@dataclass(frozen=True)
class Layout:
    name: str = TABLE
    marks: list[str] = field(default_factory=list)
    fields: dict[str, list[str]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    later_columns: dict[str, list[str]] = field(default_factory=dict)
    keyword_is_folder: bool = False
    date_may_shift: bool = False


@dataclass(frozen=True)
class Binding:
    """A layout applied to one header."""

    layout: Layout
    header: Header
    columns: dict[str, list[int]]  # for each field that the file has, where to look, likeliest first

    @functools.cached_property
    def is_weibo(self) -> bool:
        return self.layout.name != TABLE or "微博" in "".join(self.header)

    @functools.cached_property
    def is_review(self) -> bool:
        return not self.columns.keys().isdisjoint(("stars", "hospital", "department", "doctor"))

    def named(self) -> dict[str, str]:
        return {name: self.header[places[0]] for name, places in self.columns.items() if places[0] < len(self.header)}


_LAYOUTS = [*(Layout(**layout) for layout in _KNOWN["layouts"]), Layout()]


def bind(header: Header, mapping: Mapping[str, str | int]) -> Binding:
    layout = next(layout for layout in _LAYOUTS if _has_all(header, layout.marks))
    names = [column_key(name) for name in (*header, *layout.later_columns.get(header[-1] if header else "", ()))]
    columns = {name: [_position(name, column, header, names)] for name, column in mapping.items()}
    mapped = {places[0] for places in columns.values()}
    for name, spellings in (_KNOWN["usual"] | layout.fields).items():
        places = [names.index(key) for key in dict.fromkeys(map(column_key, spellings)) if key in names]
        if name not in columns and (free := [place for place in places if place not in mapped]):
            columns[name] = free
    if "text" not in columns:
        if any(_has_all(header, profile["marks"]) for profile in _KNOWN["profiles"]):
            raise NotPosts("profiles", "It lists users, not posts.")
        raise unknown_layout(header)
    if layout.date_may_shift and "created_at" in columns:
        columns["created_at"] = [place + shift for place in columns["created_at"] for shift in (0, 1)]
    return Binding(layout, header, columns)


def header_strength(cells: Sequence[Any], mapping: Mapping[str, str | int]) -> int:
    """How many of the cells name a field; 0 if none names the text, as a header must."""
    header = tuple(cell for cell in cells if isinstance(cell, str) and len(cell) < 64)
    keys = set(map(column_key, header))
    mapped = {name: column_key(column) for name, column in mapping.items() if isinstance(column, str)}
    known = len(keys & (_usual_keys() | set(mapped.values())))
    if isinstance(mapping.get("text"), int):
        return known if known >= min(2, len(cells)) else 0
    text_keys = {mapped["text"]} if "text" in mapped else set(map(column_key, _KNOWN["usual"]["text"]))
    return known if keys & text_keys else 0


def unknown_layout(header: Sequence[Any]) -> Unreadable:
    return Unreadable(
        "unknown_layout",
        f"No column is known to hold the text.\nFound: {_listed(header)}\n"
        "Name it, and any others, with --column text=NAME_OR_POSITION (and --no-header if that row is data), "
        'or in the settings file:\n  [[ingest.files]]\n  match = "*/this-folder/*"\n'
        '  columns = { text = "NAME", created_at = 2 }',
    )


@functools.lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    # A leading underscore stays: `_id` marks a layout that `id` does not.
    return re.sub(r"(?<!^)(?<!\.)_|[\s-]", "", fold([name])[0].strip())


def _position(name: str, column: str | int, header: Header, names: list[str]) -> int:
    if isinstance(column, int) and column <= len(header):
        return column - 1
    if isinstance(column, str) and column_key(column) in names:
        return names.index(column_key(column))
    raise Unreadable(
        "unknown_layout", f"{name} is mapped to the column {column!r}, which is not there.\nFound: {_listed(header)}"
    )


def _has_all(header: Header, marks: list[str]) -> bool:
    return set(map(column_key, marks)) <= set(map(column_key, header))


@functools.cache
def _usual_keys() -> set[str]:
    return {column_key(name) for names in _KNOWN["usual"].values() for name in names}


def _listed(header: Sequence[Any]) -> str:
    # Masked and cut short, because in a file with no header these are someone's words.
    return ", ".join(f"{place} {redact(str(name)[:200])[:24]!r}" for place, name in enumerate(header[:40], 1))
