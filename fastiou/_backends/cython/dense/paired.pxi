# Box i against box i.
# Needs: columns, seam, reading.

ctypedef struct Pairings:
    Measure measure
    Source boxes_a, boxes_b
    Py_ssize_t count
    real* out


cdef void unpack_cyclic(const Source* boxes, Py_ssize_t first, Py_ssize_t count, bint with_aspect, Columns into,
                        Member* member) noexcept nogil:
    """Unpack whole chunks from boxes that repeat, as those of a set broadcast over a batch do."""
    cdef Py_ssize_t done = 0, size
    while done < count:
        size = min(count - done, boxes.count - (first + done) % boxes.count)
        unpack_from(boxes, (first + done) % boxes.count, size,
                    size if done + size < count else padded_to(count, CHUNK) - done, with_aspect,
                    columns_from(into, done), member)
        done += size


cdef void fill_pairs(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const Pairings* job = <const Pairings*>untyped_job
    cdef Columns a = band_in(member), b = tile_in(member, job.boxes_a.result_width)
    for band in range(start, stop):
        size = min(<Py_ssize_t>BAND, job.count - band * BAND)
        unpack_cyclic(&job.boxes_a, band * BAND, size, job.measure.reads_aspect, a, member)
        unpack_cyclic(&job.boxes_b, band * BAND, size, job.measure.reads_aspect, b, member)
        measure_pairs(&job.measure, a, b, size, job.out + band * BAND)
        if must_stop(member, size):
            return


def fill_paired(PairedJob job, int threads, /):
    cdef Pairings pairings = Pairings(measure_of(job.kind, False), source_of(job.boxes_a), source_of(job.boxes_b),
                                      cnp.PyArray_SIZE(job.out), reals(job.out))
    share(fill_pairs, &pairings, steps_of(pairings.count, BAND), threads, scratch_size(pairings.boxes_a.result_width))
