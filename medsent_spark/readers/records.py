"""What every format's reader yields."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from medsent_spark.errors import MedsentError

Header = tuple[str, ...]

UNFINISHED = "unfinished"  # the last record of a file that is still being written
NO_TEXT = "no_text"  # such as a picture with no words
NOT_A_POST = "not_a_post"  # such as a user, listed beside the posts


class Record(NamedTuple):
    line: int  # in a text file, the line it starts on; otherwise its row or element number, from 1
    header: Header
    cells: Sequence[Any]
    may_grow: bool = False  # nothing shows that its writer has finished it


class Reject(NamedTuple):
    line: int
    reason: str
    digest: str  # tells one bad record from another without keeping its unmasked text

    @classmethod
    def of(cls, line: int, reason: str, content: object) -> "Reject":
        encoded = str(content).encode("utf-8", "replace")
        # Short enough that guessing a phone number from it gives many answers.
        return cls(line, reason, hashlib.sha256(encoded).hexdigest()[:8])


class Resume(NamedTuple):
    """Where to take up a file that has grown: the first line not yet settled, and the header in force."""

    line: int
    header: Header
    watermark: str = ""  # of a database: how far its rising column has been read


class Unreadable(MedsentError):
    """A whole file, or the rest of one, cannot be read."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class NotPosts(Unreadable):
    """A file that is in order but holds no posts, such as a crawler's list of users."""
