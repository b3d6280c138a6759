"""Satisfaction without the classifier's pull to the middle, with a 95% interval."""

from typing import NamedTuple

import numpy as np

from medsent_spark.sentiment.held_out import HeldOutErrors

AUDIT, HELD_OUT = "audit", "held_out_errors"
LEAST_AUDIT = 30  # labels in one cell
_Z = 1.96


class Adjusted(NamedTuple):
    value: float
    low: float
    high: float
    method: str


def from_held_out_errors(mean_probabilities: np.ndarray, posts: int, errors: HeldOutErrors) -> Adjusted:
    """`mean_probabilities` is the cell's mean P(negative), P(neutral) and P(positive)."""
    estimate = float(mean_probabilities @ errors.values)
    # The error depends on the true mix of classes, which is itself only estimated.
    value = np.clip(estimate, 0, 1)
    neutral = min(mean_probabilities[1], 2 * value, 2 * (1 - value))
    mix = np.array([1 - value - neutral / 2, neutral, value - neutral / 2])
    variance = mix @ errors.post_variance / posts + mix**2 @ errors.shared_variance
    return _within_bounds(estimate, variance, HELD_OUT)


def from_audit(mean_score: float, posts: int, scores: np.ndarray, truth: np.ndarray) -> Adjusted:
    """Prediction-powered inference: the model's mean, less its mean error on a random sample of the posts."""
    errors = truth - scores
    # Errors are mostly tiny and now and then whole, so a small sample that happens to hold none would
    # give far too narrow an interval. One more whole error stands in for those not seen.
    variance = (errors.var() * len(errors) + 1) / len(errors) ** 2 * max(1 - len(errors) / posts, 0)
    return _within_bounds(mean_score + errors.mean(), variance, AUDIT)


def _within_bounds(estimate: float, variance: float, method: str) -> Adjusted:
    value, margin = float(np.clip(estimate, 0, 1)), _Z * float(np.sqrt(variance))
    return Adjusted(value, max(value - margin, 0.0), min(value + margin, 1.0), method)
