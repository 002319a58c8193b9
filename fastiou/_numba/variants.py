"""Compile and cache a loop for one measure and dtype, serially or under `prange`."""

import hashlib
from pathlib import Path
from typing import Any

import numba

from fastiou import _formulas, _primitives, _records
from fastiou._numba import loops

# Numba's cache notices edits only to the file that defines the compiled function, and freezes the globals that it
# reads. So a digest of every source and constant that goes into a loop is part of the function's name.
_FILES = [Path(str(module.__file__)) for module in (_records, _primitives, _formulas)]
_FILES += sorted(Path(__file__).parent.glob("*.py"))
_CONSTANTS = {name: value for name, value in vars(loops).items() if name.isupper()}
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, _FILES)) + repr(_CONSTANTS).encode()).hexdigest()[:12]


def compiled(loop: Any, code: int, angled: bool, parallel: bool, job: tuple[Any, ...]) -> Any:
    """Returns `variant(job, threads, start, stop)`."""

    def serial_variant(job: Any, threads: int, start: int, stop: int) -> None:
        loop(code, angled, job, start, stop)

    def parallel_variant(job: Any, threads: int, start: int, stop: int) -> None:
        # One iteration a thread leaves Numba's own thread count alone.
        for part in numba.prange(threads):
            size, i = stop - start, numba.int64(part)
            loop(code, angled, job, start + size * i // threads, start + size * (i + 1) // threads)

    variant = parallel_variant if parallel else serial_variant
    # A cache index of its own for each variant: processes that fill one index at once can mix its entries up.
    variant.__qualname__ = f"{variant.__name__}_{loop.__name__}_{code}_{angled}_{job[-1].dtype}_{_SOURCES}"
    signature = (numba.typeof(job), *[numba.int64] * 3)
    options = {"nogil": True, "error_model": "numpy", "parallel": parallel}
    try:
        return numba.njit(signature, cache=True, **options)(variant)
    except (RuntimeError, OSError):  # nowhere to write a cache
        return numba.njit(signature, **options)(variant)
