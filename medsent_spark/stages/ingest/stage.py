"""Files and databases to `posts`, with every record accounted for in `files` and `rejected`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

from medsent_spark.errors import MedsentError
from medsent_spark.lake.changes import PostsState, next_batch
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.opening import open_posts, was_format_1
from medsent_spark.lake.tables import ERASED
from medsent_spark.readers.sources import Source
from medsent_spark.settings import Settings
from medsent_spark.stages.ingest.file_state import COPY, HELD, READ, SKIPPED, ReadPlan, ReadResult
from medsent_spark.stages.ingest.gate import objection, reasons_of
from medsent_spark.stages.ingest.ledger import Ledger
from medsent_spark.stages.ingest.planning import read_plans
from medsent_spark.stages.ingest.reading import LakeKnowledge
from medsent_spark.stages.ingest.series import landmark_index
from medsent_spark.text.relevance import Relevance

if TYPE_CHECKING:
    from medsent_spark.stages.ingest.post_writer import PostWriter

_COUNTS = ("read", "new", "updated", "duplicate", "rejected", "undated")
_MOST_NOTES = 10


def ingest(
    lake: Lake,
    settings: Settings,
    sources: Sequence[Source],
    accept_rejects: bool = False,
    days: tuple[date, date] | None = None,
) -> dict[str, Any]:
    """Read what is new in `sources` as one batch. If the gate holds some files, it fails once the others are in."""
    key, ledger = open_posts(lake, settings), Ledger(lake, settings.collection)
    if not sources and not ledger.states:
        raise MedsentError("The input holds no files.")
    plans, notes = read_plans(sources, settings, ledger, key, days)
    due = [plan for plan in plans if plan.is_due]
    text, state = settings.text.resolved(), PostsState.of(lake)
    preparation = f"{text.version}-{settings.relevance.digest}"
    is_outdated = state.preparation.get(settings.collection, preparation) != preparation
    if not due and not is_outdated:
        return _summary([], [], len(plans), notes)

    from medsent_spark.stages.ingest.post_writer import PostWriter

    relevance = Relevance(settings.relevance.include, settings.relevance.exclude)
    writer = PostWriter(lake, settings.collection, settings.time_zone, text, relevance, preparation)
    if is_outdated:
        writer.prepare_again(batch := next_batch(lake))
        ledger.record([], batch, {})  # no file is to be credited with those updates
    if not due:
        return _summary([], [], len(plans), notes)
    limit = None if accept_rejects else settings.ingest.max_reject_share
    return _summary(*_ingest_batch(writer, due, key, ledger, limit), len(plans) - len(due), notes)


def _ingest_batch(
    writer: "PostWriter", due: list[ReadPlan], key: bytes, ledger: Ledger, max_reject_share: float | None
) -> tuple[list[dict[str, Any]], list[ReadResult]]:
    """The new rows of the ledger, and the readings that they record."""
    from medsent_spark.stages.ingest.parsing import on_disk, parsed, results_in

    lake, states = writer.lake, ledger.states.values()
    erased = set(lake.rows(ERASED)["digest"].to_pylist())
    knowledge = LakeKnowledge(
        key, ledger.originals, landmark_index([*states, *ledger.interrupted.values()]), erased, was_format_1(lake)
    )
    with on_disk(parsed(lake.spark, due, knowledge)) as rows:
        results, has_history = results_in(rows), any(state.status == READ for state in states)
        refusal = None if max_reject_share is None else objection(results, max_reject_share, has_history)
        held = refusal.held if refusal else set()
        results = [
            replace(each, state=replace(each.state, status=HELD)) if each.state.path in held else each
            for each in results
        ]
        taken = [result for result in results if result.state.status != HELD]
        ledger.announce(taken)
        writer.replace_rejects(rows, results, batch := next_batch(lake))
        if with_posts := [result for result in taken if result.kept]:
            writer.add(rows, with_posts, batch)
        writer.withdraw(rows, taken)  # after the add, so that a kill between the two loses nothing
        # Counted from the table, so that a run killed just before the ledger is written counts the same again.
        counts = writer.count_since(ledger.accounted) if with_posts else {}
        recorded = ledger.record(results, batch, counts)
        ledger.finish()
    if refusal:
        others = (
            f"The other files' {sum(row['new'] for row in recorded):,} new posts were taken in."
            if counts
            else "No post was taken in."
        )
        raise MedsentError(f"{refusal.message}\n{others} Fix the cause, or run again with --accept-rejects.")
    return recorded, results


def _summary(rows: list[dict[str, Any]], results: list[ReadResult], unchanged: int, notes: list[str]) -> dict[str, Any]:
    if reread := sum(result.is_reinterpreted for result in results):
        notes = [*notes, f"{reread:,} files were read again with other options."]
    # What was skipped is expected, so it comes last.
    noted = sorted(
        (row for row in rows if row["note"] and row["status"] != COPY), key=lambda row: row["status"] == SKIPPED
    )
    notes = [*notes, *(f"{row['path']}: {row['note']}" for row in noted)]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES:,} more notes are in the files table."]
    return {
        "files": dict(Counter(row["status"] for row in rows), unchanged=unchanged),
        **{name: sum(row[name] for row in rows) for name in _COUNTS},
        "reasons": reasons_of(results),
        "notes": notes,
    }
