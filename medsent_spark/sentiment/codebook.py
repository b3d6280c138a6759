"""What a model can say of a post besides its sentiment: its kind, its aspects, and whether it is serious.

Each of these is one head of the network, and one column of a labelled file.
"""

from collections.abc import Collection
from itertools import accumulate
from typing import NamedTuple

LABEL, KIND, SERIOUS = "label", "kind", "serious"
NONE = "none"

SENTIMENTS = ("negative", "neutral", "positive")
VOICE = ("experience", "opinion")
OFF_TOPIC = ("advert", "unrelated")
FLAGS = ("harm", "misconduct", "violence", "urgent")
ASPECTS = {  # with their Chinese names
    "access": "就医可及",
    "waiting": "等候时间",
    "attitude": "服务态度",
    "communication": "沟通告知",
    "effect": "诊疗效果",
    "cost": "医疗费用",
    "insurance": "医保报销",
    "supplies": "药品物资",
    "environment": "环境设施",
    "process": "流程管理",
    "integrity": "行风监管",
    "conflict": "医患关系",
    "workforce": "医护处境",
    "prevention": "疾病防控",
}


class Head(NamedTuple):
    """A head first decides whether its subject is present, and then picks a class on that side."""

    absent: tuple[str, ...]
    present: tuple[str, ...]

    @property
    def classes(self) -> list[str]:
        return [*self.absent, *self.present]


HEADS = {
    KIND: Head(absent=("news", *OFF_TOPIC), present=VOICE),
    **dict.fromkeys(ASPECTS, Head(absent=(NONE,), present=SENTIMENTS)),
    SERIOUS: Head(absent=(NONE,), present=FLAGS),
}


def logit_columns(classes: Collection[str], heads: Collection[str]) -> dict[str, slice]:
    """Where each output lies in a row of logits: `label` first, if it has classes, then the heads in order."""
    sizes = {LABEL: len(classes)} | {name: len(head.classes) for name, head in HEADS.items() if name in heads}
    ends = accumulate(sizes.values())
    return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True) if size}
