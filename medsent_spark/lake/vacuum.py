"""Deletes the files that a lake's tables no longer need."""

from medsent_spark.lake import tables
from medsent_spark.lake.lake import Lake, commit_with


def delete_old_files(lake: Lake, keep_hours: int) -> int:
    """Delete what no version of the last `keep_hours` needs, and say how many files that was."""
    deleted = 0
    for table in tables.ALL:
        if found := lake.delta(table):
            state = commit_with(lake.state(table))
            deleted += len(
                found.vacuum(
                    keep_hours, dry_run=False, enforce_retention_duration=False, full=True, commit_properties=state
                )
            )
            if not keep_hours:
                deleted += _delete_strays(lake, table)
    for draft in lake.filesystem.glob(lake.path(".draft-*")):  # of a report whose writer was killed
        lake.filesystem.rm(draft, recursive=True)
    return deleted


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
