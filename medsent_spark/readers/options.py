"""What a user can tell the readers about a file."""

import codecs
import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from medsent_spark.errors import MedsentError

ATTRIBUTES = ("hospital", "department", "doctor", "region", "keyword")
POST_FIELDS = ("text", "id", "bid", "comment_id", "created_at", "crawled_at", "author", "nickname", "stars", "source")
FIELDS = (*POST_FIELDS, *ATTRIBUTES, "mentions", "repost_of", "label", "weight")


@dataclass(frozen=True)
class ReadOptions:
    columns: dict[str, str | int] = field(default_factory=dict)  # field: a column's name, or its position from 1
    header: bool | None = None  # None: a first row that names known columns is a header
    encoding: str | None = None
    day_first: bool | None = None  # of dates such as 01/02/2024; None rejects the ambiguous ones
    crawl_date: datetime | None = None  # what 昨天 and year-less dates count from
    time_zone: str = "Asia/Shanghai"

    def __post_init__(self) -> None:
        for name, column in self.columns.items():
            if name not in FIELDS:
                raise MedsentError(f"There is no field {name!r} to map a column to. Fields: {', '.join(FIELDS)}.")
            if isinstance(column, int) and column < 1:
                raise MedsentError(f"Column positions count from 1, but {name} is mapped to {column}.")
        try:
            ZoneInfo(self.time_zone)
        except (ZoneInfoNotFoundError, ValueError) as error:
            raise MedsentError(f"Unknown time zone {self.time_zone!r}. Use a name such as Asia/Shanghai.") from error
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            raise MedsentError(f"Unknown encoding {self.encoding!r}. Try utf-8, gb18030 or big5.") from error

    @property
    def digest(self) -> str:
        """Of the options that change what a file's rows mean; empty when none is set."""
        chosen = (sorted(self.columns.items()), self.header, self.encoding, self.day_first)
        return "" if chosen == ([], None, None, None) else hashlib.sha256(repr(chosen).encode()).hexdigest()[:12]
