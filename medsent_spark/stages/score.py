"""`posts` to `scores`, under the lake's current model."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from medsent_spark.lake import models
from medsent_spark.lake.changes import PostsState, write_derived
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import POSTS, SCORES
from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.device import resolve_device
from medsent_spark.settings import Settings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def score(lake: Lake, settings: Settings) -> dict[str, Any]:
    """Score the posts that the current model has not seen. For a new model, that is all of them."""
    lake.require()
    version = _current_model(lake, settings)
    posts, state = PostsState.of(lake), lake.state(SCORES)
    done, aspects = state.get(version, {}), settings.opinion.aspects_digest
    watermark = done.get("batch", 0) if done.get("aspects") == aspects else 0
    if watermark == posts.batch:
        return {"model_version": version, "posts": 0}
    if settings.model.device != "auto" and str(lake.spark.sparkContext.master).startswith("local"):
        resolve_device(settings.model.device)  # a plain message now, and not a stack trace from a task
    due = lake.read(POSTS).where(f"batch > {watermark}")
    rows = _scored(due, models.stored_bundle(lake, version), settings)
    # The state lists every model with rows in the table, so one that it lacks has none to replace.
    is_first = version not in state and (bool(state) or lake.is_empty(SCORES))
    written = write_derived(
        lake, SCORES, rows, state | {version: {"batch": posts.batch, "aspects": aspects}}, watermark, is_first
    )
    return {"model_version": version, "posts": written}


def _current_model(lake: Lake, settings: Settings) -> str:
    if settings.model.path or not (version := models.current_version(lake)):
        bundle = Bundle.read(settings.model.path)
        models.promote(lake, bundle)
        return bundle.version
    return version


def _scored(posts: "DataFrame", bundle: Bundle, settings: Settings) -> "DataFrame":
    from pyspark.sql import functions as F
    from pyspark.sql.pandas.types import from_arrow_schema

    from medsent_spark.sentiment.batches import gathered, in_sizes, once_each
    from medsent_spark.sentiment.judgement import JUDGEMENT, judge
    from medsent_spark.text.clauses import aspect_finder
    from medsent_spark.udfs import broadcast, for_spark, task_model

    shared, device, skip_repeats = broadcast(bundle), settings.model.device, settings.model.skip_repeats
    aspects = tuple((name, tuple(patterns)) for name, patterns in sorted(settings.opinion.aspects.items()))

    @F.pandas_udf(from_arrow_schema(JUDGEMENT))  # type: ignore[call-overload]
    def judged(batches: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.DataFrame]:
        model, finder = task_model(shared, device), aspect_finder(aspects)
        for segmented, sizes in gathered(
            (model.tokenizer.segment_missing(*batch) for batch in batches), model.batch_rows
        ):
            table = (
                once_each(lambda texts: judge(model, finder, texts), segmented)
                if skip_repeats
                else judge(model, finder, segmented)
            )
            yield from map(for_spark, in_sizes(table, sizes))

    # Stored tokens are reused when they are the model's own. Only otherwise is the text sent.
    reusable = F.col("tokenizer_version") == bundle.text.version
    judgement = judged.asNondeterministic()(F.when(reusable, F.col("tokens")), F.when(~reusable, F.col("text")))
    versions = {"model_version": F.lit(bundle.version), "tokenizer_version": F.lit(bundle.text.version)}
    return posts.withColumn("judgement", judgement).withColumns(versions).select("*", "judgement.*")
