"""Files to `posts`, with every record accounted for in `files` and `rejected`."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from medsent_spark.errors import MedsentError
from medsent_spark.lake.changes import PostsState, next_batch
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.ledger import Ledger
from medsent_spark.lake.opening import open_posts
from medsent_spark.lake.tables import ERASED
from medsent_spark.readers.gate import objection
from medsent_spark.readers.ledger import COPY, READ, Task
from medsent_spark.readers.sources import Source
from medsent_spark.settings import Settings
from medsent_spark.text.relevance import Relevance

if TYPE_CHECKING:
    from medsent_spark.lake.post_writer import PostWriter

_COUNTS = ("read", "new", "updated", "duplicate", "rejected", "undated")
_MOST_NOTES = 10


def ingest(
    lake: Lake,
    settings: Settings,
    sources: Sequence[Source],
    accept_rejects: bool = False,
    days: tuple[date, date] | None = None,
) -> dict[str, Any]:
    """Read what is new in `sources` as one batch. If the gate objects, no post is written."""
    key, ledger = open_posts(lake, settings), Ledger(lake, settings.collection)
    if not sources and not ledger.entries:
        raise MedsentError("The input holds no files.")
    tasks = [
        Task(source, settings.read_options(source.path), ledger.entries.get(source.path), days) for source in sources
    ]
    due = [task for task in tasks if task.is_due]
    text, state = settings.text.resolved(), PostsState.of(lake)
    preparation = f"{text.version}-{settings.relevance.digest}"
    is_outdated = state.preparation.get(settings.collection, preparation) != preparation
    if not due and not is_outdated:
        return _summary([], {}, len(tasks))

    from medsent_spark.lake.post_writer import PostWriter

    relevance = Relevance(settings.relevance.include, settings.relevance.exclude)
    writer = PostWriter(lake, settings.collection, settings.time_zone, text, relevance, preparation)
    if is_outdated:
        writer.prepare_again(batch := next_batch(lake))
        ledger.record([], batch, {})  # no file is to be credited with those updates
    if not due:
        return _summary([], {}, len(tasks))
    limit = None if accept_rejects else settings.ingest.max_reject_share
    return _summary(*_ingest_batch(writer, due, key, ledger, limit), len(tasks) - len(due))


def _ingest_batch(
    writer: "PostWriter", due: list[Task], key: bytes, ledger: Ledger, max_reject_share: float | None
) -> tuple[list[dict[str, Any]], dict[str, int]]:
    """The new rows of the ledger, and the rejects by reason."""
    from medsent_spark.lake import intake

    lake = writer.lake
    erased = set(lake.rows(ERASED)["digest"].to_pylist())
    with intake.on_disk(intake.parsed(lake.spark, due, key, ledger.fully_read, erased)) as rows:
        entries, rejects = intake.entries(rows), rows.where("reason is not null")
        reasons = intake.reasons(rejects) if any(entry.rejected for entry in entries) else {}
        has_history = any(entry.status == READ for entry in ledger.entries.values())
        refusal = None if max_reject_share is None else objection(entries, reasons, max_reject_share, has_history)
        if not refusal:
            writer.withdraw(entries, ledger.content_since)
        writer.replace_rejects(rejects, entries, batch := next_batch(lake))
        if refusal:
            ledger.hold(entries, batch)
            raise MedsentError(f"{refusal}\nNo post was taken in. Fix the cause, or run again with --accept-rejects.")
        counts = {}
        if any(entry.kept for entry in entries):
            writer.add(rows.where("post_id is not null"), batch)
            # Counted from the table, so that a run killed just before the ledger is written counts the same again.
            counts = writer.count_since(ledger.accounted)
        return ledger.record(entries, batch, counts), reasons


def _summary(rows: list[dict[str, Any]], reasons: dict[str, int], unchanged: int) -> dict[str, Any]:
    notes = [f"{row['path']}: {row['note']}" for row in rows if row["note"] and row["status"] != COPY]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES:,} more notes are in the files table."]
    return {
        "files": dict(Counter(row["status"] for row in rows), unchanged=unchanged),
        **{name: sum(row[name] for row in rows) for name in _COUNTS},
        "reasons": reasons,
        "notes": notes,
    }
