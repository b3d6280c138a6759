"""Decides whether a night's input is sound enough to let into the lake."""

from collections.abc import Mapping, Sequence

from medsent_spark.readers.ledger import UNREADABLE, Entry

_MOST_NAMED = 5


def objection(
    entries: Sequence[Entry], reasons: Mapping[str, int], max_reject_share: float, has_history: bool
) -> str | None:
    """Why the input is refused, or None. `has_history`: some of it was read on an earlier night."""
    read = [entry for entry in entries if entry.first_line]
    if unreadable := [entry for entry in read if entry.status == UNREADABLE]:
        named = "\n".join(f"{entry.path}: {entry.note}" for entry in unreadable[:_MOST_NAMED])
        return f"{len(unreadable)} of the files cannot be read.\n{named}"
    kept, faulty = sum(entry.kept for entry in read), sum(entry.rejected - entry.excused for entry in read)
    if faulty > max_reject_share * (kept + faulty) or (faulty and not kept):
        worst = sorted((entry for entry in read if entry.rejected), key=lambda entry: -entry.rejected)[:_MOST_NAMED]
        return (
            f"{faulty:,} of {kept + faulty:,} records were rejected, "
            f"and ingest.max_reject_share is {max_reject_share:g}.\n"
            f"Reasons: {', '.join(f'{reason} {count:,}' for reason, count in reasons.items())}{_remedies(reasons)}\n"
            f"Files: {', '.join(f'{entry.path} ({entry.rejected:,})' for entry in worst)}"
        )
    # A backfill may rightly find no post of its days.
    if read and not has_history and not any(e.kept or e.excused or (e.window and e.layout) for e in read):
        return f"None of the {len(read)} files holds posts. {read[0].path}: {read[0].note or 'It has no rows.'}"
    return None


REMEDIES = {
    "ambiguous_date": "a date such as 01/02/2024 needs --day-first or --month-first",
    "bad_bytes": "if the whole file is in another encoding, name it with --encoding",
    "wrong_field_count": "a text that holds the separator or a line break must be in quotes",
}


def _remedies(reasons: Mapping[str, int]) -> str:
    return "".join(f"\n  {reason}: {REMEDIES[reason]}" for reason in reasons if reason in REMEDIES)
