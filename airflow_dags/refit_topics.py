"""### Refit topics

Fits `year` again from its stored model, which may find a new topic. Topics that persist keep their
ids and names. `open` is the latest year with posts; a closed year's figures move only if you name it.
"""

from airflow.sdk import DAG, Param, chain
from medsent_job import MedsentJob, dag_options, published_figures

with DAG(
    "medsent_refit_topics",
    schedule="0 12 1 * *",
    doc_md=__doc__,
    params={"year": Param("open", type="string", pattern=r"^(open|all|\d{4})$")},
    **dag_options(hours=4),
):
    chain(MedsentJob(job="topics", arguments=["--refit", "{{ params.year }}"]), *published_figures())
