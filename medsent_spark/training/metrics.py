"""How good a set of predictions is, and whether one set is really better than another."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

UNSCORED = -1
RESAMPLES = 1000
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Predictions:
    """A model's answers beside the truth. A text that it refused to score has NaNs, and counts as wrong."""

    classes: list[str]
    truth: np.ndarray
    probabilities: np.ndarray

    @property
    def present(self) -> np.ndarray:
        return np.unique(self.truth)

    @property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.probabilities[:, 0])

    @property
    def labels(self) -> np.ndarray:
        """The likeliest of the classes that occur: a two-class file says nothing about neutral."""
        likeliest = self.present[np.nan_to_num(self.probabilities[:, self.present]).argmax(axis=1)]
        return np.where(self.scored, likeliest, UNSCORED)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.classes, self.truth[rows], self.probabilities[rows])


def summary(predictions: Predictions, seed: int = 0) -> dict[str, Any]:
    """All figures are fractions. Intervals are 95% percentile bootstraps over the texts."""
    classes, present, truth = predictions.classes, predictions.present, predictions.truth
    confusion = _confusion(truth, predictions.labels, len(classes))
    resampled = np.random.default_rng(seed).multinomial(len(truth), confusion.ravel() / len(truth), RESAMPLES)
    resampled = resampled.reshape(-1, *confusion.shape)
    majority = _confusion(truth, np.full(len(truth), np.bincount(truth).argmax()), len(classes))
    winners = predictions.probabilities[predictions.scored].argmax(axis=1)
    return {
        "texts": len(truth),
        "unscored": int((~predictions.scored).sum()),
        "accuracy": float(_accuracy(confusion)),
        "accuracy_interval": interval(_accuracy(resampled)),
        "macro_f1": float(_macro_f1(confusion, present)),
        "macro_f1_interval": interval(_macro_f1(resampled, present)),
        "majority_baseline": {"accuracy": float(_accuracy(majority)), "macro_f1": float(_macro_f1(majority, present))},
        "classes": {classes[label]: _class_summary(confusion, label) for label in present},
        "confusion": {classes[row]: {classes[to]: int(confusion[row, to]) for to in present} for row in present},
        "absent_class_wins": {
            name: float((winners == label).sum() / len(truth))
            for label, name in enumerate(classes)
            if label not in present
        },
        "calibration_error": calibration_error(predictions),
        "confidence_curve": confidence_curve(predictions),
    }


def macro_f1(predictions: Predictions) -> float:
    return float(
        _macro_f1(_confusion(predictions.truth, predictions.labels, len(predictions.classes)), predictions.present)
    )


def paired_difference(first: Predictions, second: Predictions, seed: int = 0) -> dict[str, Any]:
    """How much better `first` is on the same texts, with a bootstrap interval and McNemar's exact test."""
    from scipy.stats import binomtest

    random, truth, sizes = np.random.default_rng(seed), first.truth, len(first.classes)
    labels = first.labels, second.labels
    differences = []
    for _ in range(RESAMPLES):
        rows = random.integers(len(truth), size=len(truth))
        ours, theirs = (_macro_f1(_confusion(truth[rows], given[rows], sizes), first.present) for given in labels)
        differences.append(ours - theirs)
    right = labels[0] == truth
    disputed = right != (labels[1] == truth)
    return {
        "macro_f1": macro_f1(first) - macro_f1(second),
        "macro_f1_interval": interval(np.array(differences)),
        "p_value": float(binomtest(int(right[disputed].sum()), int(disputed.sum())).pvalue) if disputed.any() else 1.0,
    }


def calibration_error(predictions: Predictions) -> float:
    """The mean gap between confidence and accuracy."""
    return calibration_gap(*_confidence_and_rightness(predictions))


def calibration_gap(probability: np.ndarray, came_true: np.ndarray) -> float:
    """The mean gap between a probability and how often it came true, over ten equal bands."""
    bands = np.minimum(probability * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bands, came_true - probability)).sum() / max(len(came_true), 1))


def confidence_curve(predictions: Predictions) -> list[dict[str, float]]:
    """Accuracy when only the most confident share of the texts passes, and a person reads the rest."""
    confidence, right = _confidence_and_rightness(predictions)
    order = np.argsort(-confidence, kind="stable")
    sizes = np.unique(np.ceil(np.arange(1, 11) * len(order) / 10).astype(int))
    return [
        {
            "share": size / len(order),
            "threshold": float(confidence[order[size - 1]]),
            "accuracy": float(right[order[:size]].mean()),
        }
        for size in sizes.tolist()
        if size
    ]


def interval(samples: np.ndarray) -> list[float]:
    return np.quantile(samples, [0.025, 0.975]).tolist()


def _confidence_and_rightness(predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    probabilities, truth = (predictions.probabilities[predictions.scored], predictions.truth[predictions.scored])
    return probabilities.max(axis=1), probabilities.argmax(axis=1) == truth


def _confusion(truth: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """Rows are the truth. The last row and column are for the unscored."""
    size = classes + 1
    return np.bincount(truth * size + labels % size, minlength=size * size).reshape(size, size)


def _accuracy(confusion: np.ndarray) -> np.ndarray:
    return np.trace(confusion, axis1=-2, axis2=-1) / confusion.sum(axis=(-2, -1))


def _f1(confusion: np.ndarray) -> np.ndarray:
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    return 2 * hits / np.maximum(confusion.sum(axis=-1) + confusion.sum(axis=-2), 1)


def _macro_f1(confusion: np.ndarray, present: np.ndarray) -> np.ndarray:
    return _f1(confusion)[..., present].mean(axis=-1)


def _class_summary(confusion: np.ndarray, label: int) -> dict[str, float]:
    hits, texts = confusion[label, label], confusion[label].sum()
    return {
        "precision": float(hits / max(confusion[:, label].sum(), 1)),
        "recall": float(hits / texts),
        "f1": float(_f1(confusion)[label]),
        "texts": int(texts),
    }
