"""The Spark session: quiet, with Delta, and sized for one machine unless a cluster is named."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_log_path

from medsent_spark.errors import MedsentError
from medsent_spark.lake.jars import jars

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
# Defaults for a session that we start. Anything given to spark-submit or in the settings overrules them.
_ANYWHERE = {
    "spark.app.name": "medsent",
    "spark.log.level": "ERROR",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.catalogImplementation": "in-memory",
    "spark.sql.constraintPropagation.enabled": "false",  # its time is exponential in the columns that ingest compares
    "spark.sql.execution.arrow.maxRecordsPerBatch": "4096",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.checksum.enabled": "false",
    "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
}
_ONE_MACHINE = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.shuffle.partitions": str(2 * _CORES),
    "spark.sql.files.maxPartitionBytes": "64m",
    "spark.io.compression.lz4.blockSize": "256k",
}
_OWN_JVM = {
    "spark.master": "local[*]",
    "spark.driver.memory": f"{1024 + 256 * _CORES}m",
    # A batch job wants throughput from the collector. On few cores the optimising compiler takes more
    # from the work than it gives back, since most of that work is in Python.
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:InitialRAMPercentage=50 -XX:ReservedCodeCacheSize=256m"
    + (" -XX:TieredStopAtLevel=1" if _CORES <= 4 else ""),
}


def spark_session(overrides: Mapping[str, object] | None = None, s3: bool = False) -> "SparkSession":
    """The running session if there is one, the one that spark-submit prepared, or else a new local one."""
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    if active := SparkSession.getActiveSession():
        return active
    given = {
        key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in (overrides or {}).items()
    }
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if submitted:
        SparkContext._ensure_initialized()  # without it, SparkConf does not see spark-submit's options
        given |= dict(SparkConf().getAll())
    else:
        check_java()
        own_jars = [*map(str, jars(s3)), *filter(None, [given.get("spark.jars")])]
        given = _OWN_JVM | given | {"spark.jars": ",".join(own_jars)}
    is_local = given.get("spark.master", "local").startswith("local")
    if is_local or not submitted:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    options = _ANYWHERE | (_ONE_MACHINE if is_local else {}) | _s3_endpoint() | _DELTA | given
    with _stderr_to(None if submitted else log_file()):
        return SparkSession.builder.config(map={**options}).getOrCreate()


def log_file() -> Path:
    """Where the JVM of a session that we start writes."""
    return user_log_path("medsent", ensure_exists=True) / "spark.log"


def check_java() -> str:
    """Java's version."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    found = java and re.search(
        r'version "((\d+)[^"]*)"', subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    )
    if not found or int(found[2]) < 17:
        raise MedsentError("Java 17 or later is needed: install a JRE or set JAVA_HOME.")
    return found[1]


def _s3_endpoint() -> dict[str, str]:
    """fsspec and delta-rs follow these variables by themselves. Hadoop only takes its keys from them."""
    endpoint, region = os.environ.get("AWS_ENDPOINT_URL"), os.environ.get("AWS_REGION", "us-east-1")
    options = {"endpoint": endpoint, "endpoint.region": region, "path.style.access": "true"}
    return {f"spark.hadoop.fs.s3a.{key}": str(value) for key, value in options.items()} if endpoint else {}


@contextmanager
def _stderr_to(path: Path | None) -> Iterator[None]:
    """A JVM started inside this block keeps the file as its stderr for good."""
    if path is None:
        yield
        return
    if path.exists() and path.stat().st_size > 10 << 20:
        path.replace(path.with_suffix(".old"))
    sys.stderr.flush()
    terminal = os.dup(2)
    with path.open("ab") as log:
        os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
