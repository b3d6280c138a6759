"""When a year's topics are fitted, and how."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class FitSettings:
    count: int | Literal["auto"] = 4
    stop_words: tuple[str, ...] = ()


def has_outgrown(posts: int, posts_when_fitted: int, refit_growth: float) -> bool:
    return posts >= posts_when_fitted * (1 + refit_growth)
