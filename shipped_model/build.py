"""Builds the shipped model. Each step keeps its result under build/model, so an interrupted build resumes."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.data import examples, table
from benchmarks.release import CHECKOUT, released_source
from medsent_spark.cli.output import progress_bars
from medsent_spark.sentiment.bundle import SHIPPED, Bundle
from medsent_spark.sentiment.held_out import HeldOutErrors
from medsent_spark.sentiment.model import Model
from medsent_spark.sentiment.networks import Cues
from medsent_spark.sentiment.shape import Shape
from medsent_spark.training.calibrate import HELD_OUT_ERRORS, calibrated
from medsent_spark.training.evaluate import predictions
from medsent_spark.training.examples import Examples
from medsent_spark.training.plan import Plan
from medsent_spark.training.recipe import PRESETS, Progress, Recipe, VectorRecipe
from medsent_spark.training.train import segmented, train
from shipped_model.mix import distilled_mix, labelled_mix, sentiment_texts
from shipped_model.sources import coded, coded_examples, set_apart
from shipped_model.teacher import train_teacher
from shipped_model.teaching import taught, worth_teaching

WORK = Path("build/model")
CUES = 128
DRAFT = replace(
    PRESETS["distil"],
    shape=Shape(160, 64, 32, 32, 32, max_tokens=256, cues=CUES),
    vectors=VectorRecipe(epochs=4),
    epochs=5,
    label_weight=2.0,
)
ASSISTANT = replace(DRAFT, epochs=3, learning_rate=0.002, dropout=0.25, word_dropout=0.1)
STUDENT = replace(DRAFT, epochs=4, word_dropout=0.1, weight_decay=0.1, label_weight=2.5)
TUNED = replace(STUDENT, learning_rate=0.002, dropout=0.25, averaging=1.5, seed=1)


def step(name: str, make: Callable[[Path], Bundle]) -> Bundle:
    """The bundle kept under this name, made first if need be. `make` is given a file for its checkpoints."""
    if not (WORK / name / "bundle.json").exists():
        make(WORK / f"{name}.safetensors").write(WORK / name)
    return Bundle.read(WORK / name)


def trained(mix: Callable[[], Examples], plan: Plan, progress: Progress, checkpoint: Path) -> Bundle:
    dev, calibration = coded_examples(coded("dev")), coded_examples(set_apart("train"))
    return train(mix(), replace(plan, checkpoint=checkpoint), dev, calibration, progress=progress)


def averaged(one: Bundle, other: Bundle) -> Bundle:
    """The mean of two stages' weights. The later stage fits the codebook better, and the earlier people's labels."""
    means = {
        name: ((one.weights[name] + array.astype(np.float32)) / 2).astype(np.float16)
        for name, array in other.weights.items()
    }
    model = Model(replace(other, weights=means))
    return calibrated(model, segmented(coded_examples(set_apart("train")), model.tokenizer))


def with_errors_by_source(bundle: Bundle) -> Bundle:
    """The model errs less on reviews than on Weibo, so each corrects by its own errors."""
    model, apart = Model(bundle), set_apart("train")

    def measured(rows: pd.DataFrame, sites: pd.Series) -> dict:
        answers = predictions(model, examples(rows))
        kept = answers.scored
        return asdict(
            HeldOutErrors.measure(answers.probabilities[kept], answers.truth[kept] / 2, np.array(sites)[kept])
        )

    hospitals = table("hospital_reviews", "train").drop_duplicates("text").set_index("text").site
    reviews, weibo = apart[apart.source == "hospital_reviews"], apart[apart.source.str.startswith("weibo")]
    errors = {
        "review": measured(reviews, reviews.text.map(hospitals).fillna("")),
        "weibo": measured(weibo, weibo.source),
    }
    return replace(bundle, training=bundle.training | {HELD_OUT_ERRORS: errors})


def released_with_cues(_: Path) -> Bundle:
    """The first release's network, which has long studied the sentiment teacher's texts, with untrained cues."""
    with released_source() as source:
        released = Bundle.read(source / SHIPPED.relative_to(CHECKOUT))
    shape = replace(Shape(**released.config), cues=CUES)
    torch.manual_seed(0)
    cues = {f"encoder.cues.{name}": tensor.half().numpy() for name, tensor in Cues(shape).state_dict().items()}
    output = {"output.weight": np.pad(released.weights["output.weight"], ((0, 0), (0, CUES)))}
    return replace(released, config=asdict(shape), weights=released.weights | cues | output)


def main() -> None:
    with progress_bars() as progress:

        def stage(name: str, mix: Callable[[str], Examples], recipe: Recipe, after: str | None = None) -> Bundle:
            plan = Plan(recipe=recipe, start_from=WORK / after if after else None, rehearse=False)
            return step(name, partial(trained, partial(mix, name), plan, progress))

        teacher = step("teacher", partial(train_teacher, progress=progress))
        draft = stage("draft", labelled_mix, DRAFT)
        assistant = stage("assistant", labelled_mix, ASSISTANT, after="draft")

        def distilled(name: str) -> Examples:
            chosen = worth_teaching(sentiment_texts(), Model(draft)).text
            answers = taught(chosen, Model(teacher), WORK / "taught", progress)
            return distilled_mix(name, Model(assistant), chosen.index, answers)

        step("released", released_with_cues)
        student = stage("student", distilled, STUDENT, after="released")
        tuned = stage("tuned", distilled, TUNED, after="student")
    with_errors_by_source(averaged(student, tuned)).write(SHIPPED)


if __name__ == "__main__":
    main()
