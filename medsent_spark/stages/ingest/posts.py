"""Records to posts: cleaned, masked, dated and keyed."""

import functools
import hashlib
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import NamedTuple

from medsent_spark.privacy.hashes import is_shared_name, keyed_hash, text_hash
from medsent_spark.privacy.paths import PathAuthor
from medsent_spark.readers.binding import Binding
from medsent_spark.readers.cells import values
from medsent_spark.readers.dates import AMBIGUOUS, NEEDS_CRAWL_DATE, UNREADABLE
from medsent_spark.readers.layouts import WEIBO, fields_named
from medsent_spark.readers.reader import Reader
from medsent_spark.readers.records import NO_TEXT, UNFINISHED, Record, Reject
from medsent_spark.stages.ingest.format_1_ids import format_1_id
from medsent_spark.stages.ingest.post_dates import IN_THE_FUTURE, PostDates
from medsent_spark.stages.ingest.post_fields import attribute, count_in, hashtags_in, region, stars_in
from medsent_spark.stages.ingest.post_ids import ROUNDED, PostIds, id_fault
from medsent_spark.text.clean import clean
from medsent_spark.text.readable import has_words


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
    likes: int | None
    reposts: int | None
    comments: int | None
    hashtags: list[str] | None
    record_number: str | None
    version: int
    source_line: int
    format_1_id: str | None  # in a migrated lake, unless it is Weibo's. It may be a phone number


_SAMPLE = 200  # records that show whether a file's ids can be trusted
_WHY_UNDATED = {
    NEEDS_CRAWL_DATE: "are relative or have no year, so those posts are undated until you give --crawl-date",
    UNREADABLE: "cannot be read, so those posts are undated. Name the right column with --column created_at=NAME",
    IN_THE_FUTURE: "lie in the future, so those posts are undated",
}


class Posts:
    """Iterate for a file's posts and rejects. The attributes describe what has been read so far."""

    def __init__(
        self, reader: Reader, key: bytes, author: PathAuthor, known_id_fault: str = "", lake_was_format_1: bool = False
    ) -> None:
        self.reader, self.dates, self.id_fault = reader, PostDates(reader), known_id_fault
        self.ids = PostIds(reader.source, key, known_id_fault)
        self.record: Record | None = None
        self.binding: Binding | None = None
        self.undated = Counter[str]()  # by the date's problem, which is "" when there is no date
        self._key, self._author, self._lake_was_format_1 = key, author, lake_was_format_1
        self._hash_of_name = functools.lru_cache(maxsize=4096)(
            lambda name: keyed_hash(key, name) if name and not is_shared_name(name) else None
        )
        self._folder_keyword = _keyword(reader.source.path)
        self._partitions = {
            name: found
            for column, found in reader.source.partitions.items()
            for name in fields_named(column)
            if name not in ("text", "id", "created_at")
        }

    @property
    def notes(self) -> list[str]:
        undated = [
            f"{self.undated[problem]:,} dates {why}." for problem, why in _WHY_UNDATED.items() if self.undated[problem]
        ]
        return [*self.reader.notes, *undated]

    def __iter__(self) -> Iterator[Post | Reject]:
        source, items = self.reader.source, iter(self.reader)
        first = list(islice(items, _SAMPLE))
        sample = [item for item in first if not isinstance(item, Reject)]
        self.id_fault = self.id_fault or id_fault(sample, are_typed=source.format == "json")
        self.dates.learn_order(sample)
        self.ids = PostIds(source, self._key, self.id_fault)
        for item in chain(first, items):
            if isinstance(item, Reject):
                yield item
            else:
                self.record, self.binding = item
                yield self._post(*item)

    def _post(self, record: Record, binding: Binding) -> Post | Reject:
        fields, timestamp = values(record, binding), self.dates.timestamp(record, binding)
        if self._partitions:
            fields = self._partitions | fields
        field = fields.get
        raw, nickname = field("text", ""), field("nickname", "")
        stars, author = stars_in(fields["stars"]) if "stars" in fields else None, field("author") or nickname
        # Someone's rating with no words is still a review. A sheet's row of totals is nobody's.
        if not raw and not (stars is not None and (author or "created_at" in fields)):
            return Reject.of(record.line, UNFINISHED if record.may_grow else NO_TEXT, record.cells)
        if timestamp.problem == AMBIGUOUS:
            return Reject.of(record.line, AMBIGUOUS, record.cells)
        if timestamp.at is None:
            self.undated[timestamp.problem] += 1
        cleaned = clean(raw, field("mentions", "").split(",") if "@" in raw else (), nickname)
        text, platform = cleaned.text, binding.platform
        post_id, record_number = self.ids.identity(record, binding, fields, timestamp, stars, text)
        if self._author.user_id and binding.layout.is_one_users:
            author, nickname = field("author") or self._author.user_id, nickname or self._author.nickname
        hospital, department, doctor = field("hospital", ""), field("department", ""), field("doctor", "")
        hashed = text_hash(text)
        stated = f"{hashed}\x1f{timestamp.stable}\x1f{stars}\x1f{hospital}\x1f{department}\x1f{doctor}"
        old_id = None
        if self._lake_was_format_1 and (platform != WEIBO or record_number is not None):
            old_id = format_1_id(record, binding, self._key, timestamp.stable, stars, self.id_fault == ROUNDED)
        return Post(
            post_id,
            platform or attribute(field("source", "")) or ("review" if binding.is_review else "other"),
            text,
            hashed,
            cleaned.is_cut_short,
            (cleaned.is_repost or "repost_of" in fields) and not has_words(text),
            timestamp.at,
            timestamp.precision,
            self._hash_of_name(author),
            self._hash_of_name(nickname),
            stars,
            attribute(hospital),
            attribute(department),
            attribute(doctor),
            region(field("region", "")),
            attribute(field("keyword") or (self._folder_keyword if binding.layout.keyword_is_folder else "")),
            count_in(field("likes", "")),
            count_in(field("reposts", "")),
            count_in(field("comments", "")),
            hashtags_in(text, field("hashtags", ""), platform) if "#" in text or "hashtags" in fields else None,
            record_number,
            int.from_bytes(hashlib.blake2b(stated.encode(), digest_size=7).digest()),
            record.line,
            old_id,
        )


def _keyword(path: str) -> str:
    """weibo-search writes 结果文件/<keyword>/<keyword>.csv."""
    file = PurePosixPath(path)
    in_place = file.name.startswith(file.parent.name or "/") or file.parent.parent.name == "结果文件"
    return file.parent.name.replace("%23", "#") if in_place else ""
