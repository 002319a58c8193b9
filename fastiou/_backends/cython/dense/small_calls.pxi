# This build's `SmallCalls`.
# Needs: reading, matrix.

from cpython.pycapsule cimport PyCapsule_New

cdef real scratch_under_gil[CACHE_LINE + MOST_FIELDS * (PITCH + BAND)]


cdef void fill_small_matrix(Kind kind, ndarray rows, ndarray columns, bint mirrored, ndarray out) noexcept:
    cdef Matrices job = matrices_of(kind, rows, columns, mirrored, out)
    fill_units(&job, 0, steps_of(job.height, BAND) * steps_of(job.width, TILE), on_cache_line(scratch_under_gil))


cdef SmallCalls SMALL_CALLS = SmallCalls(all_sound, fill_small_matrix)
small_calls = PyCapsule_New(&SMALL_CALLS, NULL, NULL)
