"""The dense overlaps: layout, the swap, threads and the backend. Compiled, because a small call is all overhead."""

cimport numpy as cnp
from numpy cimport ndarray

from fastiou._arguments.inputs cimport Inputs, inputs_for, option
from fastiou._backends.cython.arrays cimport length, row_count, row_width, steps_of
from fastiou._backends.cython.common cimport (
    BestJob,
    Kind,
    MatrixJob,
    PairedJob,
    array_of,
    goes_by_rows,
    reading_cost,
)
from fastiou._backends.cython.sizes cimport BAND, FEW_BOXES, TILE
from fastiou._drivers.small cimport small_overlaps
from fastiou._runtime.eager cimport is_tensor, tensor_from, view_of
from fastiou._runtime.threads cimport thread_count

import math
import sys

import numpy as np

from fastiou._arguments import broadcasting, options
from fastiou._backends.cython import tables
from fastiou._runtime import imports, machine, threads
from fastiou._runtime.image_loop import for_each_image

cnp.import_array()

cdef dict USES_NUMBA = options.USES_NUMBA, MAY_SWAP = options.MAY_SWAP
cdef object DEFAULT_ORDER = sys.intern("A"), DEFAULT_BACKEND = sys.intern("auto")
cdef object DEFAULT_INVERTED = sys.intern("raise"), NEW_TUPLE = tuple.__new__
cdef object KERNELS_32 = tables.KERNELS[False], KERNELS_64 = tables.KERNELS[True]

cdef enum:
    # Swap where rows are too short to keep the vectors busy. `bench/test_tuning.py` times it on and off.
    SWAP_WIDTH = 64
    SWAP_RATIO = 8
    SWAP_HEIGHT = FEW_BOXES + 1
    SORT_FROM = 400  # `best_match` sorts when both sides have this many boxes


cdef object numba_backend():
    return imports.load("fastiou._backends.numba.backend")


cdef inline object kernels_for(ndarray boxes):
    return KERNELS_32 if cnp.PyArray_ITEMSIZE(boxes) == 4 else KERNELS_64


cdef double work_of(Kind kind, a, b, double pairs) except -1:
    """In the units of `threads`. Unpacking a box costs about a unit for each of its numbers."""
    cdef double work = pairs * kind.cost
    work += row_count(array_of(a)) * (row_width(array_of(a)) + reading_cost(a))
    work += row_count(array_of(b)) * (row_width(array_of(b)) + reading_cost(b))
    return work * (cnp.PyArray_ITEMSIZE(array_of(a)) // 4)


cdef inline Py_ssize_t set_size(ndarray boxes) noexcept:
    return boxes.shape[boxes.ndim - 2]


cdef inline object checked_workers(workers):
    return None if workers is None else options.checked_workers(workers)


cdef inline bint uses_numba(backend) except -1:
    """The boxes are then read on one thread, as ours would compete with Numba's."""
    return backend is not DEFAULT_BACKEND and option("backend", backend, USES_NUMBA)


cdef inline object read_against(Inputs inputs, boxes, str name, other, bint may_defer):
    """Against a few others, a pass of its own over a long side would take as long as the measure does."""
    if may_defer and type(other) is ndarray and (<ndarray>other).ndim == 2 and length(<ndarray>other) <= BAND:
        return inputs.checked_in_kernel(boxes, name)
    return inputs.checked(boxes, name)


cdef tuple batch_of(ndarray a, ndarray b):
    first, second = (<object>a).shape[:a.ndim - 2], (<object>b).shape[:b.ndim - 2]
    return first if first == second else broadcasting.broadcast_shape(first, second, "boxes_a", "boxes_b")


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


cdef int fill(Kind kind, Plan plan, rows, columns, tuple batch, workers, ndarray result) except -1:
    """Fill the C-contiguous (*batch, height, width)."""
    cdef Py_ssize_t cells = cnp.PyArray_SIZE(result)
    cdef MatrixJob job = MatrixJob.__new__(MatrixJob)
    job.kind, job.mirrored, job.rows, job.columns, job.out, job.band = kind, plan.swapped, rows, columns, result, BAND
    cdef double work = work_of(kind, rows, columns, cells)
    cdef int count = thread_count(workers, work)
    cdef Py_ssize_t strips = steps_of(plan.width, TILE) if cells else 0
    if batch and cells:
        job.row_sets, job.column_sets = set_numbers(rows, batch), set_numbers(columns, batch)
        strips *= len(job.row_sets)
    # Threads need enough units to finish together, but each unit unpacks its columns anew.
    while count > 1 and job.band > 16 and strips * steps_of(plan.height, job.band) < 12 * count:
        job.band //= 2
    cdef Py_ssize_t units = strips * steps_of(plan.height, job.band)
    if plan.on_numba:
        numba_backend().fill_matrices(job, units, work, count)
    elif units > 0:
        kernels_for(result).fill_matrices(job, units, count)
    return 0


cdef ndarray new_result(ndarray example, Plan plan, tuple batch):
    cdef cnp.npy_intp[2] shape = [plan.height, plan.width]
    if batch or <double>plan.height * plan.width > 1 << 21:
        sides = (plan.width, plan.height) if plan.swapped else (plan.height, plan.width)
        size = math.prod(batch + sides) * example.itemsize
        if size > 1 << 24:
            advice = "best_match and overlapping_pairs need no matrix."
            machine.require_memory(size, f"A result of shape {batch + sides}", advice)
        return np.empty((*batch, plan.height, plan.width), example.dtype)
    return cnp.PyArray_SimpleNew(2, shape, cnp.PyArray_TYPE(example))


cdef inline ndarray transposed(ndarray matrices):
    return cnp.PyArray_SwapAxes(matrices, matrices.ndim - 1, matrices.ndim - 2)


cdef inline bint are_defaults(inverted, backend, workers) noexcept:
    return inverted is DEFAULT_INVERTED and backend is DEFAULT_BACKEND and workers is None


def pairwise(boxes_a, boxes_b, kind, fmt, inverted, order, out, backend, workers, /):
    if out is None and order is DEFAULT_ORDER and are_defaults(inverted, backend, workers):
        matrix = small_overlaps(boxes_a, boxes_b, kind, fmt, False)
        if matrix is not None:
            return matrix
        if is_tensor(boxes_a) and is_tensor(boxes_b):  # the public function has found that nothing is recorded
            a, b = view_of(boxes_a), view_of(boxes_b)
            if a is not None and b is not None:
                return tensor_from(pairwise(a, b, kind, fmt, inverted, order, out, backend, workers))
    cdef bint on_numba = uses_numba(backend)
    cdef Inputs inputs = inputs_for(fmt, inverted, 1 if on_numba else workers)
    cdef Kind chosen = inputs.kind(kind)
    cdef bint any_order = order is DEFAULT_ORDER or option("order", order, MAY_SWAP)
    first, second = inputs.admit(boxes_a, "boxes_a"), inputs.admit(boxes_b, "boxes_b")
    cdef bint may_defer = out is None and not on_numba  # bad boxes must leave `out` as it was
    a = read_against(inputs, first, "boxes_a", second, may_defer)
    b = read_against(inputs, second, "boxes_b", first, may_defer)
    cdef ndarray target = None, result
    cdef Py_ssize_t height = set_size(array_of(a)), width = set_size(array_of(b))
    cdef tuple batch = () if array_of(a).ndim == array_of(b).ndim == 2 else batch_of(a, b)

    cdef bint swap = any_order and width < SWAP_WIDTH and height >= max(SWAP_HEIGHT, SWAP_RATIO * width)
    if out is not None:
        target = checked_out(inputs, out, (*batch, height, width), any_order)
        swap = not cnp.PyArray_IS_C_CONTIGUOUS(target)
        target = transposed(target) if swap else target
        a, b = [boxes.copy() if np.may_share_memory(boxes, target) else boxes for boxes in (a, b)]
    if swap:
        a, b, height, width = b, a, width, height
    cdef Plan plan = Plan(swap, on_numba, height, width)
    result = target if out is not None and cnp.PyArray_ISCARRAY(target) else new_result(array_of(a), plan, batch)
    fill(chosen, plan, a, b, batch, checked_workers(workers), result)

    if out is None:
        return inputs.output(transposed(result) if swap else result)
    if result is not target:
        target[...] = result
    if not isinstance(out, ndarray):  # autograd must learn that a tensor it may have saved has changed
        sys.modules["torch"].autograd.graph.increment_version(out)
    return out


cpdef ndarray paired_values(Kind kind, a, b, bint on_numba=False, workers=1):
    shape = (<object>array_of(a)).shape[:array_of(a).ndim - 1]
    if not cnp.PyArray_SAMESHAPE(array_of(a), array_of(b)):
        a, b, shape = broadcasting.aligned(a, b, "boxes_a", "boxes_b")
    cdef PairedJob job = PairedJob.__new__(PairedJob)
    job.kind, job.boxes_a, job.boxes_b, job.out = kind, a, b, np.empty(shape, array_of(a).dtype)
    cdef double work = work_of(kind, a, b, 2 * cnp.PyArray_SIZE(job.out))  # lanes are slower than blocks
    if on_numba:
        numba_backend().fill_paired(job, work, thread_count(workers, work))
    else:
        kernels_for(job.out).fill_paired(job, thread_count(workers, work))
    return job.out


def paired(boxes_a, boxes_b, kind, fmt, inverted, backend, workers, /):
    cdef bint on_numba = uses_numba(backend)
    cdef Inputs inputs = inputs_for(fmt, inverted, 1 if on_numba else workers)
    cdef Kind chosen = inputs.kind(kind)
    first, second = inputs.admit(boxes_a, "boxes_a"), inputs.admit(boxes_b, "boxes_b")
    if not on_numba and type(first) is ndarray and type(second) is ndarray and cnp.PyArray_SAMESHAPE(first, second):
        a, b = inputs.checked_in_kernel(first, "boxes_a"), inputs.checked_in_kernel(second, "boxes_b")
    else:
        a, b = inputs.checked(first, "boxes_a"), inputs.checked(second, "boxes_b")
    return inputs.output(paired_values(chosen, a, b, on_numba, checked_workers(workers)))


cpdef tuple best_partners(Kind kind, admitted, a, b, bint on_numba=False, workers=1):
    cdef cnp.npy_intp height = length(array_of(a)), width = length(array_of(b))
    cdef BestJob job = BestJob.__new__(BestJob)
    job.kind, job.boxes, job.others = kind, a, b
    job.partners = cnp.PyArray_EMPTY(1, &height, cnp.NPY_INT64, 0)
    job.values = cnp.PyArray_EMPTY(1, &height, cnp.PyArray_TYPE(array_of(a)), 0)
    cdef double work = work_of(kind, a, b, 1.4 * height * width)
    cdef int count = thread_count(workers, work)
    cdef bint sort = width >= SORT_FROM <= height and kind.zero_when_apart
    if width == 0 or height == 0:
        job.partners.fill(-1)
        job.values.fill(0)
    elif on_numba:
        numba_backend().fill_best(job, kernels_for(a).spatial_order(a) if sort else None, work, count)
    else:
        job.by_rows = not sort and goes_by_rows(height, width)
        if type(admitted) is not ndarray and not job.by_rows:
            job.index = admitted._index(job.values.dtype.type)
        elif sort:
            job.index = kernels_for(a).Index(a, kind.reads_aspect, kernels_for(a).spatial_order(a), None, workers)
        kernels_for(job.values).fill_best(job, count)
    return job.partners, job.values


def best_match(record, boxes_a, boxes_b, kind, fmt, inverted, backend, workers, /):
    if are_defaults(inverted, backend, workers):
        best = small_overlaps(boxes_a, boxes_b, kind, fmt, True)
        if best is not None:
            return NEW_TUPLE(record, best)
    cdef bint on_numba = uses_numba(backend)
    cdef Inputs inputs = inputs_for(fmt, inverted, 1 if on_numba else workers)
    cdef Kind chosen = inputs.kind(kind)
    first, second = inputs.admit(boxes_a, "boxes_a"), inputs.admit(boxes_b, "boxes_b")
    a = read_against(inputs, first, "boxes_a", second, not on_numba)
    b = read_against(inputs, second, "boxes_b", first, not on_numba)
    if array_of(a).ndim == 2 and array_of(b).ndim == 2:
        return inputs.record(record, best_partners(chosen, first, a, b, on_numba, checked_workers(workers)))
    return inputs.record(record, best_by_image(chosen, first, a, b, on_numba, checked_workers(workers)))


def best_by_image(Kind kind, admitted, ndarray a, ndarray b, bint on_numba, workers, /):
    batch = batch_of(a, b)
    shape = (*batch, a.shape[a.ndim - 2])
    machine.require_memory(math.prod(shape) * (8 + a.itemsize), f"A result of shape {shape}", "Work in parts.")
    partners, values = np.empty(shape, np.int64), np.empty(shape, a.dtype)
    sets_a = np.broadcast_to(a, (*shape, row_width(a)))
    sets_b = np.broadcast_to(b, (*batch, b.shape[b.ndim - 2], row_width(b)))
    places = list(np.ndindex(batch))
    work = <double>set_size(a) * (set_size(b) * kind.cost + row_width(a))
    across = 1 if on_numba else threads.image_threads(workers, len(places), work)
    if across < thread_count(workers, work):  # too few images to fill the cores that each could use
        across = 1
    within = 1 if across > 1 else workers

    def one_image(number):
        place = places[number]
        rows = sets_a[place]
        partners[place], values[place] = best_partners(
            kind, rows if type(admitted) is ndarray else admitted, rows, sets_b[place], on_numba, within
        )

    for_each_image(one_image, len(places), across)
    return partners, values
