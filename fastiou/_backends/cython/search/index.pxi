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


@cython.final
@cython.no_gc
cdef class Index:
    """Owns a `Tree`, which is never written after it is built."""

    cdef readonly ndarray order
    cdef ndarray storage
    cdef Tree tree

    def __cinit__(self, ndarray boxes, bint with_aspect, ndarray order=None, ndarray areas=None):
        cdef ndarray arranged = boxes if order is None else rows_in_order(boxes, order)
        cdef Rows rows = rows_of(arranged)
        self.order, self.tree.items = order, integers(order)
        self.tree.count, self.tree.fields = length(arranged), field_count(rows.width)
        cdef Py_ssize_t padded = padded_to(self.tree.count, LEAF)
        cdef Py_ssize_t pitch = padded + LEAF  # keeps columns from lying a power of two apart
        cdef Py_ssize_t nodes = padded // (LEAF - 2) + 2 * FAN * MAX_LEVELS
        self.tree.is_deep = has_depth(rows.width)
        self.storage = new_array(CACHE_LINE + self.tree.fields * pitch + self.hull_fields() * nodes, REAL)
        self.tree.boxes = Columns(<real*>on_cache_line(reals(self.storage)), pitch)
        if self.tree.count > 0:
            with nogil:
                unpack(rows, self.tree.count, padded, with_aspect, self.tree.boxes)
                self.build_hulls(column_of(self.tree.boxes, self.tree.fields), padded // LEAF)
        for position in range(0 if areas is None else self.tree.count):
            column_of(self.tree.boxes, AREA)[position] = reals(areas)[item_at(&self.tree, position)]

    cdef inline Py_ssize_t hull_fields(self) noexcept nogil:
        return <Py_ssize_t>Z2 + 1 if self.tree.is_deep else <Py_ssize_t>CORNERS

    cdef void build_hulls(self, real* vacant, Py_ssize_t nodes) noexcept nogil:
        cdef Columns hulls, children = self.tree.boxes
        cdef Py_ssize_t fan = LEAF
        for level in range(MAX_LEVELS):
            hulls = self.tree.hulls[level] = Columns(vacant, padded_to(nodes, FAN))
            vacant += self.hull_fields() * hulls.pitch
            for node in range(nodes):
                if level == 0:
                    put_hull(hulls, node, hull_of(children, node * LEAF, LEAF))
                else:
                    put_hull(hulls, node, hull_of(children, node * FAN, FAN))
            for node in range(nodes, hulls.pitch):
                put_hull(hulls, node, Hull(INFINITY, INFINITY, -INFINITY, -INFINITY))
            for node in range(hulls.pitch if self.tree.is_deep else 0):
                put_depth(hulls, node, depth_of(children, node * fan, fan if node < nodes else 0))
            children, fan = hulls, FAN
            if nodes <= FAN and level > 0:  # level 1, the blocks, always exists
                return
            nodes = hulls.pitch // FAN

    cdef ndarray positions(self):
        """The inverse of `order`."""
        cdef ndarray result = new_array(self.tree.count, cnp.NPY_INT64)
        for position in range(self.tree.count):
            integers(result)[item_at(&self.tree, position)] = position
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
        cdef double total = 0
        for block in range(steps_of(self.tree.count, BLOCK)):
            hull = hull_at(self.tree.hulls[1], block)
            total += (hull.x2 - hull.x1) + (hull.y2 - hull.y1)
            if self.tree.is_deep:
                depth = depth_of(self.tree.hulls[1], block, 1)
                total += depth.z2 - depth.z1
        return total / max(1, steps_of(self.tree.count, BLOCK))
