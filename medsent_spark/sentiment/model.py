"""A loaded model: raw text in, a table of labels and probabilities out."""

import pkgutil
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.classifier import Classifier
from medsent_spark.sentiment.device import resolve_device
from medsent_spark.sentiment.shape import NETWORKS
from medsent_spark.text.readable import unreadable_reasons
from medsent_spark.text.tokenizer import Tokenizer, tokenizer_for

# Named, not imported: each brings a heavy library that the others do without.
_CLASSIFIERS = {
    **dict.fromkeys(NETWORKS, "network_classifier:NetworkClassifier"),
    **dict.fromkeys(("aleim", "aleim-idf", "aleim-svm"), "aleim:AleimClassifier"),
    "svm": "svm:SvmClassifier",
    "bert": "bert:BertClassifier",
    "lexicon": "lexicon:LexiconClassifier",
}


def result_schema(classes: Sequence[str]) -> pa.Schema:
    probabilities = [(f"p_{name}", pa.float64()) for name in classes]
    notes = [("reason", pa.string()), ("truncated", pa.bool_()), ("unknown_share", pa.float64())]
    return pa.schema([("label", pa.string()), ("score", pa.float64()), *probabilities, *notes])


class Model:
    def __init__(self, bundle: Bundle, device: str = "auto") -> None:
        if bundle.architecture not in _CLASSIFIERS:
            raise MedsentError(f"The architecture {bundle.architecture!r} is unknown. Upgrade medsent-spark.")
        self.bundle = bundle
        self.classes = bundle.classes
        self.device = resolve_device(device)
        # Texts scored together: enough to sort by length on a CPU, and to fill a GPU.
        self.batch_rows = 4096 if self.device == "cpu" else 65_536
        make = pkgutil.resolve_name(f"{__package__}.{_CLASSIFIERS[bundle.architecture]}")
        self.classifier: Classifier = make(bundle, self.device)

    @property
    def version(self) -> str:
        return self.bundle.version

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return tokenizer_for(self.bundle.text)

    def predict(self, texts: Iterable[str | None] | pa.Array | pa.ChunkedArray) -> pa.Table:
        """One row for each text, in order: label, score, p_<class>…, reason, truncated, unknown_share.

        `score` is P(positive) + ½ P(neutral). A text that cannot be scored has nulls and a `reason`.
        """
        if isinstance(texts, str):
            texts = [texts]
        remaining = iter(texts.to_pylist() if isinstance(texts, pa.Array | pa.ChunkedArray) else texts)
        tables = [result_schema(self.classes).empty_table()]
        while batch := list(islice(remaining, self.batch_rows)):
            tables.append(self.predict_segmented(self.tokenizer.segment(_as_strings(batch))))
        return pa.concat_tables(tables[1:] or tables)

    def predict_segmented(self, segmented: Sequence[str]) -> pa.Table:
        """As `predict`, from this model's own tokens."""
        reasons = unreadable_reasons(segmented, self.bundle.text.language)
        skipped = np.array([reason is not None for reason in reasons], bool)
        logits, truncated = np.zeros((len(skipped), len(self.classes))), np.zeros(len(skipped), bool)
        unknown = np.full(len(skipped), np.nan)
        if readable := [text for text, reason in zip(segmented, reasons, strict=True) if reason is None]:
            logits[~skipped], truncated[~skipped], unknown[~skipped] = self.classifier.logits(readable)
        probabilities = softmax(logits / self.bundle.temperature)
        polarity = self.bundle.polarity
        columns = [
            pa.array(self.classes).take(pa.array(probabilities.argmax(axis=1), mask=skipped)),
            pa.array((probabilities * polarity).sum(axis=1), mask=skipped) if polarity else pa.nulls(len(skipped)),
            *(pa.array(column, mask=skipped) for column in probabilities.T),
            reasons,
            truncated,
            pa.array(unknown, from_pandas=True),
        ]
        return pa.table(columns, schema=result_schema(self.classes))


def by_sentiment(probabilities: np.ndarray, polarity: Sequence[float]) -> np.ndarray:
    """Any classes' probabilities, summed into negative, neutral and positive."""
    sides = np.sign(np.array(polarity) - 0.5)
    return np.column_stack([probabilities[:, sides == side].sum(axis=1) for side in (-1, 0, 1)])


def softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def _as_strings(batch: list[str | None]) -> list[str | None]:
    """pandas and numpy mark a missing text with NaN or NA."""
    if all(isinstance(text, str | None) for text in batch):
        return batch
    try:
        return pa.array(batch, pa.string(), from_pandas=True).to_pylist()
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise MedsentError(f"predict takes strings, or None for a missing text. {error}") from error
