"""The topic work that grows with the corpus, and so runs on executors."""

import pickle
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from medsent_spark.lake.topic_store import Row, Year, fields_of, model_of, year_key
from medsent_spark.topics.describe import typical_posts
from medsent_spark.topics.model import NO_TOPIC, TopicModel
from medsent_spark.topics.plan import FitSettings

YEAR_KEY = "concat(collection, '/', year)"


def in_years(years: Collection[Year]) -> Column:
    # The test on year alone is one that Delta can skip files by.
    return F.col("year").isin(sorted({year for _, year in years})) & F.expr(YEAR_KEY).isin(sorted(map(year_key, years)))


def eligible(posts: DataFrame) -> DataFrame:
    return posts.where("excluded is null and year is not null")


def fitted_rows(
    posts: DataFrame, plans: Mapping[Year, tuple[Row | None, bool]], settings: FitSettings, sample: int, min_posts: int
) -> dict[Year, Row]:
    """Fit the years side by side. A plan is the model to keep ids from, and whether to start from it.

    A year that proves too thin is missing from the result.
    """
    shared = posts.sparkSession.sparkContext.broadcast(dict(plans))

    def fit(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from medsent_spark.topics.fit import fit_topics

        if not (received := list(batches)):
            return
        for year, rows in pa.Table.from_batches(received).to_pandas().groupby(["collection", "year"]):
            before, warm = shared.value[year]
            model = (
                fit_topics(rows.tokens.tolist(), settings, model_of(before) if before else None, warm)
                if len(rows) >= min_posts
                else None
            )
            if model:
                fields = {"topic_model": model.version, **fields_of(model), **_examples(model, rows)}
                yield pa.record_batch({"fitted": [pickle.dumps(((year[0], int(year[1])), fields))]})

    numbers = F.create_map(*(F.lit(part) for number, year in enumerate(plans) for part in (year_key(year), number)))
    one_year_each = _sample(eligible(posts).where(in_years(plans)), sample).repartitionById(
        len(plans), numbers[F.expr(YEAR_KEY)]
    )
    return dict(pickle.loads(row.fitted) for row in one_year_each.mapInArrow(fit, "fitted binary").collect())


def assigned(posts: DataFrame, serving: Mapping[Year, Row | None]) -> DataFrame:
    """Each post with its topic, or the reason why it has none."""
    rows = {year_key(year): row for year, row in serving.items() if row}
    shared = posts.sparkSession.sparkContext.broadcast(rows)

    @F.pandas_udf("topic_id int, probability double, topic_model string")  # type: ignore[call-overload]
    def assign(batches: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.DataFrame]:
        models = {key: model_of(row) for key, row in shared.value.items()}
        for keys, tokens in batches:
            topics, probabilities, versions = (
                np.full(len(keys), NO_TOPIC),
                np.zeros(len(keys)),
                np.full(len(keys), None),
            )
            for key, at in keys.groupby(keys).indices.items():
                if key in models:
                    topics[at], probabilities[at] = models[key].assign(tokens.iloc[at].tolist())
                    versions[at] = shared.value[key]["topic_model"]
            yield pd.DataFrame({"topic_id": topics, "probability": probabilities, "topic_model": versions})

    found = assign.asNondeterministic()(F.when(F.col("excluded").isNull(), F.expr(YEAR_KEY)), "tokens")
    has_topic = F.col("found.topic_id") != NO_TOPIC
    reason = (
        F.when(F.col("excluded").isNotNull(), F.col("excluded"))
        .when(F.col("year").isNull(), "undated")
        .when(F.col("found.topic_model").isNull(), "thin_year")
        .when(~has_topic, "no_topic_words")
    )
    columns = {name: F.when(has_topic, F.col(f"found.{name}")) for name in ("topic_id", "probability")}
    return posts.withColumn("found", found).withColumns(
        {**columns, "reason": reason, "topic_model": F.col("found.topic_model")}
    )


def _sample(posts: DataFrame, size: int) -> DataFrame:
    """For each year, the distinct texts with the smallest hashes.

    That is a uniform sample which does not depend on order, changes little when posts are added,
    and holds a viral text once.
    """
    year = ["collection", "year"]
    texts = posts.groupBy(*year, F.conv(F.substring("text_hash", 1, 15), 16, 10).cast("long").alias("rank")).agg(
        F.min(F.xxhash64("post_id")).alias("pick")
    )
    chosen = texts.withColumn("place", F.row_number().over(Window.partitionBy(*year).orderBy("rank"))).where(
        F.col("place") <= size
    )
    picked = posts.withColumn("pick", F.xxhash64("post_id")).join(
        F.broadcast(chosen.select(*year, "pick")), [*year, "pick"], "semi"
    )
    return picked.select(*year, "post_id", "text", "tokens")


def _examples(model: TopicModel, rows: pd.DataFrame) -> Row:
    rows = rows.sort_values("post_id")
    pairs = [(topic, row) for topic, chosen in typical_posts(model, rows.tokens.tolist()).items() for row in chosen]
    return {
        "example_topics": [topic for topic, _ in pairs],
        "example_post_ids": [rows.post_id.iloc[row] for _, row in pairs],
        "example_texts": [rows.text.iloc[row] for _, row in pairs],
    }
