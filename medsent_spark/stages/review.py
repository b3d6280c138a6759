"""Posts out to a person and their labels back: a random audit sample, or the least confident."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from medsent_spark.errors import MedsentError
from medsent_spark.lake.joined import Seen, judged_posts
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import LABELS
from medsent_spark.readers.cells import value
from medsent_spark.readers.labelled import AUDIT, items_of
from medsent_spark.readers.records import Reject
from medsent_spark.settings import Settings
from medsent_spark.training.labels import SENTIMENTS, class_name, polarity_of
from medsent_spark.warehouse.files import write_rows

# A letter before the id keeps a spreadsheet from taking it for a number and rounding it.
_ID_PREFIX = "post:"


def export_review(
    lake: Lake, settings: Settings, output: Path, kind: str, size: int, year: int | None
) -> dict[str, Any]:
    """The sheet does not show the model's answer, which would sway the reviewer."""
    from pyspark.sql import functions as F

    seen, stored = Seen.latest(lake), lake.records(LABELS)
    posts = judged_posts(lake, seen.model_version, "true" if year is None else f"year = {year}")
    posts = posts.where("excluded is null and score is not null").where(F.col("collection") == settings.collection)
    # Hashing gives one fixed random order, so a larger audit extends a smaller one. Audit posts stay out
    # of the queue, whose labels may be trained on.
    done = [
        row["post_id"]
        for row in stored
        if row["collection"] == settings.collection and (row["label"] if row["kind"] == kind else kind != AUDIT)
    ]
    order = [F.xxhash64("post_id")] if kind == AUDIT else [F.col("confidence"), F.col("post_id")]
    chosen = (
        posts.where(~F.col("post_id").isin(done))
        .orderBy(*order)
        .select("post_id", "text", "text_hash")
        .limit(size)
        .collect()
    )
    drawn = [
        {
            "collection": settings.collection,
            "post_id": post.post_id,
            "kind": kind,
            "text_hash": post.text_hash,
            "drawn_at_batch": seen.batch,
        }
        for post in chosen
    ]
    sheet = {
        "post": [_ID_PREFIX + post.post_id for post in chosen],
        "review_kind": [kind] * len(chosen),
        "label": [""] * len(chosen),
        "text": [post.text for post in chosen],
    }
    write_rows(
        output, [pa.table(sheet, pa.schema((name, pa.string()) for name in sheet))], choices={"label": SENTIMENTS}
    )
    lake.put(LABELS, list({_key(row): row for row in (*stored, *drawn)}.values()))
    return {"posts": len(chosen), "output": str(output)}


def import_review(lake: Lake, settings: Settings, inputs: Sequence[str]) -> dict[str, Any]:
    """Only rows that `export` drew are taken, so that a hand-picked post cannot enter the audit."""
    lake.require()
    stored, taken, blank = {_key(row): row for row in lake.records(LABELS)}, 0, 0
    for source, item in items_of(inputs, settings.read_options):
        if isinstance(item, Reject):
            raise MedsentError(f"{source.path}, line {item.line}: {item.reason}. No label was taken.")
        cells = {
            name.strip().lower(): str(cell).strip() for name, cell in zip(item[0].header, item[0].cells, strict=False)
        }
        where, label = f"{source.path}, line {item[0].line}", class_name(value(*item, "label"))
        row = stored.get(
            (settings.collection, cells.get("post", "").removeprefix(_ID_PREFIX), cells.get("review_kind", "").lower())
        )
        if not label:
            blank += 1
        elif row is None:
            raise MedsentError(
                f"{where}: `review export` did not draw this post from this collection, or it was erased. "
                "No label was taken."
            )
        elif not (worth := polarity_of([label], {})):
            raise MedsentError(f"{where}: the label {label[:24]!r} is not {', '.join(SENTIMENTS)}. No label was taken.")
        else:
            row.update(label=SENTIMENTS[round(2 * worth[0])], truth=worth[0])
            taken += 1
    lake.put(LABELS, list(stored.values()))
    return {"labels": taken, "blank": blank}


def _key(row: dict[str, Any]) -> tuple[str, ...]:
    return tuple(row[name] for name in LABELS.key)
