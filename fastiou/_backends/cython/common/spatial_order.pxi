# The order that makes an index tight: by group and size class, then sort-tile-recursive packing.
# Only ranks count, so neither an outlier nor the distance from the origin matters.
# Needs: sorting, grouping.

cdef enum:
    SIZE_CLASSES = 16


cdef ndarray size_classes(Floats hulls, Py_ssize_t width, Py_ssize_t count):
    """Class the longer side by powers of 8 around the typical one, so large boxes inflate no small leaf."""
    cdef ndarray result = new_array(count, cnp.NPY_INT64)
    cdef int64_t* classes = integers(result)
    cdef int64_t total = 0, sized = 0
    for i in range(count):
        across = float_at(hulls, width * i + 2) - float_at(hulls, width * i)
        down = float_at(hulls, width * i + 3) - float_at(hulls, width * i + 1)
        classes[i] = bits_of(max(across, down)) >> 52 & 0x7FF  # the exponent
        total += classes[i]
        sized += classes[i] != 0
    cdef int64_t smallest = (2 * total + sized) // max(2 * sized, 1) - 1 - 3 * 4
    for i in range(count):
        classes[i] = min(max(classes[i] - smallest, 0) // 3, SIZE_CLASSES - 1)
    return result


cpdef ndarray spatial_order(ndarray boxes, ndarray groups=None, Py_ssize_t group_count=1):
    cdef Py_ssize_t count = length(boxes), width = row_width(boxes), start = 0, stop, end, slab_size, slab_count = 0
    cdef Floats hulls = floats_in(boxes)
    cdef ndarray sizes = size_classes(hulls, width, count), slabs = new_array(count, cnp.NPY_INT64)
    cdef ndarray keys = new_array(count, cnp.NPY_FLOAT64), heights = new_array(count, cnp.NPY_FLOAT64)
    cdef double* centres = doubles(keys)
    cdef double* y_of = doubles(heights)  # compact, because it is read out of order
    for i in range(count):
        centres[i] = float_at(hulls, width * i) + float_at(hulls, width * i + 2)
        y_of[i] = float_at(hulls, width * i + 1) + float_at(hulls, width * i + 3)
    cdef ndarray along_x = grouped(ascending_order(centres, count), sizes, SIZE_CLASSES)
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
    return along_x.take(grouped(ascending_order(centres, count), slabs, slab_count))
