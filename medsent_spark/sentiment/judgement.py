"""What the lake stores of a post: the same three sentiments for every model, the heads, and the keyword aspects."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from medsent_spark.sentiment.codebook import SENTIMENTS
from medsent_spark.sentiment.heads import HEAD_COLUMNS
from medsent_spark.sentiment.model import Model, by_sentiment
from medsent_spark.text.clauses import AspectFinder

_ASPECTS = pa.list_(pa.struct([("aspect", pa.string()), ("score", pa.float64())]))
JUDGEMENT = pa.schema(
    [
        ("label", pa.string()),
        ("score", pa.float64()),
        ("sentiment", pa.string()),
        ("p_negative", pa.float64()),
        ("p_neutral", pa.float64()),
        ("p_positive", pa.float64()),
        ("confidence", pa.float64()),
        ("reason", pa.string()),
        ("truncated", pa.bool_()),
        ("unknown_share", pa.float64()),
        ("aspects", _ASPECTS),
        *HEAD_COLUMNS,
    ]
)


def judge(model: Model, finder: AspectFinder, segmented: Sequence[str]) -> pa.Table:
    table = model.predict_segmented(segmented)
    unscored = table["label"].is_null().to_numpy()
    own = np.column_stack([table[f"p_{name}"].to_numpy() for name in model.classes])
    three = by_sentiment(np.nan_to_num(own), model.bundle.polarity or [])
    columns = {
        **{
            name: table[name]
            for name in ("label", "score", "reason", "truncated", "unknown_share", *HEAD_COLUMNS.names)
        },
        **{f"p_{name}": pa.array(column, mask=unscored) for name, column in zip(SENTIMENTS, three.T, strict=True)},
        "sentiment": pa.array(SENTIMENTS).take(pa.array(three.argmax(axis=1), mask=unscored)),
        "confidence": pa.array(own.max(axis=1), mask=unscored),
        "aspects": _aspects(model, finder, segmented, unscored),
    }
    return pa.table(columns, JUDGEMENT)


def _aspects(model: Model, finder: AspectFinder, segmented: Sequence[str], unscored: np.ndarray) -> pa.Array:
    """The mean score of the clauses that mention each aspect."""
    mentions = [mention for mention in finder.mentions(segmented) if not unscored[mention[0]]]
    scores = defaultdict(list)
    clause_scores = model.predict_segmented([clause for _, _, clause in mentions])["score"].to_pylist()
    for (row, aspect, _), score in zip(mentions, clause_scores, strict=True):
        if score is not None:
            scores[row, aspect].append(score)
    aspects: list[list[tuple[str, float]]] = [[] for _ in segmented]
    for (row, aspect), values in scores.items():
        aspects[row].append((aspect, sum(values) / len(values)))
    return pa.array(aspects, _ASPECTS)
