"""Invented, model-labelled sentences, drawn from the grammars beside this file."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd


def expand(pattern: str, parts: Mapping[str, str], chance: random.Random) -> str:
    """One entry of `pattern`, with each `{name}` replaced by one entry of that part."""
    entry = chance.choice(pattern.split()).removeprefix("_")
    return re.sub(r"\{(\w+)\}", lambda name: expand(parts[name[1]], parts, chance), entry)


def invented_sentences(
    per_label: Mapping[str, int], seed: int = 0, grammars: Sequence[str] = ("phrases",)
) -> pd.DataFrame:
    lists: dict[str, str] = defaultdict(str)
    for name in grammars:
        for section in tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8")).values():
            for key, entries in section.items():
                lists[key] += f" {entries}"
    chance = random.Random(seed)
    rows = [(expand(lists[label], lists, chance), label) for label, count in per_label.items() for _ in range(count)]
    return pd.DataFrame(rows, columns=["text", "label"]).drop_duplicates("text")
