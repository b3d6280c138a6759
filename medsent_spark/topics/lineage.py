"""Which topic of one model carries on which topic of an earlier one."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from medsent_spark.topics.model import TopicModel

_LEAST_SIMILARITY = 0.35


def successors(earlier: TopicModel, later: TopicModel) -> dict[int, tuple[int, float]]:
    """For each later topic that is not new: the earlier topic's id, and the cosine of their word counts."""
    norms = np.outer(np.linalg.norm(later.counts, axis=1), np.linalg.norm(earlier.counts, axis=1))
    similarity = later.counts @ earlier.counts_over(later.words).T / np.maximum(norms, 1e-9)
    return {
        later.topic_ids[row]: (earlier.topic_ids[column], round(float(similarity[row, column]), 3))
        for row, column in zip(*linear_sum_assignment(similarity, maximize=True), strict=True)
        if similarity[row, column] >= _LEAST_SIMILARITY
    }
