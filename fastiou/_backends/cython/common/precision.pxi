# Precision against recall. It changes only at a true positive, so only those are recorded.


cdef double interpolate(double* precisions, Py_ssize_t hits, int64_t total, const double* points,
                        Py_ssize_t point_count, double* samples) noexcept nogil:
    """Raise each precision to the best at any higher recall, sample that, and return the area under it.

    `precisions` comes with the number of detections up to each hit.
    """
    cdef double area = 0, best = 0
    cdef Py_ssize_t reached = 0
    for hit in range(hits - 1, -1, -1):
        precisions[hit] = best = max(best, (hit + 1) / precisions[hit])
        area += best
    for point in range(point_count):
        while reached < hits and <double>(reached + 1) / total < points[point]:
            reached += 1
        samples[point] = precisions[reached] if reached < hits else 0
    return area / total


def precision_curves(*, ndarray starts, ndarray slots, ndarray counts, ndarray gt_index, ndarray gt_ignored,
                     ndarray totals, ndarray points):
    cdef Py_ssize_t classes = length(totals), levels = gt_index.shape[1], point_count = length(points)
    cdef Py_ssize_t room = totals.max(initial=0) + 1, step = gt_index.strides[0] // sizeof(cnp.int32_t)
    cdef ndarray samples = np.zeros((classes, levels, point_count)), areas = np.zeros((classes, levels))
    cdef ndarray hit_counts = np.zeros((classes, levels), np.int64), miss_storage = new_array(levels, cnp.NPY_INT64)
    cdef ndarray precision_storage = new_array(levels * room, cnp.NPY_FLOAT64)
    cdef const cnp.int32_t* taken = <const cnp.int32_t*>cnp.PyArray_DATA(gt_index)
    cdef const int64_t* slot_of = integers(slots)
    cdef const unsigned char* is_counted = flags(counts)
    cdef const unsigned char* is_ignored = flags(gt_ignored)
    cdef int64_t* misses = integers(miss_storage)
    cdef double* precisions = doubles(precision_storage)
    cdef int64_t shared_misses  # of the detections that took no gt at all, which are the same at every threshold
    for label in range(classes):
        if integers(totals)[label] == 0:
            continue
        hits, shared_misses = integers(hit_counts) + label * levels, 0
        for level in range(levels):
            misses[level] = 0
        for place in range(integers(starts)[label], integers(starts)[label + 1]):
            if slot_of[place] < 0:
                shared_misses += is_counted[place]
                continue
            for level in range(levels):
                gt = taken[slot_of[place] * step + level]
                misses[level] += is_counted[place] & (gt < 0)
                precisions[level * room + hits[level]] = hits[level] + 1 + misses[level] + shared_misses
                hits[level] += (gt >= 0) & (is_ignored[max(gt, 0)] == 0)
        for level in range(levels):
            curve = label * levels + level
            doubles(areas)[curve] = interpolate(precisions + level * room, hits[level], integers(totals)[label],
                                                doubles(points), point_count, doubles(samples) + curve * point_count)
    return samples, areas, hit_counts
