# The imports of both families of modules, and the functions that generated code calls.

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, exp, exp2, log, nextafter, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from fastiou._backends.cython.arrays cimport *
from fastiou._backends.cython.common cimport *
from fastiou._backends.cython.heap cimport *
from fastiou._backends.cython.sizes cimport *
from fastiou._runtime.threads cimport thread_count

import numpy as np

cnp.import_array()

cdef extern from *:  # setup.py defines these for each build
    const int VECTOR_BYTES
    const int HAS_IDLE_MULTIPLIERS

cdef real ONE = 1


cdef inline real where(bint condition, real if_true, real if_false) noexcept nogil:
    return if_true if condition else if_false


cdef inline real smaller(real x, real bound) noexcept nogil:
    return bound if bound < x else x


cdef inline real larger(real x, real bound) noexcept nogil:
    return bound if bound > x else x


cdef inline real remainder_of(real x, real modulus) noexcept nogil:
    """Most angles are within a turn, and the C library is slow even on those."""
    return x if absolute(x) < modulus else exact_remainder(x, modulus)


cdef inline real as_float32(real x) noexcept nogil:
    return <float>x


cdef inline real_bits to_bits(real x) noexcept nogil:
    cdef real_bits bits = 0
    memcpy(&bits, &x, sizeof(real))
    return bits


cdef inline real from_bits(real_bits bits) noexcept nogil:
    cdef real x = 0
    memcpy(&x, &bits, sizeof(real))
    return x


cdef inline real low_bits_as_exponent(real x) noexcept nogil:
    return from_bits(to_bits(x) << MANTISSA_BITS)


cdef inline real exponent_as_low_bits(real x) noexcept nogil:
    """2^MANTISSA_BITS plus the biased exponent."""
    return from_bits(to_bits(x) >> MANTISSA_BITS | to_bits(<real>(<real_bits>1 << MANTISSA_BITS)))
