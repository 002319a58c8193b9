# Threshold matching of anchors: best gts, then low-quality promotions, then labels.

cpdef enum LowQuality:
    NO_PROMOTION, TO_OWN_BEST, TO_CLAIMANT, FIRST_TO_CLAIMANT

cdef int64_t PROMOTED = <int64_t>1 << 62  # added to a gt index until the labels are written


cdef bint meets_any(Search anchors, Box* gt, const uint8_t* usable) except -1 nogil:
    for hit in range(anchors.above(IOU, gt, 0, 0, anchors.index.count)):
        if usable == NULL or usable[anchors.index.item(anchors.found[hit])]:
            return True
    return False


cdef void promote(Kind kind, Index anchors, Box* gt, int64_t index, const Peaks* peaks, int rule,
                  int64_t* gt_index) noexcept nogil:
    """Promote the anchors that tie for this gt's best value."""
    cdef real row[BLOCK]
    cdef int64_t anchor, lowest = anchors.count
    for block in range(peaks.first_block[index], peaks.last_block[index] + 1):
        if peaks.value[index] > 0 and not touches(&anchors.hulls[1], block, corners_of(gt[0])):
            continue
        measure_row(kind.mirror, gt, &anchors.boxes, block * BLOCK, anchors.block_width(block), row)
        hide_unusable(anchors, block, peaks.usable, row)
        for lane in range(min(BLOCK, anchors.count - block * BLOCK)):
            if row[lane] == peaks.value[index]:
                anchor = anchors.item(block * BLOCK + lane)
                lowest = min(lowest, anchor)
                if rule == TO_OWN_BEST:
                    gt_index[anchor] |= PROMOTED
                elif rule == TO_CLAIMANT:
                    gt_index[anchor] = index | PROMOTED
    if rule == FIRST_TO_CLAIMANT:
        gt_index[lowest] = index | PROMOTED


cdef void write_labels(int64_t* gt_index, const real* overlap, Py_ssize_t count, real positive,
                       real negative) noexcept nogil:
    cdef int64_t promoted = PROMOTED, unmatched, matched
    for i in range(count):
        unmatched = BACKGROUND - <int64_t>(overlap[i] >= negative)
        matched = <int64_t>(overlap[i] >= positive) | (gt_index[i] >> 62)
        gt_index[i] = gt_index[i] & (promoted - 1) if matched else unmatched


def match_thresholds(kind, Index anchors, Index gts, ndarray usable, real positive, real negative, int rule,
                     real floor, /):
    """Return (gt_index, overlap) for at least one gt, all with area. Unusable anchors are never promoted."""
    cdef Kind chosen = kind_of(kind)
    cdef ndarray gt_index = new_array(anchors.count, cnp.NPY_INT64), overlap = new_array(anchors.count, REAL)
    cdef ndarray peak_values = new_array(gts.count, REAL), peak_blocks = new_integers(2 * gts.count, -1)
    cdef Peaks peaks = Peaks(reals(peak_values), integers(peak_blocks), integers(peak_blocks) + gts.count,
                             flags(usable))
    cdef bint local = chosen.lowest == 0
    cdef Search near_block = Search.__new__(Search, gts)
    cdef Search near_gt = None if local else Search.__new__(Search, anchors)
    cdef int64_t* labels = integers(gt_index)
    cdef real* values = reals(overlap)
    with nogil:
        for index in range(gts.count):
            peaks.value[index] = larger(floor, SMALLEST if local else chosen.lowest)
        best_in_blocks(chosen, anchors, near_block, 0, steps_of(anchors.count, BLOCK), labels, values,
                       NULL if rule == NO_PROMOTION else &peaks)
        for index in range(gts.count):
            gt = column_box(&gts.boxes, index, chosen.angled)
            if peaks.first_block[index] >= 0 and (peaks.value[index] > 0 or meets_any(near_gt, &gt, peaks.usable)):
                promote(chosen, anchors, &gt, index, &peaks, rule, labels)
        write_labels(labels, values, anchors.count, positive, negative)
    return gt_index, overlap
