# What the kernels need to know about float32.

import cython

from libc.stdint cimport int32_t as wide_flag  # as wide as `real`, so that masks need no repacking

ctypedef float real
ctypedef bint flag

cdef extern from "<math.h>" nogil:
    # An output that aliases no input. Without the promise, each loop would begin with overlap checks.
    ctypedef float* sink "float *__restrict"
    float natural_log "logf"(float)
    float exponential "expf"(float)

cdef real LIMIT = 1e18
cdef real SMALLEST = 1.1754943508222875e-38  # the smallest normal number, which no processor mode flushes to 0
