"""Fine-tunes BERT on every output of the codebook."""

from dataclasses import replace
from pathlib import Path

from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.shape import Shape
from medsent_spark.training.plan import Plan
from medsent_spark.training.recipe import PRESETS, Progress
from medsent_spark.training.train import train
from shipped_model.sources import coded, coded_examples, coded_for_training, own_words, set_apart

RECIPE = replace(
    PRESETS["bert"],
    shape=Shape(max_tokens=160),
    epochs=1,
    batch_size=16,
    learning_rate=1.2e-4,
    dropout=0.0,  # on a CPU, drawing its masks takes half of the time
    averaging=0.1,
)
# The teacher's thresholds serve only its own figures, and BERT is slow.
_CALIBRATION_TEXTS = 400


def train_teacher(checkpoint: Path, progress: Progress) -> Bundle:
    splits = (coded_for_training(), coded("dev"), set_apart("train").head(_CALIBRATION_TEXTS))
    learned, dev, calibration = (coded_examples(rows.assign(text=own_words(rows.text))) for rows in splits)
    plan = Plan("bert", recipe=RECIPE, frozen_layers=6, checkpoint=checkpoint)
    return train(learned, plan, dev, calibration, progress=progress)
