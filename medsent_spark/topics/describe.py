"""A topic in words a person can read: its name and its typical posts."""

from collections.abc import Sequence

import numpy as np

from medsent_spark.topics.model import TopicModel

TYPICAL_POSTS = 3
_READABLE_TOKENS = 70


def default_name(keywords: Sequence[str]) -> str:
    """Its first three keywords, but for one that another contains (肺炎 beside 新冠肺炎)."""
    chosen: list[str] = []
    for word in keywords:
        if not any(word in other or other in word for other in chosen):
            chosen.append(word)
    return " · ".join(chosen[:3])


def typical_posts(model: TopicModel, segmented: Sequence[str]) -> dict[int, list[int]]:
    """For each topic, the rows that are surely its own, short, rich in its keywords and unlike each other."""
    topics, probabilities = model.assign(segmented)
    typical = {}
    for topic, keywords in zip(model.topic_ids, model.keywords(), strict=True):
        tokens = {row: segmented[row].split() for row in np.flatnonzero(topics == topic).tolist()}
        merit = {
            row: probabilities[row] * len(keywords.keys() & words) / max(len(words), _READABLE_TOKENS)
            for row, words in tokens.items()
        }
        chosen: list[int] = []
        for row in sorted(merit, key=lambda row: (-merit[row], segmented[row])):
            words = set(tokens[row])
            if all(len(words & set(tokens[other])) < len(words) / 2 for other in chosen):
                chosen.append(row)
            if len(chosen) == TYPICAL_POSTS:
                break
        typical[topic] = chosen
    return typical
