# Queries on an `Index`.
# Needs: columns, hulls, seam, criterion, index.

from cpython.object cimport PyObject

cdef extern from "Python.h":
    PyObject* PyList_GET_ITEM(PyObject*, Py_ssize_t) nogil

cdef enum:
    SEARCH_WORK = 600  # the least that finding one box's partners takes, in the units of `threads`

ctypedef struct Span:
    Py_ssize_t start, stop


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

    cdef Py_ssize_t find_runs(self, const Criterion* criterion, Columns box, Py_ssize_t low,
                              Py_ssize_t high) noexcept nogil:
        """Find the runs of leaves, each within a block, that may hold a partner of `box` in [low, high)."""
        cdef Depth depth = depth_reached(criterion, self.tree.is_deep, box, 0)
        cdef Py_ssize_t leaves = self.find_leaves(reach_of_box(criterion, box), depth, low, high), runs = 0
        cdef int64_t start = 0, stop = -1, leaf
        cdef bint continues
        for place in range(leaves):
            leaf = self.leaves[place]
            continues = (leaf == stop) & (leaf % FAN != 0)
            start, stop, runs = start if continues else leaf, leaf + 1, runs + 1 - continues
            self.spare[runs - 1], self.leaves[runs - 1] = start, stop
        return runs

    cdef inline Span measure_run(self, const Criterion* criterion, Columns box, Py_ssize_t run,
                                 real* row) noexcept nogil:
        """Fill a row of at most BLOCK values, and return their positions."""
        cdef Span span = Span(self.spare[run] * LEAF, self.leaves[run] * LEAF)
        measure_row(&criterion.measure, box, columns_from(self.tree.boxes, span.start), span.stop - span.start, row)
        return span

    cdef Py_ssize_t above(self, const Criterion* criterion, Columns box, Py_ssize_t low,
                          Py_ssize_t high) except -1 nogil:
        """Find the positions in [low, high) whose boxes pass the criterion with `box`, and their values."""
        cdef real row[BLOCK]
        cdef real threshold = criterion.threshold
        cdef int64_t* found = self.found
        cdef real* values = self.values
        cdef Py_ssize_t count = 0, runs = self.find_runs(criterion, box, low, high)
        for run in range(runs):
            span = self.measure_run(criterion, box, run, row)
            if any_above(row, span.stop - span.start, threshold):
                for position in range(max(span.start, low), min(span.stop, high)):
                    found[count], values[count] = position, row[position - span.start]
                    count += row[position - span.start] > threshold
        allow_interrupt(&self.steps, BLOCK * (1 + runs))
        return count


cdef list searches_for(Index index, int threads):
    """One for each thread, which `search_of` reads without the GIL."""
    return [Search.__new__(Search, index) for _ in range(threads)]


cdef inline PyObject* search_of(PyObject* searches, const Member* member) noexcept nogil:
    return PyList_GET_ITEM(searches, member.number)
