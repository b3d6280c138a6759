"""What the shipped model learns from, how often it sees each source, and what is set apart."""

from pathlib import Path

import numpy as np
import pandas as pd

from shipped_model.invented import invented_sentences

CLASSES = ["negative", "neutral", "positive"]
PROBABILITIES = [f"p_{name}" for name in CLASSES]
SET_APART = {"hospital_reviews": 300, "weibo_epidemic": 500, "weibo_general": 600}

# Times a text of each source is seen in an epoch.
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


def labelled(data: Path, split: str) -> pd.DataFrame:
    """One split of the three sets the model is judged on."""
    sets = [
        pd.read_parquet(data / "labelled" / name / f"{split}.parquet").assign(set=name) for name in SET_APART
    ]
    return pd.concat(sets, ignore_index=True)


def set_apart(data: Path) -> pd.DataFrame:
    """Labelled texts that the student never sees, to calibrate it on."""
    train = labelled(data, "train")
    return pd.concat(
        train[train.set == name].sample(count, random_state=0) for name, count in SET_APART.items()
    )


def training_mix(data: Path) -> pd.DataFrame:
    """Columns text, set, label (where a true one is known), weight and the teacher's probabilities."""
    taught = pd.read_parquet(data / "teacher" / "scored_texts.parquet")
    apart = set_apart(data).text
    everything_apart = "\n".join(apart)
    is_span_of_apart = [
        source == "review_spans" and text in everything_apart
        for source, text in zip(taught.set, taught.text, strict=True)
    ]
    taught = taught[~taught.text.isin(apart) & ~np.array(is_span_of_apart)]
    truth = labelled(data, "train")[["set", "text", "label"]].drop_duplicates(["set", "text"])
    invented = invented_sentences({"negative": 14_000, "neutral": 3_000, "positive": 14_000}).assign(
        set="invented"
    )
    invented[PROBABILITIES] = np.where(invented[["label"]].to_numpy() == CLASSES, 0.98, 0.01)
    mix = pd.concat([taught.merge(truth, how="left", on=["set", "text"]), invented], ignore_index=True)
    behaviour_suite = pd.read_csv(Path(__file__).parents[1] / "tests" / "data" / "behaviour.tsv", sep="\t")
    mix = mix[~mix.text.str.rstrip("。！").isin(behaviour_suite.text)]
    return mix.assign(weight=mix.set.map(WEIGHTS))
