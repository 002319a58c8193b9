# One row in, one row out: the driver of the generated loops for formats, areas, clipping and coders.
# Needs: columns, reading.

cdef enum:
    MOST_SETTINGS = 24

ctypedef struct Mapping:
    RowLoop function
    Source rows, references  # one that is shorter than the result repeats
    const real* settings
    Py_ssize_t count, result_width
    real* out


cdef void map_bands(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const Mapping* job = <const Mapping*>untyped_job
    cdef real* room = NULL if member == NULL else <real*>member.scratch
    cdef Py_ssize_t done = start * BAND, end = min(stop * BAND, job.count), row = 0, reference = 0, size
    cdef Py_ssize_t most = end if is_ready(&job.rows) and is_ready(&job.references) else min(
        job.rows.part_size, job.references.part_size)
    if done > 0:
        row, reference = done % job.rows.count, done % job.references.count
    while done < end:
        size = min(most, end - done, job.rows.count - row, job.references.count - reference)
        job.function(read_part(&job.rows, row, size, room).data,
                     read_part(&job.references, reference, size, NULL if room == NULL else room + SPARE).data,
                     job.settings, size, job.out + done * job.result_width)
        done, row, reference = done + size, row + size, reference + size
        row, reference = 0 if row == job.rows.count else row, 0 if reference == job.references.count else reference


def map_rows(Loop loop, rows, references, tuple settings, ndarray out, workers, /):
    cdef real numbers[MOST_SETTINGS]
    for place in range(min(len(settings), MOST_SETTINGS)):
        numbers[place] = settings[place]
    if out is None:
        out = new_rows(array_of(rows), loop.result_width)
    cdef Mapping job = Mapping(<RowLoop>loop.function, source_of(rows),
                               source_of(array_of(rows) if references is None else references), &numbers[0],
                               cnp.PyArray_SIZE(out), max(loop.result_width, 1), reals(out))
    job.count //= job.result_width
    run_parts(map_bands, &job, steps_of(job.count, BAND),
              job.count * (loop.cost + reading_cost(rows) + reading_cost(references)), workers,
              2 * SPARE * sizeof(real) if needs_room(&job.rows) or needs_room(&job.references) else 0)
    return out
