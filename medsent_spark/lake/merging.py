"""Many records of one post to one row. Every rule is a minimum or a maximum, so order does not matter."""

from collections.abc import Iterator

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medsent_spark.text.relevance import Relevance
from medsent_spark.text.settings import TextSettings
from medsent_spark.text.tokenizer import tokenizer_for

_TEXT = ["text", "text_hash", "is_cut_short"]
_LEAST = ["author_hash", "nickname_hash", "stars", "hospital", "department", "doctor", "region", "keyword"]
CONTENT = [*_TEXT, "created_at", "date_precision", "source", "is_bare_repost", *_LEAST]


def merged(incoming: DataFrame, stored: DataFrame | None) -> DataFrame:
    """One row for each post that is new or that the incoming records improve. A new one has no first_batch."""
    records = incoming.select(
        "post_id", *CONTENT, "source_file", "source_line", F.lit(None).cast("long").alias("first_batch")
    )
    if stored is not None:
        records = records.unionByName(stored.select(records.columns))
    is_stored, text = F.col("first_batch").isNotNull(), F.col("text")
    # A whole text beats one cut short, and then the longer wins. The source is the best incoming record.
    best_first: list[Column | str] = [
        (text == "").alias("is_empty"),
        "is_cut_short",
        (-F.length(text)).alias("shortness"),
        "text_hash",
        (~F.col("is_bare_repost")).alias("has_own_words"),
    ]
    best = records.groupBy("post_id").agg(
        F.min(F.struct(*best_first, "text")).alias("fullest"),
        F.min(F.when(~is_stored, F.struct(*best_first, "source_file", "source_line"))).alias("origin"),
        F.min(F.struct((-F.col("date_precision")).alias("roughness"), "created_at")).alias("exactest"),
        F.max("source").alias("source"),
        *(F.min(name).alias(name) for name in _LEAST),
        F.max("first_batch").alias("first_batch"),
        F.max(F.when(is_stored, _fingerprint())).alias("stored_fingerprint"),
    )
    posts = best.select(
        "post_id",
        *(F.col(f"fullest.{name}") for name in _TEXT),
        "exactest.created_at",
        (-F.col("exactest.roughness")).alias("date_precision"),
        "source",
        (~F.col("fullest.has_own_words")).alias("is_bare_repost"),
        *_LEAST,
        "origin.source_file",
        "origin.source_line",
        "first_batch",
        "stored_fingerprint",
    )
    return posts.where(~F.col("stored_fingerprint").eqNullSafe(_fingerprint())).drop("stored_fingerprint")


def with_calendar(posts: DataFrame, time_zone: str) -> DataFrame:
    """The day and year in the lake's zone, whatever the session's."""
    local = F.convert_timezone(F.current_timezone(), F.lit(time_zone), F.col("created_at").cast("timestamp_ntz"))
    return posts.withColumns({"day": local.cast("date"), "year": F.year(local)})


def with_tokens(posts: DataFrame, text: TextSettings, relevance: Relevance) -> DataFrame:
    """Segmented, and marked with the reason, if any, for which the post stays out of the figures."""

    @F.pandas_udf("tokens string, rule string")  # type: ignore[call-overload]
    def prepare(batches: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        for texts in batches:
            segmented = tokenizer_for(text).segment(texts)
            yield pd.DataFrame(
                {"tokens": segmented, "rule": [relevance.exclusion(tokens) for tokens in segmented]}, dtype=object
            )

    columns = {
        "tokens": F.col("prepared.tokens"),
        "tokenizer_version": F.lit(text.version),
        "excluded": F.when(F.col("is_bare_repost"), "bare_repost").otherwise(F.col("prepared.rule")),
    }
    return posts.withColumn("prepared", prepare.asNondeterministic()("text")).withColumns(columns).drop("prepared")


def _fingerprint() -> Column:
    # xxhash64 passes over nulls, so each column is told apart by name.
    return F.xxhash64(*(part for name in CONTENT[1:] for part in (F.lit(name), F.col(name))))
