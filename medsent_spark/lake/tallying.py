"""The Spark aggregations behind the figures."""

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from medsent_spark.lake.joined import judged_posts
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import LABELS, TALLIES
from medsent_spark.opinion.tallies import ASPECT, ATTRIBUTES, LEFT_OUT, SENTIMENTS, TILTS, TOPIC, UNIT, tilted

_POSTS_BEHIND_AN_ALERT = 100


def tallies(posts: DataFrame) -> pd.DataFrame:
    """From `judged_posts`, in one pass: each post adds to its topic's cell, its attributes' and its aspects'."""
    month, counted = F.trunc("day", "month"), F.col("excluded").isNull()
    why_left_out = F.coalesce("excluded", "score_reason", F.when(F.col("day").isNull(), "undated"))

    def cell(dimension: str, value: Column, day: Column = month, score: Column | None = None) -> Column:
        own_score = F.lit(None).cast("double") if score is None else score
        return F.struct(
            F.lit(dimension).alias("dimension"),
            value.cast("string").alias("value"),
            day.alias("day"),
            own_score.alias("clause_score"),
        )

    cells = F.array(
        F.when(counted, cell(TOPIC, F.col("topic_id"), F.col("day"))),
        F.when(why_left_out.isNotNull(), cell(LEFT_OUT, why_left_out)),
        *(F.when(counted & F.col(name).isNotNull(), cell(name, F.col(name))) for name in ATTRIBUTES),
    )
    aspects = F.transform(
        F.filter("aspects", lambda _: counted), lambda each: cell(ASPECT, each.aspect, score=each.score)
    )
    spread = posts.select("*", F.explode(F.concat(cells, aspects)).alias("cell")).where("cell is not null")
    clause, score = F.col("cell.clause_score"), F.coalesce("cell.clause_score", "score")
    of_clause = F.when(clause < 1 / 3, "negative").when(clause > 2 / 3, "positive").otherwise("neutral")
    sentiment = F.when(clause.isNull(), F.col("sentiment")).otherwise(of_clause)
    probabilities = {f"p_{name}": F.col(f"p_{name}") for name in SENTIMENTS}
    by_tilt = {name: tilted(probabilities.values(), odds) for name, odds in TILTS.items()}
    fractions = by_tilt | probabilities | {"score": score, "unknown": F.col("unknown_share")}
    sums = spread.groupBy("collection", "first_batch", "cell.day", "source", "cell.dimension", "cell.value").agg(
        F.count("*").alias("posts"),
        F.count(score).alias("scored"),
        *(F.count_if(sentiment == name).alias(name) for name in SENTIMENTS),
        *(
            F.sum(F.coalesce(F.rint(value * UNIT).cast("long"), F.lit(0))).alias(f"{name}_sum")
            for name, value in fractions.items()
        ),
    )
    return sums.select(TALLIES.schema.names).toArrow().to_pandas()


def audited(lake: Lake, model_version: str) -> pd.DataFrame:
    """The audit labels beside the scores. A label lapses when its post's text is replaced."""
    labels = lake.read(LABELS).where("kind = 'audit' and truth is not null")
    posts = judged_posts(lake, model_version).where("excluded is null and score is not null")
    both = posts.join(F.broadcast(labels.drop("label")), ["collection", "post_id", "text_hash"], "inner")
    return both.select("collection", "year", "topic_id", "score", "truth", "drawn_at_batch").toArrow().to_pandas()


def posts_behind(lake: Lake, model_version: str, alerts: pd.DataFrame) -> pd.DataFrame:
    """For each alert, by its `alert` number, the posts that most surely drove it, surest first."""
    wanted = pa.Table.from_pandas(
        alerts[["collection", "day", "topic_id"]].assign(alert=alerts.index), preserve_index=False
    )
    wanted = (
        lake.spark.createDataFrame(wanted)
        .withColumnsRenamed({"topic_id": "about"})
        .withColumn("day", F.col("day").cast("date"))
    )
    years = ", ".join(map(str, sorted(set(alerts.day.dt.year))))
    posts = judged_posts(lake, model_version, f"year in ({years})").where("excluded is null")
    posts = posts.where(F.col("day").isin(sorted(set(alerts.day.dt.date))))  # before the join, not after it
    about_sentiment = F.col("about").isNull()
    driving = posts.join(F.broadcast(wanted), ["collection", "day"], "inner").where(
        F.when(about_sentiment, F.col("sentiment") == "negative").otherwise(F.col("topic_id") == F.col("about"))
    )
    surest = Window.partitionBy("alert").orderBy(
        F.when(about_sentiment, F.col("p_negative")).otherwise(F.col("probability")).desc(), "post_id"
    )
    ranked = driving.select("alert", "post_id", "text", "tokens", F.row_number().over(surest).alias("place"))
    return ranked.where(F.col("place") <= _POSTS_BEHIND_AN_ALERT).toArrow().to_pandas().sort_values(["alert", "place"])
