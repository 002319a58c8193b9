# Boxes unpacked into columns, and the one vector loop that evaluates a measure over them.

cdef enum:
    TILE = 1024  # boxes whose columns stay in the L1 cache
    LANES = 8  # loops padded to a multiple of this have no scalar tail
    PAIRED = -1  # in place of a row count: box i against box i

ctypedef struct Columns:
    real* x1
    real* y1
    real* x2
    real* y2
    real* area
    real* angle


cdef inline Columns columns_in(real* storage, Py_ssize_t pitch) noexcept nogil:
    return Columns(storage, storage + pitch, storage + 2 * pitch, storage + 3 * pitch, storage + 4 * pitch,
                   storage + 5 * pitch)


cdef inline Box column_box(const Columns* boxes, Py_ssize_t i, bint angled) noexcept nogil:
    return Box(boxes.x1[i], boxes.y1[i], boxes.x2[i], boxes.y2[i], boxes.area[i],
               boxes.angle[i] if angled else like(0, 0), False)


cdef inline void put_box(const Columns* boxes, Py_ssize_t i, Box box) noexcept nogil:
    boxes.x1[i], boxes.y1[i], boxes.x2[i], boxes.y2[i] = box.x1, box.y1, box.x2, box.y2
    boxes.area[i], boxes.angle[i] = box.area, box.angle


cdef inline Columns only(Box* box) noexcept nogil:
    """One box, seen as columns of length 1."""
    return Columns(&box.x1, &box.y1, &box.x2, &box.y2, &box.area, &box.angle)


cdef inline void split_corners(const real* corners, Py_ssize_t first, Py_ssize_t count, sink x1, sink y1, sink x2,
                               sink y2, sink area) noexcept nogil:
    for i in range(first, first + count):
        box = box_at(corners, i, False)
        x1[i], y1[i], x2[i], y2[i], area[i] = box.x1, box.y1, box.x2, box.y2, box.area


cdef inline void fill_angles(Columns boxes, Py_ssize_t count, sink angle) noexcept nogil:
    for i in range(count):
        angle[i] = box_of(boxes.x1[i], boxes.y1[i], boxes.x2[i], boxes.y2[i], True).angle


cdef void unpack(const real* corners, Py_ssize_t count, Py_ssize_t padded, bint angled,
                 const Columns* into) noexcept nogil:
    """Fill `padded` places. The last box is repeated, which changes no hull and no maximum."""
    cdef Columns to = into[0]
    # Four at a time, GCC transposes within 128-bit lanes, which is nearly twice as fast as its wider shuffles.
    for four in range(count // 4):
        split_corners(corners, 4 * four, 4, to.x1, to.y1, to.x2, to.y2, to.area)
    split_corners(corners, count - count % 4, count % 4, to.x1, to.y1, to.x2, to.y2, to.area)
    for i in range(count, padded):
        put_box(into, i, column_box(into, count - 1, False))
    if angled:
        fill_angles(into[0], padded, into.angle)


cdef inline Columns from_position(const Columns* boxes, Py_ssize_t i) noexcept nogil:
    return Columns(boxes.x1 + i, boxes.y1 + i, boxes.x2 + i, boxes.y2 + i, boxes.area + i, boxes.angle + i)


cdef inline void measure_loop(int code, Columns rows, Py_ssize_t height, Columns columns, Py_ssize_t width,
                              sink out, Py_ssize_t pitch) noexcept nogil:
    # An angle that was never unpacked is loaded only in name: a measure that ignores it drops the load.
    if height == PAIRED:
        for j in range(width):
            out[j] = measure(code, column_box(&rows, j, True), column_box(&columns, j, True))
    for i in range(height):
        box = column_box(&rows, i, True)
        if box.area >= SMALLEST:
            box.solid = True
            for j in range(width):
                out[i * pitch + j] = measure(code, box, column_box(&columns, j, True))
        else:
            for j in range(width):
                out[i * pitch + j] = measure(code, box, column_box(&columns, j, True))


cdef void measure_block(int code, const Columns* rows, Py_ssize_t top, Py_ssize_t height, const Columns* columns,
                        Py_ssize_t left, Py_ssize_t width, sink out, Py_ssize_t pitch) noexcept nogil:
    """out[i * pitch + j] = measure(rows[top + i], columns[left + j]). A constant code makes a vector loop."""
    cdef Columns a = from_position(rows, top), b = from_position(columns, left)
    if code == IOU:
        measure_loop(IOU, a, height, b, width, out, pitch)
    elif code == GIOU:
        measure_loop(GIOU, a, height, b, width, out, pitch)
    elif code == DIOU:
        measure_loop(DIOU, a, height, b, width, out, pitch)
    elif code == CIOU:
        measure_loop(CIOU, a, height, b, width, out, pitch)
    elif code == IOA:
        measure_loop(IOA, a, height, b, width, out, pitch)
    elif code == IOB:
        measure_loop(IOB, a, height, b, width, out, pitch)
    elif code == IOS:
        measure_loop(IOS, a, height, b, width, out, pitch)
    else:  # a new measure works before it has a line here
        measure_loop(code, a, height, b, width, out, pitch)


cdef inline void measure_row(int code, Box* box, const Columns* columns, Py_ssize_t left, Py_ssize_t width,
                             real* out) noexcept nogil:
    cdef Columns row = only(box)
    measure_block(code, &row, 0, 1, columns, left, width, out, 0)


cdef inline bint any_above(const real* values, Py_ssize_t count, real threshold) noexcept nogil:
    cdef wide_flag found = 0
    for i in range(count):
        found |= values[i] > threshold
    return found != 0
