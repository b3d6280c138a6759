"""A network of Table 1's size, and token ids to run it on. Neither needs any data."""

import numpy as np
import torch

from medsent_spark.sentiment.networks import Network
from medsent_spark.sentiment.shape import Shape
from medsent_spark.text.token_ids import TokenIds

WORDS = 60_000


def table_one_weights(words: int = WORDS) -> dict[str, np.ndarray]:
    """Random, since speed does not depend on training, and scaled up so that the labels vary."""
    torch.manual_seed(0)
    weights = Network("ac-bilstm", Shape(), words, classes=3).state_dict()
    return {
        name: (tensor * (0 if "bias" in name else 1 if "embedding" in name else 2.5)).numpy()
        for name, tensor in weights.items()
    }


def token_ids(texts: int) -> TokenIds:
    """30 tokens a text on average and at most 100, with word frequencies that follow Zipf's law."""
    random = np.random.default_rng(0)
    lengths = np.ceil(random.gamma(2, 15, texts)).clip(1, 100).astype(int)
    return TokenIds.from_lengths(np.exp(random.uniform(np.log(2), np.log(WORDS), lengths.sum())), lengths)
