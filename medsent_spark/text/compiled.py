"""The numba settings shared by every compiled loop."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first call, and keep the machine code for the next process where a folder is writable."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only installation and no home folder, as in many containers
        return numba.njit(**options)(function)
