# Soft-NMS and Matrix NMS, which lower scores in place of dropping boxes.
# Needs: columns, criterion, index, search, sweep.


def soft_suppress(*, Kind kind, double threshold, ndarray boxes, ndarray order, ndarray scores, ndarray classes,
                  Py_ssize_t class_count, bint gaussian, double sigma, double floor, bint single_precision,
                  Py_ssize_t most):
    cdef Criterion criterion = criterion_of(kind, threshold, True)
    cdef Py_ssize_t count = length(order), size = count, total = 0
    cdef Search search = Search(index_by_class(kind, boxes, order, classes, class_count, 1))
    cdef ndarray starts = group_starts(integers(classes), count, class_count)
    cdef ndarray by_position = scores.take(search.index.order)
    cdef ndarray indices = new_array(count, cnp.NPY_INT64), decayed = new_array(count, cnp.NPY_FLOAT64)
    cdef bytes memory = new_memory(count * sizeof(HeapEntry))
    # Scores only fall, so the heap may hold stale ones: an entry is put right when it reaches the top.
    cdef HeapEntry* heap = <HeapEntry*>start_of(memory)
    cdef double* current = doubles(by_position)  # -inf once emitted
    cdef const int64_t* class_of = integers(classes)
    cdef const int64_t* class_starts = integers(starts)
    cdef int64_t* emitted = integers(indices)
    cdef double* emitted_score = doubles(decayed)
    cdef int64_t position, label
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
                box = columns_from(search.tree.boxes, position)
                label = 0 if class_of == NULL else class_of[item_at(search.tree, position)]
                for hit in range(search.above(&criterion, box, class_starts[label], class_starts[label + 1])):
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


def matrix_penalties(*, Kind kind, double threshold, ndarray boxes, ndarray order, ndarray classes,
                     Py_ssize_t class_count):
    cdef Criterion criterion = criterion_of(kind, threshold, True)
    cdef Py_ssize_t count = length(order)
    cdef Search search = Search(index_by_class(kind, boxes, order, classes, class_count, 1))
    cdef ndarray starts = group_starts(integers(classes), count, class_count), positions = search.index.positions()
    cdef ndarray result = new_array(count, cnp.NPY_FLOAT64), storage = new_zeros(2 * count, cnp.NPY_FLOAT64)
    # By position: the largest squared overlap with a better box, and the largest excess of one over that box's own.
    cdef double* crowding = doubles(storage)
    cdef double* penalties = crowding + count
    cdef double* by_rank = doubles(result)
    cdef const int64_t* position_of = integers(positions)
    cdef const int64_t* class_of = integers(classes)
    cdef const int64_t* class_starts = integers(starts)
    cdef double own, square
    with nogil:
        for rank in range(count):  # every better box has had its turn, so what this one has is final
            position, label = position_of[rank], 0 if class_of == NULL else class_of[rank]
            own, by_rank[rank] = crowding[position], penalties[position]
            box = columns_from(search.tree.boxes, position)
            for hit in range(search.above(&criterion, box, class_starts[label], class_starts[label + 1])):
                other, square = search.found[hit], <double>search.values[hit] * search.values[hit]
                crowding[other], penalties[other] = max(crowding[other], square), max(penalties[other], square - own)
    return result
