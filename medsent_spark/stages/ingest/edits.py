"""Recognises an edited record that has no id to be known by.

When a file is read whole, some of its stored posts have *vanished* from it and some records have *appeared*. A crawler
that writes over its file does that too, so the two are paired only on evidence. A missed pair doubles a post, and a
wrong pair loses one, so the rules lean towards missing.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from medsent_spark.privacy.hashes import DISTINCTIVE_LENGTH
from medsent_spark.readers.ids import is_row_number
from medsent_spark.stages.ingest.post_ids import REPEAT

COMPARED_CHARACTERS = 120
_ALIKE = 0.6
_MOST_RIVALS = 50  # vanished posts with one key that a record is compared with


class Facts(NamedTuple):
    """What is compared of a local post or record."""

    post_id: str
    number: str  # the id or row number that it states, or ""
    line: int
    date: int | None  # in seconds
    text_hash: str
    opening: str
    whose: int  # a hash of its author, hospital, department and doctor
    has_author: bool


class _Rule(NamedTuple):
    key: Callable[[Facts], Hashable]  # what the two must share
    holds: Callable[[Facts, Facts], bool]  # of the vanished post and the record


def edited_pairs(
    vanished: Iterable[Facts], appeared: Iterable[Facts], is_new_version: bool
) -> Iterator[tuple[str, str]]:
    """Each edited record's id, with that of its post. `is_new_version`: the file kept many of its other records."""
    old, new = (
        list({each.post_id: each for each in sorted(side, key=lambda each: (each.line, each.post_id))}.values())
        for side in (vanished, appeared)
    )
    for rule in (*_IN_ANY_FILE, *(_IN_A_NEW_VERSION if is_new_version else ())):
        rivals: dict[Hashable, deque[Facts]] = defaultdict(deque)
        for post in old:
            rivals[rule.key(post)].append(post)
        unpaired = []
        for record in new:
            candidates = rivals.get(rule.key(record), deque())
            fitting = (post for post in islice(candidates, _MOST_RIVALS) if not _are_other_tickets(post, record))
            if earlier := next((post for post in fitting if rule.holds(post, record)), None):
                candidates.remove(earlier)
                yield record.post_id, earlier.post_id
            else:
                unpaired.append(record)
        old, new = [post for posts in rivals.values() for post in posts], unpaired


def _are_other_tickets(post: Facts, record: Facts) -> bool:
    """Row numbers shift when a sheet is sorted. Order and ticket numbers do not."""
    return post.number != record.number and all(
        each and not is_row_number(each) for each in (post.number, record.number)
    )


def _is_distinctive(post: Facts, _: Facts) -> bool:
    return len(post.opening) >= DISTINCTIVE_LENGTH


def _is_numbered(post: Facts, _: Facts) -> bool:
    return bool(post.number)


def _is_numbered_and_distinctive(post: Facts, record: Facts) -> bool:
    return _is_numbered(post, record) and _is_distinctive(post, record)


def _is_extended(post: Facts, record: Facts) -> bool:
    shorter, longer = sorted((post.opening, record.opening), key=len)
    return bool(post.number) and len(shorter) >= DISTINCTIVE_LENGTH and shorter.rstrip("。！!.") in longer


def _is_reworded(post: Facts, record: Facts) -> bool:
    return SequenceMatcher(None, post.opening, record.opening).ratio() >= _ALIKE


def _is_own_ticket(post: Facts, _: Facts) -> bool:
    return bool(post.number) and not is_row_number(post.number)


_IN_ANY_FILE = (
    _Rule(lambda each: (each.text_hash, each.date, each.whose), _is_distinctive),  # renumbered, or another cell changed
    _Rule(lambda each: (each.number, each.text_hash, each.whose), _is_numbered_and_distinctive),  # redated
    _Rule(lambda each: (each.number, each.text_hash, each.date), _is_numbered_and_distinctive),  # reassigned
    _Rule(
        lambda each: (each.number, each.date, each.whose), lambda *pair: _is_extended(*pair) or _is_own_ticket(*pair)
    ),
)
_IN_A_NEW_VERSION = (
    _Rule(lambda each: (each.text_hash, each.date, each.whose), lambda *_: True),
    _Rule(lambda each: (each.number, each.text_hash), _is_numbered),
    _Rule(lambda each: (each.number, each.date), _is_numbered),
    _Rule(lambda each: each.number, _is_own_ticket),
    # With no number, a record is known by a long text, or by its place.
    _Rule(lambda each: (each.text_hash, each.whose), _is_distinctive),
    _Rule(lambda each: (each.text_hash, each.date), _is_distinctive),
    _Rule(lambda each: (each.line, each.text_hash, each.whose), lambda *_: True),
    _Rule(lambda each: (each.line, each.text_hash, each.date), lambda *_: True),
    _Rule(lambda each: (each.line, each.date, each.whose), lambda *pair: pair[0].has_author or _is_reworded(*pair)),
    # Both the date and the words were corrected.
    _Rule(lambda each: (each.number, each.whose), lambda *pair: _is_numbered(*pair) and _is_reworded(*pair)),
    _Rule(lambda each: (each.line, each.whose), lambda *pair: pair[0].has_author and _is_reworded(*pair)),
    # When one of several identical records is edited, it is the last of them that seems to vanish.
    _Rule(
        lambda each: (each.date, each.whose), lambda post, record: REPEAT in post.post_id and record.line <= post.line
    ),
)
