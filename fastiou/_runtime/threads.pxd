cdef enum:
    SPIN_TIME = 50  # microseconds

cpdef int thread_count(object workers, double work) except -1
