"""The numba settings shared by every compiled loop."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first call, and keep the machine code for the next process where a folder is writable."""
    options = {"nogil": True, "error_model": "numpy"}
    # numba names a cache after its function, and after an upgrade would load one made from other types and callees.
    function.__qualname__ += f"_{_source_digest(Path(function.__code__.co_filename).parent)}"
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only installation and no home folder, as in many containers
        return numba.njit(**options)(function)


@functools.cache
def _source_digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(folder.glob("*.py")))).hexdigest()[:8]
