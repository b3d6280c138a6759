"""Names the encoding of a user's file."""

from pathlib import Path

import chardet

from medsent_spark.errors import MedsentError

SAMPLE_BYTES = 1 << 17
_CANDIDATES = ["utf-8", "utf-8-sig", "gb18030", "big5hkscs", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def encoding_of(sample: bytes) -> str:
    """The Python codec for a file that starts with `sample`."""
    if sample.isascii() and b"\0" not in sample[:64]:
        return "utf-8"
    # One bad byte rules the right encoding out for the whole sample, so parts of it are asked too.
    lines = [line for line in sample.splitlines() if not line.isascii()]
    guess = _detect(sample)
    if guess["confidence"] < 0.05:
        guess = max([guess, *(_detect(b"\n".join(lines[part::8])) for part in range(min(8, len(lines))))], key=_trust)
    # Windows writes Big5 as code page 950, and chardet's names for both are those of the standards.
    return {"big5hkscs": "cp950", None: "utf-8"}.get(guess["encoding"], guess["encoding"] or "utf-8")


def _detect(sample: bytes) -> chardet.DetectionDict:
    return chardet.detect(sample, include_encodings=_CANDIDATES, no_match_encoding=None, compat_names=False)


def _trust(guess: chardet.DetectionDict) -> float:
    return guess["confidence"]


def read_word_list(path: Path) -> list[str]:
    """The lines of a dictionary or word list that are not empty."""
    try:
        content = path.read_bytes()
        text = content.decode(encoding_of(content[:SAMPLE_BYTES]))
    except (OSError, UnicodeError) as error:
        raise MedsentError(f"The word list {path} cannot be read: {error}") from error
    return [line.strip() for line in text.splitlines() if line.strip()]
