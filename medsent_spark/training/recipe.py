"""How a network is trained, and the named presets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from medsent_spark.sentiment.shape import Shape

Progress = Callable[[str, int, int], None]  # what is being done, steps done, steps in all


@dataclass(frozen=True)
class VectorRecipe:
    """Word2Vec, and the vocabulary it is trained for."""

    algorithm: Literal["skip-gram", "cbow"] = "skip-gram"
    objective: Literal["negative-sampling", "hierarchical-softmax"] = "negative-sampling"
    epochs: int = 0  # 0: five on a large corpus, up to thirty on a small one
    max_words: int = 60_000
    min_count: int = 2
    path: str | None = None  # existing vectors, to use in place of training any


@dataclass(frozen=True)
class Recipe:
    shape: Shape = field(default_factory=lambda: Shape(max_tokens=256))
    vectors: VectorRecipe = field(default_factory=VectorRecipe)
    length_coverage: float | None = None  # sets max_tokens so that this share of the texts fits whole
    epochs: int = 8
    patience: int = 3  # epochs without a better dev result before training stops
    batch_size: int = 64
    learning_rate: float = 0.003
    anneal: bool = True  # warm up, then lower the rate to zero
    dropout: float = 0.3
    word_dropout: float = 0.1  # the share of tokens replaced by the unknown word
    freeze_vectors: bool = False
    l2: float = 0.0  # a penalty in the loss, as in the paper
    weight_decay: float = 0.01  # decoupled, as in AdamW
    temperature: float = 1.0  # above 1, softens a teacher's probabilities for `label`
    label_weight: float = 1.0  # of the sentiment's loss, against that of each other head
    averaging: float = 0.5  # epochs over which the weights are averaged; 0 for none
    seed: int = 0


PRESETS = {
    "default": Recipe(),
    "paper": Recipe(
        shape=Shape(),
        vectors=VectorRecipe(objective="hierarchical-softmax"),
        epochs=12,
        patience=12,
        batch_size=128,
        learning_rate=0.001,
        anneal=False,
        dropout=0.5,
        word_dropout=0.0,
        l2=0.001,
        weight_decay=0.0,
        averaging=0.0,
    ),
    # Many texts with a teacher's probabilities: larger batches, less noise, softened targets.
    "distil": Recipe(
        epochs=10,
        patience=10,
        batch_size=256,
        dropout=0.2,
        word_dropout=0.07,
        weight_decay=0.05,
        temperature=2.0,
        averaging=1.0,
    ),
    # Few texts and a trained network: small steps, so that what it knows is not overwritten,
    # and fixed vectors, or the few words seen would move away from their neighbours.
    "adapt": Recipe(epochs=6, batch_size=16, learning_rate=0.0005, dropout=0.2, freeze_vectors=True, weight_decay=0.0),
    "bert": Recipe(
        shape=Shape(max_tokens=128),
        epochs=5,
        patience=2,
        batch_size=24,
        learning_rate=5e-5,
        dropout=0.1,
        word_dropout=0,
        averaging=0,
    ),
}
