"""The id that lake format 1 gave a record, by which a migrated lake knows the record when it is read again."""

import functools
import tomllib
from dataclasses import replace
from pathlib import Path

from medsent_spark.privacy.hashes import keyed_hash
from medsent_spark.readers import ids
from medsent_spark.readers.binding import Binding
from medsent_spark.readers.cells import cell
from medsent_spark.readers.layouts import TABLE, WEIBO, column_key
from medsent_spark.readers.records import Header, Record
from medsent_spark.stages.ingest.post_ids import OPENING, other_cells, stated_id
from medsent_spark.text.clean import clean

_COLUMNS = tomllib.loads(Path(__file__).with_name("format_1_columns.toml").read_text("utf-8"))


def format_1_id(
    record: Record, binding: Binding, key: bytes, date: str, stars: float | None, ids_were_rounded: bool
) -> str:
    """`date` is what every crawl would agree on."""
    columns = _columns(
        binding.header, tuple((name, binding.columns[name][0]) for name in binding.mapping if name in binding.columns)
    )
    if binding.layout.platform == WEIBO:
        columns = columns | {name: binding.columns[name] for name in binding.layout.fields if name in binding.columns}
    old = replace(binding, columns=columns, layout=binding.layout if binding.layout.platform == WEIBO else TABLE)
    fields = {name: found for name, places in columns.items() if (found := _first_filled(record, old, places))}
    prefix, stated = stated_id(fields, old)
    is_damaged = ids_were_rounded and "bid" not in fields and ids.looks_rounded(stated)
    if stated and not is_damaged and ("id" in binding.mapping or not ids.is_row_number(stated)):
        return prefix + stated
    author, text = fields.get("author") or fields.get("nickname", ""), fields.get("text", "")
    whose = [
        author,
        date if "created_at" in columns else "",
        *(fields.get(name, "") for name in ("hospital", "department", "doctor")),
    ]
    if stated:
        words = clean(text, nickname=fields.get("nickname", "")).text
        return f"{prefix}{stated}-{keyed_hash(key, *whose, words[:OPENING])[:8]}"
    others = [] if author else other_cells(record, old, with_office=True)
    return f"{prefix}derived-{keyed_hash(key, *whose, ''.join(text.split()), str(stars), *others)}"


@functools.lru_cache(maxsize=256)
def _columns(header: Header, mapped: tuple[tuple[str, int], ...]) -> dict[str, list[int]]:
    keys, taken = list(map(column_key, header)), {place for _, place in mapped}
    usual = {
        name: [keys.index(key) for key in map(column_key, spellings) if key in keys and keys.index(key) not in taken]
        for name, spellings in _COLUMNS.items()
    }
    return {name: places for name, places in usual.items() if places} | {name: [place] for name, place in mapped}


def _first_filled(record: Record, binding: Binding, places: list[int]) -> str:
    for found in (cell(record, place) for place in places):
        text = ",".join(map(str, found)) if isinstance(found, list) else "" if found is None else str(found).strip()
        if text and found == found and text not in binding.layout.missing:
            return text.removesuffix(".0") if isinstance(found, float) else text
    return ""
