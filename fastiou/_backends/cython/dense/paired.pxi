# Box i against box i.
# Needs: columns, seam.

ctypedef struct Pairings:
    Measure measure
    Rows boxes_a, boxes_b
    Py_ssize_t period_a, period_b
    real* out


cdef void unpack_cyclic(Rows rows, Py_ssize_t period, Py_ssize_t first, Py_ssize_t count, bint with_aspect,
                        Columns into) noexcept nogil:
    """Unpack whole chunks from boxes that repeat, as those of a set broadcast over a batch do."""
    cdef Py_ssize_t done = 0, size
    while done < count:
        size = min(count - done, period - (first + done) % period)
        unpack(rows_from(rows, (first + done) % period), size,
               size if done + size < count else padded_to(count, CHUNK) - done, with_aspect, columns_from(into, done))
        done += size


cdef void fill_pairs(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, void* scratch) noexcept nogil:
    cdef const Pairings* job = <const Pairings*>untyped_job
    cdef Columns a = Columns(<real*>scratch, BAND), b = Columns(column_of(a, field_count(job.boxes_a.width)), BAND)
    cdef Py_ssize_t first, size
    for band in range(steps_of(stop - start, BAND)):
        first = start + band * BAND
        size = min(BAND, stop - first)
        unpack_cyclic(job.boxes_a, job.period_a, first, size, job.measure.reads_aspect, a)
        unpack_cyclic(job.boxes_b, job.period_b, first, size, job.measure.reads_aspect, b)
        measure_pairs(&job.measure, a, b, size, job.out + first)


def fill_paired(PairedJob job, int threads, Py_ssize_t start, Py_ssize_t stop, /):
    cdef Pairings pairings = Pairings(measure_of(job.kind, False), rows_of(job.boxes_a), rows_of(job.boxes_b),
                                      row_count(job.boxes_a), row_count(job.boxes_b), reals(job.out))
    share(fill_pairs, &pairings, scratch_size(pairings.boxes_a.width), threads, start, stop)
