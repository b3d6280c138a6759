"""Finds the clauses of a text that speak of an aspect of care."""

import functools
import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from medsent_spark.text.fold import fold

Aspects = tuple[tuple[str, tuple[str, ...]], ...]  # each aspect's name, and the patterns that mention it

_CONTRASTS = "但是|但|不过|可是|然而|就是|只是|but|however|ma|però"
_CLAUSE_BREAK = re.compile(rf" (?:[,.;!?。…~]+|(?:{_CONTRASTS})(?= ))")
_MOST_CLAUSES = 3  # for one aspect of one text
_SHORTEST_VERDICT = 3  # characters besides the mention; 态度， alone leans on the clause after it


class AspectFinder:
    def __init__(self, aspects: Aspects) -> None:
        self._patterns = {name: re.compile("|".join(map(_folded, patterns))) for name, patterns in aspects if patterns}
        self._any = re.compile("|".join(pattern.pattern for pattern in self._patterns.values()))

    def mentions(self, segmented: Sequence[str]) -> Iterator[tuple[int, str, str]]:
        """Each text's row, with an aspect and a segmented clause that mentions it."""
        # Most posts mention none, and RE2 finds that out ten times faster than `re`.
        unspaced = pc.replace_substring(pa.array(segmented, pa.string()), " ", "")
        for row in pc.indices_nonzero(pc.match_substring_regex(unspaced, self._any.pattern)).to_pylist():
            yield from ((row, *mention) for mention in self._clauses(segmented[row]))

    def _clauses(self, segmented: str) -> Iterator[tuple[str, str]]:
        clauses = [clause.strip() for clause in _CLAUSE_BREAK.split(f" {segmented} ") if clause.strip()]
        unspaced = [clause.replace(" ", "") for clause in clauses]
        mentioning = [at for at, clause in enumerate(unspaced) if self._any.search(clause)]
        for name, pattern in self._patterns.items():
            mentions = [(at, match) for at in mentioning if (match := pattern.search(unspaced[at]))]
            for at, match in mentions[:_MOST_CLAUSES]:
                is_bare = unspaced[at] == match[0] and len(match[0]) < _SHORTEST_VERDICT
                yield name, " ".join(clauses[at : at + 1 + is_bare])


@functools.lru_cache(maxsize=4)
def aspect_finder(aspects: Aspects) -> AspectFinder:
    return AspectFinder(aspects)


def _folded(pattern: str) -> str:
    # Only the Chinese is folded: lowering the case of \D or \S would change what it matches.
    return re.sub(r"[^\x00-\x7f]+", lambda run: fold([run[0]])[0], pattern)
