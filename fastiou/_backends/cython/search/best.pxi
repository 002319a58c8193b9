# The best partner of each box, without the matrix.
# Needs: columns, hulls, seam, criterion, index.

cdef enum:
    GROUP = 4  # rows folded into the running best at once, which saves loads and stores
    BATCH = 16  # partners measured against a block at once

# Anchor matching also needs the other direction: each gt's best value, and which blocks reach it.
ctypedef struct Peaks:
    real* value
    int64_t* first_block
    int64_t* last_block
    const uint8_t* usable  # by the caller's index, or NULL

ctypedef struct BestSearch:
    Measure measure  # mirrored, unless the search goes by rows
    Rows boxes
    Py_ssize_t count
    const Tree* tree  # the same boxes, if they are indexed, or NULL
    Rows others
    Py_ssize_t other_count
    int64_t* partners
    real* values
    Peaks* peaks  # or NULL. It needs the tree, and is not for threads to share.

# One block of boxes, each a vector lane, and their best partners so far.
ctypedef struct Lanes:
    Columns boxes
    Py_ssize_t block, width
    real best[BLOCK]
    wide_flag which[BLOCK]


cdef inline void hide_unusable(const Tree* boxes, Py_ssize_t block, const uint8_t* usable, real* row) noexcept nogil:
    if usable != NULL:
        for lane in range(block_width(boxes, block)):
            if not usable[item_at(boxes, min(block * BLOCK + lane, boxes.count - 1))]:
                row[lane] = -INFINITY


cdef inline real block_maximum(real* row) noexcept nogil:
    """By halving, in place: compilers do not vectorise the plain loop without fast-math."""
    for lane in range(32):
        row[lane] = larger(larger(row[lane], row[lane + 32]), larger(row[lane + 64], row[lane + 96]))
    for lane in range(8):
        row[lane] = larger(larger(row[lane], row[lane + 8]), larger(row[lane + 16], row[lane + 24]))
    for lane in range(1, 8):
        row[0] = larger(row[0], row[lane])
    return row[0]


cdef inline void note_peak(const Tree* boxes, Py_ssize_t block, Peaks* peaks, int64_t other, real* row) noexcept nogil:
    """Spoils `row`."""
    for lane in range(block_width(boxes, block), BLOCK):
        row[lane] = -INFINITY
    hide_unusable(boxes, block, peaks.usable, row)
    cdef real value = block_maximum(row)
    if value >= peaks.value[other]:
        if value > peaks.value[other] or peaks.first_block[other] < 0:
            peaks.value[other], peaks.first_block[other] = value, block
        peaks.last_block[other] = block


cdef inline void fold_group(const real* rows, const wide_flag* ids, Py_ssize_t width, output best,
                            wide_flag* which) noexcept nogil:
    cdef real value
    cdef wide_flag partner
    cdef wide_flag[GROUP] members = [ids[0], ids[1], ids[2], ids[3]]
    for lane in range(width):
        value, partner = best[lane], which[lane]
        for member in range(GROUP):
            # Later partners have higher indices. A maximum vectorises, where a conditional store does not.
            partner = max(partner, members[member] & -<wide_flag>(rows[member * BLOCK + lane] > value))
            value = larger(value, rows[member * BLOCK + lane])
        best[lane], which[lane] = value, partner


cdef void fold_batch(const BestSearch* job, Lanes* lanes, wide_flag* ids, Py_ssize_t count, real* rows) noexcept nogil:
    """Measure a block against up to BATCH partners, and keep each lane's best."""
    cdef real* gathered = rows + BATCH * BLOCK
    cdef Columns batch = Columns(gathered + MOST_FIELDS * BATCH, BATCH)
    for i in range(count):
        copy_row(job.others, ids[i], gathered, i)
    unpack(Rows(gathered, job.others.width), count, count, job.measure.reads_aspect, batch)
    measure_block(&job.measure, batch, count, lanes.boxes, lanes.width, rows, BLOCK)
    for i in range(count, steps_of(count, GROUP) * GROUP):
        ids[i] = 0
        for lane in range(BLOCK):
            rows[i * BLOCK + lane] = -INFINITY
    for group in range(steps_of(count, GROUP)):
        fold_group(rows + group * GROUP * BLOCK, ids + group * GROUP, lanes.width, lanes.best, lanes.which)
    for i in range(count if job.peaks != NULL else 0):
        note_peak(job.tree, lanes.block, job.peaks, ids[i], rows + i * BLOCK)


cdef void best_in_blocks(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, void* scratch) noexcept nogil:
    cdef const BestSearch* job = <const BestSearch*>untyped_job
    cdef Lanes lanes
    cdef wide_flag ids[BATCH]
    cdef bint skips = job.measure.zero_when_apart  # a box that misses the hull then never beats the opening
    cdef real opening = 0 if skips else -INFINITY
    cdef Hull hull = everywhere()
    cdef bint skips_in_depth = skips and job.tree != NULL and job.tree.is_deep
    cdef Depth depth = any_depth()
    cdef Columns unpacked = Columns(<real*>scratch, BLOCK)
    cdef real* vacant = column_of(unpacked, field_count(job.others.width))
    cdef Py_ssize_t waiting, first, size
    for block in range(start, stop):
        first = block * BLOCK
        size = min(BLOCK, job.count - first)
        if job.tree == NULL:
            lanes.boxes, lanes.width = unpacked, padded_to(size, LANES)
            unpack(rows_from(job.boxes, first), size, lanes.width, job.measure.reads_aspect, unpacked)
            if skips and job.count > BLOCK:
                hull = hull_of(unpacked, 0, size)
        else:
            lanes.boxes, lanes.width = columns_from(job.tree.boxes, first), block_width(job.tree, block)
            if skips:
                hull = hull_at(job.tree.hulls[1], block)
            if skips_in_depth:
                depth = depth_of(job.tree.hulls[1], block, 1)
        lanes.block, waiting = block, 0
        for lane in range(BLOCK):
            lanes.best[lane], lanes.which[lane] = opening, skips - 1
        for other in range(job.other_count):
            ids[waiting] = <wide_flag>other
            partner = Columns(<real*>rows_from(job.others, other).data, 1)
            waiting += touches(partner, 0, hull) & (not skips_in_depth or touches_depth(partner, 0, depth))
            if waiting == BATCH:
                fold_batch(job, &lanes, ids, BATCH, vacant)
                waiting = 0
        if waiting > 0:
            fold_batch(job, &lanes, ids, waiting, vacant)
        if job.tree == NULL or job.tree.items == NULL:
            for lane in range(size):
                job.partners[first + lane], job.values[first + lane] = lanes.which[lane], lanes.best[lane]
        else:
            for lane in range(size):
                item = job.tree.items[first + lane]
                job.partners[item], job.values[item] = lanes.which[lane], lanes.best[lane]


cdef void best_in_rows(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, void* scratch) noexcept nogil:
    """For a few boxes against many: the vectors run along `others`, which needs no index."""
    cdef const BestSearch* job = <const BestSearch*>untyped_job
    cdef real box_storage[UPRIGHT_FIELDS]
    cdef real* row = <real*>scratch
    cdef real peaks[BLOCK]
    cdef Columns tile = Columns(row + TILE, PITCH)
    cdef Py_ssize_t left, size, blocks
    for i in range(start, stop):
        job.partners[i], job.values[i] = 0, -INFINITY
    for tile_number in range(steps_of(job.other_count, TILE)):
        left = tile_number * TILE
        size = min(TILE, job.other_count - left)
        blocks = steps_of(size, BLOCK)
        unpack(rows_from(job.others, left), size, blocks * BLOCK, job.measure.reads_aspect, tile)
        for i in range(start, stop):
            box = one_box(job.boxes, i, job.measure.reads_aspect, box_storage)
            measure_row(&job.measure, box, tile, blocks * BLOCK, row)
            if not any_above(row, blocks * BLOCK, job.values[i]):
                continue
            memcpy(peaks, row, BLOCK * sizeof(real))
            for block in range(1, blocks):
                for lane in range(BLOCK):
                    peaks[lane] = larger(peaks[lane], row[block * BLOCK + lane])
            job.values[i] = block_maximum(peaks)
            job.partners[i] = left + first_equal(row, blocks * BLOCK, job.values[i])


cdef inline wide_flag first_equal(const real* values, Py_ssize_t count, real wanted) noexcept nogil:
    cdef wide_flag first = <wide_flag>count, i
    for i in range(<wide_flag>count):
        first = min(first, i if values[i] == wanted else <wide_flag>count)
    return first


def fill_best(BestJob job, int threads, Py_ssize_t start, Py_ssize_t stop, /):
    cdef BestSearch search = BestSearch(
        measure_of(job.kind, not job.by_rows), rows_of(job.boxes), length(job.boxes), NULL, rows_of(job.others),
        length(job.others), integers(job.partners), reals(job.values), NULL
    )
    if job.index is not None:
        search.tree = &(<Index?>job.index).tree
    share(best_in_rows if job.by_rows else best_in_blocks, &search, scratch_size(search.boxes.width), threads, start,
          stop)
