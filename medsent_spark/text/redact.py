"""Masks for phone numbers, ID numbers, e-mail addresses and mentioned names."""

import re
from collections.abc import Iterable

PHONE, ID_NUMBER, EMAIL, USER = MASKS = ("[电话]", "[证件号]", "[邮箱]", "[用户]")

# The number patterns run on a copy of equal length in which full-width forms are ASCII.
_NARROW = str.maketrans("０１２３４５６７８９Ｘｘ＋－（）\u3000\xa0‐‑–—", "0123456789Xx+-()  ----")
_MAY_HOLD_NUMBER = re.compile(r"[0-9０-９]\d\d.{0,3}\d\d\d")
_NUMBER = re.compile(
    r"""(?<![0-9])(?:
      (?P<id> [1-9]\d{5} [ -]? (?:18|19|20)\d\d [ -]? (?:0[1-9]|1[0-2])[0-3]\d [ -]? \d{3}[\dXx]
            | [1-9]\d{7} (?:0[1-9]|1[0-2])[0-3]\d{4}          # the older, 15-digit card
            | (?<![A-Za-z]) [A-Za-z][1289]\d{8} )             # Taiwan
    | (?:\(?(?:\+|00)?86\)?[ -]?)? 1[3-9]\d (?:[ .-]?\d{4}[ .-]?\d{4} | [ -]\d{3}[ -]\d{5} | \d[ -]\d{3}[ -]\d{4})
    | (?:\+?886[ -]?|0) 9\d\d [ -]?\d{3} [ -]?\d{3}           # Taiwan mobile
    | (?:\(0\d{1,3}\)[ ]? | (?<![.:/-])0[1-9]\d{0,2}[ -]{0,2}) [2-9]\d{2,3} [ -]?\d{4}
    | [48]00 [ -]\d{3,4} [ -]?\d{3,4} | 400[1-9]\d{6}
    | \+\d{1,3} (?:[ -]?\d){8,11}
    | (?:(?<=电话|電話|座机|热线|专线|致电|拨打) | (?<=电话[:： ]|電話[:： ]|座机[:： ]|热线[:： ])) [2-9]\d{6,7}
    )(?![0-9])""",
    re.VERBOSE,
)
_EMAIL = re.compile(r"(?a)(?<![\w.+-])[\w.+-]+[@＠][\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}")

NAME = r"[\w·*-]"
# Chinese has no spaces, so a name is only known to end at a separator. Where a mention runs on
# into the sentence, mask as much as a name is likely to take and keep the author's words.
_MENTION = re.compile(
    rf"""[@＠](?:
      {NAME}{{1,30}} (?=[\s:：@＠)）])
    | [\u4e00-\u9fff]{{0,8}} [A-Za-z0-9_-]+ (?:[\u4e00-\u9fff]{{1,3}}(?!{NAME}))?
    | {NAME}{{1,8}} (?!{NAME})
    | {NAME}{{4}}
    )""",
    re.VERBOSE,
)


def redact(text: str, names: Iterable[str] = ()) -> str:
    """Mask personal details. `names` are the mentioned users, where the crawler lists them."""
    if "@" in text or "＠" in text:
        text = _EMAIL.sub(EMAIL, text)
        for name in sorted(filter(None, names), key=len, reverse=True):
            text = text.replace(f"@{name}", USER)
        text = _MENTION.sub(USER, text)
    if _MAY_HOLD_NUMBER.search(text):
        for number in reversed(list(_NUMBER.finditer(text.translate(_NARROW)))):
            text = text[: number.start()] + (ID_NUMBER if number["id"] else PHONE) + text[number.end() :]
    return text
