"""Removes posts, and all that was made of their text, from the lake and its history."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medsent_spark.lake import tables
from medsent_spark.lake.changes import remove_posts
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.opening import open_posts
from medsent_spark.lake.topic_store import Row, fields_of, model_of
from medsent_spark.readers.erasures import post_digest
from medsent_spark.readers.identity import keyed_hash, stated_id
from medsent_spark.settings import Settings


def erase(lake: Lake, settings: Settings, post_ids: Sequence[str], authors: Sequence[str]) -> dict[str, Any]:
    """In every collection. `authors` are user ids or nicknames. Safe to run again if it is cut off."""
    lake.require()
    key = open_posts(lake, settings)
    ids = sorted({*post_ids, *(stated_id(given, may_be_bid=True) for given in post_ids)})
    hashes = [keyed_hash(key, author.strip().removeprefix("@")) for author in authors]
    posts = lake.read(tables.POSTS)
    is_doomed = F.col("post_id").isin(ids) | F.col("author_hash").isin(hashes) | F.col("nickname_hash").isin(hashes)
    doomed = posts.where(is_doomed)
    found = doomed.select("post_id", "text", "tokens").collect()
    gone = {*ids, *(post.post_id for post in found)}

    # First the record, so that no later ingest brings them back. The posts go last, as they are
    # what a second attempt finds the rest by.
    recorded = set(lake.rows(tables.ERASED)["digest"].to_pylist())
    digests = {*hashes, *(post_digest(key, post_id) for post_id in gone)} - recorded
    lake.put(
        tables.ERASED, [{"digest": digest, "erased_at": datetime.now(UTC)} for digest in sorted(digests)], append=True
    )
    if found:
        words = {word for post in found for word in post.tokens.split()}
        _scrub_topic_models(lake, gone, words, posts.where(~F.coalesce(is_doomed, F.lit(False))))
        lake.put(tables.LABELS, [row for row in lake.records(tables.LABELS) if row["post_id"] not in gone])
        lake.put(
            tables.ALERTS,
            [
                row | {"words": None, "example_post_ids": None, "example_texts": None}
                for row in lake.records(tables.ALERTS)
            ],
        )
        remove_posts(lake, doomed)
    return {
        "posts": len(found),
        "notes": [] if found else ["No stored post matches. Any that arrives later is refused."],
    }


def _scrub_topic_models(lake: Lake, gone: Collection[str], words: set[str], remaining: DataFrame) -> None:
    """Drop the erased posts from the examples, and from the vocabularies any word that only they used."""
    rows = lake.records(tables.TOPIC_MODELS)
    suspects = words & {word for row in rows for word in row["words"]}
    used = remaining.select(F.explode(F.split("tokens", " ")).alias("word")).where(F.col("word").isin(sorted(suspects)))
    orphans = suspects - {word for (word,) in used.distinct().collect()}
    lake.put(tables.TOPIC_MODELS, [_scrubbed(row, gone, orphans) for row in rows])


def _scrubbed(row: Row, gone: Collection[str], words: set[str]) -> Row:
    kept = [place for place, post_id in enumerate(row["example_post_ids"]) if post_id not in gone]
    examples = {
        name: [row[name][place] for place in kept] for name in ("example_topics", "example_post_ids", "example_texts")
    }
    return row | examples | fields_of(model_of(row).without(words))
