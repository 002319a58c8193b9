# The best partner of each box, without the matrix.

cdef enum:
    GROUP = 4  # rows folded into the running best at once, which saves loads and stores
    BATCH = 16  # partners measured against a block at once

# Anchor matching also needs the other direction: each gt's best value, and which blocks reach it.
ctypedef struct Peaks:
    real* value
    int64_t* first_block
    int64_t* last_block
    const uint8_t* usable  # by the caller's index, or NULL

ctypedef struct BestByBlocks:
    Kind kind
    const Tree* boxes
    const Tree* others  # in the caller's order, for ties
    int64_t* partners
    real* values
    Peaks* peaks  # or NULL. Not for threads to share.

ctypedef struct BestByRows:
    Kind kind
    const real* boxes
    const real* others
    Py_ssize_t count
    int64_t* partners
    real* values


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


cdef inline void fold_group(const real* rows, const wide_flag* ids, Py_ssize_t width, sink best,
                            wide_flag* which) noexcept nogil:
    cdef real value
    cdef wide_flag partner
    cdef wide_flag[GROUP] members = [ids[0], ids[1], ids[2], ids[3]]
    for lane in range(width):
        value, partner = best[lane], which[lane]
        for member in range(GROUP):
            partner = members[member] if rows[member * BLOCK + lane] > value else partner
            value = larger(value, rows[member * BLOCK + lane])
        best[lane], which[lane] = value, partner


cdef void fold_batch(const BestByBlocks* job, Py_ssize_t block, wide_flag* ids, Py_ssize_t count, real* best,
                     wide_flag* which) noexcept nogil:
    """Measure a block against up to BATCH partners, and keep each lane's best."""
    cdef real storage[6 * BATCH]
    cdef real rows[BATCH * BLOCK]
    cdef Columns batch = columns_in(storage, BATCH)
    cdef Py_ssize_t width = block_width(job.boxes, block)
    for i in range(count):
        put_box(&batch, i, column_box(&job.others.boxes, ids[i], job.kind.angled))
    measure_block(job.kind.mirror, &batch, 0, count, &job.boxes.boxes, block * BLOCK, width, rows, BLOCK)
    for i in range(count, steps_of(count, GROUP) * GROUP):
        ids[i] = 0
        for lane in range(BLOCK):
            rows[i * BLOCK + lane] = -INFINITY
    for group in range(steps_of(count, GROUP)):
        fold_group(&rows[group * GROUP * BLOCK], ids + group * GROUP, width, best, which)
    for i in range(count if job.peaks != NULL else 0):
        note_peak(job.boxes, block, job.peaks, ids[i], &rows[i * BLOCK])


cdef void best_in_blocks(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Each box of a block is a vector lane."""
    cdef const BestByBlocks* job = <const BestByBlocks*>untyped_job
    cdef const Tree* boxes = job.boxes
    cdef Columns others = job.others.boxes
    cdef real best[BLOCK]
    cdef wide_flag which[BLOCK]
    cdef wide_flag ids[BATCH + LEAF]
    cdef wide_flag touched[LEAF]
    cdef bint local = job.kind.lowest == 0  # a box that misses the hull scores 0, which never beats the start
    cdef Row hull = Row(-INFINITY, -INFINITY, INFINITY, INFINITY)
    cdef Py_ssize_t waiting, first
    for block in range(start, stop):
        for lane in range(BLOCK):
            best[lane], which[lane] = 0 if local else -INFINITY, 0
        if local:
            hull = hull_of(&boxes.hulls[1], block, 1)
        waiting = 0
        for leaf in range(steps_of(job.others.count, LEAF)):
            if not touches(&job.others.hulls[0], leaf, hull):
                continue
            for lane in range(LEAF):
                touched[lane] = touches(&others, leaf * LEAF + lane, hull)
            for lane in range(min(LEAF, job.others.count - leaf * LEAF)):
                ids[waiting] = <wide_flag>(leaf * LEAF + lane)
                waiting += touched[lane]
            if waiting >= BATCH:
                fold_batch(job, block, ids, BATCH, best, which)
                waiting -= BATCH
                memcpy(ids, &ids[BATCH], LEAF * sizeof(wide_flag))
        if waiting > 0:
            fold_batch(job, block, ids, waiting, best, which)
        first = block * BLOCK
        if boxes.items == NULL:
            for lane in range(min(BLOCK, boxes.count - first)):
                job.partners[first + lane], job.values[first + lane] = which[lane], best[lane]
        else:
            for lane in range(min(BLOCK, boxes.count - first)):
                item = boxes.items[first + lane]
                job.partners[item], job.values[item] = which[lane], best[lane]


cdef void best_in_rows(const void* untyped_job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """For a few boxes against many: the vectors run along `others`, which needs no index."""
    cdef const BestByRows* job = <const BestByRows*>untyped_job
    cdef real storage[6 * PITCH]
    cdef real row[TILE]
    cdef real peaks[BLOCK]
    cdef Columns tile = columns_in(storage, PITCH)
    cdef Py_ssize_t left, size, blocks
    for i in range(start, stop):
        job.values[i] = -INFINITY
    for tile_number in range(steps_of(job.count, TILE)):
        left = tile_number * TILE
        size = min(TILE, job.count - left)
        blocks = steps_of(size, BLOCK)
        unpack(job.others + 4 * left, size, blocks * BLOCK, job.kind.angled, &tile)
        for i in range(start, stop):
            box = box_at(job.boxes, i, job.kind.angled)
            measure_row(job.kind.code, &box, &tile, 0, blocks * BLOCK, row)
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


def best_by_blocks(kind, Index boxes, ndarray others, ndarray partners, ndarray values, int threads,
                   Py_ssize_t start, Py_ssize_t stop, /):
    cdef Kind chosen = kind_of(kind)
    cdef Index searched = Index.__new__(Index, others, chosen.angled)
    cdef BestByBlocks job = BestByBlocks(chosen, &boxes.tree, &searched.tree, integers(partners), reals(values), NULL)
    share(best_in_blocks, &job, threads, start, stop)


def best_by_rows(kind, ndarray boxes, ndarray others, ndarray partners, ndarray values, int threads,
                 Py_ssize_t start, Py_ssize_t stop, /):
    cdef BestByRows job = BestByRows(kind_of(kind), reals(boxes), reals(others), length(others), integers(partners),
                                     reals(values))
    share(best_in_rows, &job, threads, start, stop)
