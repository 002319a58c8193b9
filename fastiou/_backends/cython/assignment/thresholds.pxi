# Threshold matching of anchors: best gts, then low-quality promotions, then labels.
# Needs: columns, hulls, seam, criterion, index, search, best, labels.

cdef enum Promotion:
    NO_PROMOTION, TO_OWN_BEST, TO_CLAIMANT, FIRST_TO_CLAIMANT

cdef dict PROMOTIONS = {None: NO_PROMOTION, "torchvision": TO_OWN_BEST, "mmdet": TO_CLAIMANT, "ssd": FIRST_TO_CLAIMANT}
cdef int64_t PROMOTED = <int64_t>1 << 62  # added to a gt index until the labels are written


cdef bint meets_any(Search anchors, const Criterion* meeting, Columns gt, const uint8_t* usable) except -1 nogil:
    for hit in range(anchors.above(meeting, gt, 0, anchors.tree.count)):
        if usable == NULL or usable[item_at(anchors.tree, anchors.found[hit])]:
            return True
    return False


cdef void promote(const Measure* measure, Index anchors, Columns gt, Hull reach, int64_t index, const Peaks* peaks,
                  Promotion rule, int64_t* gt_index) noexcept nogil:
    """Promote the anchors that tie for this gt's best value, all of which meet `reach`."""
    cdef real row[BLOCK]
    cdef int64_t anchor, lowest = anchors.tree.count
    for block in range(peaks.first_block[index], peaks.last_block[index] + 1):
        if not touches(anchors.tree.hulls[1], block, reach):
            continue
        boxes = columns_from(anchors.tree.boxes, block * BLOCK)
        measure_row(measure, gt, boxes, block_width(&anchors.tree, block), row)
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


def match_thresholds(*, Kind kind, Kind iou, Index anchors, ndarray gts, ndarray usable, real positive, real negative,
                     low_quality, real floor):
    cdef Promotion rule = PROMOTIONS[low_quality]
    cdef Py_ssize_t gt_count = length(gts)
    cdef ndarray gt_index = new_array(anchors.tree.count, cnp.NPY_INT64), overlap = new_array(anchors.tree.count, REAL)
    cdef ndarray peak_values = new_array(gt_count, REAL), peak_blocks = new_integers(2 * gt_count, -1)
    cdef Peaks peaks = Peaks(reals(peak_values), integers(peak_blocks), integers(peak_blocks) + gt_count,
                             flags(usable))
    # A best value of 0 or less promotes only if the gt meets some anchor, so where none is below 0 it never does.
    cdef real lowest = kind.measure.lowest or SMALLEST
    cdef Search near_gt = Search.__new__(Search, anchors) if lowest < 0 else None
    cdef Criterion meeting = criterion_of(iou, 0, False)
    cdef BestSearch job = BestSearch(measure_of(kind, True), Rows(NULL, 0), anchors.tree.count, &anchors.tree,
                                     rows_of(gts), gt_count, integers(gt_index), reals(overlap), &peaks)
    cdef bytes memory = new_memory(scratch_size(job.others.width))
    cdef void* scratch = start_of(memory)
    cdef real box_storage[UPRIGHT_FIELDS]
    cdef int64_t steps = 0
    cdef bint is_positive
    if rule == NO_PROMOTION:
        job.peaks = NULL
    with nogil:
        for index in range(gt_count):
            peaks.value[index] = larger(floor, lowest)
        for block in range(steps_of(anchors.tree.count, BLOCK)):
            best_in_blocks(&job, block, block + 1, scratch)
            allow_interrupt(&steps, LEAF * gt_count)
        for index in range(gt_count):
            gt, is_positive = one_box(job.others, index, kind.reads_aspect, box_storage), peaks.value[index] > 0
            if peaks.first_block[index] >= 0 and (is_positive or meets_any(near_gt, &meeting, gt, peaks.usable)):
                reach = hull_at(gt, 0) if is_positive and kind.meets_if_positive else everywhere()
                promote(&job.measure, anchors, gt, reach, index, &peaks, rule, job.partners)
                allow_interrupt(&steps, BLOCK * (1 + peaks.last_block[index] - peaks.first_block[index]))
        write_labels(job.partners, job.values, anchors.tree.count, positive, negative)
    return gt_index, overlap
