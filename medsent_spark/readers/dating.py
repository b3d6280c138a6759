"""When a record was written, from its own columns and from what is known of its file."""

import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

from medsent_spark.readers.dates import NEEDS_CRAWL_DATE, ROUGH, UNREADABLE, Moment, date_in_path, parse_date
from medsent_spark.readers.layouts import Binding
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.reader import cell, value
from medsent_spark.readers.records import Record

_NO_DATE = frozenset(("", "无", "無", "未知", "-", "null", "none", "nan", "nat", "n/a", "na", "0"))
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}")


class Dating:
    def __init__(self, path: str, options: ReadOptions, sample: Iterable[tuple[Record, Binding]]) -> None:
        self._zone = zone = ZoneInfo(options.time_zone)
        self._file_date = date_in_path(PurePosixPath(path).name, zone)
        self._crawl_date = parse_date(options.crawl_date, zone).at if options.crawl_date else date_in_path(path, zone)
        self._day_first = _shown_order(sample) if options.day_first is None else options.day_first

    def moment(self, record: Record, binding: Binding) -> Moment:
        if "created_at" not in binding.columns:
            # A feed's dump that is named for a day holds that day's posts. One of reviews holds years of them.
            return Moment(self._file_date, ROUGH) if self._file_date and not binding.is_review else Moment(None)
        moment = Moment(None)
        for place in binding.columns["created_at"]:
            found = cell(record, place)
            if (text := str(found).strip().lower()) not in _NO_DATE:
                moment = parse_date(found if isinstance(found, datetime) else text, self._zone, None, self._day_first)
                if moment.problem == NEEDS_CRAWL_DATE:
                    crawled = parse_date(value(record, binding, "crawled_at"), self._zone).at or self._crawl_date
                    return parse_date(text, self._zone, crawled)
                if moment.problem != UNREADABLE:
                    break
        return moment


def _shown_order(sample: Iterable[tuple[Record, Binding]]) -> bool | None:
    """Whether the day comes first. One 25/03/2024 shows how the file's 01/02/2024 is meant."""
    spelt = [match for item in sample if (match := _YEAR_LAST.match(value(*item, "created_at")))]
    day_first, month_first = (any(int(match[part]) > 12 for match in spelt) for part in (1, 2))
    return day_first if day_first != month_first else None
