# The glue between Python objects and loops.

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t, uint64_t, uintptr_t
from libc.string cimport memcpy
from numpy cimport ndarray

cdef enum:
    CACHE_LINE = 64
    STEPS_BETWEEN_INTERRUPTS = 1 << 24


cdef inline double* doubles(ndarray array) noexcept:
    return NULL if array is None else <double*>cnp.PyArray_DATA(array)


cdef inline int64_t* integers(ndarray array) noexcept:
    return NULL if array is None else <int64_t*>cnp.PyArray_DATA(array)


cdef inline uint8_t* flags(ndarray array) noexcept:
    return NULL if array is None else <uint8_t*>cnp.PyArray_DATA(array)


cdef inline Py_ssize_t length(ndarray array) noexcept:
    return cnp.PyArray_DIM(array, 0)


cdef inline Py_ssize_t row_width(ndarray rows) noexcept:
    return rows.shape[rows.ndim - 1]


cdef inline Py_ssize_t row_count(ndarray rows) noexcept:
    cdef Py_ssize_t count = 1
    for axis in range(rows.ndim - 1):
        count *= rows.shape[axis]
    return count


cdef inline ndarray new_array(Py_ssize_t count, int typenum):
    cdef cnp.npy_intp size = count
    return cnp.PyArray_EMPTY(1, &size, typenum, 0)


cdef inline ndarray new_zeros(Py_ssize_t count, int typenum):
    cdef cnp.npy_intp size = count
    return cnp.PyArray_ZEROS(1, &size, typenum, 0)


cdef inline ndarray new_integers(Py_ssize_t count, int64_t fill):
    cdef ndarray array = new_array(count, cnp.NPY_INT64)
    cdef int64_t* values = integers(array)
    for i in range(count):
        values[i] = fill
    return array


cdef inline ndarray new_range(Py_ssize_t count):
    cdef ndarray array = new_array(count, cnp.NPY_INT64)
    cdef int64_t* values = integers(array)
    for i in range(count):
        values[i] = i
    return array


cdef inline bytes new_memory(Py_ssize_t size):
    """For scratch, which must not be on the stack: a thread's may be as small as 32 kB."""
    return PyBytes_FromStringAndSize(NULL, size + CACHE_LINE)


cdef inline void* on_cache_line(void* memory) noexcept nogil:
    return <void*>((<uintptr_t>memory + CACHE_LINE - 1) & ~<uintptr_t>(CACHE_LINE - 1))


cdef inline void* start_of(bytes memory) noexcept:
    return on_cache_line(PyBytes_AS_STRING(memory))


cdef inline Py_ssize_t steps_of(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step


cdef inline Py_ssize_t padded_to(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return steps_of(count, step) * step


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &value, 8)
    return bits


cdef inline int lowest_bit(int64_t mask) noexcept nogil:
    return <int>(bits_of(<double>(mask & -mask)) >> 52) - 1023


cdef inline int allow_interrupt(int64_t* steps, int64_t more) except -1 nogil:
    """Count work, and now and then let Python raise KeyboardInterrupt."""
    steps[0] += more
    if steps[0] > STEPS_BETWEEN_INTERRUPTS:
        steps[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0
