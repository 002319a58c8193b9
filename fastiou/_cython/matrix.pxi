# The dense results: pairwise matrices and paired values. A job is a range of units, so threads can share it.

cdef enum:
    BAND = 256  # the most rows in a unit: few enough that the result is written roughly in memory order
    PITCH = TILE + 16  # columns a power of two apart would compete for the same cache sets

UNIT_SHAPE = (BAND, TILE)

ctypedef struct Matrices:
    int code
    bint angled
    bint local  # disjoint boxes score 0
    const real* rows
    const real* columns
    const int64_t* row_sets  # which set of rows each matrix of a batch uses; NULL for a single matrix
    const int64_t* column_sets
    Py_ssize_t height
    Py_ssize_t width
    real* out
    Py_ssize_t band  # rows per unit, at most BAND

ctypedef struct Pairings:
    Kind kind
    const real* boxes_a
    const real* boxes_b
    Py_ssize_t period_a
    Py_ssize_t period_b
    real* out


cdef bint fill_sparse_unit(int code, const Columns* band, Py_ssize_t height, const Columns* tile, real* out,
                           Py_ssize_t pitch) noexcept nogil:
    """Write zeros for the rows that miss the tile, as most gts miss a run of anchors. False if too few do."""
    cdef Row hull = hull_of(tile, TILE - 1, 1)
    cdef Py_ssize_t missing = 0
    for sample in range(LANES):  # a cheap estimate, which scattered boxes already fail
        hull = joined(hull, hull_of(tile, sample * TILE // LANES, 1))
    for i in range(height):
        missing += not touches(band, i, hull)
    if 5 * missing < 3 * height + 10:
        return False
    hull = hull_of_tile(tile)
    for i in range(height):
        if touches(band, i, hull):
            measure_block(code, band, i, 1, tile, 0, TILE, out + i * pitch, 0)
        else:
            memset(out + i * pitch, 0, TILE * sizeof(real))
    return True


cdef void fill_units(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, real* scratch) noexcept nogil:
    cdef const Matrices* job = <const Matrices*>untyped_job
    cdef Columns band = columns_in(scratch, BAND), tile = columns_in(scratch + 6 * BAND, PITCH)
    cdef const real* in_band = NULL
    cdef const real* in_tile = NULL
    cdef Py_ssize_t bands = steps_of(job.height, job.band), tiles = steps_of(job.width, TILE)
    cdef Py_ssize_t matrix = 0, top = 0, left = 0, height, width, padded, spilling
    for unit in range(start, stop):
        if unit > 0:  # divisions that a small call would notice
            matrix, top, left = unit // (bands * tiles), unit // tiles % bands * job.band, unit % tiles * TILE
        height, width = min(job.band, job.height - top), min(TILE, job.width - left)
        padded = steps_of(width, LANES) * LANES
        rows, columns = job.rows + 4 * top, job.columns + 4 * left
        if job.row_sets != NULL:
            rows += 4 * job.height * job.row_sets[matrix]
            columns += 4 * job.width * job.column_sets[matrix]
        if rows != in_band:
            unpack(rows, height, height, job.angled, &band)
        if columns != in_tile:
            unpack(columns, width, padded, job.angled, &tile)
        in_band, in_tile = rows, columns

        # Where a tile spans the matrix, a row may spill whole vectors into the next rows, which are written
        # after it. That spares narrow matrices their scalar tails. The last rows have nowhere to spill.
        spilling = height if tiles == 1 else 0
        while spilling > 0 and (height - spilling) * width < padded - width:
            spilling -= 1
        out = job.out + (matrix * job.height + top) * job.width + left
        if job.local and width == TILE and fill_sparse_unit(job.code, &band, height, &tile, out, job.width):
            continue
        if spilling > 0:
            measure_block(job.code, &band, 0, spilling, &tile, 0, padded, out, job.width)
        if spilling < height:
            measure_block(job.code, &band, spilling, height - spilling, &tile, 0, width,
                          out + spilling * job.width, job.width)


def fill_matrices(int code, bint angled, bint local, ndarray rows, ndarray columns, ndarray row_sets,
                  ndarray column_sets, Py_ssize_t band, ndarray out, int threads, Py_ssize_t start, Py_ssize_t stop, /):
    """Write units [start, stop) into the memory of `out`, as (matrices, rows, columns) in C order."""
    cdef Matrices job = Matrices(code, angled, local, reals(rows), reals(columns), integers(row_sets),
                                 integers(column_sets), rows.shape[rows.ndim - 2], columns.shape[columns.ndim - 2],
                                 reals(out), band)
    share(fill_units, &job, threads, start, stop)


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


cdef void fill_pairs(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, real* scratch) noexcept nogil:
    cdef const Pairings* job = <const Pairings*>untyped_job
    cdef Columns a = columns_in(scratch, BAND), b = columns_in(scratch + 6 * BAND, BAND)
    cdef Py_ssize_t first, size
    for band in range(steps_of(stop - start, BAND)):
        first = start + band * BAND
        size = min(BAND, stop - first)
        unpack_cyclic(job.boxes_a, job.period_a, first, size, job.kind.angled, &a)
        unpack_cyclic(job.boxes_b, job.period_b, first, size, job.kind.angled, &b)
        measure_block(job.kind.code, &a, 0, PAIRED, &b, 0, size, job.out + first, 0)


def fill_paired(kind, ndarray boxes_a, ndarray boxes_b, ndarray out, int threads, Py_ssize_t start, Py_ssize_t stop, /):
    """Write out[start:stop]. A side shorter than `out` repeats."""
    cdef Pairings job = Pairings(kind_of(kind), reals(boxes_a), reals(boxes_b), row_count(boxes_a), row_count(boxes_b),
                                 reals(out))
    share(fill_pairs, &job, threads, start, stop)
