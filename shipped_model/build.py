"""Distils the teacher into a half-width AC-BiLSTM, then tunes it. An interrupted build resumes."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import DATA, examples
from medsent_spark.cli.output import progress_bars
from medsent_spark.sentiment.bundle import SHIPPED, Bundle
from medsent_spark.sentiment.held_out import HeldOutErrors
from medsent_spark.sentiment.model import Model
from medsent_spark.sentiment.shape import Shape
from medsent_spark.training.calibrate import calibrated
from medsent_spark.training.evaluate import predictions
from medsent_spark.training.examples import Examples
from medsent_spark.training.plan import Plan
from medsent_spark.training.recipe import PRESETS, VectorRecipe
from medsent_spark.training.train import segmented, train
from shipped_model.mix import CLASSES, PROBABILITIES, first_mix, labelled, second_mix, set_apart

WORK = Path("build/model")
FIRST = replace(PRESETS["distil"], shape=Shape(160, 64, 32, 32, 32, max_tokens=256), vectors=VectorRecipe(epochs=4))
SECOND = replace(
    FIRST,
    epochs=4,
    learning_rate=0.002,
    dropout=0.3,
    word_dropout=0.12,
    temperature=3,
    weight_decay=0.15,
    averaging=1.5,
)
SECOND_SHARE = 0.85  # of the shipped weights, which are an average of the two stages'


def stage(mix: pd.DataFrame, plan: Plan) -> Bundle:
    taught = Examples(
        mix.text.tolist(),
        CLASSES,
        [0.0, 0.5, 1.0],
        mix[PROBABILITIES].to_numpy(np.float32),
        mix.weight.to_numpy(),
        np.full(len(mix), ""),
    )
    dev, apart = (examples(rows.drop(columns="site")) for rows in (labelled(DATA, "dev"), set_apart(DATA)))
    with progress_bars() as progress:
        return train(taught, plan, dev, apart, progress=progress)


def with_errors_by_source(bundle: Bundle) -> Bundle:
    """The model errs less on reviews than on Weibo, so each corrects by its own errors."""
    model, apart = Model(bundle), set_apart(DATA).fillna({"site": ""})

    def measured(rows: pd.DataFrame) -> HeldOutErrors:
        answers = predictions(model, examples(rows))
        kept = answers.scored
        return HeldOutErrors.measure(answers.probabilities[kept], answers.truth[kept] / 2, rows.site.to_numpy()[kept])

    # The two Weibo sets are biased in opposite ways, and a user's posts may be like either. Two are too few to
    # measure a spread, so it is that between all three sets.
    weibo = measured(apart[apart.set != "hospital_reviews"])
    between_sets = measured(apart.assign(site=apart.set)).shared_variance
    errors = {
        "review": measured(apart[apart.set == "hospital_reviews"]),
        "weibo": replace(weibo, shared_variance=np.maximum(weibo.shared_variance, between_sets).tolist()),
    }
    notes = {"held_out_errors": {source: asdict(each) for source, each in errors.items()}}
    return replace(bundle, training=bundle.training | notes)


def averaged(first: Bundle, second: Bundle) -> Bundle:
    weights = {
        name: (
            (1 - SECOND_SHARE) * first.weights[name].astype(np.float32) + SECOND_SHARE * array.astype(np.float32)
        ).astype(np.float16)
        for name, array in second.weights.items()
    }
    model, apart = Model(replace(second, weights=weights)), examples(set_apart(DATA).drop(columns="site"))
    return calibrated(model, segmented(apart, model.tokenizer))


def main() -> None:
    stages = {
        "first": (first_mix, Plan(recipe=FIRST)),
        "second": (second_mix, Plan(recipe=SECOND, start_from=WORK / "first")),
    }
    for name, (mix, plan) in stages.items():
        if not (WORK / name / "bundle.json").exists():
            stage(mix(DATA), replace(plan, checkpoint=WORK / f"{name}.safetensors")).write(WORK / name)
    with_errors_by_source(averaged(*(Bundle.read(WORK / name) for name in stages))).write(SHIPPED)


if __name__ == "__main__":
    main()
