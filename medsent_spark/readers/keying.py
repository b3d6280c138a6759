"""A record's post_id: the id that it states if that can be trusted, or else one derived from it."""

import re
from collections.abc import Iterable
from datetime import UTC

from medsent_spark.readers import identity
from medsent_spark.readers.dates import UNREADABLE, parse_date
from medsent_spark.readers.layouts import TABLE, Binding
from medsent_spark.readers.reader import Reader, value
from medsent_spark.readers.records import Record

_OPENING = 6  # characters of text that tell two posts with one doubtful id apart
_COUNT = re.compile(r"(?i)[\d.,]{1,6}[万亿kw%]?\+?|true|false")


class Keying:
    def __init__(self, reader: Reader, key: bytes, sample: Iterable[tuple[Record, Binding]]) -> None:
        self._key, self._trusts_short_ids = key, "id" in reader.options.columns
        self._ids_were_rounded = reader.source.format != "json" and identity.ids_were_rounded(
            (identity.stated_id(value(*item, "comment_id") or value(*item, "id")), value(*item, "text")[:_OPENING])
            for item in sample
        )

    def post_id(self, record: Record, binding: Binding, author: str, date: str, stars: float | None, words: str) -> str:
        """`date` is what every crawl would agree on, and `words` is the cleaned text."""
        comment_id = value(record, binding, "comment_id")
        if comment_id or ("comment_id" in binding.columns and binding.layout.name != TABLE):
            prefix, stated, bid = "comment-", identity.stated_id(comment_id), ""
        else:
            prefix, bid = "", value(record, binding, "bid")
            stated = identity.stated_id(value(record, binding, "id"), bid, may_be_bid=binding.is_weibo)
        is_damaged = self._ids_were_rounded and not bid and identity.looks_rounded(stated)
        if stated and not is_damaged and (self._trusts_short_ids or not identity.is_row_number(stated)):
            return prefix + stated
        whose = [author, date, *(value(record, binding, name) for name in ("hospital", "department", "doctor"))]
        if stated:
            return f"{prefix}{stated}-{identity.keyed_hash(self._key, *whose, words[:_OPENING])[:8]}"
        # The raw text, so that the id does not change when cleaning is improved.
        content = [
            "".join(value(record, binding, "text").split()),
            str(stars),
            *([] if author else _marks(record, binding)),
        ]
        return f"{prefix}derived-{identity.keyed_hash(self._key, *whose, *content)}"


def _marks(record: Record, binding: Binding) -> list[str]:
    """With no author, the columns we have no name for are all that tells two people's 很好 apart."""
    if binding.layout.name != TABLE:
        return []
    known = {place for places in binding.columns.values() for place in places}
    cells = (str(cell).strip() for place, cell in enumerate(record.cells) if place not in known and cell is not None)
    # Counts and times change from one crawl to the next.
    return sorted(
        cell
        for cell in cells
        if cell and not _COUNT.fullmatch(cell) and parse_date(cell[:64], UTC).problem == UNREADABLE
    )
