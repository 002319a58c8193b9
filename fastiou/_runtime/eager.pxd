cpdef bint is_recorded() except -1
cdef bint is_tensor(object value) noexcept
cdef object view_of(object value)
cdef object tensor_from(object array)
