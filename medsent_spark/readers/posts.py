"""Records to posts: cleaned, masked, dated and keyed. Nothing unmasked leaves this module."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import NamedTuple

from medsent_spark.readers.dates import AMBIGUOUS, NEEDS_CRAWL_DATE, UNREADABLE, Moment
from medsent_spark.readers.dating import Dating
from medsent_spark.readers.identity import keyed_hash
from medsent_spark.readers.keying import Keying
from medsent_spark.readers.layouts import Binding
from medsent_spark.readers.options import ATTRIBUTES
from medsent_spark.readers.reader import Reader, value
from medsent_spark.readers.records import UNFINISHED, Record, Reject
from medsent_spark.text.clean import clean
from medsent_spark.text.readable import has_words
from medsent_spark.text.redact import redact


class Post(NamedTuple):
    post_id: str
    source: str
    text: str
    text_hash: str
    is_cut_short: bool
    is_bare_repost: bool
    created_at: datetime | None
    date_precision: int
    author_hash: str | None
    nickname_hash: str | None
    stars: float | None
    hospital: str | None
    department: str | None
    doctor: str | None
    region: str | None
    keyword: str | None
    source_line: int


_SAMPLE = 200  # records that show whether a file's ids are damaged and which way its dates run
_STARS = re.compile(r"\d+(?:[.,]\d+)?")
_WHY_UNDATED = {
    NEEDS_CRAWL_DATE: "are relative or have no year, so those posts are undated until you give --crawl-date",
    UNREADABLE: "cannot be read, so those posts are undated. Name the right column with --column created_at=NAME",
}


class Posts:
    """Iterate for a file's posts and rejects. The other attributes describe what has been read so far."""

    def __init__(self, reader: Reader, author_key: bytes) -> None:
        self._reader, self._key = reader, author_key
        self.record: Record | None = None
        self.binding: Binding | None = None
        self.undated = Counter[str]()  # by the date's problem, which is "" when there is no date

    @property
    def notes(self) -> list[str]:
        undated = [
            f"{self.undated[problem]:,} dates {why}." for problem, why in _WHY_UNDATED.items() if self.undated[problem]
        ]
        return [*self._reader.notes, *undated]

    def __iter__(self) -> Iterator[Post | Reject]:
        reader, items = self._reader, iter(self._reader)
        first = list(islice(items, _SAMPLE))
        sample = [item for item in first if not isinstance(item, Reject)]
        dating, keying = Dating(reader.source.path, reader.options, sample), Keying(reader, self._key, sample)
        for item in chain(first, items):
            if isinstance(item, Reject):
                yield item
            else:
                self.record, self.binding = item
                yield self._post(*item, dating.moment(*item), keying)

    def _post(self, record: Record, binding: Binding, moment: Moment, keying: Keying) -> Post | Reject:
        def field(name: str) -> str:
            return value(record, binding, name) if name in binding.columns else ""

        raw, stars, nickname = field("text"), _stars(field("stars")), field("nickname")
        author = field("author") or nickname
        # Someone's rating with no words is still a review. A sheet's row of totals is nobody's.
        is_empty = not raw and not (stars is not None and (author or field("created_at")))
        if is_empty or moment.problem == AMBIGUOUS:
            return Reject.of(
                record.line, moment.problem if raw else UNFINISHED if record.may_grow else "no_text", record.cells
            )
        if moment.at is None:
            self.undated[moment.problem] += 1
        cleaned = clean(raw, field("mentions").split(",") if "@" in raw else (), nickname)
        attributes = {name: redact(found) if (found := field(name)) else None for name in ATTRIBUTES}
        if binding.layout.keyword_is_folder and not attributes["keyword"]:
            attributes["keyword"] = _keyword(self._reader.source.path)
        return Post(
            post_id=keying.post_id(record, binding, author, moment.stable, stars, cleaned.text),
            source="weibo"
            if binding.is_weibo
            else redact(field("source")) or ("review" if binding.is_review else "other"),
            text=cleaned.text,
            text_hash=hashlib.blake2b(cleaned.text.encode(), digest_size=8).hexdigest(),
            is_cut_short=cleaned.is_cut_short,
            is_bare_repost=(cleaned.is_repost or bool(field("repost_of"))) and not has_words(cleaned.text),
            created_at=moment.at,
            date_precision=moment.precision,
            author_hash=keyed_hash(self._key, author) if author else None,
            nickname_hash=keyed_hash(self._key, nickname) if nickname else None,
            stars=stars,
            source_line=record.line,
            **attributes,
        )


def _stars(text: str) -> float | None:
    if not text:
        return None
    number = _STARS.match(text)
    return float(number[0].replace(",", ".")) if number else float(text.count("★") + text.count("⭐")) or None


def _keyword(path: str) -> str | None:
    """weibo-search writes 结果文件/<keyword>/<keyword>.csv."""
    file = PurePosixPath(path)
    in_place = file.name.startswith(file.parent.name or "/") or file.parent.parent.name == "结果文件"
    return file.parent.name.replace("%23", "#") if in_place else None
