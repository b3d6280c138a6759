"""A user's rows, with the model's columns added."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from medsent_spark.sentiment.explain import explain
from medsent_spark.sentiment.model import Model


def annotated(
    model: Model,
    rows: pa.Table,
    texts: Sequence[str],
    faults: Sequence[str | None],
    with_words: bool,
    outcomes: Counter[str],
) -> pa.Table:
    """A row with a fault could not be read, and that is its `reason`. `outcomes` counts labels and reasons."""
    results = model.predict(texts).drop_columns("unknown_share")
    reasons = pc.coalesce(pa.array(faults, pa.string()), results["reason"])
    results = results.set_column(results.column_names.index("reason"), "reason", reasons)
    if with_words:
        results = results.append_column("explanation", explain(model, texts))
    outcomes.update(pc.coalesce(results["label"], reasons, "scored").to_pylist())
    # The user's own `label` is kept beside ours.
    names, taken = [], {name.lower() for name in (*rows.column_names, *results.column_names)}
    for name in rows.column_names:
        if name.lower() in results.column_names:
            while name.lower() in taken:
                name = f"input_{name}"
        names.append(name)
    return pa.table([*rows.columns, *results.columns], names=[*names, *results.column_names])
