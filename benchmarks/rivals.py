"""AC-BiLSTM as a user would assemble it from public libraries, on the same weights as ours."""

import io
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

Weights = Mapping[str, np.ndarray]


class Textbook(nn.Module):
    """Stock layers and no masks. It equals our network on a batch of texts of one length."""

    def __init__(self, weights: Weights, dropout: float = 0.0) -> None:
        super().__init__()
        own = {
            name.removeprefix("encoder.").removeprefix("recurrent."): torch.tensor(array).float()
            for name, array in weights.items()
        }
        first, second = (own[f"{layer}.weight_hh_l0"].shape[1] for layer in ("first", "second"))
        filters, attention = len(own["convolution.bias"]), len(own["attend.bias"])
        self.embedding = nn.Embedding(*own["embedding.weight"].shape)
        self.first = nn.LSTM(self.embedding.embedding_dim, first, batch_first=True, bidirectional=True)
        self.second = nn.LSTM(2 * first, second, batch_first=True, bidirectional=True)
        self.attend, self.relevance = nn.Linear(2 * second, attention), nn.Linear(attention, 1, bias=False)
        self.convolution = nn.Conv1d(2 * second, filters, 3, padding=1)
        self.output = nn.Linear(2 * second + filters, len(own["output.bias"]))
        self.dropout = nn.Dropout(dropout)
        own["convolution.weight"] = own.pop("convolution.taps.weight").view(3, filters, -1).permute(1, 2, 0)
        self.load_state_dict(own)
        self.eval()

    def forward(self, ids: Tensor) -> Tensor:
        states = self.second(self.dropout(self.first(self.dropout(self.embedding(ids)))[0]))[0]
        weighted = states * self.relevance(self.attend(states).tanh()).softmax(dim=1)
        active = self.convolution((weighted * ids.shape[1]).transpose(1, 2)).relu()
        pooled = functional.max_pool1d(functional.pad(active, (0, 1)), 2).mean(dim=2)
        return self.output(self.dropout(torch.cat([weighted.sum(dim=1), pooled], dim=1)))


def onnx_models(weights: Weights) -> dict[str, bytes]:
    """The network in fp32, and quantized to int8 by ONNX Runtime."""
    from onnxruntime.quantization import quantize_dynamic

    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        example, axes = (torch.ones(2, 5, dtype=torch.int32),), {"ids": {0: "texts", 1: "steps"}}
        torch.onnx.export(
            Textbook(weights), example, plain := io.BytesIO(), input_names=["ids"], dynamic_axes=axes, dynamo=False
        )
        source, quantized = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(plain.getvalue())
        # Quantizing the convolution and the word table as well makes it slower.
        quantize_dynamic(source, quantized, op_types_to_quantize=["LSTM", "MatMul"])
        return {"fp32": plain.getvalue(), "int8": quantized.read_bytes()}
