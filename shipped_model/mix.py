"""What the shipped model learns from, how often it sees each source, and what is set apart."""

import random
from pathlib import Path

import numpy as np
import pandas as pd

from medsent_spark.text.fold import fold
from shipped_model.invented import invented_sentences

CLASSES = ["negative", "neutral", "positive"]
PROBABILITIES = [f"p_{name}" for name in CLASSES]
SET_APART = {"hospital_reviews": 300, "weibo_epidemic": 500, "weibo_general": 600}

# Times a text of each source is seen in an epoch. In the second stage, those not named get 0.1.
WEIGHTS = {
    "hospital_reviews": 3,
    "weibo_epidemic": 2,
    "weibo_general": 2,
    "corpus": 1,
    "more_posts": 1,
    "review_spans": 1,
    "doctor_letters": 1,
    "weibo_2018": 1,
    "invented": 0.5,
    "chnsenticorp": 0.5,
    "shopping": 0.5,
    "takeaway": 0.5,
}
SECOND_WEIGHTS = {
    "hospital_reviews": 1,
    "weibo_epidemic": 1,
    "weibo_general": 0.7,
    "doctor_letters": 1,
    "weibo_2018": 0.5,
    "invented": 0.2,
    "reworded": 0.2,
    "contrasts": 0.3,
}
BEHAVIOUR_SUITES = sorted((Path(__file__).parents[1] / "tests" / "data").glob("behaviour*.tsv"))
_GRAMMARS = ["phrases", "more_phrases", "wider_phrases"]
_MAINLAND = {
    "医师": "医生 大夫 主任",
    "护理师": "护士",
    "护理人员": "护士",
    "柜台": "窗口 前台",
    "柜枱": "窗口",
    "批价": "缴费",
    "健保": "医保",
    "看诊": "看病 问诊",
    "病患": "病人 患者",
    "志工": "导医",
    "健检": "体检",
    "回诊": "复查 复诊",
    "领药": "取药",
    "开刀": "做手术",
}


def labelled(data: Path, split: str) -> pd.DataFrame:
    """One split of the three sets the model is judged on."""
    sets = [pd.read_parquet(data / "labelled" / name / f"{split}.parquet").assign(set=name) for name in SET_APART]
    return pd.concat(sets, ignore_index=True)


def set_apart(data: Path) -> pd.DataFrame:
    """Labelled texts that the student never sees, to calibrate it on."""
    train = labelled(data, "train")
    return pd.concat(train[train.set == name].sample(count, random_state=0) for name, count in SET_APART.items())


def first_mix(data: Path) -> pd.DataFrame:
    """All that the teacher scored. Columns text, set, weight and the probabilities to learn."""
    mix = pd.concat(
        [_taught(data, truth_share=0.3), _invented((14_000, 3_000, 14_000), _GRAMMARS[:1])], ignore_index=True
    )
    return mix.assign(weight=mix.set.map(WEIGHTS))


def second_mix(data: Path) -> pd.DataFrame:
    """The posts that teach most for their length, and texts that part sentiment from source and sentence shape."""
    taught = _taught(data, truth_share=0)
    parts = [taught, _invented((50_000, 25_000, 50_000), _GRAMMARS), _in_mainland_words(taught), _contrasts(taught)]
    mix = pd.concat(parts, ignore_index=True)
    short, unsure = mix.text.str.len() < 90, mix[PROBABILITIES].max(axis=1) < 0.9
    of_posts = np.where(short, 0.6, 0.12) * np.where(unsure, 1.4, 0.6) * (0.85 + 0.5 * mix.p_neutral)
    is_post = mix.set.isin(["corpus", "more_posts"])
    return mix.assign(weight=np.where(is_post, of_posts, mix.set.map(SECOND_WEIGHTS).fillna(0.1)))


def _taught(data: Path, truth_share: float) -> pd.DataFrame:
    taught, apart = pd.read_parquet(data / "teacher" / "scored_texts.parquet"), set_apart(data).text
    everything_apart = "\n".join(apart)
    is_span_of_apart = [
        source == "review_spans" and text in everything_apart
        for source, text in zip(taught.set, taught.text, strict=True)
    ]
    truth = labelled(data, "train")[["set", "text", "label"]].drop_duplicates(["set", "text"])
    taught = taught[~taught.text.isin(apart) & ~np.array(is_span_of_apart)].merge(truth, how="left", on=["set", "text"])
    share = np.where(taught.label.notna(), truth_share, 0)[:, None]
    # A two-class label gives neutral a probability of 0. Masking the class would leave it free to win.
    taught[PROBABILITIES] = (1 - share) * taught[PROBABILITIES] + share * (taught[["label"]].to_numpy() == CLASSES)
    return taught


def _invented(counts: tuple[int, ...], grammars: list[str]) -> pd.DataFrame:
    rows = invented_sentences(dict(zip(CLASSES, counts, strict=True)), grammars=grammars)
    rows[PROBABILITIES] = np.where(rows[["label"]].to_numpy() == CLASSES, 0.98, 0.01)
    suite = pd.concat(pd.read_csv(file, sep="\t") for file in BEHAVIOUR_SUITES)
    return rows[~rows.text.str.rstrip("。！").isin(suite.text)].assign(set="invented")


def _in_mainland_words(taught: pd.DataFrame) -> pd.DataFrame:
    """The only real complaints are from Taiwan, so its words for staff and desks must not come to mean anger."""
    rows = taught[taught.set.isin(["hospital_reviews", "review_spans"])]
    folded, chance = pd.Series(fold(rows.text.tolist()), rows.index), random.Random(0)
    reworded = folded.str.replace(
        "|".join(_MAINLAND), lambda word: chance.choice(_MAINLAND[word[0]].split()), regex=True
    )
    return rows.assign(text=reworded, set="reworded")[reworded != folded]


def _contrasts(taught: pd.DataFrame, count: int = 6000) -> pd.DataFrame:
    """A short real complaint, "but", and longer real praise, and the reverse. The second part decides."""
    spans = taught[(taught.set == "review_spans") & taught.text.str.len().between(5, 26)]
    spans = spans.assign(text=spans.text.str.strip("，。！!,. "))
    sides = [spans[spans[side] > 0.97] for side in ("p_negative", "p_positive")]
    rows, chance = [], random.Random(0)
    for first, second in (sides, sides[::-1]):
        openings = first[first.text.str.len() <= 12].text.tolist()
        pairs = second.sample(count, replace=True, random_state=0)
        joined = [
            f"{chance.choice(['', '虽然'])}{chance.choice(openings)}，"
            f"{chance.choice(['但', '但是', '不过', '可是'])}{text}"
            for text in pairs.text
        ]
        rows.append(pairs.assign(text=joined, set="contrasts"))
    softened = pd.concat(rows)
    softened[PROBABILITIES] = 0.9 * softened[PROBABILITIES] + [0.05, 0, 0.05]
    return softened
