"""Folds script, width and case, so that 醫生 and 医生, or ＣＴ and ct, are one word."""

import functools
import unicodedata
from itertools import pairwise

import numpy as np

_HAN = range(0x3400, 0xA000)
_INVISIBLE = {"Cc", "Cf", "Cs", "Co", "Zs", "Zl", "Zp"}
_EMOJI_MODIFIERS = [*range(0xFE00, 0xFE10), *range(0x1F3FB, 0x1F400)]
# Taiwan's everyday forms, which OpenCC's general table leaves alone. They would tell a model
# where a review is from.
_VARIANTS = {"妳": "你", "著": "着", "「": "“", "」": "”", "⋯": "…", "’": "'"}


def fold(texts: list[str]) -> list[str]:
    """Fold each text, character for character. Anything invisible becomes a space."""
    joined = "".join(texts).encode("utf-32-le", "surrogatepass")
    folded = _table().take(np.frombuffer(joined, np.uint32)).tobytes().decode("utf-32-le")
    ends = np.cumsum([0, *map(len, texts)]).tolist()
    return [folded[start:end] for start, end in pairwise(ends)]


@functools.cache
def _table() -> np.ndarray:
    import opencc

    # One lookup per character costs a twentieth of calling OpenCC on each post.
    table = np.arange(0x110000, dtype=np.uint32)
    simplified = opencc.OpenCC("t2s").convert("\n".join(map(chr, _HAN))).split("\n")
    table[_HAN.start : _HAN.stop] = [ord(character) for character in simplified]
    for code in (*range(_HAN.start), *range(0xD800, 0x10000)):
        if unicodedata.category(chr(code)) in _INVISIBLE:
            table[code] = ord(" ")
        elif len(plain := unicodedata.normalize("NFKC", chr(code)).lower()) == 1:
            table[code] = table[ord(plain)]
    table[_EMOJI_MODIFIERS] = ord(" ")
    table[list(map(ord, _VARIANTS))] = list(map(ord, _VARIANTS.values()))
    return table
