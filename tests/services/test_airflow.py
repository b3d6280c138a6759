import json
import os
import sqlite3
import subprocess

import psycopg
import pytest

from tests.conftest import assert_same_tables, table
from tests.invented import reviews
from tests.services.conftest import ROOT, free_port, serving, wait_for

pytestmark = pytest.mark.service
AIRFLOW = ROOT / "scripts" / "airflow"
TASKS = {
    "medsent_nightly": 6,
    "medsent_backfill": 1,
    "medsent_retrain": 3,
    "medsent_refit_topics": 4,
    "medsent_maintenance": 1,
}
CALLBACK = """
import json, os
def record(event):
    with open(os.environ["AIRFLOW_HOME"] + "/events", "a") as file:
        print(json.dumps(event), file=file)
"""


class Airflow:
    def __init__(self, home):
        self.home = home
        (home / "pager.py").write_text(CALLBACK)
        self.variables = {
            "AIRFLOW_HOME": str(home),
            "PYTHONPATH": str(home),
            "MEDSENT_ALERT_CALLBACK": "pager:record",
            "MEDSENT_RETRIES": "0",
        }

    def __call__(self, *arguments, **variables):
        return subprocess.run(
            [AIRFLOW, *arguments],
            env=os.environ | self.variables | variables,
            capture_output=True,
            text=True,
            cwd=self.home,
        )

    def states(self, dag):
        """Of the DAG's latest run, and of its tasks."""
        with sqlite3.connect(self.home / "airflow.db", timeout=60) as database:
            run, state = database.execute(
                "select run_id, state from dag_run where dag_id = ? order by id desc", [dag]
            ).fetchone() or ("", "")
            return state, [
                state
                for (state,) in database.execute(
                    "select state from task_instance where dag_id = ? and run_id = ?", [dag, run]
                )
            ]

    def succeeds(self, dag, lake, params=(), **variables):
        log = self(
            "dags", "test", dag, "--conf", json.dumps(dict(params), default=str), MEDSENT_LAKE=str(lake), **variables
        )
        assert self.states(dag) == ("success", ["success"] * TASKS[dag]), (log.stdout + log.stderr)[-6000:]
        return log.stdout + log.stderr


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    airflow = Airflow(tmp_path_factory.mktemp("airflow"))
    for step in (["db", "migrate"], ["dags", "reserialize"]):
        assert airflow(*step).returncode == 0
    return airflow


def test_every_dag_loads_and_one_runs(airflow, lake):
    with sqlite3.connect(airflow.home / "airflow.db") as database:
        assert {dag for (dag,) in database.execute("select dag_id from dag")} == TASKS.keys()
    airflow.succeeds("medsent_maintenance", lake)
    assert "maintain" in set(table(lake, "runs").command)


@pytest.mark.acceptance
def test_the_night_publishes_through_an_airflow_connection(airflow, postgres, sample_lake, tmp_path):
    psycopg.connect(postgres, autocommit=True).execute("create database nightly")
    url = postgres.removesuffix("postgres") + "nightly"
    log = airflow.succeeds(
        "medsent_nightly", tmp_path / "lake", MEDSENT_WAREHOUSE_CONNECTION="figures", AIRFLOW_CONN_FIGURES=url
    )
    assert_same_tables(tmp_path / "lake", sample_lake)
    assert psycopg.connect(url).execute("select count(*) from topic_opinion").fetchone() == (16,)
    assert "planted-password" not in log


@pytest.mark.acceptance
def test_backfill_refit_and_retrain(airflow, spark, tmp_path):
    lake = tmp_path / "lake"
    airflow.succeeds("medsent_backfill", lake, {"first_day": "2024-01-01", "last_day": "2024-12-31"})
    airflow.succeeds("medsent_refit_topics", lake)
    assert table(lake, "topic_models")[["year", "revision"]].to_numpy().tolist() == [[2024, 1], [2024, 2]]
    # Labels that the shipped model cannot know, so that the candidate wins.
    rows = reviews(300)
    rows.loc[rows.index[::3], ["text", "label"]] = [[f"{text[:3]}蓝色通道", "negative"] for text in rows.text[::3]]
    rows[:400].to_csv(tmp_path / "labelled.csv", index=False)
    rows[400:].to_csv(tmp_path / "held.csv", index=False)
    airflow.succeeds(
        "medsent_retrain", lake, {"labelled": tmp_path / "labelled.csv", "held_out": tmp_path / "held.csv"}
    )
    assert set(table(lake, "topic_opinion").model_version) == {table(lake, "models").model_version[1]}


@pytest.mark.acceptance
def test_a_failure_and_a_surge_reach_the_callback(airflow, tmp_path):
    from datetime import date

    from tests.invented import SEARCH_COLUMNS, write_csv
    from tests.test_night import posts_on

    airflow("dags", "test", "medsent_maintenance", MEDSENT_LAKE=str(tmp_path / "none"))
    rows = posts_on([date(2024, 3, day) for day in range(1, 12)], "ward", 30, 0.9) + posts_on(
        [date(2024, 3, 12)], "queue", 40, 0
    )
    airflow.succeeds(
        "medsent_backfill", tmp_path / "lake", {"input": write_csv(tmp_path / "a.csv", SEARCH_COLUMNS, rows)}
    )
    failure, surge = map(json.loads, (airflow.home / "events").read_text().splitlines())
    assert (failure["kind"], failure["task"], surge["alerts"][0]["day"]) == ("failure", "maintain", "2024-03-12")


@pytest.mark.acceptance
def test_a_live_scheduler_runs_the_night(airflow, tmp_path):
    port = free_port()
    variables = {
        "MEDSENT_LAKE": str(tmp_path / "lake"),
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
    }
    variables |= {f"AIRFLOW__LOGGING__{name}_LOG_SERVER_PORT": str(free_port()) for name in ("WORKER", "TRIGGER")}
    with serving(
        [AIRFLOW, "standalone"],
        tmp_path / "log",
        env=os.environ | airflow.variables | variables | {"AIRFLOW__CORE__PARALLELISM": "1"},
    ):
        airflow("dags", "unpause", "medsent_nightly")
        wait_for(
            lambda: (tmp_path / "lake" / "report.html").exists() or airflow.states("medsent_nightly")[0] == "failed",
            900,
            2,
        )
        wait_for(lambda: airflow.states("medsent_nightly")[0] != "running", 120, 2)
        assert airflow.states("medsent_nightly") == ("success", ["success"] * 6)
