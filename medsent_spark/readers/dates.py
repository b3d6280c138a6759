"""Dates as crawlers, spreadsheets and people write them."""

import functools
import re
import unicodedata
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from dateutil import parser
from dateutil.relativedelta import relativedelta

# When two records of one post disagree, the more exact date wins.
ROUGH, TO_THE_DAY, TO_THE_MINUTE, TO_THE_SECOND = range(1, 5)
NEEDS_CRAWL_DATE, AMBIGUOUS, UNREADABLE = "needs_crawl_date", "ambiguous_date", "unreadable_date"
# A date further ahead than this is no date. A crawler in another time zone can be hours ahead.
CLOCK_TOLERANCE = timedelta(days=1)


class Timestamp(NamedTuple):
    at: datetime | None
    precision: int = 0
    stable: str = ""  # what every crawl of the post would agree on; empty for a relative date
    problem: str = ""


_TIME = r"(?:[ t_]*(上午|下午|晚上|中午|凌晨)? ?(\d\d?)[:时時点.](\d\d?)分?(?::?(\d\d?)秒?(?:[.,]\d+)?)? ?([ap]m)?)?"
_ZONE = r"(?: ?(?:utc|gmt)?(z|[+-]\d\d?(?::?\d\d)?)| (utc|gmt))?"
_ISO = re.compile(r"(?a)\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d(?::[0-5]\d)?(?:[+-]\d\d:\d\d)?)?")
_YEAR_FIRST = re.compile(rf"(\d{{4}}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?!\d) ?[日号號]?{_TIME}{_ZONE}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d)(?!\d),?{_TIME}{_ZONE}")
_NO_YEAR = re.compile(rf"(\d\d?)[-/月](\d\d?)(?!\d)[日号號]?{_TIME}")
_RECENT_DAY = re.compile(rf"(今天|昨天|前天|today|yesterday)(?: at)?{_TIME}")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[ t]?(\d\d)(\d\d)(\d\d))?")
_AGO = re.compile(r"(\d+|an?|[半一两兩二三四五六七八九十]) ?[个個]? ?([^\d ]+?)s? ?(?:前|以前|ago)")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_REMARK = re.compile(
    r"^(?:上次编辑|上次編輯|发布于|发表于|编辑于|edited):? ?| (?:来自|转赞人数).*|\(?(?:星期|周)[一二三四五六日天]\)?"
)
_DAYS_BACK = {"今天": 0, "today": 0, "昨天": 1, "yesterday": 1, "前天": 2}
_NUMBERS = {"a": 1, "an": 1, "两": 2, "兩": 2} | {word: n for n, word in enumerate("一二三四五六七八九十", 1)}
_UNITS = {
    word: relativedelta(**{unit: 1})
    for unit, words in {
        "seconds": "秒 秒钟 second",
        "minutes": "分 分钟 分鐘 minute min",
        "hours": "小时 小時 hour",
        "days": "天 日 day",
        "weeks": "周 週 星期 week",
        "months": "月 month",
        "years": "年 year",
    }.items()
    for word in words.split()
}
_EXCEL_EPOCH = datetime(1899, 12, 30)
_PLAUSIBLE_YEARS = range(1990, 2100)  # which also tells a date from a count or an id


@functools.lru_cache(maxsize=1 << 16)
def parse_date(
    value: object, zone: tzinfo, crawled: datetime | None = None, day_first: bool | None = None
) -> Timestamp:
    """A date with no zone of its own is in `zone`. Relative and year-less dates count from `crawled`."""
    try:
        if isinstance(value, datetime):
            return _exact(value, zone)
        if isinstance(value, str) and _ISO.fullmatch(value):  # most dates, in a third of the time
            return _exact(datetime.fromisoformat(value), zone)
        if isinstance(value, date):
            return _exact(datetime(value.year, value.month, value.day), zone)
        text = _REMARK.sub("", " ".join(unicodedata.normalize("NFKC", str(value)).lower().split())).strip()
        if timestamp := _absolute(text, zone, day_first):
            return timestamp
        # Any crawl date tells whether the text is a date at all. A leap year admits 29 February.
        if timestamp := _relative(text, (crawled or datetime(2000, 12, 31, tzinfo=zone)).astimezone(zone)):
            return timestamp if crawled else Timestamp(None, stable=timestamp.stable, problem=NEEDS_CRAWL_DATE)
    except (ValueError, OverflowError, OSError):
        pass
    return Timestamp(None, problem=UNREADABLE)


def date_in_path(path: str, zone: tzinfo) -> datetime | None:
    """The last date that a path spells out in full."""
    spelt = re.findall(r"(?<![0-9a-z])(20\d\d)([-_./]?)([01]\d)\2([0-3]\d)(?:\d{6})?(?!\d)", path)
    spelt = [(year, month, day) for year, _, month, day in spelt] or re.findall(
        r"(20\d\d)[年.-](\d\d?)[月.-](\d\d?)(?!\d)", path
    )
    return parse_date("-".join(spelt[-1]), zone).at if spelt else None


def _absolute(text: str, zone: tzinfo, day_first: bool | None) -> Timestamp | None:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = map(int, match.groups()[:3])
    elif match := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, match.groups()[:3])
        # With a two-digit year, 20/3/4 may also be year first.
        if day_first is None and (year < 100 or (first != second and max(first, second) <= 12)):
            return Timestamp(None, stable=text, problem=AMBIGUOUS)
        day, month = (first, second) if (first > 12 if day_first is None else day_first) else (second, first)
        year += 2000 if year < 100 else 0
    elif compact := _COMPACT.fullmatch(text):
        return _exact(datetime(*(int(part or 0) for part in compact.groups())), zone)  # type: ignore[arg-type]
    elif re.fullmatch(r"\d+(?:\.\d+)?", text):
        return _from_number(float(text), zone)
    elif _MONTH_NAME.search(text) and re.search(r"\d{4}|-\d\d\b", text) and len(text) < 64:
        return _with_month_name(text, zone)
    else:
        return None
    *clock, offset, named = match.groups()[3:]
    return _exact(datetime(year, month, day, tzinfo=UTC if named else _offset(offset)) + _time_of_day(*clock), zone)


def _relative(text: str, crawled: datetime) -> Timestamp | None:
    midnight = crawled.replace(hour=0, minute=0, second=0, microsecond=0)
    if text in ("刚刚", "剛剛", "刚才", "just now"):
        return Timestamp(crawled, ROUGH)
    if match := _RECENT_DAY.fullmatch(text):
        return Timestamp(midnight - timedelta(_DAYS_BACK[match[1]]) + _time_of_day(*match.groups()[1:]), ROUGH)
    if (match := _AGO.fullmatch(text)) and match[2] in _UNITS:
        unit = _UNITS[match[2]]
        if match[1] == "半":
            return Timestamp(crawled - (crawled - (crawled - unit)) / 2, ROUGH)
        at = crawled - unit * (_NUMBERS.get(match[1]) or int(match[1]))
        # Counted from a bare crawl day, 5分钟前 is still that day.
        return Timestamp(crawled if crawled == midnight and crawled - at < timedelta(1) else at, ROUGH)
    if match := _NO_YEAR.fullmatch(text):
        month, day, clock = int(match[1]), int(match[2]), _time_of_day(*match.groups()[2:])
        year = crawled.year - ((month, day) > (crawled.month, crawled.day))
        return Timestamp(midnight.replace(year, month, day) + clock, ROUGH, f"{month}-{day} {clock}")
    return None


def _from_number(number: float, zone: tzinfo) -> Timestamp:
    if number < 100_000:  # days, as Excel counts them
        return _exact(_EXCEL_EPOCH + timedelta(seconds=round(number * 86_400)), zone)
    return _exact(datetime.fromtimestamp(number // 1000 if number > 1e11 else number, UTC), zone)


def _with_month_name(text: str, zone: tzinfo) -> Timestamp | None:
    # dateutil fills in what is missing, so a date is complete only if two different defaults agree.
    one, other = (parser.parse(text.upper(), default=datetime(2000 + n, n, n), tzinfos={"CST": zone}) for n in (1, 2))
    return _exact(one, zone) if one == other else None


def _exact(at: datetime, zone: tzinfo) -> Timestamp:
    if at.year not in _PLAUSIBLE_YEARS:
        raise ValueError(at)
    local = at.astimezone(zone) if at.tzinfo else datetime.combine(at, at.time(), zone)
    local = local.replace(microsecond=0) if local.microsecond else local
    precision = TO_THE_SECOND if local.second else TO_THE_MINUTE if local.hour or local.minute else TO_THE_DAY
    # To the minute, because a spreadsheet drops the seconds when it saves.
    return Timestamp(local, precision, local.isoformat()[:16])


def _time_of_day(
    period: str | None, hour: str | None, minute: str | None, second: str | None, half: str | None
) -> timedelta:
    hours, minutes, seconds = int(hour or 0), int(minute or 0), int(second or 0)
    if hours > 24 or minutes > 59 or seconds > 60:
        raise ValueError(hour, minute, second)
    if half or (period and period != "中午"):
        hours = hours % 12 + 12 * (half == "pm" or period in ("下午", "晚上"))
    return timedelta(hours=hours, minutes=minutes, seconds=seconds)


def _offset(text: str | None) -> tzinfo | None:
    if text is None or text == "z":
        return text and UTC  # type: ignore[return-value]
    digits = text[1:].replace(":", "")
    hours, minutes = (digits, 0) if len(digits) <= 2 else (digits[:-2], digits[-2:])
    return timezone(int(f"{text[0]}1") * timedelta(hours=int(hours), minutes=int(minutes)))
