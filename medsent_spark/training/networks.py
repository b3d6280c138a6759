"""Learns any of the four networks, from word vectors or from a trained bundle."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.codebook import LABEL, logit_columns
from medsent_spark.sentiment.device import resolve_device
from medsent_spark.sentiment.networks import Network
from medsent_spark.sentiment.shape import Shape
from medsent_spark.text.token_ids import TokenIds
from medsent_spark.text.vocabulary import Vocabulary
from medsent_spark.training.examples import Examples
from medsent_spark.training.fit import Targets, fit
from medsent_spark.training.job import Job, Learned


def learn(job: Job) -> Learned:
    torch.manual_seed(job.plan.recipe.seed)
    network, vocabulary, shape = _adapted(job) if job.plan.start_from else _new(job)
    network.embedding.requires_grad_(not job.plan.recipe.freeze_vectors)
    weights, notes = fitted(network, lambda texts: vocabulary.encode(texts).clip(shape.max_tokens), job)
    return Learned(asdict(shape), vocabulary.words, weights, notes)


def fitted(
    network: torch.nn.Module, encode: Callable[[Sequence[str]], TokenIds], job: Job
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The trained weights in half precision, which halves a bundle, and the record of the run."""
    plan = job.plan
    train, dev = (Targets(encode(split.texts), split.outputs, split.weights) for split in (job.train, job.dev))
    history = fit(network.to(resolve_device(plan.device)), train, dev, plan.recipe, job.progress, plan.checkpoint)
    weights = {name: tensor.cpu().half().numpy() for name, tensor in network.state_dict().items()}
    return weights, {"recipe": asdict(plan.recipe), "epochs": [asdict(epoch) for epoch in history]}


def start_at_base_rates(output: torch.nn.Linear, examples: Examples) -> None:
    """Most aspects and flags are rare, and a network that had to learn that first would waste its early steps."""
    counts = [
        np.ones(wanted.shape[1]) if name == LABEL else wanted.sum(axis=0) + 1
        for name, wanted in examples.outputs.items()
    ]
    output.bias.data += torch.tensor(np.concatenate([np.log(each / each.max()) for each in counts]))


def _new(job: Job) -> tuple[Network, Vocabulary, Shape]:
    from medsent_spark.training.word2vec import word_vectors

    recipe = job.plan.recipe
    vocabulary, vectors = word_vectors(job)
    shape = replace(recipe.shape, embedding=vectors.shape[1])
    if recipe.length_coverage:
        lengths = vocabulary.encode(job.train.texts).lengths
        shape = replace(shape, max_tokens=int(np.ceil(np.quantile(lengths, recipe.length_coverage))))
    network = Network(job.plan.architecture, shape, len(vocabulary), sum(job.train.output_sizes), recipe.dropout)
    start_at_base_rates(network.output, job.train)
    network.embedding.weight.data.copy_(torch.from_numpy(vectors))
    return network, vocabulary, shape


def _adapted(job: Job) -> tuple[Network, Vocabulary, Shape]:
    start = Bundle.read(job.plan.start_from)
    shape = Shape(**start.config)
    known = Network.from_weights(start.architecture, shape, start.weights, job.plan.recipe.dropout)
    # The examples may bring outputs that the network did not have. The others keep their rows of the last layer.
    output = torch.nn.Linear(known.output.in_features, sum(job.train.output_sizes))
    start_at_base_rates(output, job.train)
    for name, rows in logit_columns(job.train.classes, job.train.heads).items():
        if old_rows := start.logit_columns.get(name):
            output.weight.data[rows] = known.output.weight.data[old_rows]
            output.bias.data[rows] = known.output.bias.data[old_rows]
    known.output = output
    return known, Vocabulary(start.vocabulary), shape
