"""Delta's JARs, resolved once through Spark's own Maven client and kept in the user's cache."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from medsent_spark.errors import MedsentError

# For each set: the package, and the groups to keep of what it brings. The rest would shadow
# Spark's own Hadoop, Parquet and Jackson with older ones.
_PACKAGES = {
    "delta": ("io.delta:delta-spark_4.2_2.13:4.4.1", ("io.delta", "io.unitycatalog")),
    "s3": ("org.apache.hadoop:hadoop-aws:3.5.0", ("org.apache.hadoop_hadoop-aws", "software.amazon")),
}
_NOT_NEEDED = "org.apache.hadoop:hadoop-client-runtime,org.apache.hadoop:hadoop-client-api"


def jars(s3: bool = False) -> list[Path]:
    """Where there is no internet, MEDSENT_JARS names a folder of them, such as the one `make dist` writes."""
    if folder := os.environ.get("MEDSENT_JARS"):
        if not (found := sorted(Path(folder).glob("*.jar"))):
            raise MedsentError(f"MEDSENT_JARS names {folder}, which holds no JAR.")
        return found
    return [jar for name in (("delta", "s3") if s3 else ("delta",)) for jar in _cached(*_PACKAGES[name])]


def _cached(package: str, groups: tuple[str, ...]) -> list[Path]:
    folder = user_cache_path("medsent", ensure_exists=True) / package.replace(":", "_")
    if not folder.is_dir():
        with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            if not folder.is_dir():
                _resolve(package, groups, Path(scratch)).rename(folder)
    return sorted(folder.glob("*.jar"))


def _resolve(package: str, groups: tuple[str, ...], scratch: Path) -> Path:
    from pyspark.find_spark_home import _find_spark_home

    print(f"Fetching {package}, once.", file=sys.stderr)
    (nothing := scratch / "nothing.py").touch()
    submit = Path(_find_spark_home(), "bin", "spark-submit")
    options = ["--packages", package, "--exclude-packages", _NOT_NEEDED, "--conf", f"spark.jars.ivy={scratch}"]
    environment = {**os.environ, "PYSPARK_PYTHON": sys.executable, "PYSPARK_DRIVER_PYTHON": sys.executable}
    result = subprocess.run(
        [submit, "--master", "local", *options, nothing], capture_output=True, text=True, env=environment
    )
    if result.returncode:
        cause = next((line for line in result.stderr.splitlines() if "Exception" in line), result.stderr[-300:])
        raise MedsentError(f"{package} could not be fetched from Maven. Without internet, set MEDSENT_JARS. {cause}")
    (kept := scratch / "kept").mkdir()
    for jar in (scratch / "jars").glob("*.jar"):
        if jar.name.startswith(groups):
            shutil.move(jar, kept)
    return kept
