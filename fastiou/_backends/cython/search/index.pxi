# The spatial index that pairs, anchor matching and suppression share: a packed R-tree over columns.
#
# Consecutive boxes form leaves, and consecutive nodes form parents, so the tree needs no pointers. It is
# right in any order, and fast when neighbours in the order are neighbours in space.
# Needs: columns, hulls.

cdef enum:
    MAX_LEVELS = 20

ctypedef struct Tree:
    Py_ssize_t count, fields
    bint is_deep  # the hulls then have the columns Z1 and Z2 too
    const int64_t* items  # the caller's index of the box at each position, or NULL if they are the same
    Columns boxes
    Columns hulls[MAX_LEVELS]  # level 0 is the leaves


cdef inline int64_t item_at(const Tree* tree, Py_ssize_t position) noexcept nogil:
    return position if tree.items == NULL else tree.items[position]


cdef inline Py_ssize_t block_width(const Tree* tree, Py_ssize_t block) noexcept nogil:
    """Padding included: a whole number of leaves."""
    return min(BLOCK, padded_to(tree.count, LEAF) - block * BLOCK)


ctypedef struct Planting:
    Tree* tree
    Rows rows
    bint with_aspect


cdef inline void join_children(const Tree* tree, Columns children, Py_ssize_t fan, Columns hulls, Py_ssize_t start,
                               Py_ssize_t stop) noexcept nogil:
    for node in range(start, stop):
        put_hull(hulls, node, hull_of(children, node * fan, fan))
    for node in range(start, stop if tree.is_deep else start):
        put_depth(hulls, node, depth_of(children, node * fan, fan))


cdef void fill_leaves(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const Planting* job = <const Planting*>untyped_job
    cdef const Tree* tree = job.tree
    cdef Py_ssize_t first, size
    for band in range(start, stop):
        first = band * BAND
        size = min(BAND, tree.count - first)
        rows = rows_from(job.rows, first)
        if tree.items != NULL:
            rows = gathered(job.rows, tree.items + first, size, <real*>member.scratch)
        unpack(rows, size, padded_to(size, LEAF), job.with_aspect, columns_from(tree.boxes, first))
        join_children(tree, tree.boxes, LEAF, tree.hulls[0], first // LEAF, steps_of(first + size, LEAF))


cdef void fill_upper_levels(Tree* tree, Py_ssize_t hull_fields) noexcept nogil:
    """Each level is padded to whole parents, with hulls that meet nothing."""
    cdef Py_ssize_t nodes = steps_of(tree.count, LEAF)
    for level in range(MAX_LEVELS):
        hulls = tree.hulls[level]
        for node in range(nodes, hulls.pitch):
            put_hull(hulls, node, Hull(INFINITY, INFINITY, -INFINITY, -INFINITY))
            if tree.is_deep:
                put_depth(hulls, node, Depth(INFINITY, -INFINITY))
        if nodes <= FAN and level > 0:  # level 1, the blocks, always exists
            return
        nodes = hulls.pitch // FAN
        tree.hulls[level + 1] = Columns(column_of(hulls, hull_fields), padded_to(nodes, FAN))
        join_children(tree, hulls, FAN, tree.hulls[level + 1], 0, nodes)


cdef double mean_spread(const Tree* tree, Columns hulls, Py_ssize_t step) noexcept:
    """The summed sides of one hull for each block, `step` apart."""
    cdef double total = 0
    for block in range(steps_of(tree.count, BLOCK)):
        hull = hull_at(hulls, block * step)
        total += (hull.x2 - hull.x1) + (hull.y2 - hull.y1)
        if tree.is_deep:
            depth = depth_of(hulls, block * step, 1)
            total += depth.z2 - depth.z1
    return total / max(1, steps_of(tree.count, BLOCK))


@cython.final
@cython.no_gc
cdef class Index:
    """Owns a `Tree`, which is never written after it is built."""

    cdef readonly ndarray order
    cdef ndarray storage
    cdef Tree tree

    def __cinit__(self, ndarray boxes, bint with_aspect, ndarray order=None, ndarray areas=None, workers=1):
        cdef Rows rows = rows_of(boxes)
        self.order, self.tree.items = order, integers(order)
        self.tree.count, self.tree.fields = length(boxes if order is None else order), field_count(rows.width)
        cdef Py_ssize_t padded = padded_to(self.tree.count, LEAF)
        cdef Py_ssize_t pitch = padded + LEAF  # keeps columns from lying a power of two apart
        cdef Py_ssize_t nodes = padded // (LEAF - 2) + 2 * FAN * MAX_LEVELS
        self.tree.is_deep = has_depth(rows.width)
        cdef Py_ssize_t hull_fields = <Py_ssize_t>Z2 + 1 if self.tree.is_deep else <Py_ssize_t>CORNERS
        self.storage = new_array(CACHE_LINE + self.tree.fields * pitch + hull_fields * nodes, REAL)
        self.tree.boxes = Columns(<real*>on_cache_line(reals(self.storage)), pitch)
        cdef real* vacant = column_of(self.tree.boxes, self.tree.fields)
        self.tree.hulls[0] = Columns(vacant, padded_to(padded // LEAF, FAN))
        cdef Planting job = Planting(&self.tree, rows, with_aspect)
        cdef double work = self.tree.count * rows.width * sizeof(real) * (2 if order is None else 4)
        share(fill_leaves, &job, steps_of(self.tree.count, BAND), thread_count(workers, work),
              0 if order is None else SPARE * sizeof(real))
        if self.tree.count > 0:
            fill_upper_levels(&self.tree, hull_fields)
        for position in range(0 if areas is None else self.tree.count):
            column_of(self.tree.boxes, AREA)[position] = reals(areas)[item_at(&self.tree, position)]

    cdef ndarray positions(self):
        """The inverse of `order`."""
        cdef ndarray result = new_array(self.tree.count, cnp.NPY_INT64)
        cdef int64_t* position_of = integers(result)
        cdef const int64_t* items = self.tree.items
        for position in range(self.tree.count):
            position_of[items[position]] = position
        return result

    @property
    def count(self):
        return self.tree.count

    def lies_within(self, real low, real high, /):
        for leaf in range(steps_of(self.tree.count, LEAF)):
            hull = hull_at(self.tree.hulls[0], leaf)
            if smaller(hull.x1, hull.y1) < low or larger(hull.x2, hull.y2) > high:
                return False
        return True

    def spread(self):
        return mean_spread(&self.tree, self.tree.hulls[1], 1)

    def box_spread(self):
        return mean_spread(&self.tree, self.tree.boxes, BLOCK)
