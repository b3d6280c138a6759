"""Everything that decides what `train` makes of a set of examples."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.shape import NetworkName
from medsent_spark.text.settings import TextSettings
from medsent_spark.training.recipe import Recipe

Architecture = Literal[NetworkName, "svm", "bert", "lexicon", "aleim", "aleim-idf", "aleim-svm"]


@dataclass(frozen=True)
class SvmPlan:
    # The longest n-gram of each unit. None: characters to 3 in Chinese; else words to 2 and characters to 5.
    ngrams: dict[Literal["word", "char", "lemma", "pos"], int] | None = None
    weighting: Literal["presence", "tfidf", "mi"] = "tfidf"
    max_features: int = 500_000  # beyond this, n-grams are selected by mutual information
    embeddings: bool = False
    c: float = 0.5
    balanced: bool = True  # weigh each class by the inverse of its frequency


@dataclass(frozen=True)
class LexiconPlan:
    """Word lists, as files. The user's own words overrule the published lists."""

    positive: tuple[Path, ...] = ()
    negative: tuple[Path, ...] = ()
    degree: tuple[Path, ...] = ()
    user_positive: tuple[Path, ...] = ()
    user_negative: tuple[Path, ...] = ()


@dataclass(frozen=True)
class AleimPlan:
    min_reviews: int = 2  # a noun judged in fewer reviews is no feature
    delta: float = 0.5  # how much redundancy counts against a feature
    theta: float = 2.0  # the R2C from which a feature is strongly relevant
    keep_weak: bool = True  # also keep features with an R2C from 1 to theta
    alpha: float = 0.5  # the part of a weight that comes from mutual information
    expert_weights: dict[str, float] = field(default_factory=dict)  # the other part; even if empty


@dataclass(frozen=True)
class Plan:
    architecture: Architecture = "ac-bilstm"
    text: TextSettings = field(default_factory=TextSettings)
    recipe: Recipe = field(default_factory=Recipe)
    svm: SvmPlan = field(default_factory=SvmPlan)
    lexicon: LexiconPlan = field(default_factory=LexiconPlan)
    aleim: AleimPlan = field(default_factory=AleimPlan)
    pretrained: str | None = None  # BERT's hub name or folder
    frozen_layers: int = 0  # of BERT's lowest. Freezing half of them saves a third of the time
    start_from: Path | None = None  # a network's bundle, to adapt
    rehearse: bool = True  # when adapting, learn the network's own answers wherever the texts have no label
    oversample: float = 1.0  # how many times the smallest class is seen
    device: str = "auto"
    checkpoint: Path | None = None


def lists_in(folder: Path) -> LexiconPlan:
    """Sort a folder's files by their names, as NTUSD and HowNet give them."""
    if not folder.is_dir():
        raise MedsentError(f"--wordlists {folder} is not a folder.")

    def named(pattern: str) -> tuple[Path, ...]:
        return tuple(path for path in sorted(folder.rglob("*.txt")) if re.search(pattern, path.name.lower()))

    return LexiconPlan(named("positive|正面"), named("negative|负面|負面"), named("degree|程度"))
