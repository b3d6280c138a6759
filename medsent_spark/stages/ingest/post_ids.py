"""A record's post_id: the id that it states if that can be trusted, or else one derived from it.

An id is trusted within its source: a platform, or a database. Any other record is *local*. Its id is made from what it
says, so the same record has the same id in any file, and an edited one is recognised by `edits`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC
from typing import NamedTuple

from medsent_spark.privacy.hashes import is_shared_name, keyed_hash, safe_id
from medsent_spark.readers import ids
from medsent_spark.readers.binding import PARENT_DATE, Binding
from medsent_spark.readers.cells import values
from medsent_spark.readers.dates import TO_THE_DAY, UNREADABLE, Timestamp, parse_date
from medsent_spark.readers.layouts import TABLE, WEIBO, suggests
from medsent_spark.readers.records import Record
from medsent_spark.readers.sources import Source

OPENING = 6  # characters of text that tell two posts with one doubtful id apart
REPEAT = "-again"  # marks the id of a later record that says just what an earlier one does
ROUNDED, SHARED = "rounded", "shared"  # by Excel, and by several records
_COUNT = re.compile(r"(?i)[\d.,]{1,6}[万亿kw%]?\+?|true|false")


class Identity(NamedTuple):
    post_id: str
    record_number: str | None = None  # of a local record: the id or row number that it states, or ""


class PostIds:
    def __init__(self, source: Source, key: bytes, fault: str) -> None:
        self._database, self._key, self._fault = source.query and source.query.name, key, fault
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)  # by derived id, the rows that gave it
        self.counts_repeats = False  # if so, a record's id depends on the records above it

    def identity(
        self,
        record: Record,
        binding: Binding,
        fields: Mapping[str, str],
        timestamp: Timestamp,
        stars: float | None,
        words: str,
    ) -> Identity:
        """`words` is the cleaned text."""
        prefix, stated = stated_id(fields, binding)
        is_doubtful = self._fault and "bid" not in fields and (self._fault == SHARED or ids.looks_rounded(stated))
        if stated and not is_doubtful and (trusted := self._trusted(prefix, stated, binding, fields)):
            return Identity(trusted)
        name = fields.get("author") or fields.get("nickname", "")
        whose = [name, timestamp.stable, *(fields.get(each, "") for each in ("hospital", "department", "doctor"))]
        # The raw text, so that the id does not change when cleaning is improved.
        content = ["".join(fields.get("text", "").split()), str(stars), *filter(None, [fields.get("thread")])]
        if stated:
            stated = safe_id(self._key, stated)
            is_own = not ids.is_row_number(stated) and self._fault != SHARED
            said = [words[:OPENING]] if is_own or ids.looks_rounded(stated) else content
            return Identity(f"{prefix}{stated}-{keyed_hash(self._key, *whose, *said)[:8]}", stated)
        is_shared = bool(name) and is_shared_name(name)
        others = other_cells(record, binding) if is_shared or not name else []
        derived = f"{prefix}derived-{keyed_hash(self._key, *whose, *content, *others)}"
        number = safe_id(self._key, ids.stated_id(fields.get("row_number", "")))
        if (is_shared or not name) and (number or (is_shared and timestamp.precision <= TO_THE_DAY)):
            derived += self._repeat(derived, number or f"line {record.line}")
        return Identity(derived, number)

    def _trusted(self, prefix: str, stated: str, binding: Binding, fields: Mapping[str, str]) -> str | None:
        platform = binding.platform
        if platform and platform != WEIBO:
            return f"{platform}-{prefix}{stated}"
        if platform and not ids.is_row_number(stated):
            return prefix + stated
        if safe_id(self._key, stated) != stated:  # it names a person, who may write more than once
            return None
        if ids.is_unique_everywhere(stated):
            return prefix + stated
        if self._database:
            return f"{self._database}-{prefix}{stated}"
        is_vouched_for = ("comment_id" if prefix else "id") in binding.mapping and "hospital" not in fields
        return prefix + stated if is_vouched_for else None

    def _repeat(self, derived: str, number: str) -> str:
        """Nine anonymous 很好 on one day are nine reviews, and stay the same nine if the sheet is renumbered."""
        self.counts_repeats, numbers = True, self._numbers[derived]
        earlier = numbers.setdefault(number, len(numbers))
        return f"{REPEAT}{earlier}" if earlier else ""


def stated_id(fields: Mapping[str, str], binding: Binding) -> tuple[str, str]:
    """What marks the id as a comment's, and the id. It is "" if the record states none that can be used."""
    if "comment_id" in fields or ("comment_id" in binding.columns and binding.layout is not TABLE):
        return "comment-", ids.stated_id(fields.get("comment_id", ""))
    return "", ids.stated_id(fields.get("id", ""), fields.get("bid", ""), may_be_bid=binding.platform == WEIBO)


def id_fault(sample: Iterable[tuple[Record, Binding]], are_typed: bool) -> str:
    """What a file's first records show to be wrong with its ids, if anything."""
    stated: list[tuple[str, str]] = []
    first_with: dict[str, tuple[str, str | None]] = {}
    for record, binding in sample:
        fields = values(record, binding)
        prefix, given = stated_id({name: found for name, found in fields.items() if name != "bid"}, binding)
        stated.append((given, opening := fields.get("text", "")[:OPENING]))
        author = fields.get("author") or fields.get("nickname")
        other_opening, other_author = first_with.setdefault(given, (opening, author))
        # A post may be edited between two crawls, but a comment is not, and neither changes its author.
        is_anothers = opening != other_opening and (prefix or author != other_author)
        if given and is_anothers and binding.layout is TABLE and not ids.looks_rounded(given):
            return SHARED
    return ROUNDED if not are_typed and ids.ids_were_rounded(stated) else ""


def other_cells(record: Record, binding: Binding, with_office: bool = False) -> list[str]:
    """With no author, the columns we have no name for are all that tells two people's 很好 apart."""
    if binding.layout is not TABLE:
        return []
    known = {place for places in binding.columns.values() for place in places}
    # What the office writes changes as a case is closed, and counts and times from one crawl to the next.
    known |= {
        place
        for place, name in enumerate(record.header)
        if name == PARENT_DATE or (not with_office and suggests(name, "office"))
    }
    cells = (str(cell).strip() for place, cell in enumerate(record.cells) if place not in known and cell is not None)
    return sorted(
        cell
        for cell in cells
        if cell and not _COUNT.fullmatch(cell) and parse_date(cell[:64], UTC).problem == UNREADABLE
    )
