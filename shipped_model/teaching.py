"""Chooses the texts that are worth the teacher's time, and has it label them."""

from pathlib import Path

import numpy as np
import pandas as pd

from medsent_spark.sentiment.codebook import HEADS, KIND, LABEL
from medsent_spark.sentiment.model import Model, softmax
from medsent_spark.training.fit import fastest_precision
from medsent_spark.training.recipe import Progress
from medsent_spark.warehouse.files import replacing
from shipped_model.sources import UNLABELLED_POSTS, digest, letters_of, own_words

Probabilities = dict[str, np.ndarray]  # (texts, classes) for each output

POSTS, REVIEWS = 13_700, 5_300  # about twenty minutes of one recent core
_CHUNK = 1000  # texts labelled between saves
_OPENING = 30  # letters; posts that begin alike are copies with a few words added


def worth_teaching(texts: pd.DataFrame, student: Model) -> pd.DataFrame:
    """Posts and review clauses, drawn with odds that favour rare aspects and those that the student doubts."""
    letters = letters_of(texts.text)
    texts = texts[((letters.str.len() >= 4) & ~letters.str[:_OPENING].duplicated()).to_numpy()]
    posts = texts[texts.set.isin(UNLABELLED_POSTS) & (texts.text.str.len() <= 200)]
    reviews = texts[texts.set.isin(["review_spans", "doctor_letters"])]
    return pd.concat([_drawn(posts, POSTS, student), _drawn(reviews, REVIEWS, student)])


def taught(texts: pd.Series, teacher: Model, folder: Path, progress: Progress) -> Probabilities:
    """The teacher's answers. Its logits are saved as they come, so a rerun goes on from there."""
    starts, logits = range(0, len(texts), _CHUNK), []
    for start in starts:
        logits.append(_saved_logits(texts.iloc[start : start + _CHUNK], teacher, folder))
        progress("The teacher's labels", len(logits), len(starts))
    return _probabilities(np.vstack(logits), teacher)


def answers_of(student: Model, texts: pd.Series) -> Probabilities:
    # A classifier needs a token to read. Training leaves out a text that has none.
    segmented = [text or "." for text in student.tokenizer.segment(texts)]
    return _probabilities(student.classifier.logits(segmented).values, student)


def _saved_logits(texts: pd.Series, teacher: Model, folder: Path) -> np.ndarray:
    file = folder / f"{digest(teacher.version + ''.join(texts))}.npy"
    if not file.exists():
        with fastest_precision(), replacing(file) as draft:
            np.save(draft, teacher.classifier.logits(own_words(texts)).values)
    return np.load(file)


def _drawn(rows: pd.DataFrame, count: int, student: Model) -> pd.DataFrame:
    found = answers_of(student, rows.text)
    present = {name: found[name][:, len(head.absent) :].sum(axis=1) for name, head in HEADS.items()}
    voice = present.pop(KIND)
    rarity = sum(probability / np.sqrt(probability.mean()) for probability in present.values())
    doubt = 8 * voice * (1 - voice) + 4 * voice * (1 - found[LABEL].max(axis=1))
    # The earliest of exponential waiting times are a weighted draw without replacement.
    waits = np.random.default_rng(0).exponential(size=len(rows)) / (rarity + doubt + 0.3) ** 1.5
    return rows.iloc[np.argsort(waits)[:count]]


def _probabilities(logits: np.ndarray, model: Model) -> Probabilities:
    bundle = model.bundle
    temperatures = {LABEL: bundle.temperature} | {name: head.temperature for name, head in bundle.heads.items()}
    return {name: softmax(logits[:, columns] / temperatures[name]) for name, columns in bundle.logit_columns.items()}
