"""Ratings, counts, hashtags and attributes, as they are written and as they are stored."""

import functools
import re
import unicodedata

from medsent_spark.text.redact import redact
from medsent_spark.text.regions import region_name

_STARS = re.compile(r"\d+(?:[.,]\d+)?")
_COUNT = re.compile(r"(\d{1,12}(?:\.\d{1,4})?) ?([千万萬亿億kwm]?)\+?")
_MULTIPLES = {"": 1, "千": 10**3, "k": 10**3, "m": 10**6} | dict.fromkeys("万萬w", 10**4) | dict.fromkeys("亿億", 10**8)
_HASHTAG = re.compile(r"#([^#\s][^#\n]{0,39})#")
_OPEN_HASHTAG = re.compile(r"#(\w{1,40})")
_PLATFORMS_WITH_OPEN_HASHTAGS = ("douyin", "kuaishou")
_MOST_HASHTAGS = 30


@functools.lru_cache(maxsize=1024)
def stars_in(spelt: str) -> float | None:
    if number := _STARS.match(unicodedata.normalize("NFKC", spelt)):
        return float(number[0].replace(",", "."))
    return float(spelt.count("★") + spelt.count("⭐")) or None


@functools.lru_cache(maxsize=1 << 14)
def count_in(spelt: str) -> int | None:
    """1.2万 is 12,000, and 10万+ is at least 100,000."""
    match = _COUNT.fullmatch(unicodedata.normalize("NFKC", spelt).lower().replace(",", ""))
    return min(round(float(match[1]) * _MULTIPLES[match[2]]), 2**62) if match else None


def hashtags_in(text: str, listed: str, platform: str) -> list[str] | None:
    """Those of a masked text, then any others that the crawler `listed`."""
    tags = (_OPEN_HASHTAG if platform in _PLATFORMS_WITH_OPEN_HASHTAGS else _HASHTAG).findall(text)
    if listed:
        tags += redact(listed[:2000]).replace("，", ",").split(",")
    return sorted({tag for each in tags[:_MOST_HASHTAGS] if (tag := each.strip("# "))}) or None


@functools.lru_cache(maxsize=1 << 16)
def attribute(spelt: str) -> str | None:
    return redact(spelt.replace("\0", "")) or None


@functools.lru_cache(maxsize=1 << 12)
def region(spelt: str) -> str | None:
    return redact(region_name(spelt)) or None
