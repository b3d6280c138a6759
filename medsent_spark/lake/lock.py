"""One writer a lake. A run that died holds nothing."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from medsent_spark.errors import MedsentError
from medsent_spark.lake.lake import Lake

_HEARTBEAT_SECONDS = 3
_SILENT_BEATS = 10  # after which a lease's holder is taken for dead


class Busy(MedsentError):
    def __init__(self, lake: Lake) -> None:
        super().__init__(
            f"Another run is writing to {lake.root}. Nothing was changed; run this again when it has ended."
        )


@contextmanager
def locked(lake: Lake) -> Iterator[None]:
    with (_file_lock if lake.is_local else _lease)(lake):
        yield


@contextmanager
def _file_lock(lake: Lake) -> Iterator[None]:
    try:
        lock = FileLock(Path(lake.path("_lock")), timeout=0).acquire()
    except Timeout:
        raise Busy(lake) from None
    except OSError as error:
        raise MedsentError(f"The lake {lake.root} cannot be written to: {error.strerror}.") from error
    with lock:
        yield


@contextmanager
def _lease(lake: Lake) -> Iterator[None]:
    """Object stores have no locks, but they can refuse to create what exists.

    Leases are numbered. The holder of the highest keeps rewriting it; whoever sees it released or
    silent tries to create the next, and only one can. No clocks are compared.
    """
    files, folder = lake.filesystem, lake.path("_leases")
    held = sorted(files.find(folder))
    if held and _is_beating(lake, held[-1]):
        raise Busy(lake)
    mine = f"{folder}/{int(held[-1].rpartition('/')[2]) + 1 if held else 1:012}"
    try:
        files.pipe_file(mine, uuid.uuid4().bytes, mode="create")
    except FileExistsError:
        raise Busy(lake) from None
    for old in held[:-1]:
        files.rm_file(old)
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(_HEARTBEAT_SECONDS):
            with suppress(OSError):
                files.pipe_file(mine, uuid.uuid4().bytes)

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        ended.set()
        heart.join()
        files.pipe_file(mine, b"released")


def _is_beating(lake: Lake, lease: str) -> bool:
    first = lake.filesystem.cat_file(lease)
    for _ in range(0 if first == b"released" else _SILENT_BEATS):
        time.sleep(_HEARTBEAT_SECONDS)
        if (now := lake.filesystem.cat_file(lease)) != first:
            return now != b"released"
    return False
