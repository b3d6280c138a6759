"""The linear SVM's view of a text: n-grams, and mean word vectors by part of speech."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from medsent_spark.text.settings import Language
from medsent_spark.text.tagging import ADJECTIVE, NOUN, VERB, Tagged, tag

Unit = Literal["word", "char", "lemma", "pos"]
Weighting = Literal["presence", "tfidf", "mi"]
_EMBEDDED_PARTS = (ADJECTIVE, NOUN, VERB)


@dataclass(frozen=True)
class FeatureSet:
    ngrams: dict[Unit, int] = field(default_factory=dict)  # the longest n-gram of each unit
    weighting: Weighting = "tfidf"
    embeddings: bool = False

    def tags(self, segmented: Sequence[str], language: Language) -> list[Tagged]:
        """Tagging is slow, so it is done only for the features that use it."""
        return tag(segmented, language) if self.embeddings or "pos" in self.ngrams else [[] for _ in segmented]

    def counter(self, language: Language, vocabulary: Sequence[str] | None = None, min_df: int = 1) -> CountVectorizer:
        """Counts n-grams in (segmented text, tags) pairs."""

        def ngrams(text: tuple[str, Tagged]) -> Iterator[str]:
            for unit, longest in self.ngrams.items():
                items, join = _units(unit, *text, language), (str if unit == "char" else " ".join)
                for size in range(1, longest + 1):
                    yield from (unit[0] + join(items[at : at + size]) for at in range(len(items) - size + 1))

        return CountVectorizer(analyzer=ngrams, vocabulary=vocabulary, min_df=min_df, dtype=np.float32)

    def weigh(self, counts: sparse.csr_matrix, weights: np.ndarray) -> sparse.csr_matrix:
        weighted = counts.copy()
        frequency = 1 + np.log(counts.data) if self.weighting == "tfidf" else 1
        weighted.data = frequency * weights[counts.indices]
        return normalize(weighted)


def mean_vectors(tagged: Sequence[Tagged], rows: Mapping[str, int], vectors: np.ndarray) -> np.ndarray:
    """For each text, the mean vectors of its adjectives, nouns and verbs, end to end."""
    means = np.zeros((len(tagged), len(_EMBEDDED_PARTS), vectors.shape[1]), np.float32)
    for text, words in enumerate(tagged):
        for part, wanted in enumerate(_EMBEDDED_PARTS):
            if known := [rows[word] for word, kind in words if kind == wanted and word in rows]:
                means[text, part] = vectors[known].mean(axis=0)
    return normalize(means.reshape(len(tagged), -1))


def _units(unit: Unit, segmented: str, tagged: Tagged, language: Language) -> Sequence[str]:
    if unit == "char":
        return segmented.replace(" ", "") if language == "zh" else f" {segmented} "
    if unit == "pos":
        return [kind for _, kind in tagged]
    if unit == "lemma" and language != "zh":  # Chinese words do not inflect
        from simplemma import lemmatize

        return [lemmatize(word, language) for word in segmented.split()]
    return segmented.split()
