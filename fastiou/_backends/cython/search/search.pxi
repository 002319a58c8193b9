# Queries on an `Index`.
# Needs: columns, hulls, seam, criterion, index.


@cython.final
@cython.no_gc
cdef class Search:
    """The scratch memory of one thread's queries. Each query overwrites the results of the last."""

    cdef Index index
    cdef const Tree* tree
    cdef ndarray integer_storage, value_storage
    cdef int64_t* leaves
    cdef int64_t* spare
    cdef int64_t* found  # positions in the index, ascending
    cdef real* values
    cdef int64_t steps

    def __cinit__(self, Index index):
        cdef Py_ssize_t nodes = steps_of(index.tree.count, LEAF) + FAN
        self.index, self.tree = index, &index.tree
        self.integer_storage = new_array(2 * nodes + index.tree.count + 1, cnp.NPY_INT64)
        self.value_storage = new_array(index.tree.count + 1, REAL)
        self.leaves = integers(self.integer_storage)
        self.spare, self.found = self.leaves + nodes, self.leaves + 2 * nodes
        self.values = reals(self.value_storage)

    cdef Py_ssize_t find_leaves(self, Hull box, Depth depth, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        """List the leaves that hold positions in [low, high) and touch the box, a level at a time."""
        if low >= high:
            return 0
        cdef int top = 0, shift
        cdef Py_ssize_t count = 1, parents, first, last, child
        cdef wide_flag touched[FAN]
        cdef Columns hulls
        while low >> (LEAF_BITS + FAN_BITS * (top + 1)) != (high - 1) >> (LEAF_BITS + FAN_BITS * (top + 1)):
            top += 1
        self.leaves[0] = low >> (LEAF_BITS + FAN_BITS * (top + 1))
        for level in range(top, -1, -1):
            shift, hulls = LEAF_BITS + FAN_BITS * level, self.tree.hulls[level]
            above, below, parents, count = self.leaves, self.spare, count, 0
            for parent in range(parents):
                child = above[parent] * FAN
                for lane in range(FAN):
                    touched[lane] = touches(hulls, child + lane, box)
                if self.tree.is_deep:
                    for lane in range(FAN):
                        touched[lane] &= touches_depth(hulls, child + lane, depth)
                for lane in range(FAN):
                    below[count] = child + lane
                    count += touched[lane]
            # Only the ends of the list can lie outside the range.
            first, last = 0, count
            while first < last and below[first] < low >> shift:
                first += 1
            while first < last and below[last - 1] > (high - 1) >> shift:
                last -= 1
            count = last - first
            if first > 0:
                for i in range(count):
                    below[i] = below[first + i]
            self.leaves, self.spare = below, above
        return count

    cdef Py_ssize_t touching(self, Hull box, Depth depth, Py_ssize_t low) noexcept nogil:
        """Find the boxes that touch a box, from position `low`, the start of a leaf."""
        cdef Py_ssize_t count = 0, first
        cdef Columns boxes = self.tree.boxes
        cdef int64_t* found = self.found
        cdef wide_flag touched[LEAF]
        for leaf in range(self.find_leaves(box, depth, low, self.tree.count)):
            first = self.leaves[leaf] * LEAF
            for lane in range(LEAF):
                touched[lane] = touches(boxes, first + lane, box)
            if self.tree.is_deep:
                for lane in range(LEAF):
                    touched[lane] &= touches_depth(boxes, first + lane, depth)
            for lane in range(min(LEAF, self.tree.count - first)):
                found[count] = first + lane
                count += touched[lane]
        return count

    cdef Py_ssize_t above(self, const Criterion* criterion, Columns box, Py_ssize_t low,
                          Py_ssize_t high) except -1 nogil:
        """Find the positions in [low, high) whose boxes pass the criterion with `box`, and their values."""
        cdef Py_ssize_t count = 0, leaf = 0, run
        cdef Depth depth = depth_reached(criterion, self.tree.is_deep, box, 0)
        cdef Py_ssize_t leaves = self.find_leaves(reach_of(criterion, hull_at(box, 0)), depth, low, high)
        while leaf < leaves:
            run = 1
            while run < FAN and leaf + run < leaves and self.leaves[leaf + run] == self.leaves[leaf] + run:
                run += 1
            count = self.collect(criterion, box, self.leaves[leaf] * LEAF, run * LEAF, low, high, count)
            leaf += run
        allow_interrupt(&self.steps, BLOCK + LEAF * leaves)
        return count

    cdef inline Py_ssize_t collect(self, const Criterion* criterion, Columns box, Py_ssize_t first, Py_ssize_t width,
                                   Py_ssize_t low, Py_ssize_t high, Py_ssize_t count) noexcept nogil:
        cdef real row[BLOCK]
        cdef real threshold = criterion.threshold
        cdef int64_t* found = self.found
        cdef real* values = self.values
        measure_row(&criterion.measure, box, columns_from(self.tree.boxes, first), width, row)
        if any_above(row, width, threshold):
            for position in range(max(first, low), min(first + width, high)):
                found[count], values[count] = position, row[position - first]
                count += row[position - first] > threshold
        return count
