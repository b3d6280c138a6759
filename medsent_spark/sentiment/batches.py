"""The executor's side of scoring. It knows nothing of Spark, so it also runs on a bare GPU host."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.model import Model

_MOST_MODELS = 3
_models: dict[tuple[str, str], Model] = {}


def model_for(bundle: Bundle, device: str) -> Model:
    """Loaded once in each process."""
    key = (bundle.version, device)
    if key not in _models:
        if len(_models) == _MOST_MODELS:
            del _models[next(iter(_models))]
        _models[key] = Model(bundle, device)
    return _models[key]


def limit_threads(cores: int) -> None:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(cores)


def predict_batches(model: Model, batches: Iterable[Iterable[str | None]], skip_repeats: bool) -> Iterator[pa.Table]:
    """One table for each batch of raw texts."""
    for texts, sizes in gathered(batches, model.batch_rows):
        yield from in_sizes(once_each(model.predict, texts) if skip_repeats else model.predict(texts), sizes)


def gathered(batches: Iterable[Iterable[Any]], rows: int) -> Iterator[tuple[list[Any], list[int]]]:
    """Batches joined up to about `rows`, with their sizes. A GPU wants far more than Spark sends at once."""
    items: list[Any] = []
    sizes: list[int] = []
    for batch in batches:
        before = len(items)
        items.extend(batch)
        sizes.append(len(items) - before)
        if len(items) >= rows:
            yield items, sizes
            items, sizes = [], []
    if sizes:
        yield items, sizes


def in_sizes(table: pa.Table, sizes: Sequence[int]) -> Iterator[pa.Table]:
    return (table.slice(end - size, size) for size, end in zip(sizes, np.cumsum(sizes), strict=True))


def once_each(score: Callable[[list[Any]], pa.Table], texts: Sequence[Any]) -> pa.Table:
    """A viral post comes many times in one dump."""
    rows: dict[Any, int] = {}
    order = [rows.setdefault(text, len(rows)) for text in texts]
    return score(list(rows)).take(pa.array(order, pa.int64()))
