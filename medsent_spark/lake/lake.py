"""A lake's tables, read and committed.

Tables that grow with the posts go through Spark. The small ones (ledgers, models, figures) go through
delta-rs on the driver, in milliseconds, so a command that needs only them starts no JVM.

Each commit carries its writer's *state*: how far it has read its inputs. State and rows land
together or not at all, which is what makes every stage safe to kill and run again.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fsspec
import pandas as pd
import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError, TableNotFoundError

from medsent_spark.errors import MedsentError
from medsent_spark.lake.session import spark_session
from medsent_spark.lake.tables import FORMAT, POSTS, Table, schema_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

State = dict[str, Any]
_COMMITS_TO_SEARCH = (1, 50, None)


class Lake:
    def __init__(self, root: str, spark_options: Mapping[str, object] | None = None) -> None:
        self.is_local = "://" not in root.removeprefix("file://")
        self.root = (
            str(Path(root.removeprefix("file://")).expanduser().absolute()) if self.is_local else root.rstrip("/")
        )
        self._spark_options = spark_options
        if os.environ.get("AWS_ENDPOINT_URL", "").startswith("http:"):
            os.environ.setdefault("AWS_ALLOW_HTTP", "true")  # delta-rs asks twice for what the URL already says

    def path(self, *parts: str) -> str:
        return "/".join((self.root, *parts))

    @cached_property
    def filesystem(self) -> fsspec.AbstractFileSystem:
        try:
            return fsspec.url_to_fs(self.root, use_listings_cache=False)[0]
        except (ImportError, ValueError) as error:
            raise MedsentError(f"The lake {self.root} cannot be reached: {error}") from error

    @cached_property
    def spark(self) -> "SparkSession":
        return spark_session(self._spark_options, s3=self.root.startswith("s3"))

    @cached_property
    def identity(self) -> str:
        """Stays the same when the lake is moved."""
        return str(self.create(POSTS).metadata().id)

    def require(self) -> None:
        if self.delta(POSTS) is None:
            raise MedsentError(f"There is no lake at {self.root}. `medsent run` or `medsent ingest` makes one.")

    def delta(self, table: Table) -> DeltaTable | None:
        try:
            found = DeltaTable(self.path(table.name))
        except TableNotFoundError:
            return None
        except (DeltaError, OSError) as error:
            cause = " ".join(str(error).split())[:300]
            raise MedsentError(f"{self.path(table.name)} cannot be opened: {cause}") from error
        stored = found.metadata().configuration.get("medsent.format")
        if stored is None:
            raise MedsentError(
                f"{self.path(table.name)} is a Delta table that medsent did not make. Use another --lake."
            )
        if int(stored) > FORMAT:
            raise MedsentError(
                f"{self.path(table.name)} has lake format {stored}, newer than {FORMAT}. Upgrade medsent-spark."
            )
        return found

    def create(self, table: Table, properties: Mapping[str, str] | None = None) -> DeltaTable:
        """The table, made if it is not there."""
        return self.delta(table) or DeltaTable.create(
            self.path(table.name),
            table.schema,
            configuration={**table.properties, **(properties or {})},
            raise_if_key_not_exists=False,
        )

    def state(self, table: Table) -> State:
        """From the latest commit that has one. Empty if none has, and the writer then starts afresh."""
        if found := self.delta(table):
            for limit in _COMMITS_TO_SEARCH:
                for commit in found.history(limit):
                    if (note := commit.get("userMetadata") or "").startswith('{"medsent"'):
                        return json.loads(note)["medsent"]
        return {}

    def is_empty(self, table: Table) -> bool:
        found = self.delta(table)
        return found is None or not found.file_uris()

    # Small tables, on the driver.

    def rows(self, table: Table) -> pa.Table:
        """The table's rows, sorted by key. Until an older lake is migrated, the columns that it lacks are null."""
        found = self.delta(table)
        stored = found.to_pyarrow_table(engine="datafusion") if found else table.schema.empty_table()
        columns = [
            stored[name] if name in stored.schema.names else pa.nulls(len(stored)) for name in table.schema.names
        ]
        rows = pa.table(columns, table.schema.names).cast(table.schema)
        return rows.sort_by([(name, "ascending") for name in table.key])

    def records(self, table: Table) -> list[dict[str, Any]]:
        return self.rows(table).to_pylist()

    def frame(self, table: Table) -> pd.DataFrame:
        return self.rows(table).to_pandas(types_mapper={pa.int32(): pd.Int32Dtype()}.get)

    def put(
        self,
        table: Table,
        rows: Sequence[Mapping[str, Any]] | pd.DataFrame,
        state: State | None = None,
        append: bool = False,
    ) -> None:
        """Replace the table's rows, or add to them. Columns that it does not have are dropped."""
        if isinstance(rows, pd.DataFrame):
            content = pa.Table.from_pandas(rows, preserve_index=False) if len(rows) else table.schema.empty_table()
            content = content.select(table.schema.names).cast(table.schema)
        else:
            content = pa.Table.from_pylist(list(rows), table.schema)
        write_deltalake(
            self.create(table),
            content,
            mode="append" if append else "overwrite",
            schema_mode=None if append else "overwrite",  # which drops the columns of an earlier format
            commit_properties=commit_with(state),
        )

    # Large tables, through Spark.

    def read(self, table: Table) -> "DataFrame":
        self.create(table)
        return self.spark.read.format("delta").load(self.path(table.name))

    def append(self, table: Table, rows: "DataFrame", state: State) -> None:
        with self._committing(table, state):
            rows.select(table.schema.names).write.format("delta").mode("append").save(self.path(table.name))

    def overwrite(self, table: Table, rows: "DataFrame", state: State) -> None:
        with self._committing(table, state):
            rows.select(table.schema.names).write.format("delta").mode("overwrite").save(self.path(table.name))

    def small_table(self, rows: Sequence[tuple], columns: str) -> "DataFrame":
        """Some rows of the driver's, to join with. From a list, Spark would start a Python worker to read them."""
        return self.spark.createDataFrame(pa.table(list(zip(*rows, strict=True)), schema=schema_of(columns)))

    def upsert(self, table: Table, rows: "DataFrame", state: State, among: str = "true") -> None:
        """`rows` has each key once. `among` is a condition on `stored` that spares Delta the other files."""
        with self._committing(table, state):
            self._merge(
                table, rows.select(table.schema.names), table.key, among
            ).whenMatchedUpdateAll().whenNotMatchedInsertAll().execute()

    def delete(self, table: Table, keys: "DataFrame", state: State | None = None) -> None:
        """The rows that match `keys` in all of its columns."""
        with self._committing(table, self.state(table) if state is None else state):
            self._merge(table, keys, keys.columns, "true").whenMatchedDelete().execute()

    def compact(self, table: Table) -> None:
        with self._committing(table, self.state(table)):
            self._spark_table(table).optimize().executeCompaction()

    def _merge(self, table: Table, rows: "DataFrame", on: Sequence[str], among: str) -> Any:
        condition = " and ".join([among, *(f"stored.{name} = given.{name}" for name in on)])
        return self._spark_table(table).alias("stored").merge(rows.alias("given"), condition)

    def _spark_table(self, table: Table) -> Any:
        from delta.tables import DeltaTable as SparkTable

        return SparkTable.forPath(self.spark, self.path(table.name))

    @contextmanager
    def _committing(self, table: Table, state: State) -> Iterator[None]:
        self.create(table)
        options = {
            "spark.databricks.delta.commitInfo.userMetadata": _note(state),
            "spark.databricks.delta.optimize.maxFileSize": str(128 << 20),  # a merge rewrites whole files
            "spark.databricks.delta.skipRecordingEmptyCommits": "false",  # the state moves on even if no row does
        }
        for key, value in options.items():
            self.spark.conf.set(key, value)
        try:
            yield
        finally:
            for key in options:
                self.spark.conf.unset(key)


def commit_with(state: State | None) -> CommitProperties | None:
    return CommitProperties(custom_metadata={"userMetadata": _note(state)}) if state else None


def _note(state: State) -> str:
    return json.dumps({"medsent": state}, sort_keys=True)
