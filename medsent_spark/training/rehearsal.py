"""Keeps an adapted network from forgetting the outputs that the new texts have no labels for."""

from dataclasses import replace

import numpy as np

from medsent_spark.sentiment.codebook import LABEL
from medsent_spark.sentiment.model import Model, softmax
from medsent_spark.text.vocabulary import RESERVED
from medsent_spark.training.examples import Examples

_MADE_UP_TEXTS, _LONGEST_MADE_UP = 2000, 40


def with_rehearsal(examples: Examples, model: Model, seed: int) -> Examples:
    """The segmented examples, and beside them made-up texts if they lack one of the model's outputs altogether."""
    filled = _with_own_answers(examples, model)
    if all(examples.labelled_for(name).any() for name in model.bundle.logit_columns):
        return filled
    return filled.followed_by(_made_up(examples, model, seed))


def _with_own_answers(examples: Examples, model: Model) -> Examples:
    """The examples, with each missing label filled by what `model` says today.

    The answers are not calibrated, so learning them leaves the logits, and with them the stored calibration, as it is.
    """
    logits, outputs = model.classifier.logits(examples.texts).values, examples.outputs
    for name, columns in model.bundle.logit_columns.items():
        outputs[name] = np.where(examples.labelled_for(name)[:, None], outputs[name], softmax(logits[:, columns]))
    return replace(examples, probabilities=outputs.pop(LABEL, examples.probabilities), heads=outputs)


def _made_up(like: Examples, model: Model, seed: int) -> Examples:
    """Random runs of the model's words, with its answers for the outputs that `like` has no label for.

    The new texts cover one subject. These hold the network still on all the others.
    """
    random, words = np.random.default_rng(seed), np.array(model.bundle.vocabulary[len(RESERVED) :], object)
    # The words are in order of frequency, so a log-uniform rank draws them about as often as real text does.
    ranks = (len(words) ** random.random(size) - 1 for size in random.integers(3, _LONGEST_MADE_UP, _MADE_UP_TEXTS))
    texts = [" ".join(words[each.astype(int)]) for each in ranks]
    blank = replace(like.take(np.zeros(len(texts), int)), texts=texts, weights=np.ones(len(texts)))
    blank = replace(blank, probabilities=0 * blank.probabilities, heads={}).with_heads(like.heads)
    outputs = {
        name: wanted * (not like.labelled_for(name).any())
        for name, wanted in _with_own_answers(blank, model).outputs.items()
    }
    return replace(blank, probabilities=outputs.pop(LABEL, blank.probabilities), heads=outputs)
