# Upright hulls, and the tests by which boxes and whole groups of them are skipped.
# Needs: columns.

ctypedef struct Hull:
    real x1, y1, x2, y2

# Apart from the hull, so that flat shapes pay nothing for it.
ctypedef struct Depth:
    real z1, z2


cdef inline Hull everywhere() noexcept nogil:
    return Hull(-INFINITY, -INFINITY, INFINITY, INFINITY)


cdef inline Hull hull_at(Columns boxes, Py_ssize_t i) noexcept nogil:
    return Hull(column_of(boxes, X1)[i], column_of(boxes, Y1)[i], column_of(boxes, X2)[i], column_of(boxes, Y2)[i])


cdef inline Hull hull_of_row(Rows rows, Py_ssize_t i) noexcept nogil:
    return hull_at(Columns(<real*>rows.data + i * rows.width, 1), 0)


cdef inline void put_hull(Columns hulls, Py_ssize_t i, Hull hull) noexcept nogil:
    column_of(hulls, X1)[i], column_of(hulls, Y1)[i] = hull.x1, hull.y1
    column_of(hulls, X2)[i], column_of(hulls, Y2)[i] = hull.x2, hull.y2


cdef inline Hull joined(Hull a, Hull b) noexcept nogil:
    return Hull(smaller(a.x1, b.x1), smaller(a.y1, b.y1), larger(a.x2, b.x2), larger(a.y2, b.y2))


cdef inline Hull hull_of(Columns boxes, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef Hull hull = hull_at(boxes, first)
    for i in range(first + 1, first + count):
        hull = joined(hull, hull_at(boxes, i))
    return hull


cdef Hull hull_of_chunks(Columns boxes, Py_ssize_t count) noexcept nogil:
    """For a multiple of CHUNK."""
    return Hull(-peak_of(column_of(boxes, X1), count, -1), -peak_of(column_of(boxes, Y1), count, -1),
                peak_of(column_of(boxes, X2), count, 1), peak_of(column_of(boxes, Y2), count, 1))


cdef inline bint meet(Hull a, Hull b) noexcept nogil:
    """False wherever the intersection must be 0. A point meets a box that it lies strictly inside."""
    return (a.x1 < b.x2) & (b.x1 < a.x2) & (a.y1 < b.y2) & (b.y1 < a.y2)


cdef inline bint touches(Columns boxes, Py_ssize_t i, Hull hull) noexcept nogil:
    return meet(hull_at(boxes, i), hull)


cdef inline Depth any_depth() noexcept nogil:
    return Depth(-INFINITY, INFINITY)


cdef inline Depth depth_of(Columns boxes, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef Depth depth = Depth(INFINITY, -INFINITY)
    for i in range(first, first + count):
        depth = Depth(smaller(depth.z1, column_of(boxes, Z1)[i]), larger(depth.z2, column_of(boxes, Z2)[i]))
    return depth


cdef inline void put_depth(Columns hulls, Py_ssize_t i, Depth depth) noexcept nogil:
    column_of(hulls, Z1)[i], column_of(hulls, Z2)[i] = depth.z1, depth.z2


cdef inline bint touches_depth(Columns boxes, Py_ssize_t i, Depth depth) noexcept nogil:
    return (column_of(boxes, Z1)[i] < depth.z2) & (depth.z1 < column_of(boxes, Z2)[i])


cdef inline bint inside(Hull box, real x, real y, real margin) noexcept nogil:
    return smaller(smaller(x - box.x1, y - box.y1), smaller(box.x2 - x, box.y2 - y)) > margin


cdef inline real centre_x(Hull box) noexcept nogil:
    return <real>0.5 * (box.x1 + box.x2)


cdef inline real centre_y(Hull box) noexcept nogil:
    return <real>0.5 * (box.y1 + box.y2)
