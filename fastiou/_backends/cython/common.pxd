# What `common` offers the other compiled modules: the records that cross the boundary, sorting, and threads.

cimport cython
from libc.stdint cimport int64_t
from numpy cimport ndarray

# What reading boxes does about faults. Predictions are clamped and may be non-finite.
cdef enum Policy:
    STRICT, CLAMP, PREDICTED, UNCHECKED

ctypedef void (*UnitLoop)(const void* job, Py_ssize_t start, Py_ssize_t stop, void* scratch) noexcept nogil


@cython.final
cdef class Kind:
    cdef readonly object measure, shape
    cdef readonly double constant
    cdef readonly int code, cost
    cdef readonly bint reads_aspect, zero_when_apart, meets_if_positive, is_symmetric


@cython.final
cdef class Loop:
    cdef void* function
    cdef readonly Py_ssize_t width, reference_width, result_width


@cython.final
cdef class Reader:
    cdef readonly Loop keeping, clamping, ordering, faults, pullback
    cdef readonly bint is_corners, has_sizes
    cdef readonly double limit


@cython.final
cdef class MatrixJob:
    cdef readonly Kind kind
    cdef readonly bint mirrored
    cdef readonly ndarray rows, columns, row_sets, column_sets, out
    cdef readonly Py_ssize_t band


@cython.final
cdef class PairedJob:
    cdef readonly Kind kind
    cdef readonly ndarray boxes_a, boxes_b, out


@cython.final
cdef class BestJob:
    cdef readonly Kind kind
    cdef readonly bint by_rows
    cdef readonly ndarray boxes, others, partners, values
    cdef readonly object index


# The two kernels of a small call, as C pointers: a call through Python would cost more than they do.
ctypedef struct SmallCalls:
    bint (*all_sound)(const void* corners, Py_ssize_t count) noexcept nogil
    void (*fill_matrix)(Kind kind, ndarray rows, ndarray columns, bint mirrored, ndarray out) noexcept


cdef Loop new_loop(void* function, Py_ssize_t width, Py_ssize_t reference_width, Py_ssize_t result_width)
cdef int share(UnitLoop loop, const void* job, Py_ssize_t scratch_size, int threads, Py_ssize_t start,
               Py_ssize_t stop) except -1
cdef ndarray group_starts(const int64_t* groups, Py_ssize_t count, Py_ssize_t group_count)
cpdef object ranking(ndarray scores, object threshold)
cpdef tuple dense_ids(ndarray classes)
cdef bint has_depth(Py_ssize_t kernel_width) noexcept nogil
cpdef ndarray spatial_order(ndarray boxes, ndarray groups=*, Py_ssize_t group_count=*)
