"""Reads a file against its ledger entry, so that each night reads only what is new."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date

from medsent_spark.readers.dates import NEEDS_CRAWL_DATE
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.posts import Post, Posts
from medsent_spark.readers.reader import Reader
from medsent_spark.readers.records import UNFINISHED, NotPosts, Reject, Resume, Unreadable
from medsent_spark.readers.sources import Source

READ, COPY, SKIPPED, UNREADABLE, HELD = "read", "copy", "skipped", "unreadable", "held"
# Raise this when the readers improve: files with rejected records are then read again.
READERS_REVISION = 1


@dataclass(frozen=True)
class Entry:
    """What is known of one file after reading it."""

    path: str
    size: int
    modified: str
    options: str  # the digest of the options it was read with
    window: str = ""  # the days that were taken from it, if not all
    status: str = READ
    note: str = ""
    digest: str = ""  # of its first `size` bytes
    layout: str = ""
    encoding: str = ""
    header: list[str] = field(default_factory=list)
    first_line: int = 1  # where this reading began
    resume_line: int = 0  # where the next begins if the file grows; 0 to begin again
    provisional: bool = False  # the post at `resume_line` may have been cut short
    has_rejects: bool = False  # in this reading or an earlier one
    needs_crawl_date: bool = False
    revision: int = READERS_REVISION
    withdraw_from: int = 0  # the posts that readings of this content took from this line on are void; 0 for none
    is_new_content: bool = False  # not what an earlier reading saw at this path, nor a continuation of it
    kept: int = 0
    undated: int = 0  # of the kept
    rejected: int = 0
    excused: int = 0  # of the rejected: no fault of the file, such as a record still being written


@dataclass(frozen=True)
class Task:
    source: Source
    options: ReadOptions
    before: Entry | None
    days: tuple[date, date] | None = None  # a backfill takes only the posts of these days, inclusive

    @property
    def window(self) -> str:
        return "/".join(map(str, self.days or ()))

    def wants(self, post: Post) -> bool:
        return not self.days or bool(post.created_at and self.days[0] <= post.created_at.date() <= self.days[1])

    @property
    def is_due(self) -> bool:
        source, before = self.source, self.before
        if before is None or self.starts_over:
            return True
        return (source.size, source.modified) != (before.size, before.modified) or not source.modified

    @property
    def is_remapped(self) -> bool:
        # Leaving the options out on a later night does not undo them.
        return self.before is not None and self.options.digest not in ("", self.before.options)

    @property
    def starts_over(self) -> bool:
        """Whether something other than the file has changed, that would change what is read from it."""
        before = self.before
        return before is not None and (
            before.window not in ("", self.window)
            or self.is_remapped
            or (before.needs_crawl_date and self.options.crawl_date is not None)
            or (before.has_rejects and before.revision < READERS_REVISION)
            or (before.status == SKIPPED and self.source.named)
        )


def read_task(task: Task, author_key: bytes, known: Mapping[str, str]) -> Iterator[Post | Reject | Entry]:
    """The file's new posts and rejects, then its new entry. `known` names the files fully read, by digest."""
    source, before = task.source, task.before
    entry = Entry(source.path, source.size, source.modified, task.options.digest, task.window)
    try:
        earlier, digest = _digests(source, before.size if before else 0)
    except Unreadable as failure:
        yield from _failed(entry, failure, source)
        return
    is_new_content = before is None or not digest or earlier != before.digest
    entry = replace(entry, digest=digest, is_new_content=is_new_content)
    continues = not is_new_content and not task.starts_over
    if before and continues and before.size == source.size:  # only touched
        yield replace(before, modified=source.modified, first_line=0, withdraw_from=0, is_new_content=False)
    elif before is None and digest in known:
        yield replace(entry, status=COPY, note=f"The same bytes as {known[digest]}.")
    elif before and continues and before.resume_line:
        entry = replace(
            entry,
            first_line=before.resume_line,
            withdraw_from=before.resume_line * before.provisional,
            has_rejects=before.has_rejects,
            needs_crawl_date=before.needs_crawl_date,
        )
        yield from _read(task, Resume(before.resume_line, tuple(before.header)), entry, author_key)
    else:
        entry = replace(entry, withdraw_from=int(task.is_remapped and not is_new_content))
        yield from _read(task, None, entry, author_key)


def _read(task: Task, resume: Resume | None, entry: Entry, author_key: bytes) -> Iterator[Post | Reject | Entry]:
    reader = Reader(task.source, task.options, resume)
    posts, failure = Posts(reader, author_key), None
    kept = rejected = unfinished = last_line = 0
    try:
        for item in posts:
            if isinstance(item, Post):
                last_line = item.source_line
                if not task.wants(item):
                    continue
                kept += 1
            else:
                rejected, unfinished, last_line = (rejected + 1, unfinished + (item.reason == UNFINISHED), item.line)
            yield item
    except Unreadable as error:
        failure = error
    record, binding = posts.record, posts.binding
    header = binding.header if binding else resume.header if resume else ()
    provisional = bool(record and record.may_grow and record.line == last_line and not unfinished)
    resume_line = last_line if unfinished or provisional else reader.next_line
    entry = replace(
        entry,
        note=" ".join(posts.notes),
        layout=binding.layout.name if binding else "",
        encoding=reader.encoding or "",
        header=list(header),
        resume_line=resume_line if header and reader.next_line and not failure else 0,
        provisional=provisional,
        has_rejects=entry.has_rejects or rejected > unfinished,
        needs_crawl_date=entry.needs_crawl_date or posts.undated[NEEDS_CRAWL_DATE] > 0,
        undated=posts.undated.total(),
        kept=kept,
        rejected=rejected,
        excused=unfinished,
    )
    yield from _failed(entry, failure, reader.source, last_line) if failure else [entry]


def _failed(entry: Entry, failure: Unreadable, source: Source, after: int = 0) -> Iterator[Reject | Entry]:
    # Crawlers keep notes, word lists and settings beside their dumps.
    is_stray = source.suffix == ".txt" or "config" in source.path.rpartition("/")[2]
    if isinstance(failure, NotPosts) or (failure.reason == "unknown_layout" and is_stray and not source.named):
        yield replace(entry, status=SKIPPED, note=str(failure).partition("\n")[0], withdraw_from=0)
    else:
        yield Reject.of(after + 1, failure.reason, entry.digest)
        yield replace(
            entry, status=UNREADABLE, note=str(failure), has_rejects=True, rejected=entry.rejected + 1, withdraw_from=0
        )


def _digests(source: Source, earlier_size: int) -> tuple[str, str]:
    """Of the first `earlier_size` bytes, and of all. Hashing is some fifty times faster than parsing."""
    if source.is_delta or source.format is None:
        return "", ""
    digest, digests, position = hashlib.sha256(), [], 0
    with source.open_stored() as file:
        for end in (min(earlier_size, source.size), source.size):
            while block := file.read(min(1 << 20, end - position)):
                digest.update(block)
                position += len(block)
            digests.append(digest.hexdigest()[:32])
    return digests[0], digests[1]
