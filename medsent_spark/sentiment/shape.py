"""The sizes of a network. The defaults are the paper's Table 1."""

from dataclasses import dataclass
from typing import Literal, get_args

NetworkName = Literal["lstm", "bilstm", "cnn-lstm", "ac-bilstm"]
NETWORKS: tuple[NetworkName, ...] = get_args(NetworkName)

FILTER_WIDTH = 3
POOL_WIDTH = 2


@dataclass(frozen=True)
class Shape:
    embedding: int = 100
    first_lstm: int = 128
    second_lstm: int = 64
    attention: int = 64
    filters: int = 32
    max_tokens: int = 100
    cues: int = 0  # AC-BiLSTM's detectors of single phrases, which the paper does not have
