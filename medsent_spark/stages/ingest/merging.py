"""Many records of one post to one row.

Records of equal standing merge by a minimum or a maximum, so their order does not matter. An edit outranks what is
stored, and what an edit has superseded never comes back from an old copy.
"""

from enum import IntEnum

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from medsent_spark.readers.dates import ROUGH
from medsent_spark.readers.options import COUNTS


class Standing(IntEnum):
    """How a record ranks against the stored post, best first."""

    REPLACEMENT = 0  # it is the post, empty cells and all
    EDIT = 1  # whatever it states wins
    EQUAL = 2
    SUPERSEDED = 3


_EDITABLE = ["stars", "hospital", "department", "doctor"]
_OF_THE_CRAWL = ["author_hash", "nickname_hash", "region", "keyword"]  # may differ between two crawls of one version
# A change in the content makes the later stages redo the post. A change in the rest does not.
_CONTENT = [
    "text_hash",
    "is_cut_short",
    "created_at",
    "date_precision",
    "source",
    "is_bare_repost",
    *_EDITABLE,
    *_OF_THE_CRAWL,
]
_SETS = ["hashtags", "former_nickname_hashes", "aliases", "superseded"]
_OF_THE_RECORD = ["record_number", "version", "series"]
_SHARED = ["post_id", "text", *_CONTENT, *COUNTS, "hashtags", *_OF_THE_RECORD, "source_file", "source_line"]


def merged(incoming: DataFrame, stored: DataFrame | None) -> DataFrame:
    """One row for each post that is new or that the records change.

    `batch` is null where the content is new or has changed, and `first_batch` where the post is new.
    """
    repeated = incoming.groupBy("post_id").count().where("count > 1").select("post_id")
    contested = repeated if stored is None else repeated.union(stored.select("post_id"))
    # Most records are the only one of a new post, and merging costs several times as much as passing them on.
    alone = incoming.repartition("post_id").join(contested, "post_id", "anti").select(*_SHARED)
    records = incoming.join(contested, "post_id", "semi")
    posts = _merged_among_themselves(records) if stored is None else _merged_with_stored(records, stored)
    return posts.unionByName(alone, allowMissingColumns=True)


def _merged_with_stored(incoming: DataFrame, stored: DataFrame) -> DataFrame:
    aliases = F.when(F.col("alias").isNotNull(), F.array("alias")).alias("aliases")
    records = _ranked(incoming, stored).select(*_SHARED, "standing", aliases)
    own = stored.select(*_SHARED, *_SETS[1:], "batch", "first_batch", F.lit(int(Standing.EQUAL)).alias("standing"))
    is_stored = F.col("first_batch").isNotNull()
    before = F.struct(
        *(_fingerprint(names).alias(kind) for kind, names in (("content", _CONTENT), ("rest", [*COUNTS, *_SETS]))),
        *("batch", "first_batch", "version", "superseded", "source_file", "source_line"),
    )
    best = (
        records.unionByName(own, allowMissingColumns=True)
        .groupBy("post_id")
        .agg(
            *_best_fields(is_stored),
            F.max(F.when(is_stored, before)).alias("before"),
            _union("aliases").alias("aliases"),
            F.flatten(F.collect_list("former_nickname_hashes")).alias("earlier_nicknames"),
        )
    )
    posts = _unpacked(best, "before", "aliases", "earlier_nicknames")
    is_edited = (F.col("standing") < Standing.EQUAL.value) & (F.col("before.version") != F.col("version"))
    superseded = F.array_union(F.coalesce("before.superseded", F.array()), F.array("before.version"))
    posts = posts.withColumns(
        {
            "superseded": F.when(is_edited, F.array_remove(superseded, F.col("version"))).otherwise(
                F.col("before.superseded")
            ),
            "former_nickname_hashes": _former_nicknames(F.concat("nicknames", "earlier_nicknames")),
        }
    )
    has_same_content = F.col("before.content").eqNullSafe(_fingerprint(_CONTENT))
    # A post of format 1 has no version until its record is read again.
    is_same = has_same_content & (F.col("before.rest") == _fingerprint([*COUNTS, *_SETS]))
    is_same &= F.col("before.version").isNotNull()
    keeps_origin = has_same_content & (F.col("standing") >= Standing.EQUAL.value)
    origin = {
        name: F.when(keeps_origin, F.col(f"before.{name}")).otherwise(F.col(name))
        for name in ("source_file", "source_line")
    }
    batches = {"batch": F.when(has_same_content, F.col("before.batch")), "first_batch": F.col("before.first_batch")}
    return posts.where(~is_same).withColumns(origin | batches).select(*_SHARED, *_SETS[1:], *batches)


def _merged_among_themselves(records: DataFrame) -> DataFrame:
    records = records.withColumn("standing", F.lit(Standing.EQUAL.value))
    posts = _unpacked(records.groupBy("post_id").agg(*_best_fields(F.lit(False))))
    return posts.select(
        *_SHARED,
        _former_nicknames(F.col("nicknames")).alias("former_nickname_hashes"),
        F.lit(None).cast("array<string>").alias("aliases"),
        F.lit(None).cast("array<long>").alias("superseded"),
        *(F.lit(None).cast("long").alias(name) for name in ("batch", "first_batch")),
    )


def _ranked(incoming: DataFrame, stored: DataFrame) -> DataFrame:
    """The records with their `standing`."""
    known = ("version", "superseded", "series", "source_file", "is_cut_short")
    records = incoming.join(
        stored.select("post_id", F.struct(*known, (F.col("text") != "").alias("has_text")).alias("post")),
        "post_id",
        "left",
    )
    is_current = F.col("version").eqNullSafe(F.col("post.version"))
    files_with_current = F.collect_set(F.when(is_current, F.col("source_file"))).over(Window.partitionBy("post_id"))
    is_origin = F.col("post.source_file") == F.col("source_file")
    is_same_series = is_origin | F.col("post.series").isin(F.col("series"), F.col("earlier_series"))
    is_whole = (~F.col("is_cut_short") | F.col("post.is_cut_short")) & ((F.col("text") != "") | ~F.col("post.has_text"))
    # A file that holds both the stored version and another has crawled the post twice, and has not been edited.
    is_edit = is_same_series & is_whole & ~F.array_contains(files_with_current, F.col("source_file"))
    was_superseded = F.array_contains("post.superseded", F.col("version"))
    standing = (
        F.when(F.col("claim").isNotNull(), F.col("claim"))
        .when(is_same_series & F.col("is_reinterpreted"), Standing.REPLACEMENT.value)
        .when(was_superseded & ~(is_edit & is_origin), Standing.SUPERSEDED.value)
        .when(is_edit, Standing.EDIT.value)
        .otherwise(Standing.EQUAL.value)
    )
    return records.withColumn("standing", standing)


def _best_fields(is_stored: Column) -> list[Column]:
    standing, text = F.col("standing"), F.col("text")
    is_replacement = standing == Standing.REPLACEMENT.value
    unless_replaced = F.when(standing == Standing.EDIT.value, Standing.EQUAL.value).otherwise(standing)

    def first(name: str, rank: Column) -> Column:
        return F.min(
            F.when(F.col(name).isNotNull() | is_replacement, F.struct(rank.alias("rank"), F.col(name).alias("value")))
        ).alias(name)

    # A whole text beats one cut short, and then the longer wins.
    best_first: list[Column | str] = [
        standing,
        (text == "").alias("is_empty"),
        "is_cut_short",
        (-F.length(text)).alias("shortness"),
        "text_hash",
        (~F.col("is_bare_repost")).alias("has_own_words"),
    ]
    ties = [
        F.col("version").isNull().alias("is_format_1"),
        (-F.coalesce(F.array_size("hashtags"), F.lit(0))).alias("fewer_hashtags"),
        (~is_stored).alias("is_incoming"),
    ]
    is_stated = F.col("date_precision") > ROUGH  # 昨天 in a later crawl is no correction
    date_rank = (
        F.when(F.col("created_at").isNull(), len(Standing))
        .when(is_stated, standing)
        .otherwise(unless_replaced)
        .alias("rank")
    )
    return [
        F.min(F.struct(*best_first, *ties, *_OF_THE_RECORD, "hashtags", "text")).alias("fullest"),
        F.min(F.when(~is_stored, F.struct(*best_first, "source_file", "source_line"))).alias("origin"),
        F.min(F.struct(date_rank, (-F.col("date_precision")).alias("roughness"), "created_at")).alias("exactest"),
        F.max(F.struct((-standing).alias("rank"), "source")).alias("platform"),
        *(first(name, standing) for name in _EDITABLE),
        *(
            first(name, F.when(F.col("version").isNull(), Standing.SUPERSEDED.value).otherwise(unless_replaced))
            for name in _OF_THE_CRAWL
        ),
        *(F.max(name).alias(name) for name in COUNTS),
        F.collect_set("nickname_hash").alias("nicknames"),
    ]


def _unpacked(best: DataFrame, *more: str) -> DataFrame:
    return best.select(
        "post_id",
        *(f"fullest.{name}" for name in ("standing", "text", "text_hash", "is_cut_short", "hashtags", *_OF_THE_RECORD)),
        (~F.col("fullest.has_own_words")).alias("is_bare_repost"),
        "exactest.created_at",
        (-F.col("exactest.roughness")).alias("date_precision"),
        "platform.source",
        *(F.col(f"{name}.value").alias(name) for name in (*_EDITABLE, *_OF_THE_CRAWL)),
        "origin.source_file",
        "origin.source_line",
        *COUNTS,
        "nicknames",
        *more,
    )


def _former_nicknames(nicknames: Column) -> Column:
    """An author is erased under any of the nicknames that a post was crawled with."""
    return _sorted_or_null(F.array_except(nicknames, F.array("nickname_hash")))


def _union(name: str) -> Column:
    return _sorted_or_null(F.array_distinct(F.flatten(F.collect_list(name))))


def _sorted_or_null(items: Column) -> Column:
    return F.when(F.size(items) > 0, F.sort_array(items))


def _fingerprint(names: list[str]) -> Column:
    # xxhash64 passes over nulls, so each column is told apart by name.
    return F.xxhash64(*(part for name in names for part in (F.lit(name), F.col(name))))
