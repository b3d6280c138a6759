"""Coarse parts of speech: jieba's tagger for Chinese, Apertium's for English and Italian."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from medsent_spark.errors import MedsentError
from medsent_spark.text.settings import Language

Tagged = list[tuple[str, str]]  # (word, part of speech)
NOUN, ADJECTIVE, VERB, PUNCTUATION = "n", "a", "v", "x"

_APERTIUM = {"en": ("apertium-eng-spa", "eng-spa"), "it": ("apertium-spa-ita", "ita-spa")}
_APERTIUM_TAGS = {"np": NOUN, "adj": ADJECTIVE, "vblex": VERB, "sent": PUNCTUATION, "cm": PUNCTUATION}
_APERTIUM_UNIT = re.compile(r"\^([^/$]*)/[^<$]*(?:<(\w+)>)?[^$]*\$")
_APERTIUM_RESERVED = re.compile(r"[][\\/^$@<>{}\0]")


def tag(segmented: Sequence[str], language: Language) -> list[Tagged]:
    return [_tag_chinese(text) for text in segmented] if language == "zh" else _tag_with_apertium(segmented, language)


def _tag_chinese(segmented: str) -> Tagged:
    import rjieba

    # jieba's tags refine their first letter, but a verbal noun (服务, 治疗) is the noun that reviews judge.
    return [(word, NOUN if kind == "vn" else kind[0]) for word, kind in rjieba.tag(segmented) if word != " "]


def _tag_with_apertium(segmented: Sequence[str], language: Language) -> list[Tagged]:
    package, direction = _APERTIUM[language]
    program = shutil.which("apertium-tagger")
    data = Path(program or "/").parent.parent / "share" / "apertium" / package
    if not program or not data.is_dir():
        raise MedsentError(f"Parts of speech in {language!r} need Apertium: apt install apertium {package}")
    stream = "".join(f"{_APERTIUM_RESERVED.sub(' ', text)} .\0" for text in segmented).encode()
    for command in (
        ["lt-proc", "--null-flush", data / f"{direction}.automorf.bin"],
        [program, "--null-flush", "--tagger", "--show-superficial", data / f"{direction}.prob"],
    ):
        stream = subprocess.run(list(map(str, command)), input=stream, capture_output=True, check=True).stdout
    return [
        [(word, _APERTIUM_TAGS.get(kind, kind or "?")) for word, kind in _APERTIUM_UNIT.findall(text)[:-1]]
        for text in stream.decode().split("\0")[: len(segmented)]
    ]
