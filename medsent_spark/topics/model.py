"""One year's topics, and the assignment of posts to them."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import digamma

from medsent_spark.topics.corpus import WordCounter
from medsent_spark.topics.inference import infer

ALPHA = 0.1  # a short post is mostly about one thing
ETA = 0.05
KEYWORDS = 10
NO_TOPIC = -1
# Keywords are ranked by probability, and by this much for being particular to the topic.
_LIFT = 0.3


@dataclass(frozen=True, eq=False)
class TopicModel:
    words: list[str]
    counts: np.ndarray  # (topics, words): how many of the sample's uses of each word fell to each topic
    topic_ids: list[int]
    sample_posts: int
    last_id: int  # the highest ever given out: an ended topic's id is not used again

    @cached_property
    def version(self) -> str:
        content = (
            " ".join(self.words).encode()
            + self.counts.astype(np.float32).tobytes()
            + bytes(str(self.topic_ids), "ascii")
        )
        return hashlib.sha256(content).hexdigest()[:12]

    @cached_property
    def probabilities(self) -> np.ndarray:
        return (self.counts + ETA) / (self.counts + ETA).sum(axis=1, keepdims=True)

    def top_words(self, most: int = KEYWORDS) -> np.ndarray:
        """(topics, most) positions in `words`."""
        overall = (self.counts + ETA).sum(axis=0)
        return np.argsort(-self.probabilities / overall**_LIFT, axis=1, kind="stable")[:, :most]

    def keywords(self, most: int = KEYWORDS) -> list[dict[str, float]]:
        return [
            {self.words[word]: round(float(probabilities[word]), 5) for word in top}
            for top, probabilities in zip(self.top_words(most), self.probabilities, strict=True)
        ]

    def assign(self, segmented: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each post's most probable topic and its probability. A post with no topic word gets NO_TOPIC."""
        matrix = self._counter.matrix(segmented)
        gamma, _ = infer(matrix, self._word_weights, ALPHA)
        topics = np.where(matrix.getnnz(axis=1) > 0, np.array(self.topic_ids)[gamma.argmax(axis=1)], NO_TOPIC)
        return topics, gamma.max(axis=1) / gamma.sum(axis=1)

    def counts_over(self, words: Sequence[str]) -> np.ndarray:
        """The counts, for another vocabulary."""
        places = {word: place for place, word in enumerate(self.words)}
        return np.pad(self.counts, ((0, 0), (0, 1)))[:, [places.get(word, -1) for word in words]]

    def without(self, words: Collection[str]) -> Self:
        kept = [word for word in self.words if word not in words]
        return replace(self, words=kept, counts=self.counts_over(kept))

    @cached_property
    def _counter(self) -> WordCounter:
        return WordCounter(self.words)

    @cached_property
    def _word_weights(self) -> np.ndarray:
        smoothed = self.counts.astype(np.float64) + ETA
        return np.exp(digamma(smoothed) - digamma(smoothed.sum(axis=1, keepdims=True)))
