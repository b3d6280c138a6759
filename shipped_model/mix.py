"""What the student learns from in each of its stages, and how often it sees each source."""

from collections.abc import Mapping
from functools import cache, reduce

import numpy as np
import pandas as pd

from benchmarks.data import table
from medsent_spark.sentiment.codebook import HEADS, KIND, LABEL, SENTIMENTS
from medsent_spark.sentiment.model import Model
from medsent_spark.training.examples import Examples
from shipped_model.invented import invented_sentences
from shipped_model.sources import (
    LABELLED_BY_PEOPLE,
    UNLABELLED_POSTS,
    coded_examples,
    coded_for_training,
    held_out_texts,
    is_among,
    scored_texts,
)
from shipped_model.teaching import Probabilities, answers_of

PROBABILITIES = [f"p_{name}" for name in SENTIMENTS]
_TRUTH_SHARE = 0.3  # of a target, where people labelled the text; the rest is the sentiment teacher's
_PHRASES = {"negative": 40_000, "neutral": 8_000, "positive": 40_000}
_SHORT = 70  # characters. A short post teaches more for its cost

# Times that a text of each set is seen in an epoch of each stage.
_WEIGHTS = pd.DataFrame(
    {
        "coded": (1.2, 1.5, 1.2, 1.8),  # the coded sources but for the next two
        "own_invented_wordings": (1.2, 1.5, 1.2, 4),
        "own_posts": (1.2, 1.5, 1, 1.1),
        "phrases": (0, 0, 0, 0.25),
        "taught": (0, 0, 1.2, 1.2),
        "short_posts": (0.6, 0.06, 0.4, 0.4),
        "long_posts": (0.5, 0, 0.12, 0.1),
        "hospital_reviews": (2, 1, 1, 1),
        "weibo_epidemic": (2, 1.5, 2, 2.5),
        "weibo_general": (1.5, 1, 1.5, 2),
        "review_spans": (0.7, 0.15, 0.25, 0.25),
        "doctor_letters": (1, 1, 1, 1),
        "weibo_2018": (1, 0.3, 0.4, 0.4),
        "chnsenticorp": (0.2, 0, 0, 0),
        "shopping": (0.3, 0.03, 0.06, 0.06),
        "takeaway": (0.3, 0.03, 0.06, 0.06),
    },
    index=["draft", "assistant", "student", "tuned"],
).T


@cache
def sentiment_texts() -> pd.DataFrame:
    """The sentiment teacher's texts, less those that are held out or have the codebook's labels."""
    rows = scored_texts()
    rows = rows[~is_among(rows, held_out_texts()) & ~rows.text.isin(coded_for_training().text)]
    truth = pd.concat(table(name, "train").assign(set=name) for name in LABELLED_BY_PEOPLE)
    rows = rows.merge(truth[["set", "text", "label"]].drop_duplicates(["set", "text"]), how="left", on=["set", "text"])
    share = np.where(rows.label.notna(), _TRUTH_SHARE, 0)[:, None]
    rows[PROBABILITIES] = (1 - share) * rows[PROBABILITIES] + share * (rows[["label"]].to_numpy() == SENTIMENTS)
    return rows.drop(columns="label")


def labelled_mix(stage: str) -> Examples:
    """The texts with the codebook's labels, and the sentiment teacher's texts with only their sentiment."""
    rows = sentiment_texts()
    return _joined(_examples(rows, {LABEL: rows[PROBABILITIES].to_numpy()}, _weights(rows, stage)), _coded(stage))


def distilled_mix(stage: str, assistant: Model, taught_texts: pd.Index, taught: Probabilities) -> Examples:
    """Every text with every output: the assistant's answers, corrected by both teachers.

    `taught` has the codebook teacher's probabilities for the rows `taught_texts` of `sentiment_texts()`.
    """
    rows = sentiment_texts()
    wanted, is_post = answers_of(assistant, rows.text), rows.set.isin(UNLABELLED_POSTS).to_numpy()
    # On health posts the sentiment teacher, which learned emotions, agrees with the codebook only three times in four.
    # So it has the last word only on texts like those that it learned from.
    is_everyday = wanted[KIND][:, HEADS[KIND].classes.index("unrelated")] * (rows.text.str.len() < _SHORT)
    share = np.select([is_post, rows.set == "review_spans"], [0.35 + 0.55 * is_everyday, 0.6], 1)[:, None]
    wanted[LABEL] = share * rows[PROBABILITIES].to_numpy() + (1 - share) * wanted[LABEL]
    at = rows.index.get_indexer(taught_texts)
    for name, probabilities in taught.items():
        share = 0.45 if name == LABEL else 0.6
        wanted[name][at] = share * probabilities + (1 - share) * wanted[name][at]
    by_doubt = np.where(wanted[LABEL].max(axis=1) < 0.9, 1.2, 0.6)
    weights = _weights(rows, stage) * np.where(is_post, by_doubt, 1)
    weights[at] = _WEIGHTS[stage]["taught"]
    return _joined(_examples(rows, wanted, weights), _coded(stage), _phrases(stage))


def _phrases(stage: str) -> Examples:
    """Sentences from the grammars. Without them the student loses double negation and contrast."""
    rows = invented_sentences(_PHRASES, grammars=("phrases", "more_phrases", "wider_phrases"))
    rows = rows[~is_among(rows, held_out_texts())]
    wanted = np.where(rows[["label"]].to_numpy() == SENTIMENTS, 0.98, 0.01)
    return _examples(rows, {LABEL: wanted}, np.full(len(rows), _WEIGHTS[stage]["phrases"]))


def _weights(rows: pd.DataFrame, stage: str) -> np.ndarray:
    by_length = np.where(rows.text.str.len() < _SHORT, "short_posts", "long_posts")
    return rows.set.mask(rows.set.isin(UNLABELLED_POSTS), by_length).map(_WEIGHTS[stage]).to_numpy()


def _coded(stage: str) -> Examples:
    """A little smoothed, or the student would learn them by heart: a second labelling differs on one in fifteen."""
    rows = coded_for_training()
    wanted = {name: 0.99 * each + 0.01 * each.mean(axis=0) for name, each in coded_examples(rows).outputs.items()}
    return _examples(
        rows, wanted, rows.source.map(_WEIGHTS[stage].filter(like="own_")).fillna(_WEIGHTS[stage]["coded"]).to_numpy()
    )


def _examples(rows: pd.DataFrame, wanted: Mapping[str, np.ndarray], weights: np.ndarray) -> Examples:
    heads = {name: each.astype(np.float32) for name, each in wanted.items()}
    sites = np.full(len(rows), "", object)
    examples = Examples(rows.text.tolist(), list(SENTIMENTS), [0.0, 0.5, 1.0], heads.pop(LABEL), weights, sites, heads)
    return examples.take(weights > 0)


def _joined(*parts: Examples) -> Examples:
    return reduce(Examples.followed_by, (part.with_heads(HEADS) for part in parts))
