# Pairwise matrices. A job is a range of units, each a band of rows by a tile of columns, so threads can share it.
# Needs: columns, hulls, seam.

ctypedef struct Matrices:
    Measure measure
    Rows rows, columns
    const int64_t* row_sets  # which set of rows each matrix of a batch uses; NULL for a single matrix
    const int64_t* column_sets
    Py_ssize_t height, width
    Py_ssize_t band  # rows per unit, at most BAND
    real* out


cdef bint fill_sparse_unit(const Measure* measure, Columns band, Py_ssize_t height, Columns tile, real* out,
                           Py_ssize_t pitch) noexcept nogil:
    """Write zeros for the rows that miss the tile, as most gts miss a run of anchors. False if too few do."""
    cdef Hull hull = hull_at(tile, TILE - 1)
    cdef Py_ssize_t missing = 0
    for sample in range(LANES):  # a cheap estimate, which scattered boxes already fail
        hull = joined(hull, hull_at(tile, sample * TILE // LANES))
    for i in range(height):
        missing += not touches(band, i, hull)
    if 5 * missing < MISSING_FIFTHS * height + MISSING_EXTRA:
        return False
    hull = hull_of_tile(tile)
    for i in range(height):
        if touches(band, i, hull):
            measure_row(measure, columns_from(band, i), tile, TILE, out + i * pitch)
        else:
            memset(out + i * pitch, 0, TILE * sizeof(real))
    return True


cdef void fill_units(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, void* scratch) noexcept nogil:
    cdef const Matrices* job = <const Matrices*>untyped_job
    cdef const Measure* measure = &job.measure
    cdef Columns band = Columns(<real*>scratch, BAND)
    cdef Columns tile = Columns(<real*>scratch + field_count(job.rows.width) * BAND, PITCH)
    cdef const real* in_band = NULL
    cdef const real* in_tile = NULL
    cdef Py_ssize_t bands = steps_of(job.height, job.band), tiles = steps_of(job.width, TILE)
    cdef Py_ssize_t matrix = 0, top = 0, left = 0, height, width, padded, spilling
    for unit in range(start, stop):
        if unit > 0:  # divisions that a small call would notice
            matrix, top, left = unit // (bands * tiles), unit // tiles % bands * job.band, unit % tiles * TILE
        height, width = min(job.band, job.height - top), min(TILE, job.width - left)
        padded = padded_to(width, LANES)
        rows, columns = rows_from(job.rows, top), rows_from(job.columns, left)
        if job.row_sets != NULL:
            rows = rows_from(rows, job.height * job.row_sets[matrix])
            columns = rows_from(columns, job.width * job.column_sets[matrix])
        if rows.data != in_band:
            unpack(rows, height, height, measure.reads_aspect, band)
        if columns.data != in_tile:
            unpack(columns, width, padded, measure.reads_aspect, tile)
        in_band, in_tile = rows.data, columns.data

        # Where a tile spans the matrix, a row may spill whole vectors into the next rows, which are written
        # after it. That spares narrow matrices their scalar tails. The last rows have nowhere to spill.
        spilling = height if tiles == 1 and measure.block != NULL else 0
        while spilling > 0 and (height - spilling) * width < padded - width:
            spilling -= 1
        out = job.out + (matrix * job.height + top) * job.width + left
        if measure.zero_when_apart and width == TILE and fill_sparse_unit(measure, band, height, tile, out, job.width):
            continue
        if spilling > 0:
            measure_block(measure, band, spilling, tile, padded, out, job.width)
        if spilling < height:
            measure_block(measure, columns_from(band, spilling), height - spilling, tile, width,
                          out + spilling * job.width, job.width)


cdef inline Matrices matrices_of(Kind kind, ndarray rows, ndarray columns, bint mirrored, ndarray out) noexcept:
    return Matrices(measure_of(kind, mirrored), rows_of(rows), rows_of(columns), NULL, NULL, rows.shape[rows.ndim - 2],
                    columns.shape[columns.ndim - 2], BAND, reals(out))


def fill_matrices(MatrixJob job, int threads, Py_ssize_t start, Py_ssize_t stop, /):
    cdef Matrices matrices = matrices_of(job.kind, job.rows, job.columns, job.mirrored, job.out)
    matrices.row_sets, matrices.column_sets = integers(job.row_sets), integers(job.column_sets)
    matrices.band = job.band
    share(fill_units, &matrices, scratch_size(matrices.rows.width), threads, start, stop)
