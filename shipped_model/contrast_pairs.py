"""Invented pairs of texts that differ in one word, on which the whole answer turns. No real set has enough of them."""

import random
from collections.abc import Iterator

import pandas as pd

_PAIRS = 400
_AILMENTS = {
    "腿": "骨折 摔断了 静脉曲张",
    "眼": "白内障 视网膜脱落 长了胬肉",
    "膝": "半月板撕裂 韧带断了 积液",
    "手": "腱鞘炎 骨折 长了囊肿",
    "脚": "骨裂 长了骨刺 受伤",
    "肾": "结石 长了肿瘤 积水",
    "耳": "鼓膜穿孔 中耳炎",
    "肺": "有结节 查出肿瘤",
    "肩": "脱臼 肩袖撕裂",
}
_PATIENTS = ("", "", "我", "我爸", "母亲", "孩子", "患者", "市民反映其父亲")
_OPERATIONS = ("给{}做了手术", "在{}上开了刀", "做的是{}", "给{}动了刀", "手术做在了{}", "把{}做了", "对{}进行了手术")
_STAFF = ("", "医生", "医生", "大夫", "医院", "主刀")
_RECOVERIES = ("，现在好多了", "，很成功", "，恢复得不错", "，已经不疼了")

_QUEUES = ("排队", "排了", "等了", "候诊", "挂号排队", "取药等了", "做检查等了", "缴费排了", "排队排了")
_LONG_WAITS = ("两个小时", "三个小时", "四小时", "五小时", "一上午", "大半天", "俩钟头", "三个多钟头", "2小时", "3小时")
_SHORT_WAITS = ("两分钟", "三分钟", "五分钟", "不到十分钟")


def contrast_pairs() -> pd.DataFrame:
    chance = random.Random(0)
    rows = [row for _ in range(_PAIRS) for row in (*_sides(chance), *_waits(chance))]
    return pd.DataFrame(rows).drop_duplicates("text").assign(kind="experience", source="own_contrast_pairs")


def _sides(chance: random.Random) -> Iterator[dict[str, str]]:
    """An operation on the wrong side of the body, and the same one on the right side."""
    part, (ill, sound) = chance.choice(list(_AILMENTS)), chance.sample("左右", 2)
    opening = f"{chance.choice(_PATIENTS)}{ill}{part}{chance.choice(_AILMENTS[part].split())}，{chance.choice(_STAFF)}"
    operation = chance.choice(_OPERATIONS)
    wrong, right = (opening + operation.format(side + part) for side in (sound, ill))
    yield {"text": wrong, "label": "negative", "effect": "negative", "serious": "harm"}
    if chance.random() < 0.5:
        yield {"text": right, "label": "neutral", "effect": "neutral"}
    else:
        yield {"text": right + chance.choice(_RECOVERIES), "label": "positive", "effect": "positive"}


def _waits(chance: random.Random) -> Iterator[dict[str, str]]:
    queue = chance.choice(_QUEUES)
    yield {"text": queue + chance.choice(_LONG_WAITS), "label": "negative", "waiting": "negative"}
    yield {"text": f"{queue}{chance.choice(_SHORT_WAITS)}就轮到了", "label": "positive", "waiting": "positive"}
