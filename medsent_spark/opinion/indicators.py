"""Topic attention (eq. 30), emotional satisfaction (eq. 31) and the quadrant they put a topic in."""

import numpy as np
import pandas as pd

YEAR = ["collection", "year"]
_PARTIAL_YEAR_DAYS = 31  # between either end of the year and its nearest post


def with_quadrants(topics: pd.DataFrame, years: pd.DataFrame) -> pd.DataFrame:
    """`topics` has a row for every topic, even one with no posts. `years` has each year's satisfaction."""
    by_year = topics.groupby(YEAR).posts
    table = topics.assign(year_posts_with_topic=by_year.transform("sum"), attention_split=1 / by_year.transform("size"))
    table = table.merge(
        years[YEAR].assign(year_posts=years.posts, satisfaction_split=years.satisfaction), on=YEAR, how="left"
    )
    table["attention"] = table.posts / table.year_posts_with_topic.replace(0, np.nan)
    noticed, liked = table.attention >= table.attention_split, table.satisfaction >= table.satisfaction_split
    quadrant = np.select([noticed & liked, liked, noticed], [1, 2, 4], 3)
    return table.assign(quadrant=pd.Series(quadrant, dtype="Int32").where(table.satisfaction.notna()))


def coverage(days: pd.DataFrame) -> pd.DataFrame:
    """Each year's first and last day with a post, and whether they leave a month or more uncovered."""
    spans = days.groupby(YEAR, as_index=False).day.agg(first_day="min", last_day="max")
    late_start = spans.first_day.dt.dayofyear > _PARTIAL_YEAR_DAYS
    return spans.assign(is_partial=late_start | (spans.last_day.dt.dayofyear <= 365 - _PARTIAL_YEAR_DAYS))
