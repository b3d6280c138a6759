"""What ingest would make of one file."""

from collections import Counter
from typing import Any

from medsent_spark.errors import MedsentError
from medsent_spark.privacy.paths import PrivatePaths
from medsent_spark.readers.reader import Reader
from medsent_spark.readers.records import Unreadable
from medsent_spark.readers.sources import find_sources
from medsent_spark.settings import Settings
from medsent_spark.stages.ingest.gate import REMEDIES
from medsent_spark.stages.ingest.posts import Post, Posts

_REJECTS_SHOWN = 10
_INTERNAL = ("record_number", "version", "format_1_id")


def inspection(file: str, settings: Settings, author_key: bytes, rows: int) -> dict[str, Any]:
    if len(sources := find_sources([file], settings.ingest.queries)) != 1:
        raise MedsentError(f"inspect takes one file, and this names {len(sources)}.")
    path = sources[0].path
    reader, paths = Reader(sources[0], settings.read_options(path)), PrivatePaths(author_key, [path])
    posts, kept, reasons = Posts(reader, author_key, paths.author(path)), 0, Counter[str]()
    shown: list[dict[str, Any]] = []
    rejects: list[dict[str, Any]] = []
    try:
        for item in posts:
            if isinstance(item, Post):
                kept += 1
                if len(shown) < rows:
                    fields = {name: found for name, found in item._asdict().items() if name not in _INTERNAL}
                    shown.append(fields | {"created_at": item.created_at and item.created_at.isoformat()})
            else:
                reasons[item.reason] += 1
                if len(rejects) < _REJECTS_SHOWN:
                    rejects.append({"line": item.line, "reason": item.reason})
    except Unreadable as failure:
        raise MedsentError(f"{paths.shown(path)}: {failure}") from failure
    notes = [*posts.notes, *(f"{reason}: {REMEDIES[reason]}." for reason in reasons if reason in REMEDIES)]
    return {
        "path": paths.shown(path),
        "read": kept + reasons.total(),
        "kept": kept,
        "rejected": reasons.total(),
        "undated": posts.undated.total(),
        "layout": posts.binding and posts.binding.layout.name,
        "encoding": reader.encoding,
        "columns": posts.binding.named() if posts.binding else {},
        "reasons": dict(reasons),
        "rejects": rejects,
        "notes": notes,
        "posts": shown,
    }
