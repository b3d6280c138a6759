"""The one interface behind which every architecture learns: a `Job` in, a `Learned` out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from medsent_spark.training.examples import Examples
from medsent_spark.training.plan import Plan
from medsent_spark.training.recipe import Progress


@dataclass(frozen=True)
class Job:
    """The texts are already segmented."""

    plan: Plan
    train: Examples
    dev: Examples  # empty for the methods that have no epochs to choose between
    corpus: Iterable[str]  # the training texts and any unlabelled ones; can be read many times
    progress: Progress


@dataclass(frozen=True)
class Learned:
    config: dict[str, Any]
    vocabulary: Any
    weights: dict[str, np.ndarray]
    notes: dict[str, Any] = field(default_factory=dict)
