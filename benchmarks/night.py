"""Whole commands, each in a new process, by size of input and of lake: `python -m benchmarks.night [PART…]`."""

import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.data import repeated_corpus
from benchmarks.timing import cpu_name

_BARE_SESSION = (
    "from medsent_spark.lake.session import spark_session; spark_session().read.format('delta').load('{}').count()"
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak, of the driver, its JVM and the workers together


def measured(label: str, *arguments: object, cores: int | None = None) -> Cost:
    """`arguments` are Python's."""
    pin = (lambda: os.sched_setaffinity(0, range(cores))) if cores else None
    with tempfile.TemporaryFile() as printed:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=printed, stderr=subprocess.DEVNULL, preexec_fn=pin
        )
        while process.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                process.wait(0.5)
        cost = Cost(time.perf_counter() - started, peak / 1e6)
        if process.returncode:
            sys.exit(f"{label} failed: {' '.join(map(str, arguments))}")
        printed.seek(0)
        stages = {stage: result["seconds"] for stage, result in json.loads(printed.read() or "{}").items()}
    print(f"{label:<44}{cost.seconds:7.1f} s {cost.megabytes:6,.0f} MB  {stages or ''}", flush=True)
    return cost


def medsent(command: str, dumps: Path, lake: Path, skip_repeats: bool = False) -> list[object]:
    return [
        "-m",
        "medsent_spark",
        command,
        dumps,
        "--lake",
        lake,
        "--json",
        "--set",
        f"model.skip_repeats={str(skip_repeats).lower()}",
    ]


def dump(folder: Path, posts: int, files: int, first: int = 0) -> Path:
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(repeated_corpus(posts, files, first)):
        part[["id", "text", "created_at"]].to_csv(folder / f"{first}-{number}.csv", index=False)
    return folder


def growth(folder: Path) -> None:
    """A first run, a night on top of it, and a night with nothing new, at two sizes."""
    costs = []
    for posts in (200_000, 2_000_000):
        dumps, lake = dump(folder / f"dumps{posts}", posts, 8), folder / f"lake{posts}"
        first = measured(f"run, {posts:,} posts", *medsent("run", dumps, lake))
        night = measured("  then 20,000 more", *medsent("run", dump(dumps, 20_000, 1, first=posts), lake))
        costs.append((first.seconds, first.megabytes, night.seconds))
    measured("  then nothing new", *medsent("run", dumps, lake))
    measured("a bare session that reads one table", "-c", _BARE_SESSION.format(lake / "topic_opinion"))
    print(
        "time {:.1f}x, memory {:.2f}x, the night {:.2f}x".format(
            *(large / small for small, large in zip(*costs, strict=True))
        )
    )


def million(folder: Path) -> None:
    measured("run, 1,000,000 posts", *medsent("run", dump(folder / "million", 1_000_000, 8), folder / "two"))


def one_core(folder: Path) -> None:
    measured(
        "run, 1,000,000 posts, one core",
        *medsent("run", dump(folder / "million", 1_000_000, 8), folder / "one"),
        cores=1,
    )


def file_sizes(folder: Path) -> None:
    """Ingest of one CSV of 200 MB and of one of 2 GB, and of 5,000 small files."""
    for posts in (700_000, 7_000_000):
        with (file := folder / "large.csv").open("w", encoding="utf-8") as text:
            for number, part in enumerate(repeated_corpus(posts, posts // 100_000)):
                part[["id", "text", "created_at"]].to_csv(text, index=False, header=number == 0)
        measured(
            f"ingest, one file of {file.stat().st_size / 1e6:,.0f} MB",
            *medsent("ingest", file, folder / f"large{posts}"),
        )
    for files in (1, 5000):
        measured(
            f"ingest, 50,000 posts in {files:,} files",
            *medsent("ingest", dump(folder / f"files{files}", 50_000, files), folder / f"small{files}"),
        )


def refusals(folder: Path) -> None:
    """Under a cap of 1 GB on the process's data."""
    (folder / "field.csv").write_text(f'id,text\n1,好\n2,"{"x" * 100_000_000}"\n3,差\n', "utf-8")
    (folder / "bomb.csv.gz").write_bytes(gzip.compress(b"text\n") + gzip.compress(b"0" * 100_000_000) * 100)
    for name in ("field.csv", "bomb.csv.gz"):
        started = time.perf_counter()
        command = [sys.executable, "-m", "medsent_spark", "inspect", folder / name, "--json", "--rows", "0"]
        result = subprocess.run(
            command,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
        )
        print(
            f"{name}: {time.perf_counter() - started:.1f} s: "
            f"{json.loads(result.stdout)['reasons'] if result.stdout else result.stderr.strip()}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (million, one_core, growth, file_sizes, refusals)}
    print(cpu_name())
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
