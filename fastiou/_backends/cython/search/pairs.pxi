# Sparse pairs above a threshold. One search serves a whole leaf, whose boxes are then the vector lanes.
# Needs: columns, hulls, seam, criterion, index, search.

cdef enum:
    MASK_ROWS = 30  # partners measured at once: one bit each in a lane's mask

# Which pairs are wanted. ONCE measures each pair of one set in either order, and ASCENDING as (lower, higher).
cdef enum Join:
    ALL, ONCE, ASCENDING, BOTH_WAYS

ctypedef struct PairList:
    int64_t* rows
    int64_t* cols
    real* values
    int64_t count
    int64_t capacity  # pairs past it are only counted


cdef void join_leaf(const Criterion* criterion, const Tree* boxes, Py_ssize_t leaf, const Tree* others,
                    const int64_t* found, Py_ssize_t count, Join join, PairList* pairs, real* values) noexcept nogil:
    """List the pairs of one leaf with up to MASK_ROWS of the others, given by position."""
    cdef wide_flag masks[LEAF]
    cdef Columns batch = Columns(values + MASK_ROWS * LEAF, MASK_ROWS)
    cdef real threshold = criterion.threshold
    cdef int64_t row, col, mask, position
    cdef wide_flag bit
    for field in range(others.fields):
        if field <= AREA or criterion.measure.loops.fields_read >> field & 1:
            for i in range(count):
                column_of(batch, field)[i] = column_of(others.boxes, field)[found[i]]
    measure_block(&criterion.measure, batch, count, columns_from(boxes.boxes, leaf * LEAF), LEAF, values, LEAF)
    for lane in range(LEAF):
        masks[lane] = 0
    for i in range(count):
        bit = <wide_flag>1 << i
        for lane in range(LEAF):
            masks[lane] |= bit if values[i * LEAF + lane] > threshold else 0
    for lane in range(min(LEAF, boxes.count - leaf * LEAF)):
        position, mask = leaf * LEAF + lane, masks[lane]
        row = item_at(boxes, position)
        while mask != 0:
            i = lowest_bit(mask)
            mask &= mask - 1
            col = item_at(others, found[i])
            if pairs.count < pairs.capacity:
                pairs.rows[pairs.count] = min(row, col) if join == ONCE else row
                pairs.cols[pairs.count] = max(row, col) if join == ONCE else col
                pairs.values[pairs.count] = values[i * LEAF + lane]
            pairs.count += (found[i] > position if join == ONCE else
                            (join == ALL) | (col > row) | ((join == BOTH_WAYS) & (col < row)))


def find_pairs(int64_t capacity, int64_t most, /, *, Kind kind, Index boxes, Index others, double threshold):
    cdef Join join = ALL
    if others is None:
        others, join = boxes, ONCE if kind.is_symmetric else ASCENDING if kind.measure.symmetric else BOTH_WAYS
    cdef Criterion criterion = criterion_of(kind, threshold, True)
    cdef Search search = Search.__new__(Search, others)
    cdef ndarray rows = new_array(capacity, cnp.NPY_INT64), cols = new_array(capacity, cnp.NPY_INT64)
    cdef ndarray values = new_array(capacity, REAL)
    cdef PairList pairs = PairList(integers(rows), integers(cols), reals(values), 0, capacity)
    cdef bytes memory = new_memory(MASK_ROWS * (LEAF + MOST_FIELDS) * sizeof(real))
    cdef real* scratch = <real*>start_of(memory)
    cdef Py_ssize_t hits
    with nogil:
        for leaf in range(steps_of(boxes.tree.count, LEAF)):
            reach = reach_of(&criterion, hull_at(boxes.tree.hulls[0], leaf))
            depth = depth_reached(&criterion, boxes.tree.is_deep, boxes.tree.hulls[0], leaf)
            hits = search.touching(reach, depth, leaf * LEAF if join == ONCE else 0)
            for part in range(steps_of(hits, MASK_ROWS)):
                join_leaf(&criterion, &boxes.tree, leaf, &others.tree, search.found + part * MASK_ROWS,
                          min(MASK_ROWS, hits - part * MASK_ROWS), join, &pairs, scratch)
            if pairs.count > most:
                break
            allow_interrupt(&search.steps, BLOCK + LEAF * hits)
    return pairs.count, rows[:pairs.count], cols[:pairs.count], values[:pairs.count]
