"""One command's hold on a lake, and its row in `runs`."""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from medsent_spark.errors import MedsentError
from medsent_spark.lake.lake import Lake
from medsent_spark.lake.lock import locked
from medsent_spark.lake.migrations import migrate
from medsent_spark.lake.tables import POSTS, RUNS
from medsent_spark.settings import Settings

_HOLDS_WORDS = "new_alerts"  # which `erase` would then have to find in this table too


class Run:
    def __init__(self, lake: Lake, settings: Settings, announce: Callable[[str], None]) -> None:
        self.lake, self.settings, self._announce = lake, settings, announce
        self.summary: dict[str, dict[str, Any]] = {}

    def stage(self, work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
        """Call a stage with the lake, the settings and these arguments. If it is called again, counts add up."""
        self._announce(work.__name__)
        started = time.perf_counter()
        result = work(self.lake, self.settings, *arguments) | {"seconds": round(time.perf_counter() - started, 2)}
        self.summary[work.__name__] = _added(self.summary.get(work.__name__, {}), result)
        return result


@contextmanager
def running(
    command: str, lake: Lake, settings: Settings, announce: Callable[[str], None] = lambda _: None
) -> Iterator[Run]:
    run, started, error = Run(lake, settings, announce), datetime.now(UTC), None
    with locked(lake):
        try:
            migrate(lake, settings)
            yield run
        except BaseException as failure:
            # Only our own first line is kept: any other may quote a post.
            error = str(failure).partition("\n")[0] if isinstance(failure, MedsentError) else type(failure).__name__
            raise
        finally:
            if lake.delta(POSTS):
                lake.put(RUNS, [_row(command, run, started, error)], append=True)


def places_written(lake: Lake) -> dict[str, set[str]]:
    """The warehouses, reports and output files that the lake's runs have written, by that kind."""
    places: dict[str, set[str]] = {"warehouse": set(), "report": set(), "output": set()}
    for summary in lake.rows(RUNS)["summary"].to_pylist():
        for result in json.loads(summary).values():
            for kind in places.keys() & result.keys():
                places[kind].add(result[kind])
    return places


def _row(command: str, run: Run, started: datetime, error: str | None) -> dict[str, Any]:
    summary = {
        stage: {name: found for name, found in result.items() if name != _HOLDS_WORDS}
        for stage, result in run.summary.items()
    }
    return {
        "run_id": uuid.uuid4().hex,
        "command": command,
        "started_at": started,
        "seconds": (datetime.now(UTC) - started).total_seconds(),
        "succeeded": error is None,
        "error": error,
        "version": version("medsent-spark"),
        "summary": json.dumps(summary, ensure_ascii=False),
        "settings": run.settings.model_dump_json(),
    }


def _added(before: Any, now: Any) -> Any:
    if isinstance(now, dict):
        return before | {key: _added(before[key], found) if key in before else found for key, found in now.items()}
    return before + now if type(now) in (int, float, list) else now
