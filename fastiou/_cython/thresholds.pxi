# Threshold matching of anchors: best gts, then low-quality promotions, then labels.

cpdef enum LowQuality:
    NO_PROMOTION, TO_OWN_BEST, TO_CLAIMANT, FIRST_TO_CLAIMANT

cdef int64_t PROMOTED = <int64_t>1 << 62  # added to a gt index until the labels are written


cdef bint meets_any(Search anchors, Box* gt, const uint8_t* usable) except -1 nogil:
    for hit in range(anchors.above(IOU, gt, 0, 0, anchors.tree.count)):
        if usable == NULL or usable[item_at(anchors.tree, anchors.found[hit])]:
            return True
    return False


cdef void promote(Kind kind, Index anchors, Box* gt, int64_t index, const Peaks* peaks, int rule,
                  int64_t* gt_index) noexcept nogil:
    """Promote the anchors that tie for this gt's best value."""
    cdef real row[BLOCK]
    cdef int64_t anchor, lowest = anchors.tree.count
    for block in range(peaks.first_block[index], peaks.last_block[index] + 1):
        if peaks.value[index] > 0 and not touches(&anchors.tree.hulls[1], block, corners_of(gt[0])):
            continue
        measure_row(kind.mirror, gt, &anchors.tree.boxes, block * BLOCK, block_width(&anchors.tree, block), row)
        hide_unusable(&anchors.tree, block, peaks.usable, row)
        for lane in range(min(BLOCK, anchors.tree.count - block * BLOCK)):
            if row[lane] == peaks.value[index]:
                anchor = item_at(&anchors.tree, block * BLOCK + lane)
                lowest = min(lowest, anchor)
                if rule == TO_OWN_BEST:
                    gt_index[anchor] |= PROMOTED
                elif rule == TO_CLAIMANT:
                    gt_index[anchor] = index | PROMOTED
    if rule == FIRST_TO_CLAIMANT and lowest < anchors.tree.count:
        gt_index[lowest] = index | PROMOTED


cdef void write_labels(int64_t* gt_index, const real* overlap, Py_ssize_t count, real positive,
                       real negative) noexcept nogil:
    cdef int64_t promoted = PROMOTED, label
    cdef double value, high = positive, low = negative  # as wide as the labels, so that the loop vectorises
    for i in range(count):
        value = overlap[i]
        label = IGNORED if value >= low else BACKGROUND
        label = gt_index[i] if value >= high else label
        gt_index[i] = gt_index[i] - promoted if gt_index[i] >= promoted else label


def match_thresholds(kind, Index anchors, ndarray gts, ndarray usable, real positive, real negative, int rule,
                     real floor, /):
    """Return (gt_index, overlap) for at least one gt, all with area. Unusable anchors are never promoted."""
    cdef Kind chosen = kind_of(kind)
    cdef Py_ssize_t gt_count = length(gts)
    cdef ndarray gt_index = new_array(anchors.tree.count, cnp.NPY_INT64), overlap = new_array(anchors.tree.count, REAL)
    cdef ndarray peak_values = new_array(gt_count, REAL), peak_blocks = new_integers(2 * gt_count, -1)
    cdef Peaks peaks = Peaks(reals(peak_values), integers(peak_blocks), integers(peak_blocks) + gt_count,
                             flags(usable))
    cdef bint local = chosen.lowest == 0
    cdef Search near_gt = None if local else Search.__new__(Search, anchors)
    cdef int64_t* labels = integers(gt_index)
    cdef real* values = reals(overlap)
    cdef BestJob job = BestJob(chosen, NULL, anchors.tree.count, &anchors.tree, reals(gts), gt_count, labels, values,
                               &peaks)
    cdef int64_t steps = 0
    cdef bytes memory = new_scratch()
    cdef real* scratch = scratch_in(memory)
    if rule == NO_PROMOTION:
        job.peaks = NULL
    with nogil:
        for index in range(gt_count):
            peaks.value[index] = larger(floor, SMALLEST if local else chosen.lowest)
        for block in range(steps_of(anchors.tree.count, BLOCK)):
            best_in_blocks(&job, block, block + 1, scratch)
            pulse(&steps, LEAF * gt_count)
        for index in range(gt_count):
            gt = box_at(job.others, index, chosen.angled)
            if peaks.first_block[index] >= 0 and (peaks.value[index] > 0 or meets_any(near_gt, &gt, peaks.usable)):
                promote(chosen, anchors, &gt, index, &peaks, rule, labels)
                pulse(&steps, BLOCK * (1 + peaks.last_block[index] - peaks.first_block[index]))
        write_labels(labels, values, anchors.tree.count, positive, negative)
    return gt_index, overlap
