"""AC-BiLSTM's forward pass over a group of texts, longest first.

A group's buffers are flat and time-major: slot `step * GROUP + text` holds one token. Because the
texts are sorted, those still running at a step are the first few, and padding is never computed.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from medsent_spark.sentiment.cpu.product import BYTE_SCALE, BYTE_ZERO, PANEL, TILE_ROWS, Packed, tile
from medsent_spark.sentiment.cpu.vectors import LANES, item_bytes, load, maximum, minimum, prefetch, store, total
from medsent_spark.text.compiled import compiled

GROUP = TILE_ROWS  # texts run together: few enough that their states stay in the nearest cache
TABLE_SCALE = 1024  # the word table is 16-bit fixed point, which halves the memory a token reads

_inlined = numba.njit(forceinline=True, error_model="numpy")


class Pooling(NamedTuple):
    """What follows the LSTMs. Its product gives the attention's hidden layer, then three filter taps."""

    product: Packed
    relevance: np.ndarray
    filter_bias: np.ndarray


@_inlined
def _tanh_fraction(x: Any) -> tuple[Any, Any]:
    """tanh's [5/4] minimax fraction, within 5e-5, undivided so that callers can share one division."""
    x = minimum(maximum(x, -5.0), 5.0)
    square = x * x
    return x * ((square + 154.825) * square + 1520.0112), (square * 19.2632 + 660.7908) * square + 1520.277


@_inlined
def _gated(half_gate: Any, x: Any) -> Any:
    """sigmoid(gate) * tanh(x), where sigmoid(gate) = (1 + tanh(gate / 2)) / 2."""
    gate_top, gate_bottom = _tanh_fraction(half_gate)
    top, bottom = _tanh_fraction(x)
    return (gate_top + gate_bottom) * top / (gate_bottom * bottom * 2.0)


@_inlined
def _store_state(states: np.ndarray, at: int, state: Any) -> None:
    store(states, at, state * BYTE_SCALE + (BYTE_ZERO + 0.5) if item_bytes(states) < 4 else state)


@_inlined
def _column(packed: Packed, sums: np.ndarray, at: int, column: int) -> Any:
    return load(sums, at) * load(packed.scale, column) + load(packed.bias, column)


@compiled
def project(inputs: np.ndarray, rows: int, packed: Packed, out: np.ndarray) -> None:
    """out = inputs @ W + b, for buffers that hold a whole number of tiles."""
    columns = len(packed.scale)
    width = len(packed.weights) // columns
    sums = np.empty(TILE_ROWS * PANEL, np.float32)
    for first in range(0, rows, TILE_ROWS):
        for panel in range(0, columns, PANEL):
            tile(inputs, first * width, width, width, packed.weights, panel * width, sums)
            for row in range(TILE_ROWS):
                for lane in range(0, PANEL, LANES):
                    value = _column(packed, sums, row * PANEL + lane, panel + lane)
                    store(out, (first + row) * columns + panel + lane, value)


@compiled
def _lstm(
    recurrent: Packed,
    backward: int,
    lengths: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    table_scale: float,
    states: np.ndarray,
) -> None:
    """One direction of one layer. Row `rows[slot]` of `table` is that token's input, already projected.

    A panel holds the four gates of LANES units, so each tile ends in finished states.
    """
    gates = len(recurrent.scale)
    units = gates // 4
    steps = lengths[0]
    cells = np.zeros(GROUP * units, np.float32)
    sums = np.empty(TILE_ROWS * PANEL, np.float32)
    line = 64 // item_bytes(table)
    # States start one step in, and a step of zeros lies on each side of every text.
    for text in range(GROUP):
        edge = ((lengths[text] + 1) * backward * GROUP + text) * 2 * units + backward * units
        for unit in range(0, units, LANES):
            _store_state(states, edge + unit, load(cells, 0))
    for count in range(steps):
        step = steps - 1 - count if backward else count
        before = step + 2 * backward
        upcoming = min(max(step + 1 - 2 * backward, 0), steps - 1)
        running = GROUP
        while lengths[running - 1] <= step:
            running -= 1
        source = before * GROUP * 2 * units + backward * units
        for unit in range(0, units, LANES):
            panel = 4 * unit
            tile(states, source, 2 * units, units, recurrent.weights, panel * units, sums)
            for text in range(running):
                ahead = (2 * rows[upcoming * GROUP + text] + backward) * gates + panel
                for offset in range(0, PANEL, line):
                    prefetch(table, ahead + offset)
                at, word = text * PANEL, (2 * rows[step * GROUP + text] + backward) * gates + panel
                enter = _gate(recurrent, sums, at, panel, table, word, table_scale, 0)
                forget = _gate(recurrent, sums, at, panel, table, word, table_scale, LANES)
                candidate = _gate(recurrent, sums, at, panel, table, word, table_scale, 2 * LANES)
                top, bottom = _tanh_fraction(forget)
                kept = load(cells, text * units + unit) * (top / bottom * 0.5 + 0.5)
                store(cells, text * units + unit, kept + _gated(enter, candidate))
            # A loop of its own: with shorter chains of dependent steps, the CPU overlaps more texts.
            for text in range(running):
                at, word = text * PANEL, (2 * rows[step * GROUP + text] + backward) * gates + panel
                emit = _gate(recurrent, sums, at, panel, table, word, table_scale, 3 * LANES)
                target = ((step + 1) * GROUP + text) * 2 * units + backward * units + unit
                _store_state(states, target, _gated(emit, load(cells, text * units + unit)))


@_inlined
def _gate(
    packed: Packed, sums: np.ndarray, at: int, panel: int, table: np.ndarray, word: int, scale: float, gate: int
) -> Any:
    return _column(packed, sums, at + gate, panel + gate) + load(table, word + gate) * scale


@compiled
def _attend_and_pool(
    pooling: Pooling, states: np.ndarray, projected: np.ndarray, text: int, length: int, features: np.ndarray
) -> None:
    attention, filters, columns = len(pooling.relevance), len(pooling.filter_bias), len(pooling.product.scale)
    width = len(features) - filters
    weights = np.zeros(length + 2, np.float32)  # with a zero on each side, as the filters are padded
    for step in range(length):
        for unit in range(0, attention, LANES):
            top, bottom = _tanh_fraction(load(projected, (step * GROUP + text) * columns + unit))
            weights[step + 1] += total(top / bottom * load(pooling.relevance, unit))
    _softmax(weights[1:-1])

    for unit in range(0, width, LANES):
        context = load(features, unit)
        for step in range(length):
            context = context + _load_state(states, (step * GROUP + text) * width + unit) * weights[step + 1]
        store(features, unit, context)

    for unit in range(0, filters, LANES):
        pooled = zero = load(features, width + unit)
        for pair in range(0, length, 2):
            highest = zero
            for step in range(pair, min(pair + 2, length)):
                response = zero
                for tap in range(3):
                    slot = min(max(step + tap - 1, 0), length - 1) * GROUP + text
                    tapped = load(projected, slot * columns + attention + tap * filters + unit)
                    response = response + tapped * weights[step + tap]
                highest = maximum(highest, response * length + load(pooling.filter_bias, unit))
            pooled = pooled + highest
        store(features, width + unit, pooled / ((length + 1) // 2))


@compiled
def _detect_cues(
    cues: Packed, table: np.ndarray, words: np.ndarray, lengths: np.ndarray, states: np.ndarray, strongest: np.ndarray
) -> None:
    """Raise `strongest` (GROUP, cues) to each cue's highest response. It starts at zero, which is the ReLU."""
    columns = len(cues.scale)
    width = len(cues.weights) // columns
    sums = np.empty(TILE_ROWS * PANEL, np.float32)
    running = GROUP
    for step in range(lengths[0]):
        while lengths[running - 1] <= step:
            running -= 1
        upcoming = min(step + 2, lengths[0] - 1)
        for panel in range(0, columns, PANEL):
            tile(states, step * GROUP * width, width, width, cues.weights, panel * width, sums)
            for text in range(running):
                for offset in range(0, PANEL, 64 // item_bytes(table)):
                    prefetch(table, words[upcoming * GROUP + text] * columns + panel + offset)
                word, at = words[step * GROUP + text] * columns + panel, text * columns + panel
                for lane in range(0, PANEL, LANES):
                    response = _gate(cues, sums, text * PANEL, panel, table, word, 1 / TABLE_SCALE, lane)
                    store(strongest, at + lane, maximum(load(strongest, at + lane), response))


@_inlined
def _load_state(states: np.ndarray, at: int) -> Any:
    stored = load(states, at)
    return stored * (1 / BYTE_SCALE) - BYTE_ZERO / BYTE_SCALE if item_bytes(states) < 4 else stored


@_inlined
def _softmax(values: np.ndarray) -> None:
    highest, summed = values[0], np.float32(0)
    for value in values:
        highest = max(highest, value)
    for index in range(len(values)):
        values[index] = np.exp(values[index] - highest)
        summed += values[index]
    for index in range(len(values)):
        values[index] /= summed


class Weights(NamedTuple):
    table: np.ndarray  # for each word, its input to the first layer's gates in both directions
    first: tuple[Packed, Packed]
    second_input: Packed
    second: tuple[Packed, Packed]
    pooling: Pooling
    cue_table: np.ndarray  # for each word, its input to the cues
    cues: Packed  # of the first layer's states


class Buffers(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    projected: np.ndarray


@compiled
def encode(
    weights: Weights, buffers: Buffers, ids: np.ndarray, offsets: np.ndarray, order: np.ndarray, features: np.ndarray
) -> None:
    """Fill `features` (zeros on entry) with what the classifier sees of each text. `order` is longest first."""
    slots = np.arange(GROUP * (offsets[order[0] + 1] - offsets[order[0]])).astype(np.int32)
    words = np.zeros_like(slots)
    first_states = buffers.first[GROUP * len(weights.first[0].scale) // 2 :]
    second_states = buffers.second[GROUP * len(weights.second[0].scale) // 2 :]
    cues = len(weights.cues.scale)
    pooled = features.shape[1] - cues
    for start in range(0, len(order), GROUP):
        group = order[start : start + GROUP]
        lengths = np.zeros(GROUP, np.int64)
        for text, row in enumerate(group):
            lengths[text] = offsets[row + 1] - offsets[row]
            for step in range(lengths[text]):
                words[step * GROUP + text] = ids[offsets[row] + step]
        for way in range(2):
            _lstm(weights.first[way], way, lengths, weights.table, words, 1 / TABLE_SCALE, buffers.first)
        if cues:
            strongest = np.zeros(GROUP * cues, np.float32)
            _detect_cues(weights.cues, weights.cue_table, words, lengths, first_states, strongest)
            for text, row in enumerate(group):
                for cue in range(0, cues, LANES):
                    store(features[row], pooled + cue, load(strongest, text * cues + cue))
        project(first_states, lengths[0] * GROUP, weights.second_input, buffers.projected)
        for way in range(2):
            _lstm(weights.second[way], way, lengths, buffers.projected, slots, 1.0, buffers.second)
        project(second_states, lengths[0] * GROUP, weights.pooling.product, buffers.projected)
        for text, row in enumerate(group):
            own = features[row][:pooled]
            _attend_and_pool(weights.pooling, second_states, buffers.projected, text, lengths[text], own)
