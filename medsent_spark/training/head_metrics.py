"""How well a model tells a post's kind, its aspects and its serious flag."""

from typing import Any

import numpy as np
import pyarrow as pa

from medsent_spark.sentiment.codebook import ASPECTS, HEADS, KIND, NONE, SERIOUS, VOICE
from medsent_spark.sentiment.heads import HEAD_COLUMNS
from medsent_spark.training.examples import Examples
from medsent_spark.training.metrics import RESAMPLES, calibration_gap, interval

_DUTY_SHARE = 0.1  # of the posts: what a duty officer is taken to have time for


def beside_truth(answers: pa.Table, examples: Examples) -> pa.Table:
    """`predict`'s answers for the heads, and a `true_` column for each head of the examples: a class, or ""."""
    table = answers.select(HEAD_COLUMNS.names)
    for name, wanted in examples.heads.items():
        classes = np.array(HEADS[name].classes)[wanted.argmax(axis=1)]
        table = table.append_column(f"true_{name}", pa.array(np.where(examples.labelled_for(name), classes, "")))
    return table


def head_summary(answers: pa.Table) -> dict[str, Any]:
    """The figures of each head that has labels in `beside_truth`'s table.

    A text that the model refused to score counts as one in which it found nothing.
    """
    truths = {name: answers[f"true_{name}"].to_numpy() for name in HEADS if f"true_{name}" in answers.column_names}
    truths = {name: truth for name, truth in truths.items() if truth.any()}
    found: dict[str, Any] = {}
    if KIND in truths:
        found[KIND] = _kind_summary(answers.filter(truths[KIND] != ""), truths[KIND][truths[KIND] != ""])
    if aspects := {name: truth for name, truth in truths.items() if name in ASPECTS and set(truth) - {"", NONE}}:
        found["aspects"] = _aspect_summary(answers, aspects)
    if SERIOUS in truths:
        found[SERIOUS] = _serious_summary(answers.filter(truths[SERIOUS] != ""), truths[SERIOUS][truths[SERIOUS] != ""])
    return found


def headlines(summary: dict[str, Any]) -> dict[str, float | None]:
    """The few figures of a `head_summary` by which methods are compared, None where a head is missing."""
    return {
        "voice_f1": summary[KIND]["voice"]["f1"] if KIND in summary else None,
        "aspects_macro_f1": summary["aspects"]["macro_f1"] if "aspects" in summary else None,
        "polarity_accuracy": summary["aspects"]["polarity_accuracy"] if "aspects" in summary else None,
        "serious_in_top_tenth": summary[SERIOUS]["share_in_top_tenth"] if SERIOUS in summary else None,
    }


def _kind_summary(answers: pa.Table, truth: np.ndarray) -> dict[str, Any]:
    given, is_voice = answers[KIND].fill_null("").to_numpy(), np.isin(truth, VOICE)
    by_kind = {str(kind): _detection(truth == kind, given == kind) for kind in np.unique(truth)}
    return {
        "texts": len(truth),
        "accuracy": float((given == truth).mean()),
        "voice": _detection(is_voice, np.isin(given, VOICE)),
        "voice_calibration_error": calibration_gap(answers["p_voice"].fill_null(0).to_numpy(), is_voice),
        "classes": by_kind,
    }


def _aspect_summary(answers: pa.Table, truths: dict[str, np.ndarray]) -> dict[str, Any]:
    labels = [dict(pairs or ()) for pairs in answers["aspect_labels"].to_pylist()]
    truth = np.column_stack(list(truths.values()))
    given = np.array([[each.get(name, NONE) for name in truths] for each in labels])
    is_there, is_found = ~np.isin(truth, ("", NONE)), (given != NONE) & (truth != "")
    both, random = is_there & is_found, np.random.default_rng(0)
    draws = (random.integers(len(truth), size=len(truth)) for _ in range(RESAMPLES))
    return {
        "macro_f1": float(_f1(is_there, is_found).mean()),
        "macro_f1_interval": interval(np.array([_f1(is_there[rows], is_found[rows]).mean() for rows in draws])),
        "polarity_accuracy": float((truth == given)[both].mean()) if both.any() else None,
        "classes": {name: _detection(is_there[:, at], is_found[:, at]) for at, name in enumerate(truths)},
    }


def _serious_summary(answers: pa.Table, truth: np.ndarray) -> dict[str, Any]:
    given, probability = answers[SERIOUS].fill_null(NONE).to_numpy(), answers["p_serious"].fill_null(0).to_numpy()
    is_serious, is_flagged = truth != NONE, given != NONE
    top = np.argsort(-probability, kind="stable")[: int(np.ceil(_DUTY_SHARE * len(truth)))]
    both = is_serious & is_flagged
    return {
        "flagged": _detection(is_serious, is_flagged),
        "flag_accuracy": float((truth == given)[both].mean()) if both.any() else None,
        "share_in_top_tenth": float(is_serious[top].sum() / is_serious.sum()) if is_serious.any() else None,
        "calibration_error": calibration_gap(probability, is_serious),
    }


def _f1(is_there: np.ndarray, is_found: np.ndarray) -> np.ndarray:
    return 2 * (is_there & is_found).sum(axis=0) / np.maximum(is_there.sum(axis=0) + is_found.sum(axis=0), 1)


def _detection(is_there: np.ndarray, is_found: np.ndarray) -> dict[str, float]:
    hits = (is_there & is_found).sum()
    return {
        "precision": float(hits / max(is_found.sum(), 1)),
        "recall": float(hits / max(is_there.sum(), 1)),
        "f1": float(_f1(is_there, is_found)),
        "texts": int(is_there.sum()),
    }
