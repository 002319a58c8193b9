# Greedy suppression. Boxes arrive best first, and a box's rank is its place in that order.
# Both algorithms apply the same test to the same values, so the choice between them never shows.
# Needs: columns, hulls, criterion, scan, sweep.


def suppress(Kind kind, double threshold, ndarray boxes, ndarray order, ndarray classes, Py_ssize_t class_count,
             Py_ssize_t most, algorithm, workers):
    cdef Py_ssize_t count = length(order), total = -1, scratch_bytes = 2 * MOST_FIELDS * BAND * sizeof(real)
    cdef ndarray taken_by = new_array(count, cnp.NPY_INT64)
    cdef bytes memory = new_memory(scratch_bytes + count * sizeof(int64_t))
    cdef char* scratch = <char*>start_of(memory)
    cdef Rows rows = rows_of(boxes)
    cdef const int64_t* items = integers(order)
    cdef Suppression job = scan_of(kind, threshold, count, <int64_t*>(scratch + scratch_bytes), integers(taken_by),
                                   scratch)
    job.classes, job.most = integers(classes), most
    if count > BAND or algorithm is not None:  # one band is always scanned, and a small call would notice asking
        job.criterion = criterion_of(kind, threshold, True)
    cdef bint may_give_up = algorithm is None and job.criterion.margin < INFINITY
    if algorithm is None or algorithm == "scan":
        with nogil:
            total = scan_bands(&job, rows, items, may_give_up)
    if total < 0:
        index = index_by_class(kind, boxes, order, classes, class_count, workers)
        total = sweep_index(&job, index, classes, class_count, workers)
    return kept_items(&job, total, order), taken_by


def group_hulls(ndarray boxes, ndarray order, ndarray taken_by, Py_ssize_t groups, /):
    cdef cnp.npy_intp[2] shape = [groups, CORNERS]
    cdef ndarray result = cnp.PyArray_SimpleNew(2, shape, REAL)
    cdef bytes memory = new_memory(length(order) * sizeof(int64_t))
    cdef const int64_t* owners = integers(taken_by)
    cdef int64_t* place_of = <int64_t*>start_of(memory)
    cdef Py_ssize_t kept = 0
    for rank in range(length(order)):
        hull = hull_of_row(rows_of(boxes), integers(order)[rank])
        if owners[rank] == rank:
            place_of[rank] = kept
            kept += 1
        group = Columns(reals(result) + CORNERS * place_of[owners[rank]], 1)
        put_hull(group, 0, hull if owners[rank] == rank else joined(hull, hull_at(group, 0)))
    return result
