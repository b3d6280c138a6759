"""The bag of content words that topics are made of."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from medsent_spark.text.fold import fold
from medsent_spark.text.vocabulary import RESERVED, Vocabulary

_STOP_WORDS = frozenset(Path(__file__).with_name("stop_words.txt").read_text("utf-8").split())
_CONTENT_WORD = re.compile(r"[\u3400-\u9fff]{2,}|[a-zà-ÿ][a-zà-ÿ-]{2,}\d{0,2}")
_PLATFORM = re.compile("微博|超话|秒拍|全文|链接")  # also inside the words that a segmenter makes up around them
# jieba's tags for conjunctions, adverbs, numerals, prepositions, pronouns, particles and the like.
_FUNCTION_TAGS = frozenset("cdefmopqrtuy")
_MOST_WORDS = 10_000
_MOST_POST_SHARE = 0.4  # a word in more posts than this is the crawl's own keyword


def content_words(words: Iterable[str], stop_words: Sequence[str] = ()) -> list[str]:
    import rjieba

    stop = _STOP_WORDS | set(fold(list(stop_words)))
    candidates = [
        word for word in words if word not in stop and _CONTENT_WORD.fullmatch(word) and not _PLATFORM.search(word)
    ]
    return [
        word
        for word in candidates
        if word.isascii() or len(tags := rjieba.tag(word)) > 1 or tags[0][1][0] not in _FUNCTION_TAGS
    ]


def posts_by_word(segmented: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text in segmented:
        counts.update(set(text.split()))
    return counts


def topic_words(segmented: Sequence[str], stop_words: Sequence[str]) -> list[str]:
    """In an order that does not depend on the order of the posts."""
    counts, least = posts_by_word(segmented), least_posts(len(segmented))
    usable = [word for word, count in counts.items() if least <= count <= _MOST_POST_SHARE * len(segmented)]
    return sorted(content_words(usable, stop_words), key=lambda word: (-counts[word], word))[:_MOST_WORDS]


def least_posts(posts: int) -> int:
    """How many posts must use a word for it to count."""
    return 3 if posts < 5000 else 5


class WordCounter:
    def __init__(self, words: Sequence[str]) -> None:
        self._vocabulary = Vocabulary([*RESERVED, *words])

    def matrix(self, segmented: Sequence[str]) -> sparse.csr_matrix:
        """(posts, words). A word counts once a post, so that one which a post repeats cannot found a topic."""
        texts = self._vocabulary.encode(segmented)
        shape = (len(texts), len(self._vocabulary))
        matrix = sparse.csr_matrix((np.ones(len(texts.ids)), texts.ids, texts.offsets), shape)[:, len(RESERVED) :]
        matrix.sum_duplicates()
        matrix.data[:] = 1
        return matrix
