"""### The night

Reads what is new under `input`, scores it, and publishes the figures and the report.

Any task can be cleared and run again: each takes up from its own last commit. If **ingest** fails on
rejected records, its log names the files and the cause, and the published figures are unchanged. The other
files' posts are kept. Fix the cause, or trigger a run with `accept_rejects`.
"""

from airflow.sdk import DAG, Param, chain
from medsent_job import INPUT, MedsentJob, dag_options, published_figures

with DAG(
    "medsent_nightly",
    schedule="0 3 * * *",
    doc_md=__doc__,
    params={
        "input": Param(INPUT, type="string", description="A folder, glob or URI of dumps, or db:NAME."),
        "accept_rejects": Param(False, type="boolean", description="Take the good records in, however many are bad."),
    },
    **dag_options(hours=4),
):
    ingest = MedsentJob(
        job="ingest",
        arguments=["{{ '--accept-rejects' if params.accept_rejects else '' }}", "--", "{{ params.input }}"],
    )
    chain(ingest, MedsentJob(job="score"), MedsentJob(job="topics"), *published_figures())
