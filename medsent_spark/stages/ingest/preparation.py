"""The columns that the lake's settings derive from a post: its day, its tokens, and whether it counts."""

from collections.abc import Iterator

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medsent_spark.text.relevance import Relevance
from medsent_spark.text.settings import TextSettings
from medsent_spark.text.tokenizer import tokenizer_for


def with_calendar(posts: DataFrame, time_zone: str) -> DataFrame:
    """The posts with their day and year in the lake's zone, whatever the session's."""
    local = F.convert_timezone(F.current_timezone(), F.lit(time_zone), F.col("created_at").cast("timestamp_ntz"))
    return posts.withColumns({"day": local.cast("date"), "year": F.year(local)})


def with_tokens(posts: DataFrame, text: TextSettings, relevance: Relevance) -> DataFrame:
    """The posts segmented, and marked with the reason, if any, that keeps each out of the figures."""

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
