"""The opinion report: what each collection's section says."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medsent_spark.report import charts
from medsent_spark.report.page import render

Row = dict[str, Any]
_LANGUAGES = ("zh", "en")
_ALERTS, _PLACES, _LEAST_PLACE_POSTS = 6, 5, 30


def opinion_page(figures: Mapping[str, pa.Table], language: str) -> str:
    wording = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))
    words = {key: versions[_LANGUAGES.index(language)] for key, versions in wording.items()}
    names = sorted({name for table in figures.values() for name in table["collection"].unique().to_pylist()})
    sections = [
        _section(
            name, {key: table.filter(pc.equal(table["collection"], name)) for key, table in figures.items()}, words
        )
        for name in names
    ]
    return render("opinion.html.j2", language=language, words=words, collections=sections)


def _section(name: str, figures: Mapping[str, pa.Table], words: Row) -> Row:
    descriptions = {(row["year"], row["topic_id"]): row for row in figures["topics"].to_pylist()}
    topics = [descriptions[row["year"], row["topic_id"]] | row for row in figures["topic_opinion"].to_pylist()]
    years = figures["yearly_sentiment"].to_pylist()
    for year in years:
        year["rows"] = sorted(
            (topic for topic in topics if topic["year"] == year["year"]), key=lambda topic: -topic["posts"]
        )
        year["chart"] = charts.quadrants(year["rows"], words)
    # A year of which only a few posts are in yet makes a poor headline.
    focus = next((year for year in reversed(years) if not year["is_thin"]), years[-1] if years else None)
    aspects = _satisfaction_by(figures["aspect_sentiment"], ["aspect"], focus)
    places = _satisfaction_by(figures["attribute_sentiment"], ["attribute", "value"], focus)
    places = places[places.attribute.isin(words["attribute_names"]) & (places.scored >= _LEAST_PLACE_POSTS)]
    alerts = figures["alerts"].sort_by([("day", "descending")]).to_pylist()[:_ALERTS]
    return {
        "name": name,
        "years": years,
        "focus": focus,
        "before": next((year for year in reversed(years) if focus and year["year"] < focus["year"]), None),
        "headline": _headline(focus, words),
        "across": charts.across_years(topics, words) if len({topic["year"] for topic in topics}) > 1 else None,
        "trend": charts.trend(figures["daily_sentiment"].to_pandas(), figures["forecast"].to_pylist(), words)
        if years
        else None,
        "aspects": charts.aspects(aspects, words) if len(aspects) else None,
        "places": places.groupby("attribute").head(_PLACES).sort_values("attribute", kind="stable").to_dict("records"),
        "alerts": [
            alert | {"name": descriptions.get((alert["day"].year, alert["topic_id"]), {}).get("name")}
            for alert in alerts
        ],
        "left_out": figures["left_out"]
        .to_pandas()
        .groupby("reason")
        .posts.sum()
        .sort_values(ascending=False)
        .to_dict(),
        "model_version": next(iter(figures["attribute_sentiment"]["model_version"].to_pylist()), "–"),
    }


def _headline(year: Row | None, words: Row) -> str:
    if year is None:
        return words["empty"]
    if not (judged := [topic for topic in year["rows"] if topic["satisfaction"] is not None]):
        return words["headline_plain"].format(year=year["year"])
    top, worst = judged[0], min(judged, key=lambda topic: (topic["is_thin"], topic["satisfaction"]))
    return words["headline_same" if top is worst else "headline"].format(
        year=year["year"], top=top["name"], worst=worst["name"]
    )


def _satisfaction_by(table: pa.Table, columns: list[str], year: Row | None) -> pd.DataFrame:
    """Least satisfied first. Over all posts if none has a date."""
    rows = table.to_pandas()
    rows = rows[rows.year == year["year"]] if year else rows
    sums = rows.groupby(columns, as_index=False)[["scored", "score_sum"]].sum().query("scored > 0")
    return sums.assign(satisfaction=sums.score_sum / sums.scored).sort_values("satisfaction")
