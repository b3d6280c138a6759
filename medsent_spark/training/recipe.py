"""How a network is trained, and the named presets."""

from dataclasses import dataclass, field
from typing import Literal

from medsent_spark.sentiment.shape import Shape


@dataclass(frozen=True)
class VectorRecipe:
    """Word2Vec, and the vocabulary it is trained for."""

    algorithm: Literal["skip-gram", "cbow"] = "skip-gram"
    objective: Literal["negative-sampling", "hierarchical-softmax"] = "negative-sampling"
    epochs: int = 0  # 0: five on a large corpus, up to thirty on a small one
    max_words: int = 60_000
    min_count: int = 2


@dataclass(frozen=True)
class Recipe:
    shape: Shape = field(default_factory=lambda: Shape(max_tokens=256))
    vectors: VectorRecipe = field(default_factory=VectorRecipe)
    epochs: int = 8
    patience: int = 3  # epochs without a better dev result before training stops
    batch_size: int = 64
    learning_rate: float = 0.003
    anneal: bool = True  # warm up, then lower the rate to zero
    dropout: float = 0.3
    word_dropout: float = 0.1  # the share of tokens replaced by the unknown word
    l2: float = 0.0  # a penalty in the loss, as in the paper
    weight_decay: float = 0.01  # decoupled, as in AdamW
    temperature: float = 1.0  # above 1, softens a teacher's probabilities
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
}
