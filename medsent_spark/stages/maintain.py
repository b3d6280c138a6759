"""Compaction and vacuum."""

from typing import Any

from medsent_spark.lake import tables
from medsent_spark.lake.lake import Lake, commit_with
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
    deleted = 0
    for table in tables.ALL:
        if found := lake.delta(table):
            deleted += len(
                found.vacuum(
                    keep_hours,
                    dry_run=False,
                    enforce_retention_duration=False,
                    full=True,
                    commit_properties=commit_with(lake.state(table)),
                )
            )
            if not keep_hours:
                deleted += _delete_strays(lake, table)
    return {"deleted_files": deleted}


def _delete_strays(lake: Lake, table: tables.Table) -> int:
    """Vacuum passes over hidden files, and a killed writer can leave rows in one."""
    live = {uri.rpartition("/")[2] for uri in lake.create(table).file_uris()}
    strays = [
        path
        for path in lake.filesystem.find(lake.path(table.name))
        if "/_delta_log/" not in path
        and ".parquet" in path
        and path.rpartition("/")[2].strip(".").removesuffix(".crc") not in live
    ]
    for path in strays:
        lake.filesystem.rm_file(path)
    return len(strays)
