"""### Backfill

Takes in an archive's posts from `first_day` to `last_day`, then publishes. Trigger it once for the
whole range, and do not use Airflow's own backfill. It commits as it goes, so a retry resumes.
The night waits for it through its retries.
"""

from airflow.sdk import DAG, Param
from medsent_job import FIGURES, INPUT, REPORT, MedsentJob, dag_options

with DAG(
    "medsent_backfill",
    schedule=None,
    doc_md=__doc__,
    params={
        "input": Param(INPUT, type="string", description="A folder, glob or URI of dumps."),
        "first_day": Param("2009-08-14", type="string", format="date"),
        "last_day": Param("2099-12-31", type="string", format="date"),
    },
    **dag_options(hours=48),
):
    days = ["--from", "{{ params.first_day }}", "--to", "{{ params.last_day }}"]
    MedsentJob(job="backfill", arguments=[*days, "--", "{{ params.input }}"], outlets=[*FIGURES, REPORT])
