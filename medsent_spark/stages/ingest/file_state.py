"""What the ledger keeps of a file, what a night means to do with it, and what came of that."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from medsent_spark.privacy.paths import PathAuthor
from medsent_spark.readers.sources import Source

READ, COPY, SKIPPED, UNREADABLE, HELD = "read", "copy", "skipped", "unreadable", "held"
# Raise this when the readers improve: every file is then read once more.
READERS_REVISION = 2

Choices = dict[str, Any]  # those fields of ReadOptions that someone has set
MAPPING = ("columns", "header")
HINTS = ("encoding", "day_first", "crawl_date")


@dataclass(frozen=True)
class FileState:
    """What is known of one file after reading it."""

    path: str
    size: int
    modified: str
    status: str = READ
    digest: str = ""  # of its first `size` bytes
    window: str = ""  # the days that were taken from it, if not all
    revision: int = READERS_REVISION
    # How it was read.
    options: Choices = field(default_factory=dict)
    layout: str = ""
    encoding: str = ""
    header: list[str] = field(default_factory=list)
    hints_used: list[str] = field(default_factory=list)  # with other values, its posts would be different
    hints_lacked: list[str] = field(default_factory=list)  # with a value, it would give more
    id_fault: str = ""
    counts_repeats: bool = False  # the id of one of its records depends on the records above it
    # Where the next reading begins if it grows.
    resume_line: int = 0  # 0 to begin again
    watermark: str = ""  # of a database
    unfinished_post: str = ""  # the id of the post at `resume_line`, which may have been cut short
    # What it is a version of. A file shares its series with its copies, its edits and its later exports.
    series: str = ""
    landmarks: list[int] = field(default_factory=list)  # hashes of its first and last posts, which show a version
    first_lines: list[int] = field(default_factory=list)  # hashes of its first rows' bytes, whatever the mapping
    author_hash: str | None = None  # of the user that its path names
    nickname_hash: str | None = None
    former_options: Choices | None = None  # until the reading is in the ledger: those whose posts it withdraws


@dataclass(frozen=True)
class ReadPlan:
    source: Source
    path: str  # as tables and logs show it
    time_zone: str
    before: FileState | None = None
    offered: Choices = field(default_factory=dict)  # for what the file has not settled yet
    imposed: Choices = field(default_factory=dict)  # overrules how it was read before
    is_alone: bool = True  # the only file of its run, so that the options can be meant for no other
    author: PathAuthor = field(default_factory=PathAuthor)
    days: tuple[date, date] | None = None  # a backfill takes only the posts of these days, inclusive

    @property
    def window(self) -> str:
        return "/".join(map(str, self.days or ()))

    @property
    def has_changed(self) -> bool:
        source, before = self.source, self.before
        return not (before and source.modified and (source.size, source.modified) == (before.size, before.modified))

    @property
    def is_due(self) -> bool:
        return self.before is None or self.has_changed or self.starts_over(self.before)

    def starts_over(self, before: FileState) -> bool:
        """Whether something other than the file has changed, that would change what is read from it."""
        return (
            before.window not in ("", self.window)
            or bool(self.changed_options(before))
            or before.revision < READERS_REVISION
            or (before.status == SKIPPED and self.source.named)
        )

    def reinterprets(self, before: FileState) -> bool:
        """Whether what was made of the records before is now void. A missing crawl date only fills in dates."""
        return bool(self.changed_options(before) - ({"crawl_date"} & set(before.hints_lacked)))

    def changed_options(self, before: FileState) -> set[str]:
        options = overlaid(before.options, self.imposed)
        relevant = (*MAPPING, *before.hints_used, *before.hints_lacked)
        earlier = [each for each in (before.options, before.former_options) if each is not None]
        return {name for name in relevant for each in earlier if options.get(name) != each.get(name)}


@dataclass(frozen=True)
class ReadResult:
    state: FileState
    note: str = ""
    first_line: int = 0  # where this reading began; 0 if the file's records were not read
    earlier_series: str = ""  # whose posts this reading may hold edits of: that of the file before it at this path
    is_new_version: bool = False  # it was read whole, and shares its records with an earlier file of its series
    is_reinterpreted: bool = False
    has_passed_gate: bool = False  # these bytes were taken in before, and only the readers have changed
    kept: int = 0
    undated: int = 0  # of the kept
    local: int = 0  # of the kept: those with no id that can be trusted beyond their file
    withdrawn: int = 0  # ids that an earlier reading made in error
    reasons: dict[str, int] = field(default_factory=dict)  # of the rejected

    @property
    def rejected(self) -> int:
        return sum(self.reasons.values())


def overlaid(below: Choices, above: Choices) -> Choices:
    """A mapping that names the text replaces the one below it, and any other adds to it."""
    new, old = above.get("columns", {}), below.get("columns", {})
    kept = {} if "text" in new else {name: column for name, column in old.items() if column not in new.values()}
    return below | above | ({"columns": kept | new} if new else {})
