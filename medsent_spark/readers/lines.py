"""A text file's lines, with bad bytes marked so that each costs one record."""

import codecs
import io
from collections.abc import Iterator

from medsent_spark.readers import limits
from medsent_spark.readers.options import ReadOptions
from medsent_spark.text.encoding import SAMPLE_BYTES, encoding_of

BAD_BYTE = "\udcff"  # a lone surrogate, which no correct text holds
TOO_LONG = "\udcfe\n"  # stands for a line over the limit

codecs.register_error("medsent", lambda error: (BAD_BYTE, error.end))


def decoded(content: io.BufferedReader, options: ReadOptions) -> io.TextIOWrapper:
    encoding, sample = options.encoding, content.peek()[:SAMPLE_BYTES]
    if not encoding or (options.is_shared and not sample.isascii() and encoding_of(sample).startswith("utf")):
        encoding = encoding_of(sample)
    return io.TextIOWrapper(content, encoding, "medsent", newline="")


def bounded_lines(text: io.TextIOWrapper) -> Iterator[str]:
    """Lines with their ends, in memory that a huge line cannot exhaust."""
    most = limits.RECORD_CHARACTERS
    while line := text.readline(most):
        if len(line) < most or line.endswith("\n"):
            # Appending to a file that is UTF-8 with a mark can put the mark before any line.
            yield line.lstrip("\ufeff")
            continue
        while line and not line.endswith(("\n", "\r")):
            line = text.readline(most)
        yield TOO_LONG
