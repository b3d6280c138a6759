"""Topic attention and emotional satisfaction from Weibo posts and doctor reviews."""

from __future__ import annotations

from typing import TYPE_CHECKING

from medsent_spark.errors import MedsentError

if TYPE_CHECKING:
    from pathlib import Path

    from medsent_spark.sentiment.model import Model

__all__ = ["MedsentError", "load_model"]


def load_model(path: str | Path | None = None, device: str = "auto") -> Model:
    """Load the model bundle at `path`, by default the shipped Chinese model.

    `device` is "cpu", "cuda", "cuda:N", or "auto" for a GPU when there is one.
    """
    # Imported on use, so that `medsent --help` does not wait for numba.
    from medsent_spark.sentiment.bundle import Bundle
    from medsent_spark.sentiment.model import Model

    return Model(Bundle.read(path), device)
