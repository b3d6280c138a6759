"""Scores token ids with a torch network: the CUDA path, and on a CPU the fp32 reference."""

import numpy as np
import torch

from medsent_spark.sentiment.batching import length_batches
from medsent_spark.text.token_ids import TokenIds

# A CPU is fastest while a batch stays in its cache. A GPU is fastest with batches as large as it can hold.
_TOKEN_BUDGET = {"cpu": 4096, "cuda": 1 << 21}


class TorchScorer:
    def __init__(self, network: torch.nn.Module) -> None:
        """`network` takes padded ids and lengths, and ends in a linear layer called `output`."""
        self._network = network
        self._classes = len(network.get_parameter("output.bias"))
        self._device = network.get_parameter("output.bias").device
        self.token_budget = _TOKEN_BUDGET[self._device.type]

    @classmethod
    def on(cls, network: torch.nn.Module, device: str) -> "TorchScorer":
        """Move the network to `device`, in half precision on a GPU."""
        return cls(network if device == "cpu" else network.to(device, torch.float16))

    @torch.inference_mode()
    def logits(self, texts: TokenIds) -> np.ndarray:
        while True:
            try:
                return self._logits(texts)
            except torch.OutOfMemoryError:
                # Spark lets tasks share a card and does not manage its memory, so take less from now on.
                if self.token_budget <= texts.lengths.max():
                    raise
                self.token_budget //= 2

    def _logits(self, texts: TokenIds) -> np.ndarray:
        # Ids cross to the device once, unpadded, and each batch is gathered there.
        ids, offsets = (torch.tensor(array, device=self._device) for array in (texts.ids, texts.offsets))
        lengths = texts.lengths
        logits = torch.empty(len(texts), self._classes, device=self._device)
        for batch in length_batches(lengths, self.token_budget):
            rows = torch.from_numpy(batch).to(self._device)
            positions = offsets[rows, None] + torch.arange(int(lengths[batch[0]]), device=self._device)
            padded = ids[torch.minimum(positions, offsets[rows + 1, None] - 1)]
            logits[rows] = self._network(padded, torch.from_numpy(lengths[batch])).float()
        return logits.cpu().numpy()
