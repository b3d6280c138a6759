"""The paper's four networks in plain torch: what is trained, and the reference for the fast scorers.

Batches are padded on the right, and padding never reaches a result.
"""

from collections.abc import Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from medsent_spark.sentiment.shape import FILTER_WIDTH, POOL_WIDTH, Shape
from medsent_spark.text.token_ids import PADDING


class Network(nn.Module):
    """Word vectors, an encoder that makes one vector of them, and a linear classifier."""

    def __init__(self, architecture: str, shape: Shape, words: int, classes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, shape.embedding, padding_idx=PADDING)
        self.encoder = {
            "lstm": lambda: LastState(shape.embedding, shape, dropout, bidirectional=False),
            "bilstm": lambda: LastState(shape.embedding, shape, dropout, bidirectional=True),
            "cnn-lstm": lambda: CnnLstm(shape, dropout),
            "ac-bilstm": lambda: AcBiLstm(shape, dropout),
        }[architecture]()
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(cast(int, self.encoder.width), classes)

    @classmethod
    def from_weights(
        cls, architecture: str, shape: Shape, weights: Mapping[str, np.ndarray], dropout: float = 0.0
    ) -> "Network":
        network = cls(architecture, shape, len(weights["embedding.weight"]), len(weights["output.bias"]), dropout)
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network.eval()

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """Logits from `ids` (texts, steps). `lengths` stays on the CPU, where cuDNN wants it."""
        return self.output(self.dropout(self.encoder(self.dropout(self.embedding(ids)), lengths)))


class Dropout(nn.Dropout):
    """Dropout that spends one random byte a value. On a CPU, torch's own draws are slow and use one thread."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and self.p):
            return inputs
        dropped = round(256 * self.p)
        words = torch.empty(-(-inputs.numel() // 8), dtype=torch.int64, device=inputs.device).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: inputs.numel()].view(inputs.shape) >= dropped
        return inputs * kept.to(inputs.dtype).mul_(256 / (256 - dropped))


class Recurrent(nn.Module):
    """Two LSTM layers, the second narrower than the first."""

    def __init__(self, inputs: int, shape: Shape, dropout: float, bidirectional: bool) -> None:
        super().__init__()
        directions = 1 + bidirectional
        self.first = nn.LSTM(inputs, shape.first_lstm, batch_first=True, bidirectional=bidirectional)
        self.second = nn.LSTM(
            directions * shape.first_lstm, shape.second_lstm, batch_first=True, bidirectional=bidirectional
        )
        self.dropout = Dropout(dropout)
        self.width = directions * shape.second_lstm

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Each layer's states."""
        if not inputs.is_cuda:
            first = self.dropout(_run_padded(self.first, inputs, lengths))
            return first, _run_padded(self.second, first, lengths)
        lower, _ = self.first(pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False))
        lower = lower._replace(data=self.dropout(lower.data))
        upper, _ = self.second(lower)
        first, second = (pad_packed_sequence(each, True, total_length=inputs.shape[1])[0] for each in (lower, upper))
        return first, second


def _run_padded(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    """As a packed sequence would, but through oneDNN's fused LSTM, which packing rules out on a CPU.

    The backward direction runs forward over each text mirrored in place, so padding always comes last.
    """
    inputs = inputs.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else inputs
    start = inputs.new_zeros(1, len(inputs), lstm.hidden_size)

    def run(direction: int, sequence: Tensor) -> Tensor:
        weights = tuple(lstm.all_weights[direction])
        return torch.lstm(sequence, (start, start), weights, True, 1, 0.0, lstm.training, False, True)[0]

    if not lstm.bidirectional:
        return run(0, inputs)
    steps = inputs.shape[1]
    mirror = (lengths[:, None] - 1 - torch.arange(steps)) % steps + steps * torch.arange(len(inputs))[:, None]

    def mirrored(sequence: Tensor) -> Tensor:
        return sequence.flatten(0, 1).index_select(0, mirror.flatten()).view(sequence.shape)

    return torch.cat([run(0, inputs), mirrored(run(1, mirrored(inputs)))], dim=2)


class PooledConvolution(nn.Module):
    """Filters of width 3, ReLU, and the maximum of each pair of steps."""

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.filters = filters
        # One product for all three taps. Unlike Conv1d, it needs no new kernel plan for each batch shape.
        self.taps = nn.Linear(inputs, FILTER_WIDTH * filters, bias=False)
        self.bias = nn.Parameter(torch.zeros(filters))

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        present = _present(inputs, lengths)
        before, here, after = functional.pad(self.taps(inputs) * present, (0, 0, 1, 1)).chunk(FILTER_WIDTH, dim=2)
        active = (before[:, :-2] + here[:, 1:-1] + after[:, 2:] + self.bias).relu() * present
        paired = functional.pad(active, (0, 0, 0, -inputs.shape[1] % POOL_WIDTH)).unflatten(1, (-1, POOL_WIDTH))
        return paired.amax(dim=2), (lengths + POOL_WIDTH - 1) // POOL_WIDTH


class LastState(nn.Module):
    """The LSTM and BiLSTM baselines: each direction's state once it has read the whole text."""

    def __init__(self, inputs: int, shape: Shape, dropout: float, bidirectional: bool) -> None:
        super().__init__()
        self.recurrent = Recurrent(inputs, shape, dropout, bidirectional)
        self.units, self.width = shape.second_lstm, self.recurrent.width

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        _, states = self.recurrent(inputs, lengths)
        last = states[torch.arange(len(states)), lengths - 1, : self.units]
        return torch.cat([last, states[:, 0, self.units :]], dim=1)


class CnnLstm(nn.Module):
    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        self.convolution = PooledConvolution(shape.embedding, shape.filters)
        self.lstm = LastState(shape.filters, shape, dropout, bidirectional=False)
        self.width = self.lstm.width

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        return self.lstm(*self.convolution(inputs, lengths))


class Cues(nn.Module):
    """Detectors over each word and its first-layer state, each at its strongest anywhere in the text.

    Attention settles on the few words that carry the verdict. An aspect may rest on one other word.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.word = nn.Linear(shape.embedding, shape.cues)
        self.state = nn.Linear(2 * shape.first_lstm, shape.cues, bias=False)

    def forward(self, words: Tensor, states: Tensor, lengths: Tensor) -> Tensor:
        responses = (self.word(words) + self.state(states)) * _present(states, lengths)
        # As a channels-last image, the only layout in which torch pools quickly on a CPU.
        return functional.adaptive_max_pool2d(responses[:, None].permute(0, 3, 1, 2), 1).flatten(1).relu()


class AcBiLstm(nn.Module):
    """BiLSTM states, weighted by attention, then summed (eq. 28) and also convolved; and any cues."""

    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        self.recurrent = Recurrent(shape.embedding, shape, dropout, bidirectional=True)
        self.attend = nn.Linear(self.recurrent.width, shape.attention)
        self.relevance = nn.Linear(shape.attention, 1, bias=False)
        self.convolution = PooledConvolution(self.recurrent.width, shape.filters)
        self.cues = Cues(shape) if shape.cues else None
        self.width = self.recurrent.width + shape.filters + shape.cues

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        first_states, states = self.recurrent(inputs, lengths)
        relevance = self.relevance(self.attend(states).tanh())
        weighted = states * relevance.masked_fill(~_present(states, lengths), -torch.inf).softmax(dim=1)
        # Scaled so that the mean weight is 1, or the filters' input would fade as texts grow.
        pooled, pairs = self.convolution(weighted * lengths.to(states)[:, None, None], lengths)
        features = [weighted.sum(dim=1), pooled.sum(dim=1) / pairs.to(states)[:, None]]
        if self.cues:
            features.append(self.cues(inputs, first_states, lengths))
        return torch.cat(features, dim=1)


def _present(sequence: Tensor, lengths: Tensor) -> Tensor:
    steps = torch.arange(sequence.shape[1], device=sequence.device)
    return (steps < lengths.to(sequence.device)[:, None]).unsqueeze(2)
