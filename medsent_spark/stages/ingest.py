"""Files to `posts`, with every record accounted for in `files` and `rejected`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from datetime import date
from typing import TYPE_CHECKING, Any

from medsent_spark.errors import MedsentError
from medsent_spark.lake.changes import PostsState, next_batch
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.opening import open_posts
from medsent_spark.lake.tables import ERASED, FILES
from medsent_spark.readers.gate import objection
from medsent_spark.readers.ledger import HELD, READ, SKIPPED, UNREADABLE, Entry, Task
from medsent_spark.readers.sources import Source
from medsent_spark.settings import Settings
from medsent_spark.text.relevance import Relevance

if TYPE_CHECKING:
    from medsent_spark.lake.post_writer import PostWriter

_COUNTS = ("read", "new", "updated", "duplicate", "rejected")
_MOST_NOTES = 10


def ingest(
    lake: Lake,
    settings: Settings,
    sources: Sequence[Source],
    accept_rejects: bool = False,
    days: tuple[date, date] | None = None,
) -> dict[str, Any]:
    """Read what is new in `sources` as one batch. If the gate objects, no post is written."""
    key, ledger = open_posts(lake, settings), _ledger(lake, settings.collection)
    if not sources and not ledger:
        raise MedsentError("The input holds no files.")
    tasks = [Task(source, settings.read_options(source.path), ledger.get(source.path), days) for source in sources]
    due = [task for task in tasks if task.is_due]
    text, state = settings.text.resolved(), PostsState.of(lake)
    preparation = f"{text.version}-{settings.relevance.digest}"
    is_outdated = state.preparation.get(settings.collection, preparation) != preparation
    if not due and not is_outdated:
        return _summary([], len(tasks), {})

    from medsent_spark.lake.post_writer import PostWriter

    relevance = Relevance(settings.relevance.include, settings.relevance.exclude)
    writer = PostWriter(lake, settings.collection, settings.time_zone, text, relevance, preparation)
    if is_outdated:
        writer.prepare_again(batch := next_batch(lake))
        _record(lake, settings.collection, [], batch, batch, {})  # no file is to be credited with those updates
    if not due:
        return _summary([], len(tasks), {})
    limit = None if accept_rejects else settings.ingest.max_reject_share
    return _ingest_batch(writer, due, len(tasks) - len(due), key, ledger, limit)


def _ingest_batch(
    writer: "PostWriter",
    due: list[Task],
    unchanged: int,
    key: bytes,
    ledger: dict[str, Entry],
    max_reject_share: float | None,
) -> dict[str, Any]:
    from medsent_spark.lake import intake

    lake = writer.lake
    fully_read = {
        entry.digest: entry.path
        for entry in ledger.values()
        if entry.status == READ and entry.digest and not (entry.has_rejects or entry.needs_crawl_date or entry.window)
    }
    erased = set(lake.rows(ERASED)["digest"].to_pylist())
    with intake.on_disk(intake.parsed(lake.spark, due, key, fully_read, erased)) as rows:
        entries, rejects = intake.entries(rows), rows.where("reason is not null")
        reasons = intake.reasons(rejects) if any(entry.rejected for entry in entries) else {}
        has_history = any(ledger[path].status == READ for path in ledger)
        refusal = None if max_reject_share is None else objection(entries, reasons, max_reject_share, has_history)
        if not refusal:
            writer.withdraw(entries)
        batch, accounted = next_batch(lake), lake.state(FILES).get("accounted", 0)
        writer.replace_rejects(rejects, entries, batch)
        if refusal:
            _record(
                lake,
                writer.collection,
                [replace(entry, status=HELD, kept=0) for entry in entries],
                batch,
                accounted,
                {},
            )
            raise MedsentError(f"{refusal}\nNo post was taken in. Fix the cause, or run again with --accept-rejects.")
        counts = {}
        if any(entry.kept for entry in entries):
            writer.add(rows.where("post_id is not null"), batch)
            # Counted from the table, so that a run killed just before the ledger is written counts the same again.
            counts = writer.count_since(accounted)
        return _summary(_record(lake, writer.collection, entries, batch, batch, counts), unchanged, reasons)


def _ledger(lake: Lake, collection: str) -> dict[str, Entry]:
    """Each file's latest entry. A held reading does not count, so that a retry does exactly what it did."""
    names = [field.name for field in fields(Entry) if field.name in FILES.schema.names]
    files = lake.frame(FILES)
    rows = files[(files.collection == collection) & (files.status != HELD)].drop_duplicates("path", keep="last")
    return {row["path"]: Entry(**{**row, "header": list(row["header"])}) for row in rows[names].to_dict("records")}


def _record(
    lake: Lake, collection: str, entries: list[Entry], batch: int, accounted: int, counts: dict[str, tuple[int, int]]
) -> list[dict[str, Any]]:
    rows = []
    for entry in entries:
        new, updated = counts.get(entry.path, (0, 0)) if entry.kept else (0, 0)
        account = {
            "read": entry.kept + entry.rejected,
            "new": new,
            "updated": updated,
            "duplicate": entry.kept - new - updated,
        }
        # A note's later lines quote the file, which is for the terminal only.
        rows.append(
            asdict(entry) | account | {"collection": collection, "batch": batch, "note": entry.note.partition("\n")[0]}
        )
    lake.put(FILES, rows, {"batch": batch, "accounted": accounted}, append=True)
    return rows


def _summary(rows: list[dict[str, Any]], unchanged: int, reasons: dict[str, int]) -> dict[str, Any]:
    notes = [
        f"{row['path']}: {row['note']}" for row in rows if row["note"] and row["status"] in (READ, SKIPPED, UNREADABLE)
    ]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES:,} more notes are in the files table."]
    if undated := sum(row["needs_crawl_date"] for row in rows):
        notes.append(
            f"{undated} of the files have dates such as 昨天 or 1月5日. "
            "Those posts are undated until you give --crawl-date."
        )
    return {
        "files": dict(Counter(row["status"] for row in rows), unchanged=unchanged),
        **{name: sum(row[name] for row in rows) for name in _COUNTS},
        "reasons": reasons,
        "notes": notes,
    }
