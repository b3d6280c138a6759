"""Times contenders side by side."""

import platform
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median


def alternated(contenders: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, list[float]]:
    """Each one's seconds. They take turns, so that a slow spell of the machine falls on all, after a warm-up."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            started = time.perf_counter()
            contender()
            seconds[name].append(time.perf_counter() - started)
    return {name: times[1:] for name, times in seconds.items()}


def rate(count: int, seconds: list[float]) -> str:
    """The median, and the range."""
    return f"{count / median(seconds):,.0f}/s ({count / max(seconds):,.0f} to {count / min(seconds):,.0f})"


def cpu_name() -> str:
    from llvmlite.binding import get_host_cpu_name

    info = Path("/proc/cpuinfo")
    model = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return f"{model[1] if model else platform.processor()} ({get_host_cpu_name()})"
