# The usual small calls, which skip `Inputs`. Each returns None for any other call, and for a faulty box.

cimport numpy as cnp
from numpy cimport ndarray

from fastiou._arguments.inputs cimport plain_reader, small_calls
from fastiou._backends.cython cimport common
from fastiou._backends.cython.arrays cimport length
from fastiou._backends.cython.common cimport Kind, Reader, SmallCalls
from fastiou._backends.cython.sizes cimport FEW_BOXES, TILE

cdef enum:
    FEW_PAIRS = 100_000  # times their cost: not worth releasing the GIL for


cdef inline const SmallCalls* calls_for(boxes) noexcept:
    return small_calls(cnp.PyArray_TYPE(<ndarray>boxes) == cnp.NPY_FLOAT32)


cdef inline Reader reader_of_few(boxes, fmt):
    """The reader of a few rows that need no cast."""
    cdef Reader reader = plain_reader(boxes, fmt)
    return reader if reader is not None and 0 < length(<ndarray>boxes) <= FEW_BOXES else None


cdef inline object small_overlaps(boxes_a, boxes_b, name, fmt, bint wants_best):
    """The matrix, or the best partners and their values."""
    cdef Reader reader = reader_of_few(boxes_a, fmt)
    if reader is None or plain_reader(boxes_b, fmt) is not reader or type(name) is not str:
        return None
    cdef Kind kind = <Kind>reader.kinds.get(name)
    cdef ndarray a = <ndarray>boxes_a, b = <ndarray>boxes_b
    if kind is None or not 0 < length(a) * length(b) * kind.cost <= FEW_PAIRS or length(b) > 2 * TILE:
        return None
    if wants_best:
        return calls_for(a).best_of_few(kind, reader, a, b)
    return calls_for(a).matrix_of_few(kind, reader, a, b)


cdef inline object small_nms(boxes, scores, Kind kind, double threshold, fmt):
    if reader_of_few(boxes, fmt) is None or type(scores) is not ndarray:
        return None
    cdef ndarray values = <ndarray>scores
    if not (cnp.PyArray_TYPE(values) in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64) and values.ndim == 1
            and length(values) == length(<ndarray>boxes) and cnp.PyArray_ISCARRAY_RO(values)):
        return None
    order = common.ranking(values, None)
    cdef Reader reader = reader_of_few(boxes, fmt)  # again, as NumPy's sort lets other threads run
    if reader is None or type(order) is int or length(<ndarray>boxes) != length(order):
        return None
    return calls_for(boxes).suppress_few(kind, reader, threshold, boxes, order)
