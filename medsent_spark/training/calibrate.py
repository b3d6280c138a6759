"""Makes a model's probabilities mean what they say, and records how it errs on texts it has not seen."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.held_out import HeldOutErrors
from medsent_spark.sentiment.model import Model, by_sentiment, softmax
from medsent_spark.training.examples import Examples

_ANY_SOURCE = "*"


def calibrated(model: Model, held_out: Examples) -> Bundle:
    """Temperature scaling: Platt's method without the intercept, so that no label changes."""
    logits = model.classifier.logits(held_out.texts).values.astype(np.float64)
    # Platt's smoothing: a few texts that are all judged rightly are no proof of certainty.
    doubt = 1 / (len(held_out) + 2)
    wanted = held_out.probabilities * (1 - doubt) + doubt / logits.shape[1]

    def loss(log_temperature: float) -> float:
        return -(wanted * log_softmax(logits / np.exp(log_temperature), axis=1)).sum()

    temperature = round(float(np.exp(minimize_scalar(loss, bounds=(-7, 5), method="bounded").x)), 5)
    notes: dict[str, Any] = {"calibration_examples": len(held_out)}
    if polarity := model.bundle.polarity:
        probabilities = by_sentiment(softmax(logits / temperature), polarity)
        truth = np.array(polarity)[held_out.labels]
        notes["held_out_errors"] = {_ANY_SOURCE: asdict(HeldOutErrors.measure(probabilities, truth, held_out.sites))}
    return replace(model.bundle, temperature=temperature, training=model.bundle.training | notes)
