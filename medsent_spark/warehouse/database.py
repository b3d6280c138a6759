"""Loads a database so that a reader sees the old figures or the new, and never a mix.

Rows are deleted and inserted in one transaction. Tables are never dropped, so views, grants and indexes survive.
"""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sql

from medsent_spark.errors import MedsentError
from medsent_spark.lake.tables import schema_of
from medsent_spark.warehouse.star import FORMAT, POST_FACTS, POST_SCHEMA, PUBLICATION, sql_table

_ROWS_AT_ONCE = 5000
_STAGING = "medsent_staging_"


class Database:
    def __init__(self, url: str, schema: str | None = None) -> None:
        try:
            self.url = sql.make_url(url)
            if self.url.drivername in ("postgres", "postgresql"):
                self.url = self.url.set(drivername="postgresql+psycopg")
            self._engine = sql.create_engine(self.url, poolclass=sql.NullPool, hide_parameters=True)
        except ImportError as error:
            raise MedsentError(f"The warehouse needs {error.name}: pip install 'medsent-spark[postgres]'") from None
        except (sql.exc.ArgumentError, ValueError):
            raise MedsentError(
                "The warehouse URL is not valid. Write it as postgresql://user:password@host/database."
            ) from None
        self._metadata = sql.MetaData(schema=schema)
        self._publication = sql_table(self._metadata, PUBLICATION, schema_of("format:int published_at:time state"))
        self._posts = sql_table(self._metadata, POST_FACTS, POST_SCHEMA)

    @property
    def name(self) -> str:
        """With no secret in it."""
        return self.url.database or "" if self.is_embedded else f"{self.url.host or 'localhost'}/{self.url.database}"

    @property
    def is_embedded(self) -> bool:
        return self.url.get_backend_name() == "sqlite"

    def state(self) -> dict[str, Any]:
        """What the last publication held. Empty if there was none."""
        with self._transaction() as connection:
            if not sql.inspect(connection).has_table(PUBLICATION, self._metadata.schema):
                return {}
            row = connection.execute(self._publication.select()).first()
        if row and row.format > FORMAT:
            raise MedsentError(f"The warehouse has format {row.format}, newer than {FORMAT}. Upgrade medsent-spark.")
        return json.loads(row.state) if row else {}

    def publish(
        self,
        tables: Mapping[str, pa.Table],
        state: Mapping[str, Any],
        stale_posts: str | None,
        posts: Iterable[pa.RecordBatch] | sql.Table,
    ) -> None:
        """`posts` take the place of the per-post rows that meet the condition `stale_posts`, if one is given."""
        targets = {name: sql_table(self._metadata, name, table.schema) for name, table in tables.items()}
        with self._transaction() as connection:
            self._metadata.create_all(
                connection, [self._publication, *targets.values(), *([self._posts] if stale_posts else [])]
            )
            for name, target in targets.items():
                connection.execute(target.delete())
                _insert(connection, target, tables[name].to_batches(_ROWS_AT_ONCE))
            if stale_posts:
                connection.execute(self._posts.delete().where(sql.text(stale_posts)))
                if isinstance(posts, sql.Table):
                    # A task that Spark ran twice has staged its rows twice.
                    connection.execute(self._posts.insert().from_select(POST_SCHEMA.names, posts.select().distinct()))
                else:
                    _insert(connection, self._posts, posts)
            connection.execute(self._publication.delete())
            connection.execute(
                self._publication.insert(),
                {"format": FORMAT, "published_at": datetime.now(UTC), "state": json.dumps(state)},
            )

    @contextmanager
    def staging(self) -> Iterator[sql.Table]:
        """An empty table for executors to fill."""
        table = sql_table(sql.MetaData(schema=self._metadata.schema), _STAGING + uuid.uuid4().hex[:8], POST_SCHEMA)
        with self._transaction() as connection:
            table.create(connection)
        try:
            yield table
        finally:
            with self._transaction() as connection:
                table.drop(connection)

    def drop_stale_staging(self) -> None:
        """Drop the staging tables that killed runs left, which hold posts that may since have been erased."""
        schema = self._metadata.schema
        with self._transaction() as connection:
            for name in sql.inspect(connection).get_table_names(schema):
                if name.startswith(_STAGING):
                    sql.Table(name, sql.MetaData(schema=schema)).drop(connection)

    def stage(self, table: str, batches: Iterable[pa.RecordBatch]) -> None:
        """On an executor: add rows to a staging table, by PostgreSQL's COPY."""
        from pyarrow import csv

        quoted = self._engine.dialect.identifier_preparer.format_table(sql.Table(table, self._metadata))
        with (
            self._transaction() as connection,
            connection.connection.cursor().copy(f"copy {quoted} from stdin (format csv)") as copy,
        ):
            for batch in batches:
                csv.write_csv(batch, sink := pa.BufferOutputStream(), csv.WriteOptions(include_header=False))
                copy.write(sink.getvalue().to_pybytes().replace(b"\0", b""))

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                if self.is_embedded:
                    # Without the first, erased text stays in the file's free pages. Without the second,
                    # Python's driver creates tables outside the transaction.
                    connection.exec_driver_sql("pragma secure_delete = on")
                    connection.exec_driver_sql("begin")
                yield connection
        except sql.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise MedsentError(f"The warehouse {self.name} failed, and is as it was: {cause}") from None


def _insert(connection: sql.Connection, table: sql.Table, batches: Iterable[pa.RecordBatch]) -> None:
    for batch in batches:
        # One NUL would fail a whole PostgreSQL load.
        rows = [
            {name: cell.replace("\0", "") if isinstance(cell, str) else cell for name, cell in row.items()}
            for row in batch.to_pylist()
        ]
        if rows:
            connection.execute(table.insert(), rows)
