"""Separates an author's words from what the platforms and the crawlers wrap around them."""

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

from medsent_spark.text.redact import NAME, redact


class Cleaned(NamedTuple):
    text: str  # the author's own words, masked
    quoted: str  # the words of the people reposted, not yet cleaned
    is_repost: bool
    is_cut_short: bool  # the crawler did not follow "read more"


_START, _END = r"(?<!\S)", r"(?!\S)"
# A video's caption is "<nickname>的微博视频". "大家看我发的微博视频" is a sentence.
_CAPTION_OWNER = rf"{NAME}{{1,20}}(?<![我你他她发拍录传])"

# Each rule is (a literal that every match holds, pattern, replacement). Looking for the literal
# first is some fifty times cheaper than running the pattern, and most posts hold none of them.
# No match starts more than _REACH characters before its literal, so the pattern need not look there.
_REACH = 36
_MARKUP = [
    ("<", r"<br\s*/?>|</p>", "\n"),
    ("<img", r"""<img\s(?>[^<>]*?alt=["']?(\[[^\]]{1,12}\]))[^<>]*+>""", r"\1"),
    ("</a>", r"(@[^<>\s]{1,30})</a>(?![:：\s])", r"\1 "),
    (
        "<",
        r"</?(?:a|span|img|div|p|i|b|em|strong|figure|figcaption|blockquote|[ou]l|li|h[1-4])(?:\s+[\w-]+=[^<>]*)?/?>",
        "",
    ),
    ("\u200b", "\u200b", ""),
    ("\ufeff", "\ufeff", ""),
    ("\0", "\0", ""),
    ("\ue627", "\ue627", " "),
]
_NOISE = [
    ("://", r"(?a)https?://(?:t\.cn/\w+|[\w./?&=%#:+~@-]+)", " "),
    ("回复", rf"^\s*回复(?:\s*@ ?{NAME}{{1,30}}\s*| {NAME}{{1,30}} )[:：]", ""),  # Tieba writes no @
    ("收起", r"收起(?:全文)?d(?![a-z])|收起全文\s*$", " "),
    ("网页链接", rf"O网页链接|(?<!\w)网页链接(?!\w)|{_START}网页链接", " "),
    ("视频", rf"(?<![A-Za-z])L{NAME}{{1,30}}?的(?:微博|秒拍)视频", " "),
    ("视频", rf"(?<=[^\w·*，,、-])(?:{_CAPTION_OWNER}的)?(?:微博|秒拍)视频(?=[\s.?]*$|\s)", " "),
    ("超话", r"#[^#\s]{1,30}(?:\[超话\]|超话)#", " "),
    ("[组图共", r"\[组图共\d+张\]", " "),
    ("图", rf"(?<=\s)(?:原图|显示地图|查看图片|查看动图|评论配图){_END}", " "),
    ("·", r"(?<=\s)2[\u4e00-\u9fff]{2,8}·\S{1,30}(?=[\s?]*$)", " "),
    ("分享自", rf"[(（]分享自\s*@{NAME}{{1,30}}\s*[)）]", " "),
    ("[话题]", r"\[话题\](?=#)", ""),  # Xiaohongshu
    ("R]", r"(\[[\u4e00-\u9fff]{1,6})R\]", r"\1]"),
    ("点击展开", r"点击展开，查看完整图片", " "),
    ("_", r"\[(?:tv|热词系列|小电视)_([^\]]{1,12})\]", r"[\1]"),  # Bilibili
    ("[图片]", r"\[图片\]", " "),  # Zhihu
    (
        "复制",
        r"复制(?:此链接|本条信息)，打开[^\s，]{1,16}(?:，直接观看视频)?[！!]?",
        " ",
    ),  # Douyin's and others' share text
    (" ?", r" \?+\s*$", ""),  # U+200B, after a round trip through GBK
]
_READ_MORE = [
    ("展开", r"(?:\.{3}|…)?\s?展开(?:(?:全文)?c(?![a-z])|全文\s*$)", " "),
    ("全文", r"(?:\.{3}|…)\s?全文\s*$", " "),
]
_MARKUP_RULES, _NOISE_RULES, _READ_MORE_RULES = (
    [(literal, re.compile(pattern), replacement) for literal, pattern, replacement in rules]
    for rules in (_MARKUP, _NOISE, _READ_MORE)
)
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_TIEBA_EMOTICON = re.compile(r"#\(([\u4e00-\u9fff]{1,6})\)")
_CHAIN_LINK = re.compile(rf"//\s?@(?:{NAME}{{1,30}}\s?[:：]|{NAME}{{0,30}}(?!\S))")
_REPOST_REASON, _REPOSTED = re.compile(r"\s*转发理由[:：]"), re.compile("转发内容[:：]")
_REPOSTED_USER = re.compile("原始用户[:：]")
_REPOST_BOILERPLATE = re.compile(r"(?i)(?:转发微博|轉發微博|快转微博|转发|轉發|repost)[。.]?")


def clean(raw: str, mentions: Iterable[str] = (), nickname: str = "") -> Cleaned:
    """Clean one post. The script, case and spacing of the author's words are kept."""
    text = _apply(_MARKUP_RULES, raw)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if nickname and text.startswith((f"{nickname}:", f"{nickname}：")):
        text = text[len(nickname) + 1 :]
    text, quoted = _split_repost(text)
    if "#(" in text and text.count("#") == text.count("#("):  # otherwise a # may close a topic
        text = _TIEBA_EMOTICON.sub(r"[\1]", text)
    whole = _apply(_NOISE_RULES, text)
    text = _apply(_READ_MORE_RULES, whole)
    is_cut_short, text = text != whole, redact(text, mentions).strip()
    if len(text) < 8 and _REPOST_BOILERPLATE.fullmatch(text):
        return Cleaned("", quoted or "", True, False)
    return Cleaned(text, quoted or "", quoted is not None, is_cut_short)


def _apply(rules: list[tuple[str, re.Pattern[str], str]], text: str) -> str:
    for literal, pattern, replacement in rules:
        if literal in text:
            start = max(text.find(literal) - _REACH, 0)
            text = text[:start] + pattern.sub(replacement, text[start:])
    return text


def _split_repost(text: str) -> tuple[str, str | None]:
    quoted = []
    if "转发理由" in text and (reason := _REPOST_REASON.match(text)):  # weiboSpider writes a repost as one cell
        text, *quoted = _REPOSTED.split(text[reason.end() :], maxsplit=1)
        text, *user = _REPOSTED_USER.split(text, maxsplit=1)
        quoted = quoted or user
    if "//" in text:
        text, *chain = _CHAIN_LINK.split(text)
        quoted = chain + quoted
    return text, " ".join(quoted) if quoted else None
