# Check the caller's rows, and turn them into kernel rows.
# Needs: columns.

cdef enum:
    READ_ROWS = 128  # copied, checked and converted while they are in the L1 cache
    GIL_FREE_ROWS = 16384

ctypedef struct Reading:
    const char* data
    Py_ssize_t row_step, column_step, width, result_width
    RowLoop convert  # NULL where the rows are kernel rows already
    RowLoop faults  # NULL for upright boxes, whose check is below
    bint has_sizes
    Policy policy


cdef inline wide_flag headroom(real value, real bound) noexcept nogil:
    """Negative for NaN and for anything beyond ±bound: the bits of a magnitude order as integers do."""
    return <wide_flag>to_bits(bound) - <wide_flag>to_bits(absolute(value))


cdef inline bint any_beyond(const real* numbers, Py_ssize_t count, real bound) noexcept nogil:
    cdef wide_flag signs = 0
    for i in range(count):
        signs |= headroom(numbers[i], bound)
    return signs < 0


cdef inline bint any_unsound(const real* rows, Py_ssize_t count, bint has_sizes) noexcept nogil:
    """Whether a number is out of range or a side is negative, for 1 to READ_ROWS upright rows."""
    # The loops run over single numbers, which spares them any shuffling. Bit 1 of `i` marks the last two columns.
    cdef wide_flag signs = 0, inverted = 0, i, size = <wide_flag>(4 * count), head = min(size, LANES)
    cdef real limit = upright_limit()
    if has_sizes:
        for i in range(size):
            signs |= headroom(rows[i], limit)
            inverted |= i if rows[i] < <real>0 else 0
        return signs < 0 or inverted & 2
    for i in range(head, size):
        signs |= headroom(rows[i], limit)
        inverted |= i if rows[i] < rows[i - 2] else 0
    for i in range(head // 4):  # here a whole vector would read before the first row
        inverted |= 2 * ((rows[4 * i + 2] < rows[4 * i]) | (rows[4 * i + 3] < rows[4 * i + 1]))
    return signs < 0 or inverted & 2 or any_beyond(rows, head, limit)


cdef bint all_sound(const void* corners, Py_ssize_t count) noexcept nogil:
    for part in range(steps_of(count, READ_ROWS)):
        if any_unsound(<const real*>corners + 4 * READ_ROWS * part, min(READ_ROWS, count - READ_ROWS * part), False):
            return False
    return True


cdef bint any_fault(const Reading* job, const real* rows, const real* converted, Py_ssize_t count) noexcept nogil:
    cdef real faults[READ_ROWS]
    cdef real refuses_inverted = job.policy == STRICT
    if job.faults != NULL:
        job.faults(rows, NULL, &refuses_inverted, count, faults)
        return any_beyond(faults, count, 0)
    if job.policy == CLAMP:
        return any_beyond(rows, 4 * count, upright_limit())
    # A small negative size can vanish when it is added to a corner, so sizes are checked as they came.
    return any_unsound(rows if job.has_sizes else converted, count, job.has_sizes)


cdef inline void gather_any(const Reading* job, const char* data, Py_ssize_t start, Py_ssize_t stop,
                            Py_ssize_t width, real* out) noexcept nogil:
    for i in range(start, stop):
        for column in range(width):
            out[width * i + column] = (<const real*>(data + i * job.row_step + column * job.column_step))[0]


cdef inline void gather_rows(const Reading* job, const char* data, Py_ssize_t count, output out) noexcept nogil:
    cdef Py_ssize_t row_step = job.row_step, column_step = job.column_step
    if job.width != 4:
        gather_any(job, data, 0, count, job.width, out)
    elif column_step == sizeof(real):
        for i in range(count):
            memcpy(out + 4 * i, data + i * row_step, 4 * sizeof(real))
    elif row_step == sizeof(real):
        for four in range(count // 4):  # see `unpack`
            for i in range(4 * four, 4 * four + 4):
                for column in range(4):
                    out[4 * i + column] = (<const real*>(data + column * column_step))[i]
        gather_any(job, data, count - count % 4, count, 4, out)
    else:
        gather_any(job, data, 0, count, 4, out)


cdef Py_ssize_t read_rows(const Reading* job, Py_ssize_t count, real* out) noexcept nogil:
    """Return the first faulty row, or -1. Without `out`, the rows are only checked."""
    cdef real gathered[8 * READ_ROWS]
    cdef const real* rows
    cdef const real* converted
    cdef bint contiguous = job.row_step == job.width * job.column_step and job.column_step == sizeof(real)
    cdef Py_ssize_t start, size
    for part in range(steps_of(count, READ_ROWS)):
        start = part * READ_ROWS
        size = min(READ_ROWS, count - start)
        rows = converted = <const real*>(job.data + start * job.row_step)
        if out != NULL:
            converted = out + job.result_width * start
            if job.convert == NULL or not contiguous:
                rows = converted if job.convert == NULL else <const real*>gathered
                gather_rows(job, job.data + start * job.row_step, size, <real*>rows)
            if job.convert != NULL:
                job.convert(rows, NULL, NULL, size, <real*>converted)
        if (job.policy == STRICT or job.policy == CLAMP) and any_fault(job, rows, converted, size):
            for i in range(size):
                if any_fault(job, rows + job.width * i, converted + job.result_width * i, 1):
                    return start + i
    return -1


def read_boxes(ndarray boxes, Reader reader, int policy, /):
    cdef bint clamps = policy == CLAMP or policy == PREDICTED, contiguous = cnp.PyArray_IS_C_CONTIGUOUS(boxes)
    cdef Loop loop = reader.clamping if clamps else reader.keeping
    cdef ndarray rows = boxes if contiguous or boxes.ndim == 2 else boxes.reshape(-1, loop.width), result = boxes
    cdef Reading job = Reading(cnp.PyArray_BYTES(rows), loop.width * sizeof(real), sizeof(real), loop.width,
                               loop.result_width, NULL, NULL, reader.has_sizes, <Policy>policy)
    cdef Py_ssize_t count = row_count(boxes), fault
    cdef real* out = NULL
    if not contiguous:
        job.row_step, job.column_step = rows.strides[0], rows.strides[1]
    if clamps or not reader.is_corners:
        job.convert = <RowLoop>loop.function
    if reader.faults is not None:
        job.faults = <RowLoop>reader.faults.function
    if job.convert != NULL or not contiguous:
        result = new_rows(boxes, loop.result_width)
        out = reals(result)
    if count < GIL_FREE_ROWS:
        fault = read_rows(&job, count, out)
    else:
        with nogil:
            fault = read_rows(&job, count, out)
    return result if fault < 0 else fault


def usable_corners(ndarray corners, /):
    cdef const real* rows = reals(corners)
    cdef Py_ssize_t count = row_count(corners)
    if all_sound(rows, count):
        return None
    cdef ndarray result = cnp.PyArray_EMPTY(corners.ndim - 1, corners.shape, cnp.NPY_BOOL, 0)
    for i in range(count):
        flags(result)[i] = all_sound(rows + 4 * i, 1)
    return result


def exceeds(ndarray numbers, real bound, /):
    return any_beyond(reals(numbers), cnp.PyArray_SIZE(numbers), bound)
