"""Run the jobs of the dense driver on Numba: under `prange` where that is safe, and serially elsewhere."""

from typing import Any

import numba
import numpy as np

from fastiou._backends.cython.common import BestJob, Kind, MatrixJob, PairedJob
from fastiou._backends.numba import layer, loops, variants
from fastiou._runtime import imports
from fastiou._runtime.types import Array

_WORK_PER_SLICE = 500_000_000
_ONE_SET = np.zeros(1, np.int64)
_compiled: dict[tuple[Any, ...], Any] = {}


def _variant(name: str, kind: Kind, mirrored: bool, parallel: bool, job: tuple[Any, ...]) -> Any:
    is_double, mirrored = job[-1].itemsize == 8, mirrored and not kind.is_symmetric
    key = name, kind.code, mirrored, parallel, is_double
    if key not in _compiled:
        with imports.fork_guard:
            if key not in _compiled:
                own = loops.loops_for(kind, is_double, mirrored)
                _compiled[key] = variants.compiled(getattr(own, name), own.source, parallel, job)
    return _compiled[key]


def _in_slices(loop: Any, job: tuple[Any, ...], units: int, work: float, threads: int) -> None:
    """Numba's loops cannot see Ctrl-C, so each call is kept short."""
    count = min(-(-units // threads), 1 + int(work // (_WORK_PER_SLICE * threads)))
    for part in range(count):
        loop(job, threads, units * part // count, units * (part + 1) // count)


def _run(name: str, kind: Kind, mirrored: bool, job: tuple[Any, ...], units: int, work: float, count: int) -> None:
    count = min(count, units, numba.config.NUMBA_NUM_THREADS)
    if count > 1 and layer.is_safe() and layer.in_use.acquire(blocking=False):
        try:
            _in_slices(_variant(name, kind, mirrored, True, job), job, units, work, count)
        finally:
            layer.in_use.release()
    elif units > 0:
        _in_slices(_variant(name, kind, mirrored, False, job), job, units, work, 1)


def _flat(rows: Array) -> Array:
    """Always read-only, because Numba would compile a writable array's loop separately."""
    flat = rows.reshape(-1)
    flat.flags.writeable = False
    return flat


def fill_matrices(job: MatrixJob, units: int, work: float, thread_count: int) -> None:
    sets = (_ONE_SET, _ONE_SET) if job.row_sets is None else (job.row_sets, job.column_sets)
    sizes = *job.out.shape[-2:], job.band
    arguments = (
        _flat(job.rows),
        _flat(job.columns),
        *sets,
        *sizes,
        job.out.dtype.type(job.kind.constant),
        job.out.reshape(-1),
    )
    _run("matrices", job.kind, job.mirrored, arguments, units, work, thread_count)


def fill_paired(job: PairedJob, work: float, thread_count: int) -> None:
    arguments = _flat(job.boxes_a), _flat(job.boxes_b), job.out.dtype.type(job.kind.constant), job.out.reshape(-1)
    _run("paired", job.kind, False, arguments, job.out.size, work, thread_count)


def fill_best(job: BestJob, order: Array | None, work: float, thread_count: int) -> None:
    """`order` puts neighbours into one block."""
    boxes = job.boxes if order is None else job.boxes.take(order, 0)
    arguments = _flat(boxes), _flat(job.others), boxes.dtype.type(job.kind.constant), job.partners, job.values
    _run("best", job.kind, True, arguments, -(-len(boxes) // loops.BLOCK), work, thread_count)
    if order is not None:
        job.partners[order], job.values[order] = job.partners.copy(), job.values.copy()
