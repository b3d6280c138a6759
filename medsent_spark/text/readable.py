"""Which texts a model of one language can judge at all."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from medsent_spark.text.settings import Language

NO_WORDS, OTHER_LANGUAGE = "no_words", "other_language"

_WORD_OR_EMOJI = re.compile(r"[^\W\d_]|[\u2600-\u27bf\u2b50\U0001f000-\U0001faff]")
_HAN = re.compile(r"[\u3400-\u9fff]")
_LATIN_WORD = re.compile(r"[a-zA-Zà-ÿ]{2,}")
_OTHER_SCRIPT = re.compile(r"[\u0400-\u0e7f\u3041-\u30fa\uac00-\ud7a3]")  # Cyrillic to Thai, kana, hangul
# Six Chinese characters before any kana or long run of anything else: nearly every post, at a glance.
_BEGINS_IN_CHINESE = re.compile(r"(?:[^\u3041-\u30fa\u3400-\u9fff]{0,12}+[\u3400-\u9fff]){6}(?!.{0,30}[\u3041-\u30fa])")
_CHINESE_LATIN = re.compile(r"\[\w+\]|(?a:\b[b-df-hj-np-tv-xz]+\b)")  # emoticons, and pinyin initials such as tql
_LOANWORDS = frozenset(("ok", "good", "nice", "great", "very", "happy", "bad", "wow", "yes", "no", "qq", "orz", "xd"))


def unreadable_reasons(segmented: Iterable[str], language: Language) -> list[str | None]:
    """For each text, why it cannot be scored, or None."""
    if language == "zh":
        return [None if _BEGINS_IN_CHINESE.match(text) else _reason(text, _is_not_chinese) for text in segmented]
    return [_reason(text, partial(_is_not, language)) for text in segmented]


def has_words(text: str) -> bool:
    """Emoji count, as they carry feeling. Numbers and punctuation do not."""
    return _WORD_OR_EMOJI.search(text) is not None


def _reason(text: str, is_foreign: Callable[[str], bool]) -> str | None:
    return NO_WORDS if not has_words(text) else OTHER_LANGUAGE if is_foreign(text) else None


def _is_not_chinese(text: str) -> bool:
    """Chinese posts are full of brand names and kaomoji, so the foreign part must clearly be the larger."""
    han, other = len(_HAN.findall(text)), len(_OTHER_SCRIPT.findall(text))
    latin = sum(word.lower() not in _LOANWORDS for word in _LATIN_WORD.findall(_CHINESE_LATIN.sub("", text)))
    return (other >= 3 and other > han * 0.6) or latin > han * 3


def _is_not(language: Language, text: str) -> bool:
    from simplemma import in_target_language

    latin = _LATIN_WORD.findall(text)
    if len(_HAN.findall(text)) + len(_OTHER_SCRIPT.findall(text)) > len(latin):
        return True
    if len(latin) < 3:
        return False
    # Reviews are full of names and typing slips, so text is foreign only if another language fits it better.
    sample = " ".join(latin[:40])
    known = in_target_language(sample, language)
    rivals = {"en", "it"} - {language}
    return known < 0.75 and (
        (known < 0.4 and len(latin) >= 6) or any(in_target_language(sample, rival) > known + 0.25 for rival in rivals)
    )
