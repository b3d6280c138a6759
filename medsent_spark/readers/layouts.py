"""The layouts and column names that layouts.toml knows."""

import functools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medsent_spark.readers.contents import is_number, is_prose, is_spelt_date
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.records import Header
from medsent_spark.text.fold import fold

_KNOWN = tomllib.loads(Path(__file__).with_name("layouts.toml").read_text("utf-8"))
_HINTS = {name: re.compile(pattern) for name, pattern in _KNOWN["hints"].items()}
_DIGIT = re.compile(r"\d")
WEIBO = "weibo"

Sample = Sequence[Sequence[Any]]  # the first rows under a header


@dataclass(frozen=True)
class Layout:
    name: str
    platform: str = WEIBO
    marks: list[str] = field(default_factory=list)
    shapes: dict[str, str] = field(default_factory=dict)
    fields: dict[str, list[str]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    later_columns: dict[str, list[str]] = field(default_factory=dict)
    keyword_is_folder: bool = False
    date_may_shift: bool = False
    is_one_users: bool = False  # a file is one user's timeline, and only its path may say whose

    @functools.cached_property
    def spellings(self) -> dict[str, list[str]]:
        """For each field, the keys of the columns that may hold it, likeliest first."""
        usual = _KNOWN["usual"] | self.fields
        return {name: list(dict.fromkeys(map(column_key, columns))) for name, columns in usual.items()}


TABLE = Layout("table", platform="")  # any file that no known crawler wrote
_LAYOUTS = [Layout(**layout) for layout in _KNOWN["layouts"]]
OTHER_PLATFORMS = sorted({layout.platform for layout in _LAYOUTS} - {WEIBO})


def layout_of(header: Header, sample: Sample) -> Layout:
    keys = list(map(column_key, header))

    def has_shape(column: str, shape: str) -> bool:
        place = keys.index(column_key(column))
        return any(re.fullmatch(shape, str(row[place]).strip()) for row in sample if place < len(row))

    fitting = (layout for layout in _LAYOUTS if _has_all(keys, layout.marks))
    return next((layout for layout in fitting if all(has_shape(*each) for each in layout.shapes.items())), TABLE)


def has_profile_marks(header: Header) -> bool:
    return any(_has_all(list(map(column_key, header)), profile["marks"]) for profile in _KNOWN["profiles"])


def header_strength(cells: Sequence[Any], options: ReadOptions) -> int:
    """How many of the cells name a field; 0 if none names the text, as a header must."""
    names = [cell if isinstance(cell, str) and len(cell) < 64 else "" for cell in cells]
    if not options.columns and not options.chosen_before and not any(map(_may_be_usual, names)):
        return 0  # as nearly every row is, at a fraction of the cost
    keys = set(map(column_key, names))
    given = {
        name: column_key(column)
        for name, column in (options.chosen_before | options.columns).items()
        if column and isinstance(column, str)
    }
    known = sum(key in given.values() or bool(fields_named(key)) for key in keys)
    fields = {name for key in keys for name in fields_named(key)}
    if given.get("text") in keys:
        return known
    if known < 3 and any(is_prose(cell) or is_spelt_date(cell) for cell in cells):
        return 0  # a record that happens to hold the words 医生 and 感谢信
    if isinstance(place := options.columns.get("text"), int) and known >= min(2, len(cells)):
        text = names[place - 1] if place <= len(names) else ""
        names_the_text = "text" in fields_named(text) or (suggests(text, "text") and not is_prose(text))
        return known if names_the_text or fields & {"created_at", "id", "stars", "row_number"} else 0
    if isinstance(place, int):
        return 0
    hints_at_text = known > 1 and any(suggests(name, "text") for name in names) and not any(map(is_number, cells))
    return known if "text" in fields or hints_at_text else 0


@functools.lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    # A leading underscore stays: `_id` marks a layout that `id` does not.
    return re.sub(r"(?<!^)(?<!\.)_|[\s-]", "", fold([name])[0].strip())


@functools.lru_cache(maxsize=4096)
def fields_named(name: str) -> tuple[str, ...]:
    """The fields of which this is a usual name."""
    return tuple(field for field, keys in TABLE.spellings.items() if column_key(name) in keys)


@functools.lru_cache(maxsize=4096)
def suggests(name: str, hint: str) -> bool:
    return _HINTS[hint].search(column_key(name)) is not None


@functools.lru_cache(maxsize=4096)
def is_comment_list(name: str) -> bool:
    return column_key(name) in map(column_key, _KNOWN["comment_lists"])


def _may_be_usual(name: str) -> bool:
    return 0 < len(name) < 40 and not _DIGIT.search(name) and bool(fields_named(name))


def _has_all(keys: Sequence[str], marks: list[str]) -> bool:
    return all(column_key(mark) in keys for mark in marks)
