"""Finds which column holds which field: by the user's mapping, by its name, and by what it holds."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from medsent_spark.readers.contents import Content, content_of, is_date, is_number, is_prose, is_spelt_date
from medsent_spark.readers.layouts import (
    TABLE,
    WEIBO,
    Layout,
    Sample,
    column_key,
    fields_named,
    has_profile_marks,
    layout_of,
    suggests,
)
from medsent_spark.readers.options import COUNTS, ReadOptions
from medsent_spark.readers.records import Header, NotPosts, Unreadable
from medsent_spark.text.redact import redact

# Columns that the JSON reader adds to a comment that it found inside its post.
PARENT, PARENT_DATE = "(post)", "(date of post)"
_SAMPLE_ROWS = 50
_EXCEL_TIME = re.compile(r"4\d{4}\.\d{3,}")
_ROWS_THAT_PROVE_NUMBERS = 3  # a single comment may well be 666


@dataclass(frozen=True)
class Binding:
    """A layout applied to one header."""

    layout: Layout
    header: Header
    columns: dict[str, list[int]]  # for each field that the file has, where to look, likeliest first
    mapping: Mapping[str, str | int] = field(default_factory=dict)  # the part of the user's that applied
    notes: list[str] = field(default_factory=list)

    @functools.cached_property
    def platform(self) -> str:
        return self.layout.platform or (WEIBO if "微博" in "".join(self.header) else "")

    @functools.cached_property
    def is_review(self) -> bool:
        return not self.columns.keys().isdisjoint(("stars", "hospital", "department", "doctor"))

    def named(self) -> dict[str, str]:
        return {name: self.header[places[0]] for name, places in self.columns.items() if places[0] < len(self.header)}


def bind(header: Header, options: ReadOptions, sample: Sample = ()) -> Binding:
    layout = layout_of(header, sample)
    keys = [column_key(name) for name in (*header, *layout.later_columns.get(header[-1] if header else "", ()))]
    mapping = _mapping_for(layout, keys, options)
    columns = {name: [_position(name, column, header, keys)] for name, column in mapping.items() if column != ""}
    mapped = {places[0] for places in columns.values()}
    for name, spellings in layout.spellings.items():
        places = [keys.index(key) for key in spellings if key in keys]
        if name not in mapping and (free := [place for place in places if place not in mapped]):
            columns[name] = free
    notes = _ByContent(header, sample[:_SAMPLE_ROWS], columns, mapping).choose(options) if layout is TABLE else []
    if "text" not in columns:
        raise unknown_layout(header)
    if PARENT in header:
        columns["thread"] = [header.index(PARENT)]
        if "id" in columns:
            columns.setdefault("comment_id", columns.pop("id"))
    is_comment = "comment_id" in columns or PARENT in header or suggests(keys[columns["text"][0]], "comment")
    if (
        is_comment
        and layout is TABLE
        and "id" in columns.keys() - mapping
        and suggests(keys[columns["id"][0]], "parent")
    ):
        columns.setdefault("thread", columns.pop("id"))
    if is_comment and "title" in columns and "title" not in mapping:
        columns.setdefault("thread", columns.pop("title"))
    if layout.date_may_shift and "created_at" in columns:
        columns["created_at"] = [place + shift for place in columns["created_at"] for shift in (0, 1)]
    return Binding(layout, header, columns, mapping, notes)


def unknown_layout(header: Sequence[Any]) -> Unreadable:
    return Unreadable(
        "unknown_layout",
        f"No column is known to hold the text.\nFound: {_listed(header)}\n"
        "Name it, and any others, with --column text=NAME_OR_POSITION (and --no-header if that row is data), "
        'or in the settings file:\n  [[ingest.files]]\n  match = "*/this-folder/*"\n'
        '  columns = { text = "NAME", created_at = 2 }',
    )


class _ByContent:
    """Corrects and completes, in place, the columns that were found by name."""

    def __init__(
        self, header: Header, sample: Sample, columns: dict[str, list[int]], mapping: Mapping[str, str | int]
    ) -> None:
        self._header, self._columns, self._mapping, self._rows = header, columns, mapping, len(sample)
        self._cells = [[row[place] for row in sample if place < len(row)] for place in range(len(header))]
        self._rows_repeat_header = any(tuple(row) == header for row in sample)
        self._contents = list(map(content_of, self._cells))

    def choose(self, options: ReadOptions) -> list[str]:
        """Gives the notes on what is left unused."""
        for name, choose in (("text", self._text), ("created_at", self._date)):
            if name not in self._mapping:
                before = options.chosen_before.get(name)
                is_settled = before is not None and before in self._header
                first = [self._header.index(before)] if is_settled else choose()
                if name == "text":
                    others = [place for place in self._columns.get(name, ()) if self._may_be_text(place)]
                else:
                    others = self._columns.get(name, [])
                self._set(name, list(dict.fromkeys([*first, *others])))
        text = self._columns.get("text", ())
        for name in COUNTS:
            if name not in self._mapping:
                counts = (Content.NUMBERS, Content.NOTHING, Content.NAMES)
                self._set(name, [place for place in self._found(name, *counts) if place not in text])
        if text and self._columns.get("title") == text:
            del self._columns["title"]
        return self._notes()

    def _text(self) -> list[int]:
        if len(self._cells) > 1 and self._rows and all(type(cell) is int for cells in self._cells for cell in cells):
            raise NotPosts("only_numbers", "It holds only numbers.")
        named = [place for place in self._columns.get("text", ()) if self._may_be_text(place)]
        if (
            named
            and len(self._header) > 1
            and self._header[named[0]] in self._cells[named[0]]
            and not self._rows_repeat_header
        ):
            raise unknown_layout(self._header)  # 意见 is a value of that column, so the first row is a record
        prose = [place for place in self._free(Content.PROSE) if not self._suggests(place, "office")]
        prose.sort(key=self._length, reverse=True)
        hinted = [place for place in prose if self._suggests(place, "text")]
        if "comment_id" in self._columns:  # the post that is commented on may be quoted beside it
            named.sort(key=lambda place: not self._suggests(place, "comment"))
        if named:
            is_grade = self._suggests(named[0], "grade") and self._contents[named[0]] is Content.NAMES
            return hinted[:1] if is_grade and hinted else named[:1]
        short = [
            place
            for place in self._free(Content.NAMES if self._rows else Content.NOTHING)
            if self._suggests(place, "text") and not self._suggests(place, "office")
        ]
        about_posts = "title" in self._columns or any(
            not self._suggests(place, "about_user") for place in (*hinted, *short)
        )
        if has_profile_marks(self._header) and not about_posts:
            raise NotPosts("profiles", "It lists users, not posts.")
        if any(is_number(name) or is_spelt_date(name) for name in self._header):
            return []  # the first row is a record
        stands_out = prose and (len(prose) == 1 or self._length(prose[0]) > 2 * self._length(prose[1]))
        has_other_fields = len(self._columns) > 1 or "created_at" in self._columns
        found = hinted or (prose if stands_out and has_other_fields else []) or (short if has_other_fields else [])
        found = [place for place in found if not is_prose(self._header[place]) or has_other_fields]
        few_numbers = self._columns.get("text", []) if self._rows < _ROWS_THAT_PROVE_NUMBERS else []
        return (found or self._found("title", Content.PROSE) or few_numbers)[:1]

    def _date(self) -> list[int]:
        named = self._columns.get("created_at", [])
        if any(is_date(cell) for place in named for cell in self._cells[place]):
            return named[:1]
        others = ("office", "other_date")
        own = [place for place in self._dates() if not any(self._suggests(place, hint) for hint in others)]
        return own[:1]

    def _dates(self) -> list[int]:
        """The unused columns of dates. A number is a date only if its name says so, or its time of day."""
        numbers = [
            place
            for place in self._free(Content.NUMBERS)
            if (filled := list(filter(None, self._cells[place]))) and all(map(is_date, filled))
            if self._suggests(place, "date") or any(_EXCEL_TIME.fullmatch(str(cell)) for cell in filled)
        ]
        return sorted([*self._free(Content.DATES), *numbers])

    def _notes(self) -> list[str]:
        # A further column with a text's name is read only where the first is empty.
        spare = [place for place in self._found("text", Content.PROSE) if place != self._columns["text"][0]]
        unused = {"prose": [*spare, *self._free(Content.PROSE)], "dates": self._dates()}
        return [
            f"Not used, though holding {what}: {', '.join(_quoted(self._header[place]) for place in places)}."
            for what, places in unused.items()
            if places
        ]

    def _may_be_text(self, place: int) -> bool:
        is_count = self._contents[place] is Content.NOTHING and "comments" in fields_named(self._header[place])
        is_count = is_count and self._rows > 0 and bool(self._free(Content.PROSE))
        return self._contents[place] not in (Content.NUMBERS, Content.DATES) and not is_count

    def _found(self, name: str, *contents: Content) -> list[int]:
        return [place for place in self._columns.get(name, ()) if self._contents[place] in contents]

    def _free(self, content: Content) -> list[int]:
        taken = {place for places in self._columns.values() for place in places}
        return [
            place
            for place, found in enumerate(self._contents)
            if found is content and place not in taken and self._header[place] not in (PARENT, PARENT_DATE)
        ]

    def _set(self, name: str, places: list[int]) -> None:
        if places:
            self._columns[name] = places
        else:
            self._columns.pop(name, None)

    def _suggests(self, place: int, hint: str) -> bool:
        return suggests(self._header[place], hint)

    def _length(self, place: int) -> int:
        return sum(len(cell) for cell in self._cells[place] if isinstance(cell, str))


def _mapping_for(layout: Layout, keys: list[str], options: ReadOptions) -> Mapping[str, str | int]:
    mapping = options.columns
    present = {name: column for name, column in mapping.items() if not column or column_key(str(column)) in keys}
    if column_key(PARENT) in keys:  # it was written for the posts, and not for the comments inside them
        return present
    is_for_other_files = options.is_shared and layout is not TABLE and "text" in mapping and "text" not in present
    return {} if is_for_other_files else mapping


def _position(name: str, column: str | int, header: Header, keys: list[str]) -> int:
    if isinstance(column, int) and column <= len(header):
        return column - 1
    if isinstance(column, str) and column_key(column) in keys:
        return keys.index(column_key(column))
    raise Unreadable(
        "unknown_layout", f"{name} is mapped to the column {column!r}, which is not there.\nFound: {_listed(header)}"
    )


def _listed(header: Sequence[Any]) -> str:
    return ", ".join(f"{place} {_quoted(name)}" for place, name in enumerate(header[:40], 1))


def _quoted(name: Any) -> str:
    # Masked and cut short, because in a file with no header these are someone's words.
    return repr(redact(str(name)[:200])[:24])
