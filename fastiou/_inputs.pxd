from numpy cimport ndarray


cdef object option(str name, object value, dict table)
cpdef tuple broadcast_shape(tuple first, tuple second, str first_name, str second_name)


cdef class Prepared:
    pass


cdef class Inputs:
    cdef readonly object fmt, device
    cdef readonly bint clamp
    cdef int precision

    cdef int configure(self, object fmt, object inverted) except -1
    cdef inline bint is_single(self) noexcept:
        return self.precision & 1
    cpdef ndarray array(self, object value, str name)
    cpdef object admit(self, object value, str name, int width=*)
    cdef ndarray cast(self, ndarray array)
    cdef ndarray read(self, object boxes, str name, object policy, object fmt)
    cpdef ndarray corners(self, object boxes, str name)
    cpdef object output(self, object array)
