# This build's `SmallCalls`.
# Needs: columns, seam, checks, reading, matrix, nms.

from cpython.pycapsule cimport PyCapsule_New

cdef real scratch_under_gil[CACHE_LINE + SPARE + MOST_FIELDS * (PITCH + BAND)]


cdef void fill_small_matrix(Kind kind, ndarray rows, ndarray columns, bint mirrored, ndarray out) noexcept:
    """Too small to look for Ctrl-C, so it needs no team."""
    cdef Matrices job = Matrices(measure_of(kind, mirrored), source_of_rows(rows), source_of_rows(columns), NULL, NULL,
                                 length(rows), length(columns), BAND, reals(out))
    cdef Member member = Member(0, on_cache_line(scratch_under_gil), 0, NULL, False)
    fill_units(&job, 0, steps_of(job.height, BAND) * steps_of(job.width, TILE), &member)


cdef object suppress_few(Kind kind, double threshold, ndarray boxes, ndarray order):
    """At most BAND boxes, of one class."""
    cdef int64_t ranks[2 * BAND]
    cdef Suppression job = scan_of(kind, threshold, length(order), &ranks[0], &ranks[BAND], on_cache_line(scratch_under_gil))
    return kept_items(&job, scan_bands(&job, rows_of(boxes), integers(order), False), order)


cdef SmallCalls SMALL_CALLS = SmallCalls(all_sound, fill_small_matrix, suppress_few)
small_calls = PyCapsule_New(&SMALL_CALLS, NULL, NULL)
