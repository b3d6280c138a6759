"""Changes a lake's current model."""

from pathlib import Path
from typing import Any

from medsent_spark.errors import MedsentError
from medsent_spark.lake import models
from medsent_spark.lake.lake import Lake
from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.model import Model
from medsent_spark.settings import Settings
from medsent_spark.training.evaluate import predictions
from medsent_spark.training.examples import Examples
from medsent_spark.training.metrics import macro_f1, paired_difference


def promote(lake: Lake, settings: Settings, folder: Path, held_out: Examples | None) -> dict[str, Any]:
    """With `held_out`, only if the candidate's macro-F1 on it is above the current model's."""
    _refuse_if_pinned(settings)
    candidate, version = Bundle.read(folder), models.current_version(lake)
    result: dict[str, Any] = {"candidate": candidate.version, "promoted": True}
    if held_out is not None and version:
        ours, theirs = (
            predictions(Model(bundle, settings.model.device), held_out)
            for bundle in (candidate, models.stored_bundle(lake, version))
        )
        result |= {
            "macro_f1": macro_f1(ours),
            "current_macro_f1": macro_f1(theirs),
            "p_value": paired_difference(ours, theirs)["p_value"],
        }
        result["promoted"] = result["macro_f1"] > result["current_macro_f1"]
    if result["promoted"]:
        models.promote(lake, candidate)
    return result


def rollback(lake: Lake, settings: Settings) -> dict[str, Any]:
    _refuse_if_pinned(settings)
    return {"model_version": models.roll_back(lake)}


def _refuse_if_pinned(settings: Settings) -> None:
    if settings.model.path:
        raise MedsentError("The setting model.path would undo this at the next run. Remove it first.")
