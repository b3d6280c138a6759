"""What a label means: its spelling, and how positive it is."""

from collections.abc import Mapping, Sequence

from medsent_spark.sentiment.codebook import SENTIMENTS

NEGATIVE, _, POSITIVE = SENTIMENTS

_NAMES = {
    0.0: """negative neg bad negativo negativa 负面 負面 负向 負向 消极 消極 差评 負評 差評 不满意 不滿意 负 差
            angry anger sad sadness fear disgust 愤怒 悲伤 恐惧 厌恶""",
    0.5: "neutral neu neural mixed neutro neutrale 中性 中立 中评 一般 中 surprise 惊奇 惊讶 无情绪",
    1.0: """positive pos good positivo positiva 正面 正向 积极 積極 好评 好評 满意 滿意 正 好
            happy joy like 高兴 开心 喜悦""",
}
_POLARITY = {name: polarity for polarity, names in _NAMES.items() for name in names.split()}
_POLARITY |= {"false": 0.0, "true": 1.0}


def class_name(label: object) -> str:
    """One spelling for Positive, " positive" and POSITIVE, and for 1, 1.0 and +1."""
    name = "" if label is None else str(label).strip().lower()
    try:
        return f"{float(name):g}".replace("nan", "")
    except ValueError:
        return name


def from_stars(stars: float, thresholds: tuple[float, float]) -> str:
    """The ratings between the thresholds are no class: reviewers use them for mixed feelings."""
    return NEGATIVE if stars <= thresholds[0] else POSITIVE if stars >= thresholds[1] else ""


def polarity_of(classes: Sequence[str], given: Mapping[str, float]) -> list[float] | None:
    """Each class's worth in `score`, from 0 to 1, or None if the names do not say."""
    known = _POLARITY | _numeric_polarity(classes) | {class_name(name): value for name, value in given.items()}
    return [known[name] for name in classes] if all(name in known for name in classes) else None


def in_order(classes: set[str]) -> list[str]:
    """From negative to positive where that is known."""
    known = _POLARITY | _numeric_polarity(sorted(classes))
    return sorted(classes, key=lambda name: (known.get(name, 0), name))


def _numeric_polarity(classes: Sequence[str]) -> dict[str, float]:
    # Only the codings with one customary meaning. Sets use 0, 1, 2 in every order.
    for scale in (["0", "1"], ["-1", "0", "1"], ["1", "2", "3", "4", "5"]):
        if set(classes) <= set(scale) and {scale[0], scale[-1]} <= set(classes):
            return {name: rank / (len(scale) - 1) for rank, name in enumerate(scale)}
    return {}
