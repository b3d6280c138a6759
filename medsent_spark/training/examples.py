"""Labelled texts: true labels, a teacher's probabilities, or a mix."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.codebook import HEADS, LABEL
from medsent_spark.training.labels import class_name, in_order, polarity_of

Target = str | Mapping[str, float]  # a label, or a probability for each class; "" where there is none
UNLABELLED = -1
MAX_CLASSES = 50


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    classes: list[str]
    polarity: list[float] | None
    probabilities: np.ndarray  # (texts, classes); a true label is a probability of 1, and no label is all zeros
    weights: np.ndarray
    sites: np.ndarray  # where each text is from; "" if unknown
    heads: dict[str, np.ndarray] = field(default_factory=dict)  # likewise, over the classes of each codebook head

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        targets: Sequence[Target],
        weights: Sequence[float] | None = None,
        sites: Sequence[str] | None = None,
        polarity: Mapping[str, float] | None = None,
        heads: Mapping[str, Sequence[str]] | None = None,
    ) -> Self:
        """The classes are those that the targets name. `heads` has each text's class, or "", for any head."""
        rows = [{class_name(target): 1.0} if isinstance(target, str) else target for target in targets]
        classes = in_order({name for row in rows for name in row} - {""})
        if len(classes) > MAX_CLASSES:
            raise MedsentError(
                f"The labels name {len(classes)} classes ({', '.join(classes[:3])}, …); at most {MAX_CLASSES} "
                "are supported. Check that the label column is the right one."
            )
        matrix = np.array([[row.get(name, 0.0) for name in classes] for row in rows], np.float32)
        return cls(
            list(texts),
            classes,
            polarity_of(classes, polarity or {}) or None,
            matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-12),
            np.ones(len(texts)) if weights is None else np.asarray(weights, float),
            np.array([""] * len(texts) if sites is None else list(sites), object),
            {
                name: np.equal.outer(np.array(given, object), HEADS[name].classes).astype(np.float32)
                for name, given in (heads or {}).items()
                if any(given)
            },
        )

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def labels(self) -> np.ndarray:
        """Each text's likeliest class, or UNLABELLED."""
        return _likeliest(self.probabilities)

    @property
    def strata(self) -> np.ndarray:
        """The classes whose shares a split keeps: those of the first output that has any labels."""
        return _likeliest(next((wanted for wanted in self.outputs.values() if wanted.any()), self.probabilities))

    @property
    def outputs(self) -> dict[str, np.ndarray]:
        """The probabilities of `label` and of each head, in the order of a model's logits."""
        label = {LABEL: self.probabilities} if self.classes else {}
        return label | {name: self.heads[name] for name in HEADS if name in self.heads}

    @property
    def output_sizes(self) -> list[int]:
        return [wanted.shape[1] for wanted in self.outputs.values()]

    def labelled_for(self, output: str) -> np.ndarray:
        """Which texts have a label for `output`."""
        return self.outputs.get(output, np.zeros((len(self), 0))).sum(axis=1) > 0

    def only(self, output: str) -> Self:
        """The texts that have a label for `output`, with that label as their only one."""
        alone = replace(self, heads={})
        if output != LABEL:
            alone = replace(alone, classes=HEADS[output].classes, polarity=None, probabilities=self.heads[output])
        return alone.take(self.labelled_for(output))

    def with_heads(self, names: Iterable[str]) -> Self:
        """The same examples with just these heads. Those that they lack are unlabelled."""
        unlabelled = {name: np.zeros((len(self), len(HEADS[name].classes)), np.float32) for name in names}
        return replace(self, heads={name: self.heads.get(name, zeros) for name, zeros in unlabelled.items()})

    def take(self, rows: Any) -> Self:
        rows = np.arange(len(self))[rows]
        texts = [self.texts[row] for row in rows]
        return replace(
            self,
            texts=texts,
            probabilities=self.probabilities[rows],
            weights=self.weights[rows],
            sites=self.sites[rows],
            heads={name: wanted[rows] for name, wanted in self.heads.items()},
        )

    def followed_by(self, other: Self) -> Self:
        """Both sets of examples, which have the same classes and heads."""
        return replace(
            self,
            texts=self.texts + other.texts,
            probabilities=np.vstack([self.probabilities, other.probabilities]),
            weights=np.concatenate([self.weights, other.weights]),
            sites=np.concatenate([self.sites, other.sites]),
            heads={name: np.vstack([wanted, other.heads[name]]) for name, wanted in self.heads.items()},
        )

    def in_classes(self, classes: list[str], polarity: list[float] | None) -> Self:
        """The same examples under a model's classes, matched by name or else by polarity (1 for positive)."""
        if not classes:
            return replace(self, classes=[], polarity=None, probabilities=self.probabilities[:, :0])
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
        random, labels = np.random.default_rng(seed), self.strata
        chosen: set[str] = set()
        for label in np.unique(labels):
            rows = random.permutation(np.flatnonzero(labels == label))
            # True labels go first: they are what a model should be stopped and calibrated on.
            rows = rows[np.argsort(self.probabilities[rows].max(axis=1, initial=0) < 1, kind="stable")]
            share = min(max(1, round(count * len(rows) / len(self))), len(rows) // 3)
            chosen.update(self.texts[row] for row in rows[:share])
        aside = np.array([text in chosen for text in self.texts])
        return self.take(~aside), self.take(aside)


def _likeliest(probabilities: np.ndarray) -> np.ndarray:
    # A first column of zeros wins only in a row that has nothing else.
    return np.column_stack([np.zeros(len(probabilities)), probabilities]).argmax(axis=1) + UNLABELLED
