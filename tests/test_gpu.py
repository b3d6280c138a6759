"""The CUDA path. `make gpu` runs these on a host with no Spark, Java or segmenter."""

from dataclasses import asdict

import numpy as np
import pytest
import torch

from benchmarks.workload import table_one_weights, token_ids
from medsent_spark.sentiment.batches import predict_batches
from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.model import Model, softmax
from medsent_spark.sentiment.networks import Network
from medsent_spark.sentiment.shape import NETWORKS, Shape
from medsent_spark.sentiment.torch_scorer import TorchScorer
from medsent_spark.text.settings import TextSettings
from medsent_spark.training.fit import Targets, fit
from medsent_spark.training.recipe import Recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def on_gpu():
    return TorchScorer.on(Network.from_weights("ac-bilstm", Shape(), table_one_weights()), "cuda")


@pytest.mark.parametrize("architecture", NETWORKS)
def test_half_precision_matches_the_cpu_reference(architecture):
    torch.manual_seed(0)
    network, texts = Network(architecture, Shape(), 60_000, 3).eval(), token_ids(2000)
    reference = TorchScorer(network).logits(texts)
    assert np.abs(TorchScorer.on(network, "cuda").logits(texts) - reference).max() < reference.std(axis=0).min()


def test_the_shipped_model_gives_every_output_as_the_reference_does():
    bundle, texts = Bundle.read(), token_ids(2000)
    network = Network.from_weights("ac-bilstm", Shape(**bundle.config), bundle.weights)
    reference, found = TorchScorer(network).logits(texts), TorchScorer.on(network, "cuda").logits(texts)
    for columns in bundle.logit_columns.values():
        assert np.abs(softmax(found[:, columns]) - softmax(reference[:, columns])).mean() < 0.003


def test_a_score_does_not_depend_on_its_batch():
    scorer, texts, few = on_gpu(), token_ids(5000), np.arange(0, 5000, 250)
    assert np.abs(softmax(scorer.logits(texts)[few]) - softmax(scorer.logits(texts.take(few)))).max() < 1e-3


def test_batches_shrink_when_memory_runs_out():
    scorer, texts = on_gpu(), token_ids(60_000)
    wanted, budget = scorer.logits(texts), scorer.token_budget
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(400e6 / torch.cuda.get_device_properties(0).total_memory)
    try:
        assert np.abs(scorer.logits(texts) - wanted).max() < 5e-3
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert scorer.token_budget < budget


def test_the_udf_iterator_keeps_batches_and_rows_in_order():
    words = ["<padding>", "<unknown>", *(chr(0x4E00 + number) for number in range(998))]
    text = TextSettings(segmenter="none")
    bundle = Bundle(
        "ac-bilstm",
        ["negative", "neutral", "positive"],
        [0, 0.5, 1],
        text,
        asdict(Shape()),
        words,
        table_one_weights(1000),
    )
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(words[2:], size)) or None for size in random.integers(0, 120, 3000)]
    model = Model(bundle)
    tables = list(predict_batches(model, [texts[:1000], [], texts[1000:]], skip_repeats=True))
    assert model.device == "cuda:0"
    assert [len(table) for table in tables] == [1000, 0, 2000]
    scores = np.concatenate([table["score"].to_numpy() for table in tables])
    np.testing.assert_allclose(scores, Model(bundle, "cpu").predict(texts)["score"].to_numpy(), atol=0.01)


def test_training_learns_on_a_gpu():
    texts = token_ids(4000)
    texts.ids[texts.offsets[:-1]] = 2 + np.arange(4000) % 2
    examples = Targets(texts, {"label": np.eye(2, dtype=np.float32)[np.arange(4000) % 2]}, np.ones(4000))
    network = Network("ac-bilstm", Shape(), 60_000, 2).cuda()
    history = fit(network, examples, examples, Recipe(epochs=3, word_dropout=0), lambda *_: None)
    assert history[-1].dev_accuracy > 0.9
