"""Invented, model-labelled sentences, drawn from the grammar in phrases.toml."""

import random
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

import pandas as pd


def expand(pattern: str, parts: Mapping[str, str], chance: random.Random) -> str:
    """One entry of `pattern`, with each `{name}` replaced by one entry of that part."""
    entry = chance.choice(pattern.split()).removeprefix("_")
    return re.sub(r"\{(\w+)\}", lambda name: expand(parts[name[1]], parts, chance), entry)


def invented_sentences(per_label: Mapping[str, int], seed: int = 0) -> pd.DataFrame:
    grammar = tomllib.loads(Path(__file__).with_name("phrases.toml").read_text("utf-8"))
    chance = random.Random(seed)
    rows = [
        (expand(grammar["sentences"][label], grammar["parts"], chance), label)
        for label, count in per_label.items()
        for _ in range(count)
    ]
    return pd.DataFrame(rows, columns=["text", "label"]).drop_duplicates("text")
