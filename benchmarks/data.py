"""The public data sets, which live outside the project, in the folder that $DATA names."""

import os
from pathlib import Path

import pandas as pd

from medsent_spark.training.examples import Examples

DATA = Path(os.environ.get("DATA", "../shared/data"))


def table(name: str, split: str) -> pd.DataFrame:
    return pd.read_parquet(DATA / "labelled" / name / f"{split}.parquet")


def examples(rows: pd.DataFrame) -> Examples:
    return Examples.of(rows.text.tolist(), rows.label.tolist(), sites=rows.get("site"))


def corpus() -> pd.DataFrame:
    return pd.read_parquet(DATA / "corpus" / "weibo_posts.parquet")
