# Candidates from a detector's (anchors, classes) scores, which lie in C or in Fortran order.
# Here `real` is the type of the scores. A score that is not finite is never a candidate.
# Needs: columns, criterion.

ctypedef struct Scores:
    const real* data
    Py_ssize_t anchor_step
    Py_ssize_t class_step
    Py_ssize_t classes


cdef Scores scores_in(ndarray scores) noexcept:
    return Scores(reals(scores), scores.strides[0] // <Py_ssize_t>sizeof(real),
                  scores.strides[1] // <Py_ssize_t>sizeof(real), scores.shape[1])


cdef inline void keep_best(const real* column, wide_flag label, Py_ssize_t count, real* best,
                           wide_flag* labels) noexcept nogil:
    cdef real infinite = INFINITY
    cdef bint better
    for i in range(count):
        better = (column[i] > best[i]) & (column[i] < infinite)
        labels[i] = label if better else labels[i]
        best[i] = column[i] if better else best[i]


cdef void best_of_tile(const Scores* scores, Py_ssize_t first, Py_ssize_t count, real threshold, real* best,
                       wide_flag* labels) noexcept nogil:
    """The best class above the threshold for each anchor, or -1."""
    cdef const real* data = scores.data + first * scores.anchor_step
    for i in range(count):
        best[i], labels[i] = threshold, -1
    if scores.anchor_step == 1:
        for label in range(scores.classes):
            column = data + label * scores.class_step
            for block in range(steps_of(count, BLOCK)):
                start = block * BLOCK
                if any_above(column + start, min(BLOCK, count - start), threshold):
                    keep_best(column + start, <wide_flag>label, min(BLOCK, count - start), best + start,
                              labels + start)
        return
    for i in range(count):
        row = data + i * scores.anchor_step
        if any_above(row, scores.classes, threshold):
            for label in range(scores.classes):
                if best[i] < row[label] < INFINITY:
                    best[i], labels[i] = row[label], <wide_flag>label


def candidates(ndarray class_scores, real threshold, bint multi_label, /):
    cdef Scores scores = scores_in(class_scores)
    cdef Py_ssize_t anchor_count = length(class_scores), count = 0, first, size
    # Another thread may refill the scores after they are counted, so the count only sets the room.
    cdef Py_ssize_t room = np.count_nonzero(class_scores > threshold) if multi_label else anchor_count
    cdef ndarray anchors = new_array(room, cnp.NPY_INT64), classes = new_array(room, cnp.NPY_INT64)
    cdef ndarray values = new_array(room, REAL)
    cdef int64_t* anchor_of = integers(anchors)
    cdef int64_t* class_of = integers(classes)
    cdef real* score_of = reals(values)
    cdef bytes memory = new_memory(2 * TILE * sizeof(real))
    cdef real* best = <real*>start_of(memory)
    cdef wide_flag* labels = <wide_flag*>(best + TILE)
    with nogil:
        for tile_number in range(steps_of(anchor_count, TILE)):
            first = tile_number * TILE
            size = min(TILE, anchor_count - first)
            best_of_tile(&scores, first, size, threshold, best, labels)
            for i in range(size):
                if labels[i] < 0:
                    continue
                if not multi_label:
                    anchor_of[count], class_of[count], score_of[count] = first + i, labels[i], best[i]
                    count += 1
                    continue
                for label in range(scores.classes):
                    score = scores.data[(first + i) * scores.anchor_step + label * scores.class_step]
                    if threshold < score <= best[i] and count < room:
                        anchor_of[count], class_of[count], score_of[count] = first + i, label, score
                        count += 1
    return anchors[:count], classes[:count], values[:count]
