"""What this process may use: memory, cores and vector instructions."""

import functools
import math
import os
from typing import NamedTuple

from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from fastiou._runtime.imports import load

# Fastest first. NumPy reports a feature only where the operating system saves its registers.
_REQUIRED_FEATURES = {
    "avx512": ("AVX512F", "AVX512VL", "AVX512DQ", "AVX512BW"),
    "avx2": ("AVX2",),
    "baseline": (),
}
ALWAYS_FITS = 1 << 24  # bytes. Smaller jobs do not pay for asking.


class TooLargeError(MemoryError, ValueError):
    """The arguments ask for more memory than there is."""


class MemoryBudget(NamedTuple):
    """In bytes."""

    limit: int
    held: int

    @property
    def free(self) -> int:
        return self.limit - self.held


def supported_instruction_sets() -> list[str]:
    features = _multiarray_umath.__cpu_features__
    return [name for name, needs in _REQUIRED_FEATURES.items() if all(map(features.get, needs))]


@functools.cache
def _core_quota() -> float:
    return load("proclimits").get_cpu_limit() or math.inf


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, _core_quota()))


@functools.cache
def _installed_memory() -> int:
    budget = load("proclimits").get_memory_budget()
    return budget.limit if budget else load("psutil").virtual_memory().total


def memory_budget() -> MemoryBudget:
    """The limit that leaves the least room: on memory itself, or on the address space (`ulimit -v`)."""
    held = load("psutil").Process().memory_info()
    budgets = [MemoryBudget(_installed_memory(), held.rss)]
    if os.name == "posix":
        resource = load("resource")
        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            budgets.append(MemoryBudget(cap, held.vms))
    return min(budgets, key=lambda budget: budget.free)


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse now what the system would otherwise grant, and later kill the process for."""
    if size > ALWAYS_FITS and size > (budget := memory_budget()).free:
        raise TooLargeError(
            f"{what} needs {size / 1e9:,.1f} GB, and this process may use {budget.limit / 1e9:,.1f} GB, "
            f"of which it holds {budget.held / 1e9:,.1f} GB. {advice}"
        )
