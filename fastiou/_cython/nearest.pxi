# Nearest points, in an `Index` of point boxes that keeps the caller's order.


cdef inline real squared_gap(const Columns* boxes, Py_ssize_t i, real x, real y) noexcept nogil:
    """From a point to the nearest point of a box."""
    return squared_length(larger(larger(boxes.x1[i] - x, x - boxes.x2[i]), 0),
                          larger(larger(boxes.y1[i] - y, y - boxes.y2[i]), 0))


cdef inline Row centred(Box box) noexcept nogil:
    return from_corners(Format(True, True, False, False), corners_of(box))


cdef void offer_block(Index points, Py_ssize_t block, real x, real y, Py_ssize_t low, Py_ssize_t high,
                      const uint8_t* vacant, Shortlist nearest) noexcept nogil:
    xs, ys = points.tree.boxes.x1, points.tree.boxes.y1
    for leaf in range(block * FAN, (block + 1) * FAN):
        if squared_gap(&points.tree.hulls[0], leaf, x, y) <= nearest.cutoff():
            for point in range(max(leaf * LEAF, low), min((leaf + 1) * LEAF, high)):
                if vacant == NULL or vacant[point]:
                    nearest.offer(squared_length(xs[point] - x, ys[point] - y), point)


cdef void find_nearest(Index points, Box box, Py_ssize_t low, Py_ssize_t high, const uint8_t* vacant,
                       Shortlist nearest) noexcept nogil:
    """Offer the points in [low, high) that may be nearest to the centre of a box."""
    cdef Row centre = centred(box)
    cdef Py_ssize_t first = low // BLOCK, end = steps_of(high, BLOCK), closest = first
    cdef real least = INFINITY
    for block in range(first, end):
        gap = squared_gap(&points.tree.hulls[1], block, centre.a, centre.b)
        if gap < least:
            least, closest = gap, block
    # Working outwards from the closest block tightens the cutoff early.
    for block in range(closest, end):
        if squared_gap(&points.tree.hulls[1], block, centre.a, centre.b) <= nearest.cutoff():
            offer_block(points, block, centre.a, centre.b, low, high, vacant, nearest)
    for block in range(closest - 1, first - 1, -1):
        if squared_gap(&points.tree.hulls[1], block, centre.a, centre.b) <= nearest.cutoff():
            offer_block(points, block, centre.a, centre.b, low, high, vacant, nearest)


def give_nearest(Index points, ndarray gt_boxes, ndarray wanting, ndarray vacant, ndarray gt_index, /):
    """Give each gt in `wanting`, in turn, the nearest point that is still free."""
    cdef Shortlist nearest = Shortlist(1)
    cdef int64_t steps = 0
    for gt in wanting.tolist() if points.tree.count else ():
        nearest.reset(1)
        find_nearest(points, box_at(reals(gt_boxes), gt, False), 0, points.tree.count, flags(vacant), nearest)
        if nearest.size == 0:
            break
        integers(gt_index)[nearest.item(0)], flags(vacant)[nearest.item(0)] = gt, False
        pulse(&steps, points.tree.count)
