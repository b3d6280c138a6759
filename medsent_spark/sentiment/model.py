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
from medsent_spark.sentiment.heads import HEAD_COLUMNS, head_columns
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
    probabilities = {f"p_{name}": pa.float64() for name in classes}
    notes = [("reason", pa.string()), ("truncated", pa.bool_()), ("unknown_share", pa.float64())]
    # A user's own class may be called "serious". Training refuses that beside the head of the same name.
    heads = [field for field in HEAD_COLUMNS if field.name not in probabilities]
    return pa.schema([("label", pa.string()), ("score", pa.float64()), *probabilities.items(), *notes, *heads])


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
        """One row for each text, in order: label, score, p_<class>…, reason, truncated, unknown_share,
        kind, p_voice, aspect_labels, serious and p_serious.

        `score` is P(positive) + ½ P(neutral). A text that cannot be scored has nulls and a `reason`.
        An output that the model has not learned is null.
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
        logits, truncated = np.zeros((len(skipped), self.bundle.logit_count)), np.zeros(len(skipped), bool)
        unknown = np.full(len(skipped), np.nan)
        if readable := [text for text, reason in zip(segmented, reasons, strict=True) if reason is None]:
            logits[~skipped], truncated[~skipped], unknown[~skipped] = self.classifier.logits(readable)
        schema = result_schema(self.classes)
        columns = {
            **{field.name: pa.nulls(len(skipped), field.type) for field in schema},
            **self._label_columns(logits, skipped),
            **head_columns(self.bundle, logits, skipped),
            "reason": reasons,
            "truncated": truncated,
            "unknown_share": pa.array(unknown, from_pandas=True),
        }
        return pa.table(columns, schema)

    def class_probabilities(self, logits: np.ndarray) -> np.ndarray:
        """The calibrated probabilities of the model's own classes, from rows of all its logits."""
        return softmax(logits[:, : len(self.classes)].astype(np.float64) / self.bundle.temperature)

    def _label_columns(self, logits: np.ndarray, skipped: np.ndarray) -> dict[str, pa.Array]:
        if not self.classes:
            return {}
        probabilities = self.class_probabilities(logits)
        numbers = {f"p_{name}": column for name, column in zip(self.classes, probabilities.T, strict=True)}
        if self.bundle.polarity:
            numbers["score"] = (probabilities * self.bundle.polarity).sum(axis=1)
        label = pa.array(self.classes).take(pa.array(probabilities.argmax(axis=1), mask=skipped))
        return {"label": label} | {name: pa.array(column, mask=skipped) for name, column in numbers.items()}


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
