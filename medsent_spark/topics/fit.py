"""Fits a year's topics, from nothing or from the model it already has."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from medsent_spark.topics.corpus import WordCounter, least_posts, topic_words
from medsent_spark.topics.lda import improve
from medsent_spark.topics.lineage import successors
from medsent_spark.topics.model import TopicModel
from medsent_spark.topics.plan import FitSettings

_PASSES = 20
_CANDIDATE_COUNTS = range(2, 13)
_POSTS_PER_TOPIC = 25  # the fewest that coherence may choose
_WORDS_PER_TOPIC = 5
_MOST_ADDED = 4  # topics that refits may add to a year in all
# A new topic: at least this share of the posts, made largely of words this many times more common than before.
_NEW_TOPIC_SHARE, _NEW_TOPIC_POSTS, _SURGE = 0.004, 15, 4


def fit_topics(
    segmented: Sequence[str], settings: FitSettings, before: TopicModel | None = None, warm: bool = True
) -> TopicModel | None:
    """None if the posts have too few words in common. Topics that persist from `before` keep their ids.

    A `warm` fit starts from `before`, and may add one topic. The order of the posts does not matter.
    """
    segmented = sorted(segmented)
    words = topic_words(segmented, settings.stop_words)
    if len(words) < _WORDS_PER_TOPIC * (2 if settings.count == "auto" else settings.count):
        return None
    matrix = WordCounter(words).matrix(segmented)

    def model(counts: np.ndarray) -> TopicModel:
        return TopicModel(words, counts, list(range(1, len(counts) + 1)), len(segmented), len(counts))

    if before and warm:
        most = _MOST_ADDED + (_CANDIDATE_COUNTS[-1] if settings.count == "auto" else settings.count)
        fitted = model(_refit(matrix, before.counts_over(words) * len(segmented) / before.sample_posts, before, most))
    elif settings.count == "auto":
        most = max(2, min(len(segmented) // _POSTS_PER_TOPIC, len(words) // _WORDS_PER_TOPIC))
        candidates = [model(_fit(matrix, count)) for count in _CANDIDATE_COUNTS if count <= most]
        fitted = max(candidates, key=lambda candidate: _quality(candidate, matrix))
    else:
        fitted = model(_fit(matrix, settings.count))
    return _with_ids_of(before, fitted) if before else fitted


def coherence(model: TopicModel, matrix: sparse.csr_matrix) -> float:
    """The mean NPMI of each topic's keywords, by how often posts use them together."""
    posts, scores = matrix.shape[0], []
    for top in model.top_words():
        together = (matrix[:, top].T @ matrix[:, top]).toarray() / posts + 1e-12
        npmi = np.log(together / np.outer(together.diagonal(), together.diagonal())) / -np.log(together)
        scores.append(npmi[np.triu_indices(len(top), 1)].mean())
    return float(np.mean(scores))


def _quality(model: TopicModel, matrix: sparse.csr_matrix) -> float:
    """Coherence alone does not mind one topic split into two that say the same."""
    overlap = model.probabilities**0.5 @ model.probabilities.T**0.5
    np.fill_diagonal(overlap, 0)
    return (1 + coherence(model, matrix)) * (1 - overlap.max(axis=1).mean() / 2)


def _fit(matrix: sparse.csr_matrix, count: int) -> np.ndarray:
    """LDA keeps near where it starts, so it starts from a factorisation that has no luck in it. Largest topic first."""
    from sklearn.decomposition import NMF
    from sklearn.feature_extraction.text import TfidfTransformer

    with warnings.catch_warnings(action="ignore"):  # it need not converge to be a good start
        loadings = NMF(count, init="nndsvda", max_iter=60, random_state=0).fit_transform(
            TfidfTransformer().fit_transform(matrix)
        )
    shares = loadings / np.maximum(loadings.sum(axis=1, keepdims=True), 1e-12)
    counts = improve(matrix, (matrix.T @ shares).T, _PASSES)
    return counts[np.argsort(-counts.sum(axis=1), kind="stable")]


def _refit(matrix: sparse.csr_matrix, expected: np.ndarray, before: TopicModel, most_topics: int) -> np.ndarray:
    """`expected` is the old model's counts, scaled to this sample."""
    posts, uses = matrix.shape[0], np.asarray(matrix.sum(axis=0)).ravel()
    # A word that the old model lacks was at most just too rare for it.
    too_rare = least_posts(before.sample_posts) * posts / before.sample_posts
    surging = uses >= np.maximum(_SURGE * expected.sum(axis=0), 1.6 * too_rare)
    novel = matrix @ surging >= np.maximum(2, 0.3 * matrix.getnnz(axis=1))
    if len(expected) < most_topics and novel.sum() >= max(_NEW_TOPIC_POSTS, _NEW_TOPIC_SHARE * posts):
        expected = np.vstack([expected, np.asarray(matrix[novel].sum(axis=0))])
    # Each pass moves a few posts even when nothing has changed, so passes are in step with the change.
    change = np.abs(uses - expected[: len(before.counts)].sum(axis=0)).sum() / uses.sum()
    return improve(matrix, expected, int(np.clip(round(2 * _PASSES * change), 1, _PASSES)))


def _with_ids_of(before: TopicModel, fitted: TopicModel) -> TopicModel:
    kept = successors(before, fitted)
    fresh = iter(range(before.last_id + 1, before.last_id + 1 + len(fitted.topic_ids)))
    ids = [kept[topic][0] if topic in kept else next(fresh) for topic in fitted.topic_ids]
    return replace(fitted, topic_ids=ids, last_id=max(before.last_id, *ids))
