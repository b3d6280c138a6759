"""A fine-tuned transformer as a classifier. Its configuration and tokenizer are stored as JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.classifier import Logits
from medsent_spark.sentiment.torch_scorer import TorchScorer
from medsent_spark.text.token_ids import TokenIds

try:
    import tokenizers
    import transformers
except ImportError as error:
    raise MedsentError("BERT models need the bert extra: pip install 'medsent-spark[bert]'") from error


class Bert(nn.Module):
    """The mean of the encoder's last states, and a linear classifier. It is called as a `Network` is.

    With `max_pooling` the classifier also sees the states' maximum, in which one clause of a long text still shows.
    """

    def __init__(self, encoder: Any, classes: int, max_pooling: bool) -> None:
        super().__init__()
        self.encoder = encoder
        self.max_pooling = max_pooling
        self.output = nn.Linear(encoder.config.hidden_size * (1 + max_pooling), classes)

    @classmethod
    def from_weights(cls, config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> "Bert":
        encoder = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**config), dtype=torch.float32)
        classes, width = weights["output.weight"].shape
        bert = cls(encoder, classes, max_pooling=width > encoder.config.hidden_size)
        bert.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return bert.eval()

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        present = torch.arange(ids.shape[1], device=ids.device) < lengths.to(ids.device)[:, None]
        states = self.encoder(input_ids=ids.long(), attention_mask=present).last_hidden_state
        pooled = (states * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True)
        if self.max_pooling:
            highest = states.masked_fill(~present[..., None], -torch.inf).amax(dim=1)
            # Centred, or the maxima's large common part would swamp each step of the classifier.
            pooled = torch.cat([pooled, highest - highest.mean(dim=1, keepdim=True)], dim=1)
        return self.output(pooled.to(self.output.weight.dtype))


class WordPieces:
    def __init__(self, description: Mapping[str, Any]) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(description))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()

    def encode(self, texts: Sequence[str]) -> TokenIds:
        encoded = [self._tokenizer.encode(text).ids for text in texts]
        return TokenIds.from_lengths(np.concatenate(encoded), np.array([len(ids) for ids in encoded]))


class BertClassifier:
    def __init__(self, bundle: Bundle, device: str) -> None:
        self._pieces = WordPieces(bundle.vocabulary)
        self._limit = bundle.config["max_tokens"]
        self._scorer = TorchScorer.on(Bert.from_weights(bundle.config["encoder"], bundle.weights), device)

    def logits(self, segmented: Sequence[str]) -> Logits:
        texts = self._pieces.encode(segmented)
        return Logits(self._scorer.logits(texts.clip(self._limit)), texts.lengths > self._limit)
