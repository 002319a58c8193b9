# The spatial index that pairs, anchor matching and suppression share: a packed R-tree over columns.
#
# Consecutive boxes form leaves, and consecutive nodes form parents, so the tree needs no pointers. It is
# right in any order, and fast when neighbours in the order are neighbours in space.

cdef enum:
    LEAF_BITS = 4
    LEAF = 16  # boxes in a leaf
    FAN_BITS = 3
    FAN = 8  # children of a node
    BLOCK = 128  # boxes under a parent of leaves
    MAX_LEVELS = 20
    SIZE_CLASSES = 16


cdef ndarray size_classes(const real* corners, Py_ssize_t count):
    """Class the longer side by powers of 8 around the typical one, so large boxes inflate no small leaf."""
    cdef ndarray result = new_array(count, cnp.NPY_INT64)
    cdef int64_t* classes = integers(result)
    cdef int64_t total = 0, sized = 0
    for i in range(count):
        row = row_at(corners, i)
        classes[i] = bits_of(larger(row.c - row.a, row.d - row.b)) >> 52 & 0x7FF  # the exponent
        total += classes[i]
        sized += classes[i] != 0
    cdef int64_t smallest = (2 * total + sized) // max(2 * sized, 1) - 1 - 3 * 4
    for i in range(count):
        classes[i] = min(max(classes[i] - smallest, 0) // 3, SIZE_CLASSES - 1)
    return result


cpdef ndarray spatial_order(ndarray boxes, ndarray groups=None, Py_ssize_t group_count=1):
    """Order by group and size class, then into slabs along x, then along y (sort-tile-recursive packing).

    Only ranks count, so neither an outlier nor the distance from the origin matters.
    """
    cdef Py_ssize_t count = length(boxes), start = 0, stop, end, slab_size, slab_count = 0
    cdef const real* corners = reals(boxes)
    cdef ndarray keys = new_array(count, cnp.NPY_FLOAT64), sizes = size_classes(corners, count)
    cdef ndarray slabs = new_array(count, cnp.NPY_INT64), heights = new_array(count, REAL)
    cdef double* centres = doubles(keys)
    cdef real* y_of = reals(heights)  # compact, because it is read out of order
    for i in range(count):
        centres[i], y_of[i] = corners[4 * i] + corners[4 * i + 2], corners[4 * i + 1] + corners[4 * i + 3]
    cdef ndarray along_x = grouped(ascending_order(keys), sizes, SIZE_CLASSES)
    if groups is not None:
        along_x = grouped(along_x, groups, group_count)

    cdef const int64_t* items = integers(along_x)
    cdef const int64_t* size_of = integers(sizes)
    cdef const int64_t* group_of = integers(groups)
    cdef int64_t* slab_of = integers(slabs)
    while start < count:
        stop = start + 1
        while (stop < count and size_of[items[stop]] == size_of[items[start]]
               and (group_of == NULL or group_of[items[stop]] == group_of[items[start]])):
            stop += 1
        slab_size = LEAF * (1 + <Py_ssize_t>sqrt((stop - start) // LEAF))
        while start < stop:
            end = min(start - start % LEAF + slab_size, stop)  # slabs end where leaves do
            for i in range(start, end):
                slab_of[i] = slab_count
            start, slab_count = end, slab_count + 1
    for i in range(count):
        centres[i] = y_of[items[i]]
    return along_x.take(grouped(ascending_order(keys), slabs, slab_count))


ctypedef struct Tree:
    Py_ssize_t count
    const int64_t* items  # the caller's index of the box at each position, or NULL if they are the same
    Columns boxes
    Columns hulls[MAX_LEVELS]  # level 0 is the leaves


cdef inline int64_t item_at(const Tree* tree, Py_ssize_t position) noexcept nogil:
    return position if tree.items == NULL else tree.items[position]


cdef inline Py_ssize_t block_width(const Tree* tree, Py_ssize_t block) noexcept nogil:
    """Padding included: a whole number of leaves."""
    return min(BLOCK, steps_of(tree.count, LEAF) * LEAF - block * BLOCK)


@cython.final
@cython.no_gc
cdef class Index:
    """Owns a `Tree` of boxes in the given order, or rearranged by `order`. Never written after it is built."""

    cdef readonly ndarray order
    cdef ndarray storage
    cdef Tree tree

    def __cinit__(self, ndarray boxes, bint angled, ndarray order=None):
        cdef ndarray arranged = boxes if order is None else rows_in_order(boxes, order)
        self.order, self.tree.items, self.tree.count = order, integers(order), length(arranged)
        cdef Py_ssize_t padded = steps_of(self.tree.count, LEAF) * LEAF
        cdef Py_ssize_t pitch = padded + LEAF  # keeps columns from lying a power of two apart
        self.storage = new_array(SLACK + 6 * pitch + 4 * (padded // (LEAF - 2) + 2 * FAN * MAX_LEVELS), REAL)
        self.tree.boxes = columns_in(on_cache_line(reals(self.storage)), pitch)
        cdef const real* corners = reals(arranged)
        cdef real* vacant = self.tree.boxes.x1 + 6 * pitch
        if self.tree.count > 0:
            with nogil:
                unpack(corners, self.tree.count, padded, angled, &self.tree.boxes)
                self.build_hulls(vacant, padded // LEAF)

    cdef void build_hulls(self, real* vacant, Py_ssize_t nodes) noexcept nogil:
        cdef Py_ssize_t padded
        for level in range(MAX_LEVELS):
            padded = steps_of(nodes, FAN) * FAN
            hulls = &self.tree.hulls[level]
            hulls[0] = Columns(vacant, vacant + padded, vacant + 2 * padded, vacant + 3 * padded, NULL, NULL)
            vacant += 4 * padded
            for node in range(nodes):
                if level == 0:
                    put_hull(hulls, node, hull_of(&self.tree.boxes, node * LEAF, LEAF))
                else:
                    put_hull(hulls, node, hull_of(hulls - 1, node * FAN, FAN))
            for node in range(nodes, padded):
                put_hull(hulls, node, Row(INFINITY, INFINITY, -INFINITY, -INFINITY))
            if nodes <= FAN and level > 0:  # level 1, the blocks, always exists
                return
            nodes = padded // FAN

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
            hull = hull_of(&self.tree.hulls[0], leaf, 1)
            if smaller(hull.a, hull.b) < low or larger(hull.c, hull.d) > high:
                return False
        return True

    def spread(self):
        """The mean distance around a block's hull: smaller where the order keeps neighbours together."""
        cdef double total = 0
        for block in range(steps_of(self.tree.count, BLOCK)):
            hull = hull_of(&self.tree.hulls[1], block, 1)
            total += (hull.c - hull.a) + (hull.d - hull.b)
        return total / max(1, steps_of(self.tree.count, BLOCK))
