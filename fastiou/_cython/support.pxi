# Arrays, records and Ctrl-C: the glue between Python and the loops.

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, exp, log, sqrt
from libc.stdint cimport int64_t, uint8_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset
from numpy cimport ndarray

import numpy as np

cnp.import_array()

cdef int REAL = cnp.NPY_FLOAT32 if sizeof(real) == 4 else cnp.NPY_FLOAT64

cdef enum:
    BACKGROUND = -1
    IGNORED = -2
    SLACK = 16
    # The numbers in one thread's scratch memory. It is on the heap, as a thread's stack may be as small as 32 kB.
    SCRATCH = 8192
    STEPS_PER_PULSE = 1 << 24

limit = LIMIT


cdef inline real* reals(ndarray array) noexcept:
    return NULL if array is None else <real*>cnp.PyArray_DATA(array)


cdef inline real* on_cache_line(real* storage) noexcept nogil:
    """The first aligned place, at most SLACK numbers in."""
    return <real*>((<uintptr_t>storage + 63) & ~<uintptr_t>63)


cdef inline bytes new_scratch(int threads=1):
    return PyBytes_FromStringAndSize(NULL, (SLACK + threads * SCRATCH) * sizeof(real))


cdef inline real* scratch_in(bytes memory) noexcept:
    return on_cache_line(<real*>PyBytes_AS_STRING(memory))


cdef inline double* doubles(ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


cdef inline int64_t* integers(ndarray array) noexcept:
    return NULL if array is None else <int64_t*>cnp.PyArray_DATA(array)


cdef inline uint8_t* flags(ndarray array) noexcept:
    return NULL if array is None else <uint8_t*>cnp.PyArray_DATA(array)


cdef inline Py_ssize_t length(ndarray array) noexcept:
    return cnp.PyArray_DIM(array, 0)


cdef inline Py_ssize_t row_count(ndarray boxes) noexcept:
    return cnp.PyArray_SIZE(boxes) // 4


cdef ndarray new_array(Py_ssize_t count, int typenum):
    cdef cnp.npy_intp size = count
    return cnp.PyArray_EMPTY(1, &size, typenum, 0)


cdef ndarray new_zeros(Py_ssize_t count, int typenum):
    cdef cnp.npy_intp size = count
    return cnp.PyArray_ZEROS(1, &size, typenum, 0)


cdef ndarray new_integers(Py_ssize_t count, int64_t fill):
    cdef ndarray array = new_array(count, cnp.NPY_INT64)
    cdef int64_t* values = integers(array)
    for i in range(count):
        values[i] = fill
    return array


cdef inline Py_ssize_t steps_of(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step


cdef inline Kind kind_of(object kind) except *:
    cdef tuple fields = <tuple>kind
    return Kind(fields[0], fields[1], fields[2], fields[3], fields[4])


cdef inline Format format_of(object fmt) except *:
    cdef tuple fields = <tuple>fmt
    return Format(fields[0], fields[1], fields[2], fields[3])


cdef inline bint is_xyxy(Format fmt) noexcept nogil:
    return not (fmt.sized or fmt.inclusive or fmt.y_first)


cdef inline Row row_at(const real* rows, Py_ssize_t i) noexcept nogil:
    return Row(rows[4 * i], rows[4 * i + 1], rows[4 * i + 2], rows[4 * i + 3])


cdef inline void put_row(real* rows, Py_ssize_t i, Row row) noexcept nogil:
    rows[4 * i], rows[4 * i + 1], rows[4 * i + 2], rows[4 * i + 3] = row.a, row.b, row.c, row.d


cdef inline Box box_at(const real* corners, Py_ssize_t i, bint angled) noexcept nogil:
    return box_of(corners[4 * i], corners[4 * i + 1], corners[4 * i + 2], corners[4 * i + 3], angled)


cdef inline int pulse(int64_t* steps, int64_t more) except -1 nogil:
    """Count work, and now and then let Python raise KeyboardInterrupt."""
    steps[0] += more
    if steps[0] > STEPS_PER_PULSE:
        steps[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0
