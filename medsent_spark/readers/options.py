"""What a user can tell the readers about a file."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from medsent_spark.errors import MedsentError

ATTRIBUTES = ("hospital", "department", "doctor", "region", "keyword")
COUNTS = ("likes", "reposts", "comments")
FIELDS = (
    *("text", "title", "thread", "id", "bid", "comment_id", "row_number", "created_at", "crawled_at"),
    *("author", "nickname", "mentions", "repost_of", "source", "stars", "hashtags", *ATTRIBUTES, *COUNTS),
    *("label", "weight"),
)


@dataclass(frozen=True)
class ReadOptions:
    # For a field, a column's name, its position from 1, or "" for no column.
    columns: dict[str, str | int] = field(default_factory=dict)
    header: bool | None = None  # None: a first row that names known columns is a header
    encoding: str | None = None
    day_first: bool | None = None  # of dates such as 01/02/2024; None rejects the ambiguous ones
    crawl_date: datetime | None = None  # what 昨天 and year-less dates count from
    time_zone: str = "Asia/Shanghai"
    chosen_before: dict[str, str] = field(default_factory=dict)  # the columns that an earlier reading settled on
    is_shared: bool = False  # given for many files at once, so one that evidently differs is read its own way

    @classmethod
    def of(cls, choices: Mapping[str, Any], time_zone: str, is_shared: bool = False) -> Self:
        """From options as JSON holds them."""
        crawl_date = datetime.fromisoformat(choices["crawl_date"]) if "crawl_date" in choices else None
        return cls(**{**choices, "crawl_date": crawl_date}, time_zone=time_zone, is_shared=is_shared)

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
