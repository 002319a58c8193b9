# Stable orders. NumPy's vectorised sort does the sorting, on integers that pack a key above an index.


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &value, 8)
    return bits


cdef inline uint64_t sortable(double value) noexcept nogil:
    """An integer that orders as the float does."""
    cdef uint64_t bits = bits_of(value + 0.0)  # the sum turns -0.0 into 0.0
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | <uint64_t>1 << 63)


cdef ndarray ascending_order(ndarray values):
    """A stable argsort of float64 values, several times as fast as NumPy's."""
    cdef Py_ssize_t count = length(values), start = 0, stop
    cdef const double* keys = doubles(values)
    cdef ndarray packed = new_array(count, cnp.NPY_UINT64), order = new_array(count, cnp.NPY_INT64)
    cdef uint64_t* words = <uint64_t*>integers(packed)
    cdef int64_t* indices = integers(order)
    cdef int index_bits = 1
    while (<Py_ssize_t>1 << index_bits) < count:
        index_bits += 1
    cdef uint64_t index_mask = (<uint64_t>1 << index_bits) - 1, lost = 0
    cdef bint ordered_already
    for i in range(count):
        lost |= bits_of(keys[i]) & index_mask
        words[i] = (sortable(keys[i]) & ~index_mask) | <uint64_t>i
    cnp.PyArray_Sort(packed, 0, cnp.NPY_QUICKSORT)

    # The index displaced the lowest bits of each key. Keys that differ only there are sorted again, by those.
    while lost and start < count:
        stop, ordered_already = start + 1, True
        while stop < count and (words[stop] ^ words[start]) <= index_mask:
            ordered_already &= keys[words[stop - 1] & index_mask] <= keys[words[stop] & index_mask]
            stop += 1
        if not ordered_already:
            for i in range(start, stop):
                index = words[i] & index_mask
                words[i] = (sortable(keys[index]) & index_mask) << index_bits | index
            packed[start:stop].sort()
        start = stop
    for i in range(count):
        indices[i] = words[i] & index_mask
    return order


cdef ndarray group_starts(const int64_t* groups, Py_ssize_t count, Py_ssize_t group_count):
    """Where each group begins once the items are grouped, and the total at the end. NULL is one group."""
    cdef ndarray result = new_zeros(group_count + 1, cnp.NPY_INT64)
    cdef int64_t* starts = integers(result)
    if groups == NULL:
        starts[1] = count
        return result
    for i in range(count):
        starts[groups[i] + 1] += 1
    for group in range(group_count):
        starts[group + 1] += starts[group]
    return result


cdef ndarray grouped(ndarray order, ndarray groups, Py_ssize_t group_count):
    """Rearrange a permutation by `groups[item]`, keeping its order within each group."""
    cdef const int64_t* items = integers(order)
    cdef const int64_t* group_of = integers(groups)
    cdef int64_t differing = 0
    for i in range(length(order)):
        differing |= group_of[i] ^ group_of[0]
    if not differing:
        return order
    cdef ndarray starts = group_starts(group_of, length(order), group_count)
    cdef ndarray result = new_array(length(order), cnp.NPY_INT64)
    cdef int64_t* places = integers(starts)
    cdef int64_t* out = integers(result)
    for i in range(length(order)):
        out[places[group_of[items[i]]]] = items[i]
        places[group_of[items[i]]] += 1
    return result


def ranking(ndarray scores, threshold, /):
    """Indices of the scores above the threshold (or None), best first. For a bad score, its index instead."""
    cdef Py_ssize_t count = length(scores), passing = 0
    cdef const real* given = reals(scores)
    cdef real floor = -INFINITY if threshold is None else threshold
    cdef bint drops = threshold is not None
    cdef ndarray keys = new_array(count, cnp.NPY_FLOAT64), chosen = new_array(count, cnp.NPY_INT64)
    cdef double* negated = doubles(keys)
    cdef int64_t* indices = integers(chosen)
    for i in range(count):
        if not (given[i] < INFINITY and (drops or given[i] > floor)):
            return i
        negated[passing], indices[passing] = -given[i], i
        passing += given[i] > floor
    return ascending_order(keys) if passing == count else chosen[ascending_order(keys[:passing])]


def dense_ids(ndarray classes, /):
    """Renumber int64 classes into a range not much longer than their count. Returns (ids, range)."""
    cdef Py_ssize_t count = length(classes)
    cdef const int64_t* given = integers(classes)
    cdef int64_t lowest = 0, highest = 0
    for i in range(count):
        lowest, highest = min(lowest, given[i]), max(highest, given[i])
    if lowest == 0 and highest < 2 * count + 256:
        return classes, highest + 1
    distinct, ids = np.unique(classes, return_inverse=True)
    return ids.astype(np.int64, copy=False), len(distinct)


cdef ndarray rows_in_order(ndarray boxes, ndarray order):
    cdef cnp.npy_intp[2] shape = [length(order), 4]
    cdef ndarray result = cnp.PyArray_EMPTY(2, shape, REAL, 0)
    cdef const real* rows = reals(boxes)
    cdef const int64_t* items = integers(order)
    cdef real* out = reals(result)
    for i in range(shape[0]):
        memcpy(out + 4 * i, rows + 4 * items[i], 4 * sizeof(real))
    return result
