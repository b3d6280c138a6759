"""The lexicon scorer: a sum of word polarities, turned by negation and scaled by degree."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.classifier import Logits

CLAUSE_ENDS = frozenset(",.;:!?。…~")
NEGATIONS = frozenset(
    """不 没 没有 无 非 未 别 不是 不会 不够 不太 不怎么 并不 并非 并未 毫无 毫不 绝不 从不 从未 从没 不再 不能 不要
    不算 不用 无法 难以 缺乏 很不 太不 也不 都不 not no never n't don't didn't doesn't isn't wasn't weren't
    can't couldn't won't wouldn't cannot hardly without nor non mai senza né nessun nessuna poco""".split()  # noqa: SIM905
)
_REACH = 4  # tokens over which a negation or a degree word still applies
_LONGEST_ENTRY = 3  # tokens: the lists hold phrases that a segmenter cuts


def polar_words(tokens: Sequence[str], polarity: Mapping[str, int], joiner: str) -> Iterator[tuple[str, int]]:
    """The tokens with their polarity or 0, where a run of tokens that is an entry counts as one."""
    at = 0
    while at < len(tokens):
        size = next((n for n in range(_LONGEST_ENTRY, 1, -1) if joiner.join(tokens[at : at + n]) in polarity), 1)
        word = joiner.join(tokens[at : at + size])
        yield word, polarity.get(word, 0)
        at += size


def signed_logits(sums: np.ndarray, polarity: Sequence[float]) -> np.ndarray:
    """A sum above zero speaks for the positive class, one below for the negative, one near it for neutral."""
    directions = 2 * np.array(polarity) - 1
    return np.outer(sums, directions) + 0.25 * (directions == 0)


class LexiconClassifier:
    def __init__(self, bundle: Bundle, device: str) -> None:
        self._polarity: dict[str, int] = bundle.vocabulary["polarity"]
        self._degree: dict[str, float] = bundle.vocabulary["degree"]
        self._joiner = "" if bundle.text.language == "zh" else " "
        self._classes = bundle.polarity or []
        self._tie_break = bundle.config["tie_break"]

    def logits(self, segmented: Sequence[str]) -> Logits:
        sums = np.array([self._sum(text.split()) for text in segmented]) + self._tie_break
        # Ten kind words are not ten times as sure as one.
        return Logits(signed_logits(np.arcsinh(sums), self._classes))

    def _sum(self, tokens: list[str]) -> float:
        total, factor, since_modifier = 0.0, 1.0, 0
        for word, polarity in polar_words(tokens, self._polarity, self._joiner):
            if word in NEGATIONS:
                factor, since_modifier = -factor, 0
            elif word in self._degree and not polarity:
                # 很不好 is worse than 不好, and 不很好 is milder.
                degree = self._degree[word]
                factor, since_modifier = factor * (degree if factor > 0 else 1 / max(degree, 1)), 0
            else:
                total += factor * polarity
                since_modifier += 1
                if polarity or word in CLAUSE_ENDS or since_modifier >= _REACH:
                    factor = 1.0
        return total
