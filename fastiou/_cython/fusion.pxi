# Weighted boxes fusion. A cluster's box moves as it gains members, so clusters cannot be indexed.


@cython.final
cdef class Shelves:
    """A growing list of boxes for each class, with room for all of that class's candidates."""

    cdef ndarray storage, start_storage, size_storage, tag_storage
    cdef Columns boxes
    cdef const int64_t* starts
    cdef int64_t* sizes
    cdef int64_t* tags  # a number of the caller's for each box

    def __cinit__(self, Py_ssize_t count, ndarray classes, Py_ssize_t class_count):
        self.storage, self.tag_storage = new_array(6 * count, REAL), new_array(count, cnp.NPY_INT64)
        self.start_storage = group_starts(integers(classes), count, class_count)
        self.size_storage = new_zeros(class_count, cnp.NPY_INT64)
        self.boxes, self.tags = columns_in(reals(self.storage), count), integers(self.tag_storage)
        self.starts, self.sizes = integers(self.start_storage), integers(self.size_storage)

    cdef inline Py_ssize_t add(self, int64_t shelf, Box box, int64_t tag) noexcept nogil:
        cdef Py_ssize_t place = self.starts[shelf] + self.sizes[shelf]
        put_box(&self.boxes, place, box)
        self.tags[place] = tag
        self.sizes[shelf] += 1
        return place


def fuse(ndarray boxes, ndarray weights, ndarray classes, Py_ssize_t class_count, real threshold, /):
    """Cluster boxes that arrive best first. Returns each box's cluster, and each cluster's first member and box."""
    cdef Py_ssize_t count = length(boxes), total = 0, place, first, width, end
    cdef Shelves clusters = Shelves(count, classes, class_count)
    cdef ndarray membership = new_array(count, cnp.NPY_INT64), mean_storage = new_zeros(5 * count, cnp.NPY_FLOAT64)
    cdef ndarray founders = new_array(count, cnp.NPY_INT64)
    cdef int64_t* founder_of = integers(founders)
    cdef const real* corners = reals(boxes)
    cdef const double* weight_of = doubles(weights)
    cdef const int64_t* class_of = integers(classes)
    cdef int64_t* cluster_of = integers(membership)
    cdef double* means = doubles(mean_storage)  # four corners and their total weight, for each cluster
    cdef real row[BLOCK]
    cdef real best
    cdef double share
    cdef int64_t shelf, steps = 0
    with nogil:
        for rank in range(count):
            box, shelf = box_at(corners, rank, False), 0 if class_of == NULL else class_of[rank]
            best, place, end = threshold, -1, clusters.starts[shelf] + clusters.sizes[shelf]
            for block in range(steps_of(end - clusters.starts[shelf], BLOCK)):
                first = clusters.starts[shelf] + block * BLOCK
                width = min(BLOCK, end - first)
                measure_row(IOU, &box, &clusters.boxes, first, width, row)
                if any_above(row, width, best):
                    for lane in range(width):
                        if row[lane] > best:
                            best, place = row[lane], first + lane
            share = 0
            if place < 0:
                place, share = clusters.add(shelf, box, total), 1
                founder_of[total] = rank
                total += 1
            cluster_of[rank] = clusters.tags[place]
            mean = means + 5 * cluster_of[rank]
            mean[4] += weight_of[rank]
            if mean[4] > 0:
                share = weight_of[rank] / mean[4]
            for corner in range(4):
                mean[corner] += share * (corners[4 * rank + corner] - mean[corner])
            put_box(&clusters.boxes, place, box_of(<real>mean[0], <real>mean[1], <real>mean[2], <real>mean[3], False))
            pulse(&steps, BLOCK + clusters.sizes[shelf])
    return membership, founders[:total], mean_storage.reshape(-1, 5)[:total, :4].astype(boxes.dtype)
