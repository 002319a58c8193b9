# Sparse pairs above a threshold. One search serves a whole leaf, whose boxes are then the vector lanes.
# Needs: columns, hulls, seam, criterion, index, search.

cdef enum:
    MASK_ROWS = 30  # partners measured at once: one bit each in a lane's mask
    HELD_PAIRS = 2048  # that a thread gathers before it adds them to the result

# Which pairs are wanted. ONCE measures each pair of one set in either order, and ASCENDING as (lower, higher).
cdef enum Join:
    ALL, ONCE, ASCENDING, BOTH_WAYS

ctypedef struct PairList:
    int64_t* rows
    int64_t* cols
    real* values
    int64_t count

ctypedef struct PairSearch:
    Criterion criterion
    const Tree* boxes
    const Tree* others
    PyObject* searches
    Join join
    PairList* result  # in the order in which threads come
    int64_t capacity  # pairs past it are only counted
    int64_t most  # the search ends once the count is past it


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
            pairs.rows[pairs.count] = min(row, col) if join == ONCE else row
            pairs.cols[pairs.count] = max(row, col) if join == ONCE else col
            pairs.values[pairs.count] = values[i * LEAF + lane]
            pairs.count += (found[i] > position if join == ONCE else
                            (join == ALL) | (col > row) | ((join == BOTH_WAYS) & (col < row)))


cdef bint hand_in(const PairSearch* job, PairList* held) noexcept nogil:
    """Move a thread's pairs to the result. False once there are too many."""
    cdef int64_t start = reserve(&job.result.count, held.count), fitting = min(held.count, job.capacity - start)
    if fitting > 0:
        memcpy(job.result.rows + start, held.rows, fitting * sizeof(int64_t))
        memcpy(job.result.cols + start, held.cols, fitting * sizeof(int64_t))
        memcpy(job.result.values + start, held.values, fitting * sizeof(real))
    held.count = 0
    return start <= job.most


cdef void join_leaves(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const PairSearch* job = <const PairSearch*>untyped_job
    cdef PyObject* search = search_of(job.searches, member)
    cdef int64_t* indices = <int64_t*>member.scratch
    cdef PairList held = PairList(indices, indices + HELD_PAIRS, <real*>(indices + 2 * HELD_PAIRS), 0)
    cdef Py_ssize_t hits
    for leaf in range(start, stop):
        reach = reach_of(&job.criterion, hull_at(job.boxes.hulls[0], leaf))
        depth = depth_reached(&job.criterion, job.boxes.is_deep, job.boxes.hulls[0], leaf)
        hits = (<Search>search).touching(reach, depth, leaf * LEAF if job.join == ONCE else 0)
        for part in range(steps_of(hits, MASK_ROWS)):
            if held.count + MASK_ROWS * LEAF > HELD_PAIRS and not hand_in(job, &held):
                return
            join_leaf(&job.criterion, job.boxes, leaf, job.others, (<Search>search).found + part * MASK_ROWS,
                      min(MASK_ROWS, hits - part * MASK_ROWS), job.join, &held, held.values + HELD_PAIRS)
        if must_stop(member, BLOCK + LEAF * hits):
            return
    hand_in(job, &held)


def find_pairs(int64_t capacity, int64_t most, /, *, Kind kind, Index boxes, Index others, double threshold, workers):
    cdef Join join = ALL
    if others is None:
        others, join = boxes, ONCE if kind.is_symmetric else ASCENDING if kind.measure.symmetric else BOTH_WAYS
    cdef Py_ssize_t leaves = steps_of(boxes.tree.count, LEAF)
    cdef double work = <double>boxes.tree.count * min(others.tree.count * kind.cost, SEARCH_WORK)
    cdef int threads = max(1, min(leaves, thread_count(workers, work)))
    cdef list searches = searches_for(others, threads)
    cdef ndarray rows = new_array(capacity, cnp.NPY_INT64), cols = new_array(capacity, cnp.NPY_INT64)
    cdef ndarray values = new_array(capacity, REAL)
    cdef PairList pairs = PairList(integers(rows), integers(cols), reals(values), 0)
    cdef PairSearch job = PairSearch(criterion_of(kind, threshold, True), &boxes.tree, &others.tree,
                                     <PyObject*>searches, join, &pairs, capacity, most)
    share(join_leaves, &job, leaves, threads,
          2 * HELD_PAIRS * sizeof(int64_t) + (HELD_PAIRS + MASK_ROWS * (LEAF + MOST_FIELDS)) * sizeof(real))
    return pairs.count, rows[:pairs.count], cols[:pairs.count], values[:pairs.count]
