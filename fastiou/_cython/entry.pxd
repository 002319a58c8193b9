# The two kernels of a small `pairwise` call, as C pointers: a call through Python would cost more than they do.

ctypedef struct Entry:
    bint (*all_sound)(const void* corners, Py_ssize_t count) noexcept nogil
    void (*fill_matrix)(int code, bint angled, const void* rows, Py_ssize_t height, const void* columns,
                        Py_ssize_t width, void* out) noexcept
