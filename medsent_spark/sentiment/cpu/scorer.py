"""Lays a trained AC-BiLSTM out for the kernels, and scores token ids with it."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from medsent_spark.sentiment.cpu.kernels import GROUP, TABLE_SCALE, Buffers, Head, Weights, encode, project
from medsent_spark.sentiment.cpu.product import INTEGER_STATE, PANEL, TILE_ROWS, Packed, aligned, pack
from medsent_spark.sentiment.cpu.vectors import CPU_FEATURES, LANES
from medsent_spark.sentiment.shape import FILTER_WIDTH
from medsent_spark.text.token_ids import TokenIds

Product = Literal["int8", "float"]
FASTEST_PRODUCT: Product = "int8" if "+avx2" in CPU_FEATURES else "float"

_DIRECTIONS = ("l0", "l0_reverse")
_WORDS_AT_ONCE = 200 * TILE_ROWS


class CpuScorer:
    def __init__(self, weights: Mapping[str, np.ndarray], product: Product = FASTEST_PRODUCT) -> None:
        self._state = INTEGER_STATE if product == "int8" else np.dtype(np.float32)
        self._embedding = weights["embedding.weight"]
        layers = {
            name.removeprefix("encoder."): array.astype(np.float32)
            for name, array in weights.items()
            if array is not self._embedding
        }
        self._word_input = pack(*_input_weights(layers, "first", parts=0), np.dtype(np.float32))
        # Filled as words are met. Untouched pages cost no memory, and a short job starts at once.
        table = aligned(len(self._embedding) * len(self._word_input.scale), np.int16)
        self._in_table = np.zeros(len(self._embedding), bool)
        self._weights = Weights(
            table=table,
            first=self._recurrent(layers, "first"),
            second_input=pack(*_input_weights(layers, "second", parts=2), self._state),
            second=self._recurrent(layers, "second"),
            head=self._head(layers),
        )
        states, filters = np.split(layers["output.weight"].T, [layers["attend.weight"].shape[1]])
        self._output = np.vstack([_padded(states, parts=2), _padded(filters)])
        self._output_bias = layers["output.bias"]

    def logits(self, texts: TokenIds) -> np.ndarray:
        """Each text must have at least one token."""
        self._add_to_table(np.unique(texts.ids[~self._in_table[texts.ids]]))
        lengths = texts.lengths
        features = np.zeros((len(texts), len(self._output)), np.float32)
        order = np.argsort(-lengths, kind="stable")
        encode(self._weights, self._buffers(lengths.max()), texts.ids, texts.offsets, order, features)
        # Not `@`: BLAS would start threads beyond the core that Spark gave this task.
        return np.einsum("tf,cf->tc", features, np.ascontiguousarray(self._output.T)) + self._output_bias

    def _add_to_table(self, words: np.ndarray) -> None:
        table = self._weights.table.reshape(len(self._embedding), -1)
        for start in range(0, len(words), _WORDS_AT_ONCE):
            chunk = words[start : start + _WORDS_AT_ONCE]
            vectors = _padded(self._embedding[chunk].astype(np.float32), multiple=TILE_ROWS)
            gates = np.empty((len(vectors), table.shape[1]), np.float32)
            project(vectors.ravel(), len(vectors), self._word_input, gates.ravel())
            table[chunk] = np.rint(gates[: len(chunk)] * TABLE_SCALE).clip(-32767, 32767)
        self._in_table[words] = True

    def _buffers(self, steps: int) -> Buffers:
        slots, weights = (steps + 2) * GROUP, self._weights
        return Buffers(
            first=aligned(slots * len(weights.first[0].scale) // 2, self._state),
            second=aligned(slots * len(weights.second[0].scale) // 2, self._state),
            projected=aligned(
                slots * max(len(weights.second_input.scale), len(weights.head.product.scale)), np.float32
            ),
        )

    def _recurrent(self, layers: Mapping[str, np.ndarray], layer: str) -> tuple[Packed, Packed]:
        matrices = [_padded(_by_panel(layers[f"recurrent.{layer}.weight_hh_{way}"]).T) for way in _DIRECTIONS]
        forward, backward = (pack(matrix, np.zeros(matrix.shape[1]), self._state) for matrix in matrices)
        return forward, backward

    def _head(self, layers: Mapping[str, np.ndarray]) -> Head:
        columns = [_padded(layers["attend.weight"]), _padded(layers["convolution.taps.weight"], FILTER_WIDTH)]
        matrix = _padded(_padded(np.vstack(columns), multiple=PANEL).T, parts=2)
        bias = _padded(layers["attend.bias"], multiple=matrix.shape[1])
        return Head(
            pack(matrix, bias, self._state), _padded(layers["relevance.weight"][0]), _padded(layers["convolution.bias"])
        )


def _input_weights(layers: Mapping[str, np.ndarray], layer: str, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """Both directions side by side. `parts` is the number of state vectors that make up the input."""
    prefix = f"recurrent.{layer}"
    matrix = np.vstack([_by_panel(layers[f"{prefix}.weight_ih_{way}"]) for way in _DIRECTIONS]).T
    biases = [layers[f"{prefix}.bias_ih_{way}"] + layers[f"{prefix}.bias_hh_{way}"] for way in _DIRECTIONS]
    return _padded(matrix, parts) if parts else matrix, np.concatenate([_by_panel(bias) for bias in biases])


def _by_panel(gates: np.ndarray) -> np.ndarray:
    """Reorder torch's rows (gate, unit) to (panel, gate, lane), and halve those that go through a sigmoid."""
    enter, forget, candidate, emit = np.split(gates, 4)
    halved = _padded(np.concatenate([enter / 2, forget / 2, candidate, emit / 2]), parts=4)
    return halved.reshape(4, -1, LANES, *gates.shape[1:]).swapaxes(0, 1).reshape(halved.shape)


def _padded(array: np.ndarray, parts: int = 1, multiple: int = LANES) -> np.ndarray:
    """Add zero rows to each of the array's equal parts. A unit with no weights stays at zero."""
    split = array.reshape(parts, -1, *array.shape[1:])
    widths = [(0, 0), (0, -split.shape[1] % multiple)] + [(0, 0)] * (array.ndim - 1)
    return np.pad(split, widths).reshape(-1, *array.shape[1:])
