"""The published tables, as one consistent set."""

import pyarrow as pa

from medsent_spark.errors import MedsentError
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.tables import FIGURES


def figures_stamp(lake: Lake) -> str:
    """Names the measurement that every published table holds."""
    lake.require()
    stamps = {lake.state(table).get("stamp") for table in FIGURES}
    if len(stamps) > 1 or not (stamp := stamps.pop()):
        raise MedsentError("The lake has no finished figures. Run `medsent measure` first.")
    return stamp


def read_figures(lake: Lake) -> dict[str, pa.Table]:
    return {table.name: lake.rows(table) for table in FIGURES}
