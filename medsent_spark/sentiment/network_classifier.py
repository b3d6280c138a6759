"""Any of the four networks as a classifier, on the fastest scorer that its device has."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.classifier import Logits
from medsent_spark.sentiment.shape import Shape
from medsent_spark.text.token_ids import TokenIds
from medsent_spark.text.vocabulary import Vocabulary


class Scorer(Protocol):
    def logits(self, texts: TokenIds) -> np.ndarray: ...


class NetworkClassifier:
    def __init__(self, bundle: Bundle, device: str) -> None:
        self.shape = Shape(**bundle.config)
        self.vocabulary = Vocabulary(bundle.vocabulary)
        self.scorer: Scorer
        # Imported on use: torch alone would triple the time of a short job.
        if device == "cpu" and bundle.architecture == "ac-bilstm":
            from medsent_spark.sentiment.cpu.scorer import CpuScorer

            self.scorer = CpuScorer(bundle.weights)
        else:
            from medsent_spark.sentiment.networks import Network
            from medsent_spark.sentiment.torch_scorer import TorchScorer

            self.scorer = TorchScorer.on(Network.from_weights(bundle.architecture, self.shape, bundle.weights), device)

    def logits(self, segmented: Sequence[str]) -> Logits:
        (texts, unknown), limit = self.vocabulary.encode_and_count(segmented), self.shape.max_tokens
        return Logits(self.scorer.logits(texts.clip(limit)), texts.lengths > limit, unknown)
