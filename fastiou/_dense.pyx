"""From the door to the kernels for the dense overlaps: layout, the swap, threads and the backend.

Compiled for the same reason as the door.
"""

cimport numpy as cnp
from numpy cimport ndarray

from fastiou._inputs cimport Inputs, broadcast_shape, option

import math

import numpy as np

from fastiou import _cython, _inputs, _machine, _options, _threads

cnp.import_array()

cdef dict KINDS = _options.KINDS, USES_NUMBA = _options.USES_NUMBA, MAY_SWAP = _options.MAY_SWAP
cdef object fill_float32 = _cython.float32.fill_matrices, fill_float64 = _cython.float64.fill_matrices
cdef double SERIAL_WORK = 2 * _threads.WORK_PER_THREAD
cdef Py_ssize_t BAND, TILE
BAND, TILE = _cython.float32.UNIT_SHAPE

cdef enum:
    # Swap where rows are too short to keep the vectors busy. `bench/test_tuning.py` times it on and off.
    SWAP_WIDTH = 128
    SWAP_RATIO = 8
    SWAP_HEIGHT = 128
    # `best_match` runs its vectors along `boxes_a` from this many rows, and sorts them from this many columns.
    LANE_ROWS = 48
    SORT_COLUMNS = 384


cdef object numba_backend():
    return _threads.load("fastiou._numba.backend")


cdef object set_numbers(ndarray boxes, tuple batch):
    """For each matrix of a batch, which of the sets in `boxes` it uses."""
    own = (<object>boxes).shape[:boxes.ndim - 2]
    numbers = np.arange(math.prod(own), dtype=np.int64)
    return numbers if own == batch else np.broadcast_to(numbers.reshape(own), batch).flatten()


cdef ndarray checked_out(Inputs inputs, out, tuple shape, bint any_order):
    if not isinstance(out, ndarray):
        if not hasattr(out, "requires_grad"):
            raise TypeError(f"out must be an array or a tensor; got {type(out).__name__}")
        if out.requires_grad or not out.is_cpu or out.dtype.itemsize < 4:
            raise ValueError("a tensor passed as out must be a float32 or float64 CPU tensor without gradients")
    array = inputs.array(out, "out")
    if array.dtype != inputs.dtype:
        raise TypeError(f"out must have the result's dtype, {np.dtype(inputs.dtype)}; got {array.dtype}")
    if (<object>array).shape != shape:
        raise ValueError(f"out must have the result's shape, {shape}; got {(<object>array).shape}")
    if not cnp.PyArray_ISWRITEABLE(array):
        raise ValueError("out is read-only")
    if not (any_order or cnp.PyArray_IS_C_CONTIGUOUS(array)):
        raise ValueError("order='C' needs a C-contiguous out")
    return array


def pairwise(boxes_a, boxes_b, kind, fmt, inverted, order, out, backend, workers, /):
    cdef Inputs inputs = Inputs.__new__(Inputs)
    inputs.configure(fmt, inverted)
    chosen = option("kind", kind, KINDS)
    cdef bint any_order = option("order", order, MAY_SWAP), on_numba = option("backend", backend, USES_NUMBA)
    first, second = inputs.admit(boxes_a, "boxes_a"), inputs.admit(boxes_b, "boxes_b")
    cdef ndarray a = inputs.corners(first, "boxes_a"), b = inputs.corners(second, "boxes_b")

    cdef Py_ssize_t height = a.shape[a.ndim - 2], width = b.shape[b.ndim - 2]
    cdef double cells = <double>height * width
    cdef tuple batch = ()
    if a.ndim > 2 or b.ndim > 2:
        batch = broadcast_shape((<object>a).shape[:a.ndim - 2], (<object>b).shape[:b.ndim - 2], "boxes_a", "boxes_b")
        cells *= math.prod(batch)
    cdef double work = cells * <int>(<tuple>chosen)[3] * (1 if inputs.is_single() else 2)
    cdef bint swap = any_order and width < SWAP_WIDTH and height >= max(SWAP_HEIGHT, SWAP_RATIO * width)
    cdef bint small = work < SERIAL_WORK and workers is None
    threads = 1 if small else _threads.thread_count(workers, work)
    if not small and out is None:
        _machine.require_memory(
            int(cells) * a.itemsize, f"A result of shape {(*batch, height, width)}",
            "best_match and overlapping_pairs need no matrix.",
        )

    cdef ndarray result = None, target = None
    if out is not None:
        target = checked_out(inputs, out, (*batch, height, width), any_order)
        swap = not cnp.PyArray_IS_C_CONTIGUOUS(target)
        result = cnp.PyArray_SwapAxes(target, target.ndim - 1, target.ndim - 2) if swap else target
        a, b = [boxes.copy() if np.may_share_memory(boxes, target) else boxes for boxes in (a, b)]
    if swap:
        a, b, height, width = b, a, width, height
    cdef cnp.npy_intp[2] shape = [height, width]
    cdef bint in_place = out is not None and cnp.PyArray_ISCARRAY(result)
    if not in_place and batch:
        result = np.empty((*batch, height, width), inputs.dtype)
    elif not in_place:
        result = cnp.PyArray_EMPTY(2, shape, cnp.PyArray_TYPE(a), 0)

    cdef Py_ssize_t units = ((height + BAND - 1) // BAND) * ((width + TILE - 1) // TILE)
    row_sets = column_sets = None
    if batch and cells > 0:
        row_sets, column_sets = set_numbers(a, batch), set_numbers(b, batch)
        units *= len(row_sets)
    fill = fill_float32 if inputs.is_single() else fill_float64
    if on_numba:
        numba_backend().fill_matrices(chosen, swap, a, b, row_sets, column_sets, result, units, work, threads)
    elif cells > 0 and small:
        fill(chosen, swap, a, b, row_sets, column_sets, result, 0, units)
    elif cells > 0:
        _threads.run(fill, (chosen, swap, a, b, row_sets, column_sets, result), units, work, threads)

    if swap:
        result = cnp.PyArray_SwapAxes(result, result.ndim - 1, result.ndim - 2)
    if out is None:
        return inputs.output(result)
    if not in_place:
        target[...] = result
    if not isinstance(out, ndarray):  # autograd must learn that a tensor it may have saved has changed
        _threads.load("torch").autograd.graph.increment_version(out)
    return out


def paired(boxes_a, boxes_b, kind, fmt, inverted, backend, workers, /):
    cdef Inputs inputs = Inputs(fmt, inverted)
    chosen = option("kind", kind, KINDS)
    cdef bint on_numba = option("backend", backend, USES_NUMBA)
    first, second = inputs.admit(boxes_a, "boxes_a"), inputs.admit(boxes_b, "boxes_b")
    a, b, shape = _inputs.aligned(
        inputs.corners(first, "boxes_a"), inputs.corners(second, "boxes_b"), "boxes_a", "boxes_b"
    )
    result = np.empty(shape, inputs.dtype)
    count = result.size
    work = count * (16 + 2 * chosen.cost)  # unpacking two boxes outweighs the measure
    threads = _threads.thread_count(workers, work)
    if on_numba:
        numba_backend().fill_paired(chosen, a, b, result, work, threads)
    else:
        _threads.run(inputs.kernels.fill_paired, (chosen, a, b, result), count, work, threads)
    return inputs.output(result)


cpdef tuple best_partners(kernels, kind, boxes, ndarray a, ndarray b, bint on_numba=False, workers=1):
    """(partners, values) for corners `a` against `b`. `boxes` is `a` as admitted, which may have an index."""
    cdef cnp.npy_intp height = a.shape[0], width = b.shape[0]
    cdef ndarray partners = cnp.PyArray_EMPTY(1, &height, cnp.NPY_INT64, 0)
    cdef ndarray values = cnp.PyArray_ZEROS(1, &height, cnp.PyArray_TYPE(a), 0)
    work = height * width * kind.cost * (a.itemsize // 4)
    threads = _threads.thread_count(workers, work)
    sort = width >= SORT_COLUMNS and kind.lowest == 0
    if width == 0:
        partners.fill(-1)
    if on_numba:
        order = kernels.spatial_order(a) if sort and height >= LANE_ROWS else None
        numba_backend().best_partners(kind, a, order, b, partners, values, work, threads)
    elif height < LANE_ROWS and width > height:
        _threads.run(kernels.best_by_rows, (kind, a, b, partners, values), height, work, threads)
    elif width > 0:
        if type(boxes) is ndarray:
            index = kernels.Index(a, kind.angled, kernels.spatial_order(a) if sort else None)
        else:
            index = boxes._index(a.dtype.type)
        arguments = (kind, index, kernels.Index(b, kind.angled), partners, values)
        _threads.run(kernels.best_by_blocks, arguments, index.blocks, work, threads)
    return partners, values


def best_match(record, boxes_a, boxes_b, kind, fmt, inverted, backend, workers, /):
    cdef Inputs inputs = Inputs.__new__(Inputs)
    inputs.configure(fmt, inverted)
    chosen = option("kind", kind, KINDS)
    cdef bint on_numba = option("backend", backend, USES_NUMBA)
    first, second = inputs.admit(boxes_a, "boxes_a"), inputs.admit(boxes_b, "boxes_b")
    cdef ndarray a = inputs.corners(first, "boxes_a"), b = inputs.corners(second, "boxes_b")
    if a.ndim == 2 and b.ndim == 2:
        return inputs.outputs(record, *best_partners(inputs.kernels, chosen, first, a, b, on_numba, workers))
    batch = broadcast_shape((<object>a).shape[:a.ndim - 2], (<object>b).shape[:b.ndim - 2], "boxes_a", "boxes_b")
    shape = (*batch, a.shape[a.ndim - 2])
    _machine.require_memory(math.prod(shape) * (8 + a.itemsize), f"A result of shape {shape}", "Work in parts.")
    partners, values = np.empty(shape, np.int64), np.empty(shape, inputs.dtype)
    sets_a = np.broadcast_to(a, (*shape, 4))
    sets_b = np.broadcast_to(b, (*batch, b.shape[b.ndim - 2], 4))
    for image in np.ndindex(batch):
        rows = sets_a[image]
        partners[image], values[image] = best_partners(
            inputs.kernels, chosen, rows if type(first) is ndarray else first, rows, sets_b[image], on_numba, workers
        )
    return inputs.outputs(record, partners, values)
