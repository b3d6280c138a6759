"""A trained model as a folder of JSON and safetensors. Loading one runs no code from it."""

import hashlib
import json
import shutil
import tempfile
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.codebook import logit_columns
from medsent_spark.text.settings import TextSettings

FORMAT = 2  # format 1 has no heads
SHIPPED = Path(__file__).with_name("shipped")
_MANIFEST, _VOCABULARY, _WEIGHTS = "bundle.json", "vocabulary.json", "weights.safetensors"


@dataclass(frozen=True)
class Calibration:
    """How one head's logits become probabilities and a decision."""

    temperature: float = 1.0
    threshold: float = 0.5  # the probability from which the head's subject counts as present


@dataclass(frozen=True, eq=False)
class Bundle:
    architecture: str
    classes: list[str]  # of `label`; empty if the model learned only other heads
    polarity: list[float] | None  # each class's worth in `score`, 0 to 1; None if the classes have none
    text: TextSettings
    config: dict[str, Any]  # the architecture's own settings
    vocabulary: Any = field(repr=False)  # and its words or features
    weights: dict[str, np.ndarray] = field(repr=False)
    temperature: float = 1.0  # divides the logits, so that probabilities are calibrated
    training: dict[str, Any] = field(default_factory=dict, repr=False)  # how it was made; not in its version
    heads: dict[str, Calibration] = field(default_factory=dict)  # those of the codebook that it has learned

    @cached_property
    def version(self) -> str:
        """Names everything that decides a score, so equal versions give equal scores."""
        digest = hashlib.sha256(json.dumps([self._settings(), self.vocabulary], sort_keys=True).encode())
        for name in sorted(self.weights):
            digest.update(np.ascontiguousarray(self.weights[name]).data)
        return f"{self.architecture}-{digest.hexdigest()[:12]}"

    @property
    def logit_columns(self) -> dict[str, slice]:
        return logit_columns(self.classes, self.heads)

    @property
    def logit_count(self) -> int:
        return max(columns.stop for columns in self.logit_columns.values())

    @classmethod
    def read(cls, path: str | Path | None = None) -> Self:
        """The shipped model is the default, and is also called "shipped" unless a folder has that name."""
        folder = SHIPPED if path is None or (str(path) == "shipped" and not Path(path).exists()) else Path(path)
        if not (folder / _MANIFEST).is_file():
            raise MedsentError(f"{folder} is not a model: it has no {_MANIFEST}. Give a folder that `train` wrote.")
        try:
            manifest = json.loads((folder / _MANIFEST).read_bytes())
            if (found := manifest.pop("format")) > FORMAT:
                raise MedsentError(f"{folder} has bundle format {found}, newer than {FORMAT}. Upgrade medsent-spark.")
            return cls(
                text=TextSettings.from_json(manifest.pop("text")),
                heads={name: Calibration(**fields) for name, fields in manifest.pop("heads", {}).items()},
                vocabulary=json.loads((folder / _VOCABULARY).read_bytes()),
                weights=load_file(folder / _WEIGHTS),
                **manifest,
            )
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise MedsentError(f"The model in {folder} is damaged ({error}). Copy or train it again.") from error

    def write(self, folder: Path) -> None:
        """The files are written aside first, so a full disk leaves an earlier model whole."""
        manifest = {"format": FORMAT, **self._settings(), "training": self.training}
        weights = {name: np.ascontiguousarray(array) for name, array in self.weights.items()}
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as aside:
            Path(aside, _WEIGHTS).write_bytes(save(weights))
            Path(aside, _VOCABULARY).write_text(json.dumps(self.vocabulary, ensure_ascii=False), "utf-8")
            Path(aside, _MANIFEST).write_text(json.dumps(manifest, ensure_ascii=False, indent=1), "utf-8")
            for name in (_WEIGHTS, _VOCABULARY, _MANIFEST):
                shutil.move(Path(aside, name), folder / name)

    def _settings(self) -> dict[str, Any]:
        heads = {name: asdict(calibration) for name, calibration in self.heads.items()}
        return {
            "architecture": self.architecture,
            "classes": self.classes,
            "polarity": self.polarity,
            "temperature": self.temperature,
            "text": asdict(self.text),
            "config": self.config,
            # Left out when empty, so that a format-1 model keeps the version under which lakes know it.
            **({"heads": heads} if heads else {}),
        }
