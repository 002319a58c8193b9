# The pairs that a tracker's matching may choose from, row by row.
# Needs: columns, criterion, index, search.


def find_edges(int64_t capacity, int64_t most, /, *, Kind kind, ndarray boxes, ndarray classes, Index others,
               ndarray other_classes, Py_ssize_t class_count, ndarray scores, double floor, real threshold):
    cdef Criterion criterion = criterion_of(kind, floor, False)
    cdef Search search = Search.__new__(Search, others)
    cdef Py_ssize_t height = length(boxes)
    cdef ndarray starts = new_zeros(height + 1, cnp.NPY_INT64)
    cdef ndarray columns = new_array(capacity, cnp.NPY_INT64), gains = new_array(capacity, cnp.NPY_FLOAT64)
    cdef ndarray class_starts = group_starts(integers(other_classes), others.tree.count, class_count)
    cdef Rows rows = rows_of(boxes)
    cdef real box_storage[UPRIGHT_FIELDS]
    cdef const int64_t* class_of = integers(classes)
    cdef const int64_t* class_start = integers(class_starts)
    cdef const double* score_of = NULL if scores is None else doubles(scores)
    cdef int64_t* edge_starts = integers(starts)
    cdef int64_t* edge_columns = integers(columns)
    cdef double* gain_of = doubles(gains)
    cdef int64_t count = 0, label
    cdef real value
    with nogil:
        for row in range(height):
            box, label = one_box(rows, row, kind.reads_aspect, box_storage), 0 if class_of == NULL else class_of[row]
            for hit in range(search.above(&criterion, box, class_start[label], class_start[label + 1])):
                column, value = item_at(search.tree, search.found[hit]), search.values[hit]
                if score_of != NULL and value > 0:
                    value = <real>(value * score_of[column])
                if count < capacity:
                    edge_columns[count], gain_of[count] = column, <double>value - threshold
                count += value > threshold
            edge_starts[row + 1] = count
            if count > most:
                break
    return count, starts, columns, gains
