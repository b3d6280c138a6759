"""The best that a user could assemble: rjieba, and ONNX Runtime on batches sorted by length. It imports no torch."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from medsent_spark.text.clean import clean
from medsent_spark.text.fold import fold

MAX_TOKENS = 100


def onnx_session(model: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options)


def onnx_logits(session: Any, texts: Sequence[Sequence[int]], size: int = 32) -> np.ndarray:
    """The little padding left in a sorted batch is not masked, which only makes this faster."""
    order, logits = (np.argsort([len(ids) for ids in texts], kind="stable"), np.empty((len(texts), 3), np.float32))
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        logits[rows] = session.run(None, {"ids": padded([texts[row] for row in rows], len(texts[rows[-1]]))})[0]
    return logits


def padded(texts: Sequence[Sequence[int]], width: int) -> np.ndarray:
    matrix = np.zeros((len(texts), max(width, 1)), np.int32)
    for row, ids in zip(matrix, texts, strict=True):
        row[: len(ids)] = ids
    return matrix


def token_lists(
    texts: Sequence[str], cut: Callable[[str], Iterable[str]], vocabulary: Mapping[str, int]
) -> list[list[int]]:
    """With our cleaning and folding, which are faster than what the rivals would otherwise use."""
    find = vocabulary.get
    return [
        [find(word, 1) for word in cut(text) if word != " "][:MAX_TOKENS]
        for text in fold([clean(raw).text for raw in texts])
    ]


def scores(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials @ np.array([0, 0.5, 1]) / exponentials.sum(axis=1)
