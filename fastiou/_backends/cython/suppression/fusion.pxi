# Weighted boxes fusion. A cluster's box moves as it gains members, so clusters cannot be indexed.
# Needs: columns, seam, criterion.


def fuse(*, Kind iou, real threshold, ndarray boxes, ndarray weights, ndarray classes, Py_ssize_t class_count):
    cdef Measure measure = measure_of(iou, False)
    cdef Py_ssize_t count = length(boxes), total = 0, place, first, width
    cdef ndarray starts = group_starts(integers(classes), count, class_count), ends = starts.copy()
    cdef ndarray storage = new_array(UPRIGHT_FIELDS * count, REAL), numbers = new_array(count, cnp.NPY_INT64)
    cdef ndarray membership = new_array(count, cnp.NPY_INT64), mean_storage = new_zeros(5 * count, cnp.NPY_FLOAT64)
    cdef ndarray founders = new_array(count, cnp.NPY_INT64)
    # The fused boxes of a class lie from its start to its end, with room for all its candidates.
    cdef Columns fused = Columns(reals(storage), count)
    cdef const int64_t* class_starts = integers(starts)
    cdef int64_t* class_ends = integers(ends)
    cdef int64_t* cluster_at = integers(numbers)
    cdef int64_t* founder_of = integers(founders)
    cdef int64_t* cluster_of = integers(membership)
    cdef Rows rows = rows_of(boxes)
    cdef const double* weight_of = doubles(weights)
    cdef const int64_t* class_of = integers(classes)
    cdef double* means = doubles(mean_storage)  # four corners and their total weight, for each cluster
    cdef real row[BLOCK]
    cdef real corners[CORNERS]
    cdef real box_storage[UPRIGHT_FIELDS]
    cdef real best
    cdef double portion
    cdef int64_t label, steps = 0
    with nogil:
        for rank in range(count):
            box, label = one_box(rows, rank, False, box_storage), 0 if class_of == NULL else class_of[rank]
            best, place, portion = threshold, -1, 0
            for block in range(steps_of(class_ends[label] - class_starts[label], BLOCK)):
                first = class_starts[label] + block * BLOCK
                width = min(BLOCK, class_ends[label] - first)
                measure_row(&measure, box, columns_from(fused, first), width, row)
                if any_above(row, width, best):
                    for lane in range(width):
                        if row[lane] > best:
                            best, place = row[lane], first + lane
            if place < 0:
                place, portion = class_ends[label], 1
                cluster_at[place], founder_of[total] = total, rank
                class_ends[label] += 1
                total += 1
            cluster_of[rank] = cluster_at[place]
            mean = means + 5 * cluster_of[rank]
            mean[4] += weight_of[rank]
            if mean[4] > 0:
                portion = weight_of[rank] / mean[4]
            for corner in range(CORNERS):
                mean[corner] += portion * (box.data[corner] - mean[corner])
                corners[corner] = <real>mean[corner]
            copy_box(one_box(Rows(&corners[0], CORNERS), 0, False, box_storage), columns_from(fused, place), AREA + 1)
            allow_interrupt(&steps, BLOCK + class_ends[label] - class_starts[label])
    return membership, founders[:total], mean_storage.reshape(-1, 5)[:total, :CORNERS].astype(boxes.dtype)
