# Pairwise matrices. A job is a range of units, each a band of rows by a tile of columns, so threads can share it.
# Needs: columns, hulls, seam, reading.

ctypedef struct Matrices:
    Measure measure
    Source rows, columns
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
    hull = hull_of_chunks(tile, TILE)
    for i in range(height):
        if touches(band, i, hull):
            measure_row(measure, columns_from(band, i), tile, TILE, out + i * pitch)
        else:
            memset(out + i * pitch, 0, TILE * sizeof(real))
    return True


cdef void fill_units(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const Matrices* job = <const Matrices*>untyped_job
    cdef const Measure* measure = &job.measure
    cdef Columns band = band_in(member), tile = tile_in(member, job.rows.result_width)
    cdef Py_ssize_t bands = steps_of(job.height, job.band), tiles = steps_of(job.width, TILE)
    cdef Py_ssize_t in_band = -1, in_tile = -1
    cdef Py_ssize_t matrix = 0, top = 0, left = 0, height, width, padded, spilling, first_row, first_column
    for unit in range(start, stop):
        if unit > 0:  # divisions that a small call would notice
            matrix = unit // (bands * tiles)
            if job.height <= BAND:  # a few rows are cheaper to unpack again than a tile is
                top, left = unit % bands * job.band, unit // bands % tiles * TILE
            else:
                top, left = unit // tiles % bands * job.band, unit % tiles * TILE
        height, width = min(job.band, job.height - top), min(TILE, job.width - left)
        padded, first_row, first_column = padded_to(width, LANES), top, left
        if job.row_sets != NULL:
            first_row += job.height * job.row_sets[matrix]
            first_column += job.width * job.column_sets[matrix]
        if first_row != in_band:
            unpack_from(&job.rows, first_row, height, height, measure.reads_aspect, band, member)
        if first_column != in_tile:
            unpack_from(&job.columns, first_column, width, padded, measure.reads_aspect, tile, member)
        in_band, in_tile = first_row, first_column
        if must_stop(member, height * width):
            return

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


def fill_matrices(MatrixJob job, Py_ssize_t units, int threads, /):
    cdef Matrices matrices = Matrices(
        measure_of(job.kind, job.mirrored), source_of(job.rows), source_of(job.columns), integers(job.row_sets),
        integers(job.column_sets), job.out.shape[job.out.ndim - 2], row_width(job.out), job.band, reals(job.out)
    )
    share(fill_units, &matrices, units, threads, scratch_size(matrices.rows.result_width))
