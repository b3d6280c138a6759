"""Examples to a calibrated bundle, whatever the architecture."""

import pkgutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.bundle import Bundle, Calibration
from medsent_spark.sentiment.codebook import LABEL
from medsent_spark.sentiment.model import Model
from medsent_spark.sentiment.shape import NETWORKS
from medsent_spark.text.readable import OTHER_LANGUAGE, unreadable_reasons
from medsent_spark.text.tokenizer import Tokenizer, tokenizer_for
from medsent_spark.training.calibrate import HELD_OUT_ERRORS, calibrated
from medsent_spark.training.corpus import SegmentedFile
from medsent_spark.training.examples import UNLABELLED, Examples
from medsent_spark.training.job import Job
from medsent_spark.training.plan import Plan
from medsent_spark.training.recipe import Progress
from medsent_spark.training.rehearsal import with_rehearsal

_LEARNERS = {
    **dict.fromkeys(NETWORKS, "networks:learn"),
    **dict.fromkeys(("aleim", "aleim-idf", "aleim-svm"), "aleim:learn"),
    "svm": "svm:learn",
    "bert": "bert:learn",
    "lexicon": "lexicon:learn",
}
_MIN_PER_CLASS = 5
_SHARE_SET_ASIDE, _MOST_FOR_DEV, _MOST_FOR_CALIBRATION = 0.1, 2000, 400


def train(
    examples: Examples,
    plan: Plan,
    dev: Examples | None = None,
    calibration: Examples | None = None,
    corpus: Iterable[str] = (),
    progress: Progress = lambda *_: None,
) -> Bundle:
    """Where `dev` or `calibration` is not given, it is set aside from `examples`."""
    start = Bundle.read(plan.start_from) if plan.start_from else None
    if start:
        plan, examples = _continuing(plan, start), examples.with_heads([*start.heads, *examples.heads])
        examples = examples.in_classes(start.classes, start.polarity) if start.classes else examples
    elif plan.architecture == "bert":
        plan = replace(plan, text=replace(plan.text, segmenter="none"))
    elif plan.architecture not in (*NETWORKS, "svm"):
        examples = _sentiment_alone(examples, plan)
    tokenizer = tokenizer_for(plan.text)
    usable = segmented(examples, tokenizer)
    _check_learnable(usable)

    def held_out(given: Examples | None, most: int) -> Examples:
        nonlocal usable
        if given is not None:
            return segmented(given.in_classes(usable.classes, usable.polarity).with_heads(usable.heads), tokenizer)
        usable, aside = usable.set_aside(min(round(_SHARE_SET_ASIDE * len(usable)), most), plan.recipe.seed)
        return aside

    calibration = held_out(calibration, _MOST_FOR_CALIBRATION)
    dev = held_out(dev, _MOST_FOR_DEV) if plan.architecture in (*NETWORKS, "bert") else usable.take(slice(0))
    learned_from = (
        with_rehearsal(usable, Model(start, plan.device), plan.recipe.seed) if start and plan.rehearse else usable
    )
    with tempfile.TemporaryDirectory() as folder:
        texts = SegmentedFile(Path(folder, "corpus"), chain(usable.texts, _segment_stream(corpus, tokenizer)))
        learn = pkgutil.resolve_name(f"{__package__}.{_LEARNERS[plan.architecture]}")
        learned = learn(Job(plan, _oversampled(learned_from, plan.oversample), dev, texts, progress))
    notes = {"examples": len(usable), "dev_examples": len(dev), **learned.notes}
    bundle = Bundle(
        plan.architecture,
        usable.classes,
        usable.polarity,
        plan.text,
        learned.config,
        learned.vocabulary,
        learned.weights,
        # An output that no held-out text has a label for keeps the calibration that it came with.
        start.temperature if start else 1.0,
        _stored_errors(start) | notes,
        dict.fromkeys(usable.heads, Calibration()) | (start.heads if start else {}),
    )
    return calibrated(Model(bundle, plan.device), calibration)


def _continuing(plan: Plan, start: Bundle) -> Plan:
    if start.architecture not in NETWORKS:
        raise MedsentError(f"--from adapts the four networks, but {plan.start_from} is {start.architecture}.")
    return replace(plan, architecture=start.architecture, text=start.text)


def _stored_errors(start: Bundle | None) -> dict[str, Any]:
    return {name: found for name, found in (start.training if start else {}).items() if name == HELD_OUT_ERRORS}


def _sentiment_alone(examples: Examples, plan: Plan) -> Examples:
    if not examples.classes:
        raise MedsentError(f"{plan.architecture} learns only `label`, and no text has one. Use another architecture.")
    return examples.only(LABEL)


def segmented(examples: Examples, tokenizer: Tokenizer) -> Examples:
    """Without the texts that the model would refuse to score."""
    texts = tokenizer.segment(examples.texts)
    reasons = unreadable_reasons(texts, tokenizer.settings.language)
    if reasons.count(OTHER_LANGUAGE) > len(reasons) / 2:
        raise MedsentError(
            f"Most of the texts are not in the language {tokenizer.settings.language!r}. Set --language zh, en or it."
        )
    if None not in reasons:
        raise MedsentError("None of the labelled texts has any words. Check the text column.")
    return replace(examples, texts=texts).take(np.array([reason is None for reason in reasons]))


def _check_learnable(examples: Examples) -> None:
    if examples.heads and (taken := {"voice", "serious"} & set(examples.classes)):
        raise MedsentError(f"The label {min(taken)!r} would share its p_ column with a codebook output. Rename it.")
    found = []
    for output in examples.outputs:
        own = examples.only(output)
        counts = Counter(own.classes[label] for _, label in set(zip(own.texts, own.labels, strict=True)))
        if sum(count >= _MIN_PER_CLASS for count in counts.values()) >= 2:
            return
        found += [f"{name} ({count})" for name, count in counts.items()]
    raise MedsentError(
        f"Training needs {_MIN_PER_CLASS} different texts in each of two classes; found {', '.join(found)}."
    )


def _oversampled(examples: Examples, times: float) -> Examples:
    labels = examples.strata
    classes, counts = np.unique(labels[labels != UNLABELLED], return_counts=True)
    return replace(examples, weights=examples.weights * np.where(labels == classes[counts.argmin()], times, 1))


def _segment_stream(texts: Iterable[str], tokenizer: Tokenizer) -> Iterator[str]:
    remaining = iter(texts)
    while batch := list(islice(remaining, 4096)):
        yield from tokenizer.segment(batch)
