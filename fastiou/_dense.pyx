"""From the door to the kernels for the dense overlaps: layout, the swap, threads and the backend.

Compiled for the same reason as the door.
"""

cimport numpy as cnp
from numpy cimport ndarray

from fastiou._cython.entry cimport Entry
from fastiou._inputs cimport Inputs, broadcast_shape, entry_for, option

import math
import sys

import numpy as np

from fastiou import _cython, _inputs, _machine, _options, _imports, _threads

cnp.import_array()

cdef dict KINDS = _options.KINDS, USES_NUMBA = _options.USES_NUMBA, MAY_SWAP = _options.MAY_SWAP
cdef object DEFAULT_ORDER = sys.intern("A"), DEFAULT_BACKEND = sys.intern("auto")
cdef object DEFAULT_FMT = sys.intern("xyxy"), DEFAULT_INVERTED = sys.intern("raise")
cdef double SERIAL_WORK = 2 * _threads.WORK_PER_THREAD, WORK_PER_SLICE = _threads.WORK_PER_SLICE
cdef Py_ssize_t BAND, TILE, BLOCK = _cython.float32.block_size
BAND, TILE = _cython.float32.UNIT_SHAPE

cdef enum:
    # Swap where rows are too short to keep the vectors busy. `bench/test_tuning.py` times it on and off.
    SWAP_WIDTH = 64
    SWAP_RATIO = 8
    SWAP_HEIGHT = 128
    FEW_CELLS = 32768  # not worth releasing the GIL for
    # `best_match` runs its vectors along rows of this many blocks, and sorts when both sides have this many boxes.
    LONG_ROWS = 8
    SORT_FROM = 400


cdef object numba_backend():
    return _imports.load("fastiou._numba.backend")


cdef double work_of(tuple kind, ndarray example, double pairs, double boxes) except -1:
    """In the units of `_threads`. Unpacking a box costs as much as four IoUs."""
    return (pairs * <int>kind[3] + 8 * boxes) * (cnp.PyArray_ITEMSIZE(example) // 4)


cdef int thread_count(workers, double work) except -1:
    return 1 if workers is None and work < SERIAL_WORK else _threads.thread_count(workers, work)


cdef int run(kernel, tuple arguments, Py_ssize_t units, double work, int threads) except -1:
    if work > WORK_PER_SLICE:
        _threads.run(kernel, arguments, units, work, threads)
    elif units > 0:
        kernel(*(arguments + (threads, 0, units)))
    return 0


cdef tuple batch_of(ndarray a, ndarray b):
    return broadcast_shape((<object>a).shape[:a.ndim - 2], (<object>b).shape[:b.ndim - 2], "boxes_a", "boxes_b")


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


cdef struct Plan:
    bint swapped
    bint on_numba
    Py_ssize_t height, width  # as computed, so after any swap


cdef int fill(Inputs inputs, tuple kind, Plan plan, ndarray rows, ndarray columns, tuple batch, workers,
              ndarray result) except -1:
    """Fill the C-contiguous (*batch, height, width)."""
    cdef int code = kind[1] if plan.swapped else kind[0]
    cdef bint angled = kind[4] is True
    cdef Py_ssize_t cells = cnp.PyArray_SIZE(result)
    if 0 < cells < FEW_CELLS and workers is None and not plan.on_numba and not batch:
        inputs.entry().fill_matrix(code, angled, cnp.PyArray_DATA(rows), plan.height, cnp.PyArray_DATA(columns),
                                   plan.width, cnp.PyArray_DATA(result))
        return 0
    cdef double work = work_of(kind, rows, cells, plan.height + plan.width)
    cdef int threads = thread_count(workers, work)
    row_sets = column_sets = None
    cdef Py_ssize_t band = BAND, strips = (plan.width + TILE - 1) // TILE if cells else 0
    if batch and cells:
        row_sets, column_sets = set_numbers(rows, batch), set_numbers(columns, batch)
        strips *= len(row_sets)
    # Threads need enough units to finish together, but each unit unpacks its columns anew.
    while threads > 1 and band > 16 and strips * ((plan.height + band - 1) // band) < 12 * threads:
        band //= 2
    cdef Py_ssize_t units = strips * ((plan.height + band - 1) // band)
    arguments = (code, angled, kind[2] == 0, rows, columns, row_sets, column_sets, band, result)
    if plan.on_numba:
        numba_backend().fill_matrices(*arguments, units, work, threads)
    else:
        run(inputs.kernels.fill_matrices, arguments, units, work, threads)
    return 0


cdef ndarray new_result(ndarray example, Plan plan, tuple batch):
    cdef cnp.npy_intp[2] shape = [plan.height, plan.width]
    if batch or <double>plan.height * plan.width > 1 << 21:
        sides = (plan.width, plan.height) if plan.swapped else (plan.height, plan.width)
        size = math.prod(batch + sides) * example.itemsize
        if size > 1 << 24:
            advice = "best_match and overlapping_pairs need no matrix."
            _machine.require_memory(size, f"A result of shape {batch + sides}", advice)
        return np.empty((*batch, plan.height, plan.width), example.dtype)
    return cnp.PyArray_SimpleNew(2, shape, cnp.PyArray_TYPE(example))


cdef inline ndarray transposed(ndarray matrices):
    return cnp.PyArray_SwapAxes(matrices, matrices.ndim - 1, matrices.ndim - 2)


cdef inline bint is_few_rows(boxes, int typenum) noexcept:
    return (type(boxes) is ndarray and cnp.PyArray_TYPE(<ndarray>boxes) == typenum and (<ndarray>boxes).ndim == 2
            and (<ndarray>boxes).shape[1] == 4 and 0 < (<ndarray>boxes).shape[0] < SWAP_HEIGHT
            and cnp.PyArray_ISCARRAY_RO(<ndarray>boxes))


cdef object small_matrix(tuple kind, boxes_a, boxes_b):
    """The usual small call, or None for any other. No other thread can run meanwhile, so it needs no views."""
    cdef int typenum = cnp.NPY_FLOAT32 if is_few_rows(boxes_a, cnp.NPY_FLOAT32) else cnp.NPY_FLOAT64
    if not (is_few_rows(boxes_a, typenum) and is_few_rows(boxes_b, typenum)):
        return None
    cdef const Entry* entry = entry_for(typenum == cnp.NPY_FLOAT32)
    cdef const void* a = cnp.PyArray_DATA(<ndarray>boxes_a)
    cdef const void* b = cnp.PyArray_DATA(<ndarray>boxes_b)
    cdef cnp.npy_intp[2] shape = [(<ndarray>boxes_a).shape[0], (<ndarray>boxes_b).shape[0]]
    if not (entry.all_sound(a, shape[0]) and entry.all_sound(b, shape[1])):
        return None
    cdef ndarray result = cnp.PyArray_SimpleNew(2, shape, typenum)
    entry.fill_matrix(kind[0], kind[4] is True, a, shape[0], b, shape[1], cnp.PyArray_DATA(result))
    return result


def pairwise(boxes_a, boxes_b, kind, fmt, inverted, order, out, backend, workers, /):
    cdef tuple chosen = <tuple>option("kind", kind, KINDS)
    if (fmt is DEFAULT_FMT and inverted is DEFAULT_INVERTED and order is DEFAULT_ORDER and out is None
            and backend is DEFAULT_BACKEND and workers is None):
        matrix = small_matrix(chosen, boxes_a, boxes_b)
        if matrix is not None:
            return matrix
    cdef Inputs inputs = Inputs.__new__(Inputs)
    inputs.configure(fmt, inverted)
    cdef bint any_order = order is DEFAULT_ORDER or option("order", order, MAY_SWAP)
    cdef bint on_numba = backend is not DEFAULT_BACKEND and option("backend", backend, USES_NUMBA)
    first, second = inputs.admit(boxes_a, "boxes_a"), inputs.admit(boxes_b, "boxes_b")
    cdef ndarray a = inputs.corners(first, "boxes_a"), b = inputs.corners(second, "boxes_b"), target = None, result
    cdef Py_ssize_t height = a.shape[a.ndim - 2], width = b.shape[b.ndim - 2]
    cdef tuple batch = () if a.ndim == b.ndim == 2 else batch_of(a, b)

    cdef bint swap = any_order and width < SWAP_WIDTH and height >= max(SWAP_HEIGHT, SWAP_RATIO * width)
    if out is not None:
        target = checked_out(inputs, out, (*batch, height, width), any_order)
        swap = not cnp.PyArray_IS_C_CONTIGUOUS(target)
        target = transposed(target) if swap else target
        a, b = [boxes.copy() if np.may_share_memory(boxes, target) else boxes for boxes in (a, b)]
    if swap:
        a, b, height, width = b, a, width, height
    cdef Plan plan = Plan(swap, on_numba, height, width)
    result = target if out is not None and cnp.PyArray_ISCARRAY(target) else new_result(a, plan, batch)
    fill(inputs, chosen, plan, a, b, batch, workers, result)

    if out is None:
        return inputs.output(transposed(result) if swap else result)
    if result is not target:
        target[...] = result
    if not isinstance(out, ndarray):  # autograd must learn that a tensor it may have saved has changed
        sys.modules["torch"].autograd.graph.increment_version(out)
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
    work = work_of(<tuple>chosen, a, count, 2 * count)
    threads = thread_count(workers, work)
    if on_numba:
        numba_backend().fill_paired(chosen, a, b, result, work, threads)
    else:
        run(inputs.kernels.fill_paired, (chosen, a, b, result), count, work, threads)
    return inputs.output(result)


cpdef tuple best_partners(kernels, kind, boxes, ndarray a, ndarray b, bint on_numba=False, workers=1):
    """(partners, values) for corners `a` against `b`. `boxes` is `a` as admitted, which may have an index."""
    cdef cnp.npy_intp height = a.shape[0], width = b.shape[0]
    cdef ndarray partners = cnp.PyArray_EMPTY(1, &height, cnp.NPY_INT64, 0)
    cdef ndarray values = cnp.PyArray_EMPTY(1, &height, cnp.PyArray_TYPE(a), 0)
    cdef double work = work_of(<tuple>kind, a, <double>height * width, height + width)
    cdef int threads = thread_count(workers, work)
    cdef bint by_rows, sort = width >= SORT_FROM <= height and kind.lowest == 0
    if width == 0:
        partners.fill(-1)
        values.fill(0)
    if on_numba:
        order = kernels.spatial_order(a) if sort else None
        numba_backend().best_partners(kind, a, order, b, partners, values, work, threads)
    elif width > 0:
        by_rows = height <= BLOCK // 2 and width >= LONG_ROWS * BLOCK
        index = None
        if type(boxes) is not ndarray:
            index = boxes._index(a.dtype.type)
        elif sort:
            index = kernels.Index(a, kind.angled, kernels.spatial_order(a))
        units = height if by_rows else (height + BLOCK - 1) // BLOCK
        run(kernels.fill_best, (kind, by_rows, a, index, b, partners, values), units, work, threads)
    return partners, values


def best_match(record, boxes_a, boxes_b, kind, fmt, inverted, backend, workers, /):
    cdef Inputs inputs = Inputs.__new__(Inputs)
    inputs.configure(fmt, inverted)
    chosen = option("kind", kind, KINDS)
    cdef bint on_numba = option("backend", backend, USES_NUMBA)
    first, second = inputs.admit(boxes_a, "boxes_a"), inputs.admit(boxes_b, "boxes_b")
    cdef ndarray a = inputs.corners(first, "boxes_a"), b = inputs.corners(second, "boxes_b")
    if a.ndim == 2 and b.ndim == 2:
        return inputs.record(record, best_partners(inputs.kernels, chosen, first, a, b, on_numba, workers))
    batch = batch_of(a, b)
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
