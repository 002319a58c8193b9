# Check the caller's rows and turn them into kernel rows, a part at a time, while it is in the L1 cache.
# Needs: columns, checks.

cdef enum:
    PART_NUMBERS = 4 * BAND
    GIL_FREE_WORK = 100_000

# Where a kernel gets its boxes. They are kernel rows already, or `Unread`.
ctypedef struct Source:
    const char* data
    Py_ssize_t count, row_step, column_step, width
    Py_ssize_t result_width, part_size
    RowLoop convert  # NULL where none is needed
    RowLoop faults  # NULL for upright boxes, whose check is in `checks`
    bint is_contiguous, has_sizes, stays_in_format
    Policy policy
    bint* is_faulty  # NULL where the rows are not checked


cdef inline Source source_of_rows(ndarray rows) noexcept:
    cdef Py_ssize_t width = row_width(rows)
    return Source(cnp.PyArray_BYTES(rows), row_count(rows), width * sizeof(real), sizeof(real), width, width, BAND,
                  NULL, NULL, True, False, False, UNCHECKED, NULL)


cdef inline bint is_checked_as_corners(const Source* source) noexcept nogil:
    return source.policy == STRICT and source.faults == NULL and not source.has_sizes


cdef inline Source source_for(ndarray rows, Reader reader, Policy policy, bint stays_in_format,
                              bint* is_faulty) noexcept:
    """For rows that are contiguous, or have two axes."""
    cdef Source source = source_of_rows(rows)
    cdef bint clamps = policy == CLAMP or policy == PREDICTED
    source.policy, source.has_sizes, source.stays_in_format = policy, reader.has_sizes, stays_in_format
    source.part_size = BAND if source.width <= 4 else PART_NUMBERS // 8
    if not cnp.PyArray_IS_C_CONTIGUOUS(rows):
        source.is_contiguous, source.row_step, source.column_step = False, rows.strides[0], rows.strides[1]
    if policy == STRICT or policy == CLAMP:
        source.is_faulty = is_faulty
    if reader.faults is not None:
        source.faults = <RowLoop>reader.faults.function
    if not stays_in_format:
        source.result_width = reader.keeping.result_width
    if (clamps or not reader.is_corners) and (not stays_in_format or is_checked_as_corners(&source)):
        source.convert = <RowLoop>(reader.clamping.function if clamps else reader.keeping.function)
    return source


cdef Source source_of(object boxes) noexcept:
    """The caller must go on to read every row."""
    if type(boxes) is not Unread:
        return source_of_rows(<ndarray>boxes)
    cdef Unread unread = <Unread>boxes
    unread.was_read = True
    return source_for(unread.rows, unread.reader, unread.policy, unread.stays_in_format, &unread.is_faulty)


cdef inline bint needs_room(const Source* source) noexcept nogil:
    return source.convert != NULL or not source.is_contiguous


cdef inline bint is_ready(const Source* source) noexcept nogil:
    return not needs_room(source) and source.is_faulty == NULL


cdef bint any_fault(const Source* source, const real* rows, const real* converted, Py_ssize_t count) noexcept nogil:
    cdef real faults[BAND]
    cdef real refuses_inverted = source.policy == STRICT
    if source.faults != NULL:
        source.faults(rows, NULL, &refuses_inverted, count, faults)
        return any_beyond(faults, count, 0)
    if source.policy == CLAMP:
        return any_beyond(rows, 4 * count, upright_limit())
    # A small negative size can vanish when it is added to a corner, so sizes are checked as they came.
    return any_unsound(rows if source.has_sizes else converted, count, source.has_sizes)


cdef inline void make_contiguous(const Source* source, const char* data, Py_ssize_t count, output out) noexcept nogil:
    cdef Py_ssize_t row_step = source.row_step, column_step = source.column_step, width = source.width, done = 0
    if width == CORNERS and column_step == sizeof(real):
        for i in range(count):
            memcpy(out + CORNERS * i, data + i * row_step, CORNERS * sizeof(real))
        return
    if width == CORNERS and row_step == sizeof(real):
        done = count - count % 16
        for i in range(done):
            for column in range(CORNERS):
                out[CORNERS * i + column] = (<const real*>(data + column * column_step))[i]
    for column in range(width):
        copy_strided(data + done * row_step + column * column_step, row_step, count - done, out + done * width + column,
                     width)


cdef Rows read_part(const Source* source, Py_ssize_t first, Py_ssize_t count, real* room,
                    bint checks=True) noexcept nogil:
    """Up to `part_size` rows: in `room`, or in the caller's own memory if they need no change."""
    cdef real other_room[PART_NUMBERS]
    cdef bint gives_converted = source.convert != NULL and not source.stays_in_format
    cdef const real* rows = <const real*>(source.data + first * source.row_step)
    cdef real* converted = room if gives_converted else &other_room[0]
    cdef real* copied = &other_room[0] if gives_converted else room
    if not source.is_contiguous:
        make_contiguous(source, <const char*>rows, count, copied)
        rows = copied
    if source.convert != NULL:
        source.convert(rows, NULL, NULL, count, converted)
    if checks and source.is_faulty != NULL:
        if any_fault(source, rows, rows if source.convert == NULL else converted, count):
            source.is_faulty[0] = True
    if gives_converted:
        rows = converted
    return Rows(rows, source.result_width)


cdef void unpack_from(const Source* source, Py_ssize_t first, Py_ssize_t count, Py_ssize_t padded, bint with_aspect,
                      Columns into, Member* member) noexcept nogil:
    """`unpack`, through the thread's SPARE numbers."""
    cdef bint checks_columns = is_checked_as_corners(source)
    cdef Py_ssize_t done = 0, size
    if not needs_room(source) and (checks_columns or source.is_faulty == NULL):
        done = count
        unpack(rows_from(Rows(<const real*>source.data, source.width), first), count, padded, with_aspect, into)
    while done < count:
        size = min(source.part_size, count - done)
        unpack(read_part(source, first + done, size, <real*>member.scratch, not checks_columns), size,
               size if done + size < count else padded - done, with_aspect, columns_from(into, done))
        done += size
    if checks_columns and any_unsound_column(into, padded):
        source.is_faulty[0] = True


ctypedef struct Reading:
    Source source
    real* out  # NULL where the rows are only checked


cdef void read_parts(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const Reading* job = <const Reading*>untyped_job
    for part in range(start, stop):
        first = part * job.source.part_size
        read_part(&job.source, first, min(job.source.part_size, job.source.count - first),
                  NULL if job.out == NULL else job.out + first * job.source.result_width)


cdef inline int run_parts(UnitLoop loop, const void* job, Py_ssize_t parts, double work, workers,
                          Py_ssize_t scratch_size) except -1:
    """`share`, which a small call skips unless it needs scratch memory."""
    if work < GIL_FREE_WORK and scratch_size == 0:
        loop(job, 0, parts, NULL)
        return 0
    return share(loop, job, parts, thread_count(workers, work * (sizeof(real) // 4)), scratch_size)


def read_boxes(Unread boxes, workers, /):
    cdef Reading job = Reading(source_of(boxes), NULL)
    cdef ndarray result = boxes.rows
    if needs_room(&job.source):
        result = new_rows(boxes.rows, job.source.result_width)
        job.out = reals(result)
    run_parts(read_parts, &job, steps_of(job.source.count, job.source.part_size),
              job.source.count * reading_cost(boxes), workers, 0)
    return result


def first_fault(Unread boxes, /):
    cdef Source source = source_of(boxes)
    cdef real room[MOST_FIELDS]
    boxes.is_faulty = False
    for row in range(source.count):
        read_part(&source, row, 1, room)
        if boxes.is_faulty:
            return row
    return None
