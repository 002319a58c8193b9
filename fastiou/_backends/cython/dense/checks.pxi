# Whether numbers are in range and upright boxes in order.
# Needs: columns.


cdef inline wide_flag headroom(real value, real bound) noexcept nogil:
    """Negative for NaN and for anything beyond ±bound: the bits of a magnitude order as integers do."""
    return <wide_flag>to_bits(bound) - <wide_flag>to_bits(absolute(value))


cdef inline bint any_beyond(const real* numbers, Py_ssize_t count, real bound) noexcept nogil:
    cdef wide_flag signs = 0
    for i in range(count):
        signs |= headroom(numbers[i], bound)
    return signs < 0


cdef inline bint any_unsound(const real* rows, Py_ssize_t count, bint has_sizes) noexcept nogil:
    """Whether a number is out of range or a side is negative, for 1 to BAND upright rows."""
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


cdef inline bint any_unsound_column(Columns boxes, Py_ssize_t count) noexcept nogil:
    """`any_unsound` for corners that are unpacked already, where no lane needs its neighbours."""
    x1, y1, x2, y2 = column_of(boxes, X1), column_of(boxes, Y1), column_of(boxes, X2), column_of(boxes, Y2)
    cdef real limit = upright_limit()
    cdef wide_flag sound = -1
    for i in range(count):
        sound &= -<wide_flag>((-limit <= smaller(x1[i], y1[i])) & (larger(x2[i], y2[i]) <= limit)
                              & (x1[i] <= x2[i]) & (y1[i] <= y2[i]))
    return sound == 0


cdef bint all_sound(const void* corners, Py_ssize_t count) noexcept nogil:
    for part in range(steps_of(count, BAND)):
        if any_unsound(<const real*>corners + 4 * BAND * part, min(BAND, count - BAND * part), False):
            return False
    return True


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
