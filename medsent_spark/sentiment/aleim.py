"""ALEIM and its comparators, which read a review as pairs of a feature noun and its adjective."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.classifier import Logits
from medsent_spark.sentiment.lexicon import CLAUSE_ENDS, signed_logits
from medsent_spark.text.settings import Language
from medsent_spark.text.tagging import ADJECTIVE, NOUN, Tagged, tag

Opinions = dict[str, str]  # a feature noun, and what the review first says of it
OVERALL = "*"  # the feature of an opinion whose clause names none, as in 很满意


def opinions(segmented: Sequence[str], language: Language, polarity: Mapping[str, int]) -> list[Opinions]:
    return [_opinions(words, polarity) for words in tag(segmented, language)]


def _opinions(words: Tagged, polarity: Mapping[str, int]) -> Opinions:
    found: Opinions = {}
    for _, run in groupby(words, key=lambda word: word[0] in CLAUSE_ENDS):
        clause = list(run)
        # The tagger calls many describing words nouns or verbs (耐心, 负责); the lexicon knows better.
        judging = [at for at, (word, kind) in enumerate(clause) if kind == ADJECTIVE or word in polarity]
        nouns = [at for at, (_, kind) in enumerate(clause) if kind == NOUN and at not in judging]
        for at in judging:
            nearest = min(nouns, key=lambda noun: abs(noun - at) + (noun > at) / 2, default=None)
            found.setdefault(OVERALL if nearest is None else clause[nearest][0], clause[at][0])
    return found


def polarity_matrix(reviews: Sequence[Opinions], features: Sequence[str], polarity: Mapping[str, int]) -> np.ndarray:
    """(reviews, features): +1, -1, or 0 where the review is silent or its adjective is not in the lexicon."""
    rows = [[polarity.get(review.get(feature, ""), 0) for feature in features] for review in reviews]
    return np.array(rows, np.float64).reshape(len(reviews), len(features))


class AleimClassifier:
    """A weighted sum of the features' polarities, or an RBF machine over them, less a threshold."""

    def __init__(self, bundle: Bundle, device: str) -> None:
        self._bundle = bundle

    def logits(self, segmented: Sequence[str]) -> Logits:
        bundle, polarity = self._bundle, self._bundle.vocabulary["polarity"]
        values = polarity_matrix(
            opinions(segmented, bundle.text.language, polarity), bundle.vocabulary["features"], polarity
        )
        if "support" in bundle.weights:
            from sklearn.metrics.pairwise import rbf_kernel

            values = rbf_kernel(values, bundle.weights["support"], bundle.config["gamma"])
        sums = values @ bundle.weights["weights"] - bundle.config["threshold"]
        return Logits(signed_logits(sums, bundle.polarity or []))
