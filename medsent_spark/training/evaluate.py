"""Runs a model over labelled texts, and a plan over folds of them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.codebook import LABEL
from medsent_spark.sentiment.model import Model
from medsent_spark.text.fold import fold
from medsent_spark.training.examples import Examples
from medsent_spark.training.head_metrics import beside_truth
from medsent_spark.training.metrics import Predictions

Split = tuple[np.ndarray, np.ndarray]  # the rows to train on, and the rows to test on


class Judged(NamedTuple):
    """A model's answers beside the truth, for the outputs that both the model and the examples have."""

    label: Predictions | None
    heads: pa.Table


def judged(model: Model, examples: Examples) -> Judged:
    known = examples.in_classes(model.classes, model.bundle.polarity)
    shared = [name for name in model.bundle.logit_columns if known.labelled_for(name).any()]
    if not shared:
        raise MedsentError(
            f"The texts have labels for {', '.join(examples.outputs)}, and {model.version} has learned none of those."
        )
    answers, label = model.predict(examples.texts), None
    if LABEL in shared:
        probabilities = np.column_stack([answers[f"p_{name}"].to_numpy() for name in model.classes])
        label = Predictions(model.classes, known.labels, probabilities).take(known.labelled_for(LABEL))
    return Judged(label, beside_truth(answers, known.with_heads(model.bundle.heads)))


def predictions(model: Model, examples: Examples) -> Predictions:
    """For `label` alone."""
    label = judged(model, examples).label
    if label is None:
        raise MedsentError(f"This compares `label`, which the texts or {model.version} do not have.")
    return label


def repeated(texts: list[str], trained_on: list[str]) -> np.ndarray:
    """Which texts were also trained on, whatever their spacing, case or script."""
    seen = set(_essences(trained_on))
    return np.array([essence in seen for essence in _essences(texts)], bool)


def stratified_folds(examples: Examples, folds: int, seed: int) -> list[Split]:
    """Equal texts share a fold, so that none is tested on a model that learned it."""
    from sklearn.model_selection import StratifiedGroupKFold

    try:
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
        return list(splitter.split(examples.texts, examples.strata, list(_essences(examples.texts))))
    except ValueError as error:
        raise MedsentError(f"{len(examples)} texts cannot be split into {folds} folds: {error}") from error


def site_folds(examples: Examples) -> list[Split]:
    """Leave one site out."""
    sites = sorted(set(examples.sites))
    if len(sites) < 2:
        raise MedsentError("Leaving one site out needs a `site` or `hospital` column with at least two values.")
    return [(np.flatnonzero(examples.sites != site), np.flatnonzero(examples.sites == site)) for site in sites]


def joined(parts: Iterable[Predictions]) -> Predictions:
    classes, truths, probabilities = zip(
        *((part.classes, part.truth, part.probabilities) for part in parts), strict=True
    )
    return Predictions(classes[0], np.concatenate(truths), np.concatenate(probabilities))


def _essences(texts: list[str]) -> Iterator[str]:
    return ("".join(text.split()) for text in fold(texts))
