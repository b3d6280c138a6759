"""The models that a lake has used. The last promoted is current, and its bundle is kept in the lake."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

from medsent_spark.errors import MedsentError
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import MODELS
from medsent_spark.sentiment.bundle import Bundle


def current_version(lake: Lake) -> str | None:
    promoted = lake.records(MODELS)
    return promoted[-1]["model_version"] if promoted else None


def stored_bundle(lake: Lake, version: str) -> Bundle:
    folder = lake.path("_models", version)
    if lake.is_local:
        return Bundle.read(folder)
    with tempfile.TemporaryDirectory() as copy:
        for path in lake.filesystem.find(folder):
            lake.filesystem.get_file(path, str(Path(copy, Path(path).name)))
        return Bundle.read(copy)


def promote(lake: Lake, bundle: Bundle) -> None:
    if not bundle.polarity:
        raise MedsentError(
            f"The model's classes ({', '.join(bundle.classes)}) do not say which are positive, so it gives no "
            "satisfaction. Train it with --polarity CLASS=0 to 1 for each."
        )
    promoted = lake.records(MODELS)
    if promoted and promoted[-1]["model_version"] == bundle.version:
        return
    with tempfile.TemporaryDirectory() as copy:
        bundle.write(Path(copy))
        lake.filesystem.makedirs(folder := lake.path("_models", bundle.version), exist_ok=True)
        for file in Path(copy).iterdir():
            lake.filesystem.put_file(str(file), f"{folder}/{file.name}")
    row = {"model_version": bundle.version, "architecture": bundle.architecture, "promoted_at": datetime.now(UTC)}
    lake.put(MODELS, [{"position": len(promoted) + 1, **row}], append=True)


def roll_back(lake: Lake) -> str:
    """Undo the last promotion. The model's scores stay, so promoting it again costs only the newer posts."""
    promoted = lake.records(MODELS)
    if len(promoted) < 2:
        raise MedsentError("There is no earlier model to roll back to.")
    lake.put(MODELS, promoted[:-1])
    return promoted[-2]["model_version"]
