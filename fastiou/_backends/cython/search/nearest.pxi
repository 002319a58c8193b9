# Nearest points, in an `Index` of point boxes that keeps the caller's order.
# Needs: columns, hulls, index, shortlist.


cdef inline real squared_length(real x, real y) noexcept nogil:
    return x * x + y * y


cdef inline real squared_gap(Columns hulls, Py_ssize_t i, real x, real y) noexcept nogil:
    """From a point to the nearest point of a hull."""
    cdef Hull hull = hull_at(hulls, i)
    return squared_length(larger(larger(hull.x1 - x, x - hull.x2), 0), larger(larger(hull.y1 - y, y - hull.y2), 0))


cdef void offer_block(Index points, Py_ssize_t block, real x, real y, Py_ssize_t low, Py_ssize_t high,
                      const uint8_t* vacant, Shortlist nearest) noexcept nogil:
    xs, ys = column_of(points.tree.boxes, X1), column_of(points.tree.boxes, Y1)
    for leaf in range(block * FAN, (block + 1) * FAN):
        if squared_gap(points.tree.hulls[0], leaf, x, y) <= nearest.cutoff():
            for point in range(max(leaf * LEAF, low), min((leaf + 1) * LEAF, high)):
                if vacant == NULL or vacant[point]:
                    nearest.offer(squared_length(xs[point] - x, ys[point] - y), point)


cdef void find_nearest(Index points, Hull box, Py_ssize_t low, Py_ssize_t high, const uint8_t* vacant,
                       Shortlist nearest) noexcept nogil:
    """Offer the points in [low, high) that may be nearest to the centre of a box."""
    cdef Py_ssize_t first = low // BLOCK, end = steps_of(high, BLOCK), closest = first
    cdef Columns blocks = points.tree.hulls[1]
    cdef real least = INFINITY, x = centre_x(box), y = centre_y(box)
    for block in range(first, end):
        gap = squared_gap(blocks, block, x, y)
        if gap < least:
            least, closest = gap, block
    # Working outwards from the closest block tightens the cutoff early.
    for block in range(closest, end):
        if squared_gap(blocks, block, x, y) <= nearest.cutoff():
            offer_block(points, block, x, y, low, high, vacant, nearest)
    for block in range(closest - 1, first - 1, -1):
        if squared_gap(blocks, block, x, y) <= nearest.cutoff():
            offer_block(points, block, x, y, low, high, vacant, nearest)


def give_nearest(*, Index points, ndarray gts, ndarray wanting, ndarray vacant, ndarray gt_index):
    cdef Shortlist nearest = Shortlist(1)
    cdef int64_t steps = 0
    for gt in wanting.tolist() if points.tree.count else ():
        nearest.reset(1)
        find_nearest(points, hull_of_row(rows_of(gts), gt), 0, points.tree.count, flags(vacant), nearest)
        if nearest.size == 0:
            break
        integers(gt_index)[nearest.item(0)], flags(vacant)[nearest.item(0)] = gt, False
        allow_interrupt(&steps, points.tree.count)


def point_boxes(ndarray rows, /):
    cdef Py_ssize_t count = length(rows), width = row_width(rows)
    cdef ndarray result = new_rows(rows, CORNERS)
    cdef const real* given = reals(rows)
    cdef real* out = reals(result)
    for i in range(count):
        row = given + width * i
        box = Hull(row[0], row[1], row[width - 2], row[width - 1])
        put_hull(Columns(out + CORNERS * i, 1), 0, Hull(centre_x(box), centre_y(box), centre_x(box), centre_y(box)))
    return result
