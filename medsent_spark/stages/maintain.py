"""Compaction and vacuum."""

from typing import Any

from medsent_spark.lake import tables
from medsent_spark.lake.lake import Lake, commit_with
from medsent_spark.lake.vacuum import delete_old_files
from medsent_spark.settings import Settings

_LARGE = (tables.POSTS, tables.SCORES, tables.POST_TOPICS, tables.REJECTED)


def compact(lake: Lake, settings: Settings) -> dict[str, Any]:
    """Join the small files that the nights leave."""
    lake.require()
    removed = 0
    for table in tables.ALL:
        found = lake.delta(table)
        if found and (before := len(found.file_uris())) > 1:
            if table in _LARGE:
                lake.compact(table)
            else:
                found.optimize.compact(commit_properties=commit_with(lake.state(table)))
            removed += before - len(lake.create(table).file_uris())
    return {"fewer_files": removed}


def vacuum(lake: Lake, settings: Settings, keep_hours: int) -> dict[str, Any]:
    """Delete the files that no version of the last `keep_hours` needs, and those that a killed run left."""
    lake.require()
    return {"deleted_files": delete_old_files(lake, keep_hours)}
