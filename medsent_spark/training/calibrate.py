"""Makes a model's probabilities mean what they say, and records how it errs on texts it has not seen."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.model import Model, softmax
from medsent_spark.training.examples import Examples


def calibrated(model: Model, held_out: Examples) -> Bundle:
    """Temperature scaling: Platt's method without the intercept, so that no label changes."""
    logits = model.classifier.logits(held_out.texts).values.astype(np.float64)
    # Platt's smoothing: a few texts that are all judged rightly are no proof of certainty.
    doubt = 1 / (len(held_out) + 2)
    wanted = held_out.probabilities * (1 - doubt) + doubt / logits.shape[1]

    def loss(log_temperature: float) -> float:
        return -(wanted * log_softmax(logits / np.exp(log_temperature), axis=1)).sum()

    temperature = round(float(np.exp(minimize_scalar(loss, bounds=(-7, 5), method="bounded").x)), 5)
    notes = {"calibration_examples": len(held_out)}
    if polarity := model.bundle.polarity:
        scores = softmax(logits / temperature) @ polarity
        notes |= {"held_out_scores": _scores_by_class(scores, held_out)}  # type: ignore[dict-item]
    return replace(model.bundle, temperature=temperature, training=model.bundle.training | notes)


def _scores_by_class(scores: np.ndarray, held_out: Examples) -> dict[str, dict[str, float]]:
    """What the model makes of each true class, from which a mean score can be corrected."""
    groups = {name: scores[held_out.labels == label] for label, name in enumerate(held_out.classes)}
    return {
        name: {"texts": len(group), "mean": round(group.mean(), 5), "variance": round(group.var(), 5)}
        for name, group in groups.items()
        if len(group)
    }
