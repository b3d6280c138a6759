"""### Retrain

Trains a candidate on `labelled`, and promotes it only if its macro-F1 on `held_out` beats the current
model's. **promote**'s log gives both scores. If it wins, every post is scored again, and the figures
change all at once. `medsent models rollback` undoes that.

The two files must share no text, and the folder `candidates` must be one that every Airflow worker sees.
"""

import os

from airflow.sdk import DAG, Param, chain
from medsent_job import FIGURES, REPORT, MedsentJob, dag_options

with DAG(
    "medsent_retrain",
    schedule=None,
    doc_md=__doc__,
    params={
        "labelled": Param(os.environ.get("MEDSENT_LABELLED", ""), type="string"),
        "held_out": Param(os.environ.get("MEDSENT_HELD_OUT", ""), type="string"),
        "candidates": Param(os.environ.get("MEDSENT_CANDIDATES", "candidates"), type="string"),
        "start_from": Param("shipped", type="string", description="A model to adapt. Empty to train from nothing."),
    },
    **dag_options(hours=24),
):
    candidate = "{{ params.candidates }}/{{ run_id | replace(':', '-') }}"
    start = "{{ '--from=' ~ params.start_from if params.start_from else '' }}"
    chain(
        MedsentJob(job="train", arguments=[start, "--output", candidate, "--", "{{ params.labelled }}"]),
        MedsentJob(
            job="models",
            task_id="promote",
            arguments=["promote", "--if-better-on", "{{ params.held_out }}", "--", candidate],
        ),
        MedsentJob(job="models", task_id="rescore", arguments=["rescore"], outlets=[*FIGURES, REPORT]),
    )
