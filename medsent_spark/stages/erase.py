"""Removes posts, and all that was made of their text, from the lake."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medsent_spark.errors import MedsentError
from medsent_spark.lake import tables
from medsent_spark.lake.changes import remove_posts
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.opening import open_posts
from medsent_spark.lake.topic_store import forget
from medsent_spark.privacy.hashes import (
    DISTINCTIVE_LENGTH,
    author_hashes,
    is_shared_name,
    post_digest,
    safe_id,
    text_digest,
)
from medsent_spark.readers.ids import is_row_number, stated_id
from medsent_spark.readers.layouts import OTHER_PLATFORMS
from medsent_spark.settings import Settings


def erase(lake: Lake, settings: Settings, post_ids: Sequence[str], authors: Sequence[str]) -> dict[str, Any]:
    """Erase in every collection. `authors` are user ids or nicknames. Safe to run again if it is cut off."""
    lake.require()
    key, posts = open_posts(lake, settings), lake.read(tables.POSTS)
    names = [author.strip().removeprefix("@") for author in authors]
    if any(map(is_shared_name, names)):
        raise MedsentError(
            "An --author is a masked name or a placeholder, which many people share. "
            "Give the user's id, or name their posts with --post. Nothing was erased."
        )
    ids = sorted({spelling for given in post_ids for spelling in _spellings(given, key)})
    users, nicknames = _same_authors(lake, posts, {each for name in names for each in author_hashes(key, name)})
    is_doomed = F.coalesce(_has_id(ids) | _is_by(users, nicknames), F.lit(False))
    doomed = posts.where(is_doomed)
    found = doomed.select("post_id", "aliases", "record_number", "text", "text_hash", "tokens").collect()
    for number in post_ids:
        if len(sharing := sorted({post.post_id for post in found if post.record_number == number})) > 1:
            raise MedsentError(
                f"{number} is the number of several records: {', '.join(sharing[:10])}. Name one. Nothing was erased."
            )
    gone = {*ids, *(post_id for post in found for post_id in (post.post_id, *(post.aliases or ())))}
    local = [post for post in found if post.record_number is not None and len(post.text) >= DISTINCTIVE_LENGTH]

    # First the record, so that no later ingest brings them back. The posts go last, as they are
    # what a second attempt finds the rest by.
    digests = {
        *users,
        *(post_digest(key, each) for each in gone),
        *(text_digest(key, post.text_hash) for post in local),
    }
    digests -= set(lake.rows(tables.ERASED)["digest"].to_pylist())
    lake.put(
        tables.ERASED, [{"digest": digest, "erased_at": datetime.now(UTC)} for digest in sorted(digests)], append=True
    )
    if found:
        forget(lake, gone, {word for post in found for word in post.tokens.split()}, posts.where(~is_doomed))
        lake.put(tables.LABELS, [row for row in lake.records(tables.LABELS) if row["post_id"] not in gone])
        unexplained = dict.fromkeys(("words", "example_post_ids", "example_texts"))
        lake.put(tables.ALERTS, [row | unexplained for row in lake.records(tables.ALERTS)])
        remove_posts(lake, doomed)
    return {
        "posts": len(found),
        "notes": [] if found else ["No stored post matches. Any that arrives later is refused."],
    }


def _spellings(given: str, key: bytes) -> list[str]:
    """The post_ids that an id may stand for, as it is shown on its platform."""
    others = [] if is_row_number(given) else [f"{platform}-{given}" for platform in OTHER_PLATFORMS]
    return [given, stated_id(given, may_be_bid=True), safe_id(key, given), *others]


def _has_id(ids: list[str]) -> Column:
    # Every sheet has a row 1, so only a longer number names a record.
    numbers = [each for each in ids if each and not is_row_number(each)]
    return F.col("post_id").isin(ids) | F.col("record_number").isin(numbers) | _holds_any("aliases", ids)


def _same_authors(lake: Lake, posts: DataFrame, named: set[str]) -> tuple[set[str], set[str]]:
    """The hashes of those named and of the user ids that have gone by their names; and of those users' nicknames."""

    def pairs(users: set[str]) -> set[tuple[str, str]]:
        in_paths = {(row["author_hash"], row["nickname_hash"]) for row in files}
        names = F.concat(F.array("nickname_hash"), F.coalesce("former_nickname_hashes", F.array()))
        in_posts = posts.where(_is_by(users, set())).select("author_hash", F.explode(names)).distinct().collect()
        return {(user, name) for user, name in (*in_paths, *in_posts) if user and name and {user, name} & users}

    if not named:
        return set(), set()
    files = lake.records(tables.FILES)
    users = named | {user for user, _ in pairs(named)}
    return users, {name for _, name in pairs(users)}


def _is_by(users: set[str], nicknames: set[str]) -> Column:
    """Someone else may since have taken one of the `nicknames`, so they count only where a post has no user id."""
    hashes = sorted(users)
    is_named = F.col("author_hash").isin(hashes) | F.col("nickname_hash").isin(hashes)
    return is_named | _holds_any("former_nickname_hashes", hashes) | F.col("author_hash").isin(sorted(nicknames))


def _holds_any(column: str, wanted: list[str]) -> Column:
    return F.exists(column, lambda each: each.isin(wanted))
