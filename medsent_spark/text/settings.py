"""How text becomes tokens. These settings travel in every model bundle."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

Language = Literal["zh", "en", "it"]
Segmenter = Literal["rjieba", "jieba", "none"]

# Raise this when cleaning, folding or segmenting gives other tokens: stored tokens are then redone.
_RULES_REVISION = 2


@dataclass(frozen=True)
class TextSettings:
    language: Language = "zh"
    segmenter: Segmenter = "rjieba"  # "none" only cleans, for models with a tokenizer of their own
    user_words: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**{**fields, "user_words": tuple(fields["user_words"])})

    @property
    def version(self) -> str:
        """Equal versions give equal tokens."""
        content = json.dumps([_RULES_REVISION, asdict(self)], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:12]
