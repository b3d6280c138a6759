"""The texts labelled by the codebook, and which of them are set apart from all training."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import DATA, table
from medsent_spark.sentiment.codebook import ASPECTS, KIND, NONE, SERIOUS
from medsent_spark.text.fold import fold
from medsent_spark.text.settings import TextSettings
from medsent_spark.text.tokenizer import tokenizer_for
from medsent_spark.training.examples import Examples
from shipped_model.contrast_pairs import contrast_pairs

LABELLED_BY_PEOPLE = ("hospital_reviews", "weibo_epidemic", "weibo_general")
UNLABELLED_POSTS = ("corpus", "more_posts")
OWN_LABELS = Path(__file__).with_name("labels")
BEHAVIOUR_SUITES = sorted((Path(__file__).parents[1] / "tests" / "data").glob("behaviour*.tsv"))
_OPENING = 100  # letters, because some sets cut a long text short
_SHORTEST_TELLING_SPAN = 8  # letters; a shorter one, such as 态度很好, is in many reviews
_POLARITY = {"-": "negative", "0": "neutral", "+": "positive"}
_SET_APART = {"train": 1500, "invented": 300}


@cache
def coded(split: str) -> pd.DataFrame:
    return pd.read_parquet(DATA / "coded" / f"{split}.parquet")


def set_apart(split: str) -> pd.DataFrame:
    """Rows that neither teacher nor student learns from. The real ones calibrate, and the invented ones judge."""
    return coded(split).sample(_SET_APART[split], random_state=0)


@cache
def coded_for_training() -> pd.DataFrame:
    supplied = [coded(split).drop(set_apart(split).index) for split in _SET_APART]
    rows = pd.concat([*supplied, own_invented(), own_posts(), contrast_pairs()], ignore_index=True)
    return rows[~is_among(rows, held_out_texts())]


@cache
def scored_texts() -> pd.DataFrame:
    """Texts with the sentiment teacher's probabilities."""
    return pd.read_parquet(DATA / "teacher" / "scored_texts.parquet")


def own_invented() -> pd.DataFrame:
    return pd.concat(map(_read_own_labels, sorted(OWN_LABELS.glob("invented_*.tsv"))), ignore_index=True)


def own_posts() -> pd.DataFrame:
    """Real posts that this project labelled. They belong to their authors, so the file names each by a digest."""
    texts = scored_texts()[["text", "set"]].drop_duplicates("text")
    return _read_own_labels(OWN_LABELS / "posts.tsv").merge(texts.assign(digest=texts.text.map(digest)))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _read_own_labels(file: Path) -> pd.DataFrame:
    """With the `aspects` column, such as "cost- attitude+", spread into one column for each aspect."""
    rows = pd.read_csv(file, sep="\t", dtype=str)
    marks = rows.pop("aspects").fillna("")
    polarities = {name: marks.str.extract(f"{name}(.)")[0].map(_POLARITY) for name in ASPECTS}
    return rows.assign(source=f"own_{file.stem}", **polarities)


def held_out_texts() -> list[str]:
    """Every text that the model is judged or calibrated on."""
    parts = [coded("dev"), *map(set_apart, _SET_APART), *(table(name, "dev") for name in LABELLED_BY_PEOPLE)]
    suites = [pd.read_csv(file, sep="\t") for file in BEHAVIOUR_SUITES]
    return pd.concat([*parts, *suites]).text.tolist()


def is_among(rows: pd.DataFrame, texts: list[str]) -> np.ndarray:
    """Which rows repeat one of `texts`, apart from mentions, script and punctuation, or are a span cut from one."""
    own, others = letters_of(rows.text), letters_of(pd.Series(texts))
    whole = "\n".join(others)
    is_span = (rows.get("set") == "review_spans") & (own.str.len() >= _SHORTEST_TELLING_SPAN).to_numpy()
    found = own.str[:_OPENING].isin(others.str[:_OPENING]).to_numpy()
    return found | [may_be_cut and text in whole for may_be_cut, text in zip(is_span, own, strict=True)]


def letters_of(texts: pd.Series) -> pd.Series:
    return pd.Series(own_words(texts)).str.replace(r"[\W\d_]", "", regex=True)


def own_words(texts: pd.Series) -> list[str]:
    """Texts as BERT should read them: cleaned, and folded as the student's are."""
    return fold(tokenizer_for(TextSettings(segmenter="none")).segment(texts))


def coded_examples(rows: pd.DataFrame) -> Examples:
    heads = {name: rows[name].fillna(NONE).tolist() for name in (KIND, *ASPECTS, SERIOUS)}
    return Examples.of(rows.text.tolist(), rows.label.tolist(), sites=rows.get("site"), heads=heads)
