"""Topic models as rows of the lake, and which of them serves each year."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import TOPIC_MODELS
from medsent_spark.topics.model import TopicModel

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


def year_key(year: Year) -> str:
    """As a key in a commit's state."""
    return f"{year[0]}/{year[1]}"


def year_of(key: str) -> Year:
    collection, _, year = key.rpartition("/")
    return collection, int(year)
