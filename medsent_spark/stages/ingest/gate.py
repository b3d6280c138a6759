"""Decides which of a night's files are too faulty to take in. The others go in whatever it decides."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from medsent_spark.readers.records import NO_TEXT, NOT_A_POST, UNFINISHED
from medsent_spark.stages.ingest.file_state import COPY, UNREADABLE, ReadResult

ERASED = "erased"
_NO_FAULT = (NO_TEXT, NOT_A_POST, UNFINISHED, ERASED)
_MOST_NAMED = 5
REMEDIES = {
    "ambiguous_date": "a date such as 01/02/2024 needs --day-first or --month-first",
    "bad_bytes": "if the whole file is in another encoding, name it with --encoding",
    "wrong_field_count": "a text that holds the separator or a line break must be in quotes",
    "unknown_layout": "some objects keep their text under another key: name it with --column text=NAME",
}


class Objection(NamedTuple):
    held: set[str]  # paths
    message: str


def objection(results: Sequence[ReadResult], max_reject_share: float, has_history: bool) -> Objection | None:
    """`has_history`: some posts were read on an earlier night."""
    read = [result for result in results if result.first_line and not result.has_passed_gate]
    unreadable = [result for result in read if result.state.status == UNREADABLE]
    readable = [result for result in read if result.state.status != UNREADABLE]
    faulty, messages = [], []
    if unreadable:
        named = "\n".join(f"{result.state.path}: {result.note}" for result in unreadable[:_MOST_NAMED])
        messages.append(f"{len(unreadable)} of the files cannot be read.\n{named}")
    if _is_over(readable, max_reject_share):
        faulty = [result for result in readable if _is_over([result], max_reject_share)]
        messages.append(_too_many_rejects(faulty, max_reject_share))
    if messages:
        return Objection({result.state.path for result in (*unreadable, *faulty)}, "\n".join(messages))
    if read and not has_history and not any(map(_holds_posts, results)):
        why = read[0].note or ("No record has a text." if read[0].rejected else "It has no rows.")
        message = f"None of the {len(read)} files holds posts. {read[0].state.path}: {why}"
        return Objection({result.state.path for result in results}, message)
    return None


def reasons_of(results: Sequence[ReadResult]) -> dict[str, int]:
    return dict(sorted(sum((Counter(result.reasons) for result in results), Counter[str]()).items()))


def _holds_posts(result: ReadResult) -> bool:
    # A backfill may rightly find no post of its days, and a database may have none yet.
    state = result.state
    may_be_empty = (state.window and state.layout) or state.watermark or state.status == COPY
    return bool(result.kept or may_be_empty or {UNFINISHED, ERASED} & result.reasons.keys())


def _faults(result: ReadResult) -> int:
    return sum(count for reason, count in result.reasons.items() if reason not in _NO_FAULT)


def _is_over(results: Sequence[ReadResult], share: float) -> bool:
    kept, faults = sum(result.kept for result in results), sum(map(_faults, results))
    return faults > share * (kept + faults) or bool(faults and not kept)


def _too_many_rejects(results: Sequence[ReadResult], share: float) -> str:
    kept, faults, reasons = sum(result.kept for result in results), sum(map(_faults, results)), reasons_of(results)
    worst = sorted(results, key=_faults, reverse=True)[:_MOST_NAMED]
    return (
        f"{faults:,} of {kept + faults:,} records were rejected, and ingest.max_reject_share is {share:g}.\n"
        f"Reasons: {', '.join(f'{reason} {count:,}' for reason, count in reasons.items())}{_remedies(reasons)}\n"
        f"Files: {', '.join(f'{result.state.path} ({_faults(result):,})' for result in worst)}"
    )


def _remedies(reasons: Mapping[str, int]) -> str:
    return "".join(f"\n  {reason}: {REMEDIES[reason]}" for reason in reasons if reason in REMEDIES)
