# This build's `Entry`.

from cpython.pycapsule cimport PyCapsule_New

from fastiou._cython.entry cimport Entry

cdef real scratch_under_gil[SLACK + SCRATCH]


cdef void fill_matrix(int code, bint angled, const void* rows, Py_ssize_t height, const void* columns,
                      Py_ssize_t width, void* out) noexcept:
    cdef Matrices job = Matrices(code, angled, False, <const real*>rows, <const real*>columns, NULL, NULL, height,
                                 width, <real*>out, BAND)
    fill_units(&job, 0, steps_of(height, BAND) * steps_of(width, TILE), on_cache_line(scratch_under_gil))


cdef Entry ENTRY = Entry(all_sound, fill_matrix)
entry = PyCapsule_New(&ENTRY, NULL, NULL)
