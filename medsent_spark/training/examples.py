"""Labelled texts: true labels, a teacher's probabilities, or a mix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from medsent_spark.errors import MedsentError
from medsent_spark.training.labels import class_name, in_order, polarity_of

Target = str | Mapping[str, float]  # a label, or a probability for each class
MAX_CLASSES = 50


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    classes: list[str]
    polarity: list[float] | None
    probabilities: np.ndarray  # (texts, classes); a true label is a probability of 1
    weights: np.ndarray
    sites: np.ndarray  # where each text is from; "" if unknown

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        targets: Sequence[Target],
        weights: Sequence[float] | None = None,
        sites: Sequence[str] | None = None,
        polarity: Mapping[str, float] | None = None,
    ) -> Self:
        """The classes are those that the targets name."""
        rows = [{class_name(target): 1.0} if isinstance(target, str) else target for target in targets]
        classes = in_order({name for row in rows for name in row})
        if len(classes) > MAX_CLASSES:
            raise MedsentError(
                f"The labels name {len(classes)} classes ({', '.join(classes[:3])}, …); at most {MAX_CLASSES} "
                "are supported. Check that the label column is the right one."
            )
        matrix = np.array([[row.get(name, 0.0) for name in classes] for row in rows], np.float32)
        return cls(
            list(texts),
            classes,
            polarity_of(classes, polarity or {}),
            matrix / matrix.sum(axis=1, keepdims=True),
            np.ones(len(texts)) if weights is None else np.asarray(weights, float),
            np.array([""] * len(texts) if sites is None else list(sites), object),
        )

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def labels(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    def take(self, rows: Any) -> Self:
        rows = np.arange(len(self))[rows]
        texts = [self.texts[row] for row in rows]
        return replace(
            self,
            texts=texts,
            probabilities=self.probabilities[rows],
            weights=self.weights[rows],
            sites=self.sites[rows],
        )

    def in_classes(self, classes: list[str], polarity: list[float] | None) -> Self:
        """The same examples under a model's classes, matched by name or else by polarity (1 for positive)."""
        mapping = np.zeros((len(self.classes), len(classes)), np.float32)
        own_polarity = self.polarity or [(polarity_of([name], {}) or [-1])[0] for name in self.classes]
        for row, (name, worth) in enumerate(zip(self.classes, own_polarity, strict=True)):
            if name in classes:
                mapping[row, classes.index(name)] = 1
            elif polarity and polarity.count(worth) == 1:
                mapping[row, polarity.index(worth)] = 1
            elif self.probabilities[:, row].any():
                raise MedsentError(
                    f"The label {name!r} is none of the model's classes ({', '.join(classes)}). Rename it, or "
                    f"say what it means with --polarity {name}=0 (negative), 0.5 (neutral) or 1 (positive)."
                )
        return replace(self, classes=classes, polarity=polarity, probabilities=self.probabilities @ mapping)

    def set_aside(self, count: int, seed: int) -> tuple[Self, Self]:
        """The rest, and about `count` examples in the same class shares. Equal texts stay together."""
        random, labels = np.random.default_rng(seed), self.labels
        chosen: set[str] = set()
        for label in np.unique(labels):
            rows = random.permutation(np.flatnonzero(labels == label))
            # True labels go first: they are what a model should be stopped and calibrated on.
            rows = rows[np.argsort(self.probabilities[rows, label] < 1, kind="stable")]
            share = min(max(1, round(count * len(rows) / len(self))), len(rows) // 3)
            chosen.update(self.texts[row] for row in rows[:share])
        aside = np.array([text in chosen for text in self.texts])
        return self.take(~aside), self.take(aside)
