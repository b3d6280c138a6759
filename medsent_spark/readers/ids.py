"""Ids as crawlers and spreadsheets write them."""

import re
import string
from collections.abc import Iterable

_BASE62 = {
    digit: number for number, digit in enumerate(string.digits + string.ascii_lowercase + string.ascii_uppercase)
}
_BID = re.compile(r"[0-9a-zA-Z]{4,11}")
_EXPONENT = re.compile(r"\d(?:[.,]\d+)?[eE]\+?\d+")
_UNIVERSAL = re.compile(r"(?!20[0-3]\d[01]\d[0-3])\d{15,}|(?i:(?=.*[a-f])(?:-?[0-9a-f]){24,})")
_MISSING = frozenset(("", "无", "無", "-", "0", "none", "null", "nan", "n/a", "na"))
_EXCEL_DIGITS = 15
_ROW_NUMBER_DIGITS = 7
_ZEROS_THAT_PROVE_DAMAGE = 4  # one sound id in ten ends in a zero


def id_from_bid(bid: str) -> str:
    """Weibo's base-62 name for a post, back to its number: Itw8bg98Q is 4470350273848392."""
    groups = []
    for end in range(len(bid), 0, -4):
        number = 0
        for digit in bid[max(end - 4, 0) : end]:
            number = number * 62 + _BASE62[digit]
        groups.append(f"{number:07}")
    return "".join(reversed(groups)).lstrip("0")


def stated_id(given: str, bid: str = "", may_be_bid: bool = False) -> str:
    """The id that a record states, or "" if it states none that can be used."""
    if given.isdigit() and given[-1] != "0":
        return given
    given = given.removeprefix("'").removeprefix('="').removesuffix('"').removesuffix(".0").strip()
    if may_be_bid and not bid and len(given) == 9 and not given.isdigit():
        bid = given
        given = "" if _BID.fullmatch(bid) else given
    if given.lower() in _MISSING or (not given.isdigit() and _EXPONENT.fullmatch(given)):
        given = ""
    # A spreadsheet cannot damage a bid, so it overrules an id that may have lost its last digit.
    if (not given or looks_rounded(given)) and _BID.fullmatch(bid) and not bid.isdigit():
        return id_from_bid(bid)
    return given


def looks_rounded(post_id: str) -> bool:
    return len(post_id) > _EXCEL_DIGITS and post_id.isdigit() and not post_id[_EXCEL_DIGITS:].strip("0")


def is_row_number(post_id: str) -> bool:
    """Every hand-made sheet has an id 1."""
    return len(post_id) <= _ROW_NUMBER_DIGITS and post_id.isdigit()


def is_unique_everywhere(post_id: str) -> bool:
    """Whether an id has the shape of a platform's or a UUID's. A ticket's number starts with its date."""
    return _UNIVERSAL.fullmatch(post_id) is not None


def ids_were_rounded(sample: Iterable[tuple[str, str]]) -> bool:
    """Whether a file's ids have been through Excel, from its first (id, start of text) pairs."""
    long = {(post_id, start) for post_id, start in sample if len(post_id) > _EXCEL_DIGITS and post_id.isdigit()}
    rounded = [post_id for post_id, _ in long if looks_rounded(post_id)]
    shared_by_two_texts = len(set(rounded)) < len(rounded)
    return len(rounded) > 0.6 * len(long) and (len(rounded) >= _ZEROS_THAT_PROVE_DAMAGE or shared_by_two_texts)
