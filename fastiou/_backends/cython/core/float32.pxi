# What the kernels need to know about float32.

# Integers as wide as `real`, so that masks need no repacking.
from libc.stdint cimport int32_t as wide_flag
from libc.stdint cimport uint32_t as real_bits

ctypedef float real

cdef extern from "<math.h>" nogil:
    # An output that aliases no input. Without the promise, each loop would begin with overlap checks.
    ctypedef float* output "float *__restrict"
    float multiply_add "fmaf"(float, float, float)
    float square_root "sqrtf"(float)
    float absolute "fabsf"(float)
    float rounded_down "floorf"(float)
    float exact_remainder "fmodf"(float, float)
    float cosine "cosf"(float)
    float sine "sinf"(float)
    float arctangent "atan2f"(float, float)

cdef enum:
    MANTISSA_BITS = 23

cdef real EPSILON = 1.1920928955078125e-07
cdef real SMALLEST = 1.1754943508222875e-38  # the smallest normal number, which no processor mode flushes to 0
