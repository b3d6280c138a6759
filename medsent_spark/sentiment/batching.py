"""Batches of texts of similar length, so that little work is spent on padding."""

import numpy as np


def length_batches(lengths: np.ndarray, token_budget: int, max_texts: int | None = None) -> list[np.ndarray]:
    """Row numbers, longest text first, cut so that each batch, once padded, fits the budget."""
    order = np.argsort(-lengths, kind="stable")
    batches = []
    start = 0
    while start < len(order):
        size = max(1, min(token_budget // max(1, lengths[order[start]]), max_texts or len(order)))
        batches.append(order[start : start + size])
        start += size
    return batches
