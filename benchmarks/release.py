"""`load_model().predict` beside that of the first release, which gives only the sentiment: one core, from raw text."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.data import text_samples
from benchmarks.timing import alternated, cpu_name, rate

RELEASE = "0a51ebd"
CHECKOUT = Path(__file__).parents[1]
TEXTS = 8192

# Two versions of one package cannot share a process. Each line that comes in names the texts to score.
_SERVER = """
import json, sys
from medsent_spark import load_model
model, samples = load_model(device="cpu"), json.loads(input())
for name in sys.stdin:
    print(model.predict(samples[name.strip()]).num_rows, flush=True)
"""


@contextmanager
def released_source() -> Iterator[Path]:
    """A folder that holds the first release's package, from this checkout's history."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "medsent_spark"], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


@contextmanager
def predicting(source: Path, samples: dict[str, list[str]]) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-c", _SERVER]
    with subprocess.Popen(command, cwd=source, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        print(json.dumps(samples), file=server.stdin, flush=True)
        yield server


def score(server: subprocess.Popen, sample: str) -> None:
    print(sample, file=server.stdin, flush=True)
    assert int(server.stdout.readline()) == TEXTS


def main() -> None:
    samples = text_samples(TEXTS)
    with released_source() as source, predicting(CHECKOUT, samples) as ours, predicting(source, samples) as released:
        print(cpu_name())
        for name in samples:
            seconds = alternated({"now": partial(score, ours, name), "release": partial(score, released, name)}, 9)
            rates = "; ".join(f"{version} {rate(TEXTS, times)}" for version, times in seconds.items())
            print(f"{name}: {rates}; {median(seconds['release']) / median(seconds['now']):.0%}")


if __name__ == "__main__":
    main()
