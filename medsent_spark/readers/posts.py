"""Records to posts: cleaned, masked, dated and keyed. Nothing unmasked leaves this module."""

import hashlib
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import NamedTuple
from zoneinfo import ZoneInfo

from medsent_spark.readers import dates, identity
from medsent_spark.readers.dates import Moment, date_in_path, parse_date
from medsent_spark.readers.layouts import TABLE, Binding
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
_OPENING = 6  # characters of text that tell two posts with one doubtful id apart
_STARS = re.compile(r"\d+(?:[.,]\d+)?")
_COUNT = re.compile(r"(?i)[\d.,]{1,6}[万亿kw%]?\+?|true|false")
_NO_DATE = frozenset(("", "无", "無", "未知", "-", "null", "none", "nan", "nat", "n/a", "na", "0"))


class Posts:
    """Iterate for a file's posts and rejects. The other attributes describe what has been read so far."""

    def __init__(self, reader: Reader, author_key: bytes) -> None:
        self._reader, self._key, options = reader, author_key, reader.options
        self._zone, self._day_first = ZoneInfo(options.time_zone), options.day_first
        self._path_date = date_in_path(reader.source.path, self._zone)
        self._file_date = date_in_path(PurePosixPath(reader.source.path).name, self._zone)
        self._crawl_date = options.crawl_date and parse_date(options.crawl_date, self._zone).at
        self._ids_were_rounded = False
        self.record: Record | None = None
        self.binding: Binding | None = None
        self.need_crawl_date = 0

    def __iter__(self) -> Iterator[Post | Reject]:
        items = iter(self._reader)
        sample = list(islice(items, _SAMPLE))
        self._learn_from([item for item in sample if not isinstance(item, Reject)])
        for item in chain(sample, items):
            if isinstance(item, Reject):
                yield item
            else:
                self.record, self.binding = item
                yield self._post(*item)

    def _learn_from(self, sample: list[tuple[Record, Binding]]) -> None:
        if self._reader.source.format != "json":
            openings = [
                (identity.stated_id(value(*item, "comment_id") or value(*item, "id")), value(*item, "text")[:_OPENING])
                for item in sample
            ]
            self._ids_were_rounded = identity.ids_were_rounded(openings)
        if self._day_first is None:
            # One 25/03/2024 shows how the file's 01/02/2024 is meant.
            spelt = [re.match(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}", value(*item, "created_at")) for item in sample]
            day_first, month_first = (any(match and int(match[part]) > 12 for match in spelt) for part in (1, 2))
            self._day_first = day_first if day_first != month_first else None

    def _post(self, record: Record, binding: Binding) -> Post | Reject:
        def field(name: str) -> str:
            return value(record, binding, name) if name in binding.columns else ""

        raw, stars, moment = field("text"), _stars(field("stars")), self._moment(record, binding)
        # Someone's rating with no words is still a review. A sheet's row of totals is nobody's.
        is_rating = not raw and stars is not None and any(map(field, ("author", "nickname", "created_at")))
        problem = moment.problem if raw or is_rating else "no_text"
        if problem and problem != dates.NEEDS_CRAWL_DATE:
            return Reject.of(record.line, UNFINISHED if record.may_grow else problem, record.cells)
        self.need_crawl_date += bool(problem)
        nickname = field("nickname")
        cleaned = clean(raw, field("mentions").split(",") if "@" in raw else (), nickname)
        author = field("author") or nickname
        attributes = [redact(found) if (found := field(name)) else None for name in ATTRIBUTES]
        if binding.layout.keyword_is_folder and not attributes[-1]:
            attributes[-1] = _keyword(self._reader.source.path)
        is_weibo = binding.layout.name != TABLE or "微博" in "".join(binding.header)
        return Post(
            self._post_id(record, binding, is_weibo, author, moment, cleaned.text),
            "weibo" if is_weibo else redact(field("source")) or ("review" if stars or any(attributes[:3]) else "other"),
            cleaned.text,
            hashlib.blake2b(cleaned.text.encode(), digest_size=8).hexdigest(),
            cleaned.is_cut_short,
            (cleaned.is_repost or bool(field("repost_of"))) and not has_words(cleaned.text),
            moment.at,
            moment.precision,
            identity.keyed_hash(self._key, author) if author else None,
            identity.keyed_hash(self._key, nickname) if nickname else None,
            stars,
            *attributes,  # type: ignore[arg-type]
            record.line,  # type: ignore[call-arg]
        )

    def _post_id(
        self, record: Record, binding: Binding, is_weibo: bool, author: str, moment: Moment, words: str
    ) -> str:
        is_comment = "comment_id" in binding.columns and (
            binding.layout.name != TABLE or value(record, binding, "comment_id")
        )
        bid = "" if is_comment else value(record, binding, "bid")
        stated = identity.stated_id(value(record, binding, "comment_id" if is_comment else "id"), bid, is_weibo)
        prefix = "comment-" if is_comment else ""
        is_damaged = self._ids_were_rounded and not bid and identity.looks_rounded(stated)
        if stated and not is_damaged and ("id" in self._reader.options.columns or not identity.is_row_number(stated)):
            return prefix + stated
        whose = [
            author,
            moment.stable,
            *(value(record, binding, name) for name in ("hospital", "department", "doctor")),
        ]
        if stated:
            return f"{prefix}{stated}-{identity.keyed_hash(self._key, *whose, words[:_OPENING])[:8]}"
        text = "".join(value(record, binding, "text").split())
        others = [] if author else self._other_marks(record, binding)
        return (
            f"{prefix}derived-{identity.keyed_hash(self._key, *whose, text, value(record, binding, 'stars'), *others)}"
        )

    def _other_marks(self, record: Record, binding: Binding) -> list[str]:
        """With no author, the columns we have no name for are all that tells two people's 很好 apart."""
        if binding.layout.name != TABLE:
            return []
        known = {place for places in binding.columns.values() for place in places}
        cells = (
            str(cell).strip() for place, cell in enumerate(record.cells) if place not in known and cell is not None
        )
        # Counts and times change from one crawl to the next.
        return sorted(
            cell
            for cell in cells
            if cell and not _COUNT.fullmatch(cell) and parse_date(cell[:64], self._zone).problem == dates.UNREADABLE
        )

    def _moment(self, record: Record, binding: Binding) -> Moment:
        if "created_at" not in binding.columns:
            # A feed's dump that is named for a day holds that day's posts. One of reviews holds years of them.
            is_daily = self._file_date and binding.columns.keys().isdisjoint(("stars", "hospital", "doctor"))
            return Moment(self._file_date, dates.ROUGH) if is_daily else Moment(None)
        crawled = self._crawl_date or self._path_date
        if "crawled_at" in binding.columns:
            crawled = parse_date(value(record, binding, "crawled_at"), self._zone).at or crawled
        failure = None
        for place in binding.columns["created_at"]:
            found = record.cells[place] if place < len(record.cells) else None
            if (text := str(found).strip().lower()) in _NO_DATE:
                continue
            moment = parse_date(found if isinstance(found, datetime) else text, self._zone, None, self._day_first)
            if moment.problem == dates.NEEDS_CRAWL_DATE and crawled:
                moment = parse_date(text, self._zone, crawled)
            if moment.problem != dates.UNREADABLE:
                return moment
            failure = moment
        return failure or Moment(None)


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
