"""The libraries that cut folded text into words."""

import logging
import re
from collections.abc import Callable, Iterable

from medsent_spark.text.fold import fold
from medsent_spark.text.settings import TextSettings

Cut = Callable[[str], Iterable[str]]


def segmenter(settings: TextSettings) -> Cut:
    """A cutter with a dictionary of its own, so that two models in one process do not interfere."""
    if settings.language != "zh":
        from simplemma import simple_tokenizer

        return simple_tokenizer
    words = fold(list(settings.user_words))
    return _jieba(words) if settings.segmenter == "jieba" else _rjieba(words)


def _rjieba(words: list[str]) -> Cut:
    import rjieba

    if not words:
        return rjieba.cut
    private = rjieba.Jieba()
    for word in words:
        private.add_word(word, None, None)
    return private.cut


def _jieba(words: list[str]) -> Cut:
    import jieba

    jieba.setLogLevel(logging.WARNING)
    private = jieba.Tokenizer()
    # Built in memory: by default jieba unmarshals a cache from the temp folder, which all users share.
    private.FREQ, private.total = private.gen_pfdict(private.get_dict_file())
    private.initialized = True
    for word in words:
        private.add_word(word)
    return private.cut


_CUT_EMOTICON = re.compile(r"\[ ((?:\w{1,6} ){1,4})\]")


def rejoin_emoticons(segmented: str) -> str:
    """Make one token of each `[鼓掌]`, which a segmenter cuts at its brackets."""

    def rejoined(match: re.Match[str]) -> str:
        name = match[1].replace(" ", "")
        return f"[{name}]" if len(name) <= 7 else match[0]

    return _CUT_EMOTICON.sub(rejoined, segmented)
