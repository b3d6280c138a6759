"""Sums over posts, from which every indicator is worked out. They add up across any grouping."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

SENTIMENTS = ["negative", "neutral", "positive"]
# Fractions are summed as whole billionths, so that a sum does not depend on the order of its terms.
UNIT = 10**9
COUNTS = ["posts", "scored", *SENTIMENTS]
FRACTIONS = ["score_sum", *(f"p_{name}_sum" for name in SENTIMENTS), "unknown_sum"]

# What a tally's `value` is a value of. Topic tallies are by day, and the others by month.
TOPIC, ASPECT, LEFT_OUT = "topic", "aspect", "left_out"
ATTRIBUTES = ["source", "hospital", "department", "doctor", "region", "keyword", "stars"]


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
