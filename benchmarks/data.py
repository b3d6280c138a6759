"""The public data sets, which live outside the project, in the folder that $DATA names."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from medsent_spark.training.examples import Examples

DATA = Path(os.environ.get("DATA", "../shared/data"))


def table(name: str, split: str) -> pd.DataFrame:
    return pd.read_parquet(DATA / "labelled" / name / f"{split}.parquet")


def examples(rows: pd.DataFrame) -> Examples:
    return Examples.of(rows.text.tolist(), rows.label.tolist(), sites=rows.get("site"))


def corpus() -> pd.DataFrame:
    return pd.read_parquet(DATA / "corpus" / "weibo_posts.parquet")


def text_samples(count: int) -> dict[str, list[str]]:
    """The three kinds of text on which `predict` is timed."""
    posts, reviews = corpus().text.sample(frac=1, random_state=0), table("hospital_reviews", "train").text
    pools = {
        "short posts": posts[posts.str.len() <= 40],
        "long reviews": reviews[reviews.str.len() > 100],
        "a mix": posts,
    }
    return {
        name: pool.sample(count, replace=len(pool) < count, random_state=0).tolist() for name, pool in pools.items()
    }


def repeated_corpus(posts: int, parts: int, first: int = 0) -> Iterator[pd.DataFrame]:
    """The corpus in shuffled order, over and over under new ids, which count from `first`."""
    rows = corpus().sample(frac=1, random_state=0)
    for numbers in np.array_split(np.arange(first, first + posts), parts):
        yield (
            rows.iloc[numbers % len(rows)].assign(id=[f"5{number:014}1" for number in numbers]).reset_index(drop=True)
        )
