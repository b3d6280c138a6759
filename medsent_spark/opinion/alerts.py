"""Days on which a share is far above its recent level. Shares, not counts: a bigger crawl is no surge."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

_BASELINE = "28D"
_LEAST_BASELINE_DAYS = 7
_LEAST_POSTS = 20  # on the day
_LEAST_RISE = 0.08
_FALSE_ALARM_RATE = 0.002  # a day, for one collection's sentiment, and again for all its topics together
_LEAST_DAILY_SPREAD = 0.02  # of the true share; real days always differ by some


def surges(hits: pd.Series, totals: pd.Series, tests: int = 1) -> pd.DataFrame:
    """The days, by index, with their share, baseline and p-value. Each is judged only on the days before it."""
    hits, totals = hits[totals > 0], totals[totals > 0]
    # The arcsine gives a share the same sampling variance, 1/4n, whatever its level.
    angle, sampling = np.arcsin(np.sqrt((hits + 0.375) / (totals + 0.75))), 1 / (4 * totals + 2)
    weight = 1 / (sampling + _LEAST_DAILY_SPREAD**2)

    def recent(series: pd.Series) -> pd.Series:
        return series.rolling(_BASELINE, closed="left", min_periods=_LEAST_BASELINE_DAYS).sum()

    days, level = recent(weight * 0 + 1), recent(weight * angle) / recent(weight)
    # DerSimonian and Laird's estimate of how much days differ beyond sampling.
    excess = recent(weight * angle**2) - recent(weight) * level**2 - (days - 1)
    between = _LEAST_DAILY_SPREAD**2 + (excess / (recent(weight) - recent(weight**2) / recent(weight))).clip(lower=0)
    spread = np.sqrt(sampling + between * (1 + 1 / days) + 1 / recent(weight))
    table = pd.DataFrame({"posts": totals, "share": hits / totals, "baseline": recent(hits) / recent(totals)})
    table["p_value"] = stdtr(days - 1, (level - angle) / spread)
    is_surge = (table.p_value < _FALSE_ALARM_RATE / tests) & (table.share - table.baseline >= _LEAST_RISE)
    return table[is_surge & (totals >= _LEAST_POSTS)]


def alerts(topic_days: pd.DataFrame) -> pd.DataFrame:
    """From one collection's sums by day and topic_id, which is missing for posts with no topic."""
    days = topic_days.groupby("day")[["negative", "scored"]].sum()
    found = [surges(days.negative, days.scored).assign(kind="negative_share", topic_id=pd.NA)]
    # A topic's id means nothing in another year.
    for _, year in topic_days.dropna(subset="topic_id").groupby("year"):
        posts = year.pivot_table("posts", "day", "topic_id", "sum", fill_value=0)
        found += [
            surges(posts[topic], posts.sum(axis=1), posts.shape[1]).assign(kind="topic_attention", topic_id=topic)
            for topic in posts
        ]
    return pd.concat([table for table in found if len(table)] or found[:1]).reset_index()
