# How well anchors cover gts, without an array as long as the anchors for each image.
# Needs: columns, criterion, index, search.


def cover(*, Kind kind, Index anchors, ndarray gts, ndarray firsts, real floor):
    cdef Py_ssize_t count = length(gts), hits = 0
    cdef ndarray best_values = new_zeros(count, REAL), positives = new_zeros(count, cnp.NPY_INT64)
    cdef ndarray owners = new_integers(anchors.tree.count, -1), owned_values = new_array(anchors.tree.count, REAL)
    # A search is quick where few anchors pass, so the threshold falls only while none does.
    cdef Criterion[4] criteria
    for step, threshold in enumerate([floor, min(floor, 0.5 * floor), min(floor, 0), -INFINITY]):
        criteria[step] = criterion_of(kind, threshold, True)
    cdef Search search = Search(anchors)
    cdef Rows rows = rows_of(gts)
    cdef const int64_t* first_of = integers(firsts)
    cdef int64_t* owner_of = integers(owners)
    cdef int64_t* positive_count = integers(positives)
    cdef real* owned_value = reals(owned_values)
    cdef real* best = reals(best_values)
    cdef bint is_free
    cdef real box_storage[UPRIGHT_FIELDS]
    with nogil:
        for gt in range(count):
            box = one_box(rows, gt, kind.reads_aspect, box_storage)
            for attempt in range(3 if kind.zero_when_apart else 4):
                hits = search.above(&criteria[attempt], box, 0, anchors.tree.count)
                if hits > 0:
                    best[gt] = search.values[0]
                    break
            for hit in range(hits):
                position, value = search.found[hit], search.values[hit]
                best[gt] = larger(best[gt], value)
                is_free = owner_of[position] < first_of[gt]  # any owner belongs to an earlier image
                if value > floor and (is_free or value > owned_value[position]):
                    if not is_free:
                        positive_count[owner_of[position]] -= 1
                    owner_of[position], owned_value[position] = gt, value
                    positive_count[gt] += 1
    return best_values, positives
