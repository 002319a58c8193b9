# Kernel rows, and the columns that they are unpacked into.
#
# An upright kernel row is its four corners, and unpacking adds the area and the aspect. Any other shape's row
# already holds all its fields. In both, the first fields are the upright hull and the area.

cdef enum:
    X1, Y1, X2, Y2, AREA, ASPECT

cdef int REAL = cnp.NPY_FLOAT32 if sizeof(real) == 4 else cnp.NPY_FLOAT64

ctypedef struct Rows:
    const real* data
    Py_ssize_t width


cdef inline real* reals(ndarray array) noexcept:
    return NULL if array is None else <real*>cnp.PyArray_DATA(array)


cdef inline Rows rows_of(ndarray boxes) noexcept:
    return Rows(reals(boxes), row_width(boxes))


cdef inline Rows rows_from(Rows rows, Py_ssize_t i) noexcept nogil:
    return Rows(rows.data + i * rows.width, rows.width)


cdef ndarray new_rows(ndarray example, Py_ssize_t width):
    """With the leading axes of `example`, and no last axis for a width of 0."""
    cdef cnp.npy_intp shape[64]
    memcpy(shape, example.shape, example.ndim * sizeof(cnp.npy_intp))
    shape[example.ndim - 1] = width
    return cnp.PyArray_EMPTY(example.ndim - (width == 0), shape, REAL, 0)


cdef inline void copy_row(Rows rows, Py_ssize_t i, real* out, Py_ssize_t place) noexcept nogil:
    if rows.width == CORNERS:  # a constant size is one instruction
        memcpy(out + CORNERS * place, rows.data + CORNERS * i, CORNERS * sizeof(real))
    else:
        memcpy(out + rows.width * place, rows.data + rows.width * i, rows.width * sizeof(real))


cdef inline Rows gathered(Rows rows, const int64_t* items, Py_ssize_t count, real* out) noexcept nogil:
    for i in range(count):
        copy_row(rows, items[i], out, i)
    return Rows(out, rows.width)


cdef ndarray rows_in_order(ndarray boxes, ndarray order):
    cdef cnp.npy_intp[2] shape = [length(order), row_width(boxes)]
    cdef ndarray result = cnp.PyArray_EMPTY(2, shape, REAL, 0)
    gathered(rows_of(boxes), integers(order), length(order), reals(result))
    return result


cdef inline Py_ssize_t field_count(Py_ssize_t width) noexcept nogil:
    return UPRIGHT_FIELDS if width == CORNERS else width


cdef inline Py_ssize_t scratch_size(Py_ssize_t width) noexcept nogil:
    """The bytes that any one thread needs: SPARE numbers, and then the columns of a band and of a tile."""
    return (SPARE + field_count(width) * (BAND + PITCH)) * sizeof(real)


cdef inline Columns band_in(Member* member) noexcept nogil:
    return Columns(<real*>member.scratch + SPARE, BAND)


cdef inline Columns tile_in(Member* member, Py_ssize_t width) noexcept nogil:
    return Columns(column_of(band_in(member), field_count(width)), PITCH)


cdef inline real* column_of(Columns boxes, int field) noexcept nogil:
    return boxes.data + field * boxes.pitch


cdef inline Columns columns_from(Columns boxes, Py_ssize_t i) noexcept nogil:
    return Columns(boxes.data + i, boxes.pitch)


cdef inline void copy_box(Columns source, Columns destination, Py_ssize_t fields) noexcept nogil:
    for field in range(fields):
        destination.data[field * destination.pitch] = source.data[field * source.pitch]


cdef inline void copy_strided(const char* data, Py_ssize_t step, Py_ssize_t count, output out,
                              Py_ssize_t out_step) noexcept nogil:
    """`step` is in bytes."""
    for i in range(count):
        out[i * out_step] = (<const real*>(data + i * step))[0]


cdef inline void split_corners(const real* corners, Py_ssize_t first, Py_ssize_t count, output x1, output y1,
                               output x2, output y2, output area) noexcept nogil:
    for i in range(first, first + count):
        x1[i], y1[i], x2[i], y2[i] = corners[4 * i], corners[4 * i + 1], corners[4 * i + 2], corners[4 * i + 3]
        area[i] = upright_area(corners[4 * i], corners[4 * i + 1], corners[4 * i + 2], corners[4 * i + 3])


cdef inline void fill_aspects(const real* x1, const real* y1, const real* x2, const real* y2, Py_ssize_t count,
                              output aspect) noexcept nogil:
    for i in range(count):
        aspect[i] = upright_aspect(x1[i], y1[i], x2[i], y2[i])


cdef void unpack(Rows rows, Py_ssize_t count, Py_ssize_t padded, bint with_aspect, Columns into) noexcept nogil:
    """Fill `padded` places. The last box is repeated, which changes no hull and no maximum."""
    x1, y1, x2, y2 = column_of(into, X1), column_of(into, Y1), column_of(into, X2), column_of(into, Y2)
    if rows.width == CORNERS:
        wide = count - count % 16 if VECTOR_BYTES == 64 else 0
        split_corners(rows.data, 0, wide, x1, y1, x2, y2, column_of(into, AREA))
        # Four at a time, GCC transposes within 128-bit lanes, which is nearly twice as fast as AVX2's wider shuffles.
        for four in range(wide // 4, count // 4):
            split_corners(rows.data, 4 * four, 4, x1, y1, x2, y2, column_of(into, AREA))
        split_corners(rows.data, count - count % 4, count % 4, x1, y1, x2, y2, column_of(into, AREA))
    else:
        for part in range(steps_of(count, BLOCK)):
            for field in range(rows.width):
                copy_strided(<const char*>(rows.data + part * BLOCK * rows.width + field), rows.width * sizeof(real),
                             min(<Py_ssize_t>BLOCK, count - part * BLOCK), column_of(into, field) + part * BLOCK, 1)
    for field in range(0 if padded == count else AREA + 1 if rows.width == CORNERS else rows.width):
        numbers = column_of(into, field)
        last = numbers[count - 1]
        for i in range(count, padded):
            numbers[i] = last
    if with_aspect and rows.width == CORNERS:
        fill_aspects(x1, y1, x2, y2, padded, column_of(into, ASPECT))


cdef inline Columns one_box(Rows rows, Py_ssize_t i, bint with_aspect, real* storage) noexcept nogil:
    """Box i as columns of length 1. `storage` has room for UPRIGHT_FIELDS numbers."""
    if rows.width != CORNERS:
        return Columns(<real*>rows.data + i * rows.width, 1)
    memcpy(storage, rows.data + CORNERS * i, CORNERS * sizeof(real))
    storage[AREA] = upright_area(storage[X1], storage[Y1], storage[X2], storage[Y2])
    storage[ASPECT] = upright_aspect(storage[X1], storage[Y1], storage[X2], storage[Y2]) if with_aspect else 0
    return Columns(storage, 1)


cdef inline wide_flag in_float_order(wide_flag bits) noexcept nogil:
    """From a float's bits to an integer that orders as the float does, or back."""
    return bits ^ <wide_flag>(<real_bits>(bits >> (8 * sizeof(real) - 1)) >> 1)


cdef inline real peak_of(const real* values, Py_ssize_t count, real sign) noexcept nogil:
    """The largest of the values times a sign, for a multiple of CHUNK.

    Without fast-math a compiler vectorises the maximum of each lane, or that of integers, but not that of floats.
    """
    cdef real lanes[CHUNK]
    for lane in range(CHUNK):
        lanes[lane] = sign * values[lane]
    for chunk in range(1, count // CHUNK):
        for lane in range(CHUNK):
            lanes[lane] = larger(lanes[lane], sign * values[chunk * CHUNK + lane])
    cdef wide_flag peak = in_float_order(<wide_flag>to_bits(-INFINITY))
    for lane in range(CHUNK):
        peak = max(peak, in_float_order(<wide_flag>to_bits(lanes[lane])))
    return from_bits(<real_bits>in_float_order(peak))
