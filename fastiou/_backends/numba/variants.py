"""Compile and cache a loop, serially or under `prange`."""

import hashlib
import types
from pathlib import Path
from typing import Any

import numba

from fastiou._backends.cython.common import SIZES

_OWN_SOURCES = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
loop: Any = None  # each variant has globals of its own, in which this is its loop


def _serial(job: Any, threads: int, start: int, stop: int) -> None:
    loop(job, start, stop)


def _parallel(job: Any, threads: int, start: int, stop: int) -> None:
    # One iteration a thread leaves Numba's own thread count alone.
    for part in numba.prange(threads):
        size, i = stop - start, numba.int64(part)
        loop(job, start + size * i // threads, start + size * (i + 1) // threads)


def compiled(chosen: Any, formula_source: str, parallel: bool, job: tuple[Any, ...]) -> Any:
    """Returns `variant(job, threads, start, stop)`."""
    template = _parallel if parallel else _serial
    variant = types.FunctionType(template.__code__, globals() | {"loop": chosen})
    # Numba's cache notices edits only to the file that defines the function, so all else that the code depends on is
    # in its name. That also gives each variant its own cache index: processes that fill one at once can mix it up.
    digest = hashlib.sha256(_OWN_SOURCES + repr(SIZES).encode() + formula_source.encode()).hexdigest()[:16]
    variant.__qualname__ = f"{template.__name__}_{chosen.__name__}_{job[-1].dtype}_{digest}"
    signature = (numba.typeof(job), *[numba.int64] * 3)
    options = {"nogil": True, "error_model": "numpy", "parallel": parallel}
    try:
        return numba.njit(signature, cache=True, **options)(variant)
    except (RuntimeError, OSError):  # nowhere to write a cache
        return numba.njit(signature, **options)(variant)
