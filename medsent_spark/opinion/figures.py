"""Every published table, worked out from the tallies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medsent_spark.opinion import adjustment
from medsent_spark.opinion.alerts import alerts
from medsent_spark.opinion.forecast import forecasts
from medsent_spark.opinion.indicators import YEAR, coverage, with_quadrants
from medsent_spark.opinion.tallies import ASPECT, ATTRIBUTES, COUNTS, FRACTIONS, LEFT_OUT, SENTIMENTS, TOPIC, rolled_up
from medsent_spark.sentiment.held_out import ANY_SOURCE, HeldOutErrors

_ADJUSTED = ["satisfaction_adjusted", "satisfaction_low", "satisfaction_high", "adjustment"]
_LEAST_AUDIT_REACH = 0.8  # of a cell's posts that were in the lake when the audit sample was drawn


@dataclass(frozen=True)
class Evidence:
    """What is known of the model's errors."""

    held_out: Mapping[str, HeldOutErrors]  # by source, or ANY_SOURCE
    audit: pd.DataFrame  # collection, year, topic_id, score, truth, drawn_at_batch


def figures(tallies: pd.DataFrame, topics: pd.DataFrame, evidence: Evidence, min_cell: int) -> dict[str, pd.DataFrame]:
    """`topics` has each topic's collection, year, topic_id and name."""
    tallies = tallies.assign(day=pd.to_datetime(tallies.day))
    tallies = tallies.assign(
        year=tallies.day.dt.year.astype("Int32"), month=tallies.day.dt.to_period("M").dt.start_time
    )
    by_topic = tallies[(tallies.dimension == TOPIC) & tallies.day.notna()]
    by_topic = by_topic.assign(topic_id=pd.to_numeric(by_topic.value).astype("Int32"))
    days = rolled_up(by_topic, [*YEAR, "day"], min_cell)
    years = _adjusted(by_topic, YEAR, evidence, min_cell).merge(coverage(days), on=YEAR, how="inner")
    opinion = topics.merge(
        _adjusted(by_topic, [*YEAR, "topic_id"], evidence, min_cell), on=[*YEAR, "topic_id"], how="left"
    )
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


def _adjusted(tallies: pd.DataFrame, cell: list[str], evidence: Evidence, min_cell: int) -> pd.DataFrame:
    table = rolled_up(tallies, cell, min_cell).dropna(subset=cell).reset_index(drop=True)
    parts, audits = dict(iter(tallies.groupby(cell))), dict(iter(evidence.audit.groupby(cell)))
    keys = zip(*(table[column] for column in cell), strict=True)
    rows = [
        _adjust(sums, parts[key], audits.get(key), evidence) for key, sums in zip(keys, table.itertuples(), strict=True)
    ]
    return table.join(pd.DataFrame(rows, columns=_ADJUSTED))


def _adjust(sums: pd.Series, parts: pd.DataFrame, audit: pd.DataFrame | None, evidence: Evidence) -> tuple:
    if audit is not None and len(audit) >= adjustment.LEAST_AUDIT:
        reached = parts.scored[parts.first_batch <= audit.drawn_at_batch.max()].sum()
        if reached >= _LEAST_AUDIT_REACH * sums.scored:
            return adjustment.from_audit(sums.satisfaction, sums.scored, audit.score.to_numpy(), audit.truth.to_numpy())
    main_source = parts.groupby("source").scored.sum().idxmax()
    errors = evidence.held_out.get(main_source) or evidence.held_out.get(ANY_SOURCE)
    if not sums.scored or errors is None:
        return np.nan, np.nan, np.nan, None
    means = np.array([getattr(sums, f"p_{name}_sum") for name in SENTIMENTS]) / sums.scored
    return adjustment.from_held_out_errors(means, sums.scored, errors)


def _for_each_collection(table: pd.DataFrame, work: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    parts = [work(rows).assign(collection=name) for name, rows in table.groupby("collection")]
    return pd.concat([part for part in parts if len(part)] or [pd.DataFrame()], ignore_index=True)
