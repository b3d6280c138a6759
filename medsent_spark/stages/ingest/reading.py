"""Reads a file against what the ledger knows, so that each night reads only what is new."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from medsent_spark.privacy.hashes import DISTINCTIVE_LENGTH, keyed_hash, post_digest, safe_id, text_digest
from medsent_spark.readers.options import ReadOptions
from medsent_spark.readers.reader import Reader
from medsent_spark.readers.records import UNFINISHED, NotPosts, Reject, Resume, Unreadable
from medsent_spark.readers.sources import Source
from medsent_spark.stages.ingest.file_state import (
    COPY,
    HINTS,
    READ,
    SKIPPED,
    UNREADABLE,
    Choices,
    FileState,
    ReadPlan,
    ReadResult,
    overlaid,
)
from medsent_spark.stages.ingest.gate import ERASED
from medsent_spark.stages.ingest.originals import Originals, digests_of, first_lines_of
from medsent_spark.stages.ingest.posts import Post, Posts
from medsent_spark.stages.ingest.series import LandmarkIndex, Landmarks
from medsent_spark.text.redact import redact

_BYTES_THAT_SETTLE_AN_ENCODING = 4096


class Withdrawal(NamedTuple):
    """A post that an earlier reading made in error: under another mapping, or of a half-written line."""

    post_id: str
    local_post: Post | None = None  # by which to find it if its record has been edited too


Item = Post | Reject | Withdrawal


@dataclass(frozen=True)
class LakeKnowledge:
    """What every reading needs to know of the lake."""

    key: bytes
    originals: Originals = field(default_factory=Originals)
    landmarks: LandmarkIndex = field(default_factory=dict)
    erased: Set[str] = frozenset()
    was_format_1: bool = False

    def is_erased(self, post: Post) -> bool:
        digests = [post.author_hash, post.nickname_hash, post_digest(self.key, post.post_id)]
        if post.format_1_id:
            digests.append(post_digest(self.key, post.format_1_id))
        if post.record_number is not None and len(post.text) >= DISTINCTIVE_LENGTH:
            digests.append(text_digest(self.key, post.text_hash))
        return not self.erased.isdisjoint(digests)


def read_file(plan: ReadPlan, lake: LakeKnowledge) -> Iterator[Item | ReadResult]:
    """What is new in the file, and last the result."""
    source, before = plan.source, plan.before
    user_id, nickname = (keyed_hash(lake.key, name) if name else None for name in plan.author)
    state = FileState(
        plan.path, source.size, source.modified, window=plan.window, author_hash=user_id, nickname_hash=nickname
    )
    try:
        digests = digests_of(source, [before.size] if before else lake.originals.sizes_with_options)
        state = replace(state, digest=digests.get(source.size, ""), first_lines=first_lines_of(source, lake.key))
    except Unreadable as failure:
        yield from _failed(ReadResult(_unread(state, before), first_line=1), failure, source)
        return
    before = before or lake.originals.of(digests.values(), state.first_lines)
    has_grown = before is not None and (bool(source.query) or digests.get(before.size, "?") == before.digest)
    if before and has_grown and not plan.starts_over(before):
        if before.digest == state.digest and not source.query:
            yield _unchanged(state, before)
            return
        # Under a new name, what follows an old version's end may have been read since, and edited.
        if before.resume_line and plan.before:
            yield from _Reading(plan, lake, state, before, has_grown, resumes=True).items()
            return
    yield from _Reading(plan, lake, state, before, has_grown, resumes=False).items()


class _Reading:
    def __init__(
        self,
        plan: ReadPlan,
        lake: LakeKnowledge,
        state: FileState,
        before: FileState | None,
        has_grown: bool,
        resumes: bool,
    ) -> None:
        self._plan, self._lake, self._state, self._before, self._has_grown = plan, lake, state, before, has_grown
        self._resumed = before if resumes else None
        self._is_reinterpreted = before is not None and plan.reinterprets(before)
        self._choices = self._chosen_options()
        self._landmarks = Landmarks(lake.landmarks, self._resumed.landmarks if self._resumed else ())
        self._counts, self._reasons = Counter[str](), Counter[str]()
        self._last: Post | Reject | None = None

    def items(self) -> Iterator[Item | ReadResult]:
        posts, failure = self._posts(), None
        try:
            yield from self._counted(self._withdrawals())
            yield from self._counted(self._new_items(posts))
        except Unreadable as error:
            failure = error
        result = self._result(posts, is_whole=failure is None)
        after = (
            0 if self._last is None else self._last.line if isinstance(self._last, Reject) else self._last.source_line
        )
        yield from _failed(result, failure, self._plan.source, after) if failure else [result]

    def _chosen_options(self) -> Choices:
        plan, before = self._plan, self._before
        if before is None or before.status in (SKIPPED, UNREADABLE):
            return overlaid(overlaid(before.options if before else {}, plan.offered), plan.imposed)
        stored = dict(before.options)
        if before.digest != self._state.digest and not self._is_reinterpreted:
            stored.pop("crawl_date", None)  # rows that were crawled later do not count from it
        if self._is_reinterpreted:
            stored.pop("chosen_before", None)
        offered = {name: found for name, found in plan.offered.items() if name in HINTS and name != "encoding"}
        return overlaid(offered | stored, plan.imposed)

    def _options(self, choices: Choices) -> ReadOptions:
        is_new_choice = self._before is None or self._is_reinterpreted
        return ReadOptions.of(choices, self._plan.time_zone, is_shared=not (self._plan.is_alone and is_new_choice))

    def _posts(self) -> Posts:
        plan, resumed, options = self._plan, self._resumed, self._options(self._choices)
        if resumed and resumed.size > _BYTES_THAT_SETTLE_AN_ENCODING:
            options = replace(options, encoding=resumed.encoding or None)
        # Where a record's id depends on the rows above it, those are read again, and dropped.
        skips = resumed and (plan.source.query or not resumed.counts_repeats)
        resume = Resume(resumed.resume_line, tuple(resumed.header), resumed.watermark) if resumed and skips else None
        id_fault = self._before.id_fault if self._before and self._has_grown and not self._is_reinterpreted else ""
        return Posts(
            Reader(plan.source, options, resume), self._lake.key, plan.author, id_fault, self._lake.was_format_1
        )

    def _withdrawals(self) -> Iterator[Withdrawal]:
        before = self._before
        if before and before.unfinished_post and self._has_grown:
            yield Withdrawal(before.unfinished_post)
        if before and self._is_reinterpreted and before.status in (READ, COPY):
            yield from self._made_under(before.options, before)
            if before.former_options not in (None, before.options):
                yield from self._made_under(before.former_options or {}, before)

    def _made_under(self, choices: Choices, before: FileState) -> Iterator[Withdrawal]:
        """Reading the file the old way once more gives just the posts that the old way made."""
        reader, lake = Reader(self._plan.source, self._options(choices)), self._lake
        with suppress(Unreadable):
            for item in Posts(reader, lake.key, self._plan.author, before.id_fault, lake.was_format_1):
                if isinstance(item, Post):
                    self._landmarks.add(item, is_own=False)
                    post = self._safe(item)
                    yield Withdrawal(post.post_id, None if post.record_number is None else post)
                    if post.format_1_id not in (None, post.post_id):
                        yield Withdrawal(str(post.format_1_id))

    def _new_items(self, posts: Posts) -> Iterator[Post | Reject]:
        lake, days = self._lake, self._plan.days
        first_line = self._resumed.resume_line if self._resumed else 0
        for item in posts:
            if (item.line if isinstance(item, Reject) else item.source_line) < first_line:
                continue
            self._last = item
            if isinstance(item, Reject):
                yield item
                continue
            self._landmarks.add(item)
            if not days or (item.created_at and days[0] <= item.created_at.date() <= days[1]):
                yield Reject(item.source_line, ERASED, "") if lake.erased and lake.is_erased(item) else self._safe(item)

    def _safe(self, post: Post) -> Post:
        return post._replace(format_1_id=safe_id(self._lake.key, post.format_1_id)) if post.format_1_id else post

    def _counted(self, items: Iterable[Item]) -> Iterator[Item]:
        counts = self._counts
        for item in items:
            if isinstance(item, Post):
                counts["kept"] += 1
                if item.created_at is None:
                    counts["undated"] += 1
                if item.record_number is not None or item.format_1_id:
                    counts["local"] += 1
            elif isinstance(item, Reject):
                self._reasons[item.reason] += 1
            else:
                counts["withdrawn"] += 1
            yield item

    def _result(self, posts: Posts, is_whole: bool) -> ReadResult:
        before, resumed, state = self._before, self._resumed, self._state
        series = before.series if before and self._has_grown else self._landmarks.series(state.path)
        state = replace(
            self._how_it_was_read(posts),
            series=series or keyed_hash(self._lake.key, state.path, state.digest, state.modified)[:12],
            landmarks=self._landmarks.own,
            former_options=before.options if before and self._is_reinterpreted else None,
        )
        return ReadResult(
            self._where_to_resume(state, posts) if is_whole else state,
            " ".join(posts.notes),
            first_line=resumed.resume_line if resumed else 1,
            earlier_series=before.series if before else "",
            is_new_version=not resumed and series is not None,
            is_reinterpreted=self._is_reinterpreted,
            has_passed_gate=bool(before and before.revision < state.revision and before.digest == state.digest),
            reasons=dict(self._reasons),
            **self._counts,
        )

    def _how_it_was_read(self, posts: Posts) -> FileState:
        reader, binding, resumed = posts.reader, posts.binding, self._resumed
        used, lacked = set(posts.dates.hints_used), set(posts.dates.hints_lacked)
        if self._reasons["bad_bytes"] > self._counts["kept"]:
            lacked.add("encoding")
        elif reader.encoding and (self._plan.is_alone or not reader.encoding.startswith("utf")):
            used.add("encoding")
        if resumed:
            used, lacked = used | set(resumed.hints_used), lacked | set(resumed.hints_lacked)
        chosen = {name: min(columns) for name, columns in reader.chosen.items() if len(columns) == 1}
        options = self._choices | ({"chosen_before": chosen} if chosen else {})
        # A hint that was meant for another file is not kept. One that this file once needed is.
        unused = set(HINTS) - used - lacked - (self._before.options.keys() if self._before else set())
        options = {name: found for name, found in options.items() if name not in unused}
        if posts.dates.shown_order is not None:
            options["day_first"] = posts.dates.shown_order
        header = binding.header if binding else resumed.header if resumed else ()
        return replace(
            self._state,
            options=options,
            layout=binding.layout.name if binding else resumed.layout if resumed else "",
            encoding=reader.encoding or "",
            header=[redact(name) for name in header],
            hints_used=sorted(used),
            hints_lacked=sorted(lacked),
            id_fault=posts.id_fault,
            counts_repeats=posts.ids.counts_repeats,
        )

    def _where_to_resume(self, state: FileState, posts: Posts) -> FileState:
        reader, last, record = posts.reader, self._last, posts.record
        if not reader.next_line or not (state.header or reader.watermark):
            return state
        if isinstance(last, Reject) and last.reason == UNFINISHED:
            return replace(state, resume_line=last.line)
        if isinstance(last, Post) and record and record.may_grow and record.line == last.source_line:
            return replace(state, resume_line=last.source_line, unfinished_post=last.post_id)
        return replace(state, resume_line=reader.next_line, watermark=reader.watermark)


def _unread(state: FileState, before: FileState | None) -> FileState:
    return replace(state, options=before.options, series=before.series) if before else state


def _unchanged(state: FileState, before: FileState) -> ReadResult:
    """The result for a file that was only touched, or is a copy."""
    same = replace(before, path=state.path, modified=state.modified, former_options=None)
    same = replace(same, author_hash=state.author_hash, nickname_hash=state.nickname_hash)
    if before.path == state.path:
        return ReadResult(same)
    return ReadResult(replace(same, status=COPY), f"The same bytes as {before.path}.")


def _failed(result: ReadResult, failure: Unreadable, source: Source, after: int = 0) -> Iterator[Reject | ReadResult]:
    # Crawlers keep notes, word lists and settings beside their dumps.
    name = source.path.rpartition("/")[2]
    is_stray = (source.suffix == ".txt" or "config" in name or "word_freq" in name) and not source.named
    result = replace(result, withdrawn=0)
    if isinstance(failure, NotPosts) or (failure.reason == "unknown_layout" and is_stray):
        yield replace(result, state=replace(result.state, status=SKIPPED), note=str(failure).partition("\n")[0])
    else:
        yield Reject.of(after + 1, failure.reason, result.state.digest)
        reasons = result.reasons | {failure.reason: result.reasons.get(failure.reason, 0) + 1}
        yield replace(result, state=replace(result.state, status=UNREADABLE), note=str(failure), reasons=reasons)
