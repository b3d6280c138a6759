"""The linear SVM as a classifier."""

from collections.abc import Sequence

import numpy as np

from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.classifier import Logits
from medsent_spark.sentiment.features import FeatureSet, mean_vectors


class SvmClassifier:
    def __init__(self, bundle: Bundle, device: str) -> None:
        self._features = FeatureSet(**bundle.config)
        self._language = bundle.text.language
        self._weights = bundle.weights
        self._counter = self._features.counter(self._language, bundle.vocabulary["ngrams"])
        self._word_rows = {word: row for row, word in enumerate(bundle.vocabulary["words"])}

    def logits(self, segmented: Sequence[str]) -> Logits:
        features, weights = self._features, self._weights
        tagged = features.tags(segmented, self._language)
        margins = np.tile(weights["bias"], (len(segmented), 1))
        if features.ngrams:
            counts = self._counter.transform(zip(segmented, tagged, strict=True))
            margins += features.weigh(counts, weights["ngram_weights"]) @ weights["ngram_coefficients"]
        if features.embeddings:
            margins += mean_vectors(tagged, self._word_rows, weights["vectors"]) @ weights["vector_coefficients"]
        return Logits(margins)
