cpdef bint is_recorded() except -1
cdef bint is_plain_tensor(object value) except -1
cdef object tensor_from(object array)
