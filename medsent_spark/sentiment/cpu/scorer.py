"""Lays a trained AC-BiLSTM out for the kernels, and scores token ids with it."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from medsent_spark.sentiment.cpu.kernels import GROUP, TABLE_SCALE, Buffers, Pooling, Weights, encode, project
from medsent_spark.sentiment.cpu.product import INTEGER_STATE, PANEL, TILE_ROWS, Packed, aligned, pack
from medsent_spark.sentiment.cpu.vectors import CPU_FEATURES, LANES
from medsent_spark.sentiment.shape import FILTER_WIDTH
from medsent_spark.text.token_ids import TokenIds

Product = Literal["int8", "float"]
FASTEST_PRODUCT: Product = "int8" if "+avx2" in CPU_FEATURES else "float"

_DIRECTIONS = ("l0", "l0_reverse")
_FLOAT = np.dtype(np.float32)
_WORDS_AT_ONCE = 200 * TILE_ROWS


class WordTable:
    """Each word's vector times a matrix, in fixed point, so that a token costs a look-up and not a product.

    It is filled as words are met. Untouched pages cost no memory, and a short job starts at once.
    """

    def __init__(self, embedding: np.ndarray, matrix: np.ndarray, bias: np.ndarray) -> None:
        self._embedding, self._packed = embedding, pack(matrix, bias, _FLOAT)
        self.values = aligned(len(embedding) * len(bias), np.int16)

    def add(self, words: np.ndarray) -> None:
        rows = self.values.reshape(len(self._embedding), len(self._packed.scale))
        for start in range(0, len(words) if rows.size else 0, _WORDS_AT_ONCE):
            chunk = words[start : start + _WORDS_AT_ONCE]
            products = _product(self._embedding[chunk].astype(np.float32), self._packed)
            rows[chunk] = np.rint(products * TABLE_SCALE).clip(-32767, 32767)


class CpuScorer:
    def __init__(self, weights: Mapping[str, np.ndarray], product: Product = FASTEST_PRODUCT) -> None:
        self._state = INTEGER_STATE if product == "int8" else _FLOAT
        embedding = weights["embedding.weight"]
        layers = {
            name.removeprefix("encoder."): array.astype(np.float32)
            for name, array in weights.items()
            if array is not embedding
        }
        cue_word, cue_state, cue_bias = _cue_weights(layers)
        self._gate_table = WordTable(embedding, *_input_weights(layers, "first", parts=0))
        self._cue_table = WordTable(embedding, cue_word, cue_bias)
        self._in_tables = np.zeros(len(embedding), bool)
        self._weights = Weights(
            table=self._gate_table.values,
            first=self._recurrent(layers, "first"),
            second_input=pack(*_input_weights(layers, "second", parts=2), self._state),
            second=self._recurrent(layers, "second"),
            pooling=self._pooling(layers),
            cue_table=self._cue_table.values,
            cues=pack(cue_state, np.zeros_like(cue_bias), self._state),
        )
        output, self._logit_count = _output_weights(layers), len(layers["output.bias"])
        self._feature_count = len(output)
        self._output = pack(output, _padded(layers["output.bias"], multiple=PANEL), _FLOAT)

    def logits(self, texts: TokenIds) -> np.ndarray:
        """Each text must have at least one token."""
        new_words = np.unique(texts.ids[~self._in_tables[texts.ids]])
        self._gate_table.add(new_words)
        self._cue_table.add(new_words)
        self._in_tables[new_words] = True
        lengths = texts.lengths
        features = np.zeros((len(texts), self._feature_count), np.float32)
        order = np.argsort(-lengths, kind="stable")
        encode(self._weights, self._buffers(lengths.max()), texts.ids, texts.offsets, order, features)
        return _product(features, self._output)[:, : self._logit_count]

    def _buffers(self, steps: int) -> Buffers:
        slots, weights = (steps + 2) * GROUP, self._weights
        return Buffers(
            first=aligned(slots * len(weights.first[0].scale) // 2, self._state),
            second=aligned(slots * len(weights.second[0].scale) // 2, self._state),
            projected=aligned(
                slots * max(len(weights.second_input.scale), len(weights.pooling.product.scale)), np.float32
            ),
        )

    def _recurrent(self, layers: Mapping[str, np.ndarray], layer: str) -> tuple[Packed, Packed]:
        matrices = [_padded(_by_panel(layers[f"recurrent.{layer}.weight_hh_{way}"]).T) for way in _DIRECTIONS]
        forward, backward = (pack(matrix, np.zeros(matrix.shape[1]), self._state) for matrix in matrices)
        return forward, backward

    def _pooling(self, layers: Mapping[str, np.ndarray]) -> Pooling:
        columns = [_padded(layers["attend.weight"]), _padded(layers["convolution.taps.weight"], FILTER_WIDTH)]
        matrix = _padded(_padded(np.vstack(columns), multiple=PANEL).T, parts=2)
        bias = _padded(layers["attend.bias"], multiple=matrix.shape[1])
        return Pooling(
            pack(matrix, bias, self._state), _padded(layers["relevance.weight"][0]), _padded(layers["convolution.bias"])
        )


def _product(rows: np.ndarray, packed: Packed) -> np.ndarray:
    """Not `@`: BLAS would start threads beyond the core that Spark gave this task."""
    inputs = _padded(rows, multiple=TILE_ROWS)
    products = np.empty((len(inputs), len(packed.scale)), np.float32)
    project(inputs.ravel(), len(inputs), packed, products.ravel())
    return products[: len(rows)]


def _cue_weights(layers: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrices of the word and of the state, and the bias. A network with no cues has no columns in them."""
    embedding, states = (layers[f"recurrent.{layer}.weight_ih_l0"].shape[1] for layer in ("first", "second"))
    shapes = {"word.weight": (0, embedding), "state.weight": (0, states), "word.bias": (0,)}
    word, state, bias = (
        _padded(layers.get(f"cues.{name}", np.zeros(shape, np.float32)), multiple=PANEL)
        for name, shape in shapes.items()
    )
    return word.T, _padded(state.T, parts=2), bias


def _output_weights(layers: Mapping[str, np.ndarray]) -> np.ndarray:
    """The classifier's matrix, with a row for each of the padded features."""
    ends = np.cumsum([layers["attend.weight"].shape[1], len(layers["convolution.bias"])])
    states, filters, cues = np.split(_padded(layers["output.weight"], multiple=PANEL).T, ends)
    return np.vstack([_padded(states, parts=2), _padded(filters), _padded(cues, multiple=PANEL)])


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
    split = array.reshape(parts, len(array) // parts, *array.shape[1:])
    widths = [(0, 0), (0, -split.shape[1] % multiple)] + [(0, 0)] * (array.ndim - 1)
    return np.concatenate(np.pad(split, widths))
