"""Trains several methods on the same splits and judges them on the same texts."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from medsent_spark.sentiment.model import Model
from medsent_spark.training.evaluate import joined, predictions, repeated
from medsent_spark.training.examples import Examples
from medsent_spark.training.metrics import Predictions, macro_f1, paired_difference, summary
from medsent_spark.training.plan import Plan
from medsent_spark.training.recipe import Progress
from medsent_spark.training.train import train


@dataclass(frozen=True)
class Trial:
    train: Examples
    test: Examples


@dataclass(frozen=True)
class Outcome:
    by_seed: list[Predictions]  # each over all the trials' test texts
    texts_per_second: float
    training_seconds: float  # of one model
    epochs: list[dict[str, float]]  # of the first model


def run(
    plan: Plan,
    trials: Sequence[Trial],
    seeds: int = 1,
    corpus: Callable[[], Iterable[str]] = tuple,
    progress: Progress = lambda *_: None,
) -> Outcome:
    """The test texts play no part in training, stopping or calibration."""
    by_seed, speeds, durations, histories = [], [], [], []
    for seed in range(plan.recipe.seed, plan.recipe.seed + seeds):
        parts = []
        for trial in trials:
            started = time.perf_counter()
            bundle = train(
                trial.train, replace(plan, recipe=replace(plan.recipe, seed=seed)), None, None, corpus(), progress
            )
            durations.append(time.perf_counter() - started)
            histories.append(bundle.training.get("epochs", []))
            model = Model(bundle, plan.device)
            model.predict(trial.test.texts[:8])  # so that loading and compiling are not timed
            started = time.perf_counter()
            parts.append(predictions(model, trial.test))
            speeds.append(len(trial.test) / (time.perf_counter() - started))
        by_seed.append(joined(parts))
    return Outcome(by_seed, float(np.median(speeds)), float(np.median(durations)), histories[0])


def without_repeats(trial: Trial) -> Trial:
    return Trial(trial.train, trial.test.take(~repeated(trial.test.texts, trial.train.texts)))


def comparison(outcomes: Mapping[str, Outcome]) -> list[dict[str, Any]]:
    """One row a method, best first. Intervals and tests are of each method's median seed."""
    scores = {name: [macro_f1(part) for part in outcome.by_seed] for name, outcome in outcomes.items()}
    typical = {name: outcomes[name].by_seed[np.argsort(f1)[(len(f1) - 1) // 2]] for name, f1 in scores.items()}
    ranked = sorted(outcomes, key=lambda name: -np.mean(scores[name]))
    return [
        {
            "method": name,
            **summary(typical[name]),
            "macro_f1_by_seed": scores[name],
            "mean_macro_f1": float(np.mean(scores[name])),
            "against_best": None if name == ranked[0] else paired_difference(typical[name], typical[ranked[0]]),
            "texts_per_second": outcomes[name].texts_per_second,
            "training_seconds": outcomes[name].training_seconds,
            "epochs": outcomes[name].epochs,
        }
        for name in ranked
    ]
