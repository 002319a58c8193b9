# Adaptive training sample selection (Zhang et al., 2020), by mmdet's rule.


cdef inline bint inside(Row box, real x, real y, real margin) noexcept nogil:
    return smaller(smaller(x - box.a, y - box.b), smaller(box.c - x, box.d - y)) > margin


cdef real mean_plus_deviation(const real* values, Py_ssize_t count) noexcept nogil:
    """With the sample deviation, so NaN for a single value, which then passes no test."""
    cdef double mean = 0, squares = 0
    for i in range(count):  # summing differences gives equal values exactly their own mean, which they then reach
        mean += <double>values[i] - values[0]
    mean = values[0] + mean / count
    for i in range(count):
        squares += (values[i] - mean) * (values[i] - mean)
    return <real>mean + <real>sqrt(squares / (count - 1))


def atss(ndarray anchors, Index centres, ndarray level_starts, ndarray gt_boxes, Py_ssize_t topk, real margin, /):
    """Return each anchor's gt. Every gt has area."""
    cdef Py_ssize_t levels = length(level_starts) - 1, room = min(centres.tree.count, levels * topk), count
    cdef ndarray result = new_integers(centres.tree.count, BACKGROUND), claimed = new_array(centres.tree.count, REAL)
    cdef ndarray item_storage = new_array(room, cnp.NPY_INT64), overlap_storage = new_zeros(room + 1, REAL)
    cdef Shortlist nearest = Shortlist(topk)
    cdef const real* corners = reals(anchors)
    cdef const real* gt_corners = reals(gt_boxes)
    cdef const int64_t* starts = integers(level_starts)
    cdef int64_t* gt_index = integers(result)
    cdef int64_t* items = integers(item_storage)
    cdef real* overlaps = reals(overlap_storage)
    cdef real* best = reals(claimed)  # read only where an anchor has a gt
    cdef Py_ssize_t gt_count = length(gt_boxes)
    cdef int64_t steps = 0
    with nogil:
        for index in range(gt_count):
            gt, count = box_at(gt_corners, index, False), 0
            for level in range(levels):
                nearest.reset(topk)
                find_nearest(centres, gt, starts[level], starts[level + 1], NULL, nearest)
                for place in range(nearest.size):
                    items[count] = nearest.item(place)
                    overlaps[count] = iou(box_at(corners, items[count], False), gt)
                    count += 1
            threshold = mean_plus_deviation(overlaps, count)
            for place in range(count):
                anchor = items[place]
                if (overlaps[place] >= threshold
                        and inside(corners_of(gt), centres.tree.boxes.x1[anchor], centres.tree.boxes.y1[anchor], margin)
                        and (gt_index[anchor] < 0 or overlaps[place] > best[anchor])):
                    gt_index[anchor], best[anchor] = index, overlaps[place]
            pulse(&steps, centres.tree.count + BLOCK * count)
    return result
