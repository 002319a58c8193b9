# The order that makes an index tight: by group and size class, then sort-tile-recursive packing.
# Only ranks count, so neither an outlier nor the distance from the origin matters.
# Needs: sorting, grouping.

cdef enum:
    SIZE_CLASSES = 16

cdef int[3] LOW_FIELDS = [0, 1, Z1], HIGH_FIELDS = [2, 3, Z2]
cdef int64_t DEEP_WIDTHS = sum(1 << shape.kernel_width for shape in SHAPES if shape.dimensions == 3)


cdef bint has_depth(Py_ssize_t kernel_width) noexcept nogil:
    return DEEP_WIDTHS >> kernel_width & 1


cdef inline double side_of(Floats hulls, Py_ssize_t row, int axis) noexcept:
    return float_at(hulls, row + HIGH_FIELDS[axis]) - float_at(hulls, row + LOW_FIELDS[axis])


cdef inline int64_t exponent_of(double number) noexcept:
    """Biased by 1023, and 0 for 0."""
    return bits_of(number) >> 52 & 0x7FF


cdef ndarray size_classes(Floats hulls, Py_ssize_t width, Py_ssize_t count):
    """Class the longer side by powers of 8 around the typical one, so large boxes inflate no small leaf."""
    cdef ndarray result = new_array(count, cnp.NPY_INT64)
    cdef int64_t* classes = integers(result)
    cdef int64_t total = 0, sized = 0
    cdef bint is_deep = has_depth(width)
    for i in range(count):
        longest = max(side_of(hulls, width * i, 0), side_of(hulls, width * i, 1))
        classes[i] = exponent_of(max(longest, side_of(hulls, width * i, 2)) if is_deep else longest)
        total += classes[i]
        sized += classes[i] != 0
    cdef int64_t smallest = (2 * total + sized) // max(2 * sized, 1) - 1 - 3 * 4
    for i in range(count):
        classes[i] = min(max(classes[i] - smallest, 0) // 3, SIZE_CLASSES - 1)
    return result


cdef ndarray doubled_centres(Floats hulls, Py_ssize_t width, Py_ssize_t count, int axis):
    cdef ndarray result = new_array(count, cnp.NPY_FLOAT64)
    cdef double* centres = doubles(result)
    cdef int low = LOW_FIELDS[axis], high = HIGH_FIELDS[axis]
    for i in range(count):
        centres[i] = float_at(hulls, width * i + low) + float_at(hulls, width * i + high)
    return result


cdef double room_along(Floats hulls, Py_ssize_t width, ndarray centres, int axis) except -1:
    """The logarithm of how many typical boxes fit side by side in the scene, from a sample's quartiles."""
    cdef Py_ssize_t step = 1 + length(centres) // 128, sized = 0
    cdef ndarray sample = centres[::step].copy()
    cdef Py_ssize_t count = length(sample)
    cdef double total = 0
    sample.sort()
    for i in range(count):
        exponent = exponent_of(side_of(hulls, width * i * step, axis))
        total, sized = total + exponent, sized + (exponent != 0)
    cdef double spread = doubles(sample)[3 * count // 4] - doubles(sample)[count // 4]
    return log(1.1 + min(spread / exp2(total / sized - 1023), 1e9)) if sized > 0 else 1


cdef Py_ssize_t cut_into_slabs(int64_t* run_of, Py_ssize_t count, double exponent) noexcept:
    """Cut each run of n leaves into about n ** exponent slabs, number those in place, and return their count."""
    cdef Py_ssize_t start = 0, stop, end, slab_size, slab_count = 0
    while start < count:
        stop = start + 1
        while stop < count and run_of[stop] == run_of[start]:
            stop += 1
        slab_size = LEAF * (1 + <Py_ssize_t>pow((stop - start) // LEAF, 1 - exponent))
        while start < stop:
            end = min(start - start % LEAF + slab_size, stop)  # slabs end where leaves do
            for i in range(start, end):
                run_of[i] = slab_count
            start, slab_count = end, slab_count + 1
    return slab_count


cpdef ndarray spatial_order(ndarray boxes, ndarray groups=None, Py_ssize_t group_count=1):
    cdef Py_ssize_t count = length(boxes), width = row_width(boxes), slab_count
    cdef Floats hulls = floats_in(boxes)
    cdef int axes = 2 + has_depth(width)
    cdef list centres = [doubled_centres(hulls, width, count, axis) for axis in range(axes)]
    # A lidar scene is flat and a stack of lesions is thin, so in space each axis is cut by the room along it.
    cdef list room = [room_along(hulls, width, centres[axis], axis) if axes == 3 and count > 0 else 1.0
                      for axis in range(axes)]
    cdef ndarray sizes = size_classes(hulls, width, count), slabs = new_array(count, cnp.NPY_INT64)
    cdef ndarray order = grouped(ascending_order(doubles(centres[0]), count), sizes, SIZE_CLASSES)
    if groups is not None:
        order = grouped(order, groups, group_count)

    cdef const int64_t* items = integers(order)
    cdef const int64_t* size_of = integers(sizes)
    cdef const int64_t* group_of = integers(groups)
    cdef int64_t* slab_of = integers(slabs)
    for i in range(count):
        slab_of[i] = size_of[items[i]] + (0 if group_of == NULL else SIZE_CLASSES * group_of[items[i]])
    for axis in range(1, axes):
        slab_count = cut_into_slabs(slab_of, count, room[axis - 1] / sum(room[axis - 1:]))
        keys = centres[axis].take(order)
        order = order.take(grouped(ascending_order(doubles(keys), count), slabs, slab_count))
    return order
