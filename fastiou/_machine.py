"""What this process may use: memory, cores and vector instructions."""

import functools
import math
import os

from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

# Fastest first. NumPy reports a feature only where the operating system saves its registers.
_REQUIRED_FEATURES = {
    "avx512": ("AVX512F", "AVX512VL", "AVX512DQ", "AVX512BW"),
    "avx2": ("AVX2",),
    "baseline": (),
}
_ALWAYS_FITS = 1 << 24  # bytes


class TooLargeError(MemoryError, ValueError):
    """The arguments ask for more memory than there is."""


def supported_instruction_sets() -> list[str]:
    features = _multiarray_umath.__cpu_features__
    return [name for name, needs in _REQUIRED_FEATURES.items() if all(map(features.get, needs))]


def _container_limit(*files: str) -> list[int]:
    """The numbers in a control group's limit files. Empty where there is no limit."""
    words = []
    try:
        for name in files:
            with open(f"/sys/fs/cgroup/{name}") as file:
                words += file.read().split()
    except OSError:
        return []
    return [int(word) for word in words] if all(map(str.isdigit, words)) else []


@functools.cache
def _core_quota() -> float:
    quota = _container_limit("cpu.max") or _container_limit("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return math.ceil(quota[0] / quota[1]) if quota else math.inf


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(cores, _core_quota()))


@functools.cache
def _installed_memory() -> int:
    limits = _container_limit("memory.max") or _container_limit("memory/memory.limit_in_bytes")
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


def usable_memory() -> int:
    """In bytes."""
    if os.name == "nt":  # Windows does not overcommit, so there the allocation itself fails at once
        return 1 << 47
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _installed_memory() if cap == resource.RLIM_INFINITY else min(cap, _installed_memory())


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse now what the kernel would otherwise grant, and later kill the process for."""
    if size > _ALWAYS_FITS and size > usable_memory():
        raise TooLargeError(
            f"{what} needs {size / 1e9:,.1f} GB, and this process may use {usable_memory() / 1e9:,.1f} GB. {advice}"
        )
