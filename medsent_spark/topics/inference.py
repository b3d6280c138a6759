"""LDA's E-step, compiled. gensim's own starts each post at random, so a post's topic could change overnight."""

import numpy as np
from scipy import sparse

from medsent_spark.text.compiled import compiled

_MOST_ITERATIONS = 50
_SETTLED = 0.01


def infer(matrix: sparse.csr_matrix, word_weights: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Each post's expected words by topic (gamma), and each topic's expected word counts.

    `word_weights` is (topics, words): the exponential of the expected log probability.
    """
    gamma, counts = _infer(matrix.indptr, matrix.indices, np.ascontiguousarray(word_weights.T, np.float64), alpha)
    return gamma, counts.T


@compiled
def _exp_digamma(x: float) -> float:
    # The recurrence moves x to where exp(digamma(x)) is very nearly x - 1/2.
    shift = 0.0
    while x < 3:
        shift, x = shift - 1 / x, x + 1
    x -= 0.5
    return (x + 1 / (24 * x) - 37 / (5760 * x**3)) * (np.exp(shift) if shift else 1.0)


@compiled
def _infer(starts: np.ndarray, words: np.ndarray, weights: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    topics = weights.shape[1]
    gammas, counts = np.empty((len(starts) - 1, topics)), np.zeros(weights.shape)
    theta, evidence = np.empty(topics), np.empty(topics)
    for post in range(len(gammas)):
        theta[:], gammas[post], last = 1.0, 0.0, False
        for iteration in range(_MOST_ITERATIONS + 1):
            evidence[:] = 0.0
            for at in range(starts[post], starts[post + 1]):
                word, total = words[at], 1e-100
                for topic in range(topics):
                    total += theta[topic] * weights[word, topic]
                for topic in range(topics):
                    share = theta[topic] * weights[word, topic] * (1 / total)
                    evidence[topic] += share
                    if last:
                        counts[word, topic] += share
            if last:
                break
            change = 0.0
            for topic in range(topics):
                change += abs(alpha + evidence[topic] - gammas[post, topic])
                gammas[post, topic] = alpha + evidence[topic]
                theta[topic] = _exp_digamma(gammas[post, topic])
            last = change < _SETTLED * topics or iteration == _MOST_ITERATIONS - 1
    return gammas, counts
