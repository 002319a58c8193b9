# One row in, one row out: the loops of `convert`, `area`, `clip` and the coders.


cdef inline Row row_of(values) except *:
    return Row(values[0], values[1], values[2], values[3])


cdef inline ndarray new_like(ndarray rows):
    return cnp.PyArray_EMPTY(rows.ndim, rows.shape, REAL, 0)


cdef inline void convert_between(Format given, Format wanted, const real* rows, Py_ssize_t count,
                                 sink out) noexcept nogil:
    for i in range(count):
        put_row(out, i, converted(given, wanted, row_at(rows, i)))


def convert(ndarray boxes, source, destination, /):
    cdef Format given = format_of(source), wanted = format_of(destination)
    cdef ndarray result = new_like(boxes)
    cdef const real* rows = reals(boxes)
    cdef real* out = reals(result)
    cdef Py_ssize_t count = row_count(boxes)
    with nogil:
        # Between corners and sizes, the usual case, constant formats give vector loops.
        if is_xyxy(wanted):
            rows_to_corners(given, False, rows, count, out)
        elif is_xyxy(given) and wanted.centred:
            convert_between(Format(False, False, False, False), Format(True, True, False, False), rows, count, out)
        elif is_xyxy(given) and wanted.sized:
            convert_between(Format(False, False, False, False), Format(True, False, False, False), rows, count, out)
        else:
            convert_between(given, wanted, rows, count, out)
    return result


def area(ndarray boxes, bint sized=False, /):
    """Of corners, or of rows that end in a width and a height."""
    cdef ndarray result = cnp.PyArray_EMPTY(boxes.ndim - 1, boxes.shape, REAL, 0)
    cdef const real* corners = reals(boxes)
    cdef real* out = reals(result)
    cdef Py_ssize_t count = row_count(boxes)
    with nogil:
        for i in range(count):
            out[i] = area_of_sizes(row_at(corners, i)) if sized else box_at(corners, i, False).area
    return result


def first_distorted(ndarray rows, fmt, /):
    """The first row in which float32 would change a side, or move it, by over 1% of its length, or -1."""
    cdef Format form = format_of(fmt)
    cdef const real* given = reals(rows)
    for i in range(row_count(rows)):
        row = row_at(given, i)
        if any_out_of_range(given + 4 * i, 1, 1e18):  # which is refused later, with its own advice
            continue
        exact = to_corners(form, row)
        narrow = to_corners(form, Row(<float>row.a, <float>row.b, <float>row.c, <float>row.d))
        if (is_distorted(exact.a, exact.c, <float>narrow.a, <float>narrow.c)
                or is_distorted(exact.b, exact.d, <float>narrow.b, <float>narrow.d)):
            return i
    return -1


def exceeds(ndarray rows, real bound, /):
    return any_out_of_range(reals(rows), row_count(rows), bound)


def clip(ndarray boxes, fmt, low, high, /):
    cdef Format form = format_of(fmt)
    cdef Row floor = row_of(low), ceiling = row_of(high)
    cdef ndarray result = new_like(boxes)
    cdef const real* corners = reals(boxes)
    cdef real* out = reals(result)
    cdef Py_ssize_t count = row_count(boxes)
    with nogil:
        for i in range(count):
            put_row(out, i, from_corners(form, bounded(row_at(corners, i), floor, ceiling)))
    return result


def code_rows(coder, fmt, weights, ndarray rows, ndarray references, ndarray result, /):
    """Fill `result`. References are anchors or points, and a side shorter than the result repeats."""
    cdef Coder chosen = Coder(coder.code, coder.low, coder.high)
    cdef Format form = format_of(fmt)
    cdef Row scale = row_of(weights), reference
    cdef const real* given = reals(rows)
    cdef const real* bases = reals(references)
    cdef real* out = reals(result)
    cdef Py_ssize_t width = references.shape[references.ndim - 1], size = cnp.PyArray_SIZE(references)
    cdef Py_ssize_t count = row_count(result), period = row_count(rows), row = 0, base = 0
    with nogil:
        for i in range(count):
            reference = Row(bases[base], bases[base + 1], bases[base + width - 2], bases[base + width - 1])
            put_row(out, i, coded(chosen, form, scale, row_at(given, row), reference))
            row = row + 1 if row + 1 < period else 0
            base = base + width if base + width < size else 0


def point_boxes(ndarray rows, /):
    """Points (N, 2), or the centres of boxes (N, 4), as boxes without area, which an `Index` can hold."""
    cdef Py_ssize_t count = length(rows), width = rows.shape[1]
    cdef ndarray result = new_array(4 * count, REAL).reshape(count, 4)
    cdef const real* given = reals(rows)
    cdef real* out = reals(result)
    for i in range(count):
        row = given + width * i
        x, y = like(0, 0.5) * (row[0] + row[width - 2]), like(0, 0.5) * (row[1] + row[width - 1])
        put_row(out, i, Row(x, y, x, y))
    return result


def usable_rows(ndarray corners, /):
    """Flag the predictions that the door would accept, or return None if it would accept all."""
    cdef const real* rows = reals(corners)
    cdef Py_ssize_t count = row_count(corners)
    if all_sound(rows, count):
        return None
    cdef ndarray result = cnp.PyArray_EMPTY(corners.ndim - 1, corners.shape, cnp.NPY_BOOL, 0)
    for i in range(count):
        flags(result)[i] = all_sound(rows + 4 * i, 1)
    return result
