"""Satisfaction without the classifier's pull to the middle, with a 95% interval."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from medsent_spark.opinion.tallies import SENTIMENTS, TILT_STEP, TILTS, UNIT
from medsent_spark.sentiment.held_out import WORTH, HeldOutErrors

AUDIT, HELD_OUT = "audit", "held_out_errors"
_Z = 1.96
_TOPIC_SPREAD = 0.75  # in steps of tilt: how far a topic's bias may lie from its year's


class Cell(NamedTuple):
    """The means of some scored posts."""

    posts: int
    score: float
    probabilities: np.ndarray  # of negative, neutral and positive
    curve: list[float]  # the score at each step of tilt, from certainly negative to certainly positive

    @classmethod
    def of(cls, tallies: pd.DataFrame) -> Self:
        posts = int(tallies.scored.sum())

        def mean(name: str) -> float:
            return int(tallies[f"{name}_sum"].sum()) / UNIT / posts

        probabilities = np.array([mean(f"p_{name}") for name in SENTIMENTS])
        return cls(posts, mean("score"), probabilities, sorted([0, *map(mean, TILTS), probabilities @ WORTH, 1]))


class Adjusted(NamedTuple):
    value: float
    low: float
    high: float
    method: str


def from_held_out_errors(cell: Cell, errors: HeldOutErrors) -> Adjusted:
    """Right for posts that differ from the held-out texts in their mix of classes, as a year's do."""
    estimate = float(cell.probabilities @ errors.values)
    # The error depends on the true mix of classes, which is itself only estimated.
    value = np.clip(estimate, 0, 1)
    neutral = min(cell.probabilities[1], 2 * value, 2 * (1 - value))
    mix = np.array([1 - value - neutral / 2, neutral, value - neutral / 2])
    variance = mix @ errors.post_variance / cell.posts + mix**2 @ errors.shared_variance
    return _within_bounds(estimate, _Z * np.sqrt(variance), HELD_OUT)


def from_audit(cell: Cell, scores: np.ndarray, truth: np.ndarray) -> Adjusted:
    """Prediction-powered inference: the model's mean, less its mean error on a random sample of the posts."""
    errors = truth - scores
    # Errors are mostly tiny and now and then whole, so a small sample that happens to hold none would
    # give far too narrow an interval. One more whole error stands in for those not seen.
    variance = (errors.var() * len(errors) + 1) / len(errors) ** 2 * max(1 - len(errors) / cell.posts, 0)
    return _within_bounds(cell.score + errors.mean(), _Z * np.sqrt(variance), AUDIT)


def within(topic: Cell, year: Cell, of_year: Adjusted) -> Adjusted:
    """The topic's mean score under the tilt that gives its year the adjusted figure.

    Held-out errors do not fit a topic: it is chosen by its words, which are also what the model reads. In a
    topic full of thanks the few complaints are the hard ones, and the praise is the easy kind.
    """
    steps = np.arange(len(year.curve))
    tilt, lowest, highest = np.interp(of_year[:3], year.curve, steps)

    def at(*tilts: float) -> np.ndarray:
        return np.interp(tilts, steps, topic.curve)

    (value,), (below, above) = at(tilt), at(tilt - 0.5, tilt + 0.5)
    # The slope of a tilted mean is the variance of the posts' true worth, given their scores.
    sampling = _Z**2 * ((above - below) / np.log(TILT_STEP) + 1 / topic.posts) / topic.posts
    from_year, from_topic = at(lowest, highest) - value, at(tilt - _TOPIC_SPREAD, tilt + _TOPIC_SPREAD) - value
    return _within_bounds(value, np.sqrt(from_year**2 + from_topic**2 + sampling), of_year.method)


def pooled(parts: Sequence[tuple[int, Adjusted]]) -> Adjusted:
    """From each part's posts and figure. Their errors may all point one way, so the bounds are averaged too."""
    posts, figures = zip(*parts, strict=True)
    value, low, high = np.average([figure[:3] for figure in figures], axis=0, weights=posts).tolist()
    return Adjusted(value, low, high, figures[0].method)


def _within_bounds(estimate: float, margin: float | np.ndarray, method: str) -> Adjusted:
    """`margin` is one for both sides, or one for each."""
    value, (below, above) = float(np.clip(estimate, 0, 1)), np.broadcast_to(margin, 2).tolist()
    return Adjusted(value, max(value - below, 0.0), min(value + above, 1.0), method)
