# Threshold matching of anchors: best gts, then low-quality promotions, then labels.
# Needs: columns, hulls, seam, criterion, index, search, peaks, best, labels.

cdef enum Promotion:
    NO_PROMOTION, TO_OWN_BEST, TO_CLAIMANT, FIRST_TO_CLAIMANT

cdef dict PROMOTIONS = {None: NO_PROMOTION, "torchvision": TO_OWN_BEST, "mmdet": TO_CLAIMANT, "ssd": FIRST_TO_CLAIMANT}
cdef int64_t PROMOTED = <int64_t>1 << 62  # added to a gt index until the labels are written


cdef bint meets_any(Search anchors, const Criterion* meeting, Columns gt, const uint8_t* usable) except -1 nogil:
    for hit in range(anchors.above(meeting, gt, 0, anchors.tree.count)):
        if usable == NULL or usable[item_at(anchors.tree, anchors.found[hit])]:
            return True
    return False


cdef void promote(const BestSearch* job, int64_t gt, Hull reach, Promotion rule) noexcept nogil:
    """Promote the anchors that tie for this gt's best value, all of which meet `reach`."""
    cdef const Tree* anchors = job.tree
    cdef Peak peak = job.peaks.data[gt]
    cdef real row[BLOCK]
    cdef int64_t anchor, lowest = anchors.count
    for block in range(peak.first, peak.last + 1):
        if not touches(anchors.hulls[1], block, reach):
            continue
        boxes = columns_from(anchors.boxes, block * BLOCK)
        measure_row(&job.measure, columns_from(job.others, gt), boxes, block_width(anchors, block), row)
        hide_unusable(anchors, block, job.usable, row)
        for lane in range(min(BLOCK, anchors.count - block * BLOCK)):
            if row[lane] == peak.value:
                anchor = item_at(anchors, block * BLOCK + lane)
                lowest = min(lowest, anchor)
                if rule == TO_OWN_BEST:
                    job.partners[anchor] |= PROMOTED
                elif rule == TO_CLAIMANT:
                    job.partners[anchor] = gt | PROMOTED
    if rule == FIRST_TO_CLAIMANT and lowest < anchors.count:
        job.partners[lowest] = gt | PROMOTED


ctypedef struct Labelling:
    int64_t* gt_index
    const real* overlap
    const uint8_t* usable
    Py_ssize_t count
    real positive, negative
    const int64_t* numbers  # the caller's index of each gt, or NULL if they are the same
    uint8_t* is_matched  # by the caller's index. Threads may all set one, as none reads it.


cdef inline bint write_labels(int64_t* gt_index, const real* overlap, Py_ssize_t count, real positive,
                              real negative) noexcept nogil:
    """Returns whether any anchor is positive."""
    cdef int64_t promoted = PROMOTED, label, signs = -1
    cdef double value, high = positive, low = negative  # as wide as the labels, so that the loop vectorises
    for i in range(count):
        value = overlap[i]
        label = IGNORED if value >= low else BACKGROUND
        label = gt_index[i] if value >= high else label
        label = gt_index[i] - promoted if gt_index[i] >= promoted else label
        gt_index[i], signs = label, signs & label
    return signs >= 0


cdef void label_blocks(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const Labelling* job = <const Labelling*>untyped_job
    cdef Py_ssize_t first, size
    cdef bint has_positives
    for block in range(start, stop):
        first = block * BLOCK
        size, labels = min(BLOCK, job.count - first), job.gt_index + first
        has_positives = write_labels(labels, job.overlap + first, size, job.positive, job.negative)
        for i in range(size if job.usable != NULL else 0):
            labels[i] = labels[i] if job.usable[first + i] else <int64_t>IGNORED
        for i in range(size if has_positives else 0):
            if labels[i] >= 0:
                labels[i] = labels[i] if job.numbers == NULL else job.numbers[labels[i]]
                job.is_matched[labels[i]] = True


def match_thresholds(*, Kind kind, Kind iou, Index anchors, ndarray gts, ndarray numbers, ndarray is_matched,
                     ndarray usable, real positive, real negative, low_quality, real floor, int threads):
    cdef Promotion rule = PROMOTIONS[low_quality]
    cdef Py_ssize_t blocks = steps_of(anchors.tree.count, BLOCK)
    cdef ndarray gt_index = new_array(anchors.tree.count, cnp.NPY_INT64), overlap = new_array(anchors.tree.count, REAL)
    # A best value of 0 or less promotes only if the gt meets some anchor, so where none is below 0 it never does.
    cdef real lowest = kind.measure.lowest or SMALLEST
    cdef Search near_gt = Search.__new__(Search, anchors) if lowest < 0 else None
    cdef Criterion meeting = criterion_of(iou, 0, False)
    cdef BestSearch job = best_search(kind, False, gt_index, overlap)
    job.tree, job.usable = &anchors.tree, flags(usable)
    cdef list memory = [unpack_others(&job, gts)]
    if rule != NO_PROMOTION:
        memory.append(start_peaks(&job.peaks, length(gts), threads, larger(floor, lowest)))
    share(best_in_blocks, &job, blocks, threads, scratch_size(row_width(gts)))
    cdef int64_t steps = 0
    with nogil:
        merge_peaks(job.peaks, threads)
        for gt in range(job.peaks.count):
            box, peak = columns_from(job.others, gt), job.peaks.data[gt]
            if peak.first >= 0 and (peak.value > 0 or meets_any(near_gt, &meeting, box, job.usable)):
                promote(&job, gt, hull_at(box, 0) if peak.value > 0 and kind.meets_if_positive else everywhere(), rule)
                allow_interrupt(&steps, BLOCK * (1 + peak.last - peak.first))
    cdef Labelling labelling = Labelling(job.partners, job.values, job.usable, anchors.tree.count, positive, negative,
                                         integers(numbers), flags(is_matched))
    share(label_blocks, &labelling, blocks, threads, 0)
    return gt_index, overlap
