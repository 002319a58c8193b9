# COCO's greedy matching of detections to gts.
# Needs: columns, criterion, index, search, labels.

ctypedef struct Truth:
    const int64_t* classes
    const uint8_t* is_crowd
    const uint8_t* is_ignored


cdef Py_ssize_t list_candidates(Search search, const Criterion* criterion, Columns box, int64_t label, bint crowds,
                                const Truth* truth, int64_t* gts, real* values) except -1 nogil:
    """The gts of a detection's class, among the crowds or among the others, that it may take."""
    cdef Py_ssize_t count = 0
    for hit in range(search.above(criterion, box, 0, search.tree.count)):
        gt, area = item_at(search.tree, search.found[hit]), column_of(search.tree.boxes, AREA)[search.found[hit]]
        gts[count], values[count] = gt, search.values[hit]
        count += truth.classes[gt] == label and truth.is_crowd[gt] == crowds and area > 0
    return count


def match_greedily(*, Kind kind, Kind ioa, ndarray detections, ndarray areas, ndarray order, ndarray classes,
                   Py_ssize_t class_count, Index gts, ndarray gt_classes, ndarray crowd, ndarray ignored,
                   ndarray thresholds, Py_ssize_t most):
    cdef Py_ssize_t count = length(detections), levels = length(thresholds), gt_count = gts.tree.count, candidates
    cdef ndarray result = new_integers(levels * count, IGNORED), seen_storage = new_zeros(class_count, cnp.NPY_INT64)
    cdef ndarray taken_storage = new_zeros(levels * gt_count, cnp.NPY_BOOL)
    cdef ndarray gt_storage = new_array(gt_count + 1, cnp.NPY_INT64), value_storage = new_array(gt_count + 1, REAL)
    cdef double just_below = nextafter(thresholds.min(initial=1), -INFINITY)
    cdef Criterion overlapping = criterion_of(kind, just_below, False), covered = criterion_of(ioa, just_below, False)
    cdef Search search = Search(gts)
    cdef Truth truth = Truth(integers(gt_classes), flags(crowd), flags(ignored))
    cdef bint has_crowds = np.count_nonzero(crowd) > 0
    cdef Rows rows = rows_of(detections)
    cdef const real* area_of = reals(areas)
    cdef const real* threshold_of = reals(thresholds)
    cdef const int64_t* items = integers(order)
    cdef const int64_t* class_of = integers(classes)
    cdef int64_t* gt_index = integers(result)
    cdef int64_t* seen = integers(seen_storage)
    cdef uint8_t* taken = flags(taken_storage)
    cdef int64_t* found = integers(gt_storage)
    cdef real* values = reals(value_storage)
    cdef real box_storage[UPRIGHT_FIELDS]
    cdef real best_value
    cdef int64_t best, gt, item
    with nogil:
        for rank in range(count):
            item = items[rank]
            seen[class_of[item]] += 1
            if seen[class_of[item]] > most:
                continue
            box = one_box(rows, item, kind.reads_aspect, box_storage)
            if area_of != NULL:
                box_storage[AREA] = area_of[item]
            candidates = list_candidates(search, &overlapping, box, class_of[item], False, &truth, found, values)
            if has_crowds:
                candidates += list_candidates(search, &covered, box, class_of[item], True, &truth, found + candidates,
                                              values + candidates)
            allow_interrupt(&search.steps, levels * (candidates + 1))
            for level in range(levels):
                best, best_value = BACKGROUND, 0
                for hit in range(candidates):
                    gt, value = found[hit], values[hit]
                    if value < threshold_of[level] or (taken[level * gt_count + gt] and not truth.is_crowd[gt]):
                        continue
                    if best < 0 or truth.is_ignored[gt] < truth.is_ignored[best] or (
                        truth.is_ignored[gt] == truth.is_ignored[best]
                        and (value > best_value or (value == best_value and gt > best))
                    ):
                        best, best_value = gt, value
                gt_index[level * count + item] = best
                if best >= 0:
                    taken[level * gt_count + best] = True
    return result.reshape(levels, count)
