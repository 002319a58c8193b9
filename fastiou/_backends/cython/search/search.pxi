# Queries on an `Index`.
# Needs: columns, hulls, seam, criterion, index.

from cpython.object cimport PyObject

cdef extern from "Python.h":
    PyObject* PyList_GET_ITEM(PyObject*, Py_ssize_t) nogil

cdef enum:
    TOP_PARENTS = 12  # testing this many side by side is quicker than coming down through another level
    SEARCH_WORK = 600  # the least that finding one box's partners takes, in the units of `threads`

ctypedef struct Span:
    Py_ssize_t start, stop

# For each mask of FAN lanes: the lanes that are set, and how many those are.
cdef int SET_LANES[1 << FAN][FAN]
cdef uint8_t SET_COUNTS[1 << FAN]
for lane_mask in range(1 << FAN):
    for lane_number in range(FAN):
        SET_LANES[lane_mask][SET_COUNTS[lane_mask]] = lane_number
        SET_COUNTS[lane_mask] += lane_mask >> lane_number & 1


cdef inline int list_lanes(uint32_t mask, int first, int* out) noexcept nogil:
    """Write FAN numbers, of which those that count come first. Unlike a loop over the bits, this has no branch."""
    cdef int lanes[FAN]
    for lane in range(FAN):
        lanes[lane] = first + SET_LANES[mask][lane]
    memcpy(out, lanes, sizeof(lanes))
    return SET_COUNTS[mask]


cdef inline uint32_t touching_children(Columns hulls, Hull box, bint is_deep, Depth depth) noexcept nogil:
    """A bit for each of FAN hulls. GCC vectorises so short a loop only if it stores, so they are joined after."""
    cdef uint32_t bits[FAN]
    cdef uint64_t pairs[4]
    for lane in range(FAN):
        bits[lane] = <uint32_t>(LANE_BITS[lane] & -<real_bits>touches(hulls, lane, box))
    if is_deep:
        for lane in range(FAN):
            bits[lane] &= -<uint32_t>touches_depth(hulls, lane, depth)
    memcpy(pairs, bits, sizeof(bits))
    cdef uint64_t halves = (pairs[0] | pairs[1]) | (pairs[2] | pairs[3])
    return <uint32_t>(halves | halves >> 32)


cdef inline int shift_of(int level) noexcept nogil:
    """From a position to its node on a level."""
    return LEAF_BITS + FAN_BITS * level


@cython.final
@cython.no_gc
cdef class Search:
    """The scratch memory of one thread's queries. Each query overwrites the results of the last."""

    cdef Index index
    cdef const Tree* tree
    cdef ndarray integer_storage, value_storage
    cdef int* leaves
    cdef int* spare
    cdef int64_t* found  # positions in the index, ascending
    cdef real* values
    cdef int64_t steps

    def __cinit__(self, Index index):
        cdef Py_ssize_t nodes = steps_of(index.tree.count, LEAF) + 2 * FAN
        self.index, self.tree = index, &index.tree
        self.integer_storage = new_array(nodes + index.tree.count + 1, cnp.NPY_INT64)
        self.value_storage = new_array(index.tree.count + 1, REAL)
        self.leaves, self.found = <int*>integers(self.integer_storage), integers(self.integer_storage) + nodes
        self.spare = self.leaves + nodes
        self.values = reals(self.value_storage)

    cdef Py_ssize_t find_leaves(self, Hull box, Depth depth, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        """List the leaves that hold positions in [low, high) and touch the box, a level at a time."""
        if low >= high:
            return 0
        cdef int top = 0
        while ((high - 1) >> shift_of(top + 1)) - (low >> shift_of(top + 1)) >= TOP_PARENTS:
            top += 1
        cdef Py_ssize_t count = ((high - 1) >> shift_of(top + 1)) - (low >> shift_of(top + 1)) + 1, parents
        cdef wide_flag first, last, child
        cdef uint32_t mask
        # The two lists take turns, so that the last lands in `leaves`. This object's fields are never written, as they
        # may share a cache line with another thread's.
        above, below = self.spare, self.leaves
        if top % 2 == 0:
            above, below = below, above
        for parent in range(count):
            below[parent] = <int>((low >> shift_of(top + 1)) + parent)
        for level in range(top, -1, -1):
            hulls, above, below, parents, count = self.tree.hulls[level], below, above, count, 0
            first, last = <wide_flag>(low >> shift_of(level)), <wide_flag>((high - 1) >> shift_of(level))
            for parent in range(parents):
                child = above[parent] * FAN
                mask = touching_children(columns_from(hulls, child), box, self.tree.is_deep, depth)
                mask &= (0xFF << max(first - child, 0)) & (0xFF >> max(child + FAN - 1 - last, 0))
                count += list_lanes(mask, <int>child, below + count)
        return count

    cdef Py_ssize_t touching(self, Hull box, Depth depth, Py_ssize_t low) noexcept nogil:
        """Find the boxes that touch a box, from position `low`, the start of a leaf."""
        cdef Py_ssize_t count = 0, first
        cdef Columns boxes = self.tree.boxes
        cdef int64_t* found = self.found
        cdef wide_flag touched[LEAF]
        for leaf in range(self.find_leaves(box, depth, low, self.tree.count)):
            first = <Py_ssize_t>self.leaves[leaf] * LEAF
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
        cdef int start = 0, stop = -1, leaf
        cdef bint continues
        for place in range(leaves):
            leaf = self.leaves[place]
            continues = (leaf == stop) & (leaf & (FAN - 1) != 0)
            start, stop, runs = start if continues else leaf, leaf + 1, runs + 1 - continues
            self.spare[runs - 1], self.leaves[runs - 1] = start, stop
        return runs

    cdef inline Span measure_run(self, const Criterion* criterion, Columns box, Py_ssize_t run,
                                 real* row) noexcept nogil:
        """Fill a row of at most BLOCK values, and return their positions."""
        cdef Span span = Span(<Py_ssize_t>self.spare[run] * LEAF, <Py_ssize_t>self.leaves[run] * LEAF)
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
