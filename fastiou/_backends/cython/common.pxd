# What `common` offers the other compiled modules: the records that cross the boundary, sorting, and threads.

cimport cython
from libc.stdint cimport int64_t
from numpy cimport ndarray

# What reading boxes does about faults. Predictions are clamped and may be non-finite.
cdef enum Policy:
    STRICT, CLAMP, PREDICTED, UNCHECKED

# One thread's part in a job that `share` runs.
ctypedef struct Member:
    int number  # the caller's is 0
    void* scratch
    int64_t steps
    void* team
    bint is_stopped

ctypedef void (*UnitLoop)(const void* job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil


@cython.final
cdef class Kind:
    cdef readonly object measure, shape
    cdef readonly double constant
    cdef readonly int code, cost
    cdef readonly bint reads_aspect, zero_when_apart, meets_if_positive, is_symmetric


@cython.final
cdef class Loop:
    cdef void* function
    cdef readonly Py_ssize_t width, reference_width, result_width, cost


@cython.final
cdef class Reader:
    cdef readonly Loop keeping, clamping, ordering, faults, pullback, area
    cdef readonly dict kinds
    cdef readonly bint is_corners, has_sizes
    cdef readonly double limit


@cython.final
cdef class Unread:
    cdef readonly ndarray rows
    cdef readonly Reader reader
    cdef Policy policy
    cdef bint stays_in_format, was_read, is_faulty


@cython.final
cdef class MatrixJob:
    cdef readonly Kind kind
    cdef readonly bint mirrored
    cdef readonly object rows, columns
    cdef readonly ndarray row_sets, column_sets, out
    cdef readonly Py_ssize_t band


@cython.final
cdef class PairedJob:
    cdef readonly Kind kind
    cdef readonly object boxes_a, boxes_b
    cdef readonly ndarray out


@cython.final
cdef class BestJob:
    cdef readonly Kind kind
    cdef readonly bint by_rows
    cdef readonly object boxes, others, index
    cdef readonly ndarray partners, values


# The kernels of a small call, as C pointers: a call through Python would cost more than they do.
# They read the caller's own arrays, and return None for a faulty box, which the general way then names.
ctypedef struct SmallCalls:
    bint (*all_sound)(const void* corners, Py_ssize_t count) noexcept nogil
    object (*matrix_of_few)(Kind kind, Reader reader, ndarray boxes_a, ndarray boxes_b)
    object (*best_of_few)(Kind kind, Reader reader, ndarray boxes_a, ndarray boxes_b)
    object (*map_few)(Loop loop, Reader reader, ndarray boxes, Policy policy)
    object (*suppress_few)(Kind kind, Reader reader, double threshold, ndarray boxes, ndarray order)


cdef Loop new_loop(void* function, Py_ssize_t width, Py_ssize_t reference_width, Py_ssize_t result_width,
                   Py_ssize_t cost)
cdef int share(UnitLoop loop, const void* job, Py_ssize_t units, int threads, Py_ssize_t scratch_size) except -1
cdef bint is_interrupted(Member* member) noexcept nogil
cdef int64_t reserve(int64_t* total, int64_t count) noexcept nogil
cdef ndarray group_starts(const int64_t* groups, Py_ssize_t count, Py_ssize_t group_count)
cpdef ndarray grouped(ndarray order, ndarray groups, Py_ssize_t group_count)
cpdef object ranking(ndarray scores, object threshold)
cpdef tuple dense_ids(ndarray classes)
cdef bint has_depth(Py_ssize_t kernel_width) noexcept nogil


cdef inline bint must_stop(Member* member, int64_t steps) noexcept nogil:
    """Count a unit loop's work, and now and then look for Ctrl-C. On True the loop returns, and `share` raises."""
    member.steps += steps
    if member.steps < 1 << 20:
        return False
    member.steps, member.is_stopped = 0, is_interrupted(member)
    return member.is_stopped


cdef inline ndarray array_of(object boxes):
    """Of kernel rows or of `Unread` ones."""
    return (<Unread>boxes).rows if type(boxes) is Unread else <ndarray>boxes


cdef inline double reading_cost(object boxes) noexcept:
    """For each row, in the units of `threads`."""
    return (<Unread>boxes).reader.keeping.cost if type(boxes) is Unread else 0


cdef inline bint goes_by_rows(Py_ssize_t height, Py_ssize_t width) noexcept:
    """Whether `best_match` runs its vectors along the rows of the matrix. Each row then needs a reduction."""
    return width >= 6 * height + 16
