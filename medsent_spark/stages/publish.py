"""The figures to the warehouse, or to files."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from medsent_spark.errors import MedsentError
from medsent_spark.lake.figures import figures_stamp, read_figures
from medsent_spark.lake.joined import Seen, judged_posts
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import TALLIES
from medsent_spark.settings import Settings
from medsent_spark.warehouse.database import Database
from medsent_spark.warehouse.files import write_rows, write_workbook
from medsent_spark.warehouse.star import POST_SCHEMA, star

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

EMBEDDED = "warehouse.db"


def publish(lake: Lake, settings: Settings) -> dict[str, Any]:
    stamp = figures_stamp(lake)
    with warehouse(lake, settings) as database, ExitStack() as stack:
        before, name = database.state(), database.name if settings.warehouse.url else lake.path(EMBEDDED)
        if before.get("lake", lake.identity) != lake.identity:
            raise MedsentError(
                f"The warehouse {name} holds another lake's figures. Use another schema, or empty medsent_publication."
            )
        database.drop_stale_staging()
        # Once there is a per-post table it is kept current, or erased posts would live on in it.
        seen = Seen.latest(lake) if settings.warehouse.posts or before.get("posts") else None
        state = {"lake": lake.identity, "stamp": stamp, "posts": seen and seen.as_state()}
        if state == before:
            return {"changed": False, "warehouse": name}
        stale, posts = None, ()
        if seen:
            if seen != Seen(**lake.state(TALLIES)):
                raise MedsentError("The figures are behind the posts. Run `medsent measure` first.")
            stale = seen.stale_since(Seen(**before.get("posts") or {}), lake).condition
            posts = stack.enter_context(_post_rows(judged_posts(lake, seen.model_version, stale), database, settings))
        database.publish(star(read_figures(lake)), state, stale, posts)
    return {"changed": True, "warehouse": name}


def export(lake: Lake, settings: Settings, output: Path, with_posts: bool) -> dict[str, Any]:
    """A workbook with a sheet for each table if `output` ends in .xlsx, else a folder of Parquet files."""
    figures_stamp(lake)
    tables: dict[str, Any] = {name: [table] for name, table in star(read_figures(lake)).items()}
    if with_posts:
        batches = _on_the_driver(judged_posts(lake, Seen.latest(lake).model_version))
        tables["post_sentiment"] = chain(
            [POST_SCHEMA.empty_table()], (pa.Table.from_batches([batch]) for batch in batches)
        )
    if output.suffix.lower() == ".xlsx":
        write_workbook(output, tables)
    elif output.suffix.lower() in (".csv", ".xls"):
        raise MedsentError(f"{output} cannot hold several tables. Name an .xlsx file, or a folder for Parquet.")
    else:
        for name, batches in tables.items():
            write_rows(output / f"{name}.parquet", batches)
    return {"output": str(output), "tables": len(tables)}


@contextmanager
def warehouse(lake: Lake, settings: Settings) -> Iterator[Database]:
    if settings.warehouse.url:
        yield Database(settings.warehouse.url.get_secret_value(), settings.warehouse.schema_name)
    elif lake.is_local:
        yield Database(f"sqlite:///{lake.path(EMBEDDED)}")
    else:  # SQLite needs a real file, so it is changed here and put back whole
        with tempfile.TemporaryDirectory() as folder:
            copy, stored = str(Path(folder, EMBEDDED)), lake.path(EMBEDDED)
            if lake.filesystem.exists(stored):
                lake.filesystem.get_file(stored, copy)
            yield Database(f"sqlite:///{copy}")
            lake.filesystem.put_file(copy, stored)


@contextmanager
def _post_rows(posts: "DataFrame", database: Database, settings: Settings) -> Iterator[Any]:
    if database.url.get_backend_name() != "postgresql":
        yield _on_the_driver(posts)
        return
    url, schema = database.url.render_as_string(hide_password=False), settings.warehouse.schema_name
    with database.staging() as staging:
        table = staging.name

        def load(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            Database(url, schema).stage(table, batches)
            yield from ()

        posts.select(POST_SCHEMA.names).mapInArrow(load, "nothing int").collect()
        yield staging


def _on_the_driver(posts: "DataFrame") -> Iterator[pa.RecordBatch]:
    """A partition at a time, as Arrow, for the targets that are one file."""

    def serialized(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.record_batch({"batch": [batch.cast(POST_SCHEMA).serialize().to_pybytes()]}) for batch in batches)

    parts = posts.select(POST_SCHEMA.names).mapInArrow(serialized, "batch binary").toLocalIterator()
    return (pa.ipc.read_record_batch(bytes(part.batch), POST_SCHEMA) for part in parts)
