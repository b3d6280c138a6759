"""Topic models as rows of the lake, and which of them serves each year."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import TOPIC_MODELS
from medsent_spark.topics.model import TopicModel

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Year = tuple[str, int]  # collection, year
Row = dict[str, Any]


def latest_rows(lake: Lake) -> dict[Year, Row]:
    return {(row["collection"], row["year"]): row for row in lake.records(TOPIC_MODELS)}


def serving(rows: Mapping[Year, Row], year: Year) -> Row | None:
    """The year's own model, or else the one it borrows: the latest before it."""
    candidates = [key for key in rows if key[0] == year[0] and key[1] <= year[1]]
    return rows[max(candidates)] if candidates else None


def model_of(row: Row) -> TopicModel:
    counts = np.frombuffer(row["counts"], "<f4").reshape(len(row["topic_ids"]), -1)
    return TopicModel(row["words"], counts, row["topic_ids"], row["sample_posts"], row["last_id"])


def fields_of(model: TopicModel) -> Row:
    return {
        "words": model.words,
        "counts": model.counts.astype("<f4").tobytes(),
        "topic_ids": model.topic_ids,
        "last_id": model.last_id,
        "sample_posts": model.sample_posts,
    }


def forget(lake: Lake, post_ids: Collection[str], words: set[str], posts: "DataFrame") -> set[str]:
    """Drop these posts from the examples. Drop and give those of the `words` that none of `posts` uses."""
    from pyspark.sql import functions as F

    rows = lake.records(TOPIC_MODELS)
    suspects = words & {word for row in rows for word in row["words"]}
    used = posts.select(F.explode(F.split("tokens", " ")).alias("word")).where(F.col("word").isin(sorted(suspects)))
    orphans = suspects - {word for (word,) in used.distinct().collect()}
    lake.put(TOPIC_MODELS, [_without(row, post_ids, orphans) for row in rows])
    return orphans


def _without(row: Row, post_ids: Collection[str], words: set[str]) -> Row:
    kept = [place for place, post_id in enumerate(row["example_post_ids"]) if post_id not in post_ids]
    examples = {
        name: [row[name][place] for place in kept] for name in ("example_topics", "example_post_ids", "example_texts")
    }
    return row | examples | fields_of(model_of(row).without(words))


def year_key(year: Year) -> str:
    """As a key in a commit's state."""
    return f"{year[0]}/{year[1]}"


def year_of(key: str) -> Year:
    collection, _, year = key.rpartition("/")
    return collection, int(year)
