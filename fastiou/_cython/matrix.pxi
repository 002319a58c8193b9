# The dense results: pairwise matrices and paired values. A job is a range of units, so threads can share it.

cdef enum:
    BAND = 256  # rows per unit: few enough that the result is written roughly in memory order
    PITCH = TILE + 16  # columns a power of two apart would compete for the same cache sets
    GIL_FREE_CELLS = 32768

UNIT_SHAPE = (BAND, TILE)

ctypedef struct Matrices:
    Kind kind
    const real* rows
    const real* columns
    const int64_t* row_sets  # which set of rows each matrix of a batch uses; NULL for a single matrix
    const int64_t* column_sets
    Py_ssize_t height
    Py_ssize_t width
    real* out


cdef void fill_units(const Matrices* job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef real band_storage[6 * BAND]
    cdef real tile_storage[6 * PITCH]
    cdef Columns band = columns_in(band_storage, BAND), tile = columns_in(tile_storage, PITCH)
    cdef const real* in_band = NULL
    cdef const real* in_tile = NULL
    cdef Py_ssize_t bands = steps_of(job.height, BAND), tiles = steps_of(job.width, TILE)
    cdef Py_ssize_t unit, matrix, top, left, height, width, padded, spilling
    for unit in range(start, stop):
        matrix, top, left = unit // (bands * tiles), unit // tiles % bands * BAND, unit % tiles * TILE
        height, width = min(BAND, job.height - top), min(TILE, job.width - left)
        padded = steps_of(width, LANES) * LANES
        rows, columns = job.rows + 4 * top, job.columns + 4 * left
        if job.row_sets != NULL:
            rows += 4 * job.height * job.row_sets[matrix]
            columns += 4 * job.width * job.column_sets[matrix]
        if rows != in_band:
            unpack(rows, height, height, job.kind.angled, &band)
        if columns != in_tile:
            unpack(columns, width, padded, job.kind.angled, &tile)
        in_band, in_tile = rows, columns

        # Where a tile spans the matrix, a row may spill whole vectors into the next rows, which are written
        # after it. That spares narrow matrices their scalar tails. The last rows have nowhere to spill.
        spilling = max(0, height - steps_of(padded - width, width)) if tiles == 1 else 0
        out = job.out + (matrix * job.height + top) * job.width + left
        if spilling > 0:
            measure_block(job.kind.code, &band, 0, spilling, &tile, 0, padded, out, job.width)
        if spilling < height:
            measure_block(job.kind.code, &band, spilling, height - spilling, &tile, 0, width,
                          out + spilling * job.width, job.width)


def fill_matrices(kind, bint swapped, ndarray rows, ndarray columns, ndarray row_sets, ndarray column_sets,
                  ndarray out, Py_ssize_t start, Py_ssize_t stop, /):
    """Write units [start, stop) into the memory of `out`, as (matrices, rows, columns) in C order."""
    cdef Matrices job = Matrices(
        mirrored(kind_of(kind)) if swapped else kind_of(kind),
        reals(rows), reals(columns), integers(row_sets), integers(column_sets),
        rows.shape[rows.ndim - 2], columns.shape[columns.ndim - 2], reals(out),
    )
    if cnp.PyArray_SIZE(out) < GIL_FREE_CELLS:
        fill_units(&job, start, stop)
    else:
        with nogil:
            fill_units(&job, start, stop)


cdef void unpack_cyclic(const real* corners, Py_ssize_t period, Py_ssize_t first, Py_ssize_t count, bint angled,
                        const Columns* into) noexcept nogil:
    """Unpack from boxes that repeat, as those of a set broadcast over a batch do."""
    cdef Py_ssize_t done = 0, size
    cdef Columns rest
    while done < count:
        size = min(count - done, period - (first + done) % period)
        rest = from_position(into, done)
        unpack(corners + 4 * ((first + done) % period), size, size, angled, &rest)
        done += size


def fill_paired(kind, ndarray boxes_a, ndarray boxes_b, ndarray out, Py_ssize_t start, Py_ssize_t stop, /):
    """Write out[start:stop]. A side shorter than `out` repeats."""
    cdef Kind chosen = kind_of(kind)
    cdef real storage[12 * BAND]
    cdef Columns a = columns_in(storage, BAND), b = columns_in(storage + 6 * BAND, BAND)
    cdef const real* corners_a = reals(boxes_a)
    cdef const real* corners_b = reals(boxes_b)
    cdef real* values = reals(out)
    cdef Py_ssize_t period_a = row_count(boxes_a), period_b = row_count(boxes_b), first, size
    with nogil:
        for band in range(steps_of(stop - start, BAND)):
            first = start + band * BAND
            size = min(BAND, stop - first)
            unpack_cyclic(corners_a, period_a, first, size, chosen.angled, &a)
            unpack_cyclic(corners_b, period_b, first, size, chosen.angled, &b)
            measure_block(chosen.code, &a, 0, PAIRED, &b, 0, size, values + first, 0)
