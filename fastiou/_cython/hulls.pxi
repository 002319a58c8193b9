# Enclosing boxes, and the test by which whole groups of boxes are skipped.


cdef inline Row joined(Row hull, Row box) noexcept nogil:
    return Row(smaller(hull.a, box.a), smaller(hull.b, box.b), larger(hull.c, box.c), larger(hull.d, box.d))


cdef inline Row hull_of(const Columns* boxes, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef Row hull = Row(boxes.x1[first], boxes.y1[first], boxes.x2[first], boxes.y2[first])
    for i in range(first + 1, first + count):
        hull = joined(hull, Row(boxes.x1[i], boxes.y1[i], boxes.x2[i], boxes.y2[i]))
    return hull


cdef inline void put_hull(const Columns* hulls, Py_ssize_t i, Row hull) noexcept nogil:
    hulls.x1[i], hulls.y1[i], hulls.x2[i], hulls.y2[i] = hull.a, hull.b, hull.c, hull.d


cdef inline bint meet(Row first, Row second) noexcept nogil:
    """False wherever the intersection must be 0. A point meets a box that it lies strictly inside."""
    return (first.a < second.c) & (second.a < first.c) & (first.b < second.d) & (second.b < first.d)


cdef inline bint touches(const Columns* boxes, Py_ssize_t i, Row box) noexcept nogil:
    return meet(Row(boxes.x1[i], boxes.y1[i], boxes.x2[i], boxes.y2[i]), box)


cdef inline Row corners_of(Box box) noexcept nogil:
    return Row(box.x1, box.y1, box.x2, box.y2)


cdef Row hull_of_tile(const Columns* tile) noexcept nogil:
    """A hull for each lane first: compilers do not vectorise a plain minimum without fast-math."""
    cdef real storage[6 * 32]
    cdef Columns lanes = columns_in(storage, 32)
    for lane in range(32):
        put_hull(&lanes, lane, hull_of(tile, lane, 1))
    for step in range(1, TILE // 32):
        for lane in range(32):
            put_hull(&lanes, lane, joined(hull_of(&lanes, lane, 1), hull_of(tile, 32 * step + lane, 1)))
    return hull_of(&lanes, 0, 32)
