# The loops behind the door: check boxes, and turn them into contiguous corners.

cdef enum:
    READ_ROWS = 128  # copied, checked and converted while they are in the L1 cache
    GIL_FREE_ROWS = 16384

# What to do about faults. Predictions are clamped and may be non-finite.
cpdef enum Policy:
    STRICT, CLAMP, PREDICTED, UNCHECKED


cdef inline wide_flag headroom(real value, real bound) noexcept nogil:
    """Negative for NaN and for anything beyond ±bound: the bits of a magnitude order as integers do."""
    cdef wide_flag value_bits = 0, bound_bits = 0
    value = abs(value)
    memcpy(&value_bits, &value, sizeof(real))
    memcpy(&bound_bits, &bound, sizeof(real))
    return bound_bits - value_bits


cdef inline bint any_out_of_range(const real* rows, Py_ssize_t count, real bound) noexcept nogil:
    cdef wide_flag signs = 0
    for i in range(4 * count):
        signs |= headroom(rows[i], bound)
    return signs < 0


cdef inline bint any_unsound(const real* rows, Py_ssize_t count, bint sized) noexcept nogil:
    """Whether a number is out of range or a side is negative, for 1 to READ_ROWS rows."""
    # The loops run over single numbers, which spares them any shuffling. Bit 1 of `i` marks the last two columns.
    cdef wide_flag signs = 0, inverted = 0, i, size = <wide_flag>(4 * count), head = min(size, LANES)
    if sized:
        for i in range(size):
            signs |= headroom(rows[i], LIMIT)
            inverted |= i if rows[i] < like(0, 0) else 0
        return signs < 0 or inverted & 2
    for i in range(head, size):
        signs |= headroom(rows[i], LIMIT)
        inverted |= i if rows[i] < rows[i - 2] else 0
    for i in range(head // 4):  # here a whole vector would read before the first row
        row = row_at(rows, i)
        inverted |= 2 * ((row.c < row.a) | (row.d < row.b))
    return signs < 0 or inverted & 2 or any_out_of_range(rows, head // 4, LIMIT)


cdef inline void convert_rows(Format fmt, bint clamp, const real* rows, Py_ssize_t count, sink out) noexcept nogil:
    if clamp:
        for i in range(count):
            put_row(out, i, to_clamped_corners(fmt, row_at(rows, i)))
    else:
        for i in range(count):
            put_row(out, i, to_corners(fmt, row_at(rows, i)))


cdef void rows_to_corners(Format fmt, bint clamp, const real* rows, Py_ssize_t count, real* out) noexcept nogil:
    """The constant formats give each its own vector loop."""
    if fmt.centred:
        convert_rows(Format(True, True, False, False), clamp, rows, count, out)
    elif fmt.sized:
        convert_rows(Format(True, False, False, False), clamp, rows, count, out)
    elif fmt.y_first:
        convert_rows(Format(False, False, False, True), clamp, rows, count, out)
    elif fmt.inclusive:
        convert_rows(Format(False, False, True, False), clamp, rows, count, out)
    else:
        convert_rows(Format(False, False, False, False), clamp, rows, count, out)


cdef inline bint any_fault(Format fmt, Policy policy, const real* rows, const real* corners,
                           Py_ssize_t count) noexcept nogil:
    if policy == PREDICTED or policy == UNCHECKED:
        return False
    if policy == CLAMP:
        return any_out_of_range(rows, count, LIMIT)
    # A small negative size can vanish when it is added to a corner, so sizes are checked as they came.
    return any_unsound(rows if fmt.sized else corners, count, fmt.sized)


cdef bint all_sound(const void* corners, Py_ssize_t count) noexcept nogil:
    for part in range(steps_of(count, READ_ROWS)):
        if any_unsound(<const real*>corners + 4 * READ_ROWS * part, min(READ_ROWS, count - READ_ROWS * part), False):
            return False
    return True


cdef inline void gather_any(const char* data, Py_ssize_t row_step, Py_ssize_t column_step, Py_ssize_t start,
                            Py_ssize_t stop, real* out) noexcept nogil:
    for i in range(start, stop):
        for column in range(4):
            out[4 * i + column] = (<const real*>(data + i * row_step + column * column_step))[0]


cdef inline void gather_rows(const char* data, Py_ssize_t row_step, Py_ssize_t column_step, Py_ssize_t count,
                             sink out) noexcept nogil:
    if column_step == sizeof(real):
        for i in range(count):
            memcpy(out + 4 * i, data + i * row_step, 4 * sizeof(real))
    elif row_step == sizeof(real):
        for four in range(count // 4):  # see `unpack`
            for i in range(4 * four, 4 * four + 4):
                for column in range(4):
                    out[4 * i + column] = (<const real*>(data + column * column_step))[i]
        gather_any(data, row_step, column_step, count - count % 4, count, out)
    else:
        gather_any(data, row_step, column_step, 0, count, out)


cdef Py_ssize_t read_rows(const char* data, Py_ssize_t row_step, Py_ssize_t column_step, Py_ssize_t count,
                          Format fmt, Policy policy, real* out) noexcept nogil:
    """Return the first faulty row, or -1. Without `out`, the rows are only checked."""
    cdef real gathered[4 * READ_ROWS]
    cdef const real* rows
    cdef const real* corners
    cdef bint clamp = policy == CLAMP or policy == PREDICTED
    cdef bint unchanged = is_xyxy(fmt) and not clamp
    cdef bint contiguous = row_step == 4 * sizeof(real) and column_step == sizeof(real)
    cdef Py_ssize_t start, size
    for part in range(steps_of(count, READ_ROWS)):
        start = part * READ_ROWS
        size = min(READ_ROWS, count - start)
        rows = corners = <const real*>(data + start * row_step)
        if out != NULL:
            corners = out + 4 * start
            if unchanged or not contiguous:
                rows = corners if unchanged else <const real*>gathered
                gather_rows(data + start * row_step, row_step, column_step, size, <real*>rows)
            if not unchanged:
                rows_to_corners(fmt, clamp, rows, size, out + 4 * start)
        if any_fault(fmt, policy, rows, corners, size):
            for i in range(size):
                if any_fault(fmt, policy, rows + 4 * i, corners + 4 * i, 1):
                    return start + i
    return -1


def read_corners(ndarray boxes, fmt, int policy, /):
    """Contiguous corners of the same shape, or the flat index of the first faulty row."""
    cdef Format form = format_of(fmt)
    cdef Py_ssize_t count = row_count(boxes), row_step = 4 * sizeof(real), column_step = sizeof(real), fault
    cdef ndarray rows = boxes, result = boxes
    cdef real* out = NULL
    cdef bint contiguous = cnp.PyArray_IS_C_CONTIGUOUS(boxes)
    if not contiguous:
        rows = boxes if boxes.ndim == 2 else boxes.reshape(-1, 4)
        row_step, column_step = rows.strides[0], rows.strides[1]
    if not (contiguous and is_xyxy(form) and (policy == STRICT or policy == UNCHECKED)):
        result = cnp.PyArray_EMPTY(boxes.ndim, boxes.shape, REAL, 0)
        out = reals(result)
    cdef const char* data = cnp.PyArray_BYTES(rows)
    if count < GIL_FREE_ROWS:
        fault = read_rows(data, row_step, column_step, count, form, <Policy>policy, out)
    else:
        with nogil:
            fault = read_rows(data, row_step, column_step, count, form, <Policy>policy, out)
    return result if fault < 0 else fault
