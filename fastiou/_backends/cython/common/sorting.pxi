# Stable orders. NumPy's vectorised sort does the sorting, on integers that pack a key above an index.

cdef enum:
    FEW_KEYS = 16  # sorted by insertion in less time than calling NumPy takes

ctypedef struct Floats:  # of either width
    const char* data
    bint is_single


cdef inline Floats floats_in(ndarray array) noexcept:
    return Floats(cnp.PyArray_BYTES(array), cnp.PyArray_ITEMSIZE(array) == 4)


cdef inline double float_at(Floats floats, Py_ssize_t i) noexcept nogil:
    return (<const float*>floats.data)[i] if floats.is_single else (<const double*>floats.data)[i]


cdef inline int64_t sortable(double value) noexcept nogil:
    """An integer that orders as the float does."""
    cdef int64_t bits = <int64_t>bits_of(value + 0.0)  # the sum turns -0.0 into 0.0
    return bits ^ <int64_t>(<uint64_t>(bits >> 63) >> 1)


cdef ndarray ascending_order(const double* keys, Py_ssize_t count):
    """A stable argsort, several times as fast as NumPy's."""
    cdef ndarray order = new_array(count, cnp.NPY_INT64)
    cdef int64_t* words = integers(order)
    cdef Py_ssize_t start = 0, stop
    if count <= FEW_KEYS:
        for i in range(count):
            stop = i
            while stop > 0 and keys[words[stop - 1]] > keys[i]:
                words[stop], stop = words[stop - 1], stop - 1
            words[stop] = i
        return order
    cdef int index_bits = 1
    while (<Py_ssize_t>1 << index_bits) < count:
        index_bits += 1
    cdef int64_t index_mask = (<int64_t>1 << index_bits) - 1, lost = 0
    cdef bint ordered_already
    for i in range(count):
        lost |= bits_of(keys[i]) & index_mask
        words[i] = (sortable(keys[i]) & ~index_mask) | i
    cnp.PyArray_Sort(order, 0, cnp.NPY_QUICKSORT)

    # The index displaced the lowest bits of each key. Keys that differ only there are sorted again, by those.
    while lost and start < count:
        stop, ordered_already = start + 1, True
        while stop < count and (words[stop] ^ words[start]) & ~index_mask == 0:
            ordered_already &= keys[words[stop - 1] & index_mask] <= keys[words[stop] & index_mask]
            stop += 1
        if not ordered_already:
            for i in range(start, stop):
                index = words[i] & index_mask
                words[i] = (sortable(keys[index]) & index_mask) << index_bits | index
            order[start:stop].sort()
        start = stop
    for i in range(count):
        words[i] &= index_mask
    return order


cpdef object ranking(ndarray scores, object threshold):
    cdef Py_ssize_t count = length(scores), passing = 0
    cdef Floats given = floats_in(scores)
    cdef bint drops = threshold is not None
    cdef double floor = -INFINITY if not drops else <float>threshold if given.is_single else <double>threshold
    cdef bytes memory = new_memory(count * (16 if drops else 8))
    cdef double* negated = <double*>start_of(memory)
    cdef int64_t* chosen = <int64_t*>(negated + count)
    for i in range(count):
        negated[i] = -float_at(given, i)
    for i in range(count):
        if not (-INFINITY < negated[i] and (drops or negated[i] < INFINITY)):
            return i
    for i in range(count if drops else 0):
        negated[passing], chosen[passing] = negated[i], i
        passing += negated[passing] < -floor
    passing = passing if drops else count
    cdef ndarray order = ascending_order(negated, passing)
    for rank in range(passing if passing < count else 0):
        integers(order)[rank] = chosen[integers(order)[rank]]
    return order
