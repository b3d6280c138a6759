"""Makes a model's probabilities mean what they say, and records how it errs on texts it has not seen."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from medsent_spark.sentiment.bundle import Bundle, Calibration
from medsent_spark.sentiment.codebook import ASPECTS, HEADS, LABEL
from medsent_spark.sentiment.held_out import HeldOutErrors
from medsent_spark.sentiment.model import Model, by_sentiment, softmax
from medsent_spark.training.examples import Examples

HELD_OUT_ERRORS = "held_out_errors"
_ANY_SOURCE = "*"
_MIN_MENTIONS = 20  # held out, for an aspect to be calibrated alone and not with the others


def calibrated(model: Model, held_out: Examples) -> Bundle:
    """The model's bundle, with each output that `held_out` has labels for calibrated on them."""
    bundle = model.bundle
    every_logit = model.classifier.logits(held_out.texts).values.astype(np.float64)
    logits, wanted = {}, {}
    for name, columns in bundle.logit_columns.items():
        if (rows := held_out.labelled_for(name)).any():
            logits[name], wanted[name] = every_logit[rows, columns], held_out.outputs[name][rows]
    heads = dict(bundle.heads)
    for name in heads.keys() & logits.keys():
        absent_classes = len(HEADS[name].absent)
        is_rare_aspect = name in ASPECTS and wanted[name][:, absent_classes:].sum() < _MIN_MENTIONS
        group = [aspect for aspect in ASPECTS if aspect in logits] if is_rare_aspect else [name]
        pooled = (np.vstack([part[each] for each in group]) for part in (logits, wanted))
        heads[name] = _head_calibration(absent_classes, *pooled)
    notes: dict[str, Any] = {"calibration_examples": len(held_out)}
    temperature = _temperature(logits[LABEL], wanted[LABEL]) if LABEL in logits else bundle.temperature
    if bundle.polarity and LABEL in logits:
        labelled = held_out.only(LABEL)
        probabilities = by_sentiment(softmax(logits[LABEL] / temperature), bundle.polarity)
        errors = HeldOutErrors.measure(probabilities, np.array(bundle.polarity)[labelled.labels], labelled.sites)
        notes[HELD_OUT_ERRORS] = {_ANY_SOURCE: asdict(errors)}
    return replace(bundle, temperature=temperature, heads=heads, training=bundle.training | notes)


def _temperature(logits: np.ndarray, wanted: np.ndarray) -> float:
    """Temperature scaling: Platt's method without the intercept, so that no label changes."""
    # Platt's smoothing: a few texts that are all judged rightly are no proof of certainty.
    doubt = 1 / (len(wanted) + 2)
    smoothed = wanted * (1 - doubt) + doubt / logits.shape[1]

    def loss(log_temperature: float) -> float:
        return -(smoothed * log_softmax(logits / np.exp(log_temperature), axis=1)).sum()

    return round(float(np.exp(minimize_scalar(loss, bounds=(-7, 5), method="bounded").x)), 5)


def _head_calibration(absent_classes: int, logits: np.ndarray, wanted: np.ndarray) -> Calibration:
    """The threshold finds as many cases as there are, so that a count of them is right on average.

    It also evens precision and recall, and moves far less from sample to sample than the threshold of best F1.
    """
    temperature = _temperature(logits, wanted)
    present = softmax(logits / temperature)[:, absent_classes:].sum(axis=1)
    share = wanted[:, absent_classes:].sum(axis=1).mean()
    if not 0 < share < 1:
        return Calibration(temperature)
    return Calibration(temperature, round(float(np.quantile(present, 1 - share)), 5))
