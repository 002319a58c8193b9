# Soft-NMS. Scores only fall, so a heap may hold stale ones: an entry is put right when it reaches the top.


def soft_suppress(kind, ndarray boxes, ndarray order, ndarray ranked_scores, ndarray classes,
                  Py_ssize_t class_count, bint gaussian, real threshold, double sigma, double floor,
                  bint single_precision, Py_ssize_t most, /):
    """Return (indices, float64 scores). `ranked_scores` (float64, not negative) and `classes` are by rank."""
    cdef Kind chosen = kind_of(kind)
    cdef Py_ssize_t count = length(order), size = count, total = 0
    cdef ndarray ranked = rows_in_order(boxes, order)
    cdef Search search = Search(Index(ranked, chosen.angled, spatial_order(ranked, classes, class_count)))
    cdef ndarray starts = group_starts(integers(classes), count, class_count)
    cdef ndarray scores = ranked_scores.take(search.index.order)
    cdef ndarray heap_storage = new_array(3 * count, cnp.NPY_INT64)
    cdef ndarray indices = new_array(count, cnp.NPY_INT64), decayed = new_array(count, cnp.NPY_FLOAT64)
    cdef HeapEntry* heap = <HeapEntry*>integers(heap_storage)
    cdef double* current = doubles(scores)  # by position; -inf once emitted
    cdef const int64_t* class_of = integers(classes)
    cdef const int64_t* start_of = integers(starts)
    cdef int64_t* emitted = integers(indices)
    cdef double* emitted_score = doubles(decayed)
    cdef int64_t position, shelf
    cdef double score, overlap
    for position in range(count):  # in rank order the entries already form a heap
        rank = item_at(search.tree, position)
        heap[rank] = HeapEntry(-current[position], integers(order)[rank], position)
    with nogil:
        while size > 0 and total < most:
            position = heap[0].item
            if current[position] == -heap[0].key:
                emitted[total], emitted_score[total] = heap[0].tie, current[position]
                total += 1
                current[position] = -INFINITY
                box = column_box(&search.tree.boxes, position, chosen.angled)
                shelf = 0 if class_of == NULL else class_of[item_at(search.tree, position)]
                for hit in range(search.above(chosen.mirror, &box, threshold, start_of[shelf], start_of[shelf + 1])):
                    score, overlap = current[search.found[hit]], search.values[hit]
                    if score > floor:
                        score *= exp(-overlap * overlap / sigma) if gaussian else 1 - overlap
                        current[search.found[hit]] = <float>score if single_precision else score
            if current[position] > floor:
                replace_top(heap, size, HeapEntry(-current[position], heap[0].tie, position))
            else:
                size -= 1
                replace_top(heap, size, heap[size])
    return indices[:total].copy(), decayed[:total].copy()
