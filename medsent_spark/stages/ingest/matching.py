"""Gives each local record the id of the stored post that it is a version of.

A post keeps its first id for good. The ids of its later versions are its `aliases`.
"""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medsent_spark.stages.ingest.edits import COMPARED_CHARACTERS, Facts, edited_pairs
from medsent_spark.stages.ingest.merging import Standing


def by_alias(records: DataFrame, stored: DataFrame) -> DataFrame:
    """The records, each with the id of the post that has its id as an alias, if one does."""
    aliases = stored.select(F.explode("aliases").alias("post_id"), F.col("post_id").alias("owner"))
    return (
        records.join(aliases.groupBy("post_id").agg(F.min("owner").alias("owner")), "post_id", "left")
        .withColumn("post_id", F.coalesce("owner", "post_id"))
        .drop("owner")
    )


def by_format_1_id(records: DataFrame, stored: DataFrame) -> DataFrame:
    """The records, of which one for each post of format 1 takes that post over."""
    old = stored.where("version is null").select(
        F.col("post_id").alias("format_1_id"),
        F.col("text_hash").alias("old_text"),
        F.col("series").alias("old_series"),
        F.col("created_at").alias("old_date"),
    )
    # A bare id such as 20240001 may be another hospital's. A hashed one vouches for the content.
    is_same = """text_hash = old_text or earlier_series = old_series or format_1_id rlike '-[0-9a-f]{8}$|derived-'
        or (created_at = old_date and second(created_at) > 0)"""
    claims = _unknown(records.where("format_1_id is not null"), stored).join(old, "format_1_id").where(is_same)
    best = F.min(F.struct((F.col("text_hash") != F.col("old_text")).alias("differs"), "source_line", "post_id"))
    pairs = claims.groupBy("format_1_id").agg(best.alias("best"))
    return _taking_over(records, pairs.select("best.post_id", F.col("format_1_id").alias("owner")), Standing.EDIT)


def by_edit(records: DataFrame, stored: DataFrame, files: DataFrame) -> DataFrame:
    """The records, of which those that `edits` pairs with a stored post take it over.

    `files` has a row for each file that was read whole and each series that it may be a version of.
    """
    local = records.where("record_number is not null or format_1_id is not null").join(
        files.select("source_file"), "source_file", "semi"
    )
    vanished = (
        stored.where("record_number is not null")
        .drop("source_file")
        .join(F.broadcast(files), "series")
        .join(records.select("source_file", "post_id"), ["source_file", "post_id"], "anti")
    )

    old, new = _facts(vanished, "is_new_version"), _facts(_unknown(local, stored))
    pairs = old.groupBy("file").cogroup(new.groupBy("file")).applyInArrow(_pairs, "post_id string, owner string")
    return _taking_over(records, pairs, Standing.REPLACEMENT)


def _pairs(vanished: pa.Table, appeared: pa.Table) -> pa.Table:
    pairs: dict[str, str] = {}
    if len(vanished) and len(appeared):
        old, new = (map(Facts, *side.select(Facts._fields).to_pydict().values()) for side in (vanished, appeared))
        pairs = dict(edited_pairs(old, new, vanished["is_new_version"][0].as_py()))
    return pa.table(
        {"post_id": pa.array(list(pairs), pa.string()), "owner": pa.array(list(pairs.values()), pa.string())}
    )


def _facts(posts: DataFrame, *more: str) -> DataFrame:
    whose = F.xxhash64(*(F.coalesce(name, F.lit("")) for name in ("author_hash", "hospital", "department", "doctor")))
    return posts.select(
        F.concat("source_file").alias("file"),
        "post_id",
        F.coalesce("record_number", F.lit("")).alias("number"),
        F.col("source_line").alias("line"),
        F.unix_seconds("created_at").alias("date"),
        "text_hash",
        F.substring("text", 1, COMPARED_CHARACTERS).alias("opening"),
        whose.alias("whose"),
        F.col("author_hash").isNotNull().alias("has_author"),
        *more,
    )


def _unknown(records: DataFrame, stored: DataFrame) -> DataFrame:
    return records.join(stored.select("post_id"), "post_id", "anti")


def _taking_over(records: DataFrame, pairs: DataFrame, standing: Standing) -> DataFrame:
    is_paired = F.col("owner").isNotNull()
    return (
        records.join(pairs.groupBy("post_id").agg(F.min("owner").alias("owner")), "post_id", "left")
        .withColumns(
            {
                "alias": F.when(is_paired, F.col("post_id")).otherwise(F.col("alias")),
                "claim": F.when(is_paired, F.lit(int(standing))).otherwise(F.col("claim")),
                "post_id": F.coalesce("owner", "post_id"),
            }
        )
        .drop("owner")
    )
