"""What medsent's DAGs share: the operator that launches a file of jobs/, and their defaults.

They are configured by environment variables and two connections, which docs/airflow.md lists.
"""

import json
import os
import pkgutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import pendulum
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import Asset, Connection

HOME = Path(os.environ.get("MEDSENT_HOME") or Path(__file__).resolve().parents[1])
INPUT = os.environ.get("MEDSENT_INPUT", "")

FIGURES = [
    Asset(f"medsent.{name}") for name in ("topic_opinion", "daily_sentiment", "aspect_sentiment", "forecast", "alerts")
]
REPORT = Asset("medsent.report")


def notify(event: Mapping[str, Any]) -> None:
    """Hand a failure or a surge in opinion to the function that MEDSENT_ALERT_CALLBACK names."""
    if name := os.environ.get("MEDSENT_ALERT_CALLBACK"):
        pkgutil.resolve_name(name)(event)


def _on_failure(context: Mapping[str, Any]) -> None:
    task = context["ti"]
    notify({"kind": "failure", "dag": task.dag_id, "task": task.task_id, "run": task.run_id})


def dag_options(hours: float) -> dict[str, Any]:
    """`hours` is how long one task may run."""
    return {
        "start_date": pendulum.datetime(2024, 1, 1, tz=os.environ.get("MEDSENT_TIME_ZONE", "Asia/Shanghai")),
        "catchup": False,  # the file ledger decides what is read, so one run makes up for any number missed
        "max_active_runs": 1,
        "tags": ["medsent"],
        "default_args": {
            # Also how a task waits out another DAG's hold on the lake.
            "retries": int(os.environ.get("MEDSENT_RETRIES", "4")),
            "retry_delay": timedelta(minutes=5),
            "retry_exponential_backoff": 2,
            "execution_timeout": timedelta(hours=hours),
            "on_failure_callback": _on_failure,
        },
    }


class MedsentJob(SparkSubmitOperator):
    """Runs jobs/<job>.py. An argument that renders as empty is left out."""

    def __init__(self, *, job: str, arguments: list[str] | None = None, **options: Any) -> None:
        jars = sorted(Path(os.environ.get("MEDSENT_JARS") or HOME / "jars").glob("*.jar"))
        defaults = {
            "task_id": job,
            "conn_id": "medsent_spark",
            "name": f"medsent-{job}",
            "jars": ",".join(map(str, jars)),
        }
        defaults["properties_file"] = os.environ.get("MEDSENT_SPARK_PROPERTIES", "")
        super().__init__(
            application=str(HOME / "jobs" / f"{job}.py"), application_args=arguments or [], **defaults | options
        )

    def execute(self, context: Any) -> None:
        Connection.get(self._conn_id)  # without it, the provider would quietly submit to YARN
        self.application_args = [str(argument) for argument in self.application_args if argument]
        with tempfile.TemporaryDirectory() as folder:
            summary = Path(folder, "summary.json")
            with _environment({"MEDSENT_SUMMARY_FILE": str(summary), **_warehouse()}):
                super().execute(context)
            alerts = json.loads(summary.read_bytes()).get("measure", {}).get("new_alerts")
        if alerts:
            notify({"kind": "opinion", "dag": self.dag_id, "alerts": alerts})


def published_figures() -> list[MedsentJob]:
    """The tasks that follow any change to the scores or topics."""
    return [
        MedsentJob(job="measure"),
        MedsentJob(job="publish", outlets=FIGURES),
        MedsentJob(job="report", outlets=[REPORT]),
    ]


def _warehouse() -> dict[str, str]:
    name = os.environ.get("MEDSENT_WAREHOUSE_CONNECTION")
    return {"MEDSENT_WAREHOUSE__URL": Connection.get(name).get_uri()} if name else {}


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Not the operator's `env_vars`, which on YARN and Kubernetes go on spark-submit's command line."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
