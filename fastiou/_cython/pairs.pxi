# Sparse pairs above a threshold. One search serves a whole leaf, whose boxes are then the vector lanes.

cdef enum:
    MASK_ROWS = 30  # partners measured at once: one bit each in a lane's mask

# Which pairs of one set are wanted. Pairs of two sets are always all wanted.
cpdef enum Join:
    ALL, ONCE, BOTH_WAYS

ctypedef struct PairList:
    int64_t* rows
    int64_t* cols
    real* values
    int64_t count
    int64_t capacity  # pairs past it are only counted


cdef inline int lowest_bit(int64_t mask) noexcept nogil:
    return <int>(bits_of(<double>(mask & -mask)) >> 52) - 1023


cdef void join_leaf(Kind kind, const Tree* boxes, Py_ssize_t leaf, const Tree* others, const int64_t* found,
                    Py_ssize_t count, real threshold, int join, PairList* pairs) noexcept nogil:
    """List the pairs of one leaf with up to MASK_ROWS of the others, given by position."""
    cdef real storage[6 * MASK_ROWS]
    cdef real values[MASK_ROWS * LEAF]
    cdef wide_flag masks[LEAF]
    cdef Columns batch = columns_in(storage, MASK_ROWS)
    cdef int64_t row, col, mask, position
    cdef wide_flag bit
    for i in range(count):
        put_box(&batch, i, column_box(&others.boxes, found[i], kind.angled))
    measure_block(kind.mirror, &batch, 0, count, &boxes.boxes, leaf * LEAF, LEAF, values, LEAF)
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
            if pairs.count < pairs.capacity:
                col = item_at(others, found[i])
                pairs.rows[pairs.count] = min(row, col) if join == ONCE else row
                pairs.cols[pairs.count] = max(row, col) if join == ONCE else col
                pairs.values[pairs.count] = values[i * LEAF + lane]
            pairs.count += (join == ALL) | (found[i] > position) | ((join == BOTH_WAYS) & (found[i] < position))


def find_pairs(kind, Index boxes, Index others, real threshold, int join, int64_t capacity, int64_t most, /):
    """Return (count, rows, cols, values), unsorted. Pairs past `capacity` are counted, until `most` is passed."""
    cdef Kind chosen = kind_of(kind)
    cdef Search search = Search.__new__(Search, others)
    cdef ndarray rows = new_array(capacity, cnp.NPY_INT64), cols = new_array(capacity, cnp.NPY_INT64)
    cdef ndarray values = new_array(capacity, REAL)
    cdef PairList pairs = PairList(integers(rows), integers(cols), reals(values), 0, capacity)
    cdef Row reach = Row(-INFINITY, -INFINITY, INFINITY, INFINITY)  # below 0, disjoint boxes can pass
    cdef Py_ssize_t hits
    with nogil:
        for leaf in range(steps_of(boxes.tree.count, LEAF)):
            if threshold >= 0:
                reach = hull_of(&boxes.tree.hulls[0], leaf, 1)
            hits = search.touching(reach, leaf * LEAF if join == ONCE else 0)
            for part in range(steps_of(hits, MASK_ROWS)):
                join_leaf(chosen, &boxes.tree, leaf, &others.tree, search.found + part * MASK_ROWS,
                          min(MASK_ROWS, hits - part * MASK_ROWS), threshold, join, &pairs)
            if pairs.count > most:
                break
            pulse(&search.steps, BLOCK + LEAF * hits)
    return pairs.count, rows[:pairs.count], cols[:pairs.count], values[:pairs.count]


def sorted_by(ndarray keys, Py_ssize_t key_count, ndarray others, ndarray values, /):
    """One stable counting sort of the three arrays by the first."""
    cdef Py_ssize_t count = length(keys)
    cdef const int64_t* key_of = integers(keys)
    cdef ndarray starts = group_starts(key_of, count, key_count)
    cdef ndarray new_keys = new_array(count, cnp.NPY_INT64), new_others = new_array(count, cnp.NPY_INT64)
    cdef ndarray new_values = new_array(count, REAL)
    cdef int64_t* places = integers(starts)
    for i in range(count):
        place = places[key_of[i]]
        places[key_of[i]] += 1
        integers(new_keys)[place], integers(new_others)[place] = key_of[i], integers(others)[i]
        reals(new_values)[place] = reals(values)[i]
    return new_keys, new_others, new_values
