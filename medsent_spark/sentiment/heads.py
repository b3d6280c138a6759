"""Turns the logits of the codebook's heads into the columns that users read."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from medsent_spark.sentiment.bundle import Bundle, Calibration
from medsent_spark.sentiment.codebook import ASPECTS, FLAGS, HEADS, KIND, OFF_TOPIC, SENTIMENTS, SERIOUS, Head

ASPECT_LABELS = pa.map_(pa.string(), pa.string())
HEAD_COLUMNS = pa.schema(
    [
        ("kind", pa.string()),
        ("p_voice", pa.float64()),
        ("aspect_labels", ASPECT_LABELS),
        ("serious", pa.string()),
        ("p_serious", pa.float64()),
    ]
)


class Decision(NamedTuple):
    """One head's answer for each text."""

    probability: np.ndarray  # that the head's subject is present
    is_present: np.ndarray
    absent_class: np.ndarray  # the likeliest class on each side, as a position in that side
    present_class: np.ndarray


def head_columns(bundle: Bundle, logits: np.ndarray, skipped: np.ndarray) -> dict[str, pa.Array]:
    """The columns of the heads that the model has. The `skipped` rows are null."""
    by_class, columns = np.ascontiguousarray(logits.T, np.float32), bundle.logit_columns
    decisions = {name: _decide(HEADS[name], by_class[columns[name]], fitted) for name, fitted in bundle.heads.items()}
    found: dict[str, pa.Array] = {}
    # The codebook gives aspects only to posts on health, and flags only to the public's voice.
    on_topic = is_voice = ~skipped
    if kind := decisions.get(KIND):
        head = HEADS[KIND]
        chosen = np.where(kind.is_present, len(head.absent) + kind.present_class, kind.absent_class)
        found["kind"] = pa.array(head.classes).take(pa.array(chosen, mask=skipped))
        found["p_voice"] = pa.array(kind.probability, pa.float64(), mask=skipped)
        on_topic, is_voice = ~skipped & ~np.isin(head.classes, OFF_TOPIC)[chosen], ~skipped & kind.is_present
    if aspects := {name: decisions[name] for name in ASPECTS if name in decisions}:
        found["aspect_labels"] = _aspect_labels(aspects, on_topic, skipped)
    if serious := decisions.get(SERIOUS):
        found["serious"] = pa.array(FLAGS).take(pa.array(serious.present_class, mask=~(serious.is_present & is_voice)))
        found["p_serious"] = pa.array(serious.probability, pa.float64(), mask=skipped)
    return found


def _decide(head: Head, logits: np.ndarray, calibration: Calibration) -> Decision:
    """`logits` is (classes, texts), because numpy reduces slowly along a short last axis."""
    odds = np.exp((logits - logits.max(axis=0)) / np.float32(calibration.temperature))
    absent, present = odds[: len(head.absent)], odds[len(head.absent) :]
    probability = present.sum(axis=0) / (present.sum(axis=0) + absent.sum(axis=0))
    return Decision(probability, probability >= calibration.threshold, absent.argmax(axis=0), present.argmax(axis=0))


def _aspect_labels(aspects: Mapping[str, Decision], on_topic: np.ndarray, skipped: np.ndarray) -> pa.Array:
    is_found = np.column_stack([decision.is_present & on_topic for decision in aspects.values()])
    polarity = np.column_stack([decision.present_class for decision in aspects.values()])
    rows, which = np.nonzero(is_found)
    offsets = np.searchsorted(rows, np.arange(len(skipped) + 1)).astype(np.int32)
    names, labels = pa.array(list(aspects)).take(which), pa.array(SENTIMENTS).take(polarity[rows, which])
    return pa.MapArray.from_arrays(offsets, names, labels, ASPECT_LABELS, mask=pa.array(skipped))
