import json
import os
import subprocess
import sys
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest

from medsent_spark.lake import lock
from medsent_spark.lake.lake import Lake
from tests.conftest import assert_same_tables, medsent
from tests.services.conftest import ROOT, free_port, kill, serving, wait_for

pytestmark = pytest.mark.service

PICK_GPUS = """
from pyspark import TaskContext
from pyspark.sql import SparkSession

def pick(_):
    from medsent_spark.udfs import task_device
    return [(TaskContext.get().resources()["gpu"].addresses[0], task_device("auto"))]

print("picked", sorted(set(SparkSession.builder.getOrCreate().sparkContext.range(2, numSlices=2).barrier().mapPartitions(pick).collect())))
"""


class Cluster:
    """A standalone master and two workers, whose Python has none of our libraries."""

    def __init__(self, folder, stack):
        import pyspark

        port, self._web = free_port(), free_port()
        self.folder, self.master = folder, f"spark://127.0.0.1:{port}"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK", "PYTHON", "VIRTUAL"))
        }
        self.environment |= {
            "SPARK_HOME": pyspark.__path__[0],
            "SPARK_LOCAL_IP": "127.0.0.1",
            "PYSPARK_PYTHON": str(folder / "bare/bin/python"),
        }

        def start(role, name, *options, **variables):
            program = [
                Path(pyspark.__path__[0], "bin/spark-class"),
                f"org.apache.spark.deploy.{role}",
                "--host",
                "127.0.0.1",
                *options,
            ]
            return stack.enter_context(
                serving(program, folder / f"{name}.log", env=self.environment | variables, cwd=folder)
            )

        start(
            "master.Master",
            "master",
            "--port",
            port,
            "--webui-port",
            self._web,
            SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false",
        )
        self.workers = []
        for gpu in ("2", "5"):
            (folder / f"gpu{gpu}.json").write_text(
                json.dumps([{"id": {"componentName": "spark.worker", "resourceName": "gpu"}, "addresses": [gpu]}])
            )
            declared = f"-Dspark.worker.resource.gpu.amount=1 -Dspark.worker.resourcesFile={folder}/gpu{gpu}.json"
            options = [
                "--cores",
                1,
                "--memory",
                "1g",
                "--webui-port",
                free_port(),
                "--work-dir",
                folder / f"work{gpu}",
                self.master,
            ]
            self.workers.append(
                start("worker.Worker", f"worker{gpu}", *options, SPARK_WORKER_OPTS=declared, CUDA_VISIBLE_DEVICES="5,2")
            )
        wait_for(lambda: json.load(urllib.request.urlopen(f"http://127.0.0.1:{self._web}/json/"))["aliveworkers"] == 2)

    def submit(self, program, *arguments):
        options = [
            "--master",
            self.master,
            "--conf",
            "spark.sql.shuffle.partitions=4",
            "--conf",
            "spark.ui.enabled=false",
        ]
        return [program, *options, *arguments]


@pytest.fixture
def cluster(s3, tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)


def test_each_task_picks_the_gpu_it_was_given(cluster):
    (script := cluster.folder / "pick.py").write_text(PICK_GPUS)
    gpus = [f"--conf=spark.{each}.resource.gpu.amount=1" for each in ("executor", "task")]
    submit = cluster.submit(Path(sys.executable).with_name("spark-submit"), *gpus, script)
    result = subprocess.run(
        submit, env=cluster.environment | {"PYSPARK_PYTHON": sys.executable}, capture_output=True, text=True
    )
    assert "picked [('2', 'cuda:1'), ('5', 'cuda:0')]" in result.stdout, result.stderr[-3000:]


def test_dumps_on_s3_and_the_lease_on_a_lake_there(s3, sample_files, monkeypatch):
    monkeypatch.setattr(lock, "_HEARTBEAT_SECONDS", 0.2)
    lake = Lake("s3://medsent/leased")
    lake.filesystem.put_file(str(sample_files[0]), "s3://medsent/one/2021.csv")
    assert medsent("inspect", "s3://medsent/one/*.csv")["kept"] == medsent("inspect", sample_files[0])["kept"] > 0
    with lock.locked(lake), pytest.raises(lock.Busy), lock.locked(lake):
        pass
    lake.filesystem.pipe_file(lake.path("_leases", "000000000007"), b"its holder died")
    with lock.locked(lake):
        assert lake.filesystem.exists(lake.path("_leases", "000000000008"))


@pytest.mark.acceptance
def test_the_cluster_gives_the_local_tables_though_a_worker_dies(cluster, sample_lake, sample_files):
    dist, lake = cluster.folder / "dist", Lake("s3://medsent/lake")
    subprocess.run(["make", "dist", f"DIST={dist}", "S3=1"], cwd=ROOT, check=True)
    for file in sample_files:
        lake.filesystem.put_file(str(file), f"s3://medsent/dumps/{file.name}")
    submit = cluster.submit(dist / "submit", dist / "jobs/run.py", "s3://medsent/dumps", "--lake", lake.root)
    with serving(submit, log := cluster.folder / "job.log", env=cluster.environment, cwd=cluster.folder) as job:
        wait_for(lambda: "score …" in log.read_text() or job.poll() is not None, 900)
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(2)
        kill(cluster.workers[0])
        assert job.wait(1200) == 0, log.read_text()[-3000:]
    assert_same_tables(lake.root, sample_lake)
    assert lake.filesystem.exists(lake.path("report.html")) and "planted-secret" not in log.read_text()
