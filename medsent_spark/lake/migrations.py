"""Brings a lake of an earlier format up to this one, under the lake's lock.

Every step can be repeated, and the format of `posts` is raised only after them all, so a migration that is killed
finishes at the next command.
"""

from deltalake import DeltaTable, Schema

from medsent_spark.lake.lake import Lake
from medsent_spark.lake.opening import WAS_FORMAT_1, open_posts
from medsent_spark.lake.tables import ALL, FORMAT, POSTS, Table
from medsent_spark.lake.vacuum import delete_old_files
from medsent_spark.settings import Settings


def migrate(lake: Lake, settings: Settings) -> None:
    if not _is_outdated(lake.delta(POSTS)):
        return
    from medsent_spark.lake.remasking import remask

    key = open_posts(lake, settings)
    for table in ALL:
        if (stored := lake.delta(table)) and _is_outdated(stored):
            _add_new_columns(stored, table)
            if table is not POSTS:
                stored.alter.set_table_properties(table.properties, raise_if_not_exists=False)
    remask(lake, settings, key)
    delete_old_files(lake, keep_hours=0)  # the history holds what has just been masked
    # `posts` goes last, so that its format speaks for the whole lake.
    properties = POSTS.properties | {WAS_FORMAT_1: "true"}
    lake.create(POSTS).alter.set_table_properties(properties, raise_if_not_exists=False)


def _is_outdated(stored: DeltaTable | None) -> bool:
    return stored is not None and int(stored.metadata().configuration["medsent.format"]) < FORMAT


def _add_new_columns(stored: DeltaTable, table: Table) -> None:
    """Only the log is written. The stored rows read as null in the new columns."""
    present = {field.name for field in stored.schema().fields}
    if missing := [field for field in Schema.from_arrow(table.schema).fields if field.name not in present]:
        stored.alter.add_columns(missing)
