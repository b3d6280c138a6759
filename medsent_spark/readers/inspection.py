"""What ingest would make of one file."""

from collections import Counter
from typing import Any

from medsent_spark.errors import MedsentError
from medsent_spark.readers.gate import REMEDIES
from medsent_spark.readers.labelled import OptionsFor
from medsent_spark.readers.posts import Post, Posts
from medsent_spark.readers.reader import Reader
from medsent_spark.readers.records import Unreadable
from medsent_spark.readers.sources import find_sources

_REJECTS_SHOWN = 10


def inspection(file: str, options: OptionsFor, author_key: bytes, rows: int) -> dict[str, Any]:
    if len(sources := find_sources([file])) != 1:
        raise MedsentError(f"inspect takes one file, and this names {len(sources)}.")
    reader = Reader(sources[0], options(sources[0].path))
    posts, kept, reasons = Posts(reader, author_key), 0, Counter[str]()
    shown: list[dict[str, Any]] = []
    rejects: list[dict[str, Any]] = []
    try:
        for item in posts:
            if isinstance(item, Post):
                kept += 1
                if len(shown) < rows:
                    shown.append(item._asdict() | {"created_at": item.created_at and item.created_at.isoformat()})
            else:
                reasons[item.reason] += 1
                if len(rejects) < _REJECTS_SHOWN:
                    rejects.append({"line": item.line, "reason": item.reason})
    except Unreadable as failure:
        raise MedsentError(f"{sources[0].path}: {failure}") from failure
    notes = [*posts.notes, *(f"{reason}: {REMEDIES[reason]}." for reason in reasons if reason in REMEDIES)]
    return {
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
