"""What a column holds, judged from its first values."""

import re
from collections.abc import Iterable
from datetime import UTC, date
from enum import Enum, auto
from typing import Any

from medsent_spark.readers.dates import UNREADABLE, parse_date


class Content(Enum):
    NOTHING = auto()
    NUMBERS = auto()
    DATES = auto()
    PROSE = auto()
    NAMES = auto()  # or any other short values


_NUMBER = re.compile(r"(?i)[+-]?[\d.,]*\d(?:e[+-]?\d+)?\s?[万萬亿千kw%]?\+?")
_RATIO_OR_RANGE = re.compile(r"\d\d?[-/]\d\d?")
_BUTTON = frozenset(("赞", "评论", "转发", "-", "无"))  # what a page shows in place of a count of none
_SENTENCE = re.compile(r"[\u3400-\u9fff]{2}[，。！？；,!?]|[\u3400-\u9fff]{8}|(?:[^\W\d]{1,20}[,.]? ){3}[^\W\d]")
_INSTITUTION = re.compile(r"\w{1,30}(?:[医醫]院|分院|院区|中心|[科局委部处所站市县区]|公司|政府|大学)")
_LINK = re.compile(r"\W{0,3}(?:https?:)?//")


def content_of(cells: Iterable[Any]) -> Content:
    filled = [cell for cell in cells if cell is not None and cell == cell and str(cell).strip()]
    if not filled:
        return Content.NOTHING
    counted = [cell for cell in filled if str(cell).strip() not in _BUTTON] or filled
    for content, is_so, share in (
        (Content.NUMBERS, is_number, 0.9),
        (Content.DATES, is_spelt_date, 0.7),
        (Content.PROSE, is_prose, 0.4),
    ):
        if sum(map(is_so, counted)) >= share * len(counted):
            return content
    return Content.NAMES


def is_number(cell: Any) -> bool:
    return len(text := str(cell).strip()) < 40 and _NUMBER.fullmatch(text) is not None


def is_spelt_date(cell: Any) -> bool:
    """Whether a cell is a date, and could not as well be a count or a rating."""
    if not isinstance(cell, str):
        return isinstance(cell, date)
    return not is_number(cell) and not _RATIO_OR_RANGE.fullmatch(cell.strip()) and is_date(cell)


def is_date(cell: Any) -> bool:
    return len(text := str(cell)) < 64 and parse_date(text, UTC).problem != UNREADABLE


def is_prose(cell: Any) -> bool:
    if not isinstance(cell, str) or _LINK.match(start := cell.strip()[:200]):
        return False
    return _SENTENCE.search(start) is not None and not _INSTITUTION.fullmatch(start)
