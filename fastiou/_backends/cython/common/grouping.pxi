# Counting sorts, and the numbering of groups.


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


cpdef ndarray grouped(ndarray order, ndarray groups, Py_ssize_t group_count):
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


cpdef tuple dense_ids(ndarray classes):
    cdef Py_ssize_t count = length(classes)
    cdef const int64_t* given = integers(classes)
    cdef int64_t lowest = 0, highest = 0
    for i in range(count):
        lowest, highest = min(lowest, given[i]), max(highest, given[i])
    if lowest == 0 and highest < 2 * count + 256:
        return classes, highest + 1
    distinct, ids = np.unique(classes, return_inverse=True)
    return ids.astype(np.int64, copy=False), len(distinct)


def sorted_by(ndarray keys, Py_ssize_t key_count, ndarray others, ndarray values, /):
    cdef Py_ssize_t count = length(keys)
    cdef const int64_t* key_of = integers(keys)
    cdef ndarray starts = group_starts(key_of, count, key_count)
    cdef ndarray new_keys = new_array(count, cnp.NPY_INT64), new_others = new_array(count, cnp.NPY_INT64)
    cdef ndarray new_values = new_array(count, cnp.PyArray_TYPE(values))
    cdef int64_t* places = integers(starts)
    cdef const char* value_bytes = cnp.PyArray_BYTES(values)
    cdef char* new_value_bytes = cnp.PyArray_BYTES(new_values)
    cdef bint is_single = cnp.PyArray_ITEMSIZE(values) == 4
    for i in range(count):
        place = places[key_of[i]]
        places[key_of[i]] += 1
        integers(new_keys)[place], integers(new_others)[place] = key_of[i], integers(others)[i]
        if is_single:
            memcpy(new_value_bytes + 4 * place, value_bytes + 4 * i, 4)
        else:
            memcpy(new_value_bytes + 8 * place, value_bytes + 8 * i, 8)
    return new_keys, new_others, new_values
