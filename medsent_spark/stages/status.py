"""How a lake is doing: freshness, backlog, rejects and drift. It starts no Spark."""

from typing import Any

import pandas as pd

from medsent_spark.lake import tables
from medsent_spark.lake.changes import PostsState
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.models import current_version
from medsent_spark.opinion.tallies import ASPECT, TOPIC, UNIT

_BASELINE_BATCHES = 30
_SCORE_DRIFT, _UNKNOWN_DRIFT, _LEAST_POSTS = 0.1, 0.05, 100


def status(lake: Lake) -> dict[str, Any]:
    lake.require()
    batch, version = PostsState.of(lake).batch, current_version(lake)
    runs, files = lake.frame(tables.RUNS).sort_values("started_at"), lake.frame(tables.FILES)
    tallies = lake.frame(tables.TALLIES)
    done = {
        "score": lake.state(tables.SCORES).get(version or "", {}).get("batch", 0),
        "topics": lake.state(tables.POST_TOPICS).get("batch", 0),
        "measure": lake.state(tables.TALLIES).get("batch", 0),
    }
    latest_files, drift = (
        files.drop_duplicates(["collection", "path"], keep="last"),
        _drift(tallies[tallies.dimension == TOPIC]),
    )
    stuck = latest_files[latest_files.status.isin(["held", "unreadable"])]
    notes = [f"{len(stuck)} files are held or unreadable, such as {stuck.path.iloc[0]}."] if len(stuck) else []
    return {
        "model_version": version,
        "posts": _row_count(lake, tables.POSTS),
        "freshness": {
            "newest_post": _text(tallies.day[tallies.dimension != ASPECT].dropna().max()),
            "last_success": _text(runs.started_at[runs.succeeded].max()),
            "last_run": runs.tail(1)[["command", "succeeded", "error"]].to_dict("records")[0] if len(runs) else None,
        },
        "backlog": {
            stage: {
                "batches": batch - watermark,
                "posts": int((files.new + files.updated)[files.batch > watermark].sum()),
            }
            for stage, watermark in done.items()
        },
        "rejects": {"records": _row_count(lake, tables.REJECTED), "held_files": len(stuck)},
        "drift": drift or None,
        "notes": notes
        + (["The latest batch has drifted from those before it. Audit a sample."] if drift.get("has_drifted") else []),
    }


def _drift(tallies: pd.DataFrame) -> dict[str, Any]:
    """The latest batch against those before it."""
    batches = tallies.groupby("first_batch")[["scored", "score_sum", "unknown_sum"]].sum().query("scored > 0")
    if len(batches) < 2:
        return {}
    latest, before = batches.iloc[-1], batches.iloc[-1 - _BASELINE_BATCHES : -1].sum()
    score, unknown = (
        [float(part[name] / part.scored / UNIT) for part in (latest, before)] for name in ("score_sum", "unknown_sum")
    )
    is_far = abs(score[0] - score[1]) > _SCORE_DRIFT or unknown[0] - unknown[1] > _UNKNOWN_DRIFT
    return {
        "mean_score": {"latest": score[0], "before": score[1]},
        "unknown_word_share": {"latest": unknown[0], "before": unknown[1]},
        "has_drifted": bool(is_far and latest.scored >= _LEAST_POSTS),
    }


def _row_count(lake: Lake, table: tables.Table) -> int:
    found = lake.delta(table)
    return found.count() if found else 0


def _text(moment: Any) -> str | None:
    return None if pd.isna(moment) else moment.isoformat()
