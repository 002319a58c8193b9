# COCO's greedy matching of detections to gts.


def match_greedily(ndarray detections, ndarray areas, ndarray order, ndarray classes, Py_ssize_t class_count, Index gts,
                   ndarray gt_areas, ndarray gt_classes, ndarray crowd, ndarray ignored, ndarray thresholds,
                   Py_ssize_t most, /):
    """Return the (thresholds, detections) gt indices. A detection past its class's first `most` gets IGNORED."""
    cdef Py_ssize_t count = length(detections), levels = length(thresholds), hits, candidates
    cdef ndarray result = new_integers(levels * count, IGNORED), seen_storage = new_zeros(class_count, cnp.NPY_INT64)
    cdef ndarray taken_storage = new_zeros(levels * gts.tree.count, cnp.NPY_BOOL)
    cdef Search search = Search(gts)
    cdef const real* corners = reals(detections)
    cdef const real* area_of = reals(areas)
    cdef const real* gt_area_of = reals(gt_areas)
    cdef const real* threshold_of = reals(thresholds)
    cdef const int64_t* items = integers(order)
    cdef const int64_t* class_of = integers(classes)
    cdef const int64_t* gt_class_of = integers(gt_classes)
    cdef const uint8_t* is_crowd = flags(crowd)
    cdef const uint8_t* is_ignored = flags(ignored)
    cdef int64_t* gt_index = integers(result)
    cdef int64_t* seen = integers(seen_storage)
    cdef uint8_t* taken = flags(taken_storage)
    cdef real lowest = thresholds.min(initial=1), best_value
    cdef int64_t best, gt, item
    with nogil:
        for rank in range(count):
            item = items[rank]
            seen[class_of[item]] += 1
            if seen[class_of[item]] > most:
                continue
            box, candidates = box_at(corners, item, False), 0
            box.area = area_of[item]
            # The share of the detection is the overlap with a crowd, and bounds the IoU with any other gt.
            hits = search.above(IOA, &box, 0 if lowest > 0 else -1, 0, gts.tree.count)
            for hit in range(hits):
                gt, other = item_at(&gts.tree, search.found[hit]), column_box(&gts.tree.boxes, search.found[hit], False)
                other.area = gt_area_of[gt]
                value = search.values[hit] if is_crowd[gt] else iou(box, other)
                search.found[candidates], search.values[candidates] = gt, value
                candidates += gt_class_of[gt] == class_of[item] and value >= lowest and other.area > 0
            pulse(&search.steps, levels * (candidates + 1))
            for level in range(levels):
                best, best_value = BACKGROUND, 0
                for hit in range(candidates):
                    gt, value = search.found[hit], search.values[hit]
                    if value < threshold_of[level] or (taken[level * gts.tree.count + gt] and not is_crowd[gt]):
                        continue
                    if best < 0 or is_ignored[gt] < is_ignored[best] or (
                        is_ignored[gt] == is_ignored[best]
                        and (value > best_value or (value == best_value and gt > best))
                    ):
                        best, best_value = gt, value
                gt_index[level * count + item] = best
                if best >= 0:
                    taken[level * gts.tree.count + best] = True
    return result.reshape(levels, count)
