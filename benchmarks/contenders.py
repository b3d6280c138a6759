"""The models that the raw-text benchmarks race."""

import logging
from dataclasses import asdict, replace
from statistics import median

import numpy as np

from benchmarks.assembled import onnx_logits, onnx_session
from benchmarks.rivals import onnx_models
from benchmarks.timing import alternated
from benchmarks.workload import table_one_weights, token_ids
from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.shape import Shape


def table_one_bundle() -> Bundle:
    """The rivals' weights, with the shipped vocabulary."""
    shipped = Bundle.read()
    return replace(shipped, config=asdict(Shape()), weights=table_one_weights(len(shipped.vocabulary)), heads={})


def fastest_onnx(bundle: Bundle) -> bytes:
    """int8 or fp32, whichever this machine runs faster."""
    logging.disable(logging.WARNING)
    models, texts = onnx_models(bundle.weights), token_ids(512)
    lists, sessions = (
        np.split(texts.ids % len(bundle.vocabulary), texts.offsets[1:-1]),
        {name: onnx_session(model) for name, model in models.items()},
    )
    seconds = alternated(
        {name: lambda session=session: onnx_logits(session, lists) for name, session in sessions.items()}, rounds=3
    )
    return models[min(seconds, key=lambda name: median(seconds[name]))]
