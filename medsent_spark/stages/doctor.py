"""Checks that a night could run here, and names the remedy for whatever would stop it."""

import sys
import uuid
from collections.abc import Callable, Iterable
from importlib.metadata import version
from typing import Any

from medsent_spark.errors import MedsentError
from medsent_spark.lake import models, tables
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.opening import open_posts
from medsent_spark.lake.session import check_java, spark_session
from medsent_spark.sentiment.bundle import Bundle
from medsent_spark.sentiment.device import resolve_device
from medsent_spark.sentiment.model import Model
from medsent_spark.settings import Settings
from medsent_spark.warehouse.database import Database

_WORKER_REMEDY = "Install the same Python and medsent-spark on every worker, or use the archive of `make dist`."


def checks(lake: Lake | None, settings: Settings) -> dict[str, dict[str, Any]]:
    s3 = bool(lake and lake.root.startswith("s3"))
    steps: dict[str, Callable[[], str]] = {
        "java": check_java,
        "jars": lambda: _delta_loads(settings, s3),
        "worker_python": lambda: _worker_python(settings, s3),
        "model": lambda: _model(lake, settings),
        "device": lambda: _device(settings),
        "lake": lambda: _lake(lake, settings),
        "warehouse": lambda: _warehouse(settings),
    }
    results: dict[str, dict[str, Any]] = {}
    for name, step in steps.items():
        try:
            results[name] = {"ok": True, "detail": step()}
        except Exception as error:  # whatever it is, the other checks must still run
            results[name] = {"ok": False, "detail": str(error).strip().partition("\n")[0][:400]}
    return results


def _delta_loads(settings: Settings, s3: bool) -> str:
    spark = spark_session(settings.spark, s3)
    try:
        spark.sql("describe history delta.`/no/such/table`").collect()
    except Exception as error:
        if "DELTA_" not in str(error) and "PATH_NOT_FOUND" not in str(error):
            raise MedsentError('Delta\'s JARs are not loaded. Give spark-submit --jars "$(medsent jars)".') from error
    return f"Spark {spark.version} with Delta {version('delta-spark')}"


def _worker_python(settings: Settings, s3: bool) -> str:
    def describe(_: Iterable[int]) -> list[str]:
        return [f"Python {sys.version_info.major}.{sys.version_info.minor}, medsent-spark {version('medsent-spark')}"]

    context, own = spark_session(settings.spark, s3).sparkContext, describe(iter(()))
    try:
        found = sorted(set(context.range(0, numSlices=context.defaultParallelism).mapPartitions(describe).collect()))
    except Exception as error:
        raise MedsentError(f"A worker's Python cannot run medsent. {_WORKER_REMEDY}") from error
    if found != own:
        raise MedsentError(f"The workers have {' and '.join(found)}, and the driver {own[0]}. {_WORKER_REMEDY}")
    return own[0]


def _model(lake: Lake | None, settings: Settings) -> str:
    current = lake and not settings.model.path and models.current_version(lake)
    bundle = models.stored_bundle(lake, current) if lake and current else Bundle.read(settings.model.path)
    Model(bundle, "cpu").predict(["医生很耐心", "the doctor was kind"])
    return f"{bundle.version}: {', '.join(bundle.classes)}"


def _device(settings: Settings) -> str:
    from medsent_spark.sentiment.cpu.scorer import FASTEST_PRODUCT

    device = resolve_device(settings.model.device)
    return f"cpu, with the {FASTEST_PRODUCT} product" if device == "cpu" else device


def _lake(lake: Lake | None, settings: Settings) -> str:
    if lake is None:
        return "not checked: give --lake"
    probe = lake.path(f"_probe-{uuid.uuid4().hex}")
    try:
        lake.filesystem.makedirs(lake.root, exist_ok=True)
        lake.filesystem.pipe_file(probe, b"")
        lake.filesystem.rm_file(probe)
    except OSError as error:
        raise MedsentError(f"{lake.root} cannot be written to ({error}). Check its path and permissions.") from error
    found = [table for table in tables.ALL if lake.delta(table)]
    if tables.POSTS in found:
        open_posts(lake, settings)
    return f"{lake.root} is writable and has {len(found)} tables"


def _warehouse(settings: Settings) -> str:
    if settings.warehouse.url is None:
        return "SQLite, in the lake. Set MEDSENT_WAREHOUSE__URL for PostgreSQL."
    database = Database(settings.warehouse.url.get_secret_value(), settings.warehouse.schema_name)
    try:
        return f"{database.name}, {'published to' if database.state() else 'not yet published to'}"
    except MedsentError as error:
        raise MedsentError(f"{error} Check that the server is up, and MEDSENT_WAREHOUSE__URL.") from error
