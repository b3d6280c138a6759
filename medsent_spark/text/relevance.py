"""Keeps adverts, lotteries and off-topic posts out of the figures."""

import re
from collections.abc import Iterable, Mapping, Sequence

from medsent_spark.text.fold import fold

OFF_TOPIC = "off_topic"


class Relevance:
    """Rules are plain phrases, matched whatever the script, case or spacing."""

    def __init__(self, include: Sequence[str], exclude: Mapping[str, Sequence[str]]) -> None:
        self._include = _any_of(include) if include else None
        self._exclude = {name: _any_of(phrases) for name, phrases in sorted(exclude.items()) if phrases}
        self._any_excluded = _any_of(phrase for phrases in exclude.values() for phrase in phrases)

    def exclusion(self, segmented: str) -> str | None:
        """The name of the rule that keeps this text out, if one does."""
        text = segmented.replace(" ", "")
        if self._any_excluded.search(text):
            return next(name for name, pattern in self._exclude.items() if pattern.search(text))
        return OFF_TOPIC if self._include and not self._include.search(text) else None


def _any_of(phrases: Iterable[str]) -> re.Pattern[str]:
    unspaced = (phrase.replace(" ", "") for phrase in fold(list(phrases)))
    return re.compile("|".join(re.escape(phrase) for phrase in unspaced if phrase) or "(?!)")
