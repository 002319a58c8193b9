# The records that drivers hand to the kernels of both backends. `common.pyi` says what their fields mean.

SIZES = {
    "CHUNK": CHUNK, "BAND": BAND, "TILE": TILE, "PITCH": PITCH, "BLOCK": BLOCK, "LANES": LANES,
    "MISSING_FIFTHS": MISSING_FIFTHS, "MISSING_EXTRA": MISSING_EXTRA, "DENSE_LANES": DENSE_LANES,
    "CORNERS": CORNERS,
}
cdef int64_t DEEP_WIDTHS = sum(1 << shape.kernel_width for shape in SHAPES if shape.dimensions == 3)


cdef bint has_depth(Py_ssize_t kernel_width) noexcept nogil:
    return DEEP_WIDTHS >> kernel_width & 1


@cython.final
cdef class Kind:
    def __init__(self, measure, shape, double constant, *, int code, int cost, bint reads_aspect, bint is_symmetric):
        self.measure, self.shape, self.constant = measure, shape, constant
        self.code, self.cost, self.reads_aspect, self.is_symmetric = code, cost, reads_aspect, is_symmetric
        self.zero_when_apart, self.meets_if_positive = measure.zero_when_apart, not any(measure.reach(0, constant))


@cython.final
cdef class Loop:
    pass


cdef Loop new_loop(void* function, Py_ssize_t width, Py_ssize_t reference_width, Py_ssize_t result_width,
                   Py_ssize_t cost):
    cdef Loop loop = Loop.__new__(Loop)
    loop.function, loop.width, loop.reference_width, loop.result_width = function, width, reference_width, result_width
    loop.cost = cost
    return loop


@cython.final
cdef class Reader:
    def __init__(self, *, Loop keeping, Loop clamping, Loop ordering, Loop faults, Loop pullback, Loop area,
                 dict kinds, bint is_corners, bint has_sizes, double limit):
        self.keeping, self.clamping, self.ordering, self.faults = keeping, clamping, ordering, faults
        self.pullback, self.is_corners, self.has_sizes, self.limit = pullback, is_corners, has_sizes, limit
        self.area, self.kinds = area, kinds


@cython.final
@cython.freelist(2)
@cython.no_gc
cdef class Unread:
    pass


@cython.final
@cython.freelist(2)
@cython.no_gc
cdef class MatrixJob:
    pass


@cython.final
@cython.freelist(2)
@cython.no_gc
cdef class PairedJob:
    pass


@cython.final
@cython.freelist(2)
@cython.no_gc
cdef class BestJob:
    pass
