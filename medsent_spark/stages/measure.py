"""Scores and topics to the published figures.

Spark sums only the posts that changed, into `tallies`. The figures are then worked out from all the tallies.
"""

import hashlib
import json
from typing import Any

import pandas as pd

from medsent_spark.lake import models
from medsent_spark.lake.joined import Seen, Stale, judged_posts
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import ALERTS, FIGURES, LABELS, TALLIES, TOPIC_MODELS, TOPIC_NAMES, TOPIC_OPINION, TOPICS
from medsent_spark.lake.topic_store import year_of
from medsent_spark.opinion.evidence import Evidence
from medsent_spark.opinion.figures import figures
from medsent_spark.settings import Settings

_EXPLAINED_ALERTS = 100  # the latest
_ALERT_WORDS, _ALERT_POSTS = 8, 3
_ALERT = ["collection", "day", "kind", "topic_id"]


def measure(lake: Lake, settings: Settings) -> dict[str, Any]:
    seen = Seen.latest(lake)
    small_inputs = [lake.records(table) for table in (LABELS, TOPIC_NAMES)]
    stamp = hashlib.sha256(
        json.dumps([seen.as_state(), small_inputs, settings.opinion.digest], sort_keys=True).encode()
    )
    state = {"stamp": stamp.hexdigest()[:16], "model_version": seen.model_version}
    # topic_opinion is written last, so if it is current they all are.
    if not seen.batch or lake.state(TOPIC_OPINION) == state:
        return {"changed": False, "new_alerts": []}

    topics = _topics(lake, seen)
    tables = figures(
        _tallies(lake, seen), topics[[*TOPICS.key, "name"]], _evidence(lake, seen), settings.opinion.min_cell
    )
    known_alerts = lake.frame(ALERTS).astype({"day": "datetime64[ns]"})
    tables |= {TOPICS.name: topics, ALERTS.name: _explained(lake, tables[ALERTS.name], known_alerts, seen)}
    for table in FIGURES:
        lake.put(table, tables[table.name].assign(model_version=seen.model_version), state)
    return {"changed": True, "new_alerts": _new_alerts(tables[ALERTS.name], known_alerts)}


def _tallies(lake: Lake, seen: Seen) -> pd.DataFrame:
    stored, before = lake.frame(TALLIES), Seen(**lake.state(TALLIES))
    if before == seen:
        return stored
    from medsent_spark.lake.tallying import tallies

    stale = seen.stale_since(before, lake)
    fresh = tallies(judged_posts(lake, seen.model_version, stale.condition))
    kept = stored[~_is_stale(stored, stale)]
    lake.put(TALLIES, pd.concat([kept, fresh]) if len(kept) else fresh, seen.as_state())
    return lake.frame(TALLIES)


def _is_stale(tallies: pd.DataFrame, stale: Stale) -> pd.Series:
    by_batch = (tallies.first_batch > stale.after_batch) | tallies.first_batch.isin(stale.batches)
    return by_batch | pd.to_datetime(tallies.day).dt.year.isin(stale.years)


def _topics(lake: Lake, seen: Seen) -> pd.DataFrame:
    from medsent_spark.lake.topic_table import topic_rows

    # The models that made post_topics, even if a refit was stored and then cut off.
    in_use = [row for row in lake.records(TOPIC_MODELS) if row["topic_model"] in seen.topic_models.values()]
    rows = topic_rows(
        {(row["collection"], row["year"]): row for row in in_use},
        map(year_of, seen.topic_models),
        lake.records(TOPIC_NAMES),
    )
    return pd.DataFrame(rows, columns=TOPICS.schema.names).astype({"year": "Int32", "topic_id": "Int32"})


def _evidence(lake: Lake, seen: Seen) -> Evidence:
    from medsent_spark.sentiment.held_out import HeldOutErrors

    recorded = models.stored_bundle(lake, seen.model_version).training.get("held_out_errors", {})
    audit = pd.DataFrame(columns=TOPICS.key)
    if any(row["truth"] is not None for row in lake.records(LABELS)):
        from medsent_spark.lake.tallying import audited

        audit = audited(lake, seen.model_version)
    return Evidence({source: HeldOutErrors(**errors) for source, errors in recorded.items()}, audit)


def _explained(lake: Lake, alerts: pd.DataFrame, known: pd.DataFrame, seen: Seen) -> pd.DataFrame:
    """With the words and posts behind each. Those of an alert whose figures have not moved are kept."""
    if alerts.empty:
        return alerts
    behind = ["words", "example_post_ids", "example_texts"]
    same = [*_ALERT, "posts", "share"]
    known = known[known.model_version == seen.model_version]
    alerts = (
        alerts.astype({"topic_id": "Int32"})
        .merge(known[[*same, *behind]], on=same, how="left")
        .astype(dict.fromkeys(behind, object))
    )
    latest = alerts.sort_values("day", kind="stable").tail(_EXPLAINED_ALERTS)
    if len(due := latest[latest.words.isna()]):
        from medsent_spark.lake.tallying import posts_behind
        from medsent_spark.topics.corpus import content_words, posts_by_word

        for alert, posts in (
            posts_behind(lake, seen.model_version, due).drop_duplicates(["alert", "text"]).groupby("alert")
        ):
            counts = posts_by_word(posts.tokens)
            words = sorted(content_words(counts), key=lambda word: (-counts[word], word))[:_ALERT_WORDS]
            typical = posts.assign(hits=[len(set(words) & set(tokens.split())) for tokens in posts.tokens]).nlargest(
                _ALERT_POSTS, "hits"
            )
            for column, value in zip(behind, (words, typical.post_id.tolist(), typical.text.tolist()), strict=True):
                alerts.at[alert, column] = value
    return alerts


def _new_alerts(alerts: pd.DataFrame, known: pd.DataFrame) -> list[dict[str, Any]]:
    if alerts.empty:
        return []
    fresh = alerts.merge(known[_ALERT], on=_ALERT, how="left", indicator=True).query("_merge == 'left_only'")
    listed = fresh.assign(day=fresh.day.dt.strftime("%Y-%m-%d"))[[*_ALERT, "share", "baseline", "words"]]
    return json.loads(listed.to_json(orient="records"))
