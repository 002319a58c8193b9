# The one way in which kernels evaluate a measure. Behind it lie the generated loops of each shape.
# Needs: columns, hulls.

ctypedef struct Measure:
    const MeasureLoops* loops
    BlockLoop block
    real constant
    bint mirrored  # the columns are the measure's first argument
    bint reads_aspect
    bint zero_when_apart

# Pairs that wait until they fill the lanes of one call.
ctypedef struct Waiting:
    Py_ssize_t count
    Py_ssize_t rows[CHUNK]
    Py_ssize_t columns[CHUNK]
    real row_fields[MOST_FIELDS * CHUNK]
    real column_fields[MOST_FIELDS * CHUNK]

cdef real_bits LANE_BITS[CHUNK]
for lane_number in range(CHUNK):
    LANE_BITS[lane_number] = <real_bits>1 << <int>lane_number


cdef inline Measure measure_of(Kind kind, bint mirrored) noexcept:
    cdef const MeasureLoops* loops = &MEASURE_LOOPS[kind.code]
    cdef BlockLoop block = loops.mirrored_block if mirrored else loops.block
    return Measure(loops, block, <real>kind.constant, mirrored, kind.reads_aspect, kind.zero_when_apart)


cdef inline void measure_lanes(const Measure* measure, Columns rows, Columns columns, real* out) noexcept nogil:
    if measure.mirrored:
        rows, columns = columns, rows
    measure.loops.lanes(rows, columns, measure.constant, out)


cdef void measure_waiting(const Measure* measure, Waiting* waiting, Columns rows, Columns columns, real* out,
                          Py_ssize_t pitch) noexcept nogil:
    cdef real values[CHUNK]
    for field in range(measure.loops.fields):
        if measure.loops.fields_read >> field & 1:
            from_rows, from_columns = column_of(rows, field), column_of(columns, field)
            to_rows, to_columns = &waiting.row_fields[field * CHUNK], &waiting.column_fields[field * CHUNK]
            if waiting.count < CHUNK:  # stale numbers could be subnormal, which is slow
                memset(to_rows, 0, CHUNK * sizeof(real))
                memset(to_columns, 0, CHUNK * sizeof(real))
            for lane in range(waiting.count):
                to_rows[lane], to_columns[lane] = from_rows[waiting.rows[lane]], from_columns[waiting.columns[lane]]
    measure_lanes(measure, Columns(&waiting.row_fields[0], CHUNK), Columns(&waiting.column_fields[0], CHUNK), values)
    for lane in range(waiting.count):
        out[waiting.rows[lane] * pitch + waiting.columns[lane]] = values[lane]
    waiting.count = 0


cdef inline uint32_t touching_lanes(Columns boxes, Py_ssize_t count, Hull hull) noexcept nogil:
    cdef real_bits mask = 0
    for lane in range(count):
        mask |= LANE_BITS[lane] & -<real_bits>touches(boxes, lane, hull)
    return <uint32_t>mask


cdef inline int bit_count(uint32_t mask) noexcept nogil:
    mask -= mask >> 1 & 0x55555555U
    mask = (mask & 0x33333333U) + (mask >> 2 & 0x33333333U)
    return ((mask + (mask >> 4)) & 0x0F0F0F0FU) * 0x01010101U >> 24


cdef void measure_gathered(const Measure* measure, Columns rows, Py_ssize_t height, Columns columns, Py_ssize_t width,
                           real* out, Py_ssize_t pitch) noexcept nogil:
    """`measure_block` by the lane loop. Pairs whose hulls miss are skipped, and the rest gathered to fill vectors."""
    cdef Waiting waiting
    cdef Py_ssize_t first, size, repeated = -1  # the row that fills `row_fields`
    cdef uint32_t wanted
    waiting.count = 0
    for i in range(height):
        hull = hull_at(rows, i)
        if measure.zero_when_apart:
            memset(out + i * pitch, 0, width * sizeof(real))
        for chunk in range(steps_of(width, CHUNK)):
            first = chunk * CHUNK
            size = min(CHUNK, width - first)
            if not measure.zero_when_apart:
                wanted = 0xFFFFFFFFU >> (CHUNK - size)
            elif size == CHUNK:  # a constant count needs no tail
                wanted = touching_lanes(columns_from(columns, first), CHUNK, hull)
            else:
                wanted = touching_lanes(columns_from(columns, first), size, hull)
            if size == CHUNK and bit_count(wanted) >= DENSE_LANES:
                for field in range(measure.loops.fields if repeated != i else 0):
                    number = column_of(rows, field)[i]
                    for lane in range(CHUNK):
                        waiting.row_fields[field * CHUNK + lane] = number
                measure_lanes(measure, Columns(&waiting.row_fields[0], CHUNK), columns_from(columns, first),
                              out + i * pitch + first)
                repeated, wanted = i, 0
            while wanted != 0:
                waiting.rows[waiting.count], waiting.columns[waiting.count] = i, first + lowest_bit(wanted)
                waiting.count += 1
                wanted &= wanted - 1
                if waiting.count == CHUNK:
                    measure_waiting(measure, &waiting, rows, columns, out, pitch)
                    repeated = -1
    if waiting.count > 0:
        measure_waiting(measure, &waiting, rows, columns, out, pitch)


cdef inline void measure_block(const Measure* measure, Columns rows, Py_ssize_t height, Columns columns,
                               Py_ssize_t width, real* out, Py_ssize_t pitch) noexcept nogil:
    """out[i * pitch + j] for row i and column j."""
    if measure.block == NULL:
        measure_gathered(measure, rows, height, columns, width, out, pitch)
    else:
        measure.block(rows, height, columns, width, measure.constant, out, pitch)


cdef inline void measure_row(const Measure* measure, Columns box, Columns columns, Py_ssize_t width,
                             real* out) noexcept nogil:
    measure_block(measure, box, 1, columns, width, out, 0)


cdef inline real measure_one(const Measure* measure, Columns box, Columns other) noexcept nogil:
    cdef real value = 0
    measure_row(measure, box, other, 1, &value)
    return value


cdef void measure_pairs(const Measure* measure, Columns a, Columns b, Py_ssize_t count, real* out) noexcept nogil:
    """Box i against box i. The columns are padded to whole chunks."""
    cdef real last[CHUNK]
    cdef Py_ssize_t whole = count - count % CHUNK
    for chunk in range(whole // CHUNK):
        measure_lanes(measure, columns_from(a, chunk * CHUNK), columns_from(b, chunk * CHUNK), out + chunk * CHUNK)
    if whole < count:
        measure_lanes(measure, columns_from(a, whole), columns_from(b, whole), last)
        memcpy(out + whole, last, (count - whole) * sizeof(real))
