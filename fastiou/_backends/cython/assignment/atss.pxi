# Adaptive training sample selection (Zhang et al., 2020), by mmdet's rule.
# Needs: columns, hulls, seam, index, shortlist, nearest, labels.


cdef real mean_plus_deviation(const real* values, Py_ssize_t count) noexcept nogil:
    """With the sample deviation, so NaN for a single value, which then passes no test."""
    cdef double mean = 0, squares = 0
    for i in range(count):  # summing differences gives equal values exactly their own mean, which they then reach
        mean += <double>values[i] - values[0]
    mean = values[0] + mean / count
    for i in range(count):
        squares += (values[i] - mean) * (values[i] - mean)
    return <real>mean + <real>sqrt(squares / (count - 1))


def atss(*, Kind iou, ndarray anchors, Index centres, ndarray level_starts, ndarray gts, Py_ssize_t topk, real margin):
    cdef Measure measure = measure_of(iou, True)
    cdef Py_ssize_t levels = length(level_starts) - 1, room = min(centres.tree.count, levels * topk), count
    cdef ndarray result = new_integers(centres.tree.count, BACKGROUND), claimed = new_array(centres.tree.count, REAL)
    cdef ndarray item_storage = new_array(room, cnp.NPY_INT64)
    cdef ndarray storage = new_zeros((CORNERS + UPRIGHT_FIELDS + 1) * room + 1, REAL)
    cdef Shortlist nearest = Shortlist(topk)
    cdef Rows anchor_rows = rows_of(anchors), gt_rows = rows_of(gts)
    cdef const int64_t* starts = integers(level_starts)
    cdef int64_t* gt_index = integers(result)
    cdef int64_t* items = integers(item_storage)
    cdef real* gathered = reals(storage)
    cdef Columns candidates = Columns(gathered + CORNERS * room, room)
    cdef real* overlaps = column_of(candidates, UPRIGHT_FIELDS)
    cdef real* best = reals(claimed)  # read only where an anchor has a gt
    cdef real box_storage[UPRIGHT_FIELDS]
    cdef Py_ssize_t gt_count = length(gts)
    cdef int64_t steps = 0
    with nogil:
        for index in range(gt_count):
            gt, count = hull_of_row(gt_rows, index), 0
            for level in range(levels):
                nearest.reset(topk)
                find_nearest(centres, gt, starts[level], starts[level + 1], NULL, nearest)
                for place in range(nearest.size):
                    items[count] = nearest.item(place)
                    copy_row(anchor_rows, items[count], gathered, count)
                    count += 1
            unpack(Rows(gathered, CORNERS), count, count, False, candidates)
            measure_row(&measure, one_box(gt_rows, index, False, box_storage), candidates, count, overlaps)
            threshold = mean_plus_deviation(overlaps, count)
            for place in range(count):
                anchor, centre = items[place], hull_at(centres.tree.boxes, items[place])
                if (overlaps[place] >= threshold and inside(gt, centre.x1, centre.y1, margin)
                        and (gt_index[anchor] < 0 or overlaps[place] > best[anchor])):
                    gt_index[anchor], best[anchor] = index, overlaps[place]
            allow_interrupt(&steps, centres.tree.count + BLOCK * count)
    return result
