"""Chooses between the CPU and a GPU."""

import ctypes
import re

from medsent_spark.errors import MedsentError


def resolve_device(requested: str) -> str:
    """Turn "auto", "cpu", "cuda" or "cuda:N" into "cpu" or "cuda:N"."""
    if not (match := re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", requested)):
        raise MedsentError(f"Unknown device {requested!r}. Use auto, cpu, cuda or cuda:N.")
    if requested == "cpu":
        return "cpu"
    index, count = int(match[1] or 0), _gpu_count()
    if index < count:
        return f"cuda:{index}"
    if requested == "auto":
        return "cpu"
    raise MedsentError(f"Device {requested} was asked for, but {count} GPUs are visible. Use cpu or auto.")


def assigned_device(address: str, visible_devices: str | None) -> str:
    """The device for the GPU that Spark gave a task.

    Spark names a GPU by its place in the machine, and torch by its place in CUDA_VISIBLE_DEVICES.
    Containers renumber their cards, so a lone visible one is taken to be the one meant.
    """
    visible = [name.strip() for name in (visible_devices or "").split(",") if name.strip()]
    if address in visible:
        return f"cuda:{visible.index(address)}"
    if len(visible) == 1:
        return "cuda:0"
    if not visible and address.isdigit():
        return f"cuda:{address}"
    raise MedsentError(
        f"Spark assigned GPU {address!r}, which is not in CUDA_VISIBLE_DEVICES={visible_devices!r}. "
        "Make the worker's discovery script and that variable name GPUs alike."
    )


def _gpu_count() -> int:
    # Without NVIDIA's driver there is no GPU, and no need to spend seconds importing torch to learn it.
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
