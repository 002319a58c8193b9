"""Run Numba's loops for `_dense`: under `prange` where that is safe, and serially elsewhere."""

from typing import Any

import numba
import numpy as np

from fastiou import _imports, _threads
from fastiou._numba import layer, loops, variants
from fastiou._records import Kind
from fastiou._types import Array

_ONE_SET = np.zeros(1, np.int64)
_compiled: dict[tuple[Any, ...], Any] = {}


def _variant(loop: Any, code: int, angled: bool, parallel: bool, job: tuple[Any, ...]) -> Any:
    key = loop, code, parallel, job[-1].itemsize
    if key not in _compiled:
        with _imports.fork_guard:
            _compiled[key] = _compiled.get(key) or variants.compiled(loop, code, angled, parallel, job)
    return _compiled[key]


def _run(loop: Any, code: int, angled: bool, job: tuple[Any, ...], units: int, work: float, threads: int) -> None:
    threads = min(threads, units, numba.config.NUMBA_NUM_THREADS)
    if threads > 1 and layer.is_safe() and layer.in_use.acquire(blocking=False):
        try:
            _threads.run(_variant(loop, code, angled, True, job), (job,), units, work, threads)
        finally:
            layer.in_use.release()
    elif units > 0:
        _threads.run(_variant(loop, code, angled, False, job), (job,), units, work, 1)


def _flat(corners: Array) -> Array:
    """Always read-only, because Numba would compile a writable array's loop separately."""
    flat = corners.reshape(-1)
    flat.flags.writeable = False
    return flat


def fill_matrices(
    code: int,
    angled: bool,
    local: bool,
    rows: Array,
    columns: Array,
    row_sets: Array | None,
    column_sets: Array | None,
    band: int,
    out: Array,
    units: int,
    work: float,
    threads: int,
) -> None:
    sets = (_ONE_SET, _ONE_SET) if row_sets is None else (row_sets, column_sets)
    job = (_flat(rows), _flat(columns), *sets, *out.shape[-2:], band, local, out.reshape(-1))
    _run(loops.matrices, code, angled, job, units, work, threads)


def fill_paired(kind: Kind, a: Array, b: Array, out: Array, work: float, threads: int) -> None:
    _run(loops.paired, kind.code, kind.angled, (_flat(a), _flat(b), out.reshape(-1)), out.size, work, threads)


def best_partners(
    kind: Kind, a: Array, order: Array | None, b: Array, partners: Array, values: Array, work: float, threads: int
) -> None:
    job = (_flat(a if order is None else a.take(order, 0)), _flat(b), kind.lowest == 0, partners, values)
    _run(loops.best, kind.code, kind.angled, job, -(-len(a) // loops.BLOCK) if len(b) else 0, work, threads)
    if order is not None:
        partners[order], values[order] = partners.copy(), values.copy()
