# What the kernels need to know about float64.

import cython

from libc.stdint cimport int64_t as wide_flag  # as wide as `real`, so that masks need no repacking

ctypedef double real
ctypedef bint flag

cdef extern from "<math.h>" nogil:
    # An output that aliases no input. Without the promise, each loop would begin with overlap checks.
    ctypedef double* sink "double *__restrict"
    double natural_log "log"(double)
    double exponential "exp"(double)

cdef real LIMIT = 1e150
cdef real SMALLEST = 2.2250738585072014e-308  # the smallest normal number, which no processor mode flushes to 0
