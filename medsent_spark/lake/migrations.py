"""Brings a lake of an earlier format up to this one, under the lake's lock.

Every step can be repeated, and a table's format is raised only after its steps, so a migration that is killed
finishes at the next command.
"""

from deltalake import DeltaTable, Schema

from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import ALL, FORMAT, POSTS, Table


def migrate(lake: Lake) -> None:
    if not _is_outdated(lake.delta(POSTS)):
        return
    # `posts` goes last, so that its format speaks for the whole lake.
    for table in sorted(ALL, key=lambda table: table is POSTS):
        if (stored := lake.delta(table)) and _is_outdated(stored):
            _add_new_columns(stored, table)
            stored.alter.set_table_properties(table.properties, raise_if_not_exists=False)


def _is_outdated(stored: DeltaTable | None) -> bool:
    return stored is not None and int(stored.metadata().configuration["medsent.format"]) < FORMAT


def _add_new_columns(stored: DeltaTable, table: Table) -> None:
    """Only the log is written. The stored rows read as null in the new columns."""
    present = {field.name for field in stored.schema().fields}
    if missing := [field for field in Schema.from_arrow(table.schema).fields if field.name not in present]:
        stored.alter.add_columns(missing)
