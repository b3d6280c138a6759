"""Spark column functions, for your own DataFrames.

    posts.select("id", sentiment_udf("text").alias("sentiment"))

Each takes `model`: a bundle's folder on the driver, or by default the shipped model. The bundle is
broadcast, and each Python worker loads it once.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import pandas as pd
import pyarrow as pa
from pyspark import Broadcast, SparkContext, TaskContext
from pyspark.sql import Column, SparkSession
from pyspark.sql.functions import col, pandas_udf
from pyspark.sql.pandas.types import from_arrow_schema

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.batches import limit_threads, model_for, predict_batches
from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.device import assigned_device
from medsent_spark.sentiment.model import Model, result_schema
from medsent_spark.sentiment.shape import NETWORKS
from medsent_spark.text.settings import TextSettings
from medsent_spark.text.tokenizer import tokenizer_for
from medsent_spark.text.vocabulary import Vocabulary

__all__ = ["segment_udf", "sentiment_udf", "vectorize_udf"]

ModelSource = str | Path | Bundle | None
_broadcasts: WeakKeyDictionary[SparkContext, dict[str, Broadcast]] = WeakKeyDictionary()


def segment_udf(text: Column | str, model: ModelSource = None, user_words: Sequence[str] = ()) -> Column:
    """Raw text to array<string>, as the model reads it, with any `user_words` kept whole."""
    own = _bundle(model).text
    settings = TextSettings(own.language, own.segmenter, (*own.user_words, *user_words))

    @pandas_udf("array<string>")  # type: ignore[call-overload]
    def segment(texts: pd.Series) -> pd.Series:
        segmented = tokenizer_for(settings).segment(texts)
        return pd.Series(
            [None if raw is None else tokens.split() for raw, tokens in zip(texts, segmented, strict=True)],
            dtype=object,
        )

    return segment(_as_text(text))


def vectorize_udf(tokens: Column | str, model: ModelSource = None) -> Column:
    """array<string> from `segment_udf` to array<int>: the rows of the network's word vectors."""
    bundle = _bundle(model)
    if bundle.architecture not in NETWORKS:
        raise MedsentError(f"vectorize_udf needs a model with word vectors, and this one is {bundle.architecture}.")
    shared = broadcast(bundle)

    @pandas_udf("array<int>")  # type: ignore[call-overload]
    def vectorize(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        vocabulary = Vocabulary(shared.value.vocabulary)
        for batch in batches:
            texts = vocabulary.encode(["" if words is None else " ".join(filter(None, words)) for words in batch])
            lists = pa.LargeListArray.from_arrays(texts.offsets, texts.ids, mask=pa.array(batch.isna().to_numpy()))
            yield lists.to_pandas()

    return vectorize(tokens)


def sentiment_udf(
    text: Column | str, model: ModelSource = None, device: str = "auto", skip_repeats: bool = True
) -> Column:
    """Raw text to a struct with the columns of `Model.predict`: label, score, kind, aspect_labels and the rest."""
    bundle = _bundle(model)
    shared = broadcast(bundle)

    @pandas_udf(from_arrow_schema(result_schema(bundle.classes)))  # type: ignore[call-overload]
    def sentiment(batches: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        for table in predict_batches(task_model(shared, device), batches, skip_repeats):
            yield for_spark(table)

    # Otherwise Spark scores every text twice when the result is also filtered on.
    return sentiment.asNondeterministic()(_as_text(text))


def for_spark(table: pa.Table) -> pd.DataFrame:
    """A pandas UDF's result. Spark takes a map only as a dict."""
    return table.to_pandas(use_threads=False, maps_as_pydicts="strict")


def broadcast(bundle: Bundle) -> Broadcast:
    """Once for each model and Spark context."""
    context = SparkSession.active().sparkContext
    sent = _broadcasts.setdefault(context, {})
    if bundle.version not in sent:
        sent[bundle.version] = context.broadcast(bundle)
    return sent[bundle.version]


def task_model(shared: Broadcast, device: str) -> Model:
    """On an executor: the model, on the GPU and the number of cores that Spark gave this task."""
    model, task = model_for(shared.value, task_device(device)), TaskContext.get()
    limit_threads(task.cpus() if task else 1)
    return model


def task_device(requested: str) -> str:
    task = TaskContext.get()
    if task and requested in ("auto", "cuda") and (gpus := task.resources().get("gpu")):
        return assigned_device(gpus.addresses[0], os.environ.get("CUDA_VISIBLE_DEVICES"))
    return requested


def _bundle(model: ModelSource) -> Bundle:
    return model if isinstance(model, Bundle) else Bundle.read(model)


def _as_text(column: Column | str) -> Column:
    return (col(column) if isinstance(column, str) else column).cast("string")
