"""### Maintenance

Joins the small files that the nights leave, and deletes the files that no version of the last
`keep_hours` needs. It changes no row. Keep that longer than any reader's longest query.
"""

from airflow.sdk import DAG, Param
from medsent_job import MedsentJob, dag_options

with DAG(
    "medsent_maintenance",
    schedule="0 15 * * 0",
    doc_md=__doc__,
    params={"keep_hours": Param(168, type="integer", minimum=1)},
    **dag_options(hours=6),
):
    MedsentJob(job="maintain", arguments=["--keep-hours", "{{ params.keep_hours }}"])
