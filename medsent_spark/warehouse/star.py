"""The warehouse's tables: the figures as facts, around a topic and a date dimension."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sql

from medsent_spark.lake.tables import FIGURES, POSTS, SCORES, TOPICS, schema_of

FORMAT = 1
PUBLICATION, POST_FACTS = "medsent_publication", "post_sentiment"

_DIM_DATE = schema_of("day:date year:int quarter:int month:date weekday:int")
_POST_COLUMNS = """collection post_id source created_at day year excluded hospital department doctor region keyword
    stars text first_batch"""
POST_SCHEMA = pa.schema(
    [
        *map(POSTS.schema.field, _POST_COLUMNS.split()),
        *map(SCORES.schema.field, ("model_version", "sentiment", "score")),
        *schema_of("topic_id:int"),
    ]
)
_SQL_TYPES: dict[pa.DataType, Any] = {
    pa.int32(): sql.Integer(),
    pa.int64(): sql.BigInteger(),
    pa.float64(): sql.Double(),
    pa.bool_(): sql.Boolean(),
    pa.date32(): sql.Date(),
    pa.timestamp("us", "UTC"): sql.DateTime(timezone=True),
}


def star(figures: Mapping[str, pa.Table]) -> dict[str, pa.Table]:
    """Lists become text, since BI tools cannot read arrays."""
    tables = {table.name: figures[table.name] for table in FIGURES if table is not TOPICS}
    tables |= {"dim_topic": figures[TOPICS.name].drop_columns("weights"), "dim_date": _dim_date(figures)}
    return {name: _without_lists(table) for name, table in tables.items()}


def sql_table(metadata: sql.MetaData, name: str, schema: pa.Schema) -> sql.Table:
    keys = {"dim_topic": TOPICS.key, "dim_date": ("day",), "topic_opinion": TOPICS.key, POST_FACTS: POSTS.key}.get(
        name, ()
    )
    columns = [
        sql.Column(
            field.name,
            _SQL_TYPES.get(field.type, sql.Text()),
            primary_key=field.name in keys,
            autoincrement=False,
            index=field.name == "first_batch" and name == POST_FACTS,
        )
        for field in schema
    ]
    return sql.Table(name, metadata, *columns)


def _dim_date(figures: Mapping[str, pa.Table]) -> pa.Table:
    known = [*figures["monthly_sentiment"]["month"].to_pylist(), *figures["forecast"]["period"].to_pylist()]
    if not known:
        return _DIM_DATE.empty_table()
    days = pd.date_range(f"{min(known).year}-01-01", f"{max(known).year}-12-31")
    return pa.table(
        [days.date, days.year, days.quarter, days.to_period("M").start_time.date, days.weekday + 1], schema=_DIM_DATE
    )


def _without_lists(table: pa.Table) -> pa.Table:
    for place, field in enumerate(table.schema):
        if pa.types.is_list(field.type):
            table = table.set_column(
                place, field.name, pc.binary_join(table[place], "\n" if field.name == "example_texts" else " ")
            )
    return table
