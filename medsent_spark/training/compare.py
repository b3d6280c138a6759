"""Trains several methods on the same splits and judges them on the same texts."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from medsent_spark.sentiment.model import Model
from medsent_spark.training.evaluate import joined, judged, repeated
from medsent_spark.training.examples import Examples
from medsent_spark.training.head_metrics import head_summary, headlines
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
    by_seed: list[Predictions]  # each over all the trials' test texts; empty if they have no `label`
    heads: dict[str, Any]  # the first seed's `head_summary`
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
    by_seed, heads, speeds, durations, histories = [], [], [], [], []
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
            parts.append(judged(model, trial.test))
            speeds.append(len(trial.test) / (time.perf_counter() - started))
        if labels := [part.label for part in parts if part.label]:
            by_seed.append(joined(labels))
        heads.append(pa.concat_tables(part.heads for part in parts))
    return Outcome(by_seed, head_summary(heads[0]), float(np.median(speeds)), float(np.median(durations)), histories[0])


def without_repeats(trial: Trial) -> Trial:
    return Trial(trial.train, trial.test.take(~repeated(trial.test.texts, trial.train.texts)))


def comparison(outcomes: Mapping[str, Outcome]) -> list[dict[str, Any]]:
    """One row a method, best first: by `label` if the texts have one, and else by the mean of the heads' headlines."""
    ranked = sorted(outcomes, key=lambda name: -_merit(outcomes[name]))
    return [
        {
            "method": name,
            **_label_figures(outcomes[name], best=outcomes[ranked[0]]),
            **outcomes[name].heads,
            **headlines(outcomes[name].heads),
            "texts_per_second": outcomes[name].texts_per_second,
            "training_seconds": outcomes[name].training_seconds,
            "epochs": outcomes[name].epochs,
        }
        for name in ranked
    ]


def _merit(outcome: Outcome) -> float:
    of_heads = [figure for figure in headlines(outcome.heads).values() if figure is not None]
    return float(np.mean([macro_f1(part) for part in outcome.by_seed] or of_heads or [0]))


def _label_figures(outcome: Outcome, best: Outcome) -> dict[str, Any]:
    """Intervals and tests are of each method's median seed."""
    if not outcome.by_seed:
        return {}
    return {
        **summary(_median_seed(outcome)),
        "macro_f1_by_seed": [macro_f1(part) for part in outcome.by_seed],
        "mean_macro_f1": _merit(outcome),
        "against_best": None if outcome is best else paired_difference(_median_seed(outcome), _median_seed(best)),
    }


def _median_seed(outcome: Outcome) -> Predictions:
    return sorted(outcome.by_seed, key=macro_f1)[(len(outcome.by_seed) - 1) // 2]
