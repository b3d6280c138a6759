"""When a record was written, from its own columns and from what is known of its file."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

from medsent_spark.readers.binding import PARENT_DATE, Binding
from medsent_spark.readers.cells import cell, value
from medsent_spark.readers.dates import (
    AMBIGUOUS,
    CLOCK_TOLERANCE,
    NEEDS_CRAWL_DATE,
    ROUGH,
    UNREADABLE,
    Timestamp,
    date_in_path,
    parse_date,
)
from medsent_spark.readers.reader import Reader
from medsent_spark.readers.records import Record, Reject, Unreadable

IN_THE_FUTURE = "future_date"

_NO_DATE = frozenset(("", "无", "無", "未知", "-", "null", "none", "nan", "nat", "n/a", "na", "0"))
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}")
_DAY_PARTITIONS = ("dt", "ds", "pt", "day", "date", "p_date")
_RECORDS_THAT_SHOW_ORDER = 200  # looked at after the first that shows it, in case they disagree


class PostDates:
    def __init__(self, reader: Reader) -> None:
        self._reader, options, source = reader, reader.options, reader.source
        self._zone = zone = ZoneInfo(options.time_zone)
        self._latest = datetime.now(UTC) + CLOCK_TOLERANCE
        self._file_date = date_in_path(PurePosixPath(source.path).name, zone)
        self._partition_date = _partition_date(source.partitions, zone)
        given = options.crawl_date
        self._crawl_date = parse_date(given, zone).at if given else date_in_path(source.path, zone)
        self.shown_order: bool | None = None
        self._has_looked_for_order = False
        self.hints_used: set[str] = set()
        self.hints_lacked: set[str] = set()

    @property
    def day_first(self) -> bool | None:
        """A file's own dates overrule the option, which may have been given for another file."""
        return self._reader.options.day_first if self.shown_order is None else self.shown_order

    def learn_order(self, sample: Iterable[tuple[Record, Binding]]) -> None:
        """Note the order that the first records show, for a later version of the file that may show none."""
        self.shown_order = _shown_order(value(*item, "created_at") for item in sample)
        self._has_looked_for_order = self.shown_order is not None

    def timestamp(self, record: Record, binding: Binding) -> Timestamp:
        if "created_at" in binding.columns:
            found = self._own(record, binding)
        elif PARENT_DATE in record.header:
            found = self._parsed(record.cells[record.header.index(PARENT_DATE)], record, binding)
            found = Timestamp(found.at, ROUGH) if found.at else Timestamp(None)
        elif self._partition_date:
            found = Timestamp(self._partition_date, ROUGH, self._partition_date.isoformat())
        else:
            # A feed's dump that is named for a day holds that day's posts. One of reviews holds years of them.
            found = Timestamp(self._file_date, ROUGH) if self._file_date and not binding.is_review else Timestamp(None)
        if found.at and found.at > self._latest:
            return Timestamp(None, stable=found.stable, problem=IN_THE_FUTURE)
        return found

    def _own(self, record: Record, binding: Binding) -> Timestamp:
        found = Timestamp(None)
        for place in binding.columns["created_at"]:
            if str(spelt := cell(record, place)).strip().lower() not in _NO_DATE:
                found = self._parsed(spelt, record, binding)
                if found.problem != UNREADABLE:
                    break
        return found

    def _parsed(self, spelt: object, record: Record, binding: Binding) -> Timestamp:
        spelt = spelt if isinstance(spelt, datetime) else str(spelt).strip()
        found = parse_date(spelt, self._zone)
        if found.problem == NEEDS_CRAWL_DATE:
            if not (crawled := parse_date(value(record, binding, "crawled_at"), self._zone).at):
                crawled = self._crawl_date
                (self.hints_used if crawled else self.hints_lacked).add("crawl_date")
            return parse_date(spelt, self._zone, crawled)
        if found.problem == AMBIGUOUS:
            if not self._has_looked_for_order:
                self.shown_order, self._has_looked_for_order = _shown_order(self._dates_of_whole_file()), True
            if self.shown_order is None:
                (self.hints_lacked if self.day_first is None else self.hints_used).add("day_first")
            return parse_date(spelt, self._zone, None, self.day_first)
        return found

    def _dates_of_whole_file(self) -> Iterable[str]:
        with suppress(Unreadable):  # the reading proper will meet that too, and report it
            for item in Reader(self._reader.source, self._reader.options):
                if not isinstance(item, Reject):
                    yield value(*item, "created_at")


def _shown_order(dates: Iterable[str]) -> bool | None:
    """Whether the day comes first. One 25/03/2024, anywhere in a file, shows how its 01/02/2024 is meant."""
    orders, after = set(), 0
    for spelt in dates:
        if (match := _YEAR_LAST.match(spelt)) and (int(match[1]) > 12) != (int(match[2]) > 12):
            orders.add(int(match[1]) > 12)
        if (after := after + bool(orders)) > _RECORDS_THAT_SHOW_ORDER:
            break
    return orders.pop() if len(orders) == 1 else None


def _partition_date(partitions: dict[str, str], zone: ZoneInfo) -> datetime | None:
    if {"year", "month", "day"} <= partitions.keys():
        return parse_date("{year}-{month}-{day}".format(**partitions), zone).at
    return next((at for name in _DAY_PARTITIONS if (at := parse_date(partitions.get(name, ""), zone).at)), None)
