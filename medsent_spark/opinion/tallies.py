"""Sums over posts, from which every indicator is worked out. They add up across any grouping."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

SENTIMENTS = ["negative", "neutral", "positive"]
# Fractions are summed as whole billionths, so that a sum does not depend on the order of its terms.
UNIT = 10**9
COUNTS = ["posts", "scored", *SENTIMENTS]
# A post's score is also summed as it would be were the odds of positive so many times what the model assumes.
TILT_STEP = 8.0
TILTS = {"far_down": TILT_STEP**-2, "down": TILT_STEP**-1, "up": TILT_STEP, "far_up": TILT_STEP**2}
FRACTIONS = [f"{name}_sum" for name in ("score", *(f"p_{name}" for name in SENTIMENTS), *TILTS, "unknown")]

# What a tally's `value` is a value of. Topic tallies are by day, and the others by month.
TOPIC, ASPECT, LEFT_OUT = "topic", "aspect", "left_out"
ATTRIBUTES = ["source", "hospital", "department", "doctor", "region", "keyword", "stars"]


def tilted(probabilities: Iterable[Any], odds: float) -> Any:
    """Bayes' rule, on an array or a Spark column for each of SENTIMENTS. At odds of 1 it is the plain score."""
    negative, neutral, positive = probabilities
    return (neutral * odds**0.5 / 2 + positive * odds) / (negative + neutral * odds**0.5 + positive * odds)


def rolled_up(tallies: pd.DataFrame, by: Sequence[str], min_cell: int) -> pd.DataFrame:
    """The sums for each group, and their ratios. A ratio of nothing is missing, not zero."""
    sums = tallies.groupby(list(by), dropna=False, as_index=False)[[*COUNTS, *FRACTIONS]].sum()
    sums[FRACTIONS] /= UNIT
    scored = sums.scored.replace(0, np.nan)
    return sums.assign(
        satisfaction=sums.score_sum / scored,
        positive_share=sums.positive / scored,
        negative_share=sums.negative / scored,
        is_thin=sums.scored < min_cell,
    )
