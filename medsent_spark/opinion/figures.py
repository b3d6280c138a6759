"""Every published table, worked out from the tallies."""

from collections.abc import Callable

import pandas as pd

from medsent_spark.opinion.alerts import alerts
from medsent_spark.opinion.evidence import Evidence
from medsent_spark.opinion.forecast import forecasts
from medsent_spark.opinion.indicators import YEAR, coverage, with_quadrants
from medsent_spark.opinion.tallies import ASPECT, ATTRIBUTES, COUNTS, FRACTIONS, LEFT_OUT, TOPIC, rolled_up

_TOPIC = [*YEAR, "topic_id"]


def figures(tallies: pd.DataFrame, topics: pd.DataFrame, evidence: Evidence, min_cell: int) -> dict[str, pd.DataFrame]:
    """`topics` has each topic's collection, year, topic_id and name."""
    tallies = tallies.assign(day=pd.to_datetime(tallies.day))
    tallies = tallies.assign(
        year=tallies.day.dt.year.astype("Int32"), month=tallies.day.dt.to_period("M").dt.start_time
    )
    by_topic = tallies[(tallies.dimension == TOPIC) & tallies.day.notna()]
    by_topic = by_topic.assign(topic_id=pd.to_numeric(by_topic.value).astype("Int32"))
    days = rolled_up(by_topic, [*YEAR, "day"], min_cell)
    adjusted = evidence.adjust(by_topic)
    years = rolled_up(by_topic, YEAR, min_cell).merge(coverage(days), on=YEAR, how="inner")
    years = years.merge(adjusted[adjusted.topic_id.isna()].drop(columns="topic_id"), on=YEAR, how="left")
    opinion = topics.merge(rolled_up(by_topic, _TOPIC, min_cell), on=_TOPIC, how="left")
    opinion = opinion.merge(adjusted, on=_TOPIC, how="left")
    opinion = opinion.fillna(dict.fromkeys([*COUNTS, *FRACTIONS], 0)).assign(is_thin=~(opinion.scored >= min_cell))
    opinion = with_quadrants(opinion, years).merge(years[[*YEAR, "is_partial"]], on=YEAR, how="inner")
    with_topic = opinion.groupby(YEAR, as_index=False).agg(posts_with_topic=("posts", "sum"), topics=("posts", "size"))

    def monthly(dimensions: list[str]) -> pd.DataFrame:
        chosen = tallies[tallies.dimension.isin(dimensions)]
        return rolled_up(chosen, [*YEAR, "month", "dimension", "value"], min_cell)

    return {
        "topic_opinion": opinion,
        "yearly_sentiment": years.merge(with_topic, on=YEAR, how="left").fillna({"posts_with_topic": 0, "topics": 0}),
        "monthly_sentiment": rolled_up(by_topic, [*YEAR, "month"], min_cell),
        "daily_sentiment": days,
        "attribute_sentiment": monthly(ATTRIBUTES).rename(columns={"dimension": "attribute"}),
        "aspect_sentiment": monthly([ASPECT]).rename(columns={"value": "aspect"}),
        "left_out": monthly([LEFT_OUT]).rename(columns={"value": "reason"}),
        "forecast": _for_each_collection(days, forecasts),
        "alerts": _for_each_collection(by_topic, alerts),
    }


def _for_each_collection(table: pd.DataFrame, work: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    parts = [work(rows).assign(collection=name) for name, rows in table.groupby("collection")]
    return pd.concat([part for part in parts if len(part)] or [pd.DataFrame()], ignore_index=True)
