"""Raw text to scores in Delta, against the Spark jobs a user would write: `python -m benchmarks.job [POSTS]`."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import predict_batch_udf
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType

from benchmarks import assembled
from benchmarks.contenders import fastest_onnx, table_one_bundle
from benchmarks.data import repeated_corpus
from benchmarks.timing import cpu_name, rate
from medsent_spark.lake.session import spark_session
from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.udfs import sentiment_udf

Job = Callable[[DataFrame], DataFrame]
ROUNDS = 3


def ours(bundle: Bundle | None) -> Job:
    return lambda posts: posts.select(
        "id", sentiment_udf("text", bundle, "cpu", skip_repeats=False).alias("found")
    ).select("id", "found.score")


def best_assembled(bundle: Bundle) -> Job:
    shared = spark_session().sparkContext.broadcast(
        (fastest_onnx(bundle), {word: number for number, word in enumerate(bundle.vocabulary)})
    )

    def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        import rjieba

        session = assembled.onnx_session(shared.value[0])
        for batch in batches:
            texts = assembled.token_lists(batch["text"].to_pylist(), rjieba.cut, shared.value[1])
            yield pa.record_batch({"id": batch["id"], "score": assembled.scores(assembled.onnx_logits(session, texts))})

    return lambda posts: posts.select("id", "text").mapInArrow(score, "id string, score double")


def textbook(bundle: Bundle) -> Job:
    shared = spark_session().sparkContext.broadcast(
        (bundle.weights, {word: number for number, word in enumerate(bundle.vocabulary)})
    )

    @F.udf("array<int>", useArrow=False)  # with Arrow, Spark 4.2.0 hangs on this job
    def token_ids(text: str) -> list[int]:
        import jieba

        return assembled.padded(assembled.token_lists([text], jieba.cut, shared.value[1]), assembled.MAX_TOKENS)[
            0
        ].tolist()

    def load() -> Any:
        import torch

        from benchmarks.rivals import Textbook

        torch.set_num_threads(1)
        network = Textbook(shared.value[0]).requires_grad_(False)
        return lambda ids: assembled.scores(network(torch.tensor(np.asarray(ids))).numpy())

    score = predict_batch_udf(
        load, return_type=DoubleType(), batch_size=64, input_tensor_shapes=[[assembled.MAX_TOKENS]]
    )
    return lambda posts: posts.select("id", score(token_ids("text")).alias("score"))


def main(posts: int = 1_000_000) -> None:
    spark, bundle = spark_session(), table_one_bundle()
    # The slower ones run on a part of the input and are scaled, net of their fixed cost.
    jobs = {
        "medsent, shipped model": (ours(None), posts),
        "medsent, rivals' weights": (ours(bundle), posts // 5),
        "best assembled": (best_assembled(bundle), posts // 10),
        "textbook": (textbook(bundle), posts // 80),
    }
    with tempfile.TemporaryDirectory() as folder:
        for size in {200, *(size for _, size in jobs.values())}:
            Path(folder, str(size)).mkdir()
            for number, part in enumerate(repeated_corpus(size, parts=spark.sparkContext.defaultParallelism)):
                part[["id", "text"]].to_parquet(f"{folder}/{size}/{number}.parquet")

        def timed(job: Job, size: int) -> float:
            started = time.perf_counter()
            job(spark.read.parquet(f"{folder}/{size}")).write.format("delta").save(tempfile.mkdtemp(dir=folder))
            return time.perf_counter() - started

        seconds: dict[str, list[float]] = {name: [] for name in jobs}
        for _ in range(ROUNDS):
            for name, (job, size) in jobs.items():
                fixed = min(timed(job, 200), timed(job, 200))
                seconds[name].append(fixed + (timed(job, size) - fixed) * posts / size)
                print(f"{name}: {seconds[name][-1]:.1f} s, of which fixed {fixed:.1f}", file=sys.stderr)
    print(f"{cpu_name()}, {spark.sparkContext.defaultParallelism} cores, {posts:,} posts")
    for name, times in seconds.items():
        ratios = (
            "".join(f"{median(times) / median(seconds[own]):8.1f}x" for own in list(jobs)[:2])
            if "medsent" not in name
            else ""
        )
        print(f"{name:<26}{median(times):7.1f} s  {rate(posts, times):<32}{ratios}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
