# Sparse pairs above a threshold.

# Which pairs of one set are wanted. Pairs of two sets are always all wanted.
cpdef enum Join:
    ALL, ONCE, BOTH_WAYS


def find_pairs(kind, Index boxes, Index others, real threshold, int join, int64_t capacity, int64_t most, /):
    """Return (count, rows, cols, values), unsorted. Pairs past `capacity` are counted, until `most` is passed."""
    cdef Kind chosen = kind_of(kind)
    cdef Search search = Search.__new__(Search, others)
    cdef ndarray rows = new_array(capacity, cnp.NPY_INT64), cols = new_array(capacity, cnp.NPY_INT64)
    cdef ndarray values = new_array(capacity, REAL)
    cdef int64_t* row_of = integers(rows)
    cdef int64_t* col_of = integers(cols)
    cdef real* value_of = reals(values)
    cdef int64_t count = 0, row, col
    cdef Py_ssize_t hits
    with nogil:
        for position in range(boxes.count):
            box = column_box(&boxes.boxes, position, chosen.angled)
            hits = search.above(chosen.code, &box, threshold, position + 1 if join == ONCE else 0, others.count)
            if count + hits > capacity:
                count += hits
                if count > most:
                    break
                continue
            row = boxes.item(position)
            for hit in range(hits):
                col = others.item(search.found[hit])
                row_of[count] = min(row, col) if join == ONCE else row
                col_of[count] = max(row, col) if join == ONCE else col
                value_of[count] = search.values[hit]
                count += join != BOTH_WAYS or row != col
    return count, rows[:count], cols[:count], values[:count]


def sorted_by(ndarray keys, Py_ssize_t key_count, ndarray others, ndarray values, /):
    """One stable counting sort of the three arrays by the first."""
    cdef Py_ssize_t count = length(keys)
    cdef const int64_t* key_of = integers(keys)
    cdef ndarray starts = group_starts(key_of, count, key_count)
    cdef ndarray new_keys = new_array(count, cnp.NPY_INT64), new_others = new_array(count, cnp.NPY_INT64)
    cdef ndarray new_values = new_array(count, REAL)
    cdef int64_t* free = integers(starts)
    for key in range(key_count):
        for place in range(free[key], free[key + 1]):
            integers(new_keys)[place] = key
    for i in range(count):
        place = free[key_of[i]]
        free[key_of[i]] += 1
        integers(new_others)[place], reals(new_values)[place] = integers(others)[i], reals(values)[i]
    return new_keys, new_others, new_values
