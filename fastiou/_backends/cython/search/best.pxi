# The best partner of each box, without the matrix.
# Needs: columns, hulls, seam, reading, index, peaks.

cdef enum:
    GROUP = 4  # rows folded into the running best at once, which saves loads and stores
    BATCH = 16  # partners measured against a block at once

ctypedef struct BestSearch:
    Measure measure  # mirrored, unless the search goes by rows
    Source boxes  # those that lie along the vectors
    const Tree* tree  # the same boxes, if they are indexed, or NULL
    Columns others  # padded to whole chunks
    Py_ssize_t other_count
    int64_t* partners
    real* values
    Peaks peaks  # for each of the others, or NULL. A search in blocks notes blocks of the tree in them.
    const uint8_t* usable  # which boxes count for the peaks, by the caller's index, or NULL

# One block of boxes, each a vector lane, and their best partners so far.
ctypedef struct Lanes:
    Columns boxes
    Py_ssize_t block, width
    real best[BLOCK]
    wide_flag which[BLOCK]


cdef bytes unpack_others(BestSearch* job, ndarray others):
    """Returns the memory, which the caller must keep."""
    cdef Rows rows = rows_of(others)
    cdef Py_ssize_t padded = padded_to(length(others), CHUNK), pitch = padded + LEAF
    cdef bytes memory = new_memory(field_count(rows.width) * pitch * sizeof(real))
    job.others, job.other_count = Columns(<real*>start_of(memory), pitch), length(others)
    unpack(rows, length(others), padded, job.measure.reads_aspect, job.others)
    return memory


cdef inline void hide_unusable(const Tree* boxes, Py_ssize_t block, const uint8_t* usable, real* row) noexcept nogil:
    if usable != NULL:
        for lane in range(block_width(boxes, block)):
            if not usable[item_at(boxes, min(block * BLOCK + lane, boxes.count - 1))]:
                row[lane] = -INFINITY


cdef inline void note_peak(const BestSearch* job, Py_ssize_t block, Peak* peak, real* row) noexcept nogil:
    """Spoils `row`."""
    for lane in range(block_width(job.tree, block), BLOCK):
        row[lane] = -INFINITY
    hide_unusable(job.tree, block, job.usable, row)
    raise_peak(peak, Peak(peak_of(row, BLOCK, 1), block, block))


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


cdef void fold_batch(const BestSearch* job, Lanes* lanes, wide_flag* ids, Py_ssize_t count,
                     Member* member) noexcept nogil:
    """Measure a block against up to BATCH partners, and keep each lane's best."""
    cdef real* rows = <real*>member.scratch
    cdef Columns batch = columns_from(job.others, ids[0])
    if ids[count - 1] - ids[0] >= count:  # not consecutive
        batch = Columns(rows + BATCH * BLOCK, BATCH)
        for field in range(job.measure.loops.fields):
            if field <= AREA or job.measure.loops.fields_read >> field & 1:
                for i in range(count):
                    column_of(batch, field)[i] = column_of(job.others, field)[ids[i]]
    measure_block(&job.measure, batch, count, lanes.boxes, lanes.width, rows, BLOCK)
    for i in range(count, padded_to(count, GROUP)):
        ids[i] = 0
        for lane in range(BLOCK):
            rows[i * BLOCK + lane] = -INFINITY
    for group in range(steps_of(count, GROUP)):
        fold_group(rows + group * GROUP * BLOCK, ids + group * GROUP, lanes.width, lanes.best, lanes.which)
    for i in range(count if job.peaks.data != NULL else 0):
        note_peak(job, lanes.block, job.peaks.data + member.number * job.peaks.pitch + ids[i], rows + i * BLOCK)


cdef void fold_others(const BestSearch* job, Lanes* lanes, Hull hull, Depth depth, Member* member) noexcept nogil:
    """Fold in those of the others that meet the hull."""
    cdef wide_flag ids[BATCH]
    cdef Py_ssize_t waiting = 0, first, other
    cdef uint32_t wanted
    for chunk in range(steps_of(job.other_count, CHUNK)):
        first = chunk * CHUNK
        wanted = touching_lanes(columns_from(job.others, first), CHUNK, hull)
        wanted &= 0xFFFFFFFFU >> (CHUNK - min(<Py_ssize_t>CHUNK, job.other_count - first))
        if wanted == 0xFFFFFFFFU and waiting == 0 and depth.z1 == -INFINITY:
            for half in range(CHUNK // BATCH):
                for i in range(BATCH):
                    ids[i] = <wide_flag>(first + half * BATCH + i)
                fold_batch(job, lanes, ids, BATCH, member)
            continue
        while wanted != 0:
            other, wanted = first + lowest_bit(wanted), wanted & (wanted - 1)
            ids[waiting] = <wide_flag>other
            waiting += depth.z1 == -INFINITY or touches_depth(job.others, other, depth)
            if waiting == BATCH:
                fold_batch(job, lanes, ids, BATCH, member)
                waiting = 0
    if waiting > 0:
        fold_batch(job, lanes, ids, waiting, member)


cdef void best_in_blocks(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    cdef const BestSearch* job = <const BestSearch*>untyped_job
    cdef const Tree* tree = job.tree
    cdef Lanes lanes
    cdef bint skips = job.measure.zero_when_apart  # a box that misses the hull then never beats the opening
    cdef real opening = 0 if skips else -INFINITY
    cdef Py_ssize_t first, size, count = job.boxes.count if tree == NULL else tree.count
    cdef int64_t* partners = job.partners
    cdef real* values = job.values
    for block in range(start, stop):
        first, hull, depth = block * BLOCK, everywhere(), any_depth()
        size = min(BLOCK, count - first)
        if tree == NULL:
            lanes.boxes, lanes.width = band_in(member), padded_to(size, LANES)
            unpack_from(&job.boxes, first, size, lanes.width, job.measure.reads_aspect, lanes.boxes, member)
            if skips and size == BLOCK:
                hull = hull_of_chunks(lanes.boxes, BLOCK)
        else:
            lanes.boxes, lanes.width = columns_from(tree.boxes, first), block_width(tree, block)
            if skips:
                hull = hull_at(tree.hulls[1], block)
            if skips and tree.is_deep:
                depth = depth_of(tree.hulls[1], block, 1)
        lanes.block = block
        for lane in range(BLOCK):
            lanes.best[lane], lanes.which[lane] = opening, skips - 1
        fold_others(job, &lanes, hull, depth, member)
        if tree == NULL or tree.items == NULL:
            for lane in range(size):
                partners[first + lane], values[first + lane] = lanes.which[lane], lanes.best[lane]
        else:
            for lane in range(size):
                item = tree.items[first + lane]
                partners[item], values[item] = lanes.which[lane], lanes.best[lane]
        if must_stop(member, BLOCK * job.other_count):
            return


cdef void best_in_rows(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop, Member* member) noexcept nogil:
    """For a few against many, with the sides exchanged: each of the others is a row, whose peak is the result.

    A unit is BATCH rows against a tile.
    """
    cdef const BestSearch* job = <const BestSearch*>untyped_job
    cdef Peak* peaks = job.peaks.data + member.number * job.peaks.pitch
    cdef real* row = <real*>member.scratch
    cdef Columns tile = tile_in(member, job.boxes.result_width)
    cdef Py_ssize_t batches = steps_of(job.other_count, BATCH), left = start // batches * TILE
    cdef Py_ssize_t top = start % batches * BATCH, size, padded
    for unit in range(start, stop):
        size = min(TILE, job.boxes.count - left)
        padded = padded_to(size, CHUNK)
        if unit == start or top == 0:
            unpack_from(&job.boxes, left, size, padded, job.measure.reads_aspect, tile, member)
        for i in range(top, min(top + BATCH, job.other_count)):
            measure_row(&job.measure, columns_from(job.others, i), tile, padded, row)
            if may_raise(&peaks[i], row, padded, left):
                raise_peak(&peaks[i], first_peak(row, padded, left))
        top += BATCH
        if top >= job.other_count:
            left, top = left + TILE, 0
        if must_stop(member, BATCH * size):
            return


cdef inline Py_ssize_t best_units(const BestSearch* job, bint by_rows) noexcept nogil:
    if by_rows:
        return steps_of(job.boxes.count, TILE) * steps_of(job.other_count, BATCH)
    return steps_of(job.boxes.count, BLOCK)


cdef inline void take_peaks(const BestSearch* job) noexcept nogil:
    """The result of a search by rows."""
    for i in range(job.other_count):
        job.partners[i], job.values[i] = job.peaks.data[i].first, job.peaks.data[i].value


cdef inline BestSearch best_search(Kind kind, bint by_rows, ndarray partners, ndarray values) noexcept:
    cdef BestSearch job
    memset(&job, 0, sizeof(BestSearch))
    job.measure, job.partners, job.values = measure_of(kind, not by_rows), integers(partners), reals(values)
    return job


def fill_best(BestJob job, int threads, /):
    cdef BestSearch search = best_search(job.kind, job.by_rows, job.partners, job.values)
    search.boxes = source_of(job.others if job.by_rows else job.boxes)
    cdef list memory = [unpack_others(&search, job.boxes if job.by_rows else job.others)]
    if job.by_rows:
        memory.append(start_peaks(&search.peaks, search.other_count, threads, -INFINITY))
    elif job.index is not None:
        search.tree = &(<Index?>job.index).tree
    share(best_in_rows if job.by_rows else best_in_blocks, &search, best_units(&search, job.by_rows), threads,
          scratch_size(search.boxes.result_width))
    if job.by_rows:
        merge_peaks(search.peaks, threads)
        take_peaks(&search)
