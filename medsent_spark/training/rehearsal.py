"""Keeps an adapted network from forgetting the outputs that the new texts have no labels for."""

from dataclasses import replace

import numpy as np

from medsent_spark.sentiment.codebook import LABEL
from medsent_spark.sentiment.model import Model, softmax
from medsent_spark.training.examples import Examples


def with_own_answers(examples: Examples, model: Model) -> Examples:
    """The segmented examples, with each missing label filled by what `model` says today.

    The answers are not calibrated, so learning them leaves the logits, and with them the stored calibration, as it is.
    """
    logits, outputs = model.classifier.logits(examples.texts).values, examples.outputs
    for name, columns in model.bundle.logit_columns.items():
        outputs[name] = np.where(examples.labelled_for(name)[:, None], outputs[name], softmax(logits[:, columns]))
    return replace(examples, probabilities=outputs.pop(LABEL, examples.probabilities), heads=outputs)
