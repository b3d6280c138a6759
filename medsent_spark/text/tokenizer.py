"""Raw text to tokens: the one implementation behind training, Spark and plain Python.

Tokens are passed around as *segmented text*: one string, with a space between tokens. It crosses
Arrow, the JVM and Parquet several times faster than a list of strings.
"""

import functools
from collections.abc import Iterable

from medsent_spark.text.clean import clean
from medsent_spark.text.fold import fold
from medsent_spark.text.readable import has_words
from medsent_spark.text.redact import MASKS
from medsent_spark.text.segmenters import rejoin_emoticons, segmenter
from medsent_spark.text.settings import TextSettings


class Tokenizer:
    def __init__(self, settings: TextSettings) -> None:
        self.settings = settings
        self._cut = None if settings.segmenter == "none" else segmenter(settings)

    def segment(self, texts: Iterable[str | None]) -> list[str]:
        """Each text as segmented text. A missing text has no tokens."""
        words = [_words_to_read(text) if text else "" for text in texts]
        if self._cut is None:
            return words
        segmented = [" ".join(self._cut(text)) for text in fold(words)]
        return [_tidy(text) for text in segmented]

    def segment_missing(self, stored: Iterable[str | None], texts: Iterable[str | None]) -> list[str]:
        """The `stored` tokens where there are any, and elsewhere those of the text."""
        pairs = list(zip(stored, texts, strict=True))
        fresh = iter(self.segment(text for tokens, text in pairs if tokens is None))
        return [next(fresh) if tokens is None else tokens for tokens, _ in pairs]


@functools.lru_cache(maxsize=8)
def tokenizer_for(settings: TextSettings) -> Tokenizer:
    """Tokenizers do not pickle, so each process builds its own from the settings, once."""
    return Tokenizer(settings)


def _words_to_read(raw: str) -> str:
    cleaned = clean(raw)
    text = _without_masks(cleaned.text)
    # A bare repost has no words of its own. Whoever asks about one is asking about what it quotes.
    return _without_masks(clean(cleaned.quoted).text) if cleaned.quoted and not has_words(text) else text


def _without_masks(text: str) -> str:
    """Masks stand for nothing that a model should weigh."""
    if "[" in text:
        for mask in MASKS:
            text = text.replace(mask, " ")
    return text


def _tidy(segmented: str) -> str:
    if "  " in segmented:
        segmented = " ".join(segmented.split())
    return rejoin_emoticons(segmented) if "[" in segmented else segmented.strip()
