# What the kernels need to know about float64.

# Integers as wide as `real`, so that masks need no repacking.
from libc.stdint cimport int64_t as wide_flag
from libc.stdint cimport uint64_t as real_bits

ctypedef double real

cdef extern from "<math.h>" nogil:
    # An output that aliases no input. Without the promise, each loop would begin with overlap checks.
    ctypedef double* output "double *__restrict"
    double multiply_add "fma"(double, double, double)
    double square_root "sqrt"(double)
    double absolute "fabs"(double)
    double rounded_down "floor"(double)
    double exact_remainder "fmod"(double, double)
    double cosine "cos"(double)
    double sine "sin"(double)
    double arctangent "atan2"(double, double)

cdef enum:
    MANTISSA_BITS = 52

cdef real EPSILON = 2.220446049250313e-16
cdef real SMALLEST = 2.2250738585072014e-308  # the smallest normal number, which no processor mode flushes to 0
