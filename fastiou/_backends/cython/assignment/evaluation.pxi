# The greedy matching of detections to gts, by COCO's rule or VOC's. A group is one class of one image.
# Needs: columns, criterion, index, search, labels.

# The gts that one detection may take.
ctypedef struct Choices:
    Py_ssize_t count
    int64_t* gts
    real* values


cdef int add_choices(Search search, const Criterion* criterion, Columns box, const int64_t* group,
                     const uint8_t* is_crowd, bint crowds, Choices* choices) except -1 nogil:
    """From among the crowds or among the others. `group` points at the group's first position and its end."""
    for hit in range(search.above(criterion, box, group[0], group[1])):
        gt, area = item_at(search.tree, search.found[hit]), column_of(search.tree.boxes, AREA)[search.found[hit]]
        choices.gts[choices.count], choices.values[choices.count] = gt, search.values[hit]
        choices.count += is_crowd[gt] == crowds and area > 0
    return 0


cdef inline int64_t coco_choice(const Choices* choices, real threshold, const uint8_t* is_crowd,
                                const uint8_t* is_ignored, const uint8_t* is_taken, Py_ssize_t lanes) noexcept nogil:
    """The best free gt, and an ignored one only where there is no other. The later gt wins a tie."""
    cdef int64_t best = BACKGROUND
    cdef real best_value = 0
    for hit in range(choices.count):
        gt, value = choices.gts[hit], choices.values[hit]
        if value < threshold or (is_taken[gt * lanes] and not is_crowd[gt]):
            continue
        if best < 0 or is_ignored[gt] < is_ignored[best] or (
            is_ignored[gt] == is_ignored[best] and (value > best_value or (value == best_value and gt > best))
        ):
            best, best_value = gt, value
    return best


cdef inline int64_t voc_choice(const Choices* choices, real threshold, const uint8_t* is_ignored,
                               const uint8_t* is_taken, Py_ssize_t lanes) noexcept nogil:
    """The best gt, or none if that one is taken. An ignored gt is never taken, and the earlier gt wins a tie."""
    cdef int64_t best = BACKGROUND
    cdef real best_value = threshold
    for hit in range(choices.count):
        gt, value = choices.gts[hit], choices.values[hit]
        if value > best_value or (value == best_value and (best < 0 or gt < best)):
            best, best_value = gt, value
    return <int64_t>BACKGROUND if best >= 0 and is_taken[best * lanes] and not is_ignored[best] else best


cdef inline bint take_only_choice(cnp.int32_t gt, real value, bint is_shared, const real* thresholds, Py_ssize_t lanes,
                                  uint8_t* is_taken, cnp.int32_t* gt_index) noexcept nogil:
    """Either rule where there is one gt to choose, which is usual, without a branch. Returns whether it was taken."""
    cdef uint8_t takes, took = 0
    for lane in range(lanes):
        takes = (value >= thresholds[lane]) & (is_shared | (is_taken[lane] == 0))
        gt_index[lane] = gt | (takes - 1)
        is_taken[lane] |= takes
        took |= takes
    return took


def match_greedily(*, Kind kind, Kind ioa, ndarray detections, ndarray areas, ndarray order, ndarray groups,
                   Py_ssize_t group_count, Index gts, ndarray gt_groups, ndarray crowd, ndarray ignored,
                   ndarray thresholds, Py_ssize_t most, bint as_voc):
    cdef Py_ssize_t count = length(detections), gt_count = gts.tree.count, used = 0
    cdef Py_ssize_t ranges = length(ignored), levels = length(thresholds), lanes = ranges * levels
    cdef ndarray lane_thresholds = np.concatenate([thresholds] * ranges)  # a lane is a threshold in one area range
    cdef ndarray ranks = new_array(count, cnp.NPY_INT64), slots = new_integers(count, -1)
    cdef ndarray result = new_array(count * lanes, cnp.NPY_INT32)  # the rows left unused are never touched
    cdef ndarray starts = group_starts(integers(gt_groups), gt_count, group_count)
    cdef ndarray seen_storage = new_zeros(group_count, cnp.NPY_INT64)
    cdef ndarray taken_storage = new_zeros(gt_count * lanes, cnp.NPY_BOOL)
    cdef ndarray gt_storage = new_array(gt_count + 1, cnp.NPY_INT64), value_storage = new_array(gt_count + 1, REAL)
    cdef double just_below = nextafter(thresholds.min(initial=1), -INFINITY)
    cdef Criterion overlapping = criterion_of(kind, just_below, False), covered = criterion_of(ioa, just_below, False)
    if areas is not None:  # they may be smaller than the corners say
        overlapping.inset = 0
    cdef Search search = Search(gts)
    cdef Choices choices = Choices(0, integers(gt_storage), reals(value_storage))
    cdef bint has_crowds = np.count_nonzero(crowd) > 0
    cdef Rows rows = rows_of(detections)
    cdef const real* area_of = reals(areas)
    cdef const real* threshold_of = reals(lane_thresholds)
    cdef const uint8_t* is_crowd = flags(crowd)
    cdef const uint8_t* all_ignored = flags(ignored)
    cdef const int64_t* items = integers(order)
    cdef const int64_t* group_of = integers(groups)
    cdef const int64_t* start_of_group = integers(starts)
    cdef int64_t* rank_of = integers(ranks)
    cdef int64_t* slot_of = integers(slots)
    cdef int64_t* seen = integers(seen_storage)
    cdef cnp.int32_t* gt_index = <cnp.int32_t*>cnp.PyArray_DATA(result)
    cdef uint8_t* is_taken = flags(taken_storage)
    cdef real box_storage[UPRIGHT_FIELDS]
    cdef bint took
    with nogil:
        for place in range(count):
            item = items[place]
            group = start_of_group + group_of[item]
            rank_of[item] = seen[group_of[item]]
            seen[group_of[item]] += 1
            if rank_of[item] >= most or group[0] == group[1]:
                continue
            box, choices.count = one_box(rows, item, kind.reads_aspect, box_storage), 0
            if area_of != NULL:
                box_storage[AREA] = area_of[item]
            add_choices(search, &overlapping, box, group, is_crowd, False, &choices)
            if has_crowds:
                add_choices(search, &covered, box, group, is_crowd, True, &choices)
            if choices.count == 0:
                continue
            allow_interrupt(&search.steps, lanes * choices.count)
            gt, took = choices.gts[0], False
            if choices.count == 1 and not (as_voc and all_ignored[gt]):
                took = take_only_choice(<cnp.int32_t>gt, choices.values[0], is_crowd[gt], threshold_of, lanes,
                                        is_taken + gt * lanes, gt_index + used * lanes)
            else:
                for lane in range(lanes):
                    is_ignored = all_ignored + lane // levels * gt_count
                    if as_voc:
                        gt = voc_choice(&choices, threshold_of[lane], is_ignored, is_taken + lane, lanes)
                    else:
                        gt = coco_choice(&choices, threshold_of[lane], is_crowd, is_ignored, is_taken + lane, lanes)
                    gt_index[used * lanes + lane] = <cnp.int32_t>gt
                    if gt >= 0:
                        is_taken[gt * lanes + lane] = took = True
            if took:
                slot_of[item] = used
                used += 1
    return ranks, slots, result.reshape(count, ranges, levels)[:used]
