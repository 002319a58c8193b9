# A measure with a threshold, and how far the boxes that pass it can lie. That comes from the measure's description.
# Needs: columns, hulls, seam.

ctypedef struct Criterion:
    Measure measure
    real threshold
    real margin, growth
    real inset  # the share of each of a box's sides that a partner must cover, or 0


cdef Criterion criterion_of(Kind kind, double threshold, bint mirrored) except *:
    margin, growth = kind.measure.reach(threshold, kind.constant)
    # The slack covers the rounding of computed values.
    inset = (1 - 1e-3) * threshold if threshold > 0 and kind.measure.at_most_iou and kind.shape.is_aligned else 0
    return Criterion(measure_of(kind, mirrored), <real>threshold, margin, growth, inset)


cdef inline real widening(const Criterion* criterion, real low, real high) noexcept nogil:
    return criterion.margin + criterion.growth * (high - low) + 2 * EPSILON * (absolute(low) + absolute(high))


cdef inline Hull reach_of(const Criterion* criterion, Hull hull) noexcept nogil:
    """The region that the hull of every partner of a box within `hull` meets."""
    if criterion.margin == 0 and criterion.growth == 0:
        return hull
    across, down = widening(criterion, hull.x1, hull.x2), widening(criterion, hull.y1, hull.y2)
    return Hull(hull.x1 - across, hull.y1 - down, hull.x2 + across, hull.y2 + down)


cdef inline Hull reach_of_box(const Criterion* criterion, Columns box) noexcept nogil:
    """Tighter than `reach_of`. At an IoU of 0.5 it is the box's centre, and above that it is turned inside out."""
    cdef Hull hull = hull_at(box, 0)
    if not criterion.inset * column_of(box, AREA)[0] > SMALLEST / EPSILON:  # a subnormal area is rounded coarsely
        return reach_of(criterion, hull)
    across = criterion.inset * (hull.x2 - hull.x1) - widening(criterion, hull.x1, hull.x2)
    down = criterion.inset * (hull.y2 - hull.y1) - widening(criterion, hull.y1, hull.y2)
    return Hull(hull.x1 + across, hull.y1 + down, hull.x2 - across, hull.y2 - down)


cdef inline Depth depth_reached(const Criterion* criterion, bint is_deep, Columns boxes, Py_ssize_t i) noexcept nogil:
    """`reach_of` along z."""
    if not is_deep:
        return any_depth()
    cdef Depth depth = depth_of(boxes, i, 1)
    cdef real extra = widening(criterion, depth.z1, depth.z2) if criterion.margin != 0 or criterion.growth != 0 else 0
    return Depth(depth.z1 - extra, depth.z2 + extra)


cdef inline bint any_above(const real* values, Py_ssize_t count, real threshold) noexcept nogil:
    cdef wide_flag found = 0
    for i in range(count):
        found |= values[i] > threshold
    return found != 0
