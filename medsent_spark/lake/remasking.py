"""Brings what format 1 stored under the masks, paths and rules of format 2. Every step can be repeated."""

import hashlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medsent_spark.lake import tables
from medsent_spark.lake.changes import PostsState, next_batch
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.topic_store import forget
from medsent_spark.privacy.hashes import keyed_hash, safe_id, text_hash
from medsent_spark.privacy.paths import PrivatePaths
from medsent_spark.readers.dates import CLOCK_TOLERANCE
from medsent_spark.settings import FileRule, Settings, merged
from medsent_spark.text.redact import redact
from medsent_spark.text.regions import region_name
from medsent_spark.text.tokenizer import tokenizer_for

_ONE_USERS_LAYOUTS = ("weiboSpider", "weibo-crawler")
_MASKED = ("post_id", "text", "hospital", "department", "doctor", "keyword", "region")


def remask(lake: Lake, settings: Settings, key: bytes) -> None:
    files = lake.records(tables.FILES)
    paths = PrivatePaths(key, (row["path"] for row in files))
    if not lake.is_empty(tables.POSTS) or not lake.is_empty(tables.REJECTED):
        renames = lake.small_table(_renames(files, paths, key), "source_file shown path_author path_nickname")
        if not lake.is_empty(tables.REJECTED):
            rejected = lake.read(tables.REJECTED).join(F.broadcast(renames), "source_file", "left")
            lake.overwrite(tables.REJECTED, rejected.withColumn("source_file", F.coalesce("shown", "source_file")), {})
        if not lake.read(tables.POSTS).where("series is null").isEmpty():
            _remask_posts(lake, settings, key, renames)
    # The ledger goes last, since the steps before it learn the clear paths from it.
    runs = lake.records(tables.RUNS)
    lake.put(tables.RUNS, [_without_paths(run, files, paths) for run in runs])
    rules = {run["settings"]: None for run in sorted(runs, key=lambda run: run["started_at"], reverse=True)}
    rule_lists = [_rules(settings) for settings in rules]
    lake.put(tables.FILES, [_file_row(row, paths, key, rule_lists) for row in files], lake.state(tables.FILES))


def _renames(files: list[dict[str, Any]], paths: PrivatePaths, key: bytes) -> list[tuple]:
    layouts = {row["path"]: row["layout"] for row in files if row["layout"]}
    return [
        (
            path,
            paths.shown(path),
            *(_author(path, paths, key) if layouts.get(path) in _ONE_USERS_LAYOUTS else (None, None)),
        )
        for path in {row["path"] for row in files} | {""}
    ]


def _author(path: str, paths: PrivatePaths, key: bytes) -> list[str | None]:
    return [keyed_hash(key, name) if name else None for name in paths.author(path)]


def _remask_posts(lake: Lake, settings: Settings, key: bytes, renames: DataFrame) -> None:
    posts = _masked(lake.read(tables.POSTS), settings, key).join(F.broadcast(renames), "source_file", "left").persist()
    is_future = F.coalesce(F.col("created_at") > F.lit(datetime.now(UTC) + CLOCK_TOLERANCE), F.lit(False))
    has_changed, batch = F.col("new.has_changed") | is_future, next_batch(lake)
    rows = posts.withColumns(
        {
            **{name: F.col(f"new.{name}") for name in _MASKED},
            **{name: F.coalesce(f"new.{name}", name) for name in ("text_hash", "tokens", "tokenizer_version")},
            **{name: F.when(~is_future, F.col(name)) for name in ("created_at", "day", "year")},
            **dict.fromkeys(("source_file", "series"), F.coalesce("shown", "source_file")),
            "date_precision": F.when(is_future, 0).otherwise(F.col("date_precision")),
            "author_hash": F.coalesce("author_hash", "path_author"),
            "nickname_hash": F.coalesce("nickname_hash", "path_nickname"),
            "record_number": F.when(F.col("post_id").contains("derived-"), ""),
            "batch": F.when(has_changed, batch).otherwise(F.col("batch")).cast("long"),
        }
    )
    try:
        # The posts go last: they are what a second attempt works the rest out from.
        _follow_changes(lake, posts.where("new.has_changed"), rows, key)
        revised = [first for (first,) in posts.where(has_changed).select("first_batch").distinct().collect()]
        state = PostsState.of(lake).after(batch, revised) if revised else lake.state(tables.POSTS)
        lake.overwrite(tables.POSTS, rows, state)
    finally:
        posts.unpersist()


def _masked(posts: DataFrame, settings: Settings, key: bytes) -> DataFrame:
    """The posts with a struct `new`. Its hash and tokens are null where the text stays as it is."""
    text = settings.text.resolved()
    derived = ("text_hash", "tokens", "tokenizer_version")

    @F.pandas_udf(", ".join(f"{name} string" for name in (*_MASKED, *derived)) + ", has_changed boolean")  # type: ignore[call-overload]
    def mask(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for old in batches:
            new = pd.DataFrame({name: old[name].map(redact, na_action="ignore") for name in _MASKED[1:]}, dtype=object)
            new["region"] = new.region.map(lambda spelt: region_name(spelt) or None, na_action="ignore")
            new["post_id"] = old.post_id.where(old.source == "weibo", old.post_id.map(lambda each: safe_id(key, each)))
            texts = new.text[new.text != old.text]
            new["text_hash"] = texts.map(text_hash).astype(object)
            new["tokens"] = pd.Series(tokenizer_for(text).segment(texts), texts.index, dtype=object)
            new["tokenizer_version"] = pd.Series(text.version, texts.index, dtype=object)
            new = new.astype(object).where(new.notna(), None)
            yield new.assign(has_changed=(new[[*_MASKED]].fillna("") != old[[*_MASKED]].fillna("")).any(axis=1))

    return posts.withColumn("new", mask.asNondeterministic()(F.struct("source", *_MASKED)))


def _follow_changes(lake: Lake, changed: DataFrame, remasked: DataFrame, key: bytes) -> None:
    """Bring the tables that quote posts, or name them, into line with those that have changed."""
    renamed = changed.where("new.post_id != post_id").select(*tables.POSTS.key)
    for table in (tables.SCORES, tables.POST_TOPICS):
        if not lake.is_empty(table) and not renamed.isEmpty():
            lake.delete(table, renamed)  # they are scored again under their new ids
    if labels := lake.records(tables.LABELS):
        labelled = changed.where(F.col("post_id").isin([row["post_id"] for row in labels]))
        new = {
            (post.collection, post.post_id, post.text_hash): {
                "post_id": post.new.post_id,
                "text_hash": post.new.text_hash or post.text_hash,
            }
            for post in labelled.collect()
        }
        lake.put(
            tables.LABELS, [row | new.get((row["collection"], row["post_id"], row["text_hash"]), {}) for row in labels]
        )
    lost = changed.select(F.explode(F.array_except(F.split("tokens", " "), F.split("new.tokens", " "))))
    orphans = forget(lake, (), {word for (word,) in lost.distinct().collect()}, remasked)
    for table in (tables.TOPIC_MODELS, tables.TOPICS, tables.ALERTS):
        if rows := lake.records(table):
            lake.put(table, [_with_masked_examples(row, orphans, key) for row in rows], lake.state(table))


def _with_masked_examples(row: dict[str, Any], orphans: set[str], key: bytes) -> dict[str, Any]:
    masked = {
        "example_texts": row["example_texts"] and list(map(redact, row["example_texts"])),
        "example_post_ids": row["example_post_ids"] and [safe_id(key, each) for each in row["example_post_ids"]],
    }
    # `measure` fills these in again.
    words = {
        name: ["" if word in orphans else word for word in row[name]] for name in ("keywords", "words") if row.get(name)
    }
    return row | masked | words


def _without_paths(run: dict[str, Any], files: list[dict[str, Any]], paths: PrivatePaths) -> dict[str, Any]:
    summary = json.loads(run["summary"])
    summary.get("ingest", {}).pop("notes", None)  # each is in the ledger too
    error = run["error"]
    if error and "/" in error:
        for path in sorted({row["path"] for row in files if row["path"] in error}, key=len, reverse=True):
            error = error.replace(path, paths.shown(path))
    return run | {"summary": json.dumps(summary, ensure_ascii=False), "error": error}


def _file_row(row: dict[str, Any], paths: PrivatePaths, key: bytes, rule_lists: list[list[FileRule]]) -> dict[str, Any]:
    if row["series"] is not None:
        return row
    path, options = paths.shown(row["path"]), _options(row["path"], row["options"], rule_lists)
    original = row["note"].removeprefix("The same bytes as ").removesuffix(".")
    return row | {
        "path": path,
        "series": path,
        "note": f"The same bytes as {paths.shown(original)}." if row["status"] == "copy" else redact(row["note"]),
        "header": [redact(name) for name in row["header"]],
        "options": json.dumps(options or {}, ensure_ascii=False, sort_keys=True),
        "hints_used": [name for name in ("encoding", "day_first") if name in (options or {})],
        # Format 1's readers passed records over, so a file is read once more, unless nobody knows how it was read.
        "revision": row["revision"] + (options is None),
        **dict(zip(("author_hash", "nickname_hash"), _author(row["path"], paths, key), strict=True)),
    }


def _rules(run_settings: str) -> list[FileRule]:
    ingest = json.loads(run_settings)["ingest"]
    return [FileRule(**rule) for rule in (*ingest["files"], ingest["every_file"])]


def _options(path: str, digest: str, rule_lists: list[list[FileRule]]) -> dict[str, Any] | None:
    """Format 1 kept only a digest of a file's options. The options themselves are in the settings of some run."""
    if not digest:
        return {}
    for rules in rule_lists:
        options = merged(*(rule.choices for rule in rules if rule.applies_to(path)))
        options.pop("crawl_date", None)
        chosen = (sorted(options.get("columns", {}).items()), *map(options.get, ("header", "encoding", "day_first")))
        if hashlib.sha256(repr(chosen).encode()).hexdigest()[:12] == digest:
            return options
    return None
