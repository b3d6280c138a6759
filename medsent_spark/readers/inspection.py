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
    posts, counts, reasons = Posts(reader, author_key), Counter[str](), Counter[str]()
    shown: list[dict[str, Any]] = []
    rejects: list[dict[str, Any]] = []
    try:
        for item in posts:
            if isinstance(item, Post):
                counts.update(kept=1, undated=item.created_at is None)
                if len(shown) < rows:
                    shown.append(item._asdict() | {"created_at": item.created_at and item.created_at.isoformat()})
            else:
                reasons[item.reason] += 1
                if len(rejects) < _REJECTS_SHOWN:
                    rejects.append({"line": item.line, "reason": item.reason})
    except Unreadable as failure:
        raise MedsentError(f"{sources[0].path}: {failure}") from failure
    notes = [*reader.notes, *(f"{reason}: {REMEDIES[reason]}." for reason in reasons if reason in REMEDIES)]
    if posts.need_crawl_date:
        notes.append(f"{posts.need_crawl_date:,} dates are relative or have no year. Give --crawl-date.")
    return {
        "read": counts["kept"] + reasons.total(),
        "kept": counts["kept"],
        "rejected": reasons.total(),
        "undated": int(counts["undated"]),
        "layout": posts.binding and posts.binding.layout.name,
        "encoding": reader.encoding,
        "columns": posts.binding.named() if posts.binding else {},
        "reasons": dict(reasons),
        "rejects": rejects,
        "notes": notes,
        "posts": shown,
    }
