cimport cython
from numpy cimport ndarray

from fastiou._backends.cython.common cimport Kind, Policy, Reader, SmallCalls, Unread


cdef inline object option(str name, object value, dict table):
    found = table.get(value) if type(value) is str else None
    return checked_option(name, value, table) if found is None else found


cdef object checked_option(str name, object value, dict table)
cdef Reader plain_reader(object boxes, object fmt)
cdef const SmallCalls* small_calls(bint is_single) noexcept


cdef class CheckedBoxes:
    pass


@cython.final
cdef class Inputs:
    cdef readonly object fmt, device
    cdef readonly bint clamp
    cdef readonly object workers
    cdef bint off_cpu
    cdef int precision
    cdef list followers  # boxes that follow the other side into float32, if that does them no harm
    cdef list deferred  # (`Unread`, the admitted boxes, their name)

    cdef int configure(self, object fmt, object inverted, object workers) except -1
    cdef inline bint is_single(self) noexcept:
        return self.precision & 1
    cpdef int allow_threads(self, object workers) except -1
    cpdef Kind kind(self, object kind)
    cpdef object format_of(self, object boxes)
    cpdef Reader reader(self, object boxes=*)
    cdef ndarray any_array(self, object value, str name, object layout)
    cpdef ndarray array(self, object value, str name, object layout=*)
    cpdef object admit(self, object value, str name)
    cpdef ndarray admit_rows(self, object value, str name, int width, object layout=*)
    cdef int settle_followers(self) except -1
    cpdef object one_set(self, object boxes, str name)
    cdef ndarray cast(self, ndarray array)
    cdef Unread unread(self, ndarray boxes, str name, Policy policy)
    cdef int refuse_fault(self, Unread unread, ndarray boxes, str name) except -1
    cdef ndarray read(self, object boxes, str name, Policy policy)
    cpdef ndarray checked(self, object boxes, str name)
    cpdef object checked_in_kernel(self, object boxes, str name, bint stays_in_format=*)
    cpdef object unchecked_in_kernel(self, object boxes, bint stays_in_format=*)
    cdef int settle_deferred(self) except -1
    cpdef ndarray numbers(self, object boxes)
    cpdef object output(self, object array)
    cdef object record(self, object record, tuple arrays)


cdef Inputs inputs_for(object fmt, object inverted, object workers)
