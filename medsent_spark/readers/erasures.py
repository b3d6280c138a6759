"""Keeps erased posts and authors from coming back with a replayed dump."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import replace

from medsent_spark.readers.identity import keyed_hash
from medsent_spark.readers.ledger import Entry
from medsent_spark.readers.posts import Post
from medsent_spark.readers.records import Reject

ERASED = "erased"


def post_digest(key: bytes, post_id: str) -> str:
    return keyed_hash(key, "post", post_id)


def screened(items: Iterable[Post | Reject | Entry], key: bytes, erased: Set[str]) -> Iterator[Post | Reject | Entry]:
    """One file's items, with its erased posts turned into rejects that no gate holds against it."""
    if not erased:
        yield from items
        return
    count = 0
    for item in items:
        if isinstance(item, Post) and not erased.isdisjoint(
            (item.author_hash, item.nickname_hash, post_digest(key, item.post_id))
        ):
            count += 1
            yield Reject(item.source_line, ERASED, "")
        elif isinstance(item, Entry):
            yield replace(item, kept=item.kept - count, rejected=item.rejected + count, excused=item.excused + count)
        else:
            yield item
