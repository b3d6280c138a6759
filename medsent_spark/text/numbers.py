"""Finds the numbers that identify a person, however they are spaced, spelt or run together.

A *run* is digits with short gaps between them, and a *group* is the digits between two gaps. A number is one or more
neighbouring groups. It is known by its own form, or by the label before it.
"""

import re
from collections.abc import Iterator

PHONE, ID_NUMBER, CARD, ACCOUNT, RECORD = "[电话]", "[证件号]", "[卡号]", "[账号]", "[编号]"

Span = tuple[int, int, str]  # start, end and mask

_SPELLINGS = (
    "０１２３４５６７８９",
    "零一二三四五六七八九",
    "〇壹贰叁肆伍陆柒捌玖",
    "⓪①②③④⑤⑥⑦⑧⑨",
)
_TO_ASCII = str.maketrans("".join(_SPELLINGS) + "幺Ｘｘx", "0123456789" * len(_SPELLINGS) + "1XXX")
_DIGIT = f"[0-9幺{''.join(_SPELLINGS)}]"
_GAP = r"[ \t\u3000\xa0\ufe0f\u20e3\-‐‑–—－_~～/／.．·•()（）]"
RUN = re.compile(rf"{_DIGIT}(?:{_GAP}{{0,4}}+{_DIGIT}){{4,}}+[XxＸｘ]?")
# The 一 of 13912345678一起 is no part of the number, so a change of script ends a group as a gap does.
_GROUP = re.compile(rf"[0-9０-９]+[XxＸｘ]?|[幺{''.join(_SPELLINGS[1:])}]+[XxＸｘ]?")
_DIGITS = re.compile(r"[0-9]+X?")

_BIRTHDAY = r"(?:0[1-9]|1[0-2])[0-3]\d"
_ID_CARD = rf"[1-8]\d{{5}}(?:18|19|20)\d\d{_BIRTHDAY}\d{{3}}[\dX]"
_MOBILE = r"(?:(?:00)?86|0)?1[3-9]\d{9}"
_LANDLINE = r"(?:(?:00)?860?|0)(?:10|2\d|[3-9]\d\d)[2-9]\d{6,7}"
# Each form is matched against the digits alone, then against the digits with a - for each gap.
_FORMS = [
    (mask, re.compile(digits), re.compile(grouping))
    for mask, digits, grouping in (
        (ID_NUMBER, _ID_CARD, r"(?:\d{2,}-)*[\dX]+(?:-X)?|(?:\d-)+[\dX]"),
        (ID_NUMBER, rf"[1-8]\d{{7}}{_BIRTHDAY}\d{{3}}", r"\d+|\d{6}-\d{6}-\d{3}"),  # the older, 15-digit card
        (CARD, r"(?:62|60|95)\d{14,17}", r"\d+|(?:\d{3,}-)+\d+"),
        # Unbroken, sixteen such digits are a Weibo id.
        (CARD, rf"(?!{_ID_CARD})[3-5]\d{{15}}(?:\d{{3}})?", r"\d{19}|(?:\d{4}-){3}\d{4}(?:-\d{3})?"),
        (PHONE, _MOBILE, r"(?:(?:00)?86-)?(?:\d{3,}(?:-\d{3,})*|\d{3}(?:-\d\d){4}|(?:\d-)+\d)"),
        (PHONE, _LANDLINE, r"\d{11,}|(?:(?:00)?86-)?\d{2,4}-(?:\d{7,8}|\d{3,4}-\d{4})|(?:\d-)+\d"),
        (PHONE, r"(?:886|0)9\d{8}", r"\d+|(?:\d{3,4}-)+\d{3,6}"),  # a mobile in Taiwan
        (PHONE, r"0[2-9]\d{7,8}", r"\d{9,10}|\d{2,3}-(?:\d{6,8}|\d{3,4}-\d{4})"),  # and a landline
        (PHONE, r"00[1-9]\d{9,12}", r"\d+|\d{3,5}(?:-\d{2,})+"),  # dialled abroad
        (PHONE, r"[48]00\d{6,8}", r"400[1-9]\d{6}|\d{3}-\d{3,4}-?\d{3,4}|\d{4}-\d{3}-\d{3}"),
    )
]
_SHORTEST_FORM, _LONGEST_FORM = 9, 19
_RUN_TOGETHER = re.compile(rf"(?P<id>{_ID_CARD})|1[3-9]\d{{9}}|0(?:10|2\d|[3-9]\d\d)[2-9]\d{{7}}")
_WHOLE_MOBILE = re.compile(rf"{_MOBILE}(?:1[3-9]\d{{9}})*")
_MOBILE_AND_COUNT = re.compile(r"1[3-9]\d{9}(?=\d\d?$)")
_MEASURE = re.compile("[天月日号点岁个次位床楼]|小时|分钟")
_PRICES = re.compile(r"\d{4}/\d{3,4}/\d{3,4}")
_DATE = re.compile(r"(?:19|20)\d\d-[01]?\d-[0-3]?\d(?:-|$)")
_UNIT = re.compile(r"[元块万亿人例次个名岁年月%％]|多[元块人]")

_LABEL_REACH = 24
# For each mask, the words that announce it and how many digits it has at least.
_LABELS = {
    RECORD: (
        "(?:住院|门诊|門診|病[历歷案例理]|就诊卡?|诊疗卡?|登记|档案|医保卡?|社保卡?|健保卡?|检查|影像|样本|标本|处方)"
        "(?:编|單|单)?[号號]|医保卡|社保卡|就诊卡|诊疗卡|(?:患者|病人)(?:id|编号)|mrn",
        5,
    ),
    ID_NUMBER: ("身[份分][证證]字?|[证證]件[号號]|护照|護照|通行证|军官证|驾驶证|passport", 7),
    CARD: ("卡[号號]|[银銀]行卡?|[账帐帳][户戶]|[建工农中交招]行|邮储|信用卡|储蓄卡|支行", 12),
    ACCOUNT: (
        "qq|q{0,2}群|扣扣|企鹅号|微信|[薇威v]信|q?vx|wx|wechat|支付宝|抖音号|快手号|小红书号|[账帐帳] {0,2}[号號]",
        6,
    ),
    PHONE: ("电话|電話|手机|手機|座机|热线|专线|致电|拨打|联系(?:方式)?|聯絡|传真|tel|phone|mobile", 7),
}
_LABEL = re.compile(
    f"(?i)(?<![\\[a-z])(?:{'|'.join(f'({words})' for words, _ in _LABELS.values())})"
    r"(?:咨询|客服)?[号號]?[码碼]?[】\]）)]?[是为為]?[\s:：.(（]{0,4}(?P<letters>[a-z]{0,4}-?)$"
)
_NEXT_LINE = re.compile(r"[\s,，、;；/或]{1,3}((?!(?:19|20)\d\d[01]\d[0-3])[2-9]\d{6,7})(?![\d.元人])")
_LETTERED_ID = re.compile(r"(?<![A-Za-z0-9])[A-Za-z][1289]\d{8}")  # Taiwan's
_CODE_TAIL = re.compile(r"[A-Za-z0-9]{0,12}")


def identifying_numbers(text: str) -> Iterator[Span]:
    """The spans to mask, in order."""
    after_phone = -1
    for run in RUN.finditer(text):
        start, plain = run.start(), run[0].translate(_TO_ASCII)
        groups = [group for spelt in _GROUP.finditer(run[0]) if (group := _DIGITS.match(plain, *spelt.span()))]
        formed = _by_form(plain, groups, bool(_MEASURE.match(text, run.end()))) if len(plain) >= _SHORTEST_FORM else ()
        found = [(start + first, start + last, mask) for first, last, mask in formed]
        if found and found[0][0] == start:
            if found[0][2] == PHONE:
                found[0] = (_with_opening(text, start, found[0][1]), *found[0][1:])
        elif announced := _by_context(text, start, groups, found):
            found.insert(0, announced)
        # A second line of the same office is listed without its area code.
        after_phone = found[-1][1] if found and found[-1][2] == PHONE else after_phone
        while after_phone >= 0 and (line := _NEXT_LINE.match(text, after_phone)) and line.end() <= run.end():
            after_phone = line.end()
            found.append((line.start(1), after_phone, PHONE))
        yield from found


def is_personal_number(digits: str) -> bool:
    """Whether the whole of a value, such as a record's id, is a mobile number or an identity card's."""
    return re.fullmatch(rf"\+?{_MOBILE}|{_ID_CARD}", digits.upper().replace("-", "").replace(" ", "")) is not None


def _by_form(plain: str, groups: list[re.Match[str]], ends_in_a_count: bool) -> Iterator[Span]:
    # With nothing else in the run, any spacing will do. Decimals and dates are the harmless runs of that length.
    if _PRICES.fullmatch(plain):
        return
    is_spaced = len(groups) > 1 and "." not in plain and plain.count("/") != 2
    if is_spaced and _WHOLE_MOBILE.fullmatch("".join(group[0] for group in groups)):
        yield 0, len(plain), PHONE
        return
    first = 0
    while first < len(groups):
        if number := _longest_number(groups, first):
            last, mask = number
            yield groups[first].start(), groups[last].end(), mask
            first = last
        elif len(groups[first][0]) >= _LONGEST_FORM:
            yield from _run_together(groups[first])
        elif ends_in_a_count and (mobile := _MOBILE_AND_COUNT.match(plain, groups[first].start())):
            yield *mobile.span(), PHONE
        first += 1


def _longest_number(groups: list[re.Match[str]], first: int) -> tuple[int, str] | None:
    """The last group and the mask of the number that starts at a group, if one does."""
    digits, grouped, longest = "", "", None
    for last in range(first, len(groups)):
        digits, grouped = digits + groups[last][0], f"{grouped}-{groups[last][0]}".lstrip("-")
        if len(digits) > _LONGEST_FORM:
            break
        if len(digits) >= _SHORTEST_FORM:
            for mask, form, grouping in _FORMS:
                # An X can only end an identity card's number. After any other it is the next word.
                end = None if mask == ID_NUMBER or digits[-1] != "X" else -1
                if form.fullmatch(digits[:end]) and grouping.fullmatch(grouped[:end]):
                    longest = last, mask
                    break
    return longest


def _run_together(group: re.Match[str]) -> Iterator[Span]:
    """Numbers with no gap between them, or before the digits of the next words."""
    at, spans = 0, []
    while number := _RUN_TOGETHER.match(group[0], at):
        spans.append((group.start() + at, group.start() + number.end(), ID_NUMBER if number["id"] else PHONE))
        at = number.end()
    # One mobile number and eight more digits is as likely the id of a post.
    if spans and (len(spans) > 1 or spans[0][2] == ID_NUMBER):
        yield from spans


def _by_context(text: str, start: int, groups: list[re.Match[str]], found: list[Span]) -> Span | None:
    """The start of a run, up to any number already `found` in it, if what stands before it says what it is."""
    groups = [group for group in groups if not found or start + group.end() <= found[0][0]]
    while len(groups) > 1 and not text[start + groups[-1].start()].isdigit() and text[start].isdigit():
        groups.pop()  # a word such as 三
    digits, end = sum(len(group[0]) for group in groups), start + groups[-1].end()
    if start and _LETTERED_ID.fullmatch(text, start - 1, end) and _has_taiwan_check_digit(text[start - 1 : end]):
        return start - 1, end, ID_NUMBER
    if text.endswith(("+", "＋"), 0, start) and 10 <= digits <= 14 and not _UNIT.match(text, end):
        return start - 1, end, PHONE
    if not (label := _LABEL.search(text, max(start - _LABEL_REACH, 0), start)):
        return None
    mask, (_, fewest) = next(entry for entry, words in zip(_LABELS.items(), label.groups(), strict=False) if words)
    is_amount = _UNIT.match(text, end) and digits < _SHORTEST_FORM
    if digits < fewest or is_amount or _DATE.match("-".join(group[0] for group in groups[:4])):
        return None
    if mask == RECORD and not found:
        end = _CODE_TAIL.match(text, end).end()  # type: ignore[union-attr]
    return label.start("letters"), end, mask


def _has_taiwan_check_digit(number: str) -> bool:
    digits = f"{10 + 'ABCDEFGHJKLMNPQRSTUVXYWZIO'.index(number[0].upper())}{number[1:]}"
    return sum(int(digit) * weight for digit, weight in zip(digits, (1, *range(9, 0, -1), 1), strict=True)) % 10 == 0


def _with_opening(text: str, start: int, end: int) -> int:
    """Where a phone number starts, counting the + of its country and the bracket around its area code."""
    start -= text.endswith(("+", "＋"), 0, start)
    return start - (text.endswith(("(", "（"), 0, start) and any(mark in text[start:end] for mark in ")）"))
