"""Our training loop against a padded one: Table 1's settings, the same start, the same reviews, one core."""

import time
from dataclasses import replace

import numpy as np
import torch

from benchmarks.assembled import padded
from benchmarks.papers import CHINESE, trial
from benchmarks.rivals import Textbook
from benchmarks.timing import cpu_name
from medsent_spark.sentiment.networks import Network
from medsent_spark.text.tokenizer import tokenizer_for
from medsent_spark.text.vocabulary import Vocabulary
from medsent_spark.training.fit import Targets, fit
from medsent_spark.training.recipe import PRESETS
from medsent_spark.training.word2vec import train_vectors

RECIPE = PRESETS["paper"]


def padded_loop(network: Textbook, train: Targets, dev: Targets) -> float:
    """The best epoch's dev accuracy, as `fit` keeps."""
    ids, dev_ids = (
        torch.tensor(padded(np.split(each.texts.ids, each.texts.offsets[1:-1]), RECIPE.shape.max_tokens))
        for each in (train, dev)
    )
    optimizer, best = torch.optim.Adam(network.parameters(), RECIPE.learning_rate, fused=True), 0.0
    penalized = [weight for name, weight in network.named_parameters() if weight.ndim > 1 and "embedding" not in name]
    for _ in range(RECIPE.epochs):
        for rows in torch.randperm(len(ids)).split(RECIPE.batch_size):
            loss = torch.nn.functional.cross_entropy(
                network.train()(ids[rows]), torch.tensor(train.outputs["label"])[rows]
            )
            optimizer.zero_grad()
            (loss + RECIPE.l2 * sum(weight.square().sum() for weight in penalized)).backward()
            optimizer.step()
        with torch.no_grad():
            labels = torch.cat([network.eval()(batch) for batch in dev_ids.split(64)]).argmax(dim=1).numpy()
        best = max(best, (labels == dev.outputs["label"].argmax(axis=1)).mean())
    return best


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    data, segment = trial("hospital_reviews"), tokenizer_for(CHINESE).segment
    vocabulary = Vocabulary.learn(
        corpus := segment(data.train.texts), RECIPE.vectors.max_words, RECIPE.vectors.min_count
    )
    train, dev = (
        Targets(
            vocabulary.encode([text or "." for text in segment(each.texts)]).clip(RECIPE.shape.max_tokens),
            each.outputs,
            each.weights,
        )
        for each in (data.train, data.test)
    )
    ours = Network("ac-bilstm", RECIPE.shape, len(vocabulary), 2, RECIPE.dropout)
    ours.embedding.weight.data.copy_(
        torch.tensor(train_vectors(corpus, vocabulary, 100, replace(RECIPE.vectors, epochs=10), 0, lambda *_: None))
    )
    rival = Textbook({name: tensor.numpy() for name, tensor in ours.state_dict().items()}, RECIPE.dropout)
    loops = {
        "medsent": lambda: max(epoch.dev_accuracy for epoch in fit(ours, train, dev, RECIPE, lambda *_: None)),
        "padded": lambda: padded_loop(rival, train, dev),
    }
    print(cpu_name())
    for name, loop in loops.items():
        started = time.perf_counter()
        accuracy = loop()
        speed = RECIPE.epochs * len(train.texts) / (time.perf_counter() - started)
        print(f"{name:<10}{speed:6,.0f} texts/s, dev accuracy {accuracy:.1%}")


if __name__ == "__main__":
    main()
