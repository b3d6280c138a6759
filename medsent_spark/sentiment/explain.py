"""The words that carried a decision, found by scoring the text again without each of them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.model import Model
from medsent_spark.text.readable import has_words, unreadable_reasons

EXPLANATION = pa.list_(pa.struct([("word", pa.string()), ("weight", pa.float64())]))
_MOST_CANDIDATES = 256  # of a very long text, the words at its start and end: the ones a model reads
_LEAST_SHARE = 0.15  # of the strongest word's weight


def explain(model: Model, texts: Iterable[str | None], most: int = 5) -> pa.Array:
    """For each text, up to `most` words, strongest first.

    A word's weight is how far the log-odds of the chosen class fall when the word is removed.
    """
    if not model.classes:
        raise MedsentError("--explain names the words behind `label`, which this model has not learned.")
    segmented = model.tokenizer.segment(texts)
    reasons = unreadable_reasons(segmented, model.bundle.text.language)
    return pa.array(
        [
            None if reason else _carriers(model, text.split())[:most]
            for text, reason in zip(segmented, reasons, strict=True)
        ],
        EXPLANATION,
    )


def _carriers(model: Model, tokens: list[str]) -> list[tuple[str, float]]:
    if len(tokens) > _MOST_CANDIDATES:
        tokens = tokens[: _MOST_CANDIDATES // 2] + tokens[-_MOST_CANDIDATES // 2 :]
    words = [word for word in dict.fromkeys(tokens) if has_words(word)]
    # A lone word is compared with a full stop, because a classifier needs a token to read.
    variants = [" ".join(token for token in tokens if token != word) or "." for word in words]
    probabilities = model.class_probabilities(model.classifier.logits([" ".join(tokens), *variants]).values)
    chosen = probabilities[:, probabilities[0].argmax()].clip(1e-12, 1 - 1e-12)
    log_odds = np.log(chosen / (1 - chosen))
    falls = log_odds[0] - log_odds[1:]
    least = max(_LEAST_SHARE * falls.max(), 0)
    return [(words[at], round(falls[at], 3)) for at in np.argsort(-falls, kind="stable") if falls[at] > least]
